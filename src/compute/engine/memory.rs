use std::sync::Arc;

use super::Flat;
use crate::compute::gpu::{Buffer, Gpu, GpuError};
use crate::compute::kernel::{Operand, Program};
use crate::math::layout::{Axis, Place, Slot};
use crate::math::op::Op;
use crate::math::tensor::{Band, Shape};

/// A layer's operands, exactly as its kernel read and left them.
pub struct Memory {
    /// Of the layer's whole result.
    pub shape: Shape,
    pub bands: Vec<MemoryBand>,
}

pub struct MemoryBand {
    pub band: Band,
    /// The band as a layer of its own: what the kernel was really given.
    pub op: Op,
    pub program: Arc<Program>,
    /// In the order of their roles. An image's buffer holds its texels row by row.
    pub operands: Vec<(Operand, Arc<Buffer>)>,
}

impl MemoryBand {
    /// The `i`th operand's buffer, still on the GPU.
    pub fn flat(&self, i: usize) -> Flat {
        let (operand, buffer) = &self.operands[i];
        Flat::new(buffer.clone(), operand.precision, operand.memory.size())
    }

    /// The flat contents of the `i`th operand.
    pub fn read(&self, gpu: &Gpu, i: usize) -> Result<Vec<f32>, GpuError> {
        let (operand, buffer) = &self.operands[i];
        let mut values = operand.precision.decode(&gpu.download(buffer)?).into_owned();
        values.truncate(operand.memory.size());
        Ok(values)
    }
}

impl Memory {
    /// The kernel's result, flat, with NaN where it wrote nothing. Bands are put where they
    /// would lie had the device been able to hold them as one.
    pub fn read_result(&self, gpu: &Gpu) -> Result<Vec<f32>, GpuError> {
        let last = self.bands[0].operands.len() - 1;
        if let [only] = &self.bands[..] {
            return only.read(gpu, last);
        }
        let Operand { memory, precision, .. } = &self.bands[0].operands[last].0;
        let whole = memory.layout().bind_patches(self.shape, memory.taps(), precision.bytes());
        let whole = whole.expect("the layout held each band");
        let mut flat = vec![f32::NAN; whole.size()];
        for part in &self.bands {
            let (memory, values) = (&part.operands[last].0.memory, part.read(gpu, last)?);
            // What lies below the last digit that bands cut is alike in a band and in the whole.
            let is_cut =
                |place: &&Place| matches!(place.digit.axis, Axis::N | Axis::Y | Axis::Pixel);
            let run = memory.places().iter().rfind(is_cut).map_or(1, |place| place.stride);
            let mut address = 0;
            while address < values.len() {
                match memory.locate(address) {
                    Slot::Element(at) | Slot::Spare(at) if at.n < memory.shape().n => {
                        let start = whole.address(part.band.global(at));
                        flat[start..][..run].copy_from_slice(&values[address..][..run]);
                        address += run;
                    }
                    _ => address += 1,
                }
            }
        }
        Ok(flat)
    }
}
