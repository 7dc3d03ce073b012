//! Finds the products of an input and a weight that a stored value was summed from, by whatever
//! way they went through variables, workgroup memory and other lanes.

use super::flow::{At, Flow, Rule};
use crate::debug::simulator::code::{Event, Opcode, Place, Space, Variable};
use crate::debug::simulator::operation::OperationKind;

#[derive(Default)]
pub struct Terms {
    nodes: Vec<Node>,
}

/// A scalar of a buffer or image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Factor {
    pub memory: usize,
    pub offset: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Multiplication {
    pub factors: [Factor; 2],
    pub value: f32,
    pub event: Event,
    /// The machine's clock when it was made.
    pub clock: u64,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Mark {
    #[default]
    None,
    /// It comes of one scalar alone.
    Read(Factor),
    Node(usize),
}

enum Node {
    Product(Box<Multiplication>),
    Both(usize, usize),
}

impl Rule for Terms {
    type Mark = Mark;

    fn marks_reads_of(&self, variable: &Variable) -> bool {
        matches!(variable.space, Space::Buffer | Space::Image)
    }

    fn read(&mut self, at: At, place: &Place, offset: Option<usize>, held: Mark) -> Mark {
        let variable = at.state.variable(place);
        match (held, offset) {
            (Mark::None, Some(offset)) if self.marks_reads_of(variable) => {
                Mark::Read(Factor { memory: variable.home, offset })
            }
            _ => held,
        }
    }

    fn combine(&mut self, at: At, kind: OperationKind, a: Mark, b: Mark) -> Mark {
        self.nodes.push(match (a, b) {
            _ if kind == OperationKind::Select => return b,
            (Mark::Read(a), Mark::Read(b))
                if let OperationKind::FloatProduct = kind
                    && let Opcode::Compute { to, .. } = at.action =>
            {
                let value = f32::from_bits(at.state.row(*to)[at.lane]);
                let (event, clock) = (at.state.event(at.site, at.lane), at.state.clock);
                Node::Product(Box::new(Multiplication { factors: [a, b], value, event, clock }))
            }
            (Mark::Node(a), Mark::Node(b)) if a != b => Node::Both(a, b),
            (one @ Mark::Node(_), _)
            | (_, one @ Mark::Node(_))
            | (Mark::None, one)
            | (one, Mark::None) => return one,
            (Mark::Read(_), Mark::Read(_)) => return if a == b { a } else { Mark::None },
        });
        Mark::Node(self.nodes.len() - 1)
    }
}

impl Flow<Terms> {
    /// Behind the value at `offset` of `buffer`, in the order in which they were made.
    pub fn products(&self, buffer: usize, offset: usize) -> Vec<Multiplication> {
        let Mark::Node(last) = self.mark_in(buffer, offset) else { return Vec::new() };
        // A node comes after its parts, so one sweep backwards finds them all.
        let (mut is_part, mut products) = (vec![false; last + 1], Vec::new());
        is_part[last] = true;
        for number in (0..=last).rev() {
            match self.rule.nodes[number] {
                _ if !is_part[number] => {}
                Node::Product(ref product) => products.push(**product),
                Node::Both(a, b) => (is_part[a], is_part[b]) = (true, true),
            }
        }
        products.reverse();
        products
    }
}
