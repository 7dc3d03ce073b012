//! Cuts code down to what decides where it writes one buffer. The loops of a sum go, so finding
//! the writer of every output costs about as much as storing them.

use super::code::{FlatCode, Instruction, Opcode, Place, Space, Variable};

/// What is known to matter so far.
struct Needs<'a> {
    buffer: usize,
    variables: &'a [Variable],
    registers: Vec<bool>,
    contents: Vec<bool>,
    scopes: Vec<bool>,
    has_grown: bool,
}

impl FlatCode {
    /// It then writes the same places of `buffer`, but no longer the same values.
    pub fn keep_only_addresses_of(&mut self, buffer: usize) {
        let mut needs = Needs {
            buffer,
            variables: &self.variables,
            registers: vec![false; self.constants.len()],
            contents: vec![false; self.variables.len()],
            scopes: vec![false; self.scopes],
            has_grown: true,
        };
        while std::mem::take(&mut needs.has_grown) {
            needs.block(&self.body);
        }
        needs.prune(&mut self.body);
    }
}

fn need(flag: &mut bool, has_grown: &mut bool) {
    *has_grown |= !std::mem::replace(flag, true);
}

impl Needs<'_> {
    fn prune(&mut self, block: &mut Vec<Instruction>) {
        block.retain(|instruction| self.instruction(&instruction.action));
        for instruction in block {
            match &mut instruction.action {
                Opcode::If { accept, reject, .. } => {
                    self.prune(accept);
                    self.prune(reject);
                }
                Opcode::Scope { body, .. } | Opcode::Repeat { body } => self.prune(body),
                _ => {}
            }
        }
    }

    /// Whether any of it is needed.
    fn block(&mut self, block: &[Instruction]) -> bool {
        block
            .iter()
            .rev()
            .fold(false, |any, instruction| self.instruction(&instruction.action) | any)
    }

    /// Whether it is needed. If so, what it depends on becomes needed.
    fn instruction(&mut self, action: &Opcode) -> bool {
        let (is_needed, operands) = match action {
            Opcode::Compute { to, operands, .. } => (self.registers[*to], operands.to_vec()),
            Opcode::Shuffle { value, source, to } => (self.registers[*to], vec![*value, *source]),
            Opcode::Fold { value, to, .. } => (self.registers[*to], vec![*value]),
            Opcode::Load { place, to } => (
                self.read(place, self.registers[*to..to + place.parts.len()].contains(&true)),
                Vec::new(),
            ),
            Opcode::Store { place, from } if self.contents[place.variable] => (true, from.clone()),
            Opcode::Atomic { place, update, to }
                if self.registers[*to..to + place.parts.len()].contains(&true)
                    || self.contents[place.variable] =>
            {
                (self.read(place, true), [&update.operand[..], &update.expected[..]].concat())
            }
            Opcode::Store { place, .. } | Opcode::Atomic { place, .. } => {
                let variable = &self.variables[place.variable];
                (variable.space != Space::Private && variable.home == self.buffer, Vec::new())
            }
            Opcode::Declare { variable, .. } => (self.contents[*variable], Vec::new()),
            Opcode::If { condition, accept, reject } => {
                (self.block(accept) | self.block(reject), vec![*condition])
            }
            Opcode::Scope { scope, body } => {
                let is_needed = self.block(body);
                if is_needed {
                    need(&mut self.scopes[*scope], &mut self.has_grown);
                }
                (is_needed, Vec::new())
            }
            Opcode::Leave { scope } => (self.scopes[*scope], Vec::new()),
            Opcode::Repeat { body } => (self.block(body), Vec::new()),
            // Lockstep needs no barriers.
            Opcode::Barrier { .. } | Opcode::Name { .. } | Opcode::Print { .. } => {
                (false, Vec::new())
            }
        };
        if is_needed {
            let subscripts = action.access().into_iter().flat_map(|(_, place)| &place.subscripts);
            for register in subscripts.map(|subscript| subscript.index).chain(operands) {
                need(&mut self.registers[register], &mut self.has_grown);
            }
        }
        is_needed
    }

    fn read(&mut self, place: &Place, is_needed: bool) -> bool {
        if is_needed {
            need(&mut self.contents[place.variable], &mut self.has_grown);
        }
        is_needed
    }
}
