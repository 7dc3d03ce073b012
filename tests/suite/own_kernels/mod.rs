//! Users' own kernels, and `convscope check`.

mod check;
mod descriptions;
mod engines;
mod hazards;
mod large;
mod shaders;
mod timing;
mod trace;

use std::path::{Path, PathBuf};

use serde_json::Value;
use tempfile::TempDir;

use crate::cli::{Outcome, convscope};

/// A scratch copy of `examples/kernels`.
pub struct Kernels(TempDir);

impl Kernels {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        for entry in std::fs::read_dir("examples/kernels").unwrap().map(Result::unwrap) {
            if entry.path().is_file() {
                std::fs::copy(entry.path(), folder.path().join(entry.file_name())).unwrap();
            }
        }
        Self(folder)
    }

    /// With one edit.
    #[track_caller]
    pub fn with(name: &str, old: &str, new: &str) -> Self {
        let kernels = Self::new();
        kernels.edit(name, old, new);
        kernels
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        dunce::canonicalize(self.0.path()).unwrap().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    /// By renaming, as editors do.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path("saving"), contents).unwrap();
        std::fs::rename(self.path("saving"), self.path(name)).unwrap();
    }

    #[track_caller]
    pub fn edit(&self, name: &str, old: &str, new: &str) {
        let text = self.read(name);
        assert!(text.contains(old), "{name} has no '{old}'");
        self.write(name, text.replace(old, new));
    }

    /// The file and line of the first `text` in `name`.
    pub fn place(&self, name: &str, text: &str) -> String {
        format!(
            "{name}:{}",
            1 + self.read(name).lines().position(|line| line.contains(text)).unwrap()
        )
    }

    pub fn run(&self, arguments: &str) -> Outcome {
        convscope(self.0.path(), arguments)
    }

    #[track_caller]
    pub fn passes(&self, kernel: &str, cases: usize) {
        let outcome = self.run(&format!("check {kernel} --cases {cases}"));
        let expected = format!("matches the reference on all {cases} layers");
        assert!(outcome.stdout.contains(&expected), "{}{}", outcome.stdout, outcome.stderr);
        outcome.succeeds();
    }

    /// The `failure` of a check that must find one.
    #[track_caller]
    pub fn failure(&self, arguments: &str) -> Value {
        let outcome = self.run(&format!("check {arguments} --json"));
        assert_eq!(outcome.status, Some(1), "{}{}", outcome.stdout, outcome.stderr);
        serde_json::from_str::<Value>(&outcome.stdout).unwrap()["failure"].take()
    }
}
