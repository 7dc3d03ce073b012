//! A band goes to and from the GPU in pieces, so that no second copy of a large tensor is made.

use std::ops::Range;

use crate::math::tensor::{Band, Index, Shape};

/// A block of a tensor that lies in one stretch of its band's buffer, as nc4hw4 of its own.
pub(super) struct Piece {
    /// Its first element, in the whole tensor.
    start: Index,
    pub shape: Shape,
    /// The scalars of the buffer that come before it.
    pub offset: usize,
}

impl Piece {
    /// Those of `band`, in the order that they lie. Each has up to `most` scalars, or one row.
    pub(super) fn all(band: &Band, whole: Shape, most: usize) -> Vec<Self> {
        let cut = |range: Range<usize>, step: usize| {
            range.clone().step_by(step).map(move |start| (start, step.min(range.end - start)))
        };
        let fitting = |scalars: usize| (most / scalars).max(1);
        let row = 4 * whole.w;
        let plane = row * band.rows.len();
        let (mut pieces, mut offset) = (Vec::new(), 0);
        for (first_image, n) in cut(band.images.clone(), fitting(plane * whole.quads())) {
            for (first_channel, c) in cut(0..whole.c, 4 * fitting(plane)) {
                for (top, h) in cut(band.rows.clone(), fitting(row)) {
                    let start = Index::new(first_image, first_channel, top, 0);
                    let shape = Shape { n, c, h, ..whole };
                    pieces.push(Self { start, shape, offset });
                    offset += n * shape.quads() * h * row;
                }
            }
        }
        pieces
    }

    /// Where each of its planes lies among the values of the whole tensor.
    pub(super) fn planes(&self, whole: Shape) -> impl Iterator<Item = Range<usize>> {
        Shape { h: 1, w: 1, ..self.shape }.indices().map(move |Index { n, c, .. }| {
            let first = Index { n: self.start.n + n, c: self.start.c + c, ..self.start };
            whole.offset(first)..whole.offset(first) + self.shape.area()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::kernel::packed;
    use crate::math::tensor::{Precision, Tensor};

    #[test]
    fn pieces_laid_end_to_end_are_the_band() {
        let mut rng = fastrand::Rng::with_seed(1);
        let pack = |tensor: Tensor| packed(tensor.shape(), Precision::F32).unwrap().pack(&tensor);
        for _ in 0..500 {
            let whole = Shape::from([4, 11, 6, 4].map(|most| rng.usize(1..=most)));
            let [images, rows] = [whole.n, whole.h].map(|len| rng.usize(..len)..len);
            let (band, tensor) = (Band { images, rows }, Tensor::random(whole, 2));
            let (most, mut memory) = (rng.usize(1..400), Vec::new());
            for piece in Piece::all(&band, whole, most) {
                assert_eq!(piece.offset, memory.len());
                let values = piece.planes(whole).flat_map(|plane| tensor.values()[plane].to_vec());
                memory.extend(pack(Tensor::new(piece.shape, values.collect())));
                assert!(memory.len() - piece.offset <= most.max(4 * whole.w));
            }
            let own = Tensor::from_fn(band.shape(whole), |at| tensor[band.global(at)]);
            assert_eq!(memory, pack(own));
        }
    }
}
