use std::sync::Arc;

use super::Buffer;
use crate::compute::kernel::Binding;

/// What a pass can bind.
#[derive(Clone)]
pub enum Resource {
    Buffer(Arc<Buffer>),
    Image(wgpu::TextureView),
    Sampler(wgpu::Sampler),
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
