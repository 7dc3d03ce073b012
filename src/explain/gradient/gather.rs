//! A gather's gradient: each input value gets the weighted sum of the outputs that picked it. That
//! is again a gather, once the input's places are split into digits.

use super::{Backward, gcd};
use crate::compute::graph::NodeId;
use crate::math::op::{Gather, GlueKind, Pick, Reduction, Route};
use crate::math::tensor::{Shape, TensorType};

type Table = Vec<Option<Pick>>;

/// One digit of a place in the input: for each of its values, what its readers add to a place in the output.
type Readers = Vec<Vec<Pick>>;

const NOTHING_ADDED: Pick = Pick { offset: 0, weight: 1.0 };

pub(super) fn table(len: usize, offset: impl Fn(usize) -> Option<usize>) -> Table {
    (0..len).map(|i| Some(Pick { offset: offset(i)?, weight: 1.0 })).collect()
}

pub(crate) fn counting(len: usize, step: usize) -> Table {
    table(len, |i| Some(i * step))
}

impl Backward<'_> {
    /// `output` is the type of the gather, and so of `gradient`.
    pub(super) fn through_route(
        &mut self,
        route: &Route,
        output: &TensorType,
        gradient: NodeId,
    ) -> NodeId {
        let digits = readers(route);
        let most = |digit: &Readers| digit.iter().map(Vec::len).fold(1, usize::max);
        let most: Vec<_> = digits.iter().map(most).collect();
        let nth = |digit: &Readers, n: usize| -> Table {
            digit.iter().map(|readers| readers.get(n).copied()).collect()
        };
        let combinations: usize = most.iter().product();
        if combinations <= Gather::MAX_ROUTES {
            let route_of = |mut number: usize| {
                let tables = digits.iter().zip(&most).map(|(digit, most)| {
                    let n = number % most;
                    number /= most;
                    nth(digit, n)
                });
                Route { input: output.clone(), tables: tables.collect() }
            };
            let gather =
                Gather::new((0..combinations).map(route_of).collect(), 0.0, route.input.clone());
            return self.nodes.push(GlueKind::Gather(gather), vec![gradient; combinations]);
        }

        // Each digit's readers are laid out one after another, and then added up, a digit at a time.
        let all =
            |(digit, &most): (&Readers, &usize)| (0..most).flat_map(|n| nth(digit, n)).collect();
        let mut next =
            Route { input: output.clone(), tables: digits.iter().zip(&most).map(all).collect() };
        let (mut lengths, mut sums): (Vec<_>, _) = (next.digits().collect(), gradient);
        for (i, &count) in most.iter().enumerate().filter(|&(_, &count)| count > 1) {
            lengths[i] /= count;
            let (outer, inner) = lengths.split_at(i);
            let rows = Shape::new(1, outer.iter().product(), count, inner.iter().product());
            let laid_out = self.gather(next, rows.into(), sums);
            sums = self.nodes.reduce(Reduction::Sum, laid_out, [false, false, true, false]);
            let in_order =
                |digit: usize| counting(lengths[digit], lengths[digit + 1..].iter().product());
            let tables = (0..lengths.len()).map(in_order).collect();
            next = Route { input: Shape { h: 1, ..rows }.into(), tables };
        }
        self.gather(next, route.input.clone(), sums)
    }

    pub(super) fn gather(&mut self, route: Route, output: TensorType, input: NodeId) -> NodeId {
        self.nodes.push(GlueKind::Gather(Gather::new(vec![route], 0.0, output)), vec![input])
    }
}

/// The most significant digit first. A digit ends where the tables that are left cannot reach the
/// next multiple of its unit. Tables between which there is no such point share a digit.
fn readers(route: &Route) -> Vec<Readers> {
    let (mut tables, mut step) = (Vec::new(), 1);
    for table in route.tables.iter().rev() {
        let reader = |(i, pick): (usize, &Option<Pick>)| {
            pick.map(|pick| (pick.offset, Pick { offset: i * step, ..pick }))
        };
        tables.push(table.iter().enumerate().filter_map(reader).collect::<Vec<_>>());
        step *= table.len();
    }
    let reach = |table: &Vec<(usize, Pick)>| table.iter().map(|entry| entry.0).fold(0, usize::max);
    tables.sort_by_key(reach);

    let mut span = route.input.shape().count();
    let (mut digits, mut unit, mut joined) = (Vec::new(), span, vec![(0, NOTHING_ADDED)]);
    while let Some(table) = tables.pop() {
        unit = table.iter().map(|entry| entry.0).fold(unit, gcd);
        let pairs = joined.iter().flat_map(|&(place, a)| {
            table.iter().map(move |&(more, b)| {
                (place + more, Pick { offset: a.offset + b.offset, weight: a.weight * b.weight })
            })
        });
        joined = pairs.collect();
        if tables.iter().map(reach).sum::<usize>() < unit {
            let mut digit = vec![Vec::new(); span / unit];
            for (place, reader) in std::mem::replace(&mut joined, vec![(0, NOTHING_ADDED)]) {
                digit[place / unit].push(reader);
            }
            digits.push(digit);
            span = unit;
        }
    }
    // Of the places below the last unit, only the first is read.
    let mut rest = vec![Vec::new(); span];
    rest[0].push(NOTHING_ADDED);
    digits.push(rest);
    digits
}
