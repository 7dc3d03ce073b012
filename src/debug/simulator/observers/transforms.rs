//! Finds out whether weights are added to one another before they meet the input, as they are in
//! Winograd's method and in no direct convolution, however it packs them.

use super::flow::{At, Rule};
use crate::debug::simulator::code::{Place, Space, Variable};
use crate::debug::simulator::operation::OperationKind;

pub(crate) struct Transforms {
    /// The buffers of those operands.
    pub weights: usize,
    pub bias: Option<usize>,
    pub is_found: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Mark {
    #[default]
    None,
    /// It comes of the one at this byte alone.
    Weight(usize),
    SeveralWeights,
    /// It comes of the input, or of scratch that no weight went into.
    Data,
}

impl Rule for Transforms {
    type Mark = Mark;

    fn marks_reads_of(&self, variable: &Variable) -> bool {
        matches!(variable.space, Space::Buffer | Space::Image) && Some(variable.home) != self.bias
    }

    fn read(&mut self, at: At, place: &Place, offset: Option<usize>, held: Mark) -> Mark {
        let variable = at.state.variable(place);
        match offset.filter(|_| held == Mark::None && self.marks_reads_of(variable)) {
            None => held,
            Some(offset) if variable.home == self.weights => Mark::Weight(offset),
            Some(_) => Mark::Data,
        }
    }

    fn combine(&mut self, _: At, kind: OperationKind, a: Mark, b: Mark) -> Mark {
        match (a, b) {
            _ if kind == OperationKind::Select => b,
            (Mark::Data, other) | (other, Mark::Data) => {
                self.is_found |=
                    kind == OperationKind::FloatProduct && other == Mark::SeveralWeights;
                Mark::Data
            }
            (Mark::None, one) | (one, Mark::None) => one,
            _ if a != b && kind == OperationKind::Other => Mark::SeveralWeights,
            _ => a,
        }
    }
}
