//! Finds the grid that a layer's tokens came from, by following each token back through the graph.
//! No architecture is known by name: patches, windows and shifts are all just moves.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use super::Network;
use crate::compute::graph::{Edge, Graph, Node, NodeId};
use crate::compute::kernel::Kernel;
use crate::math::op::{Gather, GlueKind, Op, Pick, Route};
use crate::math::tensor::{ChannelOrder, Index, Number, Shape, TensorType};

const MOST_TOKENS: usize = 1 << 17;
/// Layers are followed in order, so the way back to one that is known is short.
const MOST_STEPS: usize = 200;

/// One element of a tensor for each token, but for those that do not come from there.
type Elements = Rc<[Option<Index>]>;

/// Where tokens come from: a tensor whose maps are a grid.
#[derive(Clone)]
struct Origin {
    node: NodeId,
    pixels: Elements,
}

struct Tracer<'a> {
    graph: &'a Graph,
    known: HashMap<NodeId, Vec<(Elements, Option<Origin>)>>,
}

impl Network {
    /// If `layer` is not stored as it is drawn, the operation that lays it out: tokens on their grid,
    /// without any that has no place there, such as a class token; or a mask's rows as one map.
    pub fn grid(&self, layer: usize) -> Option<&Op> {
        let all = self.grids.get_or_init(|| {
            let mut tracer = Tracer { graph: &self.plain, known: HashMap::new() };
            (0..self.trained).map(|layer| self.find_grid(layer, &mut tracer)).collect()
        });
        all.get(layer)?.as_ref()
    }

    /// The same for tokens alone, which keep their channels.
    pub fn token_grid(&self, layer: usize) -> Option<&Op> {
        self.grid(layer).filter(|_| !self.is_one_map(layer))
    }

    /// Where a stored element of `layer` is drawn. A class token has no place.
    pub fn drawn_at(&self, layer: usize, stored: Index) -> Option<Index> {
        let Some(GlueKind::Gather(grid)) = self.grid(layer).and_then(Op::glue) else {
            return Some(stored);
        };
        let c = stored.c % grid.output().c;
        let mut pixels = Shape { c: 1, ..grid.output() }.indices().map(|at| Index { c, ..at });
        pixels.find(|&at| grid.sources(at).flatten().any(|(from, _)| from == stored))
    }

    /// Node `id` of `graph`, which has the shape of `layer`, as that is drawn.
    pub fn onto_grid(&self, layer: usize, graph: &mut Graph, id: NodeId) -> NodeId {
        let Some(op) = self.grid(layer).filter(|op| op.input() == graph.shape(id)) else {
            return id;
        };
        let name = self.layers[layer].name.clone();
        graph.push(Node { name, op: op.clone(), kernel: Kernel::Auto, inputs: vec![id] })
    }

    fn find_grid(&self, layer: usize, tracer: &mut Tracer) -> Option<Op> {
        let Edge { node, ty } = self.tensor(layer).ok()?;
        let shape @ Shape { n, c, w, .. } = ty.shape();
        if self.is_one_map(layer) {
            let tables = vec![picks((0..n * c).map(|row| row * w)), picks(0..w)];
            return Some(gather(ty.clone(), tables, Shape::new(n, 1, c, w).into()));
        }
        let has_windows =
            ty.order() == ChannelOrder::Last && n != self.plain.shape(NodeId::INPUT).n;
        let tokens = Shape { c: 1, ..shape };
        if !(ty.dims().len() == 3 || has_windows) || tokens.count() > MOST_TOKENS {
            return None;
        }
        let origin = tracer.follow(*node, tokens.indices().map(Some).collect(), MOST_STEPS)?;
        laid_out(shape, &origin.pixels)
    }
}

impl Tracer<'_> {
    fn follow(&mut self, id: NodeId, elements: Elements, steps: usize) -> Option<Origin> {
        let mut known = self.known.get(&id).into_iter().flatten();
        if let Some((_, origin)) = known.find(|(same, _)| *same == elements) {
            return origin.clone();
        }
        let origin = self.through(id, &elements, steps.checked_sub(1)?);
        self.known.entry(id).or_default().push((elements, origin.clone()));
        origin
    }

    fn through(&mut self, id: NodeId, elements: &Elements, steps: usize) -> Option<Origin> {
        let graph = self.graph;
        let is_on_grid =
            |op: &Op| op.glue().is_none() && (op.output().h > 1 || op.geometry().tap_count() > 1);
        let Some(node) = graph.node(id).filter(|node| !is_on_grid(&node.op)) else {
            return Some(Origin { node: id, pixels: elements.clone() });
        };
        let mut origins = node.inputs.iter().enumerate().filter_map(|(number, &input)| {
            self.follow(input, sources(&node.op, number, elements)?, steps)
        });
        match node.op.glue() {
            // Each input may bring some of the tokens.
            Some(GlueKind::Gather(_)) => origins.map(Some).reduce(joined)?,
            _ => origins.next(),
        }
    }
}

/// An element of input `number` that each of these is made from. `None` if tokens would share one,
/// since then that input does not tell them apart.
fn sources(op: &Op, number: usize, elements: &Elements) -> Option<Elements> {
    let Shape { n, c, h, w } = op.inputs()[number];
    let source = |at: Index| {
        let aligned = Index::new(at.n % n, at.c % c, at.y % h, at.x % w);
        match op.glue() {
            None => Some(Index { c: 0, ..aligned }),
            Some(GlueKind::Elementwise(_) | GlueKind::Reduce(_)) => Some(aligned),
            Some(GlueKind::MatMul(product)) => Some(match product.term_of_input(number) {
                0 => Index { x: 0, ..aligned },
                _ => Index { y: 0, ..aligned },
            }),
            Some(GlueKind::Gather(gather)) => Some(gather.sources(at).nth(number)??.0),
            Some(GlueKind::Indexed(_)) => None,
        }
    };
    let sources: Elements = elements.iter().map(|&at| source(at?)).collect();
    if sources == *elements {
        return Some(elements.clone());
    }
    let mut sorted: Vec<_> = sources.iter().flatten().collect();
    sorted.sort_unstable();
    (!sorted.is_empty() && sorted.is_sorted_by(|a, b| a < b)).then_some(sources)
}

/// `None` for tokens from different grids.
fn joined(a: Option<Origin>, b: Option<Origin>) -> Option<Origin> {
    let (a, b) = a.zip(b).filter(|(a, b)| a.node == b.node)?;
    Some(Origin { pixels: a.pixels.iter().zip(&*b.pixels).map(|(a, b)| a.or(*b)).collect(), ..a })
}

/// If the `pixels` of these tokens fill some rows and columns of some images, each place once.
fn laid_out(tokens: Shape, pixels: &[Option<Index>]) -> Option<Op> {
    let placed = pixels
        .iter()
        .enumerate()
        .filter_map(|(token, at)| at.map(|at| ([at.n, at.y, at.x], token)));
    let mut placed: Vec<_> = placed.collect();
    placed.sort_unstable();
    let [n, h, w] =
        [0, 1, 2].map(|axis| placed.iter().map(|(at, _)| at[axis]).collect::<BTreeSet<_>>().len());
    let is_full = n * h * w == placed.len() && placed.is_sorted_by(|a, b| a.0 < b.0);
    if !is_full
        || h.min(w) < 2
        || 2 * placed.len() < pixels.len()
        || (n, h, w) == (tokens.n, tokens.h, tokens.w)
    {
        return None;
    }
    let ty = |n, h, w| TensorType::new(Number::F32, vec![n, h, w, tokens.c], ChannelOrder::Last);
    let tables = vec![picks(placed.iter().map(|(_, token)| token * tokens.c)), picks(0..tokens.c)];
    Some(gather(ty(tokens.n, tokens.h, tokens.w), tables, ty(n, h, w)))
}

fn picks(offsets: impl Iterator<Item = usize>) -> Vec<Option<Pick>> {
    offsets.map(|offset| Some(Pick { offset, weight: 1.0 })).collect()
}

fn gather(input: TensorType, tables: Vec<Vec<Option<Pick>>>, output: TensorType) -> Op {
    GlueKind::Gather(Gather::new(vec![Route { input, tables }], 0.0, output)).into()
}
