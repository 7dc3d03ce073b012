//! safetensors files.

use std::path::Path;

use safetensors::{Dtype, SafeTensors};

use super::constant::Number;
use super::{Cause, Constant, ImportError, read_file};
use crate::source::Array;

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

    /// Offers the convolutions' weights whose names start most like `name`.
    fn lacks(&self, name: &str) -> Cause {
        let mut near = self.names();
        near.retain(|other| self.0.tensor(other).is_ok_and(|view| view.shape().len() == 4));
        let shared =
            |other: &str| other.bytes().zip(name.bytes()).take_while(|(a, b)| a == b).count();
        near.sort_by_key(|other| std::cmp::Reverse(shared(other)));
        Cause::NoTensor {
            name: name.into(),
            near: near.into_iter().take(5).map(Into::into).collect(),
        }
    }
}
