//! `run --net`, `compare`, `bench --net` and weights from safetensors, as a user runs them.

use std::path::Path;

use convscope::draw::export;
use tempfile::TempDir;

use super::{answers, assert_close};
use crate::cli::convscope;
use crate::fixture::{read_npy, read_tensor};

const RESNET: &str = "--net DATA/networks/resnet";
const CLASSIFIER: &str = "--net DATA/networks/classifier/model.onnx";

pub fn write_dumps(folder: &Path, case: &str) {
    std::fs::create_dir_all(folder).unwrap();
    for (name, (dims, values)) in answers(case) {
        export::npy(&folder.join(format!("{}.npy", name.replace('.', "_"))), &dims, &values)
            .unwrap();
    }
}

#[test]
fn run_writes_the_first_output_or_any_layer_with_its_own_axes() {
    let folder = TempDir::new().unwrap();
    for (case, flags, layer) in [
        ("classifier", CLASSIFIER, "classes"),
        ("resnet", &format!("{RESNET} --layer layer2.0"), "layer2.0"),
        ("mover", "--net DATA/networks/mover/model.onnx --layer turned", "turned"),
    ] {
        convscope(folder.path(), &format!("run DATA/networks/{case}/x.npy {flags} -o y.npy"))
            .succeeds();
        let ((dims, got), (right_dims, right)) =
            (read_npy(&folder.path().join("y.npy")), &answers(case)[layer]);
        assert_eq!(dims, *right_dims);
        assert_close(&got, right, 2e-5, layer);
    }
    convscope(
        folder.path(),
        &format!("run sample:cat {RESNET} --resize 40,60 --layer bn1 -o y.png"),
    )
    .succeeds();
    assert!(image::open(folder.path().join("y.png")).is_ok());
}

#[test]
fn pictures_are_normalised_and_fitted_to_the_model() {
    let folder = TempDir::new().unwrap();
    image::RgbImage::from_pixel(20, 30, image::Rgb([51, 102, 255]))
        .save(folder.path().join("rgb.png"))
        .unwrap();
    image::GrayImage::from_pixel(20, 30, image::Luma([51]))
        .save(folder.path().join("grey.png"))
        .unwrap();
    let imagenet = [(0.2 - 0.485) / 0.229, (0.4 - 0.456) / 0.224, (1.0 - 0.406) / 0.225];
    for (arguments, size, right) in [
        (format!("rgb.png {RESNET} --layer input"), [30, 20], [0.2, 0.8, 0.35]),
        (format!("rgb.png {CLASSIFIER} --layer x"), [30, 20], imagenet),
        (
            format!("rgb.png {CLASSIFIER} --layer x --normalize byte"),
            [30, 20],
            [51.0, 102.0, 255.0],
        ),
        (
            "grey.png --net DATA/networks/mover/model.onnx --layer x --normalize signed".into(),
            [6, 8],
            [-0.6; 3],
        ),
    ] {
        let outcome = convscope(folder.path(), &format!("run {arguments} -o y.npy"));
        assert_eq!(
            outcome.stderr.contains("as for ImageNet"),
            right == imagenet,
            "{}",
            outcome.stderr
        );
        outcome.succeeds();
        let got = read_tensor(&folder.path().join("y.npy"));
        assert_eq!([got.shape().h, got.shape().w], size);
        assert_close(&[0, 1, 2].map(|c| got.plane(0, c)[7]), &right, 1e-5, &arguments);
    }
}

#[test]
fn one_convolution_comes_from_a_safetensors_file() {
    let folder = TempDir::new().unwrap();
    let (dims, values) = &answers("resnet")["maxpool"];
    export::npy(&folder.path().join("x.npy"), dims, values).unwrap();
    let run = |tensor| {
        let weights = format!("DATA/networks/resnet/model.safetensors{tensor}");
        convscope(folder.path(), &format!("run x.npy --pad 1 --weights {weights} -o y.npy"))
    };
    run(":layer1.0.conv1.weight").succeeds();
    let got = read_npy(&folder.path().join("y.npy")).1;
    assert_close(&got, &answers("resnet")["layer1.0.conv1"].1, 2e-5, "conv1");
    run(":layer2.0.conv9").refuses_for("no tensor 'layer2.0.conv9'; it has layer2.0.conv1.weight");
}

#[test]
fn run_refuses_what_it_cannot_do_and_says_why() {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("text.onnx"), "version https://git-lfs.github.com/spec/v1\n")
        .unwrap();
    let stopped = "sample:cat --resize 8,8 --net DATA/networks/stopped.onnx";
    for (arguments, cause) in [
        (stopped, "stops at the Hardmax 'odd': this operator is not supported"),
        (&format!("{stopped} --layer novel"), "the attribute 'novelty' is not supported"),
        (&format!("{stopped} --layer befor"), "no layer 'befor'; the nearest are before"),
        (&format!("{stopped} --stride 2"), "a network has its own layers"),
        ("sample:cat --layer conv1", "need --net"),
        ("sample:cat --net text.onnx", "text.onnx: it is only Git LFS's pointer"),
        ("sample:cat --net hf:../up", "not a model's name"),
        (
            "DATA/networks/resnet/x.npy --net DATA/networks/mover/model.onnx",
            "takes 1×3×6×8, and the input is 1×3×19×33",
        ),
    ] {
        convscope(folder.path(), &format!("run {arguments} -o y.npy")).refuses_for(cause);
        assert!(!folder.path().join("y.npy").exists());
    }
    convscope(folder.path(), &format!("run {stopped} --layer before -o y.npy")).succeeds();
}

#[test]
fn bench_times_and_checks_a_whole_network() {
    let folder = TempDir::new().unwrap();
    let line =
        convscope(folder.path(), &format!("bench {CLASSIFIER} --resize 20,24 --json")).succeeds();
    let line: serde_json::Value = serde_json::from_str(&line).unwrap();
    assert!(
        line["us"].as_f64().unwrap() > 0.0 && line["max_error"].as_f64().unwrap() < 1e-5,
        "{line}"
    );
}

/// The hand-built layer after the model would take 16 GiB.
#[test]
fn run_computes_only_what_its_layer_needs() {
    let folder = TempDir::new().unwrap();
    let model = std::path::absolute(crate::fixture::data("networks/resnet")).unwrap();
    let network = format!("[network]\nmodel.file = {model:?}\nlayers_follow = \"conv1\"");
    let layer = "[[layers]]\nmaps = 1\npad = [16000, 16000, 16000, 16000]";
    let scene =
        format!("version = 2\nsource.pattern = \"edge\"\nresize = [32, 32]\n{network}\n{layer}");
    std::fs::write(folder.path().join("s.convscope"), scene).unwrap();
    for output in ["y.npy", "y.png"] {
        convscope(folder.path(), &format!("run s.convscope -o {output}")).refuses_for("GiB");
        convscope(folder.path(), &format!("run s.convscope --layer bn1 -o {output}")).succeeds();
    }
}
