//! A heat map over its picture.

use image::imageops::{self, FilterType};
use image::{ImageBuffer, Luma, Pixel, Rgb, Rgba, RgbaImage};

use crate::draw::display::ice_and_fire;
use crate::explain::HeatMap;
use crate::math::tensor::{Frame, Index, Rgb8};

/// As in the grids of maps.
const NOT_FINITE: Rgba<u8> = Rgba([0, 230, 70, 255]);

/// Orange speaks for the target and blue against it. Where neither does, the picture is dimmed.
/// `share` is of the heat map's peak, from −1 to 1.
pub fn heat_colour(share: f32) -> Rgba<u8> {
    let [r, g, b] = ice_and_fire(true, share);
    Rgba([r, g, b, (255.0 * (0.6 + 0.12 * share.abs())) as u8])
}

/// The heat map's translucent colours, scaled smoothly to this height and width.
pub fn heat_colours(heat: &HeatMap, [height, width]: [usize; 2]) -> RgbaImage {
    let shape = heat.values.shape();
    let value = |y: usize, x: usize| heat.values[Index::new(0, 0, y, x)];
    // Scaling keeps values from 0 to 1, so zero is a half.
    let levels = ImageBuffer::from_fn(shape.w as u32, shape.h as u32, |x, y| {
        let share = value(y as usize, x as usize) / heat.peak;
        Luma([if share.is_finite() { 0.5 + 0.5 * share.clamp(-1.0, 1.0) } else { 0.5 }])
    });
    let levels = imageops::resize(&levels, width as u32, height as u32, FilterType::CatmullRom);
    // A cubic overshoots, and that must not show as evidence against the target.
    let least = if heat.is_signed() { 0.0 } else { 0.5 };
    let ramp: Vec<_> = (0..=510).map(|i| heat_colour(i as f32 / 255.0 - 1.0)).collect();
    RgbaImage::from_fn(width as u32, height as u32, |x, y| {
        match value(y as usize * shape.h / height, x as usize * shape.w / width).is_finite() {
            true => ramp[(levels[(x, y)][0].clamp(least, 1.0) * 510.0).round() as usize],
            false => NOT_FINITE,
        }
    })
}

/// The same over one image of `picture`, at its resolution. The picture keeps only a little of its
/// own colour, which could pass for heat.
pub fn heat_overlay(picture: &Frame, image: usize, heat: &HeatMap) -> RgbaImage {
    let Rgb8 { width, height, bytes } = visible(picture, image);
    let mut overlay = heat_colours(heat, [height, width]);
    for (colour, &[r, g, b]) in overlay.pixels_mut().zip(bytes.as_chunks().0) {
        let grey = u16::from(Rgb([r, g, b]).to_luma()[0]);
        let [r, g, b] = [r, g, b].map(|level| ((u16::from(level) + 2 * grey) / 3) as u8);
        let mut under = Rgba([r, g, b, 255]);
        under.blend(colour);
        *colour = Rgba([under[0], under[1], under[2], 255]);
    }
    overlay
}

/// A tensor whose values leave 0 to 1 is scaled into that. Only three channels make colours.
pub(super) fn visible(picture: &Frame, image: usize) -> Rgb8 {
    let tensor = match picture {
        Frame::Rgb8(picture) => return Rgb8::clone(picture),
        Frame::Values(tensor) => tensor,
    };
    let shape = tensor.shape();
    let planes =
        [0, 1, 2].map(|c| tensor.plane(image.min(shape.n - 1), if shape.c == 3 { c } else { 0 }));
    let finite = planes.iter().copied().flatten().filter(|value| value.is_finite());
    let [low, high] =
        finite.fold([0.0, 1.0], |[low, high], value| [value.min(low), value.max(high)]);
    let byte = |value: f32| (255.0 * (value - low) / (high - low)).round() as u8;
    let bytes = (0..shape.area()).flat_map(|i| planes.map(|plane| byte(plane[i])));
    Rgb8 { width: shape.w, height: shape.h, bytes: bytes.collect() }
}
