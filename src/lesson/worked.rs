//! Runs an exercise on the GPU, and keeps what its diagram needs.

use super::diagram::{self, Survey, Writers};
use super::exercise::is_small;
use super::figure::Spot;
use super::origin::{self, Resizing, Scaling};
use super::race::Race;
use super::stage::Stage;
use super::{Diagram, Example, Exercise, Figure, LessonError, Moment, Page, Place, patch};
use crate::conv::{Conv, Geometry};
use crate::engine::{Engine, Job, Output};
use crate::graph::Graph;
use crate::kernel::{Kernel, Role};
use crate::layout::Addressing;
use crate::op::Op;
use crate::scene::{Cut, Weights};
use crate::tensor::{Frame, Index, Precision, Shape, Tensor};

/// The longest side of the picture on which a filter is shown at work.
const PICTURE: usize = 192;
/// A stack gets no deeper once one output sees this many pixels across.
const WIDEST_FIELD: usize = 33;

pub struct Worked {
    pub exercise: Exercise,
    pub example: Example,
    pub(super) extra: Extra,
    /// See [`Figure::origin`].
    origin: String,
}

/// What some diagrams need besides the example.
pub(super) enum Extra {
    None,
    /// The whole source, shrunk, through the same layer.
    Picture(Box<Example>),
    /// Each layer of a stack, and its output.
    Stack(Vec<(Geometry, Tensor)>),
    Survey(Box<Survey>),
    Memory(Stored),
    Writers(Writers),
    Race(Race),
}

/// An operand as the kernel had it in memory.
pub(super) struct Stored {
    pub role: Role,
    pub memory: Addressing,
    pub values: Vec<f32>,
}

/// Runs single operations.
pub(super) struct Bench<'a> {
    pub engine: &'a mut Engine,
    precision: Precision,
}

impl Bench<'_> {
    pub fn run(
        &mut self,
        op: Op,
        kernel: &Kernel,
        input: Frame,
        inspect: bool,
    ) -> Result<Output, LessonError> {
        let graph = Graph::single(op, kernel.clone(), self.precision);
        let job = Job { inspect: inspect.then(|| graph.last()), ..Job::new(graph, input) };
        Ok(self.engine.run(&job)?.result().clone())
    }

    pub fn read(&mut self, op: Op, kernel: &Kernel, input: &Tensor) -> Result<Tensor, LessonError> {
        let value = self.run(op, kernel, input.clone().into(), false)?.value;
        let gpu = self.engine.gpu();
        Ok(gpu.scoped(|| value.read(gpu))?)
    }
}

impl Worked {
    /// It waits for the GPU.
    pub fn new(
        engine: &mut Engine,
        exercise: Exercise,
        frame: &Frame,
    ) -> Result<Self, LessonError> {
        let bench = &mut Bench { engine, precision: exercise.precision };
        let (layer, mut shape) = (&exercise.setting.layer, exercise.input(frame.shape()));
        let mut conv = exercise.conv(shape)?;
        let stack = exercise.diagram.dilations().map(|factors| stacked(&exercise, &conv, factors));
        if let Some((_, [h, w])) = stack {
            shape = Shape { h: shape.h.max(h), w: shape.w.max(w), ..shape };
            conv = exercise.conv(shape)?;
        }
        let (input, mut origin) = patch::input(frame, &exercise.cut, shape);
        let example = Example::run(bench, conv, &layer.kernel, input)?;
        let cropped =
            |input| origin::of_source(frame.shape(), input, Resizing::Cropped, Scaling::None);

        let classic = || match &layer.kernel {
            Kernel::Described(description) => Ok(description),
            other => Err(LessonError::NotClassic(other.to_string())),
        };
        let extra = match exercise.diagram {
            Diagram::Picture => {
                let whole = on_the_picture(bench, &exercise, &example, frame, &mut origin)?;
                Extra::Picture(Box::new(whole))
            }
            Diagram::Whole => {
                let survey = Survey::take(bench, &exercise, shape, frame)?;
                origin = cropped(survey.input());
                Extra::Survey(Box::new(survey))
            }
            Diagram::Race => {
                let race = Race::run(bench, &exercise, &example.conv, frame)?;
                origin = cropped(race.conv.input());
                Extra::Race(race)
            }
            Diagram::Memory => in_memory(bench, &example, &layer.kernel, classic()?.has_patches())?,
            Diagram::Workgroups => Extra::Writers(Writers::new(
                classic()?.passes.last().expect("a kernel has a pass"),
                &example,
            )?),
            _ if let Some((later, _)) = stack => {
                let mut layers = vec![(*example.conv.geometry(), example.output.clone())];
                for mut deeper in later {
                    let input = &layers[layers.len() - 1].1;
                    deeper.setting.channels = input.shape().c;
                    let conv = deeper.conv(input.shape())?;
                    layers.push((
                        *conv.geometry(),
                        bench.read(Op::Conv(conv), &layer.kernel, input)?,
                    ));
                }
                Extra::Stack(layers)
            }
            _ => Extra::None,
        };
        Ok(Self { exercise, example, extra, origin })
    }

    pub fn beats(&self) -> usize {
        diagram::beats(self).max(1)
    }

    /// Moves the view of the whole im2col matrix by some rows and columns.
    pub fn pan(&self, cut: &mut Cut, by: [isize; 2]) {
        if let Extra::Survey(survey) = &self.extra {
            survey.pan(cut, by);
        }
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

    /// `place` gives the words. Whatever `pointer` is on is explained instead of the beat.
    pub fn figure(
        &self,
        place: Place,
        page: &Page,
        moment: Moment,
        pointer: Option<Spot>,
    ) -> Figure {
        let beat = moment.beat.min(self.beats() - 1);
        let moment = if pointer.is_some() { Moment::done(beat) } else { Moment { beat, ..moment } };
        let mut stage = Stage::new(page.colours, moment, pointer);
        diagram::draw(&mut stage, self);
        page.compose(place, &self.origin, stage)
    }
}

/// The layers after the first, and the input (height, width) that leaves the last 3×3 outputs.
fn stacked(exercise: &Exercise, first: &Conv, factors: [usize; 2]) -> (Vec<Exercise>, [usize; 2]) {
    let sweeps = [first.geometry().y(), first.geometry().x()];
    let input = |factors: &[usize], outputs: usize| {
        sweeps.map(|sweep| {
            let before = |len: usize, factor: &usize| {
                (len - 1) * sweep.stride + (sweep.span() - 1) * factor + 1
            };
            // Along a filter of one tap there is no field to see.
            let outputs = if sweep.size == 1 { 1 } else { outputs };
            before(factors.iter().rev().fold(outputs, before), &1)
        })
    };
    let fits =
        |&depth: &usize| input(&factors[..depth], 1).iter().all(|&side| side <= WIDEST_FIELD);
    let factors = &factors[..(0..=factors.len()).rfind(fits).unwrap_or(0)];
    let later = factors.iter().map(|factor| {
        let mut deeper = exercise.clone();
        deeper.setting.layer.dilation =
            deeper.setting.layer.dilation.map(|dilation| dilation * factor);
        deeper
    });
    let outputs = if sweeps.iter().all(|sweep| sweep.stride == 1) { 3 } else { 1 };
    (later.collect(), input(factors, outputs))
}

fn on_the_picture(
    bench: &mut Bench,
    exercise: &Exercise,
    small: &Example,
    frame: &Frame,
    origin: &mut String,
) -> Result<Example, LessonError> {
    let (layer, least) = (&exercise.setting.layer, small.input.shape());
    let affordable = ((1 << 22) / small.columns().max(small.out().c)).isqrt();
    let mut input = patch::shrunk(frame, least.c, PICTURE.min(affordable.max(1)));
    let shrunk = input.shape();
    let told = |scaling| origin::of_source(frame.shape(), shrunk, Resizing::Shrunk, scaling);
    if shrunk.h < least.h || shrunk.w < least.w {
        input = small.input.clone();
    } else if exercise.cut.exact || is_small(frame.shape()) {
        *origin = told(Scaling::None);
    } else {
        *origin = told(Scaling::ToPeakOfNine);
        // The same range as the digits of the other steps.
        let peak = patch::peak(&input).max(f32::MIN_POSITIVE);
        input = input.map(|value| 9.0 * value / peak);
    }
    Example::run(
        bench,
        small.conv.with_geometry(layer.geometry(input.shape())?),
        &layer.kernel,
        input,
    )
}

fn in_memory(
    bench: &mut Bench,
    example: &Example,
    kernel: &Kernel,
    has_patches: bool,
) -> Result<Extra, LessonError> {
    let output =
        bench.run(Op::Conv(example.conv.clone()), kernel, example.input.clone().into(), true)?;
    let memory = output.memory.expect("the layer was inspected");
    let [band] = &memory.bands[..] else { return Err(LessonError::TooLarge(example.conv.macs())) };
    let role = if has_patches { Role::Patches } else { Role::Input };
    let i = band
        .operands
        .iter()
        .position(|(operand, _)| operand.role == role)
        .expect("the kernel has it");
    let gpu = bench.engine.gpu();
    Ok(Extra::Memory(Stored {
        role,
        memory: band.operands[i].0.memory.clone(),
        values: gpu.scoped(|| band.read(gpu, i))?,
    }))
}
