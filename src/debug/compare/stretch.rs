//! Cuts a network at its dumps. What lies between a dump and those before it is a stretch.

use std::collections::{BTreeSet, HashMap};

use crate::compute::graph::{Graph, Node, NodeId};
use crate::math::conv::Activation;
use crate::math::op::{GlueKind, Op};
use crate::model::network::Network;

/// Nodes in the order that they run. Their inputs count the given tensors first, and then the nodes.
pub(super) type Steps = Vec<Node>;

pub(super) struct Stretch {
    /// The tensors that it starts from, as the network's plain graph numbers them.
    pub given: Vec<NodeId>,
    /// As the model has it.
    pub plain: Steps,
    /// With batch norms, additions and activations folded in, as converters do.
    pub folded: Steps,
    /// For each folded step, the layer that it begins with.
    pub names: Vec<String>,
    /// For each, what a dump of its result is called, if it can have one.
    results: Vec<Option<String>>,
}

pub(super) struct Cuts<'a> {
    plain: &'a Graph,
    folded: Graph,
    /// For each tensor at which the network is cut, the one in `folded`.
    homes: HashMap<NodeId, NodeId>,
    /// Of the nodes of `folded`.
    names: Vec<String>,
    results: HashMap<NodeId, &'a String>,
}

impl<'a> Cuts<'a> {
    pub(super) fn new(network: &'a Network, mut at: Vec<NodeId>) -> Self {
        at.push(NodeId::INPUT);
        let mut folded = network.plain.up_to(NodeId::INPUT);
        let fusion = network.fuse(&at, &mut folded);
        let homes = at.iter().map(|&id| (id, fusion.get(id).expect("it is wanted"))).collect();
        let titles: HashMap<_, _> = network.layers.iter().map(|it| (&it.name, &it.title)).collect();
        let mut names = vec![String::new(); folded.last().0 + 1];
        for (id, _) in network.plain.nodes() {
            let first = network.plain.node(fusion.first_part(id));
            if let Some((home, first)) = fusion.get(id).zip(first) {
                names[home.0].clone_from(titles.get(&first.name).copied().unwrap_or(&first.name));
            }
        }
        let results = network.layers.iter().enumerate().filter_map(|(i, layer)| {
            Some((fusion.get(network.tensor(i).ok()?.node)?, &layer.name))
        });
        Self { plain: &network.plain, folded, homes, names, results: results.collect() }
    }

    pub(super) fn stretch_to(&self, end: NodeId) -> Stretch {
        if end == NodeId::INPUT {
            return Stretch::empty(end);
        }
        let (inside, given) = walk_back(self.plain, end, |id| self.homes.contains_key(&id));
        let homes: Vec<_> = given.iter().map(|id| self.homes[id]).collect();
        let (folded, _) = walk_back(&self.folded, self.homes[&end], |id| homes.contains(&id));
        let plain = renumbered(self.plain, &given, &inside);
        let names = folded.iter().map(|&id| self.names[id.0].clone()).collect();
        let results = folded.iter().map(|id| self.results.get(id).copied().cloned()).collect();
        Stretch { given, plain, folded: renumbered(&self.folded, &homes, &folded), names, results }
    }
}

impl Stretch {
    /// For another dump of a tensor that is known.
    pub(super) fn empty(tensor: NodeId) -> Self {
        Self {
            given: vec![tensor],
            plain: Vec::new(),
            folded: Vec::new(),
            names: Vec::new(),
            results: Vec::new(),
        }
    }

    /// The folded steps, short of the last, whose result is all that later ones have of those before.
    pub(super) fn waists(&self) -> Vec<usize> {
        let (mut waists, mut earliest) = (Vec::new(), usize::MAX);
        for (i, node) in self.folded.iter().enumerate().skip(1).rev() {
            earliest = node.inputs.iter().map(|id| id.0).fold(earliest, usize::min);
            waists.extend((earliest == self.given.len() + i - 1).then_some(i - 1));
        }
        waists.reverse();
        waists
    }

    /// A few whose dumps would cut it into about equal parts, at its waists if it has any.
    pub(super) fn layers_to_dump(&self) -> Vec<&String> {
        const PARTS: usize = 5;
        let mut steps = self.waists();
        if steps.is_empty() {
            steps.extend(0..self.folded.len().saturating_sub(1));
        }
        let all: Vec<_> = steps.into_iter().filter_map(|it| self.results[it].as_ref()).collect();
        let mut some: Vec<_> =
            (1..PARTS).filter_map(|part| all.get(part * all.len() / PARTS).copied()).collect();
        some.dedup();
        some
    }

    /// Whether the model has it as one operation and perhaps an activation, with no rounding inside.
    pub(super) fn is_one_operation(&self) -> bool {
        let activates =
            |node: &Node| node.op.inputs().len() == 1 && node.op.activation() != Activation::None;
        self.folded.len() == 1 && self.plain[1..].iter().all(activates)
    }

    /// Whether folding changes any of its parameters.
    pub(super) fn has_folds(&self) -> bool {
        let parameters = |steps: &Steps| steps.iter().map(|it| it.op.parameters()).sum::<usize>();
        parameters(&self.plain) != parameters(&self.folded)
    }

    /// How many layers its folded steps begin with. One may be lowered to several steps.
    pub(super) fn layers(&self) -> usize {
        self.names.chunk_by(|a, b| a == b).count()
    }

    /// How many of its steps are sums of products.
    pub(super) fn products(&self) -> usize {
        self.folded.iter().filter(|node| multiplies(&node.op)).count()
    }
}

/// Whether it is a convolution or a matrix product. A batch norm, which is lowered as one, is not.
pub(super) fn multiplies(op: &Op) -> bool {
    match op.conv() {
        Some(conv) => op.reads() > 1 || !conv.is_depthwise(),
        None => matches!(op.glue(), Some(GlueKind::MatMul(_))),
    }
}

/// The nodes between `end` and the cuts before it, and those cuts.
fn walk_back(
    graph: &Graph,
    end: NodeId,
    is_cut: impl Fn(NodeId) -> bool,
) -> (Vec<NodeId>, Vec<NodeId>) {
    let (mut inside, mut cuts, mut open) = (BTreeSet::from([end]), BTreeSet::new(), vec![end]);
    while let Some(id) = open.pop() {
        for &input in graph.node(id).iter().flat_map(|node| &node.inputs) {
            if is_cut(input) {
                cuts.insert(input);
            } else if inside.insert(input) {
                open.push(input);
            }
        }
    }
    (inside.into_iter().collect(), cuts.into_iter().collect())
}

fn renumbered(graph: &Graph, given: &[NodeId], inside: &[NodeId]) -> Steps {
    let numbers: HashMap<_, _> = given.iter().chain(inside).zip((0..).map(NodeId)).collect();
    let step = |node: &Node| Node {
        inputs: node.inputs.iter().map(|id| numbers[id]).collect(),
        ..node.clone()
    };
    inside.iter().filter_map(|&id| graph.node(id)).map(step).collect()
}
