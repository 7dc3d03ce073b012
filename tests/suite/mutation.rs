//! Seeded damage to our own sample files.

use std::sync::LazyLock;

use fastrand::Rng;
use regex_lite::Regex;

const NUMBERS: [&str; 18] = [
    "0",
    "0",
    "1",
    "2",
    "3",
    "7",
    "-1",
    "129",
    "16384",
    "65536",
    "4294967296",
    "9223372036854775807",
    "18446744073709551615",
    "0.5",
    "1e38",
    "1e-45",
    "inf",
    "nan",
];

/// One to three changes, each to a number, a word, a line or a mark.
pub fn text(text: &str, others: &[String], rng: &mut Rng) -> String {
    static PIECES: LazyLock<[Regex; 4]> = LazyLock::new(|| {
        [r"-?\d+(\.\d+)?", r"[\w-]+", r".*\n", r"\W"].map(|p| Regex::new(p).unwrap())
    });
    let mut text = text.to_owned();
    for _ in 0..rng.usize(1..=3) {
        let kind = rng.choice([0, 0, 0, 1, 1, 2, 3]).unwrap();
        let spans = |text| PIECES[kind].find_iter(text).map(|m| m.range()).collect::<Vec<_>>();
        let other = rng.choice(others).unwrap();
        let borrowed = rng.choice(spans(other)).map_or("", |span| &other[span]);
        let Some(span) = rng.choice(spans(&text)) else { continue };
        let new = match rng.u8(..4) {
            _ if kind == 0 => rng.choice(NUMBERS).unwrap().into(),
            0 => String::new(),
            1 => format!("{}{borrowed}", &text[span.clone()]),
            _ => borrowed.into(),
        };
        text.replace_range(span, &new);
    }
    text
}

/// One or two changes to a shader that mostly still compile: to a number, an operator, a name, or a
/// whole statement.
pub fn code(text: &str, rng: &mut Rng) -> String {
    static PIECES: LazyLock<[Regex; 4]> = LazyLock::new(|| {
        [r"\b\d+", " [-+*/%] ", r"\b[a-z_]+\b", r" +[^{}\n]*;\n"].map(|p| Regex::new(p).unwrap())
    });
    let mut text = text.to_owned();
    for _ in 0..rng.usize(1..=2) {
        let kind = rng.usize(..PIECES.len());
        let spans = Vec::from_iter(PIECES[kind].find_iter(&text).map(|found| found.range()));
        let at = rng.usize(..spans.len());
        let neighbour = &spans[(at + rng.usize(1..6)) % spans.len()];
        let new = match kind {
            0 => rng.choice(["0", "1", "3", "33", "257", "65536", "2147483647", "4294967295"]),
            1 => rng.choice([" + ", " - ", " * ", " / ", " % ", " << ", " ^ "]),
            2 => Some(&text[neighbour.clone()]),
            _ => rng.choice(["", "return;\n", "workgroupBarrier();\n", &text[neighbour.clone()]]),
        };
        text = [&text[..spans[at].start], new.unwrap(), &text[spans[at].end..]].concat();
    }
    text
}

/// Only numbers change, so that most results are still read.
pub fn numbers(text: &str, rng: &mut Rng) -> String {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b\d+(\.\d+)?\b").unwrap());
    let count = NUMBER.find_iter(text).count();
    let change = |found: &regex_lite::Captures| match rng.usize(..count) {
        0..3 => rng.choice(&NUMBERS[..12]).unwrap().to_string(),
        _ => found[0].into(),
    };
    NUMBER.replace_all(text, change).into()
}

/// One to three changes, half of them near the start, where headers are.
pub fn bytes(bytes: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..rng.usize(1..=3) {
        let reach = if rng.bool() { bytes.len().min(256) } else { bytes.len() };
        let Some(at) = rng.choice(0..reach) else { break };
        match rng.u8(..12) {
            0 => bytes.truncate(at),
            1 => drop(bytes.remove(at)),
            2 => bytes.insert(at, rng.u8(..)),
            3 => bytes[at..].iter_mut().take(rng.usize(2..10)).for_each(|byte| *byte = 0xff),
            4..7 => bytes[at] = rng.choice([0, 1, 2, 3, 4, 5, 6, 8, 16, 32, 0x7f, 0x80]).unwrap(),
            7..9 => {
                let digit = bytes[at..].iter_mut().find(|byte| byte.is_ascii_digit());
                digit.into_iter().for_each(|digit| *digit = rng.u8(b'0'..=b'9'));
            }
            _ => bytes[at] ^= 1 << rng.u8(..8),
        }
    }
    bytes
}
