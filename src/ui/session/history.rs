use crate::scene::Scene;

const DEPTH: usize = 500;

/// Undo and redo. A step is a whole scene, so every edit has one.
pub struct History {
    past: Vec<Scene>,
    present: Scene,
    future: Vec<Scene>,
}

impl History {
    pub fn new(scene: &Scene) -> Self {
        Self { past: Vec::new(), present: scene.clone(), future: Vec::new() }
    }

    /// Makes `scene` a step, if it is not the present one.
    pub fn record(&mut self, scene: &Scene) -> bool {
        let is_new = *scene != self.present;
        if is_new {
            self.past.push(std::mem::replace(&mut self.present, scene.clone()));
            self.past.drain(..self.past.len().saturating_sub(DEPTH));
            self.future.clear();
        }
        is_new
    }

    pub fn can_undo(&self) -> bool {
        !self.past.is_empty()
    }

    pub fn can_redo(&self) -> bool {
        !self.future.is_empty()
    }

    pub fn undo(&mut self, scene: &mut Scene) {
        self.record(scene);
        self.future
            .extend(self.past.pop().map(|earlier| std::mem::replace(&mut self.present, earlier)));
        scene.clone_from(&self.present);
    }

    pub fn redo(&mut self, scene: &mut Scene) {
        self.record(scene);
        self.past
            .extend(self.future.pop().map(|later| std::mem::replace(&mut self.present, later)));
        scene.clone_from(&self.present);
    }
}
