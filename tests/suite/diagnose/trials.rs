//! Seeded trials over layers, values, layouts and arithmetic. `DIAGNOSE_TRIALS` asks for more.

use std::collections::HashSet;

use convscope::diagnose::{Clue, Diagnosis, Dump, Fault, Verdict, diagnose};
use convscope::math::conv::{Activation, AxisWindow, Conv, Geometry, PadMode};
use convscope::math::layout::{Layout, NAMED, Slot};
use convscope::math::op::Op;
use convscope::math::reference;
use convscope::math::tensor::{Element, Index, Shape, Tensor};
use fastrand::Rng;
use half::{bf16, f16};
use rayon::prelude::*;
use strum::VariantArray;

use super::faulty::{self, Arithmetic, Bug};

/// Seeds from here to the next million give outputs of a few elements.
const TINY: u64 = 500_000;

struct Trial {
    rng: Rng,
    op: Op,
    input: Tensor,
    arithmetic: Arithmetic,
    /// Σ|x·w| + |bias| of a typical large output.
    magnitude: f32,
    is_tiny: bool,
    label: String,
}

impl Trial {
    fn new(seed: u64, patches: bool) -> Self {
        let mut rng = Rng::with_seed(seed);
        let groups = rng.choice([1, 1, 1, 2, 3, 5]).unwrap();
        let most = if groups == 1 { 11 } else { 5 };
        let (inputs, outputs) = (rng.usize(1..=most), rng.usize(1..=most));
        let is_tiny = seed % 1_000_000 >= TINY;
        let (groups, outputs) =
            if is_tiny { (groups.min(2), outputs % 3 + 1) } else { (groups, outputs) };
        let geometry = geometry(&mut rng, groups * inputs, is_tiny);
        let kinds = [
            Arithmetic::F16Output,
            Arithmetic::Bf16Output,
            Arithmetic::F16Operands,
            Arithmetic::F16Sums,
        ];
        let arithmetic =
            if rng.u8(..3) == 0 { Arithmetic::F32 } else { rng.choice(kinds).unwrap() };
        let scales = if arithmetic == Arithmetic::F32 { [1e-12, 1e9] } else { [0.02, 255.0] };
        let scale = rng.choice([1.0, 1.0, 1.0, scales[0], scales[1]]).unwrap();
        let (picture, filters) = (rng.usize(..5), rng.usize(..6));
        // A sigmoid of tiny sums is 0.5 everywhere, which shows neither layout nor fault.
        let activation = rng
            .choice(Activation::ALL)
            .filter(|&choice| choice != Activation::Sigmoid || scale > 1e-6);
        let input = picture_of(geometry.input(), picture, &mut rng).map(|value| value * scale);
        let weights = filters_of(
            Shape::new(groups * outputs, inputs, geometry.y().size, geometry.x().size),
            filters,
            &mut rng,
        );
        let bias_scale = rng.choice([0.0, 0.1, 1.0, 1.0]).unwrap() * scale;
        let bias = (0..groups * outputs).map(|_| (rng.f32() * 2.0 - 1.0) * bias_scale).collect();
        let conv = Conv::new(geometry, weights, groups).unwrap().with_bias(bias).unwrap();
        let conv = conv.with_activation(activation.unwrap_or_default());
        let label = format!(
            "seed {seed}: {arithmetic:?}, picture {picture} × {scale}, filters {filters} {}, bias {bias_scale}, {}, output {}",
            conv.weights().shape(),
            conv.activation,
            conv.output()
        );
        let op = if patches { Op::Patches(geometry) } else { Op::Conv(conv) };
        let some = op.output().indices().step_by(if is_tiny { 1 } else { 7 });
        let magnitude = some
            .map(|at| reference::op_at(&op, at, |i| input[i]).magnitude as f32)
            .fold(0.0, f32::max);
        Self { rng, op, input, arithmetic, magnitude, is_tiny, label }
    }

    fn run(&self, bugs: &[Bug], arithmetic: Arithmetic) -> Tensor {
        match &self.op {
            Op::Conv(conv) => faulty::conv(conv, &self.input, bugs, arithmetic),
            op => faulty::patches(op.geometry(), &self.input, bugs)
                .map(|value| arithmetic.store(value)),
        }
    }

    fn differ(&self, a: &Tensor, b: &Tensor) -> bool {
        a.values().iter().zip(b.values()).any(|(&a, &b)| self.differs(a, b))
    }

    /// Whether `a` is off by clearly more than this trial's rounding. Where `b` is NaN anything
    /// goes, because a GPU's min and max may drop it.
    fn differs(&self, a: f32, b: f32) -> bool {
        let (of_sum, of_value) = match self.arithmetic {
            Arithmetic::F32 => (1e-4, 1e-4),
            Arithmetic::F16Output => (2e-3, 4e-3),
            Arithmetic::Bf16Output => (2e-2, 4e-2),
            Arithmetic::F16Operands | Arithmetic::F16Sums => (5e-2, 1e-2),
        };
        b.is_finite()
            && (a.is_nan()
                || (a - b).abs() > of_sum * self.magnitude + of_value * a.abs().max(b.abs()))
    }

    /// Dumps `output` in some layout and file type, with junk in the spare lanes.
    fn diagnose(&mut self, output: &Tensor) -> Diagnosis {
        let patches = self.op.conv().is_none();
        let layout = Layout::known(NAMED[self.rng.usize(..if patches { 10 } else { 8 })].0);
        let bytes = if self.arithmetic == Arithmetic::F32 || self.rng.u8(..4) == 0 { 4 } else { 2 };
        let memory =
            layout.bind_patches(output.shape(), self.op.geometry().tap_count(), bytes).unwrap();
        let values = (0..memory.size()).map(|address| match memory.locate(address) {
            Slot::Element(at) => output[at],
            _ => self.rng.choice([0.0, f32::NAN, 1e30, -0.123]).unwrap(),
        });
        let values: Vec<f32> = values.collect();
        let encode = |value: &f32| match self.arithmetic {
            _ if bytes == 4 => value.to_le_bytes().to_vec(),
            Arithmetic::Bf16Output => bf16::from_f32(*value).to_le_bytes().to_vec(),
            _ => f16::from_f32(*value).to_le_bytes().to_vec(),
        };
        let dump = if self.rng.bool() {
            Dump::Bytes(values.iter().flat_map(encode).collect())
        } else {
            Dump::Values(values)
        };
        self.label += &format!(", {layout}");
        diagnose(&dump, &self.input, &self.op, None).unwrap()
    }

    fn bug(&mut self, fault: Fault) -> Bug {
        (fault, self.rng.usize(..1 << 16))
    }

    fn expect(&self, holds: bool, diagnosis: &Diagnosis) -> Result<bool, String> {
        holds.then_some(true).ok_or_else(|| {
            format!("{}\n  {}: {}", self.label, diagnosis.verdict, diagnosis.explanation())
        })
    }
}

fn geometry(rng: &mut Rng, channels: usize, is_tiny: bool) -> Geometry {
    let (heights, widths, areas) =
        if is_tiny { (1..6, 1..6, 1..7) } else { (5..15, 5..20, 12..999) };
    loop {
        let input = Shape::new(
            rng.usize(1..=2),
            channels,
            rng.usize(heights.clone()),
            rng.usize(widths.clone()),
        );
        let mut window = || AxisWindow {
            size: rng.choice([1, 2, 3, 3, 3, 5]).unwrap(),
            stride: rng.choice([1, 1, 2, 3]).unwrap(),
            dilation: rng.choice([1, 1, 2]).unwrap(),
            pad: [rng.usize(..3), rng.usize(..3)],
        };
        let (y, x) = (window(), window());
        let mode =
            if rng.bool() { PadMode::Zeros } else { *rng.choice(PadMode::VARIANTS).unwrap() };
        if let Ok(geometry) = Geometry::new(input, y, if rng.bool() { x } else { y }, mode)
            && areas.contains(&geometry.output(1).area())
        {
            return geometry;
        }
    }
}

/// Noise, a smooth 8-bit photo with flat areas, mostly zeros, or noise with a NaN.
fn picture_of(shape: Shape, kind: usize, rng: &mut Rng) -> Tensor {
    let mut picture = Tensor::random(shape, rng.u64(..));
    let phase = rng.f32() * 6.0;
    let photo = |Index { n, c, y, x }| {
        let wave =
            (phase + 0.2 * x as f32 + 0.1 * c as f32).sin() * (0.15 * y as f32 + n as f32).cos();
        ((0.5 + 0.7 * wave).clamp(0.0, 1.0) * 255.0).round() / 255.0
    };
    match kind {
        0 => return Tensor::from_fn(shape, photo),
        1 => return picture.map(|value| (value - 0.6).max(0.0) * 4.0),
        2 => picture.values_mut()[rng.usize(..shape.count())] = f32::NAN,
        _ => {}
    }
    picture.map(|value| value * 2.0)
}

/// Symmetric, sparse, positive or random.
fn filters_of(shape: Shape, kind: usize, rng: &mut Rng) -> Tensor {
    let random = Tensor::random(shape, rng.u64(..));
    match kind {
        0 => Tensor::from_fn(shape, |at| {
            random[at] + random[Index { y: shape.h - 1 - at.y, x: shape.w - 1 - at.x, ..at }]
        }),
        1 => random.map(|weight| if weight.abs() > 0.7 { weight.signum() } else { 0.0 }),
        2 => random.map(|weight| weight.abs() / (shape.c * shape.area()) as f32),
        _ => random,
    }
}

/// [`run_seeds`], and as many tiny trials.
fn run_trials(
    count: u64,
    rare: &[u64],
    trial: impl Fn(u64) -> Result<bool, String> + Sync,
) -> usize {
    let tiny = TINY..TINY + asked("DIAGNOSE_TINY_TRIALS", count);
    run_seeds(count, &tiny.chain(rare.iter().copied()).collect::<Vec<_>>(), trial)
}

fn asked(variable: &str, usual: u64) -> u64 {
    std::env::var(variable).map_or(usual, |count| count.parse().unwrap())
}

/// Runs `count` trials, and the `rare` ones that have gone wrong before. Each says whether it had
/// anything to show, and the number that did is returned.
pub fn run_seeds(
    count: u64,
    rare: &[u64],
    trial: impl Fn(u64) -> Result<bool, String> + Sync,
) -> usize {
    let first = asked("DIAGNOSE_FIRST_SEED", 0);
    let usual = first..first + asked("DIAGNOSE_TRIALS", count);
    let seeds: Vec<_> = usual.chain(rare.iter().copied()).collect();
    let (count, results): (_, Vec<_>) = (seeds.len(), seeds.into_par_iter().map(&trial).collect());
    let failures: Vec<_> =
        results.iter().filter_map(|result| result.as_ref().err().cloned()).collect();
    assert!(
        failures.is_empty(),
        "{} of {count} trials failed:\n{}",
        failures.len(),
        failures.join("\n")
    );
    let shown = results.iter().filter(|result| **result == Ok(true)).count();
    println!("{shown} of {count} trials had something to show");
    shown
}

fn names(diagnosis: &Diagnosis, fault: Fault) -> bool {
    matches!(&diagnosis.verdict, Verdict::Fault(finding) if finding.faults().any(|it| it == fault))
}

/// Whether `output` has so few values, or so few that are not `right`, that no verdict is owed.
fn says_little(trial: &Trial, output: &Tensor, right: Option<&Tensor>) -> bool {
    let distinct: HashSet<_> = output.values().iter().map(|value| value.to_bits()).collect();
    let is_wrong = |&(&a, &b): &(&f32, &f32)| trial.differs(a, b);
    let wrong =
        right.map(|right| output.values().iter().zip(right.values()).filter(is_wrong).count());
    trial.is_tiny || distinct.len() < 6 || wrong.is_some_and(|wrong| wrong < 6)
}

#[test]
fn no_correct_dump_is_accused() {
    run_trials(200, &[], |seed| {
        let mut trial = Trial::new(seed, seed % 10 == 0);
        let output = trial.run(&[], trial.arithmetic);
        let diagnosis = trial.diagnose(&output);
        let exact = trial.arithmetic != Arithmetic::F32 || diagnosis.verdict == Verdict::Match;
        let laid_out = !trial.differ(&diagnosis.got, &output);
        let is_right = diagnosis.is_right() && exact && laid_out;
        let is_open = diagnosis.verdict == Verdict::Unknown(Clue::TooPlain)
            && says_little(&trial, &output, None);
        // A handful of bf16 values, widened in the file, could as well be f16.
        let is_misread = trial.is_tiny
            && trial.arithmetic == Arithmetic::Bf16Output
            && diagnosis.element == Element::F16
            && diagnosis.fault().is_none();
        trial.expect(
            is_misread || ((is_right || is_open) && diagnosis.errors.first.is_none()),
            &diagnosis,
        )
    });
}

#[test]
fn every_visible_fault_is_named() {
    let shown = run_trials(380, &[867, 1536, 2256, TINY + 746, TINY + 1411], |seed| {
        let fault = Fault::VARIANTS[seed as usize % 19];
        let mut trial = Trial::new(1_000_000 + seed, seed % 10 == 0);
        let bugs = [trial.bug(fault)];
        trial.label += &format!(", {bugs:?}");
        let (faulty, right) = (trial.run(&bugs, Arithmetic::F32), trial.run(&[], Arithmetic::F32));
        let diagnosis = trial.diagnose(&trial.run(&bugs, trial.arithmetic));
        let visible = trial.differ(&faulty, &right);
        let is_open = matches!(diagnosis.verdict, Verdict::Unknown(_))
            && says_little(&trial, &faulty, Some(&right));
        let excused = is_open
            || (!visible
                && (diagnosis.fault().is_none() || !accuses_wrongly(&trial, &diagnosis, &faulty)));
        let is_named = names(&diagnosis, fault);
        trial.expect(is_named || excused, &diagnosis).map(|_| visible && is_named)
    });
    assert!(shown > 200, "only {shown} faults were visible and named");
}

/// These are many or fitted, so noise or a flat picture may leave one without its name.
#[test]
fn the_rarer_faults_do_not_pass_and_get_no_wrong_name() {
    use Fault::*;
    let faults = [SumOverrun, TileSeam, RowPitch, GroupsInterleaved, OutputMoved, InputScaled];
    let named = run_trials(120, &[], |seed| {
        let mut trial = Trial::new(15_000_000 + seed, false);
        let bugs = [trial.bug(faults[seed as usize % faults.len()])];
        trial.label += &format!(", {bugs:?}");
        let diagnosis = trial.diagnose(&trial.run(&bugs, trial.arithmetic));
        let is_named = names(&diagnosis, bugs[0].0);
        let wrong = accuses_wrongly(&trial, &diagnosis, &trial.run(&bugs, Arithmetic::F32));
        trial.expect(is_named || !wrong, &diagnosis).map(|_| is_named)
    });
    assert!(named > 60, "only {named} were named");
}

/// Whether the dump passes, or gets a name, although what it passes for is not what was computed.
fn accuses_wrongly(trial: &Trial, diagnosis: &Diagnosis, computed: &Tensor) -> bool {
    match &diagnosis.verdict {
        Verdict::Unknown(_) => false,
        Verdict::Fault(finding) => trial.differ(computed, &finding.predicted),
        _ => trial.differ(computed, &diagnosis.expected),
    }
}

#[test]
fn two_faults_at_once_get_no_name() {
    let shown = run_trials(100, &[396, 1987, TINY + 144, TINY + 432, TINY + 1253], |seed| {
        let mut trial = Trial::new(2_000_000 + seed, false);
        let faults = trial.rng.choose_multiple(Fault::VARIANTS[..19].iter().copied(), 2);
        let bugs = [trial.bug(faults[0]), trial.bug(faults[1])];
        trial.label += &format!(", {bugs:?}");
        let diagnosis = trial.diagnose(&trial.run(&bugs, trial.arithmetic));
        let wrong = accuses_wrongly(&trial, &diagnosis, &trial.run(&bugs, Arithmetic::F32));
        trial.expect(!wrong, &diagnosis).map(|_| matches!(diagnosis.verdict, Verdict::Unknown(_)))
    });
    assert!(shown > 15, "only {shown} trials had two visible faults");
}

#[test]
fn races_and_corruption_get_no_name() {
    let shown = run_trials(100, &[TINY + 227, TINY + 898], |seed| {
        let mut trial = Trial::new(3_000_000 + seed, seed % 10 == 0);
        let right = trial.run(&[], trial.arithmetic);
        let (mut output, count) = (right.clone(), right.values().len());
        for _ in 0..trial.rng.choice([1, 3, count / 30 + 1, count / 2 + 1]).unwrap() {
            let (at, other, share) =
                (trial.rng.usize(..count), trial.rng.usize(..count), trial.rng.f32());
            let value =
                [right.values()[at] * share, right.values()[other], share * trial.magnitude]
                    [seed as usize % 3];
            output.values_mut()[at] = trial.arithmetic.store(value);
        }
        let (visible, diagnosis) = (trial.differ(&output, &right), trial.diagnose(&output));
        let unknown = matches!(diagnosis.verdict, Verdict::Unknown(_));
        trial.expect(unknown || (!visible && diagnosis.is_right()), &diagnosis).map(|_| visible)
    });
    assert!(shown > 50, "only {shown} corruptions were visible");
}

#[test]
fn ggmls_non_square_im2col_is_named() {
    let shown = run_trials(60, &[], |seed| {
        let mut trial = Trial { arithmetic: Arithmetic::F32, ..Trial::new(4_000_000 + seed, true) };
        let geometry = *trial.op.geometry();
        let stale = trial.rng.choice([0.0, f32::NAN, 9.0]).unwrap();
        let memory = faulty::ggml_im2col(&geometry, &trial.input, stale, &mut trial.rng);
        let rows =
            Layout::known("im2col-rows").bind_patches(geometry.patches(), geometry.tap_count(), 4);
        let broken = trial.differ(&rows.unwrap().unpack(&memory), &trial.run(&[], Arithmetic::F32));
        let diagnosis = diagnose(&Dump::Values(memory), &trial.input, &trial.op, None).unwrap();
        let is_open = matches!(diagnosis.verdict, Verdict::Unknown(_))
            && says_little(&trial, &diagnosis.got, Some(&diagnosis.expected));
        let named = if broken {
            names(&diagnosis, Fault::Im2colNonsquare) || is_open
        } else {
            diagnosis.is_right()
        };
        trial.expect(named, &diagnosis).map(|_| broken)
    });
    assert!(shown > 8, "only {shown} filters were not square");
}
