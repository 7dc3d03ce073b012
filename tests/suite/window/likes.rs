//! What maps like, through the section under the input.

use convscope::app::session::Command;
use convscope::draw::display::Page;
use convscope::model::scene::{Among, Face, LayerId, SceneFile};
use convscope::source::Source;

use super::harness::Window;
use crate::explain::likes::{answer, layer, scene};
use crate::fixture::data;

fn on_the_block() -> Window {
    let mut window = Window::with(scene(&data("likes/photos/1.png")));
    window.apply(Command::SelectLayer(LayerId::Trained(layer("block"))));
    window.click("What maps like");
    window
}

fn export_the_grid(window: &mut Window, name: &str) -> image::RgbImage {
    let path = window.path(name);
    window.choose("Export", "Export a figure…");
    window.until(|window| window.says("Preview, "));
    window.settle();
    window.click("Save…");
    window.type_path(&path, "Save");
    image::open(path).unwrap().to_rgb8()
}

#[test]
fn a_scan_names_each_maps_files_and_a_click_goes_to_one() {
    let (mut window, photos) = (on_the_block(), std::path::absolute(data("likes/photos")).unwrap());
    window.choose("Look for patches among", "A folder…");
    window.type_path(&photos, "Open");
    assert!(window.says("12 pictures in photos"));
    for (rank, file) in answer("ranking")[..9].iter().enumerate() {
        assert!(window.says(&format!("Patch {}: {file}.png", rank + 1)));
    }
    window.click(&format!("Patch 1: {}.png", answer("ranking")[0]));
    window.until(|window| {
        window.view_data().pinned.is_some_and(|value| (value - answer("values")[0]).abs() < 1e-5)
    });
    assert_eq!(window.session().scene().source, Source::File(photos.clone()));

    // The pinned pixel's heat map pushes the rest of the column out of sight.
    window.change_view(|view| view.pin = None);
    window.settle();
    window.click("1 dead on all of them");
    assert_eq!(window.session().view().map, 3);
    assert!(!window.says("Patch 1"), "a dead map has no place of its own");
    window.choose("The grid shows", "Their best patches");
    assert!(window.says("the best patches of 12 pictures in photos"));

    let path = window.path("scene.convscope");
    window.apply(Command::SaveAs(path.clone()));
    window.settle();
    let likes = SceneFile::read(&path).unwrap().view.likes;
    assert_eq!((likes.face, likes.among), (Face::Patches, Some(Among::File(photos))));
}

#[test]
fn the_frames_shown_are_collected_until_the_layer_changes() {
    let mut window = on_the_block();
    window.choose("Look for patches among", "The frames shown");
    window.drop_file(data("likes/photos/2.png"));
    assert!(window.says("2 pictures shown") && window.says(": 1.png") && window.says(": 2.png"));
    window.apply(Command::SelectLayer(LayerId::Trained(layer("stem"))));
    window.settle();
    assert!(window.says("1 picture shown") && !window.says(": 1.png"));
}

#[test]
fn a_folder_that_cannot_be_scanned_says_why() {
    let mut window = on_the_block();
    window.apply(Command::ScanForPatches(window.path("gone")));
    window.settle();
    assert!(window.says("gone: ") && !window.says("Patch 1"));
}

#[test]
fn hand_built_maps_get_faces_that_follow_an_edit_and_are_exported() {
    let mut window = Window::on("pattern:edge");
    window.click("What maps like");
    window.choose("The grid shows", "What they look for");
    assert!(window.says("layer 1: what each map looks for") && !window.says("finished"));
    let before = export_the_grid(&mut window, "before.png");
    window.drop_file(data("likes/photos/2.png"));
    let in_colour = export_the_grid(&mut window, "colour.png");
    window.drop_file(data("likes/photos/3.png"));
    assert!(export_the_grid(&mut window, "same.png") == in_colour, "the input has no part in it");
    window.change_layer(0, |layer| layer.size = [5, 5]);
    window.settle();
    let after = export_the_grid(&mut window, "after.png");
    assert!(after != in_colour && after != before);
}

#[test]
fn a_layer_is_seen_at_a_glance() {
    let mut window = on_the_block();
    window.click("Like maps side by side");
    assert_eq!(Page::order(&window.view_data(), window.session().view())[5], 3, "the dead one");
    window.choose("The grid shows", "Main components");
    let red = convscope::draw::display::number::percent(answer("shares")[0]);
    assert!(window.says(&format!("red has {red} of the variance")));
}
