use std::sync::{Arc, Mutex};

/// Storage buffers kept for reuse, so that a new frame allocates nothing.
pub struct Pool {
    device: wgpu::Device,
    /// Each with the number of trims that it has sat through.
    idle: Mutex<Vec<(wgpu::Buffer, u8)>>,
}

/// The first `bytes` of a pooled buffer.
pub struct Buffer {
    raw: wgpu::Buffer,
    bytes: usize,
    pool: Arc<Pool>,
}

impl Pool {
    pub fn new(device: wgpu::Device) -> Self {
        Self { device, idle: Mutex::default() }
    }

    pub fn take(self: &Arc<Self>, bytes: usize) -> Arc<Buffer> {
        // Sizes are rounded to eighths of a power of two, so that near sizes share buffers.
        let step = (bytes.next_power_of_two() / 16).max(256);
        let size = (bytes.next_multiple_of(step) as u64).min(self.device.limits().max_buffer_size);
        let reused = {
            let mut idle = self.idle.lock().unwrap();
            idle.iter().rposition(|(raw, _)| raw.size() == size).map(|i| idle.remove(i).0)
        };
        let raw = reused.unwrap_or_else(|| {
            use wgpu::BufferUsages as Usage;
            let usage = Usage::STORAGE
                | Usage::UNIFORM
                | Usage::COPY_SRC
                | Usage::COPY_DST
                | Usage::QUERY_RESOLVE;
            let descriptor =
                wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
            self.device.create_buffer(&descriptor)
        });
        Arc::new(Buffer { raw, bytes, pool: self.clone() })
    }

    pub fn trim(&self) {
        self.idle.lock().unwrap().retain_mut(|(_, age)| {
            *age += 1;
            *age <= 2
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
        self.pool.idle.lock().unwrap().push((self.raw.clone(), 0));
    }
}
