//! Saving, recovering and exporting.

use convscope::app::session::Start;
use convscope::math::tensor::{Shape, Tensor};
use convscope::model::scene::{Scene, SceneFile};
use convscope::source::Source;
use egui::{Key, Modifiers};
use image::AnimationDecoder;

use super::harness::Window;
use crate::cli::convscope;
use crate::fixture::read_tensor;

#[test]
fn a_saved_scene_moves_with_its_picture_and_run_reproduces_it() {
    let mut window = Window::open();
    window.open_tensor(&Tensor::random(Shape::new(2, 3, 12, 14), 1));
    window.set("Weight 1, 1", 0.123_456_7);
    window.choose("Add a layer", "Convolution");
    window.set("Stride", 2.0);
    window.press(Modifiers::COMMAND, Key::S);
    window.type_path(&window.path("lesson"), "Save");
    let (maps, saved) = (window.maps(), window.session().file());

    let elsewhere = tempfile::tempdir().unwrap();
    for name in ["lesson.convscope", "input.npy"] {
        std::fs::rename(window.path(name), elsewhere.path().join(name)).unwrap();
    }
    let (scene, out) =
        (elsewhere.path().join("lesson.convscope"), elsewhere.path().join("out.npy"));
    convscope(elsewhere.path(), "run lesson.convscope -o out.npy").succeeds();
    assert!(
        read_tensor(&out).values().iter().zip(maps.values()).all(|(a, b)| (a - b).abs() < 1e-5)
    );

    let mut other = Window::open();
    other.drop_file(scene);
    let opened = other.session().file();
    assert_eq!((opened.scene.layers, opened.view), (saved.scene.layers, saved.view));
    assert_eq!(other.view_data().maps.shape(), maps.shape());
}

#[test]
fn unsaved_edits_survive_closing_and_a_crash() {
    let mut crashed = Window::on("pattern:edge");
    crashed.set("Dilation", 5.0);
    crashed.until(|window| {
        window
            .path("data/drafts")
            .read_dir()
            .is_ok_and(|mut all| all.any(|f| SceneFile::is_at(&f.unwrap().path())))
    });
    // It is still open, so nothing that closing does has happened.
    let mut second = Window::launch(Start::default(), crashed.folder.clone());
    assert_eq!(*second.session().scene(), *crashed.session().scene());

    second.set("Stride", 3.0);
    let (folder, edited) = (second.folder.clone(), second.session().scene().clone());
    drop(second);
    let mut third = Window::launch(Start::default(), folder.clone());
    assert_eq!(*third.session().scene(), edited);

    third.press(Modifiers::COMMAND, Key::N);
    assert_eq!(*third.session().scene(), Scene::default());
    third.click("File");
    third.click("Recover unsaved edits");
    assert!(
        !third.session().history().can_undo(),
        "undo and save would write one scene over another"
    );
    third.click("edge, 1 layer 0 min ago");
    assert_eq!(*third.session().scene(), edited);
}

#[test]
fn a_scene_whose_picture_has_moved_keeps_its_layers() {
    let mut scene = Scene::of(Source::File("gone.png".into()));
    scene.layers[0].maps = 5;
    let mut window = Window::with(scene);
    assert!(window.says("gone.png") && window.view_data().maps.shape().c == 5);
    let path = window.path("here.png");
    image::GrayImage::new(9, 7).save(&path).unwrap();
    window.click("Locate…");
    window.type_path(&path, "Open");
    assert_eq!(window.view_data().maps.shape(), Shape::new(1, 5, 7, 9));
}

#[test]
fn maps_are_exported_as_pictures_arrays_and_code() {
    let mut window = Window::on("pattern:edge");
    let export = |window: &mut Window, entry: &str, name: &str| {
        window.choose("Export", entry);
        window.type_path(&window.path(name), "Save");
        window.path(name)
    };
    assert_eq!(read_tensor(&export(&mut window, "All maps as .npy…", "maps.npy")), window.maps());

    let map = image::open(export(&mut window, "Selected map, one pixel a value…", "map.png"))
        .unwrap()
        .to_rgb8();
    assert_eq!(map.dimensions(), (64, 64));
    assert!(
        map[(31, 20)] == map[(32, 40)]
            && map[(31, 20)] != map[(30, 20)]
            && map[(30, 20)] == map[(50, 9)]
    );

    let grid =
        image::DynamicImage::from(window.export_figure("All maps", &[], "grid.png")).to_rgb8();
    let edge_pixels = grid.pixels().filter(|&&pixel| pixel == map[(31, 20)]).count();
    assert!(grid.width() > 4 * 192 && edge_pixels >= 6 * 180, "{edge_pixels} pixels of edge");

    let code = std::fs::read_to_string(export(&mut window, "PyTorch code…", "stack.py")).unwrap();
    assert!(
        code.contains("x = F.conv2d(x, weight1, stride=1, dilation=1, padding=1, bias=bias1)"),
        "{code}"
    );

    window.choose("Export", "All maps as .npy…");
    window.type_path(&window.path("no/such/folder.npy"), "Save");
    assert!(window.says("Cannot write"));
}

#[test]
fn a_recording_holds_the_changes_made_meanwhile() {
    let mut window = Window::on("pattern:impulse");
    for (format, name) in [("GIF", "live.gif"), ("MP4", "live.mp4")] {
        window.prepare_figure("All maps", &[format]);
        window.click("Record…");
        window.type_path(&window.path(name), "Save");
        for dilation in [2.0, 5.0, 9.0] {
            window.set("Dilation", dilation);
            window.until(|window| !window.session().live().is_busy());
            std::thread::sleep(std::time::Duration::from_millis(60));
        }
        window.click("Stop recording");
    }
    let gif = std::io::BufReader::new(std::fs::File::open(window.path("live.gif")).unwrap());
    let frames =
        image::codecs::gif::GifDecoder::new(gif).unwrap().into_frames().collect_frames().unwrap();
    assert!(frames.len() >= 2 && frames[0].buffer() != frames[frames.len() - 1].buffer());
    let video =
        Source::File(window.path("live.mp4")).first_frame(None).unwrap().frame.into_tensor();
    assert!(video.shape().w > 600 && video.values().iter().any(|&value| value > 0.5));
}

#[test]
fn edits_in_a_lesson_survive_closing_too() {
    let mut window = Window::on("pattern:edge");
    window.click("Learn");
    window.click("All controls");
    window.set("Dilation", 2.0);
    let (folder, changes) = (window.folder.clone(), window.session().view().lesson.changes.clone());
    assert_ne!(changes, Default::default());
    drop(window);
    assert_eq!(Window::launch(Start::default(), folder).session().view().lesson.changes, changes);
}

#[test]
fn a_scene_with_an_impossible_filter_size_opens_and_says_so() {
    for (size, cause) in [([0, 3], "the size must be between"), ([2000, 2000], "past the limit")] {
        let mut scene = Scene::of("pattern:impulse".parse().unwrap());
        scene.layers[0].size = size;
        assert!(Window::with(scene).says(cause), "{size:?}");
    }
}
