//! A scene as TOML text. `docs/scenes.md` describes the format.

use serde::de::IntoDeserializer;
use serde::{Deserialize, Serialize};
use toml::de::{DeTable, DeValue};

use super::migration::EarlyIntake;
use super::{Layer, Origin, Scene, SceneFile, Stroke, View, Weights};

pub(super) const VERSION: u32 = 2;
const MAX_LAYERS: usize = 1024;
/// About what the TOML parser takes for each key, value or mark. A string of weights is one.
const BYTES_PER_TOKEN: usize = 100;

#[derive(Debug, thiserror::Error)]
pub(super) enum FormatError {
    #[error("line {line}: {message}")]
    Read { line: usize, message: String },
    #[error(transparent)]
    Write(#[from] toml::ser::Error),
    #[error(
        "this scene is of version {0}, and this convscope reads versions 1 to {VERSION}: upgrade it"
    )]
    Version(u32),
    #[error("not a scene: it has no line `version = {VERSION}`")]
    NoVersion,
    #[error("a scene may have at most {MAX_LAYERS} layers")]
    TooManyLayers,
    #[error("a scene's paint may have at most {} points", Stroke::MAX_POINTS)]
    TooMuchPaint,
    #[error("it has too many keys and values for this machine's memory")]
    TooManyTokens,
    #[error("one of the scene's numbers is nan")]
    NotANumber,
}

/// A scene as its text has it: not migrated, and with its paths as written.
pub(super) struct Parsed {
    pub version: u32,
    pub file: SceneFile,
    /// Only a draft has one.
    pub edits_of: Option<Origin>,
    pub early_intake: EarlyIntake,
}

#[derive(Serialize)]
struct Written<'a> {
    version: u32,
    edits_of: Option<&'a Origin>,
    #[serde(flatten)]
    scene: &'a Scene,
    view: &'a View,
}

pub(super) fn print(file: &SceneFile, edits_of: Option<&Origin>) -> Result<String, FormatError> {
    // What could not be read back is not written.
    check(file)?;
    let SceneFile { scene, view } = file;
    Ok(toml::to_string(&Written { version: VERSION, edits_of, scene, view })?)
}

pub(super) fn parse(text: &str) -> Result<Parsed, FormatError> {
    let located = |error: toml::de::Error| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        let line = 1 + before.filter(|&byte| byte == b'\n').count();
        let message = match error.message().trim_end() {
            it if it.starts_with("wanted exactly 1 element") => "this takes exactly one key",
            it => it,
        };
        FormatError::Read { line, message: message.into() }
    };
    let most_tokens = crate::math::budget::machine_memory() / 2 / BYTES_PER_TOKEN;
    if text.len() > most_tokens && toml_parser::Source::new(text).lex().nth(most_tokens).is_some() {
        return Err(FormatError::TooManyTokens);
    }
    let mut table = DeTable::parse(text).map_err(located)?;
    let stated = Stated::of_layers(table.get_ref());
    let mut take = |key| table.get_mut().remove(key).map(IntoDeserializer::into_deserializer);
    let version = take("version").ok_or(FormatError::NoVersion)?;
    let version = u32::deserialize(version).map_err(located)?;
    if !(1..=VERSION).contains(&version) {
        return Err(FormatError::Version(version));
    }
    let edits_of = take("edits_of").map(Origin::deserialize).transpose().map_err(located)?;
    let view = take("view").map(View::deserialize).transpose().map_err(located)?;
    let mut early_intake = EarlyIntake::default();
    let network = table.get_mut().get_mut("network").map(|network| network.get_mut());
    if let (1, Some(DeValue::Table(network))) = (version, network) {
        let mut take = |key| network.remove(key).map(IntoDeserializer::into_deserializer);
        let normalize = take("normalize").map(Deserialize::deserialize).transpose();
        let fixed_size = take("fixed_size").map(Deserialize::deserialize).transpose();
        early_intake = EarlyIntake {
            normalize: normalize.map_err(located)?,
            fixed_size: fixed_size.map_err(located)?,
        };
    }
    let scene = Scene::deserialize(table.into_deserializer()).map_err(located)?;

    let mut file = SceneFile { scene, view: view.unwrap_or_default() };
    for (layer, stated) in file.scene.layers.iter_mut().zip(stated) {
        // Version 1 had eight maps by default, whatever the weights.
        Stated { maps: stated.maps || version == 1, ..stated }.complete(layer);
    }
    // No map is this large, and drawing it would overflow.
    file.view.pin.take_if(|pin| pin.iter().any(|&at| i32::try_from(at).is_err()));
    check(&file)?;
    Ok(Parsed { version, file, edits_of, early_intake })
}

fn check(file: &SceneFile) -> Result<(), FormatError> {
    if file.scene.layers.len().max(file.view.rival.len()) > MAX_LAYERS {
        return Err(FormatError::TooManyLayers);
    }
    if Stroke::count_points(&file.scene.hidden) > Stroke::MAX_POINTS {
        return Err(FormatError::TooMuchPaint);
    }
    // Only a NaN differs from itself.
    if file.clone() == *file { Ok(()) } else { Err(FormatError::NotANumber) }
}

/// Which of the keys that custom weights imply a layer has in the text.
#[derive(Clone, Copy)]
struct Stated {
    size: bool,
    maps: bool,
}

impl Stated {
    fn of_layers(scene: &DeTable) -> Vec<Self> {
        let layers = scene.get("layers").and_then(|layers| layers.get_ref().as_array());
        let of = |layer: &DeValue| Self {
            size: layer.get("size").is_some(),
            maps: layer.get("maps").is_some(),
        };
        layers.into_iter().flatten().map(|layer| of(layer.get_ref())).collect()
    }

    fn complete(self, layer: &mut Layer) {
        let Weights::Custom(weights) = &layer.weights else { return };
        let shape = weights.shape();
        if !self.size && layer.kind.has_weights() {
            layer.size = [shape.h, shape.w];
        }
        if !self.maps && layer.kind.has_maps() {
            layer.maps = shape.n;
        }
    }
}
