//! The numbers of a figure by name, and the sentences and code that are filled in with them.
//!
//! `{OH}` and `{OH * OW}` give a value, `{if sy > 1}…{else}…{end}` chooses between wordings, and
//! `{{` is a brace. A brace that no name or bracket follows is only text.

use std::collections::BTreeMap;
use std::fmt::Display;

use minijinja::{Environment, Value};

use crate::draw::display::number;

/// Stands for a value that the animation has not reached.
pub(super) const UNKNOWN: &str = "?";
const LONGEST_FORMULA: usize = 200;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Facts(BTreeMap<&'static str, (String, Option<f64>)>);

/// What is wrong with a template, and the part of it that is.
#[derive(Debug)]
pub(super) struct Unfilled {
    pub quote: String,
    pub reason: String,
}

impl Facts {
    pub(super) fn set(&mut self, name: &'static str, value: impl Display) {
        let text = value.to_string();
        let number = match &*text {
            "true" => Some(1.0),
            "false" => Some(0.0),
            text => text.replace('−', "-").parse().ok(),
        };
        self.0.insert(name, (text, number));
    }

    /// It reads as "57 M", and is exact in formulas.
    pub(super) fn set_count(&mut self, name: &'static str, count: usize) {
        self.0.insert(name, (number::count(count), Some(count as f64)));
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        Some(&self.0.get(name)?.0)
    }

    pub fn number(&self, name: &str) -> Option<f64> {
        self.0.get(name)?.1
    }

    /// `functions` are the other names that `formula` may use. `None` while a part is unknown.
    pub(super) fn evaluate(
        &self,
        formula: &str,
        functions: &Environment,
    ) -> Result<Option<Value>, String> {
        if formula.len() > LONGEST_FORMULA {
            return Err(format!("a formula may have at most {LONGEST_FORMULA} letters"));
        }
        let reason = |error: minijinja::Error| {
            let detail = error.detail().map_or_else(|| error.kind().to_string(), str::to_owned);
            format!("cannot work out '{formula}': {detail}")
        };
        let expression = functions.compile_expression_owned(formula.to_owned()).map_err(reason)?;
        let mut values = BTreeMap::new();
        for name in expression.undeclared_variables(false) {
            let value = match self.0.get(&*name) {
                Some((text, _)) if text == UNKNOWN => return Ok(None),
                Some((_, Some(number))) if number.fract() == 0.0 => Value::from(*number as i64),
                Some((_, Some(number))) => Value::from(*number),
                Some((text, None)) => Value::from(text.clone()),
                None if functions.globals().any(|(known, _)| known == name) => continue,
                None => {
                    let functions = functions.globals().map(|(name, _)| format!("{name}(…)"));
                    let names = functions.chain(self.0.keys().map(|&name| name.into()));
                    let names = Vec::from_iter(names).join(", ");
                    return Err(format!("this diagram has no '{name}': it has {names}"));
                }
            };
            values.insert(name, value);
        }
        expression.eval(values).map(Some).map_err(reason)
    }

    /// Every formula is worked out, so that a mistake in a wording that is not chosen shows too.
    pub(super) fn fill(&self, template: &str) -> Result<String, Unfilled> {
        let (mut text, mut rest, functions) = (String::new(), template, Environment::empty());
        // Each `if` that is open, and whether the wording that we are in is the chosen one.
        let mut open: Vec<(&str, bool)> = Vec::new();
        while !rest.is_empty() {
            let (piece, after) = split_piece(rest);
            let wrong = |reason: String| Unfilled { quote: piece.into(), reason };
            let lone = || wrong(format!("{piece} has no {{if …}} before it"));
            let evaluate = |formula| {
                let value = self.evaluate(formula, &functions);
                value.map_err(|reason| wrong(reason + ". For a brace itself, write {{"))
            };
            let is_chosen = open.iter().all(|&(_, is_chosen)| is_chosen);
            let mut filled = String::new();
            match piece.strip_prefix('{').and_then(|piece| piece.strip_suffix('}')) {
                None if matches!(piece, "{{" | "}}") => filled += &piece[1..],
                None => filled += piece,
                Some("else") => open.last_mut().ok_or_else(lone)?.1 ^= true,
                Some("end") => drop(open.pop().ok_or_else(lone)?),
                Some(name) if let Some(fact) = self.text(name) => filled += fact,
                Some(tag) if let Some(condition) = tag.strip_prefix("if ") => {
                    open.push((piece, evaluate(condition)?.is_some_and(|it| it.is_true())));
                }
                Some(formula) => filled = evaluate(formula)?.map_or(UNKNOWN.into(), spelled),
            }
            if is_chosen {
                text += &filled;
            }
            rest = after;
        }
        match open.pop() {
            None => Ok(text),
            Some((tag, _)) => {
                Err(Unfilled { quote: tag.into(), reason: format!("{tag} has no {{end}}") })
            }
        }
    }
}

/// A tag, a doubled or a lone brace, or the text up to the next brace.
fn split_piece(text: &str) -> (&str, &str) {
    let is_tag = text.starts_with('{')
        && text[1..].starts_with(|first: char| first.is_ascii_alphabetic() || first == '(');
    text.split_at(match text.find(['{', '}']) {
        _ if text.starts_with("{{") || text.starts_with("}}") => 2,
        _ if is_tag && let Some(end) = text.find('}') => end + 1,
        Some(brace) => brace.max(1),
        None => text.len(),
    })
}

fn spelled(value: Value) -> String {
    match f64::try_from(value.clone()) {
        Ok(number) if number.fract() != 0.0 => number::significant(number, 3),
        Ok(number) => number.to_string().replace('-', "−"),
        Err(_) => value.to_string(),
    }
}
