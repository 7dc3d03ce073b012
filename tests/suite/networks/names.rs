//! Layers by their author's names. `modules` is one PyTorch model from both exporters, with what a
//! forward hook on each module saw; `keras` is from tf2onnx, with each Keras layer's output.

use std::path::Path;

use convscope::base::progress::Progress;
use convscope::draw::export;
use convscope::model::import::ModelSource;
use convscope::model::network::{Form, Network};
use serde_json::{Value, json};

use super::{answers, assert_close, input, network};
use crate::cli::convscope;
use crate::fixture::{data, read_npy};

const EXPORTS: [&str; 2] = ["modules/torchscript.onnx", "modules/dynamo.onnx"];

fn outline(file: &str) -> Network {
    Network::outline(ModelSource::File(data("networks").join(file)).read().unwrap()).unwrap()
}

fn values(network: &Network, case: &str, name: &str) -> Vec<f32> {
    let graph = network.graph_of(network.find(name).unwrap()).unwrap();
    graph.reference(input(case), &Progress::default()).unwrap().values().into()
}

#[test]
fn a_modules_path_gives_what_a_forward_hook_sees() {
    for file in EXPORTS {
        let network = outline(file);
        let mut right = answers("modules");
        // The batch norm is folded into the convolution, and only dynamo keeps its name.
        let normalised = right["stem.1"].clone();
        right.insert("stem.0".into(), normalised);
        right.retain(|module, _| module != "stem.1" || file.contains("dynamo"));
        assert!(right.len() > 20);
        for (module, (_, right)) in right {
            let label = format!("{module} of {file}");
            assert_close(&values(&network, "modules", &module), &right, 1e-5, &label);
        }
        assert!(network.caveat("stem.0").unwrap().contains("This is stem.0+bn"));
        assert_eq!(network.layers[network.find("stem.0").unwrap()].title, "stem.0+bn");
        assert_eq!(network.caveat("stem.0+bn"), None);
        assert_eq!(network.caveat("layer1.0.conv1"), None);
    }
}

#[test]
fn a_keras_layers_name_gives_its_output() {
    let (network, right) = (network("keras"), answers("keras"));
    for layer in ["stem", "bn", "re_lu", "conv2d_1", "block_1", "norm", "pool", "head"] {
        // tf2onnx has moved the channels first.
        let (dims, right) = &right[layer];
        let channels = dims[dims.len() - 1];
        let planes = (0..channels).flat_map(|c| right[c..].iter().step_by(channels).copied());
        assert_close(&values(&network, "keras", layer), &Vec::from_iter(planes), 1e-4, layer);
    }
    assert!(network.caveat("conv2d").unwrap().contains("batch norm"));
}

#[test]
fn every_title_and_every_tensors_name_leads_to_its_own_layer() {
    let others = ["dynamo.onnx", "binary.onnx", "keras/model.onnx", "mobilenet", "resnext"];
    for file in EXPORTS.into_iter().chain(others) {
        let network = outline(file);
        for (at, layer) in network.layers.iter().enumerate() {
            assert_eq!([&layer.title, &layer.name].map(|it| network.find(it)), [Ok(at), Ok(at)]);
            assert_eq!(
                network.find_loosely(&[&layer.name]),
                [Some(at)],
                "{} of {file}",
                layer.name
            );
            assert!(!layer.title.contains("getitem") && !layer.title.contains("_output_"));
        }
    }
}

#[test]
fn a_tensor_keeps_its_name_when_a_module_has_the_same() {
    let model = ModelSource::File(data("networks/modules/dynamo.onnx")).read().unwrap();
    let mut model = std::sync::Arc::unwrap_or_clone(model);
    // As if the head were `self.linear`. The exporter calls the first linear layer's tensor so.
    model.steps.last_mut().unwrap().modules = vec!["linear".into()];
    let network = Network::outline(model.into()).unwrap();
    assert_eq!(network.find("linear"), network.find("attn.qkv"));
    assert_eq!(network.find("linear/Gemm"), network.output());
    assert!(network.caveat("linear").unwrap().ends_with("linear/Gemm"));
}

#[test]
fn layers_lists_them_with_no_gpu() {
    let listed = |arguments: &str| -> Vec<Value> {
        let mut command = crate::fixture::program();
        command.args(["layers", "--json", "--net"]).args(arguments.split(' '));
        let output = command.current_dir(data("networks")).env("WGPU_BACKEND", "noop").output();
        let printed = crate::cli::Outcome::from(output.unwrap()).succeeds();
        printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    let line = |name, kind, shape: &[usize]| json!({"name": name, "kind": kind, "shape": shape});
    let mut stem = line("stem", "Conv", &[1, 8, 62, 62]);
    stem["with_batch_norm"] = true.into();
    assert_eq!(listed("dynamo.onnx")[1..], [stem, line("act", "Relu", &[1, 8, 62, 62])]);
    assert_eq!(outline("dynamo.onnx").find("input"), Ok(0));
    assert_eq!(listed("resnet --resize 40,60")[1], line("conv1", "Conv", &[1, 64, 20, 30]));
    let stopped = json!({"name": "odd", "kind": "Hardmax", "shape": null});
    assert!(listed("stopped.onnx").contains(&stopped));

    let table = convscope(Path::new("."), "layers --net DATA/networks/modules/dynamo.onnx");
    let table = table.succeeds();
    let words = |line: &str| Vec::from_iter(line.split_whitespace()).join(" ");
    assert!(table.lines().any(|it| words(it) == "layer1.0.relu Relu 1×8×8×8 layer1.0, relu_1"));
}

#[test]
fn commands_take_modules_and_suggest_near_ones() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, right) = (folder.path(), answers("modules"));
    let model = "DATA/networks/modules/x.npy --net DATA/networks/modules/torchscript.onnx";
    convscope(folder, &format!("run {model} --layer layer1.0 -o y.npy")).succeeds();
    assert_close(&read_npy(&folder.join("y.npy")).1, &right["layer1.0"].1, 2e-5, "layer1.0");
    for (wrong, near) in [("lyaer1.0.norm", "layer1.0.norm"), ("qkv", "attn.qkv")] {
        convscope(folder, &format!("run {model} --layer {wrong} -o y.npy"))
            .refuses_for(&format!("the nearest are {near},"));
    }
    let folded = "run sample:cat --net DATA/networks/dynamo.onnx --layer stem -o y.npy";
    let folded = convscope(folder, folded);
    assert!(folded.stderr.contains("This is stem+bn"));
    folded.succeeds();

    // A hook on the first convolution saw it before its batch norm, which is no fault of an engine.
    std::fs::create_dir(folder.join("dumps")).unwrap();
    for module in ["stem.0", "layer1.0.norm", "attn"] {
        let path = folder.join(format!("dumps/{}.npy", module.replace('.', "_")));
        export::npy(&path, &right[module].0, &right[module].1).unwrap();
    }
    let compared = convscope(folder, &format!("compare dumps --input {model}"));
    assert!(compared.stderr.contains("stem_0") && !compared.stderr.contains("attn"));
    compared.succeeds();
}

#[test]
fn a_channels_last_output_is_maps_of_its_channels() {
    let network = outline("channels_last.onnx");
    let output = network.output().unwrap();
    let &[n, h, w, c] = network.tensor(output).unwrap().ty.dims() else { panic!("not four axes") };
    assert_eq!(network.shape(output), Ok([n, c, h, w].into()));
    assert_eq!((network.find("f"), network.form(output, None)), (Ok(output), Form::Maps));
}

#[test]
fn one_logit_is_a_probability_once_its_class_has_a_name() {
    let network = outline("binary.onnx");
    assert_eq!(network.top_classes(&[2.0], 5)[0].probability, None);
    let mut model = convscope::model::import::Model::clone(network.model.as_ref().unwrap());
    model.class_names = [(0, "cat".into()), (1, "dog".into())].into();
    let class = Network::outline(model.into()).unwrap().top_classes(&[2.0], 5).remove(0);
    assert!(class.name == "dog" && (class.probability.unwrap() - 0.880_797).abs() < 1e-6);
}

#[test]
fn a_linear_layer_that_ends_an_embedding_gets_no_softmax() {
    use convscope::model::import::{Model, ModelSource};
    use convscope::model::network::Network;
    let read = ModelSource::at(crate::fixture::data("gradients/methods/model.onnx")).read();
    let model = read.unwrap();
    for (output, label, has_softmax) in
        [("y", None, true), ("image_embeds", None, false), ("features", Some("cat"), true)]
    {
        let mut model = Model::clone(&model);
        assert_eq!(model.steps.pop().unwrap().operator, "Softmax");
        model.outputs = vec![output.into()];
        model.steps.last_mut().unwrap().outputs = vec![output.into()];
        model.class_names.extend(label.map(|label| (0, label.into())));
        let top = Network::outline(model.into()).unwrap().top_classes(&[0.0, 0.0], 1);
        assert_eq!(top[0].probability, has_softmax.then_some(0.5), "{output}");
    }
}
