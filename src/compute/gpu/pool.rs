use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use wgpu::BufferUsages as Usage;

/// Allocating or freeing a large buffer takes a frame's time, so they are kept through a drag.
const KEPT_FOR: Duration = Duration::from_secs(5);
/// A buffer may serve a request this many times smaller: a stride of 8 shrinks a map so much.
const MOST_SLACK: u64 = 64;
/// Past this many bytes of constants, all are forgotten. Each counts as at least 256.
const MOST_CONSTANT_BYTES: usize = 1 << 20;

/// Buffers and query sets kept for reuse, so that a new frame allocates nothing.
pub struct Pool {
    device: wgpu::Device,
    most_idle_bytes: u64,
    /// Each with the time that it came back, oldest first.
    idle: Mutex<Vec<(wgpu::Buffer, Instant)>>,
    query_sets: Mutex<Vec<wgpu::QuerySet>>,
    constants: Mutex<Constants>,
}

#[derive(Default)]
struct Constants {
    by_contents: HashMap<Vec<u8>, Arc<Buffer>>,
    bytes: usize,
}

/// The first `bytes` of a pooled buffer.
pub struct Buffer {
    raw: wgpu::Buffer,
    bytes: usize,
    /// A constant has none, so that nothing writes to it again.
    pool: Option<Arc<Pool>>,
}

impl Pool {
    pub fn new(device: wgpu::Device, most_idle_bytes: u64) -> Self {
        let (idle, query_sets, constants) = Default::default();
        Self { device, most_idle_bytes, idle, query_sets, constants }
    }

    pub fn storage(self: &Arc<Self>, bytes: usize) -> Arc<Buffer> {
        self.take(
            "pooled storage",
            bytes,
            Usage::STORAGE
                | Usage::UNIFORM
                | Usage::COPY_SRC
                | Usage::COPY_DST
                | Usage::QUERY_RESOLVE,
        )
    }

    /// The buffer that holds `contents`, which are whole words.
    pub fn constant(&self, queue: &wgpu::Queue, contents: &[u8]) -> Arc<Buffer> {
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
        let buffer = Arc::new(Buffer { raw, bytes: contents.len(), pool: None });
        constants.bytes += contents.len().max(256);
        constants.by_contents.insert(contents.to_vec(), buffer.clone());
        buffer
    }

    /// It must be unmapped before it is dropped.
    pub fn read_back(self: &Arc<Self>, bytes: usize) -> Arc<Buffer> {
        self.take("pooled read-back", bytes, Usage::MAP_READ | Usage::COPY_DST)
    }

    /// One serves all the passes of a batch: Metal allows a process only 32.
    pub fn query_set(&self) -> wgpu::QuerySet {
        let descriptor = wgpu::QuerySetDescriptor {
            label: Some("timestamps"),
            ty: wgpu::QueryType::Timestamp,
            count: wgpu::QUERY_SET_MAX_QUERIES,
        };
        let idle = self.query_sets.lock().unwrap().pop();
        idle.unwrap_or_else(|| self.device.create_query_set(&descriptor))
    }

    pub fn return_query_set(&self, set: wgpu::QuerySet) {
        self.query_sets.lock().unwrap().push(set);
    }

    fn take(self: &Arc<Self>, label: &str, bytes: usize, usage: Usage) -> Arc<Buffer> {
        // Sizes are rounded to eighths of a power of two, so that near sizes share buffers.
        let step = (bytes.next_power_of_two() / 16).max(256);
        let size = (bytes.next_multiple_of(step) as u64).min(self.device.limits().max_buffer_size);
        let reused = {
            let mut idle = self.idle.lock().unwrap();
            let fits = |raw: &wgpu::Buffer| {
                raw.usage() == usage && (size..=size * MOST_SLACK).contains(&raw.size())
            };
            let fitting = idle.iter().enumerate().rev().filter(|(_, (raw, _))| fits(raw));
            fitting.min_by_key(|(_, (raw, _))| raw.size()).map(|(i, _)| i).map(|i| idle.remove(i).0)
        };
        let raw = reused.unwrap_or_else(|| {
            let descriptor = wgpu::BufferDescriptor {
                label: Some(label),
                size,
                usage,
                mapped_at_creation: false,
            };
            self.device.create_buffer(&descriptor)
        });
        Arc::new(Buffer { raw, bytes, pool: Some(self.clone()) })
    }

    pub fn trim(&self) {
        let mut idle = self.idle.lock().unwrap();
        let mut bytes: u64 = idle.iter().map(|(raw, _)| raw.size()).sum();
        idle.retain(|(raw, since)| {
            let stays = bytes <= self.most_idle_bytes && since.elapsed() < KEPT_FOR;
            bytes -= if stays { 0 } else { raw.size() };
            stays
        });
    }

    /// After an error, when some of the buffers may never have been allocated.
    pub fn empty(&self) {
        self.idle.lock().unwrap().clear();
        *self.constants.lock().unwrap_or_else(PoisonError::into_inner) = Constants::default();
    }
}

impl Buffer {
    pub fn raw(&self) -> &wgpu::Buffer {
        &self.raw
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Some(pool) = &self.pool {
            pool.idle.lock().unwrap().push((self.raw.clone(), Instant::now()));
        }
    }
}
