use std::fmt;

use crate::diagnose::numbers::number;

/// A factor, and then an offset. It displays as what follows "multiplies it".
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Line {
    pub factor: f64,
    pub offset: f64,
}

impl Line {
    pub const IDENTITY: Self = Self { factor: 1.0, offset: 0.0 };

    pub fn apply(self, value: f64) -> f64 {
        self.factor * value + self.offset
    }

    pub(crate) fn after(self, first: Self) -> Self {
        Self { factor: self.factor * first.factor, offset: self.apply(first.offset) }
    }

    /// Entry `at` of `lines`, which may be empty.
    pub(crate) fn among(lines: &[Self], at: usize) -> Self {
        lines.get(at).copied().unwrap_or(Self::IDENTITY)
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "by {}", number(self.factor as f32))?;
        match self.offset {
            0.0 => Ok(()),
            offset => write!(f, " and adds {}", number(offset as f32)),
        }
    }
}
