//! What a model is given, in the window.

use convscope::model::import::ModelSource;
use convscope::model::scene::{LayerId, NetworkChoice, Scene, SceneFile};
use convscope::source::Source;
use egui::{Key, Modifiers};
use tempfile::TempDir;

use super::harness::Window;
use crate::networks::assert_close;
use crate::networks::intake::{answer, run, workshop};

fn opened(folder: &TempDir, picture: &str, model: &str) -> Window {
    let mut scene = Scene::of(Source::File(folder.path().join(picture)));
    scene.set_network(NetworkChoice::new(ModelSource::File(folder.path().join(model))));
    Window::with(scene)
}

#[test]
fn the_window_crops_as_run_does_and_a_pin_lands_in_the_crop() {
    let folder = workshop();
    let mut window = opened(&folder, "photo.png", "timm");
    window.change_view(|view| view.layer = LayerId::Trained(0));
    window.settle();
    let right = run(folder.path(), "photo.png --net timm --layer input").1;
    assert_close(window.maps().values(), &right, 1e-6, "the input");
    let placement = window.view_data().request.surround.as_ref().unwrap().placement;
    assert_eq!((placement.scaled, placement.offset), ([25, 34], [0, 5]));

    let crop = window.control("Input picture").rect();
    window.click_at(crop.lerp_inside(egui::vec2(1.5 / 24.0, 20.5 / 24.0)));
    assert_eq!(window.view_data().request.focus.pin, Some([20, 1]));
}

#[test]
fn settings_on_the_models_card_are_kept_by_the_scene() {
    let folder = workshop();
    let mut window = opened(&folder, "photo.png", "batch10.onnx");
    window.change_view(|view| view.layer = LayerId::Trained(0));
    window.settle();
    window.click("Model");
    window.click("Letterbox");
    window.click("BGR");
    window.set("Mean of blue", 0.25);
    let flags = "--fit letterbox --bgr --mean 0.25,0.456,0.485 --std 0.225,0.224,0.229";
    let right = run(folder.path(), &format!("photo.png --net batch10.onnx --layer x {flags}")).1;
    assert_close(window.maps().values(), &right, 1e-6, "the window");

    let file = SceneFile { scene: window.session().scene().clone(), ..SceneFile::default() };
    file.write(&folder.path().join("s.convscope")).unwrap();
    assert_close(&run(folder.path(), "s.convscope --layer x").1, &right, 1e-6, "the scene");
    window.click("Reset its input");
    assert_eq!(window.session().scene().network.as_ref().unwrap().intake, Default::default());
}

#[test]
fn a_graph_that_needs_multiples_runs_at_the_windows_own_size() {
    let mut window = Window::on("sample:cat");
    window.drop_file(crate::fixture::data("intake/free.onnx"));
    let view_data = window.view_data();
    let shape = view_data.source.shape();
    assert_eq!((view_data.graph.network.stop(), [shape.h, shape.w]), (None, [224, 352]));
}

#[test]
fn further_inputs_are_typed_or_chosen() {
    let folder = workshop();
    let mut window = opened(&folder, "photo32.png", "further.onnx");
    window.click("Model");
    window.click("0–1");
    for (name, value) in [("gain", "2.5"), ("shift", "1, -2, 3, 4")] {
        window.click(&format!("Value of {name}"));
        window.send(egui::Event::Text(value.into()));
        window.press(Modifiers::NONE, Key::Enter);
    }
    window.click("Open a file for mask");
    window.type_path(&folder.path().join("mask.png"), "Open");
    let inputs = &window.session().scene().network.as_ref().unwrap().intake.inputs;
    assert_eq!(inputs.len(), 3, "{inputs:?}");
    assert_eq!(window.view_data().graph.network.stop(), None);
    let output = window.view_data().graph.network.output().unwrap();
    window.change_view(|view| view.layer = LayerId::Trained(output));
    window.settle();
    assert_close(window.maps().values(), &answer("further").1, 2e-5, "the output");
}

#[test]
fn a_moving_source_plays_on_through_a_change_of_fit() {
    let mut window = Window::on("pattern:moving");
    window.drop_file(crate::fixture::data("intake/batch10.onnx"));
    window.until(|window| window.view_data().source.shape().h == 32);
    window.until(|window| window.view_data().request.position > 0);
    window.click("Model");
    window.click("Crop");
    window.until(|window| window.view_data().request.surround.is_some());
    let position = window.view_data().request.position;
    window.until(|window| window.view_data().request.position != position);
    assert!(window.session().input().status.playing);
}
