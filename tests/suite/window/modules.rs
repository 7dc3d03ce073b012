//! The graph of a model whose author's modules are known.

use convscope::model::scene::Scene;
use convscope::source::Source;
use egui::vec2;
use egui_kittest::kittest::Queryable;

use super::harness::Window;
use super::network::pick;
use crate::fixture::data;
use crate::networks::{answers, assert_close};

fn opened(file: &str) -> Window {
    let mut window = Window::with(Scene::of(Source::File(data("networks/modules/x.npy"))));
    window.drop_file(data("networks/modules").join(file));
    window
}

fn selected(window: &Window) -> String {
    let view_data = window.view_data();
    view_data.graph.network.layers[view_data.layer].title.clone()
}

fn has_card(window: &Window, title: &str) -> bool {
    window.harness.query_by_label(&format!("Layer {title}")).is_some()
}

#[test]
fn a_module_is_one_card_that_opens_and_closes() {
    let (mut window, right) = (opened("dynamo.onnx"), answers("modules"));
    pick(&mut window, "layer1.0.norm");
    assert!(!has_card(&window, "layer1.0.norm/Reshape"));
    pick(&mut window, "layer1.0.conv2");
    window.click("Open layer1.0.norm");
    window.click("Layer layer1.0.norm/Reshape");
    assert_eq!(selected(&window), "layer1.0.norm/Reshape");
    window.click("Close layer1.0.norm");
    assert!(!has_card(&window, "layer1.0.norm/Reshape"));
    assert_close(window.maps().values(), &right["layer1.0.norm"].1, 2e-5, "its result");

    pick(&mut window, "attn");
    assert!(window.says("Open attn") && has_card(&window, "stages.0.1"));
    pick(&mut window, "attn/Softmax");
    assert!(has_card(&window, "attn/Softmax"), "it opens for a layer inside it");
    assert_eq!(window.misnamed(), [""; 0]);
}

#[test]
fn the_overview_moves_the_cards_and_a_click_on_it_selects() {
    let mut window = opened("torchscript.onnx");
    let (overview, first) = (window.control("Overview of the network").rect(), selected(&window));
    assert!(!has_card(&window, "head"));
    window.drag(overview.center(), overview.right_center());
    assert!(has_card(&window, "head"));
    assert_eq!(selected(&window), first);
    window.click_at(overview.right_center() - vec2(3.0, 0.0));
    assert_eq!(selected(&window), "head");
    window.click_at(overview.left_center() + vec2(3.0, 0.0));
    assert!(has_card(&window, "stem.2") && !has_card(&window, "head"));
}
