//! Where an output's value comes from, one layer back.

use super::{ViewData, Working};
use crate::math::conv::Tap;
use crate::math::op::{GlueKind, Op};
use crate::math::tensor::{Index, Shape};
use crate::model::scene::LayerId;

/// A reduction of more values than this is not searched for its largest.
const MOST_SEARCHED: usize = 1 << 14;

/// An element of one of a node's inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lead {
    pub input: usize,
    pub at: Index,
}

impl Lead {
    /// What output `at` of an operation that slides no window reads.
    pub(super) fn read_by_glue(op: &Op, at: Index) -> Vec<Self> {
        let indices: Vec<Option<Index>> = match op.glue() {
            Some(GlueKind::Elementwise(_)) => {
                let broadcast = |shape: Shape| {
                    Some(Index::new(at.n % shape.n, at.c % shape.c, at.y % shape.h, at.x % shape.w))
                };
                op.inputs().into_iter().map(broadcast).collect()
            }
            Some(GlueKind::Gather(gather)) => {
                gather.sources(at).map(|source| source.map(|(from, _)| from)).collect()
            }
            Some(GlueKind::Reduce(reduce)) if reduce.span().count() <= MOST_SEARCHED => {
                let moved =
                    |by: Index| Index::new(at.n + by.n, at.c + by.c, at.y + by.y, at.x + by.x);
                return reduce
                    .span()
                    .indices()
                    .map(|by| Self { input: 0, at: moved(by) })
                    .collect();
            }
            _ => Vec::new(),
        };
        let leads = indices.into_iter().enumerate();
        leads.filter_map(|(input, at)| Some(Self { input, at: at? })).collect()
    }

    /// The layer that holds it, if one does and can be selected.
    pub fn layer(self, view_data: &ViewData) -> Option<LayerId> {
        let ViewData { graph, snapshot, layer, .. } = view_data;
        let (network, node) = (&graph.network, *view_data.node()?.inputs.get(self.input)?);
        // A step that is fused away has a node only beside the fused ones.
        let fused = network.layers[*layer].inputs.get(self.input).copied().filter(|&earlier| {
            network.window(*layer).is_none()
                && graph.home(earlier).is_none()
                && network.shape(earlier) == Ok(snapshot.graph.shape(node))
        });
        let earlier = (0..*layer).find(|&earlier| graph.home(earlier) == Some(node)).or(fused)?;
        // Tokens are pinned on their grid, and not where they are stored.
        let can_select =
            (earlier > 0 || network.model.is_some()) && network.grid(earlier).is_none();
        can_select.then(|| graph.id(earlier))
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
        Some(Lead { input: 0, at: Index { c, y, x, ..self.at } })
    }
}
