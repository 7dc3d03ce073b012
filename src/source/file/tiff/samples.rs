//! A page's samples, of any depth and order.

use bytemuck::Pod;
use image::metadata::Orientation;
use tiff::decoder::DecodingSampleType as Type;
use tiff::tags::{PhotometricInterpretation as Photometric, Tag};

use super::container::Tiff;
use crate::math::tensor::Tensor;
use crate::source::FileError;
use crate::source::limits::{allocate, check_pixels, count_values};
use crate::source::strided::Strided;

/// The upright samples without alpha. Integers are divided by their largest value.
pub(super) fn read(tiff: &mut Tiff, photometric: Photometric) -> Result<Tensor, FileError> {
    let (width, height) = tiff.dimensions()?;
    let (height, width) = (height as usize, width as usize);
    check_pixels(height, width)?;
    let colour = tiff.colortype()?;
    let per_pixel = usize::from(colour.num_samples());
    count_values(&[per_pixel, height, width])?;
    let extras = match tiff.find_tag_unsigned_vec::<u16>(Tag::ExtraSamples)? {
        Some(extras) => extras,
        // Old writers left their alpha unmarked.
        None if photometric == Photometric::RGB && per_pixel == 4 => vec![2],
        None => Vec::new(),
    };
    let extra = |sample: usize| extras.get((sample + extras.len()).checked_sub(per_pixel)?);
    let is_alpha = |sample| matches!(extra(sample), Some(1 | 2));
    let channels = (0..per_pixel).rfind(|&sample| !is_alpha(sample)).unwrap_or(0) + 1;
    let orientation = tiff.find_tag_unsigned(Tag::Orientation)?.and_then(Orientation::from_exif);

    let layout = tiff.image_buffer_layout()?;
    let bits = usize::from(colour.bit_depth());
    let mut words = allocate::<u64>(layout.complete_len.div_ceil(8))?;
    let bytes = &mut bytemuck::cast_slice_mut(&mut words)[..layout.complete_len];
    let is_planar = layout.planes > 1;
    match is_planar {
        true => read_planes(tiff, bytes, [per_pixel, height, width], bits)?,
        false => tiff.read_image_bytes(bytes)?,
    }

    let order = match is_planar {
        true => Strided::dense(&[per_pixel, height, width]),
        false => Strided::interleaved(per_pixel, height, width),
    };
    let order =
        order.narrowed(0, channels).upright(orientation.unwrap_or(Orientation::NoTransforms));
    let tensor = match layout.sample_type {
        _ if matches!(bits, 1 | 2 | 4) => {
            let levels = unpack(bytes, bits, if is_planar { width } else { width * per_pixel });
            integers::<u8>(&order, &levels, (1 << bits) - 1)
        }
        Some(Type::U8) if bits == 8 => integers(&order, bytes, u8::MAX),
        Some(Type::U16) if bits == 16 => integers(&order, bytes, u16::MAX),
        Some(Type::U32) if bits == 32 => integers(&order, bytes, u32::MAX),
        Some(Type::I8) if bits == 8 => integers(&order, bytes, i8::MAX),
        Some(Type::I16) if bits == 16 => integers(&order, bytes, i16::MAX),
        Some(Type::I32) if bits == 32 => integers(&order, bytes, i32::MAX),
        Some(Type::U64) if bits == 64 => {
            convert(&order, bytes, |n: u64| n as f32 / u64::MAX as f32)
        }
        Some(Type::I64) if bits == 64 => {
            convert(&order, bytes, |n: i64| n as f32 / i64::MAX as f32)
        }
        Some(Type::F16) => convert(&order, bytes, half::f16::to_f32),
        Some(Type::F32) => convert(&order, bytes, |value: f32| value),
        Some(Type::F64) => convert(&order, bytes, |value: f64| value as f32),
        _ => Err(FileError::Undecodable(format!("{bits}-bit TIFF samples are not supported"))),
    };
    Ok(without_planes(tensor?, (0..channels - 1).filter(|&sample| is_alpha(sample))))
}

/// `planes` is in rising order.
fn without_planes(tensor: Tensor, planes: impl DoubleEndedIterator<Item = usize>) -> Tensor {
    let mut shape = tensor.shape();
    let mut values = tensor.into_values();
    for plane in planes.rev() {
        values.drain(plane * shape.area()..(plane + 1) * shape.area());
        shape.c -= 1;
    }
    Tensor::new(shape, values)
}

/// Chunk by chunk, since the decoder lets one plane's bottom tiles spill into the next plane.
fn read_planes(
    tiff: &mut Tiff,
    bytes: &mut [u8],
    [planes, height, width]: [usize; 3],
    bits: usize,
) -> Result<(), FileError> {
    let bytes_in = |samples: usize| (samples * bits).div_ceil(8);
    let (chunk_width, chunk_height) = tiff.chunk_dimensions();
    let (chunk_width, chunk_height) = (chunk_width as usize, chunk_height as usize);
    let mut chunk = 0;
    for plane in bytes.chunks_exact_mut(height * bytes_in(width)).take(planes) {
        for band in plane.chunks_mut(chunk_height * bytes_in(width)) {
            for left in (0..width).step_by(chunk_width) {
                let mut decoded = tiff.read_chunk(chunk)?;
                let decoded = decoded.as_buffer(0);
                let rows = decoded.as_bytes().chunks(bytes_in(chunk_width.min(width - left)));
                for (row, from) in band.chunks_mut(bytes_in(width)).zip(rows) {
                    row[bytes_in(left)..][..from.len()].copy_from_slice(from);
                }
                chunk += 1;
            }
        }
    }
    Ok(())
}

fn convert<T: Pod + Sync>(
    order: &Strided,
    bytes: &[u8],
    to_f32: impl Fn(T) -> f32 + Sync,
) -> Result<Tensor, FileError> {
    order.tensor(bytemuck::cast_slice(bytes), to_f32)
}

fn integers<T: Pod + Sync + Into<f64>>(
    order: &Strided,
    bytes: &[u8],
    white: T,
) -> Result<Tensor, FileError> {
    convert(order, bytes, |level: T| (level.into() / white.into()) as f32)
}

/// One byte for each sample of fewer than eight bits. Rows begin on whole bytes.
fn unpack(bytes: &[u8], bits: usize, per_row: usize) -> Vec<u8> {
    let sample = move |row: &[u8], x: usize| row[x * bits / 8] << (x * bits % 8) >> (8 - bits);
    let rows = bytes.chunks_exact((per_row * bits).div_ceil(8));
    rows.flat_map(|row| (0..per_row).map(move |x| sample(row, x))).collect()
}
