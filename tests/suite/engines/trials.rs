//! Seeded trials: an engine in some arithmetic, with up to two flaws, dumps some of its layers.
//! `COMPARE_TRIALS=N` runs N of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use convscope::base::progress::Progress;
use convscope::debug::compare::{Comparison, Dumps, LayerFinding};
use convscope::diagnose::Fault;
use convscope::draw::export;
use convscope::math::layout::Layout;
use convscope::math::tensor::{Index, Shape, Tensor};
use convscope::model::network::Network;
use fastrand::Rng;
use tempfile::TempDir;

use super::engine::{Flaw, Kind, Layer, Numbers, model, random_network};
use crate::networks::settings;

/// A flaw that moves a dump by less than this many times the engine's rounding may go unseen.
/// Behind a global pooling, errors are mixtures of a few, and one engine's rounding varies more.
fn visible(dump: Shape) -> f64 {
    if dump.area() == 1 { 10.0 } else { 5.0 }
}

/// One tensor of the engine's run.
#[derive(Clone)]
struct Made {
    got: Tensor,
    /// From the same dumps before it, with no flaw; and that in f32.
    right: Tensor,
    exact: Tensor,
    /// Those since the last dumps.
    flaws: Vec<Flaw>,
}

struct Case {
    layers: Vec<Layer>,
    input: Tensor,
    numbers: Numbers,
    /// By the tensor's number.
    dumped: Vec<usize>,
    flaws: BTreeMap<usize, Flaw>,
    layout: Layout,
}

impl Case {
    fn random(rng: &mut Rng) -> Self {
        let shape = Shape::new(1, 3, rng.usize(12..=20), rng.usize(12..=20));
        let layers = random_network(rng, shape);
        let share = [0.0, 0.3, 1.0][rng.usize(..3)];
        let dumped =
            (1..=layers.len()).filter(|&i| i == layers.len() || rng.f32() < share).collect();
        let flaws = (0..[0, 0, 1, 1, 2][rng.usize(..5)]).map(|_| {
            let layer = rng.usize(..layers.len());
            (layer + 1, *rng.choice(Flaw::of(&layers[layer].kind)).unwrap())
        });
        let mut case = Self {
            flaws: flaws.collect(),
            input: Tensor::random(shape, rng.u64(..)),
            numbers: rng.choice(Numbers::USUAL).unwrap(),
            layout: Layout::known(rng.choice(["nchw", "nchw", "nhwc", "nc4hw4"]).unwrap()),
            layers,
            dumped,
        };
        if matches!(case.numbers, Numbers::F32 | Numbers::Bf16) && rng.u8(..3) == 0 {
            case.numbers = Numbers::Bf16Truncated;
        }
        case
    }

    /// Gives the dumps. The engine starts from `input`.
    fn run(&self, input: &Tensor) -> BTreeMap<String, Made> {
        let known = |got: &Tensor| Made {
            got: got.clone(),
            right: got.clone(),
            exact: got.clone(),
            flaws: Vec::new(),
        };
        let (mut tensors, mut dumps) = (vec![known(input)], BTreeMap::new());
        for Layer { kind, inputs } in &self.layers {
            let flaw = self.flaws.get(&tensors.len()).copied();
            let run = |of: fn(&Made) -> &Tensor, numbers, flaw| {
                kind.run(
                    &inputs.iter().map(|&i| of(&tensors[i])).collect::<Vec<_>>(),
                    numbers,
                    flaw,
                )
            };
            let mut made = Made {
                got: run(|it| &it.got, self.numbers, flaw),
                right: run(|it| &it.right, self.numbers, None),
                exact: run(|it| &it.exact, Numbers::F32, None),
                flaws: inputs.iter().flat_map(|&i| tensors[i].flaws.clone()).chain(flaw).collect(),
            };
            if self.dumped.contains(&tensors.len()) {
                let next = known(&made.got);
                dumps.insert(format!("t{}", tensors.len()), std::mem::replace(&mut made, next));
            }
            tensors.push(made);
        }
        dumps
    }

    fn compare(&self, dumps: &BTreeMap<String, Made>) -> Comparison {
        let (folder, shape) = (TempDir::new().unwrap(), self.input.shape());
        for (name, Made { got, .. }) in dumps {
            let values = self.layout.bind(got.shape(), 4).unwrap().pack(got);
            export::npy(&folder.path().join(format!("{name}.npy")), &[values.len()], &values)
                .unwrap();
        }
        let network = Network::new(Arc::new(model(&self.layers, shape)), settings(shape)).unwrap();
        let dumps = Dumps::find(folder.path(), &network).unwrap();
        Comparison::new(&network, self.input.clone().into(), dumps, &Progress::default()).unwrap()
    }
}

fn distance(a: &Tensor, b: &Tensor) -> f64 {
    a.values().iter().zip(b.values()).map(|(a, b)| f64::from(a - b).powi(2)).sum::<f64>().sqrt()
}

/// What came of one dump, or what must not have.
fn outcome(finding: &LayerFinding, made: &Made) -> Result<&'static str, &'static str> {
    let size = distance(&made.exact, &Tensor::filled(made.exact.shape(), 0.0));
    let rounding = distance(&made.right, &made.exact).max(1e-5 * size);
    let is_faint = distance(&made.got, &made.right) < visible(made.got.shape()) * rounding;
    let is_true = |fault: Fault| made.flaws.len() > 1 || made.flaws[0].names().contains(&fault);
    match (made.got == made.right, finding.verdict.is_right(), finding.verdict.fault()) {
        (true, true, _) => Ok("cleared"),
        (true, false, _) => Err("a right dump is accused"),
        (false, true, _) if is_faint => Ok("too faint"),
        (false, true, _) => Err("a wrong dump passes"),
        (false, false, None) => Ok("convicted"),
        (false, false, Some(fault)) if is_true(fault) => Ok("named"),
        (false, false, Some(_)) => Err("a wrong name is given"),
    }
}

/// The first few and those that are `hard`, unless others are asked for.
fn seeds(usual: u64, hard: &[u64]) -> Vec<u64> {
    let set = |name| std::env::var(name).ok().map(|number| number.parse::<u64>().unwrap());
    let first = set("COMPARE_FIRST_SEED").unwrap_or(0);
    match set("COMPARE_TRIALS") {
        Some(count) => (first..first + count).collect(),
        None => (first..first + usual).chain(hard.iter().copied()).collect(),
    }
}

#[test]
fn no_wrong_dump_passes_no_right_one_is_accused_and_no_wrong_name_is_given() {
    let (mut counts, mut failures) = (BTreeMap::<_, usize>::new(), Vec::new());
    for seed in seeds(40, &[67, 328, 837, 964, 1613, 1676, 1718]) {
        let case = Case::random(&mut Rng::with_seed(seed));
        let dumps = case.run(&case.input);
        let comparison = case.compare(&dumps);
        for (i, finding) in comparison.findings.iter().enumerate() {
            // Another input may compute the same as a flaw does.
            let blamed = if i == 1 && comparison.findings[0].layer == 0 {
                &comparison.findings[0]
            } else {
                finding
            };
            let Some(made) = dumps.get(&finding.name) else { continue };
            let outcome = outcome(blamed, made);
            let report = || {
                let (shape, flaw) = (made.got.shape(), distance(&made.got, &made.right));
                format!(
                    "seed {seed}, {:?}, {} of {} steps and {shape} with {:?}, {:.1} times its rounding: {outcome:?}: {:?}, error {:.1e}: {}",
                    case.numbers,
                    finding.name,
                    finding.steps,
                    made.flaws,
                    flaw / distance(&made.right, &made.exact),
                    blamed.verdict,
                    blamed.own_error,
                    blamed.explanation
                )
            };
            match outcome {
                Ok(outcome) => *counts.entry(outcome).or_default() += 1,
                Err(_) => failures.push(report()),
            }
            if outcome == Ok("too faint") {
                println!("{}", report());
            }
        }
    }
    println!("{counts:?}");
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(counts.get("named") >= counts.get("convicted").map(|it| it / 2).as_ref(), "{counts:?}");
}

#[test]
fn a_faint_flaw_in_f32_does_not_pass_for_f16() {
    for seed in seeds(16, &[]) {
        let mut case = Case::random(&mut Rng::with_seed(seed));
        (case.dumped, case.flaws) =
            (vec![case.layers.len()], BTreeMap::from([(1, Flaw::OneWeight)]));
        case.numbers = Numbers::F16Weights;
        let (_, half) = case.run(&case.input).pop_last().unwrap();
        case.numbers = Numbers::F32;
        let (name, mut made) = case.run(&case.input).pop_last().unwrap();
        // The flaw is scaled down to a few times what weights in f16 do.
        let times = if made.got.shape().area() == 1 { visible(made.got.shape()) } else { 2.5 };
        let share = times * distance(&half.right, &half.exact) / distance(&made.got, &made.right);
        let (got, right) = (made.got.clone(), &made.right);
        made.got =
            Tensor::from_fn(got.shape(), |at| right[at] + share as f32 * (got[at] - right[at]));
        let comparison = case.compare(&BTreeMap::from([(name, made)]));
        assert!(!comparison.verdict().is_right(), "seed {seed}: {}", comparison.explanation());
    }
}

#[test]
fn another_input_is_found_through_any_stretch() {
    let (mut undecided, mut failures) = (0, Vec::new());
    for seed in seeds(12, &[26, 85]) {
        let mut case = Case::random(&mut Rng::with_seed(seed));
        case.flaws.clear();
        case.numbers =
            [Numbers::F32, Numbers::F16Weights, Numbers::Tf32, Numbers::F16][seed as usize % 4];
        let (x, shape) = (&case.input, case.input.shape());
        let interleaved = Layout::known("nhwc").bind(shape, 4).unwrap().pack(x);
        let (input, fault) = match seed % 3 {
            0 => (
                Tensor::from_fn(shape, |at| x[Index { c: 2 - at.c, ..at }]),
                Fault::ChannelsReversed,
            ),
            1 => (Tensor::new(shape, interleaved), Fault::InputLayout),
            _ => (
                Tensor::from_fn(shape, |at| x[at] * [1.5, 0.75, 1.25][at.c] - 0.25),
                Fault::InputScaled,
            ),
        };
        let comparison = case.compare(&case.run(&input));
        let wrong: Vec<_> = comparison.wrong().map(|it| (it.layer, it.verdict.fault())).collect();
        // Six parameters can be fitted to a handful of pooled values, whatever is wrong with them.
        let pooled = case.layers.iter().position(|it| matches!(it.kind, Kind::GlobalAverage));
        let is_narrow = pooled.is_some_and(
            |at| matches!(&case.layers[at + 1].kind, Kind::Conv { weights, .. } if weights.shape().c <= 6),
        );
        let is_offered = comparison.explanation().contains("Another input would give this dump");
        let is_open = is_narrow || (pooled.is_some() && is_offered);
        if is_open && fault == Fault::InputScaled && matches!(wrong[..], [(1.., None)]) {
            undecided += 1;
        } else if wrong != [(0, Some(fault))] {
            failures.push(format!(
                "seed {seed}, {:?}, {fault}: {}",
                case.numbers,
                comparison.explanation()
            ));
        }
    }
    println!("{undecided} undecided");
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
