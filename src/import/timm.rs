//! timm's ResNets and MobileNetV2. The weights' names and shapes tell the depth and widths.

use std::collections::HashMap;
use std::path::Path;

use regex_lite::Regex;
use serde::Deserialize;

use super::tensors::Tensors;
use super::{Attribute, Cause, Constant, Model, Statistics, Step, read_file};

pub const CONFIG: &str = "config.json";
pub const WEIGHTS: &str = "model.safetensors";

#[derive(Deserialize)]
pub struct Config {
    architecture: String,
    global_pool: Option<String>,
    model_args: Option<serde_json::Map<String, serde_json::Value>>,
    #[serde(alias = "labels")]
    label_names: Option<Labels>,
    pretrained_cfg: Option<Preprocessing>,
    /// Where older configurations have it.
    #[serde(flatten)]
    bare: Option<Preprocessing>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Labels {
    Listed(Vec<String>),
    /// By class number, which may have gaps.
    Numbered(HashMap<String, String>),
}

#[derive(Deserialize)]
struct Preprocessing {
    #[serde(default)]
    mean: Vec<f32>,
    #[serde(default)]
    std: Vec<f32>,
}

/// Writes steps that each continue from the one before.
struct Writer<'a> {
    tensors: Tensors<'a>,
    model: Model,
    last: String,
}

type Architecture = fn(&mut Writer) -> Result<(), Cause>;

pub fn read(folder: &Path) -> Result<Model, Cause> {
    read_beside(&folder.join(WEIGHTS))
}

/// The model with these weights, whose configuration lies beside them.
pub fn read_beside(weights: &Path) -> Result<Model, Cause> {
    let read = |path: &Path| {
        let name = path.file_name().unwrap_or_default().display();
        read_file(path).map_err(|cause| Cause::Io(format!("{name}: {cause}")))
    };
    let config = Config::parse(&read(&weights.with_file_name(CONFIG))?)?;
    let (write, bytes) = (config.writer()?, read(weights)?);
    let model = Model { opset: 13, input: "input".into(), ..Model::default() };
    let mut writer = Writer { tensors: Tensors::parse(&bytes)?, last: model.input.clone(), model };
    write(&mut writer)?;

    let Writer { tensors, mut model, last } = writer;
    let is_unused =
        |name: &&str| !model.constants.contains_key(*name) && !name.ends_with("_tracked");
    if let Some(unused) = tensors.names().into_iter().find(is_unused) {
        return Err(Cause::Architecture(format!("a {} with {unused}", config.architecture)));
    }
    let channels = model.constants[&model.steps[0].inputs[1]].dims[1];
    model.input_dims = Some(vec![None, Some(channels), None, None]);
    model.outputs = vec![last];
    model.class_names = match config.label_names {
        None => HashMap::new(),
        Some(Labels::Listed(names)) => names.into_iter().enumerate().collect(),
        Some(Labels::Numbered(names)) => {
            names.into_iter().filter_map(|(n, name)| Some((n.parse().ok()?, name))).collect()
        }
    };
    let three =
        |values: &[f32]| Some([*values.first()?, values[values.len() / 2], *values.last()?]);
    model.statistics = config
        .pretrained_cfg
        .or(config.bare)
        .and_then(|cfg| Some(Statistics { mean: three(&cfg.mean)?, deviation: three(&cfg.std)? }));
    Ok(model)
}

impl Config {
    /// Refuses an architecture that is not built in.
    pub fn parse(json: &[u8]) -> Result<Self, Cause> {
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        let config: Self =
            serde_json::from_slice(json).map_err(|e| Cause::NotTimm(e.to_string()))?;
        config.writer().map(|_| config)
    }

    fn writer(&self) -> Result<Architecture, Cause> {
        let name = &self.architecture;
        let is = |pattern| Regex::new(pattern).expect("a valid pattern").is_match(name);
        let pool = self.global_pool.as_ref().filter(|pool| *pool != "avg");
        let harmless = |key: &&String| ["in_chans", "num_classes"].contains(&key.as_str());
        match pool.or(self
            .model_args
            .iter()
            .flat_map(|args| args.keys())
            .find(|key| !harmless(key)))
        {
            Some(setting) => Err(Cause::Architecture(format!("a {name} with '{setting}'"))),
            None if is(r"^(resnet\d+[cdst]?|wide_resnet\d+_2|resnext\d+d?_\d+x\d+d)$") => {
                Ok(resnet)
            }
            None if is(r"^mobilenetv2_\d+d?$") => Ok(mobilenet_v2),
            None => Err(Cause::Architecture(name.clone())),
        }
    }
}

fn resnet(w: &mut Writer) -> Result<(), Cause> {
    if w.tensors.has("conv1.0.weight") {
        for (first, stride) in [(0, 2), (3, 1)] {
            w.conv(&format!("conv1.{first}"), stride)?;
            w.norm(&format!("conv1.{}", first + 1))?;
            w.step("Relu", &format!("conv1.{}", first + 2), &[], &[]);
        }
        w.conv("conv1.6", 1)?;
        w.alias("conv1");
    } else {
        w.conv("conv1", 2)?;
    }
    w.norm("bn1")?;
    w.step("Relu", "act1", &[], &[]);
    w.step(
        "MaxPool",
        "maxpool",
        &[],
        &[("kernel_shape", &[3, 3]), ("strides", &[2, 2]), ("pads", &[1; 4])],
    );
    for stage in 1..=4 {
        for i in 0..w.count(|i| format!("layer{stage}.{i}.conv1.weight")).max(1) {
            residual_block(
                w,
                &format!("layer{stage}.{i}"),
                if stage > 1 && i == 0 { 2 } else { 1 },
            )?;
        }
        w.alias(&format!("layer{stage}"));
    }
    w.head("fc")
}

fn residual_block(w: &mut Writer, block: &str, stride: i64) -> Result<(), Cause> {
    let mut shortcut = w.last.clone();
    let convs = if w.tensors.has(&format!("{block}.conv3.weight")) { 3 } else { 2 };
    for i in 1..=convs {
        w.conv(&format!("{block}.conv{i}"), if i == convs - 1 { stride } else { 1 })?;
        w.norm(&format!("{block}.bn{i}"))?;
        if i < convs {
            w.step("Relu", &format!("{block}.act{i}"), &[], &[]);
        }
    }
    let part = |i: usize| format!("{block}.downsample.{i}");
    if w.tensors.has(&format!("{}.weight", part(1))) {
        let main = std::mem::replace(&mut w.last, shortcut);
        let pools_first = w.tensors.has(&format!("{}.weight", part(2)));
        if pools_first && stride > 1 {
            let window: [(_, &[i64]); 3] =
                [("kernel_shape", &[2, 2]), ("strides", &[2, 2]), ("ceil_mode", &[1])];
            w.step("AveragePool", &part(0), &[], &window);
        }
        w.conv(&part(pools_first.into()), if pools_first { 1 } else { stride })?;
        w.norm(&part(usize::from(pools_first) + 1))?;
        w.alias(&format!("{block}.downsample"));
        shortcut = std::mem::replace(&mut w.last, main);
    }
    w.step("Add", &format!("{block}.add"), &[shortcut], &[]);
    w.step("Relu", &format!("{block}.act{convs}"), &[], &[]);
    w.alias(block);
    Ok(())
}

fn mobilenet_v2(w: &mut Writer) -> Result<(), Cause> {
    w.model
        .constants
        .extend([("0", 0.0), ("6", 6.0)].map(|(n, v)| (n.into(), Constant::scalar(v))));
    w.conv("conv_stem", 2)?;
    w.norm_and_relu6("bn1")?;
    for (stage, stride) in [1, 2, 2, 2, 1, 2, 1].into_iter().enumerate() {
        for i in 0..w.count(|i| format!("blocks.{stage}.{i}.conv_dw.weight")).max(1) {
            inverted_block(w, &format!("blocks.{stage}.{i}"), if i == 0 { stride } else { 1 })?;
        }
        w.alias(&format!("blocks.{stage}"));
    }
    w.alias("blocks");
    w.conv("conv_head", 1)?;
    w.norm_and_relu6("bn2")?;
    w.head("classifier")
}

fn inverted_block(w: &mut Writer, block: &str, stride: i64) -> Result<(), Cause> {
    let (shortcut, channels) = (w.last.clone(), w.channels());
    let expands = w.tensors.has(&format!("{block}.conv_pwl.weight"));
    let convs = if expands { &["pw", "dw", "pwl"][..] } else { &["dw", "pw"] };
    for (i, &conv) in convs.iter().enumerate() {
        w.conv(&format!("{block}.conv_{conv}"), if conv == "dw" { stride } else { 1 })?;
        let norm = format!("{block}.bn{}", i + 1);
        if i + 1 < convs.len() { w.norm_and_relu6(&norm)? } else { w.norm(&norm)? }
    }
    if stride == 1 && w.channels() == channels {
        w.step("Add", &format!("{block}.add"), &[shortcut], &[]);
    }
    w.alias(block);
    Ok(())
}

impl Writer<'_> {
    fn step(&mut self, operator: &str, name: &str, others: &[String], lists: &[(&str, &[i64])]) {
        let first = std::mem::replace(&mut self.last, name.into());
        let attribute = |&(key, list): &(&str, &[i64])| {
            (key.into(), Attribute::Numbers(Constant::whole(vec![list.len()], list.into())))
        };
        self.model.steps.push(Step {
            operator: operator.into(),
            inputs: [&[first], others].concat(),
            outputs: vec![name.into()],
            attributes: lists.iter().map(attribute).collect(),
        });
    }

    /// Takes a module's tensors into the model, and gives their names.
    fn load(&mut self, module: &str, tensors: &[&str]) -> Result<Vec<String>, Cause> {
        let names: Vec<_> = tensors.iter().map(|tensor| format!("{module}.{tensor}")).collect();
        for name in &names {
            self.model.constants.insert(name.clone(), self.tensors.get(name)?);
        }
        Ok(names)
    }

    /// How many of these numbered tensors there are.
    fn count(&self, name: impl Fn(usize) -> String) -> usize {
        (0..).take_while(|&i| self.tensors.has(&name(i))).count()
    }

    /// Of the last tensor: as many as the convolution before it has filters.
    fn channels(&self) -> Option<usize> {
        let mut name = &self.last;
        let conv = self.model.steps.iter().rev().find(|step| {
            let makes_it = step.outputs[0] == *name;
            name = if makes_it { &step.inputs[0] } else { name };
            makes_it && step.operator == "Conv"
        });
        conv.map(|conv| self.model.constants[&conv.inputs[1]].dims[0])
    }

    fn alias(&mut self, module: &str) {
        self.model.aliases.insert(module.into(), self.last.clone());
    }

    fn conv(&mut self, module: &str, stride: i64) -> Result<(), Cause> {
        let weights = self.load(module, &["weight"])?;
        let [_, inputs, size, _] = self.model.constants[&weights[0]].dims[..] else {
            return Err(Cause::Damaged(weights[0].clone()));
        };
        let groups = self.channels().map_or(1, |channels| channels / inputs) as i64;
        let window: [(_, &[i64]); 3] =
            [("strides", &[stride; 2]), ("pads", &[size as i64 / 2; 4]), ("group", &[groups])];
        self.step("Conv", module, &weights, &window);
        Ok(())
    }

    fn norm(&mut self, module: &str) -> Result<(), Cause> {
        self.norm_as(module, module)
    }

    fn norm_as(&mut self, module: &str, name: &str) -> Result<(), Cause> {
        let tensors = self.load(module, &["weight", "bias", "running_mean", "running_var"])?;
        self.step("BatchNormalization", name, &tensors, &[]);
        Ok(())
    }

    /// timm makes one module of the two.
    fn norm_and_relu6(&mut self, module: &str) -> Result<(), Cause> {
        self.norm_as(module, &format!("{module}.drop"))?;
        self.step("Clip", module, &["0".into(), "6".into()], &[]);
        self.alias(&format!("{module}.act"));
        Ok(())
    }

    fn head(&mut self, classifier: &str) -> Result<(), Cause> {
        self.step("GlobalAveragePool", "global_pool.pool", &[], &[]);
        self.step("Flatten", "global_pool", &[], &[]);
        if self.tensors.has(&format!("{classifier}.weight")) {
            let tensors = self.load(classifier, &["weight", "bias"])?;
            self.step("Gemm", classifier, &tensors, &[("transB", &[1])]);
        }
        Ok(())
    }
}
