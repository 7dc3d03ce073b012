use std::sync::Arc;

use strum::VariantArray;

use super::dump::same_addresses;
use super::fault::Fault;
use super::fit::OtherFilters;
use super::hypothesis::{Hypothesis, terms};
use super::remap::{AxisOrder, Beyond, Border, FilterMap, InputMap, SkippedTerms, Tail};
use super::scaling::Scaling;
use super::summation::TermOrder;
use crate::math::conv::{Activation, AxisWindow, Conv, PadMode};
use crate::math::layout::{Addressing, Layout, NAMED};
use crate::math::op::Op;

/// The longest tail that is tried: one pixel short of the largest usual tile.
const LONGEST_TAIL: usize = 63;
/// Up to this many last terms, any number of them may be missing from a sum.
const LONGEST_SHORTFALL: usize = 16;
const TRANSPOSED: AxisOrder = [0, 1, 3, 2];

/// One exact way to have a [`Fault`]. It displays as what the kernel does: "adds no bias".
#[derive(Clone, Debug, PartialEq)]
pub enum Mistake {
    Filters(FilterMap),
    Input(InputMap),
    /// The window starts as if this were the padding at the top and left.
    Padding {
        top: isize,
        left: isize,
    },
    Border(Border),
    StrideOne {
        y: bool,
        x: bool,
    },
    DilationOne {
        y: bool,
        x: bool,
    },
    Swapped {
        stride: bool,
        dilation: bool,
        padding: bool,
    },
    BiasTimes(usize),
    Activation(Activation),
    BiasLast,
    Unwritten(Tail),
    SplitByWidth,
    Skipped(SkippedTerms),
    Overflow,
    /// This and the next are fitted to a dump, so [`Self::all`] does not list them.
    Scaled(Arc<Scaling>),
    OtherFilters(Arc<OtherFilters>),
}

impl Mistake {
    /// Every mistake that is tried on `op`. Those of one fault come likeliest first.
    pub fn all(op: &Op) -> Vec<Self> {
        let mut all = of_filters(op);
        all.extend(of_input(op));
        all.extend(of_windows(op));
        all.extend(of_borders(op));
        all.extend(op.conv().into_iter().flat_map(of_finish));
        all.extend(of_tails(op));
        let (height, width) = (op.geometry().y().size, op.geometry().x().size);
        if op.conv().is_none() && height > 1 && height != width {
            all.push(Self::SplitByWidth);
        }
        all.extend(of_shifts(op));
        all.extend(of_sums(op));
        all.push(Self::Overflow);
        let right = Hypothesis::right(op);
        let mut distinct = Vec::new();
        for mistake in all {
            if !distinct.contains(&mistake) && mistake.made_in(&right) != right {
                distinct.push(mistake);
            }
        }
        distinct
    }

    /// The likeliest way to have `fault`, if `op` leaves room for it.
    pub fn typical(fault: Fault, op: &Op) -> Option<Self> {
        Self::all(op).into_iter().find(|mistake| mistake.fault() == fault)
    }

    pub fn fault(&self) -> Fault {
        match self {
            Self::Filters(FilterMap::Flipped) => Fault::WeightsFlipped,
            Self::Filters(FilterMap::ReadAs(TRANSPOSED) | FilterMap::LieAs(TRANSPOSED)) => {
                Fault::WeightsTransposed
            }
            Self::Filters(FilterMap::Lanes) => Fault::LanesTransposed,
            Self::Filters(_) => Fault::WeightsOrder,
            Self::Input(InputMap::Reversed(_)) => Fault::ChannelsReversed,
            Self::Input(InputMap::FirstImage) => Fault::BatchIgnored,
            Self::Input(InputMap::FirstGroup(_)) => Fault::GroupsIgnored,
            Self::Input(InputMap::WholeQuads(_)) | Self::Unwritten(Tail::Channels(_)) => {
                Fault::TailChannels
            }
            Self::Input(_) => Fault::InputLayout,
            Self::Padding { .. } => Fault::PadOffset,
            Self::Border(Border::Flat { .. }) => Fault::RowWrap,
            Self::Border(_) => Fault::PadMode,
            Self::StrideOne { .. } => Fault::StrideIgnored,
            Self::DilationOne { .. } => Fault::DilationIgnored,
            Self::Swapped { .. } => Fault::AxesSwapped,
            Self::BiasTimes(0) => Fault::BiasMissing,
            Self::BiasTimes(_) => Fault::BiasRepeated,
            Self::Activation(_) | Self::BiasLast => Fault::Activation,
            Self::Unwritten(_) => Fault::TailPixels,
            Self::SplitByWidth => Fault::Im2colNonsquare,
            Self::Skipped(_) => Fault::SumShort,
            Self::Overflow => Fault::Overflow,
            Self::Scaled(_) => Fault::OutputScaled,
            Self::OtherFilters(_) => Fault::WeightsOther,
        }
    }

    /// `kernel` with this mistake as well. Start from [`Hypothesis::right`].
    pub fn made_in(&self, kernel: &Hypothesis) -> Hypothesis {
        let mut made = kernel.clone();
        let [rows, columns] = &mut made.windows;
        match *self {
            Self::Filters(map) => made.filters = map,
            Self::Input(ref map) => made.input = map.clone(),
            Self::Padding { top, left } => (rows.start, columns.start) = (-top, -left),
            Self::Border(border) => made.border = border,
            Self::StrideOne { y, x } => {
                rows.stride = if y { 1 } else { rows.stride };
                columns.stride = if x { 1 } else { columns.stride };
            }
            Self::DilationOne { y, x } => {
                rows.dilation = if y { 1 } else { rows.dilation };
                columns.dilation = if x { 1 } else { columns.dilation };
            }
            Self::Swapped { stride, dilation, padding } => {
                if stride {
                    std::mem::swap(&mut rows.stride, &mut columns.stride);
                }
                if dilation {
                    std::mem::swap(&mut rows.dilation, &mut columns.dilation);
                }
                if padding {
                    std::mem::swap(&mut rows.start, &mut columns.start);
                }
            }
            Self::BiasTimes(times) => made.bias_times = times,
            Self::Activation(activation) => made.activation = activation,
            Self::BiasLast => made.bias_last = true,
            Self::Unwritten(tail) => made.unwritten = Some(tail),
            Self::SplitByWidth => made.splits_by_width = true,
            Self::Skipped(skipped) => made.skipped = Some(skipped),
            Self::Overflow => made.overflows = true,
            Self::Scaled(ref scaling) => {
                made.scaling = scaling.lines.as_slice().into();
                made.fit_errors = scaling.errors.as_slice().into();
            }
            Self::OtherFilters(ref other) => {
                made.op = Op::Conv(other.conv.clone());
                made.fit_errors = other.errors.as_slice().into();
            }
        }
        made
    }
}

fn of_filters(op: &Op) -> Vec<Mistake> {
    let (height, width) = (op.geometry().y().size, op.geometry().x().size);
    let mut maps = Vec::new();
    if height * width > 1 {
        maps.push(FilterMap::Flipped);
    }
    if height > 1 && width > 1 {
        maps.extend([FilterMap::ReadAs(TRANSPOSED), FilterMap::LieAs(TRANSPOSED)]);
    }
    if let Some(conv) = op.conv() {
        let lengths: [usize; 4] = conv.weights().shape().into();
        let usual = [[0, 2, 3, 1], [2, 3, 1, 0], [1, 0, 2, 3]];
        let any = (0..256).map(|digits| [digits / 64, digits / 16 % 4, digits / 4 % 4, digits % 4]);
        // Axes of length one can lie anywhere, so many orders are the same order.
        let moving = |order: AxisOrder| {
            order.into_iter().filter(|&axis| lengths[axis] > 1).collect::<Vec<_>>()
        };
        let mut seen = vec![moving([0, 1, 2, 3]), moving(TRANSPOSED)];
        for order in
            usual.into_iter().chain(any).filter(|order| (0..4).all(|axis| order.contains(&axis)))
        {
            if !seen.contains(&moving(order)) {
                seen.push(moving(order));
                maps.extend([FilterMap::ReadAs(order), FilterMap::LieAs(order)]);
            }
        }
        maps.extend((lengths[0] * lengths[1] > 1).then_some(FilterMap::Lanes));
    }
    maps.into_iter().map(Mistake::Filters).collect()
}

fn of_input(op: &Op) -> Vec<Mistake> {
    let shape = op.geometry().input();
    let group = op.conv().map_or(shape.c, |conv| conv.weights().shape().c);
    let bgra = if shape.c == 4 { 3 } else { 1 };
    let mut maps: Vec<_> =
        [shape.c, group, bgra].into_iter().filter(|&run| run > 1).map(InputMap::Reversed).collect();
    maps.extend((shape.n > 1).then_some(InputMap::FirstImage));
    maps.extend((group < shape.c).then_some(InputMap::FirstGroup(group)));
    let runs = [shape.c].into_iter().chain((group > 1).then_some(group));
    maps.extend(runs.filter(|run| run % 4 > 0).map(InputMap::WholeQuads));

    let named =
        NAMED.iter().map(|(name, _)| Layout::known(name)).filter(|layout| !layout.has_taps());
    let mut layouts: Vec<Addressing> = Vec::new();
    for layout in named.chain([Layout::known("n, c, x, y")]) {
        for memory in [4, 2].into_iter().filter_map(|bytes| layout.bind(shape, bytes).ok()) {
            if !layouts.iter().any(|other| same_addresses(other, &memory)) {
                layouts.push(memory);
            }
        }
    }
    for lies in &layouts {
        let others = layouts.iter().filter(|read| *read != lies);
        maps.extend(others.map(|read| InputMap::Layout { lies: lies.clone(), read: read.clone() }));
    }
    maps.into_iter().map(Mistake::Input).collect()
}

fn of_windows(op: &Op) -> Vec<Mistake> {
    let (y, x) = (op.geometry().y(), op.geometry().x());
    let mut all = Vec::new();
    for side in [|_: AxisWindow| 0, |window: AxisWindow| window.pad[1] as isize] {
        all.push(Mistake::Padding { top: side(y), left: side(x) });
    }
    for (y, x) in [(true, true), (true, false), (false, true)] {
        all.extend([Mistake::StrideOne { y, x }, Mistake::DilationOne { y, x }]);
    }
    let differ = [y.stride != x.stride, y.dilation != x.dilation, y.pad[0] != x.pad[0]];
    all.extend((1..8).rev().map(|set| {
        let [stride, dilation, padding] = [0, 1, 2].map(|bit| differ[bit] && set >> bit & 1 == 1);
        Mistake::Swapped { stride, dilation, padding }
    }));
    all
}

/// Rarer starts of the window. They come last, because other faults can look like a shift.
fn of_shifts(op: &Op) -> Vec<Mistake> {
    let starts = |window: AxisWindow| {
        let [before, after, size, span] =
            [window.pad[0], window.pad[1], window.size, window.span()].map(|v| v as isize);
        let centred = [size / 2, (span - 1) / 2, span / 2];
        [before, 0, after, before - 1, before + 1, before + after, 2 * before, -before]
            .into_iter()
            .chain(centred)
    };
    let (y, x) = (op.geometry().y(), op.geometry().x());
    starts(y).flat_map(|top| starts(x).map(move |left| Mistake::Padding { top, left })).collect()
}

fn of_borders(op: &Op) -> Vec<Mistake> {
    let geometry = op.geometry();
    let (y, x) = (geometry.y().pad != [0, 0], geometry.x().pad != [0, 0]);
    let mut borders = Vec::new();
    if y || x {
        borders.extend(
            PadMode::VARIANTS.iter().copied().map(Border::Padded).chain([Border::Symmetric]),
        );
    }
    for ends in [PadMode::Zeros, PadMode::Replicate, PadMode::Circular].into_iter().filter(|_| x) {
        let memory = [1, 4, geometry.input().c].map(|lanes| Beyond::Memory { lanes, ends });
        for beyond in [Beyond::Padded(ends)].into_iter().chain(memory) {
            borders.extend(
                [Some(geometry.pad_mode()), None].map(|rows| Border::Flat { rows, beyond }),
            );
        }
    }
    borders.into_iter().map(Mistake::Border).collect()
}

fn of_finish(conv: &Conv) -> Vec<Mistake> {
    let slopes = [0.01, 0.2].map(|slope| Activation::LeakyRelu { slope });
    let rare =
        [Activation::Clip { low: -1.0, high: 1.0 }, Activation::HardSwish { a: 0.2, b: 0.5 }];
    let mut all: Vec<_> =
        Activation::ALL.into_iter().chain(slopes).chain(rare).map(Mistake::Activation).collect();
    if conv.bias().values().iter().any(|&bias| bias != 0.0) {
        let filters = conv.weights().shape();
        let loops = [4, 8, 16, 1].into_iter().flat_map(|lanes| {
            let steps = filters.c.div_ceil(lanes);
            [steps, conv.input().c.div_ceil(lanes), steps * filters.h, steps * filters.area()]
        });
        let times =
            [0].into_iter().chain(loops).chain([filters.area(), conv.groups()]).chain(2..=32);
        all.extend(times.map(Mistake::BiasTimes));
        all.extend((conv.activation != Activation::None).then_some(Mistake::BiasLast));
    }
    all
}

/// Sums that end early or start late, and split sums of which one part is kept or lost.
fn of_sums(op: &Op) -> Vec<Mistake> {
    let Some(filters) = op.conv().map(|conv| conv.weights().shape()) else { return Vec::new() };
    let count = terms(op);
    let tiles = [4, 8, 16, 32, 64, 128, 256];
    let mut all = Vec::new();
    for order in TermOrder::usual(filters) {
        let last_block = (filters.c - 1) % order.lanes + 1;
        // The last tap, row of taps and block of channels.
        let loops = [1, filters.w, filters.area()].map(|taps| taps * last_block);
        let channels = tiles.into_iter().flat_map(|tile| [filters.c % tile, tile]);
        let lost = [1]
            .into_iter()
            .chain(tiles.map(|tile| count % tile))
            .chain(loops)
            .chain(tiles)
            .chain(2..=LONGEST_SHORTFALL)
            .chain(channels.filter(|_| order.lanes == 1).map(|channels| channels * filters.area()));
        let mut ranges: Vec<_> = lost.map(|lost| (count.saturating_sub(lost), count)).collect();
        ranges.push((0, 1));
        for parts in [2, 3, 4, 8] {
            let by_channel = filters.c.div_ceil(parts) * filters.area();
            for part in [count / parts, count.div_ceil(parts), by_channel] {
                let last = (parts - 1) * part;
                ranges.extend([(part, count), (last, count), (0, last), (0, part)]);
            }
        }
        ranges.retain(|&(start, end)| start < end && end <= count && end - start < count);
        let skipped = |(start, end)| Mistake::Skipped(SkippedTerms { order, start, end, filters });
        all.extend(ranges.into_iter().map(skipped));
    }
    all
}

fn of_tails(op: &Op) -> Vec<Mistake> {
    let (output, geometry) = (op.output(), op.geometry());
    let counts = |len: usize| {
        let usual = [4, 8, 16].map(|tile| len % tile);
        usual.into_iter().chain(1..=LONGEST_TAIL).filter(move |count| (1..len).contains(count))
    };
    let whole_rows = (1..output.h.min(16)).map(|rows| rows * output.w);
    let mut tails: Vec<_> = counts(output.w).map(Tail::OfRow).collect();
    tails.extend(counts(output.area()).chain(whole_rows).map(Tail::OfMap));
    if output.n > 1 {
        tails.extend(counts(output.n * output.area()).map(Tail::OfBatch));
    }
    let of_patches = op.conv().is_none().then(|| geometry.input().c % 4 * geometry.tap_count());
    tails.extend(
        of_patches.into_iter().chain([output.c % 4]).filter(|&count| count > 0).map(Tail::Channels),
    );
    tails.into_iter().map(Mistake::Unwritten).collect()
}
