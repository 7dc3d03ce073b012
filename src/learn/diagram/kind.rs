//! What every diagram has to provide, and what it is given.

use crate::compute::kernel::{Description, Kernel};
use crate::learn::bench::Bench;
use crate::learn::control::Control;
use crate::learn::control::Control::{
    Activation, Bias, Channels, Dilation, Groups, Maps, Padding, PaddingMode, Size, Stride,
};
use crate::learn::error::LessonError;
use crate::learn::example::Example;
use crate::learn::exercise::Exercise;
use crate::learn::origin::{self, Resizing, Scaling};
use crate::learn::stage::Stage;
use crate::math::tensor::{Frame, Shape};
use crate::model::scene::{Cut, Setting};

/// A step's picture, with whatever numbers it needs besides the example. Drawing never uses the GPU.
pub(in crate::learn) trait Diagram: Send + Sync {
    /// How many beats its animation has.
    fn beats(&self, example: &Example) -> usize;

    /// At the stage's moment.
    fn draw(&self, stage: &mut Stage, example: &Example);

    /// The example that it draws, if that is not the step's.
    fn own_example(&self) -> Option<&Example> {
        None
    }

    /// Whether it is a view of something larger, which [`Self::pan`] moves.
    fn can_pan(&self) -> bool {
        false
    }

    /// By some rows and columns.
    fn pan(&self, _cut: &mut Cut, _by: [isize; 2]) {}
}

pub(super) type Prepared = Result<Box<dyn Diagram>, LessonError>;

/// What is known of a diagram before its numbers are in, and how to get them.
#[derive(Clone, Copy, Debug)]
pub struct DiagramKind {
    /// In a lesson's file.
    pub name: &'static str,
    /// The name of the code beside it, unless the step has other.
    pub(in crate::learn) listing: &'static str,
    /// What it needs of a step that sets nothing.
    pub(in crate::learn) usual: fn(&mut Setting),
    /// The controls that make no difference to it.
    pub(super) hides: &'static [Control],
    /// Those that must stay as it usually has them, for it to be true.
    pub(in crate::learn) fixes: &'static [Control],
    /// Its input and its filter have one row.
    pub is_one_row: bool,
    /// It shows what only a kernel's description tells.
    pub needs_a_classic_kernel: bool,
    /// It makes sense only whole, so its step opens by playing every beat.
    pub plays_through: bool,
    /// Its numbers are timings: slow to take, and different each time.
    pub is_timed: bool,
    pub(in crate::learn) is_transposed: bool,
    /// The (height, width) that the exercise's patch must grow to.
    pub(in crate::learn) least_input: fn(&Exercise, Shape) -> Result<[usize; 2], LessonError>,
    /// Runs in the background, and may wait for the GPU.
    pub(in crate::learn) prepare: fn(&mut Setup) -> Prepared,
}

/// One filter on one channel, with nothing added to its sums.
pub(super) const LINEAR: &[Control] = &[Channels, Maps, Groups, Bias, Activation, PaddingMode];
/// The same, with no gaps and no padding.
pub(super) const WITH_STRIDE: &[Control] =
    &[Channels, Maps, Groups, Bias, Activation, PaddingMode, Padding, Dilation];
pub(super) const PLAIN: &[Control] =
    &[Channels, Maps, Groups, Bias, Activation, PaddingMode, Padding, Dilation, Stride];
pub(super) const PLAIN_AND_SIZE: &[Control] =
    &[Channels, Maps, Groups, Bias, Activation, PaddingMode, Padding, Dilation, Stride, Size];
/// A layer that is quick to trace, on the one kernel that has workgroup memory.
pub(super) const TRACED: &[Control] = &[Channels, Maps, Groups, Size, Control::Kernel];

/// What a diagram is prepared from.
pub(in crate::learn) struct Setup<'a> {
    pub bench: Bench<'a>,
    pub exercise: &'a Exercise,
    /// The exercise, run on its patch.
    pub example: &'a Example,
    pub frame: &'a Frame,
    /// How the patch differs from the source. A diagram that shows another input must rewrite it.
    pub origin: String,
}

impl DiagramKind {
    /// One with every control, and no special needs.
    pub(super) const fn new(
        name: &'static str,
        listing: &'static str,
        prepare: fn(&mut Setup) -> Prepared,
    ) -> Self {
        Self {
            name,
            listing,
            usual: |_| {},
            hides: &[],
            fixes: &[],
            is_one_row: false,
            needs_a_classic_kernel: false,
            plays_through: false,
            is_timed: false,
            is_transposed: false,
            least_input: |_, _| Ok([1, 1]),
            prepare,
        }
    }

    /// Whether it shows the whole source or none of it, and not a patch.
    pub fn takes_the_source(self) -> bool {
        !self.shows(Control::Input)
    }

    pub fn shows(self, control: Control) -> bool {
        !self.hides.contains(&control) && !self.fixes.contains(&control)
    }
}

impl<'a> Setup<'a> {
    pub(super) fn kernel(&self) -> &'a Kernel {
        &self.exercise.setting.layer.kernel
    }

    pub(super) fn classic_kernel(&self) -> Result<&'a Description, LessonError> {
        match self.kernel() {
            Kernel::Described(description) => Ok(description),
            other => Err(LessonError::NotClassic(other.to_string())),
        }
    }

    /// Says that the diagram's input is a crop of the source, with its own values.
    pub(super) fn set_origin_to_crop(&mut self, input: Shape) {
        self.origin =
            origin::of_source(self.frame.shape(), input, Resizing::Cropped, Scaling::None);
    }
}

pub(super) fn classic(name: &str) -> Kernel {
    Kernel::built_in().find(|kernel| kernel.to_string() == name).expect("it is built in")
}
