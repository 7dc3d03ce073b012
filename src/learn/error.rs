use crate::compute::engine::EngineError;
use crate::compute::gpu::GpuError;
use crate::compute::kernel::KernelError;
use crate::debug::simulator::SimulationError;
use crate::math::conv::ConvError;
use crate::model::scene::LayerError;

/// The most values in any tensor of an example, all of which are read back.
pub(super) const MOST_VALUES: usize = 1 << 22;

#[derive(Debug, thiserror::Error)]
pub enum LessonError {
    #[error(transparent)]
    Layer(#[from] LayerError),
    #[error(transparent)]
    Conv(#[from] ConvError),
    #[error(transparent)]
    Kernel(#[from] KernelError),
    #[error(transparent)]
    Engine(#[from] EngineError),
    #[error(transparent)]
    Gpu(#[from] GpuError),
    #[error(transparent)]
    Simulation(#[from] SimulationError),
    #[error(
        "this setting needs {0} values, and a lesson holds at most {MOST_VALUES}: use a smaller size, dilation or padding, or fewer channels"
    )]
    TooLarge(usize),
    #[error("this step is about a classic kernel's memory and invocations, so it cannot show {0}")]
    NotClassic(String),
    #[error("lessons run the built-in kernels only, and {0} is not one: try it in Debug")]
    NotBuiltIn(String),
}
