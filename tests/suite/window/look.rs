//! Stored screenshots of each workspace in both themes. `docs/contributing.md` says how to renew them.

use convscope::model::scene::Workspace;
use egui::Theme;
use egui_kittest::{SnapshotOptions, SnapshotResults, try_image_snapshot_options};
use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{RgbaImage, imageops};

use super::harness::Window;

/// The status bar's height. It has the kernel's time and the adapter's name.
const STATUS_BAR: u32 = 30;
/// How far into a layer's card its time may begin. The card's width depends on that.
const BEFORE_THE_TIME: f32 = 160.0;

/// Without what differs from one run or GPU to the next.
fn steady_screenshot(window: &mut Window, workspace: Workspace) -> RgbaImage {
    if workspace != Workspace::Learn {
        let mut hidden = window.control("Layer 1").rect().expand2([0.0, 2.0].into());
        hidden.min.x += BEFORE_THE_TIME;
        hidden.max.x = hidden.min.x + 250.0;
        window.harness.mask(hidden);
        // It is disabled on a GPU with no f16.
        let half = window.control("f16").rect().expand(2.0);
        window.harness.mask(half);
    }
    let whole = window.screenshot();
    imageops::crop_imm(&whole, 0, 0, whole.width(), whole.height() - STATUS_BAR).to_image()
}

/// egui_kittest writes its files with little compression.
fn compress(path: &std::path::Path) {
    let picture = image::open(path).unwrap().into_rgb8();
    let file = std::fs::File::create(path).unwrap();
    let encoder = PngEncoder::new_with_quality(file, CompressionType::Best, FilterType::NoFilter);
    picture.write_with_encoder(encoder).unwrap();
}

fn assert_looks_as_stored(workspace_name: &str, workspace: Workspace) {
    let mut window = Window::on("pattern:checkerboard");
    // Debug names the workgroup of an output, and those of `auto` depend on the GPU.
    window.change_layer(0, |layer| layer.kernel = "packed-conv".parse().unwrap());
    window.change_view(|view| view.workspace = workspace);
    // GPUs round colours and blend the edges of shapes differently: SwiftShader and lavapipe
    // disagree on about 70 pixels.
    let options = SnapshotOptions::new().threshold(8.0).max_failed_pixels(150);
    let mut results = SnapshotResults::new();
    for (theme, theme_name) in [(Theme::Dark, "dark"), (Theme::Light, "light")] {
        window.harness.ctx.set_theme(theme);
        window.settle();
        let name = format!("{workspace_name}-{theme_name}");
        let picture = steady_screenshot(&mut window, workspace);
        results.add(try_image_snapshot_options(&picture, &name, &options));
        if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
            compress(&options.output_path.join(name + ".png"));
        }
    }
    results.unwrap();
}

#[test]
fn explore() {
    assert_looks_as_stored("explore", Workspace::Explore);
}

#[test]
fn learn() {
    assert_looks_as_stored("learn", Workspace::Learn);
}

#[test]
fn debug() {
    assert_looks_as_stored("debug", Workspace::Debug);
}
