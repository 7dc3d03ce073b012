//! Situations from public bug reports against inference engines, rebuilt with NumPy.

use serde_json::Value;

use crate::cli::convscope;
use crate::fixture::data;

/// The JSON report on `arguments`, from one folder of cases.
fn report(folder: &str, arguments: &str) -> Value {
    let outcome = convscope(&data("engines").join(folder), &format!("{arguments} --json"));
    let report: Value = serde_json::from_str(&outcome.stdout).expect(&outcome.stderr);
    let is_right = report["verdict"] == "match" || report["verdict"] == "rounding";
    assert_eq!(outcome.status, Some(i32::from(!is_right)), "{report}");
    report
}

#[track_caller]
fn assert_says(report: &Value, words: &[&str]) {
    let explanation = report["explanation"].as_str().unwrap();
    assert!(words.iter().all(|word| explanation.contains(word)), "{words:?} in {report}");
}

#[test]
fn narrow_arithmetic_is_named_and_not_blamed() {
    for (case, words) in [
        ("tf32", ["operands", "TF32"]),
        ("f16_weights", ["the weights to", "f16"]),
        ("f16", ["results", "f16"]),
        ("bf16", ["results", "bf16"]),
    ] {
        // All twelve dumps, and the last alone.
        for dumps in [format!("{case}.npz"), format!("{case}.npz:r11")] {
            let arguments = format!("compare {dumps} --input x.npy --net m.onnx");
            let report = report("rounding-in-compare", &arguments);
            assert!(report["verdict"] == "rounding" && report["layer"].is_null(), "{report}");
            assert_says(&report, &words);
        }
    }
}

#[test]
fn packed_dumps_match() {
    for (case, layout) in [("c4", "nc4hw4"), ("c4_padded", "nc4hw4"), ("c8", "nc8hw8")] {
        let report = report("packed-dumps", &format!("compare {case} --input x.npy --net m.onnx"));
        assert!(
            report["verdict"] == "match" && report["layers"][0]["layout"] == layout,
            "{report}"
        );
    }
}

#[test]
fn the_input_is_blamed_whether_or_not_it_was_dumped() {
    let compare = |dumps: &str| {
        report("preprocessing", &format!("compare {dumps} --input photo.ppm --net m.onnx"))
    };
    assert_eq!(compare("right")["verdict"], "match");
    assert_eq!(compare("right_with_input")["verdict"], "match");
    for (case, fault, words) in [
        ("bgr", "channels-reversed", &["BGR"][..]),
        (
            "no255",
            "input-scaled",
            &["from 0 to 255", "(0.485, 0.456, 0.406)", "255 is missing"][..],
        ),
    ] {
        for dumps in [case.into(), format!("{case}_with_input"), format!("{case}/conv2.npy")] {
            let report = compare(&dumps);
            assert!(report["layer"] == "x" && report["fault"] == fault, "{report}");
            assert_says(&report, words);
            let layers = report["layers"].as_array().unwrap();
            assert!(layers[1..].iter().all(|layer| layer["verdict"] == "match"), "{report}");
        }
    }
}

#[test]
fn faults_of_pooling_and_resizing_are_named() {
    for (case, fault) in
        [("pool", "pool-divisor"), ("max", "pool-start"), ("resize", "resize-coordinates")]
    {
        for command in [format!("compare {case}"), format!("diagnose {case}/y.npy --layer y")] {
            let report =
                report("pool-and-resize", &format!("{command} --input x.npy --net {case}.onnx"));
            assert_eq!(report["fault"], fault, "{report}");
            assert_says(&report, &["In y: "]);
        }
    }
}

#[test]
fn faults_of_transposed_convolutions_are_described() {
    let shifted = report("conv-transpose", "compare shifted --input x.npy --net m.onnx");
    assert!(shifted["layer"] == "y" && shifted["fault"] == "output-moved", "{shifted}");
    assert_says(&shifted, &["(1, 1)"]);
    let long = report("conv-transpose", "compare long --input long_x.npy --net long.onnx");
    assert_eq!(long["layer"], "y", "{long}");
    assert_says(&long, &["only in columns 2049–"]);
}

#[test]
fn diagnose_takes_the_input_of_the_model_or_of_the_layer() {
    for input in ["x.npy", "tf32.npz:r4"] {
        let arguments = format!("diagnose tf32.npz:r5 --input {input} --net m.onnx --layer r5");
        let report = report("rounding-in-compare", &arguments);
        assert!(report["verdict"] == "rounding" && report["layout"] == "nchw", "{report}");
    }
    let other =
        report("rounding-in-compare", "diagnose tf32.npz:r6 --input x.npy --net m.onnx --layer r5");
    assert_eq!(other["verdict"], "unknown", "{other}");

    let refusal = |flags: &str| {
        convscope(
            &data("engines/packed-dumps"),
            &format!("diagnose c4/a.npy --input x.npy {flags}"),
        )
    };
    refusal("--net m.onnx --pad 1").refuses_for("--pad");
    refusal("--layer a").refuses_for("--net");
    refusal("--net m.onnx --layer b").refuses_for("no layer");
}
