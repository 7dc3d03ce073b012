//! The files that a scene refers to, and how their paths are written in its file.

use std::io;
use std::path::{Component, Path, PathBuf};

use super::{Among, Fed, NetworkChoice, Other, SceneFile};
use crate::base::files;
use crate::compute::kernel::Kernel;
use crate::model::import::ModelSource;
use crate::source::Source;

impl SceneFile {
    /// Kernels that were read are forgotten, and become paths again.
    pub(super) fn paths_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let Self { scene, view } = self;
        let source = if let Source::File(path) = &mut scene.source { Some(path) } else { None };
        let (mut own, mut edits) = (Vec::new(), None);
        if let Some(NetworkChoice { model, intake, edits: edited, .. }) = &mut scene.network {
            if let ModelSource::File(path) = model {
                own.push(path);
            }
            own.extend(&mut intake.labels);
            own.extend(intake.inputs.values_mut().filter_map(|fed| match fed {
                Fed::File(path) => Some(path),
                Fed::Values(_) => None,
            }));
            edits = Some(edited);
        }
        let edited =
            edits.into_iter().flat_map(|edits| edits.values_mut()).map(|edit| &mut edit.kernel);
        let layers = scene.layers.iter_mut().chain(&mut view.rival).map(|layer| &mut layer.kernel);
        let kernels = edited.chain(layers).filter_map(Kernel::path_mut);
        let dumps = view.debug.case.dump.iter_mut().chain(&mut view.debug.case.other);
        let other = match &mut view.other {
            Some(Other::Source(Source::File(path)) | Other::Model(ModelSource::File(path))) => {
                Some(path)
            }
            _ => None,
        };
        let scanned =
            if let Some(Among::File(path)) = &mut view.likes.among { Some(path) } else { None };
        let lesson = view.lesson.own.iter_mut().flat_map(|own| &mut own.path);
        source
            .into_iter()
            .chain(lesson)
            .chain(other)
            .chain(scanned)
            .chain(own)
            .chain(kernels)
            .chain(dumps)
    }

    /// Whether writing to `path` would destroy a file that the scene reads.
    pub fn reads(&self, path: &Path) -> bool {
        let is_scanned = |own: &PathBuf| Source::File(own.clone()).reads(path);
        self.scene.source.reads(path)
            || matches!(&self.view.likes.among, Some(Among::File(own)) if is_scanned(own))
            || self.clone().paths_mut().any(|own| files::is_same(own, path))
    }
}

/// The folder that a scene's relative paths start from. Its links are resolved, so that `..` means
/// what it says.
pub(super) fn folder_of(file: &Path) -> io::Result<PathBuf> {
    let file = file.canonicalize().or_else(|_| std::path::absolute(file))?;
    file.parent().unwrap_or(&file).canonicalize()
}

/// Links within `relative` stay unresolved, so that saving writes them again.
pub(super) fn resolve(relative: &Path, folder: &Path) -> PathBuf {
    let mut start = dunce::simplified(folder);
    let mut rest = relative;
    while let (Ok(below), Some(parent)) = (rest.strip_prefix(".."), start.parent()) {
        start = parent;
        rest = below;
    }
    start.join(rest).components().collect()
}

/// The way from `folder` to the absolute `path` that climbs least, through as many of the path's
/// links as that allows: a project's link to its data must survive when the project moves.
pub(super) fn relative(path: &Path, folder: &Path) -> PathBuf {
    let route_through = |ancestor: &Path| {
        let rest = path.strip_prefix(ancestor).ok()?;
        route(folder, &ancestor.canonicalize().ok()?.join(rest))
    };
    let climbs = |route: &Vec<_>| route.iter().filter(|&part| part == "..").count();
    let from_the_root = path.ancestors().collect::<Vec<_>>().into_iter().rev();
    match from_the_root.filter_map(route_through).min_by_key(climbs) {
        // It is on another drive.
        None => path.to_owned(),
        Some(route) if route.is_empty() => ".".into(),
        // Every system reads forward slashes.
        Some(route) => route.join("/".as_ref()).into(),
    }
}

fn route(from: &Path, to: &Path) -> Option<Vec<std::ffi::OsString>> {
    let shared = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    let parts = up.chain(to.components().skip(shared));
    (shared > 0).then(|| parts.map(|part| part.as_os_str().to_owned()).collect())
}
