//! Catches a driver that ends loops early.
//!
//! lavapipe gives each invocation 65,535 turns for all its loops together. Once they are spent,
//! every loop ends after one turn, with no error. So a short loop after the shader's own work
//! tells whether that work was whole.

use naga::{
    AddressSpace, ArraySize, BinaryOperator, Block, Expression, Function, GlobalVariable, Handle,
    Literal, LocalVariable, MemoryDecorations, Module, Range, ResourceBinding, Scalar, Span,
    Statement, StorageAccess, Type, TypeInner,
};

const NOWHERE: Span = Span::UNDEFINED;

/// What the flag's buffer starts as. Its length is the short loop's, which no compiler can know.
pub const CUT_SHORT_FLAG: [u32; 4] = [0; 4];

/// Makes `module` set the first word of a new buffer if its loops were cut short, and gives that
/// buffer's binding. A module with no loops is left as it is.
pub fn watch_for_cuts(module: &mut Module) -> Option<u32> {
    let functions = module.functions.iter().map(|(_, function)| function);
    if !functions.chain([&module.entry_points[0].function]).any(|it| has_loop(&it.body)) {
        return None;
    }
    let taken = module.global_variables.iter().filter_map(|(_, global)| global.binding);
    let binding = taken.map(|at| at.binding + 1).max().unwrap_or(0);

    let mut add_type = |inner| module.types.insert(Type { name: None, inner }, NOWHERE);
    let word = add_type(TypeInner::Scalar(Scalar::U32));
    let words = add_type(TypeInner::Array { base: word, size: ArraySize::Dynamic, stride: 4 });
    let flag = GlobalVariable {
        name: None,
        space: AddressSpace::Storage { access: StorageAccess::LOAD | StorageAccess::STORE },
        binding: Some(ResourceBinding { group: 0, binding }),
        ty: words,
        init: None,
        memory_decorations: MemoryDecorations::empty(),
    };
    let flag = module.global_variables.append(flag, NOWHERE);

    let mut entry = calling_the_entry_point(module);
    append_short_loop(&mut entry, word, flag);
    module.entry_points[0].function = entry;
    Some(binding)
}

fn has_loop(block: &Block) -> bool {
    block.iter().any(|statement| match statement {
        Statement::Loop { .. } => true,
        Statement::Block(inner) => has_loop(inner),
        Statement::If { accept, reject, .. } => has_loop(accept) || has_loop(reject),
        Statement::Switch { cases, .. } => cases.iter().any(|case| has_loop(&case.body)),
        _ => false,
    })
}

/// The entry point becomes a plain function, so that its early returns come back to the new one.
fn calling_the_entry_point(module: &mut Module) -> Function {
    let mut inner = std::mem::take(&mut module.entry_points[0].function);
    let mut outer = Function { arguments: inner.arguments.clone(), ..Function::default() };
    let mut arguments = Vec::new();
    for (number, argument) in (0..).zip(&mut inner.arguments) {
        argument.binding = None;
        arguments.push(outer.expressions.append(Expression::FunctionArgument(number), NOWHERE));
    }
    let function = module.functions.append(inner, NOWHERE);
    outer.body.push(Statement::Call { function, arguments, result: None }, NOWHERE);
    outer
}

/// `var turns = 0; while turns < arrayLength(&flag) { turns++; } if turns <= 1 { flag[0] = 1; }`
fn append_short_loop(function: &mut Function, word: Handle<Type>, flag: Handle<GlobalVariable>) {
    let Function { expressions, local_variables, body, .. } = function;
    let mut add = |block: &mut Block, expression: Expression| {
        let is_emitted = !expression.needs_pre_emit();
        let handle = expressions.append(expression, NOWHERE);
        if is_emitted {
            block.push(Statement::Emit(Range::new_from_bounds(handle, handle)), NOWHERE);
        }
        handle
    };
    let binary = |left, op, right| Expression::Binary { op, left, right };
    let only_if = |condition, statement| Statement::If {
        condition,
        accept: Block::from_vec(vec![statement]),
        reject: Block::new(),
    };

    let [zero, one] = [0, 1].map(|value| add(body, Expression::Literal(Literal::U32(value))));
    let turns = LocalVariable { name: None, ty: word, init: Some(zero) };
    let turns = add(body, Expression::LocalVariable(local_variables.append(turns, NOWHERE)));
    let flag = add(body, Expression::GlobalVariable(flag));
    let length = add(body, Expression::ArrayLength(flag));

    let mut turn = Block::new();
    let so_far = add(&mut turn, Expression::Load { pointer: turns });
    let is_done = add(&mut turn, binary(so_far, BinaryOperator::GreaterEqual, length));
    turn.push(only_if(is_done, Statement::Break), NOWHERE);
    let next = add(&mut turn, binary(so_far, BinaryOperator::Add, one));
    turn.push(Statement::Store { pointer: turns, value: next }, NOWHERE);
    body.push(Statement::Loop { body: turn, continuing: Block::new(), break_if: None }, NOWHERE);

    let taken = add(body, Expression::Load { pointer: turns });
    let was_cut = add(body, binary(taken, BinaryOperator::LessEqual, one));
    let first = add(body, Expression::AccessIndex { base: flag, index: 0 });
    body.push(only_if(was_cut, Statement::Store { pointer: first, value: one }), NOWHERE);
    body.push(Statement::Return { value: None }, NOWHERE);
}
