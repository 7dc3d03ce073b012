use std::sync::Arc;

use serde_json::json;

use super::EngineError;
use crate::gpu::{Batch, Buffer, Gpu, GpuError};
use crate::kernel::{Target, packed};
use crate::layout::Addressing;
use crate::plan::{self, Band, over_elements};
use crate::shader::Shader;
use crate::tensor::{Frame, Index, Precision, Shape, Tensor};

/// A tensor on the GPU, in nc4hw4, with a buffer for each band.
pub struct Value {
    shape: Shape,
    precision: Precision,
    parts: Vec<(Band, Arc<Buffer>)>,
}

impl Value {
    pub(super) fn new(
        shape: Shape,
        precision: Precision,
        parts: Vec<(Band, Arc<Buffer>)>,
    ) -> Arc<Self> {
        Arc::new(Self { shape, precision, parts })
    }

    /// The value is there once `batch` has been submitted.
    pub fn upload(
        gpu: &Gpu,
        batch: &mut Batch,
        frame: &Frame,
        precision: Precision,
        target: &Target,
    ) -> Result<Arc<Self>, EngineError> {
        let mut value = Self { shape: frame.shape(), precision, parts: Vec::new() };
        for band in plan::storage(value.shape, precision, target)? {
            let memory = value.memory(&band);
            let buffer = match frame {
                Frame::Values(tensor) => {
                    let rows = rows_in(&band, value.shape, tensor.values().chunks(value.shape.w));
                    gpu.buffer_with(&precision.encode(&memory.pack_rows(rows)))
                }
                Frame::Rgb8(picture) => {
                    let row = 3 * picture.width;
                    let bytes =
                        gpu.buffer_with(&picture.bytes[band.rows.start * row..band.rows.end * row]);
                    let pixels = gpu.buffer(memory.size() * precision.bytes());
                    let resources = [&bytes, &pixels].map(Into::into);
                    batch.dispatch(&over_elements(
                        value.shader("memory/expand_rgb8.wgsl"),
                        resources,
                        memory.size() / 4,
                    ))?;
                    pixels
                }
            };
            value.parts.push((band, buffer));
        }
        Ok(Arc::new(value))
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    pub fn precision(&self) -> Precision {
        self.precision
    }

    pub fn read(&self, gpu: &Gpu) -> Result<Tensor, GpuError> {
        let mut tensor = Tensor::filled(self.shape, 0.0);
        for (band, buffer) in &self.parts {
            let rows =
                rows_in(band, self.shape, tensor.values_mut().chunks_mut(self.shape.w)).collect();
            self.memory(band).unpack_rows(&self.precision.decode(&gpu.download(buffer)?), rows);
        }
        Ok(tensor)
    }

    /// Reads back just these elements.
    ///
    /// # Panics
    /// If one is outside the tensor.
    pub fn pick(&self, gpu: &Gpu, indices: &[Index]) -> Result<Vec<f32>, GpuError> {
        assert!(
            indices.iter().all(|&at| self.shape.contains(at)),
            "picking outside {}",
            self.shape
        );
        let mut batch = gpu.batch();
        let mut order = Vec::new();
        for (band, buffer) in &self.parts {
            let memory = self.memory(band);
            let here = indices.iter().enumerate().filter_map(|(i, &at)| Some((i, band.local(at)?)));
            let (positions, addresses): (Vec<_>, Vec<_>) =
                here.map(|(i, at)| (i, memory.address(at) as u32)).unzip();
            if !addresses.is_empty() {
                let picked = gpu.buffer(4 * addresses.len());
                let resources = [buffer, &gpu.buffer_with(&addresses), &picked].map(Into::into);
                batch.dispatch(&over_elements(
                    self.shader("memory/pick.wgsl"),
                    resources,
                    addresses.len(),
                ))?;
                batch.download(&picked);
                order.extend(positions);
            }
        }
        let mut values = vec![0.0; indices.len()];
        for (i, value) in
            order.into_iter().zip(bytemuck::pod_collect_to_vec(&batch.run()?.downloads.concat()))
        {
            values[i] = value;
        }
        Ok(values)
    }

    pub(super) fn bands(&self) -> Vec<Band> {
        self.parts.iter().map(|(band, _)| band.clone()).collect()
    }

    pub(super) fn buffer(&self, band: usize) -> &Arc<Buffer> {
        &self.parts[band].1
    }

    /// The bands of one image, top to bottom, each with the number of that image's first plane.
    pub(super) fn image_parts(
        &self,
        n: usize,
    ) -> impl Iterator<Item = (&Band, &Arc<Buffer>, usize)> {
        let parts = self.parts.iter().filter(move |(band, _)| band.images.contains(&n));
        parts
            .map(move |(band, buffer)| (band, buffer, (n - band.images.start) * self.shape.quads()))
    }

    pub(super) fn shader(&self, template: &str) -> Shader {
        Shader::new(template, json!({ "precision": self.precision, "bins": super::BINS }))
    }

    fn memory(&self, band: &Band) -> Addressing {
        packed(band.shape(self.shape), self.precision).expect("a band fits a buffer")
    }
}

/// Those of a tensor's rows, in NCHW order, that lie in `band`.
fn rows_in<Row>(
    band: &Band,
    shape: Shape,
    rows: impl Iterator<Item = Row>,
) -> impl Iterator<Item = Row> {
    let starts = Shape { w: 1, ..shape }.indices();
    rows.zip(starts).filter(|&(_, start)| band.local(start).is_some()).map(|(row, _)| row)
}
