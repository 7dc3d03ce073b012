//! Which invocation of a tuned shader writes which element.

use super::method::{Block, Tile};
use super::strips::Strips;
use crate::compute::kernel::{Invocation, Matrices, Role};
use crate::math::op::Op;
use crate::math::tensor::Index;

/// Invocations in a workgroup of the shaders that take one pixel each.
pub(super) const PIXELS: usize = 128;
/// Invocations in a workgroup of `add_parts.wgsl`.
pub(super) const ADDERS: usize = 64;

/// How a convolution's sums were shared among invocations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkSplit {
    Direct(Tile, Strips),
    Matrix(Block, Strips, Matrices),
}

/// Of the output, or of a convolution's partial sums.
pub fn tuned_writer(op: &Op, split: Option<WorkSplit>, role: Role, at: Index) -> Invocation {
    let output = op.output();
    let Some(split) = split else {
        let pixel = (at.n * output.h + at.y) * output.w + at.x;
        return Invocation::new([pixel, op.channels_of(at.c).start / 4, 0], [PIXELS, 1, 1]);
    };
    let part = at.n / output.n;
    let at = Index { n: at.n % output.n, ..at };
    match split {
        _ if role == Role::Output && split.parts() > 1 => {
            let quad = ((at.n * output.quads() + at.c / 4) * output.h + at.y) * output.w + at.x;
            Invocation::new([quad, 0, 0], [ADDERS, 1, 1])
        }
        WorkSplit::Direct(tile, strips) => in_tile(tile, strips, part, at),
        WorkSplit::Matrix(block, strips, matrices) => in_block(block, strips, matrices, part, at),
    }
}

impl WorkSplit {
    fn parts(self) -> usize {
        match self {
            Self::Direct(tile, _) => tile.parts,
            Self::Matrix(block, ..) => block.parts,
        }
    }
}

fn in_tile(tile: Tile, strips: Strips, part: usize, at: Index) -> Invocation {
    let (column, _) = strips.place(at);
    let [across, down] = tile.workgroup;
    let channels = at.c / 4 / tile.quads;
    let global = [
        channels / down * across + column % across,
        column / across * down + channels % down,
        part,
    ];
    Invocation::new(global, [across, down, 1])
}

fn in_block(
    block: Block,
    strips: Strips,
    matrices: Matrices,
    part: usize,
    at: Index,
) -> Invocation {
    let Block { rows, filters, subgroups: [across, down], groups, teams, .. } = block;
    let Matrices { side, lanes } = matrices;
    let (column, row) = strips.place(at);
    let (width, threads) = (across * side, lanes * block.subgroup_count());
    let (group, team) = (at.c % filters / (filters / groups), at.c / 4 % teams.min(2));
    let subgroup = ((team * groups + group) * down + row / rows) * across + column % width / side;
    let lane = column % side / 8 * side + at.c % side / 8 * 8 + column % 8;
    let global = [at.c / filters * threads + subgroup * lanes + lane, column / width, part];
    Invocation::new(global, [threads, 1, 1])
}
