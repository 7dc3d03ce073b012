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

/// By its global id.
impl fmt::Display for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [x, y, z] = self.global;
        write!(f, "invocation ({x}, {y}, {z})")
    }
}
