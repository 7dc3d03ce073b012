//! Makes the frame that a [`Placement`] describes. Only the part of the picture in it is scaled.

use std::cell::Cell;
use std::ops::Range;

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::{F32, F32x3};
use fast_image_resize::{FilterType, PixelTrait, ResizeAlg, ResizeOptions, Resizer};

use super::limits::allocate;
use super::{FeedSize, FileError, Framing, Interpolation, Placement, Surround};
use crate::math::tensor::{Frame, Rgb8, Shape, Tensor};

/// Lanczos' filter, which is the widest, reaches this many of the larger pixels to each side.
const REACH: f64 = 3.0;
const SURROUND_PIXELS: usize = 384 * 384;

/// The part of the picture that is in the frame, along one axis.
struct Span {
    /// The picture's pixels that the filter may read.
    read: Range<usize>,
    /// Where the part lies among those.
    part: Range<f64>,
    /// Where it goes in the frame.
    target: Range<usize>,
}

impl Framing {
    /// An 8-bit picture, even a grey one, gives 8-bit colour.
    pub(super) fn apply(&self, picture: Frame) -> Result<(Frame, Option<Surround>), FileError> {
        let full = [picture.shape().h, picture.shape().w];
        let picture = match self.interpolation {
            Interpolation::Unrounded => Frame::Values(picture.to_tensor()),
            _ => as_bytes(picture),
        };
        let placement = self.place(full);
        let mut surround = None;
        if self.working_pixels.is_some() && placement.cuts_something_off() {
            let small = Placement::whole(FeedSize::shrunk(placement.scaled, SURROUND_PIXELS));
            let picture = match self.placed(&picture, small, Interpolation::Bilinear)? {
                Frame::Rgb8(picture) => std::sync::Arc::unwrap_or_clone(picture),
                Frame::Values(tensor) => Rgb8::of(&tensor, 0),
            };
            surround = Some(Surround { picture, placement });
        }
        Ok((self.placed(&picture, placement, self.interpolation)?, surround))
    }

    fn placed(
        &self,
        picture: &Frame,
        at: Placement,
        by: Interpolation,
    ) -> Result<Frame, FileError> {
        let (from, [h, w]) = (picture.shape(), at.size);
        let full = [from.h, from.w];
        match picture {
            Frame::Rgb8(picture) => {
                let mut bytes: Vec<u8> = allocate(3 * h * w)?;
                bytes.as_chunks_mut().0.fill(self.fill);
                // The library's filters for bytes have too few bits to give Pillow's bytes.
                resample::<F32x3, _>(&picture.bytes, full, at, by, to_byte, &mut bytes)?;
                Ok(Rgb8 { width: w, height: h, bytes }.into())
            }
            Frame::Values(tensor) => {
                let shape = Shape { h, w, ..from };
                let mut values: Vec<f32> = allocate(shape.count())?;
                let planes = tensor.values().chunks(from.area()).zip(values.chunks_mut(h * w));
                for (number, (plane, result)) in planes.enumerate() {
                    result.fill(f32::from(self.fill[number % from.c % 3]) / 255.0);
                    resample::<F32, _>(plane, full, at, by, |value| value, result)?;
                }
                Ok(Tensor::new(shape, values).into())
            }
        }
    }
}

/// Grey pictures and the bundled photos are read as values, though they were stored as bytes.
fn as_bytes(picture: Frame) -> Frame {
    let Frame::Values(tensor) = &picture else { return picture };
    let is_byte = |&value: &f32| f32::from((value * 255.0 + 0.5) as u8) / 255.0 == value;
    let Shape { n, c, .. } = tensor.shape();
    match n == 1 && matches!(c, 1 | 3) && tensor.values().iter().all(is_byte) {
        true => Rgb8::of(tensor, 0).into(),
        false => picture,
    }
}

impl Span {
    fn along(axis: usize, full: [usize; 2], at: Placement) -> Self {
        let (scaled, offset) = (at.scaled[axis], at.offset[axis]);
        let (cut, bar) = (offset.max(0) as usize, (-offset).max(0) as usize);
        let len = (scaled - cut).min(at.size[axis] - bar);
        let unscaled = |position: usize| position as f64 * full[axis] as f64 / scaled as f64;
        let (start, end) = (unscaled(cut), unscaled(cut + len));
        let margin = REACH * unscaled(1).max(1.0) + 1.0;
        let read = (start - margin) as usize..((end + margin).ceil() as usize).min(full[axis]);
        let part = start - read.start as f64..end - read.start as f64;
        Self { read, part, target: bar..bar + len }
    }
}

/// Rows that are made floats and scaled together: few enough to stay in the cache.
const STRIP: usize = 48;
/// A thread keeps working memory of up to this many floats. Mapping it anew for each picture of a
/// folder would take longer than the scaling.
const MOST_KEPT: usize = 1 << 22;

thread_local! {
    static KEPT: Cell<Vec<f32>> = const { Cell::new(Vec::new()) };
}

/// Scales along the rows, rounds that to what `Stored` can hold, and then scales down the columns,
/// as Pillow does. A pixel `P` is made of floats.
fn resample<P: PixelTrait, Stored: Copy + Into<f32>>(
    picture: &[Stored],
    full: [usize; 2],
    at: Placement,
    by: Interpolation,
    store: impl Fn(f32) -> Stored,
    frame: &mut [Stored],
) -> Result<(), FileError> {
    let [rows, columns] = [0, 1].map(|axis| Span::along(axis, full, at));
    let channels = size_of::<P>() / size_of::<f32>();
    let samples = |pixels: &Range<usize>| channels * pixels.start..channels * pixels.end;
    let (height, width) = (rows.target.len(), columns.target.len());
    let [wide, narrow] = [&columns.read, &columns.target].map(|pixels| samples(pixels).len());

    let strip_rows = STRIP.min(rows.read.len());
    let needed = strip_rows * wide + (rows.read.len() + height) * narrow;
    let mut memory = KEPT.take();
    if memory.len() < needed {
        memory = allocate(needed)?;
    }
    let (strip, rest) = memory[..needed].split_at_mut(strip_rows * wide);
    let (across, scaled) = rest.split_at_mut(rows.read.len() * narrow);

    let mut lines = picture.chunks(full[1] * channels).skip(rows.read.start);
    for result in across.chunks_mut(strip_rows * narrow) {
        let count = result.len() / narrow;
        for (to, from) in strip.chunks_mut(wide).zip(&mut lines).take(count) {
            to.iter_mut().zip(&from[samples(&columns.read)]).for_each(|(to, &it)| *to = it.into());
        }
        let part = [0.0..count as f64, columns.part.clone()];
        pass::<P>((strip, [count, columns.read.len()]), part, (result, [count, width]), by);
        result.iter_mut().for_each(|sample| *sample = store(*sample).into());
    }
    let part = [rows.part, 0.0..width as f64];
    pass::<P>((across, [rows.read.len(), width]), part, (scaled, [height, width]), by);

    let lines = frame.chunks_mut(at.size[1] * channels).skip(rows.target.start);
    for (to, from) in lines.zip(scaled.chunks(narrow)) {
        to[samples(&columns.target)].iter_mut().zip(from).for_each(|(to, &it)| *to = store(it));
    }
    if memory.len() <= MOST_KEPT {
        KEPT.set(memory);
    }
    Ok(())
}

/// Rounds a half up. Adding 2²³ leaves the whole number in the low bits, which vectorises.
fn to_byte(level: f32) -> u8 {
    ((level + 1.0 / 32768.0).clamp(0.0, 255.0) + 8_388_608.0).to_bits() as u8
}

/// Scales a part of one picture to all of another. Each has its height and width.
fn pass<P: PixelTrait>(
    (from, full): (&[f32], [usize; 2]),
    [rows, columns]: [Range<f64>; 2],
    (to, size): (&mut [f32], [usize; 2]),
    by: Interpolation,
) {
    let (from, to) = (bytemuck::cast_slice(from), bytemuck::cast_slice_mut(to));
    let from = TypedImageRef::<P>::from_buffer(full[1] as u32, full[0] as u32, from);
    let to = TypedImage::<P>::from_buffer(size[1] as u32, size[0] as u32, to);
    // A part that ends at the picture's edge must not pass it by a rounding error.
    let length = |range: &Range<f64>| match range.end - range.start {
        length if range.start + length > range.end => length.next_down(),
        length => length,
    };
    let options = ResizeOptions::new().resize_alg(algorithm(by));
    let options = options.crop(columns.start, rows.start, length(&columns), length(&rows));
    let (from, mut to) = (from.expect("it holds its pixels"), to.expect("it was made to fit"));
    Resizer::new().resize_typed(&from, &mut to, &options).expect("the part lies in the picture");
}

fn algorithm(interpolation: Interpolation) -> ResizeAlg {
    ResizeAlg::Convolution(match interpolation {
        Interpolation::Nearest => return ResizeAlg::Nearest,
        Interpolation::OpenCv => return ResizeAlg::Interpolation(FilterType::Bilinear),
        Interpolation::Box => FilterType::Box,
        Interpolation::Bilinear | Interpolation::Unrounded => FilterType::Bilinear,
        Interpolation::Hamming => FilterType::Hamming,
        Interpolation::Bicubic => FilterType::CatmullRom,
        Interpolation::Lanczos => FilterType::Lanczos3,
    })
}
