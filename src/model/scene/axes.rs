//! Settles the axes of an input and its weights from all that is known together.
//! `docs/sources.md` gives the rules.

use super::{Given, Kind, Layer, Scene, Weights, WeightsError};
use crate::diagnose::Dump;
use crate::math::conv::Padding;
use crate::math::layout::Layout;
use crate::math::tensor::{Array, Shape};
use crate::model::import::Model;
use crate::source::{Axes, FileError, Source, SourceError, WeightsAxes};

/// The largest side of an everyday filter.
const USUAL_TAPS: usize = 11;
/// The fewest filters that mark weights as HWIO.
const MANY_FILTERS: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub enum InputDims {
    /// An array's, as stored.
    Stored(Vec<usize>),
    /// Of a picture or a layer's output, whose axes are not in question.
    Fixed(Shape),
    /// The input will be made to suit the weights, as a lesson's is.
    Any,
}

/// All that is known of an input and of what it goes into.
#[derive(Clone, Copy)]
pub struct Known<'a> {
    pub input: &'a InputDims,
    /// The user's word, which decides.
    pub axes: Option<Axes>,
    pub resize: Option<[usize; 2]>,
    /// The dimensions of the weights, as stored.
    pub weights: Option<&'a [usize]>,
    /// The user's word, which decides.
    pub weights_axes: Option<WeightsAxes>,
    pub groups: Option<usize>,
    /// For its stride, dilation and padding; and for its filters, if there are no `weights`.
    pub layer: Option<&'a Layer>,
    pub model: Option<&'a Model>,
    /// The layer's output.
    pub dump: Option<&'a Dump>,
    pub dump_layout: Option<&'a Layout>,
}

/// One way to read the input and the weights.
#[derive(Clone, Debug, PartialEq)]
pub struct Settled {
    /// `None` where they are not in question.
    pub axes: Option<Axes>,
    /// The same, but `None` where the array's shape alone gives them.
    pub axes_to_state: Option<Axes>,
    /// The input under `axes`, at its working size.
    pub input: Shape,
    /// `None` for one matrix, or no weights.
    pub weights_axes: Option<WeightsAxes>,
    /// Whether the weights and the model take the input.
    pub fits: bool,
    /// What to tell the user of a reading that is not the documented one.
    pub input_note: Option<String>,
    pub weights_note: Option<String>,
    groups: Option<usize>,
    is_1d: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum AxesError {
    #[error("{0}")]
    Input(FileError),
    #[error("{0}")]
    Weights(FileError),
}

/// How far a reading gets.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Nothing,
    /// The channels fit, and the height or width does not.
    Channels,
    /// All fits but the dump's length.
    Layer,
    /// The dump has the length of a layout with spare lanes or gaps.
    PaddedDump,
    All,
}

#[derive(Clone, Copy)]
struct Candidate {
    axes: Option<Axes>,
    input: Shape,
    weights_axes: Option<WeightsAxes>,
    /// (O, I, H, W).
    weights: Option<Shape>,
    groups: Option<usize>,
}

impl InputDims {
    /// Blocks. Reads a picture whole, and never turns a camera on.
    pub fn of(source: &Source) -> Result<Self, SourceError> {
        Ok(match (source, source.array_dims()?) {
            (_, Some(dims)) => Self::Stored(dims),
            (Source::Camera(_), _) => Self::Fixed(Shape::new(1, 3, 720, 1280)),
            _ => Self::Fixed(source.first_frame(None)?.frame.shape()),
        })
    }
}

impl<'a> Known<'a> {
    pub fn of(input: &'a InputDims) -> Self {
        Self {
            input,
            axes: None,
            resize: None,
            weights: None,
            weights_axes: None,
            groups: None,
            layer: None,
            model: None,
            dump: None,
            dump_layout: None,
        }
    }

    /// The first reading that fits. If none does, the documented one, whose use will say why.
    pub fn settle(&self) -> Result<Settled, AxesError> {
        let candidates = self.candidates()?.into_iter().filter(|it| self.is_plausible(it));
        let mut scored: Vec<_> = candidates.map(|it| (it, self.fit(&it))).collect();
        scored.sort_by_key(|&(candidate, fit)| {
            let is_hwio = candidate.is_clearly_hwio();
            let is_preferred = is_hwio || self.is_documented(&candidate);
            // Spare lanes give many shapes one length, so another order counts an exact length higher.
            let fit = if is_preferred && fit == Fit::PaddedDump { Fit::All } else { fit };
            // A dump's length can fit by chance, so it does not overrule weights that are clearly HWIO.
            let fits = fit >= Fit::Layer;
            std::cmp::Reverse((is_preferred || fits, is_hwio && fits, fit, is_hwio))
        });
        let (best, fit) = scored[0];
        let (axes_to_state, input_note) = match (self.input, best.axes) {
            (InputDims::Stored(dims), Some(axes)) if self.axes.is_none() => {
                (best.axes.filter(|_| best.axes != Axes::likeliest(dims)), axes.note(dims))
            }
            _ => (None, None),
        };
        Ok(Settled {
            axes: best.axes,
            axes_to_state,
            input: best.input,
            weights_axes: best.weights_axes,
            fits: fit >= Fit::Layer,
            input_note,
            weights_note: self.weights_note(&best),
            groups: best.groups,
            is_1d: self.is_1d(best.weights_axes),
        })
    }

    /// In the order in which they are tried.
    fn candidates(&self) -> Result<Vec<Candidate>, AxesError> {
        let mut candidates = Vec::new();
        for weights_axes in self.weights_orders() {
            let weights = self.weights.map(|dims| match weights_axes {
                Some(order) => order.shape(dims),
                None => Axes::shape(None, dims),
            });
            let weights = weights.transpose().map_err(AxesError::Weights)?;
            let groups = self.groups.or_else(|| weights_axes?.groups(self.weights?));
            for axes in self.input_orders(self.is_1d(weights_axes)) {
                let mut input = match self.input {
                    InputDims::Stored(dims) => Axes::shape(axes, dims).map_err(AxesError::Input)?,
                    InputDims::Fixed(shape) => *shape,
                    InputDims::Any => {
                        let filter = weights.unwrap_or(Shape::new(1, 1, 1, 1));
                        Shape { n: 1, c: filter.c.saturating_mul(groups.unwrap_or(1)), ..filter }
                    }
                };
                [input.h, input.w] = self.resize.unwrap_or([input.h, input.w]);
                candidates.push(Candidate { axes, input, weights_axes, weights, groups });
            }
        }
        Ok(candidates)
    }

    fn weights_orders(&self) -> Vec<Option<WeightsAxes>> {
        use WeightsAxes::{Hwcm, Hwio, Ohwi, Oihw};
        let tried = [Oihw, Hwio, Ohwi, Hwcm].map(Some);
        match self.weights {
            _ if self.weights_axes.is_some() => vec![self.weights_axes],
            // A matrix with a channel axis before it, as PyTorch prints a grey picture.
            Some([1, _, _]) => [&tried[..1], &[None], &tried[1..]].concat(),
            Some([_, _, _] | [_, _, _, _]) => tried.into(),
            _ => vec![None],
        }
    }

    fn input_orders(&self, may_be_signal: bool) -> Vec<Option<Axes>> {
        let InputDims::Stored(dims) = self.input else { return vec![None] };
        if self.axes.is_some() {
            return vec![self.axes];
        }
        let mut orders: Vec<_> =
            Axes::possible(dims, may_be_signal).into_iter().map(Some).collect();
        if dims.len() < 3 {
            orders.push(None);
        }
        orders
    }

    fn is_1d(&self, weights_axes: Option<WeightsAxes>) -> bool {
        weights_axes.is_some() && self.weights.is_some_and(|dims| dims.len() == 3)
    }

    /// Or the user's own.
    fn is_documented(&self, candidate: &Candidate) -> bool {
        self.weights_axes.is_some()
            || matches!(candidate.weights_axes, None | Some(WeightsAxes::Oihw))
    }

    /// Rules out readings that would fit almost anything, and so would hide a mismatch.
    fn is_plausible(&self, candidate: &Candidate) -> bool {
        let Some(weights) = candidate.weights.filter(|_| self.weights_axes.is_none()) else {
            return true;
        };
        match self.weights.unwrap_or_default() {
            // On a picture, this is one matrix.
            [1, _, _] if candidate.weights_axes.is_some() => candidate.input.h == 1,
            _ if self.is_documented(candidate) => true,
            // (64, 32, 3, 3) beside a colour picture is a mistake, not three filters of 64×32.
            &[_, _, h, w] if h.max(w) <= USUAL_TAPS && weights.h.max(weights.w) > USUAL_TAPS => {
                h != w && (weights.h == weights.w || weights.h.min(weights.w) == 1)
            }
            _ => true,
        }
    }

    fn fit(&self, candidate: &Candidate) -> Fit {
        let input = candidate.input;
        if let Some(model) = self.model {
            return if model.takes(input) { Fit::All } else { Fit::Nothing };
        }
        let mut layer = self.layer.cloned().unwrap_or(Layer { size: [1, 1], ..Layer::default() });
        if let Some(weights) = candidate.weights {
            let is_matrix = weights.n * weights.c == 1 && self.is_documented(candidate);
            let maps = if is_matrix { input.c } else { weights.n };
            let groups = candidate.groups.unwrap_or(input.c / weights.c.max(1));
            if groups.saturating_mul(weights.c) != input.c || !maps.is_multiple_of(groups) {
                return Fit::Nothing;
            }
            let kind = if layer.kind == Kind::Depthwise { Kind::Conv } else { layer.kind };
            layer = Layer { kind, size: [weights.h, weights.w], maps, groups, ..layer };
        } else if !input.c.is_multiple_of(self.groups.unwrap_or(1)) {
            return Fit::Nothing;
        }
        if self.is_1d(candidate.weights_axes) {
            layer.pad = along_rows(layer.pad);
        }
        let Ok(output) = layer.output(input) else { return Fit::Channels };
        let Some(dump) = self.dump else { return Fit::All };
        let taps = (layer.kind == Kind::Patches).then(|| layer.size[0] * layer.size[1]);
        let lies_in = |layout| dump.lay_out((output, taps), layout, None).is_ok();
        let dense = Layout::known("nchw");
        if lies_in(self.dump_layout.or(Some(&dense))) {
            Fit::All
        } else if lies_in(self.dump_layout) {
            Fit::PaddedDump
        } else {
            Fit::Layer
        }
    }

    fn weights_note(&self, candidate: &Candidate) -> Option<String> {
        let Shape { n, c, h, w } = candidate.weights.filter(|_| self.weights_axes.is_none())?;
        let filters = if n == 1 { "filter" } else { "filters" };
        let reading = match candidate.weights_axes {
            None if self.weights?.len() == 3 => format!("one {h}×{w} matrix"),
            None | Some(WeightsAxes::Oihw) => return None,
            Some(order) => format!("{order}, which gives {n} {filters} of {c}×{h}×{w}"),
        };
        Some(format!("read as {reading}; --weights-axes oihw keeps them as stored"))
    }
}

impl Candidate {
    /// Many ungrouped square filters as HWIO, where OIHW would make them oblong.
    fn is_clearly_hwio(&self) -> bool {
        self.weights_axes == Some(WeightsAxes::Hwio)
            && self.weights.is_some_and(|Shape { n, c, h, w }| {
                let are_square = h == w && (2..=USUAL_TAPS).contains(&h);
                are_square && n >= MANY_FILTERS && c == self.input.c && c != n
            })
    }
}

impl Settled {
    /// The weights whose dimensions were known, in the documented order.
    pub fn arrange(&self, weights: Array) -> Result<Given, WeightsError> {
        let Some(order) = self.weights_axes else {
            return match weights.dims[..] {
                [1, height, width] => weights.reshaped(vec![height, width]).try_into(),
                _ => weights.try_into(),
            };
        };
        let arranged = weights.to_oihw(order);
        arranged.map_err(|cause| WeightsError::Unreadable(cause.to_string()))?.try_into()
    }

    /// Makes `weights` all of the layer's. One matrix filters each channel by itself.
    pub fn set_weights(&self, layer: &mut Layer, weights: Given) -> Result<(), WeightsError> {
        let channels = self.input.c;
        match weights {
            Given::All(weights) => layer.set_weights(weights, channels, self.groups)?,
            Given::One(_) if self.groups.is_some_and(|groups| groups != channels) => {
                return Err(WeightsError::MatrixGroups(channels));
            }
            Given::One(matrix) => layer.set_matrix(matrix),
        }
        if self.is_1d {
            layer.pad = along_rows(layer.pad);
        }
        Ok(())
    }
}

impl Scene {
    /// Blocks while a model is read. Settles the source's axes by what the scene itself says: its
    /// network, or its first layer's own weights.
    pub fn settle(&self, input: &InputDims) -> Result<Settled, AxesError> {
        let network = self.network.as_ref().filter(|_| matches!(input, InputDims::Stored(_)));
        // A model that cannot be read is reported when it is built.
        let model = network.and_then(|choice| choice.model.model().ok());
        let first = self.layers.iter().find(|layer| !layer.bypassed);
        let (weights, groups) = first.and_then(Layer::own_filters).unzip();
        let known = Known {
            axes: self.axes,
            resize: self.resize,
            weights: weights.as_ref().map(|dims| &dims[..]),
            weights_axes: weights.map(|_| WeightsAxes::Oihw),
            groups,
            model: model.as_deref(),
            ..Known::of(input)
        };
        known.settle()
    }

    /// Blocks. States the axes of an array that its shape alone would misread, and gives what to
    /// tell the user. A source that cannot be read is reported when it is opened.
    pub fn state_axes(&mut self) -> Option<String> {
        let dims = self.source.array_dims().ok()??;
        let settled = self.settle(&InputDims::Stored(dims)).ok()?;
        self.axes = self.axes.or(settled.axes_to_state);
        settled.axes_to_state.and(settled.input_note)
    }
}

impl Layer {
    /// The dimensions and groups of custom weights that say how many channels they read.
    fn own_filters(&self) -> Option<([usize; 4], usize)> {
        let Weights::Custom(weights) = &self.weights else { return None };
        let shape = weights.shape();
        match self.kind {
            Kind::Depthwise if shape.n > 1 => Some((shape.into(), shape.n)),
            Kind::Conv | Kind::Transposed => Some((shape.into(), self.groups.max(1))),
            _ => None,
        }
    }
}

/// One padding for all sides pads a signal only at its two ends, as `conv1d` does.
fn along_rows(pad: Padding) -> Padding {
    match pad {
        Padding::Sides(sides @ [ends, ..]) if sides == [ends; 4] => {
            Padding::Sides([0, ends, 0, ends])
        }
        other => other,
    }
}
