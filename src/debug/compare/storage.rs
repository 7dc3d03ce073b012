//! What a dump's own values say of the numbers that it was stored in.

use std::collections::BTreeSet;

use super::arithmetic::{Arithmetic, Depth, Grid};
use crate::diagnose::storage_type;
use crate::math::tensor::{Element, RoundingMode, Tensor, distance};

/// Fewer different values than this lie on some lattice by chance.
const FEWEST_LEVELS: usize = 8;
/// Of int8's 127 steps up to the largest value. Calibration on other inputs leaves some unused, but
/// a coarser lattice comes from a wrong scale or a stray cast.
const FEWEST_STEPS: f32 = 24.0;

#[derive(Clone, Copy, Debug)]
pub(super) struct Storage {
    pub element: Element,
    lattice: Option<Lattice>,
}

/// The values of int8 times a scale.
#[derive(Clone, Copy, Debug)]
struct Lattice {
    step: f32,
    /// Where it has all its levels, the lowest and the highest, to which outliers are clipped.
    ends: Option<[f32; 2]>,
}

impl Storage {
    /// What `expected` has too, such as whole numbers, shows nothing.
    pub(super) fn of(got: &Tensor, expected: &Tensor) -> Self {
        let is_bf16 = |&value: &f32| Element::Bf16.round(value) == value;
        let rounded = expected.values().iter().filter(|value| !is_bf16(value));
        let element = match storage_type(Element::F32, got.values()) {
            // A handful of values are not enough for that to tell them from f16.
            Element::F16 if got.values().iter().all(is_bf16) && rounded.count() > 2 => {
                Element::Bf16
            }
            element => element,
        };
        let peak = || expected.values().iter().fold(0.0_f32, |peak, value| value.abs().max(peak));
        let is_fine = |lattice: &Lattice| lattice.step * FEWEST_STEPS <= peak();
        let lattice = Lattice::of(got).filter(is_fine).filter(|_| Lattice::of(expected).is_none());
        Self { element, lattice }
    }

    pub(super) fn grid(self) -> Option<Grid> {
        match self.lattice {
            Some(_) => Some(Grid::INT8),
            None => (self.element != Element::F32).then(|| Grid::of(self.element.format())),
        }
    }

    /// How far each value of `got` is from `centre`, beyond what storing it can have done.
    pub(super) fn misses(self, got: &Tensor, centre: &Tensor, arithmetic: Arithmetic) -> Vec<f32> {
        let format = self.element.format();
        let truncates = arithmetic.grid.of_values() == Grid::Float(format, RoundingMode::Truncate);
        let is_integer = arithmetic.grid.is_like(Grid::INT8) && arithmetic.depth >= Depth::Results;
        let lattice = self.lattice.filter(|_| is_integer);
        let allowed = |got: f32, centre: f32| match lattice {
            Some(Lattice { ends: Some([low, high]), .. })
                if (got == high && centre > high) || (got == low && low < 0.0 && centre < low) =>
            {
                f32::MAX
            }
            Some(lattice) => lattice.step / 2.0,
            None if self.element == Element::F32 => 0.0,
            // GPUs may flush what is subnormal.
            None if got == 0.0 => format.min_normal() as f32,
            None if truncates && got.abs() < centre.abs() => format.ulp(got.into()) as f32,
            None => format.ulp(got.into()) as f32 / 2.0,
        };
        let miss = |(&got, &centre): (&f32, &f32)| match distance(got, centre) {
            gap if gap == 0.0 || gap.is_infinite() => gap,
            gap => (gap - allowed(got, centre)).max(0.0).copysign(got - centre),
        };
        got.values().iter().zip(centre.values()).map(miss).collect()
    }
}

impl Lattice {
    fn of(tensor: &Tensor) -> Option<Self> {
        let mut seen = BTreeSet::new();
        for value in tensor.values() {
            seen.insert((value + 0.0).to_bits());
            if seen.len() > 256 {
                return None;
            }
        }
        let mut levels: Vec<_> = seen.into_iter().map(f32::from_bits).collect();
        levels.sort_by(f32::total_cmp);
        let (low, high) = (levels[0], levels[levels.len() - 1]);
        let least = levels.windows(2).map(|pair| pair[1] - pair[0]).fold(f32::INFINITY, f32::min);
        let steps = ((high - low) / least).round();
        let step = (high - low) / steps;
        let is_on_it =
            |level: &f32| ((level - low) / step - ((level - low) / step).round()).abs() < 0.01;
        let fits = levels.len() >= FEWEST_LEVELS && steps <= 255.0 && levels.iter().all(is_on_it);
        let is_full = [127.0, 254.0, 255.0].contains(&steps);
        fits.then_some(Self { step, ends: is_full.then_some([low, high]) })
    }
}
