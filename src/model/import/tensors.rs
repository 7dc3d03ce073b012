//! A model's weights, from a safetensors file or from what `torch.save` wrote.

use std::collections::BTreeMap;
use std::path::Path;

use super::{Cause, MAX_BYTES, SAFETENSORS};
use crate::base::files;
use crate::base::names::nearest_names;
use crate::math::tensor::Array;
use crate::source::{self, BundleFormat};

pub(super) struct Tensors(BTreeMap<String, Array>);

impl Tensors {
    pub(super) fn read(path: &Path) -> Result<Self, Cause> {
        if path.metadata().is_ok_and(|file| file.len() > MAX_BYTES) {
            return Err(Cause::TooLarge);
        }
        let is_safetensors = files::extension(path) == SAFETENSORS;
        let format = if is_safetensors { BundleFormat::Safetensors } else { BundleFormat::PyTorch };
        let name = path.file_name().unwrap_or_default().display();
        let arrays = source::read_bundle(path, format, MAX_BYTES as usize / 2);
        arrays.map(Self).map_err(|cause| Cause::Io(format!("{name}: {cause}")))
    }

    /// Of those that have not been taken.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub(super) fn take(&mut self, name: &str) -> Result<Array, Cause> {
        self.0.remove(name).ok_or_else(|| {
            let others = self.0.keys().cloned().collect();
            Cause::NoTensor { name: name.into(), near: nearest_names(name, others) }
        })
    }
}
