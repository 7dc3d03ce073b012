//! Networks in the window.

use convscope::draw::display::number;
use convscope::draw::export;
use convscope::math::tensor::Index;
use convscope::model::import::ModelSource;
use convscope::model::scene::{LayerId, NetworkChoice, Scene, SceneFile, Workspace};
use convscope::source::Source;
use egui::{Key, Modifiers};

use super::harness::Window;
use crate::fixture::data;
use crate::networks::{answers, assert_close, model_path, write_dumps};

/// A tiny model, dropped on its own input.
pub fn opened(case: &str) -> Window {
    let mut window = Window::with(Scene::of(Source::File(data(format!("networks/{case}/x.npy")))));
    window.drop_file(model_path(case));
    window
}

pub fn pick(window: &mut Window, layer: &str) {
    window.click("Layer");
    window.control("Find a layer").set_text_value_accesskit(layer);
    window.settle();
    window.click(layer);
}

fn top_class(window: &mut Window) -> (usize, f32) {
    let class = window.view_data().classes[0].clone();
    let probability = class.probability.unwrap();
    assert!(window.says(&format!("{}: {}", class.name, number::percent(probability))));
    (class.number, probability)
}

#[test]
fn any_layer_is_picked_from_the_graph_and_shows_its_true_values() {
    let (mut window, right) = (opened("classifier"), answers("classifier"));
    let check = |window: &mut Window, layer: &str| {
        assert_close(window.maps().values(), &right[layer].1, 2e-5, layer)
    };
    check(&mut window, "stem_act");
    window.click("Conv");
    check(&mut window, "stem");
    window.click("Layer block");
    check(&mut window, "block");
    assert!(window.says("shortcut") && window.says("Matches the reference"));
    window.click("Before activation");
    check(&mut window, "sum");
    window.click("Before activation");
    for layer in ["a_gate", "excited", "classes"] {
        pick(&mut window, layer);
        check(&mut window, layer);
    }
    assert!(window.view_data().maps.scales.windows(2).all(|pair| pair[0] == pair[1]));
    let (number, probability) = top_class(&mut window);
    assert!((probability - right["classes"].1[number]).abs() < 1e-5);
    assert!(right["classes"].1[..5].iter().all(|&other| other <= probability + 1e-5));
}

#[test]
fn the_panel_works_from_the_keyboard_and_its_switch_is_in_sight() {
    let mut window = opened("classifier");
    window.click("Layer");
    window.send(egui::Event::Text("block".into()));
    window.press(Modifiers::NONE, Key::Enter);
    let view_data = window.view_data();
    assert!(view_data.graph.network.layers[view_data.layer].name.contains("block"));
    assert!(window.control("Silence map 0").rect().bottom() < 500.0);
    assert_eq!(window.misnamed(), [""; 0]);

    window.control("Input channels").focus();
    window.settle();
    window.press(Modifiers::NONE, Key::ArrowRight);
    assert_eq!(window.session().view().channel, Some(1));

    window.click_at(
        window.control("Overview of the network").rect().left_center() + egui::vec2(4.0, 0.0),
    );
    assert_eq!(window.session().view().layer, LayerId::Trained(0));
    window.click("Debug");
    assert!(
        window.says("Open stem"),
        "the input's card has no convolution, so the nearest is offered"
    );
}

#[test]
fn edits_change_the_classes_are_saved_and_can_be_undone() {
    let mut window = opened("classifier");
    let (trained, mut seen) = (window.maps(), vec![top_class(&mut window)]);
    window.set("Weight 1, 1", 3.0);
    seen.push(top_class(&mut window));
    window.click("Silence map 0");
    assert!(window.maps().plane(0, 0).iter().all(|&value| value == 0.0));
    seen.push(top_class(&mut window));
    window.click("Wipe");
    let rival = window.view_data().rival.clone().unwrap().value.read(window.session().gpu());
    assert_close(rival.unwrap().values(), trained.values(), 2e-5, "as trained");
    window.set("Stride", 1.0);
    assert_eq!((window.maps().shape().h, window.maps().shape().w), (17, 22));
    seen.push(top_class(&mut window));
    assert!(seen.windows(2).all(|pair| pair[0] != pair[1]), "{seen:?}");

    let path = window.path("edited.convscope");
    window.session().file().write(&path).unwrap();
    let edits = |scene: &Scene| scene.network.clone().unwrap().edits;
    assert_eq!(edits(&SceneFile::read(&path).unwrap().scene), edits(window.session().scene()));
    (0..3).for_each(|_| window.press(Modifiers::COMMAND, Key::Z));
    assert_close(window.maps().values(), trained.values(), 2e-5, "undone");
}

#[test]
fn maps_are_ranked_by_their_response() {
    let mut window = opened("classifier");
    window.click("Sort the maps");
    let (maps, [y, x]) = (window.maps(), window.session().view().pin.unwrap());
    let order = convscope::draw::display::Page::order(&window.view_data(), window.session().view());
    let responses: Vec<_> = order.iter().map(|&c| maps[Index::new(0, c, y, x)]).collect();
    assert!(responses.is_sorted_by(|a, b| a >= b) && responses[0] > responses[5], "{responses:?}");
    assert!(window.says(&format!("map {}: ", order[0])));
}

#[test]
fn dead_and_saturated_maps_are_counted() {
    let mut window = opened("mobilenet");
    let bright = window.path("bright.npy");
    export::npy(&bright, &[1, 3, 9, 9], &[1e4; 243]).unwrap();
    window.drop_file(bright);
    let maps = window.maps();
    let count = |is: &dyn Fn(&[f32]) -> bool| (0..16).filter(|&c| is(maps.plane(0, c))).count();
    let dead = count(&|plane| plane.iter().all(|&value| value == 0.0));
    let saturated = count(&|plane| plane.iter().sum::<f32>() >= 5.4 * plane.len() as f32);
    assert!(window.says(&format!("{dead} dead")) && window.says(&format!("{saturated} saturated")));
}

#[test]
fn a_convolution_becomes_a_scene_of_its_own_with_its_real_input() {
    let mut window = opened("resnet");
    pick(&mut window, "layer1.0.act1");
    let network = window.session().scene().clone();
    window.click("Send to Explore");
    assert!(window.session().scene().network.is_none());
    assert_close(window.maps().values(), &answers("resnet")["layer1.0.conv1"].1, 2e-5, "conv1");
    window.press(Modifiers::COMMAND, Key::Z);
    assert_eq!(*window.session().scene(), network);
}

#[test]
fn a_convolution_goes_to_learn_with_its_own_weights() {
    let mut window = opened("resnet");
    pick(&mut window, "layer1.0.act1");
    window.set("Map", 3.0);
    assert_eq!(window.misnamed(), [""; 0]);
    window.click("Send to Learn");
    assert!(window.figure().text().contains("filter 3"));
    let (scene, view) = (window.session().scene(), window.session().view());
    assert_eq!((view.workspace, view.lesson.changes.channels), (Workspace::Learn, Some(64)));
    assert_eq!(view.lesson.changes.weights.as_ref(), Some(&scene.layers[0].weights));
}

#[test]
fn comparing_dumps_goes_to_the_first_layer_that_differs() {
    let mut window = opened("resnet");
    let dumps = window.path("dumps");
    write_dumps(&dumps, "resnet");
    let (dims, mut values) = answers("resnet").remove("layer2.0").unwrap();
    values[dims[2] * dims[3] + 1] += 1.0;
    export::npy(&dumps.join("layer2_0.npy"), &dims, &values).unwrap();
    window.choose("Models", "Compare per-layer dumps…");
    window.type_path(&dumps, "Open");
    // The next dump does not follow from this one either.
    assert!(window.says("2 of 8 differ"));
    assert_eq!((window.session().view().map, window.session().view().pin), (1, Some([0, 1])));
    assert_close(window.maps().values(), &answers("resnet")["layer2.0"].1, 2e-5, "layer2.0");

    window.click("Diagnose layer2_0");
    window.until(|window| window.says("expected "));
    assert!(window.says(": Unknown fault") && window.says("Judged on the other engine's"));
    assert!(window.says("(n 0, c 1, y 0, x 1)"));
    window.click("Forget the dumps");
    assert!(!window.says("Unknown fault"));
}

#[test]
fn a_click_on_a_card_or_the_chart_opens_its_dump_in_diagnose() {
    let mut window = opened("resnet");
    window.choose("Models", "Compare dumps in one file…");
    window.type_path(&data("networks/resnet/answers.npz"), "Open");
    assert!(window.says("All 8 match"));
    window.click("Layer maxpool");
    assert!(window.says("maxpool: Matches the reference"));
    let chart = window.control("Errors by layer").rect();
    window.click_at(chart.right_center() - egui::vec2(12.0, 0.0));
    assert!(window.says("fc: Matches the reference"));
}

#[test]
fn an_unsupported_operator_is_named_and_what_comes_before_it_is_shown() {
    let mut window = Window::on("pattern:edge");
    window.drop_file(data("networks/stopped.onnx"));
    window.click("Layer odd");
    assert!(
        window.says("stops at the Hardmax 'odd'") && window.says("The maps are those of before")
    );
    assert_eq!(window.maps().shape().c, 4);
    window.choose("Export", "All maps as .npy…");
    assert!(window.says("nothing to export") && !window.says("Matches the reference"));
    window.choose("Models", "Close the model");
    assert_eq!(window.maps().shape().c, 8);
}

#[test]
fn a_network_runs_on_moving_pictures_one_click_after_it_opens() {
    let mut window = Window::open();
    window.drop_file(model_path("resnet"));
    window.click("Motion");
    window.until(|window| window.view_data().request.is_moving);
    let first = window.maps();
    window.until(|window| window.maps() != first);
    assert!(window.view_data().graph.network.model.is_some());
}

#[test]
fn a_scene_downloads_nothing_until_the_user_asks() {
    let model = ModelSource::Hub("nobody/not-in-any-cache".to_owned().try_into().unwrap());
    let mut scene = Scene::default();
    scene.set_network(NetworkChoice::new(model));
    let window = Window::with(scene);
    assert!(window.says("it has not been downloaded") && window.says("Download it"));
    assert!(!window.session().tasks().is_busy());
}

#[test]
fn a_hand_built_layer_takes_one_convolution_of_a_safetensors_file() {
    let mut window = Window::on("pattern:edge");
    let (input, weights) = (window.path("x.npy"), window.path("weights.safetensors"));
    let (dims, values) = &answers("resnet")["maxpool"];
    export::npy(&input, dims, values).unwrap();
    std::fs::copy(model_path("resnet").join("model.safetensors"), &weights).unwrap();
    window.drop_file(input);
    window.drop_file(weights);
    window.click("layer1.0.conv1.weight");
    assert_close(window.maps().values(), &answers("resnet")["layer1.0.conv1"].1, 2e-5, "conv1");
}

#[test]
fn a_quantised_layer_shows_its_integers_their_scale_and_what_was_clipped() {
    let (mut window, model) = (opened("qdq"), crate::networks::model("qdq"));
    let [scale, zero_point] = ["x_scale", "x_zero_point"].map(|name| model.constants[name].get(0));
    let x = crate::networks::input("qdq");
    let is_past = |&&value: &&f32| (f64::from(value) / scale).round() + zero_point > 127.0;
    let share = x.values().iter().filter(is_past).count() as f32 / x.values().len() as f32;
    assert!(share > 0.0);
    pick(&mut window, "x_QuantizeLinear_Output");
    assert_eq!(window.maps().values(), answers("qdq")["x_QuantizeLinear_Output"].1);
    assert!(window.says("Stored as int8"));
    assert!(window.says(&format!("scale {}", number::significant(scale, 4))));
    assert!(window.says(&format!("Clipped at 127: {}", number::percent(share))));

    pick(&mut window, "inner");
    let filter = model.constants["c2_quantized"].values().take(9).map(|v| (v as i64).to_string());
    assert!(window.says("Filter 0 as int8"));
    assert!(window.says(&filter.collect::<Vec<_>>().join("  ").replace('-', "−")));
}
