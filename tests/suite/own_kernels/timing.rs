//! `convscope bench --kernel`.

use serde_json::{Value, json};

use super::Kernels;

const SMALL: &str =
    r#""n":1,"ic":4,"oc":4,"h":9,"w":9,"kh":3,"kw":3,"stride":1,"pad":1,"dilation":1"#;

/// With a dense workload and a depthwise one, each with `more` keys.
fn with_workloads(kernels: Kernels, more: &str) -> Kernels {
    let workload = |kind| format!(r#"{{"name":"{kind}","kind":"{kind}",{SMALL}{more}}}"#);
    kernels.write("w.json", format!("[{},{}]", workload("conv"), workload("depthwise")));
    kernels
}

#[track_caller]
fn lines(kernels: &Kernels, arguments: &str, status: i32) -> Vec<Value> {
    let outcome = kernels.run(&format!("bench {arguments} --json"));
    assert_eq!(outcome.status, Some(status), "{}{}", outcome.stdout, outcome.stderr);
    outcome.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_workload_gives_up_what_the_kernel_lacks_and_its_rivals_get_the_same() {
    let kernels = Kernels::with("separate.toml", "\"N == 1\"", "\"PT == 0\"");
    let kernels = with_workloads(kernels, "");
    let lines = lines(&kernels, "--workloads w.json --kernel separate.toml --kernel auto", 0);
    assert!(lines[0]["skipped"].as_str().unwrap().contains("one filter for each channel"));
    for line in &lines[2..] {
        assert_eq!(line["layer"], "input 1×4×11×11, 3×3 depthwise, bias");
        assert!(line["us"].as_f64().unwrap() > 0.0 && line["faults"] == json!([]));
    }
}

#[test]
fn timing_nothing_is_a_refusal() {
    let kernels = with_workloads(Kernels::new(), r#","activation":"sigmoid""#);
    kernels.write("none.json", "[]");
    for (arguments, cause) in [
        ("--workloads w.json --kernel direct.toml", "not sigmoid"),
        ("--workloads none.json --kernel direct.toml", "there is no workload"),
        ("--workloads none.json", "nothing was timed"),
        ("--kernel direct.toml --activation mish", "not mish"),
        ("--kernel direct.toml --precision f16 --shape 1,1,4,4", "f16"),
        ("--kernel direct.toml --sweep TILE=1,2", "TILE cannot be swept"),
        ("--kernel direct.toml --sweep workgroup=8x0", "'8x0' is not a size"),
        ("--kernel winograd.toml --sweep workgroup:4=8", "numbered from 1 to 3"),
        ("--kernel packed-conv --sweep workgroup=8", "a kernel of your own"),
        ("--frames --stride 2", "take no layer flags"),
    ] {
        let outcome = kernels.run(&format!("bench {arguments}"));
        assert!(outcome.status == Some(2) && outcome.stderr.contains(cause), "{}", outcome.stderr);
    }
}

#[test]
fn flags_describe_the_layer_and_the_kernel_decides_the_rest() {
    let kernels = Kernels::new();
    let layer = |arguments| lines(&kernels, arguments, 0).remove(0)["layer"].take();
    assert_eq!(
        layer(
            "--kernel direct.toml --shape 2,4,9,8 --maps 6 --groups 2 --size 1,2 --activation relu"
        ),
        "input 2×4×9×8, 1×2 convolution, 6 maps, 2 groups, relu"
    );
    assert_eq!(
        layer("--kernel separate.toml --shape 1,4,9,8 --stride 2"),
        "input 1×4×9×8, 3×3 depthwise, stride 2,2"
    );
}

#[test]
fn a_sweep_times_each_combination_and_says_which_are_wrong() {
    let kernels = Kernels::new();
    let sweep = "--sweep RELU=false,true --sweep workgroup=4x2,4096";
    let lines = lines(&kernels, &format!("--kernel direct.toml --shape 1,3,9,9 {sweep}"), 1);
    let summary =
        lines.iter().map(|it| json!([it["sweep"], it["us"].is_f64(), it["faults"] == json!([])]));
    let expected = json!([
        [{ "RELU": "false", "workgroup": "4x2" }, true, true],
        [{ "RELU": "false", "workgroup": "4096" }, false, true],
        [{ "RELU": "true", "workgroup": "4x2" }, true, false],
        [{ "RELU": "true", "workgroup": "4096" }, false, true],
    ]);
    assert_eq!(Value::from_iter(summary), expected);

    let text = kernels.run("bench --kernel winograd.toml --shape 1,3,9,9 --sweep THREADS=3,16");
    assert!(text.succeeds().contains("fastest: winograd THREADS="));
}

#[test]
fn the_workgroups_of_several_passes_are_swept_together_or_apart() {
    let kernels = Kernels::new();
    let sweep = "--sweep workgroup=16,32 --sweep workgroup:3=8,4096";
    let lines = lines(&kernels, &format!("--kernel winograd.toml --shape 1,3,9,9 {sweep}"), 0);
    let are_timed: Vec<_> = lines.iter().map(|line| line["us"].is_f64()).collect();
    assert_eq!(are_timed, [true, false, true, false]);
}

/// On top of a large bias, each addition rounds away much of a term.
#[test]
fn a_sum_in_f16_is_right_unless_it_has_a_fault_too() {
    let kernels = Kernels::with("direct.wgsl", "array<f32>", "array<f16>");
    kernels.edit("direct.wgsl", "struct Sizes", "enable f16; struct Sizes");
    kernels.edit("direct.toml", "takes =", "precisions = [\"f16\"]\ntakes =");
    let arguments = "--kernel direct.toml --shape 1,32,14,14 --maps 8 --bias 17";
    assert!(lines(&kernels, arguments, 0)[0]["max_error"].as_f64().unwrap() > 2e-3);
    let run = "run sample:astronaut --resize 24x24 --kernel direct.toml --precision f16 --weights random --size 11 --bias 4 -o y.npy";
    kernels.run(run).succeeds();
    let trace = |x| {
        let flags = "--precision f16 --resize 12,16 --weights random --size 11 --bias 40";
        kernels.run(&format!("trace direct.toml {flags} --at 0,0,1,{x}")).status
    };
    assert_eq!([0, 1, 2].map(trace), [Some(0); 3]);
    kernels.edit("direct.wgsl", "c < depth;", "c < depth - i32(id.y == 9);");
    assert!(lines(&kernels, arguments, 1)[0]["faults"] != json!([]));
    assert_eq!(kernels.run(run).status, Some(1));
}

/// The first try is on a small piece, and a sample would most likely miss one output in 160,000.
#[test]
fn one_wrong_output_of_a_large_layer_is_found() {
    let kernels =
        Kernels::with("direct.wgsl", "] = sum;", "] = sum + f32(id.x == 333 && id.y == 301);");
    let lines = lines(&kernels, "--kernel direct.toml --shape 1,1,402,402", 1);
    assert!(lines[0]["faults"].to_string().contains("y 301, x 333"), "{}", lines[0]);
}
