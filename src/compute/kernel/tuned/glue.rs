//! Fills in the shaders of a network's glue. Their shapes are always uniforms: baking gains little.

use serde_json::{Value, json};

use super::builder::Builder;
use crate::compute::kernel::layer_uniform::LayerUniform;
use crate::compute::kernel::{Binding, KernelError, Pass, Role};
use crate::compute::shader::Shader;
use crate::math::op::{Elementwise, Gather, GlueKind, MatMul, Pick, Reduce, Term};
use crate::math::tensor::{ChannelOrder, Shape, TensorType};

const WORKGROUP: usize = 128;
/// Workgroups in one row of a dispatch.
const ROW: usize = 1 << 12;

impl Builder<'_> {
    pub(super) fn glue(&mut self, glue: &GlueKind) -> Result<(), KernelError> {
        match glue {
            GlueKind::Elementwise(elementwise) => self.elementwise(elementwise)?,
            GlueKind::MatMul(product) => self.mat_mul(product)?,
            GlueKind::Reduce(reduce) => self.reduce(reduce),
            GlueKind::Gather(gather) => self.gather(gather),
        }
        Ok(())
    }

    fn elementwise(&mut self, elementwise: &Elementwise) -> Result<(), KernelError> {
        let values = json!({ "function": elementwise.function.to_string() });
        self.pass_over_terms("glue/elementwise.wgsl", values, &elementwise.terms)
    }

    fn mat_mul(&mut self, product: &MatMul) -> Result<(), KernelError> {
        let in_a_turn = product.depth().div_ceil(self.target.max_iterations);
        let values = json!({ "products_in_a_turn": in_a_turn });
        self.pass_over_terms("glue/mat_mul.wgsl", values, &product.terms)
    }

    /// Binds what `shaders/include/terms.wgsl` declares.
    fn pass_over_terms(
        &mut self,
        template: &str,
        mut values: Value,
        terms: &[Term],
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
        self.glue_pass(template, values, &shapes, &roles, 1);
        Ok(())
    }

    fn reduce(&mut self, reduce: &Reduce) {
        // A long reduction gets a whole workgroup.
        let team = if reduce.span().count() < WORKGROUP / 4 { 1 } else { WORKGROUP };
        let span = reduce.span();
        let quads = Shape { c: span.quads(), ..span }.count();
        let values = json!({
            "reduction": reduce.reduction.to_string(),
            "team": team,
            "quads_in_a_turn": quads.div_ceil(team * self.target.max_iterations),
        });
        self.glue_pass("glue/reduce.wgsl", values, &words(span), &[Role::Input], team);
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
        self.glue_pass("glue/gather.wgsl", json!({ "routes": routes.len() }), &settings, &roles, 1);
    }

    /// Binds what `shaders/include/glue.wgsl` declares, then `inputs`. Each output quad gets
    /// `team` invocations.
    fn glue_pass(
        &mut self,
        template: &str,
        mut values: Value,
        settings: &[u32],
        inputs: &[Role],
        team: usize,
    ) {
        values["precision"] = json!(self.precision);
        values["workgroup"] = json!(WORKGROUP);
        let output = self.op.output();
        let workgroups = (output.n * output.quads() * output.area() * team).div_ceil(WORKGROUP);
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
