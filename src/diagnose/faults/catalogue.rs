//! Lists the mistakes that a layer leaves room for.

use strum::VariantArray;

use super::fault::Fault;
use super::mistake::{Mistake, TRANSPOSED};
use crate::diagnose::dump::reading::same_addresses;
use crate::diagnose::kernel::hypothesis::Hypothesis;
use crate::diagnose::kernel::integers::{Limits, Omitted};
use crate::diagnose::kernel::moves::{Move, Pitch};
use crate::diagnose::kernel::remap::{
    AxisOrder, Beyond, Border, FilterMap, InputMap, Overrun, SkippedTerms, Tail,
};
use crate::diagnose::kernel::subject::{Counted, Resize, Subject};
use crate::diagnose::kernel::summation::TermOrder;
use crate::math::conv::{Activation, AxisWindow, Conv, Direction, Geometry, PadMode};
use crate::math::layout::{Addressing, Layout, NAMED};
use crate::math::op::{Coordinates, GlueKind, Interpolation, Nearest, Reduction};
use crate::math::statistics::are_whole;
use crate::math::tensor::Shape;

/// The longest tail that is tried: one pixel short of the largest usual tile.
const LONGEST_TAIL: usize = 63;
/// Up to this many last terms, any number of them may be missing from a sum.
const LONGEST_SHORTFALL: usize = 16;
/// The usual sides of a tile of pixels, the likeliest first.
const TILES: [usize; 6] = [8, 16, 4, 32, 2, 64];
/// The usual lengths of a tile of terms, and of what rows are aligned to.
const RUNS: [usize; 7] = [4, 8, 16, 32, 64, 128, 256];

impl Mistake {
    /// Every mistake that is tried on a layer. Those of one fault come likeliest first.
    pub fn all(right: impl Into<Hypothesis>) -> Vec<Self> {
        let right = right.into();
        let subject = &right.subject;
        let (conv, window) = (subject.conv(), subject.geometry());
        let forward = window.filter(|it| it.direction() == Direction::Forward);
        let mut all = of_filters(subject);
        all.extend(of_input(subject));
        all.extend(window.into_iter().flat_map(of_windows));
        all.extend(forward.into_iter().flat_map(of_borders));
        all.extend(of_finish(subject));
        all.extend(of_tails(subject));
        all.extend(of_kind(subject));
        all.extend(window.into_iter().flat_map(of_shifts));
        all.extend(conv.into_iter().flat_map(of_sums));
        all.extend(conv.filter(|_| forward.is_some()).into_iter().flat_map(of_overruns));
        all.extend(forward.into_iter().flat_map(of_seams));
        all.extend(of_pitches(subject));
        let has_runs = |conv: &&Conv| 1 < conv.groups() && conv.groups() < conv.output().c;
        all.extend(conv.filter(has_runs).map(|_| Self::InterleavedGroups));
        all.extend(of_moves(subject.output()));
        all.push(Self::Overflow);
        all.extend(of_integers(&right));
        let mut distinct = Vec::new();
        for mistake in all {
            if !distinct.contains(&mistake) && mistake.made_in(&right) != right {
                distinct.push(mistake);
            }
        }
        distinct
    }

    /// The likeliest way to have `fault`, if the layer leaves room for it.
    pub fn typical(fault: Fault, right: impl Into<Hypothesis>) -> Option<Self> {
        Self::all(right).into_iter().find(|mistake| mistake.fault() == fault)
    }
}

fn of_filters(subject: &Subject) -> Vec<Mistake> {
    let has_taps = matches!(subject, Subject::Conv(_) | Subject::Patches(_));
    let Some(geometry) = subject.geometry().filter(|_| has_taps) else { return Vec::new() };
    let (height, width) = (geometry.y().size, geometry.x().size);
    let mut maps = Vec::new();
    if height * width > 1 {
        maps.push(FilterMap::Flipped);
    }
    if height > 1 && width > 1 {
        maps.extend([FilterMap::ReadAs(TRANSPOSED), FilterMap::LieAs(TRANSPOSED)]);
    }
    if let Some(conv) = subject.conv() {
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

fn of_input(subject: &Subject) -> Vec<Mistake> {
    if matches!(subject, Subject::Glue(_)) {
        return Vec::new();
    }
    let shape = subject.input();
    let group = subject.conv().map_or(shape.c, |conv| conv.weights().shape().c);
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

fn of_windows(geometry: &Geometry) -> Vec<Mistake> {
    let (y, x) = (geometry.y(), geometry.x());
    let mut all = Vec::new();
    for side in [|_: AxisWindow| 0, |window: AxisWindow| window.pad[1] as isize] {
        all.push(padded_by(geometry, side(y), side(x)));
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

/// The padding of a transposed convolution crops its output, so another padding only moves that.
fn padded_by(geometry: &Geometry, top: isize, left: isize) -> Mistake {
    let [y, x] = [geometry.y(), geometry.x()].map(|window| window.pad[0] as isize);
    match geometry.direction() {
        Direction::Forward => Mistake::Padding { top, left },
        Direction::Transposed => Mistake::Cropped { down: top - y, right: left - x },
    }
}

/// Rarer starts of the window. They come last, because other faults can look like a shift.
fn of_shifts(geometry: &Geometry) -> Vec<Mistake> {
    let starts = |window: AxisWindow| {
        let [before, after, size, span] =
            [window.pad[0], window.pad[1], window.size, window.span()].map(|v| v as isize);
        let centred = [size / 2, (span - 1) / 2, span / 2];
        [before, 0, after, before - 1, before + 1, before + after, 2 * before, -before]
            .into_iter()
            .chain(centred)
    };
    let (y, x) = (geometry.y(), geometry.x());
    starts(y).flat_map(|top| starts(x).map(move |left| padded_by(geometry, top, left))).collect()
}

fn of_borders(geometry: &Geometry) -> Vec<Mistake> {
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

fn of_finish(subject: &Subject) -> Vec<Mistake> {
    if !subject.takes_activation() {
        return Vec::new();
    }
    let slopes = [0.01, 0.2].map(|slope| Activation::LeakyRelu { slope });
    let rare =
        [Activation::Clip { low: -1.0, high: 1.0 }, Activation::HardSwish { a: 0.2, b: 0.5 }];
    let mut all: Vec<_> =
        Activation::ALL.into_iter().chain(slopes).chain(rare).map(Mistake::Activation).collect();
    if let Some(conv) = subject.conv()
        && conv.bias().values().iter().any(|&bias| bias != 0.0)
    {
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
fn of_sums(conv: &Conv) -> Vec<Mistake> {
    let filters = conv.weights().shape();
    let count = filters.c * filters.area();
    let mut all = Vec::new();
    for order in TermOrder::usual(filters) {
        let last_block = (filters.c - 1) % order.lanes + 1;
        // The last tap, row of taps and block of channels.
        let loops = [1, filters.w, filters.area()].map(|taps| taps * last_block);
        let channels = RUNS.into_iter().flat_map(|tile| [filters.c % tile, tile]);
        let lost = [1]
            .into_iter()
            .chain(RUNS.map(|tile| count % tile))
            .chain(loops)
            .chain(RUNS)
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

fn of_tails(subject: &Subject) -> Vec<Mistake> {
    let output = subject.output();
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
    let left_over = |len: usize| {
        TILES.map(|tile| len % tile).into_iter().filter(move |it| (1..len).contains(it))
    };
    for rows in left_over(output.h) {
        tails.extend(left_over(output.w).map(|columns| Tail::OfBoth { rows, columns }));
    }
    let of_patches = subject.patch_taps().map(|taps| subject.input().c % 4 * taps);
    tails.extend(
        of_patches.into_iter().chain([output.c % 4]).filter(|&count| count > 0).map(Tail::Channels),
    );
    tails.into_iter().map(Mistake::Unwritten).collect()
}

/// The mistakes that only one kind of layer can have.
fn of_kind(subject: &Subject) -> Vec<Mistake> {
    match subject {
        Subject::Conv(_) => Vec::new(),
        Subject::Patches(geometry) => {
            let (height, width) = (geometry.y().size, geometry.x().size);
            Vec::from_iter((height > 1 && height != width).then_some(Mistake::SplitByWidth))
        }
        Subject::Max(_) => vec![Mistake::MaxFromZero, Mistake::BorderValue(0.0)],
        Subject::Average(geometry, _) => Counted::every(geometry).map(Mistake::Divisor).collect(),
        Subject::Resize(resize) => of_resize(resize),
        Subject::Glue(op) => match op.glue() {
            Some(GlueKind::Reduce(it)) if it.reduction == Reduction::Max => {
                vec![Mistake::MaxFromZero]
            }
            _ => Vec::new(),
        },
    }
}

fn of_resize(right: &Resize) -> Vec<Mistake> {
    let [y, x] = right.stretches;
    let mut interpolations = vec![right.interpolation];
    if matches!(right.interpolation, Interpolation::Nearest(_)) {
        interpolations.extend(Nearest::VARIANTS.iter().copied().map(Interpolation::Nearest));
    }
    let mut all = Vec::new();
    for scales in [Some([y.scale, x.scale]), None] {
        for &coordinates in [y.coordinates].iter().chain(Coordinates::VARIANTS) {
            let resize = |&it| Resize::new(right.input, [y.to, x.to], scales, (it, coordinates));
            all.extend(interpolations.iter().map(resize).map(Mistake::Resize));
        }
    }
    all
}

/// Sums that run on to the end of a tile of terms, or by one term.
fn of_overruns(conv: &Conv) -> Vec<Mistake> {
    let (filters, mut all) = (conv.weights().shape(), Vec::new());
    let count = filters.c * filters.area();
    let extras = RUNS.map(|run| count.next_multiple_of(run) - count).into_iter().chain([1]);
    for extra in extras.filter(|&extra| extra > 0 && conv.groups() == 1 && filters.n > 1) {
        let way = |order, into_next_image| Overrun { order, extra, filters, into_next_image };
        all.extend(TermOrder::usual(filters).into_iter().map(|order| way(order, false)));
        all.extend((conv.input().n > 1).then(|| way(TermOrder { lanes: 1 }, true)));
    }
    all.into_iter().map(Mistake::Overrun).collect()
}

/// Square tiles first, then bands, then the others.
fn of_seams(geometry: &Geometry) -> Vec<Mistake> {
    let output = geometry.output(1);
    let cuts = |window: AxisWindow, len: usize, tile: usize| {
        (tile < len && (window.pad[0] > 0 || window.span() > window.stride)).then_some(tile)
    };
    let bands = TILES.into_iter().flat_map(|tile| [[usize::MAX, tile], [tile, usize::MAX]]);
    let oblong = TILES.into_iter().flat_map(|height| TILES.map(|width| [height, width]));
    let tiles = TILES.map(|tile| [tile; 2]).into_iter().chain(bands).chain(oblong);
    let seams = |[height, width]: [usize; 2]| {
        Mistake::Seams([cuts(geometry.y(), output.h, height), cuts(geometry.x(), output.w, width)])
    };
    tiles.map(seams).collect()
}

fn of_pitches(subject: &Subject) -> Vec<Mistake> {
    // `others` are widths that may be taken for the tensor's own.
    let pitches = |shape: Shape, others: &[usize]| {
        let mut all = Vec::new();
        for lanes in [1, shape.c, 4].into_iter().filter(|_| shape.h > 2) {
            let row = shape.w * lanes;
            let aligned = RUNS
                .into_iter()
                .flat_map(|run| [row.next_multiple_of(run), shape.w.next_multiple_of(run) * lanes]);
            let mistaken = others.iter().map(|width| width * lanes);
            // With a far larger pitch, next to nothing of the tensor is left to see.
            for other in aligned.chain(mistaken).filter(|&it| it != row && it <= 8 * row) {
                let pitch = |lies, read, keeps_planes| Pitch { lanes, lies, read, keeps_planes };
                all.extend((other > row).then(|| pitch(other, row, false)));
                all.extend([pitch(row, other, false), pitch(row, other, true)]);
            }
        }
        all
    };
    let (input, output) = (subject.input(), subject.output());
    let padded = subject.geometry().map_or(input.w, |it| input.w + it.x().pad[0] + it.x().pad[1]);
    let mut read = pitches(input, &[input.h, output.w, padded, input.w + 1]);
    read.retain(|_| !matches!(subject, Subject::Glue(_)));
    // In rows of a few pixels, gaps and tails look alike.
    let written = pitches(output, &[output.h, input.w]).into_iter().filter(|_| output.w >= 4);
    let read = read.into_iter().map(|pitch| Mistake::Input(InputMap::Pitch(pitch)));
    read.chain(written.map(|pitch| Mistake::Moved(Move::Pitch(pitch)))).collect()
}

/// Shifts and orders of the maps are too many to list, and are fitted.
fn of_moves(output: Shape) -> Vec<Mistake> {
    let (tall, wide) = (output.h > 1, output.w > 1);
    let flips = [(tall, false), (false, wide), (tall, wide)].into_iter().filter(|&(y, x)| y || x);
    let moves = flips.map(|(y, x)| Move::Flip { y, x });
    moves.chain((tall && wide).then_some(Move::Transposed)).map(Mistake::Moved).collect()
}

fn of_integers(right: &Hypothesis) -> Vec<Mistake> {
    let mut all = Vec::new();
    if let Some(limits) = right.limits {
        all.push(Mistake::Limits(Limits { wraps: true, ..limits }));
    } else if right.subject.conv().is_some_and(|conv| are_whole(conv.weights().values())) {
        let narrow = [(16, true, true), (16, true, false), (8, true, true), (8, false, true)];
        let limits = narrow.map(|(bits, is_signed, wraps)| Limits { bits, is_signed, wraps });
        all.extend(limits.map(Mistake::Limits));
    }
    let Some(integers) = &right.integers else { return all };
    let has = [
        integers.input_zero != 0.0,
        integers.input_zero != 0.0,
        integers.weight_zeros.iter().any(|&zero| zero != 0.0),
        integers.output.as_ref().is_some_and(|output| output.zero != 0.0),
    ];
    all.extend((1..16).map(|set| {
        let [padding, input, weights, output] = [0, 1, 2, 3].map(|i| has[i] && set >> i & 1 == 1);
        Mistake::ZeroPoints(Omitted { input, weights, output, padding })
    }));
    all
}
