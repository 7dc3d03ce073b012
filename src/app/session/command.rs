//! Everything that can be done to a session, and the one place where it is done.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::{Export, History, Session};
use crate::base::progress::Progress;
use crate::compute::kernel::Kernel;
use crate::debug::check::Failure;
use crate::diagnose::Part;
use crate::draw::export::{MapsPart, Style};
use crate::learn::Lesson;
use crate::math::tensor::{Frame, Precision};
use crate::model::evaluation::Focus;
use crate::model::import::ModelSource;
use crate::model::network::Edit;
use crate::model::scene::{
    Among, Fed, Intake, Layer, LayerId, Other, SceneFile, StartingScene, Stroke, View, Workspace,
};
use crate::source::{Axes, Source};

/// Writes a file, on a thread of its own.
pub type Writer = Box<dyn FnOnce(&Path, &Progress) -> Result<()> + Send>;

#[derive(strum::IntoStaticStr)]
pub enum Command {
    // How the scene is looked at.
    SetView(Box<View>),
    /// Also forgets the pin, which was of another layer's maps.
    SelectLayer(LayerId),
    StepLayer(isize),
    /// Makes it the other side of the wipe or the difference.
    CompareWith(Other),
    /// The folder or video in which each map's best patches are looked for.
    ScanForPatches(PathBuf),
    /// About this class, or no longer about any.
    AskWhy(Option<usize>),

    // Edits. Each becomes a step of undo, and is kept in a draft.
    SetLayer(LayerId, Box<Layer>),
    AddLayer(Box<Layer>),
    RemoveLayer(usize),
    MoveLayer {
        from: usize,
        to: usize,
    },
    /// In place of the selected hand-built layer, or else of the network.
    ReplaceLayer(Box<Layer>),
    /// The hand-built layers read the trained layer in sight.
    FollowSelectedLayer,
    /// Of the trained layer with this name.
    SetEdit(String, Box<Edit>),
    ResetEdits,
    SetIntake(Box<Intake>),
    /// A file for the further input with this name, or with none for the labels.
    Supply(Option<String>, PathBuf),
    SetPrecision(Precision),
    /// Keeps the axes and the size, unlike [`Self::OpenSource`].
    SetSource(Source),
    SetAxes(Option<Axes>),
    SetResize(Option<[usize; 2]>),
    SetHidden(Vec<Stroke>),
    CloseModel,
    /// Makes this convolution of the network, with its input, the whole scene. A lesson starts at
    /// the output `at`, as (y, x).
    ExtractLayer {
        layer: usize,
        workspace: Workspace,
        at: [usize; 2],
    },
    Undo,
    Redo,

    // Opening.
    /// Turns to another scene, which has no file.
    Begin(Box<SceneFile>),
    OpenStart(&'static StartingScene),
    /// Each as what it is: a source, scene, model, kernel, filter or dump.
    Open(Vec<PathBuf>),
    OpenSource(Source),
    OpenStill(Frame),
    OpenWeights(PathBuf),
    OpenModel(ModelSource),
    /// For a scene whose model is missing. Its edits stay.
    RestoreModel(ModelSource),
    OpenKernel(PathBuf),
    /// Writes a working copy of a classic kernel, and opens it.
    CopyKernel(Kernel, PathBuf),
    /// Writes a lesson as a file to edit, and opens it.
    CopyLesson(Arc<Lesson>, PathBuf),
    OpenFailure(Kernel, Box<Failure>),
    OpenDraft(PathBuf),
    DiscardEarlierEdits,
    Paste(String),

    // What only the user may allow.
    AllowCamera,
    AllowKernel(PathBuf),

    // Other engines' results.
    Offer(PathBuf, Part),
    /// The dump is then the kernel's own output, or there is none.
    WithdrawDump,
    ReadDumpsAgain,
    MakeFaultyDump,
    CompareDumps(PathBuf),
    ForgetComparison,

    // Writing.
    /// To the scene's own file.
    Save,
    SaveAs(PathBuf),
    /// Even though the file has changed on disk. That version becomes a draft.
    SaveOverChanges,
    DismissConflict,
    Export(Export, PathBuf, egui::Theme),
    /// As a GIF or an MP4, until it is stopped.
    Record(PathBuf, Option<MapsPart>, Style),
    StopRecording,
    WriteFile(PathBuf, Writer),

    // Work under way, and notices.
    CancelOpening,
    /// Or, with false, goes on.
    StopExplaining(bool),
    RunAgain,
    Tell(String),
    Complain(String),
    DismissNotice,
    DismissHint,
}

impl Command {
    /// The file that the user has chosen for it to write.
    fn target(&self) -> Option<&Path> {
        match self {
            Self::CopyKernel(_, path)
            | Self::CopyLesson(_, path)
            | Self::SaveAs(path)
            | Self::Export(_, path, _)
            | Self::Record(path, ..)
            | Self::WriteFile(path, _) => Some(path),
            _ => None,
        }
    }
}

impl Session {
    pub fn apply(&mut self, command: Command) {
        // A drag sends one of these in every frame.
        let is_frequent = matches!(
            command,
            Command::SetView(_)
                | Command::SetLayer(..)
                | Command::SetEdit(..)
                | Command::SetHidden(_)
        );
        let level = if is_frequent { log::Level::Debug } else { log::Level::Info };
        // Only the name: what it carries may be pasted text or a picture.
        log::log!(level, "command {}", <&str>::from(&command));
        if let Some(path) = command.target().filter(|path| self.file().reads(path)) {
            let path = path.display();
            return self
                .complain(format_args!("{path} is an input of this scene: choose another name"));
        }
        let (scene, focus) = (self.scene.clone(), Focus::from(&self.view));
        self.carry_out(command);
        self.keep_selection_in_range();
        if self.scene != scene || Focus::from(&self.view) != focus {
            self.freshness.outdate();
        }
        self.waker.wake();
    }

    fn carry_out(&mut self, command: Command) {
        match command {
            Command::SetView(view) => self.set_view(*view),
            Command::SelectLayer(layer) => self.select_layer(layer),
            Command::StepLayer(steps) => self.step_layer(steps),
            Command::CompareWith(other) => self.compare_with(other),
            Command::ScanForPatches(path) => {
                self.view.likes.among =
                    Some(Among::File(std::path::absolute(&path).unwrap_or(path)));
            }
            Command::AskWhy(class) => self.ask_about_class(class),

            Command::SetLayer(id, layer) => {
                if let Err(error) = self.set_layer(id, *layer) {
                    self.complain(error);
                }
            }
            Command::AddLayer(layer) => self.add_layer(*layer),
            Command::RemoveLayer(at) => self.remove_layer(at),
            Command::MoveLayer { from, to } => self.move_layer(from, to),
            Command::ReplaceLayer(layer) => self.replace_layer(*layer),
            Command::FollowSelectedLayer => self.follow_selected_layer(),
            Command::SetEdit(name, edit) => {
                self.change_network(|choice| choice.edit(&name, |own| *own = *edit));
            }
            Command::ResetEdits => self.change_network(|choice| choice.edits.clear()),
            Command::SetIntake(intake) => self.change_network(|choice| choice.intake = *intake),
            Command::Supply(input, path) => self.change_network(|choice| match input {
                Some(name) => drop(choice.intake.inputs.insert(name, Fed::File(path))),
                None => choice.intake.labels = Some(path),
            }),
            Command::SetPrecision(precision) => self.scene.precision = precision,
            Command::SetSource(source) => self.scene.source = source,
            Command::SetAxes(axes) => self.scene.axes = axes,
            Command::SetResize(resize) => self.scene.resize = resize,
            Command::SetHidden(hidden) => self.scene.hidden = hidden,
            Command::CloseModel => self.close_model(),
            Command::ExtractLayer { layer, workspace, at } => {
                self.extract_layer(layer, workspace, at)
            }
            Command::Undo => self.step_history(History::undo),
            Command::Redo => self.step_history(History::redo),

            Command::Begin(file) => self.begin(*file, None),
            Command::OpenStart(start) => self.open_start(start),
            Command::Open(paths) => self.open_all(paths),
            Command::OpenSource(source) => self.open_source(source),
            Command::OpenStill(frame) => self.open_still(frame),
            Command::OpenWeights(path) => self.open_weights(path),
            Command::OpenModel(source) => self.open_model(source),
            Command::RestoreModel(source) => self.restore_model(source),
            Command::OpenKernel(path) => self.open_kernel(path),
            Command::CopyKernel(original, path) => self.copy_kernel(original, path),
            Command::CopyLesson(lesson, path) => self.copy_lesson(lesson, path),
            Command::OpenFailure(kernel, failure) => self.open_failure(kernel, *failure),
            Command::OpenDraft(path) => self.open_draft(&path),
            Command::DiscardEarlierEdits => self.document.discard_earlier_edits(),
            Command::Paste(text) => self.paste(&text),

            Command::AllowCamera => self.input.allow_camera(),
            Command::AllowKernel(path) => self.kernels.allow(&path),

            Command::Offer(path, part) => self.offer(vec![path], Some(part)),
            Command::WithdrawDump => {
                self.offers.files.retain(|offer| offer.part != Some(Part::Dump))
            }
            Command::ReadDumpsAgain => self.offers.readings += 1,
            Command::MakeFaultyDump => self.make_faulty_dump(),
            Command::CompareDumps(folder) => self.compare_dumps(folder),
            Command::ForgetComparison => self.dumps = None,

            Command::Save => self.save(),
            Command::SaveAs(path) => self.save_as(path),
            Command::SaveOverChanges => self.save_over_changes(),
            Command::DismissConflict => self.saving.has_conflict = false,
            Command::Export(what, path, theme) => self.export(what, path, theme),
            Command::Record(path, part, style) => self.record(path, part, style),
            Command::StopRecording => self.recorder = None,
            Command::WriteFile(path, write) => self.write_file(path, write),

            Command::CancelOpening => {
                self.input.cancel();
                self.weights_file = None;
            }
            Command::StopExplaining(is_stopped) => self.stop_explaining(is_stopped),
            Command::RunAgain => self.live.retry(),
            Command::Tell(text) => self.tell(text),
            Command::Complain(text) => self.complain(text),
            Command::DismissNotice => self.notice = None,
            Command::DismissHint => self.start = None,
        }
    }
}
