//! Corners of ONNX's operators that the tiny models lack, with ONNX Runtime's answers.

use convscope::engine::{Engine, Job, Pace};
use convscope::import::{Attribute, Constant, Model, Step, shape_of};
use convscope::network::Network;
use convscope::tensor::Tensor;

use super::{assert_close, settings};
use crate::fixture::gpu;

/// Its output is named after it.
fn step(operator: &str, inputs: &[&str], attributes: &[(&str, Attribute)]) -> Step {
    Step {
        operator: operator.into(),
        inputs: inputs.iter().map(|&name| name.into()).collect(),
        outputs: vec![operator.into()],
        attributes: attributes
            .iter()
            .map(|(name, value)| (name.to_string(), value.clone()))
            .collect(),
    }
}

/// Of an input `x` with these `dims`.
fn network(dims: &[usize], steps: Vec<Step>, constants: &[(&str, &[f32])]) -> Network {
    let constant = |&(name, values): &(&str, &[f32])| {
        (name.into(), Constant::real(vec![values.len()], values.into()))
    };
    let model = Model {
        opset: 24,
        input: "x".into(),
        input_dims: Some(dims.iter().copied().map(Some).collect()),
        outputs: steps[steps.len() - 1].outputs.clone(),
        steps,
        constants: constants.iter().map(constant).collect(),
        ..Model::default()
    };
    Network::new(model.into(), settings(shape_of(&[&[1; 4][dims.len()..], dims].concat()))).unwrap()
}

fn result(network: &Network, x: &[f32]) -> Vec<f32> {
    let graph = network.graph_of(network.layers.len() - 1).unwrap();
    let input = Tensor::new(network.model.usual_input(), x.into());
    let snapshot = Engine::new(gpu(), Pace::Once).run(&Job::new(graph, input)).unwrap();
    snapshot.result().value.read(&gpu()).unwrap().into_values()
}

#[test]
fn swish_takes_any_alpha() {
    let swish = step("Swish", &["x"], &[("alpha", Attribute::Numbers(Constant::scalar(0.5)))]);
    let got = result(&network(&[3], vec![swish], &[]), &[-2.0, 0.0, 4.0]);
    assert_close(&got, &[-0.537_882_8, 0.0, 3.523_188], 1e-6, "swish");
}

#[test]
fn batch_norm_takes_a_vector_as_one_channel() {
    let norm = step("BatchNormalization", &["x", "gain", "one", "one", "four"], &[]);
    let network = network(&[3], vec![norm], &[("gain", &[6.0]), ("one", &[1.0]), ("four", &[4.0])]);
    assert_close(&result(&network, &[0.0, 1.0, 3.0]), &[-1.999_996, 1.0, 6.999_993], 1e-6, "norm");
}

#[test]
fn resize_knows_tensorflows_half_pixel() {
    let text = |text: &str| Attribute::Text(text.into());
    let attributes = [
        ("coordinate_transformation_mode", text("tf_half_pixel_for_nn")),
        ("nearest_mode", text("floor")),
    ];
    let resize = step("Resize", &["x", "", "scales"], &attributes);
    let network = network(&[1, 1, 1, 4], vec![resize], &[("scales", &[1.0, 1.0, 1.0, 0.5])]);
    assert_eq!(result(&network, &[1.0, 2.0, 3.0, 4.0]), [2.0, 4.0]);
}

#[test]
fn resize_keeps_a_tie_that_its_scale_has_rounded_away() {
    let resize =
        step("Resize", &["x", "", "scales"], &[("nearest_mode", Attribute::Text("floor".into()))]);
    let network = network(&[1, 1, 1, 6], vec![resize], &[("scales", &[1.0, 1.0, 1.0, 0.6])]);
    assert_eq!(result(&network, &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0]), [0.0, 2.0, 3.0]);
}

#[test]
fn probabilities_are_not_taken_for_scores_when_steps_follow_the_softmax() {
    let steps = vec![
        step("Softmax", &["x"], &[]),
        step("Flatten", &["Softmax"], &[]),
        step("Identity", &["Flatten"], &[]),
    ];
    let top = network(&[1, 2], steps, &[]).top_classes(&[0.25, 0.75], 1);
    assert_eq!((top[0].number, top[0].probability), (1, 0.75));
}

#[test]
fn a_cast_like_a_comparison_gives_booleans() {
    let steps = vec![
        step("Less", &["w", "w"], &[]),
        step("CastLike", &["w", "Less"], &[]),
        step("Cast", &["CastLike"], &[("to", Attribute::Numbers(Constant::scalar(1.0)))]),
        step("Add", &["x", "Cast"], &[]),
    ];
    let network = network(&[3], steps, &[("w", &[0.0, 0.5, -3.0])]);
    assert_eq!(result(&network, &[10.0; 3]), [10.0, 11.0, 11.0]);
}
