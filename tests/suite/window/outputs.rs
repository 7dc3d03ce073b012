//! Outputs in the form that suits them. PyTorch exported the models in `networks/outputs`. Each
//! but `signal` is one convolution whose weights the tests repeat.

use convscope::model::evaluation::Portrait;
use convscope::model::network::Form;
use convscope::model::scene::{LayerId, Scene};
use convscope::source::Source;
use image::{Rgb, RgbImage};

use super::harness::Window;
use crate::cli::convscope;
use crate::fixture::{data, read_npy};

/// Of 48×32 pixels: half red, a third green and a sixth grey.
fn stripes() -> RgbImage {
    RgbImage::from_fn(48, 32, |x, _| match x {
        ..24 => Rgb([220, 40, 40]),
        24..40 => Rgb([40, 220, 40]),
        _ => Rgb([140, 130, 120]),
    })
}

fn on_stripes(model: &str) -> Window {
    let mut window = Window::on("pattern:edge");
    stripes().save(window.path("stripes.png")).unwrap();
    window.drop_file(window.path("stripes.png"));
    window.drop_file(data("networks/outputs").join(model));
    window
}

fn form(window: &Window) -> Form {
    window.view_data().portrait.as_ref().map_or(Form::Maps, |portrait| portrait.form())
}

fn go_to_the_output(window: &mut Window) {
    window.change_view(|view| view.layer = LayerId::Trained(usize::MAX));
    window.settle();
}

#[test]
fn scores_for_each_pixel_become_a_mask_with_a_legend() {
    // Class 0 scores 0.5, class 1 red less green, and class 2 green less blue.
    let mut window = on_stripes("scores.onnx");
    assert_eq!(form(&window), Form::Maps, "a bare convolution may as well make features");
    window.click("Mask");
    assert!(window.says("Legend: class 1 50%, class 2 33.3%, class 0 16.7%"));
    window.click_at(window.control("Maps grid").rect().center() + egui::vec2(60.0, 0.0));
    assert_eq!(window.session().view().map, 2, "the green stripe's class");
    window.click("Grid");
    assert_eq!((form(&window), window.maps().shape().c), (Form::Maps, 5));
    assert_eq!(window.misnamed(), [""; 0]);
}

#[test]
fn one_sigmoid_map_is_a_mask_one_click_after_it_opens() {
    // The sum of the normalised colours, which only the grey has above zero.
    let mut window = on_stripes("matte.onnx");
    window.change_view(|view| view.layer = LayerId::Trained(0));
    window.settle();
    window.click("Show the mask");
    assert!(window.says("Legend: background 83.3%, foreground 16.7%"));
}

#[test]
fn the_mask_of_a_model_with_no_padding_leaves_out_the_rim() {
    // As `matte`, but at the middle of a 9×9 filter. Of its 40 columns, the last 4 are the grey's.
    let mut window = on_stripes("unpadded.onnx");
    go_to_the_output(&mut window);
    assert!(window.says("Legend: background 90%, foreground 10%"));
    let portrait = window.view_data().portrait.clone();
    assert!(matches!(portrait.as_deref(), Some(Portrait::Mask(mask)) if mask.margin == 4.0));
}

#[test]
fn a_signal_is_a_line() {
    let mut window = Window::with(Scene::of(Source::File(data("networks/outputs/signal.npy"))));
    window.drop_file(data("networks/outputs/signal.onnx"));
    go_to_the_output(&mut window);
    let portrait = window.view_data().portrait.clone();
    let Some(Portrait::Lines(lines)) = portrait.as_deref() else { panic!("it is no line") };
    assert_eq!((lines.len(), lines.concat()), (2, window.maps().values().to_vec()));
    window.click("Overlay");
    assert_eq!(form(&window), Form::Maps);
    window.click("Line");
    assert_eq!(form(&window), Form::Line);
}

#[test]
fn a_classifiers_output_is_its_classes_and_a_row_asks_why() {
    let mut window = Window::on("sample:cat");
    window.drop_file(data("networks/multilabel.onnx"));
    go_to_the_output(&mut window);
    let (second, row) = (window.view_data().classes[1].number, window.page().grid.tiles[1]);
    window.click_at(row.center());
    assert_eq!((form(&window), window.session().view().why.class), (Form::Classes, Some(second)));
    assert!(window.says("20% gone"));
}

#[test]
fn run_draws_a_picture_as_a_picture_and_plain_maps_on_request() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    stripes().save(folder.join("in.png")).unwrap();
    let shares = |arguments: &str, colour: [u8; 3]| {
        convscope(folder, &format!("run in.png --net DATA/networks/outputs/{arguments}"))
            .succeeds();
        let drawn = image::open(folder.join("o.png")).unwrap().into_rgb8();
        let is_near = |pixel: &&Rgb<u8>| (0..3).all(|c| pixel[c].abs_diff(colour[c]) <= 2);
        drawn.pixels().filter(is_near).count() as f32 / drawn.pixels().count() as f32
    };
    // It undoes the normalisation, and swaps red and blue.
    assert!(shares("picture.onnx -o o.png", [40, 40, 220]) > 0.25);
    assert_eq!(shares("picture.onnx --as maps -o o.png", [40, 40, 220]), 0.0);
    // The background shows as it is, and the rest is tinted.
    assert!(shares("matte.onnx -o o.png", [220, 40, 40]) > 0.25);
    assert!(shares("matte.onnx -o o.png", [140, 130, 120]) < 0.001);

    let run = "run in.png --net DATA/networks/outputs/picture.onnx";
    convscope(folder, &format!("{run} --as line -o o.png")).refuses_for("picture, mask, maps");
    convscope(folder, &format!("{run} --as maps -o o.npy")).refuses_for("--as");
    convscope(folder, &format!("{run} -o o.npy")).succeeds();
    assert_eq!(read_npy(&folder.join("o.npy")).0, [1, 3, 64, 96]);
}

#[test]
fn a_deep_layer_opens_on_a_page_of_its_maps() {
    let mut window = super::network::opened("mobilenet");
    super::network::pick(&mut window, "bn2");
    assert_eq!(window.session().view().per_page, Some(24));
    // This model is tiny.
    window.change_view(|view| view.per_page = Some(4));
    window.settle();
    assert!(window.says(&format!("4 of {} maps", window.maps().shape().c)));
    window.click("Strongest first");
    let energies = &window.view_data().maps.energies;
    assert!(energies.iter().all(|&other| other <= energies[window.session().view().map]));
}

#[test]
fn an_argmax_is_one_map_shown_as_a_mask() {
    // Of the scores of `scores.onnx`, as (N, H, W).
    let mut window = on_stripes("argmax.onnx");
    window.click("Show the mask");
    assert!(window.says("Legend: class 1 50%, class 2 33.3%, class 0 16.7%"));
    window.click("Grid");
    assert_eq!(window.maps().shape(), [1, 1, 32, 48].into());
}
