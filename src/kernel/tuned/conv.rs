//! A convolution, by whichever method suits the layer and the device.

use std::fmt;
use std::str::FromStr;

use serde_json::{Value, json};

use super::block::{Block, Blocked};

use super::tile::Tile;
use super::{Builder, Form};
use crate::conv::Conv;
use crate::kernel::{Binding, Invocation, KernelError, Operand, Role, Target, Writers, packed};
use crate::layout::Layout;
use crate::tensor::{Index, Precision, Shape};

/// Which shader runs a convolution, and how its work is shared out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Direct(Tile),
    Matrix(Block),
}

/// The pass that makes a convolution's sums.
pub(super) struct Sums {
    pub template: &'static str,
    pub values: Value,
    pub weights: Layout,
    /// Filters, pixels and parts of the sum.
    pub workgroups: [usize; 3],
    pub uniform: Option<Binding>,
}

/// Invocations in a workgroup of `add_parts.wgsl`.
const ADDERS: usize = 64;

fn blocked<'a>(
    conv: &'a Conv,
    precision: Precision,
    target: &Target,
    form: Form,
) -> Option<Blocked<'a>> {
    (form == Form::Specialised).then(|| Blocked::choose(conv, precision, target)).flatten()
}

fn sums(
    conv: &Conv,
    precision: Precision,
    target: &Target,
    form: Form,
) -> Result<Sums, KernelError> {
    match (blocked(conv, precision, target, form), target.method) {
        (Some(blocked), _) => Ok(blocked.sums()),
        (None, Some(method @ Method::Matrix(_))) if form == Form::Specialised => {
            Err(KernelError::Unsupported {
                kernel: format!("the tile {method}"),
                reason: "needs matrix units that it and the layer fit".into(),
            })
        }
        (None, _) => Ok(Tile::choose(conv, target, form).sums(conv, form)),
    }
}

/// Of the output, or of the partial sums.
pub(super) fn writers<'a>(
    conv: &'a Conv,
    precision: Precision,
    target: &Target,
    form: Form,
    role: Role,
) -> Writers<'a> {
    let (output, blocked) = (conv.output(), blocked(conv, precision, target, form));
    let tile = Tile::choose(conv, target, form);
    let strips = tile.strips(conv, form);
    let is_added =
        role == Role::Output && blocked.map_or(tile.parts, |blocked| blocked.block.parts) > 1;
    Box::new(move |at| {
        let (part, at) = (at.n / output.n, Index { n: at.n % output.n, ..at });
        let place = ((at.n * output.quads() + at.c / 4) * output.h + at.y) * output.w + at.x;
        Some(match blocked {
            _ if is_added => Invocation::new([place, 0, 0], [ADDERS, 1, 1]),
            Some(blocked) => blocked.writer(part, at),
            None => tile.writer(strips, part, at),
        })
    })
}

impl Builder<'_> {
    pub(super) fn conv(&mut self, conv: &Conv, target: &Target) -> Result<(), KernelError> {
        let (precision, output) = (self.precision, conv.output());
        let Sums { template, mut values, weights, workgroups, uniform } =
            sums(conv, precision, target, self.form)?;
        for (role, layout, tensor) in [
            (Role::Weights, weights, conv.weights()),
            (Role::Bias, Layout::known("o/4, o%4"), conv.bias()),
        ] {
            let memory = layout.bind(tensor.shape(), precision.bytes())?;
            self.program.operands.push(Operand { role, memory, precision, image: None });
        }

        let parts = workgroups[2];
        values["parts"] = json!(parts);
        let sums = if parts > 1 { Role::PartialSums } else { Role::Output };
        self.pass(template, values, [Role::Input, Role::Weights, Role::Bias, sums], workgroups)
            .bindings
            .extend(uniform);

        if parts > 1 {
            let precision = Precision::F32;
            let memory = packed(Shape { n: output.n * parts, ..output }, precision)?;
            self.program.operands.push(Operand { role: sums, memory, precision, image: None });
            let workgroups = [(output.n * output.quads() * output.area()).div_ceil(ADDERS), 1, 1];
            let roles = [Role::Input, sums, Role::Bias, Role::Output];
            self.pass("tuned/add_parts.wgsl", json!({ "parts": parts }), roles, workgroups);
        }
        Ok(())
    }
}

impl FromStr for Method {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers: Option<Vec<usize>> = text.split(',').map(|n| n.parse().ok()).collect();
        match *numbers.unwrap_or_default() {
            [
                rows @ 1..=32,
                quads @ 1..=16,
                x @ 1..=256,
                y @ 1..=16,
                staged_slices,
                parts @ 1..=256,
                depth,
            ] => Ok(Self::Direct(Tile {
                rows,
                quads,
                workgroup: [x, y],
                staged_slices,
                parts,
                depth,
            })),
            [rows @ 1..=8, filters @ 1..=128, x @ 1..=8, y @ 1..=8, parts @ 1..=256] => {
                Ok(Self::Matrix(Block { rows, filters, subgroups: [x, y], parts }))
            }
            _ => Err("expected ROWS,QUADS,X,Y,STAGED,PARTS,DEPTH or ROWS,FILTERS,X,Y,PARTS"),
        }
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Direct(Tile { rows, quads, workgroup: [x, y], staged_slices, parts, depth }) => {
                write!(f, "{rows},{quads},{x},{y},{staged_slices},{parts},{depth}")
            }
            Self::Matrix(Block { rows, filters, subgroups: [x, y], parts }) => {
                write!(f, "{rows},{filters},{x},{y},{parts}")
            }
        }
    }
}
