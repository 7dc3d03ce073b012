use serde_json::{Value, json};

use super::Kernels;
use convscope::base::progress::Progress;

const STORE: &str = "    if RELU {";

#[track_caller]
fn assert_symptom(failure: &Value, kind: &str, text: &str) {
    let mut symptoms = failure["symptoms"].as_array().unwrap().iter();
    let found =
        symptoms.any(|it| it["kind"] == kind && it["text"].as_str().unwrap().contains(text));
    assert!(found, "no {kind} with '{text}' in {failure:#}");
}

fn at(c: usize, y: usize, x: usize) -> Value {
    json!({ "n": 0, "c": c, "y": y, "x": x })
}

#[test]
fn right_kernels_pass_and_leave_no_file() {
    let kernels = Kernels::new();
    kernels.passes("direct.toml", 30);
    kernels.passes("separate.comp", 6);
    kernels.passes("im2col-tiled", 12);
    assert!(!kernels.path("direct-failure.convscope").exists());
}

#[test]
fn the_guide_leads_from_symptom_to_fix() {
    let kernels = Kernels::new();
    let failure = kernels.failure("unroll.toml");
    assert_eq!(failure["smallest"], "input 1×1×2×1, 2×1 patches");
    assert_eq!(failure["fault"], "im2col-nonsquare");
    assert_eq!(failure["probe"]["should_read"], json!([{ "input": at(0, 1, 0), "weight": null }]));
    assert_eq!(failure["probe"]["read"], json!([]));

    let saved = kernels.read("unroll-failure.convscope");
    assert!(saved.contains("kernel = \"unroll.toml\""), "{saved}");
    assert_eq!(kernels.failure("unroll-failure.convscope --cases 0")["found"], failure["smallest"]);
    assert_eq!(kernels.read("unroll-failure.convscope"), saved);

    kernels.edit("unroll.wgsl", "select(1, KW, KH > 1)", "KH");
    assert!(
        kernels
            .run("check unroll-failure.convscope --cases 20")
            .succeeds()
            .contains("all 21 layers")
    );
}

#[test]
fn a_wrong_read_is_shown_with_its_weight() {
    let kernels =
        Kernels::with("direct.wgsl", " * sizes.dilation", " * vec2i(1, sizes.dilation.y)");
    let failure = kernels.failure("direct.toml");
    assert_eq!(failure["smallest"], "input 1×1×1×3, 1×2 convolution, 1 map, dilation 1,2");
    assert_eq!(failure["fault"], "dilation-ignored");
    let read = |x, kx| json!({ "input": at(0, 0, x), "weight": at(0, 0, kx) });
    assert_eq!(failure["probe"]["read"], json!([read(0, 0), read(1, 1)]));
    assert_eq!(failure["probe"]["should_read"], json!([read(0, 0), read(2, 1)]));
}

#[test]
fn a_short_dispatch_shrinks_to_one_pixel_past_the_workgroup() {
    let failure = Kernels::with(
        "direct.toml",
        "invocations = [\"OW\"",
        "invocations = [\"max(8, OW // 8 * 8)\"",
    )
    .failure("direct.toml");
    assert_eq!(failure["probe"]["output"], at(0, 0, 8), "{failure:#}");
    assert_eq!(failure["probe"]["is_written"], false);
}

#[test]
fn a_write_past_the_end_is_found_although_the_values_are_right() {
    let stray = "output[arrayLength(&output) + 2u] = sum;";
    let kernels = Kernels::with("direct.wgsl", STORE, &format!("{stray}\n{STORE}"));
    let place = kernels.place("direct.wgsl", stray);
    let text = format!("{place} writes past the end of the output: index 3, in an array of 1");
    assert_symptom(&kernels.failure("direct.toml"), "stray-write", &text);
}

#[test]
fn a_discarded_read_outside_a_buffer_fails_unless_it_is_declared() {
    let kernels =
        Kernels::with("separate.comp", "vec4 sum =", "vec4 unused = bias[quad - 1];\nvec4 sum =");
    let text = format!(
        "{} reads before the start of the bias: index -1",
        kernels.place("separate.comp", "unused")
    );
    assert_symptom(&kernels.failure("separate.toml --cases 1"), "stray-read", &text);
    kernels.edit("separate.toml", "takes =", "reads_past_ends = true\ntakes =");
    kernels.passes("separate.toml", 1);
}

#[test]
fn an_endless_loop_is_reported_and_never_run_by_the_program_itself() {
    let kernels = Kernels::with(
        "direct.wgsl",
        STORE,
        &format!("while sum == sum {{ sum *= 1.0; }}\n{STORE}"),
    );
    let place = kernels.place("direct.wgsl", "while");
    assert_symptom(&kernels.failure("direct.toml --cases 1"), "endless-loop", &place);
    kernels
        .run("run pattern:edge --resize 8,8 --kernel direct.toml -o out.npy")
        .refuses_for("loops for ever");
    assert!(!kernels.path("out.npy").exists());
    kernels.run("bench --kernel direct.toml").refuses_for("loops for ever");
}

#[test]
fn a_layer_past_the_time_limit_counts_as_hung() {
    assert_symptom(&Kernels::new().failure("direct.toml --time-limit 0"), "hang", "did not finish");
}

#[cfg(unix)]
#[test]
fn a_child_that_dies_counts_as_a_crash() {
    use convscope::debug::check::{FailureKind, Options, check};
    let report = check(
        "false".as_ref(),
        &Default::default(),
        None,
        Options::default(),
        &Progress::default(),
    );
    assert_eq!(report.unwrap().failure.unwrap().symptoms[0].kind, FailureKind::Crash);
}

#[test]
fn the_sweep_stays_within_what_a_kernel_requires() {
    let kernels = Kernels::with(
        "unroll.toml",
        "[operands]",
        "requires = [\"KH == KW\", \"KH > 3\"]\n[operands]",
    );
    kernels.passes("unroll.toml", 30);
    kernels
        .run("run pattern:edge --size 5,4 --kernel unroll.toml -o out.npy")
        .refuses_for("needs KH == KW, and this layer has KH = 5, KW = 4");
    kernels.edit("unroll.toml", "KH > 3", "KH < 0");
    kernels.run("check unroll.toml").refuses_for("loosen its `requires`");
}

#[test]
fn a_scene_does_not_run_its_kernel_unasked() {
    let kernels = Kernels::new();
    kernels.failure("unroll.toml -o scene.convscope");
    kernels.run("run scene.convscope -o out.npy").refuses_for("runs only when you ask");
    assert!(!kernels.path("out.npy").exists());
    kernels.run("run scene.convscope --kernel unroll.toml -o out.npy");
    assert!(kernels.path("out.npy").exists());
}

#[test]
fn run_fails_when_a_users_kernel_is_wrong() {
    let run = "run pattern:edge --kernel direct.toml --dilation 2 -o o.npy";
    Kernels::new().run(run).succeeds();
    let kernels = Kernels::with("direct.wgsl", " * sizes.dilation", "");
    let outcome = kernels.run(run);
    assert_eq!(outcome.status, Some(1), "{}", outcome.stderr);
    assert!(outcome.stderr.contains("is wrong") && kernels.path("o.npy").exists());
}

#[test]
fn f16_excuses_no_coarser_arithmetic() {
    let kernels = Kernels::with("direct.wgsl", "array<f32>", "array<f16>");
    kernels.edit("direct.wgsl", "struct Sizes", "enable f16; struct Sizes");
    kernels.edit("direct.toml", "takes =", "precisions = [\"f16\"]\ntakes =");
    kernels.passes("direct.toml", 12);
    let to_bf16 = "] = f16(bitcast<f32>(bitcast<u32>(f32(sum)) & 0xffff0000));";
    kernels.edit("direct.wgsl", "] = sum;", to_bf16);
    kernels.failure("direct.toml --cases 12");
}
