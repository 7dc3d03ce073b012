//! Turns naga's IR into [`FlatCode`] for one dispatch. Its parameters and the sizes of its buffers are
//! known, so whatever follows from them alone is worked out here.

mod atomic;
mod expression;
mod image;
mod math;
mod pointer;
mod statement;
mod subgroup;
mod wide;

use std::collections::HashMap;

use naga::valid::{Capabilities, FunctionInfo, ModuleInfo, ValidationFlags, Validator};
use naga::{
    AddressSpace, BinaryOperator, Binding, BuiltIn, Expression, Function, GlobalVariable, Handle,
    Module, Scalar, Span, Type, TypeInner,
};
use pointer::Pointer;

use super::code::{
    Access, DispatchGrid, FILLED_REGISTERS, FlatCode, Instruction, LANE, LOCAL_ID, Opcode,
    Register, Site, Space, Variable, WORKGROUP_ID,
};
use super::operation::Operation;
use crate::math::conv::PadMode;

/// Of all the registers of a workgroup, and of its workgroup memory.
const MAX_BYTES: usize = 1 << 30;
/// Of a shader, with each function counted as often as it is called.
const MAX_EXPRESSIONS: usize = 1 << 20;

/// A shader's one entry point, and all that it is run with.
pub struct Dispatch<'a> {
    pub module: &'a Module,
    /// By their numbers in group 0.
    pub bindings: Vec<BoundResource>,
    /// The size of each buffer and image that the machine will be given.
    pub buffer_bytes: Vec<usize>,
    pub workgroups: [usize; 3],
    pub subgroup_size: usize,
    /// WGSL starts its variables at zero, and defines all integer arithmetic.
    pub is_wgsl: bool,
    pub zeroes_workgroup_memory: bool,
    pub pass: usize,
}

#[derive(Clone, Debug)]
pub enum BoundResource {
    Parameters(Vec<u8>),
    Buffer(usize),
    Image(Image),
    /// It takes the nearest texel, and outside the image what this padding would hold.
    Sampler(PadMode),
}

/// RGBA texels in a buffer, with x fastest.
#[derive(Clone, Copy, Debug)]
pub struct Image {
    pub buffer: usize,
    pub size: [usize; 3],
    pub scalar: Scalar,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the simulator cannot run {0}")]
pub struct Unsupported(pub String);

type Result<T> = std::result::Result<T, Unsupported>;

#[derive(Clone)]
enum Lowered {
    /// Its scalars, with a matrix column by column.
    Data(Vec<Register>),
    Pointer(Pointer),
    Image {
        variable: usize,
        image: Image,
    },
    Sampler(PadMode),
    /// A pointer to a variable that is never read or written.
    Unused,
}

struct Compiler<'a> {
    dispatch: &'a Dispatch<'a>,
    module: &'a Module,
    info: &'a ModuleInfo,
    /// Its `body` is the block that is being written.
    code: FlatCode,
    registers_of_constants: HashMap<u32, Register>,
    globals: HashMap<Handle<GlobalVariable>, Lowered>,
    /// Whether any instruction leaves each scope.
    is_left: Vec<bool>,
    site: Site,
    /// Of the calls that have been inlined.
    expressions: usize,
}

/// One inlined call.
struct InlinedCall<'a> {
    function: &'a Function,
    info: &'a FunctionInfo,
    arguments: Vec<Lowered>,
    locals: Vec<Pointer>,
    values: Vec<Option<Lowered>>,
    /// naga gives variables their first values at the top of a function. These tell observers of
    /// each where the source has it.
    unannounced: Vec<Instruction>,
    /// Where an early `return` leaves its value.
    result: Option<Pointer>,
    /// The scopes that `return`, `break` and `continue` leave.
    returns: usize,
    breaks: usize,
    continues: usize,
}

impl Dispatch<'_> {
    pub fn compile(&self) -> Result<FlatCode> {
        // Only the types of expressions are wanted.
        let info = Validator::new(ValidationFlags::empty(), Capabilities::all())
            .validate(self.module)
            .map_err(|error| Unsupported(format!("an invalid shader: {error}")))?;
        let entry = &self.module.entry_points[0];
        let grid = DispatchGrid {
            workgroups: self.workgroups,
            workgroup_size: entry.workgroup_size.map(|side| side as usize),
            subgroup_size: self.subgroup_size,
        };
        let mut compiler = Compiler {
            dispatch: self,
            module: self.module,
            info: &info,
            code: FlatCode {
                pass: self.pass,
                grid,
                body: Vec::new(),
                variables: Vec::new(),
                constants: vec![None; FILLED_REGISTERS],
                own_memories: Vec::new(),
                scopes: 0,
                uses_subgroups: false,
            },
            registers_of_constants: HashMap::new(),
            globals: HashMap::new(),
            is_left: Vec::new(),
            site: Site::default(),
            expressions: 0,
        };
        compiler.reserve(0)?;
        for (handle, global) in self.module.global_variables.iter() {
            if !info.get_entry_point(0)[handle].is_empty() {
                let value = compiler.global(global)?;
                compiler.globals.insert(handle, value);
            }
        }
        let mut arguments = Vec::new();
        for argument in &entry.function.arguments {
            arguments
                .push(Lowered::Data(compiler.built_in(argument.binding.as_ref(), argument.ty)?));
        }
        compiler.inline(&entry.function, info.get_entry_point(0), arguments)?;
        Ok(FlatCode { scopes: compiler.is_left.len(), ..compiler.code })
    }
}

fn unsupported<T>(what: impl Into<String>) -> Result<T> {
    Err(Unsupported(what.into()))
}

impl<'a> Compiler<'a> {
    fn global(&mut self, global: &GlobalVariable) -> Result<Lowered> {
        let (name, ty) = (global.name.as_deref().unwrap_or_default(), self.ty(global.ty));
        if global.space == AddressSpace::Private {
            let init = global.init.map(|init| self.constant_expression(init)).transpose()?;
            return self.declare(name, ty, init).map(Lowered::Pointer);
        }
        let least = ty.size(self.module.to_ctx()) as usize;
        if global.space == AddressSpace::WorkGroup {
            if least > MAX_BYTES {
                return unsupported(format!("{least} bytes of workgroup memory"));
            }
            let home = self.own_memory(vec![0; least]);
            let pointer = self.variable(name, Space::Workgroup, home, least, self.grain(ty));
            self.code.variables[pointer.variable].row_bytes = self.row_bytes(ty);
            let is_zeroed = self.dispatch.zeroes_workgroup_memory || global.init.is_some();
            self.push(Opcode::Declare { variable: pointer.variable, is_zeroed });
            return Ok(Lowered::Pointer(pointer));
        }
        let bound = global.binding.and_then(|at| self.dispatch.bindings.get(at.binding as usize));
        let (space, home, bytes) = match bound {
            None => return unsupported(format!("a shader whose {name} is not bound")),
            Some(&BoundResource::Sampler(border)) => return Ok(Lowered::Sampler(border)),
            Some(&BoundResource::Image(image)) => return Ok(self.image(name, image)),
            Some(&BoundResource::Buffer(buffer)) => {
                (Space::Buffer, buffer, self.dispatch.buffer_bytes[buffer])
            }
            Some(BoundResource::Parameters(bytes)) => {
                (Space::Parameters, self.own_memory(bytes.clone()), bytes.len())
            }
        };
        if bytes < least {
            return unsupported(format!(
                "a shader whose {name} needs {least} bytes and has {bytes}"
            ));
        }
        Ok(Lowered::Pointer(self.variable(name, space, home, bytes, self.grain(ty))))
    }

    /// Of the innermost array in an array.
    fn row_bytes(&self, ty: &TypeInner) -> Option<usize> {
        let TypeInner::Array { base, stride, .. } = *ty else { return None };
        let is_row = matches!(self.ty(base), TypeInner::Array { .. });
        is_row.then(|| self.row_bytes(self.ty(base)).unwrap_or(stride as usize))
    }

    fn built_in(&mut self, binding: Option<&Binding>, ty: Handle<Type>) -> Result<Vec<Register>> {
        use BinaryOperator::{Add, Divide, Modulo, Multiply};
        let DispatchGrid { workgroups, workgroup_size, subgroup_size } = self.code.grid;
        let Some(Binding::BuiltIn(built_in)) = binding else {
            let TypeInner::Struct { members, .. } = self.ty(ty) else {
                return unsupported("an entry point whose argument is no built-in value");
            };
            let members =
                members.iter().map(|member| self.built_in(member.binding.as_ref(), member.ty));
            return Ok(members.collect::<Result<Vec<_>>>()?.concat());
        };
        self.code.uses_subgroups |= matches!(
            built_in,
            BuiltIn::NumSubgroups | BuiltIn::SubgroupId | BuiltIn::SubgroupInvocationId
        );
        Ok(match built_in {
            BuiltIn::LocalInvocationIndex => vec![LANE],
            BuiltIn::LocalInvocationId => LOCAL_ID.into(),
            BuiltIn::WorkGroupId => WORKGROUP_ID.into(),
            BuiltIn::GlobalInvocationId => (0..3)
                .map(|axis| {
                    let first = self.with_count(WORKGROUP_ID[axis], Multiply, workgroup_size[axis]);
                    self.binary(Scalar::U32, first, Add, LOCAL_ID[axis])
                })
                .collect(),
            BuiltIn::WorkGroupSize => workgroup_size.map(|side| self.count(side)).into(),
            BuiltIn::NumWorkGroups => workgroups.map(|side| self.count(side)).into(),
            BuiltIn::NumSubgroups => {
                vec![self.count(self.code.grid.lanes().div_ceil(subgroup_size))]
            }
            BuiltIn::SubgroupSize => vec![self.count(subgroup_size)],
            BuiltIn::SubgroupId => vec![self.with_count(LANE, Divide, subgroup_size)],
            BuiltIn::SubgroupInvocationId => vec![self.with_count(LANE, Modulo, subgroup_size)],
            other => return unsupported(format!("the built-in value {other:?}")),
        })
    }

    fn ty(&self, ty: Handle<Type>) -> &'a TypeInner {
        &self.module.types[ty].inner
    }

    fn type_of(&self, frame: &InlinedCall<'a>, expression: Handle<Expression>) -> &'a TypeInner {
        frame.info[expression].ty.inner_with(&self.module.types)
    }

    fn own_memory(&mut self, bytes: Vec<u8>) -> usize {
        self.code.own_memories.push(bytes);
        self.dispatch.buffer_bytes.len() + self.code.own_memories.len() - 1
    }

    fn variable(
        &mut self,
        name: &str,
        space: Space,
        home: usize,
        bytes: usize,
        grain: usize,
    ) -> Pointer {
        let variable = Variable {
            name: name.into(),
            space,
            home,
            bytes,
            grain,
            row_bytes: None,
            is_written: false,
            is_exchanged: false,
        };
        self.code.variables.push(variable);
        Pointer::to(self.code.variables.len() - 1, name)
    }

    /// A new private variable.
    fn declare(
        &mut self,
        name: &str,
        ty: &TypeInner,
        init: Option<Vec<Register>>,
    ) -> Result<Pointer> {
        let scalars = self.scalar_count(ty);
        self.reserve(scalars)?;
        let home = self.registers(scalars);
        let pointer = self.variable(name, Space::Private, home, 4 * scalars, 4);
        match init {
            Some(init) => self.store(&Pointer::to(pointer.variable, ""), ty, init)?,
            None => {
                let is_zeroed = self.dispatch.is_wgsl;
                self.push(Opcode::Declare { variable: pointer.variable, is_zeroed });
            }
        }
        Ok(pointer)
    }

    /// Refuses a shader for which `count` more registers would be too many.
    fn reserve(&self, count: usize) -> Result<()> {
        let registers = self.code.constants.len().saturating_add(count);
        match registers.saturating_mul(self.code.grid.lanes()) <= MAX_BYTES / 4 {
            true => Ok(()),
            false => unsupported("a shader whose workgroup holds over 1 GiB of values"),
        }
    }

    /// The first of `count` new ones.
    fn registers(&mut self, count: usize) -> Register {
        let first = self.code.constants.len();
        self.code.constants.resize(first + count, None);
        first
    }

    fn constant(&mut self, word: u32) -> Register {
        *self.registers_of_constants.entry(word).or_insert_with(|| {
            self.code.constants.push(Some(word));
            self.code.constants.len() - 1
        })
    }

    fn count(&mut self, count: usize) -> Register {
        self.constant(count as u32)
    }

    fn float(&mut self, value: f32) -> Register {
        self.constant(value.to_bits())
    }

    fn compute(&mut self, operation: Operation, given: &[Register]) -> Register {
        let known: Option<Vec<_>> = given.iter().map(|&it| self.code.constants[it]).collect();
        if let Some(words) = known {
            return self.constant(operation.of_one(&words));
        }
        let operands = std::array::from_fn(|i| *given.get(i).unwrap_or(&given[0]));
        let to = self.registers(1);
        self.push(Opcode::Compute { operation, to, operands });
        to
    }

    fn binary(
        &mut self,
        scalar: Scalar,
        a: Register,
        operator: BinaryOperator,
        b: Register,
    ) -> Register {
        self.compute(Operation::binary(operator, scalar), &[a, b])
    }

    fn with_count(&mut self, a: Register, operator: BinaryOperator, count: usize) -> Register {
        let count = self.count(count);
        self.binary(Scalar::U32, a, operator, count)
    }

    fn push(&mut self, action: Opcode) {
        if let Some((Access::Write | Access::Update, place)) = action.access() {
            self.code.variables[place.variable].is_written = true;
        }
        self.code.uses_subgroups |= match action {
            Opcode::Barrier { orders, .. } => orders.contains(naga::Barrier::SUB_GROUP),
            Opcode::Shuffle { .. } | Opcode::Fold { .. } => true,
            _ => false,
        };
        self.code.body.push(Instruction { site: self.site, action });
    }

    /// What follows is at `span`, if that is known.
    fn move_to(&mut self, span: Span) {
        if let Some(range) = span.to_range() {
            self.site = Site(range.start as u32);
        }
    }

    /// The instructions that `write` adds, as a block of their own.
    fn nested(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<Vec<Instruction>> {
        let (outer, site) = (std::mem::take(&mut self.code.body), self.site);
        write(self)?;
        self.site = site;
        Ok(std::mem::replace(&mut self.code.body, outer))
    }

    /// Puts what `write` adds in a new scope, whose number it is given.
    fn scope(&mut self, write: impl FnOnce(&mut Self, usize) -> Result<()>) -> Result<()> {
        let scope = self.is_left.len();
        self.is_left.push(false);
        let body = self.nested(|this| write(this, scope))?;
        match self.is_left[scope] {
            true => self.push(Opcode::Scope { scope, body }),
            false => self.code.body.extend(body),
        }
        Ok(())
    }

    fn leave(&mut self, scope: usize) {
        self.is_left[scope] = true;
        self.push(Opcode::Leave { scope });
    }
}
