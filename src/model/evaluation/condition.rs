//! Maps of a trained layer that tell nothing about the input.

use super::ViewData;
use crate::math::conv::Activation;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Condition {
    Silenced,
    /// Zero everywhere.
    Dead,
    /// Its mean is within a tenth of its activation's ceiling.
    Saturated,
}

impl ViewData {
    pub fn condition(&self, map: usize) -> Option<Condition> {
        let name = &self.graph.network.trained_layers().get(self.layer)?.name;
        let edit = self.request.scene.network.as_ref()?.edits.get(name);
        let summary = self.maps.summaries[map];
        let ceiling = match self.node()?.op.activation() {
            Activation::Relu6 => 0.9 * 6.0,
            Activation::Sigmoid | Activation::Tanh => 0.9,
            Activation::Clip { low, high } => 0.1 * low.max(0.0) + 0.9 * high,
            _ => f32::INFINITY,
        };
        if edit.is_some_and(|edit| edit.silenced.contains(&map)) {
            Some(Condition::Silenced)
        } else if (summary.low, summary.high, summary.odd) == (0.0, 0.0, 0) {
            Some(Condition::Dead)
        } else {
            (summary.mean >= ceiling).then_some(Condition::Saturated)
        }
    }
}
