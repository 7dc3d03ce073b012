//! The ways into each view, which random clicks would seldom find.

use convscope::app::session::Command;
use convscope::model::scene::Stroke;
use egui::{Key, Modifiers};
use fastrand::Rng;

use crate::fixture::data;
use crate::networks::{model_path, write_dumps};
use crate::window::harness::Window;

type Start = fn(&mut Window, &mut Rng);

pub(super) const STARTS: [Start; 12] = [
    |_, _| {},
    |window, _| window.click("Learn"),
    |window, _| window.click("Debug"),
    ask_why,
    inside_a_kernel,
    compare_dumps,
    the_models_card,
    two_at_once,
    what_maps_like,
    homework,
    type_numbers,
    export_a_figure,
];

/// A copy, since a random export may replace it.
fn drop_copy(window: &mut Window, file: &str) {
    let copy = window.path(file.rsplit('/').next().unwrap());
    std::fs::copy(data(file), &copy).unwrap();
    window.drop_file(copy);
}

fn open_classifier(window: &mut Window) {
    drop_copy(window, "gradients/methods/x.npy");
    drop_copy(window, "gradients/methods/model.onnx");
}

fn ask_why(window: &mut Window, _: &mut Rng) {
    open_classifier(window);
    window.click_class(2);
    window.apply(Command::SetHidden(vec![Stroke { radius: 200, points: vec![[300, 400]] }]));
    window.click("Paint to hide");
}

fn inside_a_kernel(window: &mut Window, rng: &mut Rng) {
    window.apply(Command::SetResize(Some([12, 16])));
    std::fs::copy("examples/kernels/tiled.wgsl", window.path("tiled.wgsl")).unwrap();
    drop_copy(window, "../../examples/kernels/tiled.toml");
    window.click(rng.choice(["Invocation", "Workgroup", "Memory use", "Time"]).unwrap());
}

fn compare_dumps(window: &mut Window, _: &mut Rng) {
    drop_copy(window, "networks/resnet/x.npy");
    window.drop_file(model_path("resnet"));
    write_dumps(&window.path("dumps"), "resnet");
    window.apply(Command::CompareDumps(window.path("dumps")));
    window.settle();
    window.click("Errors by layer");
}

fn the_models_card(window: &mut Window, rng: &mut Rng) {
    let models = ["intake/further.onnx", "networks/vit/model.onnx", "networks/qdq/model.onnx"];
    drop_copy(window, "intake/photo.png");
    drop_copy(window, rng.choice(models).unwrap());
    window.click("Model");
}

fn two_at_once(window: &mut Window, rng: &mut Rng) {
    if rng.bool() {
        open_classifier(window);
    }
    window.click(rng.choice(["Wipe", "Difference"]).unwrap());
    window.choose("Compare with", "Cat");
}

fn what_maps_like(window: &mut Window, rng: &mut Rng) {
    drop_copy(window, "likes/photos/1.png");
    drop_copy(window, "likes/model.onnx");
    window.apply(Command::ScanForPatches(data("likes/photos")));
    window.click("What maps like");
    if rng.bool() {
        window.choose("The grid shows", "Their best patches");
    }
}

fn homework(window: &mut Window, _: &mut Rng) {
    drop_copy(window, "../../examples/lessons/homework.toml");
    window.click("Your answer");
}

fn type_numbers(window: &mut Window, rng: &mut Rng) {
    window.click("Learn");
    let lesson = rng.choice(convscope::learn::LESSONS.iter()).unwrap();
    window.change_view(|view| convscope::learn::Place::first_of(lesson).open(&mut view.lesson));
    window.send(egui::Event::Paste("1 2 3 4; 5 6 7 8; 9 0 1 2".into()));
    window.press(Modifiers::NONE, Key::F6);
    window.press(Modifiers::NONE, Key::Enter);
}

fn export_a_figure(window: &mut Window, rng: &mut Rng) {
    window.click(rng.choice(["Explore", "Learn", "Debug"]).unwrap());
    window.press(Modifiers::COMMAND, Key::E);
    assert!(window.says("Export a figure"));
}
