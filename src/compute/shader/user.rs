//! A user's WGSL, GLSL or SPIR-V, translated into a module that wgpu runs.

use std::error::Error;
use std::sync::{Arc, Mutex};

use naga::valid::{Capabilities, GlobalUse, ModuleInfo, ValidationFlags, Validator};
use naga::{
    AddressSpace, Expression, Module, ResourceBinding, ScalarKind, StorageAccess, TypeInner,
};

use super::spir_v::SpirV;
use super::{Code, Language, LineMap, ShaderError, bools, layers, tools, wgsl};
use crate::math::tensor::Precision;

const MAX_KEPT: usize = 16;

/// A name and its text.
type Macro = (String, String);

/// Code, and all that is settled when it is compiled.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct UserShader {
    pub code: Arc<Code>,
    pub entry: Option<String>,
    pub defines: Vec<Macro>,
    pub constants: Vec<(String, Constant)>,
    pub workgroup: [usize; 3],
    /// Whether that replaces a size that the shader states.
    pub forces_workgroup: bool,
    pub precision: Precision,
}

/// A number for a shader, of whatever type the shader declares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Constant(u64);

pub struct Translated {
    /// Its bindings are renumbered: they lie in group 0, in the order of `needs`.
    pub module: Module,
    pub needs: Vec<Need>,
    pub lines: Arc<LineMap>,
}

/// Something that a shader must be given.
pub enum Need {
    /// `at` is where the shader's own text binds it.
    Bound {
        at: ResourceBinding,
        ty: naga::Handle<naga::Type>,
        is_written: bool,
    },
    /// They become a buffer, which every device has.
    PushConstants(naga::Handle<naga::Type>),
    Sampler,
}

/// What the spans of a module point into.
enum Origin {
    Text { name: String, text: String },
    Binary(LineMap),
}

/// The last few results of a slow function.
struct Recent<Key, Value>(Mutex<Vec<(Key, Arc<Value>)>>);

impl<Key: PartialEq, Value> Recent<Key, Value> {
    const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    fn get<E>(&self, key: Key, make: impl FnOnce() -> Result<Value, E>) -> Result<Arc<Value>, E> {
        let kept = self.0.lock().unwrap().extract_if(.., |(other, _)| *other == key).last();
        let value = kept.map_or_else(|| make().map(Arc::new), |(_, value)| Ok(value))?;
        let mut entries = self.0.lock().unwrap();
        entries.insert(0, (key, value.clone()));
        entries.truncate(MAX_KEPT);
        Ok(value)
    }
}

impl Constant {
    pub fn new(value: f64) -> Self {
        Self(value.to_bits())
    }

    pub fn get(self) -> f64 {
        f64::from_bits(self.0)
    }

    /// As a `scalar`, or what is wrong with it as one.
    pub fn bits(self, scalar: naga::Scalar) -> Result<u32, String> {
        let value = self.get();
        match (scalar.kind, scalar.width) {
            (ScalarKind::Float, 4) => Ok((value as f32).to_bits()),
            (ScalarKind::Float, 2) => Ok(half::f16::from_f64(value).to_bits().into()),
            (ScalarKind::Uint, 4) if f64::from(value as u32) == value => Ok(value as u32),
            (ScalarKind::Sint, 4) if f64::from(value as i32) == value => {
                Ok((value as i32).cast_unsigned())
            }
            (ScalarKind::Uint, 4) => Err(format!("is unsigned, and cannot be {value}")),
            (ScalarKind::Sint, 4) => Err(format!("is an integer, and cannot be {value}")),
            _ => Err("must be an integer of 32 bits, or a float of 16 or 32".into()),
        }
    }
}

impl UserShader {
    pub fn translate(&self) -> Result<Arc<Translated>, ShaderError> {
        static TRANSLATED: Recent<UserShader, Translated> = Recent::new();
        let translated = TRANSLATED.get(self.clone(), || {
            // naga trusts SPIR-V to be well formed, and so do our edits.
            std::panic::catch_unwind(|| self.translate_anew())
                .unwrap_or_else(|_| Err("it is malformed: spirv-val says where".into()))
        });
        translated.map_err(|report| ShaderError { name: self.code.main.name().into(), report })
    }

    fn translate_anew(&self) -> Result<Translated, String> {
        let (mut module, origin) = self.parse()?;
        self.choose_entry(&mut module)?;
        for (_, global) in module.global_variables.iter_mut() {
            // wgpu has no buffers that can only be written.
            if let AddressSpace::Storage { access } = &mut global.space {
                access.insert(StorageAccess::LOAD);
            }
        }
        let info = origin.validate(&module)?;
        if self.code.language() == Language::Wgsl {
            module = self.with_overrides(&module, &info)?;
        }
        self.settle_workgroup(&mut module)?;
        // Unused bindings would collide with the new numbers, and unused push constants need a feature.
        naga::compact::compact(&mut module, naga::compact::KeepUnused::No);
        bools::widen(&mut module);
        let info = origin.validate(&module)?;

        let needs = renumber(&mut module, &info);
        let lines = match origin {
            Origin::Text { name, text } => LineMap::of_text(&name, &text),
            Origin::Binary(lines) => lines,
        };
        Ok(Translated { module, needs, lines: Arc::new(lines) })
    }

    fn parse(&self) -> Result<(Module, Origin), String> {
        static COMPILED: Recent<(Arc<Code>, Vec<Macro>), Vec<u8>> = Recent::new();
        let main = &self.code.main;
        let binary = match self.code.language() {
            Language::Wgsl => {
                let (name, text) = (main.name().into_owned(), wgsl::for_naga(&main.text()));
                let module = naga::front::wgsl::parse_str(&text);
                let module =
                    module.map_err(|error| error.emit_to_string_with_path(&text, &name))?;
                return Ok((module, Origin::Text { name, text }));
            }
            Language::SpirV => SpirV::parse(&main.bytes)?,
            Language::Glsl => {
                let compile = || tools::compile_glsl(&self.code, &self.defines);
                SpirV::parse(&COMPILED.get((self.code.clone(), self.defines.clone()), compile)?)?
            }
        };
        let binary = binary.specialised(&self.constants, self.workgroup)?;
        let (bytes, lines) = binary.for_naga(self.precision, &main.name());
        let options =
            naga::front::spv::Options { strict_capabilities: false, ..Default::default() };
        let mut module = naga::front::spv::parse_u8_slice(&bytes, &options).map_err(|error| {
            format!(
                "wgpu cannot run it: {}. Choose a variant of the shader without that feature, \
                 with `defines`, or take it out",
                causes(&error)
            )
        })?;
        layers::restore(&mut module);
        Ok((module, Origin::Binary(lines)))
    }

    fn choose_entry(&self, module: &mut Module) -> Result<(), String> {
        let entries = &mut module.entry_points;
        entries.retain(|entry| entry.stage == naga::ShaderStage::Compute);
        let names = entries.iter().map(|entry| &*entry.name).collect::<Vec<_>>().join(", ");
        entries.retain(|entry| self.entry.as_ref().is_none_or(|name| *name == entry.name));
        match entries.len() {
            1 => Ok(()),
            _ if names.is_empty() => Err("it has no compute entry point".into()),
            _ => Err(format!("`entry` must name one of its entry points: {names}")),
        }
    }

    fn with_overrides(&self, module: &Module, info: &ModuleInfo) -> Result<Module, String> {
        let key = |name: &String| {
            let named = module.overrides.iter().find(|(_, it)| it.name.as_ref() == Some(name));
            named.and_then(|(_, it)| it.id).map_or(name.clone(), |id| id.to_string())
        };
        // An override that gives a side of the workgroup follows `workgroup`, unless it has a value.
        let sides = module.entry_points[0].workgroup_size_overrides.unwrap_or_default();
        let sides = sides.into_iter().zip(self.workgroup).filter_map(|(side, size)| {
            let Expression::Override(it) = module.global_expressions[side?] else { return None };
            Some((key(module.overrides[it].name.as_ref()?), size as f64))
        });
        let given = self.constants.iter().map(|(name, value)| (key(name), value.get()));
        let values = sides.chain(given).collect();
        let done = naga::back::pipeline_constants::process_overrides(module, info, None, &values);
        let (module, _) = done.map_err(|error| format!("{}: see `constants`", causes(&error)))?;
        Ok(module.into_owned())
    }

    /// Some engines, such as ncnn, leave the size out of their shaders and put it in when they load them.
    fn settle_workgroup(&self, module: &mut Module) -> Result<(), String> {
        let wanted = self.workgroup.map(|side| side as u32);
        let own = std::mem::replace(&mut module.entry_points[0].workgroup_size, wanted);
        let is_left_out = own == [1; 3] && self.code.language() != Language::Wgsl;
        if own == wanted || is_left_out || self.forces_workgroup {
            return Ok(());
        }
        Err(format!("its workgroup is {own:?}, but the description says `workgroup = {wanted:?}`"))
    }
}

fn renumber(module: &mut Module, info: &ModuleInfo) -> Vec<Need> {
    let mut needs = Vec::new();
    for (handle, global) in module.global_variables.iter_mut() {
        let uses = info.get_entry_point(0)[handle];
        let need = match (&global.binding, &module.types[global.ty].inner) {
            _ if uses.is_empty() => continue,
            _ if global.space == AddressSpace::Immediate => {
                global.space = AddressSpace::Storage { access: StorageAccess::LOAD };
                Need::PushConstants(global.ty)
            }
            (None, _) => continue,
            (_, TypeInner::Sampler { .. }) => Need::Sampler,
            (Some(at), inner) => {
                let is_written = match inner {
                    TypeInner::Image {
                        class: naga::ImageClass::Storage { access, .. }, ..
                    } => access.contains(StorageAccess::STORE),
                    _ => uses.contains(GlobalUse::WRITE),
                };
                Need::Bound { at: *at, ty: global.ty, is_written }
            }
        };
        global.binding = Some(ResourceBinding { group: 0, binding: needs.len() as u32 });
        needs.push(need);
    }
    needs
}

impl Origin {
    fn validate(&self, module: &Module) -> Result<ModuleInfo, String> {
        let flags = ValidationFlags::all() - ValidationFlags::BINDINGS;
        Validator::new(flags, Capabilities::all()).validate(module).map_err(|error| match self {
            Self::Text { name, text } => error.emit_to_string_with_path(text, name),
            Self::Binary(lines) => {
                let span = error.spans().filter_map(|(span, _)| span.to_range()).last();
                let line = lines.at(span.map_or(0, |span| span.start));
                format!("{line}: wgpu cannot run this: {}", causes(error.as_inner()))
            }
        })
    }
}

fn causes(error: &dyn Error) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
