use super::Quad;
use crate::compute::plan::Band;
use crate::math::tensor::Shape;

/// A tensor in nc4hw4 that is read by rows, whichever bands they lie in.
pub struct Rows<'a> {
    pub shape: Shape,
    /// Those that are needed.
    pub bands: Vec<(Band, &'a [Quad])>,
}

impl<'a> Rows<'a> {
    pub fn whole(shape: Shape, quads: &'a [Quad]) -> Self {
        Self { shape, bands: vec![(Band::whole(shape), quads)] }
    }

    #[inline]
    pub(super) fn row(&self, n: usize, quad: usize, y: usize) -> &'a [Quad] {
        let holds = |(band, _): &&(Band, _)| band.images.contains(&n) && band.rows.contains(&y);
        let (band, quads) =
            self.bands.iter().find(holds).expect("the plan lists each band that is read");
        let plane = (n - band.images.start) * self.shape.quads() + quad;
        &quads[(plane * band.rows.len() + y - band.rows.start) * self.shape.w..][..self.shape.w]
    }
}
