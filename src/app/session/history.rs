use crate::model::scene::{Bookmark, Scene, View, Workspace};

const DEPTH: usize = 500;

/// Undo and redo. A step is a whole scene and the work in a lesson, so every edit has one.
#[derive(Clone)]
pub struct History {
    past: Vec<UndoStep>,
    present: UndoStep,
    future: Vec<UndoStep>,
}

type UndoStep = (Scene, Bookmark);

impl History {
    pub fn new(scene: &Scene, view: &View) -> Self {
        Self { past: Vec::new(), present: (scene.clone(), view.lesson.clone()), future: Vec::new() }
    }

    /// Makes a step, if anything has been edited since the present one.
    pub fn record(&mut self, scene: &Scene, view: &View) -> bool {
        let is_new = *scene != self.present.0 || !view.lesson.has_same_edits(&self.present.1);
        if is_new {
            self.past.push(self.present.clone());
            self.past.drain(..self.past.len().saturating_sub(DEPTH));
            self.future.clear();
            self.present.0.clone_from(scene);
        }
        // Also without an edit, so that undo leads to the place in the lesson of the next one.
        self.present.1.clone_from(&view.lesson);
        is_new
    }

    /// Changes the scene of every step, and makes no new one.
    pub fn rewrite(&mut self, mut change: impl FnMut(&mut Scene)) {
        let steps = self.past.iter_mut().chain([&mut self.present]).chain(&mut self.future);
        steps.for_each(|(scene, _)| change(scene));
    }

    pub fn can_undo(&self) -> bool {
        !self.past.is_empty()
    }

    pub fn can_redo(&self) -> bool {
        !self.future.is_empty()
    }

    pub fn undo(&mut self, scene: &mut Scene, view: &mut View) {
        self.record(scene, view);
        self.future
            .extend(self.past.pop().map(|earlier| std::mem::replace(&mut self.present, earlier)));
        self.restore(scene, view);
    }

    pub fn redo(&mut self, scene: &mut Scene, view: &mut View) {
        self.record(scene, view);
        self.past
            .extend(self.future.pop().map(|later| std::mem::replace(&mut self.present, later)));
        self.restore(scene, view);
    }

    fn restore(&self, scene: &mut Scene, view: &mut View) {
        let (its_scene, its_lesson) = &self.present;
        if !its_lesson.has_same_edits(&view.lesson) {
            let Bookmark { large_type, reduced_motion, .. } = view.lesson;
            // Neither a save of the lesson's file nor a try at a question is taken back.
            let own = view.lesson.own.take();
            view.lesson =
                Bookmark { large_type, reduced_motion, own, quiz: false, ..its_lesson.clone() };
            // Nothing is taken back out of sight.
            if its_scene == scene {
                view.workspace = Workspace::Learn;
            }
        }
        scene.clone_from(its_scene);
    }
}
