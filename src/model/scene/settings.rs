//! Any layer's settings as a [`Layer`], whether it was built by hand or trained. Controls, checks and
//! diagnoses read and change a layer through this, and need not know which it is.

use std::sync::Arc;

use super::{Kind, Layer, LayerId, Scene, SceneGraph, Weights};
use crate::math::conv::{Conv, Direction, Padding};
use crate::math::op::{Op, Pool};
use crate::math::tensor::Shape;

/// What is known of a scene's shapes so far.
#[derive(Clone, Default)]
pub struct Shapes {
    pub source: Option<Shape>,
    /// Of the scene's model. It may be from before the latest edits.
    pub graph: Option<Arc<SceneGraph>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "a trained layer takes another stride, dilation, padding, activation or kernel. \
     Send it to Explore to change the rest"
)]
pub struct TrainedSetting;

impl Shapes {
    pub fn of(graph: SceneGraph) -> Self {
        let source = graph.network.plain.shape(crate::compute::graph::NodeId::INPUT);
        Self { source: Some(source), graph: Some(Arc::new(graph)) }
    }
}

impl Scene {
    /// The input of the first hand-built layer.
    pub fn stack_input(&self, shapes: &Shapes) -> Option<Shape> {
        if self.network.is_none() {
            return shapes.source;
        }
        let network = &shapes.graph.as_ref()?.network;
        network.shape(self.followed_layer(network).ok()?).ok()
    }

    /// Its settings, and its input if that is known. `None` for a trained layer that slides no window.
    pub fn layer(&self, id: LayerId, shapes: &Shapes) -> Option<(Layer, Option<Shape>)> {
        match id {
            LayerId::HandBuilt(number) => {
                let inputs = self.stack_input(shapes).map(|input| self.inputs(input));
                let input = inputs.and_then(|inputs| inputs.get(number).copied());
                Some((self.layers.get(number)?.clone(), input))
            }
            LayerId::Trained(number) => {
                let network = &shapes.graph.as_ref()?.network;
                let op = &network.window(number)?.op;
                let edit = self.network.as_ref()?.edit_of(&network.layers[number].name);
                let lowered = Layer::of_op(op)?;
                let layer = Layer {
                    stride: edit.stride.unwrap_or(lowered.stride),
                    dilation: edit.dilation.unwrap_or(lowered.dilation),
                    pad: edit.pad.unwrap_or(lowered.pad),
                    pad_mode: edit.pad_mode.unwrap_or(lowered.pad_mode),
                    activation: edit.activation.unwrap_or(lowered.activation),
                    kernel: edit.kernel,
                    // Settings are compared, and a NaN would differ from itself.
                    bias: lowered
                        .bias
                        .iter()
                        .map(|&b| if b.is_nan() { f32::INFINITY } else { b })
                        .collect(),
                    ..lowered
                };
                Some((layer, Some(op.input())))
            }
        }
    }

    /// What differs from [`Self::layer`] in a trained layer becomes an edit of it.
    pub fn set_layer(
        &mut self,
        id: LayerId,
        layer: Layer,
        shapes: &Shapes,
    ) -> Result<(), TrainedSetting> {
        let LayerId::Trained(number) = id else {
            if let Some(own) = id.hand_built().and_then(|number| self.layers.get_mut(number)) {
                *own = layer;
            }
            return Ok(());
        };
        let (old, _) = self.layer(id, shapes).ok_or(TrainedSetting)?;
        let Layer { stride, dilation, pad, pad_mode, activation, .. } = layer;
        let kernel = layer.kernel.clone();
        if layer != (Layer { stride, dilation, pad, pad_mode, activation, kernel, ..old.clone() }) {
            return Err(TrainedSetting);
        }
        let (choice, graph) =
            self.network.as_mut().zip(shapes.graph.as_ref()).ok_or(TrainedSetting)?;
        choice.edit(&graph.network.layers[number].name, |edit| {
            keep_change(&mut edit.stride, old.stride, stride);
            keep_change(&mut edit.dilation, old.dilation, dilation);
            keep_change(&mut edit.pad, old.pad, pad);
            keep_change(&mut edit.pad_mode, old.pad_mode, pad_mode);
            keep_change(&mut edit.activation, old.activation, activation);
            edit.kernel = layer.kernel;
        });
        Ok(())
    }

    /// The hand-built layers that run, and the trained ones that have been given a kernel, as far
    /// as their inputs are known.
    pub fn layers_to_check(&self, shapes: &Shapes) -> Vec<(LayerId, Layer, Shape)> {
        let edits = self.network.iter().flat_map(|choice| &choice.edits);
        let trained = edits.filter(|(_, edit)| !edit.kernel.is_auto()).filter_map(|(name, _)| {
            let id = LayerId::Trained(shapes.graph.as_ref()?.network.find(name).ok()?);
            let (layer, input) = self.layer(id, shapes)?;
            Some((id, layer, input?))
        });
        let inputs = self.stack_input(shapes).map(|input| self.inputs(input)).unwrap_or_default();
        let hand_built = self.layers.iter().zip(inputs).enumerate();
        let hand_built = hand_built
            .filter(|(_, (layer, _))| !layer.bypassed)
            .map(|(number, (layer, input))| (LayerId::HandBuilt(number), layer.clone(), input));
        trained.chain(hand_built).collect()
    }
}

fn keep_change<T: PartialEq>(edit: &mut Option<T>, old: T, new: T) {
    if new != old {
        *edit = Some(new);
    }
}

impl Layer {
    /// A transposed convolution's output padding is left out. `None` for what slides no window.
    pub(crate) fn of_op(op: &Op) -> Option<Self> {
        let geometry = op.geometry();
        let (y, x) = (geometry.y(), geometry.x());
        let window = Self {
            size: [y.size, x.size],
            stride: [y.stride, x.stride],
            dilation: [y.dilation, x.dilation],
            pad: Padding::Sides([y.pad[0], x.pad[0], y.pad[1], x.pad[1]]),
            pad_mode: geometry.pad_mode(),
            ..Self::default()
        };
        Some(match op {
            Op::Conv(conv) => Self {
                kind: match geometry.direction() {
                    Direction::Forward => Kind::Conv,
                    Direction::Transposed => Kind::Transposed,
                },
                maps: conv.output().c,
                groups: conv.groups(),
                bias: conv.bias().values().into(),
                activation: conv.activation,
                weights: Weights::Custom(conv.weights().clone()),
                ..window
            },
            Op::Pool(Pool::Max, _) => Self { kind: Kind::MaxPool, ..window },
            Op::Pool(Pool::Average, _) => Self { kind: Kind::AveragePool, ..window },
            Op::Patches(_) => Self { kind: Kind::Patches, ..window },
            _ => return None,
        })
    }

    /// `None` for a transposed convolution with more output padding than padding, which a layer
    /// cannot have.
    pub fn of_conv(conv: &Conv) -> Option<Self> {
        let layer = Self::of_op(&Op::Conv(conv.clone()))?;
        let (y, x) = (conv.geometry().y(), conv.geometry().x());
        // Output padding gives back what the padding at the end has cropped.
        let plain = layer.geometry(conv.input()).ok()?.output(1);
        let bottom = y.pad[1].checked_sub(conv.output().h - plain.h)?;
        let right = x.pad[1].checked_sub(conv.output().w - plain.w)?;
        Some(Self { pad: Padding::Sides([y.pad[0], x.pad[0], bottom, right]), ..layer })
    }
}
