//! Lessons. A step's [`Exercise`] is run on the GPU, and what comes back, a [`Worked`] one, makes
//! a [`Figure`] for any moment of its animation.

mod bench;
mod board;
mod borrowed;
mod catalogue;
mod control;
mod diagram;
mod editing;
mod error;
mod example;
mod exercise;
mod facts;
pub mod figure;
mod film;
mod handouts;
mod homework;
mod lesson;
mod moment;
mod origin;
mod page;
mod patch;
mod race;
mod stage;
mod state;
mod still;
mod words;
mod worked;

pub use borrowed::{borrow, teach};
pub use catalogue::{LESSONS, Place};
pub use control::Control;
pub use diagram::DiagramKind;
pub use error::{LessonError, Mistake};
pub use example::Example;
pub use exercise::Exercise;
pub use facts::Facts;
pub use figure::Figure;
pub use film::Film;
pub use handouts::{answer_key, editable_copy, exercise, hand_in, work_through};
pub use lesson::Lesson;
pub use moment::Moment;
pub use page::Page;
pub use patch::{corner, lively_centre, thumbnail};
pub use state::{LessonPart, LessonState};
pub use still::LessonStill;
pub use worked::Worked;
