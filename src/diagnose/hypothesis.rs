use std::sync::Arc;

use super::arithmetic::Casts;
use super::remap::{Border, FilterMap, InputMap, SkippedTerms, Tail};
use super::scaling::Line;
use crate::math::conv::{Activation, AxisWindow, Conv, Geometry, PadMode};
use crate::math::op::Op;
use crate::math::tensor::{Index, Shape, Tensor};

/// The number of inputs that make one output.
pub(super) fn terms(op: &Op) -> usize {
    op.conv().map_or(1, |conv| conv.weights().shape().c * conv.geometry().tap_count())
}

/// A [`AxisWindow`] that may start anywhere and has no end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Window {
    pub stride: usize,
    pub dilation: usize,
    pub start: isize,
}

impl Window {
    pub(super) fn position(self, at: usize, k: usize) -> isize {
        self.start + (at * self.stride + k * self.dilation) as isize
    }
}

/// What a kernel, right or wrong, really computes.
///
/// Any device can run one in three steps: gather a new input by [`Self::source`], run the
/// ordinary [`Self::layer`] on it, then add [`Self::late_bias`] and keep what
/// [`Self::writes`] allows. Patches are a gather alone: [`Self::patch_sources`]. Those steps leave
/// out overflow and a scaled output.
#[derive(Clone, Debug, PartialEq)]
pub struct Hypothesis {
    pub(super) op: Op,
    /// Along y, then x.
    pub(super) windows: [Window; 2],
    pub(super) border: Border,
    pub(super) input: InputMap,
    pub(super) filters: FilterMap,
    pub(super) bias_times: usize,
    pub(super) bias_last: bool,
    pub(super) activation: Activation,
    pub(super) unwritten: Option<Tail>,
    pub(super) splits_by_width: bool,
    pub(super) skipped: Option<SkippedTerms>,
    /// Whether sums that pass the range of f16 come out infinite or saturated.
    pub(super) overflows: bool,
    /// For each map, or empty: what is done to it last, and the error of what was fitted to it.
    pub(super) scaling: Arc<[Line]>,
    pub(super) fit_errors: Arc<[f64]>,
    pub(super) casts: Casts,
}

impl Hypothesis {
    /// The hypothesis that nothing is wrong with a forward convolution or patches.
    pub fn right(op: &Op) -> Self {
        let geometry = op.geometry();
        let window = |AxisWindow { stride, dilation, pad, .. }| Window {
            stride,
            dilation,
            start: -(pad[0] as isize),
        };
        Self {
            op: op.clone(),
            windows: [geometry.y(), geometry.x()].map(window),
            border: Border::Padded(geometry.pad_mode()),
            input: InputMap::Right,
            filters: FilterMap::Right,
            bias_times: 1,
            bias_last: false,
            activation: op.conv().map_or(Activation::None, |conv| conv.activation),
            unwritten: None,
            splits_by_width: false,
            skipped: None,
            overflows: false,
            scaling: Arc::default(),
            fit_errors: Arc::default(),
            casts: Casts::default(),
        }
    }

    pub(super) fn with_casts(&self, casts: Casts) -> Self {
        Self { casts, ..self.clone() }
    }

    /// Patches count as a convolution with one weight.
    pub(super) fn filter_shape(&self) -> Shape {
        self.op.conv().map_or(Shape::new(1, 1, 1, 1), |conv| conv.weights().shape())
    }

    /// The output of map `o` whose sum, with the early bias, is `total`.
    pub(super) fn activate(&self, o: usize, total: f64) -> f64 {
        self.after_activation(o, self.activation.apply(total))
    }

    pub(super) fn after_activation(&self, o: usize, value: f64) -> f64 {
        self.line(o).apply(value + f64::from(self.late_bias(o)))
    }

    pub(super) fn line(&self, o: usize) -> Line {
        self.scaling.get(o).copied().unwrap_or(Line::IDENTITY)
    }

    pub(super) fn fit_error(&self, o: usize) -> f64 {
        self.fit_errors.get(o).copied().unwrap_or(0.0)
    }

    pub(super) fn skips(&self, weight: Index) -> bool {
        self.skipped.is_some_and(|skipped| skipped.covers(weight))
    }

    /// A layer with no padding, whose input is the gathered one and whose output has the shape
    /// that was asked for. `None` for patches.
    pub fn layer(&self) -> Option<Conv> {
        let conv = self.op.conv()?;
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
        let [y, x] = self.windows;
        self.source_under(at.n, at.c, y.start + at.y as isize, x.start + at.x as isize)
    }

    /// What is added to map `o` after the activation.
    pub fn late_bias(&self, o: usize) -> f32 {
        if self.bias_last { self.bias(o) } else { 0.0 }
    }

    pub fn writes(&self, at: Index) -> bool {
        !self.unwritten.is_some_and(|tail| tail.covers(self.op.output(), at))
    }

    /// Every input that is copied to `at` of the patches, with `None` for a zero. An unwritten
    /// element has no entry; one with several is a race.
    pub fn patch_sources(&self, at: Index) -> impl Iterator<Item = Option<Index>> {
        let geometry = self.op.geometry();
        let (filter, channels) =
            (Shape::new(1, 1, geometry.y().size, geometry.x().size), geometry.input().c);
        let (taps, output) = (filter.area(), geometry.patches());
        let (c, tap) = (at.c / taps, at.c % taps);
        let candidates = if self.splits_by_width { filter.w } else { 1 };
        (0..candidates).filter(move |_| self.writes(at)).flat_map(move |ky| {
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

    /// The input that tap (ky, kx) of the output pixel `at` reads in channel `c`.
    pub(super) fn tap_source(&self, at: Index, c: usize, ky: usize, kx: usize) -> Option<Index> {
        let [y, x] = self.windows;
        self.source_under(at.n, c, y.position(at.y, ky), x.position(at.x, kx))
    }

    fn source_under(&self, n: usize, c: usize, y: isize, x: isize) -> Option<Index> {
        let shape = self.op.geometry().input();
        self.input.source(shape, self.border.source(shape, n, c, y, x)?)
    }

    pub(super) fn weight(&self, conv: &Conv, at: Index) -> f32 {
        let weights = conv.weights();
        self.filters.source(weights.shape(), at).map_or(0.0, |source| weights[source])
    }

    pub(super) fn weights(&self, conv: &Conv) -> Tensor {
        let applied = |at| self.casts.weights.apply(self.weight(conv, at));
        Tensor::from_fn(conv.weights().shape(), |at| if self.skips(at) { 0.0 } else { applied(at) })
    }

    pub(super) fn early_bias(&self, o: usize) -> f32 {
        if self.bias_last { 0.0 } else { self.bias(o) }
    }

    fn bias(&self, o: usize) -> f32 {
        let bias = self.op.conv().map_or(0.0, |conv| conv.bias().values()[o]);
        self.casts.bias.apply(bias) * self.bias_times as f32
    }
}
