//! Numbers in a kernel's description, written as formulas of the layer: `ceil(OW / 2)`.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, Value};
use serde::Deserialize;

use super::KernelError;
use crate::math::op::Op;

const MAX_LENGTH: usize = 1000;

static ENVIRONMENT: LazyLock<Environment> = LazyLock::new(|| {
    let mut environment = Environment::empty();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_fuel(Some(MAX_LENGTH as u64));
    environment.add_function("ceil", |value: f64| value.ceil() as i64);
    environment.add_function("floor", |value: f64| value.floor() as i64);
    environment.add_function("min", |a: Value, b: Value| a.min(b));
    environment.add_function("max", |a: Value, b: Value| a.max(b));
    environment.add_function("align", |value: u32, step: u32| {
        Value::from(value.checked_next_multiple_of(step))
    });
    environment
});

#[derive(Clone)]
pub struct Variables(BTreeMap<&'static str, Value>);

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Formula(String);

impl Variables {
    pub fn of(op: &Op) -> Self {
        let (input, output) = (op.input(), op.output());
        let (y, x) = (op.geometry().y(), op.geometry().x());
        let activation = op.conv().map(|conv| conv.activation).unwrap_or_default();
        // Through text, so that a slope of 0.1 equals the 0.1 of a formula.
        let parameter = |i: usize| {
            activation
                .parameters()
                .get(i)
                .and_then(|v| v.to_string().parse().ok())
                .unwrap_or(0.0_f64)
        };
        Self(BTreeMap::new())
            .with([("N", input.n), ("C", input.c), ("H", input.h), ("W", input.w)])
            .with([("O", output.c), ("OH", output.h), ("OW", output.w)])
            .with([("CG", input.quads()), ("OG", output.quads()), ("P", output.n * output.area())])
            .with([("KH", y.size), ("KW", x.size), ("SH", y.stride), ("SW", x.stride)])
            .with([("DH", y.dilation), ("DW", x.dilation)])
            .with([("PT", y.pad[0]), ("PB", y.pad[1]), ("PL", x.pad[0]), ("PR", x.pad[1])])
            .with([("G", op.conv().map_or(1, |conv| conv.groups()))])
            .with([("A", parameter(0)), ("B", parameter(1))])
            .with([("activation", activation.name())])
            .with([("pad_mode", op.geometry().pad_mode().to_string())])
    }

    pub fn with(
        mut self,
        more: impl IntoIterator<Item = (&'static str, impl Into<Value>)>,
    ) -> Self {
        self.0.extend(more.into_iter().map(|(name, value)| (name, value.into())));
        self
    }
}

impl Formula {
    pub fn value(&self, variables: &Variables) -> Result<Value, KernelError> {
        let is_known = |name: &str| {
            variables.0.contains_key(name) || ENVIRONMENT.globals().any(|(known, _)| known == name)
        };
        if let Some(unknown) = self.names().into_iter().find(|name| !is_known(name)) {
            let known = variables.0.keys().copied().collect::<Vec<_>>().join(", ");
            return Err(self.error(format!("'{unknown}' is none of {known}")));
        }
        let value =
            ENVIRONMENT.compile_expression(&self.0).and_then(|it| it.eval(Serde(&variables.0)));
        value.map_err(|error| self.error(reason(&error)))
    }

    /// True is 1.
    pub fn number(&self, variables: &Variables) -> Result<f64, KernelError> {
        let value = self.value(variables)?;
        let truth = bool::try_from(value.clone()).map(f64::from);
        truth
            .or(f64::try_from(value.clone()))
            .map_err(|_| self.error(format!("'{value}' is not a number")))
    }

    pub fn count(&self, variables: &Variables) -> Result<usize, KernelError> {
        match self.number(variables)? {
            number if f64::from(number as u32) == number => Ok(number as usize),
            number => {
                Err(self.error(format!("{number} is not a count; to round, use // or ceil()")))
            }
        }
    }

    /// The variables in it with their values, such as "KH = 5, KW = 3".
    pub fn inputs(&self, variables: &Variables) -> String {
        let given = |name: String| Some(format!("{name} = {}", variables.0.get(&*name)?));
        self.names().into_iter().filter_map(given).collect::<Vec<_>>().join(", ")
    }

    fn names(&self) -> Vec<String> {
        let names =
            ENVIRONMENT.compile_expression(&self.0).map(|it| it.undeclared_variables(false));
        let mut names = Vec::from_iter(names.unwrap_or_default());
        names.sort();
        names
    }

    fn error(&self, reason: String) -> KernelError {
        KernelError::Formula { formula: self.0.clone(), reason }
    }
}

fn reason(error: &minijinja::Error) -> String {
    error.detail().map_or_else(|| error.kind().to_string(), str::to_owned)
}

impl TryFrom<toml::Value> for Formula {
    type Error = KernelError;

    fn try_from(value: toml::Value) -> Result<Self, KernelError> {
        let formula = Self(value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        if formula.0.len() > MAX_LENGTH {
            return Err(formula.error(format!("it is longer than {MAX_LENGTH} characters")));
        }
        let compiled = ENVIRONMENT.compile_expression(&formula.0).map(drop);
        compiled.map_err(|error| formula.error(reason(&error))).map(|()| formula)
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}
