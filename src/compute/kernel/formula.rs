//! Numbers in a kernel's description, written as formulas of the layer: `ceil(OW / 2)`.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use minijinja::value::Serde;
use minijinja::{Environment, Expression, UndefinedBehavior, Value};
use serde::Deserialize;

use super::{KernelError, rewriting};
use crate::math::op::Op;

const MAX_LENGTH: usize = 1000;

static ENVIRONMENT: LazyLock<Environment> = LazyLock::new(|| {
    let mut environment = Environment::empty();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_fuel(Some(rewriting::MAX_LENGTH as u64));
    environment.add_function("ceil", |value: f64| value.ceil() as i64);
    environment.add_function("floor", |value: f64| value.floor() as i64);
    environment.add_function("log2", f64::log2);
    environment.add_function("min", |a: Value, b: Value| a.min(b));
    environment.add_function("max", |a: Value, b: Value| a.max(b));
    environment.add_function("align", |value: u32, step: u32| {
        Value::from(value.checked_next_multiple_of(step))
    });
    environment
});

/// What the layer gives, and what a description names for itself.
#[derive(Clone, Default)]
pub(super) struct Variables(BTreeMap<&'static str, Value>, BTreeMap<String, Formula>);

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Formula(String);

impl Variables {
    pub(super) fn of(op: &Op) -> Self {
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
        Self::default()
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

    pub(super) fn with(
        mut self,
        more: impl IntoIterator<Item = (&'static str, impl Into<Value>)>,
    ) -> Self {
        self.0.extend(more.into_iter().map(|(name, value)| (name, value.into())));
        self
    }

    /// With names for more formulas. A name that is taken keeps its meaning.
    pub(super) fn naming<'a>(
        mut self,
        more: impl IntoIterator<Item = (&'a String, &'a Formula)>,
    ) -> Self {
        for (name, formula) in more {
            // A constant may go by its number.
            if !self.has(name) && !name.starts_with(|first: char| first.is_ascii_digit()) {
                self.1.insert(name.clone(), formula.clone());
            }
        }
        self
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
            || self.1.contains_key(name)
            || ENVIRONMENT.globals().any(|(function, _)| function == name)
    }
}

impl Formula {
    pub(super) fn value(&self, variables: &Variables) -> Result<Value, KernelError> {
        let whole = self.expanded(&variables.1)?;
        if let Some(unknown) = whole.names().into_iter().find(|name| !variables.has(name)) {
            let known = variables.0.keys().copied().chain(variables.1.keys().map(String::as_str));
            let known = known.collect::<Vec<_>>().join(", ");
            return Err(self.error(format!("'{unknown}' is none of {known}")));
        }
        let value = whole.compile().and_then(|it| it.eval(Serde(&variables.0)));
        value.map_err(|error| self.error(reason(&error)))
    }

    /// With the `named` formulas written out in it.
    pub(super) fn expanded(&self, named: &BTreeMap<String, Self>) -> Result<Self, KernelError> {
        let whole = rewriting::expand(&self.0, |name| Some(&named.get(name)?.0));
        whole.map(Self).ok_or_else(|| self.error("a name in it is defined through itself".into()))
    }

    /// True is 1.
    pub(super) fn number(&self, variables: &Variables) -> Result<f64, KernelError> {
        let value = self.value(variables)?;
        let truth = bool::try_from(value.clone()).map(f64::from);
        truth
            .or(f64::try_from(value.clone()))
            .map_err(|_| self.error(format!("'{value}' is not a number")))
    }

    pub(super) fn count(&self, variables: &Variables) -> Result<usize, KernelError> {
        match self.number(variables)? {
            number if f64::from(number as u32) == number => Ok(number as usize),
            number => {
                Err(self.error(format!("{number} is not a count; to round, use // or ceil()")))
            }
        }
    }

    /// The variables in it with their values, such as "KH = 5, KW = 3".
    pub(super) fn inputs(&self, variables: &Variables) -> String {
        let given = |name: String| {
            let value = Self(name.clone()).value(variables).ok()?;
            ENVIRONMENT.globals().all(|(it, _)| it != name).then(|| format!("{name} = {value}"))
        };
        self.names().into_iter().filter_map(given).collect::<Vec<_>>().join(", ")
    }

    pub fn holds_for(&self, op: &Op) -> bool {
        self.value(&Variables::of(op)).is_ok_and(|value| value.is_true())
    }

    /// Formulas that are all true when it is.
    pub fn clauses(&self) -> Vec<Self> {
        let is_conjunction = !self.0.split(' ').any(|word| ["or", "if"].contains(&word));
        let clauses =
            self.0.split(" and ").map(|text| Self::try_from(toml::Value::from(text)).ok());
        clauses.collect::<Option<_>>().filter(|_| is_conjunction).unwrap_or(vec![self.clone()])
    }

    /// Those that are written in it, without their signs.
    pub fn numbers(&self) -> Vec<f64> {
        let words = self.0.split(|c: char| !c.is_alphanumeric() && c != '.');
        words.filter_map(|word| word.parse().ok()).collect()
    }

    /// Of its variables and functions.
    pub fn names(&self) -> Vec<String> {
        let names = self.compile().map(|it| it.undeclared_variables(false));
        let mut names = Vec::from_iter(names.unwrap_or_default());
        names.sort();
        names
    }

    fn compile(&self) -> Result<Expression<'static, 'static>, minijinja::Error> {
        ENVIRONMENT.compile_expression_owned(rewriting::without_shifts(&self.0))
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
        let compiled = formula.compile().map(drop);
        compiled.map_err(|error| formula.error(reason(&error))).map(|()| formula)
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn formula(text: &str) -> Formula {
        toml::Value::from(text).try_into().unwrap()
    }

    #[test]
    fn shifts_and_logarithms_give_what_python_gives() {
        let variables = Variables::default().with([("W", 37)]).with([("mode", "a<<b")]);
        for (text, expected) in [
            ("1 << 2 + 1", 8.0),
            ("W + 3 >> 2", 10.0),
            ("-W >> 1", -19.0),
            ("1 << 6 >> 2 << 1", 32.0),
            ("1 << (8 >> 2)", 4.0),
            ("max(W >> 1, 1 << 4) * 2", 36.0),
            ("W>>5 if 1<<5 < W and mode == 'a<<b' else 7", 1.0),
            ("W >> 2 in [8, 1 + 8 << 0]", 1.0),
            ("ceil(log2(W)) + ceil(log2(64)) + ceil(log2(1))", 12.0),
            ("(1 << 32) * ((1 << ceil(log2(W))) - W) // W + 1", 3_134_165_325.0),
        ] {
            assert_eq!(formula(text).number(&variables), Ok(expected), "{text}");
        }
    }

    #[test]
    fn names_stand_for_formulas_and_never_hide_the_layers() {
        let named = [("A", "B + 1"), ("B", "W << 1"), ("W", "0"), ("1", "0"), ("LOOP", "LOOP + A")];
        let named = BTreeMap::from(named.map(|(name, text)| (name.to_owned(), formula(text))));
        let variables = Variables::default().with([("W", 5)]).naming(&named);
        assert_eq!(formula("2 * A").count(&variables), Ok(22));
        assert!(formula("LOOP").count(&variables).unwrap_err().to_string().contains("itself"));
    }
}
