//! What `check` finds in the simulator, whether or not this GPU shows it.

use serde_json::Value;

use super::Kernels;

const FULL: &str = "workgroupBarrier(); // the tiles are full";
const USED: &str = "workgroupBarrier(); // the tiles have been used";
const FILL: &str = "weight_tile[local.y * 8 + local.x] = weight;";
const SUM: &str = "sum += weight_tile";
const STORE: &str = "% area] = sum";

const POINTWISE: &str = r#"
requires = ["N == 1", "KH * KW * SH * SW == 1", "PT + PL + PB + PR == 0", "C <= 24"]

[operands]
input = { layout = "nchw" }
weights = { layout = "o, c" }
output = { layout = "nchw" }

[[passes]]
shader = "pointwise.comp"
bindings = ["input", "weights", "output"]
push = ["C", "H * W"]
workgroup = [32, 1, 1]
invocations = ["H * W", "O", 1]
"#;

const POINTWISE_SHADER: &str = "#version 450
#extension GL_EXT_debug_printf : enable
#extension GL_KHR_shader_subgroup_basic : enable
layout(local_size_x_id = 0) in;
const int LANES = int(gl_WorkGroupSize.x);
layout(binding = 0) readonly buffer Input { float x[]; };
layout(binding = 1) readonly buffer Weights { float w[]; };
layout(binding = 2) writeonly buffer Output { float y[]; };
layout(push_constant) uniform Sizes { int channels; int area; };
shared float staged[24];
void main() {
    int lane = int(gl_LocalInvocationID.x), map = int(gl_WorkGroupID.y);
    int pixel = int(gl_WorkGroupID.x) * LANES + lane;
    if (lane < channels) staged[lane] = w[map * channels + lane];
    barrier();
    if (pixel >= area) return;
    float sum = 0.0;
    for (int c = 0; c < channels; c++) sum += staged[c] * x[c * area + pixel];
    y[map * area + pixel] = sum;
}
";

fn pointwise(old: &str, new: &str) -> Kernels {
    let kernels = Kernels::new();
    kernels.write("pointwise.toml", POINTWISE);
    kernels.write("pointwise.comp", POINTWISE_SHADER);
    kernels.edit("pointwise.comp", old, new);
    kernels
}

/// A symptom of `kind` names just the lines that hold `texts`, in that order. Gives its places.
#[track_caller]
fn assert_found(kernels: &Kernels, shader: &str, kind: &str, texts: &[&str]) -> Value {
    let failure = kernels.failure(&format!("{shader} --cases 3"));
    let expected: Vec<_> = texts.iter().map(|text| kernels.place(shader, text)).collect();
    let line = |place: &Value| format!("{}:{}", place["file"].as_str().unwrap(), place["line"]);
    let found = failure["symptoms"].as_array().unwrap().iter().find(|symptom| {
        let text = symptom["text"].as_str().unwrap();
        symptom["kind"] == kind
            && !text.starts_with("On another layer")
            && symptom["places"].as_array().unwrap().iter().map(line).eq(expected.iter().cloned())
            && expected.iter().all(|line| text.contains(line))
    });
    found.unwrap_or_else(|| panic!("no {kind} at {expected:?} in {failure:#}"))["places"].clone()
}

#[test]
fn right_tiled_kernels_pass_and_say_what_was_tested() {
    let said = Kernels::new().run("check tiled.toml --cases 3").succeeds();
    assert!(said.contains("The simulator ran all of 3, and found no race"), "{said}");
    // Its workgroup's size reaches `LANES` through a specialisation constant.
    pointwise("void main", "void main").passes("pointwise.toml", 3);
}

#[test]
fn either_missing_barrier_is_a_race_between_two_invocations() {
    for (barrier, lines) in [(FULL, [FILL, SUM]), (USED, [SUM, FILL])] {
        let places =
            assert_found(&Kernels::with("tiled.wgsl", barrier, ""), "tiled.wgsl", "race", &lines);
        let [first, second] = [0, 1].map(|i| &places[i]["invocation"]);
        assert!(first["workgroup"] == second["workgroup"] && first["local"] != second["local"]);
    }
}

#[test]
fn a_race_that_lockstep_hides_is_found() {
    let kernels = Kernels::with("tiled.wgsl", FILL, "");
    kernels.edit("tiled.wgsl", FULL, &format!("{FULL}\n{FILL}"));
    assert_found(&kernels, "tiled.wgsl", "race", &[FILL, SUM]);
}

#[test]
fn a_barrier_for_other_memory_or_fewer_invocations_orders_nothing() {
    let kernels = Kernels::with("tiled.wgsl", FULL, "storageBarrier();");
    assert_found(&kernels, "tiled.wgsl", "race", &[FILL, SUM]);
    let lines = ["staged[lane] =", "sum += staged"];
    assert_found(
        &pointwise("barrier();", "memoryBarrierShared();"),
        "pointwise.comp",
        "race",
        &lines,
    );

    // Subgroups are at most 128 wide.
    let kernels = pointwise("barrier();", "subgroupBarrier();");
    kernels.edit("pointwise.toml", "[32,", "[256,");
    kernels.edit("pointwise.toml", "\"C <= 24\"", "\"C <= 24\", \"W > 128\"");
    assert_found(&kernels, "pointwise.comp", "race", &lines);
}

#[test]
fn a_return_before_a_barrier_is_named_with_both_lines() {
    let leave = "if map >= sizes.maps || pixel >= sizes.pixels { return; }";
    let kernels =
        Kernels::with("tiled.wgsl", "var sum = 0.0;", &format!("{leave}\nvar sum = 0.0;"));
    assert_found(&kernels, "tiled.wgsl", "divergent-barrier", &[FULL, leave]);
}

#[test]
fn glsl_does_not_zero_its_memory_or_its_variables() {
    let whole_tile = "c < 24; c++) sum += staged[c] * x[min(c, channels - 1) *";
    let kernels = pointwise("c < channels; c++) sum += staged[c] * x[c *", whole_tile);
    assert_found(&kernels, "pointwise.comp", "uninitialised-read", &["sum +=", "] = sum"]);
    let kernels = pointwise("float sum = 0.0;", "float sum;");
    assert_found(&kernels, "pointwise.comp", "uninitialised-read", &["sum +=", "] = sum"]);
}

#[test]
fn adding_to_the_output_reads_what_was_never_written() {
    let kernels = Kernels::with("tiled.wgsl", STORE, "% area] += sum");
    assert_found(&kernels, "tiled.wgsl", "uninitialised-read", &["+= sum", "+= sum"]);
}

#[test]
fn strays_in_workgroup_memory_and_images_have_their_lines() {
    let kernels = pointwise(
        "if (lane < channels) staged[lane] = w[map * channels + lane]",
        "staged[lane] = lane < channels ? w[map * channels + lane] : 0.0",
    );
    assert_found(&kernels, "pointwise.comp", "stray-write", &["staged[lane] ="]);
    let kernels = Kernels::with(
        "separate.comp",
        "any(greaterThanEqual(pixel, output_size))",
        "pixel.y >= output_size.y",
    );
    assert_found(&kernels, "separate.comp", "stray-write", &["imageStore"]);
}

#[test]
fn a_stray_value_may_be_discarded_by_select_but_not_by_a_product() {
    let test = "any(at < vec2i(0)) || any(at >= sizes.input_size)";
    let read = "input[(plane * sizes.input_size.y + at.y) * sizes.input_size.x + at.x]";
    let kernels = Kernels::with("tiled.wgsl", &format!("if {test}"), "if false");
    kernels.edit(
        "tiled.toml",
        "[operands]",
        "reads_past_ends = true\nrequires = [\"PT > 0\"]\n[operands]",
    );
    kernels.edit("tiled.wgsl", read, &format!("select({read}, 0.0, {test})"));
    kernels.passes("tiled.toml", 3);
    kernels.edit(
        "tiled.wgsl",
        &format!("select({read}, 0.0, {test})"),
        &format!("{read} * f32(!({test}))"),
    );
    assert_found(&kernels, "tiled.wgsl", "stray-read", &[read, STORE]);
}

#[test]
fn shrinking_keeps_its_symptom_although_smaller_layers_fail_in_another_way() {
    // Without the second barrier only a sum of two tiles races. One of a single term is wrong.
    let kernels = Kernels::with("tiled.wgsl", USED, "");
    kernels.edit("tiled.wgsl", "sum + bias[map]", "sum + bias[map] + f32(sizes.terms == 1)");
    assert_found(&kernels, "tiled.wgsl", "race", &[SUM, FILL]);
}

#[test]
fn what_a_shader_prints_is_shown() {
    let print =
        "if (pixel + map == 0) debugPrintfEXT(\"%d lanes, %.1v2f\", LANES, vec2(0.5, pixel));";
    let kernels = pointwise("    y[map", &format!("{print}\n    y[map"));
    let place = kernels.place("pointwise.comp", print);
    let said = kernels.run("check pointwise.toml --cases 2").succeeds();
    assert!(said.contains(&format!("{place}, invocation (0, 0, 0): 32 lanes, 0.5, 0.0")), "{said}");
    let said = kernels.run("trace pointwise.toml --at 0,0,0,0").succeeds();
    assert!(said.contains("prints 32 lanes, 0.5, 0.0"), "{said}");
}
