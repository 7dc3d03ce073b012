//! Gradients and attribution. `tests/networks/make_gradients.py` writes the right answers.

mod command;
mod gradients;
pub mod likes;
mod methods;

use std::path::PathBuf;
use std::sync::Arc;

use convscope::math::tensor::Tensor;
use convscope::model::import::ModelSource;
use convscope::model::scene::{NetworkChoice, Scene, SceneGraph};
use convscope::source::Source;

use crate::fixture::{data, read_tensor};
use crate::networks::arrays_in;

fn folder(case: &str) -> PathBuf {
    data("gradients").join(case)
}

fn input(case: &str) -> Tensor {
    read_tensor(&folder(case).join("x.npy"))
}

fn answer(name: &str) -> Vec<f32> {
    arrays_in(&folder("methods").join("answers.npz")).remove(name).expect(name).1
}

fn scene(case: &str) -> Scene {
    let mut scene = Scene::of(Source::File(folder(case).join("x.npy")));
    let source = ModelSource::File(folder(case).join("model.onnx"));
    scene.set_network(NetworkChoice::new(source));
    scene
}

fn lowered(scene: &Scene, input: &Tensor) -> Arc<SceneGraph> {
    Arc::new(scene.lower(input.shape()).unwrap())
}
