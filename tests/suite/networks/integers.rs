//! Indices, truths and int8, against ONNX Runtime. Integers are exact or refused.

use convscope::math::tensor::{Array, Number, Precision};
use convscope::model::import::{Attribute, Cause, ModelSource};
use convscope::model::network::{Network, Refusal, Scoring, Settings};

use super::answers::{check_every_layer, run};
use super::operators::{self, result, step};
use super::{answers, assert_close, input, model, model_path, network, settings};
use crate::fixture::{both_engines, data, read_tensor};

fn in_f16(case: &str) -> Network {
    let half = Settings { precision: Precision::F16, ..settings(input(case).shape()) };
    Network::new(model(case), half).unwrap()
}

fn whole(value: i64) -> Attribute {
    Attribute::Numbers(Array::integers(Vec::new(), vec![value]))
}

/// The tolerance is far under 1 for all these integers.
#[test]
fn every_layer_is_onnx_runtimes() {
    let cases =
        ["indices", "argmax", "embed", "qdq", "qoperator", "ranged", "int8", "int8-weights"];
    for case in cases {
        for mut engine in both_engines() {
            check_every_layer(case, &network(case), &mut engine, 2e-5);
        }
    }
}

#[test]
fn a_quantised_classifier_still_has_probabilities() {
    for case in ["qdq", "qoperator", "ranged"] {
        assert_eq!(network(case).scoring(), Scoring::Softmax, "{case}");
    }
}

#[test]
fn f16_keeps_small_integers_exact_and_refuses_to_quantise() {
    let (indices, right) = (in_f16("indices"), answers("indices"));
    for layer in ["first", "last", "places", "channels", "pixels", "rests"] {
        assert_eq!(run(&indices, layer, input("indices")).values(), right[layer].1, "{layer}");
    }
    for case in ["qdq", "qoperator", "ranged"] {
        assert_eq!(in_f16(case).stop().unwrap().cause, Refusal::Inexact(Precision::F16), "{case}");
    }
    assert_eq!(in_f16("int8-weights").stop(), None);
}

#[test]
fn integers_past_what_the_precision_holds_are_refused() {
    let cause = |len, precision, factor| {
        let steps = vec![step("ArgMax", &["x"], &[]), step("Mul", &["ArgMax", "factor"], &[])];
        let mut model = operators::model(&[len], steps, &[]);
        model.constants.insert("factor".into(), Array::integers(Vec::new(), vec![factor]));
        let settings = Settings { precision, ..settings(model.usual_input()) };
        Network::new(model.into(), settings).unwrap().stop().map(|stop| stop.cause.clone())
    };
    for (len, precision, factor) in [(2049, Precision::F16, 1), (4097, Precision::F32, 4096)] {
        assert_eq!(cause(len, precision, factor), None);
        assert_eq!(cause(len + 1, precision, factor), Some(Refusal::Inexact(precision)));
        assert_eq!(cause(len, precision, factor + 1), Some(Refusal::Inexact(precision)));
    }
}

#[test]
fn a_sum_of_integers_is_exact_though_its_parts_are_past_f32() {
    const LEN: usize = 4000;
    let steps =
        vec![step("Cast", &["x"], &[("to", whole(2))]), step("MatMulInteger", &["Cast", "w"], &[])];
    let weight = |i: usize| if i < LEN / 2 { 127 - i as i64 % 3 } else { i as i64 % 5 - 127 };
    let mut model = operators::model(&[1, LEN], steps, &[]);
    model
        .constants
        .insert("w".into(), Array::from_fn(vec![LEN, 1], Number::I8, |i| weight(i) as f64));
    let x: Vec<_> = (0..LEN).map(|i| (255 - i % 7) as f32).collect();
    let right: i64 = x.iter().enumerate().map(|(i, &x)| x as i64 * weight(i)).sum();
    let settings = settings(model.usual_input());
    assert_eq!(result(&Network::new(model.into(), settings).unwrap(), &x), [right as f32]);
}

#[test]
fn an_attribute_that_is_handed_on_is_not_ignored() {
    for (case, operator) in
        [("qoperator", "QLinearConv"), ("ranged", "ConvInteger"), ("indices", "MaxPool")]
    {
        let mut model = (*model(case)).clone();
        let step = model.steps.iter_mut().find(|step| step.operator == operator).unwrap();
        step.attributes.insert("novelty".into(), whole(1));
        let network = Network::new(model.into(), settings(input(case).shape())).unwrap();
        assert!(network.stop().unwrap().to_string().contains("'novelty'"), "{operator}");
    }
}

#[test]
fn sparse_weights_are_filled_in_and_checked() {
    let (network, right) = (network("sparse"), read_tensor(&data("networks/sparse/right.npy")));
    let output = &network.layers[network.output().unwrap()].name;
    assert_close(run(&network, output, input("sparse")).values(), right.values(), 2e-5, "sparse");

    let (folder, bytes) =
        (tempfile::TempDir::new().unwrap(), std::fs::read(model_path("sparse")).unwrap());
    let is_damaged = |at: usize| {
        let mut bytes = bytes.clone();
        bytes[at] ^= 0x40;
        std::fs::write(folder.path().join("m.onnx"), bytes).unwrap();
        let read = ModelSource::File(folder.path().join("m.onnx")).read();
        read.is_err_and(|error| matches!(error.cause, Cause::Damaged(_)))
    };
    assert!((0..bytes.len()).filter(|&at| is_damaged(at)).count() > 8);
}
