//! The teacher's questions on a step: their answers, and what a student has made of them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use minijinja::value::Rest;
use minijinja::{Environment, Error, ErrorKind};
use toml::Spanned;

use super::catalogue::Place;
use super::error::Mistake;
use super::example::Example;
use super::figure::{Prompt, Spot};
use super::lesson::{Lesson, Question};
use super::stage::Stage;
use crate::math::tensor::{Index, Shape, Tensor};
use crate::model::scene::{Attempt, Bookmark};

/// A question with its numbers filled in.
#[derive(Clone, Debug)]
pub struct Task {
    pub prompt: Prompt,
    pub hint: Option<String>,
    /// The output that its answer is worked from, which the figure then turns to.
    pub(super) output: Option<Spot>,
    /// The one that makes that output.
    pub beat: Option<usize>,
}

impl Task {
    pub(super) fn new(
        place: &Place,
        question: &Question,
        last: &Stage,
        example: &Example,
    ) -> Result<Self, Mistake> {
        let facts = &last.facts;
        let fill = |words: &Spanned<String>| {
            let filled = facts.fill(words.get_ref());
            let filled =
                filled.map_err(|it| place.lesson.mistake_at(words.span(), &it.quote, &it.reason));
            Ok::<_, Mistake>(Vec::from_iter(filled?.split_ascii_whitespace()).join(" "))
        };
        let wrong = |reason: &str| place.lesson.mistake_at(question.answer.span(), "", reason);
        let (mut functions, output) = (Environment::empty(), Arc::default());
        let tensors = [
            ("input", &example.input, Arc::default()),
            ("filter", &**example.conv.weights(), Arc::default()),
            ("output", &example.output, Arc::clone(&output)),
        ];
        let grids = named_grids(last);
        // A pool's or a gradient's figure does not show the layer's output.
        let has_output =
            grids.is_empty() || last.cells.iter().any(|it| matches!(it.spot, Spot::Output(_)));
        for (name, tensor, read) in tensors.into_iter().take(2 + usize::from(has_output)) {
            functions.add_function(name, reader(name, tensor.clone(), read));
        }
        for (name, grid) in grids {
            functions.add_function(name, reader(name, grid, Arc::clone(&output)));
        }
        let answer = match question.answer.get_ref() {
            toml::Value::Integer(number) => Some(*number as f64),
            toml::Value::Float(number) => Some(*number),
            toml::Value::String(formula) => {
                let value = facts.evaluate(&formula.replace('−', "-"), &functions);
                value.map_err(|reason| wrong(&reason))?.and_then(|value| value.try_into().ok())
            }
            _ => None,
        };
        let answer = answer.map(|answer| answer as f32).filter(|answer| answer.is_finite());
        let answer = answer
            .ok_or_else(|| wrong("an answer is a number, or a formula such as \"output(0, 1)\""))?;
        Ok(Self {
            prompt: Prompt { question: fill(&question.ask)?, answer, is_of_the_step: true },
            hint: question.hint.as_ref().map(fill).transpose()?,
            output: *output.lock().expect("nothing panics with it"),
            beat: None,
        })
    }
}

/// The diagram's own grids, with NaN where it does not show them.
fn named_grids(stage: &Stage) -> BTreeMap<&'static str, Tensor> {
    let mut cells = BTreeMap::<_, BTreeMap<_, _>>::new();
    for cell in &stage.cells {
        if let (Spot::Named { grid, y, x }, Some(value)) = (cell.spot, cell.value) {
            cells.entry(grid).or_default().insert((y, x), value);
        }
    }
    let tensor = |cells: BTreeMap<(usize, usize), f32>| {
        let (h, w) = cells.keys().fold((0, 0), |(h, w), &(y, x)| (h.max(y + 1), w.max(x + 1)));
        Tensor::from_fn(Shape::new(1, 1, h, w), |at| {
            cells.get(&(at.y, at.x)).copied().unwrap_or(f32::NAN)
        })
    };
    cells.into_iter().map(|(name, cells)| (name, tensor(cells))).collect()
}

/// A function of a row and a column, with a channel or map before them where there are several.
/// It leaves what it read in `last`.
fn reader(
    name: &'static str,
    tensor: Tensor,
    last: Arc<Mutex<Option<Spot>>>,
) -> impl Fn(Rest<usize>) -> Result<f64, Error> + Send + Sync + 'static {
    move |Rest(indices)| {
        let shape = tensor.shape();
        let sides = [shape.n, shape.c, shape.h, shape.w];
        let left_out = 4_usize.saturating_sub(indices.len());
        let at = match [&[0; 4][..left_out], &indices].concat()[..] {
            [n, c, y, x] if sides[..left_out].iter().all(|&side| side == 1) => {
                Some(Index::new(n, c, y, x)).filter(|&at| shape.contains(at))
            }
            _ => None,
        };
        let spot = |at: Index| match name {
            "output" => Spot::Output(at),
            grid => Spot::Named { grid, y: at.y, x: at.x },
        };
        *last.lock().expect("nothing panics with it") = at.map(spot);
        at.map(|at| tensor[at].into()).ok_or_else(|| {
            let first = sides.iter().position(|&side| side > 1).unwrap_or(2).min(2);
            let size = Vec::from_iter(sides[first..].iter().map(usize::to_string)).join(" × ");
            let reason = format!("{name} is {size}, and takes an index from 0 for each of those");
            Error::new(ErrorKind::InvalidOperation, reason)
        })
    }
}

impl Place {
    pub fn attempt<'a>(&self, bookmark: &'a Bookmark, question: usize) -> Option<&'a Attempt> {
        let attempts = &bookmark.own.as_ref()?.attempts;
        attempts.iter().find(|it| (it.step, it.question) == (self.step, question))
    }

    /// None once it has been answered rightly.
    pub fn tries_left(&self, bookmark: &Bookmark, question: usize) -> usize {
        match self.attempt(bookmark, question) {
            Some(attempt) if attempt.is_right => 0,
            Some(attempt) => self.lesson.tries().saturating_sub(attempt.guesses.len()),
            None => self.lesson.tries(),
        }
    }

    /// The first of the step's questions that still takes an answer.
    pub fn open_question(&self, bookmark: &Bookmark) -> Option<usize> {
        (0..self.step().questions.len()).find(|&question| self.tries_left(bookmark, question) > 0)
    }

    pub fn record(&self, bookmark: &mut Bookmark, question: usize, guess: f32, is_right: bool) {
        let earlier = self.attempt(bookmark, question).map(|attempt| attempt.guesses.clone());
        let guesses = [earlier.unwrap_or_default(), vec![guess]].concat();
        if let Some(own) = &mut bookmark.own {
            own.attempts.retain(|it| (it.step, it.question) != (self.step, question));
            own.attempts.push(Attempt { step: self.step, question, guesses, is_right });
        }
    }

    /// How many of the lesson's questions have been answered rightly, and how many it has.
    pub fn score(&self, bookmark: &Bookmark) -> [usize; 2] {
        let mut score = [0, 0];
        for place in self.siblings() {
            for question in 0..place.step().questions.len() {
                let is_right = place.attempt(bookmark, question).is_some_and(|it| it.is_right);
                score = [score[0] + usize::from(is_right), score[1] + 1];
            }
        }
        score
    }
}

/// The tries at those questions of `earlier` that `later` has too, with the same answer on the same
/// numbers, wherever they now stand. So mending a sentence loses none.
pub(super) fn carried_over(
    attempts: &[Attempt],
    earlier: &Arc<Lesson>,
    later: &Arc<Lesson>,
) -> Vec<Attempt> {
    let essence = |place: &Place, question: usize| {
        let Question { ask, answer, .. } =
            place.lesson.steps.get(place.step)?.questions.get(question)?;
        let words = Vec::from_iter(ask.get_ref().split_whitespace().map(String::from));
        let numbers = (place.step().diagram.name, place.setting(), place.input().cloned());
        Some((words, answer.get_ref().clone(), numbers))
    };
    let places = Place::first_of(later).siblings().flat_map(|place| {
        (0..place.step().questions.len()).map(move |question| (place.clone(), question))
    });
    let mut free = Vec::from_iter(places.map(|(place, i)| (essence(&place, i), place.step, i)));
    let carry = |attempt: &Attempt| {
        let old =
            essence(&Place { lesson: earlier.clone(), step: attempt.step }, attempt.question)?;
        let same = free.iter().position(|(new, ..)| new.as_ref() == Some(&old))?;
        let (_, step, question) = free.remove(same);
        Some(Attempt { step, question, ..attempt.clone() })
    };
    attempts.iter().filter_map(carry).collect()
}
