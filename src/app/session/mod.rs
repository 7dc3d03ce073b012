//! The open scene and all that follows from it: its results, undo, drafts and jobs. It needs no
//! window. A front end reads it, sends it [`Command`]s, and calls [`Session::receive`] and
//! [`Session::settle`] around each frame.

mod axes;
mod command;
mod document;
mod drafts;
mod edits;
mod exports;
mod history;
mod input;
mod kernels;
mod layers;
mod lessons;
mod models;
mod mystery;
mod offers;
mod opening;
mod recorder;
mod results;
mod saving;
mod starts;
mod tasks;
mod watching;
mod why;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

pub use command::{Command, Writer};
use document::Document;
pub use drafts::{DraftEntry, Drafts};
use edits::Edits;
pub use edits::Gesture;
pub use exports::Export;
use exports::WaitingExport;
use history::History;
use input::Input;
use kernels::Kernels;
use lessons::LessonWatch;
use models::Dumps;
use offers::Offers;
use opening::WeightsFile;
use recorder::ScreenRecorder;
use results::Freshness;
pub use results::Stale;
use saving::Saving;
use tasks::{Effect, Tasks};
use why::Reasons;
pub use why::{EvidenceQuestion, Heat, Inquiry, Reply, Standing};

use crate::base::worker::Waker;
use crate::compute::gpu::Gpu;
use crate::math::tensor::Index;
use crate::model::evaluation::{Live, ShowError, ViewData};
use crate::model::import::Watch;
use crate::model::scene::{Origin, Scene, SceneFile, StartingScene, View, Workspace};

/// Work is mentioned only once it has taken this long, so that nothing flickers.
pub const NOTICEABLE: std::time::Duration = std::time::Duration::from_millis(500);

/// What a session starts with.
#[derive(Default)]
pub struct Start {
    /// Without one, the last unsaved edits or else the first launch's scene.
    pub scene: Option<SceneFile>,
    /// That scene as its file has it, before any flags.
    pub saved: Option<(SceneFile, Origin)>,
    pub dropped: Vec<PathBuf>,
    pub camera_allowed: bool,
    pub workspace: Option<Workspace>,
    /// Where unsaved edits and grabbed stills are kept.
    pub data_folder: PathBuf,
    /// The path of convscope, which is started again to try users' kernels.
    pub program: PathBuf,
}

impl Start {
    pub fn for_user() -> Self {
        let folders = directories::ProjectDirs::from("", "", "convscope");
        let data_folder =
            folders.map_or_else(|| PathBuf::from(".convscope"), |f| f.data_local_dir().to_owned());
        Self {
            data_folder,
            program: std::env::current_exe().unwrap_or_default(),
            ..Self::default()
        }
    }
}

pub struct Session {
    gpu: Arc<Gpu>,
    waker: Waker,

    scene: Scene,
    view: View,
    /// The trained layer that was selected last, for when no hand-built one is left to select.
    last_trained: usize,
    edits: Edits,
    history: History,
    document: Document,
    saving: Saving,

    input: Input,
    kernels: Kernels,
    watches: Vec<Watch>,
    lesson_watch: Option<LessonWatch>,
    live: Live,
    freshness: Freshness,
    view_data: Option<Arc<ViewData>>,
    problem: Option<ShowError>,
    reasons: Reasons,

    tasks: Tasks,
    waiting_exports: Vec<WaitingExport>,
    recorder: Option<ScreenRecorder>,
    offers: Offers,
    dumps: Option<Dumps>,
    weights_file: Option<WeightsFile>,
    notice: Option<Notice>,
    start: Option<&'static StartingScene>,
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
    /// `waker` is called whenever [`Self::receive`] has something new.
    pub fn new(gpu: Arc<Gpu>, waker: Waker, start: Start) -> Self {
        let mut document = Document::new(&waker, start.data_folder);
        let recovered = start.scene.is_none().then(|| document.drafts().unsettled()).flatten();
        let mut file = start.scene.unwrap_or_default();
        let kernels = Kernels::new(&waker, start.program, &mut file.scene);
        match start.saved {
            Some((saved, origin)) => document.begin(&saved, Some(origin)),
            None => document.begin(&file, None),
        }
        let SceneFile { scene, view } = file;
        let mut session = Self {
            last_trained: 0,
            edits: Edits::new(&scene, &view),
            history: History::new(&scene, &view),
            saving: Saving::default(),
            input: Input::new(&waker, start.camera_allowed, view.frame),
            watches: Vec::new(),
            lesson_watch: None,
            live: Live::new(gpu.clone(), waker.callback()),
            freshness: Freshness::default(),
            view_data: None,
            problem: None,
            reasons: Reasons::new(&gpu, &waker),
            tasks: Tasks::new(&waker),
            waiting_exports: Vec::new(),
            recorder: None,
            offers: Offers::default(),
            dumps: None,
            weights_file: None,
            notice: None,
            start: None,
            gpu,
            waker,
            scene,
            view,
            document,
            kernels,
        };
        log::info!("scene: {}", session.scene);
        match recovered {
            Some(draft) => session.open_draft(&draft),
            None => session.look_for_earlier_edits(),
        }
        session.view.workspace = start.workspace.unwrap_or(session.view.workspace);
        session.keep_selection_in_range();
        session.open_all(start.dropped);
        session
    }

    /// Takes in what other threads have finished.
    pub fn receive(&mut self) {
        while let Some(finished) = self.tasks.take() {
            finished(self);
        }
        if let Some(error) = self.gpu.take_fault() {
            self.complain(error);
        }
        if let Some(error) = self.document.take_error() {
            self.complain(error);
        }
        self.exchange();
    }

    /// Sends off what commands have changed, and makes it a step of undo once `gesture` has ended.
    /// `explained` is an output to work out along with each new frame.
    pub fn settle(&mut self, gesture: Gesture, explained: Option<Index>) {
        self.freshness.follow(gesture, explained);
        if self.exchange() | self.keep_edits(gesture) {
            self.waker.wake();
        }
        self.serve_exports();
        // A recording follows the screen, lagging or not, but takes nothing from a stand-in.
        let is_own = matches!(self.result(), Ok(_) | Err(Stale::Computing)) && !self.is_stale();
        if let Some((recorder, view_data)) = self.recorder.as_mut().zip(self.view_data.as_ref())
            && is_own
        {
            recorder.offer(view_data, &self.view);
        }
    }

    /// Whether it is waiting for another thread.
    pub fn is_busy(&self) -> bool {
        self.live.is_busy()
            || self.reasons.is_busy()
            || self.input.is_opening()
            || self.kernels.is_busy()
            || self.tasks.is_busy()
    }

    /// Whether anything new came in.
    fn exchange(&mut self) -> bool {
        self.follow_models();
        self.follow_lesson();
        let news = self.input.follow(&mut self.scene, &mut self.view);
        let is_new = news.is_some();
        match news {
            Some(Ok(note)) => self.tell(note),
            Some(Err(error)) => self.complain(error),
            None => {}
        }
        self.keep_selection_in_range();
        self.check_edits();
        let has_reasons = self.receive_reasons();
        let is_answered = self.update_results();
        if is_answered && !self.input.is_opening() && self.document.end_trial() {
            self.document.keep_draft(self.file());
        }
        self.keep_selection_in_range();
        self.ask_why(self.freshness.is_at_rest);
        is_new || is_answered || has_reasons
    }

    fn step_history(&mut self, step: fn(&mut History, &mut Scene, &mut View)) {
        step(&mut self.history, &mut self.scene, &mut self.view);
        self.edits.accept(&self.scene, &self.view);
        self.document.keep_draft(self.file());
    }

    pub fn gpu(&self) -> &Arc<Gpu> {
        &self.gpu
    }

    pub fn scene(&self) -> &Scene {
        &self.scene
    }

    pub fn view(&self) -> &View {
        &self.view
    }

    /// The last good results. They stay on screen through a [`Self::problem`]; see [`Self::result`].
    pub fn view_data(&self) -> Option<&Arc<ViewData>> {
        self.view_data.as_ref()
    }

    pub fn problem(&self) -> Option<&ShowError> {
        self.problem.as_ref()
    }

    pub fn notice(&self) -> Option<&Notice> {
        self.notice.as_ref()
    }

    pub fn input(&self) -> &Input {
        &self.input
    }

    pub fn live(&self) -> &Live {
        &self.live
    }

    pub fn kernels(&self) -> &Kernels {
        &self.kernels
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    pub fn document(&self) -> &Document {
        &self.document
    }

    pub fn tasks(&self) -> &Tasks {
        &self.tasks
    }

    pub fn offers(&self) -> &Offers {
        &self.offers
    }

    pub fn recorder(&self) -> Option<&ScreenRecorder> {
        self.recorder.as_ref()
    }

    /// One that holds several convolutions, of which the user has yet to choose.
    pub fn weights_file(&self) -> Option<&WeightsFile> {
        self.weights_file.as_ref()
    }

    /// The scene was not saved, because something else has written to its file.
    pub fn has_save_conflict(&self) -> bool {
        self.saving.has_conflict
    }

    pub fn file(&self) -> SceneFile {
        SceneFile { scene: self.scene.clone(), view: self.view.clone() }
    }

    fn tell(&mut self, text: impl std::fmt::Display) {
        log::info!("notice: {text}");
        self.notice = Some(Notice::new(text, false));
    }

    fn complain(&mut self, error: impl std::fmt::Display) {
        log::error!("{error:#}");
        self.notice = Some(Notice::new(error, true));
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // Ends the recording and the exports that wait, so that the wait for tasks can end.
        self.recorder = None;
        self.waiting_exports.clear();
        if self.gpu.is_lost() || std::thread::panicking() {
            self.document.mark_unsaved();
        }
        self.document.close(self.file());
    }
}
