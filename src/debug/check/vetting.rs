//! Keeps users' kernels ready for the window: reads each again when its files change, and tries
//! it in a child process before it may run beside the user's work.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};

use super::{Case, CheckError, Trial, trial};
use crate::base::progress::Progress;
use crate::compute::kernel::{Description, Kernel};

/// A kernel's path and a layer for it.
pub type Wanted = (PathBuf, Case);

#[derive(Clone, Debug)]
pub struct Vetted {
    pub wanted: Wanted,
    /// The last version that proved harmless on this layer.
    pub good: Option<Kernel>,
    /// Why the newest version is not that one.
    pub problem: Option<String>,
    /// What else its trial showed.
    pub trial: Trial,
    newest: Option<Kernel>,
}

pub struct KernelWatcher {
    program: PathBuf,
    /// Without one, kernels still run, and are read again when asked for.
    watcher: Option<RecommendedWatcher>,
    watched: BTreeSet<PathBuf>,
    last: Vec<Vetted>,
}

impl KernelWatcher {
    /// `program` is the path of convscope. `changed` is called when a kernel's files may have.
    pub fn new(program: PathBuf, changed: impl Fn() + Send + 'static) -> Self {
        let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            if !event.is_ok_and(|event| event.kind.is_access()) {
                changed();
            }
        });
        Self { program, watcher: watcher.ok(), watched: BTreeSet::new(), last: Vec::new() }
    }

    /// `None` if it was cancelled.
    pub fn vet(&mut self, wanted: &[Wanted], progress: &Progress) -> Option<Vec<Vetted>> {
        self.last = wanted.iter().map(|one| self.vet_one(one, progress)).collect::<Option<_>>()?;
        Some(self.last.clone())
    }

    fn vet_one(&mut self, wanted @ (path, case): &Wanted, progress: &Progress) -> Option<Vetted> {
        let before = self.last.iter().find(|vetted| vetted.wanted == *wanted).cloned();
        let good = before.as_ref().and_then(|before| before.good.clone());
        let mut vetted = Vetted {
            wanted: wanted.clone(),
            good,
            problem: None,
            trial: Trial::default(),
            newest: None,
        };
        self.watch(path);
        let description = match Description::read(path) {
            Ok(description) => description,
            Err(error) => return Some(Vetted { problem: Some(error.to_string()), ..vetted }),
        };
        description.files().for_each(|file| self.watch(file));
        let kernel = Kernel::Described(Arc::new(description));
        vetted.newest = Some(kernel.clone());
        if let Some(before) = before.filter(|before| before.newest == vetted.newest) {
            return Some(before);
        }

        // The engine refuses a layer that the kernel does not take, with no need to run it.
        let tried = match case.is_taken_by(&kernel) {
            true => trial(&self.program, &kernel, Some(case), progress),
            false => Ok(Trial::default()),
        };
        match tried {
            Err(CheckError::Cancelled(_)) => return None,
            // The child read the files for itself, and may have tried a later save.
            _ if Kernel::read(path).ok() != vetted.newest => return self.vet_one(wanted, progress),
            Err(error) => vetted.problem = Some(error.to_string()),
            Ok(trial) => match trial.symptoms.iter().find(|symptom| symptom.kind.is_dangerous()) {
                Some(danger) => {
                    vetted.problem = Some(format!("{kernel} was not run. {}", danger.text))
                }
                None => (vetted.good, vetted.trial) = (Some(kernel), trial),
            },
        }
        Some(vetted)
    }

    /// Editors save by renaming, so it is the folder that is watched.
    fn watch(&mut self, file: &Path) {
        let file = file.canonicalize().unwrap_or_else(|_| file.to_owned());
        if let Some((watcher, folder)) = self.watcher.as_mut().zip(file.parent())
            && !self.watched.contains(folder)
            && watcher.watch(folder, RecursiveMode::NonRecursive).is_ok()
        {
            self.watched.insert(folder.to_owned());
        }
    }
}
