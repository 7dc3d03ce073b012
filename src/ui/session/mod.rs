//! The state that every workspace looks at.

mod axes;
mod cursor;
mod dialog;
mod document;
mod drafts;
mod edits;
mod exports;
mod history;
mod input;
mod kernels;
mod layers;
mod models;
mod offers;
mod opening;
mod recorder;
mod results;
mod saving;
mod tasks;

use std::sync::Arc;
use std::time::Instant;

use cursor::Cursor;
pub use dialog::{Dialogs, Purpose};
use document::Document;
pub use drafts::{DraftEntry, Drafts};
use edits::Edits;
pub use exports::Export;
use exports::WaitingExport;
pub use history::History;
use input::Input;
use kernels::Kernels;
use models::Dumps;
use offers::Offers;
use recorder::Recorder;
use results::Progress;
pub use results::Stale;
use saving::Saving;
pub use tasks::Effect;
use tasks::Tasks;

use super::network::TensorPicker;
use super::query::{mark_busy, waker};
use super::shell::Chrome;
use super::{Failure, Launch};
use crate::display::Screen;
use crate::scene::{Scene, SceneFile, View};
use crate::showing::{Live, ShowError, Showing};

/// Work is mentioned only once it has taken this long, so that nothing flickers.
pub const NOTICEABLE: std::time::Duration = std::time::Duration::from_millis(500);

pub struct Session {
    pub ctx: egui::Context,
    pub screen: Screen,
    pub scene: Scene,
    pub view: View,
    pub cursor: Cursor,
    pub chrome: Chrome,
    /// The last good results. They stay on screen through a `problem`.
    pub showing: Option<Arc<Showing>>,
    pub problem: Option<ShowError>,
    pub notice: Option<Notice>,
    pub input: Input,
    pub live: Live,
    pub kernels: Kernels,
    pub history: History,
    pub document: Document,
    pub dialogs: Dialogs,
    pub tasks: Tasks,
    pub offers: Offers,
    pub recorder: Option<Recorder>,
    pub dumps: Option<Dumps>,
    pub picker: Option<TensorPicker>,
    pub saving: Saving,
    edits: Edits,
    progress: Progress,
    waiting_exports: Vec<WaitingExport>,
    /// The trained layer that was selected last, for when no hand-built one is left to select.
    last_trained: usize,
}

pub struct Notice {
    pub text: String,
    pub is_error: bool,
    pub since: Instant,
}

impl Notice {
    /// A message may quote a damaged file, at any length.
    fn new(text: impl std::fmt::Display, is_error: bool) -> Self {
        let mut text = format!("{text:#}");
        if let Some((end, _)) = text.char_indices().nth(800) {
            text.replace_range(end.., "…");
        }
        Self { text, is_error, since: Instant::now() }
    }
}

impl Session {
    pub fn new(ctx: &egui::Context, screen: Screen, launch: Launch) -> Self {
        let mut document = Document::new(ctx, launch.data_folder);
        let recovered = launch.scene.is_none().then(|| document.drafts().unsettled()).flatten();
        let mut file = launch.scene.unwrap_or_default();
        let kernels = Kernels::new(ctx, launch.program, &mut file.scene);
        match launch.saved {
            Some((saved, origin)) => document.begin(&saved, Some(origin)),
            None => document.begin(&file, None),
        }
        let SceneFile { scene, view } = file;
        let mut session = Self {
            ctx: ctx.clone(),
            live: Live::new(screen.gpu.clone(), waker(ctx)),
            history: History::new(&scene, &view),
            input: Input::new(ctx, launch.camera_allowed, view.frame),
            dialogs: Dialogs::new(launch.system_dialogs),
            tasks: Tasks::new(ctx),
            offers: Offers::default(),
            cursor: Cursor::default(),
            chrome: Chrome::default(),
            showing: None,
            problem: None,
            notice: None,
            recorder: None,
            dumps: None,
            picker: None,
            saving: Saving::default(),
            edits: Edits::new(&scene, &view),
            progress: Progress::default(),
            waiting_exports: Vec::new(),
            last_trained: 0,
            screen,
            scene,
            view,
            document,
            kernels,
        };
        match recovered {
            Some(draft) => session.open_draft(&draft),
            None => session.look_for_earlier_edits(),
        }
        session.view.workspace = launch.workspace.unwrap_or(session.view.workspace);
        // A draft that could not be read has said so.
        let is_restored = session.notice.as_ref().is_none_or(|notice| !notice.is_error);
        if let Some(cause) = launch.after.filter(|_| is_restored).map(Failure::cause) {
            session
                .complain(format_args!("{cause}, so convscope has started again with your scene."));
        }
        session.open_all(launch.dropped);
        session
    }

    /// Takes in what other threads have finished.
    pub fn begin_frame(&mut self) {
        while let Some(finished) = self.tasks.take() {
            finished(self);
        }
        if self.screen.gpu.is_lost() {
            self.ctx.send_viewport_cmd(egui::ViewportCommand::Close);
        }
        if let Some(error) = self.screen.gpu.take_fault() {
            self.complain(error);
        }
        if let Some(error) = self.document.take_error() {
            self.complain(error);
        }
        self.exchange();
    }

    pub fn step_history(&mut self, step: fn(&mut History, &mut Scene, &mut View)) {
        step(&mut self.history, &mut self.scene, &mut self.view);
        self.edits.accept(&self.scene, &self.view);
        self.document.keep_draft(self.file());
    }

    /// Sends off what this frame has changed.
    pub fn end_frame(&mut self) {
        if self.exchange() | self.cursor.settle() | self.keep_edits() {
            self.ctx.request_repaint();
        }
        self.serve_exports();
        // A recording follows the screen, lagging or not, but takes nothing from a stand-in.
        let is_own = matches!(self.result(), Ok(_) | Err(Stale::Computing)) && !self.is_stale();
        if let Some((recorder, showing)) = self.recorder.as_mut().zip(self.showing.as_ref())
            && is_own
        {
            recorder.offer(showing, &self.view);
        }
        if self.live.is_busy() || self.input.is_opening() || self.tasks.is_busy() {
            mark_busy(&self.ctx);
        }
    }

    /// Whether anything new came in.
    fn exchange(&mut self) -> bool {
        let news = self.input.follow(&mut self.scene, &mut self.view);
        let is_new = news.is_some();
        match news {
            Some(Ok(note)) => self.tell(note),
            Some(Err(error)) => self.complain(error),
            None => {}
        }
        self.keep_selection_in_range();
        self.check_edits();
        let is_answered = self.update_results();
        if is_answered && !self.input.is_opening() && self.document.end_trial() {
            self.document.keep_draft(self.file());
        }
        is_new || is_answered
    }

    /// No drag or typing is under way.
    fn is_at_rest(&self) -> bool {
        !self.ctx.input(|input| input.pointer.any_down()) && !self.ctx.text_edit_focused()
    }

    pub fn file(&self) -> SceneFile {
        SceneFile { scene: self.scene.clone(), view: self.view.clone() }
    }

    pub fn tell(&mut self, text: impl std::fmt::Display) {
        self.notice = Some(Notice::new(text, false));
    }

    pub fn complain(&mut self, error: impl std::fmt::Display) {
        self.notice = Some(Notice::new(error, true));
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // Ends the recording and the exports that wait, so that the wait for tasks can end.
        self.recorder = None;
        self.waiting_exports.clear();
        if self.screen.gpu.is_lost() || std::thread::panicking() {
            self.document.mark_unsaved();
        }
        self.document.close(self.file());
    }
}
