//! Times explanations by the wall clock, from the call to the result in the CPU's memory.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::network::worst_check;
use crate::base::progress::Progress;
use crate::compute::engine::{Engine, Job, RunMode, SpotCheck};
use crate::compute::graph::NodeId;
use crate::compute::tuning::tune_graph;
use crate::explain::{Explainer, Method, Question, Subject, Target};
use crate::math::tensor::{Frame, Tensor};
use crate::model::scene::SceneGraph;

/// An idle GPU lowers its clocks, so only the later half of the calls count.
const TIME_TO_SAMPLE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum ExplainCase {
    /// Grad-CAM of another class, on the forward pass that is held.
    Click,
    /// The same with the gradient by the input.
    ClickWithGradient,
    /// Both for a new frame, with its upload and its forward pass.
    FrameWithGradient,
}

impl ExplainCase {
    /// The median time as the window has it once it has tuned and compiled, and the worst of each
    /// node's check against the reference.
    pub fn measure(
        self,
        mut engine: Engine,
        graph: &Arc<SceneGraph>,
    ) -> Result<(Duration, SpotCheck)> {
        let classes = graph.network.class_names()?.len();
        let shape = graph.network.plain.shape(NodeId::INPUT);
        let frames = [0, 1].map(|seed| Frame::from(Tensor::random(shape, seed)));
        let is_click = self != Self::FrameWithGradient;
        let forward = || engine.run(&Job::new(graph.graph().clone(), frames[0].clone()));
        let held = is_click.then(forward).transpose()?;

        let questions = [Method::GradCam, Method::Gradient].map(Question::from);
        let questions = &questions[..if self == Self::Click { 1 } else { 2 }];
        let call = |explainer: &mut Explainer, turn: usize| {
            let frame = &frames[if is_click { 0 } else { turn % 2 }];
            let (subject, start) = (Subject { graph, frame, held: held.as_ref() }, Instant::now());
            let target = Target::Class(turn % classes);
            explainer.explain_all(subject, target, questions, &Progress::default())?;
            anyhow::Ok(start.elapsed())
        };
        let mut explainer = Explainer::new(engine);
        call(&mut explainer, 0)?;
        let engine = &mut explainer.engine;
        tune_graph(engine.gpu(), &engine.target, &engine.last().expect("it has run").graph)?;
        engine.run_mode = RunMode::Benchmark { repeats: 1 };
        call(&mut explainer, 0)?;
        explainer.engine.run_mode = RunMode::Interactive;

        let (mut times, start) = (Vec::new(), Instant::now());
        while times.len() < 2 || start.elapsed() < TIME_TO_SAMPLE {
            times.push(call(&mut explainer, times.len() + 1)?);
        }
        let mut settled = times.split_off(times.len() / 2);
        settled.sort();
        let last = explainer.engine.last().expect("it has run");
        Ok((settled[settled.len() / 2], worst_check(explainer.engine.gpu(), last)?))
    }
}
