//! Statements and calls.

use naga::valid::FunctionInfo;
use naga::{
    Barrier, BinaryOperator, Block, Expression, Function, Handle, Scalar, Span, Statement,
    SwitchCase, SwitchValue, TypeInner,
};

use super::{Compiler, InlinedCall, Lowered, Result, unsupported};
use crate::compute::shader::PRINT_PREFIX;
use crate::debug::simulator::code::{Instruction, Opcode, Register};
use crate::debug::simulator::operation::{NOT, OR};

impl<'a> Compiler<'a> {
    /// Gives what the function returns.
    pub(super) fn inline(
        &mut self,
        function: &'a Function,
        info: &'a FunctionInfo,
        arguments: Vec<Lowered>,
    ) -> Result<Vec<Register>> {
        self.expressions += 1 + function.expressions.len();
        if self.expressions > super::MAX_EXPRESSIONS {
            return super::unsupported(
                "a shader of over a million expressions, counting each call",
            );
        }
        let mut frame = InlinedCall {
            function,
            info,
            arguments,
            locals: Vec::new(),
            values: vec![None; function.expressions.len()],
            unannounced: Vec::new(),
            result: None,
            returns: 0,
            breaks: 0,
            continues: 0,
        };
        let (call, mut returned) = (self.site, Vec::new());
        for (argument, value) in function.arguments.iter().zip(&frame.arguments) {
            if let (Some(name), Lowered::Data(registers), None) =
                (&argument.name, value, &argument.binding)
            {
                self.name(name, registers, self.ty(argument.ty))?;
            }
        }
        for (handle, local) in function.local_variables.iter() {
            self.move_to(function.local_variables.get_span(handle));
            let init = local.init.map(|init| self.data(&mut frame, init)).transpose()?;
            // naga names the variables that it makes for SPIR-V's phis.
            let name = local.name.as_deref().filter(|name| !name.starts_with("phi_"));
            if let (Some(name), Some(init)) = (name, &init) {
                let values = self.typed(init, self.ty(local.ty))?;
                let action = Opcode::Name { name: name.into(), values };
                frame.unannounced.push(Instruction { site: self.site, action });
            }
            frame.locals.push(self.declare(name.unwrap_or_default(), self.ty(local.ty), init)?);
        }
        let result_type = function.result.as_ref().map(|result| self.ty(result.ty));
        self.scope(|this, scope| {
            frame.returns = scope;
            for (i, (statement, span)) in function.body.span_iter().enumerate() {
                match statement {
                    // Where this is the only `return`, its value needs no variable.
                    Statement::Return { value }
                        if i + 1 == function.body.len() && !this.is_left[scope] =>
                    {
                        returned.extend(value.map(|it| this.data(&mut frame, it)).transpose()?);
                    }
                    _ => this.statement(&mut frame, statement, *span)?,
                }
            }
            Ok(())
        })?;
        self.site = call;
        match frame.result.zip(result_type) {
            Some((result, ty)) => self.load(&result, ty),
            None => Ok(returned.concat()),
        }
    }

    fn block(&mut self, frame: &mut InlinedCall<'a>, block: &Block) -> Result<()> {
        for (statement, span) in block.span_iter() {
            self.statement(frame, statement, *span)?;
        }
        Ok(())
    }

    fn statement(
        &mut self,
        frame: &mut InlinedCall<'a>,
        statement: &Statement,
        span: Span,
    ) -> Result<()> {
        self.reserve(0)?;
        self.move_to(span);
        if let Some(range) = span.to_range() {
            // A `for` declares its variable inside its own span.
            let reached =
                if matches!(statement, Statement::Loop { .. }) { range.end } else { range.start };
            let declared = frame.unannounced.extract_if(.., |it| it.site.0 as usize <= reached);
            self.code.body.extend(declared);
        }
        match *statement {
            Statement::Emit(ref range) => {
                for handle in range.clone() {
                    self.move_to(frame.function.expressions.get_span(handle));
                    let value = self.evaluate(frame, handle)?;
                    self.define(frame, handle, value)?;
                }
            }
            Statement::Block(ref block) => self.block(frame, block)?,
            Statement::If { condition, ref accept, ref reject } => {
                self.move_to(frame.function.expressions.get_span(condition));
                let condition = self.data(frame, condition)?[0];
                let accept = self.nested(|this| this.block(frame, accept))?;
                let reject = self.nested(|this| this.block(frame, reject))?;
                self.push(Opcode::If { condition, accept, reject });
            }
            Statement::Switch { selector, ref cases } => {
                let selector = self.data(frame, selector)?[0];
                self.switch(frame, selector, cases)?;
            }
            Statement::Loop { ref body, ref continuing, break_if } => {
                self.repeat(frame, body, continuing, break_if)?;
            }
            Statement::Break => self.leave(frame.breaks),
            Statement::Continue => self.leave(frame.continues),
            Statement::Return { value } => {
                if let Some(value) = value {
                    let (ty, value) = (self.type_of(frame, value), self.data(frame, value)?);
                    match &frame.result {
                        Some(result) => self.store(result, ty, value)?,
                        None => frame.result = Some(self.declare("", ty, Some(value))?),
                    }
                }
                self.leave(frame.returns);
            }
            Statement::ControlBarrier(orders) => self.push(Opcode::Barrier { orders, waits: true }),
            Statement::MemoryBarrier(orders) => self.push(Opcode::Barrier { orders, waits: false }),
            Statement::Store { pointer, value } => {
                let ((pointer, ty), value) =
                    (self.pointer(frame, pointer)?, self.data(frame, value)?);
                self.store(&pointer, &ty, value)?;
            }
            Statement::ImageStore { image, coordinate, array_index, value } => {
                let coordinate = self.coordinate(frame, coordinate, array_index)?;
                let image = self.value(frame, image)?;
                let (texel, ty) = self.texel(&image, &coordinate)?;
                let value = self.data(frame, value)?;
                self.store(&texel, &ty, value)?;
            }
            Statement::Atomic { pointer, fun, value, result } => {
                let old = self.atomic(frame, pointer, fun, value)?;
                if let Some(result) = result {
                    self.define(frame, result, Lowered::Data(old))?;
                }
            }
            Statement::WorkGroupUniformLoad { pointer, result } => {
                let (pointer, ty) = self.pointer(frame, pointer)?;
                self.push(Opcode::Barrier { orders: Barrier::WORK_GROUP, waits: true });
                let value = self.load(&pointer, &ty)?;
                self.push(Opcode::Barrier { orders: Barrier::WORK_GROUP, waits: true });
                self.define(frame, result, Lowered::Data(value))?;
            }
            Statement::Call { function, ref arguments, result } => {
                let returned = self.call(frame, function, arguments)?;
                if let Some(result) = result {
                    self.define(frame, result, Lowered::Data(returned))?;
                }
            }
            Statement::SubgroupBallot { result, predicate } => {
                let predicate = predicate.map(|it| self.data(frame, it)).transpose()?;
                let value = self.ballot(predicate.map(|it| it[0]));
                self.define(frame, result, Lowered::Data(value))?;
            }
            Statement::SubgroupGather { mode, argument, result } => {
                let value = self.gather(frame, mode, argument)?;
                self.define(frame, result, Lowered::Data(value))?;
            }
            Statement::SubgroupCollectiveOperation { op, collective_op, argument, result } => {
                let (scalar, values) =
                    (self.scalar_of(frame, argument)?, self.data(frame, argument)?);
                let folded = values.into_iter().map(|it| self.fold(op, collective_op, scalar, it));
                let folded = Lowered::Data(folded.collect());
                self.define(frame, result, folded)?;
            }
            Statement::CooperativeStore { target, ref data } => {
                self.store_matrix(frame, target, data)?
            }
            Statement::ImageAtomic { .. } => return unsupported("atomics on images"),
            ref other => return unsupported(format!("the statement {other:?}")),
        }
        Ok(())
    }

    fn define(
        &mut self,
        frame: &mut InlinedCall<'a>,
        handle: Handle<Expression>,
        value: Lowered,
    ) -> Result<()> {
        if let (Some(name), Lowered::Data(registers)) =
            (frame.function.named_expressions.get(&handle), &value)
        {
            self.name(name, registers, self.type_of(frame, handle))?;
        }
        frame.values[handle.index()] = Some(value);
        Ok(())
    }

    fn name(&mut self, name: &str, registers: &[Register], ty: &TypeInner) -> Result<()> {
        let values = self.typed(registers, ty)?;
        self.push(Opcode::Name { name: name.into(), values });
        Ok(())
    }

    fn typed(&self, registers: &[Register], ty: &TypeInner) -> Result<Vec<(Register, Scalar)>> {
        Ok(registers.iter().copied().zip(self.parts(ty)?.iter().map(|part| part.scalar)).collect())
    }

    fn call(
        &mut self,
        frame: &mut InlinedCall<'a>,
        handle: Handle<Function>,
        arguments: &[Handle<Expression>],
    ) -> Result<Vec<Register>> {
        let function = &self.module.functions[handle];
        if let Some(format) =
            function.name.as_ref().and_then(|name| name.strip_prefix(PRINT_PREFIX))
        {
            let mut values = Vec::new();
            for &argument in arguments {
                let registers = self.data(frame, argument)?;
                values.extend(self.typed(&registers, self.type_of(frame, argument))?);
            }
            self.push(Opcode::Print { format: format.into(), values });
            return Ok(Vec::new());
        }
        let arguments = arguments.iter().map(|&it| self.value(frame, it)).collect::<Result<_>>()?;
        self.inline(function, &self.info[handle], arguments)
    }

    /// Each case is an `if`, which lanes enter if they match it or fell through from the last one.
    fn switch(
        &mut self,
        frame: &mut InlinedCall<'a>,
        selector: Register,
        cases: &[SwitchCase],
    ) -> Result<()> {
        let never = self.constant(0);
        let mut matches = Vec::new();
        for case in cases {
            matches.push(
                match case.value {
                    SwitchValue::I32(value) => Some(value.cast_unsigned()),
                    SwitchValue::U32(value) => Some(value),
                    SwitchValue::Default => None,
                }
                .map(|value| self.with_count(selector, BinaryOperator::Equal, value as usize)),
            );
        }
        let any = matches.iter().flatten().fold(never, |any, &it| self.compute(OR, &[any, it]));
        let none = self.compute(NOT, &[any]);
        let outer = frame.breaks;
        self.scope(|this, scope| {
            frame.breaks = scope;
            let mut falling = never;
            for (case, matches) in cases.iter().zip(matches) {
                let condition = this.compute(OR, &[falling, matches.unwrap_or(none)]);
                let accept = this.nested(|this| this.block(frame, &case.body))?;
                this.push(Opcode::If { condition, accept, reject: Vec::new() });
                falling = if case.fall_through { condition } else { never };
            }
            Ok(())
        })?;
        frame.breaks = outer;
        Ok(())
    }

    fn repeat(
        &mut self,
        frame: &mut InlinedCall<'a>,
        body: &Block,
        continuing: &Block,
        break_if: Option<Handle<Expression>>,
    ) -> Result<()> {
        let outer = (frame.breaks, frame.continues);
        // SPIR-V's loops have no span of their own, so a loop is where its first statement is.
        let mut spans = body.span_iter().map(|(_, span)| *span);
        self.move_to(spans.find(Span::is_defined).unwrap_or_default());
        self.scope(|this, whole| {
            let body = this.nested(|this| {
                this.scope(|this, turn| {
                    (frame.breaks, frame.continues) = (whole, turn);
                    this.block(frame, body)
                })?;
                this.block(frame, continuing)?;
                if let Some(condition) = break_if {
                    let condition = this.data(frame, condition)?[0];
                    let accept = this.nested(|this| {
                        this.leave(whole);
                        Ok(())
                    })?;
                    this.push(Opcode::If { condition, accept, reject: Vec::new() });
                }
                Ok(())
            })?;
            this.push(Opcode::Repeat { body });
            Ok(())
        })?;
        (frame.breaks, frame.continues) = outer;
        Ok(())
    }
}
