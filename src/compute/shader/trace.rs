//! Rewrites a shader so that it records what a GPU hides: an index past the end of a buffer,
//! which wgpu silently drops, and a loop that does not end.

use naga::{
    AddressSpace, Arena, ArraySize, AtomicFunction, BinaryOperator, Block, Expression,
    GlobalVariable, Handle, Literal, Module, Range, ResourceBinding, Scalar, Span, Statement,
    StorageAccess, Type, TypeInner, UniqueArena,
};

/// Of the buffer that traced shaders write to. Each site has a record of two words.
pub const TRACE_BYTES: usize = 1 << 18;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tracing {
    /// The records before this one belong to earlier passes.
    pub first_record: usize,
    /// The turns of all its loops after which an invocation is stopped.
    pub max_turns: u32,
}

#[derive(Clone, Debug)]
pub struct Site {
    /// If it is hit, this record holds a buffer's length plus one and the largest index, or for a loop 1 and 0.
    pub record: usize,
    pub action: Action,
    /// File and line, where the shader has them.
    pub place: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Read { binding: usize },
    Write { binding: usize },
    Loop,
}

struct Tracer<'a> {
    types: &'a UniqueArena<Type>,
    globals: &'a Arena<GlobalVariable>,
    expressions: &'a mut Arena<Expression>,
    records: Handle<GlobalVariable>,
    turns: Handle<GlobalVariable>,
    tracing: Tracing,
    place: &'a dyn Fn(Span) -> Option<String>,
    sites: &'a mut Vec<Site>,
}

/// Gives `module` its trace buffer as `binding`.
pub(super) fn instrument(
    module: &mut Module,
    binding: u32,
    tracing: Tracing,
    place: &dyn Fn(Span) -> Option<String>,
) -> Vec<Site> {
    let mut add_type = |inner| module.types.insert(Type { name: None, inner }, Span::UNDEFINED);
    let (word, base) =
        (add_type(TypeInner::Scalar(Scalar::U32)), add_type(TypeInner::Atomic(Scalar::U32)));
    let words = add_type(TypeInner::Array { base, size: ArraySize::Dynamic, stride: 4 });
    let mut add_global = |space, binding, ty| {
        let memory_decorations = naga::MemoryDecorations::empty();
        let global =
            GlobalVariable { name: None, space, binding, ty, init: None, memory_decorations };
        module.global_variables.append(global, Span::UNDEFINED)
    };
    let storage = AddressSpace::Storage { access: StorageAccess::LOAD | StorageAccess::STORE };
    let records = add_global(storage, Some(ResourceBinding { group: 0, binding }), words);
    let turns = add_global(AddressSpace::Private, None, word);

    let mut sites = Vec::new();
    let entries = module.entry_points.iter_mut().map(|entry| &mut entry.function);
    for function in module.functions.iter_mut().map(|(_, function)| function).chain(entries) {
        let (types, globals) = (&module.types, &module.global_variables);
        let (expressions, sites) = (&mut function.expressions, &mut sites);
        Tracer { types, globals, expressions, records, turns, tracing, place, sites }
            .visit(&mut function.body);
    }
    sites
}

impl Tracer<'_> {
    fn visit(&mut self, block: &mut Block) {
        for (mut statement, span) in std::mem::take(block).span_into_iter() {
            let mut emitted = None;
            match &mut statement {
                Statement::Emit(range) => emitted = Some(range.clone()),
                Statement::Store { pointer, .. } | Statement::Atomic { pointer, .. } => {
                    self.guard(block, *pointer, span, |binding| Action::Write { binding });
                }
                Statement::Block(inner) => self.visit(inner),
                Statement::If { accept, reject, .. } => {
                    self.visit(accept);
                    self.visit(reject);
                }
                Statement::Switch { cases, .. } => {
                    cases.iter_mut().for_each(|case| self.visit(&mut case.body));
                }
                Statement::Loop { body, continuing, .. } => {
                    // SPIR-V's loops have no span of their own.
                    let mut spans =
                        [span].into_iter().chain(body.span_iter().map(|(_, span)| *span));
                    let span = spans.find(Span::is_defined).unwrap_or_default();
                    drop(spans);
                    self.visit(body);
                    self.visit(continuing);
                    body.splice(..0, self.count_turn(span));
                }
                _ => {}
            }
            block.push(statement, span);
            for handle in emitted.into_iter().flatten() {
                if let Expression::Load { pointer } = self.expressions[handle] {
                    let span = self.expressions.get_span(handle);
                    self.guard(block, pointer, span, |binding| Action::Read { binding });
                }
            }
        }
    }

    /// `if index >= arrayLength(array) { record }`, if `pointer` leads into a buffer's array.
    fn guard(
        &mut self,
        block: &mut Block,
        pointer: Handle<Expression>,
        span: Span,
        action: fn(usize) -> Action,
    ) {
        let (base, index) = match self.expressions[pointer] {
            Expression::Access { base, index } => (base, Ok(index)),
            Expression::AccessIndex { base, index } => (base, Err(index)),
            _ => return,
        };
        let Some(binding) = self.binding_of_array(base) else {
            return self.guard(block, base, span, action);
        };
        let index = match index {
            Ok(expr) => self.add(
                block,
                Expression::As { expr, kind: naga::ScalarKind::Uint, convert: Some(4) },
            ),
            Err(constant) => self.number(block, constant),
        };
        let length = self.add(block, Expression::ArrayLength(base));
        let is_outside = self.binary(block, index, BinaryOperator::GreaterEqual, length);
        let mut then = Block::new();
        let one = self.number(&mut then, 1);
        let marked = self.binary(&mut then, length, BinaryOperator::Add, one);
        self.record(&mut then, action(binding), span, &[marked, index]);
        block.push(only_if(is_outside, then), span);
    }

    /// `turns += 1; if turns == max { record } if turns >= max { break; }`
    fn count_turn(&mut self, span: Span) -> Block {
        let mut block = Block::new();
        let pointer = self.add(&mut block, Expression::GlobalVariable(self.turns));
        let before = self.add(&mut block, Expression::Load { pointer });
        let [one, most] = [1, self.tracing.max_turns].map(|value| self.number(&mut block, value));
        let value = self.binary(&mut block, before, BinaryOperator::Add, one);
        block.push(Statement::Store { pointer, value }, span);
        let mut note = Block::new();
        self.record(&mut note, Action::Loop, span, &[one]);
        let leave = Block::from_vec(vec![Statement::Break]);
        for (test, then) in [(BinaryOperator::Equal, note), (BinaryOperator::GreaterEqual, leave)] {
            let condition = self.binary(&mut block, value, test, most);
            block.push(only_if(condition, then), span);
        }
        block
    }

    fn record(
        &mut self,
        block: &mut Block,
        action: Action,
        span: Span,
        words: &[Handle<Expression>],
    ) {
        let record = self.tracing.first_record + self.sites.len();
        self.sites.push(Site { record, action, place: (self.place)(span) });
        let base = self.add(block, Expression::GlobalVariable(self.records));
        for (index, &value) in (2 * record as u32..).zip(words) {
            let pointer = self.add(block, Expression::AccessIndex { base, index });
            block.push(
                Statement::Atomic { pointer, fun: AtomicFunction::Max, value, result: None },
                span,
            );
        }
    }

    /// If `pointer` is to the array that fills a buffer.
    fn binding_of_array(&self, pointer: Handle<Expression>) -> Option<usize> {
        let (root, member) = match self.expressions[pointer] {
            Expression::AccessIndex { base, index } => (base, Some(index as usize)),
            _ => (pointer, None),
        };
        let Expression::GlobalVariable(global) = self.expressions[root] else { return None };
        let global = &self.globals[global];
        let ty = match (member, &self.types[global.ty].inner) {
            (None, _) => global.ty,
            (Some(member), TypeInner::Struct { members, .. }) => members[member].ty,
            _ => return None,
        };
        let is_array =
            matches!(self.types[ty].inner, TypeInner::Array { size: ArraySize::Dynamic, .. });
        global.binding.as_ref().filter(|_| is_array).map(|binding| binding.binding as usize)
    }

    fn add(&mut self, block: &mut Block, expression: Expression) -> Handle<Expression> {
        let is_emitted = !expression.needs_pre_emit();
        let handle = self.expressions.append(expression, Span::UNDEFINED);
        if is_emitted {
            block.push(Statement::Emit(Range::new_from_bounds(handle, handle)), Span::UNDEFINED);
        }
        handle
    }

    fn number(&mut self, block: &mut Block, value: u32) -> Handle<Expression> {
        self.add(block, Expression::Literal(Literal::U32(value)))
    }

    fn binary(
        &mut self,
        block: &mut Block,
        left: Handle<Expression>,
        op: BinaryOperator,
        right: Handle<Expression>,
    ) -> Handle<Expression> {
        self.add(block, Expression::Binary { op, left, right })
    }
}

fn only_if(condition: Handle<Expression>, accept: Block) -> Statement {
    Statement::If { condition, accept, reject: Block::new() }
}
