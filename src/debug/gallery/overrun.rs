//! The reads of ncnn's implicit GEMM that leave its input. They are worked out, not run: a GPU
//! need not survive them.

use std::collections::BTreeSet;

use crate::math::conv::Geometry;
use crate::math::layout::Layout;
use crate::math::tensor::Shape;

/// The pixels that one workgroup makes.
pub(super) const TILE: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Overrun {
    /// Pixels past the last, whose input is loaded all the same.
    pub phantoms: usize,
    /// Of the input's buffer, in scalars.
    pub size: usize,
    /// The addresses that the phantom pixels read in the last channel.
    pub reads: BTreeSet<usize>,
}

impl Overrun {
    /// For one image with no padding, in f32.
    pub fn of(geometry: &Geometry) -> Self {
        let (input, output) = (Shape { n: 1, ..geometry.input() }, geometry.output(1));
        let memory = Layout::known("nchw-cstep").bind(input, 4).expect("the input is on the GPU");
        let last_channel = memory.size() - memory.size() / input.c;
        let phantoms = output.area()..output.area().next_multiple_of(TILE);
        let taps =
            phantoms.clone().flat_map(|pixel| geometry.taps(pixel / output.w, pixel % output.w));
        let reads = taps
            .map(|tap| last_channel + tap.position.0 as usize * input.w + tap.position.1 as usize);
        Self { phantoms: phantoms.len(), size: memory.size(), reads: reads.collect() }
    }

    pub fn past_the_end(&self) -> usize {
        self.reads.range(self.size..).count()
    }
}
