//! The result of a check, as text and as a scene.

use std::fmt;
use std::io;
use std::path::Path;

use super::{Case, Named, Outcome, Probe, Symptom};
use crate::compute::kernel::Kernel;
use crate::model::scene::debugging::Tab;
use crate::model::scene::{Layer, Scene, SceneFile, View, Workspace};
use crate::source::{Axes, Source};

#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub kernel: Kernel,
    pub passed: usize,
    /// Cases in a precision that this GPU lacks.
    pub skipped: usize,
    pub failure: Option<Failure>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub found: Case,
    pub smallest: Case,
    /// On the smallest case, the worst first.
    pub symptoms: Vec<Symptom>,
    pub named: Option<Named>,
    pub probe: Option<Probe>,
}

impl Report {
    pub(super) fn new(kernel: &Kernel) -> Self {
        Self { kernel: kernel.clone(), passed: 0, skipped: 0, failure: None }
    }

    pub(super) fn count(&mut self, outcome: &Outcome) {
        self.skipped += usize::from(outcome.is_skipped);
        self.passed += usize::from(!outcome.is_skipped && outcome.symptoms.is_empty());
    }

    pub fn headline(&self) -> String {
        let Self { kernel, passed, skipped, .. } = self;
        match &self.failure {
            Some(failure) => format!("{kernel} fails on {}.", failure.found),
            None if *skipped == 0 => {
                format!("{kernel} matches the reference on all {passed} layers.")
            }
            None => format!(
                "{kernel} matches the reference on {passed} layers; {skipped} more need f16, which this GPU lacks."
            ),
        }
    }
}

impl Failure {
    pub(super) fn new(found: Case, smallest: Case, outcome: Outcome) -> Self {
        let Outcome { symptoms, named, probe, .. } = outcome;
        Self { found, smallest, symptoms, named, probe }
    }

    /// Writes the smallest case as a scene, with its input beside it.
    pub fn save(&self, kernel: &Kernel, path: &Path) -> io::Result<()> {
        let folder = std::path::absolute(path.with_file_name("."))?;
        folder.metadata()?;
        let stem = format!("{}-input", path.file_stem().unwrap_or_default().display());
        self.scene(kernel, &folder, &stem)?.write(path).map(drop).map_err(io::Error::other)
    }

    /// Writes the smallest case's input to a file in `folder` whose name starts with `stem`, and
    /// gives the scene that runs `kernel` on it.
    pub fn scene(&self, kernel: &Kernel, folder: &Path, stem: &str) -> io::Result<SceneFile> {
        let Case { input: shape, precision, ref layer } = self.smallest;
        let source = Source::from_tensor(&self.smallest.values(), folder, stem);
        let mut layer = Layer { kernel: kernel.clone(), ..layer.clone() };
        layer.kernel.path_mut();
        layer.bias.truncate(layer.maps.max(shape.c).max(2));
        let mut scene = Scene {
            axes: Some(Axes::Nchw),
            precision,
            layers: vec![layer],
            ..Scene::of(source.map_err(io::Error::other)?)
        };
        scene.adapt_to(shape);
        let mut view = View { workspace: Workspace::Debug, ..View::default() };
        view.debug.tab = Tab::Kernel;
        if let Some(Probe { output, .. }) = self.probe {
            (view.image, view.map, view.pin) = (output.n, output.c, Some([output.y, output.x]));
        }
        Ok(SceneFile { scene, view })
    }
}

impl fmt::Display for Named {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "A kernel that {} gives just this output ({}).", self.mistake, self.fault)?;
        self.equals.iter().try_for_each(|other| write!(f, " So does {other}."))?;
        write!(f, " {}", self.fault.about().hint)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.headline())?;
        let Some(Failure { smallest, symptoms, named, probe, .. }) = &self.failure else {
            return Ok(());
        };
        write!(f, "\n\nThe smallest failure: {smallest}.")?;
        symptoms.iter().try_for_each(|symptom| write!(f, "\n- {}", symptom.text))?;
        probe.iter().try_for_each(|probe| write!(f, "\n\n{probe}"))?;
        named.iter().try_for_each(|named| write!(f, "\n\n{named}"))
    }
}
