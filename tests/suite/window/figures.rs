//! The export dialog, and the files that it writes.

use convscope::math::tensor::{Shape, Tensor};
use convscope::model::scene::{Mode, Scene, Weights};
use convscope::source::Source;
use egui::{Key, Modifiers};
use egui_kittest::kittest::NodeT;
use image::codecs::gif::GifDecoder;
use image::{AnimationDecoder, RgbImage, RgbaImage};

use super::harness::Window;
use super::network::opened;
use crate::figures::{disagreement, picture, tool};

impl Window {
    /// Opens the dialog on `figure`, and clicks these of its controls.
    pub fn prepare_figure(&mut self, figure: &str, clicks: &[&str]) {
        self.press(Modifiers::COMMAND, Key::E);
        self.choose("Figure", figure);
        clicks.iter().for_each(|label| self.click(label));
        self.until(|window| window.says("Preview, "));
        self.settle();
    }

    /// The kind of file is that of `name`.
    pub fn export_figure(&mut self, figure: &str, clicks: &[&str], name: &str) -> RgbaImage {
        let format = name.rsplit('.').next().unwrap().to_uppercase();
        self.prepare_figure(figure, &[&[&*format], clicks].concat());
        self.click("Save…");
        self.type_path(&self.path(name), "Save");
        picture(self.folder.path(), name)
    }

    fn text_of(&self, pdf: &str) -> String {
        tool(self.folder.path(), &format!("pdftotext -raw {pdf} -"))
    }

    /// On a photo of `[width, height]` whose neighbouring pixels all differ.
    fn on_a_photo([width, height]: [u32; 2], change: impl FnOnce(&mut Scene)) -> (Self, RgbImage) {
        let folder = std::sync::Arc::new(tempfile::TempDir::new().unwrap());
        let photo = RgbImage::from_fn(width, height, |x, y| {
            [x * 37, y * 91, x + y].map(|it| it as u8).into()
        });
        photo.save(folder.path().join("photo.png")).unwrap();
        let mut scene = Scene::of(Source::File(folder.path().join("photo.png")));
        change(&mut scene);
        let scene = Some(convscope::model::scene::SceneFile { scene, ..Default::default() });
        (
            Self::launch(convscope::app::session::Start { scene, ..Default::default() }, folder),
            photo,
        )
    }
}

#[test]
fn a_grid_is_a_slide_with_its_layers_name_and_the_numbers_of_its_colours() {
    let mut window = Window::on("pattern:edge");
    window.change_layer(0, |layer| layer.maps = 2);
    window.change_view(|view| view.range = convscope::model::scene::RangeMode::PerMap);
    window.open_tensor(&Tensor::from_fn(Shape::new(1, 1, 8, 8), |at| (3 * at.x + 5 * at.y) as f32));
    let png = window.export_figure("All maps", &["Light"], "a.png");
    assert_eq!((png.dimensions(), png[(0, 0)].0), ((1920, 1080), [255; 4]));
    assert!(disagreement(&png, &window.export_figure("All maps", &[], "a.pdf")) < 0.02);
    let (text, maps) = (window.text_of("a.pdf"), window.maps());
    assert!(text.contains("Layer 1: Conv 3×3"), "{text}");
    for map in 0..2 {
        let limit = maps.plane(0, map).iter().fold(0.0, |most: f32, value| most.max(value.abs()));
        assert!(text.contains(&format!("−{limit} {limit}")), "±{limit} is not in {text}");
    }
    window.export_figure("All maps", &["Figure alone"], "bare.pdf");
    assert_eq!(window.text_of("bare.pdf").trim(), "");
    assert_eq!(window.harness.ctx.theme(), egui::Theme::Dark);
}

#[test]
fn a_filtered_photo_is_that_photo() {
    let (mut window, photo) = Window::on_a_photo([301, 203], |scene| {
        let layer = &mut scene.layers[0];
        let swap = Tensor::from_fn(Shape::new(3, 3, 3, 3), |at| {
            f32::from(at.n == 2 - at.c && (at.y, at.x) == (1, 1))
        });
        (layer.maps, layer.weights) = (3, Weights::Custom(swap.into()));
    });
    let exported = window.export_figure("Filtered photo", &[], "a.png");
    assert_eq!(exported.dimensions(), photo.dimensions());
    assert!(
        exported
            .pixels()
            .zip(photo.pixels())
            .all(|(new, old)| new.0 == [old[2], old[1], old[0], 255])
    );
}

#[test]
fn an_overlay_has_every_pixel_of_a_picture_that_the_layer_saw_shrunk() {
    let (mut window, photo) = Window::on_a_photo([600, 400], |scene| scene.resize = Some([20, 20]));
    window.change_view(|view| (view.mode, view.opacity) = (Mode::Overlay, 0.0));
    window.settle();
    let exported = window.export_figure("Selected map", &["Smooth"], "a.png");
    assert!(image::DynamicImage::from(exported).into_rgb8() == photo);
}

#[test]
fn a_small_map_is_enlarged_in_blocks_or_smoothly() {
    let mut window = Window::on("pattern:edge");
    window.open_tensor(&Tensor::random(Shape::new(1, 1, 5, 10), 1));
    window.change_view(|view| view.map = 1);
    window.choose("Export", "Selected map, one pixel a value…");
    window.type_path(&window.path("values.png"), "Save");
    let values = picture(window.folder.path(), "values.png");
    let blocky = window.export_figure("Selected map", &[], "blocky.png");
    assert_eq!((values.dimensions(), blocky.dimensions()), ((10, 5), (1030, 515)));
    assert!(blocky.enumerate_pixels().all(|(x, y, pixel)| *pixel == values[(x / 103, y / 103)]));

    let smooth = window.export_figure("Selected map", &["Smooth"], "smooth.png");
    let is_near = |a: [u8; 4], b: [u8; 4]| (0..4).all(|i| a[i].abs_diff(b[i]) <= 12);
    assert!(
        values
            .enumerate_pixels()
            .all(|(x, y, it)| is_near(it.0, smooth[(103 * x + 51, 103 * y + 51)].0))
    );
    assert!((1..1030).all(|x| is_near(smooth[(x - 1, 257)].0, smooth[(x, 257)].0)));
}

#[test]
fn views_of_the_window_keep_their_text_and_pictures_in_the_other_theme() {
    let mut window = opened("resnet");
    window.export_figure("Network", &[], "network.pdf");
    assert!(window.text_of("network.pdf").contains("layer1"));

    let mut window = Window::on("pattern:edge");
    window.choose("Debug", "Memory");
    let png = window.export_figure("Buffer", &["Light"], "a.png");
    assert_eq!(window.harness.ctx.theme(), egui::Theme::Dark);
    let dark = png.pixels().filter(|pixel| pixel.0[..3].iter().all(|&it| it < 40)).count();
    assert!(png[(0, 0)].0 == [255; 4] && dark < png.len() / 4 / 5, "{dark} dark pixels");
    assert!(disagreement(&png, &window.export_figure("Buffer", &[], "a.svg")) < 0.1);
}

#[test]
fn a_figure_is_copied_at_the_size_that_was_typed() {
    let mut window = Window::on("pattern:edge");
    window.prepare_figure("All maps", &[]);
    window.set("Width of the figure", 8000.0);
    window.set("Height of the figure", 8000.0);
    assert!(
        window.says("past the limit") && window.control("Save…").accesskit_node().is_disabled()
    );
    window.set("Width of the figure", 700.0);
    window.set("Height of the figure", 300.0);
    window.control("Copy").click();
    let mut copied = None;
    window.until(|window| {
        for command in &window.harness.output().platform_output.commands {
            if let egui::OutputCommand::CopyImage(picture) = command {
                copied = Some(picture.resolution());
            }
        }
        window.says("on the clipboard") || copied.is_some()
    });
    assert_eq!(copied, Some([700, 300]));
}

#[test]
fn a_layer_that_stops_running_takes_its_figure_away() {
    let mut window = Window::on("pattern:edge");
    window.prepare_figure("All maps", &[]);
    window.change_layer(0, |layer| layer.size = [0, 3]);
    window.settle();
    assert!(!window.says("Preview, ") && window.control("Save…").accesskit_node().is_disabled());

    let mut window = Window::learning();
    window.turn_to("4. Many channels in and out");
    window.click("All controls");
    window.control("Kernel of the layer").click_accesskit();
    window.settle();
    window.click("depthwise");
    window.press(Modifiers::COMMAND, Key::E);
    assert!(!window.says("Preview, ") && window.control("Save…").accesskit_node().is_disabled());
}

#[test]
fn no_control_moves_when_a_recording_starts() {
    let mut window = Window::on("pattern:moving");
    window.click("Play or pause");
    let places = |window: &Window| {
        ["Play or pause", "Undo", "Maps grid"].map(|it| window.control(it).rect())
    };
    let before = places(&window);
    window.prepare_figure("All maps", &["GIF"]);
    window.click("Record…");
    window.type_path(&window.path("a.gif"), "Save");
    assert!(window.says("Stop recording"));
    assert_eq!(places(&window), before);
    window.click("Stop recording");
}

#[test]
fn a_lesson_is_a_pdf_with_a_page_a_step_and_a_step_may_have_no_background() {
    let mut window = Window::learning();
    window.export_figure("The whole lesson", &[], "lesson.pdf");
    let text = window.text_of("lesson.pdf");
    assert!(
        text.matches('\u{c}').count() == 4 && text.contains("Slide, and do it again"),
        "{text}"
    );
    let step = window.export_figure("This step", &["Figure alone", "Transparent"], "step.png");
    assert!(step[(0, 0)][3] == 0 && step.pixels().any(|pixel| pixel[3] == 255));
}

#[test]
fn maps_too_small_for_a_bar_each_share_one_that_is_true_of_all() {
    let mut window = Window::on("pattern:edge");
    // Map 0 is dead, and the others reach their number of 256ths.
    window
        .open_tensor(&Tensor::from_fn(Shape::new(1, 65, 2, 2), |at| (at.c * at.x) as f32 / 256.0));
    window.apply(convscope::app::session::Command::RemoveLayer(0));
    window.export_figure("All maps", &[], "a.pdf");
    let text = window.text_of("a.pdf");
    assert_eq!(text.trim().lines().last(), Some("0 0.25"), "{text}");
}

#[test]
fn every_figure_can_be_drawn_at_the_most_awkward_sizes() {
    let mut window = Window::on("pattern:edge");
    for (workspace, figure) in [
        ("Explore", "All maps"),
        ("Explore", "Selected map"),
        ("Debug", "Whole view"),
        ("Learn", "This step"),
    ] {
        window.click(workspace);
        window.prepare_figure(figure, &["With its text"]);
        for (side, pixels) in [("Width", 16), ("Height", 8192), ("Height", 16), ("Width", 8192)] {
            window.set(&format!("{side} of the figure"), pixels.into());
        }
        assert!(window.says("Preview, 8192×16"), "{figure}");
        window.click("Cancel");
    }
}

#[test]
fn a_view_of_the_window_has_as_much_detail_as_its_file_has_room_for() {
    let mut window = Window::on("pattern:edge");
    // Far more columns than the screen has, each unlike its neighbours.
    window.open_tensor(&Tensor::random(Shape::new(1, 1, 400, 400), 1));
    window.change_layer(0, |layer| layer.maps = 4);
    window.choose("Debug", "Memory");
    window.prepare_figure("Buffer", &["Figure alone"]);
    window.set("Width of the figure", 3600.0);
    window.set("Height of the figure", 2400.0);
    window.click("Save…");
    window.type_path(&window.path("a.png"), "Save");
    let png = picture(window.folder.path(), "a.png");
    let steps = |y| (1..3600).filter(|&x| png[(x, y)][0].abs_diff(png[(x - 1, y)][0]) > 30).count();
    let most = (1100..1300).map(steps).max().unwrap();
    assert!(most > 800, "{most} steps along a row");
}

#[test]
fn a_view_of_the_window_is_recorded_as_it_changes_in_the_chosen_theme() {
    let mut window = Window::on("pattern:moving");
    window.click("Play or pause");
    window.choose("Debug", "Memory");
    window.prepare_figure("Buffer", &["GIF", "Light"]);
    window.set("Width of the figure", 160.0);
    window.set("Height of the figure", 120.0);
    window.click("Record…");
    window.type_path(&window.path("a.gif"), "Save");
    window.click("Play or pause");
    let mut serials = std::collections::BTreeSet::new();
    window.until(|window| serials.insert(window.view_data().serial) && serials.len() > 8);
    window.click("Stop recording");
    window.until(|window| window.path("a.gif").exists());
    assert_eq!(window.harness.ctx.theme(), egui::Theme::Dark);

    let file = std::io::BufReader::new(std::fs::File::open(window.path("a.gif")).unwrap());
    let frames = GifDecoder::new(file).unwrap().into_frames().collect_frames().unwrap();
    assert!(frames.iter().all(|frame| frame.buffer()[(0, 0)][0] > 240));
    assert!(frames.iter().any(|frame| frame.buffer() != frames[0].buffer()));
}

#[test]
fn a_view_of_the_window_does_not_wait_for_another_file_to_be_written() {
    let mut window = Window::on("pattern:edge");
    window.choose("Debug", "Memory");
    let (release, gate) = std::sync::mpsc::channel::<()>();
    let write =
        move |_: &std::path::Path, _: &convscope::base::progress::Progress| Ok(gate.recv()?);
    let command = convscope::app::session::Command::WriteFile(window.path("slow"), Box::new(write));
    window.apply(command);
    window.harness.key_press_modifiers(Modifiers::COMMAND, Key::E);
    window.until(|window| window.says("Preview, "));
    release.send(()).unwrap();
}
