//! Keeps a mark beside every value, and moves it wherever the value goes. A [`Rule`] says which
//! values get marks, and what arithmetic does to them.

use super::sparse::Sparse;
use crate::debug::simulator::code::{
    Instruction, Lane, Opcode, Place, Register, Site, Space, Update, Variable,
};
use crate::debug::simulator::hazard::{Consequence, UndefinedCause};
use crate::debug::simulator::machine::{MachineState, Observer, fold};
use crate::debug::simulator::operation::{Operation, OperationKind};

/// One lane of the instruction that has just run.
#[derive(Clone, Copy)]
pub struct At<'a> {
    pub state: &'a MachineState<'a>,
    pub site: Site,
    pub action: &'a Opcode,
    pub lane: Lane,
}

impl<'a> At<'a> {
    /// The same instruction in each of the lanes that ran it.
    fn lanes(self) -> impl Iterator<Item = Self> + use<'a> {
        self.state.active.iter().map(move |&lane| Self { lane, ..self })
    }
}

pub trait Rule {
    /// The default is no mark, which costs next to nothing to follow.
    type Mark: Copy + Default + PartialEq;

    /// Of a variable that has not been written, and is not promised to be zero.
    fn unwritten(&self) -> Self::Mark {
        Self::Mark::default()
    }

    /// Whether what is read from `variable` may get a mark although it held none.
    fn marks_reads_of(&self, _variable: &Variable) -> bool {
        false
    }

    /// Of a scalar that was read at `offset`, or strayed, and `held` a mark.
    fn read(
        &mut self,
        at: At,
        place: &Place,
        offset: Option<usize>,
        held: Self::Mark,
    ) -> Self::Mark;

    /// Of a result. At least one operand has a mark.
    fn combine(&mut self, at: At, kind: OperationKind, a: Self::Mark, b: Self::Mark) -> Self::Mark;

    /// Of a result that the shader's language does not define.
    fn undefined(&mut self, _at: At, _cause: UndefinedCause) -> Self::Mark {
        Self::Mark::default()
    }

    /// A marked value went into `offset` of a buffer or image.
    fn stored(&mut self, _at: At, _memory: usize, _offset: usize) {}

    /// A marked value decided an address or a branch.
    fn steered(&mut self, _at: At, _effect: Consequence, _mark: Self::Mark) {}
}

/// It follows values from one dispatch into the next.
pub struct Flow<R: Rule> {
    pub rule: R,
    /// A row is empty while no lane has a mark.
    registers: Vec<Vec<R::Mark>>,
    /// The buffers, and then the dispatch's own memories.
    memories: Vec<Sparse<R::Mark>>,
    buffers: usize,
    lanes: usize,
}

/// Passes may see one buffer as f16 and as f32, so its marks are kept for every two bytes.
const BUFFER_GRAIN: usize = 2;

fn grain(variable: &Variable) -> usize {
    if variable.space == Space::Workgroup { variable.grain } else { BUFFER_GRAIN }
}

impl<R: Rule> Flow<R> {
    pub fn new(rule: R, buffers: usize) -> Self {
        Self {
            rule,
            registers: Vec::new(),
            memories: vec![Sparse::default(); buffers],
            buffers,
            lanes: 0,
        }
    }

    /// Gives `mark` to all of a buffer.
    pub fn mark_buffer(&mut self, buffer: usize, mark: R::Mark) {
        self.memories[buffer] = Sparse::filled(mark);
    }

    pub fn mark_in(&self, buffer: usize, offset: usize) -> R::Mark {
        *self.memories[buffer].get(offset / BUFFER_GRAIN)
    }

    #[inline(always)]
    fn mark(&self, register: Register, lane: Lane) -> R::Mark {
        self.registers[register].get(lane).copied().unwrap_or_default()
    }

    #[inline(always)]
    fn is_marked(&self, register: Register) -> bool {
        !self.registers[register].is_empty()
    }

    #[inline(always)]
    fn set(&mut self, register: Register, lane: Lane, mark: R::Mark) {
        let row = &mut self.registers[register];
        if row.is_empty() {
            if mark == R::Mark::default() {
                return;
            }
            row.resize(self.lanes, R::Mark::default());
        }
        row[lane] = mark;
    }

    fn combined(&mut self, at: At, kind: OperationKind, a: R::Mark, b: R::Mark) -> R::Mark {
        let none = R::Mark::default();
        if a == none && b == none { none } else { self.rule.combine(at, kind, a, b) }
    }

    fn compute(&mut self, at: At, operation: Operation, operands: [Register; 4]) -> R::Mark {
        let [a, b, c, d] = operands.map(|register| self.mark(register, at.lane));
        let word = |i: usize| at.state.row(operands[i])[at.lane];
        let none = R::Mark::default();
        let settles = |result| (a == none && word(0) == result) || (b == none && word(1) == result);
        match operation.kind {
            OperationKind::Select => {
                self.combined(at, OperationKind::Select, a, if word(0) != 0 { b } else { c })
            }
            OperationKind::UndefinedIf if word(0) != 0 && b == none => {
                self.rule.undefined(at, UndefinedCause::Arithmetic)
            }
            OperationKind::UndefinedIf => b,
            OperationKind::And if settles(0) => none,
            OperationKind::Or if settles(u32::MAX) => none,
            kind => {
                // Spare operands repeat the first.
                let rest = [c, d].into_iter().filter(|&mark| mark != a);
                let first = self.combined(at, kind, a, b);
                rest.fold(first, |all, mark| self.combined(at, OperationKind::Other, all, mark))
            }
        }
    }

    fn steer(&mut self, first: At, effect: Consequence, register: Register) {
        if self.is_marked(register) {
            for at in first.lanes() {
                let mark = self.mark(register, at.lane);
                if mark != R::Mark::default() {
                    self.rule.steered(at, effect, mark);
                }
            }
        }
    }

    /// Whether any scalar of `place` may have a mark.
    fn may_hold_marks(&self, variable: &Variable, place: &Place) -> bool {
        if variable.space != Space::Private {
            let memory = &self.memories[variable.home];
            return !memory.is_untouched() || memory.fill != R::Mark::default();
        }
        let (first, count) = match place.subscripts.is_empty() {
            true => (variable.home + place.offset as usize / 4, place.parts.len()),
            false => (variable.home, variable.bytes / 4),
        };
        (first..first + count).any(|register| self.is_marked(register))
    }

    fn load(&mut self, first @ At { state, .. }: At, place: &Place, to: Register) {
        let variable = state.variable(place);
        for row in &mut self.registers[to..to + place.parts.len()] {
            row.clear();
        }
        let marks_all = self.rule.marks_reads_of(variable);
        if !marks_all && !state.has_strays(place) && !self.may_hold_marks(variable, place) {
            return;
        }
        let (none, shift) = (R::Mark::default(), grain(variable).ilog2());
        for (to, part) in (to..).zip(&place.parts) {
            for &lane in &state.active {
                let offset = state.offset(place, lane).map(|offset| offset + part.offset as usize);
                let held = match offset {
                    None => none,
                    Some(offset) if variable.space == Space::Private => {
                        self.mark(variable.home + offset / 4, lane)
                    }
                    Some(offset) => {
                        let memory = &self.memories[variable.home];
                        let low = *memory.get(offset >> shift);
                        let last = (offset + usize::from(part.scalar.width) - 1) >> shift;
                        if low == none { *memory.get(last) } else { low }
                    }
                };
                if marks_all || held != none || offset.is_none() {
                    let mark = self.rule.read(At { lane, ..first }, place, offset, held);
                    self.set(to, lane, mark);
                }
            }
        }
    }

    fn store(&mut self, first @ At { state, .. }: At, place: &Place, from: &[Register]) {
        let variable = state.variable(place);
        if !from.iter().any(|&it| self.is_marked(it)) && !self.may_hold_marks(variable, place) {
            return;
        }
        for (part, &from) in place.parts.iter().zip(from) {
            for &lane in &state.active {
                if let Some(offset) = state.offset(place, lane) {
                    let (at, mark) = (At { lane, ..first }, self.mark(from, lane));
                    self.put(at, variable, offset + part.offset as usize, part.scalar.width, mark);
                }
            }
        }
        // A variable that is wholly written goes back to costing nothing.
        if variable.space == Space::Private && place.subscripts.is_empty() {
            let start = variable.home + place.offset as usize / 4;
            for row in &mut self.registers[start..start + from.len()] {
                if row.iter().all(|mark| *mark == R::Mark::default()) {
                    row.clear();
                }
            }
        }
    }

    #[inline(always)]
    fn put(&mut self, at: At, variable: &Variable, offset: usize, width: u8, mark: R::Mark) {
        if variable.space == Space::Private {
            return self.set(variable.home + offset / 4, at.lane, mark);
        }
        let shift = grain(variable).ilog2();
        for cell in offset >> shift..(offset + usize::from(width)) >> shift {
            *self.memories[variable.home].get_mut(cell) = mark;
        }
        if variable.space != Space::Workgroup && mark != R::Mark::default() {
            self.rule.stored(at, variable.home, offset);
        }
    }

    /// Lane by lane, since each sees what the last one left.
    fn update(&mut self, at: At, place: &Place, update: &Update, to: Register) {
        let (variable, start) = (at.state.variable(place), at.state.offset(place, at.lane));
        for (word, &operand) in update.operand.iter().enumerate() {
            let offset = start.map(|start| start + 4 * word);
            let held = offset.map(|it| *self.memories[variable.home].get(it / grain(variable)));
            let old = self.rule.read(at, place, offset, held.unwrap_or_default());
            let mut new = self.mark(operand, at.lane);
            if !update.replaces {
                new = self.combined(at, OperationKind::Other, old, new);
            }
            self.set(to + word, at.lane, old);
            if let Some(offset) = offset {
                self.put(at, variable, offset, 4, new);
            }
        }
    }

    fn declare(&mut self, state: &MachineState, variable: &Variable, is_zeroed: bool) {
        let mark = if is_zeroed { R::Mark::default() } else { self.rule.unwritten() };
        if variable.space != Space::Private {
            self.memories[variable.home] = Sparse::filled(mark);
            return;
        }
        for register in variable.home..variable.home + variable.bytes / 4 {
            self.registers[register].clear();
            if mark != R::Mark::default() {
                for &lane in &state.active {
                    self.set(register, lane, mark);
                }
            }
        }
    }
}

impl<R: Rule> Observer for Flow<R> {
    fn start_dispatch(&mut self, state: &MachineState) {
        self.lanes = state.code.grid.lanes();
        self.registers = vec![Vec::new(); state.code.constants.len()];
        self.memories.truncate(self.buffers);
        self.memories.resize(state.memory_count(), Sparse::default());
    }

    fn step(&mut self, state: &MachineState, &Instruction { site, ref action }: &Instruction) {
        let first = At { state, site, action, lane: state.active[0] };
        if let Some((_, place)) = action.access() {
            for subscript in &place.subscripts {
                self.steer(first, Consequence::Address, subscript.index);
            }
        }
        match *action {
            Opcode::Compute { operation, to, operands: operands @ [a, b, c, d] } => {
                self.registers[to].clear();
                let may_be_marked = self.is_marked(a)
                    || self.is_marked(b)
                    || self.is_marked(c)
                    || self.is_marked(d)
                    || (operation.kind == OperationKind::UndefinedIf
                        && state.unanimous(a) != Some(false));
                if may_be_marked {
                    for at in first.lanes() {
                        let mark = self.compute(at, operation, operands);
                        self.set(to, at.lane, mark);
                    }
                }
            }
            Opcode::Load { ref place, to } => self.load(first, place, to),
            Opcode::Store { ref place, ref from } => self.store(first, place, from),
            Opcode::Atomic { ref place, ref update, to } => {
                for at in first.lanes() {
                    self.update(at, place, update, to);
                }
            }
            Opcode::Declare { variable, is_zeroed } => {
                self.declare(state, &state.code.variables[variable], is_zeroed);
            }
            Opcode::Shuffle { value, source, to } => {
                self.steer(first, Consequence::Address, source);
                self.registers[to].clear();
                for at in first.lanes() {
                    let mark = match state.shuffled_from(source, at.lane) {
                        Some(from) => self.mark(value, from),
                        None => self.rule.undefined(at, UndefinedCause::IdleLane),
                    };
                    self.set(to, at.lane, mark);
                }
            }
            Opcode::Fold { extent, value, to, .. } => {
                for subgroup in state.code.grid.subgroups(&state.active) {
                    let marks: Vec<_> =
                        subgroup.iter().map(|&lane| self.mark(value, lane)).collect();
                    let at = At { lane: subgroup[0], ..first };
                    let folded = fold(extent, R::Mark::default(), &marks, |a, b| {
                        self.combined(at, OperationKind::Other, a, b)
                    });
                    for (&lane, mark) in subgroup.iter().zip(folded) {
                        self.set(to, lane, mark);
                    }
                }
            }
            Opcode::If { condition, .. } => self.steer(first, Consequence::Branch, condition),
            _ => {}
        }
    }
}
