//! The arithmetic behind one output, from the values that the GPU really read.

use std::ops::Range;

use crate::conv::Tap;
use crate::engine::Snapshot;
use crate::gpu::{Gpu, GpuError};
use crate::graph::NodeId;
use crate::op::Op;
use crate::tensor::Index;

#[derive(Clone, Debug)]
pub struct Working {
    pub at: Index,
    /// What the kernel wrote there.
    pub value: f32,
    /// `None` for the source's own values.
    pub op: Option<Op>,
    pub channels: Range<usize>,
    pub taps: Vec<Tap>,
    /// What a shortcut adds to a convolution's sum.
    pub residual: Option<f32>,
    /// For each channel, for each tap.
    inputs: Vec<f32>,
}

impl Working {
    pub fn of(gpu: &Gpu, snapshot: &Snapshot, id: NodeId, at: Index) -> Result<Self, GpuError> {
        let value = snapshot.value(id).pick(gpu, &[at])?[0];
        let Some(node) = snapshot.graph.node(id) else {
            return Ok(Self {
                at,
                value,
                op: None,
                channels: 0..0,
                taps: Vec::new(),
                residual: None,
                inputs: Vec::new(),
            });
        };
        let (channels, taps): (_, Vec<_>) =
            (node.op.channels_of(at.c), node.op.geometry().taps(at.y, at.x).collect());
        let sources = || {
            channels.clone().flat_map(|c| {
                taps.iter().map(move |tap| tap.source.map(|(y, x)| Index { c, y, x, ..at }))
            })
        };
        let mut read = snapshot
            .value(node.inputs[0])
            .pick(gpu, &sources().flatten().collect::<Vec<_>>())?
            .into_iter();
        let inputs =
            sources().map(|source| source.and_then(|_| read.next()).unwrap_or(0.0)).collect();
        let shortcut = node.op.conv().and(node.inputs.get(1));
        let residual = shortcut
            .map(|&id| snapshot.value(id).pick(gpu, &[at]))
            .transpose()?
            .map(|values| values[0]);
        Ok(Self { at, value, op: Some(node.op.clone()), channels, taps, residual, inputs })
    }

    /// Each tap with what it read of input channel `c`.
    pub fn patch(&self, c: usize) -> impl Iterator<Item = (&Tap, f32)> {
        self.taps
            .iter()
            .zip(self.inputs[(c - self.channels.start) * self.taps.len()..].iter().copied())
    }

    /// What the written-out arithmetic comes to, free of the GPU's rounding.
    pub fn exact(&self) -> f64 {
        match &self.op {
            Some(Op::Conv(conv)) => {
                let added =
                    [conv.bias().values()[self.at.c], self.residual.unwrap_or(0.0)].map(f64::from);
                conv.activation.apply(self.sum(self.channels.clone()) + added[0] + added[1])
            }
            _ => self.value.into(),
        }
    }

    /// The part of a convolution's sum that comes from these input channels.
    pub fn sum(&self, channels: Range<usize>) -> f64 {
        let Some(Op::Conv(conv)) = &self.op else { return 0.0 };
        let products = |c| {
            self.patch(c).map(move |(tap, input)| {
                f64::from(input) * f64::from(conv.weight(self.at.c, c, tap))
            })
        };
        channels.flat_map(products).sum()
    }
}
