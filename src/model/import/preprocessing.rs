//! What an exporter says of how pictures go in: in an ONNX file's metadata, or in a file beside it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::{Cause, Model, Normalize, Statistics, labels};
use crate::base::files;
use crate::source::{Fit, Framing, Interpolation, SideRounding, limits};

const PROCESSOR: &str = "preprocessor_config.json";
const CONFIG: &str = "config.json";
const MAX_BYTES: u64 = 1 << 26;

/// timm's `pretrained_cfg`.
#[derive(Deserialize)]
pub(crate) struct TimmSettings {
    mean: Option<Value>,
    std: Option<Value>,
    input_size: Option<Vec<usize>>,
    crop_pct: Option<f64>,
    crop_mode: Option<String>,
    interpolation: Option<String>,
}

/// Transformers' `preprocessor_config.json`.
#[derive(Deserialize)]
struct Processor {
    do_resize: Option<bool>,
    size: Option<Size>,
    /// Where older configurations have `longest_edge`.
    max_size: Option<usize>,
    resample: Option<usize>,
    do_center_crop: Option<bool>,
    crop_size: Option<Size>,
    crop_pct: Option<f64>,
    #[serde(alias = "ensure_multiple_of")]
    size_divisor: Option<usize>,
    do_pad: Option<bool>,
    pad_size: Option<Size>,
    do_rescale: Option<bool>,
    rescale_factor: Option<f32>,
    rescale_offset: Option<bool>,
    do_normalize: Option<bool>,
    image_mean: Option<Value>,
    image_std: Option<Value>,
    include_top: Option<bool>,
    do_flip_channel_order: Option<bool>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(
    untagged,
    expecting = "a size must be a number, [H, W], a height and a width, or an edge's length"
)]
enum Size {
    Side(usize),
    Listed([usize; 2]),
    Exact { height: usize, width: usize },
    Shortest { shortest_edge: usize, longest_edge: Option<usize> },
    Within { max_height: usize, max_width: usize },
    Longest { longest_edge: usize },
}

/// The files that may describe the model at `path`. The hub's exports lie in a folder under theirs.
pub(super) fn files_beside(path: &Path) -> Vec<PathBuf> {
    let folder = path.parent().unwrap_or(path);
    let above = folder.parent().filter(|_| folder.ends_with("onnx"));
    let folders = above.into_iter().chain([folder]);
    folders.flat_map(|folder| [CONFIG, PROCESSOR].map(|name| folder.join(name))).collect()
}

/// The model's own metadata has the last word, and a nearer file goes before a farther one.
pub(super) fn read(
    model: &mut Model,
    path: &Path,
    metadata: &HashMap<String, String>,
) -> Result<(), Cause> {
    for file in files_beside(path).into_iter().filter(|file| file.is_file()) {
        let json = read_json(&file);
        if file.ends_with(PROCESSOR) {
            let processor = json.and_then(|json| Ok(serde_json::from_value(json)?));
            let broken = |error| Cause::Io(format!("{}: {error}", file.display()));
            Processor::describe(&processor.map_err(broken)?, model);
        } else if let Ok(json) = json {
            // Any program may have left a file of this name.
            describe_by_config(&json, model);
        }
    }
    describe_by_metadata(metadata, model);
    Ok(())
}

fn read_json(path: &Path) -> std::io::Result<Value> {
    let bytes = files::read_within(path, MAX_BYTES)?;
    Ok(serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0)?)
}

fn describe_by_config(json: &Value, model: &mut Model) {
    let bare = json.get("architecture").map(|_| json);
    if let Some(Ok(settings)) = json.get("pretrained_cfg").or(bare).map(TimmSettings::deserialize) {
        settings.describe(model);
    }
    let mut names = ["id2label", "label_names"].into_iter().filter_map(|key| json.get(key));
    if let Some(names) = names.find_map(labels::of_json) {
        model.class_names = names;
    }
}

fn describe_by_metadata(metadata: &HashMap<String, String>, model: &mut Model) {
    let entry = |key: &str| {
        let found = metadata.iter().find(|(own, _)| own.eq_ignore_ascii_case(key));
        found.map(|(_, value)| value.as_str())
    };
    if let Some(names) = entry("names").and_then(labels::of_literal) {
        model.class_names = names;
    }
    if let Some(Ok(config)) = entry("timm_config").map(serde_json::from_str) {
        describe_by_config(&config, model);
    }

    // Ultralytics.
    let size = entry("imgsz").and_then(|text| serde_json::from_str::<Size>(text).ok());
    if let Some((size, stride)) = size.zip(entry("stride")) {
        let framing = match entry("task") {
            Some("classify") => Framing::new(Fit::Crop, size.sides(), Interpolation::Bilinear),
            _ => Framing {
                is_snug: true,
                multiple: stride.trim().parse().unwrap_or(32),
                ..Framing::new(Fit::Letterbox, size.sides(), Interpolation::OpenCv)
            },
        };
        model.statistics = Some(Normalize::Unit.statistics());
        model.framing = checked(framing);
    }

    // ONNX's own, for an input that is denoted as an image.
    if let Some(format) = entry("Image.BitmapPixelFormat") {
        model.takes_bgr = format.to_lowercase().starts_with("bgr");
    }
    let range = entry("Image.NominalPixelRange").unwrap_or_default().to_lowercase();
    model.statistics = match &*range {
        "nominalrange_0_255" => Some(Normalize::Byte.statistics()),
        "normalized_0_1" => Some(Normalize::Unit.statistics()),
        "normalized_1_1" => Some(Normalize::Signed.statistics()),
        "nominalrange_16_235" => Some(Statistics::new([-16.0 / 219.0; 3], [1.0 / 219.0; 3])),
        _ => model.statistics,
    };
}

impl TimmSettings {
    /// What is left out has timm's default.
    pub(super) fn describe(&self, model: &mut Model) {
        let statistics = colours(&self.mean).zip(colours(&self.std));
        model.statistics = statistics.map(|(mean, deviation)| Statistics::new(mean, deviation));
        let Some(&[.., height, width]) = self.input_size.as_deref() else { return };
        let fit = match self.crop_mode.as_deref() {
            Some("squash") => Fit::Stretch,
            Some("border") => Fit::Letterbox,
            _ => Fit::Crop,
        };
        let interpolation = self.interpolation.as_deref().and_then(|name| name.parse().ok());
        let interpolation = interpolation.unwrap_or(Interpolation::Bicubic);
        let mean = model.statistics.unwrap_or(Normalize::Imagenet.statistics()).mean;
        model.framing = checked(Framing {
            share: self.crop_pct.unwrap_or(0.875),
            fill: as_bytes(mean),
            ..Framing::new(fit, Some([height, width]), interpolation)
        });
    }
}

impl Processor {
    fn describe(&self, model: &mut Model) {
        let factor = self.rescale_factor.unwrap_or(1.0 / 255.0);
        let white = if self.do_rescale == Some(false) { 255.0 } else { 255.0 * factor };
        let offset = if self.rescale_offset == Some(true) { 1.0 } else { 0.0 };
        let stated = colours(&self.image_mean).zip(colours(&self.image_std));
        // MobileViT's, which alone can flip the channels, lists a mean that it does not use.
        let normalises = self.do_normalize.unwrap_or(self.do_flip_channel_order.is_none());
        let (mean, mut deviation) = stated.filter(|_| normalises).unwrap_or(([0.0; 3], [1.0; 3]));
        // EfficientNet's divides by the deviation once more.
        if let (Some(true), Some((_, again))) = (self.include_top, stated) {
            deviation = [0, 1, 2].map(|c| deviation[c] * again[c]);
        }
        let mean = mean.map(|mean| (mean + offset) / white);
        model.statistics = Some(Statistics::new(mean, deviation.map(|own| own / white)));
        model.takes_bgr = self.do_flip_channel_order == Some(true);
        model.framing = self.framing().and_then(|own| self.padded(own, mean)).and_then(checked);
    }

    fn framing(&self) -> Option<Framing> {
        use Interpolation::*;
        let filters = [Nearest, Lanczos, Bilinear, Bicubic, Box, Hamming];
        let interpolation = *filters.get(self.resample.unwrap_or(2))?;
        let size = match (self.size.filter(|_| self.do_resize != Some(false))?, self.max_size) {
            (Size::Side(shortest_edge), longest_edge @ Some(_)) => {
                Size::Shortest { shortest_edge, longest_edge }
            }
            (size, _) => size,
        };
        let crop = self.crop_size.filter(|_| self.do_center_crop != Some(false));
        let (bounds, crop) = (size.sides()?, crop.and_then(Size::sides));
        let framing = |fit, size| Framing {
            rounds_down: true,
            multiple: self.size_divisor.unwrap_or(1),
            ..Framing::new(fit, Some(size), interpolation)
        };
        let share = |crop: [usize; 2]| share_of(crop[0], bounds[0]);
        let within = |side_rounding| Framing {
            is_snug: true,
            side_rounding,
            ..framing(Fit::Letterbox, bounds)
        };
        Some(match (size, crop, self.crop_pct) {
            // ConvNeXt's crops only below this size.
            (_, None, Some(_)) if bounds[0] >= 384 => framing(Fit::Stretch, bounds),
            (_, crop, Some(share)) => {
                Framing { share, ..framing(Fit::Crop, crop.unwrap_or(bounds)) }
            }
            (Size::Side(_) | Size::Shortest { .. }, Some(crop), _) => {
                Framing { share: share(crop), ..framing(Fit::Crop, crop) }
            }
            (_, Some(crop), _) => Framing { share: share(crop), ..framing(Fit::Stretch, crop) },
            (Size::Shortest { longest_edge: longest_side, .. }, ..) => {
                Framing { is_snug: true, longest_side, ..framing(Fit::Crop, bounds) }
            }
            (Size::Longest { .. }, ..) => within(SideRounding::HalfUp),
            (Size::Within { .. }, ..) => within(SideRounding::Down),
            _ => framing(Fit::Stretch, bounds),
        })
    }

    /// With `pad_size`, zeros are added below and to the right once the picture is normalised. That
    /// is the colour `mean`. Without it, padding only evens out a batch.
    fn padded(&self, framing: Framing, mean: [f32; 3]) -> Option<Framing> {
        let (Some(true), Some(Size::Exact { height, width })) = (self.do_pad, self.pad_size) else {
            return Some(framing);
        };
        let [rows, columns] = framing.size?;
        if framing.share != 1.0 || rows.checked_mul(width)? != columns.checked_mul(height)? {
            return None;
        }
        Some(Framing {
            size: Some([height, width]),
            share: share_of(height, rows),
            is_snug: false,
            is_top_left: true,
            fill: as_bytes(mean),
            ..framing
        })
    }
}

/// Just under the ratio, so that dividing `side` by it gives `bound` back.
fn share_of(side: usize, bound: usize) -> f64 {
    (side as f64 / bound as f64).next_down()
}

fn as_bytes(colour: [f32; 3]) -> [u8; 3] {
    colour.map(|share| (255.0 * share).round_ties_even() as u8)
}

impl Size {
    fn sides(self) -> Option<[usize; 2]> {
        let sides = match self {
            Self::Side(side)
            | Self::Shortest { shortest_edge: side, .. }
            | Self::Longest { longest_edge: side } => [side; 2],
            Self::Listed(sides) => sides,
            Self::Exact { height, width }
            | Self::Within { max_height: height, max_width: width } => [height, width],
        };
        (!sides.contains(&0)).then_some(sides)
    }
}

/// One number for all three, or a list.
fn colours(value: &Option<Value>) -> Option<[f32; 3]> {
    let value = value.as_ref()?;
    let list = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let [red, green, blue] = [list.first()?, &list[list.len() / 2], list.last()?];
    Some([red.as_f64()?, green.as_f64()?, blue.as_f64()?].map(|value| value as f32))
}

/// `None` if no picture can be framed so.
fn checked(framing: Framing) -> Option<Framing> {
    let mut sides = framing.size?.into_iter().chain([framing.multiple]);
    let is_possible = sides.all(|side| (1..=limits::MAX_RESIZED_SIDE).contains(&side))
        && (Framing::LEAST_SHARE..=2.0).contains(&framing.share);
    is_possible.then_some(framing)
}
