//! Turns a formula's text into what minijinja evaluates. That has no shifts, and no names for formulas.

use std::sync::LazyLock;

use regex_lite::Regex;

const MAX_DEPTH: usize = 16;
pub(super) const MAX_LENGTH: usize = 20_000;

const SHIFTS: [&str; 2] = ["<<", ">>"];
/// What binds more loosely than a shift, as in C.
const LOOSER: [&str; 13] =
    [",", "<", ">", "<=", ">=", "==", "!=", "and", "or", "not", "in", "if", "else"];

/// Joined, they are the text again.
fn tokens(text: &str) -> Vec<&str> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s)'[^']*'|"[^"]*"|[\w.]+|<<|>>|[<>=!]=|."#).expect("valid")
    });
    TOKEN.find_iter(text).map(|token| token.as_str()).collect()
}

/// With each name that has a `definition` replaced by it. `None` if that does not end.
pub(super) fn expand<'a>(
    text: &str,
    definition: impl Fn(&str) -> Option<&'a str>,
) -> Option<String> {
    let mut text = text.to_owned();
    for _ in 0..MAX_DEPTH {
        let replace = |token: &str| definition(token).map_or(token.into(), |it| format!("({it})"));
        let next: String = tokens(&text).into_iter().map(replace).collect();
        if next == text {
            return Some(text);
        }
        text = Some(next).filter(|next| next.len() <= MAX_LENGTH)?;
    }
    None
}

/// With each `a << b` and `a >> b` written as a product or quotient.
pub(super) fn without_shifts(text: &str) -> String {
    let mut text = text.to_owned();
    loop {
        let tokens = tokens(&text);
        let Some(at) = tokens.iter().position(|token| SHIFTS.contains(token)) else { return text };
        let start = at - operand_length(tokens[..at].iter().rev(), [")", "]"], ["(", "["]);
        let end = at + 1 + operand_length(tokens[at + 1..].iter(), ["(", "["], [")", "]"]);
        let [before, value, places, after] =
            [0..start, start..at, at + 1..end, end..tokens.len()].map(|part| tokens[part].concat());
        let operator = if tokens[at] == "<<" { "*" } else { "//" };
        text = format!("{before} (({value}) {operator} 2 ** ({places})) {after}");
    }
}

/// How many of the `tokens` that lead away from a shift belong to it.
fn operand_length<'a>(
    tokens: impl Iterator<Item = &'a &'a str>,
    inwards: [&str; 2],
    outwards: [&str; 2],
) -> usize {
    let mut depth = 0;
    let belongs = |token: &&&str| {
        depth += i32::from(inwards.contains(token)) - i32::from(outwards.contains(token));
        depth > 0 || (depth == 0 && !LOOSER.contains(token) && !SHIFTS.contains(token))
    };
    tokens.take_while(belongs).count()
}
