//! The orders in which kernels add up their terms, and what a sum rounds to in each.

use crate::math::tensor::{FloatFormat, Index, RoundingMode, Shape};

/// An order of a filter's terms: by blocks of `lanes` channels, then by tap, then within the
/// block. One lane is (c, ky, kx), and a lane for every channel is (ky, kx, c).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TermOrder {
    pub lanes: usize,
}

impl TermOrder {
    /// The usual orders for filters of this shape, without repeats.
    pub fn usual(filters: Shape) -> Vec<Self> {
        let blocks = [4, 8, 16].into_iter().filter(|&lanes| lanes < filters.c);
        let all = [1, filters.c].into_iter().chain(blocks).map(|lanes| Self { lanes });
        all.take(if filters.c == 1 || filters.area() == 1 { 1 } else { usize::MAX }).collect()
    }

    /// How many terms come before that of the weight `at`.
    pub fn position(self, filters: Shape, at: Index) -> usize {
        let first = at.c / self.lanes * self.lanes;
        let width = self.lanes.min(filters.c - first);
        first * filters.area() + (at.y * filters.w + at.x) * width + at.c - first
    }

    /// The inverse of [`Self::position`], in the first filter.
    pub(crate) fn weight_at(self, filters: Shape, position: usize) -> Index {
        let first = position / (self.lanes * filters.area()) * self.lanes;
        let (width, rest) = (self.lanes.min(filters.c - first), position - first * filters.area());
        Index::new(0, first + rest % width, rest / width / filters.w, rest / width % filters.w)
    }

    /// The terms as they are added, each by its number in (c, ky, kx) order.
    pub(crate) fn sequence(self, filter: Shape) -> Vec<usize> {
        (0..filter.count()).map(|at| filter.offset(self.weight_at(filter, at))).collect()
    }
}

/// One way to compute a sum in which every addition is rounded.
pub(crate) struct Summation {
    /// The terms in the order that they are added, by their number in (c, ky, kx) order.
    sequence: Vec<usize>,
    accumulators: usize,
    /// So many terms are added exactly before each rounding, as by a dot product or a matrix unit.
    block: usize,
    starts_from_bias: bool,
    is_fused: bool,
}

impl Summation {
    /// A spread of running sums, which round more than trees do.
    pub(crate) fn variety(filters: Shape) -> Vec<Self> {
        let (filter, orders) = (Shape { n: 1, ..filters }, TermOrder::usual(filters));
        let sizes = [(1, 1), (1, 1), (1, 4), (1, 4), (1, 1), (1, 16), (2, 1), (4, 1)];
        let ways = sizes.into_iter().enumerate().map(|(way, (accumulators, block))| {
            let order = orders[way % orders.len().min(3)];
            let mut sequence = order.sequence(filter);
            if way >= 4 {
                sequence.rotate_left(filter.count() * (way - 4) / 4);
                sequence.reverse();
            }
            Self {
                sequence,
                accumulators,
                block,
                starts_from_bias: way % 2 == 0,
                is_fused: way % 4 < 2,
            }
        });
        ways.collect()
    }

    pub(crate) fn run(&self, format: FloatFormat, products: &[f32], bias: f64) -> f64 {
        let round = |value: f64| format.round(value, RoundingMode::Nearest);
        let mut partials = [if self.starts_from_bias { round(bias) } else { 0.0 }, 0.0, 0.0, 0.0];
        for (step, terms) in self.sequence.chunks(self.block).enumerate() {
            let addend: f64 = terms.iter().map(|&term| f64::from(products[term])).sum();
            let partial = &mut partials[step % self.accumulators];
            *partial = round(*partial + if self.is_fused { addend } else { round(addend) });
        }
        let overrun = products[self.sequence.len()..].iter().map(|&product| f64::from(product));
        let sum =
            partials.into_iter().chain(overrun).fold(0.0, |sum, partial| round(sum + partial));
        if self.starts_from_bias { sum } else { round(sum + round(bias)) }
    }
}
