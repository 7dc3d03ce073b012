//! The simulator, against the real GPU and the reference.

mod language;
mod mutations;
mod our_kernels;
mod rules;

use convscope::compute::engine::{Engine, Job, RunMode};
use convscope::compute::graph::Graph;
use convscope::compute::kernel::Kernel;
use convscope::debug::simulator::{Hazard, Simulation};
use convscope::math::conv::{AxisWindow, Geometry, PadMode};
use convscope::math::op::Op;
use convscope::math::tensor::{Precision, Shape, Tensor};

use crate::fixture::gpu;
use crate::own_kernels::Kernels;

const LANES: usize = 64;

/// A shader that is no convolution: workgroups of 64 over an input and an output of equal size.
struct Scratch {
    kernel: Kernel,
    op: Op,
    input: Tensor,
}

impl Scratch {
    /// The buffers have `rows` rows of 64 values.
    fn new(name: &str, shader: &str, rows: usize, workgroups: usize) -> Self {
        let (kernels, invocations) = (Kernels::new(), LANES * workgroups);
        kernels.write(name, shader);
        let description = format!(
            r#"
            operands = {{ input = {{ layout = "nchw" }}, patches = {{ layout = "nchw" }} }}
            [[passes]]
            shader = "{name}"
            bindings = ["input", "patches"]
            workgroup = [{LANES}, 1, 1]
            invocations = [{invocations}, 1, 1]"#
        );
        kernels.write("scratch.toml", description);
        let (shape, window) = (Shape::new(1, 1, rows, LANES), AxisWindow::plain(1));
        Self {
            kernel: Kernel::read(&kernels.path("scratch.toml")).unwrap(),
            op: Op::Patches(Geometry::new(shape, window, window, PadMode::Zeros).unwrap()),
            input: Tensor::random(shape, 1),
        }
    }

    fn simulate(&self) -> (Tensor, Vec<Hazard>) {
        let simulation = Simulation::new(&self.kernel, &self.op, Precision::F32, &gpu().target);
        let mut simulation =
            simulation.unwrap_or_else(|error| panic!("{error}")).with_input(&self.input);
        let hazards = simulation.inspect().unwrap().hazards;
        (simulation.result(), hazards)
    }

    fn run_on_gpu(&self) -> Tensor {
        let graph = Graph::single(self.op.clone(), self.kernel.clone(), Precision::F32);
        let snapshot = Engine::new(gpu(), RunMode::Once).run(&Job::new(graph, self.input.clone()));
        snapshot.unwrap().result().value.read(&gpu()).unwrap()
    }
}
