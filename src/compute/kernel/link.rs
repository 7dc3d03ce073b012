//! How the elements of a kernel's operands belong to its outputs, and the other way round.

use super::Role;
use crate::math::conv::{AxisWindow, Direction, Tap};
use crate::math::op::Op;
use crate::math::tensor::{Index, Shape};

/// One output, and perhaps one tap (ky, kx) of it.
pub type Linked = (Index, Option<[usize; 2]>);

impl Role {
    /// The elements of this operand, of `shape`, that go into an output.
    pub fn elements(self, op: &Op, shape: Shape, (output, tap): Linked) -> Vec<Index> {
        let (geometry, channels) = (*op.geometry(), op.channels_of(output.c));
        let (count, width) = (geometry.tap_count(), geometry.x().size);
        let copied =
            matches!(op, Op::Patches(_)).then(|| [output.c % count / width, output.c % width]);
        let taps = || {
            let wanted = copied.or(tap);
            geometry
                .taps(output.y, output.x)
                .filter(move |t| wanted.is_none_or(|w| w == [t.ky, t.kx]))
        };
        let each = |element: &dyn Fn(usize, Tap) -> Option<Index>| {
            channels.clone().flat_map(|c| taps().filter_map(move |tap| element(c, tap))).collect()
        };
        match self {
            _ if op.glue().is_some() && shape != op.output() => Vec::new(),
            _ if op.glue().is_some() => vec![output],
            Self::Scratch(_) => Vec::new(),
            Self::Input => each(&|c, tap| tap.source.map(|(y, x)| Index { c, y, x, ..output })),
            Self::Weights => {
                each(&|c, tap| Some(Index::new(output.c, c - channels.start, tap.ky, tap.kx)))
            }
            Self::Bias => vec![Index::new(output.c, 0, 0, 0)],
            Self::Patches if copied.is_none() => {
                each(&|c, tap| Some(Index { c: c * count + tap.ky * width + tap.kx, ..output }))
            }
            Self::PartialSums => {
                (output.n..shape.n).step_by(op.output().n).map(|n| Index { n, ..output }).collect()
            }
            _ => vec![output],
        }
    }

    /// An output that element `at` of this operand goes into, as like `near` as can be. `None` for
    /// scratch, and for an input that no tap reads.
    pub fn output(self, op: &Op, at: Index, near: Index) -> Option<Linked> {
        let (geometry, shape) = (op.geometry(), op.output());
        let (count, width) = (geometry.tap_count(), geometry.x().size);
        let reading =
            |c| [near.c].into_iter().chain(0..shape.c).find(|&o| op.channels_of(o).contains(&c));
        let reader = |window: AxisWindow, position: usize, len: usize| {
            let readers = (0..window.size).filter_map(|k| {
                let at = match geometry.direction() {
                    Direction::Forward => window.reader(position, k)?,
                    Direction::Transposed => window.position(position, k),
                };
                Some((usize::try_from(at).ok().filter(|&at| at < len)?, k))
            });
            readers.min_by_key(|&(_, k)| k.abs_diff(window.size / 2))
        };
        match self {
            _ if op.glue().is_some() => shape.contains(at).then_some((at, None)),
            Self::Scratch(_) => None,
            Self::Input => {
                let (y, ky) = reader(geometry.y(), at.y, shape.h)?;
                let (x, kx) = reader(geometry.x(), at.x, shape.w)?;
                let copy = matches!(op, Op::Patches(_)).then_some(at.c * count + ky * width + kx);
                Some((Index::new(at.n, copy.or_else(|| reading(at.c))?, y, x), Some([ky, kx])))
            }
            Self::Weights => Some((Index { c: at.n, ..near }, Some([at.y, at.x]))),
            Self::Bias => Some((Index { c: at.n, ..near }, None)),
            Self::Patches if op.conv().is_some() => {
                let tap = [at.c % count / width, at.c % width];
                Some((Index { c: reading(at.c / count)?, ..at }, Some(tap)))
            }
            _ => Some((Index { n: at.n % shape.n, ..at }, None)),
        }
    }
}
