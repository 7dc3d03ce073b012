//! Runs one workgroup at a time, with all its invocations in lockstep. It checks nothing: it shows
//! each instruction to its observers.

use naga::CollectiveOperation;

use super::code::{
    Event, FlatCode, Instruction, LANE, LOCAL_ID, Lane, Opcode, Place, Register, Site, Space,
    Subscript, Update, Variable, WORKGROUP_ID, fill_label,
};
use super::operation::{decode, encode};

/// The offset of an access that has an index out of range.
const STRAY: u32 = u32::MAX;
/// What an instruction costs besides its lanes, in lanes.
const OVERHEAD: u64 = 32;

pub trait Observer {
    fn start_dispatch(&mut self, _state: &MachineState) {}
    fn start_workgroup(&mut self, _state: &MachineState) {}
    /// After an instruction has run, or before the body of one that has a body.
    fn step(&mut self, state: &MachineState, instruction: &Instruction);
    fn end_workgroup(&mut self, _state: &MachineState) {}
}

/// What observers see.
pub struct MachineState<'a> {
    pub code: &'a FlatCode,
    pub workgroup: usize,
    /// The lanes that run the instruction, in order. There is at least one.
    pub active: Vec<Lane>,
    /// A measure of the work done in this dispatch, which rises with every instruction.
    pub clock: u64,
    lanes: usize,
    registers: Vec<u32>,
    memories: Memories<'a>,
    /// For each lane, of the last access with subscripts.
    offsets: Vec<u32>,
    has_strays: bool,
}

struct Memories<'a> {
    buffers: &'a mut [Vec<u8>],
    own: Vec<Vec<u8>>,
}

pub struct Machine<'a, 'o> {
    pub state: MachineState<'a>,
    observers: &'a mut [&'o mut dyn Observer],
    /// The lanes that wait at the end of each scope.
    parked: Vec<Vec<Lane>>,
    /// Of all the loops of each lane.
    turns: Vec<u32>,
    max_turns: u32,
}

/// An invocation used up its turns.
#[derive(Clone, Copy, Debug)]
pub struct EndlessLoop {
    /// Of the loops that it was in, the one that had gone on longest.
    pub event: Event,
    turns: u32,
}

impl<'a, 'o> Machine<'a, 'o> {
    pub fn new(
        code: &'a FlatCode,
        buffers: &'a mut [Vec<u8>],
        observers: &'a mut [&'o mut dyn Observer],
        max_turns: u32,
    ) -> Self {
        let lanes = code.grid.lanes();
        let mut state = MachineState {
            code,
            workgroup: 0,
            active: Vec::new(),
            clock: 0,
            lanes,
            registers: vec![0; code.constants.len() * lanes],
            memories: Memories { buffers, own: code.own_memories.clone() },
            offsets: vec![0; lanes],
            has_strays: false,
        };
        for (register, constant) in code.constants.iter().enumerate() {
            if let Some(word) = constant {
                state.row_mut(register).fill(*word);
            }
        }
        for lane in 0..lanes {
            state.row_mut(LANE)[lane] = lane as u32;
            let local = code.grid.invocation(0, lane).local;
            for (register, id) in LOCAL_ID.into_iter().zip(local) {
                state.row_mut(register)[lane] = id as u32;
            }
        }
        for observer in observers.iter_mut() {
            observer.start_dispatch(&state);
        }
        let parked = vec![Vec::new(); code.scopes];
        Self { state, observers, parked, turns: vec![0; lanes], max_turns }
    }

    /// After an error the machine is of no more use.
    pub fn run(&mut self, workgroup: usize) -> Result<(), EndlessLoop> {
        let code = self.state.code;
        let id = code.grid.invocation(workgroup, 0).workgroup;
        for (register, id) in WORKGROUP_ID.into_iter().zip(id) {
            self.state.row_mut(register).fill(id as u32);
        }
        self.state.workgroup = workgroup;
        self.state.active = (0..self.state.lanes).collect();
        self.turns.fill(0);
        for observer in self.observers.iter_mut() {
            observer.start_workgroup(&self.state);
        }
        self.block(&code.body)?;
        for observer in self.observers.iter_mut() {
            observer.end_workgroup(&self.state);
        }
        Ok(())
    }

    fn block(&mut self, block: &[Instruction]) -> Result<(), EndlessLoop> {
        for instruction in block {
            if self.state.active.is_empty() {
                break;
            }
            self.state.execute(&instruction.action);
            for observer in self.observers.iter_mut() {
                observer.step(&self.state, instruction);
            }
            match &instruction.action {
                Opcode::If { condition, accept, reject } => {
                    self.branch(*condition, accept, reject)?
                }
                Opcode::Scope { scope, body } => {
                    self.block(body)?;
                    join(&mut self.state.active, &mut self.parked[*scope]);
                }
                Opcode::Leave { scope } => self.parked[*scope].append(&mut self.state.active),
                Opcode::Repeat { body } => self.repeat(instruction.site, body)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn branch(
        &mut self,
        condition: Register,
        accept: &[Instruction],
        reject: &[Instruction],
    ) -> Result<(), EndlessLoop> {
        if let Some(is_taken) = self.state.unanimous(condition) {
            return self.block(if is_taken { accept } else { reject });
        }
        let row = self.state.row(condition);
        let (taken, others) = self.state.active.iter().partition(|&&lane| row[lane] != 0);
        self.state.active = taken;
        self.block(accept)?;
        let mut taken = std::mem::replace(&mut self.state.active, others);
        self.block(reject)?;
        join(&mut self.state.active, &mut taken);
        Ok(())
    }

    fn repeat(&mut self, site: Site, body: &[Instruction]) -> Result<(), EndlessLoop> {
        let mut turns = 0;
        while !self.state.active.is_empty() {
            turns += 1;
            for &lane in &self.state.active {
                self.turns[lane] += 1;
                if self.turns[lane] > self.max_turns {
                    return Err(EndlessLoop { event: self.state.event(site, lane), turns });
                }
            }
            self.block(body).map_err(|inner| match inner.turns < turns {
                true => EndlessLoop { event: Event { site, ..inner.event }, turns },
                false => inner,
            })?;
        }
        Ok(())
    }
}

fn join(active: &mut Vec<Lane>, others: &mut Vec<Lane>) {
    if !others.is_empty() {
        active.append(others);
        active.sort();
    }
}

impl MachineState<'_> {
    #[inline(always)]
    pub fn row(&self, register: Register) -> &[u32] {
        &self.registers[register * self.lanes..][..self.lanes]
    }

    pub fn variable(&self, place: &Place) -> &Variable {
        &self.code.variables[place.variable]
    }

    pub fn memory(&self, number: usize) -> &[u8] {
        let Memories { buffers, own } = &self.memories;
        buffers.get(number).unwrap_or_else(|| &own[number - buffers.len()])
    }

    pub fn memory_count(&self) -> usize {
        self.memories.buffers.len() + self.memories.own.len()
    }

    /// In bytes, of the access that has just run. `None` if it strayed.
    #[inline(always)]
    pub fn offset(&self, place: &Place, lane: Lane) -> Option<usize> {
        let offset = if place.subscripts.is_empty() { place.offset } else { self.offsets[lane] };
        if offset == STRAY { None } else { Some(offset as usize) }
    }

    /// Whether the access that has just run strayed in any lane.
    pub fn has_strays(&self, place: &Place) -> bool {
        self.has_strays && !place.subscripts.is_empty()
    }

    pub fn indices(&self, place: &Place, lane: Lane) -> impl Iterator<Item = i32> {
        place.subscripts.iter().map(move |subscript| self.row(subscript.index)[lane].cast_signed())
    }

    /// Such as `tile[3][5]`.
    pub fn label(&self, place: &Place, lane: Lane) -> String {
        fill_label(&place.label, self.indices(place, lane))
    }

    pub fn event(&self, site: Site, lane: Lane) -> Event {
        let invocation = self.code.grid.invocation(self.workgroup, lane);
        Event { pass: self.code.pass, site, invocation }
    }

    pub fn is_active(&self, lane: Lane) -> bool {
        self.active.len() == self.lanes || self.active.binary_search(&lane).is_ok()
    }

    /// The condition, if it is the same in all the active lanes.
    pub fn unanimous(&self, condition: Register) -> Option<bool> {
        let row = self.row(condition);
        let first = row[self.active[0]];
        self.active.iter().all(|&lane| row[lane] == first).then_some(first != 0)
    }

    /// The lane from which a shuffle gives `lane` its value, if that one takes part.
    pub fn shuffled_from(&self, source: Register, lane: Lane) -> Option<Lane> {
        let (source, size) = (self.row(source)[lane] as usize, self.code.grid.subgroup_size);
        let from = lane / size * size + source;
        (source < size && from < self.lanes && self.is_active(from)).then_some(from)
    }

    fn row_mut(&mut self, register: Register) -> &mut [u32] {
        &mut self.registers[register * self.lanes..][..self.lanes]
    }

    /// From the first active lane to the last. Results are also made for the idle lanes between
    /// them, which never look at them.
    fn span(&self) -> std::ops::Range<Lane> {
        self.active[0]..self.active[self.active.len() - 1] + 1
    }

    fn execute(&mut self, action: &Opcode) {
        let (span, lanes) = (self.span(), self.lanes);
        self.clock += OVERHEAD + span.len() as u64;
        match *action {
            Opcode::Compute { operation, to, operands: [a, b, c, d] } => {
                let (below, above) = self.registers.split_at_mut(to * lanes);
                let row = |register: Register| &below[register * lanes + span.start..];
                (operation.run)(&mut above[span.clone()], [row(a), row(b), row(c), row(d)]);
            }
            Opcode::Load { ref place, to } => self.load(place, to),
            Opcode::Store { ref place, ref from } => self.store(place, from),
            Opcode::Atomic { ref place, ref update, to } => self.update(place, update, to),
            Opcode::Declare { variable, .. } => match self.code.variables[variable] {
                Variable { space: Space::Private, home, bytes, .. } => {
                    self.registers[home * lanes..][..bytes / 4 * lanes].fill(0);
                }
                Variable { home, .. } => self.memories.get_mut(home).fill(0),
            },
            Opcode::Shuffle { value, source, to } => {
                for &lane in &self.active {
                    let from = self.shuffled_from(source, lane);
                    self.registers[to * lanes + lane] =
                        from.map_or(0, |from| self.row(value)[from]);
                }
            }
            Opcode::Fold { operation, identity, extent, value, to } => {
                let grid = self.code.grid;
                for subgroup in grid.subgroups(&self.active) {
                    let words: Vec<_> =
                        subgroup.iter().map(|&lane| self.row(value)[lane]).collect();
                    let combine = |a, b| operation.of_one(&[a, b]);
                    for (lane, word) in subgroup.iter().zip(fold(extent, identity, &words, combine))
                    {
                        self.registers[to * lanes + lane] = word;
                    }
                }
            }
            _ => {}
        }
    }

    /// Works out each lane's offset.
    fn locate(&mut self, place: &Place) {
        self.has_strays = false;
        let span = self.span();
        self.offsets[span].fill(place.offset);
        for &Subscript { index, stride, length } in &place.subscripts {
            let indices = &self.registers[index * self.lanes..][..self.lanes];
            for &lane in &self.active {
                let offset = &mut self.offsets[lane];
                if indices[lane] < length && *offset != STRAY {
                    *offset += indices[lane] * stride;
                } else {
                    *offset = STRAY;
                    self.has_strays = true;
                }
            }
        }
    }

    /// A stray lane reads zero.
    fn load(&mut self, place: &Place, to: Register) {
        let (Variable { space, home, .. }, lanes) =
            (&self.code.variables[place.variable], self.lanes);
        if *space == Space::Private && place.subscripts.is_empty() {
            let first = (home + place.offset as usize / 4) * lanes;
            return self
                .registers
                .copy_within(first..first + place.parts.len() * lanes, to * lanes);
        }
        self.locate(place);
        let (below, above) = self.registers.split_at_mut(to * lanes);
        let memory = (*space != Space::Private).then(|| &*self.memories.get_mut(*home));
        for (part, row) in place.parts.iter().zip(above.chunks_mut(lanes)) {
            for &lane in &self.active {
                let at = self.offsets[lane].wrapping_add(part.offset) as usize;
                row[lane] = match memory {
                    _ if self.offsets[lane] == STRAY => 0,
                    Some(memory) => decode(&memory[at..], part.scalar.width),
                    None => below[(home + at / 4) * lanes + lane],
                };
            }
        }
    }

    /// A stray lane writes nothing.
    fn store(&mut self, place: &Place, from: &[Register]) {
        let (Variable { space, home, .. }, lanes) =
            (&self.code.variables[place.variable], self.lanes);
        let span = self.span();
        if *space == Space::Private
            && place.subscripts.is_empty()
            && span.len() == self.active.len()
        {
            for (to, from) in (home + place.offset as usize / 4..).zip(from) {
                let words = from * lanes + span.start..from * lanes + span.end;
                self.registers.copy_within(words, to * lanes + span.start);
            }
            return;
        }
        self.locate(place);
        let mut memory = (*space != Space::Private).then(|| self.memories.get_mut(*home));
        for (part, from) in place.parts.iter().zip(from) {
            for &lane in &self.active {
                let at = self.offsets[lane].wrapping_add(part.offset) as usize;
                let word = self.registers[from * lanes + lane];
                match &mut memory {
                    _ if self.offsets[lane] == STRAY => {}
                    Some(memory) => encode(word, &mut memory[at..], part.scalar.width),
                    None => self.registers[(home + at / 4) * lanes + lane] = word,
                }
            }
        }
    }

    fn update(&mut self, place: &Place, update: &Update, to: Register) {
        self.locate(place);
        let (lanes, width) = (self.lanes, place.bytes());
        let memory = self.memories.get_mut(self.code.variables[place.variable].home);
        for &lane in &self.active {
            let [operand, expected] = [&update.operand, &update.expected].map(|registers| {
                let words = registers.iter().rev().map(|it| self.registers[it * lanes + lane]);
                words.fold(0, |high: u64, low| high << 32 | u64::from(low))
            });
            let mut old = 0;
            if self.offsets[lane] != STRAY {
                let bytes = &mut memory[self.offsets[lane] as usize..][..width];
                old = bytes.iter().rev().fold(0, |high: u64, &low| high << 8 | u64::from(low));
                if update.expected.is_empty() || old == expected {
                    bytes.copy_from_slice(&(update.combine)(old, operand).to_le_bytes()[..width]);
                }
            }
            for word in 0..place.parts.len() {
                self.registers[(to + word) * lanes + lane] = (old >> (32 * word)) as u32;
            }
        }
    }
}

impl Memories<'_> {
    fn get_mut(&mut self, number: usize) -> &mut [u8] {
        match number.checked_sub(self.buffers.len()) {
            Some(own) => &mut self.own[own],
            None => &mut self.buffers[number],
        }
    }
}

/// What each lane of a subgroup gets from a reduction or scan of `values`.
pub(super) fn fold<T: Copy>(
    extent: CollectiveOperation,
    identity: T,
    values: &[T],
    mut combine: impl FnMut(T, T) -> T,
) -> Vec<T> {
    let mut running = vec![identity];
    for &value in values {
        running.push(combine(running[running.len() - 1], value));
    }
    match extent {
        CollectiveOperation::Reduce => vec![running[values.len()]; values.len()],
        CollectiveOperation::InclusiveScan => running[1..].to_vec(),
        CollectiveOperation::ExclusiveScan => running[..values.len()].to_vec(),
    }
}
