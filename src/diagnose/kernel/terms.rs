//! One result of any layer as a sum of products, each of an input and a weight. Rounding is judged
//! on these, so that all layers share one judge.

use super::hypothesis::Hypothesis;
use super::remap::{FilterMap, Overrun};
use super::subject::Subject;
use crate::math::conv::Conv;
use crate::math::op::{Elementwise, Function, GlueKind, Op, Reduction, Term};
use crate::math::reference::{Exact, larger, node_at, term_at};
use crate::math::tensor::{Index, Shape, Tensor, distance};

/// One for each input of the layer.
pub(crate) type Inputs<'a> = &'a [&'a Tensor];

impl Hypothesis {
    /// Visits the input and the weight of each term of the result `at`, before any cast. A
    /// convolution's come in (c, ky, kx) order. Of writers that race, the one nearest to `seen`
    /// wins, and with no writer it gives `None`.
    pub(crate) fn for_each_term(
        &self,
        inputs: Inputs,
        (at, seen): (Index, f32),
        mut visit: impl FnMut(f32, f32),
    ) -> Option<()> {
        let input = inputs[0];
        let window = |size: usize, width: usize| {
            (0..size).map(move |k| self.tap_value(input, at, at.c, k / width, k % width))
        };
        match &self.subject {
            Subject::Conv(conv) => {
                self.conv_terms(conv, input, at, &mut visit);
                self.overrun_terms(conv, input, at, &mut visit);
            }
            Subject::Patches(_) => {
                let values = self.patch_sources(at).map(|it| it.map_or(0.0, |it| input[it]));
                visit(
                    values.min_by(|&a, &b| distance(a, seen).total_cmp(&distance(b, seen)))?,
                    1.0,
                );
            }
            Subject::Max(geometry) => {
                let values = window(geometry.tap_count(), geometry.x().size).flatten();
                visit(values.map(f64::from).fold(f64::NEG_INFINITY, larger) as f32, 1.0);
            }
            Subject::Average(geometry, counted) => {
                let share = 1.0 / counted.divisor(geometry, at) as f32;
                let values = window(geometry.tap_count(), geometry.x().size);
                values.for_each(|value| visit(value.unwrap_or(0.0), share));
            }
            Subject::Resize(resize) => resize.taps(at).for_each(|(source, weight)| {
                // A weight of zero keeps a NaN out.
                visit(if weight == 0.0 { 0.0 } else { self.read(input, source) }, weight);
            }),
            Subject::Glue(op) => glue_terms(op, inputs, at, &mut visit),
        }
        Some(())
    }

    /// What joins the sum of the result `at`, with no product and no cast.
    pub(crate) fn residual(&self, inputs: Inputs, at: Index) -> f32 {
        let has_one = self.subject.conv().is_some_and(|conv| conv.has_residual);
        inputs.get(1).filter(|_| has_one).map_or(0.0, |residual| residual[at])
    }

    /// What tap (ky, kx) of the output pixel `at` gets in channel `c`.
    pub(crate) fn tap_value(
        &self,
        input: &Tensor,
        at: Index,
        c: usize,
        ky: usize,
        kx: usize,
    ) -> Option<f32> {
        let (y, x) = self.tap_position(at, ky, kx)?;
        let meant = self.border.source(input.shape(), at.n, c, y, x);
        meant.map(|meant| self.read(input, meant)).or(self.border_value)
    }

    fn conv_terms(&self, conv: &Conv, input: &Tensor, at: Index, visit: &mut impl FnMut(f32, f32)) {
        let (shape, filter, [rows, columns]) = (conv.input(), conv.weights().shape(), self.windows);
        // Most mistakes leave the weights, or the taps inside the input, where they are.
        let (has_weights, has_input) = (self.filters == FilterMap::Right, self.reads_as_it_lies());
        for (c, channel) in self.channels_of(conv, at.c).enumerate() {
            let (plane, weights) = (input.plane(at.n, channel), conv.weights().plane(at.c, c));
            for ky in 0..filter.h {
                let y = rows.position(at.y, ky).unwrap_or(-1) as usize;
                for kx in 0..filter.w {
                    if self.skips(Index::new(at.c, c, ky, kx)) {
                        visit(0.0, 0.0);
                        continue;
                    }
                    let x = columns.position(at.x, kx).unwrap_or(-1) as usize;
                    let weight = match has_weights {
                        true => weights[ky * filter.w + kx],
                        false => self.weight(conv, Index::new(at.c, c, ky, kx)),
                    };
                    let value = match has_input && y < shape.h && x < shape.w {
                        true => plane[y * shape.w + x],
                        false => self.tap_value(input, at, channel, ky, kx).unwrap_or(0.0),
                    };
                    visit(value, weight);
                }
            }
        }
    }

    /// The terms past the end of a sum. Past the end of either buffer lie zeros.
    pub(crate) fn overrun_terms(
        &self,
        conv: &Conv,
        input: &Tensor,
        at: Index,
        visit: &mut impl FnMut(f32, f32),
    ) {
        let Some(Overrun { order, extra, filters, into_next_image }) = self.overrun else { return };
        let (pixels, terms) = (Shape { c: 1, ..conv.output() }, filters.c * filters.area());
        let step = if into_next_image { pixels.area() } else { 1 };
        for term in terms..terms + extra {
            let (later, tap) = (term / terms, order.weight_at(filters, term % terms));
            let (pixel, o) = (pixels.offset(Index { c: 0, ..at }) + later * step, at.c + later);
            if pixel < pixels.count() && o < filters.n {
                let value = self.tap_value(input, pixels.index(pixel), tap.c, tap.y, tap.x);
                visit(value.unwrap_or(0.0), self.weight(conv, Index { n: o, ..tap }));
            }
        }
    }
}

fn glue_terms(op: &Op, inputs: Inputs, at: Index, visit: &mut impl FnMut(f32, f32)) {
    let operand = |terms: &[Term], which: usize, at: Index| {
        term_at(terms, which, at, &mut |number, at| inputs[number][at]) as f32
    };
    // A constant counts as a weight, so that it is rounded like one.
    let ordered =
        |terms: &[Term], a, b| if terms[0].constant().is_some() { (b, a) } else { (a, b) };
    match op.glue().expect("only glue comes here") {
        GlueKind::Elementwise(Elementwise { function, terms, .. }) => {
            let a = operand(terms, 0, at);
            let b = if terms.len() > 1 { operand(terms, 1, at) } else { 0.0 };
            let alone = |which: usize, value| match terms[which] {
                Term::Constant(_) => (1.0, value),
                Term::Input(_) => (value, 1.0),
            };
            let pairs = match function {
                Function::Add => [alone(0, a), alone(1, b)],
                Function::Sub => [alone(0, a), alone(1, -b)],
                Function::Mul => [ordered(terms, a, b), (0.0, 0.0)],
                Function::Prelu if a < 0.0 => [(a, b), (0.0, 0.0)],
                _ => [(function.apply(a.into(), b.into()) as f32, 1.0), (0.0, 0.0)],
            };
            pairs.into_iter().for_each(|(value, weight)| visit(value, weight));
        }
        GlueKind::MatMul(product) => (0..product.depth()).for_each(|k| {
            let left = operand(&product.terms, 0, Index { x: k, ..at });
            let right = operand(&product.terms, 1, Index { y: k, ..at });
            let (value, weight) = ordered(&product.terms, left, right);
            visit(value, weight);
        }),
        GlueKind::Reduce(reduce)
            if matches!(reduce.reduction, Reduction::Sum | Reduction::Mean) =>
        {
            let (span, input) = (reduce.span(), inputs[0]);
            let count = if reduce.reduction == Reduction::Mean { span.count() } else { 1 };
            for k in span.indices() {
                let source = Index::new(at.n + k.n, at.c + k.c, at.y + k.y, at.x + k.x);
                visit(input[source], 1.0 / count as f32);
            }
        }
        // Whatever else it adds up, as its positive and its negative part.
        _ => {
            let Exact { value, magnitude } = node_at(op, at, |number, at| inputs[number][at]);
            let negative = if magnitude.is_finite() { (value - magnitude) / 2.0 } else { 0.0 };
            visit((value - negative) as f32, 1.0);
            visit(negative as f32, 1.0);
        }
    }
}
