//! What surrounds the workspaces, and the layer's panel.

use convscope::math::conv::Activation;
use convscope::model::scene::Kind;
use convscope::ui::Preferences;
use egui::{Event, Key, Modifiers, PointerButton, Theme, vec2};
use egui_kittest::kittest::{NodeT, Queryable};

use super::debug::{debugging, run_on, type_in};
use super::harness::Window;

#[test]
fn the_theme_and_the_size_are_kept_and_a_damaged_file_is_passed_over() {
    let mut window = Window::on("pattern:impulse");
    window.click("Dark or light theme");
    window.harness.set_size(vec2(1200.0, 660.0));
    window.settle();
    let data = window.path("data");
    assert_eq!(Preferences::read(&data).viewport().inner_size, Some(vec2(1200.0, 660.0)));
    assert_eq!(Preferences::read(&data).theme, Theme::Light.into());

    for (text, size) in
        [("size = 3", vec2(1440.0, 860.0)), ("size = [nan, 1e9]", vec2(1120.0, 4096.0))]
    {
        std::fs::write(data.join("window.toml"), text).unwrap();
        assert_eq!(Preferences::read(&data).viewport().inner_size, Some(size));
    }
}

#[test]
fn a_click_within_one_frame_seeks() {
    let mut window = Window::on("pattern:moving");
    window.click("Play or pause");
    let pos = window.control("Frame").rect().center();
    let (button, modifiers) = (PointerButton::Primary, Modifiers::NONE);
    let click =
        [true, false].map(|pressed| Event::PointerButton { pos, button, pressed, modifiers });
    window.harness.input_mut().events.extend([Event::PointerMoved(pos)].into_iter().chain(click));
    window.settle();
    window.until(|window| window.view_data().request.position.abs_diff(120) < 3);
}

#[test]
fn no_control_leaves_the_panel_at_the_largest_settings() {
    let mut window = Window::on("pattern:impulse");
    let right_edge = |window: &Window| {
        let is_in_panel = |node: &egui_kittest::Node| {
            let place = node.accesskit_node().bounding_box();
            place.is_some_and(|it| (1.0..270.0).contains(&it.x0) && (95.0..650.0).contains(&it.y0))
        };
        let nodes = window.harness.query_all_by(|_| true).filter(is_in_panel);
        nodes.map(|node| node.rect().right()).fold(0.0, f32::max)
    };
    let usual = right_edge(&window);
    assert!((260.0..=284.0).contains(&usual), "{usual}");
    for (field, value) in [("Stride", 256.0), ("Size", 4.0), ("Dilation", 255.0), ("Stride", 1.0)] {
        window.set(&format!("{field} value"), value);
        assert!(right_edge(&window) <= usual, "{field} {value}: {}", right_edge(&window));
    }
}

#[test]
fn a_filter_shows_its_frequency_response_and_a_stack_takes_gelu_and_a_magnitude() {
    let mut window = Window::on("pattern:impulse");
    assert!(window.says("up to ×8"), "Sobel");
    window.set("Selected map", 5.0);
    assert!(window.says("up to ×9"), "sharpening");

    window.choose("Activation", "GELU");
    let maps = window.maps();
    window.choose("Add a layer", "Magnitude");
    let layers = &window.session().scene().layers;
    assert_eq!((layers[0].activation, layers[1].kind), (Activation::Gelu, Kind::Magnitude));
    for (pixel, got) in window.maps().values().iter().enumerate() {
        let length = (0..8).fold(0.0, |length, map| maps.plane(0, map)[pixel].hypot(length));
        assert!((got - length).abs() < 1e-5);
    }
    for label in ["Debug", "Diagnose", "Bug gallery", "Kernel", "Learn"] {
        window.click(label);
        assert!(window.session().notice().is_none_or(|notice| !notice.is_error), "{label}");
    }
}

#[test]
fn debug_opens_on_words_and_large_type_enlarges_it() {
    let mut window = debugging(10, 12);
    run_on(&mut window, "packed-conv");
    let order =
        "Memory runs through 4 maps, then 2 packs of 4 maps, then 12 columns, then 10 rows.";
    assert!(window.says(order));
    type_in(&mut window, "Find", "5, 2, 3");
    assert!(window.says("Map 5, row 2, column 3"));

    window.press(Modifiers::NONE, Key::L);
    assert_eq!(window.harness.ctx.pixels_per_point(), 1.25);
    assert!(window.says(order) && !window.says("Kind of layer"));
    window.press(Modifiers::NONE, Key::L);
    assert_eq!(window.harness.ctx.pixels_per_point(), 1.0);
}

#[test]
fn a_raw_dump_of_integers_is_judged_by_its_type_offset_and_zero_points() {
    use convscope::math::tensor::{Shape, Tensor};

    let mut window = Window::on("pattern:impulse");
    let input =
        Tensor::from_fn(Shape::new(1, 1, 12, 12), |at| ((at.y * 37 + at.x * at.x) % 90) as f32);
    window.open_tensor(&input);
    window.change_layer(0, |layer| {
        (layer.size, layer.maps) = ([1, 1], 1);
        let weight = Tensor::filled(Shape::new(1, 1, 1, 1), 9.0);
        layer.weights = convscope::model::scene::Weights::Custom(weight.into());
    });
    // (x − 3) · (9 − 1) / 4 + 10
    let outputs = input.values().iter().map(|x| (2.0 * x + 4.0) as u8);
    let path = window.path("dump.bin");
    std::fs::write(&path, Vec::from_iter([7; 16].into_iter().chain(outputs))).unwrap();
    window.change_view(|view| view.debug.case.dump = Some(path));
    for label in ["Debug", "Diagnose", "Numbers", "u8"] {
        window.click(label);
    }
    let settings =
        [("Offset", "0x10"), ("Input zero", "3"), ("Weight zero", "1"), ("Multiplier", "1/4")];
    for (field, text) in settings {
        type_in(&mut window, field, text);
    }
    assert!(!window.says("Matches the reference"));
    type_in(&mut window, "Output zero", "10");
    assert!(window.says("Matches the reference"));
}
