use super::{Changes, Scene, View};

/// What the user has made: the scene, and the changes to a lesson, which lie in the view. When it
/// changes, there is a step to undo and something to save.
#[derive(Clone, Debug)]
pub struct Work {
    scene: Scene,
    lesson: Changes,
    drawing: Vec<Vec<String>>,
}

impl Work {
    pub fn of(scene: &Scene, view: &View) -> Self {
        Self {
            scene: scene.clone(),
            lesson: view.lesson.changes.clone(),
            drawing: view.lesson.cut.drawing.clone(),
        }
    }

    pub fn is(&self, scene: &Scene, view: &View) -> bool {
        self.scene == *scene
            && self.lesson == view.lesson.changes
            && self.drawing == view.lesson.cut.drawing
    }

    pub fn restore(&self, scene: &mut Scene, view: &mut View) {
        scene.clone_from(&self.scene);
        view.lesson.changes.clone_from(&self.lesson);
        view.lesson.cut.drawing.clone_from(&self.drawing);
    }

    /// Whether a scene's file could hold it.
    pub fn is_finite(&self) -> bool {
        let lesson_weights = self.lesson.weights.iter();
        let mut weights =
            self.scene.layers.iter().map(|layer| &layer.weights).chain(lesson_weights);
        // Only a NaN differs from itself.
        let has_nan = self.scene != self.scene.clone() || self.lesson != self.lesson.clone();
        !has_nan && weights.all(|weights| weights.is_finite())
    }
}
