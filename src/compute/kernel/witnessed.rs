use std::sync::atomic::{AtomicBool, Ordering};

/// Something that a kernel has been seen to do in a trial. It is no part of what the kernel is, so
/// comparisons leave it out, and a copy, which may be changed, has to show it anew.
#[derive(Debug, Default)]
pub struct Witnessed(AtomicBool);

impl Witnessed {
    pub fn witness(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_so(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

impl Clone for Witnessed {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl PartialEq for Witnessed {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Witnessed {}
