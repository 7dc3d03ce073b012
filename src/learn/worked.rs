//! Runs an exercise on the GPU, and keeps what its diagram needs.

use super::bench::Bench;
use super::catalogue::Place;
use super::diagram::{Diagram, Setup, tell_layer};
use super::error::LessonError;
use super::example::Example;
use super::exercise::Exercise;
use super::figure::{Figure, Spot};
use super::moment::Moment;
use super::page::Page;
use super::patch;
use super::stage::Stage;
use crate::compute::engine::Engine;
use crate::math::tensor::{Frame, Index, Shape, Tensor};
use crate::model::scene::{Cut, Weights};

pub struct Worked {
    pub place: Place,
    pub exercise: Exercise,
    pub example: Example,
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
        let kind = place.step().diagram;
        let mut bench = Bench { engine, precision: exercise.precision };
        let patch = exercise.input(frame.shape());
        let [h, w] = (kind.least_input)(&exercise, patch)?;
        let shape = Shape { h: patch.h.max(h), w: patch.w.max(w), ..patch };
        let conv = exercise.conv(shape)?;
        let (input, origin) = patch::input(frame, &exercise.cut, shape);
        let example = Example::run(&mut bench, conv, &exercise.setting.layer.kernel, input)?;

        let mut setup = Setup { bench, exercise: &exercise, example: &example, frame, origin };
        let diagram = (kind.prepare)(&mut setup)?;
        let origin = setup.origin;
        let worked = Self { place: place.clone(), exercise, example, diagram, origin };
        worked.check_its_words()?;
        Ok(worked)
    }

    /// Which names a diagram knows shows only once it is drawn.
    fn check_its_words(&self) -> Result<(), LessonError> {
        let (step, stage) = (self.place.step(), self.last_stage());
        let code = step.code.as_ref().unwrap_or(&step.title);
        let templates = [
            (step.title.span(), step.title()),
            (step.text.span(), step.text.get_ref()),
            (code.span(), step.listing(stage.listing)),
        ];
        for (span, template) in templates {
            if let Err(wrong) = stage.facts.fill(template) {
                return Err(self.place.lesson.mistake(span, &wrong.quote, &wrong.reason).into());
            }
        }
        Ok(())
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

    /// The setting's weights with one of the figure's changed, if it has that one.
    pub fn weights_with(&self, [map, column]: [usize; 2], value: f32) -> Option<Weights> {
        let (conv, layer) = (&self.example.conv, &self.exercise.setting.layer);
        // The figure may show the layer with its groups spelled out, and the setting has them packed.
        let shape = layer.weights_shape(conv.input().c).ok()?;
        let (each, shown) = (shape.c * shape.area(), conv.weights());
        let group = |map: usize| map / (shape.n / (conv.input().c / shape.c));
        let mut weights = Tensor::from_fn(shape, |at| {
            shown[Index { c: (group(at.n) * shape.c + at.c) % shown.shape().c, ..at }]
        });
        weights.values_mut()[map * each + column % each] = value;
        (column / each == group(map)).then(|| Weights::Custom(weights.into()))
    }

    /// Whatever `pointer` is on is explained instead of the beat.
    pub fn figure(&self, page: &Page, moment: Moment, pointer: Option<Spot>) -> Figure {
        page.compose(&self.place, &self.origin, self.stage(page, moment, pointer))
    }

    fn last_stage(&self) -> Stage {
        self.stage(&Page::new(egui::Theme::Dark, false), Moment::done(self.beats() - 1), None)
    }

    fn stage(&self, page: &Page, moment: Moment, pointer: Option<Spot>) -> Stage {
        let beat = moment.beat.min(self.beats() - 1);
        let moment = if pointer.is_some() { Moment::done(beat) } else { Moment { beat, ..moment } };
        let mut stage = Stage::new(page.colours, moment, pointer);
        stage.is_asking = page.asks && moment.is_pending();
        tell_layer(&mut stage, &self.shown().conv);
        stage.fact("kernel", &self.exercise.setting.layer.kernel);
        self.diagram.draw(&mut stage, self.shown());
        stage
    }
}
