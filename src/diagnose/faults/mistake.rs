use std::sync::Arc;

use super::fault::Fault;
use crate::diagnose::fits::filters::OtherFilters;
use crate::diagnose::fits::scaling::Scaling;
use crate::diagnose::kernel::hypothesis::Hypothesis;
use crate::diagnose::kernel::integers::{Limits, Omitted};
use crate::diagnose::kernel::line::Line;
use crate::diagnose::kernel::moves::Move;
use crate::diagnose::kernel::remap::{
    AxisOrder, Border, FilterMap, InputMap, Overrun, SkippedTerms, Tail,
};
use crate::diagnose::kernel::subject::{Counted, Resize, Subject};
use crate::math::conv::Activation;

pub(super) const TRANSPOSED: AxisOrder = [0, 1, 3, 2];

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
    Overrun(Overrun),
    /// The height and width of the tiles whose taps stay inside them. `None` is the whole map.
    Seams([Option<usize>; 2]),
    InterleavedGroups,
    Moved(Move),
    /// A transposed convolution keeps the part of its result that lies so far from the right one.
    Cropped {
        down: isize,
        right: isize,
    },
    Overflow,
    Limits(Limits),
    ZeroPoints(Omitted),
    Divisor(Counted),
    MaxFromZero,
    Resize(Resize),
    BorderValue(f32),
    /// This and those below are fitted to a dump, so [`Self::all`] does not list them.
    Scaled(Arc<Scaling>),
    /// Its lines are of the input's channels.
    InputScaled(Arc<Scaling>),
    OtherFilters(Arc<OtherFilters>),
}

impl Mistake {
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
            Self::Input(InputMap::Pitch(_)) | Self::Moved(Move::Pitch(_)) => Fault::RowPitch,
            Self::Input(_) => Fault::InputLayout,
            Self::Padding { .. } => Fault::PadOffset,
            Self::Border(Border::Flat { .. }) => Fault::RowWrap,
            Self::Border(_) | Self::BorderValue(_) => Fault::PadMode,
            Self::StrideOne { .. } => Fault::StrideIgnored,
            Self::DilationOne { .. } => Fault::DilationIgnored,
            Self::Swapped { .. } => Fault::AxesSwapped,
            Self::BiasTimes(0) => Fault::BiasMissing,
            Self::BiasTimes(_) => Fault::BiasRepeated,
            Self::Activation(_) | Self::BiasLast => Fault::Activation,
            Self::Unwritten(_) => Fault::TailPixels,
            Self::SplitByWidth => Fault::Im2colNonsquare,
            Self::Skipped(_) => Fault::SumShort,
            Self::Overrun(_) => Fault::SumOverrun,
            Self::Seams(_) => Fault::TileSeam,
            Self::InterleavedGroups => Fault::GroupsInterleaved,
            Self::Moved(_) | Self::Cropped { .. } => Fault::OutputMoved,
            Self::Overflow | Self::Limits(_) => Fault::Overflow,
            Self::ZeroPoints(_) => Fault::ZeroPoint,
            Self::Divisor(_) => Fault::PoolDivisor,
            Self::MaxFromZero => Fault::PoolStart,
            Self::Resize(_) => Fault::ResizeCoordinates,
            Self::InputScaled(_) => Fault::InputScaled,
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
            Self::Overrun(overrun) => made.overrun = Some(overrun),
            Self::Seams([height, width]) => (rows.tile, columns.tile) = (height, width),
            Self::InterleavedGroups => made.interleaves_groups = true,
            Self::Moved(ref moved) => made.moved = Some(moved.clone()),
            Self::Cropped { down, right } => {
                (rows.start, columns.start) = (rows.start - down, columns.start - right);
            }
            Self::Overflow => made.overflows = true,
            Self::Limits(limits) => made.limits = Some(limits),
            Self::ZeroPoints(omitted) => omit(&mut made, omitted),
            Self::Divisor(counted) => {
                if let Subject::Average(_, own) = &mut made.subject {
                    *own = counted;
                }
            }
            Self::MaxFromZero => made.activation = Activation::Relu,
            Self::Resize(resize) => made.subject = Subject::Resize(resize),
            Self::BorderValue(value) => made.border_value = Some(value),
            Self::Scaled(ref scaling) => {
                made.scaling = scaling.after(&kernel.scaling);
                made.fit_errors = scaling.errors.as_slice().into();
            }
            Self::InputScaled(ref scaling) => {
                made.input_lines = scaling.after(&kernel.input_lines);
                made.fit_errors = scaling.errors.as_slice().into();
            }
            Self::OtherFilters(ref other) => {
                made.subject = Subject::Conv(other.conv.clone());
                made.fit_errors = other.errors.as_slice().into();
            }
        }
        made
    }
}

fn omit(kernel: &mut Hypothesis, Omitted { input, weights, output, padding }: Omitted) {
    let Some(integers) = kernel.integers.clone() else { return };
    // What the padding holds, less what is subtracted from it.
    let border = integers.input_zero * (f32::from(input) - f32::from(padding));
    kernel.border_value = Some(border).filter(|&value| value != 0.0);
    if input {
        kernel.input_lines = Arc::default();
    }
    if let Some(conv) = kernel.subject.conv().filter(|_| weights) {
        kernel.subject = Subject::Conv(integers.shifted(conv, 1.0));
    }
    if output {
        kernel.scaling = kernel.scaling.iter().map(|&line| Line { offset: 0.0, ..line }).collect();
    }
}
