use std::sync::{Arc, Mutex};

use std::time::{Duration, Instant};

use wgpu::BufferUsages as Usage;

/// Allocating or freeing a large buffer takes a frame's time, so they are kept through a drag.
const KEPT_FOR: Duration = Duration::from_secs(5);
const MOST_IDLE_BYTES: u64 = 2 << 30;
/// A buffer may serve a request this many times smaller: a stride of 8 shrinks a map so much.
const MOST_SLACK: u64 = 64;

/// Buffers and timers kept for reuse, so that a new frame allocates nothing.
pub struct Pool {
    device: wgpu::Device,
    /// Each with the time that it came back, oldest first.
    idle: Mutex<Vec<(wgpu::Buffer, Instant)>>,
    timers: Mutex<Vec<wgpu::QuerySet>>,
}

/// The first `bytes` of a pooled buffer.
pub struct Buffer {
    raw: wgpu::Buffer,
    bytes: usize,
    pool: Arc<Pool>,
}

impl Pool {
    pub fn new(device: wgpu::Device) -> Self {
        Self { device, idle: Mutex::default(), timers: Mutex::default() }
    }

    pub fn storage(self: &Arc<Self>, bytes: usize) -> Arc<Buffer> {
        self.take(
            bytes,
            Usage::STORAGE
                | Usage::UNIFORM
                | Usage::COPY_SRC
                | Usage::COPY_DST
                | Usage::QUERY_RESOLVE,
        )
    }

    /// It must be unmapped before it is dropped.
    pub fn read_back(self: &Arc<Self>, bytes: usize) -> Arc<Buffer> {
        self.take(bytes, Usage::MAP_READ | Usage::COPY_DST)
    }

    /// For the two timestamps around a pass. Making one costs more than a small layer does.
    pub fn timer(&self) -> wgpu::QuerySet {
        let descriptor =
            wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count: 2 };
        self.timers
            .lock()
            .unwrap()
            .pop()
            .unwrap_or_else(|| self.device.create_query_set(&descriptor))
    }

    pub fn return_timers(&self, timers: Vec<wgpu::QuerySet>) {
        self.timers.lock().unwrap().extend(timers);
    }

    fn take(self: &Arc<Self>, bytes: usize, usage: Usage) -> Arc<Buffer> {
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
            let descriptor =
                wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
            self.device.create_buffer(&descriptor)
        });
        Arc::new(Buffer { raw, bytes, pool: self.clone() })
    }

    pub fn trim(&self) {
        let mut idle = self.idle.lock().unwrap();
        let mut bytes: u64 = idle.iter().map(|(raw, _)| raw.size()).sum();
        idle.retain(|(raw, since)| {
            let stays = bytes <= MOST_IDLE_BYTES && since.elapsed() < KEPT_FOR;
            bytes -= if stays { 0 } else { raw.size() };
            stays
        });
    }

    /// After an error, when some of the buffers may never have been allocated.
    pub fn empty(&self) {
        self.idle.lock().unwrap().clear();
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
        self.pool.idle.lock().unwrap().push((self.raw.clone(), Instant::now()));
    }
}
