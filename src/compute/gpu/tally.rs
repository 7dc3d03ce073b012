//! Proves that submitted work ran.
//!
//! wgpu's Metal back end reports a failed command buffer as completed, which leaves stale values
//! and no error. Each compute pass is a command buffer of its own, and later ones may still run.
//! So every pass ends by adding to one number on the GPU, and every wait reads that number back.

use std::sync::{Arc, Mutex};

use serde_json::json;

use super::{Buffer, Resource};
use crate::compute::kernel::Pass;
use crate::compute::shader::Shader;

/// Large and odd, so that no stale data in a read-back buffer looks like the right tally.
const STEP: u32 = 0x9e37_79b9;

pub(super) struct Tally {
    pub buffer: Arc<Buffer>,
    /// The dispatch that adds to it.
    pub pass: Pass<Resource>,
    /// What it will be when all that has been submitted has run.
    expected: Mutex<u32>,
}

impl Tally {
    /// `buffer` holds one zero.
    pub(super) fn new(buffer: Arc<Buffer>) -> Self {
        let pass = Pass {
            shader: Shader::new("memory/tally.wgsl", json!({ "step": STEP })),
            bindings: vec![(&buffer).into()],
            workgroups: [1; 3],
        };
        Self { buffer, pass, expected: Mutex::new(0) }
    }

    /// Counts `passes` if `submit` queues them, and gives the tally that they will leave.
    pub(super) fn count<T, E>(
        &self,
        passes: u32,
        submit: impl FnOnce() -> Result<T, E>,
    ) -> Result<(T, u32), E> {
        // The lock keeps the count in the order of the queue. wgpu may panic under it on a lost device.
        let mut expected = self.expected.lock().unwrap_or_else(|error| error.into_inner());
        let submitted = submit()?;
        *expected = expected.wrapping_add(passes.wrapping_mul(STEP));
        Ok((submitted, *expected))
    }
}
