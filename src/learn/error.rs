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
    Mistake(#[from] Mistake),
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
    #[error("this step is about one row, and the filter has {0}")]
    NotOneRow(usize),
    #[error("lessons run the built-in kernels only, and {0} is not one: try it in Debug")]
    NotBuiltIn(String),
}

/// In a lesson's file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{file}: line {line}: {reason}")]
pub struct Mistake {
    file: String,
    line: usize,
    reason: String,
}

impl Mistake {
    pub(super) fn new(file: &str, text: &str, offset: usize, reason: &str) -> Self {
        let line = 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        Self { file: file.into(), line, reason: reason.trim_end().into() }
    }
}
