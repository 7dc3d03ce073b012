//! naga validates every variant of every shader, and translates it for Metal and Direct3D 12.
//! No GPU is needed. `CONVSCOPE_TRANSLATIONS` names a folder to keep those in, for real compilers.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use convscope::app::bench::{WORKLOADS, Workload};
use convscope::compute::graph::{Node, NodeId};
use convscope::compute::kernel::{
    Candidates, Class, Form, Kernel, Matrices, Method, Target, general_shaders,
};
use convscope::compute::plan::{self, Settings};
use convscope::compute::shader::{SHADERS, Shader};
use convscope::math::conv::Activation;
use convscope::math::op::{Op, Pool};
use convscope::math::tensor::{Band, Precision};
use fastrand::Rng;
use naga::back::{hlsl, msl};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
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

/// Those that show and fetch values, which no plan holds.
fn unplanned_shaders(precision: Precision) -> Vec<Shader> {
    let starts =
        ["view/", "memory/pick", "memory/expand", "memory/s", "memory/gather", "memory/tally"];
    let mut shaders = Vec::new();
    for path in templates().filter(|path| starts.iter().any(|start| path.starts_with(start))) {
        for (lanes, is_rgb, has_bands) in
            [(8, false, false), (8, true, true), (128, false, true), (128, true, false)]
        {
            let values = json!({
                "precision": precision, "lanes": lanes, "is_rgb": is_rgb, "is_srgb": is_rgb,
                "has_bands": has_bands, "bins": 128, "one_in": 200, "least_tail": 10, "step": 1,
            });
            shaders.push(Shader::new(path, values));
        }
    }
    shaders
}

fn target(class: Class, workgroup_bytes: u32) -> Target {
    let limits = wgpu::Limits {
        max_storage_buffer_binding_size: 1 << 30,
        max_buffer_size: 1 << 30,
        max_compute_workgroup_storage_size: workgroup_bytes,
        ..Default::default()
    };
    Target::new(class, true, &limits)
}

/// All that run on `targets` before tuning, and with the `methods` that tuning may choose.
fn shaders_on(targets: &[Target], methods: impl Fn(Candidates) -> Vec<Method>) -> HashSet<Shader> {
    let (ops, mut shaders) = (ops(), HashSet::new());
    for &precision in Precision::VARIANTS {
        shaders.extend(unplanned_shaders(precision));
        for target in targets {
            shaders.extend(general_shaders(precision, target));
            shaders.extend(ops.iter().flat_map(|op| planned_shaders(op, precision, target)));
            for conv in ops.iter().filter_map(Op::conv) {
                for method in methods(Candidates { conv, precision, target }) {
                    let target = Target { method: Some(method), ..target.clone() };
                    shaders.extend(planned_shaders(&Op::Conv(conv.clone()), precision, &target));
                }
            }
        }
    }
    shaders
}

fn module_within(shader: &Shader, workgroup_bytes: u32) -> naga::Module {
    let compiled = shader.compile().unwrap_or_else(|error| panic!("{error}"));
    assert!(compiled.workgroup_bytes() <= workgroup_bytes.into(), "{shader:?}");
    compiled.module
}

/// The templates that none of `shaders` is made from.
fn left_out(shaders: &HashSet<Shader>) -> Vec<&'static str> {
    let used: BTreeSet<_> = shaders.iter().map(Shader::name).collect();
    templates().filter(|path| !path.starts_with("include/") && !used.contains(path)).collect()
}

#[test]
fn every_shader_variant_is_valid_within_the_least_that_vulkan_allows() {
    const WORKGROUP_BYTES: u32 = 16 << 10;
    let discrete = target(Class::Discrete, WORKGROUP_BYTES);
    let targets = [
        Target { matrices: Some(Matrices { side: 16, lanes: 32 }), ..discrete.clone() },
        discrete,
        target(Class::Software, WORKGROUP_BYTES),
    ];
    // The last is on matrix units, if the layer can be.
    let shaders = shaders_on(&targets, |candidates| {
        Vec::from_iter(candidates.target.matrices.and_then(|_| candidates.first().pop()))
    });
    for shader in &shaders {
        module_within(shader, WORKGROUP_BYTES);
    }
    assert_eq!(left_out(&shaders), [""; 0]);
}

fn validated(module: &naga::Module, capabilities: Capabilities) -> anyhow::Result<ModuleInfo> {
    Ok(Validator::new(ValidationFlags::all(), capabilities).validate(module)?)
}

/// For macOS 14, the oldest that the program starts on.
fn as_msl(module: &naga::Module) -> anyhow::Result<String> {
    let info = validated(module, msl::supported_capabilities())?;
    let options = msl::Options { lang_version: (3, 1), ..Default::default() };
    let (text, written) = msl::write_string(module, &info, &options, &Default::default())?;
    written.entry_point_names.into_iter().try_for_each(|name| name.map(drop))?;
    Ok(text)
}

/// For Shader Model 5.1, which is all that Windows' own compiler knows. It has no subgroups and
/// no f16, so a shader in f16 is for 6.2.
fn as_hlsl(module: &naga::Module, is_f16: bool) -> anyhow::Result<String> {
    let mut capabilities = Capabilities::SHADER_FLOAT16_IN_FLOAT32;
    capabilities.set(Capabilities::SHADER_FLOAT16, is_f16);
    let info = validated(module, capabilities)?;
    let options = hlsl::Options {
        shader_model: if is_f16 { hlsl::ShaderModel::V6_2 } else { hlsl::ShaderModel::V5_1 },
        // As for every built-in shader when it runs.
        zero_initialize_workgroup_memory: false,
        restrict_indexing: false,
        force_loop_bounding: false,
        ..Default::default()
    };
    let mut text = String::new();
    let written =
        hlsl::Writer::new(&mut text, &options, &Default::default()).write(module, &info, None)?;
    written.entry_point_names.into_iter().try_for_each(|name| name.map(drop))?;
    Ok(text)
}

#[test]
fn every_shader_variant_translates_for_metal_and_direct3d() {
    const WORKGROUP_BYTES: u32 = 32 << 10;
    let targets = [Class::Integrated, Class::Software].map(|class| target(class, WORKGROUP_BYTES));
    let shaders = shaders_on(&targets, |candidates| match candidates.target.class {
        Class::Software => Vec::new(),
        // The first two that are near the rule's tile switch its ways of working.
        _ => candidates.near(candidates.by_rule(), &[]).into_iter().take(2).collect(),
    });
    let kept = std::env::var_os("CONVSCOPE_TRANSLATIONS");
    for (number, shader) in shaders.iter().enumerate() {
        let module = module_within(shader, WORKGROUP_BYTES);
        let is_f16 =
            matches!(shader, Shader::Template { values, .. } if values["precision"] == "f16");
        for (language, text) in [("metal", as_msl(&module)), ("hlsl", as_hlsl(&module, is_f16))] {
            let text = text.unwrap_or_else(|error| panic!("{shader:?} in {language}: {error:#}"));
            if let Some(folder) = &kept {
                let name = format!("{}.{number}.{language}", shader.name().replace('/', "-"));
                std::fs::write(Path::new(folder).join(name), text).unwrap();
            }
        }
    }
    // Neither offers the matrices that it is written for.
    assert_eq!(left_out(&shaders), ["tuned/matrix.wgsl"]);
}
