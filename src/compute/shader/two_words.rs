//! The integer operations of SPIR-V whose result has two words, such as `umulExtended`, with which
//! engines divide. naga has none of them, so each is spelled out in operations on one word.

use spirv::Op;

use super::spir_v::{Instruction, SpirV, instruction};

const OPS: [Op; 4] = [Op::UMulExtended, Op::SMulExtended, Op::IAddCarry, Op::ISubBorrow];

/// Writes code in which every value is of one type: a word, or a vector of words.
struct Speller<'a> {
    module: &'a mut SpirV,
    ty: u32,
    code: Vec<Instruction>,
}

impl SpirV {
    pub(super) fn spell_out_two_word_results(&mut self) {
        while let Some(at) = self.instructions.iter().rposition(|it| OPS.contains(&it.op)) {
            let Instruction { op, ref words } = self.instructions[at];
            let [pair, result, a, b] = words[..].try_into().expect("it has two operands");
            let ty = self.all(Op::TypeStruct).find(|it| it[0] == pair).expect("it gives a pair")[1];
            let length = self.instructions.len();
            let mut speller = Speller { module: self, ty, code: Vec::new() };
            let [low, high] = match op {
                Op::UMulExtended => speller.product(a, b),
                Op::SMulExtended => speller.signed_product(a, b),
                Op::IAddCarry => speller.sum(a, b),
                _ => speller.difference(a, b),
            };
            let mut code = speller.code;
            code.push(instruction(Op::CompositeConstruct, [pair, result, low, high]));
            // The new constants lie before it.
            let at = at + self.instructions.len() - length;
            self.instructions.splice(at..=at, code);
        }
    }
}

impl Speller<'_> {
    /// Long multiplication, in halves of 16 bits.
    fn product(&mut self, a: u32, b: u32) -> [u32; 2] {
        let ([a_low, a_high], [b_low, b_high]) = (self.halves(a), self.halves(b));
        let lowest = self.op(Op::IMul, a_low, b_low);
        let [_, carry] = self.halves(lowest);
        let first = self.multiply_add(a_high, b_low, carry);
        let [first_low, first_high] = self.halves(first);
        let second = self.multiply_add(a_low, b_high, first_low);
        let [_, second_high] = self.halves(second);
        let high = self.multiply_add(a_high, b_high, first_high);
        [self.op(Op::IMul, a, b), self.op(Op::IAdd, high, second_high)]
    }

    /// A negative factor, read as unsigned, adds the other factor to the high word.
    fn signed_product(&mut self, a: u32, b: u32) -> [u32; 2] {
        let [low, mut high] = self.product(a, b);
        for (factor, other) in [(a, b), (b, a)] {
            let is_negative = self.bits(factor, 31, 1);
            let excess = self.op(Op::IMul, is_negative, other);
            high = self.op(Op::ISub, high, excess);
        }
        [low, high]
    }

    fn sum(&mut self, a: u32, b: u32) -> [u32; 2] {
        // Half of the sum cannot overflow, and its top bit is the carry.
        let (both, either) = (self.op(Op::BitwiseAnd, a, b), self.op(Op::BitwiseXor, a, b));
        let half_of_either = self.bits(either, 1, 31);
        let half = self.op(Op::IAdd, both, half_of_either);
        [self.op(Op::IAdd, a, b), self.bits(half, 31, 1)]
    }

    /// A subtraction borrows when adding `b` back carries.
    fn difference(&mut self, a: u32, b: u32) -> [u32; 2] {
        let difference = self.op(Op::ISub, a, b);
        [difference, self.sum(difference, b)[1]]
    }

    fn multiply_add(&mut self, a: u32, b: u32, c: u32) -> u32 {
        let product = self.op(Op::IMul, a, b);
        self.op(Op::IAdd, product, c)
    }

    fn halves(&mut self, value: u32) -> [u32; 2] {
        [0, 16].map(|lowest| self.bits(value, lowest, 16))
    }

    fn bits(&mut self, value: u32, lowest: u32, count: u32) -> u32 {
        let [places, mask] = [lowest, (1 << count) - 1].map(|number| self.constant(number));
        let shifted = self.op(Op::ShiftRightLogical, value, places);
        self.op(Op::BitwiseAnd, shifted, mask)
    }

    fn op(&mut self, op: Op, a: u32, b: u32) -> u32 {
        let [result] = self.module.new_ids();
        self.code.push(instruction(op, [self.ty, result, a, b]));
        result
    }

    fn constant(&mut self, number: u32) -> u32 {
        let [scalar, vector] = self.module.new_ids();
        let lanes = self.module.all(Op::TypeVector).find(|it| it[0] == self.ty);
        let lanes = lanes.map(|it| (it[1], it[2] as usize));
        let word = lanes.map_or(self.ty, |(word, _)| word);
        self.module
            .insert_before(Op::Function, [instruction(Op::Constant, [word, scalar, number])]);
        let Some((_, count)) = lanes else { return scalar };
        let words = [vec![self.ty, vector], vec![scalar; count]].concat();
        self.module.insert_before(Op::Function, [Instruction { op: Op::ConstantComposite, words }]);
        vector
    }
}
