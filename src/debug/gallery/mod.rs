//! The bug gallery: known faults, run on the GPU on a live tensor. A faulty kernel is the right
//! one between two gathers, as a [`Hypothesis`] describes it, so no kernel's shader has a fault.
//! A fault that does more than move values is run on the CPU.

mod exhibit;
mod overrun;
mod showcase;
mod stage;
mod ways;

use std::sync::Arc;

pub use overrun::Overrun;
pub use showcase::{ExhibitFrame, ExhibitSetup, Showcase};
pub use stage::Stage;

use crate::compute::engine::{Engine, EngineError, GatherTable, Gathered, Origin, RunMode, Value};
use crate::compute::gpu::Gpu;
use crate::compute::graph::Graph;
use crate::diagnose::{Hypothesis, Mistake};
use crate::math::op::Op;

/// A staged layer, run rightly and with some mistakes.
pub struct Rig {
    engine: Engine,
    stage: Arc<Stage>,
    hypothesis: Hypothesis,
    faulty_layer: Option<Op>,
    /// Into the staged input, the faulty layer's input, and the faulty output.
    gathers: [GatherTable; 3],
}

/// One frame's tensors, in f32. The two outputs are stored alike.
#[derive(Clone)]
pub struct Run {
    pub input: Arc<Value>,
    pub expected: Arc<Value>,
    pub got: Arc<Value>,
}

impl Rig {
    pub fn new(gpu: Arc<Gpu>, stage: Arc<Stage>, mistakes: &[Mistake]) -> Self {
        let hypothesis = stage.hypothesis(mistakes);
        Self {
            engine: Engine::new(gpu, RunMode::Interactive),
            faulty_layer: hypothesis.layer().map(Op::Conv),
            gathers: Default::default(),
            hypothesis,
            stage,
        }
    }

    /// `source` has the shape of the input that the stage was set for.
    pub fn run(&mut self, source: &Value) -> Result<Run, EngineError> {
        let Self { engine, stage, hypothesis, faulty_layer, gathers: [first, second, last] } = self;
        let gpu = engine.gpu().clone();
        let plain = |shape, origin| Gathered { shape, like: None, origin, addend: &|_| 0.0 };

        let staged = |at| Origin::Element(stage.source(at));
        let input = first.run(&gpu, source, plain(stage.right.subject().input(), &staged))?;
        let Some(op) = &stage.op else {
            let input = input.read(&gpu)?.map(|value| stage.value(value));
            let [expected, got] = [&stage.right, &*hypothesis].map(|kernel| kernel.run(&input));
            let [input, expected, got] = [input, expected, got].map(|it| Value::of(&gpu, it));
            return Ok(Run { input: input?, expected: expected?, got: got? });
        };
        let mut apply = |op: &Op, input: &Arc<Value>| {
            let kernel = Some(stage.kernel.clone()).filter(|kernel| kernel.check(op).is_ok());
            let graph = Graph::single(op.clone(), kernel.unwrap_or_default(), input.precision());
            engine.run_on(&graph, input)
        };
        let expected = apply(op, &input)?;
        let output = |origin| Gathered { like: Some(&expected), ..plain(expected.shape(), origin) };

        let copied = |at| {
            let source = hypothesis.origin(at).and_then(|at| hypothesis.patch_sources(at).last());
            source.map_or(Origin::Unwritten, Origin::from)
        };
        let read = |at| Origin::from(hypothesis.source(at));
        let kept = |at| hypothesis.origin(at).map_or(Origin::Unwritten, Origin::Element);
        let got = match faulty_layer {
            None => last.run(&gpu, &input, output(&copied))?,
            Some(layer) => {
                let misread = second.run(&gpu, &input, plain(layer.input(), &read))?;
                let (sums, addend) = (apply(layer, &misread)?, &|o| hypothesis.late_bias(o));
                last.run(&gpu, &sums, Gathered { addend, ..output(&kept) })?
            }
        };
        Ok(Run { input, expected, got })
    }
}
