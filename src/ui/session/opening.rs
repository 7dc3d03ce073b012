//! Opening, pasting and saving.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::axes::Handed;
use super::{Purpose, Session};
use crate::export::cannot_write;
use crate::files;
use crate::import::{self, ModelSource};
use crate::kernel::Kernel;
use crate::scene::{EXTENSION, Given, Kind, SceneFile};
use crate::source::{self, Source};
use crate::tensor::{Frame, Rgb8};
use crate::ui::network::TensorPicker;

/// A typed matrix up to this size a side is a filter. A larger one is a picture.
const LARGEST_DROPPED_FILTER: usize = 16;

impl Session {
    /// A model, a scene, a filter or a source, by what the file is.
    pub fn open(&mut self, path: PathBuf) {
        let source = Source::File(std::path::absolute(&path).unwrap_or(path.clone()));
        if ModelSource::is_at(&path) {
            self.open_model(ModelSource::at(path));
        } else if files::extension(&path) == import::SAFETENSORS {
            self.open_weights(path);
        } else if SceneFile::is_at(&path) {
            let read = path.clone();
            self.tasks.spawn(
                Some("Opening"),
                move |_| {
                    let mut file = SceneFile::read(&read)?;
                    file.scene.state_axes();
                    Ok(file)
                },
                |session, file| session.begin(file, Some(path)),
            );
        } else if Kernel::is_at(&path) {
            self.open_kernel(path);
        } else if ["csv", "tsv", "txt"].contains(&&*files::extension(&path)) {
            self.tasks.spawn(
                Some("Opening"),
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

    pub fn open_source(&mut self, source: Source) {
        self.notice = None;
        if source.is_named_as_array() {
            self.open_array(source);
        } else {
            self.input.try_source(source, None, &mut self.scene);
        }
    }

    /// Asks which, if the file holds several.
    pub fn open_weights(&mut self, path: PathBuf) {
        enum Found {
            One(Handed),
            Several(TensorPicker),
        }
        let input = self.scene.source.clone();
        let read = move |_: &_| {
            let mut convolutions = source::list_arrays(&path)?;
            if convolutions.len() > 1 {
                convolutions.retain(|(_, dims)| matches!(dims.len(), 3 | 4) && !dims.contains(&0));
                let name = path.display();
                anyhow::ensure!(
                    !convolutions.is_empty(),
                    "{name}: it holds no convolution's weights"
                );
                return Ok(Found::Several(TensorPicker { path, convolutions }));
            }
            let weights = source::read_parameter(&path, "weight")?;
            let source_dims = input.array_dims().unwrap_or_default();
            Ok(Found::One(Handed { source_dims, ..weights.into() }))
        };
        self.tasks.spawn(Some("Opening"), read, |session, found| match found {
            Found::One(handed) => session.take_weights(handed),
            Found::Several(picker) => session.picker = Some(picker),
        });
    }

    pub fn open_draft(&mut self, draft: &Path) {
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
    pub fn begin(&mut self, file: SceneFile, path: Option<PathBuf>) {
        self.notice = None;
        if self.document.is_edited(&self.scene, &self.view) {
            self.document.keep_draft(self.file());
            self.tell("File ▸ Recover unsaved edits has the scene that you left.");
        }
        self.document.begin(&file.scene, &file.view, path);
        self.document.mark_settled();
        self.replace(file);
    }

    fn replace(&mut self, file: SceneFile) {
        self.input.restart_at(file.view.frame);
        self.offers.files.clear();
        // Undoing into another scene would let Save write that one over this one's file.
        self.history = super::History::new(&file.scene, &file.view);
        (self.scene, self.view) = (file.scene, file.view);
    }

    pub fn save(&mut self) {
        match self.document.path.clone() {
            Some(path) => self.save_to(path),
            None => self.save_as(),
        }
    }

    pub fn save_as(&mut self) {
        self.ask_path(
            "Save the scene",
            Purpose::Save(format!("{}.{EXTENSION}", self.name())),
            Self::save_to,
        );
    }

    fn save_to(&mut self, path: PathBuf) {
        let (file, stills, target) = (self.file(), self.stills_folder(), path.clone());
        let write = move |_: &_| {
            let mut portable = file.clone();
            // A pasted or grabbed picture has no home but ours, so a copy goes with the scene.
            if let Source::File(still) = &mut portable.scene.source
                && let Ok(name) = still.strip_prefix(&stills)
            {
                let stem = target.file_stem().unwrap_or_default().display();
                let copy = target.with_file_name(format!("{stem}-{}", name.display()));
                // A still that is gone must not keep the layers from being saved.
                if let Ok(mut bytes) = File::open(&still) {
                    files::write_atomically(&copy, |out| std::io::copy(&mut bytes, out).map(drop))
                        .with_context(|| cannot_write(&copy))?;
                }
                *still = copy;
            }
            portable.write(&target).context("the scene was not saved")?;
            Ok(file)
        };
        self.tasks.spawn(Some("Saving"), write, |session, file| {
            session.tell(format_args!("Saved {}", path.display()));
            session.document.mark_saved(file, path, session.file());
        });
    }

    /// What to call the files that are made from this scene.
    pub fn name(&self) -> String {
        let title = PathBuf::from(self.scene.source.title());
        self.document
            .path
            .as_ref()
            .unwrap_or(&title)
            .file_stem()
            .unwrap_or_default()
            .display()
            .to_string()
    }

    /// A matrix becomes the selected filter; the path of a file opens it.
    pub fn paste(&mut self, text: &str) {
        let path = Path::new(text.trim());
        match source::parse_matrix(text) {
            _ if path.is_absolute() && source::file_of(path).exists() => self.open(path.into()),
            Ok(array) => self.take_weights(array.into()),
            Err(error) => self.complain(format_args!("the pasted text is not a matrix: {error}")),
        }
    }

    pub fn paste_picture(&mut self, picture: &egui::ColorImage) {
        let bytes = picture
            .pixels()
            .iter()
            .flat_map(|pixel| pixel.to_srgba_unmultiplied().into_iter().take(3));
        self.open_still(
            Rgb8 { width: picture.width(), height: picture.height(), bytes: bytes.collect() }
                .into(),
        );
    }

    /// Keeps `frame` as a file and makes that the source.
    pub fn open_still(&mut self, frame: Frame) {
        let folder = self.stills_folder();
        let keep = move |_: &_| Ok(Source::from_still(&Rgb8::of(&frame.to_tensor(), 0), &folder)?);
        self.tasks.spawn(Some("Keeping the picture"), keep, Self::open_source);
    }

    pub fn stills_folder(&self) -> PathBuf {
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
        let (_, input) = self.layer().context("add a layer to take these weights")?;
        let input = input.context("fix the layers before this one first")?;
        let settled = self.settle_axes(&handed, input)?;
        let (layer, channels) = (&mut self.scene.layers[self.view.layer], input.c);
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
                Ok(format!(
                    "The {}×{} matrix is now the filter of map {}.{others}",
                    matrix.height, matrix.width, at.0
                ))
            }
            Given::All(weights) => {
                let shape = weights.shape();
                settled.set_weights(layer, Given::All(weights))?;
                Ok(format!("The layer now has the {shape} weights.{}", self.adopt_axes(settled)))
            }
        }
    }
}
