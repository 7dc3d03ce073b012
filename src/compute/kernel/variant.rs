//! A user's kernel with other values for its constants or its workgroup.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use super::{Kernel, KernelError};

/// Each is compiled, checked and timed.
const MAX_VARIANTS: usize = 256;

/// A name and the values to try for it: `TILE=4,8,16` or `workgroup=8x8,16x4`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sweep {
    pub name: String,
    pub values: Vec<String>,
}

impl Kernel {
    /// One for each combination of the values. A built-in kernel has only itself.
    pub fn variants(&self, sweeps: &[Sweep]) -> Result<Vec<Self>, KernelError> {
        let (Self::Described(original), Some(_)) = (self, self.path()) else {
            return Ok(vec![self.clone()]);
        };
        let mut variants = vec![original.clone()];
        for (i, Sweep { name, values }) in sweeps.iter().enumerate() {
            let refuse = |reason| KernelError::Sweep { name: name.clone(), reason };
            if sweeps[..i].iter().any(|earlier| earlier.name == *name) {
                return Err(refuse("it is given twice".into()));
            }
            if variants.len() * values.len() > MAX_VARIANTS {
                return Err(refuse(format!("that makes over {MAX_VARIANTS} combinations")));
            }
            let pairs = variants.iter().flat_map(|it| values.iter().map(move |value| (it, value)));
            let changed = pairs.map(|(variant, value)| {
                let mut variant = Arc::unwrap_or_clone(variant.clone());
                variant.set(name, value).map_err(refuse)?;
                variant.swept.push(Sweep { name: name.clone(), values: vec![value.clone()] });
                Ok(Arc::new(variant))
            });
            variants = changed.collect::<Result<_, KernelError>>()?;
        }
        Ok(variants.into_iter().map(Self::Described).collect())
    }

    /// What makes it the variant that it is, with one value each.
    pub fn swept(&self) -> &[Sweep] {
        if let Self::Described(description) = self { &description.swept } else { &[] }
    }
}

impl FromStr for Sweep {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, values) = text.split_once('=').unwrap_or((text, ""));
        let (name, values) = (name.trim(), values.split(',').map(str::trim));
        if name.is_empty() || values.clone().any(str::is_empty) {
            return Err(format!("'{text}' is not a name and its values, such as TILE=4,8,16"));
        }
        Ok(Self { name: name.into(), values: values.map(String::from).collect() })
    }
}

impl fmt::Display for Sweep {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}={}", self.name, self.values.join(","))
    }
}
