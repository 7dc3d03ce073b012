//! The contents of a uniform or of the push constants. The shader's own types say where each
//! number goes and what it is, so a description gives only formulas.

use std::collections::BTreeMap;

use naga::{ArraySize, Module, TypeInner};
use serde::Deserialize;

use super::KernelError;
use super::formula::{Formula, Variables};
use crate::compute::shader::Constant;

const MAX_BYTES: u32 = 1 << 14;

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "toml::Value")]
pub(super) enum Values {
    One(Formula),
    /// A vector, an array, or a struct's members in their order.
    List(Vec<Values>),
    Named(BTreeMap<String, Values>),
}

/// A piece of a shader's type.
struct Part {
    name: String,
    ty: TypeInner,
    offset: u32,
}

impl Values {
    /// As the bytes of `ty`. `name` is what messages call it.
    pub(super) fn bytes(
        &self,
        name: &str,
        module: &Module,
        ty: naga::Handle<naga::Type>,
        variables: &Variables,
    ) -> Result<Vec<u8>, KernelError> {
        let whole = Part { name: name.into(), ty: module.types[ty].inner.clone(), offset: 0 };
        let size = whole.ty.size(module.to_ctx());
        if size > MAX_BYTES {
            return Err(
                whole.mismatch(format!("takes {size} bytes, past the limit of {MAX_BYTES}"))
            );
        }
        let mut bytes = vec![0; size.next_multiple_of(16) as usize];
        self.fill(&whole, module, variables, &mut bytes).map(|()| bytes)
    }

    fn fill(
        &self,
        whole: &Part,
        module: &Module,
        variables: &Variables,
        bytes: &mut [u8],
    ) -> Result<(), KernelError> {
        let parts = whole.parts(module);
        let names = || parts.iter().map(|part| &*part.name).collect::<Vec<_>>().join(", ");
        let values: Vec<_> = match (self, &whole.ty) {
            (Self::One(formula), &TypeInner::Scalar(scalar)) => {
                let bits = Constant::new(formula.number(variables)?).bits(scalar);
                let (bits, width) = (bits.map_err(|why| whole.mismatch(why))?, scalar.width.into());
                bytes[whole.offset as usize..][..width]
                    .copy_from_slice(&bits.to_le_bytes()[..width]);
                return Ok(());
            }
            (_, TypeInner::Scalar(_)) => return Err(whole.mismatch("takes one formula".into())),
            _ if parts.is_empty() => {
                return Err(whole.mismatch("is of a type that formulas cannot fill".into()));
            }
            (Self::List(values), _) if values.len() == parts.len() => values.iter().collect(),
            (Self::Named(values), _) => {
                if let Some(extra) = values.keys().find(|&key| parts.iter().all(|p| p.name != *key))
                {
                    return Err(whole.mismatch(format!("has no member {extra}, only {}", names())));
                }
                let missing =
                    |part: &Part| whole.mismatch(format!("needs a formula for {}", part.name));
                let found =
                    parts.iter().map(|part| values.get(&part.name).ok_or_else(|| missing(part)));
                found.collect::<Result<_, _>>()?
            }
            _ => return Err(whole.mismatch(format!("takes {} values: {}", parts.len(), names()))),
        };
        values.into_iter().zip(parts).try_for_each(|(value, part)| {
            let part = Part { name: format!("{}.{}", whole.name, part.name), ..part };
            value.fill(&part, module, variables, bytes)
        })
    }
}

impl Part {
    fn parts(&self, module: &Module) -> Vec<Self> {
        let part = |name, ty, offset: u32| Self { name, ty, offset: self.offset + offset };
        let inner = |ty| module.types[ty].inner.clone();
        match self.ty {
            TypeInner::Struct { ref members, .. } => (0..)
                .zip(members)
                .map(|(i, m)| part(m.name.clone().unwrap_or(format!("{i}")), inner(m.ty), m.offset))
                .collect(),
            TypeInner::Vector { size, scalar } => (0..size as u32)
                .zip("xyzw".chars())
                .map(|(i, name)| {
                    part(name.into(), TypeInner::Scalar(scalar), i * u32::from(scalar.width))
                })
                .collect(),
            TypeInner::Array { base, size: ArraySize::Constant(count), stride } => {
                (0..count.get()).map(|i| part(i.to_string(), inner(base), i * stride)).collect()
            }
            _ => Vec::new(),
        }
    }

    fn mismatch(&self, reason: String) -> KernelError {
        KernelError::Mismatch(format!("{} {reason}", self.name))
    }
}

impl TryFrom<toml::Value> for Values {
    type Error = KernelError;

    fn try_from(value: toml::Value) -> Result<Self, KernelError> {
        match value {
            toml::Value::Array(list) => {
                list.into_iter().map(Self::try_from).collect::<Result<_, _>>().map(Self::List)
            }
            toml::Value::Table(table) => {
                let named =
                    table.into_iter().map(|(name, value)| Ok((name, Self::try_from(value)?)));
                named.collect::<Result<_, _>>().map(Self::Named)
            }
            one => Formula::try_from(one).map(Self::One),
        }
    }
}
