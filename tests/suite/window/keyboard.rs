//! The window without a pointer, and without sight.

use std::collections::BTreeSet;

use convscope::app::session::Command;
use convscope::learn::figure::Spot;
use convscope::math::tensor::Index;
use convscope::model::scene::{Kind, Workspace};
use egui::accesskit::{Action, Role};
use egui::{Event, Key, Modifiers};
use egui_kittest::kittest::{NodeT, Queryable};

use super::harness::Window;

impl Window {
    fn focused(&self) -> String {
        let node = self.harness.query_by(|node| node.is_focused());
        node.and_then(|node| node.accesskit_node().label()).unwrap_or_default()
    }

    #[track_caller]
    fn walk_to(&mut self, key: Key, label: &str) {
        for _ in 0..120 {
            if self.focused() == label {
                return self.settle();
            }
            self.harness.key_press(key);
            self.harness.run_steps(2);
        }
        panic!("{key:?} never leads to '{label}'");
    }

    fn write(&mut self, text: &str) {
        self.send(Event::Text(text.into()));
    }

    /// What is wrong with the names of the controls in sight.
    pub fn misnamed(&self) -> Vec<String> {
        let is_a_control = |node: &egui_kittest::kittest::AccessKitNode| {
            !matches!(
                node.role(),
                Role::Window | Role::Menu | Role::Dialog | Role::GenericContainer
            ) && node.data().supports_action(Action::Focus)
        };
        let mut seen = BTreeSet::new();
        let fault = |node: egui_kittest::Node| {
            let (role, name) = (node.accesskit_node().role(), node.accesskit_node().label());
            let name = name.unwrap_or_default();
            let is_icon = |letter| ('\u{e000}'..='\u{f8ff}').contains(&letter);
            match () {
                () if name.trim().is_empty() => {
                    Some(format!("a {role:?} at {} has no name", node.rect()))
                }
                () if name.chars().any(is_icon) => Some(format!("{name:?} has an icon in it")),
                () => (!seen.insert(name.clone())).then(|| format!("two are named '{name}'")),
            }
        };
        self.harness.query_all_by(is_a_control).filter_map(fault).collect()
    }
}

#[test]
fn every_control_has_a_name_of_its_own() {
    let mut window = Window::on("pattern:impulse");
    let mut faults = BTreeSet::new();
    let screens: [&[&str]; 22] = [
        &["File"],
        &["Camera"],
        &["Samples"],
        &["Models"],
        &["Export", "Export a figure…", "Cancel"],
        &["Starting scenes"],
        &["Source"],
        &["Filter gallery", "Random"],
        &["Kernel of the layer"],
        &["Display", "Locked", "4"],
        &["Add a layer", "Convolution", "Unlink padding"],
        &["Overlay", "RGB", "Wipe", "Grid"],
        &["Keys and gestures"],
        &["Debug", "Memory"],
        &["Diagnose"],
        &["Bug gallery"],
        &["Kernel"],
        &["Learn", "Export"],
        &["Drawing", "Ask me what comes next"],
        &["Your own", "8. Packing and layouts"],
        &["Samples", "Moving"],
        &["Play or pause", "Explore"],
    ];
    for clicks in screens {
        for label in clicks {
            window.click(label);
            faults
                .extend(window.misnamed().into_iter().map(|fault| format!("{fault} ({clicks:?})")));
        }
        window.key(Key::Escape);
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn menus_layers_and_weights_need_no_pointer() {
    let mut window = Window::on("pattern:impulse");
    window.key(Key::F10);
    assert_eq!(window.focused(), "File");
    window.walk_to(Key::ArrowRight, "Samples");
    window.key(Key::Enter);
    window.walk_to(Key::ArrowDown, "Edge");
    window.key(Key::Enter);
    assert_eq!(window.session().scene().source.title(), "edge");
    assert!(!window.says("Checkerboard"), "the menu has closed");
    assert_eq!(window.focused(), "Samples");

    window.walk_to(Key::Tab, "Weight 0, 1");
    window.write("1/2");
    window.key(Key::Enter);
    let weights = window.view_data().node().unwrap().op.conv().unwrap().weights().clone();
    assert_eq!(weights[Index::new(0, 0, 0, 1)], 0.5);

    window.walk_to(Key::Tab, "Add a layer");
    window.key(Key::Enter);
    window.walk_to(Key::ArrowDown, "Max pooling");
    window.key(Key::Enter);
    window.press(Modifiers::ALT, Key::ArrowLeft);
    let kinds = |window: &mut Window| -> Vec<_> {
        window.session().scene().layers.iter().map(|layer| layer.kind).collect()
    };
    assert_eq!(kinds(&mut window), [Kind::MaxPool, Kind::Conv]);
    window.key(Key::Delete);
    assert_eq!(kinds(&mut window), [Kind::Conv]);
}

#[test]
fn tab_passes_a_number_without_rounding_it() {
    let mut window = Window::on("pattern:impulse");
    window.set("Map’s bias value", 0.123_456);
    let scene = window.session().scene().clone();
    window.walk_to(Key::Tab, "Maps grid");
    assert_eq!(*window.session().scene(), scene);
}

#[test]
fn arrows_choose_a_map_and_then_a_pixel_which_the_zoom_follows() {
    let mut window = Window::on("pattern:edge");
    window.key(Key::ArrowDown);
    window.key(Key::ArrowRight);
    assert_eq!(window.session().view().map, 5);
    (0..3).for_each(|_| window.key(Key::Equals));
    window.key(Key::F6);
    window.key(Key::ArrowLeft);
    window.press(Modifiers::SHIFT, Key::ArrowUp);
    window.key(Key::PageUp);
    assert!(window.says("Map 4 at y 22, x 31"));
    assert_eq!(window.session().view().zoom.centre, [31.5 / 64.0, 22.5 / 64.0]);

    let width = window.control("Maps grid").rect().width();
    window.key(Key::F);
    assert!(window.control("Maps grid").rect().width() > width + 400.0);
    window.press(Modifiers::COMMAND, Key::Num3);
    assert_eq!(window.session().view().workspace, Workspace::Debug);
}

#[test]
fn a_figure_is_drawn_on_and_its_weights_are_turned_by_keys() {
    let mut window = Window::learning();
    window.click("Slide, and do it again");
    window.click("Drawing");
    window.click("Clear");
    window.key(Key::F6);
    window.write("7");
    let first = Spot::Output(Index::new(0, 0, 0, 0));
    assert_eq!(window.cell(first).value, Some(-7.0), "7 under Sobel's −1");
    // Past the rest of the input, and the patch.
    (0..9).for_each(|_| window.key(Key::ArrowRight));
    window.write("-");
    assert_eq!(window.cell(first).value, Some(-14.0));
}

#[test]
fn messages_cover_nothing() {
    let mut window = Window::learning();
    for is_error in [false, true] {
        let text = "a long message ".repeat(30);
        window.apply(if is_error { Command::Complain(text) } else { Command::Tell(text) });
        window.settle();
        let [message, figure] = ["A long message", "Figure:"]
            .map(|text| window.harness.query_all_by_label_contains(text).next().unwrap().rect());
        assert!(message.top() > figure.bottom() && message.right() <= 1280.0);
    }
}
