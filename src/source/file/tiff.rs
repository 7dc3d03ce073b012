//! TIFF as microscopes, scanners and satellites write it, which is more than `image` reads.

use std::io::Cursor;

use bytemuck::Pod;
use image::metadata::Orientation;
use tiff::decoder::{Decoder, DecodingSampleType as Type, Limits};
use tiff::tags::{PhotometricInterpretation as Photometric, Tag};

use crate::source::limits::{MAX_VALUES, allocate, check_pixels, count_values};
use crate::source::strided::Strided;
use crate::source::{FileError, Reading};
use crate::tensor::{Shape, Tensor};

type Tiff<'a> = Decoder<Cursor<&'a [u8]>>;

pub fn decode(mut bytes: Vec<u8>) -> Result<Reading, FileError> {
    let mut tiff = open(&bytes)?;
    let photometric =
        tiff.find_tag_unsigned(Tag::PhotometricInterpretation)?.and_then(Photometric::from_u16);
    let has_extras = tiff.find_tag(Tag::ExtraSamples)?.is_some();
    if has_extras || matches!(photometric, Some(Photometric::RGBPalette | Photometric::WhiteIsZero))
    {
        let directory = tiff.ifd_pointer().map_or(0, |pointer| pointer.0 as usize);
        relabel_as_grey(&mut bytes, directory);
        tiff = open(&bytes)?;
    }
    let (stored, is_float) = samples(&mut tiff, photometric)?;
    let tensor = match photometric {
        Some(Photometric::WhiteIsZero) if !is_float => stored.map(|value| 1.0 - value),
        Some(Photometric::RGBPalette) => {
            let palette = tiff.get_tag_u16_vec(Tag::ColorMap)?;
            let colours = palette.len() / 3;
            to_rgb(&stored, |c, sample| {
                let entry = (sample(0) * (colours as f32 - 1.0)).round() as usize;
                palette.get(c * colours + entry).map_or(0.0, |&level| f32::from(level) / 65535.0)
            })?
        }
        Some(Photometric::CMYK) => {
            to_rgb(&stored, |c, sample| (1.0 - sample(c)) * (1.0 - sample(3)))?
        }
        Some(Photometric::YCbCr) => to_rgb(&stored, |c, sample| {
            let [blue, red] = [[0.0, 1.402], [-0.344_136, -0.714_136], [1.772, 0.0]][c];
            let chroma = |plane| sample(plane) - 128.0 / 255.0;
            (sample(0) + blue * chroma(1) + red * chroma(2)).clamp(0.0, 1.0)
        })?,
        _ => stored,
    };
    let note = tiff.more_images().then(|| "read the first of its pages".to_owned());
    Ok(Reading { frame: tensor.into(), note })
}

fn open(bytes: &[u8]) -> Result<Tiff<'_>, FileError> {
    let mut limits = Limits::default();
    limits.intermediate_buffer_size = MAX_VALUES * 2;
    limits.decoding_buffer_size = MAX_VALUES * 2;
    Ok(Decoder::new(Cursor::new(bytes))?.with_limits(limits))
}

/// The decoder refuses palettes and most inverted greys, and garbles some extra channels, but
/// hands over every sample as stored once they are called plain grey.
fn relabel_as_grey(bytes: &mut [u8], directory: usize) {
    let little_endian = bytes[0] == b'I';
    let encode = |n: u16| if little_endian { n.to_le_bytes() } else { n.to_be_bytes() };
    let is_big_tiff = bytes[2..4] == encode(43);
    let (count_size, entry_size, value_at) = if is_big_tiff { (8, 20, 12) } else { (2, 12, 8) };
    let tag = encode(Tag::PhotometricInterpretation.to_u16());
    let mut entries = bytes[directory + count_size..].chunks_exact_mut(entry_size);
    if let Some(entry) = entries.find(|entry| entry.starts_with(&tag)) {
        entry[value_at..][..2].copy_from_slice(&encode(Photometric::BlackIsZero.to_u16()));
    }
}

/// The upright samples without alpha, integers divided by their largest value, and whether
/// they were floats.
fn samples(tiff: &mut Tiff, photometric: Option<Photometric>) -> Result<(Tensor, bool), FileError> {
    let (width, height) = tiff.dimensions()?;
    let (height, width) = (height as usize, width as usize);
    check_pixels(height, width)?;
    let colour = tiff.colortype()?;
    let per_pixel = usize::from(colour.num_samples());
    count_values(&[per_pixel, height, width])?;
    let extras = tiff.find_tag_unsigned_vec::<u16>(Tag::ExtraSamples)?.unwrap_or_default();
    let channels = match (photometric, &extras[..]) {
        (Some(Photometric::RGB), _) => per_pixel.min(3),
        (_, [.., 1 | 2]) => per_pixel - 1,
        _ => per_pixel,
    };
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
    Ok((tensor?, matches!(layout.sample_type, Some(Type::F16 | Type::F32 | Type::F64))))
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

/// `colour` gives channel `c` of a pixel from that pixel's stored samples.
fn to_rgb(
    stored: &Tensor,
    colour: impl Fn(usize, &dyn Fn(usize) -> f32) -> f32,
) -> Result<Tensor, FileError> {
    let shape = Shape { c: 3, ..stored.shape() };
    let mut rgb = Tensor::new(shape, allocate(shape.count())?);
    for c in 0..3 {
        for (pixel, value) in rgb.plane_mut(0, c).iter_mut().enumerate() {
            *value = colour(c, &|plane| stored.plane(0, plane)[pixel]);
        }
    }
    Ok(rgb)
}
