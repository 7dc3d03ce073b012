//! One shader of a described kernel: how it is compiled, bound and dispatched.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;

use super::bindings::{self, Bindings, Given};
use super::formula::{Formula, Variables};
use super::layer_uniform::LayerUniform;
use super::target::turns_over;
use super::values::Values;
use super::{Binding, Class, KernelError, Operand, Pass, Role, Target};
use crate::compute::shader::{Code, Constant, Language, Need, Shader, UserShader};
use crate::math::conv::PadMode;
use crate::math::op::Op;
use crate::math::tensor::Precision;

/// Each rounds the sum so far, and more than these would pass the tolerance of f16.
const MOST_DISPATCHES_IN_F16: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PassDescription {
    /// A user's file, or for a built-in kernel a template.
    pub shader: String,
    entry: Option<String>,
    prelude: Option<PathBuf>,
    #[serde(default)]
    include: Vec<PathBuf>,
    #[serde(default)]
    defines: BTreeMap<String, Define>,
    #[serde(default)]
    constants: BTreeMap<String, Formula>,
    pub(super) bindings: Bindings,
    push: Option<Values>,
    sampler: Option<PadMode>,
    workgroup: [Formula; 3],
    /// Whether `workgroup` replaces the size that the shader states, as it does in a sweep.
    #[serde(skip)]
    forces_workgroup: bool,
    /// How many invocations have work, along each axis.
    invocations: [Formula; 3],
    /// Descriptions from 0.1.0 may have these formulas. The simulator finds the writers itself.
    #[serde(rename = "writer")]
    _writer: Option<[Formula; 3]>,
    /// Whether the shader sums only `first_channel..end_channel`, on top of its last output.
    #[serde(default)]
    resumable: bool,
    /// What `first_channel` must be a multiple of, if not 4.
    resume_step: Option<NonZero<u8>>,
    #[serde(skip)]
    pub code: Option<Arc<Code>>,
}

/// A macro's text, or in braces a formula for it. One that is false stays undefined.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "toml::Value")]
enum Define {
    Text(String),
    Formula(Formula),
}

/// One layer, as all the passes of a kernel see it.
pub(super) struct Setting<'a> {
    pub op: &'a Op,
    pub precision: Precision,
    pub target: &'a Target,
    pub variables: Variables,
    pub operands: &'a [Operand],
}

impl PassDescription {
    /// The operand that this pass writes.
    pub fn result(&self) -> Option<Role> {
        self.bindings.roles().max()
    }

    /// Its size, unless that depends on a name.
    pub fn fixed_workgroup(&self) -> Option<[usize; 3]> {
        self.workgroup(&Variables::default()).ok()
    }

    fn workgroup(&self, variables: &Variables) -> Result<[usize; 3], KernelError> {
        let [x, y, z] = self.workgroup.each_ref().map(|side| side.count(variables));
        let size = [x?, y?, z?];
        if size.iter().any(|side| !(1..=1 << 16).contains(side)) {
            return Err(KernelError::Mismatch(format!(
                "each side of `workgroup` must be between 1 and 65536, and it is {size:?}"
            )));
        }
        Ok(size)
    }

    /// From text such as `64` or `8x8`.
    pub(super) fn set_workgroup(&mut self, size: &str) -> Result<(), String> {
        let sides = size.split(['x', '×']).map(str::parse::<NonZero<u16>>);
        let sides = sides.collect::<Result<Vec<_>, _>>().ok().filter(|sides| sides.len() <= 3);
        let sides = sides.ok_or(format!("'{size}' is not a size such as 64, 8x8 or 4x4x4"))?;
        self.workgroup = std::array::from_fn(|axis| {
            let side = sides.get(axis).map_or(1, |side| side.get());
            toml::Value::from(u32::from(side)).try_into().expect("a number is a formula")
        });
        self.forces_workgroup = true;
        Ok(())
    }

    pub(super) fn lists(&self, name: &str) -> bool {
        self.constants.contains_key(name) || self.defines.contains_key(name)
    }

    /// Whether the word is in its shader, which may then have such a constant.
    pub(super) fn mentions(&self, name: &str) -> bool {
        self.code.iter().flat_map(|code| code.files()).any(|file| {
            file.text().split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name)
        })
    }

    /// Gives a value to the macro of that name, or else to the constant.
    pub(super) fn set(&mut self, name: &str, value: &str) -> Result<(), KernelError> {
        let formula = Formula::try_from(toml::Value::from(value));
        let is_number = value.parse::<f64>().is_ok() || value.parse::<bool>().is_ok();
        match self.defines.get_mut(name) {
            Some(define) if is_number => *define = Define::Formula(formula?),
            Some(define) => *define = Define::try_from(toml::Value::from(value))?,
            None => drop(self.constants.insert(name.into(), formula?)),
        }
        Ok(())
    }

    /// Its own formulas can also use its constants, and those of its macros that are formulas.
    fn variables(&self, setting: &Setting) -> Variables {
        let macros = self.defines.iter().filter_map(|(name, define)| match define {
            Define::Formula(formula) => Some((name, formula)),
            Define::Text(_) => None,
        });
        setting.variables.clone().naming(&self.constants).naming(macros)
    }

    /// Reads a user's shader, whose paths start from `folder`.
    pub(super) fn read_code(&mut self, folder: &Path) -> Result<(), KernelError> {
        let prelude = self.prelude.as_ref().map(|path| folder.join(path));
        let include = self.include.iter().map(|path| folder.join(path)).collect();
        self.code =
            Some(Arc::new(Code::read(&folder.join(&self.shader), prelude.as_deref(), include)?));
        Ok(())
    }

    /// What is wrong with it, whatever the layer.
    pub(super) fn flaw(&self) -> Option<&'static str> {
        let is_glsl = self.code.as_ref().is_some_and(|code| code.language() == Language::Glsl);
        let has_macros =
            self.prelude.is_some() || !self.defines.is_empty() || !self.include.is_empty();
        match () {
            () if has_macros && !is_glsl => {
                Some("`defines`, `prelude` and `include` are for GLSL: use `constants`")
            }
            () if self.resumable && !self.bindings.has_layer() => {
                Some("only a pass that binds \"layer\" can be `resumable`")
            }
            () => None,
        }
    }

    /// The input channels that one dispatch sums.
    pub(super) fn channels_at_once(&self, op: &Op, target: &Target) -> usize {
        if !self.resumable {
            return op.input().c;
        }
        let step = self.resume_step.map_or(4, |step| step.get().into());
        let fitting = target.max_iterations / turns_over(op.geometry().tap_count());
        (fitting / step).max(1) * step
    }

    pub(super) fn dispatches(&self, setting: &Setting) -> Result<Vec<Pass>, KernelError> {
        let Setting { op, target, .. } = *setting;
        let variables = &self.variables(setting);
        let [x, y, z] = self.invocations.each_ref().map(|count| count.count(variables));
        let invocations = [x?, y?, z?];
        let workgroup = self.workgroup(variables)?;
        let workgroups = std::array::from_fn(|axis| invocations[axis].div_ceil(workgroup[axis]));
        let output = setting.operands.iter().find(|operand| operand.role == Role::Output);
        let output = output.map(|operand| operand.precision);
        let shader = match &self.code {
            Some(code) => Shader::User(Arc::new(self.user_shader(code, setting)?)),
            None => {
                let values = json!({ "precision": setting.precision, "output_precision": output });
                Shader::new(&self.shader, values)
            }
        };

        // The driver's cut is caught when it happens. This refuses a likely one before it runs.
        let is_too_long = op.channels_of(0).len() > 4 && 3 * op.reads() > target.max_iterations;
        if is_too_long
            && !self.resumable
            && self.result() == Some(Role::Output)
            && target.class == Class::Software
        {
            return Err(KernelError::LongSum(op.reads()));
        }
        let channels = op.input().c;
        let step = self.channels_at_once(op, target);
        if output == Some(Precision::F16) && channels.div_ceil(step) > MOST_DISPATCHES_IN_F16 {
            return Err(KernelError::LongSumInF16(op.reads()));
        }
        let dispatches = (0..channels).step_by(step).map(|first| {
            let layer = LayerUniform::over_channels(op, first..channels.min(first + step));
            let bindings = match &shader {
                Shader::User(shader) => self.user_bindings(shader, &layer, setting)?,
                Shader::Template { .. } => [layer.binding()]
                    .into_iter()
                    .chain(self.bindings.roles().map(Binding::Resource))
                    .collect(),
            };
            Ok(Pass { shader: shader.clone(), bindings, workgroups })
        });
        dispatches.collect()
    }

    fn user_shader(&self, code: &Arc<Code>, setting: &Setting) -> Result<UserShader, KernelError> {
        let (variables, mut defines) = (&self.variables(setting), Vec::new());
        for (name, define) in &self.defines {
            defines.extend(define.text(variables)?.map(|text| (name.clone(), text)));
        }
        let constants = self.constants.iter().map(|(name, formula)| {
            formula.number(variables).map(|value| (name.clone(), Constant::new(value)))
        });
        Ok(UserShader {
            code: code.clone(),
            entry: self.entry.clone(),
            defines,
            constants: constants.collect::<Result<_, _>>()?,
            workgroup: self.workgroup(variables)?,
            forces_workgroup: self.forces_workgroup,
            precision: setting.precision,
        })
    }

    fn user_bindings(
        &self,
        shader: &UserShader,
        layer: &LayerUniform,
        setting @ Setting { operands, .. }: &Setting,
    ) -> Result<Vec<Binding>, KernelError> {
        let (translated, variables) = (shader.translate()?, &self.variables(setting));
        let filled = |name: &str, values: &Values, ty| {
            values.bytes(name, &translated.module, ty, variables).map(Binding::Uniform)
        };
        let bind = |need: &Need| match *need {
            Need::Sampler => Ok(Binding::Sampler(self.sampler.unwrap_or(PadMode::Replicate))),
            Need::PushConstants(ty) => {
                filled("push", self.push.as_ref().unwrap_or(&Values::List(Vec::new())), ty)
            }
            Need::Bound { at, ty, is_written } => {
                let group = if at.group == 0 { String::new() } else { format!("{}:", at.group) };
                let name = format!("binding {group}{}", at.binding);
                let refuse = |reason: &str| Err(KernelError::Mismatch(format!("{name} {reason}")));
                match self.bindings.0.get(&[at.group, at.binding]) {
                    None => refuse("is used, but is not in `bindings`"),
                    Some(Given::Layer) => Ok(layer.binding()),
                    Some(Given::Values(values)) => filled(&name, values, ty),
                    Some(Given::Operand(role)) => {
                        let operand = operands.iter().find(|operand| operand.role == *role);
                        let ty = &translated.module.types[ty].inner;
                        bindings::misfit(
                            operand.expect("a declared operand"),
                            ty,
                            &translated.module,
                            is_written,
                        )
                        .map_or(Ok(Binding::Resource(*role)), |reason| refuse(&reason))
                    }
                }
            }
        };
        translated.needs.iter().map(bind).collect()
    }
}

impl Define {
    fn text(&self, variables: &Variables) -> Result<Option<String>, KernelError> {
        let value = match self {
            Self::Text(text) => return Ok(Some(text.clone())),
            Self::Formula(formula) => formula.value(variables)?,
        };
        Ok(bool::try_from(value.clone())
            .map_or(Some(value.to_string()), |is| is.then(|| "1".into())))
    }
}

impl TryFrom<toml::Value> for Define {
    type Error = KernelError;

    fn try_from(value: toml::Value) -> Result<Self, KernelError> {
        let Some(text) = value.as_str() else { return Formula::try_from(value).map(Self::Formula) };
        match text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) {
            Some(formula) => Formula::try_from(toml::Value::from(formula)).map(Self::Formula),
            None => Ok(Self::Text(text.into())),
        }
    }
}
