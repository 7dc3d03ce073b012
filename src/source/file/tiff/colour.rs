//! From a page's stored samples to grey or RGB. Extra samples follow as they are.

use tiff::decoder::DecodingSampleType as Type;
use tiff::decoder::ifd::Value;
use tiff::tags::{PhotometricInterpretation as Photometric, Tag};

use super::container::{Tiff, is_jpeg};
use crate::math::tensor::{Shape, Tensor};
use crate::source::FileError;
use crate::source::limits::{allocate, count_values};

const YCBCR_COEFFICIENTS: Tag = Tag::Unknown(529);
const REFERENCE_BLACK_WHITE: Tag = Tag::Unknown(532);

pub(super) fn convert(
    stored: Tensor,
    photometric: Photometric,
    tiff: &mut Tiff,
) -> Result<Tensor, FileError> {
    let sample_type = tiff.image_buffer_layout()?.sample_type;
    let is_float = matches!(sample_type, Some(Type::F16 | Type::F32 | Type::F64));
    match photometric {
        Photometric::WhiteIsZero if !is_float => Ok(stored.map(|value| 1.0 - value)),
        Photometric::WhiteIsZero | Photometric::BlackIsZero | Photometric::RGB => Ok(stored),
        Photometric::RGBPalette => {
            let palette = tiff.get_tag_u16_vec(Tag::ColorMap)?;
            let colours = palette.len() / 3;
            to_rgb(&stored, |[index]| {
                let entry = (index * (colours as f32 - 1.0)).round() as usize;
                let level = |c: usize| palette.get(c * colours + entry).copied().unwrap_or(0);
                [0, 1, 2].map(|c| f32::from(level(c)) / 65535.0)
            })
        }
        Photometric::CMYK => {
            to_rgb(&stored, |[c, m, y, k]| [c, m, y].map(|ink| (1.0 - ink) * (1.0 - k)))
        }
        Photometric::YCbCr => from_ycbcr(&stored, tiff),
        other => Err(FileError::Undecodable(format!("TIFF in {other:?} colours is not supported"))),
    }
}

fn from_ycbcr(stored: &Tensor, tiff: &mut Tiff) -> Result<Tensor, FileError> {
    let top = f32::from(tiff.colortype()?.bit_depth()).exp2() - 1.0;
    let middle = (top + 1.0) / 2.0;
    let mut weights = [0.299, 0.587, 0.114];
    let mut levels = [0.0, top, middle, top, middle, top];
    // As in libtiff, JPEG data has JPEG's own range and weights, whatever the tags say.
    if !is_jpeg(tiff)? {
        weights = fractions(tiff, YCBCR_COEFFICIENTS)?.unwrap_or(weights);
        levels = fractions(tiff, REFERENCE_BLACK_WHITE)?.unwrap_or(levels);
    }
    let [red_weight, green_weight, blue_weight] = weights;
    if green_weight == 0.0 || levels.chunks(2).any(|pair| pair[0] == pair[1]) {
        return Err(FileError::Undecodable("its YCbCr tags leave no range of colours".into()));
    }
    // Each is cut to a whole level before they are mixed, which is how libtiff does it.
    let stretched = |c: usize, sample: f32, range: f32| {
        let (black, white) = (levels[2 * c], levels[2 * c + 1]);
        (((sample * top).round() - black) * range / (white - black)).trunc() / top
    };
    to_rgb(stored, |[y, cb, cr]| {
        let luma = stretched(0, y, top);
        let blue = luma + stretched(1, cb, middle - 1.0) * 2.0 * (1.0 - blue_weight);
        let red = luma + stretched(2, cr, middle - 1.0) * 2.0 * (1.0 - red_weight);
        let green = (luma - red_weight * red - blue_weight * blue) / green_weight;
        [red, green, blue].map(|value| value.clamp(0.0, 1.0))
    })
}

fn fractions<const N: usize>(tiff: &mut Tiff, tag: Tag) -> Result<Option<[f32; N]>, FileError> {
    let Some(Value::List(values)) = tiff.find_tag(tag)? else { return Ok(None) };
    let fraction = |value| match value {
        Value::Rational(above, below) => (below > 0).then(|| above as f32 / below as f32),
        whole => whole.into_u32().ok().map(|whole| whole as f32),
    };
    let values: Option<Vec<_>> = values.into_iter().map(fraction).collect();
    Ok(values.and_then(|values| values.try_into().ok()))
}

/// `colour` gives a pixel's red, green and blue from its first `N` samples.
fn to_rgb<const N: usize>(
    stored: &Tensor,
    colour: impl Fn([f32; N]) -> [f32; 3],
) -> Result<Tensor, FileError> {
    let too_few = || FileError::Undecodable("it has too few samples for its colours".into());
    let extras = stored.shape().c.checked_sub(N).ok_or_else(too_few)?;
    let shape = Shape { c: 3 + extras, ..stored.shape() };
    let area = shape.area();
    let mut values = allocate(count_values(&[shape.c, area])?)?;
    for pixel in 0..area {
        let rgb = colour(std::array::from_fn(|c| stored.values()[c * area + pixel]));
        for (c, value) in rgb.into_iter().enumerate() {
            values[c * area + pixel] = value;
        }
    }
    values[3 * area..].copy_from_slice(&stored.values()[N * area..]);
    Ok(Tensor::new(shape, values))
}
