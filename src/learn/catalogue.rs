//! The lessons, which are data under `assets/lessons`, and a place in one.

use std::fmt;
use std::sync::{Arc, LazyLock, Mutex};

use include_dir::{Dir, include_dir};

use super::control::Control;
use super::exercise::Exercise;
use super::homework::carried_over;
use super::lesson::{Lesson, LessonStep};
use crate::base::embedded;
use crate::math::tensor::{Precision, Shape};
use crate::model::scene::{Bookmark, Changes, Numbers, OwnLesson, Setting, Weights};

pub static LESSONS: LazyLock<Vec<Arc<Lesson>>> = LazyLock::new(|| {
    static FOLDER: Dir = include_dir!("$CARGO_MANIFEST_DIR/assets/lessons");
    let parse = |(name, text): (&str, &str)| Arc::new(Lesson::new(name, text.into()));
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

    /// The first step of the bookmark's own lesson, if it has one.
    pub fn own(bookmark: &Bookmark) -> Option<Self> {
        // It is asked for many times in each frame.
        static LAST: Mutex<Option<Arc<Lesson>>> = Mutex::new(None);
        let (own, mut last) =
            (bookmark.own.as_ref()?, LAST.lock().expect("parsing does not panic"));
        last.take_if(|last| (&last.name, &last.text) != (&own.name, &own.text));
        let parse = || Arc::new(Lesson::new(&own.name, own.text.clone()));
        Some(Self::first_of(last.get_or_insert_with(parse)))
    }

    /// Turns to a lesson from a file. If it is at that already, it stays at its step.
    pub fn open_own(own: OwnLesson, bookmark: &mut Bookmark) {
        let is_new = bookmark.name != own.name;
        bookmark.own = Some(own);
        if let Some(first) = Self::own(bookmark).filter(|_| is_new) {
            first.open(bookmark);
        }
    }

    /// Takes in a save of the own lesson's file. What it changes shows, even where the learner had
    /// set that. Tries stay with their questions, and go with those that have changed.
    pub fn reread(text: Arc<str>, bookmark: &mut Bookmark) {
        let before = Self::of(bookmark);
        if let Some(own) = bookmark.own.as_mut().filter(|own| own.text != text) {
            let earlier = Arc::new(Lesson::new(&own.name, std::mem::replace(&mut own.text, text)));
            let later = Arc::new(Lesson::new(&own.name, own.text.clone()));
            own.attempts = carried_over(&own.attempts, &earlier, &later);
        }
        let after = Self::of(bookmark);
        if before.lesson.mistake.is_none() && after.lesson.mistake.is_none() {
            bookmark.changes.give_way(&before.setting(), &after.setting());
            bookmark.cut.given.take_if(|_| before.input() != after.input());
        }
    }

    pub fn of(bookmark: &Bookmark) -> Self {
        let own = Self::own(bookmark).filter(|own| own.lesson.name == bookmark.name);
        let first = Self::named(&bookmark.name).or(own);
        let lesson = first.map_or_else(|| LESSONS[0].clone(), |first| first.lesson);
        Self { step: bookmark.step.min(lesson.steps.len() - 1), lesson }
    }

    /// Every step of this lesson.
    pub fn siblings(&self) -> impl Iterator<Item = Self> + use<> {
        let lesson = self.lesson.clone();
        (0..lesson.steps.len()).map(move |step| Self { lesson: lesson.clone(), step })
    }

    /// So many steps on, through the ends of the built-in lessons.
    pub fn moved(&self, by: isize) -> Option<Self> {
        let course = match self.lesson.is_built_in() {
            true => Vec::from_iter(Self::all()),
            false => Vec::from_iter(self.siblings()),
        };
        course.get(course.iter().position(|place| place == self)?.checked_add_signed(by)?).cloned()
    }

    pub fn step(&self) -> &LessonStep {
        &self.lesson.steps[self.step]
    }

    /// As the lesson has it, before the learner's changes.
    pub fn setting(&self) -> Setting {
        self.lesson.setting_of(self.step())
    }

    /// The numbers that the lesson's file has for it, in place of the learner's source.
    pub fn input(&self) -> Option<&Numbers> {
        self.lesson.input_of(self.step())
    }

    /// Whether its input is a part of the learner's source.
    pub fn cuts_a_patch(&self) -> bool {
        self.input().is_none() && !self.step().diagram.takes_the_source()
    }

    /// With the learner's changes, for a source of this shape. The teacher's questions are about
    /// the same numbers for everybody.
    pub fn exercise(&self, bookmark: &Bookmark, precision: Precision, source: Shape) -> Exercise {
        let diagram = self.step().diagram;
        let (mut bookmark, precision) = match self.step().questions.is_empty() {
            true => (bookmark.clone(), precision),
            false => (Bookmark::default(), Precision::F32),
        };
        let typed = bookmark.cut.given.filter(|_| !diagram.takes_the_source());
        bookmark.cut.given = typed.or(self.input().cloned());
        bookmark.cut.drawn &= bookmark.cut.given.is_none();
        let refused = self.refused(&bookmark.changes);
        let changes = &mut bookmark.changes;
        for control in diagram.fixes {
            control.take_from(changes);
        }
        // Weights are of no use without the rest of their shape.
        let shape = [Control::Size, Control::Channels, Control::Maps, Control::Groups];
        let is_reshaped = refused.iter().any(|control| shape.contains(control));
        changes.weights.take_if(|weights| is_reshaped && matches!(weights, Weights::Custom(_)));
        Exercise::new(self.setting(), diagram, &bookmark, precision, source)
    }

    /// The settings among `changes` with which its diagram would not be true. It leaves them out.
    pub fn refused(&self, changes: &Changes) -> Vec<Control> {
        let planned = self.setting();
        Control::differing(self.step().diagram.fixes, &planned, &changes.apply(planned.clone()))
    }

    /// Turns to this step. The learner's changes last through a lesson, until a step is about
    /// the very thing that was changed. The filters of a borrowed layer last even then.
    pub fn open(&self, bookmark: &mut Bookmark) {
        let from = Self::of(bookmark);
        bookmark.cut.given.take_if(|_| from.lesson != self.lesson || from.input() != self.input());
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
        write!(f, "{}  ·  {} / {}", self.lesson.title(), self.step + 1, self.lesson.steps.len())
    }
}
