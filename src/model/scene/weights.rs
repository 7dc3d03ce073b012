use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::math::tensor::{Index, Shape, Tensor};
use crate::model::filter::{Matrix, Recipe};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Weights {
    Preset(Recipe),
    /// As the user last set them, whatever the layer's shape has become since.
    Custom(#[serde(with = "as_text")] Arc<Tensor>),
}

impl Weights {
    /// Weights of `shape`. Custom ones keep their centres, and new maps repeat the old ones. A filter
    /// that treats its input channels alike is shared among the new number of them; any other gives
    /// new channels zeros.
    pub fn fitted(&self, shape: Shape, per_channel: bool) -> Arc<Tensor> {
        let custom = match self {
            Self::Preset(recipe) => return Arc::new(recipe.weights(shape, per_channel)),
            Self::Custom(custom) if custom.shape() == shape => return custom.clone(),
            Self::Custom(custom) => custom,
        };
        let (old, mut fitted) = (custom.shape(), Tensor::filled(shape, 0.0));
        for o in 0..shape.n {
            let slice = |c| Matrix::slice_of(custom, o % old.n, c);
            let is_even =
                (1..old.c).all(|c| custom.plane(o % old.n, c) == custom.plane(o % old.n, 0));
            let shared = is_even.then(|| slice(0).scaled(old.c as f32 / shape.c as f32));
            for c in 0..if is_even { shape.c } else { shape.c.min(old.c) } {
                let slice = shared.clone().unwrap_or_else(|| slice(c));
                fitted.plane_mut(o, c).copy_from_slice(&slice.centred(shape.h, shape.w).values);
            }
        }
        Arc::new(fitted)
    }

    pub fn is_finite(&self) -> bool {
        match self {
            Self::Preset(_) => true,
            Self::Custom(custom) => custom.values().iter().all(|value| value.is_finite()),
        }
    }

    /// Whether fitting to `height` and `width` cuts off weights of `map` that are not zero.
    pub(super) fn crops(&self, map: usize, [height, width]: [usize; 2]) -> bool {
        let Self::Custom(custom) = self else { return false };
        let old = custom.shape();
        (old.h > height || old.w > width)
            && (0..old.c).any(|c| {
                let slice = Matrix::slice_of(custom, map % old.n, c);
                slice.centred(height, width).centred(old.h, old.w).values != slice.values
            })
    }

    /// With `edited` in place of what fits its shape. Custom maps and taps beyond that are kept,
    /// for when the layer grows again, but for those of a map that was `replaced`.
    pub(super) fn overlaid(&self, edited: Tensor, replaced: Option<usize>) -> Self {
        let Self::Custom(custom) = self else { return Self::Custom(Arc::new(edited)) };
        let (old, new) = (custom.shape(), edited.shape());
        let shape = Shape::new(old.n.max(new.n), new.c, old.h.max(new.h), old.w.max(new.w));
        let mut whole = Arc::unwrap_or_clone(self.fitted(shape, false));
        for (map, c) in replaced.into_iter().flat_map(|map| (0..shape.c).map(move |c| (map, c))) {
            whole.plane_mut(map, c).fill(0.0);
        }
        let (top, left) =
            ((shape.h - 1) / 2 - (new.h - 1) / 2, (shape.w - 1) / 2 - (new.w - 1) / 2);
        new.indices()
            .for_each(|at| whole[Index { y: at.y + top, x: at.x + left, ..at }] = edited[at]);
        Self::Custom(Arc::new(whole))
    }
}

/// A line for each filter and input channel, with `;` between its rows.
pub(super) mod as_text {
    use serde::de::Error;
    use serde::{Deserializer, Serializer};

    use super::*;

    #[derive(Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Text {
        shape: Shape,
        values: String,
    }

    pub(crate) fn serialize<S: Serializer>(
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

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(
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
