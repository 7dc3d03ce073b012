//! Moves values by tables. Dividing a place into digits is slow, so that is done once for each run
//! of outputs, and the picks within a run are worked out beforehand.

use super::Rows;
use super::pieces::Piece;
use crate::math::op::{Gather, Route};
use crate::math::tensor::{ChannelOrder, Index, TensorType};

/// The last tables are merged until they make a run this long, or the next is very long itself.
const SHORTEST_RUN: usize = 128;
const LONGEST_MERGED_RUN: usize = 1 << 14;

#[derive(Clone, Debug)]
pub(super) struct Mover {
    output: TensorType,
    fill: f32,
    routes: Vec<Runs>,
}

/// A route, in two parts.
#[derive(Clone, Debug)]
struct Runs {
    /// From a run's number to where it starts.
    starts: Route,
    /// For each output of a run, its weight and how far from the start its source lies.
    steps: Vec<Option<(Index, f32)>>,
    /// The longest step along each axis.
    reach: Index,
}

impl Mover {
    pub(super) fn new(gather: &Gather) -> Self {
        let routes = gather.routes().iter().map(Runs::new).collect();
        Self { output: gather.placing().0.clone(), fill: gather.fill, routes }
    }

    pub(super) fn has_channels_last(&self) -> bool {
        self.output.order() == ChannelOrder::Last
    }

    pub(super) fn run(&self, inputs: &[Rows], piece: &mut Piece) {
        let (shape, pixels) = (piece.shape, piece.planes[0].len());
        let corner = Index::new(piece.n, 4 * piece.first_quad, piece.rows.start, 0);
        let channels = (shape.c - corner.c).min(4 * piece.planes.len());
        // The piece in the output's own order is some stretches of neighbouring places.
        let (stretch, apart, [per_channel, per_pixel]) = match self.output.order() {
            ChannelOrder::First => (pixels, shape.area(), [pixels, 1]),
            ChannelOrder::Last => (channels, shape.c, [1, channels]),
        };
        let mut values = vec![None; channels * pixels];
        let stretch = if stretch == apart { values.len() } else { stretch };
        for (i, values) in values.chunks_mut(stretch).enumerate() {
            for (route, input) in self.routes.iter().zip(inputs) {
                route.add(input, self.output.place(corner) + i * apart, values);
            }
        }
        for c in 0..channels {
            for (i, pixel) in piece.planes[c / 4].iter_mut().enumerate() {
                pixel[c % 4] = values[c * per_channel + i * per_pixel].unwrap_or(self.fill);
            }
        }
    }
}

impl Runs {
    fn new(route: &Route) -> Self {
        let (mut outer, mut len) = (route.tables.len(), 1);
        while let Some(next) = route.tables[..outer].last()
            && (len == 1 || (len < SHORTEST_RUN && len * next.len() <= LONGEST_MERGED_RUN))
        {
            (outer, len) = (outer - 1, len * next.len());
        }
        let [starts, within] = [&route.tables[..outer], &route.tables[outer..]]
            .map(|tables| Route { input: route.input.clone(), tables: tables.into() });
        let step = |(offset, weight)| (route.input.index(offset), weight as f32);
        let steps: Vec<_> = (0..len).map(|i| within.follow(i).map(step)).collect();
        let furthest = |a: Index, &(b, _): &(Index, f32)| {
            Index::new(a.n.max(b.n), a.c.max(b.c), a.y.max(b.y), a.x.max(b.x))
        };
        Self { starts, reach: steps.iter().flatten().fold(Index::default(), furthest), steps }
    }

    /// Adds this route's share to the outputs from `place` on.
    fn add(&self, input: &Rows, mut place: usize, mut outputs: &mut [Option<f32>]) {
        let ty = &self.starts.input;
        while !outputs.is_empty() {
            let (number, steps) =
                (place / self.steps.len(), &self.steps[place % self.steps.len()..]);
            let len = steps.len().min(outputs.len());
            let run = outputs.split_off_mut(..len).expect("that many are left");
            place += len;
            let Some((offset, scale)) = self.starts.follow(number) else { continue };
            let start = ty.index(offset);
            // A step may run over the end of one axis and into the next.
            let carries = !input.shape.contains(sum(start, self.reach));
            for i in 0..len {
                let Some((step, weight)) = steps[i] else { continue };
                let from =
                    if carries { ty.index(offset + ty.place(step)) } else { sum(start, step) };
                let share = scale as f32 * weight * input.get(from);
                run[i] = Some(run[i].map_or(share, |so_far| so_far + share));
            }
        }
    }
}

#[inline(always)]
fn sum(a: Index, b: Index) -> Index {
    Index { n: a.n + b.n, c: a.c + b.c, y: a.y + b.y, x: a.x + b.x }
}
