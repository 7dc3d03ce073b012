//! Reads a model again when its files change, so that a training run can be watched.

use super::Session;
use crate::model::evaluation::ViewData;
use crate::model::import::{Model, ModelSource, Step, Watch};
use crate::model::network::Network;
use crate::model::scene::{LayerId, Other, Scene};

impl Session {
    /// Watches the scene's model and the one that it is compared with, and takes in their changes.
    pub(super) fn follow_models(&mut self) {
        let other = match self.view.other.as_ref().filter(|_| self.view.mode.compares()) {
            Some(Other::Model(model)) => Some(model),
            _ => None,
        };
        let own = self.scene.network.as_ref().map(|choice| &choice.model);
        let wanted: Vec<_> = own.into_iter().chain(other).cloned().collect();
        self.watches.retain(|watch| wanted.contains(watch.source()));
        for source in wanted {
            if self.watches.iter().all(|watch| *watch.source() != source) {
                self.watches.push(Watch::new(source, self.waker.callback()));
            }
        }
        // Checkpoints may come faster than they are computed, and each would cancel the last.
        if !self.is_answered() {
            return;
        }
        let changes_of = |watch: &Watch| (watch.source().clone(), watch.take_changes());
        for (source, changes) in Vec::from_iter(self.watches.iter().map(changes_of)) {
            if let Some(model) = changes.newest {
                self.reload(&source, &model);
                changes.replaced.iter().for_each(|old| self.move_edits(&source, old, &model));
            }
            if let Some(error) = changes.failure {
                self.complain(format_args!("{error}. Its last good version stays in use."));
            }
        }
    }

    fn reload(&mut self, source: &ModelSource, model: &Model) {
        let wish = |model: &Model| (model.framing, model.input_dims.clone());
        let shown = self.view_data_of_the_model().and_then(|it| it.graph.network.model.clone());
        let is_own = self.scene.network.as_ref().is_some_and(|choice| choice.model == *source);
        // A camera or a video plays on, unless the model now asks for other frames.
        if is_own && shown.is_none_or(|shown| wish(&shown) != wish(model)) {
            self.input.reopen();
        }
        self.dumps = None;
        self.read_files_again();
        self.tell(format_args!("{} has changed, and was read again", source.title()));
    }

    /// Edits are kept by their tensors' names, and an exporter numbers those afresh when a layer is
    /// added. So each moves to its own layer's new name, also in the steps of undo.
    fn move_edits(&mut self, source: &ModelSource, old: &Model, new: &Model) {
        let move_in = |scene: &mut Scene| {
            let mut dropped = 0;
            if let Some(choice) = scene.network.as_mut().filter(|choice| choice.model == *source) {
                for (name, edit) in std::mem::take(&mut choice.edits) {
                    match new_name(&name, old, new) {
                        Some(name) => drop(choice.edits.insert(name, edit)),
                        None => dropped += 1,
                    }
                }
                if let Some(name) = &mut choice.layers_follow {
                    *name = new_name(name, old, new).unwrap_or(name.clone());
                }
            }
            dropped
        };
        let before = self.file();
        self.history.rewrite(|scene| _ = move_in(scene));
        if move_in(&mut self.scene) > 0 {
            self.document.set_aside(before);
            self.tell(format_args!(
                "{} was read again, and no longer has some layers that you edited. \
                 File ▸ Recover unsaved edits has those edits.",
                source.title()
            ));
        }
    }

    /// `new` may be of another version of the model, with more or fewer layers before the selected one.
    pub(super) fn keep_selected_name(&mut self, new: &ViewData) {
        let LayerId::Trained(number) = self.view.layer else { return };
        let Some(old) = self.view_data_of_the_model() else { return };
        let name = |network: &Network| Some(network.trained_layers().get(number)?.title.clone());
        let (old, new) = (&old.graph.network, &new.graph.network);
        if let Some(found) =
            name(old).filter(|_| name(old) != name(new)).and_then(|it| new.find(&it).ok())
        {
            self.view.layer = LayerId::Trained(found);
            self.freshness.outdate();
        }
    }
}

/// What `new` calls the tensor `name` of `old`: that of the same operator in the same module, with
/// weights of the same shapes. Several such steps are matched in order, if both have as many.
fn new_name(name: &str, old: &Model, new: &Model) -> Option<String> {
    let makes_it = |step: &Step| step.outputs.iter().position(|output| output == name);
    let Some((own, output)) = old.steps.iter().find_map(|step| Some((step, makes_it(step)?)))
    else {
        return Some(if name == old.input { new.input.clone() } else { name.into() });
    };
    let shapes = |step: &Step, model: &Model| {
        let constants = step.inputs.iter().filter_map(|input| model.constants.get(input));
        Vec::from_iter(constants.map(|constant| constant.dims.clone()))
    };
    let [before, after] = [old, new].map(|model| {
        Vec::from_iter(model.steps.iter().filter(|step| {
            (&step.operator, &step.modules) == (&own.operator, &own.modules)
                && shapes(step, model) == shapes(own, old)
        }))
    });
    let place = before.iter().position(|step| makes_it(step).is_some())?;
    after.get(place).filter(|_| after.len() == before.len())?.outputs.get(output).cloned()
}
