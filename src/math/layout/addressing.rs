use rayon::prelude::*;
use strum::VariantArray;

use super::{Axis, Digit, Layout, LayoutError};
use crate::math::tensor::{Index, Shape, Tensor};

/// A [`Layout`] bound to a shape. Addresses count scalars, not bytes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Addressing {
    layout: Layout,
    shape: Shape,
    taps: usize,
    places: Vec<Place>,
    size: usize,
}

/// A digit with the number of values that it takes and the distance between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub digit: Digit,
    pub extent: usize,
    pub stride: usize,
}

/// What lies at an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    Element(Index),
    /// Room for an index past the shape, such as the fourth lane of three channels.
    Spare(Index),
    /// Skipped to align a stride.
    Gap,
}

fn length(axis: Axis, shape: Shape, taps: usize) -> usize {
    match axis {
        Axis::N => shape.n,
        Axis::C => shape.c / taps,
        Axis::Y => shape.h,
        Axis::X => shape.w,
        Axis::Pixel => shape.n.saturating_mul(shape.area()),
        Axis::Tap => taps,
    }
}

impl Addressing {
    pub(super) fn new(
        layout: &Layout,
        shape: Shape,
        taps: usize,
        element_bytes: usize,
    ) -> Result<Self, LayoutError> {
        let length = |axis| length(axis, shape, taps);
        let has = |axis| layout.digits.iter().any(|digit| digit.axis == axis);
        let placed = |axis| has(axis) || (axis != Axis::C && has(Axis::Pixel));
        let mut axes = [Axis::N, Axis::C, Axis::Y, Axis::X].into_iter();
        if let Some(axis) = axes.find(|&axis| length(axis) > 1 && !placed(axis)) {
            let layout = layout.to_string();
            return Err(LayoutError::MissingAxis { layout, axis: axis.symbol(), shape });
        }
        let mut size: usize = 1;
        let mut places = Vec::new();
        for &digit in layout.digits.iter().rev() {
            let stride = size.next_multiple_of(digit.align.unwrap_or(1).div_ceil(element_bytes));
            let extent = digit.modulus.unwrap_or(length(digit.axis).div_ceil(digit.divisor));
            places.insert(0, Place { digit, extent, stride });
            size = stride.saturating_mul(extent);
            if size > 1 << 48 {
                return Err(LayoutError::TooLarge { layout: layout.to_string(), shape });
            }
        }
        Ok(Self { layout: layout.clone(), shape, taps, places, size })
    }

    pub(super) fn length(&self, axis: Axis) -> usize {
        length(axis, self.shape, self.taps)
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The channels of the shape that make one `c` of the layout: 1 unless it has a `k`.
    pub fn taps(&self) -> usize {
        self.taps
    }

    pub fn places(&self) -> &[Place] {
        &self.places
    }

    /// The number of scalars in memory, spare ones and gaps included.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The value of one digit at `at`.
    pub fn digit_at(&self, place: &Place, at: Index) -> usize {
        let value = match place.digit.axis {
            Axis::N => at.n,
            Axis::C => at.c / self.taps,
            Axis::Y => at.y,
            Axis::X => at.x,
            Axis::Pixel => (at.n * self.shape.h + at.y) * self.shape.w + at.x,
            Axis::Tap => at.c % self.taps,
        };
        value / place.digit.divisor % place.extent
    }

    pub fn address(&self, at: Index) -> usize {
        self.places.iter().map(|place| self.digit_at(place, at) * place.stride).sum()
    }

    /// The inverse of [`Self::address`].
    pub fn locate(&self, mut address: usize) -> Slot {
        let mut values = [0; Axis::VARIANTS.len()];
        for place in &self.places {
            if address / place.stride >= place.extent {
                return Slot::Gap;
            }
            values[place.digit.axis as usize] += address / place.stride * place.digit.divisor;
            address %= place.stride;
        }
        let [n, c, y, x, p, k] = values;
        let Shape { h, w, .. } = self.shape;
        let at = Index::new(n + p / (h * w), c * self.taps + k, y + p / w % h, x + p % w);
        match () {
            () if address > 0 => Slot::Gap,
            () if self.shape.contains(at) && k < self.taps => Slot::Element(at),
            () => Slot::Spare(at),
        }
    }

    /// The tensor as it lies in memory, with zero in spare lanes and gaps.
    pub fn pack(&self, tensor: &Tensor) -> Vec<f32> {
        assert_eq!(tensor.shape(), self.shape);
        self.pack_rows(tensor.values().chunks(self.shape.w))
    }

    /// The same from the tensor's rows, in NCHW order, wherever they lie.
    pub fn pack_rows<'a>(&self, rows: impl Iterator<Item = &'a [f32]>) -> Vec<f32> {
        let mut memory = vec![0.0; self.size];
        let addresses = self.rows();
        for (row, values) in rows.enumerate() {
            addresses(row, &mut |base, columns| {
                columns.iter().zip(values).for_each(|(x, &value)| memory[base + x] = value);
            });
        }
        memory
    }

    /// # Panics
    /// If `memory` is shorter than the last element's address.
    pub fn unpack(&self, memory: &[f32]) -> Tensor {
        let mut tensor = Tensor::filled(self.shape, 0.0);
        let (addresses, rows) = (self.rows(), tensor.values_mut().par_chunks_mut(self.shape.w));
        rows.with_min_len(64).enumerate().for_each(|(row, values)| {
            addresses(row, &mut |base, columns| {
                columns.iter().zip(&mut *values).for_each(|(x, value)| *value = memory[base + x]);
            });
        });
        tensor
    }

    /// Gives the addresses of one row of the tensor, as a base and an offset for each column.
    /// Unless pixels are numbered across rows, all rows share the offsets.
    #[expect(clippy::type_complexity)]
    fn rows(&self) -> impl Fn(usize, &mut dyn FnMut(usize, &[usize])) + Sync {
        let row_from = |start: Index| -> Vec<usize> {
            (0..self.shape.w).map(|x| self.address(Index { x, ..start })).collect()
        };
        let across_rows = self.places.iter().any(|place| place.digit.axis == Axis::Pixel);
        // Then an address is also a sum of one offset for each axis. Weights have millions of rows.
        let shared = (!across_rows).then(|| {
            let along = |len, at: fn(usize) -> Index| {
                (0..len).map(|i| self.address(at(i))).collect::<Vec<_>>()
            };
            [
                along(self.shape.n, |n| Index::new(n, 0, 0, 0)),
                along(self.shape.c, |c| Index::new(0, c, 0, 0)),
                along(self.shape.h, |y| Index::new(0, 0, y, 0)),
                row_from(Index::default()),
            ]
        });
        move |row, visit| {
            let start = self.shape.index(row * self.shape.w);
            match &shared {
                Some([n, c, y, columns]) => visit(n[start.n] + c[start.c] + y[start.y], columns),
                None => visit(0, &row_from(start)),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::layout::NAMED;

    #[test]
    fn named_layouts_follow_their_published_formulas() {
        let shape @ Shape { c: channels, h, w, .. } = Shape::new(2, 5, 3, 7);
        let cg = shape.quads();
        for at @ Index { n, c, y, x } in shape.indices() {
            let expected = [
                ("nchw", ((n * channels + c) * h + y) * w + x),
                ("nhwc", ((n * h + y) * w + x) * channels + c),
                ("nhwc4", ((n * h + y) * w + x) * 4 * cg + c),
                ("nc4hw4", (((n * cg + c / 4) * h + y) * w + x) * 4 + c % 4),
                ("nc8hw8", ((n * h + y) * w + x) * 8 + c),
                ("nhc4w4", (((n * h + y) * cg + c / 4) * w + x) * 4 + c % 4),
                ("nchw-cstep", (n * channels + c) * 24 + y * w + x),
            ];
            for (name, address) in expected {
                assert_eq!(
                    Layout::known(name).bind(shape, 4).unwrap().address(at),
                    address,
                    "{name}"
                );
            }
        }
    }

    #[test]
    fn every_address_is_located_and_packing_round_trips() {
        let mut rng = fastrand::Rng::with_seed(1);
        let texts = NAMED.map(|(name, _)| name).into_iter().chain(["x/2, c@32, n, y, x%2"]);
        for text in texts.cycle().take(220) {
            let taps = rng.usize(1..5);
            let shape = Shape::new(
                rng.usize(1..3),
                rng.usize(1..7) * taps,
                rng.usize(1..5),
                rng.usize(1..6),
            );
            let memory =
                Layout::known(text).bind_patches(shape, taps, rng.usize(1..3) * 2).unwrap();
            let tensor = Tensor::random(shape, 2);
            let packed = memory.pack(&tensor);
            assert_eq!(memory.unpack(&packed), tensor);
            for (address, value) in packed.into_iter().enumerate() {
                let expected = match memory.locate(address) {
                    Slot::Element(at) => tensor[at],
                    Slot::Spare(_) | Slot::Gap => 0.0,
                };
                assert_eq!(value, expected, "{text} of {shape} at {address}");
            }
        }
    }

    #[test]
    fn digits_that_lose_or_repeat_elements_are_refused() {
        for text in ["n, c/4, y, x", "n, c, c, y, x", "c/8, c%4", "p, x, c", "n, q", "c/0, c%0", ""]
        {
            assert!(text.parse::<Layout>().is_err(), "{text}");
        }
        assert!(Layout::known("c, y, x").bind(Shape::new(2, 1, 1, 1), 4).is_err());
    }
}
