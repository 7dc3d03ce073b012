//! The arithmetic behind one output, from the values that the GPU really read.

use std::ops::Range;

use super::maps::Subject;
use super::{Lead, ViewData};
use crate::compute::gpu::{Batch, Gpu, GpuError, Later};
use crate::compute::graph::NodeId;
use crate::math::conv::Tap;
use crate::math::op::Op;
use crate::math::tensor::Index;
use crate::model::network::Unfolded;
use crate::model::scene::SceneGraph;

#[derive(Clone, Debug)]
pub struct Working {
    /// As the layer is drawn.
    pub at: Index,
    /// What the kernel wrote at that pixel, in every map.
    pub responses: Vec<f32>,
    /// `None` for the source's own values. A network's has the model's own weights and bias.
    pub op: Option<Op>,
    /// What a network does to the convolution's sum, and the GPU has folded into its weights.
    pub folded: Vec<Folded>,
    pub channels: Range<usize>,
    pub taps: Vec<Tap>,
    /// What a shortcut adds after that.
    pub residual: Option<f32>,
    pub shortcut: Option<Lead>,
    /// The first input, at the place where the output is stored.
    pub(super) first_input: Option<Lead>,
    /// For an operation that slides no window, what each input brings to its largest term.
    pub operands: Vec<(Lead, f32)>,
    /// For each channel, for each tap.
    inputs: Vec<f32>,
}

#[derive(Clone, Copy, Debug)]
pub struct Folded {
    pub is_batch_norm: bool,
    pub scale: f32,
    pub shift: f32,
}

impl Folded {
    pub fn apply(self, sum: f64) -> f64 {
        sum * f64::from(self.scale) + f64::from(self.shift)
    }
}

impl Working {
    /// Of an output of the maps in sight, or of the nearest that they have.
    pub fn of(gpu: &Gpu, view_data: &ViewData, near: Index) -> Result<Self, GpuError> {
        let ViewData { snapshot, maps, graph, layer, selected, .. } = view_data;
        let subject = Subject { snapshot, id: maps.id, image: maps.image };
        gpu.answer(|batch| Self::ask(batch, subject, graph, *layer, *selected, near))
    }

    /// `maps` are those of `layer`, which runs as the node `selected`.
    pub(super) fn ask(
        batch: &mut Batch,
        maps: Subject,
        graph: &SceneGraph,
        layer: usize,
        selected: NodeId,
        near: Index,
    ) -> Result<Later<Self>, GpuError> {
        let (snapshot, shape) = (maps.snapshot, maps.value().shape());
        let [c, y, x] = [near.c.min(shape.c - 1), near.y.min(shape.h - 1), near.x.min(shape.w - 1)];
        let at = Index::new(maps.image, c, y, x);
        let responses = maps.responses(batch, [y, x])?;
        let mut working = Self {
            at,
            responses: Vec::new(),
            op: None,
            folded: Vec::new(),
            channels: 0..0,
            taps: Vec::new(),
            residual: None,
            shortcut: None,
            first_input: None,
            operands: Vec::new(),
            inputs: Vec::new(),
        };
        let (mut node, mut at) = (snapshot.graph.node(maps.id), at);
        // A token is worked out where it is stored.
        if let Some(grid) = node.filter(|it| Some(&it.op) == graph.network.token_grid(layer)) {
            let stored = Lead::read_by_glue(grid, at)[0];
            (node, at) = (snapshot.graph.node(stored.tensor), stored.at);
        }
        let Some(node) = node else {
            return Ok(responses.map(move |responses| Self { responses, ..working }));
        };
        working.op = Some(node.op.clone());
        working.channels = node.op.channels_of(c);
        working.taps = node.op.geometry().taps(at.y, at.x).collect();
        working.unfold(unfolded(graph, layer, selected));
        working.first_input = Some(Lead::new(node, 0, at));
        working.shortcut = node.op.conv().and(node.inputs.get(1)).map(|_| Lead::new(node, 1, at));

        let sources = working.channels.clone().flat_map(|c| {
            working.taps.iter().map(move |tap| tap.source.map(|(y, x)| Index { c, y, x, ..at }))
        });
        let sources: Vec<_> = sources.collect();
        let inside: Vec<_> = sources.iter().copied().flatten().collect();
        let read = snapshot.value(node.inputs[0]).pick_later(batch, &inside)?;
        let residual =
            working.shortcut.map(|it| snapshot.value(it.tensor).pick_later(batch, &[at]));
        let residual = residual.transpose()?;
        let mut operands = Vec::new();
        let is_written_out = Self::lists_every_operand(&node.op);
        let together = |a: &Lead, b: &Lead| a.input == b.input && !is_written_out;
        for leads in Lead::read_by_glue(node, at).chunk_by(together) {
            let indices: Vec<_> = leads.iter().map(|lead| lead.at).collect();
            let values = snapshot.value(leads[0].tensor).pick_later(batch, &indices)?;
            operands.push((leads.to_vec(), values));
        }
        Ok(Later::new(move |finished| {
            let operands = operands.into_iter().map(|(leads, values)| {
                leads.into_iter().zip(values.get(finished)).collect::<Vec<_>>()
            });
            let mut read = read.get(finished).into_iter();
            let input = |source: Option<Index>| source.and_then(|_| read.next()).unwrap_or(0.0);
            Self {
                responses: responses.get(finished),
                inputs: sources.into_iter().map(input).collect(),
                residual: residual.map(|residual| residual.get(finished)[0]),
                operands: largest_term(&Vec::from_iter(operands)),
                ..working
            }
        }))
    }

    /// And not only the largest of each input.
    pub fn lists_every_operand(op: &Op) -> bool {
        op.is_magnitude() && op.reads() <= 8
    }

    /// Goes back to the weights that the user sees and edits.
    fn unfold(&mut self, unfolded: Option<Unfolded>) {
        let (Some(unfolded), Some(op)) = (unfolded, &mut self.op) else { return };
        *op = Op::Conv(unfolded.conv.with_activation(op.activation()));
        for step in unfolded.steps {
            let (scale, shift) = step.maps[self.at.c];
            self.folded.push(Folded { is_batch_norm: step.is_batch_norm, scale, shift });
        }
    }

    /// What the kernel wrote.
    pub fn value(&self) -> f32 {
        self.responses[self.at.c]
    }

    /// Each tap with what it read of input channel `c`.
    pub fn patch(&self, c: usize) -> impl Iterator<Item = (&Tap, f32)> {
        self.taps
            .iter()
            .zip(self.inputs[(c - self.channels.start) * self.taps.len()..].iter().copied())
    }

    /// A convolution's products and its bias.
    pub fn biased_sum(&self) -> f64 {
        let conv = self.op.as_ref().and_then(Op::conv);
        let bias = conv.map_or(0.0, |conv| conv.bias().values()[self.at.c]);
        self.sum(self.channels.clone()) + f64::from(bias)
    }

    /// What goes into a convolution's activation.
    pub fn total(&self) -> f64 {
        let scaled = self.folded.iter().fold(self.biased_sum(), |sum, step| step.apply(sum));
        scaled + f64::from(self.residual.unwrap_or(0.0))
    }

    /// What the written-out arithmetic comes to, free of the GPU's rounding.
    pub fn exact(&self) -> f64 {
        match &self.op {
            Some(Op::Conv(conv)) => conv.activation.apply(self.total()),
            _ => self.value().into(),
        }
    }

    /// The part of a convolution's sum that comes from these input channels.
    pub fn sum(&self, channels: impl IntoIterator<Item = usize>) -> f64 {
        let Some(Op::Conv(conv)) = &self.op else { return 0.0 };
        let products = |c| {
            self.patch(c).map(move |(tap, input)| {
                f64::from(input) * f64::from(conv.weight(self.at.c, c, tap))
            })
        };
        channels.into_iter().flat_map(products).sum()
    }
}

/// Each of `operands` has one value for every term. A product's terms multiply theirs.
fn largest_term(operands: &[Vec<(Lead, f32)>]) -> Vec<(Lead, f32)> {
    let size = |term: usize| operands.iter().map(|read| read[term].1.abs()).product::<f32>();
    let terms = 0..operands.first().map_or(0, Vec::len);
    let Some(largest) = terms.max_by(|&a, &b| size(a).total_cmp(&size(b))) else {
        return Vec::new();
    };
    operands.iter().map(|read| read[largest]).collect()
}

/// The model's own weights, if `layer` runs as node `selected` with a batch norm folded into them.
fn unfolded(graph: &SceneGraph, layer: usize, selected: NodeId) -> Option<Unfolded> {
    let (network, fusion) = (&graph.network, graph.fusion());
    let plain = network.tensor(layer).ok()?.node;
    let is_in_sight = fusion.get(plain) == Some(selected) && !network.is_one_map(layer);
    fusion.unfolded(network, plain).filter(|_| is_in_sight)
}
