//! What a dump's own values say of the numbers that it was stored in.

use super::arithmetic::{Arithmetic, Depth, Grid};
use crate::diagnose::{Blur, Steps, output_steps, storage_type};
use crate::math::statistics::peak;
use crate::math::tensor::{Element, RoundingMode, Tensor, distance};

#[derive(Clone, Copy, Debug)]
pub(super) struct Storage {
    pub element: Element,
    /// Those of int8.
    steps: Option<Steps>,
    blur: Blur,
}

impl Storage {
    /// What `expected` has too, such as whole numbers, shows nothing.
    pub(super) fn of(got: &Tensor, expected: &Tensor, blur: Blur) -> Self {
        let is_bf16 = |&value: &f32| Element::Bf16.round(value) == value;
        let rounded = expected.values().iter().filter(|value| !is_bf16(value));
        let element = match storage_type(Element::F32, got.values()) {
            // A handful of values are not enough for that to tell them from f16.
            Element::F16 if got.values().iter().all(is_bf16) && rounded.count() > 2 => {
                Element::Bf16
            }
            element => element,
        };
        let steps_of = |tensor: &Tensor| output_steps(tensor.values(), Element::F32);
        let is_fine = |it: &Steps| it.is_fine_for(peak(expected.values().iter().copied()));
        // Decimals are steps too.
        let is_rounded = |it: &Steps| it.step > 1.5 * blur.absolute && steps_of(expected).is_none();
        Self { element, steps: steps_of(got).filter(is_fine).filter(is_rounded), blur }
    }

    pub(super) fn grid(self) -> Option<Grid> {
        match self.steps {
            Some(_) => Some(Grid::INT8),
            None => (self.element != Element::F32).then(|| Grid::of(self.element.format())),
        }
    }

    /// How far each value of `got` is from `centre`, beyond what storing it can have done.
    pub(super) fn misses(self, got: &Tensor, centre: &Tensor, arithmetic: Arithmetic) -> Vec<f32> {
        let format = self.element.format();
        let truncates = arithmetic.grid.of_values() == Grid::Float(format, RoundingMode::Truncate);
        let is_integer = arithmetic.grid.is_like(Grid::INT8) && arithmetic.depth >= Depth::Results;
        let steps = self.steps.filter(|_| is_integer);
        let pairs = || got.values().iter().zip(centre.values());
        let is_clipped = |got: f32, centre: f32| {
            let is_beyond =
                |it: Steps| it.saturates(centre, got) && (centre - got).abs() > it.step / 2.0;
            got != 0.0 && steps.is_some_and(is_beyond)
        };
        let clipped = pairs().filter(|&(&got, &centre)| is_clipped(got, centre)).count();
        let may_clip = clipped <= Steps::most_clipped(got.values().len());
        let allowed = |got: f32, centre: f32| match steps {
            Some(_) if may_clip && is_clipped(got, centre) => f32::MAX,
            Some(steps) => steps.step / 2.0,
            None if self.element == Element::F32 => 0.0,
            // GPUs may flush what is subnormal.
            None if got == 0.0 => format.min_normal() as f32,
            None if truncates && got.abs() < centre.abs() => format.ulp(got.into()) as f32,
            None => format.ulp(got.into()) as f32 / 2.0,
        };
        let miss = |(&got, &centre): (&f32, &f32)| match distance(got, centre) {
            gap if gap == 0.0 || gap.is_infinite() => gap,
            gap => (gap - allowed(got, centre) - self.blur.of(got)).max(0.0).copysign(got - centre),
        };
        pairs().map(miss).collect()
    }
}
