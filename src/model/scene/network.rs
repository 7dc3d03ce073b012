use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Intake, Layer, MapOrder, Mode, Scene, View, Why};
use crate::math::tensor::Shape;
use crate::model::import::{Model, ModelSource};
use crate::model::network::{Edit, Network, NetworkError, Settings};

/// A trained model, and what the user has changed in it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NetworkChoice {
    pub model: ModelSource,
    /// The layer that the scene's hand-built layers follow, in place of the first output.
    pub layers_follow: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub intake: Intake,
    /// By the layers' names.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub edits: BTreeMap<String, Edit>,
}

fn is_default(intake: &Intake) -> bool {
    *intake == Intake::default()
}

impl NetworkChoice {
    pub fn new(model: ModelSource) -> Self {
        Self { model, layers_follow: None, intake: Intake::default(), edits: BTreeMap::new() }
    }

    pub fn edit_of(&self, layer: &str) -> Edit {
        self.edits.get(layer).cloned().unwrap_or_default()
    }

    /// An edit that changes nothing is not kept.
    pub fn edit(&mut self, layer: &str, change: impl FnOnce(&mut Edit)) {
        let edit = self.edits.entry(layer.into()).or_default();
        change(edit);
        edit.channels_first &= !edit.silenced.is_empty();
        self.edits.retain(|_, edit| *edit != Edit::default());
    }

    pub(super) fn build(
        &self,
        model: Arc<Model>,
        input: Shape,
        scene: &Scene,
    ) -> Result<Network, NetworkError> {
        let model = self.intake.supplied(model, input)?;
        let statistics = self.intake.is_for(&scene.source).then(|| self.intake.statistics(&model));
        let settings =
            Settings { input, precision: scene.precision, statistics, edits: &self.edits };
        let network = Network::new(model, settings)?;
        self.intake.check_labels(&network)?;
        // An edit of no layer would be ignored. A module's path will not do, as several lead to one.
        for name in self.edits.keys() {
            let own = &network.layers[network.find(name)?].name;
            if own != name {
                return Err(NetworkError::NoLayer { name: name.clone(), near: vec![own.clone()] });
            }
        }
        Ok(network)
    }
}

impl View {
    pub fn show_tab(&mut self, tab: super::debugging::Tab) {
        self.workspace = super::Workspace::Debug;
        self.debug.tab = tab;
    }

    /// Without what was chosen among the old layers' maps.
    pub fn for_other_layers(&self) -> Self {
        let Self { layer, map, channel, pin, zoom, rival, other, .. } = Self::default();
        let mode = if self.mode.compares() { Mode::Maps } else { self.mode };
        let order = if self.order == MapOrder::Evidence { MapOrder::Number } else { self.order };
        let rest = Self { order, why: Why::default(), form: None, ..self.clone() };
        Self { layer, map, channel, pin, zoom, rival, other, mode, ..rest }
    }

    /// Opens a model on `layer`. A deep layer has too many maps to make out at once, so they get pages.
    pub fn open_model_at(&mut self, layer: usize) {
        self.layer = super::LayerId::Trained(layer);
        self.per_page.get_or_insert(24);
    }
}

impl Scene {
    /// Makes `choice` the scene's network, which takes the place of its layers.
    pub fn set_network(&mut self, choice: NetworkChoice) {
        self.layers.clear();
        self.network = Some(choice);
    }

    /// Hand-built layers stay, and then follow the source.
    pub fn remove_network(&mut self) {
        self.network = None;
        if self.layers.is_empty() {
            self.layers.push(Layer::default());
        }
    }

    /// With none of this trained layer's maps silenced.
    pub fn unsilenced(&self, layer: &str) -> Self {
        let mut scene = self.clone();
        scene
            .network
            .iter_mut()
            .for_each(|choice| choice.edit(layer, |edit| edit.silenced.clear()));
        scene
    }

    /// With the network as it was trained, and other hand-built layers.
    pub fn rival(&self, layers: &[Layer]) -> Self {
        let trained = |choice| NetworkChoice { edits: BTreeMap::new(), ..choice };
        Self { network: self.network.clone().map(trained), layers: layers.into(), ..self.clone() }
    }
}
