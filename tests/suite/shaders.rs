//! naga validates every variant of every shader. No GPU is needed.

use std::collections::{BTreeSet, HashSet};

use convscope::app::bench::{WORKLOADS, Workload};
use convscope::compute::graph::{Node, NodeId};
use convscope::compute::kernel::{
    Candidates, Class, Form, Kernel, Matrices, Target, general_shaders,
};
use convscope::compute::plan::{self, Band, Settings};
use convscope::compute::shader::{SHADERS, Shader};
use convscope::math::conv::Activation;
use convscope::math::op::{Op, Pool};
use convscope::math::tensor::Precision;
use fastrand::Rng;
use serde_json::json;
use strum::VariantArray;

use crate::fixture::Grouping::{Dense, Depthwise, Grouped};
use crate::fixture::{random_conv, random_geometry};

fn ops() -> Vec<Op> {
    let mut rng = Rng::with_seed(1);
    let workloads: Vec<Workload> = serde_json::from_str(WORKLOADS).unwrap();
    let mut ops: Vec<_> = workloads.iter().map(|workload| workload.op().unwrap()).collect();
    for grouping in [Dense, Depthwise, Grouped, Grouped] {
        ops.extend(
            [false, true].map(|transposed| Op::Conv(random_conv(&mut rng, grouping, transposed))),
        );
    }
    ops.extend(
        [Pool::Max, Pool::Average].map(|pool| Op::Pool(pool, random_geometry(&mut rng, 5, false))),
    );
    ops.extend(crate::glue::random_ops(&mut rng));
    ops.push(Op::MaxTaps(random_geometry(&mut rng, 5, false)));
    ops.push(Op::Unpool(random_geometry(&mut rng, 5, true)));
    let mut gated =
        ops.iter().filter_map(Op::conv).find(|conv| conv.groups() == 1).unwrap().clone();
    (gated.has_residual, gated.gate) = (true, Some(Activation::Relu));
    ops.push(Op::Conv(gated));
    ops
}

fn planned_shaders(op: &Op, precision: Precision, target: &Target) -> Vec<Shader> {
    let mut shaders = Vec::new();
    let stored: Vec<_> = op.inputs().into_iter().map(|shape| vec![Band::whole(shape)]).collect();
    for kernel in Kernel::built_in().filter(|kernel| kernel.check(op).is_ok()) {
        let node =
            Node { name: String::new(), op: op.clone(), kernel, inputs: vec![NodeId::INPUT] };
        for form in [Form::General, Form::Specialised] {
            let settings =
                Settings { target, precision, form, max_operations: usize::MAX, poison: true };
            shaders.extend(plan::layer(&node, &stored, settings).unwrap().shaders().cloned());
        }
    }
    shaders
}

/// By their paths under `shaders/`.
fn templates() -> impl Iterator<Item = &'static str> {
    let files = SHADERS.dirs().flat_map(|folder| folder.files());
    files.filter_map(|file| file.path().to_str()).filter(|path| path.ends_with(".wgsl"))
}

#[test]
fn every_shader_variant_is_valid() {
    let limits = wgpu::Limits {
        max_storage_buffer_binding_size: 1 << 30,
        max_buffer_size: 1 << 30,
        ..Default::default()
    };
    let (ops, mut shaders) = (ops(), HashSet::new());
    for &precision in Precision::VARIANTS {
        let matrices = Some(Matrices { side: 16, lanes: 32 });
        for (class, matrices) in
            [(Class::Discrete, matrices), (Class::Discrete, None), (Class::Software, None)]
        {
            let target = Target { matrices, ..Target::new(class, true, &limits) };
            shaders.extend(general_shaders(precision, &target));
            shaders.extend(ops.iter().flat_map(|op| planned_shaders(op, precision, &target)));
            for conv in ops.iter().filter_map(Op::conv).filter(|_| matrices.is_some()) {
                // The last is on matrix units, if the layer can be.
                let method = Candidates { conv, precision, target: &target }.first().pop();
                let (op, target) = (Op::Conv(conv.clone()), Target { method, ..target.clone() });
                shaders.extend(planned_shaders(&op, precision, &target));
            }
        }
        // The shaders that show and fetch values take nothing but these.
        let unplanned = templates().filter(|path| {
            ["view/", "memory/pick", "memory/expand", "memory/s", "memory/gather", "memory/tally"]
                .iter()
                .any(|p| path.starts_with(p))
        });
        shaders.extend(unplanned.map(|path| {
            Shader::new(
                path,
                json!({ "precision": precision, "bins": 128, "lanes": 128, "one_in": 200, "least_tail": 10, "step": 1 }),
            )
        }));
    }
    for shader in &shaders {
        let compiled = shader.compile().unwrap_or_else(|error| panic!("{error}"));
        let allowed = limits.max_compute_workgroup_storage_size;
        assert!(compiled.workgroup_bytes() <= allowed.into(), "{shader:?}");
    }
    let validated: BTreeSet<_> = shaders.iter().map(Shader::name).collect();
    let entry_points = templates().filter(|path| !path.starts_with("include/"));
    assert_eq!(validated, entry_points.collect());
}
