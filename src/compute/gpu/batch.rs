use std::sync::{Arc, mpsc};
use std::time::Duration;

use super::download::Mapped;
use super::in_flight::{Reading, Timestamps};
use super::{Buffer, Finished, Gpu, GpuError, InFlight, Later, Resource, Submitted};
use crate::compute::kernel::{Binding, Pass};
use crate::compute::plan::ByteRun;
use crate::compute::shader::CUT_SHORT_FLAG;

/// A busy window may never leave the queue empty, so a clocked run waits only this many times.
const MOST_WAITS_FOR_OTHERS: usize = 3;

/// GPU work that is submitted together.
pub struct Batch<'gpu> {
    gpu: &'gpu Gpu,
    encoder: wgpu::CommandEncoder,
    /// The compute passes in the encoder.
    passes: u32,
    /// The dispatch that ends each of them.
    tally: Option<Bound>,
    /// Dispatches that will share the next pass. A pass costs more than most of them do.
    queued: Vec<Bound>,
    /// Kept from the pool until the work that uses them is in the queue.
    held: Vec<Arc<Buffer>>,
    timestamps: Option<Timestamps>,
    times: Vec<Duration>,
    cut_short_flag: Option<Arc<Buffer>>,
    downloads: Vec<Arc<Buffer>>,
}

#[derive(Clone)]
struct Bound {
    name: String,
    pipeline: wgpu::ComputePipeline,
    group: wgpu::BindGroup,
    workgroups: [u32; 3],
}

impl<'gpu> Batch<'gpu> {
    pub(super) fn new(gpu: &'gpu Gpu) -> Self {
        Self {
            gpu,
            encoder: new_encoder(gpu),
            passes: 0,
            tally: None,
            queued: Vec::new(),
            held: Vec::new(),
            timestamps: None,
            times: Vec::new(),
            cut_short_flag: None,
            downloads: Vec::new(),
        }
    }

    pub fn gpu(&self) -> &'gpu Gpu {
        self.gpu
    }

    /// A buffer of zeros. No queued dispatch can be using it, so their pass need not end.
    pub fn zeros(&mut self, bytes: usize) -> Arc<Buffer> {
        let buffer = self.gpu.buffer(bytes);
        self.encoder.clear_buffer(buffer.raw(), 0, Some(bytes as u64));
        self.held.push(buffer.clone());
        buffer
    }

    pub fn clear(&mut self, buffer: &Arc<Buffer>) {
        self.encoder().clear_buffer(buffer.raw(), 0, Some(buffer.bytes() as u64));
        self.held.push(buffer.clone());
    }

    pub fn copy(&mut self, from: &Arc<Buffer>, to: &Arc<Buffer>, runs: &[ByteRun]) {
        for run in runs {
            let [source, target, len] = [run.from, run.to, run.len].map(|bytes| bytes as u64);
            self.encoder().copy_buffer_to_buffer(from.raw(), source, to.raw(), target, len);
        }
        self.held.extend([from.clone(), to.clone()]);
    }

    /// Between an image and a buffer whose rows lie `pitch` bytes apart.
    ///
    /// # Panics
    /// Unless one is an image and the other a buffer.
    pub(crate) fn copy_image(&mut self, from: &Resource, to: &Resource, pitch: usize) {
        let (image, buffer) = match (from, to) {
            (Resource::Image(view), other) | (other, Resource::Image(view)) => {
                (view.texture(), other.buffer())
            }
            _ => panic!("neither is an image"),
        };
        let (bytes_per_row, rows_per_image) = (Some(pitch as u32), Some(image.height()));
        let layout = wgpu::TexelCopyBufferLayout { offset: 0, bytes_per_row, rows_per_image };
        let rows = wgpu::TexelCopyBufferInfo { buffer: buffer.raw(), layout };
        if let Resource::Image(_) = from {
            self.encoder().copy_texture_to_buffer(image.as_image_copy(), rows, image.size());
        } else {
            self.encoder().copy_buffer_to_texture(rows, image.as_image_copy(), image.size());
        }
        self.held.push(buffer.clone());
    }

    pub fn dispatch(&mut self, pass: &Pass<Resource>) -> Result<(), GpuError> {
        self.bind_tally()?;
        let bound = self.bind(pass)?;
        self.queued.push(bound);
        Ok(())
    }

    /// Runs `passes` in turn, `repeats` times over, and times that.
    pub fn timed(&mut self, passes: &[Pass<Resource>], repeats: usize) -> Result<(), GpuError> {
        if self.timestamps.as_ref().is_some_and(|it| it.used == wgpu::QUERY_SET_MAX_QUERIES) {
            let rest =
                Self { downloads: std::mem::take(&mut self.downloads), ..Self::new(self.gpu) };
            self.times = std::mem::replace(self, rest).run()?.times;
        }
        self.bind_tally()?;
        self.end_pass();
        let bound = passes.iter().map(|pass| self.bind(pass)).collect::<Result<Vec<_>, _>>()?;
        if !self.gpu.has_timestamps() {
            return self.clocked(&bound, repeats);
        }
        let fresh = || Timestamps { set: self.gpu.pool.query_set(), used: 0 };
        let Timestamps { set, used } = self.timestamps.take().unwrap_or_else(fresh);
        let writes = wgpu::ComputePassTimestampWrites {
            query_set: &set,
            beginning_of_pass_write_index: Some(used),
            end_of_pass_write_index: Some(used + 1),
        };
        self.record(&bound, repeats, Some(writes));
        self.timestamps = Some(Timestamps { set, used: used + 2 });
        Ok(())
    }

    /// Reads `buffer` back as it is at the end of the batch.
    pub fn download(&mut self, buffer: &Arc<Buffer>) {
        self.downloads.push(buffer.clone());
    }

    /// The same, as a list of `T`.
    pub fn read<T: bytemuck::Pod>(&mut self, buffer: &Arc<Buffer>) -> Later<Vec<T>> {
        let number = self.downloads.len();
        self.download(buffer);
        Later::new(move |finished| bytemuck::pod_collect_to_vec(&finished.downloads[number]))
    }

    /// For work that is not a pass over storage buffers, such as drawing.
    pub fn encoder(&mut self) -> &mut wgpu::CommandEncoder {
        self.end_pass();
        &mut self.encoder
    }

    /// Queues the work and does not wait for it. If the GPU drops it, the next batch that is run fails.
    pub fn submit(mut self) -> Result<(), GpuError> {
        self.end_passes()?;
        self.submit_recorded().map(drop)
    }

    /// Queues the work, waits for it, and makes sure that it ran whole.
    pub fn run(self) -> Result<Finished, GpuError> {
        let gpu = self.gpu;
        self.start()?.wait(gpu)
    }

    /// Queues the work and its read-backs, to be waited for later.
    pub fn start(mut self) -> Result<InFlight, GpuError> {
        self.end_passes()?;
        let mut buffers = std::mem::take(&mut self.downloads);
        buffers.extend(self.cut_short_flag.clone());
        let ready = self.timestamps.as_ref().filter(|_| !self.gpu.resolves_timestamps_late());
        buffers.extend(ready.map(|timestamps| timestamps.resolve(self.gpu, &mut self.encoder)));
        buffers.push(self.gpu.tally.buffer.clone());
        Ok(InFlight {
            reading: self.submit_reading(&buffers)?,
            has_cut_short_flag: self.cut_short_flag.is_some(),
            timestamps: self.timestamps,
            times: self.times,
        })
    }

    /// Times `passes` by the CPU's clock, on a device with no timestamps.
    fn clocked(&mut self, passes: &[Bound], repeats: usize) -> Result<(), GpuError> {
        // lavapipe compiles a pipeline at its first dispatch, even an empty one.
        let empty: Vec<_> =
            passes.iter().map(|pass| Bound { workgroups: [0; 3], ..pass.clone() }).collect();
        self.record(&empty, 1, None);
        self.run_recorded()?;
        self.record(passes, repeats, None);
        // What other threads queued meanwhile, and its compiling, would run first and be timed too.
        for _ in 0..MOST_WAITS_FOR_OTHERS {
            if self.gpu.wait(None)?.is_queue_empty() {
                break;
            }
        }
        let submitted = self.run_recorded()?;
        self.times.push(submitted.at.elapsed());
        Ok(())
    }

    fn submit_reading(&mut self, buffers: &[Arc<Buffer>]) -> Result<Reading, GpuError> {
        let (sender, mapped) = mpsc::channel();
        let mut copies = Vec::new();
        for buffer in buffers {
            let copy = self.gpu.pool.read_back(buffer.bytes());
            let bytes = buffer.bytes() as u64;
            self.encoder.copy_buffer_to_buffer(buffer.raw(), 0, copy.raw(), 0, bytes);
            let sender = sender.clone();
            let report = move |result| drop(sender.send(result));
            self.encoder.map_buffer_on_submit(copy.raw(), wgpu::MapMode::Read, ..bytes, report);
            copies.push(copy);
        }
        let submitted = self.submit_recorded()?;
        Ok(Reading { submitted, copies: copies.into_iter().map(Mapped).collect(), mapped })
    }

    fn end_pass(&mut self) {
        let queued = std::mem::take(&mut self.queued);
        if !queued.is_empty() {
            self.record(&queued, 1, None);
        }
    }

    /// Leaves at least one: a submission that left the tally as it was could be dropped unnoticed.
    fn end_passes(&mut self) -> Result<(), GpuError> {
        self.bind_tally()?;
        self.end_pass();
        if self.passes == 0 {
            self.record(&[], 1, None);
        }
        Ok(())
    }

    fn submit_recorded(&mut self) -> Result<Submitted, GpuError> {
        let encoder = std::mem::replace(&mut self.encoder, new_encoder(self.gpu));
        self.gpu.submit(encoder, std::mem::take(&mut self.passes))
    }

    fn run_recorded(&mut self) -> Result<Submitted, GpuError> {
        let submitted = self.submit_recorded()?;
        self.gpu.wait(Some(&submitted)).map(|_| submitted)
    }

    fn bind_tally(&mut self) -> Result<(), GpuError> {
        if self.tally.is_none() {
            self.tally = Some(self.bind(&self.gpu.tally.pass)?);
        }
        Ok(())
    }

    fn bind(&mut self, pass: &Pass<Resource>) -> Result<Bound, GpuError> {
        let gpu = self.gpu;
        let pipeline = gpu.pipelines.get(&pass.shader)?;
        let resource = |number: u32| match &pass.bindings[number as usize] {
            Binding::Uniform(bytes) => Resource::Buffer(gpu.constant(bytes)),
            Binding::Resource(resource) => resource.clone(),
            Binding::Sampler(border) => Resource::Sampler(gpu.sampler(*border)),
        };
        let mut resources: Vec<_> =
            pipeline.bindings.iter().map(|&number| (number, resource(number))).collect();
        if let Some(number) = pipeline.cut_short_flag {
            let flag = self.cut_short_flag.get_or_insert_with(|| gpu.buffer_with(&CUT_SHORT_FLAG));
            resources.push((number, Resource::Buffer(flag.clone())));
        }
        let entries = resources.iter().map(|(binding, resource)| {
            let resource = match resource {
                Resource::Image(view) => wgpu::BindingResource::TextureView(view),
                Resource::Sampler(sampler) => wgpu::BindingResource::Sampler(sampler),
                Resource::Buffer(buffer) => {
                    self.held.push(buffer.clone());
                    let size = wgpu::BufferSize::new(buffer.bytes() as u64);
                    wgpu::BindingResource::Buffer(wgpu::BufferBinding {
                        buffer: buffer.raw(),
                        offset: 0,
                        size,
                    })
                }
            };
            wgpu::BindGroupEntry { binding: *binding, resource }
        });
        let entries: Vec<_> = entries.collect();
        let name = pass.shader.name();
        let descriptor = wgpu::BindGroupDescriptor {
            label: Some(name),
            layout: &pipeline.layout,
            entries: &entries,
        };
        Ok(Bound {
            name: name.to_owned(),
            group: gpu.device.create_bind_group(&descriptor),
            pipeline: pipeline.raw.clone(),
            workgroups: pass.workgroups.map(|count| count as u32),
        })
    }

    /// One compute pass, which ends by adding to the tally.
    fn record(
        &mut self,
        passes: &[Bound],
        repeats: usize,
        timestamp_writes: Option<wgpu::ComputePassTimestampWrites>,
    ) {
        let tally = self.tally.as_ref().expect("it is bound before any pass");
        let label = Some(&*passes.first().unwrap_or(tally).name);
        let mut recorder = self
            .encoder
            .begin_compute_pass(&wgpu::ComputePassDescriptor { label, timestamp_writes });
        for pass in (0..repeats).flat_map(|_| passes).chain([tally]) {
            let [x, y, z] = pass.workgroups;
            recorder.set_pipeline(&pass.pipeline);
            recorder.set_bind_group(0, &pass.group, &[]);
            recorder.dispatch_workgroups(x, y, z);
        }
        self.passes += 1;
    }
}

fn new_encoder(gpu: &Gpu) -> wgpu::CommandEncoder {
    gpu.device.create_command_encoder(&wgpu::CommandEncoderDescriptor { label: Some("batch") })
}
