//! A dispatch in the form that the machine runs: every call is inlined, and every value is a
//! list of registers that each hold one scalar of each invocation.

use naga::{Barrier, CollectiveOperation, Scalar};
use serde::Serialize;

use super::operation::Operation;
use crate::compute::kernel::Invocation;

/// It holds 32 bits for each lane. An f16 is held as an f32, and true as all ones.
pub(super) type Register = usize;
/// An invocation's number in its workgroup.
pub type Lane = usize;

/// The machine fills these registers in.
pub(super) const LANE: Register = 0;
pub(super) const LOCAL_ID: [Register; 3] = [1, 2, 3];
pub(super) const WORKGROUP_ID: [Register; 3] = [4, 5, 6];
pub(super) const FILLED_REGISTERS: usize = 7;

/// Where something is in a shader: the byte at which its span starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Site(pub u32);

/// One invocation at one place in a shader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    pub pass: usize,
    pub site: Site,
    pub invocation: Invocation,
}

/// The shape of a dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DispatchGrid {
    pub workgroups: [usize; 3],
    pub workgroup_size: [usize; 3],
    pub subgroup_size: usize,
}

pub struct FlatCode {
    /// The dispatch's number among those that share its buffers.
    pub pass: usize,
    pub grid: DispatchGrid,
    pub body: Vec<Instruction>,
    pub variables: Vec<Variable>,
    /// What each register holds, if that is a constant.
    pub constants: Vec<Option<u32>>,
    /// Its parameters and workgroup memory, which are numbered after the caller's buffers.
    pub own_memories: Vec<Vec<u8>>,
    pub scopes: usize,
    /// If it does, what it computes may depend on their width.
    pub uses_subgroups: bool,
}

pub struct Variable {
    /// Empty for one that the compiler made up.
    pub name: String,
    pub space: Space,
    /// The number of its memory, or for a private variable its first register.
    pub home: usize,
    /// A private variable takes four for each scalar.
    pub bytes: usize,
    /// The bytes of its narrowest scalar.
    pub grain: usize,
    /// Of one row, if it is an array of arrays in workgroup memory.
    pub row_bytes: Option<usize>,
    /// Whether any instruction writes it. naga loses GLSL's `readonly`, so declarations do not tell.
    pub is_written: bool,
    /// Whether atomics exchange its values, as a lock or a compare-and-swap loop does.
    pub is_exchanged: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Space {
    /// Uniforms and push constants.
    Parameters,
    Buffer,
    Image,
    Workgroup,
    /// An invocation's own variables, which lie in registers.
    Private,
}

pub struct Instruction {
    pub site: Site,
    pub action: Opcode,
}

pub enum Opcode {
    /// `to` is above each operand.
    Compute {
        operation: Operation,
        to: Register,
        operands: [Register; 4],
    },
    /// Into one register for each part, from `to` on.
    Load {
        place: Box<Place>,
        to: Register,
    },
    Store {
        place: Box<Place>,
        from: Vec<Register>,
    },
    /// Gives the old value, as a load does.
    Atomic {
        place: Box<Place>,
        update: Box<Update>,
        to: Register,
    },
    /// Starts a variable's life. It holds zeros, which count as a value only if `is_zeroed`.
    Declare {
        variable: usize,
        is_zeroed: bool,
    },
    /// Each lane takes `value` from the lane of its subgroup that `source` names.
    Shuffle {
        value: Register,
        source: Register,
        to: Register,
    },
    /// Combines `value` across each subgroup.
    Fold {
        operation: Operation,
        identity: u32,
        extent: CollectiveOperation,
        value: Register,
        to: Register,
    },
    /// One that does not `wait` only orders memory.
    Barrier {
        orders: Barrier,
        waits: bool,
    },
    /// A value got a name in the source, or is printed. Only observers act on these.
    Name {
        name: String,
        values: Vec<(Register, Scalar)>,
    },
    Print {
        format: String,
        values: Vec<(Register, Scalar)>,
    },
    If {
        condition: Register,
        accept: Vec<Instruction>,
        reject: Vec<Instruction>,
    },
    /// Lanes that `Leave` it wait at its end. This is `break`, `continue` and `return`.
    Scope {
        scope: usize,
        body: Vec<Instruction>,
    },
    Leave {
        scope: usize,
    },
    /// Until every lane has left a scope around it.
    Repeat {
        body: Vec<Instruction>,
    },
}

/// What an atomic does. A value is one register, or two with the low word first.
pub struct Update {
    /// Of the old value and the operand.
    pub combine: fn(u64, u64) -> u64,
    /// Whether the old value has no bearing on the new one.
    pub replaces: bool,
    pub operand: Vec<Register>,
    /// Unless this is empty, only an old value that equals it is changed.
    pub expected: Vec<Register>,
}

/// Part of a variable.
pub struct Place {
    pub variable: usize,
    /// In bytes, without the subscripts.
    pub offset: u32,
    pub subscripts: Vec<Subscript>,
    /// The scalars that lie there.
    pub parts: Vec<Part>,
    pub is_atomic: bool,
    /// As the source has it, with `{}` for each subscript.
    pub label: String,
}

#[derive(Clone, Copy, Debug)]
pub struct Subscript {
    pub index: Register,
    pub stride: u32,
    pub length: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Part {
    pub offset: u32,
    pub scalar: Scalar,
}

/// It is shown as a verb.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    #[strum(to_string = "reads")]
    Read,
    #[strum(to_string = "writes")]
    Write,
    /// An atomic read and write.
    #[strum(to_string = "updates")]
    Update,
}

impl DispatchGrid {
    pub fn lanes(&self) -> usize {
        self.workgroup_size.iter().product()
    }

    pub fn workgroup_count(&self) -> usize {
        self.workgroups.into_iter().fold(1, usize::saturating_mul)
    }

    /// Workgroups and lanes are numbered with x fastest.
    pub fn invocation(&self, workgroup: usize, lane: Lane) -> Invocation {
        let split = |i: usize, [x, y, _]: [usize; 3]| [i % x, i / x % y, i / x / y];
        let workgroup = split(workgroup, self.workgroups.map(|count| count.max(1)));
        let local = split(lane, self.workgroup_size);
        let global = std::array::from_fn(|i| workgroup[i] * self.workgroup_size[i] + local[i]);
        Invocation { workgroup, local, global }
    }

    /// The lanes of `active`, which is in order, subgroup by subgroup.
    pub fn subgroups<'a>(&self, active: &'a [Lane]) -> impl Iterator<Item = &'a [Lane]> + use<'a> {
        let size = self.subgroup_size;
        active.chunk_by(move |a, b| a / size == b / size)
    }
}

impl FlatCode {
    /// The caller's buffers that it may write.
    pub fn written_buffers(&self) -> impl Iterator<Item = usize> {
        let is_written =
            |it: &&Variable| it.is_written && matches!(it.space, Space::Buffer | Space::Image);
        self.variables.iter().filter(is_written).map(|variable| variable.home)
    }
}

impl Opcode {
    pub fn access(&self) -> Option<(Access, &Place)> {
        match self {
            Self::Load { place, .. } => Some((Access::Read, place)),
            Self::Store { place, .. } => Some((Access::Write, place)),
            Self::Atomic { place, .. } => Some((Access::Update, place)),
            _ => None,
        }
    }

    /// The register that holds what an access read or wrote in the `part`th scalar of its place.
    pub fn register_of(&self, part: usize) -> Register {
        match self {
            Self::Store { from, .. } => from[part],
            Self::Load { to, .. } | Self::Atomic { to, .. } => to + part,
            _ => unreachable!("only accesses have parts"),
        }
    }
}

impl Place {
    /// From its first byte to its last.
    pub fn bytes(&self) -> usize {
        self.parts.last().map_or(0, |last| last.offset as usize + usize::from(last.scalar.width))
    }
}

/// A place's `label` with the values of its subscripts, such as `tile[3][5]`.
pub(super) fn fill_label(label: &str, indices: impl IntoIterator<Item = i32>) -> String {
    let mut indices = indices.into_iter();
    let mut pieces = label.split("{}");
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        text += &indices.next().map_or("…".into(), |index| index.to_string());
        text += piece;
    }
    text
}
