//! The inverse of how the tuned shaders turn an invocation's number into its outputs.

use super::conv::Mixing;
use super::step::Step;
use super::{Form, Tile};
use crate::kernel::{Invocation, Role, Target};
use crate::op::Op;
use crate::tensor::Index;

pub fn writer(op: &Op, target: &Target, form: Form, role: Role, at: Index) -> Invocation {
    let output = op.output();
    let (part, n, quad) = (at.n / output.n, at.n % output.n, at.c / 4);
    let Op::Conv(conv) = op else {
        let pixel = (n * output.h + at.y) * output.w + at.x;
        return Invocation::new([pixel, op.channels_of(at.c).start / 4, 0], [128, 1, 1]);
    };
    let tile = Tile::choose(conv, Mixing::of(conv, form), target, form);
    if tile.parts > 1 && role == Role::Output {
        let place = ((n * output.quads() + quad) * output.h + at.y) * output.w + at.x;
        return Invocation::new([place, 0, 0], [64, 1, 1]);
    }
    let spacing = Step::new(conv, tile, form).spacing;
    let strips = output.h.div_ceil(tile.rows * spacing) * spacing;
    let strip = at.y / (tile.rows * spacing) * spacing + at.y % spacing;
    let (column, channels) = ((n * strips + strip) * output.w + at.x, quad / tile.quads);
    let [across, down] = tile.workgroup;
    let global = [
        channels / down * across + column % across,
        column / across * down + channels % down,
        part,
    ];
    Invocation::new(global, [across, down, 1])
}
