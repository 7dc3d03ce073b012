//! What the user has said of how a model is fed. Whatever is left out is as the model says.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Fed, NetworkChoice, Scene};
use crate::math::tensor::Number;
use crate::model::import::{Model, ModelSource, Normalize, Statistics};
use crate::model::network::Accepted;
use crate::source::limits::MAX_RESIZED_SIDE;
use crate::source::{Axes, FeedOptions, FeedSize, Fit, Framing, Interpolation, Source};

/// A mean or deviation as large as this is of values from 0 to 255.
const LEAST_LEVEL: f32 = 10.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Intake {
    pub fit: Option<Fit>,
    /// The share of the fitted picture's sides that is kept.
    pub crop: Option<f64>,
    pub interpolation: Option<Interpolation>,
    pub normalize: Option<Normalize>,
    /// Like `std`, in the order that the model takes the colours.
    pub mean: Option<[f32; 3]>,
    pub std: Option<[f32; 3]>,
    pub bgr: Option<bool>,
    pub labels: Option<PathBuf>,
    /// The model's further inputs, by name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub inputs: BTreeMap<String, Fed>,
}

/// All of a scene that decides how its source is read. It is quick to make and to compare.
#[derive(Clone, Debug, PartialEq)]
pub struct Feeding {
    pub axes: Option<Axes>,
    resize: Option<[usize; 2]>,
    network: Option<(ModelSource, Intake)>,
}

impl Intake {
    pub fn sets_framing(&self) -> bool {
        self.fit.is_some() || self.crop.is_some() || self.interpolation.is_some()
    }

    pub fn sets_values(&self) -> bool {
        self.normalize.is_some() || self.mean.is_some() || self.std.is_some()
    }

    /// Says what is wrong with a setting that no picture can be given.
    pub fn check(&self) -> Result<(), String> {
        let numbers = self.mean.iter().chain(&self.std).flatten();
        if self.crop.is_some_and(|share| !(Framing::LEAST_SHARE..=1.0).contains(&share)) {
            Err(format!("the crop must be from {} to 1", Framing::LEAST_SHARE))
        } else if self.fit == Some(Fit::None)
            && (self.crop.is_some() || self.interpolation.is_some())
        {
            Err("a picture that is not fitted has no crop or interpolation".into())
        } else if !numbers.copied().all(f32::is_finite) {
            Err("the mean and deviation must be finite".into())
        } else if self.std.iter().flatten().any(|&deviation| deviation <= 0.0) {
            Err("the deviation must be above 0".into())
        } else {
            Ok(())
        }
    }

    /// How a picture is brought to the model's size, or to `resize`.
    pub fn framing(&self, model: &Model, resize: Option<[usize; 2]>) -> Framing {
        if self.fit == Some(Fit::None) || (resize.is_some() && !self.sets_framing()) {
            let fit = if resize.is_some() { Fit::Stretch } else { Fit::None };
            return Framing::new(fit, resize, Interpolation::Unrounded);
        }
        let own = model.framing;
        let fit = self.fit.or(own.map(|own| own.fit)).or(self.crop.map(|_| Fit::Crop));
        let fit = fit.unwrap_or(Fit::Stretch);
        let fixed = resize.or(model.fixed_size());
        let is_plain = fit == Fit::Stretch && fixed.is_some() && model.integer_input.is_none();
        let usual = if is_plain { Interpolation::Unrounded } else { Interpolation::Bilinear };
        let base = match own {
            Some(own) if own.fit == fit => own,
            Some(own) => Framing::new(fit, own.size, own.interpolation),
            None => Framing::new(fit, None, usual),
        };
        let interpolation = self.interpolation.unwrap_or(base.interpolation);
        let base = Framing { share: self.crop.unwrap_or(base.share), interpolation, ..base };
        match (fixed, model.picture_dims()) {
            (Some(_), _) => Framing { size: fixed, is_snug: false, ..base },
            // With one side fixed, as for a line of text, the other keeps the proportions.
            (None, Some([.., height, width])) if height.or(width).is_some() => {
                let size = [height, width].map(|side| side.unwrap_or(MAX_RESIZED_SIDE));
                Framing { is_snug: true, ..Framing::new(Fit::Letterbox, Some(size), interpolation) }
            }
            (None, _) => base,
        }
    }

    /// Whether `mean` and `std` are of values from 0 to 255, and not from 0 to 1.
    pub fn is_in_levels(&self, model: &Model) -> bool {
        let is_large = |value: &f32| value.abs() >= LEAST_LEVEL;
        self.normalize.map_or(model.integer_input.is_some(), |own| own == Normalize::Byte)
            || self.mean.iter().chain(&self.std).flatten().any(is_large)
    }

    /// Whether neither the model nor the user has said how values go in, so that ImageNet's is a guess.
    pub fn guesses_values(&self, model: &Model) -> bool {
        !self.sets_values() && model.statistics.is_none() && model.integer_input.is_none()
    }

    pub fn statistics(&self, model: &Model) -> Statistics {
        let is_in_levels = self.is_in_levels(model);
        let base = match (self.normalize, model.integer_input, model.statistics) {
            (Some(normalize), ..) => normalize.statistics(),
            (None, Some(Number::I8), _) => Statistics::new([128.0 / 255.0; 3], [1.0 / 255.0; 3]),
            (None, None, Some(own)) => own,
            _ if is_in_levels => Normalize::Byte.statistics(),
            _ if self.sets_values() => Normalize::Unit.statistics(),
            _ => Normalize::Imagenet.statistics(),
        };
        let bgr = self.bgr.unwrap_or(model.takes_bgr);
        let white = if is_in_levels { 255.0 } else { 1.0 };
        let either = |given: Option<[f32; 3]>, [red, green, blue]: [f32; 3]| match given {
            Some(given) => given.map(|value| value / white),
            None if bgr => [blue, green, red],
            None => [red, green, blue],
        };
        let (mean, deviation) = (either(self.mean, base.mean), either(self.std, base.deviation));
        Statistics { mean, deviation, bgr }
    }

    /// A tensor goes in as it is. So do a folder's arrays, unless the user treats them as pictures.
    pub fn is_for(&self, source: &Source) -> bool {
        let is_asked_for = self.sets_framing() || self.sets_values();
        !source.is_tensor() && (is_asked_for || !source.is_folder_of_arrays())
    }
}

impl Scene {
    pub fn feeding(&self) -> Feeding {
        // The rest is applied on the GPU, and a change of it must not open the source again.
        let network = self.network.as_ref().map(|NetworkChoice { model, intake, .. }| {
            let Intake { fit, crop, interpolation, .. } = *intake;
            let inputs = intake.inputs.clone();
            (model.clone(), Intake { fit, crop, interpolation, inputs, ..Intake::default() })
        });
        Feeding { axes: self.axes, resize: self.resize, network }
    }

    /// For a source at full size, unless the scene or its model asks for another. Blocks while the
    /// model is read.
    pub fn feed_options(&self) -> FeedOptions {
        self.feeding().options(&self.source)
    }
}

impl Feeding {
    pub fn has_network(&self) -> bool {
        self.network.is_some()
    }

    /// Blocks while the model is read. One that cannot be is reported when it is lowered.
    pub fn options(&self, source: &Source) -> FeedOptions {
        let size = match self.framing(source) {
            None => self.resize.map_or(FeedSize::Full, FeedSize::Exactly),
            Some(framing) => framing.into(),
        };
        FeedOptions { axes: self.axes, size }
    }

    fn framing(&self, source: &Source) -> Option<Framing> {
        let (model, intake) = self.network.as_ref()?;
        if intake.check().is_err() || !intake.is_for(source) {
            return None;
        }
        let model = model.model().ok()?;
        let framing = intake.framing(&model, self.resize);
        if framing.size.is_some() || framing.fit == Fit::None {
            return Some(framing);
        }
        Some(match intake.accepted_sizes(&model) {
            Accepted::MultiplesOf(multiple) => Framing { multiple, ..framing },
            Accepted::Only(size) => Framing { size: Some(size), ..framing },
        })
    }
}
