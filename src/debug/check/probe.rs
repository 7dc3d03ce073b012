//! Finds which inputs one output really reads. Each input in turn is set to 1 and the rest to 0,
//! and every weight is different, so the output then names the weight that the input met.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::compute::kernel::Kernel;
use crate::math::conv::{Activation, Conv};
use crate::math::op::Op;
use crate::math::reference;
use crate::math::tensor::{Index, Tensor, is_unwritten};

/// Each costs a run, and f16 tells this many weights apart.
const MAX_ELEMENTS: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Probe {
    pub output: Index,
    pub is_written: bool,
    pub read: Vec<Read>,
    pub should_read: Vec<Read>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Read {
    pub input: Index,
    /// As (o, c, ky, kx). `None` for patches, and where the factor is no single weight.
    pub weight: Option<Index>,
}

impl Probe {
    /// `None` if the layer is too large.
    pub(super) fn of<E>(
        op: &Op,
        kernel: &Kernel,
        output: Index,
        mut run: impl FnMut(&Op, &Tensor) -> Result<Tensor, E>,
    ) -> Result<Option<Self>, E> {
        if op.input().count().max(op.parameters()) > MAX_ELEMENTS {
            return Ok(None);
        }
        let op = op.conv().map_or_else(|| op.clone(), |conv| numbered(conv, kernel));
        let is_written = !is_unwritten(run(&op, &Tensor::filled(op.input(), 0.0))?[output]);
        let read = reads(&op, |input| Ok(run(&op, input)?[output]))?;
        let should_read =
            reads(&op, |input| Ok(reference::op_at(&op, output, |i| input[i]).value as f32))?;
        Ok(Some(Self { output, is_written, read, should_read }))
    }

    pub fn headline(&self) -> String {
        match (self.is_written, self.read.len()) {
            (false, _) => format!("Output {} is never written", self.output),
            (true, 0) => format!("Output {} reads no input", self.output),
            (true, 1) => format!("Output {} reads 1 input", self.output),
            (true, count) => format!("Output {} reads {count} inputs", self.output),
        }
    }

    /// Each input that is read or should be, with how it is read and how it should be.
    pub fn rows(&self) -> Vec<(Index, Option<Read>, Option<Read>)> {
        let find = |reads: &[Read], input| reads.iter().copied().find(|read| read.input == input);
        let inputs = self.read.iter().chain(&self.should_read).map(|read| read.input);
        let inputs = std::collections::BTreeSet::from_iter(inputs);
        inputs
            .into_iter()
            .map(|at| (at, find(&self.read, at), find(&self.should_read, at)))
            .collect()
    }
}

/// With no bias, and with weights that rise from 0 to 1, where every activation still rises too.
fn numbered(conv: &Conv, kernel: &Kernel) -> Op {
    let shape = conv.weights().shape();
    let step = 1.0 / shape.count().next_power_of_two() as f32;
    let weights = Tensor::from_fn(shape, |at| (shape.offset(at) + 1) as f32 * step);
    let plain =
        Conv::new(*conv.geometry(), weights, conv.groups()).expect("the shapes are the same");
    let with = |activation| Op::Conv(plain.clone().with_activation(activation));
    Some(with(Activation::None))
        .filter(|op| kernel.check(op).is_ok())
        .unwrap_or(with(conv.activation))
}

fn reads<E>(
    op: &Op,
    mut output_for: impl FnMut(&Tensor) -> Result<f32, E>,
) -> Result<Vec<Read>, E> {
    let zeros = Tensor::filled(op.input(), 0.0);
    let (at_rest, mut reads) = (output_for(&zeros)?, Vec::new());
    for input in op.input().indices() {
        let mut one = zeros.clone();
        one[input] = 1.0;
        let value = output_for(&one)?;
        if value != at_rest && !(value.is_nan() && at_rest.is_nan()) {
            reads.push(Read {
                input,
                weight: op.conv().and_then(|conv| weight_behind(conv, value)),
            });
        }
    }
    Ok(reads)
}

fn weight_behind(conv: &Conv, output: f32) -> Option<Index> {
    let weights = conv.weights();
    let miss = |&at: &Index| (conv.activation.apply(weights[at].into()) - f64::from(output)).abs();
    weights
        .shape()
        .indices()
        .min_by(|a, b| miss(a).total_cmp(&miss(b)))
        .filter(|at| miss(at) < 2e-4)
}

impl Read {
    /// How the input is read: "× w[0, 1, 2, 0]", or just "yes".
    pub fn how(read: Option<Self>) -> String {
        match read {
            None => "no".into(),
            Some(Self { weight: None, .. }) => "yes".into(),
            Some(Self { weight: Some(Index { n, c, y, x }), .. }) => {
                format!("× w[{n}, {c}, {y}, {x}]")
            }
        }
    }
}

impl fmt::Display for Probe {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const MAX_ROWS: usize = 16;
        let rows = self.rows();
        writeln!(f, "{}:", self.headline())?;
        write!(f, "  {:<26}{:<20}should read", "input", "really read")?;
        let (wrong, right): (Vec<_>, Vec<_>) =
            rows.iter().partition(|(_, read, should)| read != should);
        for &&(input, read, should) in wrong.iter().chain(&right).take(MAX_ROWS) {
            let mark = if read == should { ' ' } else { '!' };
            write!(
                f,
                "\n{mark} {:<26}{:<20}{}",
                input.to_string(),
                Read::how(read),
                Read::how(should)
            )?;
        }
        match rows.len().saturating_sub(MAX_ROWS) {
            0 => Ok(()),
            more => write!(f, "\n  and {more} more"),
        }
    }
}
