//! What a classifier says.

use super::{Layer, Network};
use crate::import::shape_of;

const IMAGENET: &str = include_str!("../../assets/imagenet/classes.txt");

#[derive(Clone, Debug, PartialEq)]
pub struct Class {
    pub number: usize,
    pub name: String,
    pub probability: f32,
}

impl Network {
    /// The layer with one score for each class, if the first output is such.
    pub fn scores(&self) -> Option<usize> {
        let layer = self.find(&self.model.outputs[0]).ok()?;
        let shape = shape_of(&self.layers[layer].tensor.as_ref().ok()?.dims);
        let is_features = self.layers[layer].name == "global_pool";
        (shape.area() == 1 && shape.c > 1 && !is_features).then_some(layer)
    }

    /// The likeliest `count`, from the values of [`Self::scores`] for one image. Unless the model
    /// names them, a thousand classes are taken to be ImageNet's.
    pub fn top_classes(&self, scores: &[f32], count: usize) -> Vec<Class> {
        let is_softmax = self.scores().is_some_and(|layer| self.is_softmax(layer));
        let peak = scores.iter().copied().fold(f32::MIN, f32::max);
        let weight = |score: f32| if is_softmax { score } else { (score - peak).exp() };
        let total: f32 = scores.iter().copied().map(weight).sum();
        let names = &self.model.class_names;
        let name = |number: usize| match scores.len() {
            1000 if names.is_empty() => IMAGENET.lines().nth(number),
            1001 if names.is_empty() => {
                ["background"].into_iter().chain(IMAGENET.lines()).nth(number)
            }
            _ => names.get(&number).map(String::as_str),
        };
        let mut order: Vec<_> = (0..scores.len()).collect();
        order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
        let class = |number| Class {
            number,
            name: name(number).map_or_else(|| format!("class {number}"), String::from),
            probability: weight(scores[number]) / total,
        };
        order.into_iter().take(count).map(class).collect()
    }

    /// Exporters often leave steps that change no value after it.
    fn is_softmax(&self, layer: usize) -> bool {
        let Layer { operator, inputs, .. } = &self.layers[layer];
        match operator.as_str() {
            "Identity" | "Cast" | "Reshape" | "Flatten" | "Squeeze" | "Transpose" => {
                inputs.first().is_some_and(|&input| self.is_softmax(input))
            }
            operator => operator == "Softmax",
        }
    }
}
