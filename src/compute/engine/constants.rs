use std::collections::HashSet;
use std::sync::Arc;

use crate::compute::gpu::{Buffer, Gpu};
use crate::compute::graph::Graph;
use crate::compute::kernel::Operand;
use crate::math::tensor::Tensor;

/// Weights and biases, packed and uploaded once for each layout.
#[derive(Default)]
pub(super) struct Constants {
    entries: Vec<(Arc<Tensor>, Operand, Arc<Buffer>)>,
}

impl Constants {
    pub(super) fn get(
        &mut self,
        gpu: &Gpu,
        tensor: &Arc<Tensor>,
        operand: &Operand,
    ) -> Arc<Buffer> {
        if let Some((kept, _, buffer)) =
            self.entries.iter_mut().find(|(t, o, _)| o == operand && t == tensor)
        {
            // From now on it is found by its address, with no need to compare values.
            kept.clone_from(tensor);
            return buffer.clone();
        }
        let packed = operand.memory.pack(tensor);
        let buffer = match gpu.target.is_native() {
            true => gpu.host_constant(packed, operand.precision),
            false => gpu.buffer_with(&operand.precision.encode(&packed)),
        };
        self.entries.push((tensor.clone(), operand.clone(), buffer.clone()));
        buffer
    }

    pub(super) fn forget_unused(&mut self, graph: &Graph, spared: &[Arc<Tensor>]) {
        let used = graph.nodes().flat_map(|(_, node)| node.op.constants());
        let used: Vec<_> = used.chain(spared).collect();
        let addresses: HashSet<_> = used.iter().map(|tensor| Arc::as_ptr(tensor)).collect();
        self.entries.retain(|(tensor, ..)| {
            addresses.contains(&Arc::as_ptr(tensor)) || used.contains(&tensor)
        });
    }
}
