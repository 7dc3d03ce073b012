use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::filter::{Matrix, Recipe};
use crate::tensor::{Shape, Tensor};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Weights {
    Preset(Recipe),
    /// As the user last set them, whatever the layer's shape has become since.
    Custom(#[serde(with = "as_text")] Arc<Tensor>),
}

impl Weights {
    /// Weights of `shape`. Custom ones keep their centres; new maps repeat the old ones, and
    /// new input channels get zeros.
    pub fn fitted(&self, shape: Shape, per_channel: bool) -> Arc<Tensor> {
        let custom = match self {
            Self::Preset(recipe) => return Arc::new(recipe.weights(shape, per_channel)),
            Self::Custom(custom) if custom.shape() == shape => return custom.clone(),
            Self::Custom(custom) => custom,
        };
        let (old, mut fitted) = (custom.shape(), Tensor::filled(shape, 0.0));
        for at in Shape::new(shape.n, shape.c.min(old.c), 1, 1).indices() {
            let slice = Matrix::slice_of(custom, at.n % old.n, at.c).centred(shape.h, shape.w);
            fitted.plane_mut(at.n, at.c).copy_from_slice(&slice.values);
        }
        Arc::new(fitted)
    }
}

/// A line for each filter and input channel, with `;` between its rows.
mod as_text {
    use serde::de::Error;
    use serde::{Deserializer, Serializer};

    use super::*;

    #[derive(Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Text {
        shape: Shape,
        values: String,
    }

    pub fn serialize<S: Serializer>(
        tensor: &Arc<Tensor>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        let shape = tensor.shape();
        let row = |row: &[f32]| row.iter().map(f32::to_string).collect::<Vec<_>>().join(" ");
        let line =
            |slice: &[f32]| slice.chunks(shape.w).map(row).collect::<Vec<_>>().join("; ") + "\n";
        Text { shape, values: tensor.values().chunks(shape.area()).map(line).collect() }
            .serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Arc<Tensor>, D::Error> {
        let Text { shape, values } = Text::deserialize(deserializer)?;
        let words =
            values.split(|c: char| c == ';' || c.is_whitespace()).filter(|word| !word.is_empty());
        let number = |word: &str| {
            let value = word.parse::<f32>().ok().filter(|value| value.is_finite());
            value.ok_or_else(|| {
                D::Error::custom(format!("the weight '{word}' is not a finite number"))
            })
        };
        let values = words.map(number).collect::<Result<Vec<_>, _>>()?;
        if values.is_empty() || values.len() != shape.count() {
            return Err(D::Error::custom(format!(
                "{} values do not fill weights of {shape}",
                values.len()
            )));
        }
        Ok(Arc::new(Tensor::new(shape, values)))
    }
}
