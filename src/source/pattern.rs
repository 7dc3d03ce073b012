//! Test patterns. Each is drawn at the size that is asked for, so that none is blurred by scaling.

use std::f64::consts::{PI, TAU};

use serde::{Deserialize, Serialize};

use crate::math::tensor::{Frame, Index, Rgb8, Shape, Tensor};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::VariantArray, strum::VariantNames)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Pattern {
    /// One white pixel: the output is the filter, turned half a circle.
    Impulse,
    Edge,
    Checkerboard,
    /// Rings that tighten to the Nyquist rate at the sides: the output is the frequency response.
    ZonePlate,
    Noise,
    Moving,
}

impl Pattern {
    pub(super) fn shape(self) -> Shape {
        match self {
            Self::Impulse => Shape::new(1, 1, 33, 33),
            Self::Edge | Self::Checkerboard => Shape::new(1, 1, 64, 64),
            Self::ZonePlate | Self::Noise => Shape::new(1, 1, 256, 256),
            Self::Moving => Shape::new(1, 3, 360, 640),
        }
    }

    /// `phase` runs from 0 to 1 over one loop of the moving pattern.
    pub(super) fn draw(self, [height, width]: [usize; 2], phase: f64) -> Frame {
        let shape = Shape::new(1, 1, height, width);
        let mask =
            |is_white: &dyn Fn(Index) -> bool| Tensor::from_fn(shape, |at| is_white(at).into());
        let square = height.min(width).div_ceil(8);
        let tensor = match self {
            Self::Impulse => mask(&|at| (at.y, at.x) == (height / 2, width / 2)),
            Self::Edge => mask(&|at| at.x >= width / 2),
            Self::Checkerboard => mask(&|at| (at.y / square + at.x / square).is_multiple_of(2)),
            Self::ZonePlate => Tensor::from_fn(shape, |at| {
                let squared = at.y.abs_diff(height / 2).pow(2) + at.x.abs_diff(width / 2).pow(2);
                (0.5 + 0.5 * (PI * squared as f64 / height.max(width) as f64).cos()) as f32
            }),
            Self::Noise => Tensor::random(shape, 0).map(|value| 0.5 + 0.5 * value),
            Self::Moving => return moving(height, width, phase).into(),
        };
        tensor.into()
    }
}

/// A disc, a square and a striped patch circle over a gradient, so that edges of every
/// direction and colour go by.
fn moving(height: usize, width: usize, phase: f64) -> Rgb8 {
    /// How far outside a shape a point lies, in radii.
    type Distance = fn(f32, f32) -> f32;
    const SHAPES: [([f32; 3], Distance); 3] = [
        ([240.0, 90.0, 60.0], |u, v| (u * u + v * v).sqrt() - 1.0),
        ([70.0, 200.0, 130.0], |u, v| u.abs().max(v.abs()) - 0.85),
        ([245.0, 235.0, 200.0], |u, v| {
            let stripe = ((u * 2.5).rem_euclid(1.0) - 0.5).abs() / 2.5 - 0.1;
            stripe.max((u * u + v * v).sqrt() - 1.0)
        }),
    ];
    let backdrop = |y: usize| {
        let shade = (40 * y / height) as u8;
        [15 + shade / 2, 20 + shade, 45 + 2 * shade].repeat(width)
    };
    let mut bytes = (0..height).map(backdrop).collect::<Vec<_>>().concat();
    let pixels = bytes.as_chunks_mut::<3>().0;
    let radius = 0.17 * height.min(width) as f32;
    for (place, (colour, distance)) in SHAPES.into_iter().enumerate() {
        let angle = TAU * (phase + place as f64 / 3.0);
        let (sin, cos) = (angle.sin() as f32, angle.cos() as f32);
        let centre = [height as f32 * (0.5 + 0.27 * sin), width as f32 * (0.5 + 0.3 * cos)];
        let near = |centre: f32, end: usize| {
            (centre - 1.3 * radius) as usize..end.min((centre + 1.3 * radius) as usize + 2)
        };
        for y in near(centre[0], height) {
            for x in near(centre[1], width) {
                let (down, right) =
                    ((y as f32 - centre[0]) / radius, (x as f32 - centre[1]) / radius);
                let outside = distance(right * cos - down * sin, right * sin + down * cos) * radius;
                let cover = (0.5 - outside).clamp(0.0, 1.0);
                for (byte, paint) in pixels[y * width + x].iter_mut().zip(colour) {
                    *byte = (f32::from(*byte) * (1.0 - cover) + paint * cover) as u8;
                }
            }
        }
    }
    Rgb8 { width, height, bytes }
}
