use std::fmt;

use serde::{Deserialize, Serialize};

/// One thread of a dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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

/// By its global id.
impl fmt::Display for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [x, y, z] = self.global;
        write!(f, "invocation ({x}, {y}, {z})")
    }
}
