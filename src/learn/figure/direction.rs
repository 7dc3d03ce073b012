//! Lines with Hebrew, Arabic or another script that runs from right to left.
//!
//! egui sets each such word rightly, but puts the words from left to right. So it is given them in
//! the order in which they are seen. A formula or a size such as 3 × 5 stays whole, from left to
//! right, as textbooks in those scripts print it.

use super::{Text, TextRun};
use crate::draw::display::fonts::{LEFT_TO_RIGHT, runs_leftwards};

/// Starts a line of a paragraph that runs from right to left, whatever the line's own letters.
pub(super) const RIGHT_TO_LEFT: char = '\u{200f}';
const PAIRS: [[char; 2]; 6] =
    [['(', ')'], ['[', ']'], ['{', '}'], ['⌊', '⌋'], ['<', '>'], ['«', '»']];
/// The first of [`PAIRS`] enclose a formula.
const BRACKETS: usize = 4;

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Leftwards,
    Rightwards,
    /// Spaces and punctuation, which go with the line.
    Neutral,
}

impl Text {
    pub fn runs_leftwards(&self) -> bool {
        let mut letters = self.0.iter().flat_map(|run| run.text.chars());
        letters.any(|letter| letter == RIGHT_TO_LEFT || runs_leftwards(letter))
    }

    /// With its words from left to right, and marks that keep an SVG's viewer from moving them.
    pub fn as_seen(&self) -> Self {
        if !self.runs_leftwards() {
            return self.clone();
        }
        let styled = self.0.iter().flat_map(|run| run.text.chars().map(move |it| (it, run)));
        let (letters, runs): (Vec<char>, Vec<&TextRun>) =
            styled.filter(|&(letter, _)| letter != RIGHT_TO_LEFT).unzip();
        let directions = directions(&letters);
        let is_one_piece = |&a: &usize, &b: &usize| match directions[a] {
            Direction::Leftwards => directions[b] == directions[a] && runs[a] == runs[b],
            Direction::Rightwards => directions[b] == directions[a],
            Direction::Neutral => false,
        };
        let (places, mut seen) = (Vec::from_iter(0..letters.len()), Self::default());
        for piece in places.chunk_by(is_one_piece).rev() {
            for &i in piece {
                let is_neutral = directions[i] == Direction::Neutral;
                let mut text =
                    String::from(if is_neutral { mirrored(letters[i]) } else { letters[i] });
                // egui would turn a run of Arabic digits round, as it does their letters.
                let ends_a_word = directions[i] != Direction::Leftwards || piece.last() == Some(&i);
                if runs_leftwards(letters[i]) && ends_a_word {
                    text.push(LEFT_TO_RIGHT);
                }
                seen.append(Self::plain(text, runs[i].colour, runs[i].face));
            }
        }
        seen
    }
}

fn mirrored(letter: char) -> char {
    let pair = PAIRS.iter().find(|pair| pair.contains(&letter));
    pair.map_or(letter, |&[open, close]| if letter == open { close } else { open })
}

fn directions(letters: &[char]) -> Vec<Direction> {
    let is_digit =
        |i: Option<usize>| i.and_then(|i| letters.get(i)).is_some_and(|it| it.is_numeric());
    let mut directions: Vec<Direction> = Vec::new();
    for (i, &letter) in letters.iter().enumerate() {
        directions.push(match letter {
            _ if letter.is_numeric() => Direction::Rightwards,
            '،' => Direction::Neutral,
            _ if runs_leftwards(letter) => Direction::Leftwards,
            // Joiners, which Persian has inside its words.
            '\u{200c}' | '\u{200d}' if i > 0 => directions[i - 1],
            '−' if is_digit(Some(i + 1)) => Direction::Rightwards,
            '%' if is_digit(i.checked_sub(1)) => Direction::Rightwards,
            _ if letter.is_alphabetic() => Direction::Rightwards,
            _ => Direction::Neutral,
        });
    }
    // Arabic's own decimal point is among its letters.
    for i in 1..letters.len() {
        if is_digit(Some(i - 1)) && is_digit(Some(i + 1)) && matches!(letters[i], '٫' | '٬') {
            directions[i] = Direction::Rightwards;
        }
    }
    for (start, letter) in letters.iter().enumerate() {
        let Some([_, close]) = PAIRS[..BRACKETS].iter().find(|[open, _]| open == letter) else {
            continue;
        };
        let Some(length) = letters[start..].iter().position(|it| it == close) else { continue };
        let enclosed = &mut directions[start..=start + length];
        if !enclosed.contains(&Direction::Leftwards) {
            enclosed.fill(Direction::Rightwards);
        }
    }
    // What lies between two parts of a formula belongs to it, unless it ends a clause.
    let firm = Vec::from_iter((0..letters.len()).filter(|&i| directions[i] != Direction::Neutral));
    for &[before, after] in firm.array_windows() {
        let between = &letters[before + 1..after];
        let ends_a_clause = between.iter().any(|it| PAIRS[..BRACKETS].as_flattened().contains(it))
            || between.array_windows().any(|&[mark, next]| ".,،:;?!".contains(mark) && next == ' ');
        if [directions[before], directions[after]] == [Direction::Rightwards; 2] && !ends_a_clause {
            directions[before..after].fill(Direction::Rightwards);
        }
    }
    directions
}
