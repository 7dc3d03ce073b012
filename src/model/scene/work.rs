use super::{Bookmark, Scene, View};

/// What the user has made: the scene, and the changes to a lesson, which lie in the view. When it
/// changes, there is a step to undo and something to save.
#[derive(Clone, Debug)]
pub struct Work {
    scene: Scene,
    lesson: Bookmark,
}

impl Work {
    pub fn of(scene: &Scene, view: &View) -> Self {
        Self { scene: scene.clone(), lesson: view.lesson.clone() }
    }

    pub fn is(&self, scene: &Scene, view: &View) -> bool {
        self.scene == *scene
            && self.lesson.has_same_edits(&view.lesson)
            && self.lesson.attempts() == view.lesson.attempts()
    }

    pub fn restore(&self, scene: &mut Scene, view: &mut View) {
        scene.clone_from(&self.scene);
        view.lesson.changes.clone_from(&self.lesson.changes);
        view.lesson.cut.drawing.clone_from(&self.lesson.cut.drawing);
        view.lesson.cut.given.clone_from(&self.lesson.cut.given);
    }

    /// Whether a scene's file could hold it.
    pub fn is_finite(&self) -> bool {
        let lesson_weights = self.lesson.changes.weights.iter();
        let mut weights =
            self.scene.layers.iter().map(|layer| &layer.weights).chain(lesson_weights);
        // Only a NaN differs from itself.
        let has_nan =
            self.scene != self.scene.clone() || self.lesson.changes != self.lesson.changes.clone();
        !has_nan && weights.all(|weights| weights.is_finite())
    }
}
