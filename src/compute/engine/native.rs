//! Runs a native plan. Its result stays in the CPU's memory, where the next one finds it.

use std::sync::Arc;

use rayon::prelude::*;

use super::{Engine, EngineError, Output, Recorder, Value};
use crate::compute::graph::{Node, NodeId};
use crate::compute::native::{Level, Operands, Quad, Rows};
use crate::compute::plan::{NativeBand, NativePlan};
use crate::math::tensor::{Band, Frame};

impl Engine {
    pub(super) fn run_native(
        &mut self,
        recorder: &mut Recorder,
        (id, node): (NodeId, &Node),
        inputs: &[&Arc<Value>],
        plan: &NativePlan,
    ) -> Result<Output, EngineError> {
        let (gpu, precision) = (&*self.gpu, inputs[0].precision());
        if inputs.iter().any(|input| !input.is_on_host()) {
            recorder.flush()?;
        }
        let constants = plan.constants.iter();
        let constants: Vec<_> =
            constants.map(|(tensor, operand)| self.constants.get(gpu, tensor, operand)).collect();

        let (shape, progress) = (node.op.output(), recorder.progress);
        // A result that does not fit fails now, and not after most of it has been computed.
        let rooms = plan.bands.iter().map(|part| gpu.host(part.band.shape(shape), precision));
        let rooms = rooms.collect::<Result<Vec<_>, _>>()?;
        let run_band = |(NativeBand { band, reads }, room): (&NativeBand, _)| {
            let read = inputs.iter().zip(reads);
            let buffers =
                read.clone().flat_map(|(input, reads)| reads.iter().map(|&i| input.buffer(i)));
            let scalars = buffers.chain(&constants).map(|buffer| gpu.scalars(buffer, precision));
            let scalars = scalars.collect::<Result<Vec<_>, _>>()?;
            let mut quads = scalars.iter().map(|scalars| scalars.as_chunks().0);
            let inputs = read.map(|(input, reads)| {
                let stored = input.bands();
                let bands = reads.iter().map(|&i| stored[i].clone()).zip(&mut quads).collect();
                Rows { shape: input.shape(), bands }
            });
            let (inputs, constants): (Vec<_>, Vec<_>) = (inputs.collect(), quads.collect());
            let operands = Operands { inputs: &inputs, constants: &constants };

            let is_stopped = || progress.check().is_err();
            let buffer = gpu.host_buffer(room, precision, |output| {
                let output = (band, output.as_chunks_mut().0);
                plan.layer.run(Level::new(), &operands, output, &is_stopped);
            });
            Ok((band.clone(), buffer?))
        };
        let run = || plan.bands.iter().zip(rooms).map(run_band).collect();
        let parts = recorder.natively(id, node.op.operations(), run)?;
        Ok(Output::new(Value::new(shape, precision, parts)))
    }
}

/// Writes one band of a frame in nc4hw4.
pub(super) fn pack(frame: &Frame, band: &Band, scalars: &mut [f32]) {
    let shape = band.shape(frame.shape());
    let rows = scalars.as_chunks_mut().0.par_chunks_mut(shape.w).with_min_len(64);
    rows.enumerate().for_each(|(i, row): (_, &mut [Quad])| {
        let (plane, y) = (i / shape.h, band.rows.start + i % shape.h);
        match frame {
            Frame::Rgb8(picture) => {
                let pixels = &picture.bytes.as_chunks().0[y * shape.w..];
                for (quad, &[r, g, b]) in row.iter_mut().zip(pixels) {
                    *quad = [r, g, b, 0].map(|byte| f32::from(byte) / 255.0);
                }
            }
            Frame::Values(tensor) => {
                row.fill([0.0; 4]);
                let (n, quad) = (band.images.start + plane / shape.quads(), plane % shape.quads());
                for (lane, c) in (4 * quad..shape.c).take(4).enumerate() {
                    let values = &tensor.plane(n, c)[y * shape.w..];
                    row.iter_mut().zip(values).for_each(|(quad, &value)| quad[lane] = value);
                }
            }
        }
    });
}
