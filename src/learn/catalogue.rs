//! The lessons, which are data under `assets/lessons`.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use include_dir::{Dir, include_dir};
use serde::Deserialize;

use super::diagram::{self, DiagramKind};
use super::exercise::Exercise;
use crate::base::embedded;
use crate::math::conv::Padding;
use crate::math::tensor::{Precision, Shape};
use crate::model::filter::Preset;
use crate::model::scene::{Bookmark, Changes, Layer, Setting, Weights};

pub static LESSONS: LazyLock<Vec<Lesson>> = LazyLock::new(|| {
    static FOLDER: Dir = include_dir!("$CARGO_MANIFEST_DIR/assets/lessons");
    let files = embedded::numbered_toml(&FOLDER);
    files.into_iter().map(|(name, text)| Lesson::parse(name, text)).collect()
});

static LISTINGS: LazyLock<BTreeMap<String, String>> = LazyLock::new(|| {
    toml::from_str(include_str!("../../assets/listings.toml")).expect("the listings are valid")
});

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lesson {
    #[serde(skip)]
    pub name: &'static str,
    pub title: String,
    #[serde(default)]
    setting: Changes,
    pub steps: Vec<LessonStep>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LessonStep {
    pub title: String,
    pub(super) text: String,
    #[serde(deserialize_with = "diagram::by_name")]
    pub diagram: DiagramKind,
    /// The name of its listing.
    pub(super) code: String,
    #[serde(default)]
    setting: Changes,
}

/// A step of a lesson, both counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub lesson: usize,
    pub step: usize,
}

impl Lesson {
    fn parse(name: &'static str, text: &str) -> Self {
        Self {
            name,
            ..toml::from_str(text).unwrap_or_else(|error| panic!("the lesson {name}: {error}"))
        }
    }
}

pub(super) fn listing(name: &str) -> &'static str {
    &LISTINGS[name]
}

impl Place {
    /// Every step of every lesson, in order.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..LESSONS.len()).flat_map(|lesson| Self { lesson, step: 0 }.siblings())
    }

    /// The first step of the lesson of this name.
    pub fn named(name: &str) -> Option<Self> {
        Some(Self { lesson: LESSONS.iter().position(|lesson| lesson.name == name)?, step: 0 })
    }

    pub fn of(bookmark: &Bookmark) -> Self {
        let lesson = Self::named(&bookmark.name).map_or(0, |place| place.lesson);
        Self { lesson, step: bookmark.step.min(LESSONS[lesson].steps.len() - 1) }
    }

    /// Every step of this lesson.
    pub fn siblings(self) -> impl Iterator<Item = Self> {
        (0..self.lesson().steps.len()).map(move |step| Self { step, ..self })
    }

    /// So many steps on, through the ends of lessons.
    pub fn moved(self, by: isize) -> Option<Self> {
        Self::all().nth(Self::all().position(|place| place == self)?.checked_add_signed(by)?)
    }

    pub fn lesson(self) -> &'static Lesson {
        &LESSONS[self.lesson]
    }

    pub fn step(self) -> &'static LessonStep {
        &self.lesson().steps[self.step]
    }

    /// As the lesson has it, before the learner's changes.
    pub fn setting(self) -> Setting {
        let weights = Weights::Preset(Preset::Random.into());
        let layer = Layer { pad: Padding::Sides([0; 4]), maps: 1, weights, ..Layer::default() };
        let plain = Setting { patch: [6, 6], channels: 1, layer };
        self.step().setting.apply(self.lesson().setting.apply(plain))
    }

    /// With the learner's changes, for a source of this shape.
    pub fn exercise(self, bookmark: &Bookmark, precision: Precision, source: Shape) -> Exercise {
        let is_transposed = self.step().diagram.is_transposed;
        Exercise::new(self.setting(), is_transposed, bookmark, precision, source)
    }

    /// Turns to this step. The learner's changes last through a lesson, until a step is about
    /// the very thing that was changed.
    pub fn open(self, bookmark: &mut Bookmark) {
        let from = Self::of(bookmark);
        if from.lesson == self.lesson {
            bookmark.changes.give_way(&from.setting(), &self.setting());
        } else {
            bookmark.changes = Changes::default();
        }
        (bookmark.name, bookmark.step, bookmark.time) = (self.lesson().name.into(), self.step, 1.0);
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let lesson = self.lesson();
        write!(f, "{}  ·  step {} of {}", lesson.title, self.step + 1, lesson.steps.len())
    }
}
