//! Receptive fields: the pixels that a pixel depends on.

use std::ops::Range;

use super::{Graph, NodeId};
use crate::math::op::{Gather, GlueKind, Op};
use crate::math::tensor::Index;

/// Of a longer row, only so many are followed.
const MOST_TOKENS: usize = 2048;

/// A rectangle of pixels. It may reach past the tensor, into the padding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub rows: Range<isize>,
    pub columns: Range<isize>,
}

impl Graph {
    /// What pixel (y, x) of `id` depends on, in each tensor up to it, indexed by [`NodeId`].
    pub fn receptive_fields(&self, id: NodeId, y: usize, x: usize) -> Vec<Option<Field>> {
        let mut fields = vec![None; id.0 + 1];
        fields[id.0] = Some(Field::pixel(y, x));
        for (at, node) in self.nodes().rev().filter(|(at, _)| *at <= id) {
            let Some(field) = fields[at.0].clone() else { continue };
            for (number, input) in node.inputs.iter().enumerate() {
                let Some(under) = field.under(&node.op, number) else { continue };
                let joined =
                    fields[input.0].as_ref().map_or(under.clone(), |other| under.union(other));
                fields[input.0] = Some(joined);
            }
        }
        fields
    }

    /// The pixel (y, x) of `id` whose receptive field is centred nearest to this pixel of the input.
    pub fn centred_on(&self, id: NodeId, y: usize, x: usize) -> [usize; 2] {
        let shape = self.shape(id);
        let centre = |y, x| {
            let field = self.receptive_fields(id, y, x).swap_remove(0)?;
            Some(
                [field.rows, field.columns].map(|range| (range.start + range.end - 1) as f64 / 2.0),
            )
        };
        let ends = centre(0, 0).zip(centre(shape.h - 1, shape.w - 1)).unwrap_or_default();
        [(0, y, self.input.h, shape.h), (1, x, self.input.w, shape.w)].map(
            |(axis, at, from, len)| {
                let (first, last) = (ends.0[axis], ends.1[axis]);
                // Behind a global pooling or attention, every pixel's field is the whole input.
                let is_global = last - first < (from / 2) as f64 && self.sees_all(id);
                let share = match is_global {
                    true => at as f64 / (from - 1).max(1) as f64,
                    false => (at as f64 - first) / (last - first).max(1.0),
                };
                ((share * (len - 1) as f64).round() as usize).min(len - 1)
            },
        )
    }

    fn sees_all(&self, id: NodeId) -> bool {
        let mut glue = self.nodes[..id.0].iter().filter_map(|node| node.op.glue());
        glue.any(|glue| !matches!(glue, GlueKind::Elementwise(_) | GlueKind::Gather(_)))
    }
}

impl Field {
    fn pixel(y: usize, x: usize) -> Self {
        let one = |at: usize| at as isize..at as isize + 1;
        Self { rows: one(y), columns: one(x) }
    }

    /// What this field of `op`'s output depends on in its input `number`.
    fn under(&self, op: &Op, number: usize) -> Option<Self> {
        let Self { rows, columns } = self.clone();
        let (input, output, geometry) = (op.inputs()[number], op.output(), op.geometry());
        match op.glue() {
            None if number > 0 => Some(self.clone()),
            None => Some(Self {
                rows: geometry.rows_under(rows),
                columns: geometry.columns_under(columns),
            }),
            Some(GlueKind::Gather(gather)) => self.gathered(gather, number),
            Some(GlueKind::MatMul(product)) => Some(match product.term_of_input(number) {
                0 => Self { rows, columns: 0..input.w as isize },
                _ => Self { rows: 0..input.h as isize, columns },
            }),
            Some(GlueKind::Indexed(_)) => Some(Self {
                rows: if input.h == output.h { rows } else { 0..1 },
                columns: 0..input.w as isize,
            }),
            Some(_) => Some(Self {
                rows: if input.h == output.h { rows } else { 0..input.h as isize },
                columns: if input.w == output.w { columns } else { 0..input.w as isize },
            }),
        }
    }

    /// The box around what a lattice of this field's elements, with its corners, takes from a route.
    fn gathered(&self, gather: &Gather, route: usize) -> Option<Self> {
        let output = gather.output();
        let spread = |range: &Range<isize>, len: usize, steps: usize| {
            let [first, last] =
                [range.start, range.end - 1].map(|at| at.clamp(0, len as isize - 1) as usize);
            let steps = steps.min(last.saturating_sub(first));
            (0..=steps).map(move |step| first + last.saturating_sub(first) * step / steps.max(1))
        };
        // A reshape can have moved pixels among the images or the channels.
        let maps = spread(&(0..output.n as isize), output.n, 2)
            .flat_map(|n| spread(&(0..output.c as isize), output.c, 16).map(move |c| (n, c)));
        let lattice = maps.flat_map(|(n, c)| {
            spread(&self.rows, output.h, 2).flat_map(move |y| {
                spread(&self.columns, output.w, 2).map(move |x| Index::new(n, c, y, x))
            })
        });
        // A row of tokens is followed closely, since its ends may be tokens that have no pixel.
        let tokens = (output.h == 1).then(|| spread(&self.columns, output.w, MOST_TOKENS));
        let lattice = lattice.chain(tokens.into_iter().flatten().map(|x| Index::new(0, 0, 0, x)));
        let sources = lattice.filter_map(|at| gather.sources(at).nth(route).flatten());
        sources.map(|(from, _)| Self::pixel(from.y, from.x)).reduce(|a, b| a.union(&b))
    }

    fn union(&self, other: &Self) -> Self {
        let join = |a: &Range<isize>, b: &Range<isize>| a.start.min(b.start)..a.end.max(b.end);
        Self { rows: join(&self.rows, &other.rows), columns: join(&self.columns, &other.columns) }
    }
}
