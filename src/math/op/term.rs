use std::sync::Arc;

use super::Reach;
use crate::math::tensor::{Index, Shape, Tensor};

/// An operand that is either computed or known beforehand.
#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    /// The node's next input.
    Input(Shape),
    Constant(Arc<Tensor>),
}

impl Term {
    pub fn shape(&self) -> Shape {
        match self {
            Self::Input(shape) => *shape,
            Self::Constant(tensor) => tensor.shape(),
        }
    }

    pub fn constant(&self) -> Option<&Arc<Tensor>> {
        match self {
            Self::Input(_) => None,
            Self::Constant(tensor) => Some(tensor),
        }
    }

    /// Each axis as long as the longest of the terms'.
    pub(super) fn broadcast(terms: &[Self]) -> Shape {
        let longest = |axis: usize| {
            terms.iter().map(|term| <[usize; 4]>::from(term.shape())[axis]).fold(1, usize::max)
        };
        [0, 1, 2, 3].map(longest).into()
    }

    pub(super) fn cropped(&self, reach: &Reach) -> Self {
        let shape = reach.shape(self.shape());
        let top = reach.rows.start as usize;
        match self {
            _ if shape == self.shape() => self.clone(),
            Self::Input(_) => Self::Input(shape),
            Self::Constant(tensor) => Self::Constant(Arc::new(Tensor::from_fn(shape, |at| {
                tensor[Index { n: at.n + reach.images.start, y: at.y + top, ..at }]
            }))),
        }
    }
}
