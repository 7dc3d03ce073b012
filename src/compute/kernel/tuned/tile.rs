//! How `shaders/tuned/conv.wgsl` shares a convolution among invocations.

use serde::Serialize;
use serde_json::json;

use super::method::{Form, Method, Tile};
use super::step::{LoopBody, SHORT_SUM};
use super::strips::Strips;
use super::sums::Sums;
use crate::compute::kernel::target::turns_over;
use crate::compute::kernel::{Class, Target};
use crate::math::conv::{Conv, Direction};
use crate::math::layout::Layout;

/// How input lanes reach output lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Mixing {
    /// Every lane of an input quad feeds every lane of an output quad.
    Dense,
    /// Each lane feeds itself.
    Depthwise,
    /// Groups that cut through quads: each output lane fetches a channel of its own.
    Grouped,
}

impl Mixing {
    fn of(conv: &Conv, form: Form) -> Self {
        let (weights, groups) = (conv.weights().shape(), conv.groups());
        let whole_quads = weights.c.is_multiple_of(4) && (weights.n / groups).is_multiple_of(4);
        match form {
            _ if conv.is_depthwise() => Self::Depthwise,
            _ if groups == 1 => Self::Dense,
            Form::Specialised if whole_quads => Self::Dense,
            _ => Self::Grouped,
        }
    }

    /// The channels of a slice that are not known to be spare.
    fn lanes(self, conv: &Conv, form: Form) -> usize {
        self.slice_channels().min(if form == Form::Specialised {
            conv.weights().shape().c
        } else {
            4
        })
    }

    /// The input channels in one step of the sum, which are also the weight quads of one tap.
    fn slice_channels(self) -> usize {
        if self == Self::Dense { 4 } else { 1 }
    }
}

impl Tile {
    pub(super) fn choose(conv: &Conv, target: &Target, form: Form) -> Self {
        let mixing = Mixing::of(conv, form);
        let wish = match (form, target.method, target.class) {
            (Form::Specialised, Some(Method::Direct(tile)), _) => tile,
            (Form::General, _, Class::Software) => Self { workgroup: [16, 1], ..Self::PLAIN },
            (Form::General, ..) => Self::PLAIN,
            (Form::Specialised, _, Class::Software) => Self::for_cpu(conv),
            (Form::Specialised, _, class) => Self::for_gpu(conv, mixing, class),
        };
        wish.fitted(conv, target, form)
    }

    pub(super) fn sums(self, conv: &Conv, form: Form) -> Sums {
        let (mixing, step, output) = (Mixing::of(conv, form), self.step(conv, form), conv.output());
        let strips = self.strips(conv, form);
        let channel_tiles = output.quads().div_ceil(self.quads * self.workgroup[1]);
        Sums {
            template: "tuned/conv.wgsl",
            values: json!({
                "mixing": mixing,
                "rows": self.rows,
                "quads": self.quads,
                "workgroup": self.workgroup,
                "spacing": step.spacing,
                "staged": self.staged_slices,
                "lanes": mixing.lanes(conv, form),
                "step": step,
            }),
            weights: Layout::known(match mixing {
                Mixing::Dense => "o/4, c/4, kx, ky, c%4, o%4",
                Mixing::Depthwise | Mixing::Grouped => "o/4, c, kx, ky, o%4",
            }),
            workgroups: [channel_tiles, strips.columns().div_ceil(self.workgroup[0]), self.parts],
            uniform: None,
        }
    }

    fn strips(self, conv: &Conv, form: Form) -> Strips {
        Strips { output: conv.output(), rows: self.rows, spacing: self.step(conv, form).spacing }
    }

    fn step(self, conv: &Conv, form: Form) -> LoopBody {
        LoopBody::new(conv, self, Mixing::of(conv, form).lanes(conv, form), form)
    }

    const PLAIN: Self =
        Self { rows: 4, quads: 2, workgroup: [64, 1], staged_slices: 0, parts: 1, depth: 0 };

    /// Every load is dear and barriers are dearer, so only rows pay. Invocations run eight at a
    /// time, and one past the edge costs as much as any other.
    fn for_cpu(conv: &Conv) -> Self {
        let output = conv.output();
        let rows = evened(output.h, 8);
        let columns = output.n * output.h.div_ceil(rows) * output.w;
        let across = if columns >= 512 { 64 } else { columns.next_power_of_two().min(8) };
        Self { rows, workgroup: [across, 8usize.div_ceil(across)], ..Self::PLAIN }
    }

    /// The largest tile that still gives the GPU enough invocations, splitting the sum if need be.
    fn for_gpu(conv: &Conv, mixing: Mixing, class: Class) -> Self {
        let (weights, output, taps) =
            (conv.weights().shape(), conv.output(), conv.geometry().tap_count());
        let slices = weights.c.div_ceil(mixing.slice_channels());
        // Rows pay where they share pixels; otherwise quads do. Past 32 sums, or 64 with few
        // pixels to hold, too few invocations fit on a core to hide the loads.
        let shares_rows = conv.geometry().y().stride == 1 && weights.h > 1;
        let wastes_rows = output.h.next_multiple_of(4) * 100 > output.h * 104;
        let rows_held = rows_held(conv).filter(|_| mixing == Mixing::Dense);
        let largest = match mixing {
            _ if let Some(rows) = rows_held => (rows, 8),
            // A long stride scatters the loads, so each has to serve many filters.
            Mixing::Dense if conv.geometry().x().stride > 2 => (2, 6),
            Mixing::Dense if taps == 1 || (slices == 1 && taps > 25) || output.h <= 1 => (4, 4),
            Mixing::Dense if shares_rows && output.h <= 16 => (8, 2),
            Mixing::Dense if (shares_rows && !wastes_rows) || output.quads() <= 2 => (4, 2),
            Mixing::Dense => (2, 4),
            Mixing::Depthwise | Mixing::Grouped if weights.h > 3 => (9, 1),
            Mixing::Depthwise | Mixing::Grouped => (4, 1),
        };
        let smaller = [(2, 4), (2, 2), (1, 2), (1, 1)]
            .into_iter()
            .filter(|(rows, quads)| rows * quads < largest.0 * largest.1);
        let mut tiles = [largest].into_iter().chain(smaller).map(|(rows, quads)| {
            let quads = if mixing == Mixing::Dense { quads } else { 1 };
            (evened(output.h, rows), evened(output.quads(), quads))
        });

        let enough: usize = if class == Class::Discrete { 24_000 } else { 6_000 };
        let most_parts = (slices * taps / 32).clamp(1, slices.min(32));
        let columns = |rows| output.n * output.h.div_ceil(rows) * output.w;
        let invocations = |(rows, quads)| columns(rows) * output.quads().div_ceil(quads);
        let (rows, quads) =
            tiles.find(|&tile| invocations(tile) * most_parts >= enough).unwrap_or((1, 1));
        // Long sums are split further, since a last wave of few workgroups leaves most cores idle.
        let wanted = if slices * taps >= 512 { 2 * enough } else { enough };
        let parts = wanted.div_ceil(invocations((rows, quads))).next_power_of_two().min(most_parts);

        // Few workgroups with many staged weights fit on a core, so those are the widest.
        let widest = match invocations((rows, quads)) >= enough / 2 {
            true if mixing == Mixing::Dense && taps * quads > 300 => 256,
            true => 128,
            false => 64,
        };
        let across = columns(rows).next_power_of_two().clamp(8, widest);
        let depth = match taps {
            1 => 8,
            _ if rows_held.is_some() => slices,
            2..=9 if mixing == Mixing::Dense => 1,
            _ => 0,
        };
        let staged_slices = (36 / taps).clamp(1, 32);
        Self {
            rows,
            quads,
            workgroup: [across, 32usize.div_ceil(across)],
            staged_slices,
            parts,
            depth,
        }
    }

    /// The nearest tile that is right for this layer and within the device's limits.
    pub(super) fn fitted(mut self, conv: &Conv, target: &Target, form: Form) -> Self {
        let (mixing, weights, output) =
            (Mixing::of(conv, form), conv.weights().shape(), conv.output());
        let slices = weights.c.div_ceil(mixing.slice_channels());
        if mixing != Mixing::Dense {
            self.quads = 1;
        } else if form == Form::Specialised {
            // A tile's quads read the same inputs, so they must lie in one group.
            let group_quads = (output.c / conv.groups()).div_ceil(4);
            let fits = |&quads: &usize| conv.groups() == 1 || group_quads.is_multiple_of(quads);
            self.quads = (1..=self.quads.min(group_quads)).rfind(fits).unwrap_or(1);
        }

        // Staging a slice takes a turn for each invocation's share of its weights, and its two loops a few more.
        let shares = weights.area() * mixing.slice_channels() * self.quads / self.workgroup[0];
        let staging = if self.staged_slices > 0 { shares + 8 } else { 0 };
        let turns_allow = target.max_iterations / (turns_over(weights.area()) + staging);
        let rounding_allows = SHORT_SUM * SHORT_SUM / (weights.area() * mixing.slice_channels());
        let longest_part = slices.div_ceil(self.parts).min(turns_allow).min(rounding_allows).max(1);
        self.parts = slices.div_ceil(longest_part);
        let part = slices.div_ceil(self.parts);

        let slice_bytes =
            16 * weights.area() * mixing.slice_channels() * self.quads * self.workgroup[1];
        self.staged_slices =
            self.staged_slices.min(part).min(target.max_workgroup_bytes / slice_bytes);
        let divides = |&depth: &usize| {
            [slices, part, self.staged_slices].iter().all(|count| count.is_multiple_of(depth))
        };
        self.depth = (1..=self.depth).rfind(divides).unwrap_or(0);
        self
    }
}

/// The most rows whose every input fits in registers, where it then serves any number of quads.
fn rows_held(conv: &Conv) -> Option<usize> {
    let (weights, y) = (conv.weights().shape(), conv.geometry().y());
    let room = match weights.area() {
        _ if conv.geometry().direction() == Direction::Transposed => 0,
        1 => 16,
        2..=9 => 36,
        _ => 0,
    };
    let row_step = if y.dilation == 1 { y.stride.min(y.size) } else { y.size };
    let quads = |rows: usize| ((rows - 1) * row_step + y.size) * weights.w * weights.quads();
    [4, 3, 2].into_iter().find(|&rows| quads(rows) <= room && weights.quads() <= 8)
}

/// The size of the fewest equal shares of at most `most`: 5 quads are 3 and 2, not 4 and 1.
pub(super) fn evened(count: usize, most: usize) -> usize {
    count.div_ceil(count.div_ceil(most))
}
