//! A GPU buffer as plain scalars, whatever its layout.

use std::sync::{Arc, Weak};

use serde_json::json;

use super::{EngineError, Value};
use crate::compute::gpu::{Buffer, Gpu, GpuError};
use crate::compute::kernel::{Binding, Pass, packed};
use crate::compute::plan::{self, ByteRun, PlanError, over_elements, within};
use crate::compute::shader::Shader;
use crate::math::layout::{Addressing, Sampling};
use crate::math::tensor::{Band, Index, Precision, Shape};

/// Clones are cheap.
#[derive(Clone)]
pub struct Flat {
    buffer: Arc<Buffer>,
    precision: Precision,
    size: usize,
}

/// Tells one [`Flat`] from another, without keeping it alive.
#[derive(Clone)]
pub struct FlatId(Weak<Buffer>);

impl PartialEq for FlatId {
    fn eq(&self, other: &Self) -> bool {
        self.0.ptr_eq(&other.0)
    }
}

impl Flat {
    pub(super) fn new(buffer: Arc<Buffer>, precision: Precision, size: usize) -> Self {
        Self { buffer, precision, size }
    }

    pub fn upload(gpu: &Gpu, values: &[f32]) -> Result<Self, PlanError> {
        within("a buffer's size in bytes", size_of_val(values), gpu.target.max_binding)?;
        Ok(Self::new(gpu.buffer_with(values), Precision::F32, values.len()))
    }

    pub fn id(&self) -> FlatId {
        FlatId(Arc::downgrade(&self.buffer))
    }

    /// In scalars.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Reads back just these scalars.
    pub fn pick(&self, gpu: &Gpu, addresses: &[usize]) -> Result<Vec<f32>, GpuError> {
        assert!(addresses.iter().all(|&address| address < self.size));
        let indices: Vec<_> = addresses.iter().map(|i| Index::new(0, i % 4, 0, i / 4)).collect();
        self.as_value(Shape::new(1, 4, 1, self.size.div_ceil(4))).pick(gpu, &indices)
    }

    /// A map with one pixel for each sample, from at most `reach` cells a side of its block.
    /// Queues the work and does not wait for it.
    pub fn sampled(
        &self,
        gpu: &Gpu,
        sampling: &Sampling,
        reach: usize,
    ) -> Result<Arc<Value>, GpuError> {
        let Sampling { folding, first, block, samples: samples @ [width, height] } = *sampling;
        // An odd step visits every lane.
        let skip = block.map(|cells| cells.div_ceil(reach) | 1);
        let page = [[folding.width, folding.pitch()], [folding.rows, folding.len.min(self.size)]];
        let words = [first, block, skip, samples, page[0], page[1]];
        let result = Self::new(gpu.buffer(16 * width * height), Precision::F32, 4 * width * height);
        let mut batch = gpu.batch();
        batch.dispatch(&Pass {
            shader: self.shader("memory/sample.wgsl"),
            bindings: vec![
                Binding::uniform(&words.map(|pair| pair.map(|word| word as u32))),
                (&self.buffer).into(),
                (&result.buffer).into(),
            ],
            workgroups: [width.div_ceil(16), height.div_ceil(4), 1],
        })?;
        batch.submit()?;
        Ok(result.as_value(Shape::new(1, 1, height, width)))
    }

    /// The tensor that these scalars are under `memory`. What it places past their end is never
    /// written. Queues the work and does not wait for it.
    pub fn unpack(&self, gpu: &Gpu, memory: &Addressing) -> Result<Arc<Value>, EngineError> {
        let (shape, bytes) = (memory.shape(), self.precision.bytes());
        let quads = packed(shape, self.precision).map_err(PlanError::from)?;
        let most = memory.size().max(quads.size()) * bytes;
        within("the tensor's size in bytes", most, gpu.target.max_binding)?;

        let (mut batch, mut source) = (gpu.batch(), self.buffer.clone());
        if memory.size() > self.size {
            source = gpu.buffer((memory.size() * bytes).next_multiple_of(4));
            let poison = self.shader("memory/poison.wgsl");
            batch.dispatch(&over_elements(poison, [(&source).into()], source.bytes() / 4))?;
            let len = (self.size * bytes).next_multiple_of(4);
            batch.copy(&self.buffer, &source, &[ByteRun { from: 0, to: 0, len }]);
        }
        let result = Self::new(gpu.buffer(quads.size() * bytes), self.precision, quads.size());
        let [to, from] = [&result.buffer, &source].map(Into::into);
        let pass = plan::repack(memory, self.precision, to, from, true)?;
        for count in pass.workgroups {
            within("a dispatch's number of workgroups", count, gpu.target.max_workgroups)?;
        }
        batch.dispatch(&pass)?;
        batch.submit()?;
        Ok(result.as_value(shape))
    }

    fn as_value(&self, shape: Shape) -> Arc<Value> {
        Value::new(shape, self.precision, vec![(Band::whole(shape), self.buffer.clone())])
    }

    fn shader(&self, template: &str) -> Shader {
        Shader::new(template, json!({ "precision": self.precision }))
    }
}
