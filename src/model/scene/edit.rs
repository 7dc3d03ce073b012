//! Edits to a layer's weights. `channels` is always the number that the layer's input has.

use std::sync::Arc;

use super::{Kind, Layer, LayerError, Weights};
use crate::math::conv::{AxisWindow, Conv, Geometry, PadMode};
use crate::math::tensor::{Array, Shape, Tensor};
use crate::model::filter::{Matrix, Preset};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum WeightsError {
    #[error(
        "weights must be one (KH, KW) matrix, (O, C/groups, K) or (O, C/groups, KH, KW), not {0:?}"
    )]
    Axes(Vec<usize>),
    #[error("the weights hold a NaN or an infinity")]
    NotFinite,
    #[error("one matrix filters each channel by itself, so --groups must be {0}")]
    MatrixGroups(usize),
    #[error("{0}")]
    Unreadable(String),
    #[error(transparent)]
    Layer(#[from] LayerError),
}

/// Weights from a file or the clipboard.
pub enum Given {
    One(Matrix),
    All(Tensor),
}

impl TryFrom<Array> for Given {
    type Error = WeightsError;

    fn try_from(array: Array) -> Result<Self, WeightsError> {
        let dims = array.dims.clone();
        let values = array.into_floats();
        if !values.iter().all(|value| value.is_finite()) {
            return Err(WeightsError::NotFinite);
        }
        match dims[..] {
            [] | [_] => Ok(Self::One(Matrix { height: 1, width: values.len(), values })),
            [height, width] | [1, 1, height, width] => {
                Ok(Self::One(Matrix { height, width, values }))
            }
            [n, c, h, w] => Ok(Self::All(Tensor::new(Shape { n, c, h, w }, values))),
            _ => Err(WeightsError::Axes(dims)),
        }
    }
}

impl Layer {
    pub fn fitted_weights(&self, channels: usize) -> Result<Arc<Tensor>, LayerError> {
        Ok(self.weights.fitted(self.weights_shape(channels)?, self.kind == Kind::Depthwise))
    }

    /// Also takes the number of maps that shows the preset off, unless it is a bank: any number suits those.
    pub fn set_preset(&mut self, preset: Preset, channels: usize) {
        (self.weights, self.names) = (Weights::Preset(preset.into()), Vec::new());
        if self.groups == 1 {
            let natural = preset.natural_maps().unwrap_or(channels);
            self.maps = if preset.is_bank() { self.maps.max(natural) } else { natural };
        }
        if preset == Preset::Gabor && self.size.iter().all(|&size| size < 7) {
            self.size = [9, 9];
        }
    }

    /// Makes `weights` the whole layer's, which sets its size, maps and groups. They must fit.
    pub fn set_weights(
        &mut self,
        weights: Tensor,
        channels: usize,
        groups: Option<usize>,
    ) -> Result<(), LayerError> {
        let (shape, weights) = (weights.shape(), Arc::new(weights));
        let groups = groups.unwrap_or((channels / shape.c).max(1));
        let input = Shape::new(1, channels, shape.h, shape.w);
        Conv::new(
            Geometry::new(
                input,
                AxisWindow::plain(shape.h),
                AxisWindow::plain(shape.w),
                PadMode::Zeros,
            )?,
            weights.clone(),
            groups,
        )?;
        self.kind = if self.kind == Kind::Transposed { Kind::Transposed } else { Kind::Conv };
        (self.size, self.maps, self.groups) = ([shape.h, shape.w], shape.n, groups);
        (self.weights, self.names) = (Weights::Custom(weights), Vec::new());
        Ok(())
    }

    /// Makes this a layer in which `matrix` filters each channel by itself.
    pub(super) fn set_matrix(&mut self, matrix: Matrix) {
        (self.kind, self.size) = (Kind::Depthwise, [matrix.height, matrix.width]);
        let shape = Shape::new(1, 1, matrix.height, matrix.width);
        (self.weights, self.names) =
            (Weights::Custom(Arc::new(Tensor::new(shape, matrix.values))), Vec::new());
    }

    /// The transposed convolution with the same filters, for an input of `channels`.
    pub fn transposed(self, channels: usize) -> Result<Self, LayerError> {
        let weights = self.fitted_weights(channels)?;
        let (maps, groups) = (weights.shape().n, channels / weights.shape().c);
        Ok(Self { kind: Kind::Transposed, maps, groups, weights: Weights::Custom(weights), ..self })
    }

    /// Replaces each slice of `map`'s filter for input `channel`, or for all of them, with what
    /// `change` makes of it. If that is of another size, the layer takes that size.
    pub fn change_filter(
        &mut self,
        channels: usize,
        (map, channel): (usize, Option<usize>),
        change: impl Fn(Matrix) -> Matrix,
    ) -> Result<(), LayerError> {
        let old = self.fitted_weights(channels)?;
        let slices = channel.map_or(0..old.shape().c, |c| c..c + 1);
        let changed: Vec<_> = slices.map(|c| (c, change(Matrix::slice_of(&old, map, c)))).collect();
        let resized = Self { size: [changed[0].1.height, changed[0].1.width], ..self.clone() };
        let mut weights = Arc::unwrap_or_clone(resized.fitted_weights(channels)?);
        changed
            .iter()
            .for_each(|(c, slice)| weights.plane_mut(map, *c).copy_from_slice(&slice.values));
        // The filters that were not touched are still what they were called.
        let maps = weights.shape().n;
        let names = (0..maps).map(|other| {
            resized.map_name(other, maps).filter(|_| other != map).unwrap_or_default()
        });
        *self = Self {
            names: names.collect(),
            weights: self
                .weights
                .overlaid(weights, Some(map).filter(|_| resized.size != self.size)),
            ..resized
        };
        self.names.truncate(
            self.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1),
        );
        Ok(())
    }

    /// For all input channels, each gets an equal share: see [`Matrix::of_filter`].
    pub fn set_filter(
        &mut self,
        channels: usize,
        at: (usize, Option<usize>),
        matrix: &Matrix,
    ) -> Result<(), LayerError> {
        let sharers = if at.1.is_some() { 1 } else { self.weights_shape(channels)?.c };
        self.change_filter(channels, at, |_| matrix.scaled(1.0 / sharers as f32))
    }

    /// Gives every map the filter of `map`.
    pub fn copy_filter_to_all(&mut self, channels: usize, map: usize) -> Result<(), LayerError> {
        let weights = self.fitted_weights(channels)?;
        let filter = weights
            .values()
            .chunks(weights.shape().count() / weights.shape().n)
            .nth(map)
            .unwrap_or_default();
        self.weights = self
            .weights
            .overlaid(Tensor::new(weights.shape(), filter.repeat(weights.shape().n)), None);
        self.names.clear();
        Ok(())
    }

    pub fn set_bias(&mut self, maps: usize, map: usize, bias: f32) {
        self.bias = (0..maps.max(self.bias.len()))
            .map(|other| if other == map { bias } else { self.bias_of(other) })
            .collect();
    }
}
