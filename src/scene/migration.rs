//! Scenes of earlier versions. Each migration writes out the defaults that a scene relied on.

use super::{Layer, SceneFile, Weights};

pub fn from_version_1(file: &mut SceneFile) {
    // Every layer adapted. Whether it has to depends on its input, which is not read here.
    let may_misfit =
        |layer: &Layer| matches!(layer.weights, Weights::Custom(_)) || layer.bias.len() > 1;
    for layer in &mut file.scene.layers {
        layer.adapt = may_misfit(layer);
    }
}
