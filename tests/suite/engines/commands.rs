//! `convscope compare` on timm's own values of a tiny ResNet.

use std::path::Path;

use convscope::draw::export;
use serde_json::Value;
use tempfile::TempDir;

use crate::cli::{Outcome, convscope};
use crate::networks::{answers, write_dumps};

fn compare(folder: &Path, arguments: &str) -> Outcome {
    let model = "--input DATA/networks/resnet/x.npy --net DATA/networks/resnet";
    convscope(folder, &format!("compare {arguments} {model}"))
}

fn with_dumps() -> TempDir {
    let folder = TempDir::new().unwrap();
    write_dumps(folder.path(), "resnet");
    folder
}

fn rewrite(folder: &Path, name: &str, change: impl FnOnce(&mut Vec<f32>)) {
    let mut values = answers("resnet").remove(name).unwrap().1;
    change(&mut values);
    export::npy(&folder.join(format!("{name}.npy")), &[values.len()], &values).unwrap();
}

#[test]
fn dumps_are_a_folder_or_one_file() {
    let folder = with_dumps();
    assert!(compare(folder.path(), ".").succeeds().ends_with("All 8 layers match.\n"));
    let in_one = compare(folder.path(), "DATA/networks/resnet/answers.npz").succeeds();
    assert!(in_one.ends_with("All 8 layers match.\n"), "{in_one}");
    assert!(
        compare(folder.path(), ". --layer maxpool")
            .succeeds()
            .lines()
            .all(|it| !it.starts_with("fc"))
    );

    std::fs::create_dir(folder.path().join("empty")).unwrap();
    compare(folder.path(), "empty").refuses_for("named after a layer");
    compare(folder.path(), "missing").refuses_for("missing");
}

#[test]
fn a_dump_may_be_a_rounded_copy_with_its_channels_last() {
    let folder = with_dumps();
    let (dims, values) = &answers("resnet")["maxpool"];
    let (channels, area) = (dims[1], dims[2] * dims[3]);
    let halves =
        (0..values.len()).map(|i| half::f16::from_f32(values[i % channels * area + i / channels]));
    let bytes: Vec<_> = halves.flat_map(half::f16::to_le_bytes).collect();
    std::fs::write(folder.path().join("maxpool.bin"), bytes).unwrap();
    std::fs::remove_file(folder.path().join("maxpool.npy")).unwrap();
    let report = compare(folder.path(), ".").succeeds();
    assert!(
        report.contains("All 8 layers match, but for") && report.contains("read as nhwc"),
        "{report}"
    );
}

#[test]
fn the_first_layer_that_differs_is_named_as_its_dump_is() {
    let folder = with_dumps();
    rewrite(folder.path(), "layer3", |values| values[1] += 0.5);
    let outcome = compare(folder.path(), ".");
    assert_eq!(outcome.status, Some(1));
    assert!(
        outcome.stdout.ends_with("The first layer that differs is layer3.\n"),
        "{}",
        outcome.stdout
    );
}

#[test]
fn a_dump_of_the_wrong_length_is_wrong_and_those_after_it_are_still_judged() {
    let folder = with_dumps();
    rewrite(folder.path(), "layer3", |values| values.truncate(values.len() / 3));
    std::fs::write(folder.path().join("nothing.bin"), [0; 4]).unwrap();
    let report: Value = serde_json::from_str(&compare(folder.path(), ". --json").stdout).unwrap();
    assert!(report["verdict"] == "unknown" && report["layer"] == "layer3", "{report}");
    assert_eq!(report["layers"].as_array().unwrap().last().unwrap()["verdict"], "match");
    assert_eq!(report["not_compared"][0], "nothing");
}

#[test]
fn an_unknown_in_a_long_stretch_names_layers_that_can_be_dumped() {
    let folder = with_dumps();
    rewrite(folder.path(), "fc", |values| values[1] += 0.5);
    let report: Value =
        serde_json::from_str(&compare(folder.path(), "fc.npy --json").stdout).unwrap();
    let explanation = report["explanation"].as_str().unwrap();
    let (_, names) = explanation.split_once("such as ").expect(explanation);
    let names = names.split(". ").next().unwrap().trim_end_matches('.').replace(" and ", ", ");
    assert!(names.contains(", "), "{names}");
    std::fs::create_dir(folder.path().join("more")).unwrap();
    for name in names.split(", ") {
        std::fs::write(folder.path().join(format!("more/{name}.bin")), [0; 4]).unwrap();
    }
    let report: Value =
        serde_json::from_str(&compare(folder.path(), "more --json").stdout).unwrap();
    assert_eq!(report["layers"].as_array().unwrap().len(), names.split(", ").count(), "{report}");
}
