//! Which invocation writes which element.

use super::{Invocation, Kernel, Role, WorkSplit, tuned};
use crate::math::op::Op;
use crate::math::tensor::Index;

impl Kernel {
    /// Of element `at` of the operand `role`, where `split` is that of the program for `op`.
    /// `None` for an operand that is only read, and for a kernel that does not say.
    pub fn writer(
        &self,
        op: &Op,
        split: Option<WorkSplit>,
        role: Role,
        at: Index,
    ) -> Option<Invocation> {
        match self {
            Self::Auto if role >= Role::Patches && op.glue().is_none() => {
                Some(tuned::writer(op, split, role, at))
            }
            Self::Described(description) => {
                let pass = description.passes.iter().rfind(|pass| pass.result() == Some(role))?;
                Some(Invocation::new(pass.writer(op, at).ok()?, pass.fixed_workgroup()?))
            }
            Self::Auto | Self::Reference | Self::File(_) => None,
        }
    }
}
