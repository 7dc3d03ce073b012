//! Subgroup operations and cooperative matrices, which are all made of shuffles and folds.

use naga::BinaryOperator::{Add, Divide, ExclusiveOr, Modulo, Multiply, Subtract};
use naga::{
    CollectiveOperation, CooperativeData, Direction, Expression, GatherMode, Handle, Scalar,
    ScalarKind, SubgroupOperation, TypeInner,
};

use super::pointer::Pointer;
use super::{Compiler, InlinedCall, Result, unsupported};
use crate::debug::simulator::code::{LANE, Opcode, Register, Subscript};
use crate::debug::simulator::operation::{AND, OR, Operation, OperationKind, Word, operation};

impl<'a> Compiler<'a> {
    fn lane_in_subgroup(&mut self) -> Register {
        self.with_count(LANE, Modulo, self.code.grid.subgroup_size)
    }

    fn shuffle(&mut self, value: Register, source: Register) -> Register {
        let to = self.registers(1);
        self.push(Opcode::Shuffle { value, source, to });
        to
    }

    pub(super) fn fold(
        &mut self,
        operation: SubgroupOperation,
        extent: CollectiveOperation,
        scalar: Scalar,
        value: Register,
    ) -> Register {
        use SubgroupOperation as S;
        let [one, least, most] = match scalar.kind {
            ScalarKind::Float => [1.0, f32::NEG_INFINITY, f32::INFINITY].map(Word::word),
            ScalarKind::Sint => [1, i32::MIN, i32::MAX].map(Word::word),
            _ => [1, 0, u32::MAX],
        };
        let (operation, identity) = match operation {
            S::All | S::And => (AND, u32::MAX),
            S::Any | S::Or => (OR, 0),
            S::Xor => (Operation::binary(ExclusiveOr, scalar), 0),
            S::Add => (Operation::binary(Add, scalar), 0),
            S::Mul => (Operation::binary(Multiply, scalar), one),
            S::Min => (Operation::min(scalar), most),
            S::Max => (Operation::max(scalar), least),
        };
        let to = self.registers(1);
        self.push(Opcode::Fold { operation, identity, extent, value, to });
        self.rounded(scalar, vec![to])[0]
    }

    pub(super) fn ballot(&mut self, predicate: Option<Register>) -> Vec<Register> {
        let (lane, predicate) =
            (self.lane_in_subgroup(), predicate.unwrap_or(self.constant(u32::MAX)));
        let bit =
            operation!(|votes: bool, lane: u32, word: u32| u32::from(votes && lane / 32 == word)
                << (lane % 32));
        let words = (0..4).map(|word| {
            let word = self.constant(word);
            let bit = self.compute(bit, &[predicate, lane, word]);
            self.fold(SubgroupOperation::Or, CollectiveOperation::Reduce, Scalar::U32, bit)
        });
        words.collect()
    }

    pub(super) fn gather(
        &mut self,
        frame: &mut InlinedCall<'a>,
        mode: GatherMode,
        argument: Handle<Expression>,
    ) -> Result<Vec<Register>> {
        let lane = self.lane_in_subgroup();
        let mut from_lane = |this: &mut Self, operation, operand| -> Result<Register> {
            let operand = this.data(frame, operand)?[0];
            Ok(this.compute(operation, &[lane, operand]))
        };
        let binary = |operator| Operation::binary(operator, Scalar::U32);
        let source = match mode {
            GatherMode::BroadcastFirst => {
                self.fold(SubgroupOperation::Min, CollectiveOperation::Reduce, Scalar::U32, lane)
            }
            GatherMode::Broadcast(source) | GatherMode::Shuffle(source) => {
                from_lane(self, operation!(|_lane: u32, source: u32| source), source)?
            }
            GatherMode::ShuffleDown(delta) => from_lane(self, binary(Add), delta)?,
            GatherMode::ShuffleUp(delta) => from_lane(self, binary(Subtract), delta)?,
            GatherMode::ShuffleXor(mask) => from_lane(self, binary(ExclusiveOr), mask)?,
            GatherMode::QuadBroadcast(corner) => from_lane(
                self,
                operation!(|lane: u32, corner: u32| lane & !3 | corner & 3),
                corner,
            )?,
            GatherMode::QuadSwap(Direction::X) => self.with_count(lane, ExclusiveOr, 1),
            GatherMode::QuadSwap(Direction::Y) => self.with_count(lane, ExclusiveOr, 2),
            GatherMode::QuadSwap(Direction::Diagonal) => self.with_count(lane, ExclusiveOr, 3),
        };
        Ok(self
            .data(frame, argument)?
            .into_iter()
            .map(|value| self.shuffle(value, source))
            .collect())
    }

    /// The side of the square matrix `handle`, and its scalar.
    fn matrix_type(
        &self,
        frame: &InlinedCall<'a>,
        handle: Handle<Expression>,
    ) -> Result<(usize, Scalar)> {
        match *self.type_of(frame, handle) {
            TypeInner::CooperativeMatrix { columns, rows, scalar, .. }
                if columns == rows && self.code.grid.subgroup_size <= (rows as usize).pow(2) =>
            {
                Ok((rows as usize, scalar))
            }
            _ => unsupported("cooperative matrices of this shape"),
        }
    }

    /// The row and column of each element that a lane holds. They are dealt out row by row.
    fn matrix_share(&mut self, side: usize) -> Vec<[Register; 2]> {
        let lane = self.lane_in_subgroup();
        let firsts = (0..side * side).step_by(self.code.grid.subgroup_size);
        let elements = firsts.map(|first| {
            let element = self.with_count(lane, Add, first);
            [Divide, Modulo].map(|operator| self.with_count(element, operator, side))
        });
        elements.collect()
    }

    /// To each scalar of a lane's share of the matrix `handle`, as it lies at `data`.
    fn matrix_pointers(
        &mut self,
        frame: &mut InlinedCall<'a>,
        handle: Handle<Expression>,
        data: &CooperativeData,
    ) -> Result<(Vec<Pointer>, TypeInner)> {
        let (side, scalar) = self.matrix_type(frame, handle)?;
        let ((mut array, _), pitch) =
            (self.pointer(frame, data.pointer)?, self.data(frame, data.stride)?[0]);
        let Some(Subscript { index, stride, length }) = array.subscripts.pop() else {
            return unsupported("a cooperative matrix outside an array");
        };
        // The array's elements may be vectors, and the pitch counts those.
        let width = u32::from(scalar.width);
        let scalars = stride / width;
        let mut pointers = Vec::new();
        for [row, column] in self.matrix_share(side) {
            let (line, along) = if data.row_major { (row, column) } else { (column, row) };
            let element =
                operation!(|first: u32, line: u32, pitch: u32| first
                    .wrapping_add(line.wrapping_mul(pitch)));
            let element = self.compute(element, &[index, line, pitch]);
            let start = self.with_count(element, Multiply, scalars as usize);
            let index = self.binary(Scalar::U32, start, Add, along);
            let pointer = pointers.push_mut(array.clone());
            pointer.subscripts.push(Subscript { index, stride: width, length: length * scalars });
        }
        Ok((pointers, TypeInner::Scalar(scalar)))
    }

    pub(super) fn load_matrix(
        &mut self,
        frame: &mut InlinedCall<'a>,
        handle: Handle<Expression>,
        data: &CooperativeData,
    ) -> Result<Vec<Register>> {
        let (pointers, ty) = self.matrix_pointers(frame, handle, data)?;
        pointers.iter().map(|pointer| Ok(self.load(pointer, &ty)?[0])).collect()
    }

    pub(super) fn store_matrix(
        &mut self,
        frame: &mut InlinedCall<'a>,
        handle: Handle<Expression>,
        data: &CooperativeData,
    ) -> Result<()> {
        let (pointers, ty) = self.matrix_pointers(frame, handle, data)?;
        let values = self.data(frame, handle)?;
        pointers
            .iter()
            .zip(values)
            .try_for_each(|(pointer, value)| self.store(pointer, &ty, vec![value]))
    }

    pub(super) fn multiply_matrices(
        &mut self,
        frame: &mut InlinedCall<'a>,
        [a, b, c]: [Handle<Expression>; 3],
    ) -> Result<Vec<Register>> {
        let ((side, scalar), lanes) = (self.matrix_type(frame, c)?, self.code.grid.subgroup_size);
        let (a, b, mut sums) = (self.data(frame, a)?, self.data(frame, b)?, self.data(frame, c)?);
        let holder = operation!(|row_start: u32, column: u32, lanes: u32| row_start
            .wrapping_add(column)
            % lanes);
        let lane_count = self.count(lanes);
        // Which lane holds an element differs from lane to lane, but its register does not.
        for (i, [row, column]) in self.matrix_share(side).into_iter().enumerate() {
            let (first_row, first_column) = (i * lanes / side, i * lanes % side);
            let row_start = self.with_count(row, Multiply, side);
            for k in 0..side {
                let [k_as_column, k_row_start] = [k, k * side].map(|count| self.count(count));
                let from_a = self.compute(holder, &[row_start, k_as_column, lane_count]);
                let from_b = self.compute(holder, &[k_row_start, column, lane_count]);
                let left = self.shuffle(a[(first_row * side + k) / lanes], from_a);
                let right = self.shuffle(b[(k * side + first_column) / lanes], from_b);
                let product = self.binary(Scalar::F32, left, Multiply, right);
                sums[i] = self.binary(Scalar::F32, sums[i], Add, product);
            }
        }
        Ok(self.rounded(scalar, sums))
    }
}
