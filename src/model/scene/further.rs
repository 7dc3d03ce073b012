//! Gives a model what the user supplies beside the picture: its further inputs, and its labels.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};

use super::Intake;
use crate::math::tensor::{Array, Number, Precision, Shape, count_of};
use crate::model::import::{FurtherInput, Model, read_labels};
use crate::model::network::{Accepted, LUMA, Network, NetworkError, Settings};
use crate::source::{self, FeedOptions, FeedSize, Source, limits, parse_matrix};

/// The value of a further input. It stays the same from frame to frame.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Fed {
    /// A number or a typed matrix.
    Values(String),
    /// An array or a picture.
    File(PathBuf),
}

impl Fed {
    /// Numbers, or else a path.
    pub fn of_text(text: &str) -> Self {
        let is_typed =
            text.trim_start().starts_with(|c: char| "[(+-.".contains(c) || c.is_numeric())
                && !text.contains(|c: char| c.is_alphabetic() && c != 'e')
                && !Path::new(text).exists();
        if is_typed { Self::Values(text.into()) } else { Self::File(text.into()) }
    }
}

impl Intake {
    /// `model` with its further inputs as constants, for a frame of this shape, and with its labels.
    pub(super) fn supplied(
        &self,
        model: Arc<Model>,
        frame: Shape,
    ) -> Result<Arc<Model>, NetworkError> {
        let supply = || {
            self.check().map_err(|reason| anyhow!(reason))?;
            if self.inputs.is_empty() && self.labels.is_none() {
                return Ok(model.clone());
            }
            let mut supplied = Model::clone(&model);
            if let Some(path) = &self.labels {
                supplied.class_names =
                    read_labels(path).with_context(|| path.display().to_string())?;
            }
            for (name, fed) in &self.inputs {
                let value = self.value(&model, further_input(&model, name)?, fed, frame);
                let value = value.with_context(|| format!("the input '{name}'"))?;
                supplied.constants.insert(name.clone(), value);
            }
            anyhow::Ok(supplied.into())
        };
        supply().map_err(|error| NetworkError::Intake(format!("{error:#}")))
    }

    /// A list that is one name short or long would give every class its neighbour's.
    pub(super) fn check_labels(&self, network: &Network) -> Result<(), NetworkError> {
        let (Some(path), Some(model)) = (&self.labels, &network.model) else { return Ok(()) };
        let named = model.class_names.keys().max().map_or(0, |last| last.saturating_add(1));
        match network.scores().and_then(|layer| network.shape(layer).ok()) {
            Some(Shape { c, .. }) if c > 1 && c != named => Err(NetworkError::Intake(format!(
                "{} names {named} classes, and the model has {c}",
                path.display()
            ))),
            _ => Ok(()),
        }
    }

    /// Takes a few lowerings.
    pub fn accepted_sizes(&self, model: &Arc<Model>) -> Accepted {
        Accepted::find(|[h, w]| {
            let input = Shape { n: 1, h, w, ..model.usual_input() };
            let (precision, edits) = (Precision::F32, &BTreeMap::new());
            let settings = Settings { input, precision, statistics: None, edits };
            Network::new(self.supplied(model.clone(), input).ok()?, settings).ok()
        })
    }

    fn value(&self, model: &Model, input: &FurtherInput, fed: &Fed, frame: Shape) -> Result<Array> {
        let array = match fed {
            Fed::Values(text) => parse_matrix(text)?,
            Fed::File(path) if source::array_dims(path)?.is_some() => source::read_array(path)?,
            Fed::File(path) => self.picture(model, input, path, frame)?,
        };
        let is_whole = array.values().all(|value| value.fract() == 0.0);
        ensure!(input.number.is_real() || is_whole, "it takes only whole numbers");
        let Some(declared) = &input.dims else { return Ok(array.cast(input.number)) };
        // One number stands for all.
        if array.count() == 1 {
            let dims: Vec<_> = declared.iter().map(|length| length.unwrap_or(1)).collect();
            ensure!(count_of(&dims) <= limits::MAX_VALUES / 16, "it is too large to fill");
            return Ok(Array::from_fn(dims, Number::F32, |_| array.get(0)).cast(input.number));
        }
        let given: Vec<_> = array.dims.iter().copied().skip_while(|&length| length == 1).collect();
        let dims = [vec![1; declared.len().saturating_sub(given.len())], given].concat();
        let fits =
            |(wanted, length): (&Option<usize>, &usize)| wanted.is_none_or(|it| it == *length);
        if dims.len() != declared.len() || !declared.iter().zip(&dims).all(fits) {
            let given: Vec<_> = dims.iter().map(usize::to_string).collect();
            bail!("it takes {}, and was given {}", input.shape(), given.join("×"));
        }
        Ok(array.reshaped(dims).cast(input.number))
    }

    /// Fitted as the first input is. A colour one is also normalised so, and a grey one is a mask.
    fn picture(
        &self,
        model: &Model,
        input: &FurtherInput,
        path: &Path,
        frame: Shape,
    ) -> Result<Array> {
        let (channels, height, width, is_last) = match input.dims.as_deref() {
            Some(&[_, Some(c @ (1 | 3)), h, w]) => (c, h, w, false),
            Some(&[_, h, w, Some(c @ (1 | 3))]) => (c, h, w, true),
            _ => bail!("it takes {}, which is no picture", input.shape()),
        };
        let [h, w] = [height.unwrap_or(frame.h), width.unwrap_or(frame.w)];
        let framing = self.framing(model, None);
        let size = match framing.fit {
            source::Fit::None => FeedSize::Exactly([h, w]),
            _ => source::Framing { size: Some([h, w]), is_snug: false, ..framing }.into(),
        };
        let picture = Source::File(path.into()).frame(FeedOptions { axes: None, size }, 0)?;
        let picture = picture.frame.into_tensor();
        let colour = |c: usize, pixel: usize| picture.plane(0, c % picture.shape().c)[pixel];
        let statistics = self.statistics(model);
        let value = |place: usize| {
            let (c, pixel) = match is_last {
                true => (place % channels, place / channels),
                false => (place / (h * w), place % (h * w)),
            };
            let own = match channels {
                1 => (0..3).map(|c| LUMA[c] * colour(c, pixel)).sum(),
                _ => colour(if statistics.bgr { 2 - c } else { c }, pixel),
            };
            f64::from(match input.number {
                Number::U8 => (255.0 * own).round().clamp(0.0, 255.0),
                number if !number.is_real() => own.round(),
                _ if channels == 1 => own,
                _ => (own - statistics.mean[c]) / statistics.deviation[c],
            })
        };
        let dims = if is_last { vec![1, h, w, channels] } else { vec![1, channels, h, w] };
        Ok(Array::from_fn(dims, Number::F32, value))
    }
}

fn further_input<'a>(model: &'a Model, name: &str) -> Result<&'a FurtherInput> {
    model.further_inputs.iter().find(|input| input.name == name).with_context(|| {
        let names: Vec<_> = model.further_inputs.iter().map(|input| &*input.name).collect();
        let others = if names.is_empty() { "none".into() } else { names.join(", ") };
        format!(
            "the model has no further input '{name}': beside '{}', it has {others}",
            model.input
        )
    })
}
