//! Notices what commands have changed, and turns it into undo steps and drafts.

use super::{History, Session};
use crate::model::scene::{Scene, View, Work};

const NOT_FINITE: &str = "that would put NaN or infinity in the scene, so nothing was changed";

/// What the user's hands are in the middle of. A drag is one step of undo, and so is what is typed
/// in one field.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Gesture {
    #[default]
    None,
    Dragging,
    Typing,
    /// What was typed is taken back.
    TypingCancelled,
}

pub(super) struct Edits {
    /// As of the last check.
    seen: Work,
    /// No layer was refused for weights that do not fit it.
    was_fitting: bool,
    /// These wait for the source's shape, and for the end of a drag.
    needs_adapting: bool,
    needs_draft: bool,
}

impl Edits {
    pub(super) fn new(scene: &Scene, view: &View) -> Self {
        Self {
            seen: Work::of(scene, view),
            was_fitting: true,
            needs_adapting: false,
            needs_draft: false,
        }
    }

    /// Takes a scene as it is, such as one that was opened or that Undo brought back.
    pub(super) fn accept(&mut self, scene: &Scene, view: &View) {
        *self = Self::new(scene, view);
    }
}

impl Session {
    /// Takes back an edit that no file could hold, and lets layers adapt to any other.
    pub(super) fn check_edits(&mut self) {
        if !self.edits.seen.is(&self.scene, &self.view) {
            if Work::of(&self.scene, &self.view).is_finite() {
                // A scene that was refused stays so until the user agrees to adapt it.
                self.edits.needs_adapting = self.edits.was_fitting && !self.scene.layers.is_empty();
                self.edits.needs_draft = true;
            } else {
                self.edits.seen.restore(&mut self.scene, &mut self.view);
                self.complain(NOT_FINITE);
            }
        }
        if let Some(input) = self.scene.stack_input(&self.shapes()) {
            if std::mem::take(&mut self.edits.needs_adapting) {
                self.scene.adapt_to(input);
            }
            self.edits.was_fitting = self.input.is_stand_in() || self.scene.fits(input);
        } else if self.is_answered() {
            // The network does not reach the layers, so there is nothing to wait for.
            self.edits.needs_adapting = false;
        }
        self.edits.seen = Work::of(&self.scene, &self.view);
    }

    /// Gives whether it made a step.
    pub(super) fn keep_edits(&mut self, gesture: Gesture) -> bool {
        if gesture == Gesture::Dragging {
            return false;
        }
        if std::mem::take(&mut self.edits.needs_draft) {
            self.document.keep_draft(self.file());
        }
        // Adapting belongs to the step that makes it necessary.
        let is_step = gesture != Gesture::Typing
            && !self.edits.needs_adapting
            && self.history.record(&self.scene, &self.view);
        if is_step {
            log::info!("edited scene: {}", self.scene);
        }
        if is_step && gesture == Gesture::TypingCancelled {
            self.step_history(History::undo);
        }
        is_step
    }
}
