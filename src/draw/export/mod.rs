//! Results as files: figures, arrays, recordings and PyTorch code.
//!
//! A figure is a [`Subject`], which paints with egui on a [`Canvas`]. The GPU makes pixels of those
//! shapes, and SVG and PDF are written from the same ones.

mod canvas;
mod capture;
mod drawing;
mod drawn_frames;
mod enlarged;
mod faces;
mod heading;
mod heat;
mod heat_figure;
mod letters;
mod maps;
mod mount;
mod pdf;
mod pictures;
mod pytorch;
mod recording;
mod stacks;
mod style;
mod surface;
mod svg;

use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;

use anyhow::{Context, Result};
pub use canvas::Canvas;
pub use capture::{Capture, Capturer, WindowShape};
pub use enlarged::Origin;
pub use faces::FaceSheet;
pub use heat::{heat_colour, heat_colours, heat_overlay};
pub use heat_figure::HeatFigure;
pub use maps::{MapsFigure, MapsPart, layer_heading};
pub use pictures::GridRenderer;
pub use pytorch::pytorch;
pub use recording::Recording;
pub use stacks::Stack;
pub use style::{Format, Style, Subject};

use crate::base::files::write_atomically;
use crate::base::progress::Progress;
use crate::compute::engine::Value;
use crate::compute::gpu::Gpu;
use crate::math::tensor::Tensor;
use crate::source;

pub fn npy(path: &Path, dims: &[usize], values: &[f32]) -> Result<()> {
    write_atomically(path, |out| source::write_npy(out, dims, values))
        .with_context(|| cannot_write(path))
}

pub fn tensor(path: &Path, tensor: &Tensor) -> Result<()> {
    npy(path, &<[usize; 4]>::from(tensor.shape()), tensor.values())
}

/// A .npy straight from the GPU, with no copy of the whole.
pub fn value(
    path: &Path,
    dims: &[usize],
    value: &Value,
    gpu: &Gpu,
    progress: &Progress,
) -> Result<()> {
    write_atomically(path, |out| {
        source::write_npy_header(&mut *out, dims)?;
        let (header, mut next) = (out.stream_position()?, 0);
        let write = |start: usize, run: &[f32]| {
            progress.check()?;
            // A seek empties the writer's buffer, and small maps come in order.
            if start != next {
                out.seek(SeekFrom::Start(header + (start * size_of::<f32>()) as u64))?;
            }
            next = start + run.len();
            anyhow::Ok(out.write_all(bytemuck::cast_slice(run))?)
        };
        gpu.scoped(|| value.read_runs(gpu, write))
    })
    .map_err(
        |error| if error.is::<io::Error>() { error.context(cannot_write(path)) } else { error },
    )
}

pub fn png(path: &Path, picture: &image::RgbaImage) -> Result<()> {
    write_atomically(path, |out| picture.write_to(out, image::ImageFormat::Png))
        .with_context(|| cannot_write(path))
}

pub fn text(path: &Path, text: &str) -> Result<()> {
    write_atomically(path, |out| out.write_all(text.as_bytes())).with_context(|| cannot_write(path))
}

pub fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
