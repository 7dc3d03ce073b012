//! Seeded trials on the layers that are no plain convolution. Their kernels, right and wrong, are
//! plain loops that share nothing with the diagnosis.

use convscope::base::progress::Progress;
use convscope::diagnose::{
    Clue, Counted, Diagnosis, Dump, Fault, Hypothesis, Integers, Question, Requantisation, Resize,
    Subject, Verdict,
};
use convscope::math::conv::{Activation, AxisWindow, Conv, Geometry, PadMode};
use convscope::math::layout::{Layout, NAMED};
use convscope::math::op::{
    Coordinates, Elementwise, Function, GlueKind, Interpolation, MatMul, Nearest, Op, Pool, Reduce,
    Reduction, Term,
};
use convscope::math::reference;
use convscope::math::tensor::{Element, Index, Number, Shape, Tensor};
use fastrand::Rng;
use strum::VariantArray;

use super::faulty::Arithmetic;
use super::machine::pick;
use super::trials::run_seeds;

/// A layer, and what a right and a faulty kernel make of its inputs.
struct Made {
    right: Hypothesis,
    inputs: Vec<Tensor>,
    correct: Tensor,
    faulty: Tensor,
    /// `None` for a fault that has no name.
    fault: Option<Fault>,
    /// Of a dump of integers.
    number: Option<Number>,
}

impl Made {
    fn real(
        right: Subject,
        inputs: Vec<Tensor>,
        outputs: [Tensor; 2],
        fault: Option<Fault>,
    ) -> Self {
        let [correct, faulty] = outputs;
        Self { right: right.into(), inputs, correct, faulty, fault, number: None }
    }

    fn diagnose(&self, output: &Tensor, rng: &mut Rng) -> Diagnosis {
        let layout = Layout::known(NAMED[rng.usize(..8)].0);
        let values = layout.bind(output.shape(), 4).unwrap().pack(output);
        let dump = match self.number {
            Some(number) => Dump::Integers(values, number),
            None => Dump::Values(values),
        };
        let inputs: Vec<_> = self.inputs.iter().collect();
        Question::new(self.right.clone(), &inputs).diagnose(&dump, &Progress::default()).unwrap()
    }

    /// Whether the fault showed and got its name.
    fn judge(&self, seed: u64, rng: &mut Rng) -> Result<bool, String> {
        let (stored, share) = match rng.u8(..4) {
            0 if self.number.is_none() => (Arithmetic::F16Output, 1e-2),
            1 if self.number.is_none() => (Arithmetic::Bf16Output, 6e-2),
            _ => (Arithmetic::F32, 1e-3),
        };
        let size = self.correct.values().iter().fold(0.0_f32, |size, it| size.max(it.abs()));
        let allowed = if self.number.is_some() { 0.6 } else { share * size };
        let differences = |a: &Tensor, b: &Tensor| {
            a.values().iter().zip(b.values()).filter(|(a, b)| (*a - *b).abs() > allowed).count()
        };
        let failure = |what: &str, diagnosis: &Diagnosis| {
            let (verdict, explanation) = (&diagnosis.verdict, diagnosis.explanation());
            let (shape, fault) = (self.correct.shape(), self.fault);
            Err(format!(
                "seed {seed}: {what} {shape} {stored:?} {fault:?}\n  {verdict}: {explanation}"
            ))
        };
        let [correct, faulty] =
            [&self.correct, &self.faulty].map(|it| it.clone().map(|it| stored.store(it)));

        let diagnosis = self.diagnose(&correct, rng);
        let is_open =
            diagnosis.verdict == Verdict::Unknown(Clue::TooPlain) && correct.values().len() < 24;
        if !diagnosis.is_right() && !is_open {
            return failure("right", &diagnosis);
        }
        let (diagnosis, wrong) = (self.diagnose(&faulty, rng), differences(&faulty, &correct));
        let is_named = matches!(&diagnosis.verdict, Verdict::Fault(it) if it.faults().any(|it| Some(it) == self.fault));
        let holds = match &diagnosis.verdict {
            // Another name is right if it describes the same numbers.
            Verdict::Fault(finding) => {
                is_named || differences(&finding.predicted, &self.faulty) == 0
            }
            Verdict::Unknown(Clue::Fits(..)) => self.fault.is_none() || wrong < 16,
            Verdict::Unknown(_) => true,
            _ => wrong == 0,
        };
        if holds { Ok(is_named) } else { failure("faulty", &diagnosis) }
    }
}

fn trials(count: u64, base: u64, make: impl Fn(&mut Rng) -> Made + Sync) -> usize {
    run_seeds(count, &[], |seed| {
        let mut rng = Rng::with_seed(base + seed);
        make(&mut rng).judge(seed, &mut rng)
    })
}

/// A signal, now and then.
fn input(rng: &mut Rng, channels: usize) -> Tensor {
    let (h, w) = if rng.u8(..5) == 0 {
        (1, rng.usize(20..60))
    } else {
        (rng.usize(6..13), rng.usize(6..13))
    };
    Tensor::random(Shape::new(rng.usize(1..=2), channels, h, w), rng.u64(..))
}

fn windows(rng: &mut Rng, input: Shape) -> [AxisWindow; 2] {
    let size = rng.usize(2..=4);
    let window = AxisWindow {
        size,
        stride: rng.usize(1..=2),
        dilation: 1,
        pad: [rng.usize(..=size / 2); 2],
    };
    [if input.h == 1 { AxisWindow::plain(1) } else { window }, window]
}

/// The inputs under the window of output `at`, with `None` for padding.
fn under(input: &Tensor, [y, x]: [AxisWindow; 2], at: Index) -> impl Iterator<Item = Option<f32>> {
    (0..y.size * x.size).map(move |k| {
        let row = (at.y * y.stride + k / x.size).checked_sub(y.pad[0])?;
        let column = (at.x * x.stride + k % x.size).checked_sub(x.pad[0])?;
        let source = Index { y: row, x: column, ..at };
        input.shape().contains(source).then(|| input[source])
    })
}

#[test]
fn pools_are_cleared_and_their_faults_named() {
    let named = trials(40, 7_000_000, |rng| {
        let channels = rng.usize(1..7);
        let input = input(rng, channels).map(|value| value - 0.3);
        let sweeps @ [y, x] = windows(rng, input.shape());
        let geometry = Geometry::new(input.shape(), y, x, PadMode::Zeros).unwrap();
        let run = |value: &dyn Fn(Vec<f32>) -> f32| {
            Tensor::from_fn(geometry.output(channels), |at| {
                value(under(&input, sweeps, at).flatten().collect())
            })
        };
        let largest = |start: f32| run(&|values| values.into_iter().fold(start, f32::max));
        let padded = run(&|values| values.iter().sum::<f32>() / (y.size * x.size) as f32);
        let inside = run(&|values| values.iter().sum::<f32>() / values.len() as f32);
        let (subject, outputs, fault) = match rng.u8(..3) {
            0 => (Subject::Max(geometry), [largest(f32::MIN), largest(0.0)], Fault::PoolStart),
            1 => {
                ((&Op::Pool(Pool::Average, geometry)).into(), [padded, inside], Fault::PoolDivisor)
            }
            _ => (Subject::Average(geometry, Counted::NONE), [inside, padded], Fault::PoolDivisor),
        };
        Made::real(subject, vec![input], outputs, Some(fault))
    });
    assert!(named > 16, "only {named} were named");
}

#[test]
fn resizes_are_cleared_and_their_coordinates_named() {
    let named = trials(30, 8_000_000, |rng| {
        let channels = rng.usize(1..5);
        let input = input(rng, channels);
        let from = input.shape();
        let to = Shape {
            h: if from.h == 1 { 1 } else { rng.usize(4..24) },
            w: rng.usize(4..24),
            ..from
        };
        let is_linear = rng.bool();
        let run = |rule: Coordinates| {
            // In whole numbers, as a numerator and a denominator.
            let along = |i: usize, from: usize, to: usize| {
                let [i, from, to] = [i, from, to].map(|it| it as i32);
                let (top, bottom) = match rule {
                    Coordinates::AlignCorners => (i * (from - 1), (to - 1).max(1)),
                    Coordinates::Asymmetric => (i * from, to),
                    _ => (((2 * i + 1) * from - to).max(0), 2 * to),
                };
                let share = if is_linear { (top % bottom) as f32 / bottom as f32 } else { 0.0 };
                let first = top / bottom;
                [(first as usize, 1.0 - share), ((first + 1).min(from - 1) as usize, share)]
            };
            Tensor::from_fn(to, |at| {
                let row = |y| {
                    along(at.x, from.w, to.w).map(|(x, share)| share * input[Index { y, x, ..at }])
                };
                along(at.y, from.h, to.h)
                    .iter()
                    .map(|&(y, share)| share * row(y).iter().sum::<f32>())
                    .sum()
            })
        };
        let rules = [Coordinates::HalfPixel, Coordinates::AlignCorners, Coordinates::Asymmetric];
        let (own, other) = (rng.usize(..3), rng.usize(1..3));
        let interpolation =
            if is_linear { Interpolation::Linear } else { Interpolation::Nearest(Nearest::Floor) };
        let resize = Resize::new(from, [to.h, to.w], None, (interpolation, rules[own]));
        let outputs = [run(rules[own]), run(rules[(own + other) % 3])];
        Made::real(Subject::Resize(resize), vec![input], outputs, Some(Fault::ResizeCoordinates))
    });
    assert!(named > 20, "only {named} were named");
}

#[test]
fn transposed_convolutions_are_cleared_and_their_faults_named() {
    let named = trials(30, 9_000_000, |rng| {
        let (groups, inputs, outputs) = (rng.usize(1..=2), rng.usize(1..4), rng.usize(1..4));
        let input = input(rng, groups * inputs);
        let [y, x] = windows(rng, input.shape());
        let geometry = Geometry::transposed(input.shape(), y, x, [0, 0]).unwrap();
        let weights =
            Tensor::random(Shape::new(groups * outputs, inputs, y.size, x.size), rng.u64(..));
        let bias: Vec<f32> = (0..groups * outputs).map(|_| rng.f32()).collect();
        let scatter =
            |fault: Option<Fault>| {
                let is = |it| usize::from(fault == Some(it));
                let shape = geometry.output(groups * outputs);
                let mut output =
                    Tensor::from_fn(shape, |at| bias[at.c] * (1 - is(Fault::BiasMissing)) as f32);
                for (tap, at) in weights.shape().indices().flat_map(|tap| {
                    Shape { c: 1, ..input.shape() }.indices().map(move |at| (tap, at))
                }) {
                    let flipped = Index { y: y.size - 1 - tap.y, x: x.size - 1 - tap.x, ..tap };
                    let weight = weights[[tap, flipped][is(Fault::WeightsFlipped)]];
                    let row = (at.y * y.stride + tap.y).wrapping_sub(y.pad[0]);
                    let column =
                        (at.x * x.stride + tap.x).wrapping_sub(x.pad[0] + is(Fault::OutputMoved));
                    let to = Index::new(at.n, tap.n, row, column);
                    if shape.contains(to) {
                        output[to] +=
                            weight * input[Index { c: tap.n / outputs * inputs + tap.c, ..at }];
                    }
                }
                output
            };
        let fault =
            Some(pick(rng, &[Fault::WeightsFlipped, Fault::OutputMoved, Fault::BiasMissing]));
        let outputs = [scatter(None), scatter(fault)];
        let conv = Conv::new(geometry, weights, groups).unwrap().with_bias(bias).unwrap();
        Made::real(Subject::Conv(conv), vec![input], outputs, fault)
    });
    assert!(named > 24, "only {named} were named");
}

#[test]
fn integer_convolutions_are_exact_and_their_zero_points_named() {
    let named = trials(40, 10_000_000, |rng| {
        let (channels, maps) = (rng.usize(1..20), rng.usize(1..7));
        let input = input(rng, channels).map(|value| (127.5 + 127.5 * value).round());
        let sweeps @ [y, x] = windows(rng, input.shape());
        let geometry = Geometry::new(input.shape(), y, x, PadMode::Zeros).unwrap();
        let filters = Shape::new(maps, channels, y.size, x.size);
        let weights = Tensor::random(filters, rng.u64(..)).map(|value| (127.0 * value).round());
        let bias: Vec<f32> = (0..maps).map(|_| rng.i16(..).into()).collect();
        let (input_zero, weight_zeros): (i64, Vec<i64>) =
            (rng.i64(90..160), (0..maps).map(|_| rng.i64(-9..9)).collect());
        let scale = rng.bool().then(|| 0.004 / (filters.count() as f32 / maps as f32).sqrt());
        let run = |bug: u8| {
            Tensor::from_fn(geometry.output(maps), |at| {
                let mut sum = bias[at.c] as i64;
                for c in 0..channels {
                    for (value, &weight) in
                        under(&input, sweeps, Index { c, ..at }).zip(weights.plane(at.c, c))
                    {
                        let value =
                            value.map_or(if bug == 1 { 0 } else { input_zero }, |it| it as i64);
                        let weight = weight as i64 - if bug == 2 { 0 } else { weight_zeros[at.c] };
                        sum += (value - if bug == 3 { 0 } else { input_zero }) * weight;
                    }
                }
                let output = scale.map_or(sum, |scale| (sum as f32 * scale).round() as i64 + 7);
                let output =
                    output + i64::from(bug == 5 && scale.is_none() && (at.x + 3 * at.y) % 7 == 0);
                match (bug, scale) {
                    (4, None) => (output as i16).into(),
                    (4, _) => (output as i8).into(),
                    (_, None) => output as f32,
                    _ => output.clamp(-128, 127) as f32,
                }
            })
        };
        let bug = rng.u8(1..=5);
        let (correct, faulty) = (run(0), run(bug));
        let output =
            scale.map(|scale| Requantisation { scales: vec![scale], zero: 7.0, is_signed: true });
        let weight_zeros = weight_zeros.iter().map(|&zero| zero as f32).collect();
        let conv = Conv::new(geometry, weights, 1).unwrap().with_bias(bias).unwrap();
        Made {
            right: Hypothesis::of_integers(
                &conv,
                Integers { input_zero: input_zero as f32, weight_zeros, output },
            ),
            inputs: vec![input],
            correct,
            faulty,
            fault: (bug < 5).then_some(if bug == 4 { Fault::Overflow } else { Fault::ZeroPoint }),
            number: Some(if scale.is_some() { Number::I8 } else { Number::I32 }),
        }
    });
    assert!(named > 20, "only {named} were named");
}

fn glue(rng: &mut Rng, shape: Shape) -> Op {
    let own = Term::Input(shape);
    let kind = match rng.u8(..6) {
        0 => {
            let (reduction, axes) = (pick(rng, Reduction::VARIANTS), [false, false, false, true]);
            GlueKind::Reduce(Reduce { reduction, input: shape, axes })
        }
        1 => GlueKind::MatMul(MatMul {
            terms: [own, Term::Input(Shape { h: shape.w, w: 5, ..shape })],
        }),
        2 => {
            let window = AxisWindow::plain(1);
            let geometry = Geometry::new(shape, window, window, PadMode::Zeros).unwrap();
            let weights = Tensor::random(Shape::new(4, shape.c, 1, 1), rng.u64(..));
            let mut conv =
                Conv::new(geometry, weights, 1).unwrap().with_activation(Activation::Relu);
            conv.has_residual = true;
            return Op::Conv(conv);
        }
        _ => {
            use Function::*;
            let function = pick(rng, &[Add, Sub, Mul, Max, Prelu, Tanh, Erf, Exp, Abs]);
            let constant = Term::Constant(Tensor::random(Shape::new(1, shape.c, 1, 1), 1).into());
            let second =
                function.is_binary().then(|| if rng.bool() { own.clone() } else { constant });
            GlueKind::Elementwise(Elementwise::new(
                function,
                [own].into_iter().chain(second).collect(),
            ))
        }
    };
    kind.into()
}

#[test]
fn any_other_layer_gets_its_layout_its_arithmetic_and_the_general_fits() {
    let named = trials(40, 11_000_000, |rng| {
        let shape =
            Shape::new(rng.usize(1..=2), rng.usize(2..7), rng.usize(12..20), rng.usize(6..13));
        let op = glue(rng, shape);
        let inputs: Vec<_> =
            op.inputs().iter().map(|&it| Tensor::random(it, rng.u64(..))).collect();
        let correct = reference::node(&op, &inputs.iter().collect::<Vec<_>>());
        let (Shape { c, h, .. }, way) = (correct.shape(), rng.usize(..5));
        let faulty = Tensor::from_fn(correct.shape(), |at| match way {
            0 => correct[at] * (1.5 + at.c as f32) - 1.0,
            1 => correct[Index { c: (at.c + 1) % c, ..at }],
            2 => correct[Index { y: (at.y + 3) % h, ..at }],
            3 => correct[Index { y: h - 1 - at.y, ..at }],
            _ => correct[at] + if rng.u8(..9) == 0 { rng.f32() } else { 0.0 },
        });
        let fault =
            (way < 4).then_some(if way == 0 { Fault::OutputScaled } else { Fault::OutputMoved });
        Made::real((&op).into(), inputs, [correct, faulty], fault)
    });
    assert!(named > 24, "only {named} were named");
}

#[test]
fn a_lost_residual_has_no_name_but_is_described() {
    let (shape, window) = (Shape::new(1, 4, 12, 12), AxisWindow::plain(3).padded_by(2));
    let geometry = Geometry::new(shape, window, window, PadMode::Zeros).unwrap();
    let mut conv = Conv::new(geometry, Tensor::random(Shape::new(4, 4, 3, 3), 1), 1).unwrap();
    let [input, residual] = [2, 3].map(|seed| Tensor::random(shape, seed));
    let dump =
        Dump::Values(reference::conv(&conv, &input).map(|it| Element::F16.round(it)).into_values());
    conv.has_residual = true;
    let question = Question::new(&Op::Conv(conv), &[&input, &residual]);
    let explanation = question.diagnose(&dump, &Progress::default()).unwrap().explanation();
    assert!(explanation.contains("they follow the second input, times -1."), "{explanation}");
}
