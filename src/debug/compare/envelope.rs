//! How far twins lie from a replay, which is how far a right dump may.

use super::measure::rms;
use crate::math::statistics::inner;
use crate::math::tensor::Shape;

/// How many times further than the furthest twin a dump may lie.
const ROOM: f64 = 3.0;

/// The typical sizes of some errors.
struct Sizes {
    all: f64,
    by_map: Vec<f64>,
    by_pixel: Vec<f64>,
    /// Of the part that is a multiple of the output.
    gain: f64,
    /// Of the part that is a line of the output in each map. Noise has little of it.
    linear: f64,
}

/// The largest of each size that any twin has.
pub(super) struct Envelope<'a> {
    shape: Shape,
    centre: &'a [f32],
    sizes: Sizes,
    by_element: Vec<f32>,
    /// A factor such as 1/49 is rounded too, and scales the whole output.
    gain_floor: f64,
}

impl Sizes {
    fn of(errors: &[f32], shape: Shape, centre: &[f32]) -> Self {
        let (mut by_map, mut by_pixel) = (vec![0.0; shape.c], vec![0.0; shape.n * shape.area()]);
        for (plane, errors) in errors.chunks(shape.area()).enumerate() {
            let pixels = &mut by_pixel[plane / shape.c * shape.area()..];
            let mut sum = 0.0;
            for (&error, pixel) in errors.iter().zip(pixels).filter(|(it, _)| it.is_finite()) {
                let square = f64::from(error).powi(2);
                (sum, *pixel) = (sum + square, *pixel + square);
            }
            by_map[plane % shape.c] += sum;
        }
        let count = shape.count() as f64;
        let all = (by_map.iter().sum::<f64>() / count).sqrt();
        let [by_map, by_pixel] = [by_map, by_pixel].map(|sums| {
            let each = count / sums.len() as f64;
            sums.into_iter().map(|sum| (sum / each).sqrt()).collect()
        });
        let gain = inner(errors, centre).abs() / (inner(centre, centre) * count).sqrt();
        let planes = errors.chunks(shape.area()).zip(centre.chunks(shape.area()));
        let linear: f64 = planes.map(|(errors, centre)| linear_part(errors, centre)).sum();
        Self { all, by_map, by_pixel, gain: gain.max(0.0), linear: (linear / count).sqrt() }
    }
}

/// The squared size of the line of `values` that fits `errors` best.
fn linear_part(errors: &[f32], values: &[f32]) -> f64 {
    let sum = |list: &[f32]| list.iter().filter(|it| it.is_finite()).map(|&it| f64::from(it)).sum();
    let (count, [error, value]): (_, [f64; 2]) = (values.len() as f64, [errors, values].map(sum));
    let (covariance, squares) =
        (inner(errors, values) - error * value / count, inner(values, values));
    let variance = (squares - value * value / count).max(1e-9 * squares + f64::MIN_POSITIVE);
    error * error / count + covariance * covariance / variance
}

impl<'a> Envelope<'a> {
    /// `unit` is that of the arithmetic's roundings.
    pub(super) fn new(shape: Shape, centre: &'a [f32], unit: f64) -> Self {
        let (by_map, by_pixel) = (vec![0.0; shape.c], vec![0.0; shape.n * shape.area()]);
        Self {
            shape,
            centre,
            sizes: Sizes { all: 0.0, by_map, by_pixel, gain: 0.0, linear: 0.0 },
            by_element: vec![0.0; shape.count()],
            gain_floor: unit * rms(centre),
        }
    }

    /// Widens it to hold a twin that lies this far from the centre.
    pub(super) fn widen(&mut self, errors: &[f32]) {
        let (new, sizes) = (Sizes::of(errors, self.shape, self.centre), &mut self.sizes);
        (sizes.all, sizes.gain) = (sizes.all.max(new.all), sizes.gain.max(new.gain));
        sizes.linear = sizes.linear.max(new.linear);
        let old = sizes.by_map.iter_mut().chain(&mut sizes.by_pixel);
        old.zip(new.by_map.iter().chain(&new.by_pixel)).for_each(|(old, &new)| *old = old.max(new));
        self.by_element.iter_mut().zip(errors).for_each(|(old, new)| *old = old.max(new.abs()));
    }

    /// The most that `errors` are of what is allowed: over all, along the output, along each map,
    /// in one map and in one element.
    pub(super) fn excess(&self, errors: &[f32]) -> f64 {
        let (own, twins) = (Sizes::of(errors, self.shape, self.centre), &self.sizes);
        let gain = own.gain / (twins.gain + twins.all / 6.0 + self.gain_floor);
        let linear = own.linear / (twins.linear + twins.all / 6.0 + self.gain_floor / 4.0);
        let maps = own.by_map.iter().zip(&twins.by_map).map(|(own, map)| own / (map + twins.all));
        let area = self.shape.area();
        let planes = errors.chunks(area).zip(self.by_element.chunks(area)).enumerate();
        let elements = planes.map(|(plane, (errors, elements))| {
            let pixels = &twins.by_pixel[plane / self.shape.c * area..];
            let floor = 2.0 * twins.by_map[plane % self.shape.c] + twins.all;
            let shares =
                errors.iter().zip(elements).zip(pixels).map(|((&error, &element), pixel)| {
                    f64::from(error.abs()) / (f64::from(element) + 2.0 * pixel + floor)
                });
            shares.fold(0.0, f64::max)
        });
        let wholes = [own.all / twins.all, gain, linear];
        // 0/0 is no excess, and `max` passes over it.
        maps.chain(elements).chain(wholes).fold(0.0, f64::max) / ROOM
    }

    /// An error that no element of a right dump passes.
    pub(super) fn slack(&self) -> f64 {
        let finite = self.by_element.iter().filter(|error| error.is_finite());
        ROOM * f64::from(finite.fold(0.0_f32, |peak, &error| peak.max(error)))
    }
}
