//! The lessons, which are data under `assets/lessons`, and a place in one.

use std::fmt;
use std::sync::{Arc, LazyLock};

use include_dir::{Dir, include_dir};

use super::exercise::Exercise;
use super::lesson::{Lesson, LessonStep};
use crate::base::embedded;
use crate::math::conv::Padding;
use crate::math::tensor::{Precision, Shape};
use crate::model::filter::Preset;
use crate::model::scene::{Bookmark, Changes, Layer, Setting, Weights};

pub static LESSONS: LazyLock<Vec<Arc<Lesson>>> = LazyLock::new(|| {
    static FOLDER: Dir = include_dir!("$CARGO_MANIFEST_DIR/assets/lessons");
    let parse = |(name, text): (&str, &str)| {
        Arc::new(Lesson::parse(name, text.into()).unwrap_or_else(|error| panic!("{error}")))
    };
    embedded::numbered_toml(&FOLDER).into_iter().map(parse).collect()
});

/// A step of a lesson, counted from 0.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub lesson: Arc<Lesson>,
    pub step: usize,
}

impl Place {
    pub fn first_of(lesson: &Arc<Lesson>) -> Self {
        Self { lesson: lesson.clone(), step: 0 }
    }

    /// Every step of every built-in lesson, in order.
    pub fn all() -> impl Iterator<Item = Self> {
        LESSONS.iter().flat_map(|lesson| Self::first_of(lesson).siblings())
    }

    /// The first step of the built-in lesson of this name.
    pub fn named(name: &str) -> Option<Self> {
        LESSONS.iter().find(|lesson| lesson.name == name).map(Self::first_of)
    }

    pub fn of(bookmark: &Bookmark) -> Self {
        let lesson = Self::named(&bookmark.name).map_or_else(|| LESSONS[0].clone(), |it| it.lesson);
        Self { step: bookmark.step.min(lesson.steps.len() - 1), lesson }
    }

    /// Every step of this lesson.
    pub fn siblings(&self) -> impl Iterator<Item = Self> + use<> {
        let lesson = self.lesson.clone();
        (0..lesson.steps.len()).map(move |step| Self { lesson: lesson.clone(), step })
    }

    /// So many steps on, through the ends of lessons.
    pub fn moved(&self, by: isize) -> Option<Self> {
        Self::all().nth(Self::all().position(|place| place == *self)?.checked_add_signed(by)?)
    }

    pub fn step(&self) -> &LessonStep {
        &self.lesson.steps[self.step]
    }

    /// As the lesson has it, before the learner's changes.
    pub fn setting(&self) -> Setting {
        let weights = Weights::Preset(Preset::Random.into());
        let layer = Layer { pad: Padding::Sides([0; 4]), maps: 1, weights, ..Layer::default() };
        let mut usual = Setting { patch: [6, 6], channels: 1, layer };
        (self.step().diagram.usual)(&mut usual);
        self.step().setting.apply(self.lesson.setting.apply(usual))
    }

    /// With the learner's changes, for a source of this shape.
    pub fn exercise(&self, bookmark: &Bookmark, precision: Precision, source: Shape) -> Exercise {
        let is_transposed = self.step().diagram.is_transposed;
        Exercise::new(self.setting(), is_transposed, bookmark, precision, source)
    }

    /// Turns to this step. The learner's changes last through a lesson, until a step is about
    /// the very thing that was changed. The filters of a borrowed layer last even then.
    pub fn open(&self, bookmark: &mut Bookmark) {
        let from = Self::of(bookmark);
        if from.lesson == self.lesson {
            let before = bookmark.changes.clone();
            bookmark.changes.give_way(&from.setting(), &self.setting());
            if bookmark.is_borrowed {
                bookmark.changes.take_filters_of(before);
            }
        } else {
            (bookmark.changes, bookmark.is_borrowed) = (Changes::default(), false);
        }
        (bookmark.name, bookmark.step, bookmark.time) = (self.lesson.name.clone(), self.step, 1.0);
    }
}

impl fmt::Display for Place {
    /// With no words of ours, since the lesson may be in any language.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}  ·  {} / {}", self.lesson.title, self.step + 1, self.lesson.steps.len())
    }
}
