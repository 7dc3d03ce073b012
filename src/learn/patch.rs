//! Cuts a lesson's input out of the source.

use egui::{Color32, ColorImage};

use super::exercise::is_small;
use super::origin::{self, Resizing, Scaling};
use crate::math::tensor::{Frame, Index, Shape, Tensor};
use crate::model::scene::Cut;

/// The top left pixel (y, x) of a patch of `size`.
pub fn corner(source: Shape, centre: [f32; 2], size: [usize; 2]) -> [usize; 2] {
    [(0, source.h), (1, source.w)].map(|(axis, len)| {
        ((centre[axis] * len as f32) as usize)
            .saturating_sub(size[axis] / 2)
            .min(len.saturating_sub(size[axis]))
    })
}

/// The usual place for the patch or, if the source is flat there, where it has most contrast.
pub fn lively_centre(frame: &Frame) -> [f32; 2] {
    let contrast = |centre: [f32; 2]| {
        let [low, high] = range(&crop(frame, centre, Shape::new(1, 1, 5, 5)));
        high - low
    };
    let usual = Cut::default().centre;
    let places = (0..31 * 31).map(|i| [i / 31, i % 31].map(|at| (at + 5) as f32 / 40.0));
    let best = places.max_by(|&a, &b| contrast(a).total_cmp(&contrast(b))).unwrap_or(usual);
    if contrast(usual) >= 0.3 * contrast(best) { usual } else { best }
}

/// The input of `shape`, as `cut` asks for it, and how it differs from what the user gave.
pub(super) fn input(frame: &Frame, cut: &Cut, shape: Shape) -> (Tensor, String) {
    if cut.drawn {
        let drawing = Tensor::from_fn(shape, |at| cut.digit(at.c, at.y, at.x) as f32);
        return (drawing, origin::of_drawing(cut, shape));
    }
    let (source, patch) = (frame.shape(), crop(frame, cut.centre, shape));
    let told = |scaling| origin::of_source(source, shape, Resizing::Cropped, scaling);
    let is_averaged = shape.c == 1 && source.c > 1;
    let are_small_integers = patch.values().iter().all(|v| v.fract() == 0.0 && v.abs() < 1000.0);
    if cut.exact || cut.given.is_some() || are_small_integers || (is_small(source) && !is_averaged)
    {
        return (patch, told(Scaling::None));
    }
    let [low, high] = range(&patch);
    // A flat patch has nothing to stretch.
    let [low, high] = if low < high { [low, high] } else { [low.min(0.0), high.max(1.0)] };
    (patch.map(|value| (9.0 * (value - low) / (high - low)).round()), told(Scaling::ToDigits))
}

/// One channel is the source's mean. Channels that the source lacks come from further along it,
/// and a source that is too small repeats.
pub(super) fn crop(frame: &Frame, centre: [f32; 2], shape: Shape) -> Tensor {
    let source = frame.shape();
    let [top, left] = corner(source, centre, [shape.h, shape.w]);
    Tensor::from_fn(shape, |at| {
        let round = at.c / source.c;
        let (y, x) = ((top + at.y + round) % source.h, (left + at.x + 2 * round) % source.w);
        channel(frame, shape.c, at.c, y, x)
    })
}

/// The whole source with at most `longest` pixels a side, each the mean of a few of its own.
pub(super) fn shrunk(frame: &Frame, channels: usize, longest: usize) -> Tensor {
    let source = frame.shape();
    let step = source.h.max(source.w).div_ceil(longest);
    let (shape, samples) =
        (Shape::new(1, channels, source.h.div_ceil(step), source.w.div_ceil(step)), step.min(3));
    Tensor::from_fn(shape, |at| {
        let within =
            |at: usize, i: usize, len: usize| (at * step + i * step / samples).min(len - 1);
        let sample = |i| {
            channel(
                frame,
                channels,
                at.c,
                within(at.y, i / samples, source.h),
                within(at.x, i % samples, source.w),
            )
        };
        (0..samples * samples).map(sample).sum::<f32>() / (samples * samples) as f32
    })
}

/// In colour if the source has three channels.
pub fn thumbnail(frame: &Frame, longest: usize) -> ColorImage {
    picture(&shrunk(frame, if frame.shape().c == 3 { 3 } else { 1 }, longest))
}

pub(super) fn picture(tensor: &Tensor) -> ColorImage {
    let (shape, [low, high]) = (tensor.shape(), range(tensor));
    let (low, high) = (low.min(0.0), if (0.3..1.0).contains(&high) { 1.0 } else { high });
    let pixels = (0..shape.area()).map(|i| {
        let level = |c| {
            (255.0 * (tensor.plane(0, if shape.c == 3 { c } else { 0 })[i] - low) / (high - low))
                as u8
        };
        Color32::from_rgb(level(0), level(1), level(2))
    });
    ColorImage::new([shape.w, shape.h], pixels.collect())
}

/// Of the finite values.
pub(super) fn range(tensor: &Tensor) -> [f32; 2] {
    let finite = tensor.values().iter().filter(|value| value.is_finite());
    finite
        .fold(None, |range: Option<[f32; 2]>, &v| {
            Some(range.map_or([v, v], |[l, h]| [l.min(v), h.max(v)]))
        })
        .unwrap_or([0.0; 2])
}

/// The largest finite magnitude.
pub(super) fn peak(tensor: &Tensor) -> f32 {
    let [low, high] = range(tensor);
    high.max(-low)
}

/// Channel `c` of `channels` at a pixel of the source's first image.
fn channel(frame: &Frame, channels: usize, c: usize, y: usize, x: usize) -> f32 {
    let own = frame.shape().c;
    let value = |c: usize| match frame {
        Frame::Values(tensor) => tensor[Index::new(0, c, y, x)],
        Frame::Rgb8(picture) => f32::from(picture.bytes[(y * picture.width + x) * 3 + c]) / 255.0,
    };
    if channels == 1 { (0..own).map(value).sum::<f32>() / own as f32 } else { value(c % own) }
}
