//! A scene is everything that decides the numbers on screen. It is also the step of undo.

mod axes;
mod bookmark;
mod comments;
pub mod debugging;
mod edit;
mod file;
mod fit;
mod format;
mod further;
mod intake;
mod layer;
mod likes;
mod limits;
mod lowering;
mod migration;
mod network;
mod numbers;
mod paint;
mod paths;
mod settings;
mod starts;
mod view;
mod weights;
mod why;
mod work;

use std::fmt;

pub use axes::{AxesError, InputDims, Known, Settled};
pub use bookmark::{Attempt, Bookmark, Changes, Cut, OwnLesson, Setting};
pub use edit::Given;
use edit::WeightsError;
pub use file::{Draft, EXTENSION, Origin, SceneFile};
pub use fit::Misfit;
pub use further::Fed;
pub use intake::{Feeding, Intake};
pub use layer::{Kind, Layer, LayerError, MAX_MAPS};
pub use likes::{Among, Face, Likes};
pub use lowering::{LayerId, SceneGraph};
pub use network::NetworkChoice;
pub use numbers::Numbers;
pub use paint::Stroke;
use serde::{Deserialize, Serialize};
pub use settings::{Shapes, TrainedSetting};
pub use starts::StartingScene;
pub use view::{Diverging, MapOrder, Mode, Other, RangeMode, Sequential, View, Workspace, Zoom};
pub use weights::Weights;
pub use why::{Method, Why};
pub use work::Work;

use crate::compute::kernel::Kernel;
use crate::math::tensor::{Precision, Shape};
use crate::source::{Axes, Sample, Source};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scene {
    pub axes: Option<Axes>,
    /// Height and width to scale the source to.
    pub resize: Option<[usize; 2]>,
    #[serde(default)]
    pub precision: Precision,
    pub source: Source,
    pub network: Option<NetworkChoice>,
    /// Hand-built. They follow one of the network's layers or, with no network, the source.
    #[serde(default)]
    pub layers: Vec<Layer>,
    /// What has been painted out of every frame.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hidden: Vec<Stroke>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("layer {}: {cause}", layer + 1)]
pub struct StackError {
    pub layer: usize,
    pub cause: LayerError,
}

/// One line for the log. It has every setting of a hand-built layer that shapes the work, and no
/// weights.
impl fmt::Display for Scene {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} in {}", self.source.title(), self.precision)?;
        if let Some(network) = &self.network {
            write!(f, "; {} with {} edits", network.model, network.edits.len())?;
        }
        for layer in self.layers.iter().filter(|layer| !layer.bypassed) {
            let Layer { kind, size, stride, dilation, pad, pad_mode, .. } = layer;
            write!(f, "; {kind:?} {size:?}, stride {stride:?}, dilation {dilation:?}, ")?;
            write!(
                f,
                "pad {pad:?} of {pad_mode}, {} maps in {} groups, ",
                layer.maps, layer.groups
            )?;
            write!(f, "activation {}, kernel {}", layer.activation, layer.kernel)?;
        }
        Ok(())
    }
}

impl Default for Scene {
    fn default() -> Self {
        Self::of(Source::Sample(Sample::Astronaut))
    }
}

impl Scene {
    /// The first launch's layer, on `source`.
    pub fn of(source: Source) -> Self {
        Self {
            axes: None,
            resize: None,
            precision: Precision::F32,
            source,
            layers: vec![Layer::default()],
            network: None,
            hidden: Vec::new(),
        }
    }

    /// Those of the hand-built layers that run, and of the network's edits.
    pub fn kernels(&self) -> impl Iterator<Item = &Kernel> {
        let edits = self.network.iter().flat_map(|network| network.edits.values());
        let running = self.layers.iter().filter(|layer| !layer.bypassed);
        edits.map(|edit| &edit.kernel).chain(running.map(|layer| &layer.kernel))
    }

    /// Also those of bypassed layers.
    pub fn kernels_mut(&mut self) -> impl Iterator<Item = &mut Kernel> {
        let edits = self.network.iter_mut().flat_map(|network| network.edits.values_mut());
        let layers = self.layers.iter_mut();
        edits.map(|edit| &mut edit.kernel).chain(layers.map(|layer| &mut layer.kernel))
    }

    /// Refuses layers with too many weights in all, without making any.
    pub(super) fn check_weights(&self, source: Shape) -> Result<(), StackError> {
        count_weights(&self.layers, source)
    }

    /// The input of each hand-built layer, given the first one's, as far as the layers before it can be built. It needs no weights.
    pub fn inputs(&self, source: Shape) -> Vec<Shape> {
        inputs(&self.layers, source).collect()
    }
}

fn inputs(layers: &[Layer], source: Shape) -> impl Iterator<Item = Shape> {
    let mut layers = layers.iter();
    std::iter::successors(Some(source), move |&input| layers.next()?.output(input).ok())
}

fn count_weights(layers: &[Layer], source: Shape) -> Result<(), StackError> {
    let mut total = 0;
    for (i, (layer, input)) in layers.iter().zip(inputs(layers, source)).enumerate() {
        if layer.kind.has_weights() && !layer.bypassed {
            total += layer.weights_shape(input.c).map_or(0, Shape::count);
        }
        if total > layer::MAX_WEIGHTS {
            return Err(StackError { layer: i, cause: LayerError::TooManyInAll(total) });
        }
    }
    Ok(())
}
