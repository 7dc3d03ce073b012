//! `convscope diagnose`, through the program.

use std::path::Path;

use serde_json::Value;

use crate::fixture::data;

/// The exit status, standard output and standard error.
pub fn diagnose<'a>(
    folder: &Path,
    args: impl IntoIterator<Item = &'a str>,
) -> (i32, String, String) {
    let mut command = crate::fixture::program();
    let output = command.current_dir(folder).arg("diagnose").args(args).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

#[test]
fn every_sample_dump_gets_its_answer() {
    let manifest = std::fs::read(data("faults/manifest.json")).unwrap();
    let cases: Vec<Value> = serde_json::from_slice(&manifest).unwrap();
    assert_eq!(cases.len(), 25);
    for case in cases {
        let args = case["args"].as_array().unwrap().iter().map(|arg| arg.as_str().unwrap());
        let (status, output, errors) = diagnose(&data("faults"), args.chain(["--json"]));
        let report: Value = serde_json::from_str(&output).expect(&errors);
        assert_eq!(
            (&report["verdict"], &report["fault"]),
            (&case["verdict"], &case["fault"]),
            "{case}"
        );
        assert!(
            case["layouts"].as_array().unwrap().contains(&report["layout"]),
            "{case}: {report}"
        );
        assert_eq!(status, i32::from(case["verdict"] == "fault" || case["verdict"] == "unknown"));
    }
}

#[test]
fn the_text_names_the_fault_with_a_hint_and_the_layout() {
    let args = "dump.npy --input input.npy --weights weights.npy --bias bias.npy --pad 1 --activation leaky_relu";
    let (status, output, _) = diagnose(&data("faults/pad-mode"), args.split(' '));
    assert!(status == 1 && output.starts_with("fault: pad-mode\n"), "{output}");
    for part in ["1 pixel of the border", "reflect", "Hint: ", "nhc4w4 in f32: 100%"] {
        assert!(output.contains(part), "{output}");
    }
}

#[test]
fn the_originals_patches_match_in_their_own_layouts() {
    for layout in ["im2col-rows", "im2col-tiled"] {
        let args = "raw_output.npy --input input.npy --patches --size 3 --pad 1 --json";
        let (status, output, errors) =
            diagnose(&data(format!("golden/{layout}/k3-same-batch2")), args.split(' '));
        assert!(status == 0 && output.contains(&format!("\"{layout}\"")), "{output}{errors}");
    }
}

#[test]
fn a_refusal_names_the_file_or_flag() {
    let refusals = [
        (
            "dump.bin",
            "dump.bin: the dump has 10032 bytes, but the 2×6×9×17 output takes 7344 (nchw, nhwc)",
        ),
        ("dump.bin --pad 1 --layout nc4hw4", "takes 13376 (nc4hw4) bytes in f32, and 6688 in f16"),
        ("dump.bin --pad 1 --layout c,y,x", "--layout: "),
        ("dump.bin --pad 1 --layout im2col-rows", "add --patches"),
        ("absent.bin", "absent.bin: no such file"),
    ];
    for (args, message) in refusals {
        let args = args.split(' ').chain(["--input", "input.npy", "--weights", "weights.npy"]);
        let (status, output, errors) = diagnose(&data("faults/match-a"), args);
        assert!(status == 2 && output.is_empty() && errors.contains(message), "{errors}");
    }
}
