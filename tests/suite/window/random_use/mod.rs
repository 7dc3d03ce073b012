//! Seeded random use: whatever is clicked, dragged, dropped, typed or pressed, no thread panics, the
//! GPU reports no error, and what is shown, exported and saved is of the scene as it is.
//! `RANDOM_USE=first_seed,end_seed,steps` runs more of it.

mod audit;
mod starts;

use std::fs;
use std::path::{Path, PathBuf};

use egui::accesskit::Role;
use egui::{Event, Key, Modifiers, Pos2, pos2, vec2};
use egui_kittest::kittest::{AccessKitNode, NodeT, Queryable};
use fastrand::Rng;
use starts::STARTS;

use super::harness::Window;
use crate::apart::{apart, numbers_from};
use crate::fixture::data;
use crate::mutation;

const KEYS: &str = "[ ] B A P T Enter Escape Left Right Up Down = - 0 Tab Tab , . Space Home End";
/// These turn on a camera, download a model, or take many seconds by design.
const AVOIDED: [&str; 7] = ["camera", "webcam", "trained network", "check", "race", "gif", "mp4"];
const BELOW_THE_MENUS: f64 = 30.0;
const USUAL: [f64; 7] = [-1.0, 0.0, 1.0, 2.0, 3.0, 5.0, 9.0];
const EXTREME: [f64; 8] = [0.5, 128.0, 16384.0, 1e9, -1e39, 1e-40, f64::INFINITY, f64::NAN];
const TEXTS: [&str; 14] = [
    "",
    "0",
    "-1",
    "1e38",
    "nan",
    "99999999999999999999",
    "é∞",
    "1 2 3 4 5",
    "1\n2",
    "1e38 -1e38; 1e-38 0",
    "1,1,65535,65535",
    "nhwc",
    "n, c/65535, y, x@65535, c%65535",
    "3, 2, 1",
];
/// Copied, since a random export may replace one.
const FILES: [&str; 26] = [
    "inputs/tensors/f32_nchw.npy",
    "inputs/tensors/nan_inf.npy",
    "inputs/tensors/constant.npy",
    "inputs/kinds/scalar.npy",
    "inputs/kinds/vector.npy",
    "inputs/kinds/two_arrays.npz",
    "inputs/kinds/five_frames.gif",
    "inputs/kinds/four_bands.tif",
    "inputs/images/rgb24.bmp",
    "inputs/filters/matlab.txt",
    "inputs/bad/truncated.png",
    "faults/row-wrap/input.npy",
    "faults/row-wrap/weights.npy",
    "faults/row-wrap/dump.npy",
    "networks/classifier/model.onnx",
    "networks/stopped.onnx",
    "networks/resnet/model.safetensors",
    "networks/resnet/answers.npz",
    "networks/outputs/picture.onnx",
    "intake/further.onnx",
    "intake/photo.png",
    "inputs/planes/layers.exr",
    "../../examples/lessons/homework.toml",
    "scenes/version-1.convscope",
    "../../examples/kernels/direct.toml",
    "../../examples/kernels/direct.wgsl",
];

struct User {
    window: Window,
    rng: Rng,
    files: Vec<PathBuf>,
    /// Otherwise it mostly stays in the view that it began in.
    may_leave: bool,
}

fn label(node: &AccessKitNode) -> String {
    node.label().unwrap_or_default()
}

fn is_avoided(node: &AccessKitNode) -> bool {
    let label = label(node).to_lowercase();
    label.split(|letter: char| !letter.is_alphanumeric()).any(|word| AVOIDED.contains(&word))
}

impl User {
    fn new(seed: u64) -> Self {
        let window = Window::on("pattern:impulse");
        // As in the real window: what is typed may be in any script.
        window.harness.ctx.set_missing_glyph_policy(egui::MissingGlyphPolicy::Tofu);
        let copy = |file| {
            let copy = window.folder.path().join(Path::new(file).file_name().unwrap());
            fs::copy(data(file), &copy).unwrap();
            copy
        };
        let mut files: Vec<_> = FILES.map(copy).into();
        files.push(window.folder.path().into());
        Self { window, rng: Rng::with_seed(seed), files, may_leave: false }
    }

    /// Says what it did.
    fn act(&mut self) -> String {
        if self.window.harness.state().has_dialog() {
            let is_of_a_figure = self.window.says("Export a figure");
            return if is_of_a_figure { self.use_control() } else { self.answer_dialog() };
        }
        match self.rng.u8(..40) {
            10..=13 if !self.may_leave => self.use_control(),
            20..24 if self.may_leave => self.drop_odd_scene(),
            0..4 => self.press_key(),
            4..7 => {
                let shift = Modifiers { shift: self.rng.u8(..3) == 0, ..Modifiers::COMMAND };
                self.window.harness.key_press_modifiers(shift, Key::Z);
                "undo or redo".into()
            }
            7 | 8 => {
                let (at, by) = (self.place(), self.rng.choice([0.1, 3.0, 100.0]).unwrap());
                self.window.harness.hover_at(at);
                self.window.harness.event(Event::Zoom(by));
                format!("zoom by {by} at {at}")
            }
            9 => {
                let text = self.rng.choice(TEXTS).unwrap();
                self.window.harness.event(Event::Paste(text.into()));
                format!("paste {text:?}")
            }
            10 | 11 => {
                let count = self.rng.choice([1, 1, 1, 3]).unwrap();
                let files = self.rng.choose_multiple(self.files.clone(), count);
                files.iter().for_each(|file| self.window.begin_drop(file));
                format!("drop {:?}", files.iter().map(|f| f.file_name()).collect::<Vec<_>>())
            }
            12 => self.drop_odd_scene(),
            13 => {
                let workspace = self.rng.choice(["Explore", "Learn", "Debug"]).unwrap();
                self.window.harness.query_all_by_label(workspace).take(1).for_each(|n| n.click());
                workspace.into()
            }
            14..20 => {
                let from = self.place();
                let to = if self.rng.bool() { from } else { self.place() };
                self.drag(from, to)
            }
            _ => self.use_control(),
        }
    }

    /// Below the menu bar, and perhaps just outside the window.
    fn place(&mut self) -> Pos2 {
        pos2(self.rng.f32() * 1300.0 - 10.0, 40.0 + self.rng.f32() * 690.0)
    }

    fn drag(&mut self, from: Pos2, to: Pos2) -> String {
        let harness = &mut self.window.harness;
        let mut avoided = harness.query_all_by(|n| is_avoided(n) && n.bounding_box().is_some());
        if avoided.any(|node| node.rect().expand(6.0).contains(from)) {
            return "nothing".into();
        }
        drop(avoided);
        harness.hover_at(from);
        harness.drag_at(from);
        harness.hover_at(from.lerp(to, 0.5));
        harness.hover_at(to);
        harness.drop_at(to);
        format!("drag {from} to {to}")
    }

    fn press_key(&mut self) -> String {
        let name = self.rng.choice(KEYS.split(' ').collect::<Vec<_>>()).unwrap();
        let harness = &self.window.harness;
        let is_wary = harness.query_all_by(|n| n.is_focused() && is_avoided(n)).next().is_some();
        harness.key_press(if is_wary { Key::Tab } else { Key::from_name(name).unwrap() });
        format!("press {name}")
    }

    /// The present scene, as someone might edit it by hand.
    fn drop_odd_scene(&mut self) -> String {
        let path = self.window.path("odd.convscope");
        self.window.session().file().write(&path).unwrap();
        let before = fs::read_to_string(&path).unwrap();
        let text = mutation::numbers(&before, &mut self.rng);
        fs::write(&path, &text).unwrap();
        self.window.begin_drop(&path);
        let changed = text.lines().zip(before.lines()).filter(|(new, old)| new != old);
        format!("drop a scene with {:?}", changed.map(|(new, _)| new).collect::<Vec<_>>())
    }

    fn answer_dialog(&mut self) -> String {
        let path = match self.rng.bool() {
            true => self.window.path("new"),
            false => self.rng.choice(&self.files).unwrap().clone(),
        };
        let harness = &mut self.window.harness;
        let Some(field) = harness.query_all_by_label("Path").next() else { return "wait".into() };
        field.set_text_value_accesskit(path.to_str().unwrap());
        harness.run_steps(2);
        let verbs = ["Open", "Save", "Replace"];
        let is_verb = |n: &AccessKitNode| n.role() == Role::Button && verbs.contains(&&*label(n));
        harness.query_all_by(is_verb).for_each(|button| button.click_accesskit());
        format!("answer {}", path.display())
    }

    fn use_control(&mut self) -> String {
        let (rng, harness) = (&mut self.rng, &self.window.harness);
        let may_leave = self.may_leave;
        let is_usable = |node: &AccessKitNode| {
            use Role::{GenericContainer, Label, TextRun};
            !matches!(node.role(), Label | TextRun | Role::Window | GenericContainer)
                && !label(node).is_empty()
                && !node.is_disabled()
                && node.bounding_box().is_some()
                && !is_avoided(node)
                && (may_leave || node.bounding_box().is_some_and(|it| it.y0 > BELOW_THE_MENUS))
        };
        // What was drawn last is often an open menu.
        let controls: Vec<_> = harness.query_all_by(is_usable).collect();
        let first = if rng.bool() { 0 } else { controls.len().saturating_sub(12) };
        let Some(control) = rng.choice(&controls[first..]) else { return "nothing".into() };
        let name = label(&control.accesskit_node());
        match control.accesskit_node().role() {
            Role::Slider | Role::SpinButton if rng.u8(..4) > 0 => {
                let values = if rng.u8(..3) == 0 { &EXTREME[..] } else { &USUAL };
                let value = *rng.choice(values).unwrap();
                control.set_value_accesskit(value);
                format!("{name} = {value:e}")
            }
            Role::SpinButton | Role::TextInput if rng.bool() => {
                let text = rng.choice(TEXTS).unwrap();
                control.focus();
                harness.key_press_modifiers(Modifiers::COMMAND, Key::A);
                harness.event(Event::Text(text.into()));
                harness.key_press(Key::Enter);
                format!("type {text:?} in {name}")
            }
            _ if !harness.ctx.content_rect().contains(control.rect().center()) => {
                control.click_accesskit();
                format!("{name}, out of sight")
            }
            _ => {
                let from = control.rect().lerp_inside([rng.f32(), rng.f32()]);
                let by = vec2(rng.f32() - 0.5, rng.f32() - 0.5) * 300.0;
                let to = if rng.u8(..4) == 0 { from + by } else { from };
                format!("{name}: {}", self.drag(from, to))
            }
        }
    }

    /// Edits mostly meet results that are out of date, and sometimes wait a little.
    fn wait(&mut self) {
        for _ in 0..if self.rng.u8(..3) == 0 { 20 } else { 2 } {
            self.window.harness.step();
            audit::frame(&self.window);
            if !convscope::ui::was_busy(&self.window.harness.ctx) {
                break;
            }
            std::thread::sleep(std::time::Duration::from_millis(3));
        }
    }
}

#[test]
fn random_use_never_panics_and_shows_exports_and_saves_its_own_scene() {
    apart(|_| {
        let [first, end, steps] = numbers_from("RANDOM_USE", [0, STARTS.len() as u64, 20]);
        let mut audits = 0;
        for seed in first..end {
            let mut user = User::new(seed);
            STARTS[seed as usize % STARTS.len()](&mut user.window, &mut user.rng);
            for step in 0..steps {
                user.may_leave = 3 * step >= 2 * steps;
                println!("seed {seed}, step {step}: {}", user.act());
                user.wait();
                if step % 10 == 9 {
                    audits += u64::from(audit::results(&mut user.window));
                }
                if step % 50 == 49 {
                    user.window.screenshot();
                }
            }
        }
        println!("{audits} results were computed again");
        assert!(audits >= (end - first) * steps / 100, "too few scenes ran");
    });
}
