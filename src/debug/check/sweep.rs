//! Awkward layers that a kernel takes, and smaller ones for shrinking.

use fastrand::Rng;
use strum::VariantArray;

use super::{Case, CheckError, Options};
use crate::compute::kernel::{Kernel, Role, Takes};
use crate::math::conv::{Activation, PadMode, Padding};
use crate::math::tensor::{Precision, Shape, Tensor};
use crate::model::scene::{Kind, Layer};

/// On both sides of the widths of vectors, tiles and workgroups.
const SIDES: [usize; 16] = [1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 15, 16, 17, 32, 33, 67];
const FILTER_SIDES: [usize; 8] = [1, 1, 2, 3, 3, 4, 5, 7];
const STEPS: [usize; 4] = [1, 1, 2, 3];
const MAX_OPERATIONS: usize = 400_000;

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
    |case, rng| {
        let count = pick(rng, &[0, 256, 256]);
        case.layer.bias = Tensor::random(Shape::new(count, 1, 1, 1), 2).into_values();
    },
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
    for (i, &kind) in kinds.iter().enumerate().filter(|_| options.cases > 0) {
        let start = Case::new(&Layer { kind, ..plain() }, Shape::new(1, 4, 9, 9), Precision::F32)
            .with_any_values();
        // A mistake in a condition is told as such, and not as a kernel that takes nothing.
        if let (Kernel::Described(kernel), Some(op)) = (kernel, start.op()) {
            kernel.refusals(&op)?;
        }
        let Some(mut case) = nearest(kernel, start, &CHANGES, &mut rng) else { continue };
        for _ in cases.len()..options.cases * (i + 1) / kinds.len() {
            let mut changes = CHANGES;
            rng.shuffle(&mut changes);
            for change in changes {
                let next = changed(&case, change, &mut rng);
                if next.op().is_some_and(|op| op.operations() <= MAX_OPERATIONS)
                    && next.is_taken_by(kernel)
                {
                    case = next;
                }
            }
            cases.push(case.clone());
        }
    }
    Ok(cases)
}

/// `case` with few changes, none of them to its input, such that `kernel` takes it.
pub fn nearest_layer(kernel: &Kernel, mut case: Case) -> Option<Case> {
    let kinds = kinds(kernel);
    if !kinds.contains(&case.layer.kind) {
        case.layer.kind = *kinds.last()?;
    }
    let input = case.input;
    let keeps_input = |change: &Change| {
        (0..8).all(|seed| changed(&case, *change, &mut Rng::with_seed(seed)).input == input)
    };
    let mut changes: Vec<_> = CHANGES.into_iter().filter(keeps_input).collect();
    changes.push(|case, _| case.layer.groups = 1);
    nearest(kernel, case, &changes, &mut Rng::with_seed(0))
}

fn nearest(kernel: &Kernel, mut case: Case, changes: &[Change], rng: &mut Rng) -> Option<Case> {
    let faults = |case: &Case| case.faults_for(kernel).unwrap_or(usize::MAX);
    let mut least = faults(&case);
    for attempt in 0..3000 {
        if least == 0 {
            return Some(case);
        }
        // One condition may need several changes at once, so later attempts also go sideways.
        let next = changed(&case, pick(rng, changes), rng);
        if faults(&next) < least.saturating_add(usize::from(attempt > 500)) {
            (least, case) = (faults(&next), next);
        }
    }
    None
}

fn changed(case: &Case, change: Change, rng: &mut Rng) -> Case {
    let mut next = case.clone();
    change(&mut next, rng);
    next
}

fn plain() -> Layer {
    Layer { pad: Padding::Sides([0; 4]), ..Layer::default() }
}

/// Cases that are each simpler than `case` in one way, the bolder steps first.
pub(super) fn smaller(case: &Case) -> Vec<Case> {
    let mut all = Vec::new();
    let mut offer = |edit: &dyn Fn(&mut Case)| {
        let mut next = case.clone();
        edit(&mut next);
        all.extend((next != *case).then_some(next));
    };
    let Ok(geometry) = case.layer.geometry(case.input) else { return Vec::new() };
    let (y, x) = (geometry.y(), geometry.x());
    let sides = [y.pad[0], x.pad[0], y.pad[1], x.pad[1]];
    offer(&|case| case.precision = Precision::F32);
    offer(&|case| case.layer.activation = Activation::None);
    offer(&|case| case.layer.bias = plain().bias);
    offer(&|case| case.layer.pad_mode = PadMode::Zeros);
    offer(&|case| case.layer.pad = Padding::Sides(sides));
    // The input grows by the padding that it loses, so that the filter still fits.
    for cut in [&[0, 1, 2, 3][..], &[0, 2], &[1, 3], &[0], &[1], &[2], &[3]] {
        for most in [usize::MAX, 1] {
            offer(&|case| {
                let mut sides = sides;
                for &side in cut {
                    let lost = sides[side].min(most);
                    sides[side] -= lost;
                    *[&mut case.input.h, &mut case.input.w][side % 2] += lost;
                }
                case.layer.pad = Padding::Sides(sides);
            });
        }
    }
    let numbers: [fn(&mut Case) -> Vec<&mut usize>; 16] = [
        |case| vec![&mut case.input.n],
        |case| vec![&mut case.layer.groups],
        |case| vec![&mut case.input.c],
        |case| vec![&mut case.layer.maps],
        |case| case.layer.stride.iter_mut().collect(),
        |case| case.layer.dilation.iter_mut().collect(),
        |case| vec![&mut case.layer.stride[0]],
        |case| vec![&mut case.layer.stride[1]],
        |case| vec![&mut case.layer.dilation[0]],
        |case| vec![&mut case.layer.dilation[1]],
        |case| case.layer.size.iter_mut().collect(),
        |case| vec![&mut case.layer.size[0]],
        |case| vec![&mut case.layer.size[1]],
        |case| vec![&mut case.input.h, &mut case.input.w],
        |case| vec![&mut case.input.h],
        |case| vec![&mut case.input.w],
    ];
    let reductions: [fn(usize) -> usize; 6] =
        [|_| 1, |_| 2, |_| 3, |v| v.div_ceil(2), |v| v.saturating_sub(4), |v| v - 1];
    for (numbers, reduce) in
        numbers.iter().flat_map(|numbers| reductions.map(|reduce| (numbers, reduce)))
    {
        offer(&|case| numbers(case).into_iter().for_each(|v| *v = reduce(*v).clamp(1, *v)));
    }
    all
}
