//! timm's `config.json`: which network it is, and what the weights cannot tell about it.

use std::collections::HashMap;

use regex_lite::Regex;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::model::import::Cause;
use crate::model::import::preprocessing::TimmSettings;

/// Arguments that show in the weights' names and shapes.
const TOLD_BY_WEIGHTS: &[&str] = &[
    "in_chans",
    "num_classes",
    "layers",
    "channels",
    "cardinality",
    "base_width",
    "stem_width",
    "stem_type",
    "block_reduce_first",
    "down_kernel_size",
    "avg_down",
    "channel_multiplier",
    "depth_multiplier",
    "group_size",
    "fix_stem_head",
    "stem_kernel_size",
];
/// Arguments that leave a trained network's layers as they are.
const WITHOUT_EFFECT: &[&str] = &[
    "drop_rate",
    "drop_path_rate",
    "drop_block_rate",
    "zero_init_last",
    "bn_momentum",
    "img_size",
];

#[derive(Deserialize)]
pub(crate) struct Config {
    pub(super) architecture: String,
    global_pool: Option<Value>,
    model_args: Option<Map<String, Value>>,
    #[serde(alias = "labels")]
    label_names: Option<Labels>,
    pretrained_cfg: Option<TimmSettings>,
    /// Where older configurations have it.
    #[serde(flatten)]
    bare: Option<TimmSettings>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Labels {
    Listed(Vec<String>),
    /// By class number, which may have gaps.
    Numbered(HashMap<String, String>),
}

#[derive(Clone, Copy)]
pub(super) struct Design {
    pub family: Family,
    pub pooling: Pooling,
    /// Of every batch norm.
    pub epsilon: f32,
}

#[derive(Clone, Copy)]
pub(super) enum Family {
    ResNet,
    MobileNetV2,
}

#[derive(Clone, Copy)]
pub(super) enum Pooling {
    None,
    Average,
    Max,
    MeanOfBoth,
    /// The averages, and then the maxima.
    Both,
}

impl Config {
    /// Refuses a network that is not built in.
    pub(crate) fn parse(json: &[u8]) -> Result<Self, Cause> {
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        let not_timm = |error: serde_json::Error| {
            let other: Value = serde_json::from_slice(json).unwrap_or_default();
            match other["architectures"][0].as_str() {
                Some(class) => Cause::Transformers(class.into()),
                None => Cause::NotTimm(error.to_string()),
            }
        };
        let config: Self = serde_json::from_slice(json).map_err(not_timm)?;
        config.design().map(|_| config)
    }

    pub(super) fn design(&self) -> Result<Design, Cause> {
        let family = Family::of(&self.architecture)?;
        let mut design = Design { family, pooling: Pooling::Average, epsilon: 1e-5 };
        let pool = self.global_pool.iter().map(|value| ("global_pool", value));
        let arguments = self.model_args.iter().flatten().map(|(key, value)| (key.as_str(), value));
        // timm leaves out an argument that is null.
        for (key, value) in pool.chain(arguments).filter(|(_, value)| !value.is_null()) {
            let refusal = || Cause::Setting { key: key.into(), value: value.to_string() };
            match key {
                "global_pool" => {
                    design.pooling = value.as_str().and_then(Pooling::named).ok_or_else(refusal)?;
                }
                "bn_eps" => design.epsilon = value.as_f64().ok_or_else(refusal)? as f32,
                _ if TOLD_BY_WEIGHTS.contains(&key) || WITHOUT_EFFECT.contains(&key) => {}
                _ if family.built_with(key).contains(value) => {}
                _ => return Err(refusal()),
            }
        }
        Ok(design)
    }

    pub(super) fn class_names(&self) -> HashMap<usize, String> {
        match &self.label_names {
            None => HashMap::new(),
            Some(Labels::Listed(names)) => names.iter().cloned().enumerate().collect(),
            Some(Labels::Numbered(names)) => {
                names.iter().filter_map(|(n, name)| Some((n.parse().ok()?, name.clone()))).collect()
            }
        }
    }

    pub(super) fn preprocessing(&self) -> Option<&TimmSettings> {
        self.pretrained_cfg.as_ref().or(self.bare.as_ref())
    }
}

impl Family {
    fn of(architecture: &str) -> Result<Self, Cause> {
        let is = |pattern| Regex::new(pattern).expect("a valid pattern").is_match(architecture);
        if is(r"^(resnet\d+[cdst]?|wide_resnet\d+_2|resnext\d+d?_\d+x\d+d)$") {
            Ok(Self::ResNet)
        } else if is(r"^mobilenetv2_\d+d?$") {
            Ok(Self::MobileNetV2)
        } else {
            Err(Cause::Architecture(architecture.into()))
        }
    }

    /// The values of an argument that ask for the network as we build it.
    fn built_with(self, key: &str) -> Vec<Value> {
        match (key, self) {
            ("act_layer", Self::ResNet) => vec![json!("relu")],
            ("act_layer", Self::MobileNetV2) => vec![json!("relu6")],
            ("norm_layer", _) => vec![json!("batchnorm"), json!("batchnorm2d")],
            ("output_stride", _) => vec![json!(32)],
            ("pad_type", _) => vec![json!("")],
            ("block_args", _) => vec![json!({})],
            ("replace_stem_pool" | "features_only", _) => vec![json!(false)],
            _ => Vec::new(),
        }
    }
}

impl Pooling {
    fn named(name: &str) -> Option<Self> {
        Some(match name.to_lowercase().as_str() {
            "" => Self::None,
            "avg" | "fast" | "fastavg" | "fast_avg" => Self::Average,
            "max" | "fastmax" | "fast_max" => Self::Max,
            "avgmax" | "fastavgmax" | "fast_avgmax" => Self::MeanOfBoth,
            "catavgmax" | "fastcatavgmax" | "fast_catavgmax" => Self::Both,
            _ => return None,
        })
    }
}
