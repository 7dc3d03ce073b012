use serde::{Deserialize, Serialize};

use super::debugging::Debugging;
use super::{Bookmark, Layer, LayerId, Likes, Why};
use crate::model::import::ModelSource;
use crate::model::network::Form;
use crate::source::Source;

/// How a scene is looked at. It is saved beside the scene, and is not a step of undo.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct View {
    pub workspace: Workspace,
    /// The selected layer, map, image of the batch, and channel of the layer's input.
    pub layer: LayerId,
    pub map: usize,
    pub image: usize,
    pub channel: Option<usize>,
    /// The frame of a video, animation or folder.
    pub frame: usize,
    /// Otherwise the window shrinks a very large source, to stay quick.
    pub full_size: bool,
    pub before_activation: bool,
    /// The pixel (y, x) of the selected map whose value is traced.
    pub pin: Option<[usize; 2]>,
    pub per_page: Option<usize>,
    pub order: MapOrder,
    pub range: RangeMode,
    pub signed: Diverging,
    pub unsigned: Sequential,
    pub mode: Mode,
    /// How [`Mode::Maps`] shows a layer that can be shown so, in place of its likeliest form.
    pub form: Option<Form>,
    pub opacity: f32,
    pub rgb: [usize; 3],
    /// Where each tile turns from the other side's maps to the scene's, from 0 to 1.
    pub wipe: f32,
    pub zoom: Zoom,
    /// The hand-built layers as they were when the wipe or the difference began.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rival: Vec<Layer>,
    /// What the scene is compared with, in place of those layers and the model as trained.
    pub other: Option<Other>,
    #[serde(skip_serializing_if = "Likes::is_unused")]
    pub likes: Likes,
    #[serde(skip_serializing_if = "Why::is_unasked")]
    pub why: Why,
    pub lesson: Bookmark,
    pub debug: Debugging,
}

/// What takes the place of the scene's own on the other side of a wipe or a difference.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Other {
    Source(Source),
    /// As it was trained.
    Model(ModelSource),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::VariantArray, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Workspace {
    #[default]
    Explore,
    Learn,
    Debug,
}

/// The part of every map that is in sight.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Zoom {
    pub factor: f32,
    /// (x, y), as shares of the map's width and height.
    pub centre: [f32; 2],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[derive(strum::Display, strum::VariantArray)]
#[serde(rename_all = "lowercase")]
pub enum MapOrder {
    #[default]
    #[strum(to_string = "By number")]
    Number,
    #[strum(to_string = "By energy")]
    Energy,
    /// Maps that correlate are neighbours.
    #[strum(to_string = "By likeness")]
    Likeness,
    /// At the pinned pixel.
    #[strum(to_string = "At the pin")]
    Response,
    /// For the class that is asked about.
    #[strum(to_string = "By evidence")]
    Evidence,
}

/// Which values the ends of the colour bar stand for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum RangeMode {
    /// A filtered photo has the source's black and white, and any other map its percentiles.
    #[default]
    Auto,
    /// Each map's own range, without its most extreme values.
    Percentile,
    #[strum(to_string = "Per map")]
    PerMap,
    Shared,
    Locked([f32; 2]),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[derive(strum::Display, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
pub enum Diverging {
    /// Zero is the colour of the theme's background: dark or light.
    #[default]
    #[strum(to_string = "Ice, fire")]
    IceFire,
    #[strum(to_string = "Blue, red")]
    BlueRed,
    #[strum(to_string = "Purple, orange")]
    PurpleOrange,
    Grey,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[derive(strum::Display, strum::VariantArray)]
#[serde(rename_all = "lowercase")]
pub enum Sequential {
    /// The upper half of [`Diverging::IceFire`].
    #[default]
    Fire,
    Magma,
    Viridis,
    Cividis,
    Grey,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[derive(strum::Display, strum::VariantArray)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    #[strum(to_string = "Grid")]
    Maps,
    Overlay,
    #[strum(to_string = "RGB")]
    Rgb,
    Wipe,
    Difference,
}

impl Mode {
    /// Whether it has another side.
    pub fn compares(self) -> bool {
        matches!(self, Self::Wipe | Self::Difference)
    }
}

impl Default for View {
    fn default() -> Self {
        Self {
            workspace: Workspace::default(),
            layer: LayerId::HandBuilt(0),
            map: 0,
            image: 0,
            channel: None,
            frame: 0,
            full_size: false,
            before_activation: false,
            pin: None,
            per_page: None,
            order: MapOrder::default(),
            range: RangeMode::default(),
            signed: Diverging::default(),
            unsigned: Sequential::default(),
            mode: Mode::default(),
            form: None,
            opacity: 0.9,
            rgb: [0, 1, 2],
            wipe: 0.5,
            zoom: Zoom::default(),
            rival: Vec::new(),
            other: None,
            likes: Likes::default(),
            why: Why::default(),
            lesson: Bookmark::default(),
            debug: Debugging::default(),
        }
    }
}

impl Default for Zoom {
    fn default() -> Self {
        Self { factor: 1.0, centre: [0.5, 0.5] }
    }
}

impl Zoom {
    /// Kept within a map whose longer side is `side`, with at least three pixels in sight.
    pub fn clamped(self, side: usize) -> Self {
        // `max` before `min`, and not `clamp`, so that a NaN from a scene file goes too.
        let factor = (side as f32 / 3.0).min(self.factor).max(1.0);
        let margin = 0.5 / factor;
        Self { factor, centre: self.centre.map(|centre| centre.max(margin).min(1.0 - margin)) }
    }

    /// Magnified `by`, keeping in place the point at `anchor`, given as shares of the tile.
    pub fn magnified(self, by: f32, anchor: [f32; 2], side: usize) -> Self {
        let factor = Self { factor: self.factor * by, ..self }.clamped(side).factor;
        let shift = 1.0 / self.factor - 1.0 / factor;
        let centre = [0, 1].map(|axis| self.centre[axis] + (anchor[axis] - 0.5) * shift);
        Self { factor, centre }.clamped(side)
    }
}
