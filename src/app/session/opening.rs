//! Opening and pasting.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::axes::Handed;
use super::tasks::Effect;
use super::{History, Session};
use crate::base::files;
use crate::base::progress::Progress;
use crate::compute::kernel::Kernel;
use crate::learn::Lesson;
use crate::math::tensor::{Frame, Rgb8};
use crate::model::import::{self, ModelSource};
use crate::model::scene::{Given, Kind, Origin, Scene, SceneFile, Work};
use crate::source::{self, Source};

/// A typed matrix up to this size a side is a filter. A larger one is a picture.
const LARGEST_DROPPED_FILTER: usize = 16;

/// A file of weights, and the convolutions that it holds.
pub struct WeightsFile {
    pub path: PathBuf,
    pub convolutions: Vec<(String, Vec<usize>)>,
}

impl Session {
    /// A model, a scene, a filter or a source, by what the file is.
    pub(super) fn open(&mut self, path: PathBuf) {
        let source = Source::File(std::path::absolute(&path).unwrap_or(path.clone()));
        if ModelSource::is_at(&path) {
            self.open_model(ModelSource::at(path));
        } else if files::extension(&path) == import::SAFETENSORS {
            self.open_weights(path);
        } else if SceneFile::is_at(&path) {
            let read = move |_: &Progress| {
                let (mut file, origin) = SceneFile::open(&path)?;
                file.scene.state_axes();
                Ok((file, origin))
            };
            self.tasks.spawn("Opening", Effect::Replace, read, |session, (file, origin)| {
                session.begin(file, Some(origin));
            });
        } else if Lesson::is_at(&path) {
            self.open_lesson(path);
        } else if Kernel::is_at(&path) {
            self.open_kernel(path);
        } else if ["csv", "tsv", "txt"].contains(&&*files::extension(&path)) {
            self.tasks.spawn(
                "Opening",
                Effect::Edit,
                move |_| Ok(source::read_array(&path)?),
                |session, array| {
                    if array.dims.iter().rev().take(2).all(|&side| side <= LARGEST_DROPPED_FILTER) {
                        session.take_weights(array.into());
                    } else {
                        session.open_source(source);
                    }
                },
            );
        } else {
            self.open_source(source);
        }
    }

    pub(super) fn open_source(&mut self, source: Source) {
        self.notice = None;
        if source.is_named_as_array() {
            self.open_array(source);
        } else {
            self.input.try_source(source, None, &mut self.scene);
        }
    }

    /// Asks which, if the file holds several.
    pub(super) fn open_weights(&mut self, path: PathBuf) {
        self.weights_file = None;
        enum Found {
            One(Handed),
            Several(WeightsFile),
        }
        let input = self.scene.source.clone();
        let read = move |_: &Progress| {
            let mut convolutions = source::list_arrays(&path)?;
            if convolutions.len() > 1 {
                convolutions.retain(|(_, dims)| matches!(dims.len(), 3 | 4) && !dims.contains(&0));
                let name = path.display();
                anyhow::ensure!(
                    !convolutions.is_empty(),
                    "{name}: it holds no convolution's weights"
                );
                return Ok(Found::Several(WeightsFile { path, convolutions }));
            }
            let weights = source::read_parameter(&path, "weight")?;
            let source_dims = input.array_dims().unwrap_or_default();
            Ok(Found::One(Handed { source_dims, ..weights.into() }))
        };
        self.tasks.spawn("Opening", Effect::Edit, read, |session, found| match found {
            Found::One(handed) => session.take_weights(handed),
            Found::Several(picker) => session.weights_file = Some(picker),
        });
    }

    pub(super) fn open_draft(&mut self, draft: &Path) {
        self.document.keep_draft(self.file());
        match self.document.adopt(draft) {
            Ok(file) => {
                self.replace(file);
                self.tell("Your unsaved edits are back. File ▸ New scene starts afresh.");
            }
            Err(error) => self.complain(error),
        }
    }

    /// Turns to another scene. Unsaved edits to this one stay in its draft.
    pub(super) fn begin(&mut self, file: SceneFile, origin: Option<Origin>) {
        self.notice = None;
        if self.document.is_edited(&self.scene, &self.view) {
            self.document.keep_draft(self.file());
            self.tell("File ▸ Recover unsaved edits has the scene that you left.");
        }
        self.document.begin(&file, origin);
        self.document.mark_settled();
        self.replace(file);
        self.look_for_earlier_edits();
    }

    /// For an edit that throws away the layers or the network. Undo leads back while the window is
    /// open, and a draft of their own keeps them after that.
    pub(super) fn replace_layers(&mut self, replace: impl FnOnce(&mut Scene)) {
        self.document.set_aside(self.file());
        replace(&mut self.scene);
    }

    pub(super) fn look_for_earlier_edits(&mut self) {
        let Some(origin) = self.document.origin().cloned() else { return };
        let drafts = self.document.drafts().clone();
        let opened = Work::of(&self.scene, &self.view);
        let find = move |_: &Progress| {
            Ok(drafts.edits_of(&origin, |draft| opened.is(&draft.scene, &draft.view)))
        };
        self.tasks.spawn("Opening", Effect::Edit, find, |session, found| {
            let others = session.document.other_drafts();
            session.document.earlier_edits = found.filter(|draft| others.contains(draft));
        });
    }

    fn replace(&mut self, file: SceneFile) {
        self.tasks.leave_scene();
        self.saving = Default::default();
        self.waiting_exports.clear();
        self.input.restart_at(file.view.frame);
        self.offers.files.clear();
        self.forget_results();
        // Undoing into another scene would let Save write that one over this one's file.
        self.history = History::new(&file.scene, &file.view);
        log::info!("scene: {}", file.scene);
        self.scene = file.scene;
        self.view = file.view;
        self.lesson_watch = None;
        self.start = None;
        self.edits.accept(&self.scene, &self.view);
    }

    /// What to call the files that are made from this scene.
    pub fn name(&self) -> String {
        let title = PathBuf::from(self.scene.source.title());
        self.document.path().unwrap_or(&title).file_stem().unwrap_or_default().display().to_string()
    }

    /// A matrix becomes the selected filter; the path of a file opens it.
    pub(super) fn paste(&mut self, text: &str) {
        let path = Path::new(text.trim());
        match source::parse_matrix(text) {
            _ if path.is_absolute() && source::file_of(path).exists() => self.open(path.into()),
            Ok(array) => self.take_weights(array.into()),
            Err(error) => self.complain(format_args!("the pasted text is not a matrix: {error}")),
        }
    }

    /// Keeps `frame` as a file and makes that the source.
    pub(super) fn open_still(&mut self, frame: Frame) {
        let folder = self.stills_folder();
        let keep =
            move |_: &Progress| Ok(Source::from_still(&Rgb8::of(&frame.to_tensor(), 0), &folder)?);
        self.tasks.spawn("Keeping the picture", Effect::Edit, keep, Self::open_source);
    }

    pub(super) fn stills_folder(&self) -> PathBuf {
        self.document.data_folder.join("stills")
    }

    fn take_weights(&mut self, handed: Handed) {
        match self.set_weights(handed) {
            Ok(done) => self.tell(done),
            Err(error) => self.complain(error),
        }
    }

    fn set_weights(&mut self, handed: Handed) -> Result<String> {
        let (map, channel) = (self.view.map, self.view.channel);
        let (mut layer, input) = self.layer().context("add a layer to take these weights")?;
        let input = input.context("fix the layers before this one first")?;
        let settled = self.settle_axes(&handed, input)?;
        let channels = input.c;
        anyhow::ensure!(
            layer.kind.has_weights(),
            "{} has no weights",
            Kind::title(layer.kind).to_lowercase()
        );
        match settled.arrange(handed.weights)? {
            Given::One(matrix) => {
                let shape = layer.weights_shape(channels)?;
                let at = (map.min(shape.n - 1), channel.map(|channel| channel.min(shape.c - 1)));
                let resizes = layer.size != [matrix.height, matrix.width] && shape.n > 1;
                layer.set_filter(channels, at, &matrix)?;
                let others = if resizes { " The other filters take its size." } else { "" };
                self.set_layer(self.controlled_layer(), layer)?;
                Ok(format!(
                    "The {}×{} matrix is now the filter of map {}.{others}",
                    matrix.height, matrix.width, at.0
                ))
            }
            Given::All(weights) => {
                let shape = weights.shape();
                settled.set_weights(&mut layer, Given::All(weights))?;
                self.set_layer(self.controlled_layer(), layer)?;
                Ok(format!("The layer now has the {shape} weights.{}", self.adopt_axes(settled)))
            }
        }
    }
}
