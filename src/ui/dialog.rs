//! Asks for a path: with the system's dialog, or with a field where there is none.

use std::path::PathBuf;
use std::pin::Pin;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use super::export::Region;
use super::{ViewContext, widgets};
use crate::app::session::Command;
use crate::base::files;

/// rfd answers "nothing chosen" when it finds no dialog to show. Nobody cancels this quickly.
const TOO_QUICK: Duration = Duration::from_millis(400);

const NO_DIALOG: &str =
    "This desktop has no file dialog (xdg-desktop-portal or zenity gives one), so type the path.";

#[derive(Clone, Debug)]
pub(super) enum Purpose {
    Open,
    OpenFolder,
    /// The name to suggest. Its extension is added to a name that lacks it.
    Save(String),
}

pub struct Dialogs {
    use_system: bool,
    /// The system's dialog can lie behind the window, where it is easily asked for again.
    system: Option<(Question, mpsc::Receiver<Answer>)>,
    field: Option<(Question, String)>,
    pub(super) is_exporting: bool,
    /// What the views have offered as figures in this frame.
    pub(super) regions: Vec<Region>,
}

/// What was chosen in the system's dialog, and how long that was open.
type Answer = (Option<PathBuf>, Duration);

struct Question {
    title: String,
    purpose: Purpose,
    then: Box<dyn FnOnce(PathBuf) -> Command>,
    scenes_opened: u64,
}

impl Dialogs {
    pub fn new(use_system: bool) -> Self {
        Self { use_system, system: None, field: None, is_exporting: false, regions: Vec::new() }
    }

    pub fn is_open(&self) -> bool {
        self.field.is_some() || self.is_exporting
    }
}

impl Question {
    fn completed(&self, mut path: PathBuf) -> PathBuf {
        if let Purpose::Save(name) = &self.purpose
            && files::extension(&path) != files::extension(name.as_ref())
        {
            path.add_extension(files::extension(name.as_ref()));
        }
        path
    }
}

impl ViewContext<'_> {
    /// Sends the command that `then` makes of the path, unless the user cancels.
    pub(super) fn ask_path(
        &mut self,
        title: &str,
        purpose: Purpose,
        then: impl FnOnce(PathBuf) -> Command + 'static,
    ) {
        let scenes_opened = self.session.tasks().scenes_opened();
        self.ask(Question { title: title.into(), purpose, then: Box::new(then), scenes_opened });
    }

    pub(super) fn show_dialogs(&mut self) {
        self.await_the_system();
        self.show_path_field();
    }

    fn answer(&mut self, question: Question, path: PathBuf) {
        if question.scenes_opened == self.session.tasks().scenes_opened() {
            self.send((question.then)(path));
        } else {
            self.complain("that dialog was for the scene before this one, so nothing was done");
        }
    }

    fn ask(&mut self, question: Question) {
        if !self.dialogs.use_system {
            let name = if let Purpose::Save(name) = &question.purpose { name } else { "" };
            let start = std::env::current_dir().unwrap_or_default().join(name);
            self.dialogs.field = Some((question, start.display().to_string()));
            return;
        }
        if self.dialogs.system.is_some() {
            return self.tell("A file dialog is open already.");
        }
        let dialog = rfd::AsyncFileDialog::new().set_title(&question.title);
        let chosen: Pin<Box<dyn Future<Output = Option<rfd::FileHandle>> + Send>> =
            match &question.purpose {
                Purpose::Open => Box::pin(dialog.pick_file()),
                Purpose::OpenFolder => Box::pin(dialog.pick_folder()),
                Purpose::Save(name) => Box::pin(dialog.set_file_name(name).save_file()),
            };
        let start = Instant::now();
        let (sender, answer) = mpsc::channel();
        let ctx = self.ctx.clone();
        // The program's end does not wait for this thread.
        std::thread::spawn(move || {
            let _ = sender.send((pollster::block_on(chosen).map(PathBuf::from), start.elapsed()));
            ctx.request_repaint();
        });
        self.dialogs.system = Some((question, answer));
    }

    fn await_the_system(&mut self) {
        let Some((question, answer)) = self.dialogs.system.take() else { return };
        match answer.try_recv() {
            Err(mpsc::TryRecvError::Empty) => self.dialogs.system = Some((question, answer)),
            Ok((Some(typed), _)) => {
                let path = question.completed(typed.clone());
                // The system's dialog asked about replacing the name as typed, not this one.
                if path != typed && path.exists() {
                    self.dialogs.field = Some((question, typed.display().to_string()));
                } else {
                    self.answer(question, path);
                }
            }
            Ok((None, took)) if took >= TOO_QUICK => {}
            Ok((None, _)) | Err(mpsc::TryRecvError::Disconnected) => {
                self.dialogs.use_system = false;
                self.ask(question);
            }
        }
    }

    fn show_path_field(&mut self) {
        let Some((question, mut text)) = self.dialogs.field.take() else { return };
        let mut chosen = None;
        let modal = egui::Modal::new(egui::Id::unique("path")).show(&self.ctx, |ui| {
            ui.set_width(520.0);
            ui.heading(&question.title);
            if !self.dialogs.use_system {
                ui.weak(NO_DIALOG);
            }
            ui.add_space(6.0);
            let field = ui
                .add(egui::TextEdit::singleline(&mut text).desired_width(f32::INFINITY).margin(6))
                .accessible_name("Path");
            let entered =
                field.lost_focus() && ui.input(|input| input.key_pressed(egui::Key::Enter));
            if ui.memory(|memory| memory.focused().is_none()) && !entered {
                field.request_focus();
            }
            let path = question.completed(typed_path(&text));
            let verb = match question.purpose {
                Purpose::Save(_) if path.exists() => "Replace",
                Purpose::Save(_) => "Save",
                Purpose::Open | Purpose::OpenFolder => "Open",
            };
            ui.add_space(6.0);
            ui.horizontal(|ui| {
                widgets::trailing(ui, |ui| {
                    let confirmed = ui.add(egui::Button::new(verb).selected(true)).clicked()
                        || (entered && verb != "Replace");
                    chosen = confirmed.then_some(path);
                    if ui.button("Cancel").clicked() {
                        ui.close();
                    }
                    if verb == "Replace" {
                        ui.colored_label(ui.visuals().warn_fg_color, "That file exists.");
                    }
                });
            });
        });
        match chosen {
            Some(path) => self.answer(question, path),
            None if modal.should_close() => {}
            None => self.dialogs.field = Some((question, text)),
        }
    }
}

/// As a shell would read it: without quotes around it, and with `~` for the home folder.
fn typed_path(text: &str) -> PathBuf {
    let text = text.trim().trim_matches(['"', '\'']);
    text.strip_prefix("~/")
        .zip(std::env::home_dir())
        .map_or_else(|| text.into(), |(rest, home)| home.join(rest))
}
