//! Runs a stretch on the CPU in some arithmetic, or as a twin: another right engine in that
//! arithmetic, whose roundings fall otherwise.

use std::borrow::Cow;
use std::sync::Arc;

use super::arithmetic::{Arithmetic, Depth, Grid, Jitter, Weights};
use super::noise::{self, Seed};
use super::stretch::{Stretch, multiplies};
use crate::base::progress::{Cancelled, Progress};
use crate::compute::graph::Node;
use crate::compute::native::Standalone;
use crate::diagnose::{Hypothesis, Mistake};
use crate::math::conv::Activation;
use crate::math::op::Op;
use crate::math::tensor::{FloatFormat, Tensor, is_unwritten};

/// Converters fold batch norms in their own ways, so their weights differ from ours by this much.
const NUDGE: f32 = 4.0 * f32::EPSILON;

/// A mistake in one step of a stretch's folded form.
pub(super) type Slip<'a> = (usize, &'a Mistake);

pub(super) struct Replay<'a> {
    nodes: &'a [Node],
    /// A twin's have no activation, which it applies after its noise.
    steps: Vec<Standalone>,
    has_folds: bool,
    arithmetic: Arithmetic,
    pub twin: Option<u32>,
}

impl<'a> Replay<'a> {
    pub(super) fn new(stretch: &'a Stretch, arithmetic: Arithmetic, twin: Option<u32>) -> Self {
        let nodes = if arithmetic.is_folded { &stretch.folded } else { &stretch.plain };
        let mut replay =
            Self { nodes, steps: Vec::new(), has_folds: stretch.has_folds(), arithmetic, twin };
        let steps = nodes.iter().enumerate().map(|(i, node)| {
            let op = replay.with_rounded_weights(i, &node.op);
            Standalone::new(twin.and_then(|_| op.with_activation(Activation::None)).unwrap_or(op))
        });
        replay.steps = steps.collect();
        replay
    }

    /// With the weights rounded to another grid of the same fineness, and nothing else changed.
    pub(super) fn decoy(stretch: &'a Stretch, arithmetic: Arithmetic, number: u32) -> Self {
        let mut replay = Self::new(stretch, arithmetic.to(Depth::SomeLayers), Some(2 * number));
        replay.arithmetic = Arithmetic { depth: Depth::Weights, ..arithmetic };
        replay
    }

    /// With its weights as this arithmetic has them.
    pub(super) fn ops(&self) -> impl Iterator<Item = &Op> {
        self.steps.iter().map(Standalone::op)
    }

    pub(super) fn run(
        &self,
        given: &[Arc<Tensor>],
        slip: Option<Slip>,
        progress: &Progress,
    ) -> Result<Arc<Tensor>, Cancelled> {
        self.watch(given, slip, progress, |_, _| {})
    }

    /// Shows `watcher` each step's number and inputs. A tensor is dropped after its last reader.
    pub(super) fn watch(
        &self,
        given: &[Arc<Tensor>],
        slip: Option<Slip>,
        progress: &Progress,
        mut watcher: impl FnMut(usize, &[&Tensor]),
    ) -> Result<Arc<Tensor>, Cancelled> {
        let mut last_readers = vec![0; given.len() + self.nodes.len()];
        for (i, node) in self.nodes.iter().enumerate() {
            node.inputs.iter().for_each(|input| last_readers[input.0] = i);
        }
        let mut tensors: Vec<_> =
            given.iter().enumerate().map(|(i, tensor)| Some(self.received(i, tensor))).collect();
        for (i, node) in self.nodes.iter().enumerate() {
            progress.check()?;
            let inputs = node.inputs.iter().enumerate().map(|(number, id)| {
                let tensor = tensors[id.0].as_deref().expect("it has a reader");
                self.operand((i, number), tensor, id.0 < given.len())
            });
            let inputs: Vec<_> = inputs.collect();
            let inputs: Vec<&Tensor> = inputs.iter().map(|input| &**input).collect();
            watcher(i, &inputs);
            let mistake = slip.filter(|&(step, _)| step == i).map(|(_, mistake)| mistake);
            let output = self.step(i, &inputs, mistake);
            tensors.push(Some(Arc::new(output)));
            for id in node.inputs.iter().filter(|id| last_readers[id.0] == i) {
                tensors[id.0] = None;
            }
        }
        Ok(tensors.pop().flatten().expect("the last tensor has no reader"))
    }

    fn step(&self, i: usize, inputs: &[&Tensor], mistake: Option<&Mistake>) -> Tensor {
        let (op, activation) = (self.steps[i].op(), self.nodes[i].op.activation());
        let mut output = match mistake {
            Some(mistake) => {
                mistaken(&op.with_activation(activation).unwrap_or(op.clone()), inputs, mistake)
            }
            None => self.steps[i].run(inputs),
        };
        if let Some(twin) = self.twin {
            let seed = Seed::new(twin, i);
            noise::add(&mut output, op, inputs[0], self.arithmetic, seed);
            if self.arithmetic.depth >= Depth::Parameters && self.has_unknown_parameters(op) {
                noise::of_parameters(&mut output, op, inputs[0], self.arithmetic.grid, seed);
            }
            if mistake.is_none() && activation != Activation::None {
                noise::activate(&mut output, activation, seed);
            }
        }
        // The last rounding is that of the dump, which the judge allows for.
        let is_rounded = self.twin.is_some() || i + 1 < self.nodes.len();
        let is_on_the_grid = matches!(self.arithmetic.grid, Grid::Float(..))
            && noise::only_copies(op)
            && matches!(activation, Activation::None | Activation::Relu | Activation::Relu6);
        if self.arithmetic.depth >= Depth::Results && is_rounded && !is_on_the_grid {
            self.round(&mut output, self.shift(i, 0));
        }
        output
    }

    /// Whether the rounding of its constants cannot be replayed. That of a bias can, unless it may
    /// have been folded from numbers that were rounded first.
    fn has_unknown_parameters(&self, op: &Op) -> bool {
        let may_differ = self.has_folds || self.arithmetic.depth == Depth::SomeLayers;
        op.parameters() > 0 && (may_differ || !rounds_weights(self.arithmetic, op))
    }

    /// A dump may itself be a rounded copy of what the engine went on with.
    fn received(&self, number: usize, tensor: &Arc<Tensor>) -> Arc<Tensor> {
        if self.arithmetic.depth < Depth::Results {
            // With no steps, the dump is of a tensor that we have worked out too, such as the input.
            let twin = self.twin.filter(|_| self.nodes.is_empty());
            let noisy = |twin| Arc::new(noise::recomputed(tensor, Seed::new(twin, 0)));
            return twin.map_or_else(|| tensor.clone(), noisy);
        }
        let mut tensor = Tensor::clone(tensor);
        self.round(&mut tensor, self.shift(number, 1));
        Arc::new(tensor)
    }

    fn operand<'t>(
        &self,
        (i, number): (usize, usize),
        tensor: &'t Tensor,
        is_given: bool,
    ) -> Cow<'t, Tensor> {
        let op = &self.nodes[i].op;
        let is_factor = multiplies(op) && (number == 0 || op.conv().is_none());
        if self.arithmetic.depth != Depth::Operands || !is_factor {
            return Cow::Borrowed(tensor);
        }
        // The scales of int8 may come from a calibration.
        let is_known = is_given && !self.arithmetic.grid.is_like(Grid::INT8);
        let mut tensor = tensor.clone();
        self.round(&mut tensor, if is_known { self.nudge() } else { self.shift(i, 2 + number) });
        Cow::Owned(tensor)
    }

    fn round(&self, tensor: &mut Tensor, jitter: Jitter) {
        let grid = match (self.arithmetic.grid.of_values(), jitter) {
            // A twin has the noise of truncation, and not its drift.
            (Grid::Float(format, _), Jitter::Shift(_)) => Grid::of(format),
            (grid, _) => grid,
        };
        let count = tensor.values().len();
        grid.round(tensor.values_mut(), count, jitter);
    }

    fn with_rounded_weights(&self, i: usize, op: &Op) -> Op {
        let Some(conv) = op.conv().filter(|_| rounds_weights(self.arithmetic, op)) else {
            return op.clone();
        };
        let jitter = if self.arithmetic.depth == Depth::SomeLayers {
            self.shift(i, 4)
        } else {
            self.nudge()
        };
        let least =
            if self.arithmetic.flushes { FloatFormat::F16.min_normal() as f32 } else { 0.0 };
        let mut weights =
            Tensor::clone(conv.weights()).map(|it| if it.abs() < least { 0.0 } else { it });
        self.arithmetic.grid.round(weights.values_mut(), op.reads(), jitter);
        let mut bias = conv.bias().values().to_vec();
        if self.arithmetic.has_biases {
            self.arithmetic.grid.round(&mut bias, 1, jitter);
        }
        Op::Conv(conv.with_weights(weights).with_bias(bias).expect("the shapes are the same"))
    }

    fn nudge(&self) -> Jitter {
        self.twin.map_or(Jitter::None, |twin| Jitter::Nudge(1.0 + NUDGE * Seed::new(twin, 0).sign))
    }

    /// Each `purpose` has a grid of its own at each step.
    fn shift(&self, step: usize, purpose: usize) -> Jitter {
        self.twin.map_or(Jitter::None, |twin| {
            let seed = (u64::from(twin) << 40) + ((purpose as u64) << 32) + step as u64;
            Jitter::Shift(1.05 + 0.4 * fastrand::Rng::with_seed(seed).f32())
        })
    }
}

/// The twins in one arithmetic. Every other one has the same weights, which are slow to prepare.
pub(super) struct Twins<'a> {
    stretch: &'a Stretch,
    arithmetic: Arithmetic,
    kept: [Option<Replay<'a>>; 2],
}

impl<'a> Twins<'a> {
    pub(super) fn new(stretch: &'a Stretch, arithmetic: Arithmetic) -> Self {
        Self { stretch, arithmetic, kept: [None, None] }
    }

    pub(super) fn get(&mut self, twin: u32) -> &Replay<'a> {
        let (stretch, arithmetic) = (self.stretch, self.arithmetic);
        let kept = &mut self.kept[twin as usize % 2];
        if arithmetic.depth == Depth::SomeLayers {
            // Each of these has a grid of its own.
            *kept = None;
        }
        let replay = kept.get_or_insert_with(|| Replay::new(stretch, arithmetic, Some(twin)));
        replay.twin = Some(twin);
        replay
    }
}

pub(super) fn rounds_weights(arithmetic: Arithmetic, op: &Op) -> bool {
    let is_in_scope = match arithmetic.weights {
        Weights::None => false,
        Weights::All => true,
        Weights::Linear => op.input().area() == 1,
    };
    is_in_scope && op.conv().is_some() && multiplies(op)
}

/// `op` as a kernel with `mistake` computes it, into a buffer of zeros.
fn mistaken(op: &Op, inputs: &[&Tensor], mistake: &Mistake) -> Tensor {
    let output = mistake.made_in(&Hypothesis::right(op)).run_on(inputs);
    output.map(|value| if is_unwritten(value) { 0.0 } else { value })
}
