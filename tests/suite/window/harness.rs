use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use convscope::app::session::{Command, Session, Start};
use convscope::math::tensor::Tensor;
use convscope::model::evaluation::ViewData;
use convscope::model::scene::{Layer, LayerId, Scene, SceneFile, View};
use convscope::source::Source;
use convscope::ui::{App, Launch, was_busy, wgpu_setup};
use egui::accesskit::Role;
use egui::{Event, Key, Modifiers, Pos2};
use egui_kittest::kittest::{NodeT, Queryable};
use egui_kittest::{Harness, Node};
use tempfile::TempDir;

/// A guard against a hang, and no measure of speed.
const GIVE_UP: Duration = Duration::from_secs(120);

/// A 1280×720 window whose data folder, and scratch folder, is `folder`. Every action waits
/// until the window has settled.
pub struct Window {
    pub harness: Harness<'static, App>,
    pub folder: Arc<TempDir>,
}

#[derive(Debug)]
struct Dropped(PathBuf);

impl egui::DroppedFile for Dropped {
    fn path(&self) -> &Path {
        &self.0
    }

    fn bytes(&self) -> Result<Vec<u8>, String> {
        std::fs::read(&self.0).map_err(|error| error.to_string())
    }
}

impl Window {
    /// As on a first launch.
    pub fn open() -> Self {
        Self::launch(Start::default(), Arc::new(TempDir::new().unwrap()))
    }

    pub fn with(scene: Scene) -> Self {
        let scene = Some(SceneFile { scene, ..SceneFile::default() });
        Self::launch(Start { scene, ..Start::default() }, Arc::new(TempDir::new().unwrap()))
    }

    /// The first launch's layer on a source such as `pattern:edge`.
    pub fn on(source: &str) -> Self {
        Self::with(Scene::of(source.parse::<Source>().unwrap()))
    }

    pub fn launch(start: Start, folder: Arc<TempDir>) -> Self {
        let program = env!("CARGO_BIN_EXE_convscope").into();
        Self::of(Launch { start: Start { program, ..start }, ..Launch::default() }, folder)
    }

    pub fn of(mut launch: Launch, folder: Arc<TempDir>) -> Self {
        // NVIDIA's driver can be loaded only about thirty times, and a device that stays open keeps it loaded.
        crate::fixture::gpu();
        launch.start.data_folder = folder.path().join("data");
        let builder = Harness::builder()
            .with_size([1280.0, 720.0])
            .with_step_dt(0.05)
            .with_render_cursor(false);
        let harness =
            builder.wgpu_setup(wgpu_setup()).build_eframe(|creation| App::new(creation, launch));
        let mut window = Self { harness, folder };
        window.settle();
        window
    }

    pub fn session(&self) -> &Session {
        self.harness.state().session()
    }

    /// No frame is drawn.
    pub fn apply(&mut self, command: Command) {
        self.harness.state_mut().apply(command);
    }

    /// Of this hand-built layer.
    pub fn change_layer(&mut self, number: usize, change: impl FnOnce(&mut Layer)) {
        let mut layer = self.session().scene().layers[number].clone();
        change(&mut layer);
        self.apply(Command::SetLayer(LayerId::HandBuilt(number), Box::new(layer)));
    }

    pub fn change_view(&mut self, change: impl FnOnce(&mut View)) {
        let mut view = self.session().view().clone();
        change(&mut view);
        self.apply(Command::SetView(Box::new(view)));
    }

    pub fn view_data(&self) -> Arc<ViewData> {
        self.session().view_data().cloned().expect("maps are on screen")
    }

    /// The maps in sight, read back from the GPU.
    pub fn maps(&self) -> Tensor {
        self.view_data().maps.value.read(self.session().gpu()).unwrap()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Runs frames until `done`.
    #[track_caller]
    pub fn until(&mut self, mut done: impl FnMut(&mut Self) -> bool) {
        let start = Instant::now();
        while !done(self) {
            assert!(start.elapsed() < GIVE_UP, "the window never got there");
            std::thread::sleep(Duration::from_millis(3));
            self.harness.step();
        }
    }

    /// A playing source or a recording never settles, so then this is only a few frames.
    #[track_caller]
    pub fn settle(&mut self) {
        self.harness.step();
        let mut quiet = 0;
        self.until(|window| {
            let never_rests =
                window.session().input().status.playing || window.session().recorder().is_some();
            let is_quiet = !was_busy(&window.harness.ctx)
                || (never_rests && window.session().view_data().is_some());
            quiet = if is_quiet { quiet + 1 } else { 0 };
            quiet > 2
        });
        assert_eq!(self.session().gpu().take_fault(), None);
    }

    /// The control with this label, and not the text beside it. Of several, the one drawn last.
    #[track_caller]
    pub fn control<'a>(&'a self, label: &'a str) -> Node<'a> {
        let is_text =
            |node: &Node| matches!(node.accesskit_node().role(), Role::Label | Role::TextRun);
        let mut controls = self.harness.query_all_by_label(label).filter(|node| !is_text(node));
        controls.next_back().unwrap_or_else(|| panic!("no control is labelled '{label}'"))
    }

    /// Whether a label or a control has this in its text.
    pub fn says(&self, text: &str) -> bool {
        self.harness.query_all_by_label_contains(text).next().is_some()
    }

    #[track_caller]
    pub fn click(&mut self, label: &str) {
        self.control(label).click();
        self.settle();
    }

    /// Opens a menu or a drop-down, and clicks an entry of it.
    #[track_caller]
    pub fn choose(&mut self, menu: &str, entry: &str) {
        self.click(menu);
        self.click(entry);
    }

    /// Sets a slider or a number field.
    #[track_caller]
    pub fn set(&mut self, label: &str, value: f64) {
        self.control(label).set_value_accesskit(value);
        self.settle();
    }

    pub fn press(&mut self, modifiers: Modifiers, key: Key) {
        self.harness.key_press_modifiers(modifiers, key);
        self.settle();
    }

    pub fn send(&mut self, event: Event) {
        self.harness.event(event);
        self.settle();
    }

    pub fn hover(&mut self, at: Pos2) {
        self.send(Event::PointerMoved(at));
    }

    pub fn drag(&mut self, from: Pos2, to: Pos2) {
        self.hover(from);
        self.harness.drag_at(from);
        self.hover(from.lerp(to, 0.5));
        self.hover(to);
        self.harness.drop_at(to);
        self.settle();
    }

    pub fn click_at(&mut self, at: Pos2) {
        self.drag(at, at);
    }

    pub fn drop_file(&mut self, path: impl Into<PathBuf>) {
        self.begin_drop(path);
        self.settle();
    }

    /// It lands in the next frame, together with any others.
    pub fn begin_drop(&mut self, path: impl Into<PathBuf>) {
        self.harness.input_mut().dropped_files.push(Arc::new(Dropped(path.into())));
    }

    /// Answers the dialog that asks for a path, and confirms with `verb`.
    #[track_caller]
    pub fn type_path(&mut self, path: &Path, verb: &str) {
        self.control("Path").set_text_value_accesskit(path.to_str().unwrap());
        self.settle();
        self.click(verb);
    }

    pub fn screenshot(&mut self) -> image::RgbaImage {
        self.harness.render().unwrap()
    }
}
