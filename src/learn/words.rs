//! A lesson's translations of what its diagrams write. In both, `#` stands for a number.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};
use serde::Deserialize;
use toml::Spanned;

/// A label with more numbers is a sum, whose length varies, so it is translated piece by piece.
const MOST_NUMBERS: usize = 12;

static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"−?\b\d+(\.\d+)?(e−?\d+)?( [kMGT])?\b"));
/// A tag with its words, or the words between two.
static PIECE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(<\w:)?([^<>]+)"));
/// `#2` is the second number, wherever it stands.
static BLANK: LazyLock<Regex> = LazyLock::new(|| pattern(r"#([1-9])?"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("it is valid")
}

#[derive(Debug, Default, Deserialize)]
#[serde(transparent)]
pub(super) struct Words(BTreeMap<String, Spanned<String>>);

impl Words {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn translations(&self) -> impl Iterator<Item = &Spanned<String>> {
        self.0.values()
    }

    /// The whole of `markup` if there is a translation of that, and otherwise its pieces.
    pub(super) fn translate<'a>(&self, markup: &'a str) -> Cow<'a, str> {
        if self.is_empty() {
            return markup.into();
        }
        let piece = |found: &Captures| {
            let own = self.look_up(found[2].trim());
            let words =
                own.map_or(found[2].into(), |own| found[2].replacen(found[2].trim(), &own, 1));
            format!("{}{words}", found.get(1).map_or("", |tag| tag.as_str()))
        };
        self.look_up(markup).map_or_else(|| PIECE.replace_all(markup, piece), Cow::Owned)
    }

    fn look_up(&self, phrase: &str) -> Option<String> {
        let translation = self.0.get(&*NUMBER.replace_all(phrase, "#"))?.get_ref();
        let numbers = Vec::from_iter(NUMBER.find_iter(phrase).map(|number| number.as_str()));
        let mut turns = 0..;
        let number = |blank: &Captures| {
            let chosen = blank.get(1).and_then(|digit| digit.as_str().parse::<usize>().ok());
            let place = chosen.map(|place| place - 1).or_else(|| turns.next());
            place.and_then(|place| numbers.get(place)).copied().unwrap_or("#")
        };
        Some(BLANK.replace_all(translation, number).into())
    }
}

/// The keys under which `markup` is best translated.
pub(super) fn phrases(markup: &str) -> Vec<String> {
    let key = |phrase: &str| NUMBER.replace_all(phrase, "#").into_owned();
    let has_a_word = |piece: &String| {
        piece.split(|letter: char| !letter.is_alphabetic()).any(|word| word.chars().count() > 1)
    };
    let pieces = PIECE.captures_iter(markup).map(|found| key(found[2].trim()));
    let pieces = Vec::from_iter(pieces.filter(has_a_word));
    let is_a_sum = markup.contains(">×<") || NUMBER.find_iter(markup).count() > MOST_NUMBERS;
    if pieces.len() < 3 || is_a_sum { pieces } else { vec![key(markup)] }
}
