//! Small, awkward layers that a kernel takes.

use fastrand::Rng;
use strum::VariantArray;

use super::conditions::Conditions;
use super::shrink::smaller;
use super::{Case, CheckError, Options};
use crate::compute::kernel::{Kernel, Role, Takes};
use crate::math::conv::{Activation, PadMode, Padding};
use crate::math::tensor::{Precision, Shape};
use crate::model::scene::{Kind, Layer};

/// On both sides of the widths of vectors, tiles and workgroups.
const SIDES: [usize; 16] = [1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 15, 16, 17, 32, 33, 67];
const FILTER_SIDES: [usize; 8] = [1, 1, 2, 3, 3, 4, 5, 7];
const STEPS: [usize; 4] = [1, 1, 2, 3];
/// Of one layer, unless the kernel takes none so small.
const USUAL_OPERATIONS: usize = 400_000;
const MAX_OPERATIONS: usize = 2_000_000_000;
/// A kernel that takes only costly layers gets fewer of them, but at least this many.
const FEWEST_CASES: usize = 3;

type Change = fn(&mut Case, &mut Rng);

/// Some change one number and some change several alike, as conditions such as `KH == KW` need.
const CHANGES: [Change; 17] = [
    |case, rng| case.input.n = pick(rng, &[1, 1, 2, 3]),
    |case, rng| case.input.c = case.layer.groups * pick(rng, &SIDES),
    |case, rng| case.layer.maps = case.layer.groups * pick(rng, &SIDES),
    |case, rng| case.input.h = pick(rng, &SIDES),
    |case, rng| case.input.w = pick(rng, &SIDES),
    |case, rng| [case.input.h, case.input.w] = pair(rng, [case.input.h, case.input.w], &SIDES),
    |case, rng| case.layer.size = pair(rng, case.layer.size, &FILTER_SIDES),
    |case, rng| case.layer.size = [pick(rng, &FILTER_SIDES), pick(rng, &FILTER_SIDES)],
    |case, rng| case.layer.stride = pair(rng, case.layer.stride, &STEPS),
    |case, rng| case.layer.dilation = pair(rng, case.layer.dilation, &STEPS),
    |case, rng| {
        let [a, b, c, d] = [(); 4].map(|()| rng.usize(0..=3));
        let centred = case.layer.size.map(|size| size / 2);
        let choices =
            [[0; 4], [a; 4], [a, b, a, b], [a, b, c, d], [0, 1, 0, 1].map(|axis| centred[axis])];
        case.layer.pad = Padding::Sides(pick(rng, &choices));
    },
    |case, rng| {
        case.layer.pad_mode = if rng.bool() { PadMode::Zeros } else { pick(rng, PadMode::VARIANTS) }
    },
    |case, rng| case.layer.activation = pick(rng, &Activation::ALL),
    |case, rng| {
        let others = [
            Activation::None,
            Activation::LeakyRelu { slope: 0.25 },
            Activation::Clip { low: -1.5, high: 2.0 },
            Activation::HardSwish { a: 0.25, b: 0.375 },
        ];
        case.layer.activation = pick(rng, &others);
    },
    |case, rng| case.set_random_bias(pick(rng, &[0, 256, 256])),
    |case, rng| case.precision = pick(rng, &[Precision::F32, Precision::F32, Precision::F16]),
    |case, rng| {
        // A depthwise layer that is transposed has no kind of its own.
        if case.layer.kind == Kind::Transposed && rng.bool() {
            [case.input.c, case.layer.maps, case.layer.groups] = [pick(rng, &SIDES); 3];
            return;
        }
        let (old, new) = (case.layer.groups.max(1), pick(rng, &[1, 1, 2, 3]));
        case.layer.groups = new;
        (case.input.c, case.layer.maps) = (case.input.c / old * new, case.layer.maps / old * new);
    },
];

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn pair(rng: &mut Rng, [y, x]: [usize; 2], choices: &[usize]) -> [usize; 2] {
    let new = pick(rng, choices);
    pick(rng, &[[new, x], [y, new], [new, new]])
}

/// Patches come first, since a fault in them also spoils the product that follows.
fn kinds(kernel: &Kernel) -> Vec<Kind> {
    let Kernel::Described(kernel) = kernel else {
        return vec![Kind::Patches, Kind::Conv, Kind::Depthwise];
    };
    if kernel.transposed {
        return vec![Kind::Transposed];
    }
    let sums = |takes| kernel.has(Role::Output) && [takes, Takes::Grouped].contains(&kernel.takes);
    let kinds = [
        (kernel.has_patches(), Kind::Patches),
        (sums(Takes::Dense), Kind::Conv),
        (sums(Takes::Depthwise), Kind::Depthwise),
    ];
    kinds.into_iter().filter_map(|(is_taken, kind)| is_taken.then_some(kind)).collect()
}

/// A random walk among the layers that `kernel` takes.
pub(super) fn cases(kernel: &Kernel, options: Options) -> Result<Vec<Case>, CheckError> {
    let (mut rng, mut cases, kinds) = (Rng::with_seed(options.seed), Vec::new(), kinds(kernel));
    let conditions = Conditions::of(kernel);
    for (i, &kind) in kinds.iter().enumerate().filter(|_| options.cases > 0) {
        let start = Case::new(&Layer { kind, ..plain() }, Shape::new(1, 4, 9, 9), Precision::F32)
            .with_any_values();
        // A mistake in a condition is told as such, and not as a kernel that takes nothing.
        if let (Kernel::Described(kernel), Some(op)) = (kernel, start.op()) {
            kernel.refusals(&op)?;
        }
        let Some(mut case) = nearest(kernel, start, false, &mut rng) else { continue };
        let mut limit = USUAL_OPERATIONS;
        if case.operations() > limit / 4 {
            case = simplest(kernel, case);
            limit = limit.max(16 * case.operations());
        }
        let wanted = options.cases * (i + 1) / kinds.len() - cases.len();
        let mut operations = 0;
        for count in 0..wanted {
            if count >= FEWEST_CASES && operations > wanted * USUAL_OPERATIONS {
                break;
            }
            let mut changes = CHANGES;
            rng.shuffle(&mut changes);
            // `None` is a nudge, which also leads to the very edge of what the kernel takes.
            let nudges = conditions.counts().take(4).map(|_| None);
            for change in changes.into_iter().map(Some).chain(nudges) {
                let mut next = case.clone();
                match change {
                    Some(change) => change(&mut next, &mut rng),
                    None => conditions.nudge(&mut next, &mut rng),
                }
                if next.operations() <= limit && next.is_taken_by(kernel) {
                    case = next;
                }
            }
            operations += case.operations();
            cases.push(case.clone());
        }
    }
    Ok(cases)
}

/// `case`, made as small as `kernel` allows.
pub(super) fn simplest(kernel: &Kernel, mut case: Case) -> Case {
    let counts: Vec<_> = Conditions::of(kernel).counts().collect();
    let is_better = |next: &Case, case: &Case| {
        next.operations() < case.operations() && next.is_taken_by(kernel)
    };
    while let Some(next) = smaller(&case, &counts).into_iter().find(|next| is_better(next, &case)) {
        case = next;
    }
    case
}

/// `case` with few changes, such that `kernel` takes it.
pub fn nearest_layer(kernel: &Kernel, mut case: Case, keeps_input: bool) -> Option<Case> {
    let kinds = kinds(kernel);
    if !kinds.contains(&case.layer.kind) {
        case.layer.kind = *kinds.last()?;
    }
    // A scene may hold any number in these, and the changes multiply them.
    for count in [&mut case.layer.groups, &mut case.layer.maps] {
        *count = crate::model::scene::MAX_MAPS.min(*count);
    }
    nearest(kernel, case, keeps_input, &mut Rng::with_seed(0))
}

fn nearest(kernel: &Kernel, mut case: Case, keeps_input: bool, rng: &mut Rng) -> Option<Case> {
    let (conditions, input) = (Conditions::of(kernel), case.input);
    let distance = |next: &Case| {
        let is_allowed =
            if keeps_input { next.input == input } else { next.operations() <= MAX_OPERATIONS };
        is_allowed.then(|| conditions.distance(kernel, next)).flatten().unwrap_or(usize::MAX)
    };
    let mut least = distance(&case);
    for attempt in 0..6000 {
        if least == 0 {
            return Some(case);
        }
        let mut next = case.clone();
        match rng.usize(..20) {
            0 => next.layer.groups = 1,
            1..10 => pick(rng, &CHANGES)(&mut next, rng),
            _ => conditions.nudge(&mut next, rng),
        }
        // One condition may need several changes at once, so later attempts also go sideways.
        let own = distance(&next);
        if own < least.saturating_add(usize::from(attempt > 1000)) {
            (least, case) = (own, next);
        }
    }
    None
}

fn plain() -> Layer {
    Layer { pad: Padding::Sides([0; 4]), ..Layer::default() }
}
