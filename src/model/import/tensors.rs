//! A model's weights, in a safetensors file.

use safetensors::{Dtype, SafeTensors};

use super::Cause;
use crate::base::names::nearest_names;
use crate::math::tensor::{Array, Number};

pub(super) struct Tensors<'a>(SafeTensors<'a>);

impl<'a> Tensors<'a> {
    pub(super) fn parse(bytes: &'a [u8]) -> Result<Self, Cause> {
        SafeTensors::deserialize(bytes).map(Self).map_err(|e| Cause::NotSafetensors(e.to_string()))
    }

    pub(super) fn names(&self) -> Vec<&str> {
        let mut names = self.0.names();
        names.sort_unstable();
        names
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.0.tensor(name).is_ok()
    }

    pub(super) fn get(&self, name: &str) -> Result<Array, Cause> {
        let view = self.0.tensor(name).map_err(|_| self.lacks(name))?;
        let number = match view.dtype() {
            Dtype::F16 => Number::F16,
            Dtype::BF16 => Number::Bf16,
            Dtype::F32 => Number::F32,
            Dtype::F64 => Number::F64,
            kind => return Err(Cause::TensorType { name: name.into(), kind: kind.to_string() }),
        };
        let constant = Array::decode(number, view.shape().into(), view.data());
        constant.filter(|c| c.count() > 0).ok_or_else(|| Cause::Damaged(name.into()))
    }

    fn lacks(&self, name: &str) -> Cause {
        let others = self.names().into_iter().map(String::from);
        Cause::NoTensor { name: name.into(), near: nearest_names(name, others.collect()) }
    }
}
