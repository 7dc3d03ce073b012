//! timm's ResNets and MobileNetV2. The weights' names and shapes tell the depth and widths.

mod config;

use std::path::{Path, PathBuf};

pub(super) use config::Config;
use config::{Design, Family, Pooling};

use super::tensors::Tensors;
use super::{Attribute, Cause, Model, SAFETENSORS, Step, modules, read_file};
use crate::base::files;
use crate::math::tensor::Array;

pub(super) const CONFIG: &str = "config.json";
pub(super) const WEIGHTS: &str = "model.safetensors";
/// What `save_for_hf` writes unless it is asked for safetensors.
pub(super) const PICKLED_WEIGHTS: &str = "pytorch_model.bin";

/// Writes steps that each continue from the one before.
struct Writer {
    design: Design,
    tensors: Tensors,
    model: Model,
    last: String,
}

/// Whether it is named as the weights beside a configuration are.
pub(super) fn has_weights(file: &Path) -> bool {
    files::extension(file) == SAFETENSORS || file.ends_with(PICKLED_WEIGHTS)
}

/// As in timm, safetensors come first.
pub(super) fn weights_in(folder: &Path) -> PathBuf {
    let [safe, pickled] = [WEIGHTS, PICKLED_WEIGHTS].map(|name| folder.join(name));
    if !safe.exists() && pickled.exists() { pickled } else { safe }
}

/// The model with these weights, whose configuration lies beside them.
pub(super) fn read_beside(weights: &Path) -> Result<Model, Cause> {
    let json = read_file(&weights.with_file_name(CONFIG));
    let config = Config::parse(&json.map_err(|cause| Cause::Io(format!("{CONFIG}: {cause}")))?)?;
    let design = config.design()?;
    let model = Model { opset: 13, input: "input".into(), ..Model::default() };
    let mut writer =
        Writer { design, tensors: Tensors::read(weights)?, last: model.input.clone(), model };
    match design.family {
        Family::ResNet => resnet(&mut writer)?,
        Family::MobileNetV2 => mobilenet_v2(&mut writer)?,
    }

    let Writer { tensors, mut model, last, .. } = writer;
    if let Some(unused) = tensors.names().find(|name| !name.ends_with("_tracked")) {
        return Err(Cause::Architecture(format!("a {} with {unused}", config.architecture)));
    }
    let channels = model.constants[&model.steps[0].inputs[1]].dims[1];
    model.input_dims = Some(vec![None, Some(channels), None, None]);
    model.outputs = vec![last];
    model.class_names = config.class_names();
    if let Some(settings) = config.preprocessing() {
        settings.describe(&mut model);
    }
    Ok(model)
}

fn resnet(w: &mut Writer) -> Result<(), Cause> {
    if w.tensors.has("conv1.0.weight") {
        for (first, stride) in [(0, 2), (3, 1)] {
            w.conv(&format!("conv1.{first}"), stride)?;
            w.norm(&format!("conv1.{}", first + 1))?;
            w.step("Relu", &format!("conv1.{}", first + 2), &[], &[]);
        }
        w.conv("conv1.6", 1)?;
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
        shortcut = std::mem::replace(&mut w.last, main);
    }
    w.step("Add", &format!("{block}.add"), &[shortcut], &[]);
    w.step("Relu", &format!("{block}.act{convs}"), &[], &[]);
    Ok(())
}

fn mobilenet_v2(w: &mut Writer) -> Result<(), Cause> {
    w.conv("conv_stem", 2)?;
    w.norm_and_relu6("bn1")?;
    for (stage, stride) in [1, 2, 2, 2, 1, 2, 1].into_iter().enumerate() {
        for i in 0..w.count(|i| format!("blocks.{stage}.{i}.conv_dw.weight")).max(1) {
            inverted_block(w, &format!("blocks.{stage}.{i}"), if i == 0 { stride } else { 1 })?;
        }
    }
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
    Ok(())
}

impl Writer {
    fn step(&mut self, operator: &str, name: &str, others: &[String], lists: &[(&str, &[i64])]) {
        let first = std::mem::replace(&mut self.last, name.into());
        let attribute = |&(key, list): &(&str, &[i64])| {
            (key.into(), Attribute::Numbers(Array::integers(vec![list.len()], list.into())))
        };
        self.model.steps.push(Step {
            operator: operator.into(),
            inputs: [&[first], others].concat(),
            outputs: vec![name.into()],
            attributes: lists.iter().map(attribute).collect(),
            modules: modules::nested(&Vec::from_iter(name.split('.')), "."),
            folded: None,
        });
    }

    /// Takes a module's tensors into the model, and gives their names.
    fn load(&mut self, module: &str, tensors: &[&str]) -> Result<Vec<String>, Cause> {
        let names: Vec<_> = tensors.iter().map(|tensor| format!("{module}.{tensor}")).collect();
        for name in &names {
            self.model.constants.insert(name.clone(), self.tensors.take(name)?);
        }
        Ok(names)
    }

    /// Takes a number into the model, and gives its name.
    fn scalar(&mut self, value: f32) -> String {
        self.model.constants.insert(value.to_string(), Array::scalar(value));
        value.to_string()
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
        let epsilon = Attribute::Numbers(Array::scalar(self.design.epsilon));
        self.step("BatchNormalization", name, &tensors, &[]);
        let norm = self.model.steps.last_mut().expect("it was just added");
        norm.attributes.insert("epsilon".into(), epsilon);
        Ok(())
    }

    /// timm makes one module of the two.
    fn norm_and_relu6(&mut self, module: &str) -> Result<(), Cause> {
        self.norm_as(module, &format!("{module}.drop"))?;
        let bounds = [self.scalar(0.0), self.scalar(6.0)];
        self.step("Clip", module, &bounds, &[]);
        let clip = self.model.steps.last_mut().expect("it was just added");
        clip.modules.push(format!("{module}.act"));
        Ok(())
    }

    fn head(&mut self, classifier: &str) -> Result<(), Cause> {
        let pooled = "global_pool.pool";
        match self.design.pooling {
            // A classifier needs a pooling before it, so its weights are then reported as unused.
            Pooling::None => return Ok(()),
            Pooling::Average => self.step("GlobalAveragePool", pooled, &[], &[]),
            Pooling::Max => self.step("GlobalMaxPool", pooled, &[], &[]),
            Pooling::MeanOfBoth => {
                let max = self.pool_both_ways();
                self.step("Mean", pooled, &[max], &[]);
            }
            Pooling::Both => {
                let max = self.pool_both_ways();
                self.step("Concat", pooled, &[max], &[("axis", &[1])]);
            }
        }
        self.step("Flatten", "global_pool", &[], &[]);
        if self.tensors.has(&format!("{classifier}.weight")) {
            let tensors = self.load(classifier, &["weight", "bias"])?;
            self.step("Gemm", classifier, &tensors, &[("transB", &[1])]);
        }
        Ok(())
    }

    /// Continues from the average, and gives the name of the maximum.
    fn pool_both_ways(&mut self) -> String {
        let maps = self.last.clone();
        self.step("GlobalMaxPool", "global_pool.max", &[], &[]);
        let max = std::mem::replace(&mut self.last, maps);
        self.step("GlobalAveragePool", "global_pool.avg", &[], &[]);
        max
    }
}
