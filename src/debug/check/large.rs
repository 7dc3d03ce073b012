//! A few layers that are each large in one way, since an 8-bit or 16-bit index, or a fixed tile of
//! the sum, is right on all small ones.

use super::conditions::set;
use super::{Case, Extent};
use crate::compute::kernel::Kernel;
use crate::math::tensor::Precision;

/// A large layer costs about this much, unless the kernel takes none so cheap.
const USUAL_COST: usize = 8_000_000;
const MAX_COST: usize = 320_000_000;

struct Growth {
    /// Each variable and the value to give it, which is odd so that every tile has a tail.
    sizes: &'static [(&'static str, usize)],
    is_reached: fn(Extent) -> bool,
}

const GROWTHS: [Growth; 6] = [
    Growth { sizes: &[("O", 291)], is_reached: |extent| extent.maps > 256 },
    Growth { sizes: &[("terms", 4507)], is_reached: |extent| extent.terms > 4096 },
    Growth { sizes: &[("OH", 259), ("OW", 263)], is_reached: |extent| extent.pixels > 65536 },
    Growth { sizes: &[("C", 293), ("O", 293)], is_reached: |extent| extent.maps > 256 },
    // f16 counts no further than 2048.
    Growth { sizes: &[("OW", 2111)], is_reached: |_| true },
    Growth { sizes: &[("OH", 2111)], is_reached: |_| true },
];

/// Each is grown from one of the `small` ones.
pub(super) fn cases(kernel: &Kernel, small: &[Case]) -> Vec<Case> {
    let grow = |growth: &Growth| {
        let grown = small
            .iter()
            .flat_map(|case| [false, true].map(|is_aligned| grown(case, growth, is_aligned)));
        let is_wanted = |case: &Case| {
            case.cost() <= MAX_COST && Extent::of(case).is_some_and(growth.is_reached)
        };
        let mut grown: Vec<_> = grown.flatten().filter(is_wanted).collect();
        // Small faults hide in the rounding of a long sum in f16.
        grown.sort_by_cached_key(|case| {
            (
                case.cost() > USUAL_COST,
                case.precision == Precision::F16,
                case.cost().abs_diff(USUAL_COST),
            )
        });
        grown.into_iter().find(|case| case.is_taken_by(kernel))
    };
    GROWTHS.iter().filter_map(grow).collect()
}

/// If it `is_aligned`, each size becomes a multiple of what it was, and so keeps its divisors.
fn grown(case: &Case, growth: &Growth, is_aligned: bool) -> Option<Case> {
    let (mut case, output) = (case.clone(), case.layer.output(case.input).ok()?);
    let (channels, groups, taps) =
        (case.input.c, case.layer.groups, case.layer.size[0] * case.layer.size[1]);
    for &(name, size) in growth.sizes {
        let (name, size, old, step) = match name {
            "terms" => ("C", size.div_ceil(taps) * groups, channels, groups),
            "O" if case.layer.kind.has_maps() => (name, size, output.c, groups),
            "C" | "O" => (name, size, channels, groups),
            "OH" => (name, size, output.h, 1),
            _ => (name, size, output.w, 1),
        };
        set(&mut case, name, size.next_multiple_of(if is_aligned { old } else { step }) as f64);
    }
    if case.layer.bias.len() > 1 {
        case.set_random_bias(case.layer.maps.max(case.input.c));
    }
    Some(case)
}
