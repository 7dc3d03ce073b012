use std::sync::Arc;

use super::{PlanError, Settings, storage};
use crate::compute::graph::Node;
use crate::compute::kernel::{Operand, Role};
use crate::compute::native::Layer;
use crate::math::op::Op;
use crate::math::tensor::{Band, Tensor};

/// A layer that the CPU computes by itself.
#[derive(Clone, Debug)]
pub struct NativePlan {
    pub layer: Layer,
    pub constants: Vec<(Arc<Tensor>, Operand)>,
    pub bands: Vec<NativeBand>,
}

/// The result is stored in bands, since shaders may go on to read it.
#[derive(Clone, Debug)]
pub struct NativeBand {
    pub band: Band,
    /// For each input, the numbers of the bands that this one reads, where they lie.
    pub reads: Vec<Vec<usize>>,
}

impl NativePlan {
    /// `None` if the node runs on the driver. One that is inspected does, since what is looked at
    /// is its shader's memory and invocations.
    pub(super) fn new(
        node: &Node,
        stored: &[Vec<Band>],
        settings: Settings,
    ) -> Result<Option<Self>, PlanError> {
        let Settings { target, precision, poison, .. } = settings;
        let is_wanted = target.is_native() && node.kernel.is_auto() && !poison;
        let Some(layer) = is_wanted.then(|| Layer::new(&node.op)).flatten() else {
            return Ok(None);
        };
        let mut constants = Vec::new();
        for ((tensor, layout), role) in layer.constants().zip([Role::Weights, Role::Bias]) {
            let memory = layout.bind(tensor.shape(), precision.bytes())?;
            constants.push((tensor.clone(), Operand { role, memory, precision, image: None }));
        }
        let bands = storage(node.op.output(), precision, target)?;
        let bands = bands.into_iter().map(|band| NativeBand::new(&node.op, band, stored)).collect();
        Ok(Some(Self { layer, constants, bands }))
    }
}

impl NativeBand {
    fn new(op: &Op, band: Band, stored: &[Vec<Band>]) -> Self {
        let (_, reaches) = op.band(band.images.clone(), band.rows.clone());
        let reads = reaches.iter().zip(stored).zip(op.inputs()).map(|((reach, stored), input)| {
            let rows =
                reach.rows.clone().filter_map(|y| op.geometry().pad_mode().source(y, input.h));
            let is_read = |held: &Band| {
                held.images.clone().any(|n| reach.images.contains(&n))
                    && rows.clone().any(|y| held.rows.contains(&y))
            };
            (0..stored.len()).filter(|&i| is_read(&stored[i])).collect()
        });
        Self { band, reads: reads.collect() }
    }
}
