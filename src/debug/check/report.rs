//! The result of a check, as text and as a scene.

use std::fmt;
use std::io;
use std::path::Path;

use serde::Serialize;

use super::outcome::{Outcome, Simulated};
use super::{Case, Extent, Named, Probe, Symptom};
use crate::compute::kernel::Kernel;
use crate::math::tensor::Precision;
use crate::model::scene::debugging::Tab;
use crate::model::scene::{Layer, Scene, SceneFile, View, Workspace};
use crate::source::{Axes, Source};

#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub kernel: Kernel,
    pub passed: usize,
    /// Cases in a precision that this GPU lacks.
    pub skipped: usize,
    pub tested: Tested,
    /// The first layer on which `debugPrintfEXT` printed, and what.
    printed: Option<(Case, Vec<String>)>,
    pub failure: Option<Failure>,
}

/// Of the layers that passed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Tested {
    /// The most of each, on any layer.
    #[serde(flatten)]
    pub largest: Extent,
    pub precisions: Vec<Precision>,
    /// On how many the simulator ran every workgroup, and on how many only the first few and the last.
    pub simulated: usize,
    pub partly_simulated: usize,
    /// The width of the kernel's subgroups, if it uses them.
    pub subgroup_size: Option<usize>,
    /// Layers that were past a limit of the device, each with the reason.
    pub refused: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub found: Case,
    pub smallest: Case,
    /// On the smallest case, the worst first.
    pub symptoms: Vec<Symptom>,
    pub named: Option<Named>,
    pub probe: Option<Probe>,
    printed: Vec<String>,
}

impl Report {
    pub(super) fn new(kernel: &Kernel) -> Self {
        let tested = Tested::default();
        Self { kernel: kernel.clone(), passed: 0, skipped: 0, tested, printed: None, failure: None }
    }

    pub(super) fn count(&mut self, case: &Case, outcome: &Outcome) {
        self.skipped += usize::from(outcome.is_skipped);
        self.tested.subgroup_size = self.tested.subgroup_size.or(outcome.subgroup_size);
        if self.printed.is_none() && !outcome.printed.is_empty() {
            self.printed = Some((case.clone(), outcome.printed.clone()));
        }
        if outcome.is_skipped || !outcome.symptoms.is_empty() {
            return;
        }
        self.passed += 1;
        let Tested { largest, precisions, simulated, partly_simulated, .. } = &mut self.tested;
        let own = Extent::of(case).unwrap_or_default();
        largest.maps = largest.maps.max(own.maps);
        largest.terms = largest.terms.max(own.terms);
        largest.pixels = largest.pixels.max(own.pixels);
        if !precisions.contains(&case.precision) {
            precisions.push(case.precision);
        }
        *simulated += usize::from(outcome.simulated == Simulated::Everything);
        *partly_simulated += usize::from(outcome.simulated == Simulated::SomeWorkgroups);
    }

    /// What `debugPrintfEXT` printed on the smallest failure, or else on the first layer that printed.
    pub fn printed(&self) -> Option<(&Case, &[String])> {
        let own = self.failure.as_ref().map(|failure| (&failure.smallest, &failure.printed[..]));
        let first = self.printed.as_ref().map(|(case, lines)| (case, &lines[..]));
        own.filter(|(_, lines)| !lines.is_empty()).or(first)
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
        let Outcome { symptoms, named, probe, printed, .. } = outcome;
        Self { found, smallest, symptoms, named, probe, printed }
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

impl fmt::Display for Tested {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { largest: Extent { maps, terms, pixels }, simulated, partly_simulated, .. } =
            self;
        let precisions: Vec<_> = self.precisions.iter().map(Precision::to_string).collect();
        let terms = if *terms > 1 { format!(", {terms} terms in a sum") } else { String::new() };
        write!(
            f,
            "They had up to {maps} maps{terms} and {pixels} pixels, in {}.",
            precisions.join(" and ")
        )?;
        if simulated + partly_simulated > 0 {
            write!(f, "\nThe simulator ran all of {simulated}")?;
            if *partly_simulated > 0 {
                write!(f, " and some workgroups of {partly_simulated} more")?;
            }
            f.write_str(", and found no race, divergent barrier, stray access or use of an unwritten value.")?;
        }
        self.refused
            .iter()
            .try_for_each(|refusal| write!(f, "\nIt could not be tried on {refusal}."))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const MAX_PRINTED: usize = 40;
        f.write_str(&self.headline())?;
        if let Some(Failure { smallest, symptoms, named, probe, .. }) = &self.failure {
            write!(f, "\n\nThe smallest failure: {smallest}.")?;
            symptoms.iter().try_for_each(|symptom| write!(f, "\n- {}", symptom.text))?;
            probe.iter().try_for_each(|probe| write!(f, "\n\n{probe}"))?;
            named.iter().try_for_each(|named| write!(f, "\n\n{named}"))?;
        } else if self.passed > 0 {
            write!(f, "\n{}", self.tested)?;
        }
        if let Some(lanes) = self.tested.subgroup_size {
            write!(
                f,
                "\nIt uses subgroups, and was tried only with this GPU's, of {lanes} lanes."
            )?;
        }
        let Some((case, lines)) = self.printed() else { return Ok(()) };
        write!(f, "\n\nOn {case}, it prints:")?;
        lines.iter().take(MAX_PRINTED).try_for_each(|line| write!(f, "\n  {line}"))?;
        if lines.len() > MAX_PRINTED {
            f.write_str("\n  and more, which --json lists")
        } else {
            Ok(())
        }
    }
}
