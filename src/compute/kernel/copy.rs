//! A classic kernel, written out as a user's kernel to start from.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::json;

use super::{CLASSICS, Description, Kernel, KernelError};
use crate::base::files;
use crate::compute::shader::{FileError, Shader};
use crate::math::conv::Activation;
use crate::math::tensor::Precision;

impl Kernel {
    /// The kernels that can be copied.
    pub fn classics() -> impl Iterator<Item = Self> {
        CLASSICS.iter().map(|(description, _)| Self::Described(description.clone()))
    }

    /// Writes a description at `path` and plain WGSL beside it, and gives the description's path.
    /// It replaces no file.
    pub fn write_copy(&self, path: &Path, precision: Precision) -> Result<PathBuf, KernelError> {
        let found = Self::classics().position(|classic| classic == *self);
        let i = found.ok_or_else(|| KernelError::Unsupported {
            kernel: self.to_string(),
            reason: format!(
                "cannot be copied: choose from {}",
                Self::classics().map(|kernel| kernel.to_string()).collect::<Vec<_>>().join(", ")
            ),
        })?;
        let (original, original_text) = &CLASSICS[i];
        let path = Description::path_for(path);
        let stem = path.file_stem().unwrap_or_default().display().to_string();
        let quoted = |text: &str| toml::Value::from(text).to_string();

        let activations = Activation::ALL.map(Activation::name);
        let abilities = format!("precisions = [\"{precision}\"]\nactivations = {activations:?}\n");
        let mut text = original_text
            .replace(&format!("name = {}\n", quoted(&original.name)), "")
            .replace("takes =", &format!("{abilities}takes ="));
        let mut written = Vec::new();
        for (number, pass) in (1..).zip(&original.passes) {
            let name =
                if number == 1 { format!("{stem}.wgsl") } else { format!("{stem}-{number}.wgsl") };
            text = text.replace(&quoted(&pass.shader), &quoted(&name));
            let wgsl = Shader::new(&pass.shader, json!({ "precision": precision })).wgsl()?;
            written.push((path.with_file_name(name), wgsl));
        }
        written.push((path.clone(), text));

        let failed = |path: &Path, reason: String| FileError { path: path.to_owned(), reason };
        if let Some((taken, _)) = written.iter().find(|(path, _)| path.exists()) {
            return Err(failed(taken, "it exists: choose another name".into()).into());
        }
        for (path, text) in &written {
            let done = files::write_atomically(path, |out| out.write_all(text.as_bytes()));
            done.map_err(|error: io::Error| failed(path, error.to_string()))?;
        }
        Ok(path)
    }
}
