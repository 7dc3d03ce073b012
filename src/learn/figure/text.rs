//! Text in several colours. `<i:…>`, `<f:…>` and `<o:…>` are in the colours of the input, the
//! filter and the output, `<a:…>` in the accent, `<b:…>` strong, `<w:…>` weak and `<m:…>` code.

use egui::Color32;

use super::direction::RIGHT_TO_LEFT;
use crate::draw::display::fonts::runs_leftwards;
use crate::draw::display::theme::Colours;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Text(pub Vec<TextRun>);

#[derive(Clone, Debug, PartialEq)]
pub struct TextRun {
    pub text: String,
    pub colour: Color32,
    pub face: Face,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Face {
    Regular,
    Strong,
    Code,
}

/// Chinese and Japanese, whose letters are square, and whose lines break between any two.
pub(crate) fn is_unspaced(letter: char) -> bool {
    matches!(letter, '\u{2e80}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{ff00}'..='\u{ff60}')
}

impl Face {
    /// A little more than the width of `letter` at size 1, so that text fits with no font at hand.
    fn advance(self, letter: char) -> f32 {
        let regular = match letter {
            _ if is_unspaced(letter) => return 1.0,
            '\u{ac00}'..='\u{d7af}' | '\u{1f000}'.. => return 1.0,
            RIGHT_TO_LEFT => return 0.0,
            _ if self == Self::Code => return 0.605,
            'i' | 'j' | 'l' | 'I' | ' ' | '.' | ',' | ':' | ';' | '·' | '’' | '\'' | '!' => 0.28,
            'f' | 'r' | 't' | '(' | ')' | '[' | ']' | '/' | '⌊' | '⌋' => 0.38,
            'm' | 'w' | 'M' | 'W' | '…' | '→' | '%' => 0.92,
            'a'..='z' => 0.585,
            '0'..='9' => 0.63,
            _ if runs_leftwards(letter) => 0.58,
            _ => 0.69,
        };
        if self == Self::Strong { 1.04 * regular } else { regular }
    }
}

impl Text {
    pub fn plain(text: impl Into<String>, colour: Color32, face: Face) -> Self {
        Self(vec![TextRun { text: text.into(), colour, face }])
    }

    pub fn parse(mut markup: &str, colours: &Colours) -> Self {
        let mut runs = Vec::new();
        let mut push = |text: &str, (colour, face)| {
            runs.extend((!text.is_empty()).then(|| TextRun { text: text.into(), colour, face }))
        };
        let usual = (colours.text, Face::Regular);
        while let Some((before, after)) = markup.split_once('<') {
            push(before, usual);
            let tagged = after.split_once('>').and_then(|(inside, rest)| {
                let (tag, text) = inside.split_once(':')?;
                let style = match tag {
                    "i" => (colours.input, Face::Strong),
                    "f" => (colours.filter, Face::Strong),
                    "o" => (colours.output, Face::Strong),
                    "a" => (colours.accent, Face::Strong),
                    "b" => (colours.text, Face::Strong),
                    "w" => (colours.weak, Face::Regular),
                    "m" => (colours.text, Face::Code),
                    _ => return None,
                };
                Some((text, style, rest))
            });
            let (text, style, rest) = tagged.unwrap_or(("<", usual, after));
            push(text, style);
            markup = rest;
        }
        push(markup, usual);
        Self(runs)
    }

    pub(crate) fn strong(mut self) -> Self {
        let regular = self.0.iter_mut().filter(|run| run.face == Face::Regular);
        regular.for_each(|run| run.face = Face::Strong);
        self
    }

    pub fn width(&self, size: f32) -> f32 {
        let of_run = |run: &TextRun| run.text.chars().map(|c| run.face.advance(c)).sum::<f32>();
        size * self.0.iter().map(of_run).sum::<f32>()
    }

    /// `size`, or less if that is what fits in `room`.
    pub(crate) fn size_within(&self, size: f32, room: f32) -> f32 {
        size.min(room / self.width(1.0).max(0.1))
    }

    /// Broken into lines of at most `room`: at spaces, and within a word that is too long.
    pub fn wrapped(&self, size: f32, room: f32) -> Vec<Self> {
        let (mut words, mut width, mut before) = (vec![Self::default()], 0.0, ' ');
        for run in &self.0 {
            // A size such as 3 × 3 is one word, and so is a piece of code.
            let (gaps, glued) =
                if run.face == Face::Code { (" ", "\0") } else { (" × ", "\0×\0") };
            for letter in run.text.replace('\n', " ").replace(gaps, glued).chars() {
                let shown = if letter == '\0' { ' ' } else { letter };
                let advance = size * run.face.advance(shown);
                let may_break = before == ' ' || is_unspaced(before) || is_unspaced(letter);
                if (may_break && !" 、。，．：；！？）」』".contains(letter))
                    || width + advance > room
                {
                    words.push(Self::default());
                    width = 0.0;
                }
                let last = words.len() - 1;
                words[last].append(Self::plain(shown, run.colour, run.face));
                (width, before) = (width + advance, letter);
            }
        }
        let mut lines = vec![Self::default()];
        for word in words {
            match lines.last_mut() {
                Some(line) if line.0.is_empty() || line.width(size) + word.width(size) <= room => {
                    line.append(word)
                }
                _ => lines.push(word),
            }
        }
        if self.runs_leftwards() {
            for run in lines.iter_mut().filter_map(|line| line.0.first_mut()) {
                run.text.insert(0, RIGHT_TO_LEFT);
            }
        }
        lines
    }

    pub fn append(&mut self, other: Self) {
        for run in other.0 {
            match self.0.last_mut() {
                Some(last) if (last.colour, last.face) == (run.colour, run.face) => {
                    last.text += &run.text
                }
                _ => self.0.push(run),
            }
        }
    }
}

impl std::fmt::Display for Text {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.0.iter().try_for_each(|run| f.write_str(&run.text))
    }
}
