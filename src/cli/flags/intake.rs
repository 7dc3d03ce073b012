use std::path::PathBuf;

use crate::cli::choices;
use crate::model::import::Normalize;
use crate::model::scene::{Fed, Intake};
use crate::source::{Fit, Interpolation};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "What the model is given")]
pub(crate) struct IntakeFlags {
    /// How a picture gets the model's size, or that of --resize [default: as the model says, or stretch]
    #[arg(long, value_parser = choices::<Fit>())]
    fit: Option<Fit>,
    /// The share of each side that a crop keeps, such as 0.875
    #[arg(long, value_name = "SHARE")]
    crop: Option<f64>,
    /// How it is scaled: by one of Pillow's filters, as OpenCV does, or as --resize does
    #[arg(long, value_parser = choices::<Interpolation>())]
    interpolation: Option<Interpolation>,
    /// How its values go in [default: as the model says, or imagenet]
    #[arg(long, value_parser = choices::<Normalize>())]
    normalize: Option<Normalize>,
    /// What is taken from each channel, of 0 to 1. With a mean or deviation of 10 or more, both are of 0 to 255
    #[arg(long, value_name = "R,G,B", value_parser = channels, allow_hyphen_values = true)]
    mean: Option<[f32; 3]>,
    /// What each channel is then divided by
    #[arg(long, value_name = "R,G,B", value_parser = channels, allow_hyphen_values = true)]
    std: Option<[f32; 3]>,
    /// Blue goes first, also in --mean and --std
    #[arg(long)]
    bgr: bool,
    /// The names of the classes: one a line, or in JSON or YAML
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// A further input of the model: numbers, an array or a picture
    #[arg(long, value_name = "NAME=VALUE", value_parser = further_input)]
    feed: Vec<(String, Fed)>,
}

impl IntakeFlags {
    /// These flags on top of what a scene has.
    pub(crate) fn over(&self, mut saved: Intake) -> Intake {
        if self.normalize.is_some() {
            (saved.mean, saved.std) = (None, None);
        }
        if self.fit.is_some() {
            (saved.crop, saved.interpolation) = (None, None);
        }
        saved.inputs.extend(self.feed.iter().cloned());
        Intake {
            fit: self.fit.or(saved.fit),
            crop: self.crop.or(saved.crop),
            interpolation: self.interpolation.or(saved.interpolation),
            normalize: self.normalize.or(saved.normalize),
            mean: self.mean.or(saved.mean),
            std: self.std.or(saved.std),
            bgr: self.bgr.then_some(true).or(saved.bgr),
            labels: self.labels.clone().or(saved.labels),
            inputs: saved.inputs,
        }
    }

    pub(crate) fn alone(&self) -> Intake {
        self.over(Intake::default())
    }
}

fn channels(text: &str) -> Result<[f32; 3], &'static str> {
    let numbers = text.trim_matches(['[', ']', '(', ')']).split(',');
    match numbers.map(|it| it.trim().parse().ok()).collect::<Option<Vec<f32>>>().as_deref() {
        Some(&[all]) => Ok([all; 3]),
        Some(&[first, second, third]) => Ok([first, second, third]),
        _ => Err("expected one number, or three with commas between them"),
    }
}

fn further_input(text: &str) -> Result<(String, Fed), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.into(), Fed::of_text(value)))
}
