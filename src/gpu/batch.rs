use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use super::{Buffer, Download, Gpu, GpuError};
use crate::kernel::{Binding, Pass};
use crate::plan::Run;

#[derive(Clone)]
pub enum Resource {
    Buffer(Arc<Buffer>),
    Image(wgpu::TextureView),
    Sampler(wgpu::Sampler),
}

/// GPU work that is submitted together.
pub struct Batch<'gpu> {
    gpu: &'gpu Gpu,
    encoder: wgpu::CommandEncoder,
    /// Kept from the pool until the work that uses them is in the queue.
    held: Vec<Arc<Buffer>>,
    timers: Vec<wgpu::QuerySet>,
    /// In place of timers, on a device that has none.
    clocked: Vec<Duration>,
    downloads: Vec<Arc<Buffer>>,
}

/// What a batch brought back, each in the order that it was asked for.
pub struct Finished {
    pub downloads: Vec<Download>,

    pub times: Vec<Duration>,
}

#[derive(Clone)]
struct Bound {
    pipeline: wgpu::ComputePipeline,
    group: wgpu::BindGroup,
    workgroups: [u32; 3],
}

impl<'gpu> Batch<'gpu> {
    pub(super) fn new(gpu: &'gpu Gpu) -> Self {
        let encoder = gpu.device.create_command_encoder(&Default::default());
        Self {
            gpu,
            encoder,
            held: Vec::new(),
            timers: Vec::new(),
            clocked: Vec::new(),
            downloads: Vec::new(),
        }
    }

    pub fn clear(&mut self, buffer: &Arc<Buffer>) {
        self.encoder.clear_buffer(buffer.raw(), 0, Some(buffer.bytes() as u64));
        self.held.push(buffer.clone());
    }

    pub fn copy(&mut self, from: &Arc<Buffer>, to: &Arc<Buffer>, runs: &[Run]) {
        for run in runs {
            let [source, target, len] = [run.from, run.to, run.len].map(|bytes| bytes as u64);
            self.encoder.copy_buffer_to_buffer(from.raw(), source, to.raw(), target, len);
        }
        self.held.extend([from.clone(), to.clone()]);
    }

    pub fn dispatch(&mut self, pass: &Pass<Resource>) -> Result<(), GpuError> {
        let bound = self.bind(pass)?;
        self.record(&[bound], 1, None);
        Ok(())
    }

    /// Runs `passes` in turn, `repeats` times over, and times that.
    pub fn timed(&mut self, passes: &[Pass<Resource>], repeats: usize) -> Result<(), GpuError> {
        let bound = passes.iter().map(|pass| self.bind(pass)).collect::<Result<Vec<_>, _>>()?;
        if self.gpu.has_timestamps() {
            let timer = self.gpu.pool.timer();
            self.record(&bound, repeats, Some(&timer));
            self.timers.push(timer);
            return Ok(());
        }
        // lavapipe compiles a pipeline at its first dispatch, even an empty one.
        let empty: Vec<_> =
            bound.iter().map(|pass| Bound { workgroups: [0; 3], ..pass.clone() }).collect();
        self.record(&empty, 1, None);
        self.run_recorded()?;
        self.record(&bound, repeats, None);
        let start = Instant::now();
        self.run_recorded()?;
        self.clocked.push(start.elapsed());
        Ok(())
    }

    fn run_recorded(&mut self) -> Result<(), GpuError> {
        let fresh = self.gpu.device.create_command_encoder(&Default::default());
        let submitted = self.gpu.submit(std::mem::replace(&mut self.encoder, fresh).finish());
        let wait = wgpu::PollType::Wait { submission_index: Some(submitted), timeout: None };
        self.gpu.device.poll(wait).map(drop).map_err(failed)
    }

    pub fn download(&mut self, buffer: &Arc<Buffer>) {
        let staging = self.gpu.pool.read_back(buffer.bytes());
        self.encoder.copy_buffer_to_buffer(
            buffer.raw(),
            0,
            staging.raw(),
            0,
            buffer.bytes() as u64,
        );
        self.held.push(buffer.clone());
        self.downloads.push(staging);
    }

    /// For work that is not a pass over storage buffers, such as drawing.
    pub fn encoder(&mut self) -> &mut wgpu::CommandEncoder {
        &mut self.encoder
    }

    /// Queues the work and does not wait for it.
    pub fn submit(self) {
        self.gpu.submit(self.encoder.finish());
    }

    /// Queues the work and waits for it.
    pub fn run(mut self) -> Result<Finished, GpuError> {
        let (gpu, timer_count) = (self.gpu, self.timers.len());
        let spacing = wgpu::QUERY_RESOLVE_BUFFER_ALIGNMENT as usize;
        if timer_count > 0 {
            let stamps = gpu.buffer(timer_count * spacing);
            for (i, timer) in self.timers.iter().enumerate() {
                self.encoder.resolve_query_set(timer, 0..2, stamps.raw(), (i * spacing) as u64);
            }
            self.download(&stamps);
        }

        let staging = std::mem::take(&mut self.downloads);
        let (sender, mapped) = mpsc::channel();
        for buffer in &staging {
            let sender = sender.clone();
            let report = move |result| drop(sender.send(result));
            self.encoder.map_buffer_on_submit(
                buffer.raw(),
                wgpu::MapMode::Read,
                ..buffer.bytes() as u64,
                report,
            );
        }
        drop(sender);
        self.run_recorded()?;
        // Another thread's poll may be the one that runs the callbacks.
        mapped.iter().collect::<Result<(), _>>().map_err(failed)?;

        gpu.pool.return_timers(std::mem::take(&mut self.timers));
        let mut downloads = staging
            .into_iter()
            .map(Download::new)
            .collect::<Result<Vec<_>, _>>()
            .map_err(failed)?;
        let stamps = downloads.pop_if(|_| timer_count > 0);
        let times = stamps.as_deref().unwrap_or_default().chunks(spacing).map(|pair| {
            let [start, end]: [u64; 2] = bytemuck::pod_read_unaligned(&pair[..16]);
            let nanos =
                end.saturating_sub(start) as f64 * f64::from(gpu.queue.get_timestamp_period());
            Duration::from_nanos(nanos as u64)
        });
        Ok(Finished { times: times.chain(self.clocked).collect(), downloads })
    }

    fn bind(&mut self, pass: &Pass<Resource>) -> Result<Bound, GpuError> {
        let pipeline = self.gpu.pipelines.get(&pass.shader)?;
        let resource = |&number: &u32| match &pass.bindings[number as usize] {
            Binding::Uniform(bytes) => Resource::Buffer(self.gpu.buffer_with(bytes)),
            Binding::Resource(resource) => resource.clone(),
            Binding::Sampler(border) => Resource::Sampler(self.gpu.sampler(*border)),
            Binding::Trace => self.gpu.trace().into(),
        };
        let resources: Vec<_> = pipeline.bindings.iter().map(resource).collect();
        let entries = pipeline.bindings.iter().zip(&resources).map(|(&binding, resource)| {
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
            wgpu::BindGroupEntry { binding, resource }
        });
        let entries: Vec<_> = entries.collect();
        let descriptor =
            wgpu::BindGroupDescriptor { label: None, layout: &pipeline.layout, entries: &entries };
        Ok(Bound {
            group: self.gpu.device.create_bind_group(&descriptor),
            pipeline: pipeline.raw.clone(),
            workgroups: pass.workgroups.map(|count| count as u32),
        })
    }

    fn record(&mut self, passes: &[Bound], repeats: usize, timer: Option<&wgpu::QuerySet>) {
        let timestamp_writes = timer.map(|query_set| wgpu::ComputePassTimestampWrites {
            query_set,
            beginning_of_pass_write_index: Some(0),
            end_of_pass_write_index: Some(1),
        });
        let descriptor = wgpu::ComputePassDescriptor { label: None, timestamp_writes };
        let mut recorder = self.encoder.begin_compute_pass(&descriptor);
        for Bound { pipeline, group, workgroups: [x, y, z] } in (0..repeats).flat_map(|_| passes) {
            recorder.set_pipeline(pipeline);
            recorder.set_bind_group(0, group, &[]);
            recorder.dispatch_workgroups(*x, *y, *z);
        }
    }
}

impl Resource {
    /// # Panics
    /// If it is an image.
    pub fn buffer(&self) -> &Arc<Buffer> {
        match self {
            Self::Buffer(buffer) => buffer,
            Self::Image(_) | Self::Sampler(_) => panic!("plans copy and clear only buffers"),
        }
    }
}

impl From<&Arc<Buffer>> for Resource {
    fn from(buffer: &Arc<Buffer>) -> Self {
        Self::Buffer(buffer.clone())
    }
}

impl From<&Arc<Buffer>> for Binding<Resource> {
    fn from(buffer: &Arc<Buffer>) -> Self {
        Self::Resource(buffer.into())
    }
}

fn failed(error: impl ToString) -> GpuError {
    GpuError::Failed(error.to_string())
}
