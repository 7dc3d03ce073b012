//! Asking why in the window. Captum and pytorch-grad-cam gave the right answers for the classifier.

use convscope::app::session::{Command, Export, Heat};
use convscope::base::progress::Progress;
use convscope::draw::display::{Page, number};
use convscope::explain::{Explainer, Method, Subject, Target};
use convscope::math::tensor::{Index, Shape, Tensor};
use convscope::model::evaluation::Focus;
use convscope::model::filter::Preset;
use convscope::model::scene::{Layer, LayerId, MapOrder, Scene, SceneFile, Weights};
use convscope::source::Source;
use egui::{Key, Modifiers, Theme};
use egui_kittest::kittest::Queryable;

use super::harness::Window;
use super::network::pick;
use crate::cli::convscope;
use crate::fixture::{data, native_engine, read_npy};
use crate::networks::{answers, arrays_in, assert_close, model_path};

const CLASS: usize = 2;
const BRANCH: &str = "/0/branch/branch.1/Relu_output_0";
const LAST_SUMS: &str = "/0/last/last.0/Conv_output_0";

fn right(name: &str) -> Vec<f32> {
    arrays_in(&data("gradients/methods/answers.npz")).remove(name).expect(name).1
}

/// With a click on the class.
fn asked() -> Window {
    let mut window = Window::with(Scene::of(Source::File(data("gradients/methods/x.npy"))));
    window.drop_file(data("gradients/methods/model.onnx"));
    window.click_class(CLASS);
    window
}

impl Window {
    pub fn click_class(&mut self, class: usize) {
        let classes = self.view_data().classes.clone();
        let class = classes.iter().find(|it| it.number == class).unwrap();
        self.click(&format!("{}: {}", class.name, number::percent(class.probability.unwrap())));
    }

    fn heat(&self) -> Option<&Heat> {
        self.session().heat()?.reply?.answer.as_deref().ok()
    }

    #[track_caller]
    fn assert_heat(&self, right: &[f32], label: &str) {
        assert_close(self.heat().expect(label).map.values.values(), right, 1e-4, label);
    }

    fn select(&mut self, tensor: &str) {
        let layer = self.view_data().graph.network.find(tensor).unwrap();
        self.apply(Command::SelectLayer(LayerId::Trained(layer)));
        self.settle();
    }
}

/// Each pixel's three channels as one number.
fn by_pixel(values: &[f32], join: fn(f32, f32) -> f32) -> Vec<f32> {
    let area = values.len() / 3;
    (0..area).map(|at| (0..3).map(|c| values[c * area + at]).fold(0.0, join)).collect()
}

fn largest(values: &[f32]) -> Vec<f32> {
    by_pixel(values, |most, value| value.abs().max(most))
}

#[test]
fn a_click_on_a_class_shows_its_heat_map_by_any_method_at_any_layer() {
    let mut window = asked();
    window.assert_heat(&right("hires-cam last"), "the default");
    assert!(window.says("Heat map from 0 to") && !window.says("Strongest at"));
    assert_eq!(window.misnamed(), [""; 0]);
    for (method, right) in [
        ("Grad-CAM", right("grad-cam last")),
        ("Gradient", largest(&right("gradient"))),
        ("Guided gradient", largest(&right("guided"))),
        ("Integrated gradients", by_pixel(&right("integrated"), |sum, value| sum + value)),
    ] {
        window.choose("Method", method);
        window.assert_heat(&right, method);
    }
    window.choose("Method", "Grad-CAM");
    window.choose("Heat map's layer", "The selected layer");
    window.select(BRANCH);
    window.assert_heat(&right("grad-cam branch"), "at the branch");

    window.click("Class");
    window.send(egui::Event::Text("1".into()));
    window.press(Modifiers::NONE, Key::Enter);
    assert_close(&[window.heat().unwrap().score], &right("scores")[1..2], 1e-5, "class 1");
    window.click("Put the question away");
    assert!(window.session().heat().is_none() && window.says("Strongest at"));
    assert_eq!(window.session().view().order, MapOrder::Number);
}

#[test]
fn the_maps_are_ranked_and_silencing_one_changes_the_score_by_its_share() {
    let (mut window, falls) = (asked(), right("silenced branch"));
    window.select(BRANCH);
    // No map of this layer speaks for the class.
    let last = (0..falls.len()).min_by(|&a, &b| falls[a].total_cmp(&falls[b])).unwrap();
    let line = format!("map {last}: {}", number::significant(falls[last], 2));
    let order = Page::order(&window.view_data(), window.session().view());
    assert!(window.says(&line) && window.says("none for"), "{line}");
    assert_eq!((order[falls.len() - 1], window.session().view().map), (last, order[0]));

    window.click(&format!("Without map {last}"));
    let left = right("scores")[CLASS] - falls[last];
    assert!((window.heat().unwrap().score - left).abs() < 1e-5);
    assert!(window.says(&line) && window.says(&format!("without map {last}")));
    assert_eq!(Page::order(&window.view_data(), window.session().view()), order);
    window.click(&format!("Without map {last}"));
    window.assert_heat(&right("hires-cam last"), "with the map back");
}

#[test]
fn the_question_is_saved_and_its_answers_are_exported() {
    let mut window = asked();
    window.choose("Method", "Guided gradient");
    window.select(BRANCH);
    for (entry, name) in
        [("Heat map as .npy…", "why.npy"), ("Evidence and trust as JSON…", "why.json")]
    {
        window.choose("Export", entry);
        window.type_path(&window.path(name), "Save");
    }
    assert_close(&read_npy(&window.path("why.npy")).1, &right("guided"), 1e-4, "exported");
    assert_eq!(window.export_figure("Heat map", &[], "why.png").dimensions(), (64 * 16, 64 * 12));
    window.export_figure("Heat map", &["With its text"], "why.svg");
    let text = |name| std::fs::read_to_string(window.path(name)).unwrap();
    assert!(text("why.svg").contains("Guided gradient"));
    let report: serde_json::Value = serde_json::from_str(&text("why.json")).unwrap();
    let number = |value: &serde_json::Value| value.as_f64().unwrap() as f32;
    let (first, trust) = (&report["ranking"]["against"][0], &report["trust"]);
    let fall = right("silenced branch")[number(&first["map"]) as usize];
    assert!((number(&first["fall"]) - fall).abs() < 1e-5);
    assert!((number(&trust["hottest"][0]) - right("scores")[CLASS]).abs() < 1e-5);
    let fifth = number::significant(number(&trust["hottest"][2]), 3);
    assert!(window.says(&format!("20% gone: hottest {fifth} random")));

    window.session().file().write(&window.path("asked.convscope")).unwrap();
    let mut reopened = Window::open();
    reopened.drop_file(window.path("asked.convscope"));
    reopened.assert_heat(&largest(&right("guided")), "reopened");
    assert_eq!(reopened.session().view(), window.session().view());
}

#[test]
fn an_export_straight_after_a_change_is_of_the_new_question() {
    let mut window = asked();
    let path = window.path("why.npy");
    window.change_view(|view| view.why.class_method = Some(Method::Gradient));
    assert!(window.heat().is_none(), "the last method's is not handed out");
    window.apply(Command::Export(Export::HeatArray, path.clone(), Theme::Dark));
    window.settle();
    assert_close(&read_npy(&path).1, &right("gradient"), 1e-4, "exported");
}

#[test]
fn a_slow_method_can_be_stopped_and_taken_up_again() {
    let mut window = asked();
    window.change_view(|view| view.why.class_method = Some(Method::Occlusion));
    window.apply(Command::StopExplaining(true));
    window.settle();
    assert!(window.heat().is_none() && window.says("Stopped"));
    window.click("Go on: the heat map");
    assert_eq!(window.session().heat().unwrap().question.question.method, Method::Occlusion);
    assert!(window.says("Heat map from") && window.says("20% gone"));
}

#[test]
fn every_frame_of_a_moving_picture_comes_with_its_own_heat_map() {
    let mut window = Window::open();
    window.drop_file(model_path("resnet"));
    window.click("Motion");
    window.until(|window| window.view_data().request.is_moving);
    let class = window.view_data().classes[0].number;
    window.apply(Command::AskWhy(Some(class)));
    window.change_view(|view| view.why.class_method = Some(Method::Gradient));
    let focus = |window: &Window| Focus::from(window.session().view());
    window.until(|it| !it.session().view().why.order.is_empty());
    window.until(|it| it.heat().is_some() && it.view_data().request.focus == focus(it));

    let mut explainer = Explainer::new(native_engine());
    for _ in 0..3 {
        let last = window.view_data().request.frame.clone();
        window.until(|window| !window.view_data().request.frame.is(&last));
        let view_data = window.view_data();
        let subject = Subject { held: None, ..Subject::of(&view_data) };
        let own = explainer.explain(
            subject,
            Target::Class(class),
            Method::Gradient,
            &Progress::default(),
        );
        window.assert_heat(own.unwrap().heat(0).values.values(), "the frame on screen");
    }
    assert!(window.says("Pause to see the ranking"));
}

#[test]
fn a_click_on_a_pixel_shows_what_drives_it_and_unpinning_returns_to_the_class() {
    let mut window = asked();
    window.select(LAST_SUMS);
    let place = window.place_of(5, 1, 2);
    window.click_at(place);
    window.assert_heat(&largest(&right("pixel")), "the pixel");
    assert!(window.says("Why this pixel"));
    assert_eq!(window.misnamed(), [""; 0]);
    window.click("Unpin the pixel");
    window.assert_heat(&right("hires-cam last"), "the class");
}

#[test]
fn a_pixel_of_two_hand_built_boxes_is_driven_by_a_pyramid() {
    let mut window = Window::on("pattern:edge");
    window.open_tensor(&Tensor::random(Shape::new(1, 1, 11, 13), 1));
    let blur = Layer { maps: 1, weights: Weights::Preset(Preset::Box.into()), ..Layer::default() };
    window.change_layer(0, |layer| *layer = blur.clone());
    window.apply(Command::AddLayer(Box::new(blur)));
    window.settle();
    let place = window.place_of(0, 4, 7);
    window.click_at(place);
    let slope = |at: usize, peak: usize| 3usize.saturating_sub(at.abs_diff(peak)) as f32 / 9.0;
    let pyramid = Tensor::from_fn(Shape::new(1, 1, 11, 13), |at| slope(at.y, 4) * slope(at.x, 7));
    window.assert_heat(pyramid.values(), "two boxes");
    assert_eq!(window.heat().unwrap().covers, [2..7, 5..10]);
}

#[test]
fn the_worked_sum_leads_with_its_largest_part_and_follows_it_back() {
    let (mut window, answers) = (super::network::opened("resnet"), answers("resnet"));
    pick(&mut window, "layer1.0.conv1");
    let place = window.place_of(0, 1, 1);
    window.click_at(place);
    // The 3×3 filter lies on the first three rows and columns of what PyTorch pooled.
    let (dims, pooled) = &answers["maxpool"];
    let pooled = Tensor::new(Shape::new(1, dims[1], dims[2], dims[3]), pooled.clone());
    let view_data = window.view_data();
    let weights = view_data.node().unwrap().op.conv().unwrap().weights();
    let products = |c| {
        let taps = Shape::new(1, 1, 3, 3).indices().map(move |at| Index { c, ..at });
        taps.map(|at| (at, pooled[at] * weights[at]))
    };
    let part = |c| products(c).map(|(_, product)| product).sum::<f32>();
    let most = (0..dims[1]).max_by(|&a, &b| part(a).abs().total_cmp(&part(b).abs())).unwrap();
    let sign = part(most).signum();
    let (at, _) = products(most).max_by(|a, b| (sign * a.1).total_cmp(&(sign * b.1))).unwrap();
    assert!(most > 2, "it would not be in sight by its number");

    window.click(&format!("Follow input {most} back"));
    assert_close(window.maps().values(), pooled.values(), 2e-5, "maxpool");
    let view = window.session().view();
    assert_eq!((view.map, view.pin), (most, Some([at.y, at.x])));
    window.click(&format!("Follow input {most} back"));
    let stem = window.view_data().pinned.unwrap();
    assert!((stem - pooled[at]).abs() < 1e-4, "the pool leads to its maximum");
}

#[test]
fn a_walk_leads_from_a_class_down_to_the_input() {
    let mut window = super::network::opened("classifier");
    window.change_view(|view| view.layer = LayerId::Trained(usize::MAX));
    window.settle();
    let graph = window.view_data().graph.clone();
    let network = &graph.network;
    let scores = network.layers.iter().rposition(|layer| layer.window.is_some()).unwrap();
    window.change_view(|view| (view.layer, view.pin) = (LayerId::Trained(scores), Some([0, 0])));
    window.settle();
    while window.view_data().layer > 0 {
        let from = window.view_data().layer;
        window
            .harness
            .query_all_by_label_contains("Follow ")
            .next()
            .unwrap_or_else(|| panic!("nothing leads back from {}", network.layers[from].name))
            .click_accesskit();
        window.settle();
        assert!(window.view_data().layer < from);
    }
}

#[test]
fn paint_hides_part_of_the_input_here_and_in_commands_and_can_be_undone() {
    let mut window = asked();
    let (bare, classes) = (window.maps(), window.view_data().classes.clone());
    window.click("Paint to hide");
    window.set("Brush size", 0.1);
    let picture = window.control("Input picture").rect();
    window.drag(picture.lerp_inside([0.25, 0.5]), picture.lerp_inside([0.75, 0.5]));
    assert_eq!(window.misnamed(), [""; 0]);

    // A radius of 1.2 pixels, about the line between rows 5 and 6 from x = 4 to 12.
    let (frame, x) = (
        window.view_data().request.frame.to_tensor(),
        read_npy(&data("gradients/methods/x.npy")).1,
    );
    for (at, own) in frame.shape().indices().zip(x) {
        let is_hidden = (5..7).contains(&at.y) && (3..13).contains(&at.x);
        assert_eq!(frame[at], if is_hidden { 0.0 } else { own }, "{at}");
    }
    assert!(
        window.maps() != bare
            && window.view_data().classes[0].probability != classes[0].probability
    );

    let folder = window.folder.clone();
    window.session().file().write(&window.path("painted.convscope")).unwrap();
    let saved = SceneFile::read(&window.path("painted.convscope")).unwrap().scene;
    assert_eq!(saved.hidden, window.session().scene().hidden);
    convscope(folder.path(), "run painted.convscope -o scores.npy").succeeds();
    let top = window.view_data().classes[0].clone();
    assert!(
        (read_npy(&window.path("scores.npy")).1[top.number] - top.probability.unwrap()).abs()
            < 1e-5
    );
    convscope(folder.path(), "explain painted.convscope --class 2 -o cam.npy").succeeds();
    window.assert_heat(&read_npy(&window.path("cam.npy")).1, "as the command has it");
    convscope(folder.path(), "run painted.convscope -o grid.png").succeeds();

    window.press(Modifiers::COMMAND, Key::Z);
    assert_eq!(window.maps(), bare);
    window.assert_heat(&right("hires-cam last"), "undone");
    window.click_at(picture.center());
    assert!(window.maps() != bare);
    window.click("Clear the paint");
    assert_eq!(window.maps(), bare);
}

#[test]
fn paint_stays_on_a_moving_picture_and_goes_with_its_source() {
    let mut window = Window::on("pattern:moving");
    window.click("Paint to hide");
    window.click_at(window.control("Input picture").rect().center());
    window.until(|window| !window.view_data().request.scene.hidden.is_empty());
    for _ in 0..2 {
        let last = window.view_data().request.frame.clone();
        window.until(|window| !window.view_data().request.frame.is(&last));
        let frame = window.view_data().request.frame.to_tensor();
        let Shape { h, w, .. } = frame.shape();
        assert_eq!(frame[Index::new(0, 0, h / 2, w / 2)], 128.0 / 255.0);
    }
    window.choose("Samples", "Cat");
    window
        .until(|window| window.session().scene().source == "sample:cat".parse::<Source>().unwrap());
    assert!(window.session().scene().hidden.is_empty());
}
