//! safetensors files.

use std::path::Path;

use safetensors::{Dtype, SafeTensors};

use super::constant::Number;
use super::{Cause, Constant, ImportError, nearest_names, read_file};
use crate::source::Array;
use crate::tensor::Shape;

pub struct Tensors<'a>(SafeTensors<'a>);

/// Reads `FILE.safetensors:TENSOR`, or gives `None` for any other kind of name. A module's name
/// stands for its weights.
pub fn read_named_tensor(argument: &Path) -> Option<Result<Array, ImportError>> {
    let text = argument.to_str()?;
    let (file, name) = text.split_at(text.to_ascii_lowercase().rfind(".safetensors")? + 12);
    let name = if name.is_empty() { name } else { name.strip_prefix(':')? };
    let read = || {
        let bytes = read_file(file.as_ref())?;
        let (tensors, weights) = (Tensors::parse(&bytes)?, format!("{name}.weight"));
        let constant = tensors.get(if tensors.has(&weights) { &weights } else { name })?;
        Ok(Array { values: constant.values().map(|v| v as f32).collect(), dims: constant.dims })
    };
    Some(read().map_err(|cause: Cause| cause.of(file)))
}

/// The names and shapes of the file's tensors that have four axes.
pub fn convolutions_in(path: &Path) -> Result<Vec<(String, Shape)>, ImportError> {
    let list = || {
        let convolutions = Tensors::parse(&read_file(path)?)?.convolutions();
        if convolutions.is_empty() { Err(Cause::NoConvolutions) } else { Ok(convolutions) }
    };
    list().map_err(|cause| cause.of(path.display()))
}

impl<'a> Tensors<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Cause> {
        SafeTensors::deserialize(bytes).map(Self).map_err(|e| Cause::NotSafetensors(e.to_string()))
    }

    pub fn names(&self) -> Vec<&str> {
        let mut names = self.0.names();
        names.sort_unstable();
        names
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.tensor(name).is_ok()
    }

    pub fn get(&self, name: &str) -> Result<Constant, Cause> {
        let view = self.0.tensor(name).map_err(|_| self.lacks(name))?;
        let number = match view.dtype() {
            Dtype::F16 => Number::F16,
            Dtype::BF16 => Number::Bf16,
            Dtype::F32 => Number::F32,
            Dtype::F64 => Number::F64,
            kind => return Err(Cause::TensorType { name: name.into(), kind: kind.to_string() }),
        };
        let constant = number.decode(view.shape().into(), view.data());
        constant.filter(|c| c.count() > 0).ok_or_else(|| Cause::Damaged(name.into()))
    }

    fn convolutions(&self) -> Vec<(String, Shape)> {
        let shape = |name| <[usize; 4]>::try_from(self.0.tensor(name).ok()?.shape()).ok();
        self.names()
            .into_iter()
            .filter_map(|name| Some((name.into(), shape(name)?.into())))
            .collect()
    }

    fn lacks(&self, name: &str) -> Cause {
        let others = self.convolutions().into_iter().map(|(other, _)| other);
        Cause::NoTensor { name: name.into(), near: nearest_names(name, others.collect()) }
    }
}
