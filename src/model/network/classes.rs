//! What a classifier says.

use super::{NamedLayer, Network};

const IMAGENET: &str = include_str!("../../../assets/imagenet/classes.txt");

#[derive(Clone, Debug, PartialEq)]
pub struct ClassScore {
    pub number: usize,
    pub name: String,
    /// As the model gives it.
    pub score: f32,
    /// `None` where the graph does not say how scores turn into probabilities.
    pub probability: Option<f32>,
}

/// What a model's scores are, going by the steps that make them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scoring {
    /// Sums of a linear layer, of which a softmax makes probabilities.
    Logits,
    Softmax,
    LogSoftmax,
    /// Each is a probability of its own.
    Sigmoid,
    /// A lone sum, an embedding, or anything else.
    Plain,
}

impl Network {
    /// The layer with one score for each class, if the first output is such.
    pub fn scores(&self) -> Option<usize> {
        let layer = self.find(&self.model.as_ref()?.outputs[0]).ok()?;
        let is_features = self.layers[layer].name == "global_pool";
        (self.shape(layer).ok()?.area() == 1 && !is_features).then_some(layer)
    }

    pub fn scoring(&self) -> Scoring {
        let Some(last) = self.scores() else { return Scoring::Plain };
        let mut scorings = Vec::new();
        for layer in &self.layers[..=last] {
            scorings.push(self.scoring_of(layer, &scorings));
        }
        let is_alone = self.shape(last).is_ok_and(|shape| shape.c == 1);
        match scorings[last] {
            Scoring::Logits if is_alone => Scoring::Plain,
            scoring => scoring,
        }
    }

    /// The highest `count`, from the values of [`Self::scores`] for one image. Unless the model
    /// names them, a thousand classes are taken to be ImageNet's.
    pub fn top_classes(&self, scores: &[f32], count: usize) -> Vec<ClassScore> {
        let scoring = self.scoring();
        let peak = scores.iter().copied().fold(f32::MIN, f32::max);
        let total: f32 = scores.iter().map(|score| (score - peak).exp()).sum();
        let probability = |score: f32| match scoring {
            Scoring::Logits => Some((score - peak).exp() / total),
            Scoring::Softmax | Scoring::Sigmoid => Some(score),
            Scoring::LogSoftmax => Some(score.exp()),
            Scoring::Plain => None,
        };
        let Some(model) = &self.model else { return Vec::new() };
        let names = &model.class_names;
        let name = |number: usize| match scores.len() {
            1000 if names.is_empty() => IMAGENET.lines().nth(number),
            1001 if names.is_empty() => {
                ["background"].into_iter().chain(IMAGENET.lines()).nth(number)
            }
            _ => names.get(&number).map(String::as_str),
        };
        let mut order: Vec<_> = (0..scores.len()).collect();
        order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
        let unnamed = |number: usize| match scoring {
            _ if scores.len() == 1 => "score".into(),
            Scoring::Plain => format!("output {number}"),
            _ => format!("class {number}"),
        };
        let class = |number| ClassScore {
            number,
            name: name(number).map_or_else(|| unnamed(number), String::from),
            score: scores[number],
            probability: probability(scores[number]),
        };
        order.into_iter().take(count).map(class).collect()
    }

    /// `earlier` has those of the layers before it.
    fn scoring_of(&self, layer: &NamedLayer, earlier: &[Scoring]) -> Scoring {
        let inputs = layer.inputs.iter().map(|&input| earlier[input]);
        let input = inputs.reduce(|a, b| if a == b { a } else { Scoring::Plain });
        let input = input.unwrap_or(Scoring::Plain);
        match (layer.operator.as_str(), input) {
            ("Conv" | "Gemm" | "MatMul", _) => Scoring::Logits,
            ("Softmax", _) | ("Exp", Scoring::LogSoftmax) => Scoring::Softmax,
            ("LogSoftmax", _) | ("Log", Scoring::Softmax) => Scoring::LogSoftmax,
            ("Sigmoid" | "HardSigmoid", _) => Scoring::Sigmoid,
            // These move, pick or average values, which stay what they were.
            ("Identity" | "Dropout" | "Cast" | "CastLike", _)
            | ("Reshape" | "Flatten" | "Squeeze" | "Unsqueeze" | "Transpose", _)
            | ("Slice" | "Split" | "Gather" | "Concat", _)
            | ("AveragePool" | "GlobalAveragePool" | "ReduceMean" | "Mean", _)
            | ("MaxPool" | "GlobalMaxPool" | "ReduceMax", _) => input,
            ("Add" | "Sub" | "Sum" | "BatchNormalization", Scoring::Logits) => Scoring::Logits,
            // A temperature.
            ("Mul" | "Div", Scoring::Logits) if layer.inputs.len() == 1 => Scoring::Logits,
            // SqueezeNet's scores end so, and so do the features of a network with no head.
            ("Relu", Scoring::Logits) if self.has_a_map_for_each_class(layer) => Scoring::Logits,
            _ => Scoring::Plain,
        }
    }

    fn has_a_map_for_each_class(&self, layer: &NamedLayer) -> bool {
        let counts = [1000, 1001, self.model.as_ref().map_or(0, |model| model.class_names.len())];
        layer.tensor.as_ref().is_ok_and(|tensor| counts.contains(&tensor.ty.shape().c))
    }
}
