//! How well each layout fits: the evidence for the one that is chosen.

use std::collections::HashSet;

use super::trial::Trial;
use crate::diagnose::kernel::sums::Prediction;
use crate::diagnose::rounding::bounds::Grade;
use crate::math::layout::Layout;
use crate::math::statistics::{correlation, typical_size};
use crate::math::tensor::Number;

/// How a sample of the dump, read in one way, compares with a prediction.
#[derive(Clone, Debug, PartialEq)]
pub struct LayoutScore {
    pub layout: Layout,
    /// Other layouts that give this shape the same addresses, so that no dump tells them apart.
    pub aliases: Vec<Layout>,
    /// The type that the values were stored in.
    pub number: Number,
    /// The share of the sample that is right within rounding.
    pub agreement: f32,
    /// Spearman's rank correlation, which wild values do not sway.
    pub correlation: f32,
    /// The typical size of the dump's values over the prediction's. It tells f16 from bf16, which
    /// put the same bytes in the same order.
    scale: f32,
    pub(crate) beats_chance: bool,
    /// Whether so many different values are right that the type of the numbers must be too.
    pub(crate) proves_element: bool,
}

impl LayoutScore {
    pub(crate) fn new(trial: &Trial, prediction: &Prediction) -> Self {
        let marks = trial.marks(prediction);
        let right = marks.iter().filter(|(.., mark)| mark.grade != Grade::Wrong);
        // Zeros after a ReLU agree under any layout, so each value counts once, and only if close.
        let close = right.clone().filter(|(_, got, mark)| (got / mark.predicted - 1.0).abs() < 0.1);
        let distinct = close.map(|(_, got, _)| got.to_bits()).collect::<HashSet<_>>().len();
        let pairs = marks.iter().map(|&(_, got, mark)| (got, mark.predicted));
        let (got, predicted): (Vec<_>, Vec<_>) =
            pairs.filter(|(a, b)| !a.is_nan() && !b.is_nan()).unzip();
        let correlation = correlation(&ranks(&got), &ranks(&predicted)) as f32;
        Self {
            layout: trial.reading.memory.layout().clone(),
            aliases: trial.reading.aliases.clone(),
            number: trial.reading.integer_type().unwrap_or(trial.marker.types.stored.into()),
            agreement: right.count() as f32 / marks.len() as f32,
            correlation,
            scale: typical_size(&got) / typical_size(&predicted),
            beats_chance: correlation.abs() * (got.len() as f32).sqrt() > 4.5
                || distinct > 3.max(marks.len() / 5),
            proves_element: distinct > 8.max(marks.len() * 2 / 5),
        }
    }

    /// Such as "nhwc = nhwc4".
    pub fn names(&self) -> String {
        let names = [&self.layout].into_iter().chain(&self.aliases).map(Layout::to_string);
        names.collect::<Vec<_>>().join(" = ")
    }

    pub(crate) fn strength(&self) -> f32 {
        let in_scale = 0.1 / (1.0 + self.scale.log2().abs());
        self.agreement + self.correlation.abs() + in_scale + f32::from(self.beats_chance)
    }
}

/// Equal values share theirs.
fn ranks(values: &[f32]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f32::total_cmp);
    let rank = |&value: &f32| {
        sorted.partition_point(|&v| v < value) + sorted.partition_point(|&v| v <= value)
    };
    values.iter().map(|value| rank(value) as f64).collect()
}
