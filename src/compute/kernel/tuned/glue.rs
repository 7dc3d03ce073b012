//! Fills in the shaders of a network's glue. Their shapes are always uniforms: baking gains little.

use serde_json::{Value, json};

use super::builder::Builder;
use crate::compute::kernel::layer_uniform::LayerUniform;
use crate::compute::kernel::{Binding, KernelError, Pass, Role};
use crate::compute::shader::Shader;
use crate::math::op::{
    Elementwise, Gather, GlueKind, Indexed, MatMul, Pick, Reduce, Reduction, Term,
};
use crate::math::tensor::{ChannelOrder, Shape, TensorType};

const WORKGROUP: usize = 128;
/// Workgroups in one row of a dispatch.
const ROW: usize = 1 << 12;
/// Enough invocations to keep a GPU busy.
const PLENTY: usize = 1 << 14;
/// A deeper product's short sums are too many for a plain sum of them.
const DEEP: usize = 1 << 14;

impl Builder<'_> {
    pub(super) fn glue(&mut self, glue: &GlueKind) -> Result<(), KernelError> {
        match glue {
            GlueKind::Elementwise(elementwise) => self.elementwise(elementwise)?,
            GlueKind::MatMul(product) => self.mat_mul(product)?,
            GlueKind::Indexed(indexed) => self.indexed(indexed)?,
            GlueKind::Reduce(reduce) => self.reduce(reduce),
            GlueKind::Gather(gather) => self.gather(gather),
        }
        Ok(())
    }

    fn elementwise(&mut self, elementwise: &Elementwise) -> Result<(), KernelError> {
        let values = json!({ "function": elementwise.function.to_string() });
        self.pass_over_terms("glue/elementwise.wgsl", values, &elementwise.terms, self.tiles(1))
    }

    fn mat_mul(&mut self, product: &MatMul) -> Result<(), KernelError> {
        let is_deep = product.depth() > DEEP;
        let fits = |&side: &usize| !is_deep && self.tiles(side) >= PLENTY;
        let side = [4, 2].into_iter().find(fits).unwrap_or(1);
        let in_a_turn = product.depth().div_ceil(self.target.max_iterations);
        let values = json!({ "side": side, "is_deep": is_deep, "products_in_a_turn": in_a_turn });
        self.pass_over_terms("glue/mat_mul.wgsl", values, &product.terms, self.tiles(side))
    }

    fn indexed(&mut self, indexed: &Indexed) -> Result<(), KernelError> {
        let in_a_turn = indexed.depth().div_ceil(self.target.max_iterations);
        let values =
            json!({ "access": indexed.access.to_string(), "columns_in_a_turn": in_a_turn });
        self.pass_over_terms("glue/indexed.wgsl", values, &indexed.terms, self.tiles(1))
    }

    /// How many squares of quads with this side cover the output.
    fn tiles(&self, side: usize) -> usize {
        let output = self.op.output();
        output.n * output.quads() * output.h.div_ceil(side) * output.w.div_ceil(side)
    }

    /// Binds what `shaders/include/terms.wgsl` declares.
    fn pass_over_terms(
        &mut self,
        template: &str,
        mut values: Value,
        terms: &[Term],
        invocations: usize,
    ) -> Result<(), KernelError> {
        let (mut roles, mut inputs) = (Vec::new(), (0..).map(Role::input));
        for term in terms {
            roles.extend(match term {
                Term::Input(_) => inputs.next(),
                Term::Constant(constant) => {
                    self.packed_operand(Role::Weights, constant.shape())?;
                    Some(Role::Weights)
                }
            });
        }
        let shapes: Vec<_> = terms.iter().flat_map(|term| words(term.shape())).collect();
        values["terms"] = json!(terms.len());
        self.glue_pass(template, values, &shapes, &roles, invocations);
        Ok(())
    }

    fn reduce(&mut self, reduce: &Reduce) {
        // A long reduction gets a whole workgroup, unless there are plenty side by side.
        let span = reduce.span();
        let is_abreast = span.w == 1 && self.tiles(1) >= PLENTY;
        let team = if span.count() < WORKGROUP / 4 || is_abreast { 1 } else { WORKGROUP };
        let quads = Shape { c: span.quads(), ..span }.count();
        // A magnitude goes through its values twice.
        let rounds = if reduce.reduction == Reduction::Magnitude { 2 } else { 1 };
        let values = json!({
            "reduction": reduce.reduction.to_string(),
            "team": team,
            "quads_in_a_turn": (rounds * quads).div_ceil(team * self.target.max_iterations),
        });
        let invocations = self.tiles(1) * team;
        self.glue_pass("glue/reduce.wgsl", values, &words(span), &[Role::Input], invocations);
    }

    fn gather(&mut self, gather: &Gather) {
        let (routes, (whole, origin)) = (gather.routes(), gather.placing());
        let digits: Vec<_> = routes[0].digits().map(|len| len as u32).collect();
        let mut settings = vec![gather.fill.to_bits(), digits.len() as u32, digits.iter().sum()];
        settings.extend([whole.shape().h, origin.n, origin.y].map(|word| word as u32));
        settings.push(channels_last(whole));
        settings.extend(digits.iter().rev());
        for route in routes {
            settings.extend(words(route.input.shape()));
            settings.push(channels_last(&route.input));
            settings.extend(route.tables.iter().rev().flatten().flat_map(|pick| match pick {
                Some(Pick { offset, weight }) => [*offset as u32, weight.to_bits()],
                None => [u32::MAX, 0],
            }));
        }
        let roles: Vec<_> = (0..routes.len()).map(Role::input).collect();
        let values = json!({ "routes": routes.len() });
        self.glue_pass("glue/gather.wgsl", values, &settings, &roles, self.tiles(1));
    }

    /// Binds what `shaders/include/glue.wgsl` declares, then `inputs`.
    fn glue_pass(
        &mut self,
        template: &str,
        mut values: Value,
        settings: &[u32],
        inputs: &[Role],
        invocations: usize,
    ) {
        values["precision"] = json!(self.precision);
        values["workgroup"] = json!(WORKGROUP);
        let output = self.op.output();
        let workgroups = invocations.div_ceil(WORKGROUP);
        let settings = Binding::uniform(&[&words(output), settings].concat());
        let mut bindings = vec![LayerUniform::new(self.op).binding(), settings];
        bindings.extend([Role::Output].iter().chain(inputs).copied().map(Binding::Resource));
        self.program.passes.push(Pass {
            shader: Shader::new(template, values),
            bindings,
            workgroups: [workgroups.min(ROW), workgroups.div_ceil(ROW), 1],
        });
    }
}

fn words(shape: Shape) -> [u32; 4] {
    <[usize; 4]>::from(shape).map(|len| len as u32)
}

fn channels_last(ty: &TensorType) -> u32 {
    (ty.order() == ChannelOrder::Last).into()
}
