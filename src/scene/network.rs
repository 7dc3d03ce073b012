use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Kind, Layer, Mode, Padding, Scene, View, Weights};
use crate::conv::{Conv, Direction};
use crate::import::{Model, ModelSource, Normalize, Statistics};
use crate::network::{Edit, Network, NetworkError, Settings};
use crate::tensor::Shape;

/// A trained model, in place of hand-built layers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NetworkChoice {
    pub model: ModelSource,
    /// In place of what the model's configuration says.
    pub normalize: Option<Normalize>,
    /// The only height and width that the model takes.
    pub fixed_size: Option<[usize; 2]>,
    /// By the layers' names.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub edits: BTreeMap<String, Edit>,
}

impl NetworkChoice {
    pub fn new(source: ModelSource, model: &Model) -> Self {
        Self {
            model: source,
            normalize: None,
            fixed_size: model.fixed_size(),
            edits: BTreeMap::new(),
        }
    }

    /// An edit that changes nothing is not kept.
    pub fn edit(&mut self, layer: &str, change: impl FnOnce(&mut Edit)) {
        change(self.edits.entry(layer.into()).or_default());
        self.edits.retain(|_, edit| *edit != Edit::default());
    }

    /// `None` where the model's configuration decides.
    pub fn normalization(&self, model: &Model) -> Option<Normalize> {
        self.normalize.or(model.statistics.is_none().then(Normalize::default))
    }

    fn statistics(&self, model: &Model) -> Option<Statistics> {
        self.normalization(model).map(Normalize::statistics).or(model.statistics)
    }
}

impl Layer {
    /// `None` for a transposed convolution with more output padding than padding, which a layer cannot have.
    pub fn of_conv(conv: &Conv) -> Option<Self> {
        let (geometry, y, x) = (conv.geometry(), conv.geometry().y(), conv.geometry().x());
        let layer = Self {
            kind: if geometry.direction() == Direction::Forward {
                Kind::Conv
            } else {
                Kind::Transposed
            },
            size: [y.size, x.size],
            stride: [y.stride, x.stride],
            dilation: [y.dilation, x.dilation],
            pad: Padding::Sides([y.pad[0], x.pad[0], y.pad[1], x.pad[1]]),
            pad_mode: geometry.pad_mode(),
            maps: conv.output().c,
            groups: conv.groups(),
            bias: conv.bias().values().into(),
            activation: conv.activation,
            weights: Weights::Custom(conv.weights().clone()),
            ..Self::default()
        };
        // Output padding gives back what the padding at the end has cropped.
        let plain = layer.geometry(conv.input()).ok()?.output(1);
        let [bottom, right] = [(y, conv.output().h - plain.h), (x, conv.output().w - plain.w)]
            .map(|(sweep, extra)| sweep.pad[1].checked_sub(extra));
        Some(Self { pad: Padding::Sides([y.pad[0], x.pad[0], bottom?, right?]), ..layer })
    }
}

impl View {
    /// Without what was chosen among the old layers' maps.
    pub fn for_other_layers(&self) -> Self {
        let Self { layer, map, channel, pin, zoom, rival, .. } = Self::default();
        let mode = if self.mode == Mode::Wipe { Mode::Maps } else { self.mode };
        Self { layer, map, channel, pin, zoom, rival, mode, ..self.clone() }
    }
}

impl Scene {
    /// Makes `choice` the scene's network, which takes the place of its layers.
    pub fn set_network(&mut self, choice: NetworkChoice) {
        self.layers.clear();
        self.network = Some(choice);
    }

    /// Makes `layer` the scene's only one, which takes the place of its network.
    pub fn set_layer(&mut self, layer: Layer) {
        (self.network, self.layers) = (None, vec![layer]);
    }

    /// Blocks while the model is read. Never downloads it.
    pub fn build_network(
        &self,
        choice: &NetworkChoice,
        input: Shape,
    ) -> Result<Network, NetworkError> {
        let model = choice.model.model()?;
        let statistics = choice.statistics(&model).filter(|_| !self.source.is_tensor());
        Network::new(
            model,
            Settings { input, precision: self.precision, statistics, edits: &choice.edits },
        )
    }
}
