//! The weights of a convolution's gradient: its own, with inputs and outputs exchanged.

use std::sync::Arc;

use rayon::prelude::*;

use crate::compute::graph::Graph;
use crate::math::conv::Conv;
use crate::math::tensor::{Shape, Tensor};

/// Keeps them, so that the next gradient of the same layers neither makes nor uploads them again.
#[derive(Default)]
pub struct Transposed {
    entries: Vec<Entry>,
}

struct Entry {
    source: Arc<Tensor>,
    groups: usize,
    arrangement: Arrangement,
    weights: Arc<Tensor>,
}

/// Each input channel of the convolution gets `phases` filters of `size`.
#[derive(PartialEq)]
pub(super) struct Arrangement {
    pub phases: usize,
    pub size: [usize; 2],
    /// For each tap of the convolution: the phase that it goes to, and its tap there.
    pub places: Vec<(usize, usize)>,
}

impl Arrangement {
    /// Every tap stays where it is.
    pub(super) fn unchanged(conv: &Conv) -> Self {
        let Shape { h, w, .. } = conv.weights().shape();
        Self { phases: 1, size: [h, w], places: (0..h * w).map(|tap| (0, tap)).collect() }
    }
}

impl Transposed {
    pub(super) fn of(&mut self, conv: &Conv, arrangement: Arrangement) -> Arc<Tensor> {
        let (source, groups) = (conv.weights(), conv.groups());
        let is_same = |entry: &&mut Entry| {
            entry.groups == groups && entry.source == *source && entry.arrangement == arrangement
        };
        if let Some(entry) = self.entries.iter_mut().find(is_same) {
            // From now on it is found by its address, with no need to compare values.
            entry.source.clone_from(source);
            return entry.weights.clone();
        }
        let weights = Arc::new(transposed(source, groups, &arrangement));
        let source = source.clone();
        self.entries.push_mut(Entry { source, groups, arrangement, weights }).weights.clone()
    }

    pub(crate) fn weights(&self) -> impl Iterator<Item = &Arc<Tensor>> {
        self.entries.iter().map(|entry| &entry.weights)
    }

    pub(crate) fn forget_unused(&mut self, graph: &Graph) {
        let used: Vec<_> = graph.nodes().flat_map(|(_, node)| node.op.constants()).collect();
        self.entries.retain(|entry| used.contains(&&entry.source));
    }
}

fn transposed(weights: &Tensor, groups: usize, arrangement: &Arrangement) -> Tensor {
    let Arrangement { phases, size: [h, w], places } = arrangement;
    let (inputs, outputs) = (weights.shape().c, weights.shape().n / groups);
    let mut result = Tensor::filled(Shape::new(groups * inputs * phases, outputs, *h, *w), 0.0);
    let channels = result.values_mut().par_chunks_mut(phases * outputs * h * w);
    channels.enumerate().for_each(|(c, filters)| {
        let (first, slice) = (c / inputs * outputs, c % inputs);
        for o in 0..outputs {
            for (&weight, (phase, tap)) in weights.plane(first + o, slice).iter().zip(places) {
                filters[(phase * outputs + o) * h * w + tap] = weight;
            }
        }
    });
    result
}
