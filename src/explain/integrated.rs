//! Integrated gradients: the mean gradient on the straight path from a baseline, times the distance.

use std::f64::consts::PI;

use super::builder::GraphBuilder;
use super::copies::rerun;
use super::explainer::Objective;
use super::variants::{VariantResult, Variation};
use super::{ExplainError, Explainer, Rule, Seed, differentiate};
use crate::base::progress::Progress;
use crate::compute::graph::NodeId;
use crate::math::op::Function;
use crate::math::tensor::{Shape, Tensor};

impl Explainer {
    /// The baseline is what `layer` holds when the model's input is zero.
    pub(super) fn integrate(
        &mut self,
        objective: &Objective,
        layer: NodeId,
        steps: usize,
        progress: &Progress,
    ) -> Result<Tensor, ExplainError> {
        let (mut graph, input) = (objective.forward.graph.clone(), objective.forward.node(0));
        let (mut base, mut change) = (None, layer);
        if layer != input {
            let zeros =
                GraphBuilder::new(&mut graph, "baseline").combine(Function::Second, input, 0.0);
            let baseline = rerun(&mut graph, input, zeros, layer).expect("it is one copy");
            change = GraphBuilder::new(&mut graph, "path").combine(Function::Sub, layer, baseline);
            base = Some(baseline);
        }
        let variation =
            Variation { layer, base, change, mask: Shape::new(1, 1, 1, 1), count: steps };
        let mut variants = self.variants(objective, graph, variation)?;
        let (graph, of, by) = (&mut variants.graph, variants.target, [variants.layer]);
        let seed = Seed::new(graph, of, &[objective.spot]).node();
        let gradient = differentiate(graph, of, seed, &by, Rule::Plain, &mut self.transposed)?[0];
        let attribution = GraphBuilder::new(graph, "attribution").times(gradient, change);

        let mut total = Tensor::filled(graph.shape(layer), 0.0);
        let points: Vec<_> = (0..steps).map(|i| gauss_legendre(i, steps)).collect();
        let add = |VariantResult { number, values, .. }: VariantResult| {
            let pairs = total.values_mut().iter_mut().zip(values[0]);
            pairs.for_each(|(total, value)| *total += points[number].weight * value);
        };
        let place = |number: usize, _| points[number].place;
        self.run_variants(objective, variants, &[attribution], place, add, progress)?;
        Ok(total)
    }
}

struct Point {
    place: f32,
    weight: f32,
}

/// Point `i` of the rule with `count` points on 0 to 1: a root of Legendre's polynomial, found by
/// Newton's method.
fn gauss_legendre(i: usize, count: usize) -> Point {
    let n = count as f64;
    let (mut x, mut slope) = ((PI * (i as f64 + 0.75) / (n + 0.5)).cos(), 0.0);
    for _ in 0..5 {
        let (before, value) = (1..count).fold((1.0, x), |(before, value), k| {
            let k = k as f64;
            (value, ((2.0 * k + 1.0) * x * value - k * before) / (k + 1.0))
        });
        slope = n * (x * value - before) / (x * x - 1.0);
        x -= value / slope;
    }
    Point {
        place: ((1.0 - x) / 2.0) as f32,
        weight: (1.0 / ((1.0 - x * x) * slope * slope)) as f32,
    }
}
