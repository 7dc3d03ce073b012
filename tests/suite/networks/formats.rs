//! Models as other writers and other tools leave them.

use std::fs;

use convscope::model::import::{Attribute, ModelSource};
use tempfile::TempDir;

use super::model_path;

/// A Protocol Buffers field of under 128 bytes.
fn field(number: u8, parts: &[&[u8]]) -> Vec<u8> {
    [vec![number << 3 | 2, parts.concat().len() as u8], parts.concat()].concat()
}

#[test]
fn packed_lists_and_bfloat16_are_read() {
    let pads = field(5, &[&field(1, &[b"pads"]), &field(8, &[&[1, 0xac, 0x02]]), &[0xa0, 1, 7]]);
    let node = field(1, &[&field(1, &[b"x"]), &field(2, &[b"y"]), &field(4, &[b"Pad"]), &pads]);
    let halves = field(9, &[&[0xc0, 0x3f, 0x00, 0xc0]]);
    let weights = field(5, &[&field(1, &[&[1, 2]]), &[0x10, 16], &field(8, &[b"w"]), &halves]);
    let value =
        |number, name| field(number, &[&field(1, &[name]), &field(2, &[&field(1, &[&[8, 1]])])]);
    let graph = field(7, &[&node, &weights, &value(11, b"x"), &value(12, b"y")]);
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("m.onnx"), [graph, field(8, &[&[0x10, 13]])].concat()).unwrap();

    let model = ModelSource::File(folder.path().join("m.onnx")).read().unwrap();
    let weights = &model.constants["w"];
    assert_eq!(
        (&weights.dims[..], Vec::from_iter(weights.values())),
        (&[1, 2][..], vec![1.5, -2.0])
    );
    let pads = &model.steps[0].attributes["pads"];
    assert!(matches!(pads, Attribute::Numbers(pads) if pads.values().eq([1.0, 300.0])));
}

#[cfg(unix)]
#[test]
fn a_model_in_hugging_faces_cache_finds_its_external_data() {
    let cache = TempDir::new().unwrap();
    let [blobs, snapshot] = ["blobs", "snapshot"].map(|name| cache.path().join(name));
    [&blobs, &snapshot].iter().for_each(|folder| fs::create_dir(folder).unwrap());
    for (name, blob) in [("model.onnx", "a1"), ("weights.bin", "b2")] {
        fs::copy(model_path("mover").with_file_name(name), blobs.join(blob)).unwrap();
        std::os::unix::fs::symlink(format!("../blobs/{blob}"), snapshot.join(name)).unwrap();
    }
    let linked = ModelSource::File(snapshot.join("model.onnx")).read().unwrap();
    assert_eq!(linked.constants, super::model("mover").constants);
}

#[test]
fn older_and_sparser_timm_configurations_are_read() {
    let folder = TempDir::new().unwrap();
    let weights = "model.safetensors";
    fs::copy(model_path("resnet").join(weights), folder.path().join(weights)).unwrap();
    let statistics = r#""mean": [0.5, 0.25, 0], "std": [1, 2, 4]"#;
    for rest in [
        format!(r#"{statistics}, "labels": ["a", "b", "cat"]"#),
        format!(
            r#""pretrained_cfg": {{{statistics}}}, "label_names": {{"2": "cat"}}, "model_args": null"#
        ),
    ] {
        let config = format!(r#"{{"architecture": "resnet18", {rest}}}"#);
        fs::write(folder.path().join("config.json"), config).unwrap();
        let model = ModelSource::File(folder.path().into()).read().unwrap();
        assert_eq!(
            (model.statistics.unwrap().mean, &*model.class_names[&2]),
            ([0.5, 0.25, 0.0], "cat")
        );
    }
}

#[test]
fn a_cast_like_a_constant_is_a_cast_to_its_type() {
    let node = |operator: &str, inputs: &[&str], output: &str, attribute: &[u8]| {
        let inputs = inputs.iter().flat_map(|name| field(1, &[name.as_bytes()]));
        let ends = [Vec::from_iter(inputs), field(2, &[output.as_bytes()])].concat();
        field(1, &[&ends, &field(4, &[operator.as_bytes()]), attribute])
    };
    let bfloat16 =
        |name: &[u8]| field(5, &[&[0x10, 16], &field(8, &[name]), &field(9, &[&[0x80, 0x3f]])]);
    let value = field(5, &[&field(1, &[b"value"]), &bfloat16(b""), &[0xa0, 1, 4]]);
    let folder = TempDir::new().unwrap();
    for like in [
        bfloat16(b"l"),
        node("Constant", &[], "l", &value),
        [bfloat16(b"w"), node("Neg", &["w"], "l", &[])].concat(),
    ] {
        let cast = node("CastLike", &["x", "l"], "y", &[]);
        let input = field(11, &[&field(1, &[b"x"]), &field(2, &[&field(1, &[&[0x08, 1]])])]);
        let graph = field(7, &[&like, &cast, &input, &field(12, &[&field(1, &[b"y"])])]);
        let model = [graph, field(8, &[&[0x10, 15]])].concat();
        fs::write(folder.path().join("m.onnx"), model).unwrap();

        let run = crate::cli::convscope(folder.path(), "run sample:cat --net m.onnx -o y.npy");
        run.refuses_for("a cast to bfloat16 is not supported");
    }
}
