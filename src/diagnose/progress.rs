//! How far a diagnosis is, and whether it is still wanted.

use std::cell::Cell;
use std::fmt;

use super::fault::Fault;

/// Nearly all the time goes into passes over the whole dump: one, and one more for each suspect.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pass {
    /// `None` for the reference.
    pub suspect: Option<Fault>,
    pub done: f32,
}

/// Told how far a diagnosis is, again and again; answers whether to go on.
pub type Progress<'a> = &'a dyn Fn(Pass) -> bool;

/// Once it is told to stop, passes end at once, and what they give must be thrown away.
pub(super) struct Watch<'a> {
    progress: Progress<'a>,
    is_stopped: Cell<bool>,
}

impl<'a> Watch<'a> {
    pub fn new(progress: Progress<'a>) -> Self {
        Self { progress, is_stopped: Cell::new(false) }
    }

    pub fn goes_on(&self, pass: Pass) -> bool {
        self.is_stopped.set(self.is_stopped() || !(self.progress)(pass));
        !self.is_stopped()
    }

    pub fn is_stopped(&self) -> bool {
        self.is_stopped.get()
    }
}

impl fmt::Display for Pass {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.suspect {
            None => f.write_str("Computing the reference"),
            Some(fault) => write!(f, "Trying {fault} on the whole dump"),
        }
    }
}
