//! A few layers that are each large in one way, since an 8-bit or 16-bit index, or a fixed tile of
//! the sum or of the filter, is right on all small ones.

use super::conditions::set;
use super::{Case, Extent};
use crate::compute::kernel::Kernel;
use crate::math::conv::{Activation, Padding};
use crate::math::tensor::Precision;

/// A layer costs about this much, unless the kernel takes none so cheap.
const COST_OF_LARGE_TENSORS: usize = 8_000_000;
const COST_OF_LARGE_SETTINGS: usize = 400_000;
const MAX_COST: usize = 320_000_000;

/// `exp` of this overflows f32.
pub(super) const LARGE_BIAS: f32 = 100.0;

struct Growth {
    /// Each variable and the value to give it, which is odd so that every tile has a tail.
    sizes: &'static [(&'static str, usize)],
    is_reached: fn(Extent) -> bool,
    cost: usize,
}

impl Growth {
    const fn tensor(sizes: &'static [(&str, usize)], is_reached: fn(Extent) -> bool) -> Self {
        Self { sizes, is_reached, cost: COST_OF_LARGE_TENSORS }
    }

    const fn setting(sizes: &'static [(&str, usize)]) -> Self {
        Self { sizes, is_reached: |_| true, cost: COST_OF_LARGE_SETTINGS }
    }
}

const GROWTHS: [Growth; 10] = [
    Growth::tensor(&[("O", 291)], |extent| extent.maps > 256),
    Growth::tensor(&[("terms", 4507)], |extent| extent.terms > 4096),
    Growth::tensor(&[("OH", 259), ("OW", 263)], |extent| extent.pixels > 65536),
    Growth::tensor(&[("C", 293), ("O", 293)], |extent| extent.maps > 256),
    // f16 counts no further than 2048.
    Growth::tensor(&[("OW", 2111)], |_| true),
    Growth::tensor(&[("OH", 2111)], |_| true),
    // More taps than a workgroup of 256 has lanes.
    Growth::setting(&[("KH", 17), ("KW", 17), ("OH", 5), ("OW", 19)]),
    Growth::setting(&[("SH", 5), ("SW", 5), ("OH", 17), ("OW", 19)]),
    Growth::setting(&[("KH", 3), ("KW", 3), ("DH", 13), ("DW", 13), ("OH", 29), ("OW", 31)]),
    Growth::setting(&[("N", 17)]),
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
                case.cost() > growth.cost,
                case.precision == Precision::F16,
                case.cost().abs_diff(growth.cost),
            )
        });
        grown.into_iter().find(|case| case.is_taken_by(kernel))
    };
    GROWTHS.iter().filter_map(grow).chain(with_large_sums(kernel, small)).collect()
}

/// One for each activation that has an exponential in it, and may make NaN of a large sum.
fn with_large_sums<'a>(kernel: &'a Kernel, small: &'a [Case]) -> impl Iterator<Item = Case> + 'a {
    use Activation::{Clip, HardSwish, LeakyRelu, Relu, Relu6};
    let is_smooth = |it: &Activation| {
        !matches!(
            it,
            Activation::None | Relu | Relu6 | LeakyRelu { .. } | Clip { .. } | HardSwish { .. }
        )
    };
    Activation::ALL.into_iter().filter(is_smooth).filter_map(|activation| {
        let with_bias = |mut case: Case| {
            case.layer.activation = activation;
            case.layer.bias = vec![LARGE_BIAS, -LARGE_BIAS];
            case
        };
        let cases =
            small.iter().filter(|case| case.layer.kind.has_weights()).cloned().map(with_bias);
        // A second map gets the negative bias.
        cases.filter(|case| case.is_taken_by(kernel)).min_by_key(|case| case.layer.maps < 2)
    })
}

/// If `changed` has widened the window of a padded layer, pads it by half of that.
fn keep_centred(case: &mut Case, changed: &str) {
    let layer = &mut case.layer;
    if matches!(changed, "KH" | "KW" | "DH" | "DW") && layer.pad != Padding::Sides([0; 4]) {
        let half = |axis: usize| layer.dilation[axis] * (layer.size[axis] - 1) / 2;
        layer.pad = Padding::Sides([0, 1, 0, 1].map(half));
    }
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
            "OW" => (name, size, output.w, 1),
            _ => (name, size, 1, 1),
        };
        set(&mut case, name, size.next_multiple_of(if is_aligned { old } else { step }) as f64);
        keep_centred(&mut case, name);
    }
    if case.layer.bias.len() > 1 {
        case.set_random_bias(case.layer.maps.max(case.input.c));
    }
    Some(case)
}
