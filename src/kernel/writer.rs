//! Which invocation writes which element.

use super::{Form, Kernel, Role, Target, tuned};
use crate::op::Op;
use crate::tensor::{Index, Precision};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Invocation {
    pub workgroup: [usize; 3],
    /// Its place in the workgroup.
    pub local: [usize; 3],
    /// Its place in the dispatch.
    pub global: [usize; 3],
}

impl Invocation {
    /// In workgroups of `size`.
    pub(super) fn new(global: [usize; 3], size: [usize; 3]) -> Self {
        let workgroup = std::array::from_fn(|axis| global[axis] / size[axis]);
        Self { workgroup, local: std::array::from_fn(|axis| global[axis] % size[axis]), global }
    }
}

/// Names the invocation that writes an element.
pub type Writers<'a> = Box<dyn Fn(Index) -> Option<Invocation> + Sync + 'a>;

impl Kernel {
    /// Of the operand `role`. `None` for one that is only read, and for a kernel that does not say.
    pub fn writers<'a>(
        &'a self,
        (op, precision, target, form): (&'a Op, Precision, &Target, Form),
        role: Role,
    ) -> Option<Writers<'a>> {
        match self {
            Self::Auto if role >= Role::Patches && op.glue().is_none() => {
                Some(tuned::writers(op, precision, target, form, role))
            }
            Self::Described(description) => {
                let pass = description.passes.iter().rfind(|pass| pass.result() == Some(role))?;
                Some(Box::new(|at| {
                    Some(Invocation::new(pass.writer(op, at).ok()?, pass.workgroup))
                }))
            }
            Self::Auto | Self::Reference | Self::File(_) => None,
        }
    }
}
