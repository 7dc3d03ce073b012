//! Kernels as data. Given a layer, a kernel gives a [`Program`]: operands, each in a layout,
//! and the passes that run over them.

mod bindings;
mod copy;
mod description;
mod formula;
mod invocation;
mod layer_uniform;
mod link;
mod operand;
mod pass;
mod program;
mod rewriting;
mod role;
mod target;
mod tuned;
mod values;
mod variant;
mod witnessed;

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

pub use description::{Description, Takes};
pub use formula::Formula;
pub use invocation::Invocation;
pub use link::Linked;
pub use pass::PassDescription;
pub use program::{Binding, ImageSize, Operand, Pass, Program};
pub use role::Role;
use serde::{Deserialize, Serialize};
pub use target::{Class, Matrices, Target};
pub use tuned::{Candidates, FilterScales, Form, Method, general_shaders};
pub use variant::Sweep;
pub use witnessed::Witnessed;

use crate::base::embedded;
use crate::compute::shader::{FileError, SHADERS, ShaderError};
use crate::math::layout::{Addressing, Layout, LayoutError};
use crate::math::op::Op;
use crate::math::tensor::{Precision, Shape};

/// The classic kernels, each with the text of its description.
static CLASSICS: LazyLock<Vec<(Arc<Description>, &str)>> = LazyLock::new(|| {
    let folder = SHADERS.get_dir("classic").expect("it is embedded");
    let parse = |(name, text)| match toml::from_str(text) {
        Ok(description) => (Arc::new(description), text),
        Err(error) => panic!("the kernel {name}: {error}"),
    };
    embedded::numbered_toml(folder).into_iter().map(parse).collect()
});

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum KernelError {
    #[error("'{0}' is not a kernel: choose from {names}, or give the path of a description", names = Kernel::names())]
    Unknown(String),
    #[error("{kernel} {reason}")]
    Unsupported { kernel: String, reason: String },
    #[error("the formula '{formula}' fails: {reason}")]
    Formula { formula: String, reason: String },
    #[error("{name} cannot be swept: {reason}")]
    Sweep { name: String, reason: String },
    #[error(transparent)]
    Layout(#[from] LayoutError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Shader(#[from] ShaderError),
    #[error("the description does not fit its shader: {0}")]
    Mismatch(String),
    #[error("a shader needs a description, and {} does not exist: `convscope new-kernel` writes one to start from", .0.display())]
    Undescribed(PathBuf),
    #[error("the scene uses the kernel {0}, which runs only when you ask: add --kernel {0}")]
    Unopened(String),
    #[error(
        "a driver on the CPU may silently cut short a sum of {0} terms: use a GPU or fewer channels, or make the pass `resumable`"
    )]
    LongSum(usize),
    #[error(
        "a sum of {0} terms takes many dispatches, and each would round it to f16: use f32, or make the output `always_f32`"
    )]
    LongSumInF16(usize),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Kernel {
    /// The tuned kernels, which take every layer.
    #[default]
    Auto,
    Described(Arc<Description>),
    /// A user's kernel as a scene names it. It cannot run until it has been read.
    File(PathBuf),
    /// The f64 loops on the CPU.
    Reference,
}

impl Kernel {
    pub fn is_auto(&self) -> bool {
        *self == Self::Auto
    }

    /// Whether a trial has seen it use Winograd's method.
    pub fn is_winograd(&self) -> bool {
        matches!(self, Self::Described(description) if description.winograd.is_so())
    }

    pub fn built_in() -> impl Iterator<Item = Self> {
        [Self::Auto].into_iter().chain(Self::classics()).chain([Self::Reference])
    }

    /// Whether this is a description or a shader, by its name.
    pub fn is_at(path: &Path) -> bool {
        ["toml", "wgsl", "comp", "glsl", "spv"].contains(&&*crate::base::files::extension(path))
    }

    pub fn read(path: &Path) -> Result<Self, KernelError> {
        Description::read(path).map(|description| Self::Described(Arc::new(description)))
    }

    /// Where the description of a user's kernel is.
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Described(description) => description.path.as_deref(),
            Self::File(path) => Some(path),
            Self::Auto | Self::Reference => None,
        }
    }

    /// The same. It forgets what was read from there.
    pub fn path_mut(&mut self) -> Option<&mut PathBuf> {
        *self = Self::File(self.path()?.to_owned());
        if let Self::File(path) = self { Some(path) } else { None }
    }

    /// Its name, or its path if it is a user's.
    fn spelled(&self) -> String {
        self.path().map_or_else(|| self.to_string(), |path| path.display().to_string())
    }

    pub fn names() -> String {
        Self::built_in().map(|kernel| kernel.to_string()).collect::<Vec<_>>().join(", ")
    }

    pub fn summary(&self) -> &str {
        match self {
            Self::Auto => "The tuned kernels, specialised for each layer.",
            Self::Described(description) => &description.summary,
            Self::File(_) => "Your own kernel.",
            Self::Reference => "Plain loops in f64 on the CPU: slow, and the judge of the others.",
        }
    }

    /// Whether this kernel can do `op`, and why not.
    pub fn check(&self, op: &Op) -> Result<(), KernelError> {
        let refusal = match self {
            Self::Auto | Self::File(_) | Self::Reference => None,
            Self::Described(description) => description.refusals(op)?.into_iter().next(),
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
        self.band_program(op, precision, target, form, &FilterScales::default())
    }

    /// The same for one band of a layer. All its bands share `scales`.
    pub fn band_program(
        &self,
        op: &Op,
        precision: Precision,
        target: &Target,
        form: Form,
        scales: &FilterScales,
    ) -> Result<Option<Program>, KernelError> {
        self.check(op)?;
        let mut program = match self {
            Self::Auto => tuned::program(op, precision, target, form, scales)?,
            Self::Described(description) => description.program(op, precision, target)?,
            Self::File(_) => return Err(KernelError::Unopened(self.spelled())),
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
            Self::File(path) => return path.file_stem().unwrap_or_default().display().fmt(f),
            Self::Reference => "reference",
        })
    }
}

/// A name, or the path of a kernel, which is read.
impl FromStr for Kernel {
    type Err = KernelError;

    fn from_str(name: &str) -> Result<Self, KernelError> {
        match Self::try_from(name.to_owned())? {
            Self::File(path) => Self::read(&path),
            built_in => Ok(built_in),
        }
    }
}

/// A name, or the path of a kernel, which is not read.
impl TryFrom<String> for Kernel {
    type Error = KernelError;

    fn try_from(name: String) -> Result<Self, KernelError> {
        match Self::built_in().find(|kernel| kernel.to_string() == name) {
            Some(kernel) => Ok(kernel),
            None if name.contains(['.', '/', '\\']) => Ok(Self::File(name.into())),
            None => Err(KernelError::Unknown(name)),
        }
    }
}

impl From<Kernel> for String {
    fn from(kernel: Kernel) -> Self {
        kernel.spelled()
    }
}
