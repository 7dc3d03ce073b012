use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use convscope::compute::kernel::{Class, Form, Kernel, Target};
use convscope::debug::simulator::Simulation;
use convscope::debug::trace::{InvocationTrace, MemoryUse, WorkgroupTrace};
use convscope::math::layout::{Layout, Slot};
use convscope::math::op::Op;
use convscope::math::tensor::{Precision, Shape, Tensor};
use convscope::model::scene::{Kind, Layer};
use fastrand::Rng;

use super::{copy_and_damage, files_in, fuzz, texts, written};
use crate::mutation;

#[test]
fn layouts() {
    let samples = [
        "n, c/4, y, x, c%4",
        "n, y, x@16, c",
        "p/4, c, k, p%4",
        "o/8, c/4@64, ky, kx, c%4, o%8",
        "nhwc",
    ];
    let samples = samples.map(String::from);
    fuzz(3000, |_, rng| {
        let text = mutation::text(rng.choice(&samples).unwrap(), &samples, rng);
        let layout = text.parse::<Layout>()?;
        assert_eq!(layout.spelled().parse::<Layout>().unwrap().spelled(), layout.spelled());
        let shape = Shape::new(rng.usize(1..3), 6, rng.usize(1..4), rng.usize(1..6));
        if let Ok(memory) = layout.bind_patches(shape, rng.usize(1..4), 4) {
            for at in shape.indices() {
                assert!(memory.address(at) < memory.size(), "{text}");
                assert_eq!(memory.locate(memory.address(at)), Slot::Element(at), "{text}");
            }
        }
        Ok(())
    });
}

/// Copies the example kernels and the built-in ones into `folder`, and gives their descriptions.
/// GLSL would start a compiler for each copy.
fn wgsl_kernels(folder: &Path) -> Vec<PathBuf> {
    for file in files_in(&["examples/kernels".into()], |name| !name.contains("separate")) {
        fs::copy(&file, folder.join(file.file_name().unwrap())).unwrap();
    }
    for (i, kernel) in Kernel::built_in().enumerate() {
        drop(kernel.write_copy(&folder.join(format!("copy{i}.toml")), Precision::F32));
    }
    files_in(&[folder.into()], |name| name.ends_with(".toml"))
}

/// Runs it under every check and every recording, on a small layer that it takes.
fn simulate(kernel: &Kernel, rng: &mut Rng) -> Result<()> {
    let target = Target::new(Class::Software, true, &wgpu::Limits::default());
    let op = |kind| Layer { kind, maps: 4, ..Layer::default() }.op(Shape::new(1, 4, 3, 4)).unwrap();
    let ops: [Op; 3] = [Kind::Conv, Kind::Patches, Kind::Depthwise].map(op);
    let takes = |op: &&Op| kernel.program(op, Precision::F32, &target, Form::General).is_ok();
    let op = ops.iter().find(takes).unwrap_or(&ops[0]);
    let (input, output) = (Tensor::random(op.input(), 1), op.output().indices());
    let at = rng.choice(Vec::from_iter(output)).unwrap();
    let new = || {
        let mut simulation = Simulation::new(kernel, op, Precision::F32, &target)?;
        simulation.max_work = 10_000_000;
        anyhow::Ok(simulation.with_input(&input))
    };
    let mut simulation = new()?;
    simulation.inspect()?;
    assert_eq!(simulation.result().shape(), op.output());
    match rng.u8(..3) {
        0 => drop(InvocationTrace::record(new()?, &input, at)?.to_string()),
        1 => drop(WorkgroupTrace::record(new()?, 0, [0; 3])?),
        _ => drop(MemoryUse::measure(new()?, at)?),
    }
    Ok(())
}

#[test]
fn descriptions_in_the_simulator() {
    let mut samples = Vec::new();
    fuzz(300, |folder, rng| {
        if samples.is_empty() {
            samples = texts(&wgsl_kernels(folder));
        }
        let text = mutation::text(rng.choice(&samples).unwrap(), &samples, rng);
        simulate(&Kernel::read(&written(folder.join("k.toml"), text))?, rng)
    });
}

#[test]
fn shaders_in_the_simulator() {
    let mut descriptions = Vec::new();
    fuzz(100, |folder, rng| {
        if descriptions.is_empty() {
            descriptions = wgsl_kernels(folder);
        }
        let description = rng.choice(&descriptions).unwrap();
        let stem = description.with_extension("");
        let is_own =
            |name: &str| name.starts_with(stem.to_str().unwrap()) && name.ends_with(".wgsl");
        let shader = rng.choice(files_in(&[folder.into()], is_own)).unwrap();
        let whole = fs::read_to_string(&shader).unwrap();
        fs::write(&shader, mutation::code(&whole, rng)).unwrap();
        let kernel = Kernel::read(description);
        fs::write(&shader, whole).unwrap();
        simulate(&kernel?, rng)
    });
}

#[test]
fn spir_v_in_the_simulator() {
    fuzz(100, |folder, rng| {
        let (whole, description) = (folder.join("whole/k.spv"), folder.join("k.toml"));
        if !whole.exists() {
            fs::create_dir(folder.join("whole")).unwrap();
            let mut compiler = std::process::Command::new("glslangValidator");
            compiler.args(["-V", "examples/kernels/separate.comp", "-o"]).arg(&whole);
            assert!(compiler.output().unwrap().status.success());
            let text = fs::read_to_string("examples/kernels/separate.toml").unwrap();
            let text = text.replace("separate.comp", "k.spv").replace("defines", "# defines");
            fs::write(&description, text).unwrap();
        }
        copy_and_damage(&[whole], folder, rng);
        simulate(&Kernel::read(&description)?, rng)
    });
}
