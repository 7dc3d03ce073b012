use std::borrow::Borrow;
use std::ops::Deref;
use std::sync::Arc;

use super::Buffer;

/// Bytes that were read back, used where they lie: a copy of a large tensor costs as much as
/// computing it.
pub struct Download {
    // Fields drop in order, and the view must go before its buffer is unmapped.
    view: wgpu::BufferView,
    _buffer: Mapped,
}

/// A buffer that is mapped, or is about to be.
pub(super) struct Mapped(pub Arc<Buffer>);

impl Download {
    pub(super) fn new(buffer: Mapped) -> Result<Self, wgpu::MapRangeError> {
        Ok(Self {
            view: buffer.0.raw().get_mapped_range(..buffer.0.bytes() as u64)?,
            _buffer: buffer,
        })
    }
}

impl Deref for Download {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.view
    }
}

impl Borrow<[u8]> for Download {
    fn borrow(&self) -> &[u8] {
        self
    }
}

impl Drop for Mapped {
    fn drop(&mut self) {
        self.0.raw().unmap();
    }
}
