//! What a filter does to waves: its frequency response.

use std::f64::consts::TAU;

use super::Matrix;

/// A real and an imaginary part.
type Complex = [f64; 2];

impl Matrix {
    /// How many times as strong a wave comes out, with so many turns a tap down and across.
    pub fn response(&self, [down, across]: [f32; 2]) -> f32 {
        strength(&self.rows_at(across.into()), down.into(), self.noise())
    }

    /// The same on a square of frequencies, from half a turn a pixel backwards to half a turn
    /// forwards, for taps that lie `dilation` pixels apart.
    pub fn responses(&self, side: usize, dilation: [usize; 2]) -> Self {
        let turns =
            |at: usize, axis: usize| (at as f64 / (side - 1) as f64 - 0.5) * dilation[axis] as f64;
        let columns = Vec::from_iter((0..side).map(|x| self.rows_at(turns(x, 1))));
        let noise = self.noise();
        Self::from_fn(side, side, |y, x| strength(&columns[x], turns(y, 0), noise))
    }

    fn rows_at(&self, across: f64) -> Vec<Complex> {
        let rows = self.values.chunks(self.width);
        rows.map(|row| fourier(row.iter().map(|&weight| [weight.into(), 0.0]), across)).collect()
    }

    /// What may be left where the taps cancel, because they are rounded.
    fn noise(&self) -> f32 {
        1e-5 * self.values.iter().map(|weight| weight.abs()).sum::<f32>()
    }
}

fn strength(rows: &[Complex], down: f64, noise: f32) -> f32 {
    let [real, imaginary] = fourier(rows.iter().copied(), down);
    let strength = real.hypot(imaginary) as f32;
    if strength > noise { strength } else { 0.0 }
}

/// Σ term · e^(2πi · turns · its number)
fn fourier(terms: impl DoubleEndedIterator<Item = Complex>, turns: f64) -> Complex {
    let (sin, cos) = (TAU * turns).sin_cos();
    terms.rfold([0.0; 2], |[x, y], term| [x * cos - y * sin + term[0], x * sin + y * cos + term[1]])
}
