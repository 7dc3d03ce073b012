//! From a step and the learner's changes to the convolution that it shows.

use std::sync::Arc;

use super::control::Control;
use super::diagram::DiagramKind;
use super::error::{LessonError, MOST_VALUES};
use crate::compute::kernel::Kernel;
use crate::math::conv::{AxisWindow, Conv, ConvError, PadMode, Padding};
use crate::math::op::Op;
use crate::math::tensor::{Index, Precision, Shape, Tensor};
use crate::model::filter::Preset;
use crate::model::scene::{Bookmark, Cut, Kind, Layer, Setting, Weights};

/// A source of up to this many pixels, and this many a side, is taken whole.
const SMALL_AREA: usize = 144;
const SMALL_SIDE: usize = 64;

/// All that decides a step's numbers, besides its diagram and the source's frame.
#[derive(Clone, Debug, PartialEq)]
pub struct Exercise {
    pub setting: Setting,
    pub cut: Cut,
    pub precision: Precision,
    /// The lesson chose it, so the layer is adapted to it. The learner's refuses what it cannot do.
    pub is_planned_kernel: bool,
    /// Whether the patch grows until the filter can move on it, and not only until that fits.
    pub leaves_room: bool,
}

impl Exercise {
    /// Where the learner has not chosen, the `planned` setting gives way to the `source`.
    pub(super) fn new(
        planned: Setting,
        diagram: DiagramKind,
        bookmark: &Bookmark,
        precision: Precision,
        source: Shape,
    ) -> Self {
        let is_planned_kernel = bookmark.changes.kernel.is_none();
        let needs_depthwise = is_planned_kernel
            && planned.layer.kernel != Kernel::Auto
            && planned.layer.kind == Kind::Depthwise;
        let mut setting = bookmark.changes.apply(planned);
        let layer = &mut setting.layer;
        layer.kind = match layer.kind {
            _ if diagram.is_transposed => Kind::Transposed,
            kind if kind == Kind::Depthwise || needs_depthwise => Kind::Depthwise,
            _ => Kind::Conv,
        };
        // Groups need channels and maps to share out.
        layer.groups = layer.groups.clamp(1, MOST_VALUES);
        if layer.kind.has_maps() {
            setting.channels = setting.channels.min(MOST_VALUES).next_multiple_of(layer.groups);
            layer.maps = layer.maps.min(MOST_VALUES).next_multiple_of(layer.groups);
        }
        let given = bookmark.cut.given.as_ref().map(|given| given.0.shape());
        let (source, is_planned_patch) =
            (given.unwrap_or(source), bookmark.changes.patch.is_none());
        if !bookmark.cut.drawn {
            if given.is_some() || (is_planned_patch && is_small(source)) {
                setting.patch = [source.h, source.w];
            }
            if bookmark.changes.size.is_none() && !diagram.fixes.contains(&Control::Size) {
                setting.layer.size = size_within(&setting.layer, source);
            }
        }
        if diagram.is_one_row {
            (setting.patch[0], setting.layer.size[0]) = (1, 1);
        }
        Self {
            setting,
            cut: bookmark.cut.clone(),
            precision,
            is_planned_kernel,
            leaves_room: !diagram.is_one_row,
        }
    }

    /// The patch: large enough for the filter to move on it, and no larger than the source
    /// unless the filter would not fit at all.
    pub fn input(&self, source: Shape) -> Shape {
        let Setting { patch, channels, ref layer } = self.setting;
        let source = self.cut.given.as_ref().map_or(source, |given| given.0.shape());
        let [h, w] = [(0, source.h), (1, source.w)].map(|(axis, available)| {
            let available = if self.cut.drawn { usize::MAX } else { available };
            let pad = if let Padding::Sides(sides) = layer.pad {
                [sides[axis], sides[axis + 2]]
            } else {
                [0; 2]
            };
            let span = AxisWindow {
                dilation: layer.dilation[axis],
                ..AxisWindow::plain(layer.size[axis])
            }
            .span();
            let pads = pad[0].saturating_add(pad[1]);
            let least = match layer.pad {
                _ if layer.kind == Kind::Transposed => pads
                    .saturating_add(1)
                    .saturating_sub(span)
                    .div_ceil(layer.stride[axis].max(1))
                    .saturating_add(1),
                Padding::Same => 1,
                Padding::Sides(_) => {
                    let fits = span.saturating_sub(pads);
                    let moves = span.saturating_add(layer.stride[axis].min(8)).saturating_sub(pads);
                    if self.leaves_room { moves.min(available).max(fits) } else { fits }
                }
            };
            let mirrored = match layer.pad_mode {
                PadMode::Reflect | PadMode::Circular => {
                    pad[0].max(pad[1]).max(span / 2).saturating_add(1)
                }
                _ => 1,
            };
            patch[axis].min(available).max(least).max(mirrored).min(MOST_VALUES)
        });
        Shape::new(1, channels, h, w)
    }

    /// The convolution of an input of `shape`.
    pub fn conv(&self, shape: Shape) -> Result<Conv, LessonError> {
        let mut layer = self.setting.layer.clone();
        if layer.kernel.path().is_some() {
            return Err(LessonError::NotBuiltIn(layer.kernel.to_string()));
        }
        let (geometry, filters) = (layer.geometry(shape)?, layer.weights_shape(shape.c)?);
        let dense = Shape { c: shape.c, ..filters };
        let largest = [shape, geometry.patches(), geometry.output(filters.n), dense]
            .map(Shape::count)
            .into_iter()
            .fold(0, usize::max);
        if largest > MOST_VALUES {
            return Err(LessonError::TooLarge(largest));
        }
        if matches!(layer.weights, Weights::Preset(recipe) if recipe.name == Preset::Random)
            && !self.cut.exact
        {
            // −2 to 2, for sums done by hand. Random weights lie within ±√(3 / terms).
            let scale = 2.49 * ((filters.c * filters.area()) as f32 / 3.0).sqrt();
            let weights = Arc::unwrap_or_clone(layer.fitted_weights(shape.c)?);
            layer.weights =
                Weights::Custom(Arc::new(weights.map(|weight| (weight * scale).round() + 0.0)));
        }
        let Op::Conv(conv) = layer.bare_op(shape)? else { unreachable!("the kind has weights") };
        let refusal = layer.kernel.check(&Op::Conv(conv.clone()));
        match refusal {
            Err(_) if self.is_planned_kernel => Ok(ungrouped(&conv)?),
            refusal => Ok(refusal.map(|()| conv)?),
        }
    }
}

pub(super) fn is_small(source: Shape) -> bool {
    source.area() <= SMALL_AREA && source.h.max(source.w) <= SMALL_SIDE
}

/// The layer's size, less the rows and columns that would reach past the padded `source`. So a
/// signal of one row gets a filter of one row.
fn size_within(layer: &Layer, source: Shape) -> [usize; 2] {
    let Padding::Sides(sides) = layer.pad else { return layer.size };
    if layer.kind == Kind::Transposed {
        return layer.size;
    }
    // Weights that somebody has written out are never cut.
    let written = match &layer.weights {
        Weights::Custom(weights) => [weights.shape().h, weights.shape().w],
        Weights::Preset(_) => [0, 0],
    };
    [(0, source.h), (1, source.w)].map(|(axis, len)| {
        let padded = len.saturating_add(sides[axis]).saturating_add(sides[axis + 2]);
        let fits = (padded - 1) / layer.dilation[axis].max(1) + 1;
        layer.size[axis].min(fits.max(written[axis]))
    })
}

/// The same convolution with zeros for the channels that a filter does not read.
fn ungrouped(conv: &Conv) -> Result<Conv, ConvError> {
    let grouped = conv.weights();
    let weights = Tensor::from_fn(Shape { c: conv.input().c, ..grouped.shape() }, |at| {
        let is_read = conv.channels_of(at.n).contains(&at.c);
        if is_read { grouped[Index { c: at.c % grouped.shape().c, ..at }] } else { 0.0 }
    });
    let dense =
        Conv::new(*conv.geometry(), weights, 1)?.with_bias(conv.bias().values().to_vec())?;
    Ok(dense.with_activation(conv.activation))
}
