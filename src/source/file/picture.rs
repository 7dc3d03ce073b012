//! Every picture format but TIFF and OpenEXR, through the `image` crate.

use std::io::Cursor;

use image::codecs::bmp::BmpDecoder;
use image::codecs::pnm::PnmDecoder;
use image::metadata::Orientation;
use image::{ColorType, ImageDecoder, ImageFormat, ImageReader, Limits};

use crate::math::tensor::{Frame, Rgb8};
use crate::source::FileError;
use crate::source::limits::{MAX_VALUES, allocate, check_pixels};
use crate::source::strided::Strided;

pub(crate) fn decode(bytes: &[u8], format: ImageFormat) -> Result<Frame, FileError> {
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_VALUES as u64 * 4);
    reader.limits(limits);
    let mut decoder = reader.into_decoder()?;
    let (width, height) = decoder.dimensions();
    let (height, width) = (height as usize, width as usize);
    check_pixels(height, width)?;
    if is_cut_short(bytes, format, height * width) {
        return Err(FileError::Truncated);
    }

    let colour = decoder.color_type();
    let samples = usize::from(colour.channel_count());
    let channels = if colour.has_color() && !is_grey_bmp(bytes) { 3 } else { 1 };
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    // A PNM has a maximum of its own.
    match colour {
        _ if channels == 1 || format == ImageFormat::Pnm => {}
        ColorType::Rgb8 => return Ok(rgb8::<3>(decoder, orientation)?.into()),
        ColorType::Rgba8 => return Ok(rgb8::<4>(decoder, orientation)?.into()),
        _ => {}
    }
    let order =
        Strided::interleaved(samples, height, width).narrowed(0, channels).upright(orientation);
    let count = height * width * samples;
    let tensor = match usize::from(colour.bytes_per_pixel()) / samples {
        1 => {
            let levels = levels(u8::MAX.into(), bytes);
            order.tensor(&pixels(decoder, count)?, |level: u8| levels[usize::from(level)])
        }
        2 => {
            let levels = levels(u16::MAX.into(), bytes);
            order.tensor(&pixels(decoder, count)?, |level: u16| levels[usize::from(level)])
        }
        _ => order.tensor(&pixels(decoder, count)?, |value: f32| value),
    };
    Ok(tensor?.into())
}

/// Most photos are stored just so, and then the decoder's bytes are the frame.
fn rgb8<const SAMPLES: usize>(
    decoder: impl ImageDecoder,
    orientation: Orientation,
) -> Result<Rgb8, FileError> {
    let (width, height) = decoder.dimensions();
    let (height, width) = (height as usize, width as usize);
    let bytes = pixels(decoder, height * width * SAMPLES)?;
    if SAMPLES == 3 && orientation == Orientation::NoTransforms {
        return Ok(Rgb8 { width, height, bytes });
    }
    let order = Strided::dense(&[1, height, width]).upright(orientation);
    let rgb = order.gather(bytes.as_chunks::<SAMPLES>().0, |p| [p[0], p[1], p[2]])?;
    Ok(Rgb8 { height: order.dims()[1], width: order.dims()[2], bytes: rgb.into_flattened() })
}

fn pixels<T: bytemuck::Pod>(decoder: impl ImageDecoder, count: usize) -> Result<Vec<T>, FileError> {
    let mut samples = allocate(count)?;
    decoder.read_image(bytemuck::cast_slice_mut(&mut samples))?;
    Ok(samples)
}

/// The value of each decoded level. The decoder stretches a PNM's own maximum to `top` and
/// rounds; this undoes that exactly.
fn levels(top: u32, bytes: &[u8]) -> Vec<f32> {
    let white = PnmDecoder::new(bytes).map_or(top, |pnm| pnm.header().maximal_sample());
    let (top, white) = (u64::from(top), u64::from(white));
    (0..=top).map(|level| ((level * white + top / 2) / top) as f32 / white as f32).collect()
}

/// BMP has no grey type: a grey picture is saved with a palette of greys.
fn is_grey_bmp(bytes: &[u8]) -> bool {
    let is_grey = |palette: &[[u8; 3]]| palette.iter().all(|[r, g, b]| r == g && g == b);
    BmpDecoder::new(Cursor::new(bytes)).is_ok_and(|bmp| bmp.get_palette().is_some_and(is_grey))
}

/// Whether the file cannot hold its pixels, by the best compression that its format allows.
fn is_cut_short(bytes: &[u8], format: ImageFormat, pixels: usize) -> bool {
    let pixels_per_byte = pixels / bytes.len();
    match format {
        ImageFormat::Jpeg => pixels_per_byte > 8 * 64 || !has_jpeg_end(bytes),
        ImageFormat::Png => pixels_per_byte > 8 * 1032,
        ImageFormat::Qoi | ImageFormat::Tga => pixels_per_byte > 64,
        ImageFormat::Pnm => pixels_per_byte > 8,
        _ => false,
    }
}

/// The JPEG decoder paints in whatever is missing, so look for the end marker. Segments are
/// skipped whole, since one may hold a thumbnail with an end marker of its own.
fn has_jpeg_end(mut bytes: &[u8]) -> bool {
    loop {
        let skip = match *bytes {
            [] => return false,
            [0xff, 0xd9, ..] => return true,
            [0xff, 0xc0..=0xcf | 0xda..=0xfe, high, low, ..] => {
                2 + usize::from(u16::from_be_bytes([high, low]))
            }
            _ => 1 + bytes[1..].iter().position(|&byte| byte == 0xff).unwrap_or(bytes.len()),
        };
        bytes = bytes.get(skip..).unwrap_or_default();
    }
}
