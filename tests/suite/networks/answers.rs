//! Every layer of the tiny models against ONNX Runtime's and timm's answers.

use std::collections::BTreeMap;

use convscope::compute::engine::{Engine, Job, RunMode, Timing};
use convscope::compute::graph::NodeId;
use convscope::math::tensor::{Array, Index, Precision, Shape, Tensor};
use convscope::model::import::{Attribute, Model, ModelSource, Step};
use convscope::model::network::{Edit, Network, Settings};

use super::{CASES, answers, assert_close, input, model, network, settings};
use crate::fixture::{both_engines, data, gpu, shader_engine};

pub fn check_every_layer(case: &str, network: &Network, engine: &mut Engine, tolerance: f32) {
    let ((mut graph, mut fusion), answers) = (network.whole(), answers(case));
    let reveal = |(name, (dims, _)): (&String, &(Vec<usize>, _))| {
        let tensor = network.tensor(network.find(name).unwrap()).unwrap();
        assert_eq!(tensor.ty.dims(), dims, "{case}: {name}");
        (fusion.reveal(&network.plain, tensor.node, &mut graph), &tensor.ty)
    };
    let nodes: Vec<_> = answers.iter().map(reveal).collect();
    let snapshot = engine.run(&Job::new(graph, input(case))).unwrap();
    for ((name, (_, right)), (node, ty)) in answers.iter().zip(nodes) {
        let maps = snapshot.value(node).read(&gpu()).unwrap();
        let got: Vec<_> = (0..maps.shape().count()).map(|place| maps[ty.index(place)]).collect();
        assert_close(&got, right, tolerance, &format!("{case}: {name}"));
    }
}

pub fn run(network: &Network, layer: &str, input: Tensor) -> Tensor {
    let graph = network.graph_of(network.find(layer).unwrap()).unwrap();
    let snapshot = Engine::new(gpu(), RunMode::Once).run(&Job::new(graph, input)).unwrap();
    snapshot.result().value.read(&gpu()).unwrap()
}

#[test]
fn every_layer_has_its_true_values_fused_or_not() {
    for case in CASES {
        for mut engine in both_engines() {
            check_every_layer(case, &network(case), &mut engine, 2e-5);
        }
    }
}

#[test]
fn networks_are_right_in_f16_and_in_bands() {
    for case in ["classifier", "mover", "attention"] {
        let half = Settings { precision: Precision::F16, ..settings(input(case).shape()) };
        let half = Network::new(model(case), half).unwrap();
        for mut engine in both_engines() {
            check_every_layer(case, &half, &mut engine, 2e-2);
        }
    }
    for mut small in both_engines() {
        small.target.max_binding = 2048;
        check_every_layer("classifier", &network("classifier"), &mut small, 2e-5);
    }
}

#[test]
fn a_network_timed_as_a_whole_is_still_right() {
    let network = network("classifier");
    let graph = network.graph_of(network.find("classes").unwrap()).unwrap();
    let job = Job { timing: Timing::Whole, ..Job::new(graph, input("classifier")) };
    let snapshot = shader_engine(RunMode::Benchmark { repeats: 2 }).run(&job).unwrap();
    let got = snapshot.result().value.read(&gpu()).unwrap();
    assert_close(got.values(), &answers("classifier")["classes"].1, 2e-5, "classes");
    assert_eq!(snapshot.outputs.iter().filter(|output| output.time.is_some()).count(), 1);
}

#[test]
fn a_resnet_fuses_to_its_convolutions_and_two_poolings() {
    let network = network("resnet");
    let convs = network.layers.iter().filter(|layer| layer.operator == "Conv").count();
    let (graph, fusion) = network.whole();
    assert_eq!(graph.last().0, convs + 3, "with the classifier");
    let names = |card: &convscope::model::network::Card| -> Vec<_> {
        card.layers.iter().map(|&layer| network.layers[layer].name.as_str()).collect()
    };
    let cards = network.cards(&fusion);
    let join = cards.iter().find(|card| names(card)[0] == "layer2.0.conv2").unwrap();
    assert_eq!(names(join), ["layer2.0.conv2", "layer2.0.bn2", "layer2.0.add", "layer2.0.act2"]);
    let read: Vec<_> = join.inputs.iter().map(|&input| &cards[input].title).collect();
    assert_eq!(read, ["layer2.0.conv1", "layer2.0.downsample.0"]);
}

#[test]
fn the_receptive_field_is_all_that_can_change_a_pixel() {
    for (case, layer, [y, x]) in [
        ("classifier", "block", [0, 0]),
        ("mover", "joined", [0, 7]),
        ("resnet", "maxpool", [2, 3]),
    ] {
        let (network, input) = (network(case), input(case));
        let graph = network.graph_of(network.find(layer).unwrap()).unwrap();
        let field = graph.receptive_fields(graph.last(), y, x)[NodeId::INPUT.0].clone().unwrap();
        let inside = |at: Index| {
            field.rows.contains(&(at.y as isize)) && field.columns.contains(&(at.x as isize))
        };
        assert!(!input.shape().indices().all(inside), "{case}: the field is the whole input");
        let changed = Tensor::from_fn(input.shape(), |at| if inside(at) { input[at] } else { 9.0 });
        let [before, after] = [input, changed].map(|input| run(&network, layer, input));
        let mut pixel = (0..before.shape().c).map(|c| Index::new(0, c, y, x));
        assert!(pixel.all(|at| before[at] == after[at]) && before != after, "{case}");
    }
}

#[test]
fn edits_reach_the_later_layers() {
    let (x, right) = (input("classifier"), answers("classifier"));
    let edited = |layer: &str, edit: Edit| {
        let edits = BTreeMap::from([(layer.into(), edit)]);
        Network::new(model("classifier"), Settings { edits: &edits, ..settings(x.shape()) })
            .unwrap()
    };
    let mut silence = Edit::default();
    silence.silenced.insert(2);
    let (pooled, (dims, unedited)) =
        (run(&edited("stem_act", silence), "pool", x.clone()), &right["pool"]);
    let unedited = Tensor::new(Shape::new(dims[0], dims[1], dims[2], dims[3]), unedited.clone());
    let expected =
        Tensor::from_fn(unedited.shape(), |at| if at.c == 2 { 0.0 } else { unedited[at] });
    assert_close(pooled.values(), expected.values(), 2e-5, "silenced");

    // With a stride of 1, every second pixel is the trained layer's.
    let mut stride = Edit::default();
    stride.stride = Some([1, 1]);
    let dense = run(&edited("stem", stride.clone()), "stem_act", x.clone());
    let every_second = dense.shape().indices().filter(|at| at.y % 2 == 0 && at.x % 2 == 0);
    assert_close(
        &every_second.map(|at| dense[at]).collect::<Vec<_>>(),
        &right["stem_act"].1,
        2e-5,
        "stride",
    );
    stride.stride = Some([2, 2]);
    let torn = edited("a", stride);
    assert_eq!(torn.stop().unwrap().name, "sum");
    assert_eq!(torn.layers.len(), network("classifier").layers.len());

    // The middle tap of a 3×3 filter with stride 2 reads pixel (2y, 2x).
    let tap = Index::new(4, 1, 1, 1);
    let [zero, two] = [0.0, 2.0].map(|value| {
        let mut weight = Edit::default();
        weight.set_weight(tap, value);
        run(&edited("stem", weight), "stem", x.clone())
    });
    for at in zero.shape().indices() {
        let share = if at.c == 4 { 2.0 * x[Index::new(at.n, 1, 2 * at.y, 2 * at.x)] } else { 0.0 };
        assert!((two[at] - zero[at] - share).abs() < 1e-5, "{at}");
    }
}

#[test]
fn a_thousand_classes_have_imagenets_names() {
    let mut scores = vec![0.0; 1000];
    (scores[281], scores[999]) = (9.0, 8.0);
    let top = network("resnet").top_classes(&scores, 2);
    assert_eq!([&top[0].name, &top[1].name], ["tabby", "toilet tissue"]);
    let total = 998.0 + 9f32.exp() + 8f32.exp();
    assert!((top[0].probability.unwrap() - 9f32.exp() / total).abs() < 1e-4);
}

#[test]
fn what_comes_before_an_unsupported_step_still_runs() {
    let model = ModelSource::File(data("networks/stopped.onnx")).read().unwrap();
    let network = Network::new(model, settings(Shape::new(1, 3, 5, 5))).unwrap();
    let stops: Vec<_> = network
        .layers
        .iter()
        .map(|layer| layer.tensor.as_ref().err().map(|stop| &*stop.name))
        .collect();
    assert_eq!(stops, [None, None, None, Some("novel"), Some("odd"), Some("odd")]);
    assert_eq!(network.whole().0.shape(NodeId(1)), Shape::new(1, 4, 3, 3));
}

#[test]
fn a_matrix_past_a_small_gpus_buffers_is_multiplied_in_pieces() {
    let (outputs, inputs) = (8200, 4096);
    // Row r picks input r % 4096, times r.
    let mut matrix = vec![0.0; outputs * inputs];
    (0..outputs).for_each(|row| matrix[row * inputs + row % inputs] = row as f32);
    let names = |names: &[&str]| names.iter().map(|&name| name.into()).collect();
    let attributes = [("transB".into(), Attribute::Numbers(Array::scalar(1.0)))].into();
    let step = Step {
        operator: "Gemm".into(),
        inputs: names(&["x", "w"]),
        outputs: names(&["y"]),
        attributes,
        ..Step::default()
    };
    let model = Model {
        opset: 13,
        input: "x".into(),
        input_dims: Some(vec![None, Some(inputs)]),
        steps: vec![step],
        constants: [("w".into(), Array::real(vec![outputs, inputs], matrix))].into(),
        outputs: names(&["y"]),
        ..Model::default()
    };
    let x = Tensor::random(Shape::new(1, 1, 1, inputs), 1);
    let right: Vec<_> = (0..outputs).map(|row| row as f32 * x.values()[row % inputs]).collect();
    let network = Network::new(model.into(), settings(x.shape())).unwrap();
    assert_close(run(&network, "y", x).values(), &right, 1e-6, "y");
}

#[test]
fn a_folder_that_timm_saved_opens_with_the_pooling_that_it_names() {
    let folder = tempfile::TempDir::new().unwrap();
    let weights = "model.safetensors";
    std::fs::copy(data("networks/mobilenet").join(weights), folder.path().join(weights)).unwrap();
    let saved = std::fs::read_to_string(data("networks/save_for_hf.json")).unwrap();
    let check = |pooling: &str, layer: &str, right: &[f32]| {
        std::fs::write(folder.path().join("config.json"), saved.replace("avg", pooling)).unwrap();
        let model = ModelSource::File(folder.path().into()).read().unwrap();
        let network = Network::new(model, settings(input("mobilenet").shape())).unwrap();
        assert_close(run(&network, layer, input("mobilenet")).values(), right, 2e-5, pooling);
    };
    let answers = answers("mobilenet");
    check("avg", "classifier", &answers["classifier"].1);

    // Each of the last maps has two pixels.
    let maps = answers["bn2"].1.as_chunks().0;
    let pooled = |pool: fn(f32, f32) -> f32| Vec::from_iter(maps.iter().map(|&[a, b]| pool(a, b)));
    let (means, maxima) = (pooled(f32::midpoint), pooled(f32::max));
    assert_ne!(means, maxima);
    check("max", "global_pool", &maxima);
    check("avgmax", "global_pool", &pooled(|a, b| a.midpoint(b).midpoint(a.max(b))));
    check("catavgmax", "global_pool", &[means, maxima].concat());
}
