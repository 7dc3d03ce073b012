//! What the Diagnose tab says of a dump, with no window.

use convscope::base::progress::Progress;
use convscope::compute::engine::{Engine, Job, RunMode};
use convscope::compute::graph::Graph;
use convscope::compute::kernel::Kernel;
use convscope::debug::inquiry::{Answer, Inquiry};
use convscope::debug::verdict_card::Tone;
use convscope::math::conv::Padding;
use convscope::math::tensor::{Precision, Shape, Tensor};
use convscope::model::scene::Layer;
use convscope::model::scene::debugging::{Against, Case};
use tempfile::TempDir;

use crate::fixture::gpu;

/// Of the first launch's layer, which has 8 maps, a 3×3 filter and `same` padding, on 10×12 pixels.
fn answer(against: Against, dumps: &[&[f32]]) -> Answer {
    let folder = TempDir::new().unwrap();
    let mut paths = dumps.iter().enumerate().map(|(i, values)| {
        let path = folder.path().join(format!("{i}.npy"));
        convscope::draw::export::npy(&path, &[values.len()], values).unwrap();
        path
    });
    let case = Case { dump: paths.next(), other: paths.next(), against, ..Case::default() };
    let input = Tensor::random(Shape::new(1, 3, 10, 12), 1);
    let layer = Layer::default();
    let graph = Graph::single(layer.bare_op(input.shape()).unwrap(), Kernel::Auto, Precision::F32);
    let id = graph.last();
    let snapshot = Engine::new(gpu(), RunMode::Once).run(&Job::new(graph, input)).unwrap();
    Inquiry { gpu: gpu(), case, snapshot, id, layer: Some(layer) }.answer(&Progress::default())
}

#[test]
fn a_dump_of_another_length_is_offered_the_geometry_that_gives_it() {
    // ⌊(10 − 3) / 1⌋ + 1 by ⌊(12 − 3) / 1⌋ + 1.
    let unpadded = answer(Against::Reference, &[&[0.5; 8 * 8 * 10]]);
    assert!(unpadded.outcome.is_err() && unpadded.loaded.is_some());
    assert_eq!(unpadded.fitting[0].changes, ["padding 0"]);
    assert_eq!(unpadded.fitting[0].layer.pad, Padding::Sides([0; 4]));

    // ⌈10 / 2⌉ by ⌈12 / 2⌉.
    let strided = answer(Against::Reference, &[&[0.5; 8 * 5 * 6]]);
    assert_eq!(strided.fitting[0].changes, ["stride 2"]);
    assert!(answer(Against::Reference, &[&[0.5; 101]]).fitting.is_empty());
}

#[test]
fn two_dumps_agree_until_one_value_differs() {
    let first = Tensor::random(Shape::new(1, 8, 10, 12), 2).into_values();
    let mut second = first.clone();
    let findings = |second: &[f32]| answer(Against::Other, &[&first, second]).outcome.unwrap();
    assert_eq!(findings(&second).report.tone, Tone::Right);
    second[77] += 0.25;
    let findings = findings(&second);
    assert_eq!((findings.report.tone, findings.errors.unwrap().total.wrong), (Tone::Wrong, 1));
}
