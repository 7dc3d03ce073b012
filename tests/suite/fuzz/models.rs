use std::fs;

use convscope::base::progress::Progress;
use convscope::compute::engine::Job;
use convscope::explain::likes::Scan;
use convscope::math::tensor::Tensor;
use convscope::model::import::{ModelSource, read_labels};
use convscope::model::network::Network;
use convscope::model::scene::{NetworkChoice, Scene};
use convscope::source::Source;
use serde_json::Value;

use super::{copy_and_damage, files_in, fuzz, written};
use crate::explain::likes;
use crate::fixture::{data, gpu, native_engine};
use crate::mutation;

#[test]
fn models() {
    let others =
        ["argmax", "attention-in-cnn", "heads", "indices", "int8", "qdq", "qoperator", "vit"];
    let cases = crate::networks::CASES.into_iter().chain(others).chain(["sparse", "keras"]);
    let cases = Vec::from_iter(cases.map(|case| data("networks").join(case)));
    fuzz(500, |folder, rng| {
        let case = rng.choice(&cases).unwrap();
        let is_part = |name: &str| !name.ends_with(".npy") && !name.ends_with(".npz");
        copy_and_damage(&files_in(std::slice::from_ref(case), is_part), folder, rng);
        let is_onnx = case.join("model.onnx").exists();
        let path = folder.join(if is_onnx { "model.onnx" } else { "model.safetensors" });
        let model = ModelSource::File(path).read()?;
        let input = convscope::source::read(&case.join("x.npy"), None)?.frame.shape();
        let (graph, _) = Network::outline_for(model, input)?.whole();
        if graph.nodes().all(|(_, node)| node.op.operations() < 1 << 22) {
            native_engine().run(&Job::new(graph, Tensor::random(input, 1)))?;
        }
        Ok(())
    });
}

#[test]
fn configurations_beside_a_model() {
    let cases: Value =
        serde_json::from_slice(&fs::read(data("intake/configs.json")).unwrap()).unwrap();
    let files = cases.as_object().unwrap().values().flat_map(|case| case.as_object().unwrap());
    let pretty = |json| serde_json::to_string_pretty(json).unwrap();
    let (names, samples): (Vec<_>, Vec<_>) = files.map(|(name, json)| (name, pretty(json))).unzip();
    fuzz(200, |folder, rng| {
        let (folder, chosen) = (tempfile::tempdir_in(folder).unwrap(), rng.usize(..names.len()));
        let text = mutation::text(&samples[chosen], &samples, rng);
        written(folder.path().join(names[chosen]), text);
        let model = written(folder.path().join("m.onnx"), fs::read(data("intake/same.onnx"))?);
        let mut scene = Scene::of(Source::File(data("intake/photo.png")));
        scene.set_network(NetworkChoice::new(ModelSource::at(model)));
        let size = scene.feed_options().size;
        let [height, width] = size.of(scene.source.first_frame(None)?.frame.shape())?;
        if height * width < 1 << 20 {
            let frame = scene.source.frame(scene.feed_options(), 0)?.frame;
            scene.lower(frame.shape())?.complete()?;
        }
        Ok(())
    });
}

#[test]
fn labels() {
    let samples = [
        "cat\nhot dog\n",
        "id,name\n0,cat\n1,hot dog\n",
        "{\"id2label\": {\"0\": \"cat\", \"1\": \"hot dog\"}}",
        "{0: 'cat',\n 1: \"it's\"}",
        "{'cat': 0, 'dog': 1}",
        "nc: 2\nnames:\n  0: cat\n  1: hot dog\n",
        "names: ['cat',\n  'dog']\n",
    ];
    let samples = samples.map(String::from);
    fuzz(500, |folder, rng| {
        let sample = rng.choice(&samples).unwrap();
        let name = if sample.contains("names:") { "labels.yaml" } else { "labels.txt" };
        let text = mutation::text(sample, &samples, rng);
        let names = read_labels(&written(folder.join(name), &text))?;
        assert!((1..=text.len()).contains(&names.len()), "{text}");
        Ok(())
    });
}

/// It counts as accepted if the kept scan was used.
#[test]
fn kept_scans() {
    let (scene, layer) = (likes::scene(&data("likes/photos/1.png")), likes::layer("stem"));
    let mut kept = None;
    fuzz(40, |folder, rng| {
        let scan = Scan { scene: &scene, layer, most_hits: 2, gpu: gpu(), cache: folder.into() };
        let (right, path, whole) = kept.get_or_insert_with(|| {
            let right = scan.run(&Progress::default(), |_| {}).unwrap();
            let path = files_in(&[folder.join("scans")], |_| true).remove(0);
            (right, path.clone(), fs::read(path).unwrap())
        });
        let is_damaged = rng.u8(..8) > 0;
        fs::write(path, if is_damaged { mutation::bytes(whole, rng) } else { whole.clone() })?;
        let mut is_made_again = false;
        assert!(scan.run(&Progress::default(), |_| is_made_again = true).unwrap() == *right);
        anyhow::ensure!(!is_made_again, "the scan was made again");
        Ok(())
    });
}
