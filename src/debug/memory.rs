//! The buffers that the memory view can show, and how each is tied to the cursor.

use std::sync::Arc;

use crate::compute::engine::{EngineError, Flat, Memory};
use crate::compute::gpu::Gpu;
use crate::compute::graph::Node;
use crate::compute::kernel::{ImageSize, Invocation, Kernel, Linked, Program, Role};
use crate::debug::inquiry::Loaded;
use crate::debug::simulator::WriterMap;
use crate::math::layout::{Addressing, Layout, Slot};
use crate::math::op::Op;
use crate::math::tensor::{Band, Index};
use crate::model::evaluation::hull;

#[derive(Clone)]
pub struct Subject {
    /// Such as "weights" or "dump".
    pub name: String,
    pub flat: Flat,
    pub memory: Addressing,
    /// The type of one scalar, and its bytes.
    pub element: (String, usize),
    pub image: Option<ImageSize>,
    pub tie: Option<Arc<Tie>>,
}

/// What a buffer is to a layer.
#[derive(Clone, PartialEq)]
pub struct Tie {
    pub role: Role,
    /// The band of the layer's output, and that band as a layer of its own.
    pub band: Band,
    pub op: Op,
    /// The image and row of the whole tensor that the buffer starts with.
    start: (usize, isize),
    /// What wrote it, if we know.
    pub kernel: Option<(Kernel, Arc<Program>)>,
    /// Once the simulator has found them.
    pub writers: Option<Arc<WriterMap>>,
}

impl Subject {
    pub fn operands(memory: &Memory, band: usize, node: &Node) -> Vec<Self> {
        let part = &memory.bands[band];
        let Band { images, rows } = &part.band;
        let (_, reaches) = node.op.band(images.clone(), rows.clone());
        let start = |role| match role {
            _ if memory.bands.len() == 1 => (0, 0),
            Role::Weights | Role::Bias | Role::Scratch(_) => (0, 0),
            Role::Input => (reaches[0].images.start, reaches[0].rows.start),
            Role::FurtherInput(i) => (reaches[i].images.start, reaches[i].rows.start),
            _ => (images.start, rows.start as isize),
        };
        let operands = part.operands.iter().enumerate().map(|(i, (operand, _))| Self {
            name: Self::name_of(operand.role),
            flat: part.flat(i),
            memory: operand.memory.clone(),
            element: (operand.precision.to_string(), operand.precision.bytes()),
            image: operand.image,
            tie: Some(Arc::new(Tie {
                role: operand.role,
                band: part.band.clone(),
                op: part.op.clone(),
                start: start(operand.role),
                kernel: Some((node.kernel.clone(), part.program.clone())),
                writers: None,
            })),
        });
        operands.collect()
    }

    pub fn name_of(role: Role) -> String {
        match role {
            Role::FurtherInput(number) => format!("input {}", number + 1),
            Role::Patches => "im2col matrix".into(),
            role => role.to_string().replace('_', " "),
        }
    }

    pub fn dump(loaded: &Loaded, op: Option<&Op>) -> Self {
        let op = op.filter(|op| op.output() == loaded.memory.shape());
        let tie = op.map(|op| Tie {
            role: Role::Output,
            band: Band::whole(op.output()),
            op: op.clone(),
            start: (0, 0),
            kernel: None,
            writers: None,
        });
        Self {
            name: "dump".into(),
            flat: loaded.flat.clone(),
            memory: loaded.memory.clone(),
            element: (loaded.element.to_string(), loaded.element.bytes()),
            image: None,
            tie: tie.map(Arc::new),
        }
    }

    /// The same bytes under another `layout`, and how that does not fit them.
    pub fn read_as(&self, layout: Option<&Layout>) -> (Self, Option<String>) {
        let Some(layout) = layout else { return (self.clone(), None) };
        match layout.bind_patches(self.memory.shape(), self.taps(), self.element.1) {
            Err(error) => (self.clone(), Some(error.to_string())),
            Ok(memory) => {
                let (needed, size) = (memory.size(), self.flat.size());
                let misfit =
                    format!("This layout takes {needed} scalars, and the buffer has {size}.");
                (Self { memory, ..self.clone() }, (needed != size).then_some(misfit))
            }
        }
    }

    pub fn role(&self) -> Option<Role> {
        self.tie.as_ref().map(|tie| tie.role)
    }

    /// Whether its axes are (o, c, ky, kx).
    pub fn is_per_filter(&self) -> bool {
        matches!(self.role(), Some(Role::Weights | Role::Bias))
    }

    /// The taps in each channel of its shape.
    pub fn taps(&self) -> usize {
        let has_patches = |tie: &&Arc<Tie>| {
            tie.role == Role::Patches
                || (tie.role == Role::Output && matches!(tie.op, Op::Patches(_)))
        };
        self.tie.as_ref().filter(has_patches).map_or(1, |tie| tie.op.geometry().tap_count())
    }

    /// The rows and columns of those taps.
    fn window(&self) -> [usize; 2] {
        let geometry = self.tie.as_ref().filter(|_| self.taps() > 1).map(|tie| tie.op.geometry());
        geometry.map_or([1, 1], |geometry| [geometry.y().size, geometry.x().size])
    }

    /// A channel of its shape in words. In an im2col matrix, that is an input channel and a tap.
    pub fn channel_name(&self, channel: usize) -> String {
        let (taps, [_, width]) = (self.taps(), self.window());
        match taps {
            1 => format!("c {channel}"),
            _ => format!(
                "c {}, ky {}, kx {}",
                channel / taps,
                channel % taps / width,
                channel % width
            ),
        }
    }

    /// The reverse of that name.
    pub fn channel_of(&self, c: usize, [ky, kx]: [usize; 2]) -> Option<usize> {
        let [height, width] = self.window();
        let first = c.checked_mul(self.taps()).filter(|_| ky < height && kx < width)?;
        first.checked_add(ky * width + kx)
    }

    /// The lowest and highest of all its finite elements.
    pub fn extent(&self, gpu: &Gpu) -> Result<Option<[f32; 2]>, EngineError> {
        let value = self.flat.unpack(gpu, &self.memory)?;
        // Each filter is an image, and each image would take a pass.
        if self.is_per_filter() {
            let weights = value.read(gpu)?.into_values().into_iter();
            return Ok(hull(weights.filter(|weight| weight.is_finite()).map(|weight| [weight; 2])));
        }
        let mut summaries = Vec::new();
        for image in 0..value.shape().n {
            summaries.extend(value.summaries(gpu, image)?);
        }
        Ok(hull(summaries.into_iter().map(|summary| summary.ends())))
    }

    /// The elements that go into an output of the whole layer.
    pub fn linked(&self, (output, tap): Linked) -> Vec<Index> {
        let Some(tie) = &self.tie else { return Vec::new() };
        let here = tie
            .band
            .local(output)
            .or(self.is_per_filter().then_some(Index { c: output.c, ..Index::default() }));
        let elements = here.map(|at| tie.role.elements(&tie.op, self.memory.shape(), (at, tap)));
        elements.unwrap_or_default()
    }

    /// The output of the whole layer that an address goes into, as like `near` as can be.
    pub fn output(&self, address: usize, near: Index) -> Option<Linked> {
        let (Some(tie), Slot::Element(at)) = (&self.tie, self.memory.locate(address)) else {
            return None;
        };
        let (output, tap) = tie.role.output(&tie.op, at, near)?;
        Some((if self.is_per_filter() { output } else { tie.band.global(output) }, tap))
    }

    /// An element of this band as one of the whole tensor. `None` for a row of padding.
    pub fn global(&self, at: Index) -> Option<Index> {
        let (image, row) = self.start();
        Some(Index { n: at.n + image, y: at.y.checked_add_signed(row)?, ..at })
    }

    pub fn local(&self, at: Index) -> Option<Index> {
        let (image, row) = self.start();
        let at = Index { n: at.n.checked_sub(image)?, y: at.y.checked_add_signed(-row)?, ..at };
        self.memory.shape().contains(at).then_some(at)
    }

    fn start(&self) -> (usize, isize) {
        self.tie.as_ref().map_or((0, 0), |tie| tie.start)
    }
}

impl Tie {
    /// Whether a shader writes it, whose invocations can be named.
    pub fn has_writers(&self) -> bool {
        self.kernel.is_some() && self.role.is_written() && self.op.glue().is_none()
    }

    pub fn writer(&self, at: Index) -> Option<Invocation> {
        self.writers.as_ref()?.of(at)
    }
}
