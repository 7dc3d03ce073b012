use std::ops::Range;
use std::sync::Arc;

use super::integers::{Integers, Limits};
use super::line::Line;
use super::moves::Move;
use super::remap::{Border, FilterMap, InputMap, Overrun, SkippedTerms, Tail};
use super::subject::Subject;
use crate::diagnose::rounding::arithmetic::Casts;
use crate::math::conv::{Activation, AxisWindow, Conv, Direction, Geometry, PadMode};
use crate::math::op::Op;
use crate::math::tensor::{Index, Shape, Tensor};

/// How far an integer may lie from the value that it rounds. Fixed-point multipliers round twice.
pub(crate) const HALF_STEP: f64 = 0.55;

/// A [`AxisWindow`] that may start anywhere and has no end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Window {
    pub stride: usize,
    pub dilation: usize,
    pub start: isize,
    pub direction: Direction,
    /// Outputs are made in tiles of this many, which see only the input under them.
    pub tile: Option<usize>,
}

impl Window {
    /// Where tap `k` of output `at` falls, if it reads anything.
    #[inline]
    pub(crate) fn position(self, at: usize, k: usize) -> Option<isize> {
        let (reach, stride) = (self.start + (k * self.dilation) as isize, self.stride as isize);
        if self.direction == Direction::Transposed {
            let spread = at as isize - reach;
            return (spread % stride == 0).then_some(spread / stride);
        }
        let position = reach + at as isize * stride;
        let is_cut = |tile| position.div_euclid(tile as isize * stride) != (at / tile) as isize;
        (!self.tile.is_some_and(is_cut)).then_some(position)
    }

    /// Whether neighbouring outputs read neighbouring inputs.
    pub(crate) fn is_dense(self) -> bool {
        self.stride == 1 && self.tile.is_none()
    }
}

/// What a kernel, right or wrong, really computes.
///
/// Any device can run one that [`Self::is_gathered`] in three steps: gather a new input by
/// [`Self::source`], run the ordinary [`Self::layer`] on it, then add [`Self::late_bias`] and gather
/// again by [`Self::origin`]. Patches are a gather alone: [`Self::patch_sources`].
#[derive(Clone, Debug, PartialEq)]
pub struct Hypothesis {
    pub(crate) subject: Subject,
    pub(crate) integers: Option<Arc<Integers>>,
    /// Along y, then x.
    pub(crate) windows: [Window; 2],
    pub(crate) border: Border,
    /// What a tap reads where `border` gives no pixel. With none it adds nothing, and wins nothing.
    pub(crate) border_value: Option<f32>,
    pub(crate) input: InputMap,
    /// For each input channel, or empty: what is done to it first.
    pub(crate) input_lines: Arc<[Line]>,
    pub(crate) interleaves_groups: bool,
    pub(crate) filters: FilterMap,
    pub(crate) bias_times: usize,
    pub(crate) bias_last: bool,
    pub(crate) activation: Activation,
    pub(crate) unwritten: Option<Tail>,
    pub(crate) moved: Option<Move>,
    pub(crate) splits_by_width: bool,
    pub(crate) skipped: Option<SkippedTerms>,
    pub(crate) overrun: Option<Overrun>,
    /// Whether sums that pass the range of f16 come out infinite or saturated.
    pub(crate) overflows: bool,
    /// For each map, or empty: what is done to it last, and the error of what was fitted to it.
    pub(crate) scaling: Arc<[Line]>,
    pub(crate) fit_errors: Arc<[f64]>,
    pub(crate) limits: Option<Limits>,
    /// An error that any output may have, besides the rounding of its sum.
    pub(crate) slack: f64,
    pub(crate) casts: Casts,
}

impl From<Subject> for Hypothesis {
    fn from(subject: Subject) -> Self {
        let geometry = subject.geometry();
        let window = |AxisWindow { stride, dilation, pad, .. }| Window {
            stride,
            dilation,
            start: -(pad[0] as isize),
            direction: geometry.map_or(Direction::Forward, Geometry::direction),
            tile: None,
        };
        Self {
            integers: None,
            windows: geometry.map_or([AxisWindow::plain(1); 2], |it| [it.y(), it.x()]).map(window),
            border: Border::Padded(geometry.map_or(PadMode::Zeros, Geometry::pad_mode)),
            border_value: None,
            input: InputMap::Right,
            input_lines: Arc::default(),
            interleaves_groups: false,
            filters: FilterMap::Right,
            bias_times: 1,
            bias_last: false,
            activation: subject.activation(),
            unwritten: None,
            moved: None,
            splits_by_width: false,
            skipped: None,
            overrun: None,
            overflows: false,
            scaling: Arc::default(),
            fit_errors: Arc::default(),
            limits: None,
            slack: 0.0,
            casts: Casts::default(),
            subject,
        }
    }
}

impl From<&Op> for Hypothesis {
    fn from(op: &Op) -> Self {
        Subject::from(op).into()
    }
}

impl Hypothesis {
    /// The hypothesis that nothing is wrong with an [`Op`] or a [`Subject`].
    pub fn right(subject: impl Into<Subject>) -> Self {
        subject.into().into()
    }

    /// The same for a convolution of integers. Its weights and its input are as they are stored.
    pub fn of_integers(conv: &Conv, integers: Integers) -> Self {
        let mut right = Self::right(Subject::Conv(integers.shifted(conv, -1.0)));
        let centred = Line { factor: 1.0, offset: (-integers.input_zero).into() };
        right.input_lines = vec![centred; conv.input().c].into();
        if let Some(output) = &integers.output {
            let line = |&scale: &f32| Line { factor: scale.into(), offset: output.zero.into() };
            right.scaling = output.scales.iter().cycle().take(conv.output().c).map(line).collect();
            right.limits = Some(Limits { bits: 8, is_signed: output.is_signed, wraps: false });
            right.slack = HALF_STEP;
        }
        Self { integers: Some(Arc::new(integers)), ..right }
    }

    pub fn subject(&self) -> &Subject {
        &self.subject
    }

    pub(crate) fn with_casts(&self, casts: Casts) -> Self {
        Self { casts, ..self.clone() }
    }

    /// The output of map `o` whose sum, with the early bias, is `total`.
    #[inline]
    pub(crate) fn activate(&self, o: usize, total: f64) -> f64 {
        self.after_activation(o, self.activation.apply(total))
    }

    #[inline]
    pub(crate) fn after_activation(&self, o: usize, value: f64) -> f64 {
        let value = self.line(o).apply(value + f64::from(self.late_bias(o)));
        self.limits.map_or(value, |limits| limits.apply(value))
    }

    /// The sum, with the early bias, that gives `output` in map `o`, if only one does.
    pub(crate) fn total_behind(&self, o: usize, output: f32) -> Option<f64> {
        let (line, output) = (self.line(o), f64::from(output));
        let is_saturated = self.limits.is_some_and(|limits| limits.ends().contains(&output));
        let activated = (output - line.offset) / line.factor - f64::from(self.late_bias(o));
        self.activation.inverse(activated).filter(|total| total.is_finite() && !is_saturated)
    }

    #[inline]
    pub(crate) fn line(&self, o: usize) -> Line {
        Line::among(&self.scaling, o)
    }

    /// The slack, and the error of what was fitted to map `o`.
    #[inline]
    pub(crate) fn leeway(&self, o: usize) -> f64 {
        self.slack + self.fit_errors.get(o).copied().unwrap_or(0.0)
    }

    #[inline]
    pub(crate) fn skips(&self, weight: Index) -> bool {
        self.skipped.is_some_and(|skipped| skipped.covers(weight))
    }

    /// The input channels that map `o` reads.
    pub(crate) fn channels_of(&self, conv: &Conv, o: usize) -> Range<usize> {
        let count = conv.weights().shape().c;
        let first = o % conv.groups() * count;
        if self.interleaves_groups { first..first + count } else { conv.channels_of(o) }
    }

    /// Whether it differs from a forward convolution, or from patches, only in where values go.
    pub fn is_gathered(&self) -> bool {
        let is_plain = match &self.subject {
            Subject::Conv(conv) => !conv.has_residual,
            other => matches!(other, Subject::Patches(_)),
        };
        is_plain
            && self.windows.iter().all(|it| it.direction == Direction::Forward && it.tile.is_none())
            && (self.input_lines.is_empty() && self.scaling.is_empty() && self.limits.is_none())
            && (self.border_value.is_none() && self.overrun.is_none())
            && !(self.interleaves_groups || self.overflows)
    }

    /// A layer with no padding, whose input is the gathered one and whose output has the shape
    /// that was asked for. `None` unless it is a convolution that [`Self::is_gathered`].
    pub fn layer(&self) -> Option<Conv> {
        let conv = self.subject.conv().filter(|_| self.is_gathered())?;
        let (output, filters) = (conv.output(), conv.weights().shape());
        let [y, x] = [(self.windows[0], filters.h), (self.windows[1], filters.w)].map(
            |(Window { stride, dilation, .. }, size)| AxisWindow {
                stride,
                dilation,
                ..AxisWindow::plain(size)
            },
        );
        let (h, w) = ((output.h - 1) * y.stride + y.span(), (output.w - 1) * x.stride + x.span());
        let bias = (0..output.c).map(|o| self.early_bias(o)).collect();
        let layer = Geometry::new(Shape { h, w, ..conv.input() }, y, x, PadMode::Zeros)
            .and_then(|geometry| Conv::new(geometry, self.weights(conv), conv.groups()))
            .and_then(|layer| layer.with_bias(bias));
        Some(
            layer
                .expect("its sizes and steps come from a valid layer")
                .with_activation(self.activation),
        )
    }

    /// The real input that lies at `at` in the input of [`Self::layer`], or `None` for a zero.
    pub fn source(&self, at: Index) -> Option<Index> {
        let ([y, x], shape) = (self.windows, self.subject.input());
        let (y, x) = (y.start + at.y as isize, x.start + at.x as isize);
        self.input.source(shape, self.border.source(shape, at.n, at.c, y, x)?)
    }

    /// What is added to map `o` after the activation.
    #[inline]
    pub fn late_bias(&self, o: usize) -> f32 {
        if self.bias_last { self.bias(o) } else { 0.0 }
    }

    /// The result that ends up at `at` of the output, or `None` where nothing is written.
    #[inline]
    pub fn origin(&self, at: Index) -> Option<Index> {
        if self.unwritten.is_some_and(|tail| tail.covers(self.subject.output(), at)) {
            return None;
        }
        self.moved.as_ref().map_or(Some(at), |moved| moved.source(self.subject.output(), at))
    }

    /// Every input that is copied to the result `at` of patches, with `None` for a zero. An element
    /// that nothing is copied to has no entry; one with several is a race.
    pub fn patch_sources(&self, at: Index) -> impl Iterator<Item = Option<Index>> {
        let geometry = self.subject.geometry().expect("patches have a window");
        let (filter, channels) =
            (Shape::new(1, 1, geometry.y().size, geometry.x().size), geometry.input().c);
        let (taps, output) = (filter.area(), geometry.patches());
        let (c, tap) = (at.c / taps, at.c % taps);
        let candidates = if self.splits_by_width { filter.w } else { 1 };
        (0..candidates).flat_map(move |ky| {
            // With ky below KW and kx below KH, ky·KW + kx can run on into later patches.
            let spills = if self.splits_by_width { filter.w / filter.h + 1 } else { 1 };
            (0..spills).filter_map(move |spill| {
                if !self.splits_by_width {
                    let tap = self.filters.source(filter, filter.index(tap))?;
                    return Some(self.tap_source(at, c, tap.y, tap.x));
                }
                let kx =
                    (tap + spill * taps).checked_sub(ky * filter.w).filter(|&kx| kx < filter.h)?;
                let patch = (((at.n * output.h + at.y) * output.w + at.x) * channels + c)
                    .checked_sub(spill)?;
                let writer = Shape { c: 1, ..output }.index(patch / channels);
                Some(self.tap_source(writer, patch % channels, ky, kx))
            })
        })
    }

    /// Where tap (ky, kx) of the output pixel `at` falls, if it reads anything.
    pub(crate) fn tap_position(&self, at: Index, ky: usize, kx: usize) -> Option<(isize, isize)> {
        let [y, x] = self.windows;
        y.position(at.y, ky).zip(x.position(at.x, kx))
    }

    /// The input that this tap reads in channel `c`.
    pub(crate) fn tap_source(&self, at: Index, c: usize, ky: usize, kx: usize) -> Option<Index> {
        let (shape, (y, x)) = (self.subject.input(), self.tap_position(at, ky, kx)?);
        self.input.source(shape, self.border.source(shape, at.n, c, y, x)?)
    }

    /// What the kernel gets when it means to read `at` of `input`.
    pub(crate) fn read(&self, input: &Tensor, at: Index) -> f32 {
        let value = self.input.source(input.shape(), at).map_or(0.0, |source| input[source]);
        self.input_lines.get(at.c).map_or(value, |line| line.apply(value.into()) as f32)
    }

    pub(crate) fn reads_as_it_lies(&self) -> bool {
        self.input == InputMap::Right && self.input_lines.is_empty()
    }

    pub(crate) fn weight(&self, conv: &Conv, at: Index) -> f32 {
        let weights = conv.weights();
        self.filters.source(weights.shape(), at).map_or(0.0, |source| weights[source])
    }

    pub(crate) fn weights(&self, conv: &Conv) -> Tensor {
        if self.filters == FilterMap::Right && self.skipped.is_none() {
            return Tensor::clone(conv.weights()).map(|weight| self.casts.weights.apply(weight));
        }
        let applied = |at| self.casts.weights.apply(self.weight(conv, at));
        Tensor::from_fn(conv.weights().shape(), |at| if self.skips(at) { 0.0 } else { applied(at) })
    }

    #[inline]
    pub(crate) fn early_bias(&self, o: usize) -> f32 {
        if self.bias_last { 0.0 } else { self.bias(o) }
    }

    #[inline]
    fn bias(&self, o: usize) -> f32 {
        let bias = self.subject.conv().map_or(0.0, |conv| conv.bias().values()[o]);
        self.casts.bias.apply(bias) * self.bias_times as f32
    }
}
