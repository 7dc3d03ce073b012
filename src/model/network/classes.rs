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
    /// Each is the number of a class, as ArgMax gives.
    Choice {
        among: usize,
    },
    /// An embedding, or anything else.
    Plain,
}

impl Scoring {
    /// How these classes' values came from their scores.
    pub fn meaning(self, classes: &[ClassScore]) -> String {
        match (self, classes) {
            // A lone sum with no name may as well be a measurement.
            (Self::Logits, [ClassScore { probability: None, score, .. }]) => {
                format!("its sigmoid is {:.3}", sigmoid(*score))
            }
            (Self::Logits, [_]) => "sigmoid of the score".into(),
            (Self::Logits, _) => "softmax of the scores".into(),
            (Self::Softmax | Self::LogSoftmax, _) => "the model’s softmax".into(),
            (Self::Sigmoid, [_]) => "the model’s sigmoid".into(),
            (Self::Sigmoid, _) => "a sigmoid for each".into(),
            (Self::Choice { .. }, _) => "the class that the model picks".into(),
            (Self::Plain, [_]) => "as the model gives it".into(),
            (Self::Plain, _) => "as the model gives them".into(),
        }
    }
}

fn sigmoid(score: f32) -> f32 {
    1.0 / (1.0 + (-score).exp())
}

impl Network {
    /// The layer with one score for each class, if the first output is such.
    pub fn scores(&self) -> Option<usize> {
        let layer = self.find(&self.model.as_ref()?.outputs[0]).ok()?;
        let is_features = self.layers[layer].name == "global_pool";
        (self.shape(layer).ok()?.area() == 1 && !is_features).then_some(layer)
    }

    pub fn scoring(&self) -> Scoring {
        self.scores().map_or(Scoring::Plain, |layer| self.scoring_at(layer))
    }

    pub fn scoring_at(&self, layer: usize) -> Scoring {
        let mut scorings = Vec::new();
        for layer in &self.layers[..=layer] {
            scorings.push(self.scoring_of(layer, &scorings));
        }
        // Stored integers are what they stand for only once they are dequantised.
        let is_integer = self.tensor(layer).is_ok_and(|tensor| !tensor.ty.number.is_real());
        match scorings[layer] {
            choice @ Scoring::Choice { .. } => choice,
            _ if is_integer => Scoring::Plain,
            Scoring::Logits if self.seems_an_embedding(layer) => Scoring::Plain,
            scoring => scoring,
        }
    }

    /// A linear layer may end an embedding too. That has no classes, and a round width or a name.
    fn seems_an_embedding(&self, layer: usize) -> bool {
        let name = self.layers[layer].name.to_lowercase();
        let is_named = ["embed", "feat", "latent"].iter().any(|word| name.contains(word));
        let is_unlabelled_output = self.model.as_ref().is_some_and(|model| {
            model.class_names.is_empty() && model.outputs.contains(&self.layers[layer].name)
        });
        let width = self.shape(layer).ok().filter(|shape| shape.area() == 1).map(|shape| shape.c);
        is_unlabelled_output && width.is_some_and(|width| is_named || width.is_multiple_of(64))
    }

    /// Of one class among `count`. Unless the model names them, a thousand are taken to be ImageNet's.
    pub fn class_name(&self, number: usize, count: usize) -> Option<&str> {
        let names = &self.model.as_ref()?.class_names;
        match count {
            1000 if names.is_empty() => IMAGENET.lines().nth(number),
            1001 if names.is_empty() => {
                ["background"].into_iter().chain(IMAGENET.lines()).nth(number)
            }
            _ => names.get(&number).map(String::as_str),
        }
    }

    /// The class that a model with one score says yes to: its only one, or the second of two.
    pub fn lone_class(&self) -> Option<&str> {
        self.class_name(1, 2).or(self.class_name(0, 1))
    }

    /// The highest `count`, from the values of [`Self::scores`] for one image.
    pub fn top_classes(&self, scores: &[f32], count: usize) -> Vec<ClassScore> {
        let scoring = self.scoring();
        let peak = scores.iter().copied().fold(f32::MIN, f32::max);
        let total: f32 = scores.iter().map(|score| (score - peak).exp()).sum();
        let probability = |score: f32| match scoring {
            Scoring::Logits if scores.len() == 1 => self.lone_class().map(|_| sigmoid(score)),
            Scoring::Logits => Some((score - peak).exp() / total),
            Scoring::Softmax | Scoring::Sigmoid => Some(score),
            Scoring::LogSoftmax => Some(score.exp()),
            Scoring::Choice { .. } | Scoring::Plain => None,
        };
        let named = |number: usize, count: usize, word: &str| {
            self.class_name(number, count).map_or_else(|| format!("{word} {number}"), String::from)
        };
        let name = |number: usize| match scoring {
            Scoring::Choice { among } => named(scores[number] as usize, among, "class"),
            _ if scores.len() == 1 => self.lone_class().unwrap_or("score").into(),
            Scoring::Plain => named(number, scores.len(), "output"),
            _ => named(number, scores.len(), "class"),
        };
        let mut order: Vec<_> = (0..scores.len()).collect();
        order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
        let class = |number| ClassScore {
            number,
            name: name(number),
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
            ("Conv" | "ConvTranspose" | "Gemm" | "MatMul", _) => Scoring::Logits,
            ("ArgMax", _) => self.choice_of(layer).unwrap_or(Scoring::Plain),
            ("QLinearConv" | "QLinearMatMul" | "com.microsoft.QGemm", _)
            | ("ConvInteger" | "MatMulInteger", _)
            | ("com.microsoft.QLinearAdd", Scoring::Logits) => Scoring::Logits,
            ("com.microsoft.QLinearSoftmax", _) => Scoring::Softmax,
            ("com.microsoft.QLinearSigmoid", _) => Scoring::Sigmoid,
            ("Softmax", _) | ("Exp", Scoring::LogSoftmax) => Scoring::Softmax,
            ("LogSoftmax", _) | ("Log", Scoring::Softmax) => Scoring::LogSoftmax,
            ("Sigmoid" | "HardSigmoid", _) => Scoring::Sigmoid,
            // These move or pick values, which stay what they were.
            ("Identity" | "Dropout" | "Cast" | "CastLike", _)
            | ("Reshape" | "Flatten" | "Squeeze" | "Unsqueeze" | "Transpose", _)
            | ("Slice" | "Split" | "Gather" | "Concat" | "Resize" | "Upsample", _) => input,
            (_, Scoring::Choice { .. }) => Scoring::Plain,
            // These average or round them.
            ("QuantizeLinear" | "DequantizeLinear", _)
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

    /// Of an ArgMax, if that runs over the channels.
    fn choice_of(&self, layer: &NamedLayer) -> Option<Scoring> {
        let scores = self.shape(*layer.inputs.first()?).ok()?;
        let choices = layer.tensor.as_ref().ok()?.ty.shape().count();
        (choices * scores.c == scores.count()).then_some(Scoring::Choice { among: scores.c })
    }

    fn has_a_map_for_each_class(&self, layer: &NamedLayer) -> bool {
        let counts = [1000, 1001, self.model.as_ref().map_or(0, |model| model.class_names.len())];
        layer.tensor.as_ref().is_ok_and(|tensor| counts.contains(&tensor.ty.shape().c))
    }
}
