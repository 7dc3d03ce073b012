use super::Term;
use crate::math::tensor::Shape;

/// Each map of the left term times the same map of the right one, as matrices. Images and channels
/// are the batch, and are broadcast where a term has only one.
#[derive(Clone, Debug, PartialEq)]
pub struct MatMul {
    /// At least one is an input. The left one has as many columns as the right one has rows.
    pub terms: [Term; 2],
}

impl MatMul {
    /// The number of products in each sum.
    pub fn depth(&self) -> usize {
        self.terms[0].shape().w
    }

    pub fn output(&self) -> Shape {
        let [left, right] = self.terms.each_ref().map(Term::shape);
        Shape::new(left.n.max(right.n), left.c.max(right.c), left.h, right.w)
    }

    /// Which term the node's input `number` is.
    pub fn term_of_input(&self, number: usize) -> usize {
        number + usize::from(self.terms[0].constant().is_some())
    }
}
