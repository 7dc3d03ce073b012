//! Captions, colour bars and readouts describe the data that is drawn beside them.

use std::sync::Arc;

use convscope::draw::display::{Caption, number};
use convscope::draw::export::GridRenderer;
use convscope::math::tensor::{Index, Shape, Tensor};
use convscope::model::scene::{RangeMode, Scene};
use egui_kittest::kittest::{NodeT, Queryable};
use tempfile::TempDir;

use super::debug::{case, debugging, launched, run_on, type_in};
use super::harness::Window;
use super::network::{opened, pick};
use crate::fixture::data;
use crate::networks::answers;

fn extent(plane: &[f32]) -> [f32; 2] {
    [f32::min, f32::max].map(|pick| plane.iter().copied().reduce(pick).unwrap())
}

/// The window, with maps that are copies of `input`.
fn showing_as_it_is(input: &Tensor) -> Window {
    let mut window = Window::on("pattern:edge");
    window.open_tensor(input);
    window.set("Size", 1.0);
    window.choose("Filter gallery", "Identity");
    window
}

impl Window {
    /// The number at the end of the first line of the worked sum that starts with `words`.
    fn entry(&self, words: &str) -> f64 {
        // The layer's panel, to the left of it, gives the sum of the weights.
        let panel = self.control("Input picture").rect().left();
        let nodes = self.harness.query_all_by_label_contains(words);
        let texts = nodes
            .filter(|node| node.rect().center().x > panel)
            .filter_map(|node| node.accesskit_node().value().or(node.accesskit_node().label()));
        let mut lines = texts.filter(|text| text.starts_with(words));
        let number = |text: String| text.rsplit(' ').next()?.replace('−', "-").parse().ok();
        lines.find_map(number).unwrap_or_else(|| panic!("no line starts with '{words}'"))
    }
}

#[test]
fn sparse_maps_keep_their_peaks() {
    for (size, filter, bias) in [(33, 3.0, 0.0), (33, 15.0, 0.0), (600, 9.0, 0.5)] {
        let source = "pattern:impulse".parse().unwrap();
        let mut window = Window::with(Scene { resize: Some([size; 2]), ..Scene::of(source) });
        window.change_layer(0, |layer| layer.bias = vec![bias]);
        window.set("Size value", filter);
        let (maps, view_data) = (window.maps(), window.view_data());
        for map in 0..8 {
            let (scale, [low, high]) = (view_data.maps.scales[map], extent(maps.plane(0, map)));
            assert!(scale.low <= low && high <= scale.high, "{scale:?} for {low} to {high}");
        }
    }
}

#[test]
fn captions_give_the_true_range_and_the_bar_shows_what_is_clipped() {
    let mut input = Tensor::random(Shape::new(1, 1, 100, 100), 1);
    input[Index::new(0, 0, 7, 7)] = 39.0;
    let mut window = showing_as_it_is(&input);
    let labels =
        |window: &mut Window| window.page().colour_bars(&window.view_data(), None)[0].labels();
    let caption = Caption::new(&window.view_data(), 0);
    assert!(caption.range == "−1 to 39" && caption.colours.is_some(), "{caption:?}");
    let [title, _, high] = labels(&mut window);
    assert!(title == "clipped" && high.starts_with("≥ "), "{title} {high}");

    window.change_view(|view| view.range = RangeMode::PerMap);
    window.settle();
    assert_eq!(labels(&mut window), ["", "−39", "39"]);
    assert_eq!(Caption::new(&window.view_data(), 0).colours, None);

    window.change_view(|view| view.range = RangeMode::Locked([0.0, 50.0]));
    window.settle();
    assert_eq!(labels(&mut window), ["clipped", "≤ 0", "50"]);
}

#[test]
fn a_map_with_no_finite_value_claims_no_range() {
    let mut window = showing_as_it_is(&Tensor::filled(Shape::new(1, 1, 9, 9), f32::NAN));
    assert_eq!(Caption::new(&window.view_data(), 0).range, "no finite value");
    assert_eq!(window.page().colour_bars(&window.view_data(), Some(0)), []);
}

#[test]
fn a_map_exported_with_no_colour_bar_is_not_clipped() {
    let mut input = Tensor::random(Shape::new(1, 1, 100, 100), 1);
    input[Index::new(0, 0, 0, 0)] = 10.0;
    input[Index::new(0, 0, 0, 1)] = 20.0;
    let window = showing_as_it_is(&input);
    let mut camera = GridRenderer::new(window.session().gpu().clone(), egui::Theme::Dark);
    let picture = camera.map(&window.view_data(), window.session().view()).unwrap();
    assert_ne!(picture[(0, 0)], picture[(1, 0)]);
}

#[test]
fn recordings_of_wide_maps_are_wide() {
    for resize in [[48, 64], [36, 64], [64, 64]] {
        let window = Window::with(Scene { resize: Some(resize), ..Scene::default() });
        let ([width, height], _) =
            GridRenderer::natural_size(&window.view_data(), window.session().view(), 1600);
        assert!(width > height, "{width}×{height} for {resize:?}");
    }
}

#[test]
fn the_worked_sum_has_the_models_own_weights_and_adds_up_through_its_batch_norm() {
    let (mut window, right) = (opened("resnet"), answers("resnet"));
    for (layer, conv) in [("layer1.0.act1", "layer1.0.conv1"), ("layer1.0.act2", "layer1.0.conv2")]
    {
        pick(&mut window, layer);
        window.change_view(|view| view.pin = Some([0, 0]));
        for map in [0, 3] {
            window.set("Map", map as f64);
            let view_data = window.view_data();
            let working = view_data.working.as_ref().unwrap();
            let beside = view_data.graph.window_beside(view_data.layer).unwrap();
            let edited = &view_data.graph.network.window(beside).unwrap().op;
            let weights = |op: &convscope::math::op::Op| op.conv().unwrap().weights().clone();
            assert_eq!(weights(working.op.as_ref().unwrap()), weights(edited));

            let offset = view_data.maps.shape().offset(Index::new(0, map, 0, 0));
            let close = |a: f64, b: f32| (a - f64::from(b)).abs() <= 1e-3 * a.abs().max(0.01);
            if let Some((_, sums)) = right.get(conv) {
                assert!(close(window.entry("sum"), sums[offset]), "{conv}");
            }
            let shortcut = working.residual.unwrap_or(0.0);
            let output = (window.entry("batch norm") + f64::from(shortcut)).max(0.0);
            let stored = window.maps().values()[offset];
            assert!((output - f64::from(stored)).abs() < 5e-3, "{output} is not {stored}");
            assert!(close(window.entry("ReLU"), stored) && !window.says("(GPU"));
        }
    }
}

#[test]
fn a_shared_filter_has_the_same_weights_in_the_editor_and_the_worked_sum() {
    // Each channel rises by its number plus one from column to column, so Sobel x gives 8 times that.
    let ramp = Tensor::from_fn(Shape::new(1, 3, 20, 20), |at| ((at.c + 1) * at.x) as f32);
    let mut window = Window::on("pattern:edge");
    window.open_tensor(&ramp);
    assert!(window.says("÷ 3 on each of the 3 inputs"));
    let lines = ["input 0", "input 1", "input 2", "total ÷ 3", "sum"];
    assert_eq!(lines.map(|words| window.entry(words)), [8.0, 16.0, 24.0, 16.0, 16.0]);
    let weight = window.control("Weight 1, 0").rect().center();
    window.hover(weight);
    assert!(window.says("9 × −2 + …"));

    window.choose("Input channel", "input 1");
    window.hover(weight);
    assert!(window.says("9 × −0.667 + …") && !window.says("÷ 3"));
}

#[test]
fn sigmoids_and_a_lone_score_are_shown_as_the_model_gives_them() {
    let mut window = Window::on("sample:cat");
    window.drop_file(data("networks/multilabel.onnx"));
    let classes = window.view_data().classes.clone();
    let percents: Vec<_> = classes.iter().map(|class| 100.0 * class.probability.unwrap()).collect();
    let shown = [percents[0].round(), percents[1].round(), (10.0 * percents[2]).round() / 10.0];
    assert_eq!(shown, [98.0, 95.0, 0.7]);
    assert!(window.says("a sigmoid for each") && window.says(": 0.7%"));

    window.drop_file(data("networks/binary.onnx"));
    window.change_view(|view| view.layer = convscope::model::scene::LayerId::Trained(usize::MAX));
    window.settle();
    let score = window.maps().values()[0];
    assert!(window.says(&format!("score: {}", number::significant(score, 4))));
}

#[test]
fn on_video_the_worked_sum_is_of_the_frame_that_is_drawn() {
    let source = "pattern:moving".parse().unwrap();
    let mut window = Window::with(Scene { resize: Some([12, 16]), ..Scene::of(source) });
    // The shapes pass over this pixel of the blurred map.
    window.change_view(|view| view.map = 4);
    window.change_view(|view| view.pin = Some([6, 12]));
    window.until(|window| window.says("Map 4 at y 6, x 12"));
    let mut seen = std::collections::BTreeSet::new();
    window.until(|window| {
        // Only if no other showing came in meanwhile is it known which one was drawn.
        let before = window.view_data();
        window.harness.step();
        let is_worked = before.working.as_ref().is_some_and(|working| working.at.c == 4);
        if is_worked && Arc::ptr_eq(&before, &window.view_data()) {
            let stored = f64::from(window.maps()[Index::new(0, 4, 6, 12)]);
            let sum = window.entry("sum");
            assert!((sum - stored).abs() <= 1e-3 * stored.abs() + 1e-5, "{sum} for {stored}");
            seen.insert(sum.to_bits());
        }
        seen.len() > 5
    });
}

#[test]
fn a_screen_readers_value_is_held_to_the_fields_range() {
    let mut window = debugging(10, 12);
    window.set("Stride value", -4.0);
    assert_eq!(window.session().scene().layers[0].stride, [1, 1]);
    window.set("Map’s bias value", 1e30);
    assert_eq!(window.session().scene().layers[0].bias[0], 1e9);
    window.set("Map’s bias value", f64::NAN);
    assert_eq!(window.session().scene().layers[0].bias[0], 1e9);
    window.set("Row length", 0.0);
    assert_eq!(window.session().view().debug.memory.row, Some(1));

    let mut window = opened("classifier");
    window.set("Stride", 99.0);
    let edits = window.session().scene().network.clone().unwrap().edits;
    assert_eq!(edits["stem"].stride, Some([16, 16]));
}

#[test]
fn find_and_the_readout_mean_the_same_channel_of_an_im2col_matrix() {
    let mut window = debugging(10, 12);
    run_on(&mut window, "im2col-rows");
    window.click("im2col matrix buffer");
    let readout = "n 0, y 4, x 5, c 2, ky 1, kx 0";
    type_in(&mut window, "Find", readout);
    // Row 4·12 + 5 and column 2·9 + 3, of 27 columns of four bytes.
    assert!(window.says(readout) && window.says(" = 5808"));
    type_in(&mut window, "Find", "1, 3, 7");
    assert!(window.says("n 0, y 3, x 7, c 1, ky 0, kx 0"));
    type_in(&mut window, "Find", "4, 5, 2, 3, 0");
    assert!(window.says("outside this buffer"));
}

#[test]
fn the_layers_verdict_is_not_shown_beside_a_dump() {
    let mut window = launched(case("activation", "dump.npy"), Arc::new(TempDir::new().unwrap()));
    window.click("Memory");
    window.click("Dump buffer");
    assert!(!window.says("Kernel: ") && !window.says("Matches the reference"));
    window.click("Output buffer");
    assert!(window.says("Kernel: "));
}
