//! A camera's bytes, turned into RGB.

use crate::math::tensor::Rgb8;

/// In order of preference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Packing {
    Yuyv,
    Uyvy,
    Nv12,
    Yu12,
    Mjpeg,
}

impl Packing {
    pub(super) fn of(fourcc: [u8; 4]) -> Option<Self> {
        Some(match &fourcc {
            b"YUYV" => Self::Yuyv,
            b"UYVY" => Self::Uyvy,
            b"NV12" => Self::Nv12,
            b"YU12" => Self::Yu12,
            b"MJPG" | b"JPEG" => Self::Mjpeg,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct ColourSpace {
    /// The shares of red and of blue in luma.
    pub weights: [f32; 2],
    /// Otherwise luma runs from 16 to 235, and chroma from 16 to 240.
    pub full_range: bool,
}

impl ColourSpace {
    pub(super) const BT601: [f32; 2] = [0.299, 0.114];
    pub(super) const BT709: [f32; 2] = [0.2126, 0.0722];
    pub(super) const BT2020: [f32; 2] = [0.2627, 0.0593];
    pub(super) const SMPTE240: [f32; 2] = [0.2122, 0.0865];

    /// Converts two pixels that share their chroma, in 16.16 fixed point.
    fn converter(self) -> impl Fn([u8; 2], u8, u8) -> [u8; 6] {
        let [red, blue] = self.weights;
        let (black, luma, chroma) =
            if self.full_range { (0, 255.0, 255.0) } else { (16, 219.0, 224.0) };
        let fixed = |gain: f32, range: f32| (gain * 255.0 / range * 65536.0).round() as i32;
        let (to_red, to_blue, green) = (2.0 * (1.0 - red), 2.0 * (1.0 - blue), 1.0 - red - blue);
        let gain = fixed(1.0, luma);
        let [red_cr, green_cr, green_cb, blue_cb] =
            [to_red, -to_red * red / green, -to_blue * blue / green, to_blue]
                .map(|gain| fixed(gain, chroma));
        move |[left, right], cb, cr| {
            let (cb, cr) = (i32::from(cb) - 128, i32::from(cr) - 128);
            let (r, g, b) = (red_cr * cr, green_cr * cr + green_cb * cb, blue_cb * cb);
            let level = |y: u8, tint: i32| {
                (((i32::from(y) - black) * gain + tint + 32768) >> 16).clamp(0, 255) as u8
            };
            [
                level(left, r),
                level(left, g),
                level(left, b),
                level(right, r),
                level(right, g),
                level(right, b),
            ]
        }
    }
}

pub(super) struct Encoding {
    pub packing: Packing,
    pub width: usize,
    pub height: usize,
    /// Of the first plane, padding included.
    pub bytes_per_line: usize,
    pub colours: ColourSpace,
}

impl Encoding {
    /// `None` for a short or damaged frame, which USB cameras send now and then.
    pub(super) fn decode(&self, frame: &[u8]) -> Option<Rgb8> {
        if self.packing == Packing::Mjpeg {
            let picture = image::load_from_memory_with_format(frame, image::ImageFormat::Jpeg);
            return Some(picture.ok()?.into_rgb8().into());
        }
        let (pairs, height, line) = (self.width / 2, self.height, self.bytes_per_line);
        let convert = self.colours.converter();
        let run = |start: usize, per_pair: usize| frame.get(start..start + pairs * per_pair);
        let mut rgb = vec![[0; 6]; pairs * height];
        for (y, row) in rgb.chunks_exact_mut(pairs.max(1)).enumerate() {
            let row = row.iter_mut();
            match self.packing {
                Packing::Yuyv => row
                    .zip(run(y * line, 4)?.as_chunks().0)
                    .for_each(|(to, &[left, cb, right, cr])| *to = convert([left, right], cb, cr)),
                Packing::Uyvy => row
                    .zip(run(y * line, 4)?.as_chunks().0)
                    .for_each(|(to, &[cb, left, cr, right])| *to = convert([left, right], cb, cr)),
                Packing::Nv12 => row
                    .zip(run(y * line, 2)?.as_chunks().0)
                    .zip(run((height + y / 2) * line, 2)?.as_chunks().0)
                    .for_each(|((to, &luma), &[cb, cr])| *to = convert(luma, cb, cr)),
                _ => {
                    let chroma = |plane: usize| {
                        run(height * line + (plane * height.div_ceil(2) + y / 2) * (line / 2), 1)
                    };
                    row.zip(run(y * line, 2)?.as_chunks().0)
                        .zip(chroma(0)?.iter().zip(chroma(1)?))
                        .for_each(|((to, &luma), (&cb, &cr))| *to = convert(luma, cb, cr));
                }
            }
        }
        (!rgb.is_empty()).then(|| Rgb8 { width: pairs * 2, height, bytes: rgb.into_flattened() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(
        packing: Packing,
        bytes_per_line: usize,
        colours: ColourSpace,
        frame: &[u8],
    ) -> Option<Vec<u8>> {
        Encoding { packing, width: 2, height: 2, bytes_per_line, colours }
            .decode(frame)
            .map(|rgb| rgb.bytes)
    }

    /// The codes are the published ones for the red and cyan of 75% colour bars.
    #[test]
    fn every_packing_gives_the_colour_bars_back() {
        for (weights, full_range, [y, u, v], rgb) in [
            (ColourSpace::BT601, false, [65, 100, 212], [191, 0, 0]),
            (ColourSpace::BT601, false, [131, 156, 44], [0, 191, 191]),
            (ColourSpace::BT709, false, [51, 109, 212], [191, 0, 0]),
            (ColourSpace::BT709, false, [145, 147, 44], [0, 191, 191]),
            (ColourSpace::BT601, true, [57, 96, 224], [191, 0, 0]),
        ] {
            let colours = ColourSpace { weights, full_range };
            for (packing, line, frame) in [
                (Packing::Yuyv, 6, vec![y, u, y, v, 9, 9, y, u, y, v]),
                (Packing::Uyvy, 4, vec![u, y, v, y, u, y, v, y]),
                (Packing::Nv12, 4, vec![y, y, 9, 9, y, y, 9, 9, u, v]),
                (Packing::Yu12, 4, vec![y, y, 9, 9, y, y, 9, 9, u, 9, v]),
            ] {
                let got = decode(packing, line, colours, &frame).unwrap();
                let close = got.iter().zip(rgb.repeat(4)).all(|(a, b)| a.abs_diff(b) <= 1);
                assert!(close && got.len() == 12, "{packing:?} {colours:?} gave {got:?}");
                assert_eq!(decode(packing, line, colours, &frame[1..]), None);
            }
        }
    }

    /// Webcams leave out the Huffman tables, which are then the standard ones.
    #[test]
    fn mjpeg_decodes_without_its_tables() {
        let colours = ColourSpace { weights: ColourSpace::BT601, full_range: true };
        let frame = include_bytes!("../../../tests/data/inputs/kinds/webcam.mjpeg");
        let got = decode(Packing::Mjpeg, 0, colours, frame).unwrap();
        assert!(
            got.iter().zip([200, 90, 40].repeat(15)).all(|(a, b)| a.abs_diff(b) <= 2),
            "{got:?}"
        );
        assert_eq!(decode(Packing::Mjpeg, 0, colours, &frame[..40]), None);
    }
}
