use std::sync::Arc;

use serde_json::json;

use super::EngineError;
use super::native;
use super::pieces::Piece;
use crate::compute::gpu::{Batch, Buffer, Gpu, GpuError, Later};
use crate::compute::kernel::{Target, packed};
use crate::compute::plan::{self, ByteRun, over_elements};
use crate::compute::shader::Shader;
use crate::math::layout::Addressing;
use crate::math::tensor::{Band, Frame, Index, Precision, Rgb8, Shape, Tensor};

/// The scalars that move in one go: enough to hide the round trip, and few enough to stay in cache.
const PIECE: usize = 1 << 21;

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
            let memory = value.memory(band.shape(value.shape));
            let buffer = match frame {
                _ if target.is_native() => {
                    let room = gpu.host(band.shape(value.shape), precision)?;
                    gpu.host_buffer(room, precision, |scalars| native::pack(frame, &band, scalars))?
                }
                Frame::Values(tensor) => {
                    let buffer = gpu.buffer(memory.size() * precision.bytes());
                    value.fill(gpu, (&band, &buffer), tensor)?;
                    buffer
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

    /// Frames of one shape, as one batch.
    pub(super) fn upload_all(
        gpu: &Gpu,
        batch: &mut Batch,
        frames: &[Frame],
        precision: Precision,
        target: &Target,
    ) -> Result<Arc<Self>, EngineError> {
        let one = frames[0].shape();
        let shape = Shape { n: one.n * frames.len(), ..one };
        let mut upload = |frame: &Frame| Self::upload(gpu, batch, frame, precision, target);
        let pictures = frames.iter().map(|frame| match frame {
            Frame::Rgb8(picture) => Some(&picture.bytes[..]),
            Frame::Values(_) => None,
        });
        match (pictures.collect::<Option<Vec<_>>>(), &plan::storage(shape, precision, target)?[..])
        {
            _ if frames.len() == 1 => upload(&frames[0]),
            // Pictures of one quad lie in memory just as one tall picture does.
            (Some(pictures), [band]) => {
                let tall = Rgb8 { width: one.w, height: shape.n * one.h, bytes: pictures.concat() };
                let buffer = upload(&tall.into())?.buffer(0).clone();
                Ok(Self::new(shape, precision, vec![(band.clone(), buffer)]))
            }
            _ => {
                let mut values = Vec::with_capacity(shape.count());
                frames.iter().for_each(|frame| values.extend(frame.to_tensor().values()));
                upload(&Tensor::new(shape, values).into())
            }
        }
    }

    fn fill(
        &self,
        gpu: &Gpu,
        (band, buffer): (&Band, &Buffer),
        tensor: &Tensor,
    ) -> Result<(), GpuError> {
        for piece in Piece::all(band, self.shape, PIECE) {
            if piece.offset > 0 {
                // The queue keeps its copy of the last piece until it has run.
                gpu.batch().run()?;
            }
            let planes = piece.planes(self.shape).map(|plane| &tensor.values()[plane]);
            let rows = planes.flat_map(|plane| plane.chunks(self.shape.w));
            let (values, start) =
                (self.memory(piece.shape).pack_rows(rows), piece.offset * self.precision.bytes());
            gpu.queue.write_buffer(buffer.raw(), start as u64, &self.precision.encode(&values));
        }
        Ok(())
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    pub fn precision(&self) -> Precision {
        self.precision
    }

    pub fn read(&self, gpu: &Gpu) -> Result<Tensor, GpuError> {
        let mut tensor = Tensor::filled(self.shape, 0.0);
        self.read_runs(gpu, |start, run| {
            tensor.values_mut()[start..][..run.len()].copy_from_slice(run);
            Ok::<_, GpuError>(())
        })?;
        Ok(tensor)
    }

    /// Reads it back with `batch`, which saves a wait. `None` if it is large, or in the CPU's memory.
    pub fn read_later(&self, batch: &mut Batch) -> Option<Later<Tensor>> {
        let [(_, buffer)] = &self.parts[..] else { return None };
        let (memory, precision) = (self.memory(self.shape), self.precision);
        (memory.size() <= PIECE && buffer.host().is_none()).then(|| {
            let len = memory.size() * precision.bytes();
            batch
                .read::<u8>(buffer)
                .map(move |bytes| memory.unpack(&precision.decode(&bytes[..len])))
        })
    }

    /// Hands over all the values, as runs in no fixed order, each with its start in NCHW order.
    pub fn read_runs<E: From<GpuError>>(
        &self,
        gpu: &Gpu,
        mut take: impl FnMut(usize, &[f32]) -> Result<(), E>,
    ) -> Result<(), E> {
        for (band, buffer) in &self.parts {
            for piece in Piece::all(band, self.shape, PIECE) {
                let memory = self.memory(piece.shape);
                let [from, len] =
                    [piece.offset, memory.size()].map(|scalars| scalars * self.precision.bytes());
                let unpack = |bytes: &[u8]| memory.unpack(&self.precision.decode(bytes));
                let values = if let Some(host) = buffer.host() {
                    unpack(&host.bytes()[from..][..len])
                } else {
                    let (copy, mut batch) = (gpu.buffer(len), gpu.batch());
                    batch.copy(buffer, &copy, &[ByteRun { from, to: 0, len }]);
                    batch.download(&copy);
                    unpack(&batch.run()?.downloads[0])
                };
                let mut runs =
                    piece.planes(self.shape).zip(values.values().chunks(piece.shape.area()));
                runs.try_for_each(|(plane, run)| take(plane.start, run))?;
            }
        }
        Ok(())
    }

    /// The GPU's buffer that holds all of it, if there is one.
    pub(super) fn only_buffer(&self) -> Option<&Arc<Buffer>> {
        match &self.parts[..] {
            [(_, buffer)] if buffer.host().is_none() => Some(buffer),
            _ => None,
        }
    }

    /// From the bytes of [`Self::only_buffer`].
    pub(super) fn unpack(&self, bytes: &[u8]) -> Tensor {
        self.memory(self.shape).unpack(&self.precision.decode(bytes))
    }

    /// Reads back just these elements.
    ///
    /// # Panics
    /// If one is outside the tensor.
    pub fn pick(&self, gpu: &Gpu, indices: &[Index]) -> Result<Vec<f32>, GpuError> {
        gpu.answer(|batch| self.pick_later(batch, indices))
    }

    pub fn pick_later(
        &self,
        batch: &mut Batch,
        indices: &[Index],
    ) -> Result<Later<Vec<f32>>, GpuError> {
        assert!(
            indices.iter().all(|&at| self.shape.contains(at)),
            "picking outside {}",
            self.shape
        );
        let (gpu, mut parts) = (batch.gpu(), Vec::new());
        let mut values = vec![0.0; indices.len()];
        for (band, buffer) in &self.parts {
            let memory = self.memory(band.shape(self.shape));
            let here = indices.iter().enumerate().filter_map(|(i, &at)| Some((i, band.local(at)?)));
            let (positions, addresses): (Vec<_>, Vec<_>) =
                here.map(|(i, at)| (i, memory.address(at) as u32)).unzip();
            if let Some(host) = buffer.host() {
                let size = self.precision.bytes();
                for (i, address) in positions.into_iter().zip(addresses) {
                    let bytes = &host.bytes()[address as usize * size..][..size];
                    values[i] = self.precision.decode(bytes)[0];
                }
            } else if !addresses.is_empty() {
                let picked = gpu.buffer(4 * addresses.len());
                let resources = [buffer, &gpu.buffer_with(&addresses), &picked].map(Into::into);
                batch.dispatch(&over_elements(
                    self.shader("memory/pick.wgsl"),
                    resources,
                    addresses.len(),
                ))?;
                parts.push((positions, batch.read::<f32>(&picked)));
            }
        }
        Ok(Later::new(move |finished| {
            for (positions, picked) in parts {
                for (i, value) in positions.into_iter().zip(picked.get(finished)) {
                    values[i] = value;
                }
            }
            values
        }))
    }

    pub(super) fn bytes(&self) -> usize {
        self.parts.iter().map(|(_, buffer)| buffer.bytes()).sum()
    }

    pub(super) fn bands(&self) -> Vec<Band> {
        self.parts.iter().map(|(band, _)| band.clone()).collect()
    }

    pub(super) fn is_on_host(&self) -> bool {
        self.parts.iter().all(|(_, buffer)| buffer.host().is_some())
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
        Shader::new(template, json!({ "precision": self.precision }))
    }

    /// Of a band or a piece.
    fn memory(&self, shape: Shape) -> Addressing {
        packed(shape, self.precision).expect("a band fits a buffer")
    }
}
