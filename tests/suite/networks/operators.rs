//! Corners of ONNX's operators that the tiny models lack, with ONNX Runtime's answers.

use convscope::compute::engine::{Engine, Job, RunMode};
use convscope::math::tensor::{Array, Tensor};
use convscope::model::import::{Attribute, Model, Step};
use convscope::model::network::Network;

use super::{assert_close, settings};
use crate::fixture::gpu;

/// Its output is named after it.
pub fn step(operator: &str, inputs: &[&str], attributes: &[(&str, Attribute)]) -> Step {
    Step {
        operator: operator.into(),
        inputs: inputs.iter().map(|&name| name.into()).collect(),
        outputs: vec![operator.into()],
        attributes: attributes
            .iter()
            .map(|(name, value)| (name.to_string(), value.clone()))
            .collect(),
        ..Step::default()
    }
}

/// Of an input `x` with these `dims`.
pub fn model(dims: &[usize], steps: Vec<Step>, constants: &[(&str, &[f32])]) -> Model {
    let constant = |&(name, values): &(&str, &[f32])| {
        (name.into(), Array::real(vec![values.len()], values.into()))
    };
    Model {
        opset: 24,
        input: "x".into(),
        input_dims: Some(dims.iter().copied().map(Some).collect()),
        outputs: steps[steps.len() - 1].outputs.clone(),
        steps,
        constants: constants.iter().map(constant).collect(),
        ..Model::default()
    }
}

fn network(dims: &[usize], steps: Vec<Step>, constants: &[(&str, &[f32])]) -> Network {
    let model = model(dims, steps, constants);
    let input = model.usual_input();
    Network::new(model.into(), settings(input)).unwrap()
}

pub fn result(network: &Network, x: &[f32]) -> Vec<f32> {
    let graph = network.graph_of(network.layers.len() - 1).unwrap();
    let input = Tensor::new(network.model.as_ref().unwrap().usual_input(), x.into());
    let snapshot = Engine::new(gpu(), RunMode::Once).run(&Job::new(graph, input)).unwrap();
    snapshot.result().value.read(&gpu()).unwrap().into_values()
}

#[test]
fn swish_takes_any_alpha() {
    let swish = step("Swish", &["x"], &[("alpha", Attribute::Numbers(Array::scalar(0.5)))]);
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
fn the_last_steps_decide_how_scores_are_read() {
    let first = |operators: &[&str], scores: [f32; 2]| {
        let inputs = ["x"].iter().chain(operators);
        let step = |(&operator, &input): (&&str, &&str)| match operator {
            "MatMul" | "Div" => step(operator, &[input, "w"], &[]),
            _ => step(operator, &[input], &[]),
        };
        let steps: Vec<_> = operators.iter().zip(inputs).map(step).collect();
        let weights = Array::real(vec![2, 2], vec![1.0, 2.0, 3.0, 4.0]);
        let mut model = model(&[1, 2], steps, &[]);
        model.constants.insert("w".into(), weights);
        let network = Network::new(model.into(), settings([1, 1, 1, 2].into())).unwrap();
        network.top_classes(&scores, 1)[0].probability.map(|p| (1000.0 * p).round())
    };
    let logs = [0.25f32.ln(), 0.75f32.ln()];
    assert_eq!(first(&["MatMul", "Flatten"], [0.0, 3f32.ln()]), Some(750.0));
    assert_eq!(first(&["MatMul", "Div"], [0.0, 3f32.ln()]), Some(750.0));
    assert_eq!(first(&["Softmax", "Flatten", "Identity"], [0.25, 0.75]), Some(750.0));
    assert_eq!(first(&["LogSoftmax", "Flatten"], logs), Some(750.0));
    assert_eq!(first(&["Softmax", "Log"], logs), Some(750.0));
    assert_eq!(first(&["LogSoftmax", "Exp"], [0.25, 0.75]), Some(750.0));
    assert_eq!(first(&["MatMul", "Sigmoid", "Flatten", "Dropout"], [0.9, 0.8]), Some(900.0));
    assert_eq!(first(&["MatMul", "Tanh"], [0.9, 0.8]), None);
    assert_eq!(first(&["MatMul", "Relu"], [0.9, 0.8]), None);
}

#[test]
fn a_cast_like_a_comparison_gives_booleans() {
    let steps = vec![
        step("Less", &["w", "w"], &[]),
        step("CastLike", &["w", "Less"], &[]),
        step("Cast", &["CastLike"], &[("to", Attribute::Numbers(Array::scalar(1.0)))]),
        step("Add", &["x", "Cast"], &[]),
    ];
    let network = network(&[3], steps, &[("w", &[0.0, 0.5, -3.0])]);
    assert_eq!(result(&network, &[10.0; 3]), [10.0, 11.0, 11.0]);
}

#[test]
fn a_gemm_of_two_constants_sums_along_their_rows() {
    let steps = vec![step("Gemm", &["w", "w"], &[]), step("Add", &["x", "Gemm"], &[])];
    let mut model = model(&[2, 2], steps, &[]);
    model.constants.insert("w".into(), Array::real(vec![2, 2], vec![1.0, 2.0, 3.0, 4.0]));
    let network = Network::new(model.into(), settings([1, 1, 2, 2].into())).unwrap();
    assert_eq!(result(&network, &[0.0; 4]), [7.0, 10.0, 15.0, 22.0]);
}
