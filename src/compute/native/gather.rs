//! Moves values by tables. Dividing a place into digits is slow, so that is done once for each run
//! of outputs, and the picks within a run are worked out beforehand.

use super::Rows;
use super::pieces::Piece;
use crate::math::op::{Gather, Route};
use crate::math::tensor::{ChannelOrder, Index, Shape, TensorType};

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
    /// The same as distances in memory, from a start in each lane, where the input is in one piece.
    distances: [Vec<Option<(u32, f32)>>; 4],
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
        let mut values = vec![self.fill; channels.next_multiple_of(4) * pixels];
        let stretch = if stretch == apart { channels * pixels } else { stretch };
        for (i, values) in values[..channels * pixels].chunks_mut(stretch).enumerate() {
            let place = self.output.place(corner) + i * apart;
            // The fill stays only where no route picks anything.
            for (route, input) in self.routes.iter().zip(inputs).filter(|_| self.fill != 0.0) {
                route.visit(input, place, values, |output, _| *output = 0.0);
            }
            for (route, input) in self.routes.iter().zip(inputs) {
                route.visit(input, place, values, |output, share| *output += share);
            }
        }
        for (quad, plane) in piece.planes.iter_mut().enumerate() {
            // Spare lanes get any value, and are cleared later.
            let lanes = [0, 1, 2, 3].map(|lane| &values[(4 * quad + lane) * per_channel..]);
            for i in 0..pixels {
                let at = i * per_pixel;
                plane[i] = [lanes[0][at], lanes[1][at], lanes[2][at], lanes[3][at]];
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
        let reach = steps.iter().flatten().fold(Index::default(), furthest);
        let shape = route.input.shape();
        let distances = [0, 1, 2, 3].map(|lane| {
            let distance = |(step, weight): (Index, f32)| {
                ((address(shape, Index { c: step.c + lane, ..step }) - lane) as u32, weight)
            };
            steps.iter().map(|step| step.map(distance)).collect()
        });
        Self { starts, steps, distances, reach }
    }

    /// Gives `take` each output from `place` on that this route has a share in, with that share.
    #[inline(always)]
    fn visit(
        &self,
        input: &Rows,
        mut place: usize,
        mut outputs: &mut [f32],
        take: impl Fn(&mut f32, f32),
    ) {
        let (ty, whole) = (&self.starts.input, input.in_one_piece());
        while !outputs.is_empty() {
            let (number, first) = (place / self.steps.len(), place % self.steps.len());
            let len = outputs.len().min(self.steps.len() - first);
            let run = outputs.split_off_mut(..len).expect("that many are left");
            place += len;
            let Some((offset, scale)) = self.starts.follow(number) else { continue };
            let (start, scale) = (ty.index(offset), scale as f32);
            // A step may run over the end of one axis and into the next.
            let carries = !input.shape.contains(sum(start, self.reach));
            if let Some(values) = whole.filter(|_| !carries) {
                let values = &values[address(input.shape, start)..];
                let distances = &self.distances[start.c % 4][first..][..len];
                for i in 0..len {
                    let Some((distance, weight)) = distances[i] else { continue };
                    take(&mut run[i], scale * weight * values[distance as usize]);
                }
                continue;
            }
            for (output, step) in run.iter_mut().zip(&self.steps[first..]) {
                let &Some((step, weight)) = step else { continue };
                let from =
                    if carries { ty.index(offset + ty.place(step)) } else { sum(start, step) };
                take(
                    output,
                    scale * weight * input.row(from.n, from.c / 4, from.y)[from.x][from.c % 4],
                );
            }
        }
    }
}

/// In nc4hw4.
fn address(shape: Shape, Index { n, c, y, x }: Index) -> usize {
    (((n * shape.quads() + c / 4) * shape.h + y) * shape.w + x) * 4 + c % 4
}

#[inline(always)]
fn sum(a: Index, b: Index) -> Index {
    Index { n: a.n + b.n, c: a.c + b.c, y: a.y + b.y, x: a.x + b.x }
}
