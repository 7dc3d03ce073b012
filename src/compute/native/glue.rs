//! The glue that lies between convolutions.

use super::functions::combine;
use super::gather::Mover;
use super::pieces::{Cut, Piece};
use super::{Level, Operands, Quad, Rows, indexed, mat_mul};
use crate::math::op::{
    Elementwise, Function, GlueKind, Indexed, MatMul, Op, Reduce, Reduction, Term,
};

#[derive(Clone, Debug)]
pub(super) enum Glue {
    Elementwise(Elementwise),
    MatMul(MatMul),
    Indexed(Indexed),
    Reduce(Reduce),
    Gather(Mover),
}

impl Glue {
    pub(super) fn new(glue: &GlueKind) -> Self {
        match glue {
            GlueKind::Elementwise(elementwise) => Self::Elementwise(elementwise.clone()),
            GlueKind::MatMul(product) => Self::MatMul(product.clone()),
            GlueKind::Indexed(indexed) => Self::Indexed(indexed.clone()),
            GlueKind::Reduce(reduce) => Self::Reduce(*reduce),
            GlueKind::Gather(gather) => Self::Gather(Mover::new(gather)),
        }
    }

    pub(super) fn cut(&self, op: &Op) -> Cut {
        let shares_pixels = matches!(self, Self::Gather(mover) if mover.has_channels_last());
        Cut::for_cores(op, op.output().h, if shares_pixels { op.output().quads() } else { 1 })
    }

    pub(super) fn run(&self, level: Level, operands: &Operands, piece: &mut Piece) {
        match self {
            Self::Elementwise(op) => {
                elementwise(level, op.function, &terms(&op.terms, operands), piece);
            }
            Self::MatMul(op) => mat_mul::run(level, &terms(&op.terms, operands), piece),
            Self::Indexed(op) => indexed::run(op, &terms(&op.terms, operands), piece),
            Self::Reduce(op) if op.reduction == Reduction::Max => {
                let larger = |a, b| Function::Max.apply(a, b);
                reduce(op, &operands.inputs[0], piece, f64::NEG_INFINITY, larger);
            }
            Self::Reduce(op) => reduce(op, &operands.inputs[0], piece, 0.0, |a, b| a + b),
            Self::Gather(mover) => mover.run(operands.inputs, piece),
        }
    }
}

fn terms<'a>(terms: &[Term], operands: &Operands<'a>) -> Vec<Rows<'a>> {
    let (mut inputs, mut constants) = (operands.inputs.iter(), operands.constants.iter());
    let rows = |term: &Term| match term {
        Term::Input(_) => inputs.next().cloned(),
        Term::Constant(tensor) => Some(Rows::whole(tensor.shape(), constants.next()?)),
    };
    terms.iter().filter_map(rows).collect()
}

fn elementwise(level: Level, function: Function, terms: &[Rows], piece: &mut Piece) {
    let (n, width, mut second) = (piece.n, piece.shape.w, vec![[0.0; 4]; piece.planes[0].len()]);
    for (plane, quad) in piece.planes.iter_mut().zip(piece.first_quad..) {
        for (term, plane) in terms.iter().zip([&mut **plane, &mut second[..]]) {
            for (row, y) in plane.chunks_mut(width).zip(piece.rows.clone()) {
                term.broadcast([n, quad, y], row);
            }
        }
        combine(level, function, plane.as_flattened_mut(), second.as_flattened());
    }
}

/// In f64, so that a sum may be of any length.
fn reduce(
    op: &Reduce,
    input: &Rows,
    piece: &mut Piece,
    nothing: f64,
    join: impl Fn(f64, f64) -> f64,
) {
    let (n, span) = (piece.n, op.span());
    let divisor = if op.reduction == Reduction::Mean { span.count() as f64 } else { 1.0 };
    let has_squares = op.reduction == Reduction::Magnitude;
    let term = |value: f64| if has_squares { value * value } else { value };
    let finish = |total: f64| if has_squares { total.sqrt() } else { total / divisor };
    let joined = |so_far: [f64; 4], pixel: &Quad| {
        let lane = |i: usize| join(so_far[i], term(pixel[i].into()));
        [lane(0), lane(1), lane(2), lane(3)]
    };
    let mut results = vec![[nothing; 4]; piece.shape.w];
    for (first_quad, top, output) in piece.rows_mut() {
        results.fill([nothing; 4]);
        for (n, y) in (n..n + span.n).flat_map(|n| (top..top + span.h).map(move |y| (n, y))) {
            let line = input.line(n, y);
            for quad in first_quad..first_quad + span.quads() {
                let row = line.row(quad);
                let lanes = (op.input.c - 4 * quad).min(4);
                // Spare lanes hold zeros, which a maximum must not see.
                let real = |mut pixel: Quad| {
                    pixel[lanes..].fill(nothing as f32);
                    pixel
                };
                match (span.w, lanes) {
                    (1, 4) => (0..row.len()).for_each(|x| results[x] = joined(results[x], &row[x])),
                    (1, _) => {
                        (0..row.len()).for_each(|x| results[x] = joined(results[x], &real(row[x])));
                    }
                    _ => {
                        results[0] = row.iter().fold(results[0], |so_far, pixel| {
                            joined(so_far, &if span.c > 1 { real(*pixel) } else { *pixel })
                        });
                    }
                }
            }
        }
        for (output, &(mut lanes)) in output.iter_mut().zip(&results) {
            if span.c > 1 {
                lanes[0] = join(join(lanes[0], lanes[1]), join(lanes[2], lanes[3]));
            }
            *output = lanes.map(|lane| finish(lane) as f32);
        }
    }
}
