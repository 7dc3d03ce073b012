//! Files as Keras, TensorFlow, pnnx, Ultralytics and PyTorch wrote them.

use std::fs;
use std::path::Path;

use convscope::model::import::ModelSource;
use tempfile::TempDir;

use super::{model, model_path};
use crate::fixture::data;

fn refusal(path: &Path) -> String {
    ModelSource::File(path.into()).read().map(drop).unwrap_err().cause.to_string()
}

#[test]
fn another_format_is_named_with_the_command_that_gets_it_in() {
    for (name, said) in [
        ("resnet.pth", "convscope.show(model, picture)"),
        ("old.ckpt", "a PyTorch checkpoint"),
        ("yolo.pt", "yolo export format=onnx"),
        ("m.h5", "tf2onnx.convert --keras"),
        ("m.keras", "tf2onnx.convert --keras"),
        ("saved", "tf2onnx.convert --saved-model"),
        ("saved/saved_model.pb", "tf2onnx.convert --saved-model"),
        ("frozen.pb", "--inputs=picture:0 --outputs=Identity:0"),
        ("m.tflite", "tf2onnx.convert --tflite"),
        ("m.ncnn.param", "an ncnn model"),
    ] {
        let path = data("networks/foreign").join(name);
        assert!(refusal(&path).contains(said), "{name}: {}", refusal(&path));
        assert!(ModelSource::is_at(&path), "dropped on the window, {name} gets the same message");
    }
    assert!(!ModelSource::is_at(&data("networks/foreign/tensor.pt")));
    assert!(!ModelSource::is_at(&data("networks/foreign")));
}

#[cfg(unix)]
#[test]
fn a_files_name_is_one_word_of_the_command_whatever_it_holds() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("it's $(echo a) \"b\"; c.onnx");
    fs::copy(data("networks/foreign/m.tflite"), &path).unwrap();
    let said = refusal(&path);
    let words = said.split_once("--tflite ").unwrap().1.trim_end_matches('`');
    let shell =
        std::process::Command::new("sh").args(["-c", &format!("printf '%s\\n' {words}")]).output();
    let printed = String::from_utf8(shell.unwrap().stdout).unwrap();
    assert_eq!(Vec::from_iter(printed.lines()), [path.to_str().unwrap(), "--output", "model.onnx"]);
}

#[test]
fn a_pointer_of_git_lfs_is_named_under_any_name() {
    let folder = TempDir::new().unwrap();
    fs::copy(model_path("resnet").join("config.json"), folder.path().join("config.json")).unwrap();
    for name in ["m.onnx", "m.pth", "m.h5", "m.tflite", "model.safetensors", "pytorch_model.bin"] {
        let path = folder.path().join(name);
        fs::write(&path, "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n")
            .unwrap();
        assert!(refusal(&path).contains("git lfs pull"), "{name}: {}", refusal(&path));
    }
}

#[test]
fn timms_pickled_weights_are_the_same_model() {
    let folder = TempDir::new().unwrap();
    let weights = folder.path().join("pytorch_model.bin");
    fs::copy(model_path("resnet").join("config.json"), folder.path().join("config.json")).unwrap();
    fs::copy(data("networks/foreign/resnet.pth"), &weights).unwrap();
    for path in [folder.path(), &weights] {
        assert!(ModelSource::is_at(path));
        let pickled = ModelSource::File(path.into()).read().unwrap();
        assert!(pickled.constants == model("resnet").constants);
    }
}
