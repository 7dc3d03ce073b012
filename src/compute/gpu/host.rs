//! Buffers that the CPU fills. Most never reach the driver: only a pass that binds one uploads it.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, OnceLock};

use half::f16;
use half::slice::HalfFloatSliceExt;

use super::pool::STORAGE;
use super::{Buffer, Download, Gpu, GpuError, Pool};
use crate::math::budget::packed_bytes;
use crate::math::tensor::{Precision, Shape};

/// The CPU gives up its copy of a larger buffer once the driver has one, to stay within the budget.
const MOST_HELD_TWICE: usize = 16 << 20;

/// Scalars in the CPU's own memory.
pub struct Host {
    pub(super) values: Vec<f32>,
    /// Where they go when dropped. Fresh pages can cost more than computing what fills them.
    pub(super) pool: Option<Arc<Pool>>,
}

/// A finished [`Host`], or its copy on the device, or both.
pub(super) struct Hosted {
    host: Mutex<Option<Arc<Host>>>,
    device: wgpu::Device,
    uploaded: OnceLock<wgpu::Buffer>,
    /// What passes bind for as long as it cannot be uploaded, so that they fail.
    invalid: OnceLock<wgpu::Buffer>,
}

/// A buffer's scalars in f32, from wherever they were.
pub enum Scalars {
    Host(Arc<Host>),
    Downloaded(Download),
}

impl Gpu {
    /// Room for a tensor in nc4hw4.
    pub fn host(&self, shape: Shape, precision: Precision) -> Result<Host, GpuError> {
        self.pool.host(packed_bytes(shape, precision) / size_of::<f32>())
    }

    /// Stores in `room` the scalars that `fill` writes, which must be all of them.
    pub fn host_buffer(
        &self,
        mut room: Host,
        precision: Precision,
        fill: impl FnOnce(&mut [f32]),
    ) -> Result<Arc<Buffer>, GpuError> {
        if precision == Precision::F32 {
            fill(&mut room);
        } else {
            let mut wide = self.pool.host(2 * room.len())?;
            fill(&mut wide);
            bytemuck::cast_slice_mut::<f32, f16>(&mut room).convert_from_f32_slice(&wide);
        }
        Ok(self.pool.adopt(room))
    }

    /// For values that are there already, such as packed weights.
    pub fn host_constant(&self, values: Vec<f32>, precision: Precision) -> Arc<Buffer> {
        let values = match precision {
            Precision::F32 => values,
            Precision::F16 => bytemuck::pod_collect_to_vec(&precision.encode(&values)),
        };
        self.pool.adopt(Host { values, pool: None })
    }

    /// With no copy and no wait, if the CPU holds them in f32.
    pub fn scalars(&self, buffer: &Arc<Buffer>, precision: Precision) -> Result<Scalars, GpuError> {
        let stored = match buffer.host() {
            Some(host) => Scalars::Host(host),
            None => Scalars::Downloaded(self.download(buffer)?),
        };
        if precision == Precision::F32 {
            return Ok(stored);
        }
        let mut widened = self.pool.host(2 * stored.len())?;
        bytemuck::cast_slice::<f32, f16>(&stored).convert_to_f32_slice(&mut widened);
        Ok(Scalars::Host(Arc::new(widened)))
    }
}

impl Hosted {
    pub(super) fn new(host: Host, device: &wgpu::Device) -> Self {
        let (uploaded, invalid) = Default::default();
        Self { host: Mutex::new(Some(Arc::new(host))), device: device.clone(), uploaded, invalid }
    }

    pub(super) fn host(&self) -> Option<Arc<Host>> {
        self.host.lock().unwrap().clone()
    }

    /// The first call makes a new buffer, which no queued work can be using, and writes it directly.
    pub(super) fn raw(&self) -> &wgpu::Buffer {
        let mut host = self.host.lock().unwrap();
        if let Some(raw) = self.uploaded.get() {
            return raw;
        }
        let bytes = host.as_ref().expect("it is somewhere").bytes();
        let is_direct = self.device.features().contains(wgpu::Features::MAPPABLE_PRIMARY_BUFFERS);
        let raw = self.device.create_buffer(&wgpu::BufferDescriptor {
            label: Some("from the CPU"),
            size: bytes.len() as u64,
            usage: if is_direct { STORAGE | wgpu::BufferUsages::MAP_WRITE } else { STORAGE },
            mapped_at_creation: true,
        });
        match raw.get_mapped_range_mut(..) {
            Ok(mut view) => view.copy_from_slice(bytes),
            // The error scope says why.
            Err(_) => return self.invalid.get_or_init(|| raw),
        }
        raw.unmap();
        let spare = host.take_if(|host| host.bytes().len() > MOST_HELD_TWICE);
        if let Some(mut spare) = spare.and_then(Arc::into_inner) {
            spare.pool = None;
        }
        self.uploaded.get_or_init(|| raw)
    }
}

impl Host {
    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.values)
    }
}

impl Deref for Host {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.values
    }
}

impl DerefMut for Host {
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.values
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        if let Some(pool) = &self.pool {
            pool.return_host(std::mem::take(&mut self.values));
        }
    }
}

impl Deref for Scalars {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        match self {
            Self::Host(host) => host,
            Self::Downloaded(download) => bytemuck::cast_slice(download),
        }
    }
}
