//! GIF frames of drawings. Flat colours stay exact, and only what has changed is stored.

use std::collections::HashMap;

use image::RgbaImage;

const UNCHANGED: u8 = 0;

#[derive(Default)]
pub(super) struct DrawnFrames {
    last: Vec<u32>,
}

impl DrawnFrames {
    pub(super) fn next(&mut self, picture: &RgbaImage) -> gif::Frame<'static> {
        let pixels: Vec<u32> = bytemuck::pod_collect_to_vec(picture.as_raw());
        let (last, width) = (std::mem::take(&mut self.last), picture.width() as usize);
        let line = |y: usize| y * width..(y + 1) * width;
        let changed = |&y: &usize| last.get(line(y)) != Some(&pixels[line(y)]);
        let mut lines = 0..picture.height() as usize;
        let top = lines.find(changed).unwrap_or(0);
        let bottom = lines.rfind(changed).unwrap_or(top) + 1;

        // Runs of one colour, or of `None` for pixels that stay.
        let mut runs: Vec<(Option<u32>, usize)> = Vec::new();
        for (i, &pixel) in pixels.iter().enumerate().take(bottom * width).skip(top * width) {
            let colour = (last.get(i) != Some(&pixel)).then_some(pixel);
            match runs.last_mut() {
                Some((same, length)) if *same == colour => *length += 1,
                _ => runs.push((colour, 1)),
            }
        }
        let (palette, indices) = palette(&runs);
        let mut buffer = Vec::with_capacity((bottom - top) * width);
        for (colour, length) in runs {
            buffer
                .resize(buffer.len() + length, colour.map_or(UNCHANGED, |colour| indices[&colour]));
        }
        self.last = pixels;
        gif::Frame {
            top: top as u16,
            width: width as u16,
            height: (bottom - top) as u16,
            palette: Some(palette.concat()),
            transparent: Some(UNCHANGED),
            dispose: gif::DisposalMethod::Keep,
            buffer: buffer.into(),
            ..Default::default()
        }
    }
}

/// The commonest colours, and the index of each colour's nearest. The fuller the palette, the
/// more a colour must differ from those in it to get in.
fn palette(runs: &[(Option<u32>, usize)]) -> (Vec<[u8; 3]>, HashMap<u32, u8>) {
    let mut counts = HashMap::<u32, usize>::new();
    for &(colour, length) in runs {
        if let Some(colour) = colour {
            *counts.entry(colour).or_default() += length;
        }
    }
    let mut commonest: Vec<_> = counts.into_iter().collect();
    commonest.sort_unstable_by_key(|&(colour, count)| (std::cmp::Reverse(count), colour));
    let mut palette = vec![[0; 3]];
    let index = |(colour, count): (u32, usize)| {
        let [r, g, b, _] = colour.to_ne_bytes();
        let distance = |other: &[u8; 3]| {
            other[0].abs_diff(r).max(other[1].abs_diff(g)).max(other[2].abs_diff(b))
        };
        let nearest =
            palette.iter().map(distance).enumerate().skip(1).min_by_key(|&(_, distance)| distance);
        let tolerance = if count > 200 && palette.len() < 128 { 0 } else { 6 + palette.len() / 24 };
        match nearest {
            Some((index, distance))
                if usize::from(distance) <= tolerance || palette.len() == 256 =>
            {
                (colour, index as u8)
            }
            _ => {
                palette.push([r, g, b]);
                (colour, (palette.len() - 1) as u8)
            }
        }
    };
    let indices = commonest.into_iter().map(index).collect();
    (palette, indices)
}
