//! Models that are damaged, odd, or point outside their folder.

use std::path::Path;
use std::sync::Arc;

use convscope::math::tensor::Array;
use convscope::model::import::{Attribute, Cause, Model, ModelSource};
use convscope::model::network::Network;
use fastrand::Rng;
use rten_onnx::onnx::ModelProto;
use tempfile::TempDir;

use super::{CASES, input, model, model_path, settings};

fn refusal(path: &Path) -> Cause {
    ModelSource::File(path.into()).read().map(drop).unwrap_err().cause
}

#[test]
fn external_data_comes_only_from_the_models_folder() {
    let scratch = TempDir::new().unwrap();
    let (folder, outside) = (scratch.path().join("model"), scratch.path().join("weights.bin"));
    std::fs::create_dir(&folder).unwrap();
    std::fs::copy(model_path("mover").with_file_name("weights.bin"), &outside).unwrap();
    let pointing_at = |location: &str| {
        let mut proto =
            ModelProto::parse_buf(&std::fs::read(model_path("mover")).unwrap()).unwrap();
        let entries = proto
            .graph
            .iter_mut()
            .flat_map(|g| &mut g.initializer)
            .flat_map(|t| &mut t.external_data);
        entries
            .filter(|entry| entry.key.as_deref() == Some("location"))
            .for_each(|entry| entry.value = Some(location.into()));
        std::fs::write(folder.join("model.onnx"), proto.write_buf().unwrap()).unwrap();
        folder.join("model.onnx")
    };
    #[cfg(unix)]
    std::os::unix::fs::symlink(&outside, folder.join("link.bin")).unwrap();
    let link = cfg!(unix).then_some("link.bin");
    let escapes = ["../weights.bin", outside.to_str().unwrap()].into_iter().chain(link);
    for location in escapes {
        assert_eq!(refusal(&pointing_at(location)), Cause::Outside(location.into()));
    }
    assert!(
        refusal(&pointing_at("lost.bin")).to_string().contains("its weights are in 'lost.bin'")
    );
    std::fs::write(folder.join("short.bin"), [0; 100]).unwrap();
    assert!(matches!(refusal(&pointing_at("short.bin")), Cause::Damaged(_)));
    std::fs::copy(&outside, folder.join("own.bin")).unwrap();
    ModelSource::File(pointing_at("./own.bin")).read().unwrap();
}

#[test]
fn other_architectures_are_not_taken_for_resnets() {
    let folder = TempDir::new().unwrap();
    std::fs::copy(
        model_path("resnet").join("model.safetensors"),
        folder.path().join("model.safetensors"),
    )
    .unwrap();
    for (config, cause) in [
        (r#"{"architecture": "resnetblur18"}"#, "not resnetblur18"),
        (r#"{"architecture": "resnet18", "global_pool": "token"}"#, "'global_pool' to \"token\""),
        (r#"{"architecture": "resnet18", "model_args": {"output_stride": 8}}"#, "'output_stride'"),
        (r#"{"architecture": "resnet18", "model_args": {"act_layer": "relu6"}}"#, "'act_layer'"),
        (r#"{"architecture": "resnet18", "model_args": {"novelty": 1}}"#, "'novelty' to 1"),
        (r#"{"architecture": "resnet18", "model_args": {"global_pool": ""}}"#, "with fc."),
        (r#"{"architecture": "mobilenetv2_100"}"#, "no tensor 'conv_stem.weight'"),
        (r#"{"architectures": ["ResNetForImageClassification"]}"#, "of the transformers library"),
        (r#"{"layers": 18}"#, "is not timm's"),
    ] {
        std::fs::write(folder.path().join("config.json"), config).unwrap();
        let said = refusal(folder.path()).to_string();
        assert!(said.contains(cause), "{said}");
    }
}

#[test]
fn a_file_that_is_cut_short_is_refused() {
    let (folder, bytes) =
        (TempDir::new().unwrap(), std::fs::read(model_path("classifier")).unwrap());
    for len in (0..bytes.len()).step_by(37) {
        std::fs::write(folder.path().join("cut.onnx"), &bytes[..len]).unwrap();
        assert!(matches!(refusal(&folder.path().join("cut.onnx")), Cause::NotOnnx(_)), "at {len}");
    }
}

fn odd_numbers(rng: &mut Rng) -> Array {
    let dims: Vec<_> =
        (0..rng.choice([0, 1, 1, 1, 2, 4]).unwrap()).map(|_| rng.usize(0..=4)).collect();
    let choices = [0, 1, 1, 2, 2, 3, 4, -1, -2, 7, 1 << 31, i64::MAX, i64::MIN];
    let values = (0..dims.iter().product()).map(|_| rng.choice(choices).unwrap()).collect();
    Array::integers(dims, values)
}

/// Changes one attribute, constant, input or operator.
fn spoil(model: &mut Model, operators: &[String], rng: &mut Rng) {
    let (at, other) = (rng.usize(..model.steps.len()), rng.usize(..model.steps.len()));
    let (name, step) = (model.steps[other].outputs[0].clone(), &mut model.steps[at]);
    if step.inputs.is_empty() {
        step.inputs.push(String::new());
    }
    let input = rng.usize(..step.inputs.len());
    match rng.usize(..5) {
        0 | 1 => {
            let known = step
                .attributes
                .keys()
                .map(String::as_str)
                .chain(["axis", "pads", "strides", "group"]);
            let key = rng.choice(known.collect::<Vec<_>>()).unwrap().into();
            step.attributes.insert(key, Attribute::Numbers(odd_numbers(rng)));
        }
        2 => {
            step.inputs[input] = "odd".into();
            model.constants.insert("odd".into(), odd_numbers(rng));
        }
        3 => step.inputs[input] = name,
        _ => step.operator.clone_from(rng.choice(operators).unwrap()),
    }
}

#[test]
fn a_model_that_makes_no_sense_stops_and_never_panics() {
    let (mut rng, models, mut stopped) = (Rng::with_seed(1), CASES.map(model), 0);
    let more = [
        "Tile",
        "Expand",
        "Range",
        "ConstantOfShape",
        "DepthToSpace",
        "LpPool",
        "InstanceNormalization",
        "Where",
    ];
    let used = models.iter().flat_map(|model| &model.steps).map(|step| step.operator.clone());
    let operators: Vec<_> = used
        .chain(more.map(String::from))
        .collect::<std::collections::BTreeSet<_>>()
        .into_iter()
        .collect();
    for (case, model) in CASES.into_iter().zip(&models).take(6) {
        let shape = input(case).shape();
        for _ in 0..1500 {
            let mut model = Model::clone(model);
            (0..rng.usize(1..=2)).for_each(|_| spoil(&mut model, &operators, &mut rng));
            let network = Network::new(Arc::new(model), settings(shape)).unwrap();
            let (graph, fusion) = network.whole();
            let on_cards: usize = network.cards(&fusion).iter().map(|card| card.layers.len()).sum();
            assert_eq!(on_cards, network.layers.len());
            graph.centred_on(graph.last(), 0, 0);
            stopped += usize::from(network.stop().is_some());
        }
    }
    assert!((5000..8900).contains(&stopped), "{stopped} stopped");
}

#[test]
fn nor_does_one_with_indices_attention_or_integers() {
    let cases = ["indices", "heads", "vit", "qdq", "qoperator", "ranged"];
    let (mut rng, models, mut stopped) = (Rng::with_seed(2), cases.map(model), 0);
    let steps = models.iter().flat_map(|model| &model.steps);
    let operators: Vec<_> = steps.map(|step| step.operator.clone()).collect();
    for (case, model) in cases.into_iter().zip(&models) {
        let shape = input(case).shape();
        for _ in 0..500 {
            let mut model = Model::clone(model);
            spoil(&mut model, &operators, &mut rng);
            let network = Network::new(Arc::new(model), settings(shape)).unwrap();
            assert_eq!(network.grid(0), None);
            stopped += usize::from(network.stop().is_some());
        }
    }
    assert!((1500..2950).contains(&stopped), "{stopped} stopped");
}
