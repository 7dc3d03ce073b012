//! Recognises Winograd's method by its errors. The transforms magnify rounding, by a factor that
//! depends on an output's place in its tile, and no fault leaves that profile. On a smooth picture
//! it is flat, and a whole tile shares one error instead.

use std::f64::consts::{FRAC_1_SQRT_2, SQRT_2};

use rayon::prelude::*;

use super::arithmetic::{Arithmetic, Method};
use super::bounds::Bounds;
use super::residuals::{Observed, Residuals};
use crate::diagnose::kernel::sums::Prediction;
use crate::math::conv::{AxisWindow, Conv, Direction};
use crate::math::statistics::{correlation, dot, median, spread_sample};
use crate::math::tensor::{Element, FloatFormat, Index, Shape, Tensor, distance};

/// The points that kernels interpolate at, besides infinity. F(2×2) magnifies next to nothing.
const POINTS: [&[f64]; 3] = [
    &[0.0, 1.0, -1.0, 2.0, -2.0],
    &[0.0, FRAC_1_SQRT_2, -FRAC_1_SQRT_2, SQRT_2, -SQRT_2],
    &[0.0, 1.0, -1.0, 2.0, -2.0, 0.5, -0.5],
];
/// The profile is looked for in so many maps and tiles.
const MAPS: usize = 8;
const TILES: usize = 32;
/// A transform's terms may be rounded before they cancel. Their squares then count this much.
const UNCANCELLED: f32 = 0.1;
/// In standard errors, how clearly the profile and the tiles must show together.
const SIGNIFICANT: f64 = 6.0;
/// In standard deviations: the largest error, and the typical error of one map or place in a tile.
const LARGEST: f64 = 10.0;
const TYPICAL: f64 = 3.0;

/// Rows of numbers.
type Matrix = Vec<Vec<f32>>;

/// Gives the standard deviation of each output, for a rounding unit of 1.
struct Model<'a> {
    prediction: &'a Prediction<'a>,
    conv: &'a Conv,
    /// As the kernel reads them.
    weights: &'a Tensor,
    /// For the input's transform.
    uncancelled: f32,
    /// Whether the bias is added in a narrow type, as only a dump of that type can show.
    rounds_bias: bool,
    /// Aᵀ and Bᵀ.
    output_transform: Matrix,
    input_transform: Matrix,
    filter_transform: Matrix,
}

/// For each channel, a transformed square, and the squares whose rounding it suffers.
type Transformed = [Vec<f32>; 2];

/// The arithmetic that takes `expected`, which `prediction` gives, to `got`.
pub(crate) fn explain(
    prediction: &Prediction,
    bounds: &Bounds,
    tensors: [&Tensor; 2],
    stored: Element,
) -> Option<Arithmetic> {
    let conv = prediction.hypothesis.subject.conv()?;
    let geometry = conv.geometry();
    let is_plain = |window: AxisWindow| (window.size, window.stride, window.dilation) == (3, 1, 1);
    if !is_plain(geometry.y())
        || !is_plain(geometry.x())
        || geometry.direction() != Direction::Forward
    {
        return None;
    }
    let weights = prediction.hypothesis.weights(conv);
    let mut ways = POINTS.into_iter().flat_map(|points| [(points, 0.0), (points, UNCANCELLED)]);
    ways.find_map(|(points, uncancelled)| {
        let rounds_bias = stored != Element::F32;
        let model =
            Model { uncancelled, rounds_bias, ..Model::new(prediction, conv, &weights, points) };
        let sample = model.sample(tensors);
        let (level, is_smooth) = level(&sample, model.tile(), blockiness(tensors, model.tile()))?;
        // Sums over the channels may be rounded too.
        let most = 2.0 + (conv.weights().shape().c as f64).sqrt() / 2.0;
        let formats = [stored.format(), FloatFormat::F16, FloatFormat::Bf16];
        let format = formats.into_iter().find(|it| (0.05..most).contains(&(level / it.unit())))?;
        let method = Method::Winograd { tile: model.tile(), format };
        let casts = prediction.hypothesis.casts;
        let arithmetic = Arithmetic { method, casts, sums: Element::F32, stored };

        let observed = |it: &Sampled| Observed {
            at: it.at,
            got: tensors[1][it.at],
            noise: level * it.deviation,
        };
        // Outputs that share an error count once.
        let sharing = if is_smooth { model.tile().pow(2) } else { 1 };
        let affordable = sample.len() * conv.weights().shape().c / (1 << 18);
        let some = sample.iter().step_by(sharing.max(affordable) | 1);
        let some: Vec<_> = some.map(observed).collect();
        let is_right = Residuals::new(prediction, bounds, arithmetic, &some).pattern().is_none()
            && model.covers(tensors, level, stored);
        is_right.then_some(arithmetic)
    })
}

struct Sampled {
    at: Index,
    /// Before the activation.
    error: f64,
    deviation: f64,
    /// The logarithm of the deviation, less its mean over the tile.
    excess: f64,
}

/// The errors' size in deviations, if they follow the profile, or lie in `blocks` that clearly;
/// and whether it is mostly the blocks that show.
fn level(sample: &[Sampled], tile: usize, blocks: f64) -> Option<(f64, bool)> {
    let typical = |some: &mut dyn Iterator<Item = &Sampled>| {
        let shares: Vec<f32> = some.map(|it| (it.error / it.deviation).abs() as f32).collect();
        (shares.len(), f64::from(median(shares).unwrap_or(0.0)) / 0.675)
    };
    let (count, level) = typical(&mut sample.iter());
    // Logarithms keep a few large errors from making a profile. Theirs spread by about 1.1.
    let surplus = |it: &Sampled| ((it.error / it.deviation / level).abs().clamp(0.02, 8.0)).ln();
    let excesses: Vec<f64> = sample.iter().map(|it| it.excess).collect();
    let mean = sample.iter().map(surplus).sum::<f64>() / count as f64;
    let surpluses: Vec<f64> = sample.iter().map(|it| surplus(it) - mean).collect();
    let spread = dot(&excesses, &excesses);
    let slope = 1.0 + dot(&excesses, &surpluses) / spread;
    let profile = if (0.6..1.4).contains(&slope) { slope * spread.sqrt() / 1.1 } else { 0.0 };
    let is_even = (0..tile * tile).all(|place| {
        let is_there =
            |it: &&Sampled| (it.at.y % tile, it.at.x % tile) == (place / tile, place % tile);
        let (count, own) = typical(&mut sample.iter().filter(is_there));
        count < 16 || (level / TYPICAL..level * TYPICAL).contains(&own)
    });
    (level > 0.0 && is_even && profile.hypot(blocks) > SIGNIFICANT)
        .then_some((level, profile < blocks / 2.0))
}

/// How much more the errors change between tiles than within them, in standard errors.
fn blockiness([expected, got]: [&Tensor; 2], tile: usize) -> f64 {
    let error = |at: Index| Some(f64::from(got[at] - expected[at])).filter(|it| it.is_normal());
    let change = |(at, next, place): (Index, Index, usize)| {
        let (a, b) =
            (error(at)?, Some(next).filter(|&it| got.shape().contains(it)).and_then(error)?);
        Some(((a - b).abs() / (a.abs() + b.abs()), f64::from(place % tile == tile - 1)))
    };
    let pairs = spread_sample(got.shape(), 4096).into_iter().flat_map(|at| {
        [(at, Index { y: at.y + 1, ..at }, at.y), (at, Index { x: at.x + 1, ..at }, at.x)]
    });
    let (changes, crosses): (Vec<f64>, Vec<f64>) = pairs.filter_map(change).unzip();
    (correlation(&changes, &crosses) * (changes.len() as f64).sqrt()).max(0.0)
}

impl<'a> Model<'a> {
    /// By Cook and Toom's construction.
    fn new(
        prediction: &'a Prediction<'a>,
        conv: &'a Conv,
        weights: &'a Tensor,
        points: &[f64],
    ) -> Self {
        let size = points.len() + 1;
        // Point `i`, which is infinity for the last, as a polynomial of `len` terms sees it.
        let power = |i: usize, k: usize, len: usize| {
            points.get(i).map_or(f64::from(k + 1 == len), |point| point.powi(k as i32))
        };
        let others =
            |i: usize| points.iter().enumerate().filter(move |&(j, _)| j != i).map(|it| it.1);
        let vanishing = |i: usize| {
            let one: Vec<f64> = (0..size).map(|k| f64::from(k == 0)).collect();
            others(i).fold(one, |it, point| {
                (0..size).map(|k| if k > 0 { it[k - 1] } else { 0.0 } - point * it[k]).collect()
            })
        };
        let norm =
            |i: usize| points.get(i).map_or(1.0, |own| others(i).map(|it| own - it).product());
        let matrix = |rows: usize, columns: usize, value: &dyn Fn(usize, usize) -> f64| -> Matrix {
            (0..rows).map(|i| (0..columns).map(|j| value(i, j) as f32).collect()).collect()
        };
        Self {
            prediction,
            conv,
            weights,
            uncancelled: 0.0,
            rounds_bias: false,
            output_transform: matrix(size - 2, size, &|k, i| power(i, k, size - 2)),
            input_transform: matrix(size, size, &|i, k| vanishing(i)[k]),
            filter_transform: matrix(size, 3, &|i, k| power(i, k, 3) / norm(i)),
        }
    }

    fn tile(&self) -> usize {
        self.output_transform.len()
    }

    /// The grid of tiles of one map.
    fn tiles(&self) -> Shape {
        let Shape { n, h, w, .. } = self.conv.output();
        Shape::new(n, 1, h.div_ceil(self.tile()), w.div_ceil(self.tile()))
    }

    fn filter(&self, o: usize) -> Transformed {
        let squares = (0..self.weights.shape().c).map(|c| self.weights.plane(o, c).into());
        transformed(&self.filter_transform, UNCANCELLED, squares)
    }

    fn patch(&self, tile: Index) -> Transformed {
        let (kernel, input) = (self.prediction.hypothesis, self.prediction.inputs[0]);
        let corner = Index { y: tile.y * self.tile(), x: tile.x * self.tile(), ..tile };
        let size = self.tile() + 2;
        let square = |c: usize| {
            let pixel = |k: usize| kernel.tap_value(input, corner, c, k / size, k % size);
            (0..size * size).map(|k| pixel(k).unwrap_or(0.0)).collect()
        };
        transformed(&self.input_transform, self.uncancelled, (0..input.shape().c).map(square))
    }

    /// Each output of map `o` in a `tile`, with its deviation.
    fn deviations(
        &self,
        (o, filter): (usize, &Transformed),
        (tile, patch): (Index, &Transformed),
    ) -> Vec<(Index, f64)> {
        let (side, area) = (self.tile(), (self.tile() + 2).pow(2));
        let first = self.prediction.hypothesis.channels_of(self.conv, o).start * area;
        let [sums, squares] = [0, 1].map(|which| {
            let mut sums = vec![0.0; area];
            for (u, v) in filter[which].chunks(area).zip(patch[which][first..].chunks(area)) {
                sums.iter_mut().zip(u).zip(v).for_each(|((sum, u), v)| *sum += u * v);
            }
            sums
        });
        let variances: Vec<f32> =
            sums.iter().zip(squares).map(|(sum, it)| sum * sum + it).collect();
        let variances = sandwich(&self.output_transform, &variances, |it| it * it);
        let bias = if self.rounds_bias { f64::from(self.conv.bias().values()[o]) } else { 0.0 };
        let outputs = variances.into_iter().enumerate().map(|(k, variance)| {
            let at = Index::new(tile.n, o, tile.y * side + k / side, tile.x * side + k % side);
            (at, (f64::from(variance) + bias * bias).sqrt())
        });
        outputs.filter(|&(at, _)| self.conv.output().contains(at)).collect()
    }

    fn sample(&self, [expected, got]: [&Tensor; 2]) -> Vec<Sampled> {
        let maps = self.conv.output().c;
        let tiles = spread_sample(self.tiles(), TILES * MAPS.div_ceil(maps));
        // Small maps have few tiles, so more of them are taken.
        let wanted = MAPS * TILES.div_ceil(tiles.len()).min(4);
        let filters: Vec<_> =
            (0..maps).step_by(maps.div_ceil(wanted)).map(|o| (o, self.filter(o))).collect();
        let kernel = self.prediction.hypothesis;
        let of_tile = |&tile: &Index| {
            let (patch, mut sample) = (self.patch(tile), Vec::new());
            for (o, filter) in &filters {
                let total = |tensor: &Tensor, at: Index| kernel.total_behind(*o, tensor[at]);
                let outputs = self.deviations((*o, filter), (tile, &patch)).into_iter();
                let usable =
                    outputs.filter(|&(at, it)| it.is_normal() && kernel.origin(at).is_some());
                let usable: Vec<_> = usable
                    .filter_map(|(at, it)| Some((at, total(got, at)? - total(expected, at)?, it)))
                    .collect();
                let mean = usable.iter().map(|it| it.2.ln()).sum::<f64>() / usable.len() as f64;
                sample.extend(usable.into_iter().map(|(at, error, deviation)| Sampled {
                    at,
                    error,
                    deviation,
                    excess: deviation.ln() - mean,
                }));
            }
            sample
        };
        tiles.par_iter().flat_map_iter(of_tile).collect()
    }

    /// Whether every error, and each map's together, are within what this `level` gives.
    fn covers(&self, [expected, got]: [&Tensor; 2], level: f64, stored: Element) -> bool {
        let shape = got.shape();
        let filters: Vec<_> = (0..shape.c).into_par_iter().map(|o| self.filter(o)).collect();
        let of_tile = |tile: usize| {
            let tile = self.tiles().index(tile);
            let patch = self.patch(tile);
            let of_map = |(o, filter)| {
                let outputs = self.deviations((o, filter), (tile, &patch));
                outputs.into_iter().try_fold(0.0, |squares, (at, deviation)| {
                    let of_storing = 2.0 * stored.format().ulp(expected[at].into());
                    let error = f64::from(distance(got[at], expected[at]));
                    let share = error / (level * deviation + of_storing);
                    (share <= LARGEST).then_some(squares + share * share)
                })
            };
            filters.iter().enumerate().map(of_map).collect::<Option<Vec<f64>>>()
        };
        let add = |a: Vec<f64>, b: Vec<f64>| Some(a.iter().zip(b).map(|(a, b)| a + b).collect());
        let tiles = (0..self.tiles().count()).into_par_iter();
        let squares = tiles.map(of_tile).try_reduce(|| vec![0.0; shape.c], add);
        let most = TYPICAL * TYPICAL * (shape.n * shape.area()) as f64;
        squares.is_some_and(|squares| squares.iter().all(|&it| it <= most))
    }
}

fn transformed(
    transform: &Matrix,
    share: f32,
    squares: impl Iterator<Item = Vec<f32>>,
) -> Transformed {
    let [mut values, mut rounded] = Transformed::default();
    for square in squares {
        let own = sandwich(transform, &square, |it| it);
        let squared: Vec<f32> = square.iter().map(|it| it * it).collect();
        let uncancelled = sandwich(transform, &squared, |it| it * it);
        rounded.extend(own.iter().zip(uncancelled).map(|(own, it)| own * own + share * it));
        values.extend(own);
    }
    [values, rounded]
}

/// M · `square` · Mᵀ, where M is `matrix` with each entry changed by `entry`.
fn sandwich(matrix: &Matrix, square: &[f32], entry: impl Fn(f32) -> f32) -> Vec<f32> {
    let width = matrix[0].len();
    // The transpose of `rows` · Mᵀ.
    let half = |rows: &[f32]| {
        let mut result = Vec::with_capacity(matrix.len() * rows.len() / width);
        for line in matrix {
            let product =
                |row: &[f32]| row.iter().zip(line).map(|(v, &m)| v * entry(m)).sum::<f32>();
            result.extend(rows.chunks(width).map(product));
        }
        result
    };
    half(&half(square))
}
