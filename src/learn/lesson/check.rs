//! The mistakes in a lesson's file that show before any step is worked.

use std::sync::Arc;

use toml::Spanned;

use super::{LISTINGS, Lesson, LessonStep, MOST_BYTES, is_code, usual};
use crate::draw::display::fonts;
use crate::learn::control::Control;
use crate::learn::error::Mistake;
use crate::model::scene::{Setting, Weights};

const MOST_STEPS: usize = 100;
const MOST_QUESTIONS: usize = 8;
const MOST_TRIES: usize = 99;
/// In letters: of a title, of a question or hint, and of a step's text or code.
const LONGEST: [usize; 3] = [120, 240, 1000];
const MOST_LINES_OF_CODE: usize = 10;

impl Lesson {
    pub(super) fn parse(name: &str, text: Arc<str>) -> Result<Self, Mistake> {
        let at = |offset, reason: &str| Mistake::new(name, &text, offset, reason);
        if text.len() as u64 > MOST_BYTES {
            return Err(at(0, "a lesson may take at most 1 MiB"));
        }
        if let Some(offset) = text.find(char::REPLACEMENT_CHARACTER) {
            return Err(at(offset, "this is not UTF-8: save the file in that encoding"));
        }
        let lesson: Self = toml::from_str(&text).map_err(|error| {
            let reason = error.message().trim_end().replace("usize", "whole number");
            at(error.span().map_or(0, |span| span.start), &(reason + advice(&text, &error)))
        })?;
        let lesson = Self { name: name.into(), text, ..lesson };
        lesson.check()?;
        Ok(lesson)
    }

    fn check(&self) -> Result<(), Mistake> {
        let wrong = |span, reason: String| Err(self.mistake_at(span, "", &reason));
        if self.steps.is_empty() {
            return wrong(
                0..0,
                "a lesson needs [[steps]], each with a title, diagram and text".into(),
            );
        }
        if let Some(step) = self.steps.get(MOST_STEPS) {
            return wrong(
                step.title.span(),
                format!("a lesson may have at most {MOST_STEPS} steps"),
            );
        }
        if let Some(tries) =
            self.tries.as_ref().filter(|_| !(1..=MOST_TRIES).contains(&self.tries()))
        {
            return wrong(tries.span(), format!("tries must be from 1 to {MOST_TRIES}"));
        }
        for (words, longest) in self.all_words() {
            // XML cannot hold these, even escaped.
            let is_unfit = |&it: &char| {
                (it.is_control() && !it.is_ascii_whitespace())
                    || "\u{c}\u{fffe}\u{ffff}".contains(it)
            };
            if let Some(letter) = words.get_ref().chars().find(is_unfit) {
                return wrong(words.span(), format!("{letter:?} cannot be shown: take it out"));
            }
            if words.get_ref().chars().count() > longest {
                return wrong(words.span(), format!("this may have at most {longest} letters"));
            }
        }
        self.steps.iter().try_for_each(|step| self.check_step(step))
    }

    fn check_step(&self, step: &LessonStep) -> Result<(), Mistake> {
        let wrong = |span, reason: String| Err(self.mistake_at(span, "", &reason));
        if let Some(code) = &step.code {
            let text = code.get_ref();
            if !is_code(text) && !LISTINGS.contains_key(text) {
                let names = Vec::from_iter(LISTINGS.keys().map(String::as_str)).join(", ");
                return wrong(
                    code.span(),
                    format!("there is no listing '{text}': use one of {names}"),
                );
            }
            if text.lines().count() > MOST_LINES_OF_CODE {
                return wrong(
                    code.span(),
                    format!("code may have at most {MOST_LINES_OF_CODE} lines"),
                );
            }
        }
        if let Some(question) = step.questions.get(MOST_QUESTIONS) {
            let reason = format!("a step may have at most {MOST_QUESTIONS} questions");
            return wrong(question.ask.span(), reason);
        }
        if let Some(question) = step.questions.first().filter(|_| self.input_of(step).is_none()) {
            let reason = "questions need numbers that every student has: give this step, or the \
                          lesson, an input such as input = \"1 2 3; 4 5 6; 7 8 9\"";
            return wrong(question.ask.span(), reason.into());
        }
        let (setting, name) = (self.setting_of(step), step.diagram.name);
        if let Some(fixed) =
            Control::differing(step.diagram.fixes, &usual(step.diagram), &setting).first()
        {
            return wrong(step.title.span(), format!("the diagram '{name}' keeps its own {fixed}"));
        }
        let Setting { channels, layer, .. } = setting;
        let shape = match layer.weights_shape(channels) {
            Ok(shape) => shape,
            // The step's channels are rounded up to suit its groups.
            Err(_) => return Ok(()),
        };
        match &layer.weights {
            _ if !layer.kind.has_weights() => wrong(
                step.title.span(),
                "to pool, choose the diagram max-pool or average-pool".into(),
            ),
            Weights::Custom(given) if given.shape() != shape => wrong(
                step.title.span(),
                format!(
                    "this step's filter is {}, and its layer needs {shape} (maps, channels, rows, columns)",
                    given.shape()
                ),
            ),
            _ if ![1, shape.n].contains(&layer.bias.len()) => wrong(
                step.title.span(),
                format!("this step has {} biases for {} maps", layer.bias.len(), shape.n),
            ),
            _ => Ok(()),
        }
    }

    /// Everything that is shown, with the most letters that it may have.
    fn all_words(&self) -> impl Iterator<Item = (&Spanned<String>, usize)> {
        let [title, line, text] = LONGEST;
        let of_steps = self.steps.iter().flat_map(move |step| {
            let asked = step.questions.iter().flat_map(|it| [&it.ask].into_iter().chain(&it.hint));
            let code = step.code.iter().map(move |code| (code, text));
            let own = [(&step.title, title), (&step.text, text)];
            own.into_iter().chain(code).chain(asked.map(move |words| (words, line)))
        });
        let translations = self.words.translations().map(move |words| (words, line));
        self.title.iter().map(move |words| (words, title)).chain(of_steps).chain(translations)
    }

    /// Whether the window, a PNG or a GIF would show its text as it is written. An SVG always does.
    pub fn check_letters(&self) -> Result<(), Mistake> {
        let all = String::from_iter(self.all_words().map(|(words, _)| words.get_ref().as_str()));
        let Some(letter) = fonts::lack(&all) else { return Ok(()) };
        let first = self.all_words().find(|(words, _)| words.get_ref().contains(letter));
        let reason = format!(
            "no font on this computer has the letter {letter} (U+{:04X}): install one, such as \
             Noto Sans for its script. An SVG keeps the text for its viewer to draw",
            u32::from(letter)
        );
        let span = first.map_or(0..0, |(words, _)| words.span());
        Err(self.mistake_at(span, &letter.to_string(), &reason))
    }
}

/// For what word processors and formulas bring into a file, which TOML's own message does not name.
fn advice(text: &str, error: &toml::de::Error) -> &'static str {
    let start = text.floor_char_boundary(error.span().map_or(0, |span| span.start));
    let (before, after) = text.split_at(start);
    let line = &text[before.rfind('\n').map_or(0, |end| end + 1)
        ..start + after.find('\n').unwrap_or(after.len())];
    let outside_quotes = line.split(['"', '\'']).next().unwrap_or(line);
    match outside_quotes {
        _ if error.message().contains("escape") => ". For a backslash itself, write \\\\",
        line if line.contains(['“', '”', '‘', '’', '„', '«']) => {
            ". This line has curly quotes: write straight ones, and turn off your editor's smart quotes"
        }
        line if line.contains('\u{a0}') => ". This line has a no-break space: type a plain one",
        _ => "",
    }
}
