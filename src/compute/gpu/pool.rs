use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use wgpu::BufferUsages as Usage;

use super::GpuError;
use super::host::{Host, Hosted};
use super::shelf::Shelf;

pub(super) const STORAGE: Usage =
    (Usage::STORAGE.union(Usage::UNIFORM).union(Usage::QUERY_RESOLVE))
        .union(Usage::COPY_SRC.union(Usage::COPY_DST));
/// Past this many bytes of constants, all are forgotten. Each counts as at least 256.
const MOST_CONSTANT_BYTES: usize = 1 << 20;

/// Buffers and query sets kept for reuse, so that a new frame allocates nothing.
pub(super) struct Pool {
    device: wgpu::Device,
    most_idle_bytes: u64,
    idle: Shelf<wgpu::Buffer>,
    idle_hosts: Shelf<Vec<f32>>,
    query_sets: Mutex<Vec<wgpu::QuerySet>>,
    constants: Mutex<Constants>,
}

#[derive(Default)]
struct Constants {
    by_contents: HashMap<Vec<u8>, Arc<Buffer>>,
    bytes: usize,
}

/// The first `bytes` of some storage.
pub struct Buffer {
    storage: Storage,
    bytes: usize,
}

enum Storage {
    Pooled(wgpu::Buffer, Arc<Pool>),
    /// It never goes to the pool, so nothing writes to it again.
    Constant(wgpu::Buffer),
    Hosted(Hosted),
}

impl Pool {
    pub(super) fn new(device: wgpu::Device, most_idle_bytes: u64) -> Self {
        let (query_sets, constants) = Default::default();
        let (idle, idle_hosts) = (Shelf::new(), Shelf::new());
        Self { device, most_idle_bytes, idle, idle_hosts, query_sets, constants }
    }

    pub(super) fn storage(self: &Arc<Self>, bytes: usize) -> Arc<Buffer> {
        self.take("pooled storage", bytes, STORAGE)
    }

    pub(super) fn host(self: &Arc<Self>, scalars: usize) -> Result<Host, GpuError> {
        let idle = self.idle_hosts.take(4 * scalars as u64, |_| true);
        let values = idle.or_else(|| bytemuck::try_zeroed_vec(scalars).ok());
        let mut values = values.ok_or(GpuError::OutOfMemory)?;
        values.resize(scalars, 0.0);
        Ok(Host { values, pool: Some(self.clone()) })
    }

    pub(super) fn return_host(&self, values: Vec<f32>) {
        let bytes = 4 * values.capacity() as u64;
        self.idle_hosts.put(values, bytes);
    }

    pub(super) fn adopt(&self, host: Host) -> Arc<Buffer> {
        let bytes = host.bytes().len();
        Arc::new(Buffer { storage: Storage::Hosted(Hosted::new(host, &self.device)), bytes })
    }

    /// The buffer that holds `contents`, which are whole words.
    pub(super) fn constant(&self, queue: &wgpu::Queue, contents: &[u8]) -> Arc<Buffer> {
        let mut constants = self.constants.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(buffer) = constants.by_contents.get(contents) {
            return buffer.clone();
        }
        if constants.bytes > MOST_CONSTANT_BYTES {
            *constants = Constants::default();
        }
        let raw = self.device.create_buffer(&wgpu::BufferDescriptor {
            label: Some("constant"),
            size: contents.len() as u64,
            usage: Usage::UNIFORM
                | Usage::STORAGE
                | Usage::VERTEX
                | Usage::COPY_SRC
                | Usage::COPY_DST,
            mapped_at_creation: false,
        });
        queue.write_buffer(&raw, 0, contents);
        let buffer = Arc::new(Buffer { storage: Storage::Constant(raw), bytes: contents.len() });
        constants.bytes += contents.len().max(256);
        constants.by_contents.insert(contents.to_vec(), buffer.clone());
        buffer
    }

    /// It must be unmapped before it is dropped.
    pub(super) fn read_back(self: &Arc<Self>, bytes: usize) -> Arc<Buffer> {
        self.take("pooled read-back", bytes, Usage::MAP_READ | Usage::COPY_DST)
    }

    /// One serves all the passes of a batch: Metal allows a process only 32.
    pub(super) fn query_set(&self) -> wgpu::QuerySet {
        let descriptor = wgpu::QuerySetDescriptor {
            label: Some("timestamps"),
            ty: wgpu::QueryType::Timestamp,
            count: wgpu::QUERY_SET_MAX_QUERIES,
        };
        let idle = self.query_sets.lock().unwrap().pop();
        idle.unwrap_or_else(|| self.device.create_query_set(&descriptor))
    }

    pub(super) fn return_query_set(&self, set: wgpu::QuerySet) {
        self.query_sets.lock().unwrap().push(set);
    }

    fn take(self: &Arc<Self>, label: &str, bytes: usize, usage: Usage) -> Arc<Buffer> {
        // Sizes are rounded to eighths of a power of two, so that near sizes share buffers.
        let step = (bytes.next_power_of_two() / 16).max(256);
        let size = (bytes.next_multiple_of(step) as u64).min(self.device.limits().max_buffer_size);
        let raw = self.idle.take(size, |raw| raw.usage() == usage).unwrap_or_else(|| {
            let descriptor = wgpu::BufferDescriptor {
                label: Some(label),
                size,
                usage,
                mapped_at_creation: false,
            };
            self.device.create_buffer(&descriptor)
        });
        Arc::new(Buffer { storage: Storage::Pooled(raw, self.clone()), bytes })
    }

    pub(super) fn trim(&self) {
        self.idle.trim(self.most_idle_bytes);
        self.idle_hosts.trim(self.most_idle_bytes);
    }

    /// After an error, when some of the buffers may never have been allocated.
    pub(super) fn empty(&self) {
        self.idle.trim(0);
        self.idle_hosts.trim(0);
        *self.constants.lock().unwrap_or_else(PoisonError::into_inner) = Constants::default();
    }
}

impl Buffer {
    /// Uploads it, if only the CPU has had it so far.
    pub fn raw(&self) -> &wgpu::Buffer {
        match &self.storage {
            Storage::Pooled(raw, _) | Storage::Constant(raw) => raw,
            Storage::Hosted(hosted) => hosted.raw(),
        }
    }

    /// Its bytes, if the CPU holds them.
    pub fn host(&self) -> Option<Arc<Host>> {
        if let Storage::Hosted(hosted) = &self.storage { hosted.host() } else { None }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Storage::Pooled(raw, pool) = &self.storage {
            pool.idle.put(raw.clone(), raw.size());
        }
    }
}
