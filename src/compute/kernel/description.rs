//! A kernel written down as a TOML file beside its shaders. `docs/kernels.md` describes the format.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::formula::{Formula, Variables};
use super::operand::OperandDescription;
use super::pass::Setting;
use super::{KernelError, Operand, PassDescription, Program, Role, Sweep, Target, Witnessed};
use crate::base::files;
use crate::compute::shader::{FileError, SourceFile};
use crate::math::conv::{Activation, Direction, PadMode};
use crate::math::op::Op;
use crate::math::tensor::Precision;

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Description {
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub summary: String,
    #[serde(default)]
    pub takes: Takes,
    /// Whether its convolutions are transposed ones, and no others.
    #[serde(default)]
    pub transposed: bool,
    /// Names for formulas, which any other can use.
    #[serde(default)]
    variables: BTreeMap<String, Formula>,
    /// Conditions on the layer.
    #[serde(default)]
    requires: Vec<Formula>,
    activations: Option<Vec<String>>,
    pad_modes: Option<Vec<PadMode>>,
    precisions: Option<Vec<Precision>>,
    /// Whether it is meant to read past the ends of its arrays and images, and discard what it gets.
    #[serde(default)]
    pub reads_past_ends: bool,
    operands: BTreeMap<Role, OperandDescription>,
    pub passes: Vec<PassDescription>,
    /// How it differs from its file.
    #[serde(skip)]
    pub(super) swept: Vec<Sweep>,
    #[serde(skip)]
    pub winograd: Witnessed,
    /// Where a user's kernel was read from.
    #[serde(skip)]
    pub path: Option<PathBuf>,
}

/// The convolutions that a kernel can do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Takes {
    #[default]
    Dense,
    Depthwise,
    /// With any number of groups, which includes the other two.
    Grouped,
}

impl Description {
    /// Where the description is, given its path or that of a shader of the same name.
    pub(super) fn path_for(path: &Path) -> PathBuf {
        if files::extension(path) == "toml" { path.to_owned() } else { path.with_extension("toml") }
    }

    /// Reads a user's kernel and its shaders. Nothing is compiled.
    pub fn read(path: &Path) -> Result<Self, KernelError> {
        let own = Self::path_for(path);
        if path.is_file() && !own.exists() {
            return Err(KernelError::Undescribed(own));
        }
        let file = SourceFile::read(&own)?;
        let invalid =
            |reason: &str| FileError { path: own.clone(), reason: reason.trim_end().into() };
        let mut kernel: Self = toml::from_str(&file.text()).map_err(|e| invalid(&e.to_string()))?;
        kernel.passes.iter_mut().try_for_each(|pass| pass.read_code(file.folder()))?;
        if kernel.name.is_empty() {
            kernel.name = own.file_stem().unwrap_or_default().display().to_string();
        }
        // With its links unresolved, as a scene is to save it.
        kernel.path = Some(std::path::absolute(&own).unwrap_or(file.path));
        kernel.flaw().map_or(Ok(kernel), |flaw| Err(invalid(&flaw).into()))
    }

    /// Every file that a user's kernel is made of.
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        let code = self.passes.iter().flat_map(|pass| &pass.code);
        self.path.iter().chain(code.flat_map(|code| code.files()).map(|file| &file.path))
    }

    /// Its conditions on the layer, with its variables written out, and taken apart at each `and`.
    pub fn conditions(&self) -> Vec<Formula> {
        let whole = self.requires.iter().filter_map(|it| it.expanded(&self.variables).ok());
        whole.flat_map(|condition| condition.clauses()).collect()
    }

    /// Gives another value to a variable, a constant, a macro or the workgroup.
    pub(super) fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        let formula = || Formula::try_from(toml::Value::from(value)).map_err(|it| it.to_string());
        if let Some(variable) = self.variables.get_mut(name) {
            return formula().map(|formula| *variable = formula);
        }
        if name == "workgroup" {
            let prepares = |pass: &&mut PassDescription| Role::only_prepare(pass.bindings.roles());
            let mut timed = self.passes.iter_mut().skip_while(prepares);
            return timed.try_for_each(|pass| pass.set_workgroup(value));
        }
        if let Some(number) = name.strip_prefix("workgroup:") {
            let missing = format!("the passes are numbered from 1 to {}", self.passes.len());
            let index = number.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
            return index
                .and_then(|it| self.passes.get_mut(it))
                .ok_or(missing)?
                .set_workgroup(value);
        }
        let is_listed = self.passes.iter().any(|pass| pass.lists(name));
        let is_meant = |pass: &&mut PassDescription| {
            if is_listed { pass.lists(name) } else { pass.mentions(name) }
        };
        let passes: Vec<_> = self.passes.iter_mut().filter(is_meant).collect();
        if passes.is_empty() {
            return Err(
                "it is not `workgroup`, nor a variable, constant or macro of the kernel".into()
            );
        }
        passes.into_iter().try_for_each(|pass| pass.set(name, value).map_err(|it| it.to_string()))
    }

    /// Whether it stores the im2col matrix.
    pub fn has_patches(&self) -> bool {
        self.has(Role::Patches)
    }

    pub fn has(&self, role: Role) -> bool {
        self.operands.contains_key(&role)
    }

    pub fn precisions(&self) -> &[Precision] {
        let usual: &[_] =
            if self.path.is_some() { &[Precision::F32] } else { &[Precision::F32, Precision::F16] };
        self.precisions.as_deref().unwrap_or(usual)
    }

    fn activations(&self) -> Vec<&str> {
        // A user's shader is not held to the activations after SiLU unless it lists them.
        let usual = match self.is_told_all() {
            true if self.path.is_none() => &Activation::ALL[..],
            true => &Activation::ALL[..9],
            false => &[Activation::None],
        };
        match &self.activations {
            Some(names) => names.iter().map(String::as_str).collect(),
            None => usual.iter().map(|activation| activation.name()).collect(),
        }
    }

    /// A shader that is given the whole layer is expected to follow all of it.
    fn is_told_all(&self) -> bool {
        self.passes.iter().any(|pass| pass.bindings.has_layer())
    }

    fn flaw(&self) -> Option<String> {
        let mut bound = self.passes.iter().flat_map(|pass| pass.bindings.roles());
        let is_bound = |role| self.passes.iter().any(|pass| pass.result() == Some(role));
        let known = Activation::ALL.map(Activation::name);
        if let Some(flaw) = self.operands.iter().find_map(|(&role, operand)| operand.flaw(role)) {
            Some(flaw)
        } else if let Some(role) = bound.find(|&role| !self.has(role)) {
            Some(match role {
                Role::Scratch(name) => {
                    format!("'{name}' is none of {}, layer and [operands]", Role::known_names())
                }
                _ => format!("a pass binds the {role}, which is not in [operands]"),
            })
        } else if self.transposed && self.has_patches() {
            Some(
                "a `transposed` kernel has no patches: give that operand another name and a `size`"
                    .into(),
            )
        } else if !self.has(Role::Input) || !(self.has(Role::Output) || self.has_patches()) {
            Some("[operands] needs an input, and an output or patches".into())
        } else if self.has(Role::Output) != self.has(Role::Weights) {
            Some("[operands] needs weights and an output, or neither".into())
        } else if let Some(role) =
            [Role::Patches, Role::Output].into_iter().find(|&r| self.has(r) && !is_bound(r))
        {
            Some(format!("no pass has the {role} as its result"))
        } else if let Some(name) = self.activations().iter().find(|name| !known.contains(name)) {
            Some(format!("the activation '{name}' is none of {}", known.join(", ")))
        } else {
            self.passes.iter().find_map(PassDescription::flaw).map(String::from)
        }
    }

    /// Every reason why it cannot do `op`.
    pub fn refusals(&self, op: &Op) -> Result<Vec<String>, KernelError> {
        let mut reasons = Vec::from_iter(self.wrong_kind(op));
        if op.conv().is_none() && !matches!(op, Op::Patches(_)) {
            return Ok(reasons);
        }
        let variables = self.with_own(Variables::of(op))?;
        for condition in &self.requires {
            if !condition.value(&variables)?.is_true() {
                reasons.push(format!(
                    "needs {condition}, and this layer has {}",
                    condition.inputs(&variables)
                ));
            }
        }
        let mode = op.geometry().pad_mode();
        let usual = self.is_told_all() || mode == PadMode::Zeros;
        if !self.pad_modes.as_ref().map_or(usual, |modes| modes.contains(&mode)) {
            reasons.push(format!("does not pad in {mode} mode"));
        }
        let Some(conv) = op.conv() else { return Ok(reasons) };
        let (activation, own) = (conv.activation.name(), self.activations());
        if !own.contains(&activation) {
            reasons.push(format!("needs the activation {}, not {activation}", own.join(" or ")));
        }
        if !self.has(Role::Bias) && conv.bias().values().iter().any(|&bias| bias != 0.0) {
            reasons.push("adds no bias".into());
        }
        Ok(reasons)
    }

    fn with_own(&self, variables: Variables) -> Result<Variables, KernelError> {
        match self.variables.keys().find(|name| variables.has(name)) {
            None => Ok(variables.naming(&self.variables)),
            Some(name) => Err(KernelError::Formula {
                formula: name.clone(),
                reason: "that name is taken, so [variables] cannot give it a meaning".into(),
            }),
        }
    }

    fn wrong_kind(&self, op: &Op) -> Option<String> {
        let conv = match op {
            Op::Conv(conv) if conv.has_residual => return Some("adds no second input".into()),
            Op::Conv(conv) => conv,
            Op::Glue(_) => return Some("does only convolutions".into()),
            Op::Patches(_) if self.has_patches() => return None,
            Op::Patches(_) => return Some("never stores the patches".into()),
            Op::Pool(..) | Op::MaxTaps(_) | Op::Unpool(_) => return Some("does not pool".into()),
        };
        let (groups, weights) = (conv.groups(), conv.weights().shape());
        let is_transposed = conv.geometry().direction() == Direction::Transposed;
        match self.takes {
            _ if !self.has(Role::Output) => Some("makes only patches".into()),
            _ if is_transposed && !self.transposed => {
                Some("does not do transposed convolutions".into())
            }
            _ if self.transposed && !is_transposed => {
                Some("does only transposed convolutions".into())
            }
            Takes::Dense if groups > 1 => Some(format!(
                "needs every filter to read every channel, and this layer has {groups} groups"
            )),
            Takes::Depthwise if !conv.is_depthwise() => Some(format!(
                "needs one filter for each channel, and this layer has {} filters that each read {} of {} channels",
                weights.n,
                weights.c,
                conv.input().c
            )),
            _ => None,
        }
    }

    pub(super) fn program(
        &self,
        op: &Op,
        precision: Precision,
        target: &Target,
    ) -> Result<Program, KernelError> {
        let unsupported = |reason| KernelError::Unsupported { kernel: self.name.clone(), reason };
        if !self.precisions().contains(&precision) {
            return Err(unsupported(format!("does not have {precision} among its `precisions`")));
        }
        let activation = op.conv().map(|conv| conv.activation).unwrap_or_default().name();
        let number = self.activations().iter().position(|&name| name == activation);
        let variables = Variables::of(op)
            .with([("activation_number", number.unwrap_or(0)), ("bytes", precision.bytes())])
            .with([("f16", precision == Precision::F16)]);
        let variables = self.with_own(variables)?;

        // A built-in kernel keeps a sum that it resumes in f32. A user's says so itself.
        let resumes = |pass: &PassDescription| pass.channels_at_once(op, target) < op.input().c;
        let has_f32_output = self.path.is_none() && self.passes.iter().any(resumes);

        let mut operands = Vec::new();
        for (&role, operand) in &self.operands {
            let is_f32 = operand.always_f32 || (has_f32_output && role == Role::Output);
            let precision = if is_f32 { Precision::F32 } else { precision };
            let Some(memory) = operand.memory(role, op, precision, &variables)? else { continue };
            // Only the built-in shaders know how to fold a wider image.
            let widest = if self.path.is_some() { usize::MAX } else { target.max_image_side };
            let image = operand.image(memory.size(), widest, &variables)?;
            if let Some(image) = image.filter(|&image| image.width > target.max_sides_of(image)[0])
            {
                return Err(unsupported(format!(
                    "needs its {role} as an image {} texels wide, and this GPU's limit is {}",
                    image.width,
                    target.max_sides_of(image)[0]
                )));
            }
            operands.push(Operand { role, memory, precision, image });
        }

        let setting = Setting { op, precision, target, variables, operands: &operands };
        let mut passes = Vec::new();
        for pass in &self.passes {
            let mut roles = pass.bindings.roles();
            if roles.all(|role| operands.iter().any(|operand| operand.role == role)) {
                passes.extend(pass.dispatches(&setting)?);
            }
        }
        Ok(Program { operands, passes })
    }
}
