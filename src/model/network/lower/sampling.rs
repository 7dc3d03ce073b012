//! GridSample: a weighted sum of a few lookups among each map's pixels.

use super::call::{integers_of, sizes};
use super::{Call, Lowered, Lowering, Refusal, Value, check_computable, filled, invalid};
use crate::math::conv::Activation;
use crate::math::op::Function;
use crate::math::tensor::{ChannelOrder, Number};

/// How one axis of the maps is sampled.
#[derive(Clone, Copy)]
struct Sampler {
    len: f32,
    mode: &'static str,
    padding: &'static str,
    aligns_corners: bool,
}

/// For each output pixel, a place along one axis and its weight.
struct Tap {
    place: Value,
    weight: Value,
}

impl Lowering {
    pub(super) fn sampling(&mut self, call: &Call) -> Lowered {
        match call.step.operator.as_str() {
            "GridSample" => self.grid_sample(call),
            "AffineGrid" => self.affine_grid(call),
            _ => Err(Refusal::Operator),
        }
    }

    fn grid_sample(&mut self, call: &Call) -> Lowered {
        let (x, grid) = (call.input(0)?, call.input(1)?);
        let (&[n, c, h, w], &[images, rows, columns, 2]) = (x.dims(), grid.dims()) else {
            let (x, grid) = (x.dims(), grid.dims());
            return Err(Refusal::Unsupported(format!("sampling {x:?} by {grid:?}")));
        };
        check_computable(x.dims())?;
        if images != n {
            return Err(invalid(format!("there are {images} grids for {n} images")));
        }
        let modes = ["linear", "bilinear", "nearest", "cubic", "bicubic"];
        let sampler = Sampler {
            len: 0.0,
            mode: call.choice("mode", &modes)?.trim_start_matches("bi"),
            padding: call.choice("padding_mode", &["zeros", "border", "reflection"])?,
            aligns_corners: call.flag("align_corners")?,
        };
        let [across, down] = [(0, w), (1, h)].map(|(i, len)| {
            let points = self.part(&grid, 3, i, 1)?;
            let points = self.reshape(&points, vec![n, 1, rows * columns])?;
            let points = self.in_order(&points, ChannelOrder::First)?;
            self.taps(&points, Sampler { len: len as f32, ..sampler })
        });
        let (across, pixels, mut shares) =
            (across?, self.reshape(&x, vec![n, c, h * w])?, Vec::new());
        for row in down? {
            let start = self.scaled(&row.place, w as f32)?;
            for column in &across {
                let place = self.binary(Function::Add, &start, &column.place)?;
                let weight = self.binary(Function::Mul, &row.weight, &column.weight)?;
                let values = self.look_up(&pixels, &place)?;
                shares.push(self.binary(Function::Mul, &values, &weight)?);
            }
        }
        let sum = self.fold(Function::Add, &shares)?;
        self.reshape(&sum, vec![n, c, rows, columns])
    }

    /// `points` run from −1 to 1 over the maps.
    fn taps(&mut self, points: &Value, sampler: Sampler) -> Result<Vec<Tap>, Refusal> {
        let shifted = self.line(points, 1.0, 1.0)?;
        let centres = match sampler.aligns_corners {
            true => self.scaled(&shifted, (sampler.len - 1.0) / 2.0)?,
            false => self.line(&shifted, sampler.len / 2.0, -0.5)?,
        };
        if sampler.mode == "nearest" {
            let place = self.unary(Function::Round, &centres)?;
            return Ok(vec![self.padded(Tap { place, weight: 1.0.into() }, sampler)?]);
        }
        let floor = self.unary(Function::Floor, &centres)?;
        let fraction = self.binary(Function::Sub, &centres, &floor)?;
        // Each tap's offset, and its weight as a polynomial of the fraction, the highest power first.
        let polynomials: &[(f32, &[f32])] = match sampler.mode {
            "linear" => &[(0.0, &[-1.0, 1.0]), (1.0, &[1.0, 0.0])],
            _ => &[
                (-1.0, &[-0.75, 1.5, -0.75, 0.0]),
                (0.0, &[1.25, -2.25, 0.0, 1.0]),
                (1.0, &[-1.25, 1.5, 0.75, 0.0]),
                (2.0, &[0.75, -0.75, 0.0, 0.0]),
            ],
        };
        let tap = |&(offset, factors): &(f32, &[f32])| {
            let weight =
                factors[1..].iter().try_fold(Value::from(factors[0]), |sum, &factor| {
                    let product = self.binary(Function::Mul, &fraction, &sum)?;
                    self.line(&product, 1.0, factor)
                })?;
            let place = self.line(&floor, 1.0, offset)?;
            self.padded(Tap { place, weight }, sampler)
        };
        polynomials.iter().map(tap).collect()
    }

    /// Brings a tap's places inside the maps.
    fn padded(
        &mut self,
        Tap { mut place, mut weight }: Tap,
        sampler: Sampler,
    ) -> Result<Tap, Refusal> {
        if sampler.padding == "reflection" {
            let mirror = 2.0 * sampler.len - if sampler.aligns_corners { 2.0 } else { 1.0 };
            let period = if sampler.aligns_corners { mirror.max(1.0) } else { mirror + 1.0 };
            let turns = self.line(&place, period.recip(), 0.5 / period)?;
            let turns = self.unary(Function::Floor, &turns)?;
            let start = self.scaled(&turns, period)?;
            let forwards = self.binary(Function::Sub, &place, &start)?;
            let backwards = self.binary(Function::Sub, &mirror.into(), &forwards)?;
            place = self.binary(Function::Min, &forwards, &backwards)?;
        }
        let inside =
            self.activate(&place, Activation::Clip { low: 0.0, high: sampler.len - 1.0 })?;
        if sampler.padding == "zeros" {
            let is_inside = self.binary(Function::Equal, &place, &inside)?;
            weight = self.binary(Function::Keep, &weight, &is_inside)?;
        }
        Ok(Tap { place: inside, weight })
    }

    fn affine_grid(&mut self, call: &Call) -> Lowered {
        let (matrices, dims) = (call.input(0)?, sizes(&integers_of(&call.constant(1)?))?);
        let (&[n, _, h, w], [_, 2, 3]) = (&dims[..], matrices.dims()) else {
            return Err(Refusal::Unsupported(format!("a grid for {dims:?}")));
        };
        let aligns_corners = call.flag("align_corners")?;
        let point = |at: usize, len: usize| match aligns_corners {
            true => 2.0 * at as f64 / (len - 1).max(1) as f64 - 1.0,
            false => (2 * at + 1) as f64 / len as f64 - 1.0,
        };
        let points = filled(vec![h.saturating_mul(w), 3], Number::F32, |i| {
            [point(i / 3 % w, w), point(i / 3 / w, h), 1.0][i % 3]
        })?;
        let turned = self.transpose(&matrices, &[0, 2, 1])?;
        let moved = self.product(&points, &turned)?;
        self.reshape(&moved, vec![n, h, w, 2])
    }
}
