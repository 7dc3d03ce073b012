//! Where an output's value comes from, one layer back.

use super::{ViewData, Working};
use crate::compute::graph::{Node, NodeId};
use crate::math::conv::Tap;
use crate::math::op::{GlueKind, Op};
use crate::math::tensor::{Index, Shape};
use crate::model::scene::LayerId;

/// A reduction or a product of more values than this is not searched for its largest.
const MOST_SEARCHED: usize = 1 << 14;

/// An element of one of a node's inputs, as that is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lead {
    /// The input's number, and its tensor.
    pub input: usize,
    pub tensor: NodeId,
    pub at: Index,
}

impl Lead {
    pub(super) fn new(node: &Node, input: usize, at: Index) -> Self {
        Self { input, tensor: node.inputs[input], at }
    }

    /// What output `at` of an operation that slides no window reads, input by input.
    pub(super) fn read_by_glue(node: &Node, at: Index) -> Vec<Self> {
        let broadcast = |shape: Shape| {
            Index::new(at.n % shape.n, at.c % shape.c, at.y % shape.h, at.x % shape.w)
        };
        let inputs = node.op.inputs().into_iter().enumerate();
        let read: Vec<(usize, Index)> = match node.op.glue() {
            Some(GlueKind::Elementwise(_)) => {
                inputs.map(|(input, shape)| (input, broadcast(shape))).collect()
            }
            Some(GlueKind::Gather(gather)) => {
                let sources = gather.sources(at).enumerate();
                sources.filter_map(|(input, source)| Some((input, source?.0))).collect()
            }
            Some(GlueKind::Reduce(reduce)) if reduce.span().count() <= MOST_SEARCHED => {
                let moved =
                    |by: Index| Index::new(at.n + by.n, at.c + by.c, at.y + by.y, at.x + by.x);
                reduce.span().indices().map(|by| (0, moved(by))).collect()
            }
            Some(GlueKind::MatMul(product)) if product.depth() <= MOST_SEARCHED => {
                let factor = |input, shape, k| match product.term_of_input(input) {
                    0 => (input, Index { x: k, ..broadcast(shape) }),
                    _ => (input, Index { y: k, ..broadcast(shape) }),
                };
                let factors =
                    |(input, shape)| (0..product.depth()).map(move |k| factor(input, shape, k));
                inputs.flat_map(factors).collect()
            }
            _ => Vec::new(),
        };
        read.into_iter().map(|(input, at)| Self::new(node, input, at)).collect()
    }

    /// The layer that it comes from and its place there as that is drawn, if it can be selected.
    pub fn place(self, view_data: &ViewData) -> Option<(LayerId, Index)> {
        let ViewData { graph, snapshot, layer, .. } = view_data;
        let network = &graph.network;
        let holding =
            |lead: Self| (0..*layer).find(|&earlier| graph.home(earlier) == Some(lead.tensor));
        // A step that is fused away has a node only beside the fused ones.
        let fused = network.layers[*layer].inputs.get(self.input).copied().filter(|&earlier| {
            network.window(*layer).is_none()
                && graph.home(earlier).is_none()
                && network.shape(earlier) == Ok(snapshot.graph.shape(self.tensor))
        });
        let further = |lead: &Self| Self::passed_on(snapshot.graph.node(lead.tensor)?, lead.at);
        let (earlier, at) = match holding(self).or(fused) {
            Some(earlier) => (earlier, self.at),
            // An operator such as LayerNormalization is several nodes, which are no layers.
            None => std::iter::successors(Some(self), further)
                .find_map(|lead| Some((holding(lead)?, lead.at)))?,
        };
        let at = network.drawn_at(earlier, at)?;
        (earlier > 0 || network.model.is_some()).then(|| (graph.id(earlier), at))
    }

    /// The element that `node` only moves or changes to make its output `at`.
    fn passed_on(node: &Node, at: Index) -> Option<Self> {
        let mut leads = Self::read_by_glue(node, at).into_iter();
        match node.op.glue()? {
            GlueKind::Gather(_) => leads.next(),
            GlueKind::Elementwise(_) => {
                leads.find(|lead| node.op.inputs()[lead.input] == node.op.output())
            }
            _ => None,
        }
    }
}

impl Working {
    /// The input channels, from the one that moves the sum most to the one that moves it least.
    pub fn channels_by_size(&self) -> Vec<usize> {
        let mut sizes: Vec<_> = self.channels.clone().map(|c| (c, self.sum([c]).abs())).collect();
        sizes.sort_by(|a, b| b.1.total_cmp(&a.1));
        sizes.into_iter().map(|(c, _)| c).collect()
    }

    /// The pixel of input channel `c` that does most for that channel's part.
    pub fn lead(&self, c: usize) -> Option<Lead> {
        let direction = self.sum([c]).signum() as f32;
        let part = |&(tap, input): &(&Tap, f32)| match &self.op {
            Some(Op::Conv(conv)) => direction * input * conv.weight(self.at.c, c, tap),
            Some(Op::Patches(geometry)) => {
                f32::from(tap.ky * geometry.x().size + tap.kx == self.at.c % geometry.tap_count())
            }
            _ => input,
        };
        let inside = self.patch(c).filter(|(tap, _)| tap.source.is_some());
        let (y, x) = inside.max_by(|a, b| part(a).total_cmp(&part(b)))?.0.source?;
        self.first_input.map(|first| Lead { at: Index { c, y, x, ..first.at }, ..first })
    }
}
