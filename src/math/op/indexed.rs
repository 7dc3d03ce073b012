use super::Term;
use crate::math::tensor::Shape;

/// Work along each row, at columns that values decide. Images, channels and rows are broadcast.
#[derive(Clone, Debug, PartialEq)]
pub struct Indexed {
    pub access: Access,
    /// The values, then the columns if there are any. At least one is an input.
    pub terms: Vec<Term>,
    /// Of the output.
    pub width: usize,
}

/// A column is rounded down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Access {
    /// Output x is the value in the x-th of the columns, or NaN if the row has none there.
    Lookup,
    /// The transpose of that: output x is the sum of the values whose column is x.
    Scatter,
    /// How many values of its row come before each: larger ones, and equal ones to its left.
    /// NaN is the largest.
    Rank,
}

impl Indexed {
    pub fn output(&self) -> Shape {
        Shape { w: self.width, ..Term::broadcast(&self.terms) }
    }

    /// The columns that are passed over for one output.
    pub fn depth(&self) -> usize {
        if self.access == Access::Lookup { 1 } else { Term::broadcast(&self.terms).w }
    }
}
