//! A classifier's scores before its final softmax or sigmoid, and its classes by name.

use super::{Network, Scoring};
use crate::base::names::nearest_names;
use crate::math::op::{Elementwise, Function, GlueKind, Term};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ClassError {
    #[error("there are no classes: the first output is not one score for each")]
    NoClasses,
    #[error("there is no class {number}: they go from 0 to {}", count - 1)]
    Number { number: usize, count: usize },
    #[error("no class is called '{name}'; the nearest are {}", near.join("; "))]
    Name { name: String, near: Vec<String> },
    #[error("'{name}' names several classes, so give its number: {}", all.join("; "))]
    Ambiguous { name: String, all: Vec<String> },
}

impl Network {
    /// The layer with a score for each class, also where the model goes on to pick one.
    pub fn class_scores(&self) -> Option<usize> {
        let mut layer = self.scores()?;
        while let Scoring::Choice { .. } = self.scoring_at(layer) {
            layer = *self.layers[layer].inputs.first()?;
        }
        Some(layer)
    }

    /// The same layers, but that a final softmax or sigmoid passes its input on.
    pub fn with_raw_scores(&self) -> Self {
        let mut raw = self.clone();
        for layer in self.class_scores().map(|last| self.squashing(last)).unwrap_or_default() {
            let input = self.layers[layer].inputs[0];
            let (Ok(from), Ok(to)) = (self.tensor(input), self.tensor(layer)) else { continue };
            if from.ty.shape() != to.ty.shape() {
                continue;
            }
            let terms = vec![Term::Input(from.ty.shape())];
            let node = raw.plain.node_mut(to.node);
            node.op = GlueKind::Elementwise(Elementwise::new(Function::Copy, terms)).into();
            node.inputs = vec![from.node];
        }
        raw
    }

    /// The layers that turn sums into the probabilities of `layer`, or into their logarithms.
    fn squashing(&self, layer: usize) -> Vec<usize> {
        let own = &self.layers[layer];
        let earlier = || own.inputs.iter().flat_map(|&input| self.squashing(input));
        match own.operator.as_str() {
            "Softmax" | "LogSoftmax" | "Sigmoid" | "HardSigmoid" if !own.inputs.is_empty() => {
                vec![layer]
            }
            _ if matches!(self.scoring_at(layer), Scoring::Logits | Scoring::Plain)
                && own.operator != "QuantizeLinear" =>
            {
                Vec::new()
            }
            // A probability's rounding would flatten the sums that take its place.
            "Log" | "Exp" | "QuantizeLinear" | "DequantizeLinear" => {
                earlier().flat_map(|squashing| [squashing, layer]).collect()
            }
            _ => earlier().collect(),
        }
    }

    /// The name of each class, by its number.
    pub fn class_names(&self) -> Result<Vec<String>, ClassError> {
        let count = self.class_count().ok_or(ClassError::NoClasses)?;
        Ok((0..count).map(|number| self.title_among(number, count)).collect())
    }

    /// Its name, or else "class 7".
    pub fn class_title(&self, number: usize) -> String {
        self.title_among(number, self.class_count().unwrap_or(0))
    }

    fn class_count(&self) -> Option<usize> {
        Some(self.shape(self.class_scores()?).ok()?.c)
    }

    fn title_among(&self, number: usize, count: usize) -> String {
        let name = match count {
            _ if number >= count => None,
            1 => self.lone_class(),
            _ => self.class_name(number, count),
        };
        name.map_or_else(|| format!("class {number}"), String::from)
    }

    /// By its number, its name, or one of the synonyms that commas part in its name.
    pub fn find_class(&self, text: &str) -> Result<usize, ClassError> {
        let names = self.class_names()?;
        let plain = |name: &str| name.trim().to_lowercase().replace('_', " ");
        let wanted = plain(text);
        if let Ok(number) = wanted.parse() {
            let count = names.len();
            return if number < count {
                Ok(number)
            } else {
                Err(ClassError::Number { number, count })
            };
        }
        let matching = |fits: &dyn Fn(&str) -> bool| -> Vec<usize> {
            (0..names.len()).filter(|&number| fits(&names[number])).collect()
        };
        let mut found = matching(&|name| plain(name) == wanted);
        if found.is_empty() {
            found = matching(&|name| name.split(',').any(|synonym| plain(synonym) == wanted));
        }
        match found[..] {
            [number] => Ok(number),
            [] => {
                let near = nearest_names(&wanted, names.iter().map(|name| plain(name)).collect());
                Err(ClassError::Name { name: text.into(), near })
            }
            _ => {
                let all = found.iter().map(|&number| format!("{number} ({})", names[number]));
                Err(ClassError::Ambiguous { name: text.into(), all: all.collect() })
            }
        }
    }
}
