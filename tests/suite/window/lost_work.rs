//! Ways in which edits, or a user's files, could be lost.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use convscope::app::session::{Command, Start};
use convscope::model::scene::{Draft, Scene, SceneFile};
use convscope::source::Source;
use egui::{Event, Key, Modifiers};
use tempfile::TempDir;

use super::harness::Window;
use crate::networks::model_path;

/// As `convscope PATH` does.
fn launched_on(path: &Path, folder: Arc<TempDir>) -> Window {
    let (file, origin) = SceneFile::open(path).unwrap();
    let launch =
        Start { scene: Some(file.clone()), saved: Some((file, origin)), ..Start::default() };
    Window::launch(launch, folder)
}

/// A window on the saved scene `s.convscope`, whose input has one channel.
fn on_a_saved_scene() -> Window {
    let folder = Arc::new(TempDir::new().unwrap());
    let path = folder.path().join("s.convscope");
    fs::write(&path, "version = 2\nsource.pattern = 'edge'\n# Mine\n[[layers]]\n").unwrap();
    launched_on(&path, folder)
}

fn first_filter(scene: &Scene) -> Vec<f32> {
    scene.layers[0].fitted_weights(1).unwrap().values()[..9].to_vec()
}

impl Window {
    fn saved_scene(&self) -> Scene {
        SceneFile::read(&self.path("s.convscope")).unwrap().scene
    }

    fn drafted_scenes(&self) -> Vec<Scene> {
        let paths = self.path("data/drafts").read_dir().into_iter().flatten().flatten();
        let drafts = paths.filter(|entry| SceneFile::is_at(&entry.path()));
        drafts.filter_map(|entry| Some(Draft::read(&entry.path()).ok()?.file.scene)).collect()
    }

    /// All within one frame, as a fast typist's keys are on a slow machine.
    fn type_at_once(&mut self, keys: &str) {
        for sign in keys.chars() {
            let key = |pressed| Event::Key {
                key: Key::Tab,
                physical_key: None,
                pressed,
                repeat: false,
                modifiers: Modifiers::NONE,
            };
            let events = match sign {
                '\t' => vec![key(true), key(false)],
                _ => vec![Event::Text(sign.into())],
            };
            self.harness.input_mut().events.extend(events);
        }
        self.settle();
    }

    fn focus(&mut self, label: &str) {
        self.control(label).focus();
        self.settle();
    }
}

#[test]
fn layers_that_a_model_replaces_can_be_recovered_after_quitting() {
    let mut window = Window::on("sample:cat");
    window.set("Weight 1, 1", 7.5);
    let (layers, folder) = (window.session().scene().clone(), window.folder.clone());
    window.drop_file(model_path("classifier"));
    assert!(window.session().scene().layers.is_empty());
    drop(window);

    let mut window = Window::launch(Start::default(), folder);
    window.choose("File", "Recover unsaved edits");
    window.click("cat, 1 layer 0 min ago");
    assert_eq!(*window.session().scene(), layers);
}

#[test]
fn weights_that_are_typed_faster_than_frames_are_drawn_all_arrive() {
    let mut window = on_a_saved_scene();
    window.focus("Weight 0, 0");
    window.type_at_once("1\t2\t3\t-4\t5.5\t6\t7\t80\t9\t");
    let typed = [1.0, 2.0, 3.0, -4.0, 5.5, 6.0, 7.0, 80.0, 9.0];
    assert_eq!(first_filter(window.session().scene()), typed);
}

#[test]
fn a_weight_that_is_still_being_typed_is_drafted_and_saved() {
    let mut window = on_a_saved_scene();
    window.focus("Weight 0, 0");
    window.type_at_once("3\t4");
    let has_both = |scene: &Scene| first_filter(scene)[..2] == [3.0, 4.0];
    window.until(|window| window.drafted_scenes().iter().any(has_both));
    window.press(Modifiers::COMMAND, Key::S);
    assert!(has_both(&window.saved_scene()));
    assert!(fs::read_to_string(window.path("s.convscope")).unwrap().contains("# Mine\n[[layers]]"));

    window.focus("Weight 2, 2");
    window.type_at_once("55");
    window.press(Modifiers::NONE, Key::Escape);
    assert_eq!(window.saved_scene(), *window.session().scene());

    window.focus("Stride value");
    window.type_at_once("3");
    window.press(Modifiers::COMMAND, Key::S);
    assert_eq!(window.saved_scene().layers[0].stride, [3, 3]);
}

#[test]
fn saving_does_not_overwrite_what_another_window_saved() {
    let mut first = on_a_saved_scene();
    let mut second = launched_on(&first.path("s.convscope"), first.folder.clone());
    second.set("Stride", 2.0);
    second.press(Modifiers::COMMAND, Key::S);
    let theirs = second.session().scene().clone();

    first.set("Dilation", 4.0);
    first.press(Modifiers::COMMAND, Key::S);
    assert!(first.says("has changed on disk"));
    assert_eq!(first.saved_scene(), theirs);

    first.click("Replace the file");
    assert_eq!(first.saved_scene(), first.session().scene().clone());
    assert!(first.drafted_scenes().contains(&theirs));
    first.set("Dilation", 5.0);
    first.press(Modifiers::COMMAND, Key::S);
    assert_eq!(first.saved_scene().layers[0].dilation, [5, 5]);
}

#[test]
fn a_pasted_picture_is_saved_beside_the_scene_and_replaces_no_file() {
    let mut window = on_a_saved_scene();
    fs::write(window.path("s-still-1.png"), "another scene's").unwrap();
    let picture = egui::ColorImage::filled([5, 4], egui::Color32::RED);
    window.send(Event::PasteImage(picture.into()));
    for dilation in [2.0, 3.0] {
        window.set("Dilation", dilation);
        window.press(Modifiers::COMMAND, Key::S);
    }
    assert_eq!(fs::read_to_string(window.path("s-still-1.png")).unwrap(), "another scene's");
    let Source::File(still) = window.saved_scene().source else { panic!("it has no file") };
    assert!(still.ends_with("s-still-2.png") && !window.path("s-still-3.png").exists());
    assert_eq!(image::open(still).unwrap().to_rgb8()[(4, 3)].0, [255, 0, 0]);
}

#[test]
fn a_model_and_input_from_python_are_saved_beside_the_scene() {
    let mut window = on_a_saved_scene();
    let passing = window.path("passing");
    fs::create_dir(&passing).unwrap();
    fs::write(passing.join(".removed-on-closing"), "").unwrap();
    for name in ["x.npy", "m.onnx"] {
        fs::copy(crate::fixture::data("engines/traps").join(name), passing.join(name)).unwrap();
        window.drop_file(passing.join(name));
    }
    window.apply(Command::SaveAs(window.path("t.convscope")));
    window.settle();
    let folder = window.folder.clone();
    drop(window);
    fs::remove_dir_all(passing).unwrap();
    crate::cli::convscope(folder.path(), "run t.convscope --layer second -o y.npy").succeeds();
}

#[test]
fn after_a_crash_a_scene_offers_its_draft_which_then_saves_to_its_file() {
    let mut crashed = on_a_saved_scene();
    crashed.set("Dilation", 5.0);
    let edited = crashed.session().scene().clone();
    crashed.until(|window| window.drafted_scenes().contains(&edited));

    let mut window = launched_on(&crashed.path("s.convscope"), crashed.folder.clone());
    assert_ne!(*window.session().scene(), edited);
    window.click("Restore them");
    assert_eq!(*window.session().scene(), edited);
    window.press(Modifiers::COMMAND, Key::S);
    assert_eq!(window.saved_scene(), edited);
    let reopened = launched_on(&window.path("s.convscope"), window.folder.clone());
    assert!(!reopened.says("unsaved edits"));
}

#[test]
fn a_draft_that_comes_back_at_launch_remembers_its_file() {
    let mut window = on_a_saved_scene();
    window.set("Stride", 4.0);
    let folder = window.folder.clone();
    drop(window);
    let mut window = Window::launch(Start::default(), folder);
    window.press(Modifiers::COMMAND, Key::S);
    assert_eq!(window.saved_scene().layers[0].stride, [4, 4]);
}

#[test]
fn a_save_or_a_model_that_ends_late_does_not_land_on_the_next_scene() {
    let mut window = on_a_saved_scene();
    window.set("Stride", 2.0);
    // No frame is drawn between these, so neither answer has been taken in.
    window.apply(Command::Save);
    window.apply(Command::Open(vec![model_path("classifier")]));
    window.apply(Command::Begin(Box::default()));
    window.settle();
    assert_eq!(window.session().document().path(), None);
    assert_eq!(*window.session().scene(), Scene::default());
    assert_eq!(window.saved_scene().layers[0].stride, [2, 2]);
}

#[test]
fn a_tap_that_is_shorter_than_a_frame_moves_a_slider() {
    let mut window = on_a_saved_scene();
    let pos = window.control("Dilation").rect().center();
    window.hover(pos);
    let button = egui::PointerButton::Primary;
    let event = |pressed| Event::PointerButton { pos, button, pressed, modifiers: Modifiers::NONE };
    window.harness.input_mut().events.extend([event(true), event(false)]);
    window.settle();
    assert!(window.session().scene().layers[0].dilation[0] > 1);
}
