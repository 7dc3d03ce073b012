//! Seeded random use: whatever is clicked, dragged or pressed, nothing panics and the GPU reports
//! no error. `RANDOM_USE=first_seed,end_seed,steps` runs more of it.

use egui::accesskit::Role;
use egui::{Event, Key, Modifiers, pos2};
use egui_kittest::kittest::{NodeT, Queryable};
use fastrand::Rng;

use super::harness::Window;

const KEYS: [Key; 16] = [
    Key::OpenBracket,
    Key::CloseBracket,
    Key::B,
    Key::A,
    Key::P,
    Key::T,
    Key::Enter,
    Key::Escape,
    Key::ArrowLeft,
    Key::ArrowRight,
    Key::Equals,
    Key::Minus,
    Key::Num0,
    Key::Tab,
    Key::Comma,
    Key::Period,
];
/// These download, write files or take many seconds by design.
const AVOIDED: [&str; 9] =
    ["Models", "File", "Export", "Camera", "Samples", "Save", "Replace", "Check", "race"];

fn act(window: &mut Window, rng: &mut Rng) -> String {
    let place = |rng: &mut Rng| pos2(rng.f32() * 1280.0, 40.0 + rng.f32() * 680.0);
    match rng.u8(..12) {
        0 => {
            let key = rng.choice(KEYS).unwrap();
            window.harness.key_press(key);
            format!("{key:?}")
        }
        1 => {
            window.harness.key_press_modifiers(
                if rng.u8(..3) == 0 {
                    Modifiers::COMMAND | Modifiers::SHIFT
                } else {
                    Modifiers::COMMAND
                },
                Key::Z,
            );
            "undo or redo".into()
        }
        2 => {
            let at = place(rng);
            window.harness.event(Event::PointerMoved(at));
            window.harness.event(Event::Zoom(rng.choice([0.1, 3.0, 100.0]).unwrap()));
            format!("zoom at {at}")
        }
        3 => {
            let text = rng.choice(["1 2 3 4 5", "1\n2", "0", "1e38 -1e38; 1e-38 0"]).unwrap();
            window.harness.event(Event::Paste(text.into()));
            format!("paste {text}")
        }
        _ => {
            let is_usable = |node: &egui_kittest::kittest::AccessKitNode| {
                let label = node.label().unwrap_or_default();
                !matches!(
                    node.role(),
                    Role::Label | Role::TextRun | Role::Window | Role::GenericContainer
                ) && !label.is_empty()
                    && !node.is_disabled()
                    && node.bounding_box().is_some()
                    && !AVOIDED.iter().any(|avoided| label.contains(avoided))
            };
            let controls: Vec<_> = window.harness.query_all_by(is_usable).collect();
            let Some(control) = rng.choice(controls) else { return "nothing".into() };
            let (label, role) = (
                control.accesskit_node().label().unwrap_or_default(),
                control.accesskit_node().role(),
            );
            if matches!(role, Role::Slider | Role::SpinButton) {
                let value = rng.choice([-1.0, 0.0, 1.0, 2.0, 3.0, 5.0, 9.0]).unwrap();
                control.set_value_accesskit(value);
                return format!("{label} = {value}");
            }
            let at = control.rect().lerp_inside([rng.f32(), rng.f32()]);
            window.harness.hover_at(at);
            window.harness.drag_at(at);
            window.harness.drop_at(at);
            label
        }
    }
}

#[test]
fn random_use_never_panics() {
    let asked = std::env::var("RANDOM_USE").unwrap_or("0,3,150".into());
    let numbers: Vec<u64> = asked.split(',').map(|number| number.parse().unwrap()).collect();
    for seed in numbers[0]..numbers[1] {
        let mut rng = Rng::with_seed(seed);
        let mut window = Window::on("pattern:impulse");
        window.click(["Explore", "Learn", "Debug"][seed as usize % 3]);
        for _ in 0..numbers[2] {
            println!("seed {seed}: {}", act(&mut window, &mut rng));
            // Not settled, so that edits also meet results that are out of date.
            window.harness.run_steps(2);
            if window.session().dialogs.is_open() {
                window.harness.key_press(Key::Escape);
            }
            assert_eq!(window.session().screen.gpu.take_fault(), None);
        }
    }
}
