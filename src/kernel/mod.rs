//! Kernels as data. Given a layer, a kernel gives a [`Program`]: operands, each in a layout,
//! and the passes that run over them.

mod description;
mod formula;
mod layer_uniform;
mod program;
mod target;
mod tuned;

use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

pub use description::{Description, PassDescription};
pub use program::{Binding, Operand, Pass, Program, Role};
use serde::{Deserialize, Serialize};
pub use target::{Class, Target};
pub use tuned::{Form, Tile, general_shaders};

use crate::layout::{Addressing, Layout, LayoutError};
use crate::op::Op;
use crate::tensor::{Precision, Shape};

static CLASSICS: LazyLock<[Arc<Description>; 6]> = LazyLock::new(|| {
    let descriptions = [
        include_str!("../../shaders/classic/packed_conv.toml"),
        include_str!("../../shaders/classic/depthwise.toml"),
        include_str!("../../shaders/classic/implicit_gemm.toml"),
        include_str!("../../shaders/classic/implicit_gemm_local.toml"),
        include_str!("../../shaders/classic/im2col_tiled.toml"),
        include_str!("../../shaders/classic/im2col_rows.toml"),
    ];
    descriptions.map(|text| Arc::new(toml::from_str(text).expect("built-in kernels are valid")))
});

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum KernelError {
    #[error("'{0}' is not a kernel: choose from {names}", names = Kernel::names())]
    Unknown(String),
    #[error("{kernel} {reason}")]
    Unsupported { kernel: String, reason: String },
    #[error("the formula '{formula}' fails: {reason}")]
    Formula { formula: String, reason: String },
    #[error(transparent)]
    Layout(#[from] LayoutError),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Kernel {
    /// The tuned kernels, which take every layer.
    #[default]
    Auto,
    Described(Arc<Description>),
    /// The f64 loops on the CPU.
    Reference,
}

impl Kernel {
    pub fn built_in() -> impl Iterator<Item = Self> {
        let classics = CLASSICS.iter().cloned().map(Self::Described);
        [Self::Auto].into_iter().chain(classics).chain([Self::Reference])
    }

    fn names() -> String {
        Self::built_in().map(|kernel| kernel.to_string()).collect::<Vec<_>>().join(", ")
    }

    pub fn summary(&self) -> &str {
        match self {
            Self::Auto => "The tuned kernels, specialised for each layer.",
            Self::Described(description) => &description.summary,
            Self::Reference => "Plain loops in f64 on the CPU: slow, and the judge of the others.",
        }
    }

    /// Whether this kernel can do `op`, and why not.
    pub fn check(&self, op: &Op) -> Result<(), KernelError> {
        let refusal = match self {
            Self::Auto | Self::Reference => None,
            Self::Described(description) => description.refusal(op),
        };
        refusal.map_or(Ok(()), |reason| {
            Err(KernelError::Unsupported { kernel: self.to_string(), reason })
        })
    }

    /// `None` for the reference, which does not run on the GPU.
    pub fn program(
        &self,
        op: &Op,
        precision: Precision,
        target: &Target,
        form: Form,
    ) -> Result<Option<Program>, KernelError> {
        self.check(op)?;
        let mut program = match self {
            Self::Auto => tuned::program(op, precision, target, form)?,
            Self::Described(description) => description.program(op, precision, target)?,
            Self::Reference => return Ok(None),
        };
        program.operands.sort_by_key(|operand| operand.role);
        Ok(Some(program))
    }
}

/// How tensors lie on the GPU between layers: nc4hw4, with zero in the spare lanes.
pub fn packed(shape: Shape, precision: Precision) -> Result<Addressing, LayoutError> {
    static NC4HW4: LazyLock<Layout> = LazyLock::new(|| Layout::known("nc4hw4"));
    NC4HW4.bind(shape, precision.bytes())
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Auto => "auto",
            Self::Described(description) => &description.name,
            Self::Reference => "reference",
        })
    }
}

impl FromStr for Kernel {
    type Err = KernelError;

    fn from_str(name: &str) -> Result<Self, KernelError> {
        let found = Self::built_in().find(|kernel| kernel.to_string() == name);
        found.ok_or_else(|| KernelError::Unknown(name.to_owned()))
    }
}

impl TryFrom<String> for Kernel {
    type Error = KernelError;

    fn try_from(name: String) -> Result<Self, KernelError> {
        name.parse()
    }
}

impl From<Kernel> for String {
    fn from(kernel: Kernel) -> Self {
        kernel.to_string()
    }
}
