//! What a teacher takes away: a copy of a lesson to edit, its answer key, an exercise, and
//! a student's answers.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::Arc;

use anyhow::Result;

use super::catalogue::Place;
use super::figure::Text;
use super::lesson::Lesson;
use super::worked::Worked;
use crate::compute::engine::{Engine, RunMode};
use crate::compute::gpu::Gpu;
use crate::draw::display::{number, theme};
use crate::math::tensor::{Frame, Precision};
use crate::model::scene::{Bookmark, Numbers, OwnLesson, Scene, SceneFile, View, Workspace};
use crate::source::Sample;

const HEADING: &str = "\
# A convscope lesson. Open it in the window, which shows each save at once.
# {name} is filled in from the figure. <i:…>, <f:…> and <o:…> take the colours of the input, the
# filter and the output. docs/teaching.md has the rest.

";
const WORDS: &str = "
# What the diagrams write. Change the right-hand sides to translate it; # stands for a number.
[words]
";

/// The steps that `is_wanted` takes, as the lesson has them. So their mistakes are found too.
pub fn work_through(
    gpu: Arc<Gpu>,
    lesson: &Arc<Lesson>,
    is_wanted: impl Fn(&Place) -> bool,
) -> Result<Vec<Worked>> {
    let frame = Frame::from(Sample::Astronaut.tensor());
    let mut engine = Engine::new(gpu, RunMode::Once);
    let work = |place: Place| {
        let exercise = place.exercise(&Bookmark::default(), Precision::F32, frame.shape());
        Ok(Worked::new(&mut engine, &place, exercise, &frame)?)
    };
    Place::first_of(lesson).siblings().filter(is_wanted).map(work).collect()
}

/// The text of its file. A built-in lesson's gains a table of all that its diagrams write.
pub fn editable_copy(gpu: Arc<Gpu>, lesson: &Arc<Lesson>) -> Result<String> {
    if !lesson.is_built_in() {
        return Ok(lesson.text.to_string());
    }
    let steps = work_through(gpu, lesson, |_| true)?;
    let mut copy = format!("{HEADING}{}{WORDS}", lesson.text);
    for phrase in BTreeSet::from_iter(steps.iter().flat_map(Worked::phrases)) {
        let quoted = toml::Value::from(phrase);
        writeln!(copy, "{quoted} = {quoted}")?;
    }
    Ok(copy)
}

/// A line for each of the teacher's questions, with its answer.
pub fn answer_key(gpu: Arc<Gpu>, lesson: &Arc<Lesson>) -> Result<String> {
    let steps = work_through(gpu, lesson, |place| !place.step().diagram.is_timed)?;
    let mut key = String::new();
    for worked in &steps {
        for (i, task) in worked.tasks.iter().enumerate() {
            let question = Text::parse(&task.prompt.question, &theme::DARK);
            let answer = number::significant(task.prompt.answer, 6).replace('−', "-");
            writeln!(key, "{}.{}\t{question}\t{answer}", worked.place.step + 1, i + 1)?;
        }
    }
    anyhow::ensure!(!key.is_empty(), "{} has no questions, so it has no key", lesson.name);
    Ok(key)
}

/// A scene that opens at the step in sight. It needs none of the teacher's files, unless the
/// step shows the whole source.
pub fn exercise(scene: &Scene, bookmark: &Bookmark, worked: &Worked) -> SceneFile {
    let (mut lesson, mut own) = (bookmark.clone(), Scene::default());
    own.precision = scene.precision;
    if worked.exercise.cut.given.is_none() && worked.place.step().diagram.takes_the_source() {
        own = Scene { layers: own.layers, network: None, ..scene.clone() };
    } else if !lesson.cut.drawn {
        lesson.cut.given = Some(Numbers(worked.example.input.clone().into()));
    }
    lesson.own.take_if(|_| worked.place.lesson.is_built_in());
    if let Some(own) = &mut lesson.own {
        (own.path, own.attempts) = (None, Vec::new());
    }
    in_learn(own, lesson)
}

/// A scene with a student's tries and the lesson that they are at. It names none of their files, so
/// the teacher's copy of the lesson cannot take its place.
pub fn hand_in(bookmark: &Bookmark) -> SceneFile {
    let own = bookmark.own.clone().map(|own| OwnLesson { path: None, ..own });
    let (name, step) = (bookmark.name.clone(), bookmark.step);
    in_learn(Scene::default(), Bookmark { name, step, own, ..Bookmark::default() })
}

fn in_learn(scene: Scene, lesson: Bookmark) -> SceneFile {
    SceneFile { scene, view: View { workspace: Workspace::Learn, lesson, ..View::default() } }
}
