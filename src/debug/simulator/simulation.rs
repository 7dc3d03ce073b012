//! One kernel on one layer: its operands in memory, and its passes over them.

use std::sync::Arc;

use naga::Scalar;

use super::code::{Event, FlatCode, Site};
use super::compile::{BoundResource, Dispatch, Image, Unsupported};
use super::machine::{Machine, Observer};
use crate::base::progress::{Cancelled, Progress};
use crate::compute::kernel::{
    Binding, Class, Form, ImageSize, Kernel, KernelError, Operand, Program, Role, Target,
};
use crate::compute::shader::{Compiled, Language, LineMap, Shader, ShaderError, SourceLine};
use crate::math::layout::Slot;
use crate::math::op::Op;
use crate::math::tensor::{Index, Precision, Tensor};

/// Of all the operands together.
const MAX_BYTES: usize = 1 << 30;
/// Of all the passes together. Finding an output's writer runs every one.
const MAX_WORKGROUPS: usize = 1 << 26;
/// Of all the loops of one invocation, on a device that has no limit of its own.
const MAX_TURNS: u32 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SimulationError {
    #[error(transparent)]
    Kernel(#[from] KernelError),
    #[error(transparent)]
    Shader(#[from] ShaderError),
    #[error(transparent)]
    Unsupported(#[from] Unsupported),
    #[error("the reference has no shader: choose another kernel")]
    NoShader,
    #[error(
        "the layer's buffers take {0} MiB, and the simulator's limit is 1024: use a smaller input"
    )]
    TooLarge(usize),
    #[error("it dispatches {0} workgroups, and the simulator's limit is {MAX_WORKGROUPS}")]
    TooManyWorkgroups(usize),
    #[error(
        "it loops for ever, or too long for this GPU: after {turns} turns, {} is still in the loop at {line}",
        event.invocation
    )]
    EndlessLoop { event: Box<Event>, line: SourceLine, turns: u32 },
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

pub struct Simulation<'a> {
    pub kernel: Kernel,
    pub op: &'a Op,
    pub precision: Precision,
    pub program: Program,
    /// One for each operand. A memory's number is its place here.
    pub buffers: Vec<Vec<u8>>,
    /// It can cancel the work between workgroups.
    pub progress: Option<&'a Progress<'a>>,
    /// No workgroup but a pass's last is begun once `work` has reached this.
    pub max_work: u64,
    /// So far, by the machine's clock. A billion is about a second.
    pub work: u64,
    /// One for each pass.
    shaders: Vec<Compiled>,
    subgroup_size: usize,
    max_turns: u32,
}

impl<'a> Simulation<'a> {
    /// As `check` runs the kernel. Its operands are all zero until [`Self::with_input`].
    pub fn new(
        kernel: &Kernel,
        op: &'a Op,
        precision: Precision,
        target: &Target,
    ) -> Result<Self, SimulationError> {
        let program = kernel.program(op, precision, target, Form::General)?;
        Self::of_program(kernel, program.ok_or(SimulationError::NoShader)?, op, precision, target)
    }

    /// The same, with any of the kernel's programs.
    pub fn of_program(
        kernel: &Kernel,
        program: Program,
        op: &'a Op,
        precision: Precision,
        target: &Target,
    ) -> Result<Self, SimulationError> {
        let total = program.operands.iter().map(bytes_of).fold(0, usize::saturating_add);
        if total > MAX_BYTES {
            return Err(SimulationError::TooLarge(total >> 20));
        }
        let each =
            program.passes.iter().map(|pass| crate::math::tensor::count_of(&pass.workgroups));
        let workgroups = each.fold(0, usize::saturating_add);
        if workgroups > MAX_WORKGROUPS {
            return Err(SimulationError::TooManyWorkgroups(workgroups));
        }
        let shaders = program.passes.iter().map(|pass| pass.shader.compile());
        // A loop must be stopped before the driver would silently end it.
        let has_limit = target.class == Class::Software;
        Ok(Self {
            kernel: kernel.clone(),
            op,
            precision,
            buffers: program.operands.iter().map(|operand| vec![0; bytes_of(operand)]).collect(),
            progress: None,
            max_work: u64::MAX,
            work: 0,
            shaders: shaders.collect::<Result<_, _>>()?,
            subgroup_size: target.subgroup_size,
            max_turns: if has_limit { target.max_iterations as u32 } else { MAX_TURNS },
            program,
        })
    }

    pub fn with_input(mut self, input: &Tensor) -> Self {
        self.fill(input);
        self
    }

    /// Fills the operands as the engine does, with NaN in those that the kernel writes.
    pub fn fill(&mut self, input: &Tensor) {
        let constants = self.op.constants();
        for (operand, buffer) in self.program.operands.iter().zip(&mut self.buffers) {
            let tensor = match (operand.role, &constants[..]) {
                (Role::Input, _) => input,
                (Role::Weights, [weights, ..]) => weights,
                (Role::Bias, [_, bias]) => bias,
                (role, _) => {
                    buffer.fill(if role.is_written() { 0xff } else { 0 });
                    continue;
                }
            };
            let values = operand.memory.pack(tensor);
            let bytes = operand.precision.encode(&values);
            buffer[..bytes.len()].copy_from_slice(&bytes);
        }
    }

    /// Lets loops run on where a software driver would end them.
    pub fn lift_drivers_limit(&mut self) {
        self.max_turns = MAX_TURNS;
    }

    pub fn passes(&self) -> std::ops::Range<usize> {
        0..self.program.passes.len()
    }

    pub fn code(&self, pass: usize) -> Result<FlatCode, SimulationError> {
        let own = &self.program.passes[pass];
        let bindings = own.bindings.iter().map(|binding| match binding {
            Binding::Uniform(bytes) => BoundResource::Parameters(bytes.clone()),
            Binding::Sampler(border) => BoundResource::Sampler(*border),
            Binding::Resource(role) => {
                let buffer = self.buffer_of(*role).expect("a pass binds operands");
                let Operand { image, precision, .. } = self.program.operands[buffer];
                let scalar = if precision == Precision::F16 { Scalar::F16 } else { Scalar::F32 };
                image.map_or(BoundResource::Buffer(buffer), |size| {
                    BoundResource::Image(Image { buffer, size: size.sides(), scalar })
                })
            }
        });
        // Our own shaders run without wgpu's zeroing of workgroup memory.
        let (is_wgsl, zeroes_workgroup_memory) = match &own.shader {
            Shader::Template { .. } => (true, false),
            Shader::User(shader) => [shader.code.language() == Language::Wgsl; 2].into(),
        };
        let dispatch = Dispatch {
            module: &self.shaders[pass].module,
            bindings: bindings.collect(),
            buffer_bytes: self.buffers.iter().map(Vec::len).collect(),
            workgroups: own.workgroups,
            subgroup_size: self.subgroup_size,
            is_wgsl,
            zeroes_workgroup_memory,
            pass,
        };
        Ok(dispatch.compile()?)
    }

    /// Runs every workgroup that `max_work` allows, and says whether that was all.
    pub fn run(
        &mut self,
        code: &FlatCode,
        observers: &mut [&mut dyn Observer],
    ) -> Result<bool, SimulationError> {
        self.run_workgroups(code, 0..code.grid.workgroup_count(), observers)
    }

    /// The same, for only some.
    pub fn run_workgroups(
        &mut self,
        code: &FlatCode,
        workgroups: impl IntoIterator<Item = usize, IntoIter: DoubleEndedIterator>,
        observers: &mut [&mut dyn Observer],
    ) -> Result<bool, SimulationError> {
        let mut machine = Machine::new(code, &mut self.buffers, observers, self.max_turns);
        let (mut workgroups, before) = (workgroups.into_iter(), self.work);
        let mut is_spent = false;
        while !is_spent {
            // The last workgroup has the tails, where most mistakes are.
            is_spent = self.work >= self.max_work;
            let next = if is_spent { workgroups.next_back() } else { workgroups.next() };
            let Some(workgroup) = next else { break };
            self.progress.map_or(Ok(()), Progress::check)?;
            let ran = machine.run(workgroup);
            self.work = before + machine.state.clock;
            ran.map_err(|endless| SimulationError::EndlessLoop {
                line: self.shaders[code.pass].lines.at(endless.event.site.0 as usize).clone(),
                event: Box::new(endless.event),
                turns: self.max_turns,
            })?;
        }
        Ok(workgroups.next().is_none())
    }

    /// The passes in `passes`, with nobody watching.
    pub fn run_unobserved(
        &mut self,
        passes: std::ops::Range<usize>,
    ) -> Result<(), SimulationError> {
        passes.into_iter().try_for_each(|pass| self.run(&self.code(pass)?, &mut []).map(drop))
    }

    pub fn lines(&self, pass: usize) -> &Arc<LineMap> {
        &self.shaders[pass].lines
    }

    pub fn line(&self, pass: usize, site: Site) -> &SourceLine {
        self.lines(pass).at(site.0 as usize)
    }

    pub fn buffer_of(&self, role: Role) -> Option<usize> {
        self.program.operands.iter().position(|operand| operand.role == role)
    }

    /// The buffer of the output, or of an im2col's patches.
    pub fn result_buffer(&self) -> usize {
        self.buffers.len() - 1
    }

    /// `None` for a memory that is no operand.
    pub fn role(&self, memory: usize) -> Option<Role> {
        self.program.operands.get(memory).map(|operand| operand.role)
    }

    /// The element of an operand that lies at a byte.
    pub fn element(&self, memory: usize, offset: usize) -> Option<Index> {
        let operand = self.program.operands.get(memory)?;
        match operand.memory.locate(offset / operand.precision.bytes()) {
            Slot::Element(at) => Some(at),
            Slot::Spare(_) | Slot::Gap => None,
        }
    }

    pub fn result(&self) -> Tensor {
        let Operand { memory, precision, .. } = self.program.result();
        memory.unpack(&precision.decode(&self.buffers[self.result_buffer()]))
    }
}

fn bytes_of(operand: &Operand) -> usize {
    let texels = |size: ImageSize| size.width * size.rows() * 4 * operand.precision.bytes();
    operand.image.map_or(operand.bytes(), texels)
}
