//! Expressions, one scalar at a time.

use naga::{
    BinaryOperator, Expression, Handle, Literal, RelationalFunction, Scalar, ScalarKind, TypeInner,
    UnaryOperator,
};

use super::pointer::{Pointer, supported};
use super::{Compiler, InlinedCall, Lowered, Result, unsupported};
use crate::debug::simulator::code::{Opcode, Register};
use crate::debug::simulator::operation::{
    AND, NOT, OR, Operation, OperationKind, ROUND_TO_F16, SELECT, UNDEFINED_IF, Word, operation,
};

impl<'a> Compiler<'a> {
    /// Constants, arguments and variables are never emitted, so they are worked out when first used.
    pub(super) fn value(
        &mut self,
        frame: &mut InlinedCall<'a>,
        handle: Handle<Expression>,
    ) -> Result<Lowered> {
        match &frame.values[handle.index()] {
            Some(value) => Ok(value.clone()),
            None => self.evaluate(frame, handle),
        }
    }

    pub(super) fn data(
        &mut self,
        frame: &mut InlinedCall<'a>,
        handle: Handle<Expression>,
    ) -> Result<Vec<Register>> {
        match self.value(frame, handle)? {
            Lowered::Data(registers) => Ok(registers),
            _ => unsupported("a pointer or image that is used as a value"),
        }
    }

    /// With the type that it points to.
    pub(super) fn pointer(
        &mut self,
        frame: &mut InlinedCall<'a>,
        handle: Handle<Expression>,
    ) -> Result<(Pointer, TypeInner)> {
        match self.value(frame, handle)? {
            Lowered::Pointer(pointer) => Ok((pointer, self.pointee(self.type_of(frame, handle)))),
            _ => unsupported("a pointer that is worked out as the shader runs"),
        }
    }

    pub(super) fn scalar_of(
        &self,
        frame: &InlinedCall<'a>,
        handle: Handle<Expression>,
    ) -> Result<Scalar> {
        let scalar = self.type_of(frame, handle).scalar();
        scalar.map_or_else(|| unsupported("arithmetic on an array or struct"), supported)
    }

    pub(super) fn constant_expression(
        &mut self,
        handle: Handle<Expression>,
    ) -> Result<Vec<Register>> {
        self.build(&self.module.global_expressions[handle], Self::constant_expression)
    }

    /// The expressions that constants are made of, wherever their `operand`s come from.
    fn build(
        &mut self,
        expression: &Expression,
        mut operand: impl FnMut(&mut Self, Handle<Expression>) -> Result<Vec<Register>>,
    ) -> Result<Vec<Register>> {
        Ok(match *expression {
            Expression::Literal(Literal::U64(value)) => self.wide_constant(value),
            Expression::Literal(Literal::I64(value)) => self.wide_constant(value.cast_unsigned()),
            Expression::Literal(literal) => vec![self.constant(match literal {
                Literal::F32(value) => value.word(),
                Literal::F16(value) => value.to_f32().word(),
                Literal::U32(value) => value,
                Literal::I32(value) => value.word(),
                Literal::Bool(value) => value.word(),
                other => return unsupported(format!("numbers of {} bits", 8 * other.width())),
            })],
            Expression::Constant(constant) => {
                self.constant_expression(self.module.constants[constant].init)?
            }
            Expression::ZeroValue(ty) => vec![self.constant(0); self.parts(self.ty(ty))?.len()],
            Expression::Splat { size, value } => operand(self, value)?.repeat(size as usize),
            Expression::Compose { ref components, .. } => {
                let components = components.iter().map(|&component| operand(self, component));
                components.collect::<Result<Vec<_>>>()?.concat()
            }
            ref other => return unsupported(format!("the expression {other:?}")),
        })
    }

    pub(super) fn evaluate(
        &mut self,
        frame: &mut InlinedCall<'a>,
        handle: Handle<Expression>,
    ) -> Result<Lowered> {
        if let Some(value) = self.wide_expression(frame, handle)? {
            return Ok(Lowered::Data(value));
        }
        let expression = &frame.function.expressions[handle];
        Ok(Lowered::Data(match *expression {
            Expression::FunctionArgument(number) => {
                return Ok(frame.arguments[number as usize].clone());
            }
            Expression::LocalVariable(local) => {
                return Ok(Lowered::Pointer(frame.locals[local.index()].clone()));
            }
            Expression::GlobalVariable(global) => {
                return Ok(self.globals.get(&global).cloned().unwrap_or(Lowered::Unused));
            }
            Expression::Access { base, index } => {
                let index = self.data(frame, index)?[0];
                return self.access(frame, base, index);
            }
            Expression::AccessIndex { base, index } => {
                let index = self.constant(index);
                return self.access(frame, base, index);
            }
            Expression::Swizzle { size, vector, pattern } => {
                let width = self.scalars_before(self.type_of(frame, vector), 1);
                let vector = self.data(frame, vector)?;
                let component = |&index| &vector[index as usize * width..][..width];
                pattern[..size as usize].iter().flat_map(component).copied().collect()
            }
            Expression::Load { pointer } => {
                let (pointer, ty) = self.pointer(frame, pointer)?;
                self.load(&pointer, &ty)?
            }
            Expression::ArrayLength(array) => {
                let (pointer, ty) = self.pointer(frame, array)?;
                let stride = self.sequence(&ty).map_or(1, |sequence| sequence.stride);
                vec![self.constant(self.runtime_length(&pointer, stride))]
            }
            Expression::Unary { op, expr } => {
                let operation = match (op, self.scalar_of(frame, expr)?.kind) {
                    (UnaryOperator::Negate, ScalarKind::Float) => operation!(|a: f32| -a),
                    (UnaryOperator::Negate, _) => operation!(|a: i32| a.wrapping_neg()),
                    _ => NOT,
                };
                let value = self.data(frame, expr)?;
                self.each(operation, &[&value])
            }
            Expression::Binary { op, left, right } => {
                let result = self.binary_expression(frame, left, op, right)?;
                self.rounded(self.scalar_of(frame, handle)?, result)
            }
            Expression::Select { condition, accept, reject } => {
                let condition = self.data(frame, condition)?;
                let (accept, reject) = (self.data(frame, accept)?, self.data(frame, reject)?);
                let spread = |i| condition[i * condition.len() / accept.len()];
                let condition: Vec<_> = (0..accept.len()).map(spread).collect();
                self.each(SELECT, &[&condition, &accept, &reject])
            }
            Expression::Relational { fun, argument } => {
                let value = self.data(frame, argument)?;
                match fun {
                    RelationalFunction::All => vec![self.reduce(AND, value)],
                    RelationalFunction::Any => vec![self.reduce(OR, value)],
                    RelationalFunction::IsNan => {
                        self.each(operation!(|a: f32| a.is_nan()), &[&value])
                    }
                    RelationalFunction::IsInf => {
                        self.each(operation!(|a: f32| a.is_infinite()), &[&value])
                    }
                }
            }
            Expression::Math { fun, arg, arg1, arg2, arg3 } => {
                let arguments = [Some(arg), arg1, arg2, arg3].into_iter().flatten();
                let arguments: Vec<_> =
                    arguments.map(|it| self.data(frame, it)).collect::<Result<_>>()?;
                let result = self.math(
                    fun,
                    self.scalar_of(frame, arg)?,
                    self.type_of(frame, arg),
                    &arguments,
                )?;
                let parts = self.parts(self.type_of(frame, handle))?;
                result
                    .into_iter()
                    .zip(parts)
                    .flat_map(|(it, part)| self.rounded(part.scalar, vec![it]))
                    .collect()
            }
            Expression::As { expr, kind, convert } => {
                let (from, mut value) = (self.scalar_of(frame, expr)?, self.data(frame, expr)?);
                let to = supported(Scalar { kind, width: convert.unwrap_or(from.width) })?;
                if let Some(conversion) = convert.and(Operation::conversion(from.kind, kind)) {
                    value = self.each(conversion, &[&value]);
                }
                self.rounded(to, value)
            }
            Expression::ImageLoad { .. }
            | Expression::ImageSample { .. }
            | Expression::ImageQuery { .. } => self.image_expression(frame, expression)?,
            Expression::CooperativeLoad { ref data, .. } => {
                self.load_matrix(frame, handle, data)?
            }
            Expression::CooperativeMultiplyAdd { a, b, c } => {
                self.multiply_matrices(frame, [a, b, c])?
            }
            _ => self.build(expression, |this, operand| this.data(frame, operand))?,
        }))
    }

    fn access(
        &mut self,
        frame: &mut InlinedCall<'a>,
        base: Handle<Expression>,
        index: Register,
    ) -> Result<Lowered> {
        let ty = self.type_of(frame, base);
        let registers = match self.value(frame, base)? {
            Lowered::Pointer(pointer) => {
                return self.step_into(pointer, &self.pointee(ty), index).map(Lowered::Pointer);
            }
            Lowered::Data(registers) => registers,
            Lowered::Unused => return Ok(Lowered::Unused),
            _ => return unsupported("arrays of images or samplers"),
        };
        let sequence = self.sequence(ty);
        let length = sequence.as_ref().and_then(|it| it.length).unwrap_or(u32::MAX);
        if let Some(index) = self.code.constants[index].filter(|&index| index < length) {
            let [start, end] =
                [index, index + 1].map(|index| self.scalars_before(ty, index as usize));
            return Ok(Lowered::Data(registers[start..end].to_vec()));
        }
        // Only variables can be indexed as the shader runs.
        let mut copy = self.declare("", ty, Some(registers))?;
        copy.label =
            frame.function.named_expressions.get(&base).map_or("a value", |name| name).into();
        let element = self.step_into(copy, ty, index)?;
        self.load(&element, &sequence.expect("it was stepped into").element).map(Lowered::Data)
    }

    fn binary_expression(
        &mut self,
        frame: &mut InlinedCall<'a>,
        left: Handle<Expression>,
        operator: BinaryOperator,
        right: Handle<Expression>,
    ) -> Result<Vec<Register>> {
        use TypeInner::{Matrix, Vector};
        let (scalar, a, b) =
            (self.scalar_of(frame, left)?, self.data(frame, left)?, self.data(frame, right)?);
        let is_product = operator == BinaryOperator::Multiply;
        let depth = match (self.type_of(frame, left), self.type_of(frame, right)) {
            (Matrix { columns, .. }, Matrix { .. } | Vector { .. }) if is_product => {
                *columns as usize
            }
            (Vector { size, .. }, Matrix { .. }) if is_product => *size as usize,
            _ => return Ok(self.arithmetic(scalar, &a, operator, &b)),
        };
        // A vector on the left is a matrix of one row, and on the right of one column.
        let (height, mut product) = (a.len() / depth, Vec::new());
        for column in b.chunks(depth) {
            for row in 0..height {
                let row: Vec<_> = a[row..].iter().step_by(height).copied().collect();
                product.push(self.dot(scalar, &row, column));
            }
        }
        Ok(product)
    }

    /// Scalar by scalar, with a mark on each result that the shader's language may not define.
    fn arithmetic(
        &mut self,
        scalar: Scalar,
        a: &[Register],
        operator: BinaryOperator,
        b: &[Register],
    ) -> Vec<Register> {
        let mut results = self.each(Operation::binary(operator, scalar), &[a, b]);
        let test = Operation::outside_domain(operator, scalar).filter(|_| !self.dispatch.is_wgsl);
        let Some(test) = test else { return results };
        for (result, is_outside) in results.iter_mut().zip(self.each(test, &[a, b])) {
            if self.code.constants[is_outside] != Some(0) {
                let (to, operands) = (self.registers(1), [is_outside, *result, *result, *result]);
                self.push(Opcode::Compute { operation: UNDEFINED_IF, to, operands });
                *result = to;
            }
        }
        results
    }

    /// Scalar by scalar. An operand that is one scalar goes with each of the others'.
    pub(super) fn each(&mut self, operation: Operation, operands: &[&[Register]]) -> Vec<Register> {
        let count = operands.iter().map(|operand| operand.len()).max().unwrap_or(0);
        let scalars = |i: usize| operands.iter().map(|it| it[i % it.len()]).collect::<Vec<_>>();
        (0..count).map(|i| self.compute(operation, &scalars(i))).collect()
    }

    pub(super) fn reduce(&mut self, operation: Operation, values: Vec<Register>) -> Register {
        let result = values.into_iter().reduce(|a, b| self.compute(operation, &[a, b]));
        result.expect("a value has a scalar")
    }

    pub(super) fn dot(&mut self, scalar: Scalar, a: &[Register], b: &[Register]) -> Register {
        let products = self.each(Operation::binary(BinaryOperator::Multiply, scalar), &[a, b]);
        self.reduce(Operation::binary(BinaryOperator::Add, scalar), products)
    }

    pub(super) fn rounded(&mut self, scalar: Scalar, value: Vec<Register>) -> Vec<Register> {
        if scalar == Scalar::F16 { self.each(ROUND_TO_F16, &[&value]) } else { value }
    }
}
