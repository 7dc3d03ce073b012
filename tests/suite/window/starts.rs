//! The starting scenes.

use convscope::model::scene::debugging::Tab;
use convscope::model::scene::{StartingScene, Workspace};
use egui::{Key, Modifiers};

use super::harness::Window;

#[test]
fn each_has_a_picture_and_opens_with_one_click_and_the_camera_is_one_more() {
    let mut window = Window::on("pattern:impulse");
    window.click("Starting scenes");
    let screen = window.screenshot();
    for start in StartingScene::all() {
        let card = window.control(start.title).rect();
        let line = (10..90).map(|i| card.lerp_inside([i as f32 / 100.0, i as f32 / 160.0]));
        let colours: std::collections::HashSet<_> =
            line.map(|at| screen.get_pixel(at.x as u32, at.y as u32).0).collect();
        assert!(colours.len() > 8, "{} has no picture", start.name);
    }
    let network = StartingScene::named("network").and_then(StartingScene::repository).unwrap();
    let is_here = convscope::model::import::Hub::for_user().cached(network).is_some();
    assert_eq!(window.says("Downloads 47 MB"), !is_here);

    window.click("An edge detector");
    assert_eq!(window.maps().shape().c, 1);
    assert!(window.says("Matches the reference") && window.says("√( (map 0)² + (map 1)² )"));
    for name in ["packed-conv", "depthwise", "im2col-rows", "im2col-tiled", "implicit-gemm"] {
        window.choose("Starting scenes", StartingScene::named(name).unwrap().title);
        assert!(window.says(&format!("Kernel: {name}, f32")), "{name}");
        assert!(window.says("Matches the reference") && window.says("Use the camera"), "{name}");
        assert!(!window.session().input().is_camera_on());
    }
    window.click("Dismiss the hint");
    assert!(!window.says("Use the camera"));
}

#[test]
fn the_race_can_be_found_and_mended_and_no_edit_is_lost_to_another_start() {
    let mut window = Window::on("pattern:impulse");
    window.set("Stride", 3.0);
    let edited = window.session().scene().clone();
    window.press(Modifiers::COMMAND | Modifiers::SHIFT, Key::N);
    window.click("A race to find");
    let view = window.session().view();
    assert_eq!((view.workspace, view.debug.tab), (Workspace::Debug, Tab::Kernel));
    window.click("Workgroup");
    assert!(window.says("A race: "));

    let shader = |window: &Window| {
        window.session().scene().layers[0].kernel.path().unwrap().with_extension("wgsl")
    };
    let (first, mended) = (shader(&window), include_str!("../../../examples/kernels/tiled.wgsl"));
    std::fs::write(&first, mended).unwrap();
    window.until(|window| window.says("with no race and no stray access"));

    let start = StartingScene::named("race").unwrap();
    window.apply(convscope::app::session::Command::OpenStart(start));
    window.until(|window| shader(window) != first);
    assert_eq!(std::fs::read_to_string(first).unwrap(), mended);

    window.choose("File", "Recover unsaved edits");
    window.click("impulse, 1 layer 0 min ago");
    assert_eq!(*window.session().scene(), edited);
}
