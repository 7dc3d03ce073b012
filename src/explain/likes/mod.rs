//! What a layer's maps respond to: the best patches of real pictures, synthesised pictures, and
//! the layer at a glance. `docs/why.md` defines each.

mod ascent;
mod best;
mod footprint;
mod glance;
mod kept;
mod scan;
mod spectrum;
mod synthesis;

pub use best::{Best, Hit, Sighting, USUAL_HITS};
pub use footprint::Footprint;
pub use glance::Glance;
pub use scan::Scan;
pub use synthesis::{Recipe, Synthesis, USUAL_STEPS};

use crate::compute::kernel::Kernel;
use crate::model::scene::Scene;

/// Without what belongs to the scene's own input. A user's kernel has been checked on its size only.
pub fn bare(scene: &Scene) -> Scene {
    let mut scene = scene.clone();
    // Paint belongs to one picture, and would hide parts of all the others.
    scene.hidden.clear();
    scene.kernels_mut().for_each(|kernel| *kernel = Kernel::Auto);
    scene
}
