//! Runs an exercise on the GPU, and keeps what its diagram needs.

use super::bench::Bench;
use super::catalogue::Place;
use super::diagram::{Diagram, Setup, tell_layer};
use super::error::LessonError;
use super::example::Example;
use super::exercise::Exercise;
use super::figure::{Emphasis, Figure, Spot};
use super::homework::Task;
use super::moment::Moment;
use super::origin;
use super::page::Page;
use super::patch;
use super::stage::Stage;
use super::words;
use crate::compute::engine::Engine;
use crate::math::tensor::{Frame, Shape};
use crate::model::scene::{Cut, Weights};

pub struct Worked {
    pub place: Place,
    pub exercise: Exercise,
    pub example: Example,
    /// The teacher's questions.
    pub tasks: Vec<Task>,
    diagram: Box<dyn Diagram>,
    /// See [`Figure::origin`].
    origin: String,
}

impl Worked {
    /// It waits for the GPU.
    pub fn new(
        engine: &mut Engine,
        place: &Place,
        exercise: Exercise,
        frame: &Frame,
    ) -> Result<Self, LessonError> {
        let lesson = &place.lesson;
        if let Some(mistake) = &lesson.mistake {
            return Err(mistake.clone().into());
        }
        let given = exercise.cut.given.as_ref().map(|given| Frame::from((*given.0).clone()));
        let mut worked = match Self::run(engine, place, exercise, given.as_ref().unwrap_or(frame)) {
            Err(error) if !lesson.is_built_in() => {
                return Err(lesson
                    .mistake_at(place.step().title.span(), "", &error.to_string())
                    .into());
            }
            worked => worked?,
        };
        // Which names a diagram knows shows only once it is drawn.
        let (step, stage) = (place.step(), worked.stage_at(Moment::done(worked.beats() - 1)));
        let code = step.code.as_ref().unwrap_or(&step.title);
        let templates = [
            (step.title.span(), step.title()),
            (step.text.span(), step.text.get_ref()),
            (code.span(), step.listing(stage.listing)),
        ];
        for (span, template) in templates {
            let filled = stage.facts.fill(template);
            filled.map_err(|wrong| lesson.mistake_at(span, &wrong.quote, &wrong.reason))?;
        }
        let task = |question| Task::new(place, question, &stage, worked.shown());
        worked.tasks = step.questions.iter().map(task).collect::<Result<_, _>>()?;
        for i in 0..worked.tasks.len() {
            worked.tasks[i].beat = worked.tasks[i].output.and_then(|at| worked.beat_that_makes(at));
        }
        Ok(worked)
    }

    fn run(
        engine: &mut Engine,
        place: &Place,
        exercise: Exercise,
        frame: &Frame,
    ) -> Result<Self, LessonError> {
        let kind = place.step().diagram;
        if let Weights::Custom(weights) = &exercise.setting.layer.weights
            && kind.is_one_row
            && weights.shape().h > 1
        {
            return Err(LessonError::NotOneRow(weights.shape().h));
        }
        let mut bench = Bench { engine, precision: exercise.precision };
        let patch = exercise.input(frame.shape());
        let [h, w] = (kind.least_input)(&exercise, patch)?;
        let shape = Shape { h: patch.h.max(h), w: patch.w.max(w), ..patch };
        let conv = exercise.conv(shape)?;
        let (input, origin) = patch::input(frame, &exercise.cut, shape);
        let example = Example::run(&mut bench, conv, &exercise.setting.layer.kernel, input)?;

        let mut setup = Setup { bench, exercise: &exercise, example: &example, frame, origin };
        let diagram = (kind.prepare)(&mut setup)?;
        // A student has no controls in which to see how the layer is set.
        let has_questions = !place.step().questions.is_empty();
        let origin = if has_questions { origin::of_layer(&example.conv) } else { setup.origin };
        Ok(Self { place: place.clone(), exercise, example, tasks: Vec::new(), diagram, origin })
    }

    fn beat_that_makes(&self, spot: Spot) -> Option<usize> {
        (0..self.beats().min(256)).find(|&beat| {
            let cells = self.stage_at(Moment::done(beat)).cells;
            cells.iter().any(|it| (it.spot, it.emphasis) == (spot, Emphasis::Marked))
        })
    }

    /// What a translator has to translate, besides the step's own words.
    pub(super) fn phrases(&self) -> Vec<String> {
        let beats = (0..self.beats().min(12)).chain([self.beats() - 1]);
        let stages = beats.map(|beat| self.stage_at(Moment::done(beat)));
        let said = stages.flat_map(|stage| {
            let question = stage.prompt.map(|prompt| prompt.question);
            stage.phrases.into_iter().chain([stage.working]).chain(question)
        });
        let said = said.chain(self.origin.split(", ").map(String::from));
        said.flat_map(|markup| words::phrases(&markup)).collect()
    }

    /// The convolution that the figure is of: the example, or the same on a larger input.
    pub fn shown(&self) -> &Example {
        self.diagram.own_example().unwrap_or(&self.example)
    }

    pub fn beats(&self) -> usize {
        self.diagram.beats(&self.example).max(1)
    }

    /// Whether the diagram is a view of something larger, which [`Self::pan`] moves.
    pub fn can_pan(&self) -> bool {
        self.diagram.can_pan()
    }

    /// By some rows and columns.
    pub fn pan(&self, cut: &mut Cut, by: [isize; 2]) {
        self.diagram.pan(cut, by);
    }

    /// Whatever `pointer` is on is explained instead of the beat.
    pub fn figure(&self, page: &Page, moment: Moment, pointer: Option<Spot>) -> Figure {
        let Some(task) = self.tasks.get(page.question).filter(|_| page.asks) else {
            let stage = self.stage(page, moment, pointer);
            return page.compose(&self.place, &self.origin, &self.tasks, stage);
        };
        let moment = Moment { beat: task.beat.unwrap_or(0), phase: Moment::ASKED };
        let mut stage = self.stage(page, moment, None);
        stage.prompt = Some(task.prompt.clone());
        page.compose(&self.place, &self.origin, &self.tasks, stage)
    }

    fn stage_at(&self, moment: Moment) -> Stage {
        self.stage(&Page::new(egui::Theme::Dark, false), moment, None)
    }

    fn stage(&self, page: &Page, moment: Moment, pointer: Option<Spot>) -> Stage {
        let beat = moment.beat.min(self.beats() - 1);
        let moment = if pointer.is_some() { Moment::done(beat) } else { Moment { beat, ..moment } };
        let mut stage = Stage::new(page.colours, moment, pointer);
        stage.is_asking = page.asks && moment.is_pending();
        stage.hides_outputs = stage.is_asking && !self.tasks.is_empty();
        stage.large_type = page.large_type;
        stage.is_input_signed = self.shown().input.values().iter().any(|&value| value < 0.0);
        stage.words = self.place.lesson.words.clone();
        tell_layer(&mut stage, &self.shown().conv);
        stage.fact("live", page.is_live);
        stage.fact("kernel", &self.exercise.setting.layer.kernel);
        self.diagram.draw(&mut stage, self.shown());
        stage
    }
}
