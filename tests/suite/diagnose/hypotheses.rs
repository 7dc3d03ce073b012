//! Hypotheses as programs: the fast convolution, and the form that a GPU can run.

use convscope::diagnose::{Fault, Hypothesis, Mistake};
use convscope::math::op::Op;
use convscope::math::reference;
use convscope::math::tensor::{Precision, Tensor};
use fastrand::Rng;
use strum::VariantArray;

use crate::fixture::{Grouping, assert_matches_reference, random_conv, random_geometry};

#[test]
fn the_right_hypothesis_is_the_reference() {
    let mut rng = Rng::with_seed(1);
    for grouping in [Grouping::Dense, Grouping::Depthwise, Grouping::Grouped].repeat(10) {
        let conv = Op::Conv(random_conv(&mut rng, grouping, false));
        for op in [conv, Op::Patches(random_geometry(&mut rng, 2, false))] {
            let input = Tensor::random(op.input(), rng.u64(..));
            let got = Hypothesis::right(&op).run(&input);
            assert_matches_reference(&op, &input, &got, Precision::F32, "the right hypothesis");
        }
    }
}

#[test]
fn a_gather_an_ordinary_layer_and_a_mask_run_the_faults_of_addressing() {
    let mut rng = Rng::with_seed(2);
    let mut untried = Fault::VARIANTS[..21].to_vec();
    untried.extend([Fault::RowPitch, Fault::OutputMoved]);
    for grouping in [Grouping::Dense, Grouping::Grouped].repeat(3) {
        let op = Op::Conv(random_conv(&mut rng, grouping, false));
        let input = Tensor::random(op.input(), rng.u64(..));
        let typical = Fault::VARIANTS.iter().filter_map(|&fault| Mistake::typical(fault, &op));
        for mistake in typical.chain([Mistake::BiasLast]) {
            let hypothesis = mistake.made_in(&Hypothesis::right(&op));
            let Some(layer) = hypothesis.layer() else { continue };
            let direct = hypothesis.run(&input);
            untried.retain(|&fault| fault != mistake.fault());
            assert_eq!(layer.output(), op.output());
            for at in op.output().indices().step_by(5) {
                let gathered = |at| hypothesis.source(at).map_or(0.0, |source| input[source]);
                let value = hypothesis.origin(at).map_or(f32::NAN, |at| {
                    reference::conv_at(&layer, at, gathered).value as f32
                        + hypothesis.late_bias(at.c)
                });
                let same =
                    (value - direct[at]).abs() < 1e-4 || value.is_nan() && direct[at].is_nan();
                assert!(same, "a kernel that {mistake} gives {value} and {} at {at}", direct[at]);
            }
        }
    }
    assert_eq!(untried, [Fault::Im2colNonsquare]);
}
