//! Mistakes as what a kernel does.

use std::fmt;

use super::fault::Fault;
use super::mistake::Mistake;
use crate::base::wording::{all_of, counted};
use crate::diagnose::kernel::integers::{Limits, Omitted};
use crate::diagnose::kernel::moves::{Move, Pitch, Vacated};
use crate::diagnose::kernel::remap::{
    AxisOrder, Border, FilterMap, InputMap, Overrun, SkippedTerms, Tail,
};
use crate::diagnose::kernel::subject::{Counted, Resize};
use crate::diagnose::kernel::summation::TermOrder;
use crate::diagnose::numbers::number;
use crate::math::conv::{Activation, PadMode};
use crate::math::op::Interpolation;
use crate::math::tensor::Shape;

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let letters = |order: AxisOrder| order.map(|axis| ["O", "I", "H", "W"][axis]).concat();
        let along = |y, x| match (y, x) {
            (true, false) => " along y",
            (false, true) => " along x",
            _ => "",
        };
        let last = |count: usize, noun: &str| {
            if count == 1 { noun.to_owned() } else { counted(count, noun) }
        };
        match *self {
            Self::Filters(FilterMap::Right) | Self::Input(InputMap::Right) => {
                f.write_str("does nothing wrong")
            }
            Self::Filters(FilterMap::Flipped) => f.write_str("rotates each filter by 180°"),
            Self::Filters(_) if self.fault() == Fault::WeightsTransposed => {
                f.write_str("exchanges ky and kx")
            }
            Self::Filters(FilterMap::ReadAs(order)) => {
                write!(f, "reads the OIHW weights as {}", letters(order))
            }
            Self::Filters(FilterMap::LieAs(order)) => {
                write!(f, "gets its weights as {} and reads them as OIHW", letters(order))
            }
            Self::Filters(FilterMap::Lanes) => {
                f.write_str("exchanges input and output lanes in each 4×4 block of weights")
            }
            Self::Input(InputMap::Reversed(run)) => {
                write!(f, "reads input channels 0–{} backwards", run - 1)
            }
            Self::Input(InputMap::Layout { ref lies, ref read }) => {
                write!(
                    f,
                    "reads its input as '{}' when it lies as '{}'",
                    read.layout(),
                    lies.layout()
                )
            }
            Self::Input(InputMap::FirstImage) => {
                f.write_str("reads the first image for every image")
            }
            Self::Input(InputMap::FirstGroup(_)) => {
                f.write_str("reads the first group's channels for every group")
            }
            Self::Input(InputMap::WholeQuads(run)) => {
                write!(f, "drops the last {} of {run}", last(run % 4, "input channel"))
            }
            Self::Padding { top: 0, left: 0 } => {
                f.write_str("ignores the padding at the top and left")
            }
            Self::Padding { top, left } => write!(
                f,
                "places its window as if padded by {top} at the top and {left} at the left"
            ),
            Self::Border(Border::Padded(PadMode::Zeros)) => {
                f.write_str("fills the border with zeros")
            }
            Self::Border(Border::Padded(mode)) => write!(f, "fills the border in {mode} mode"),
            Self::Border(Border::Symmetric) => {
                f.write_str("fills the border with a mirror that repeats the edge")
            }
            Self::Border(Border::Flat { .. }) => {
                f.write_str("reads the neighbouring row where x is out of bounds")
            }
            Self::StrideOne { y, x } => write!(f, "uses stride 1{}", along(y, x)),
            Self::DilationOne { y, x } => write!(f, "uses dilation 1{}", along(y, x)),
            Self::Swapped { stride, dilation, padding } => {
                let named = [(stride, "stride"), (dilation, "dilation"), (padding, "padding")];
                let names: Vec<_> = named
                    .into_iter()
                    .filter_map(|(swapped, name)| swapped.then_some(name))
                    .collect();
                write!(f, "exchanges height and width in its {}", names.join(" and "))
            }
            Self::BiasTimes(0) => f.write_str("adds no bias"),
            Self::BiasTimes(times) => write!(f, "adds the bias {times} times"),
            Self::Activation(Activation::None) => f.write_str("applies no activation"),
            Self::Activation(activation) => write!(f, "applies {activation}"),
            Self::BiasLast => f.write_str("applies the activation before the bias"),
            Self::Unwritten(Tail::OfRow(count)) => {
                write!(f, "never writes the last {} of each row", last(count, "pixel"))
            }
            Self::Unwritten(Tail::OfMap(count)) => {
                write!(f, "never writes the last {} of each map", last(count, "pixel"))
            }
            Self::Unwritten(Tail::OfBatch(count)) => {
                write!(f, "never writes the last {} of the batch", last(count, "pixel"))
            }
            Self::Unwritten(Tail::Channels(count)) => {
                write!(f, "never writes the last {}", last(count, "output channel"))
            }
            Self::SplitByWidth => f.write_str("splits a tap's number with KW where KH belongs"),
            Self::Skipped(SkippedTerms { order, start, end, filters }) => {
                let count = filters.c * filters.area();
                let which = if start == 0 { "first" } else { "last" };
                write!(
                    f,
                    "leaves out the {which} {} of each sum of {count}",
                    last(end - start, "term")
                )?;
                if end - start == 1 { Ok(()) } else { in_order(f, order, filters) }
            }
            Self::Overrun(Overrun { order, extra, filters, into_next_image }) => {
                let count = filters.c * filters.area();
                let next = if into_next_image { "image" } else { "pixel" };
                write!(f, "sums {} terms for {count}", count + extra)?;
                in_order(f, order, filters)?;
                write!(f, ", reading on into the next filter and the next {next},")
            }
            Self::Seams(tile) => {
                let tile = match tile {
                    [Some(height), Some(width)] => format!("{height}×{width} outputs"),
                    [Some(height), None] => counted(height, "row"),
                    [None, width] => counted(width.unwrap_or(0), "column"),
                };
                write!(f, "reads nothing outside its own tile of {tile}")
            }
            Self::Unwritten(Tail::OfBoth { rows, columns }) => {
                let (rows, columns) = (last(rows, "row"), last(columns, "column"));
                write!(f, "never writes the last {rows} and the last {columns} of each map")
            }
            Self::Input(InputMap::Pitch(pitch)) => write!(f, "has input rows that {pitch}"),
            Self::InterleavedGroups => f.write_str("gives output o the channels of group o % G"),
            Self::Moved(ref moved) => moved.fmt(f),
            Self::Cropped { down, right } => shifted(f, down, right),
            Self::Overflow => f.write_str("overflows the range of f16"),
            Self::Limits(Limits { bits, is_signed, wraps }) => {
                let verb = if wraps { "wraps around" } else { "saturates" };
                write!(f, "{verb} at the ends of {}{bits}", if is_signed { "i" } else { "u" })
            }
            Self::ZeroPoints(Omitted { input, weights, output, padding }) => {
                let named = [(input, "input"), (weights, "weights"), (output, "output")];
                let named = named.into_iter().filter_map(|(is_out, name)| is_out.then_some(name));
                let named = Some(all_of(named)).filter(|names| !names.is_empty());
                let omits = named.map(|names| format!("leaves out the zero point of the {names}"));
                let pads = padding.then(|| "pads with 0 in place of the zero point".to_owned());
                f.write_str(&all_of(omits.into_iter().chain(pads)))
            }
            Self::Divisor(Counted::NONE) => f.write_str("leaves the padding out of its divisor"),
            Self::Divisor(Counted([[top, bottom], [left, right]])) => write!(
                f,
                "counts padding in its divisor (top {top}, left {left}, bottom {bottom}, right {right})"
            ),
            Self::MaxFromZero => f.write_str("starts each maximum from 0"),
            Self::Resize(Resize { stretches: [y, x], interpolation, .. }) => {
                match interpolation {
                    Interpolation::Nearest(rule) => write!(f, "takes the nearest pixel ({rule})"),
                    Interpolation::Linear => f.write_str("interpolates linearly"),
                    Interpolation::Cubic { a, .. } => {
                        write!(f, "interpolates by a cubic (a = {a})")
                    }
                }?;
                let [down, across] = [y, x].map(|stretch| number(stretch.scale as f32));
                write!(f, " at {} coordinates with scales of {down}×{across}", y.coordinates)
            }
            Self::BorderValue(value) => write!(f, "fills the border with {}", number(value)),
            Self::Scaled(ref scaling) => scaling.describe(f, "output", "map"),
            Self::InputScaled(ref scaling) => scaling.describe(f, "input", "input channel"),
            Self::OtherFilters(ref other) => other.fmt(f),
        }
    }
}

fn in_order(f: &mut fmt::Formatter, order: TermOrder, filters: Shape) -> fmt::Result {
    match order.lanes {
        _ if TermOrder::usual(filters).len() == 1 => Ok(()),
        1 => f.write_str(" in the order (c, ky, kx)"),
        lanes if lanes == filters.c => f.write_str(" in the order (ky, kx, c)"),
        lanes => write!(f, " in the order (c/{lanes}, ky, kx, c%{lanes})"),
    }
}

fn shifted(f: &mut fmt::Formatter, down: isize, right: isize) -> fmt::Result {
    let plus = |axis: &str, by: isize| match by {
        0 => axis.to_owned(),
        ..0 => format!("{axis} - {}", -by),
        _ => format!("{axis} + {by}"),
    };
    let (y, x) = (plus("y", down), plus("x", right));
    write!(
        f,
        "shifts its maps by ({down}, {right}), so that (y, x) holds what belongs at ({y}, {x}),"
    )
}

impl fmt::Display for Move {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const SHOWN: usize = 3;
        match *self {
            Self::Shift { down, right, vacated } => {
                shifted(f, down, right)?;
                f.write_str(match vacated {
                    Vacated::Unwritten => " and leaves the edge unwritten",
                    Vacated::Wrapped => " and wraps around",
                    Vacated::Edge => " and repeats the edge",
                })
            }
            Self::Flip { y: true, x: true } => f.write_str("turns its maps by 180°"),
            Self::Flip { y: true, .. } => f.write_str("writes its maps upside down"),
            Self::Flip { .. } => f.write_str("mirrors its maps from left to right"),
            Self::Transposed => f.write_str("writes its maps column by column"),
            Self::Maps(ref maps) => {
                let moved = maps.iter().enumerate().filter(|&(at, &from)| at != from);
                let moved: Vec<_> = moved.map(|(at, from)| format!("{at} holds {from}")).collect();
                let more = if moved.len() > SHOWN { "; …" } else { "" };
                let shown = moved[..moved.len().min(SHOWN)].join("; ");
                write!(f, "writes {} maps in another order (map {shown}{more})", moved.len())
            }
            Self::Pitch(pitch) => write!(f, "has output rows that {pitch}"),
        }
    }
}

impl fmt::Display for Pitch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "lie {} values apart and are read {} apart", self.lies, self.read)
    }
}
