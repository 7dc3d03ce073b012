//! A convolution, by the method that was asked for, or else by the rule's tile.

use serde_json::json;

use super::block::Blocked;
use super::builder::Builder;
use super::halves::FilterScales;
use super::method::{Form, Method, Tile};
use super::sums::Sums;
use crate::compute::kernel::{KernelError, Operand, Role, packed};
use crate::math::conv::Conv;
use crate::math::layout::Layout;
use crate::math::tensor::{Precision, Shape};

/// Invocations in a workgroup of `add_parts.wgsl`.
const ADDERS: usize = 64;

impl Builder<'_> {
    fn sums(&self, conv: &Conv, scales: &FilterScales) -> Result<Sums, KernelError> {
        let Self { precision, target, form, .. } = *self;
        let (Form::Specialised, Some(method @ Method::Matrix(block))) = (form, target.method)
        else {
            return Ok(Tile::choose(conv, target, form).sums(conv, form));
        };
        let blocked = Blocked::fitted(block, conv, precision, target);
        blocked.map(|blocked| blocked.sums(scales)).ok_or_else(|| KernelError::Unsupported {
            kernel: format!("the tile {method}"),
            reason: "needs matrix units that it and the layer fit".into(),
        })
    }

    pub(super) fn conv(&mut self, conv: &Conv, scales: &FilterScales) -> Result<(), KernelError> {
        let (precision, output) = (self.precision, conv.output());
        let Sums { template, mut values, weights, workgroups, uniform } =
            self.sums(conv, scales)?;
        for (role, layout, tensor) in [
            (Role::Weights, weights, conv.weights()),
            (Role::Bias, Layout::known("o/4, o%4"), conv.bias()),
        ] {
            let memory = layout.bind(tensor.shape(), precision.bytes())?;
            self.program.operands.push(Operand { role, memory, precision, image: None });
        }

        let parts = workgroups[2];
        values["parts"] = json!(parts);
        let sums = if parts > 1 { Role::PartialSums } else { Role::Output };
        self.pass(template, values, [Role::Input, Role::Weights, Role::Bias, sums], workgroups)
            .bindings
            .extend(uniform);

        if parts > 1 {
            let precision = Precision::F32;
            let memory = packed(Shape { n: output.n * parts, ..output }, precision)?;
            self.program.operands.push(Operand { role: sums, memory, precision, image: None });
            let workgroups = [(output.n * output.quads() * output.area()).div_ceil(ADDERS), 1, 1];
            let roles = [Role::Input, sums, Role::Bias, Role::Output];
            self.pass("tuned/add_parts.wgsl", json!({ "parts": parts }), roles, workgroups);
        }
        Ok(())
    }
}
