//! Sets the terms that a kernel summed beside those of the convolution's definition.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{InvocationTrace, OperandElement};
use crate::compute::kernel::Role;
use crate::compute::shader::SourceLine;
use crate::debug::simulator::{Multiplication, Simulation};
use crate::math::tensor::{Index, Tensor};
use crate::math::tolerance::Tolerance;

/// Before the bias and the activation.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TracedSum {
    /// In the order in which they were made.
    pub terms: Vec<TracedTerm>,
    /// The weights, as (o, c, ky, kx), whose terms were left out although they are not zero.
    pub missing: Vec<Index>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TracedTerm {
    #[serde(flatten)]
    pub line: SourceLine,
    /// Of the trace, unless another invocation made the term.
    pub step: Option<usize>,
    /// Each is `None` where a spare lane or a gap was read.
    pub factor: Option<OperandElement>,
    pub weight: Option<Index>,
    /// Where those two lie in their buffers.
    #[serde(skip)]
    pub bytes: [usize; 2],
    pub value: f32,
    /// The input that this weight should meet. `None` for padding, and for a weight that has no
    /// place in this sum or has been used already.
    pub right_input: Option<Index>,
    pub right_value: f64,
    pub is_right: bool,
    /// Of the terms up to this one.
    pub sum: f64,
    pub right_sum: f64,
}

impl TracedSum {
    pub(super) fn of(
        simulation: &Simulation,
        trace: &InvocationTrace,
        input: &Tensor,
        products: &[Multiplication],
    ) -> Option<Self> {
        let (conv, at) = (simulation.op.conv()?, trace.output);
        let weights = simulation.buffer_of(Role::Weights)?;
        // The input that each weight of this filter meets, and their product.
        let mut wanted = BTreeMap::new();
        for (number, c) in conv.channels_of(at.c).enumerate() {
            for tap in conv.geometry().taps(at.y, at.x) {
                let Some((y, x)) = tap.source else { continue };
                let (source, weight) =
                    (Index::new(at.n, c, y, x), Index::new(at.c, number, tap.ky, tap.kx));
                wanted.insert(
                    weight,
                    (source, f64::from(input[source]) * f64::from(conv.weights()[weight])),
                );
            }
        }

        let tolerance = Tolerance::of(simulation.precision);
        let (mut terms, mut sum, mut right_sum) = (Vec::new(), 0.0, 0.0);
        for &Multiplication { mut factors, value, event, clock } in products {
            factors.sort_by_key(|factor| factor.memory == weights);
            if factors[1].memory != weights {
                return None;
            }
            let [factor, weight] =
                factors.map(|it| OperandElement::at(simulation, it.memory, it.offset));
            let right = weight.and_then(|weight| wanted.remove(&weight.at));
            // Padding and spare lanes add nothing.
            if right.is_none() && value == 0.0 {
                continue;
            }
            let right_value = right.map_or(0.0, |(_, value)| value);
            let allowed = tolerance.of_sum * right_value.abs().max(tolerance.smallest_accurate);
            sum += f64::from(value);
            right_sum += right_value;
            let later =
                trace.steps.partition_point(|step| (step.pass, step.clock) <= (event.pass, clock));
            // A step starts with its first event, which may be the storing of this product.
            let line = simulation.line(event.pass, event.site).clone();
            let is_on_line =
                |step: &usize| trace.steps.get(*step).is_some_and(|it| it.line == line);
            let earlier = later.checked_sub(1);
            let step = earlier.into_iter().chain([later]).find(is_on_line).or(earlier);
            terms.push(TracedTerm {
                line,
                bytes: factors.map(|it| it.offset),
                step: step.filter(|_| Some(&event.invocation) == trace.writers.get(&event.pass)),
                factor,
                weight: weight.map(|weight| weight.at),
                value,
                right_input: right.map(|(source, _)| source),
                right_value,
                is_right: (f64::from(value) - right_value).abs() <= allowed,
                sum,
                right_sum,
            });
        }
        wanted.retain(|_, (_, value)| *value != 0.0);
        let found = Self { missing: wanted.into_keys().collect(), terms };
        // A right output from other terms comes of a transform, or of a mask that is applied later.
        let is_plain = found.first_wrong().is_none() && found.missing.is_empty();
        (!found.terms.is_empty() && (is_plain || !trace.is_right)).then_some(found)
    }

    /// With its place among the terms.
    pub fn first_wrong(&self) -> Option<(usize, &TracedTerm)> {
        self.terms.iter().enumerate().find(|(_, term)| !term.is_right)
    }
}
