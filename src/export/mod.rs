//! Results as files: pictures, arrays, recordings and PyTorch code.

mod canvas;
mod drawn_frames;
mod lesson;
mod pictures;
mod pytorch;
mod recording;

use std::path::Path;

use anyhow::{Context, Result};
pub use canvas::Canvas;
pub use lesson::LessonCamera;
pub use pictures::SheetCamera;
pub use pytorch::pytorch;
pub use recording::Recording;

use crate::files::write_atomically;
use crate::source;
use crate::tensor::Tensor;

pub fn npy(path: &Path, dims: &[usize], values: &[f32]) -> Result<()> {
    write_atomically(path, |out| source::write_npy(out, dims, values))
        .with_context(|| cannot_write(path))
}

pub fn tensor(path: &Path, tensor: &Tensor) -> Result<()> {
    npy(path, &<[usize; 4]>::from(tensor.shape()), tensor.values())
}

pub fn png(path: &Path, picture: &image::RgbaImage) -> Result<()> {
    write_atomically(path, |out| picture.write_to(out, image::ImageFormat::Png))
        .with_context(|| cannot_write(path))
}

pub fn text(path: &Path, text: &str) -> Result<()> {
    write_atomically(path, |out| std::io::Write::write_all(out, text.as_bytes()))
        .with_context(|| cannot_write(path))
}

pub fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
