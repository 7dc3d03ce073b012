//! What is shown, vouched for and exported belongs to the scene as it is now.

use std::fs;
use std::path::{Path, PathBuf};

use convscope::app::session::{Command, Export, Stale};
use convscope::math::tensor::{Shape, Tensor};
use convscope::model::scene::{Scene, SceneFile, Weights};
use convscope::source::Source;

use super::harness::Window;
use crate::fixture::{data, read_tensor};

const TICK: &str = "Matches the reference";

fn export_to(path: &Path) -> Command {
    Command::Export(Export::Array, path.into(), egui::Theme::Dark)
}

#[test]
fn an_export_that_is_asked_for_early_waits_for_the_new_scene() {
    let mut window = Window::on("pattern:edge");
    assert!(window.says(TICK));
    let mut scene = Scene::of("sample:cat".parse().unwrap());
    scene.layers[0].maps = 3;
    let path = window.path("maps.npy");
    window.apply(Command::Begin(Box::new(SceneFile { scene, ..SceneFile::default() })));
    assert_eq!(window.session().result().err(), Some(Stale::Computing));
    window.apply(export_to(&path));
    window.harness.step();
    window.until(|window| {
        let is_fresh = window.session().result().is_ok();
        assert!(is_fresh || !window.says(TICK), "a tick stands over maps of another scene");
        is_fresh
    });
    window.settle();
    assert_eq!(read_tensor(&path), window.maps());
    assert_eq!(window.maps().shape().c, 3);
}

#[test]
fn an_export_straight_after_an_edit_has_that_edit() {
    let mut window = Window::on("pattern:edge");
    let path = window.path("maps.npy");
    window.change_layer(0, |layer| layer.stride = [2, 2]);
    window.apply(export_to(&path));
    window.settle();
    assert_eq!(read_tensor(&path).shape(), Shape::new(1, 8, 32, 32));
}

#[test]
fn the_maps_of_a_picture_that_stands_in_are_not_exported() {
    let mut window = Window::with(Scene::of(Source::File("gone.png".into())));
    assert!(!window.says(TICK));
    let path = window.path("maps.npy");
    window.apply(export_to(&path));
    window.settle();
    assert!(!path.exists() && window.says("stands in for the scene's source"));
    window.click("Debug");
    window.click("Diagnose");
    window.click("Diagnose this layer's own kernel");
    assert!(window.says("No diagnosis") && !window.says("Matches"));
}

#[test]
fn a_large_array_is_not_resampled() {
    let mut scene = Scene::of("pattern:edge".parse().unwrap());
    scene.layers.clear();
    let mut window = Window::with(scene);
    let array = Tensor::random(Shape::new(1, 1, 1500, 2600), 1);
    window.open_tensor(&array);
    assert!(window.maps() == array);
}

#[test]
fn weights_that_do_not_fit_are_refused_until_the_user_adapts_them() {
    let mut scene = Scene::of("pattern:impulse".parse().unwrap());
    scene.layers[0].maps = 1;
    scene.layers[0].weights = Weights::Custom(Tensor::random(Shape::new(1, 1, 5, 5), 1).into());
    let mut window = Window::with(scene);
    assert!(window.says("the filters are 5×5, and the size is 3×3"));
    assert!(window.session().view_data().is_none());
    window.click("Adapt them");
    assert!(window.says("5×5 filters are cropped to 3×3") && window.says(TICK));
    window.set("Size", 5.0);
    assert!(!window.says("cropped") && !window.session().scene().layers[0].adapt);
}

/// Saves the tiny ResNet into `folder`, with every weight of its first convolution set to `weight`.
fn save_resnet(folder: &Path, weight: f32) -> PathBuf {
    let mut bytes = fs::read(data("networks/resnet/model.safetensors")).unwrap();
    let (header, tensors) = safetensors::SafeTensors::read_metadata(&bytes).unwrap();
    let conv = tensors.info("conv1.weight").unwrap();
    let stored = match conv.dtype {
        safetensors::Dtype::F16 => half::f16::from_f32(weight).to_le_bytes().to_vec(),
        _ => weight.to_le_bytes().to_vec(),
    };
    let (start, end) = conv.data_offsets;
    for value in bytes[8 + header..][start..end].chunks_exact_mut(stored.len()) {
        value.copy_from_slice(&stored);
    }
    fs::create_dir_all(folder).unwrap();
    fs::write(folder.join("model.safetensors"), bytes).unwrap();
    fs::copy(data("networks/resnet/config.json"), folder.join("config.json")).unwrap();
    folder.to_owned()
}

fn on_the_resnets_input() -> Window {
    Window::with(Scene::of(Source::File(data("networks/resnet/x.npy"))))
}

#[test]
fn a_model_that_is_saved_again_to_the_same_path_shows_its_new_weights() {
    let mut window = on_the_resnets_input();
    let mut maps_with = |weight| {
        window.drop_file(save_resnet(&window.path("net"), weight));
        window.click("Conv");
        window.maps()
    };
    let (once, twice) = (maps_with(0.25), maps_with(0.5));
    let doubled = once.map(|value| 2.0 * value);
    crate::networks::assert_close(twice.values(), doubled.values(), 1e-5, "conv1");
}

#[test]
fn a_layer_with_nan_is_not_taken_out_of_its_network() {
    let mut window = on_the_resnets_input();
    window.drop_file(save_resnet(&window.path("net"), f32::NAN));
    let network = window.session().scene().clone();
    window.click("Send to Explore");
    assert!(window.says("NaN or infinity among its weights"));
    assert_eq!(*window.session().scene(), network);
}

#[test]
fn a_verdict_does_not_outlive_its_layer() {
    let mut window = Window::on("pattern:edge");
    for control in ["Debug", "Diagnose", "Diagnose this layer's own kernel"] {
        window.click(control);
    }
    assert!(window.says("Matches") && !window.says("No diagnosis"));
    window.change_layer(0, |layer| layer.size = [0, 3]);
    window.settle();
    assert!(window.says("No diagnosis") && !window.says("Matches"));
}
