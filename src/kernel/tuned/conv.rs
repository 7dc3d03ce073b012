//! Fills in `shaders/tuned/conv.wgsl` for a layer and a tile.

use serde::Serialize;
use serde_json::json;

use super::step::Step;
use super::{Builder, Form, Tile};
use crate::conv::Conv;
use crate::kernel::{KernelError, Operand, Role, Target, packed};
use crate::layout::Layout;
use crate::tensor::{Precision, Shape};

/// How input lanes reach output lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Mixing {
    /// Every lane of an input quad feeds every lane of an output quad.
    Dense,
    /// Each lane feeds itself.
    Depthwise,
    /// Groups that cut through quads: each output lane fetches a channel of its own.
    Grouped,
}

impl Mixing {
    pub fn of(conv: &Conv, form: Form) -> Self {
        let (weights, groups) = (conv.weights().shape(), conv.groups());
        let whole_quads = weights.c.is_multiple_of(4) && (weights.n / groups).is_multiple_of(4);
        match form {
            _ if conv.is_depthwise() => Self::Depthwise,
            _ if groups == 1 => Self::Dense,
            Form::Specialised if whole_quads => Self::Dense,
            _ => Self::Grouped,
        }
    }

    /// The input channels in one step of the sum, which are also the weight quads of one tap.
    pub fn slice_channels(self) -> usize {
        if self == Self::Dense { 4 } else { 1 }
    }
}

impl Builder<'_> {
    pub(super) fn conv(&mut self, conv: &Conv, target: &Target) -> Result<(), KernelError> {
        let mixing = Mixing::of(conv, self.form);
        let tile = Tile::choose(conv, mixing, target, self.form);
        let (weights, output) = (conv.weights().shape(), conv.output());

        let order = match mixing {
            Mixing::Dense => "o/4, c/4, kx, ky, c%4, o%4",
            Mixing::Depthwise | Mixing::Grouped => "o/4, c, kx, ky, o%4",
        };
        for (role, layout, shape) in
            [(Role::Weights, order, weights), (Role::Bias, "o/4, o%4", conv.bias().shape())]
        {
            let memory = Layout::known(layout).bind(shape, self.precision.bytes())?;
            self.program.operands.push(Operand {
                role,
                memory,
                precision: self.precision,
                image: None,
            });
        }

        let specialised = self.form == Form::Specialised;
        let step = Step::new(conv, tile, self.form);
        let spacing = step.spacing;
        let values = json!({
                    "mixing": mixing,
                    "rows": tile.rows,
                    "quads": tile.quads,
                    "workgroup": tile.workgroup,
                    "spacing": spacing,
                    "staged": tile.staged_slices,
                    "split": tile.parts > 1,
                    "lanes": mixing.slice_channels().min(if specialised { weights.c } else { 4 }),
                    "step": step,
        });
        let columns = output.n * output.h.div_ceil(tile.rows * spacing) * spacing * output.w;
        let channel_tiles = output.quads().div_ceil(tile.quads * tile.workgroup[1]);
        let workgroups = [channel_tiles, columns.div_ceil(tile.workgroup[0]), tile.parts];
        let sums = if tile.parts > 1 { Role::PartialSums } else { Role::Output };
        self.pass(
            "tuned/conv.wgsl",
            values,
            [Role::Input, Role::Weights, Role::Bias, sums],
            workgroups,
        );

        if tile.parts > 1 {
            let precision = Precision::F32;
            let memory = packed(Shape { n: output.n * tile.parts, ..output }, precision)?;
            self.program.operands.push(Operand { role: sums, memory, precision, image: None });
            let workgroups = [(output.n * output.quads() * output.area()).div_ceil(64), 1, 1];
            let roles = [Role::Input, sums, Role::Bias, Role::Output];
            self.pass("tuned/add_parts.wgsl", json!({ "parts": tile.parts }), roles, workgroups);
        }
        Ok(())
    }
}
