//! Selecting layers, and changing the selected one.

use std::sync::Arc;

use super::Session;
use crate::math::tensor::Shape;
use crate::model::evaluation::ViewData;
use crate::model::network::Edit;
use crate::model::scene::{
    Layer, LayerId, NetworkChoice, Scene, Shapes, TrainedSetting, View, Workspace,
};

impl Session {
    /// What is on screen, once that is of the scene's model, or of none if it has none.
    pub fn view_data_of_the_model(&self) -> Option<Arc<ViewData>> {
        let model = |scene: &Scene| scene.network.as_ref().map(|own| own.model.clone());
        self.view_data
            .clone()
            .filter(|view_data| model(&view_data.request.scene) == model(&self.scene))
    }

    pub fn shapes(&self) -> Shapes {
        Shapes {
            source: self.input.frame().map(|frame| frame.shape()),
            graph: self.view_data_of_the_model().map(|view_data| view_data.graph.clone()),
        }
    }

    /// See [`Scene::inputs`].
    pub fn inputs(&self) -> Vec<Shape> {
        let first = self.scene.stack_input(&self.shapes());
        first.map(|first| self.scene.inputs(first)).unwrap_or_default()
    }

    /// The layer whose settings the controls show: the selected one or, of a trained layer, the
    /// convolution or pooling on its card.
    pub fn controlled_layer(&self) -> LayerId {
        let LayerId::Trained(selected) = self.view.layer else { return self.view.layer };
        let window = self.shapes().graph.and_then(|graph| graph.window_beside(selected));
        LayerId::Trained(window.unwrap_or(selected))
    }

    /// Its settings, and its input if that is known.
    pub fn layer(&self) -> Option<(Layer, Option<Shape>)> {
        self.scene.layer(self.controlled_layer(), &self.shapes())
    }

    pub(super) fn set_layer(&mut self, id: LayerId, layer: Layer) -> Result<(), TrainedSetting> {
        // Such a layer is no longer fused, and so leaves the card that is selected.
        if !layer.kernel.is_auto() && id == self.controlled_layer() {
            self.view.layer = id;
        }
        self.scene.set_layer(id, layer, &self.shapes())
    }

    pub(super) fn replace_layer(&mut self, layer: Layer) {
        let selected = self.view.layer.hand_built();
        self.replace_layers(|scene| match selected.and_then(|at| scene.layers.get_mut(at)) {
            Some(own) => *own = layer,
            None => {
                scene.network = None;
                scene.layers = vec![layer];
            }
        });
    }

    /// Of the trained layer with this name.
    pub fn edit_of(&self, layer: &str) -> Edit {
        self.scene.network.as_ref().map(|choice| choice.edit_of(layer)).unwrap_or_default()
    }

    pub(super) fn change_network(&mut self, change: impl FnOnce(&mut NetworkChoice)) {
        if let Some(choice) = &mut self.scene.network {
            change(choice);
        }
    }

    /// Turning to Debug also turns from a fused result to the convolution that makes it.
    pub(super) fn set_view(&mut self, view: View) {
        let is_debugging = |view: &View| view.workspace == Workspace::Debug;
        let enters_debug = is_debugging(&view) && !is_debugging(&self.view);
        self.view = view;
        if enters_debug {
            self.view.layer = self.controlled_layer();
        }
    }

    pub(super) fn select_layer(&mut self, layer: LayerId) {
        self.view.layer = layer;
        self.view.pin = None;
        self.view.channel = None;
    }

    /// Goes through the trained layers, and on through the hand-built ones.
    pub(super) fn step_layer(&mut self, steps: isize) {
        let trained = self.trained_count().unwrap_or(usize::MAX / 2);
        let at = match self.view.layer {
            LayerId::Trained(number) => number,
            LayerId::HandBuilt(number) => trained + number,
        };
        let last = (trained + self.scene.layers.len()).saturating_sub(1);
        let to = at.saturating_add_signed(steps).min(last);
        self.view.layer = to.checked_sub(trained).map_or(LayerId::Trained(to), LayerId::HandBuilt);
    }

    /// The first one follows the trained layer that is selected.
    pub(super) fn add_layer(&mut self, layer: Layer) {
        if self.scene.layers.is_empty() {
            self.follow_selected_layer();
        }
        self.view.layer = LayerId::HandBuilt(self.scene.layers.len());
        self.scene.layers.push(layer);
    }

    /// What a layer that is added now would read.
    pub fn input_of_a_new_layer(&self) -> Option<Shape> {
        match self.shapes().graph {
            Some(graph) if self.scene.layers.is_empty() => {
                graph.network.shape(graph.nearest_computed(self.view.layer)).ok()
            }
            _ => self.inputs().last().copied(),
        }
    }

    /// Makes the hand-built layers read the trained layer that is selected.
    pub(super) fn follow_selected_layer(&mut self) {
        let Some(graph) = self.shapes().graph else { return };
        let layer = graph.network.trained_layers().get(graph.nearest_computed(self.view.layer));
        if let Some((choice, layer)) = self.scene.network.as_mut().zip(layer) {
            choice.layers_follow = Some(layer.name.clone());
        }
    }

    pub(super) fn remove_layer(&mut self, at: usize) {
        if at < self.scene.layers.len() {
            self.scene.layers.remove(at);
            self.view.layer = LayerId::HandBuilt(at.saturating_sub(1));
        }
    }

    /// The moved layer stays selected.
    pub(super) fn move_layer(&mut self, from: usize, to: usize) {
        if from.max(to) < self.scene.layers.len() {
            let layer = self.scene.layers.remove(from);
            self.scene.layers.insert(to, layer);
            self.view.layer = LayerId::HandBuilt(to);
        }
    }

    /// Views take it for granted that the selected layer exists.
    pub(super) fn keep_selection_in_range(&mut self) {
        let last_trained = self.trained_count().unwrap_or(usize::MAX).checked_sub(1);
        let last_hand_built = self.scene.layers.len().checked_sub(1);
        self.view.layer = match (self.view.layer, last_trained, last_hand_built) {
            (LayerId::Trained(number), Some(last), _) => LayerId::Trained(number.min(last)),
            (LayerId::HandBuilt(number), _, Some(last)) => LayerId::HandBuilt(number.min(last)),
            (_, Some(last), _) => LayerId::Trained(self.last_trained.min(last)),
            (_, None, _) => LayerId::HandBuilt(0),
        };
        if let LayerId::Trained(number) = self.view.layer {
            self.last_trained = number;
        }
    }

    /// `None` until the model has run.
    fn trained_count(&self) -> Option<usize> {
        if self.scene.network.is_none() {
            return Some(0);
        }
        Some(self.shapes().graph?.network.trained)
    }
}
