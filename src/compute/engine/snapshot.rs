use std::sync::Arc;
use std::time::Duration;

use super::{Memory, Value};
use crate::compute::gpu::{Gpu, GpuError};
use crate::compute::graph::{Graph, Node, NodeId};
use crate::compute::shader::Shader;
use crate::math::tensor::{Frame, Tensor};

/// The finished results of one graph on one frame. Views draw only this. Clones are cheap.
#[derive(Clone)]
pub struct Snapshot {
    pub graph: Arc<Graph>,
    pub frame: Frame,
    /// Indexed by [`NodeId`].
    pub outputs: Vec<Output>,
}

#[derive(Clone)]
pub struct Output {
    pub value: Arc<Value>,
    /// The kernel's own time, without moving operands between layouts or bands.
    pub time: Option<Duration>,
    /// Present for the job's inspected node.
    pub memory: Option<Arc<Memory>>,
    /// Specialised shaders that would be faster, once something has compiled them.
    pub awaited: Vec<Shader>,
}

impl Output {
    pub(super) fn new(value: Arc<Value>) -> Self {
        Self { value, time: None, memory: None, awaited: Vec::new() }
    }
}

impl Snapshot {
    /// As exactly as we have it: the input has not been rounded to the graph's precision.
    pub fn read(&self, gpu: &Gpu, id: NodeId) -> Result<Arc<Tensor>, GpuError> {
        match id {
            NodeId::INPUT => Ok(self.frame.to_tensor()),
            _ => Ok(Arc::new(self.value(id).read(gpu)?)),
        }
    }

    pub fn value(&self, id: NodeId) -> &Arc<Value> {
        &self.outputs[id.0].value
    }

    /// The output of the graph's last node.
    pub fn result(&self) -> &Output {
        &self.outputs[self.graph.last().0]
    }

    pub fn awaited(&self) -> Vec<Shader> {
        self.outputs.iter().flat_map(|output| output.awaited.clone()).collect()
    }

    /// The output of the same work on the very same inputs.
    pub(super) fn find(&self, wanted: &Node, inputs: &[&Arc<Value>]) -> Option<&Output> {
        let (id, _) = self.graph.nodes().find(|(_, node)| {
            let own = node.inputs.iter().map(|&id| Arc::as_ptr(self.value(id)));
            own.eq(inputs.iter().map(|input| Arc::as_ptr(input)))
                && (&node.kernel, &node.op) == (&wanted.kernel, &wanted.op)
        })?;
        Some(&self.outputs[id.0])
    }
}
