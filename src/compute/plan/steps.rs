//! One band of one layer: bring its operands into the kernel's layouts, run the kernel, and
//! bring the result back to nc4hw4. A tuned kernel on an unbanded tensor needs only the middle.

use std::ops::Range;
use std::sync::Arc;

use serde_json::json;

use super::{PlanError, Settings, load, within};
use crate::compute::graph::Node;
use crate::compute::kernel::{
    Binding, FilterScales, ImageSize, Kernel, Operand, Pass, Program, Role, Target,
};
use crate::compute::shader::Shader;
use crate::math::budget::packed_bytes;
use crate::math::layout::{Addressing, Digit};
use crate::math::op::{Op, Reach};
use crate::math::tensor::{Band, Precision, Shape, Tensor};

#[derive(Clone, Debug)]
pub struct BandPlan {
    pub band: Band,
    /// The band as a layer of its own.
    pub op: Op,
    pub program: Arc<Program>,
    /// The share of one submission that it takes.
    pub load: f64,
    pub locals: Vec<Local>,
    pub before: Vec<PlanStep>,
    /// The passes that are timed.
    pub kernel: Vec<Pass<Slot>>,
    pub after: Vec<PlanStep>,
    /// The buffer that holds each operand flat, images included, once the band has run.
    pub operands: Vec<(Operand, Slot)>,
    /// The band of the layer's result, in nc4hw4.
    pub result: Slot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    /// One band of one of the layer's inputs.
    Input {
        number: usize,
        band: usize,
    },
    Local(usize),
}

#[derive(Clone, Debug)]
pub enum Local {
    Buffer {
        bytes: usize,
    },
    Image {
        size: ImageSize,
        precision: Precision,
    },
    /// Such as weights or a bias, packed on the CPU.
    Constant(Arc<Tensor>, Operand),
}

#[derive(Clone, Debug)]
pub enum PlanStep {
    Clear(Slot),
    Copy {
        from: Slot,
        to: Slot,
        runs: Vec<ByteRun>,
    },
    /// Between an image and a buffer whose rows lie `pitch` bytes apart.
    CopyImage {
        from: Slot,
        to: Slot,
        pitch: usize,
    },
    Dispatch(Pass<Slot>),
}

/// In bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ByteRun {
    pub from: usize,
    pub to: usize,
    pub len: usize,
}

impl BandPlan {
    pub(super) fn new(
        node: &Node,
        band: Band,
        op: &Op,
        reaches: &[Reach],
        stored: &[Vec<Band>],
        settings: Settings,
        scales: &FilterScales,
    ) -> Result<Self, PlanError> {
        let Settings { target, precision, form, .. } = settings;
        let unbanded =
            stored.iter().all(|bands| bands.len() == 1) && band == Band::whole(node.op.output());
        let op = if unbanded { &node.op } else { op };
        let program = node.kernel.band_program(op, precision, target, form, scales)?;
        let program = Arc::new(program.expect("a GPU kernel"));
        let is_tuned = node.kernel == Kernel::Auto;

        let mut plan = Self {
            band,
            op: op.clone(),
            program: program.clone(),
            load: load::share(&node.kernel, op, settings),
            locals: Vec::new(),
            before: Vec::new(),
            kernel: Vec::new(),
            after: Vec::new(),
            operands: Vec::new(),
            result: Slot::Local(0),
        };
        let mut inputs = Vec::new();
        for (number, (reach, stored)) in reaches.iter().zip(stored).enumerate() {
            let is_whole = stored.len() == 1 && *reach == Reach::whole(node.op.inputs()[number]);
            inputs.push(if unbanded || is_whole {
                Slot::Input { number, band: 0 }
            } else {
                plan.gather(&node.op, number, reach, stored, precision)
            });
        }
        let (input, constants) = (inputs[0], op.constants());

        let mut bound = Vec::new();
        for operand in &program.operands {
            within(
                format_args!("the size in bytes of the {}", operand.role),
                operand.bytes(),
                target.max_binding,
            )?;
            let is_written = operand.role.is_written();
            let flat = match operand.role {
                Role::Input if is_tuned => input,
                Role::FurtherInput(number) => inputs[number],
                Role::Weights | Role::Bias if !constants.is_empty() => {
                    let constant = constants[usize::from(operand.role == Role::Bias)];
                    plan.add(Local::Constant(constant.clone(), operand.clone()))
                }
                _ => plan.add(Local::Buffer { bytes: operand.bytes() }),
            };
            if operand.role == Role::Input && !is_tuned {
                let pack =
                    convert(&operand.memory, [precision, operand.precision], input, flat, false)?;
                plan.before.extend([PlanStep::Clear(flat), PlanStep::Dispatch(pack)]);
            }
            if is_written && (settings.poison || !is_tuned) {
                let shader = Shader::new("memory/poison.wgsl", json!({}));
                plan.before.push(PlanStep::Dispatch(over_elements(
                    shader,
                    [flat],
                    operand.bytes() / 4,
                )));
            }
            bound.push((operand.role, plan.as_bound(operand, flat, is_written, target)?));
            plan.operands.push((operand.clone(), flat));
        }

        let slot_of =
            |role: &Role| bound.iter().find(|(other, _)| other == role).expect("an operand").1;
        plan.kernel = program.passes.iter().map(|pass| pass.map(slot_of)).collect();
        plan.before.extend(plan.kernel.drain(..program.preparations()).map(PlanStep::Dispatch));

        let result = program.result();
        plan.result =
            plan.operands.iter().find(|(operand, _)| operand == result).expect("an operand").1;
        if !is_tuned {
            let flat = plan.result;
            plan.result = plan.add(Local::Buffer { bytes: packed_bytes(op.output(), precision) });
            let unpack =
                convert(&result.memory, [precision, result.precision], plan.result, flat, true)?;
            plan.after.push(PlanStep::Dispatch(unpack));
        }
        plan.check_limits(target).map(|()| plan)
    }

    pub fn passes(&self) -> impl Iterator<Item = &Pass<Slot>> {
        let around = self.before.iter().chain(&self.after).filter_map(|step| match step {
            PlanStep::Dispatch(pass) => Some(pass),
            PlanStep::Clear(_) | PlanStep::Copy { .. } | PlanStep::CopyImage { .. } => None,
        });
        around.chain(&self.kernel)
    }

    fn add(&mut self, local: Local) -> Slot {
        self.locals.push(local);
        Slot::Local(self.locals.len() - 1)
    }

    /// Copies what this band reaches of the layer's padded input `number` into one buffer.
    fn gather(
        &mut self,
        layer: &Op,
        number: usize,
        Reach { images, rows }: &Reach,
        stored: &[Band],
        precision: Precision,
    ) -> Slot {
        let (shape, height) = (self.op.inputs()[number], layer.inputs()[number].h);
        let to = self.add(Local::Buffer { bytes: packed_bytes(shape, precision) });
        let sources: Vec<_> =
            rows.clone().map(|y| layer.geometry().pad_mode().source(y, height)).collect();
        if sources.contains(&None) {
            self.before.push(PlanStep::Clear(to));
        }
        let row_bytes = packed_bytes(Shape::new(1, 4, 1, shape.w), precision);
        for (i, band) in stored.iter().enumerate() {
            let held = |(y, source): (usize, &Option<usize>)| {
                Some((y, source.filter(|s| band.rows.contains(s))?))
            };
            let rows: Vec<_> = sources.iter().enumerate().filter_map(held).collect();
            let mut runs = Vec::new();
            for n in images.clone().filter(|n| band.images.contains(n)) {
                for quad in 0..shape.quads() {
                    let plane = |images: &Range<usize>| (n - images.start) * shape.quads() + quad;
                    runs.extend(rows.chunk_by(|a, b| (a.0 + 1, a.1 + 1) == *b).map(|run| {
                        ByteRun {
                            from: (plane(&band.images) * band.rows.len() + run[0].1
                                - band.rows.start)
                                * row_bytes,
                            to: (plane(images) * shape.h + run[0].0) * row_bytes,
                            len: run.len() * row_bytes,
                        }
                    }));
                }
            }
            if !runs.is_empty() {
                self.before.push(PlanStep::Copy {
                    from: Slot::Input { number, band: i },
                    to,
                    runs,
                });
            }
        }
        to
    }

    /// What the kernel binds for an operand: its flat buffer, or an image copied from it.
    fn as_bound(
        &mut self,
        operand: &Operand,
        flat: Slot,
        is_written: bool,
        target: &Target,
    ) -> Result<Slot, PlanError> {
        let Some(size) = operand.image else { return Ok(flat) };
        let ([width, height, depth], rows) = (size.sides(), size.rows());
        let [_, tallest, deepest] = target.max_sides_of(size);
        for (name, side, most) in [("height", height, tallest), ("depth", depth, deepest)] {
            let what = format_args!("the {name} of the {} image", operand.role);
            within(what, side, most)?;
        }
        let image = self.add(Local::Image { size, precision: operand.precision });
        // A copy keeps the bits of the "never written" NaN, as a shader's image store need not.
        let row = 4 * width * operand.precision.bytes();
        let pitch = row.next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT as usize);
        let spaced = self.add(Local::Buffer { bytes: pitch * rows });
        let respace = |from: Slot, to: Slot, from_pitch: usize, to_pitch: usize| {
            let words = [row / 8, from_pitch / 8, to_pitch / 8, height].map(|count| count as u32);
            PlanStep::Dispatch(Pass {
                shader: Shader::new("memory/pitch.wgsl", json!({})),
                bindings: vec![
                    Binding::uniform(&words),
                    Binding::Resource(from),
                    Binding::Resource(to),
                ],
                workgroups: [row.div_ceil(8 * 64), height, depth],
            })
        };
        if row * rows > operand.bytes() {
            self.before.push(PlanStep::Clear(spaced));
        }
        self.before.push(respace(flat, spaced, row, pitch));
        self.before.push(PlanStep::CopyImage { from: spaced, to: image, pitch });
        if is_written {
            self.after.push(PlanStep::CopyImage { from: image, to: spaced, pitch });
            self.after.push(respace(spaced, flat, pitch, row));
        }
        Ok(image)
    }

    fn check_limits(&self, target: &Target) -> Result<(), PlanError> {
        for local in &self.locals {
            if let Local::Buffer { bytes } = local {
                within("a buffer's size in bytes", *bytes, target.max_binding)?;
            }
        }
        let mut counts = self.passes().flat_map(|pass| pass.workgroups);
        counts.try_for_each(|count| {
            within("a dispatch's number of workgroups", count, target.max_workgroups)
        })
    }
}

/// A pass whose invocations stride over `count` elements, however many those are.
pub fn over_elements<R>(
    shader: Shader,
    resources: impl IntoIterator<Item = R>,
    count: usize,
) -> Pass<R> {
    let bindings = resources.into_iter().map(Binding::Resource).collect();
    Pass { shader, bindings, workgroups: [count.div_ceil(128).min(4096), 1, 1] }
}

/// Moves a tensor between nc4hw4 in `packed` and `memory` in `other`.
pub fn repack<R>(
    memory: &Addressing,
    precision: Precision,
    packed: R,
    other: R,
    into_quads: bool,
) -> Result<Pass<R>, PlanError> {
    convert(memory, [precision; 2], packed, other, into_quads)
}

/// The same, where `other` may be in f32 although `packed` is in f16.
fn convert<R>(
    memory: &Addressing,
    [precision, other_precision]: [Precision; 2],
    packed: R,
    other: R,
    into_quads: bool,
) -> Result<Pass<R>, PlanError> {
    let shape = memory.shape();
    let digits: Vec<_> = memory
        .places()
        .iter()
        .map(|place| {
            let Digit { axis, divisor, modulus, .. } = place.digit;
            json!({ "axis": axis.symbol(), "divisor": divisor, "modulus": modulus })
        })
        .collect();
    let strides = memory.places().iter().map(|place| [place.stride, 0, 0, 0]);
    let words = [shape.into(), [memory.taps(), 0, 0, 0]].into_iter().chain(strides);
    let words: Vec<u32> = words.flatten().map(|word| word as u32).collect();
    let values = json!({
        "precision": precision,
        "other": other_precision,
        "into_quads": into_quads,
        "digits": digits,
        "has_taps": memory.layout().has_taps(),
    });
    Ok(Pass {
        shader: Shader::new("memory/repack.wgsl", values),
        bindings: vec![
            Binding::uniform(&words),
            Binding::Resource(packed),
            Binding::Resource(other),
        ],
        workgroups: [shape.area().div_ceil(128), shape.quads(), shape.n],
    })
}
