//! What a diagnosis says besides its verdict.

use convscope::conv::{Activation, Conv, Geometry, PadMode, Sweep};
use convscope::diagnose::{Clues, Diagnosis, Dump, Element, Errors, Fault, Verdict, diagnose};
use convscope::layout::Layout;
use convscope::op::Op;
use convscope::reference;
use convscope::tensor::{Index, Shape, Tensor};

use super::faulty::{self, Arithmetic};

/// A 3×3 layer from 5 to 6 channels that keeps 13×17 pixels, and its input.
fn layer() -> (Conv, Tensor) {
    let (input, sweep) =
        (Tensor::random(Shape::new(1, 5, 13, 17), 1), Sweep::plain(3).padded_by(2));
    let geometry = Geometry::new(input.shape(), sweep, sweep, PadMode::Zeros).unwrap();
    let conv = Conv::new(geometry, Tensor::random(Shape::new(6, 5, 3, 3), 2), 1).unwrap();
    let conv = conv.with_bias(vec![0.5, -0.25, 1.0, 0.1, -0.7, 0.3]).unwrap();
    (conv.with_activation(Activation::LeakyRelu { slope: 0.1 }), input)
}

fn judge(output: Tensor, conv: &Conv, input: &Tensor) -> Diagnosis {
    diagnose(&Dump::Values(output.into_values()), input, &Op::Conv(conv.clone()), None).unwrap()
}

fn clues(diagnosis: &Diagnosis) -> &Clues {
    let Verdict::Unknown(clues) = &diagnosis.verdict else { panic!("{}", diagnosis.explanation()) };
    clues
}

#[test]
fn a_wrong_length_is_refused_with_those_that_fit() {
    let (conv, input) = layer();
    let error =
        diagnose(&Dump::Values(vec![0.0; 1000]), &input, &Op::Conv(conv), None).unwrap_err();
    assert_eq!(
        error.to_string(),
        "the dump has 1000 values, but the 1×6×13×17 output takes 1326 (nchw, nhwc) or 1344 (nchw-cstep) \
         or 1768 (nhwc4, nc4hw4, nc8hw8, nhc4w4) or 3536 (nc16hw16) values"
    );
}

#[test]
fn a_typed_layout_is_used_and_a_forced_one_is_kept() {
    let (conv, input) = layer();
    let typed: Layout = "x, c/2, y, c%2".parse().unwrap();
    let dump =
        Dump::Values(typed.bind(conv.output(), 4).unwrap().pack(&reference::conv(&conv, &input)));
    let under = |layout| diagnose(&dump, &input, &Op::Conv(conv.clone()), Some(layout)).unwrap();
    assert_eq!(under(&typed).verdict, Verdict::Match);
    let nchw = Layout::known("nchw");
    assert!(!under(&nchw).is_right());
    assert_eq!(under(&nchw).layout(), Some(&nchw));
}

#[test]
fn the_scores_show_why_a_layout_won() {
    let (conv, input) = layer();
    let memory = Layout::known("nc8hw8").bind(conv.output(), 2).unwrap();
    let output = faulty::conv(&conv, &input, &[(Fault::WeightsFlipped, 0)], Arithmetic::F16Output);
    let diagnosis =
        diagnose(&Dump::Values(memory.pack(&output)), &input, &Op::Conv(conv), None).unwrap();
    let [winner, rivals @ ..] = &diagnosis.scores[..] else { panic!() };
    assert_eq!(
        (winner.layout.name(), &winner.aliases[..]),
        (Some("nhwc4"), &[memory.layout().clone()][..])
    );
    assert_eq!((winner.agreement, diagnosis.element), (1.0, Element::F16));
    assert!(rivals.len() >= 2 && rivals.iter().all(|rival| rival.agreement < 0.2));
}

#[test]
fn noise_and_zeros_have_no_layout() {
    let (conv, input) = layer();
    for output in [Tensor::random(conv.output(), 9), Tensor::filled(conv.output(), 0.0)] {
        assert_eq!(judge(output, &conv, &input).layout(), None);
    }
}

#[test]
fn the_fit_finds_one_changed_weight() {
    let (conv, input) = layer();
    let (mut weights, at) = (Tensor::clone(conv.weights()), Index::new(4, 2, 0, 1));
    weights[at] += 0.25;
    let applied = weights[at];
    let changed = Conv::new(*conv.geometry(), weights, 1)
        .unwrap()
        .with_bias(conv.bias().values().to_vec())
        .unwrap();
    let diagnosis =
        judge(reference::conv(&changed.with_activation(conv.activation), &input), &conv, &input);
    let [fit] = &clues(&diagnosis).fits[..] else { panic!() };
    assert!(fit.is_clean() && fit.changed.len() == 1 && fit.changed[0].weight == Some(at));
    assert!((fit.changed[0].applied - applied).abs() < 1e-4);
    // In row 0 that tap lies in the padding.
    assert_eq!(diagnosis.errors.place(), "only in channel 4 and in rows 1–12");
}

#[test]
fn one_small_error_is_not_rounding_and_fits_no_filter() {
    let (conv, input) = layer();
    let (mut output, at) = (reference::conv(&conv, &input), Index::new(0, 3, 7, 9));
    output[at] += 1e-3;
    let diagnosis = judge(output, &conv, &input);
    assert_eq!((diagnosis.errors.total.wrong, diagnosis.errors.first.unwrap().at), (1, at));
    assert!(!clues(&diagnosis).fits[0].is_clean());
}

#[test]
fn ignoring_both_stride_and_dilation_is_described() {
    let (conv, input) = layer();
    let sweep = Sweep { stride: 2, dilation: 2, ..conv.geometry().y() };
    let conv =
        conv.with_geometry(Geometry::new(input.shape(), sweep, sweep, PadMode::Zeros).unwrap());
    let bugs = [(Fault::StrideIgnored, 0), (Fault::DilationIgnored, 0)];
    let diagnosis = judge(faulty::conv(&conv, &input, &bugs, Arithmetic::F32), &conv, &input);
    let pair = clues(&diagnosis).pair.as_ref().unwrap();
    assert!(bugs.iter().all(|bug| pair.iter().any(|mistake| mistake.fault() == bug.0)));
}

#[test]
fn two_dumps_are_compared_with_no_reference() {
    let first = Tensor::random(Shape::new(2, 8, 9, 10), 1);
    let place = |wrong: fn(Index) -> bool| {
        let second =
            Tensor::from_fn(
                first.shape(),
                |at| if wrong(at) { f32::NAN } else { first[at] + 1e-7 },
            );
        Errors::between(&first, &second, 1e-5).to_string()
    };
    assert_eq!(place(|_| false), "All 1440 elements agree.");
    assert_eq!(
        place(|at| at.n == 1 && at.x >= 8),
        "144 of 1440 elements are wrong, only in image 1 and in columns 8–9; they all hold NaN."
    );
    assert!(place(|at| at.c % 4 == 3).contains("only in lane 3"));
    assert!(
        place(|at| at.y % 8 == 0 || at.x % 9 == 0).contains("only within 1 pixel of the border")
    );
}

#[test]
fn an_activations_parameters_are_read_from_the_dump() {
    let (conv, input) = layer();
    for text in ["leaky_relu:0.125", "clip:-0.5,0.75"] {
        let output = reference::conv(&conv.clone().with_activation(text.parse().unwrap()), &input);
        let explanation = judge(output, &conv, &input).explanation();
        assert!(explanation.contains(&format!("applies {text} reproduces")), "{explanation}");
    }
}

#[test]
fn rounding_is_recognised_in_long_sums() {
    let (input, sweep) = (Tensor::random(Shape::new(1, 256, 10, 10), 1), Sweep::plain(3));
    let geometry = Geometry::new(input.shape(), sweep, sweep, PadMode::Zeros).unwrap();
    let conv = Conv::new(geometry, Tensor::random(Shape::new(8, 256, 3, 3), 2), 1).unwrap();
    let narrow_input = input.clone().map(|value| Arithmetic::F16Output.store(value));
    let narrow_sums = faulty::conv(&conv, &input, &[], Arithmetic::F16Sums);
    for output in [reference::conv(&conv, &narrow_input), narrow_sums] {
        assert_eq!(judge(output, &conv, &input).verdict, Verdict::Rounding { arithmetic: true });
    }
}

#[test]
fn the_type_of_headerless_numbers_is_guessed_with_no_reference() {
    let (conv, input) = layer();
    let values = reference::conv(&conv, &input).into_values();
    let bytes = |encode: fn(f32) -> Vec<u8>| {
        Dump::Bytes(values.iter().flat_map(|&value| encode(value)).collect())
    };
    assert_eq!(bytes(|value| value.to_le_bytes().into()).likely_element(), Element::F32);
    assert_eq!(
        bytes(|value| half::f16::from_f32(value).to_le_bytes().into()).likely_element(),
        Element::F16
    );
    assert_eq!(
        bytes(|value| half::bf16::from_f32(value).to_le_bytes().into()).likely_element(),
        Element::Bf16
    );
}
