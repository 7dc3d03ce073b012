//! The glue that lies between most convolutions. The rest is left to its shaders.

use super::pieces::Piece;
use super::{Operands, Quad, Rows};
use crate::math::op::{Elementwise, Function, GlueKind, Reduce, Reduction, Term};

#[derive(Clone, Debug)]
pub(super) enum Glue {
    Elementwise(Elementwise, Combine),
    /// The sum or the mean of each map.
    Total(Reduce),
}

/// Replaces a row of first terms by the results, given a row of second terms.
type Combine = fn(&mut [f32], &[f32]);

impl Glue {
    pub(super) fn new(glue: &GlueKind) -> Option<Self> {
        match glue {
            GlueKind::Elementwise(elementwise) => {
                let combine: Combine = match elementwise.function {
                    Function::Copy => |_, _| {},
                    Function::Add => |a, b| each(a, b, |a, b| a + b),
                    Function::Sub => |a, b| each(a, b, |a, b| a - b),
                    Function::Mul => |a, b| each(a, b, |a, b| a * b),
                    Function::Div => |a, b| each(a, b, |a, b| a / b),
                    Function::Prelu => |a, b| each(a, b, |a, b| if a < 0.0 { a * b } else { a }),
                    _ => return None,
                };
                Some(Self::Elementwise(elementwise.clone(), combine))
            }
            GlueKind::Reduce(reduce) => {
                let (input, output) = (reduce.input, reduce.output());
                let is_of_maps = (output.n, output.c, output.area()) == (input.n, input.c, 1);
                let is_total = matches!(reduce.reduction, Reduction::Sum | Reduction::Mean);
                (is_of_maps && is_total).then_some(Self::Total(*reduce))
            }
            _ => None,
        }
    }

    pub(super) fn run(&self, operands: &Operands, piece: &mut Piece) {
        match self {
            Self::Elementwise(op, combine) => elementwise(op, *combine, operands, piece),
            Self::Total(op) => total(op, &operands.inputs[0], piece),
        }
    }
}

fn each(a: &mut [f32], b: &[f32], function: impl Fn(f32, f32) -> f32) {
    a.iter_mut().zip(b).for_each(|(a, &b)| *a = function(*a, b));
}

fn elementwise(op: &Elementwise, combine: Combine, operands: &Operands, piece: &mut Piece) {
    let constants = op.terms.iter().filter_map(Term::constant).zip(operands.constants);
    let constants: Vec<_> = constants.map(|(it, quads)| Rows::whole(it.shape(), quads)).collect();
    let (mut inputs, mut constants) = (operands.inputs.iter(), constants.iter());
    let terms = op.terms.iter().filter_map(|term| match term {
        Term::Input(_) => inputs.next(),
        Term::Constant(_) => constants.next(),
    });
    let terms: Vec<_> = terms.collect();
    let (n, mut second) = (piece.n, vec![[0.0; 4]; piece.shape.w]);
    for (quad, y, row) in piece.rows_mut() {
        for (term, row) in terms.iter().zip([&mut *row, &mut second]) {
            broadcast(term, [n, quad, y], row);
        }
        combine(row.as_flattened_mut(), second.as_flattened());
    }
}

/// Fills `row` with what `term` gives to this row of the output.
fn broadcast(term: &Rows, [n, quad, y]: [usize; 3], row: &mut [Quad]) {
    let shape = term.shape;
    match term.row(n % shape.n, quad % shape.quads(), y % shape.h) {
        &[pixel] => row.fill(pixel),
        pixels => row.copy_from_slice(pixels),
    }
    if shape.c == 1 {
        row.iter_mut().for_each(|pixel| *pixel = [pixel[0]; 4]);
    }
}

fn total(op: &Reduce, input: &Rows, piece: &mut Piece) {
    let divisor = if op.reduction == Reduction::Mean { op.input.area() as f64 } else { 1.0 };
    let n = piece.n;
    for (quad, _, output) in piece.rows_mut() {
        let mut sums = [0.0; 4];
        for pixel in (0..op.input.h).flat_map(|y| input.row(n, quad, y)) {
            sums = std::array::from_fn(|lane| sums[lane] + f64::from(pixel[lane]));
        }
        output[0] = sums.map(|sum| (sum / divisor) as f32);
    }
}
