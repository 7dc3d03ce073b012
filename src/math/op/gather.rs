use std::sync::Arc;

use super::Reach;
use crate::math::tensor::{Index, Shape, TensorType};

/// Moves values about: joining, slicing, padding, transposing, reshaping and resizing.
///
/// An output's place in its logical order is split into digits, one for each table of a route. What the
/// digits pick adds up to a place in the route's input, and multiplies to a weight. The output is
/// the weighted sum over the routes whose every digit picks something, or `fill` if none does.
#[derive(Clone, Debug, PartialEq)]
pub struct Gather {
    routes: Arc<[Route]>,
    pub fill: f32,
    whole: TensorType,
    /// The part of `whole` that is computed.
    part: Reach,
}

/// From one of the node's inputs.
#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    pub input: TensorType,
    /// The most significant digit first. All routes have tables of the same lengths.
    pub tables: Vec<Vec<Option<Pick>>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pick {
    pub offset: usize,
    pub weight: f32,
}

impl Gather {
    pub const MAX_ROUTES: usize = 4;

    /// # Panics
    /// If there are too many routes, their tables do not span `output`, or one leaves its input.
    pub fn new(routes: Vec<Route>, fill: f32, whole: TensorType) -> Self {
        let output = whole.shape();
        assert!((1..=Self::MAX_ROUTES).contains(&routes.len()));
        for route in &routes {
            assert!(route.digits().eq(routes[0].digits()));
            assert_eq!(route.digits().product::<usize>(), output.count());
            let furthest =
                |table: &Vec<Option<Pick>>| table.iter().flatten().map(|p| p.offset).max();
            assert!(
                route.tables.iter().filter_map(furthest).sum::<usize>()
                    < route.input.shape().count()
            );
        }
        Self { routes: routes.into(), fill, whole, part: Reach::whole(output) }
    }

    pub fn routes(&self) -> &[Route] {
        &self.routes
    }

    pub fn output(&self) -> Shape {
        self.part.shape(self.whole.shape())
    }

    /// The whole output, of which a band computes a part, and where that part starts.
    pub fn placing(&self) -> (&TensorType, Index) {
        (&self.whole, Index::new(self.part.images.start, 0, self.part.rows.start as usize, 0))
    }

    /// For each route, the element that output `at` takes from it, with its weight.
    pub fn sources(&self, at: Index) -> impl Iterator<Item = Option<(Index, f64)>> {
        let (whole, origin) = self.placing();
        let place = whole.place(Index { n: at.n + origin.n, y: at.y + origin.y, ..at });
        self.routes.iter().map(move |route| {
            route.follow(place).map(|(offset, weight)| (route.input.index(offset), weight))
        })
    }

    pub(super) fn band(&self, part: &Reach) -> Self {
        Self { part: part.clone(), ..self.clone() }
    }
}

impl Route {
    pub fn digits(&self) -> impl Iterator<Item = usize> {
        self.tables.iter().map(Vec::len)
    }

    /// From a place in the output to one in the input, and its weight.
    pub fn follow(&self, mut place: usize) -> Option<(usize, f64)> {
        self.tables.iter().rev().try_fold((0, 1.0), |(offset, weight), table| {
            let pick = table[place % table.len()]?;
            place /= table.len();
            Some((offset + pick.offset, weight * f64::from(pick.weight)))
        })
    }
}
