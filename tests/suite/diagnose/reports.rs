//! What a diagnosis says besides its verdict.

use std::sync::Mutex;

use convscope::base::progress::{Cancelled, Progress};
use convscope::diagnose::{
    Clue, DiagnoseError, Diagnosis, Dump, Errors, Fault, FilterFit, Mistake, Question, Verdict,
    diagnose,
};
use convscope::math::conv::{Activation, AxisWindow, Conv, Geometry, PadMode};
use convscope::math::layout::Layout;
use convscope::math::op::Op;
use convscope::math::reference;
use convscope::math::tensor::{Element, Index, Shape, Tensor};

use super::faulty::{self, Arithmetic};

/// A 3×3 layer from 5 to 6 channels that keeps 13×17 pixels, and its input.
fn layer() -> (Conv, Tensor) {
    let (input, window) =
        (Tensor::random(Shape::new(1, 5, 13, 17), 1), AxisWindow::plain(3).padded_by(2));
    let geometry = Geometry::new(input.shape(), window, window, PadMode::Zeros).unwrap();
    let conv = Conv::new(geometry, Tensor::random(Shape::new(6, 5, 3, 3), 2), 1).unwrap();
    let conv = conv.with_bias(vec![0.5, -0.25, 1.0, 0.1, -0.7, 0.3]).unwrap();
    (conv.with_activation(Activation::LeakyRelu { slope: 0.1 }), input)
}

fn judge(output: Tensor, conv: &Conv, input: &Tensor) -> Diagnosis {
    diagnose(&Dump::Values(output.into_values()), input, &Op::Conv(conv.clone()), None).unwrap()
}

fn fits(diagnosis: &Diagnosis) -> &[FilterFit] {
    let Verdict::Unknown(Clue::Fits(fits, _)) = &diagnosis.verdict else {
        panic!("{}", diagnosis.explanation())
    };
    fits
}

#[test]
fn a_wrong_length_is_refused_with_those_that_fit_in_the_same_unit() {
    let (conv, input) = layer();
    let refusal =
        |dump| diagnose(&dump, &input, &Op::Conv(conv.clone()), None).unwrap_err().to_string();
    assert_eq!(
        refusal(Dump::Values(vec![0.0; 1000])),
        "the dump has 1000 values, but the 1×6×13×17 output takes 1326 (nchw, nhwc), 1344 (nchw-cstep), \
         1768 (nhwc4, nc4hw4, nc8hw8, nhc4w4) or 3536 (nc16hw16) values"
    );
    assert_eq!(
        refusal(Dump::Bytes(vec![0; 1326])),
        "the dump has 1326 bytes, but the 1×6×13×17 output takes 5304 (nchw, nhwc), 5376 (nchw-cstep), \
         7072 (nhwc4, nc4hw4, nc8hw8, nhc4w4) or 14144 (nc16hw16) bytes in f32, \
         and 2652, 2688, 3536 or 7072 in f16 or bf16"
    );
}

/// One 3×3 filter on an input of this shape, with no padding and no bias.
fn plain_layer(shape: Shape) -> (Conv, Tensor) {
    let geometry =
        Geometry::new(shape, AxisWindow::plain(3), AxisWindow::plain(3), PadMode::Zeros).unwrap();
    let weights = Tensor::random(Shape::new(1, shape.c, 3, 3), 2);
    (Conv::new(geometry, weights, 1).unwrap(), Tensor::random(shape, 1))
}

#[test]
fn two_elements_can_match_but_name_no_fault() {
    let (conv, input) = plain_layer(Shape::new(1, 4, 3, 4));
    assert_eq!(judge(reference::conv(&conv, &input), &conv, &input).verdict, Verdict::Match);
    let flipped = faulty::conv(&conv, &input, &[(Fault::WeightsFlipped, 0)], Arithmetic::F32);
    let diagnosis = judge(flipped, &conv, &input);
    assert!(matches!(diagnosis.verdict, Verdict::Unknown(Clue::Guesses(_))));
    assert!(diagnosis.explanation().contains("(weights-flipped)"));
}

#[test]
fn a_kernel_that_never_ran_is_not_accused_of_dropping_its_three_channels() {
    let (conv, input) = plain_layer(Shape::new(1, 3, 20, 20));
    let diagnosis = judge(Tensor::filled(conv.output(), 0.0), &conv, &input);
    assert!(matches!(diagnosis.verdict, Verdict::Unknown(_)));
    assert!(diagnosis.explanation().contains("they all hold 0"), "{}", diagnosis.explanation());
}

#[test]
fn a_large_dump_reports_each_pass_and_can_be_stopped_within_one() {
    let (conv, input) = plain_layer(Shape::new(2, 1, 600, 602));
    let flipped = faulty::conv(&conv, &input, &[(Fault::WeightsFlipped, 0)], Arithmetic::F32);
    let (dump, op, passes) =
        (Dump::Values(flipped.into_values()), Op::Conv(conv), Mutex::new(Vec::new()));
    let watched = |most: usize| {
        passes.lock().unwrap().clear();
        let progress = Progress::watched(|status| {
            let mut passes = passes.lock().unwrap();
            passes.push(status.clone());
            passes.len() < most
        });
        Question::new(&op, &[&input]).diagnose(&dump, &progress)
    };
    assert_eq!(watched(usize::MAX).unwrap().fault(), Some(Fault::WeightsFlipped));
    let flipped = format!("Trying {} on the whole dump", Fault::WeightsFlipped);
    for stage in ["Computing the reference", &flipped] {
        assert!(
            passes.lock().unwrap().iter().any(|pass| pass.stage == stage && pass.done == Some(1.0))
        );
    }
    assert_eq!(watched(2), Err(DiagnoseError::Cancelled(Cancelled)));
    let passes = passes.lock().unwrap();
    assert!(passes.len() == 2 && passes[1].done < Some(1.0));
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
    let Verdict::Fault(finding) = &diagnosis.verdict else { panic!() };
    let Mistake::OtherFilters(other) = &finding.mistake else { panic!() };
    let [fit] = &other.fits[..] else { panic!() };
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
    assert!(!fits(&diagnosis)[0].is_clean());
}

#[test]
fn ignoring_both_stride_and_dilation_is_described() {
    let (conv, input) = layer();
    let window = AxisWindow { stride: 2, dilation: 2, ..conv.geometry().y() };
    let conv =
        conv.with_geometry(Geometry::new(input.shape(), window, window, PadMode::Zeros).unwrap());
    let bugs = [(Fault::StrideIgnored, 0), (Fault::DilationIgnored, 0)];
    let diagnosis = judge(faulty::conv(&conv, &input, &bugs, Arithmetic::F32), &conv, &input);
    let Verdict::Unknown(Clue::Pair(pair)) = diagnosis.verdict else { panic!() };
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
fn the_period_and_the_extent_of_errors_are_said() {
    let place = |shape, wrong: fn(Index) -> bool| {
        let first = Tensor::random(shape, 1);
        let second = Tensor::from_fn(shape, |at| first[at] + f32::from(wrong(at)));
        Errors::between(&first, &second, 1e-5).place()
    };
    let (maps, signal) = (Shape::new(1, 2, 48, 48), Shape::new(1, 2, 1, 2402));
    assert_eq!(place(maps, |at| at.x % 8 > 5), "only in columns whose number % 8 is 6–7");
    assert_eq!(
        place(maps, |at| at.x % 6 == 5 || at.y == 20),
        "only along row 20, and along columns whose number % 6 is 5"
    );
    assert_eq!(place(signal, |at| at.x >= 2048 && at.x % 50 != 7), "only from x = 2048 on");
}

#[test]
fn a_fault_in_no_table_is_described_by_what_its_errors_show() {
    let (conv, input) = layer();
    let (right, shape) = (reference::conv(&conv, &input), conv.output());
    let flipped = faulty::conv(&conv, &input, &[(Fault::WeightsFlipped, 0)], Arithmetic::F32);
    let noise = Tensor::random(shape, 7);
    let cases: [(&dyn Fn(Index) -> f32, &str); 3] = [
        (
            &|at| flipped[at] + 0.01 * noise[at],
            "A kernel that rotates each filter by 180° comes near",
        ),
        (&|at| right[at] * if at.y > 8 { 3.0 } else { 1.0 }, "they follow the output, times 2."),
        (&|at| right[Index { x: at.x.min(11), ..at }], "belong to other outputs"),
    ];
    for (value, said) in cases {
        let diagnosis = judge(Tensor::from_fn(shape, value), &conv, &input);
        let explanation = diagnosis.explanation();
        assert!(diagnosis.fault().is_none() && explanation.contains(said), "{explanation}");
        assert!(!explanation.contains("race"), "{explanation}");
    }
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
    let (input, window) = (Tensor::random(Shape::new(1, 256, 10, 10), 1), AxisWindow::plain(3));
    let geometry = Geometry::new(input.shape(), window, window, PadMode::Zeros).unwrap();
    let conv = Conv::new(geometry, Tensor::random(Shape::new(8, 256, 3, 3), 2), 1).unwrap();
    let narrow_input = input.clone().map(|value| Arithmetic::F16Output.store(value));
    let narrow_sums = faulty::conv(&conv, &input, &[], Arithmetic::F16Sums);
    for output in [reference::conv(&conv, &narrow_input), narrow_sums] {
        let verdict = judge(output, &conv, &input).verdict;
        assert!(matches!(verdict, Verdict::Rounding(arithmetic) if arithmetic.is_narrow()));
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
