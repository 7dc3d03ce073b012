//! Getting pictures, tensors, videos and cameras into the window.

use convscope::math::tensor::{Shape, Tensor};
use convscope::model::scene::Scene;
use convscope::source::{CameraChoice, Source};
use egui::{Event, Key, Modifiers};
use serde_json::Value;

use super::harness::Window;
use crate::fixture::{data, read_npy};

impl Window {
    fn input(&mut self) -> Tensor {
        self.view_data().source.value.read(self.session().gpu()).unwrap()
    }

    fn position(&mut self) -> usize {
        self.session().view().frame
    }
}

#[test]
fn every_kind_of_file_opens_to_its_values_and_bad_ones_change_nothing() {
    let manifest: Vec<Value> =
        serde_json::from_slice(&std::fs::read(data("inputs/manifest.json")).unwrap()).unwrap();
    let mut window = Window::on("pattern:impulse");
    for entry in manifest {
        let (name, before) = (entry["file"].as_str().unwrap(), window.session().scene().clone());
        window.drop_file(data("inputs").join(name));
        let Some(expected) = entry["expected"].as_str() else {
            assert!(window.says(name.trim_start_matches("bad/")), "{name} is not refused by name");
            assert_eq!(*window.session().scene(), before);
            continue;
        };
        if window.session().input().status.live {
            window.press(Modifiers::NONE, Key::Space);
            window.set("Frame", 0.0);
            window.until(|window| window.position() == 0);
            window.settle();
        }
        let got = match entry["kind"].as_str() {
            Some("filter") => {
                let weights =
                    window.view_data().node().unwrap().op.conv().unwrap().weights().clone();
                convscope::model::filter::Matrix::of_filter(&weights, 0, None).values
            }
            _ => window.input().into_values(),
        };
        let (expected, tolerance) = (
            read_npy(&data("inputs").join(expected)).1,
            entry["tolerance"].as_f64().unwrap() as f32,
        );
        let close = |(a, b): (&f32, &f32)| {
            a == b || (a - b).abs() <= tolerance * b.abs().max(1.0) || (a.is_nan() && b.is_nan())
        };
        assert!(got.len() == expected.len() && got.iter().zip(&expected).all(close), "{name}");
    }
}

#[test]
fn a_batch_gets_a_selector() {
    let mut window = Window::open();
    window.open_tensor(&Tensor::from_fn(Shape::new(3, 1, 4, 4), |at| at.n as f32));
    window.choose("Filter gallery", "Identity");
    window.set("Image", 2.0);
    assert!(window.says("mean 2"));
}

#[test]
fn a_large_picture_is_shrunk_says_so_and_can_be_seen_whole() {
    let mut window = Window::open();
    window.set("Stride", 8.0);
    let path = window.path("large.png");
    image::GrayImage::new(3000, 2000).save(&path).unwrap();
    window.drop_file(path);
    assert!(window.view_data().source.shape().w < 3000);
    window.choose("Source", "Full size, 2000×3000");
    assert_eq!(window.view_data().source.shape(), Shape::new(1, 1, 2000, 3000));
    window.click("A quarter, 500×750");
    assert_eq!(window.view_data().source.shape().w, 750);
}

#[test]
fn a_live_source_pauses_steps_traces_a_pin_and_gives_a_still() {
    let mut window = Window::on("pattern:impulse");
    window.choose("Samples", "Moving");
    window.until(|window| window.position() > 2);
    // The counter stays with the maps when they stop and the source runs on.
    window.change_layer(0, |layer| layer.groups = 2);
    window.until(|window| window.session().problem().is_some());
    let shown = window.view_data().request.position;
    window.until(|window| window.position().abs_diff(shown) > 2);
    assert!(window.says(&format!("{} / 240", shown + 1)));
    window.click("Undo");
    window.click("Play or pause");
    window.set("Frame", 5.0);
    window.until(|window| window.position() == 5);
    window.settle();
    let place = window.place_of(4, 180, 320);
    window.click_at(place);
    for position in 6..9 {
        window.click("Next frame");
        window.until(|window| window.position() == position);
        window.settle();
    }
    assert!(window.says("4 frames"));

    let frame = window.input();
    window.click("Grab a still");
    assert!(!window.session().input().status.live);
    assert!(window.input().values().iter().zip(frame.values()).all(|(a, b)| (a - b).abs() < 1e-6));
}

#[test]
fn a_folder_steps_through_its_pictures() {
    let mut window = Window::open();
    let folder = window.path("photos");
    std::fs::create_dir(&folder).unwrap();
    for (name, width) in [("2.png", 20), ("10.png", 30)] {
        image::GrayImage::new(width, 10).save(folder.join(name)).unwrap();
    }
    window.click("File");
    window.harness.key_press_modifiers(Modifiers::COMMAND | Modifiers::SHIFT, Key::O);
    window.settle();
    window.type_path(&folder, "Open");
    assert_eq!(window.view_data().source.shape().w, 20);
    window.click("Next frame");
    window.until(|window| window.view_data().source.shape().w == 30);
}

#[test]
fn a_pasted_picture_becomes_the_source() {
    let mut window = Window::open();
    window.send(Event::PasteImage(
        egui::ColorImage::filled([5, 4], egui::Color32::from_rgb(255, 0, 51)).into(),
    ));
    let input = window.input();
    assert_eq!(
        (input.shape(), input.plane(0, 0)[0], input.plane(0, 2)[0]),
        (Shape::new(1, 3, 4, 5), 1.0, 0.2)
    );
}

#[test]
fn a_scene_never_turns_the_camera_on_and_survives_its_absence() {
    let scene = Scene::of(Source::Camera(CameraChoice { index: 99, ..CameraChoice::default() }));
    let mut window = Window::with(scene.clone());
    assert!(window.session().input().feed().is_none() && !window.says("camera off"));
    window.click("Turn the camera on");
    assert!(window.says("amera 99") && window.says("Try again"));
    assert_eq!(*window.session().scene(), scene);
}
