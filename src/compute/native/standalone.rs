//! An operation on tensors in the CPU's memory, with no device and no engine.

use super::{Layer, Level, Operands, Rows};
use crate::math::layout::{Addressing, Layout};
use crate::math::op::Op;
use crate::math::reference;
use crate::math::tensor::{Band, Shape, Tensor};

/// Its constants are packed once, for any number of runs.
pub struct Standalone {
    op: Op,
    /// The reference does what the native kernel does not.
    native: Option<(Layer, Vec<Vec<f32>>)>,
}

impl Standalone {
    pub fn new(op: Op) -> Self {
        let native = Layer::new(&op).map(|layer| {
            let pack = |(tensor, layout): (&std::sync::Arc<Tensor>, Layout)| {
                bound(&layout, tensor.shape()).pack(tensor)
            };
            let constants = layer.constants().map(pack).collect();
            (layer, constants)
        });
        Self { op, native }
    }

    pub fn op(&self) -> &Op {
        &self.op
    }

    pub fn run(&self, inputs: &[&Tensor]) -> Tensor {
        let Some((layer, constants)) = &self.native else {
            return reference::node(&self.op, inputs);
        };
        let quads = Layout::known("nc4hw4");
        let packed: Vec<_> = inputs.iter().map(|it| bound(&quads, it.shape()).pack(it)).collect();
        let rows = inputs.iter().zip(&packed);
        let rows: Vec<_> =
            rows.map(|(it, data)| Rows::whole(it.shape(), data.as_chunks().0)).collect();
        let constants: Vec<_> = constants.iter().map(|data| data.as_chunks().0).collect();

        let (memory, band) = (bound(&quads, self.op.output()), Band::whole(self.op.output()));
        let mut output = vec![0.0; memory.size()];
        let operands = Operands { inputs: &rows, constants: &constants };
        layer.run(Level::new(), &operands, (&band, output.as_chunks_mut().0), &|| false);
        memory.unpack(&output)
    }
}

fn bound(layout: &Layout, shape: Shape) -> Addressing {
    layout.bind(shape, size_of::<f32>()).expect("a tensor that is in memory can be packed")
}
