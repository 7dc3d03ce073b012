//! Sizes in a kernel's description, written as formulas of the layer: `ceil(OW / 2)`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde::Deserialize;

use super::KernelError;
use crate::op::Op;

static ENVIRONMENT: LazyLock<Environment> = LazyLock::new(|| {
    let mut environment = Environment::empty();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.add_function("ceil", |value: f64| value.ceil() as i64);
    environment
});

pub type Variables = BTreeMap<&'static str, usize>;

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Formula(String);

impl Formula {
    pub fn evaluate(&self, variables: &Variables) -> Result<usize, KernelError> {
        let expression = ENVIRONMENT.compile_expression_owned(self.0.clone());
        let value = expression.and_then(|expression| expression.eval(Serde(variables)));
        value.and_then(usize::try_from).map_err(|error| KernelError::Formula {
            formula: self.0.clone(),
            reason: error.to_string(),
        })
    }
}

pub fn variables(op: &Op) -> Variables {
    let (input, output) = (op.input(), op.output());
    let (y, x) = (op.geometry().y(), op.geometry().x());
    Variables::from([
        ("N", input.n),
        ("C", input.c),
        ("H", input.h),
        ("W", input.w),
        ("O", output.c),
        ("OH", output.h),
        ("OW", output.w),
        ("CG", input.quads()),
        ("OG", output.quads()),
        ("P", output.n * output.area()),
        ("KH", y.size),
        ("KW", x.size),
    ])
}
