use super::Quad;
use crate::math::tensor::{Band, Shape};

/// A tensor in nc4hw4 that is read by rows, whichever bands they lie in.
#[derive(Clone)]
pub struct Rows<'a> {
    pub shape: Shape,
    /// Those that are needed.
    pub bands: Vec<(Band, &'a [Quad])>,
}

impl<'a> Rows<'a> {
    pub fn whole(shape: Shape, quads: &'a [Quad]) -> Self {
        Self { shape, bands: vec![(Band::whole(shape), quads)] }
    }

    pub(super) fn row(&self, n: usize, quad: usize, y: usize) -> &'a [Quad] {
        self.line(n, y).row(quad)
    }

    /// The row that a result takes from it, where an axis of length 1 is broadcast.
    pub(super) fn row_for(&self, [n, quad, y]: [usize; 3]) -> &'a [Quad] {
        self.row(n % self.shape.n, quad % self.shape.quads(), y % self.shape.h)
    }

    /// Copies that row, and broadcasts its columns and lanes too.
    pub(super) fn broadcast(&self, at: [usize; 3], row: &mut [Quad]) {
        let spread = |pixel: Quad| if self.shape.c == 1 { [pixel[0]; 4] } else { pixel };
        match self.row_for(at) {
            &[pixel] => row.fill(spread(pixel)),
            pixels if self.shape.c > 1 => row.copy_from_slice(pixels),
            pixels => (0..row.len()).for_each(|x| row[x] = spread(pixels[x])),
        }
    }

    /// All its values, if they are in one band.
    pub(super) fn in_one_piece(&self) -> Option<&'a [f32]> {
        let (band, quads) = self.bands.first()?;
        (*band == Band::whole(self.shape)).then_some(quads.as_flattened())
    }

    pub(super) fn line(&self, n: usize, y: usize) -> Line<'a> {
        let holds = |(band, _): &&(Band, _)| band.images.contains(&n) && band.rows.contains(&y);
        let (band, quads) =
            self.bands.iter().find(holds).expect("the plan lists each band that is read");
        let (width, plane) = (self.shape.w, band.rows.len() * self.shape.w);
        let image = (n - band.images.start) * self.shape.quads() * plane;
        Line { quads: &quads[image + (y - band.rows.start) * width..], plane, width }
    }
}

/// The same row of every quad of one image.
pub(super) struct Line<'a> {
    quads: &'a [Quad],
    plane: usize,
    width: usize,
}

impl<'a> Line<'a> {
    #[inline]
    pub(super) fn row(&self, quad: usize) -> &'a [Quad] {
        &self.quads[quad * self.plane..][..self.width]
    }
}
