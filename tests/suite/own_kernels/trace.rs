//! `convscope trace`, and the recordings behind it.

use convscope::compute::kernel::{Class, Form, Kernel, Role, Target};
use convscope::debug::simulator::{Access, ShaderScalar, Simulation};
use convscope::debug::trace::{InvocationTrace, MemoryUse, TraceEvent, WorkgroupTrace};
use convscope::math::conv::{AxisWindow, Conv, Geometry, PadMode};
use convscope::math::op::Op;
use convscope::math::tensor::{Index, Precision, Shape, Tensor};
use serde_json::{Value, json};

use super::Kernels;
use crate::fixture::{gpu, read_tensor};

/// Eight 3×3 filters over two channels, with 8 by 32 outputs.
fn layer(stride: usize) -> (Op, Tensor) {
    let window = AxisWindow { stride, ..AxisWindow::plain(3) };
    let input = Shape::new(1, 2, 7 * stride + 3, 31 * stride + 3);
    let geometry = Geometry::new(input, window, window, PadMode::Zeros).unwrap();
    let conv = Conv::new(geometry, Tensor::random(Shape::new(8, 2, 3, 3), 1), 1).unwrap();
    (Op::Conv(conv), Tensor::random(input, 2))
}

fn simulation<'a>(kernels: &Kernels, name: &str, op: &'a Op) -> Simulation<'a> {
    let kernel = Kernel::read(&kernels.path(name)).unwrap();
    Simulation::new(&kernel, op, Precision::F32, &gpu().target).unwrap()
}

#[test]
fn a_trace_ends_with_the_value_that_the_gpu_gives() {
    let kernels = Kernels::new();
    let layer = "--resize 9,12 --weights gabor --size 3 --pad 1 --bias 0.5";
    for kernel in ["tiled.toml", "im2col-tiled", "auto"] {
        kernels.run(&format!("run sample:cat {layer} --kernel {kernel} -o y.npy")).succeeds();
        let said =
            kernels.run(&format!("trace {kernel} --input sample:cat {layer} --at 0,5,8,10 --json"));
        let trace: Value = serde_json::from_str(&said.succeeds()).unwrap();
        let expected = read_tensor(&kernels.path("y.npy"))[Index::new(0, 5, 8, 10)];
        assert!((trace["value"].as_f64().unwrap() - f64::from(expected)).abs() < 1e-5, "{kernel}");
        assert_eq!(trace["sum"]["missing"], json!([]), "{kernel}");
        if kernel == "tiled.toml" {
            assert_eq!(trace["invocation"]["global"], json!([8 * 12 + 10, 5, 0]));
        }
    }
    kernels
        .run("trace tiled.toml --at 0,8,0,0")
        .refuses_for("outside the output, which is 1×8×14×14");
    kernels.run("trace reference --at 0,0,0,0").refuses_for("has no shader");
}

#[test]
fn the_first_wrong_term_is_named_although_it_came_through_workgroup_memory() {
    let kernels = Kernels::with("tiled.wgsl", "tap * sizes.dilation", "tap");
    let outcome = kernels.run("trace tiled.toml --dilation 2 --at 0,1,2,3");
    let expected = format!(
        "The first wrong term is number 2, at {}: input (n 0, c 0, y 2, x 4) × weight (o 1, c 0, ky 0, kx 1)",
        kernels.place("tiled.wgsl", "sum += ")
    );
    assert!(outcome.stdout.contains(&expected), "{}", outcome.stdout);
    assert!(outcome.stdout.contains("where input (n 0, c 0, y 2, x 5) would give"));
    assert_eq!(outcome.status, Some(1));
}

#[test]
fn the_scene_of_a_failure_is_traced_and_an_unwritten_output_is_told() {
    let kernels = Kernels::with("direct.toml", "\"OH\", \"N * O\"", "\"OH\", 1");
    kernels.failure("direct.toml --cases 3");
    assert!(
        kernels.run("trace direct-failure.convscope --at 0,0,0,0").succeeds().contains("matches")
    );
    let outcome = kernels.run("trace direct.toml --at 0,1,0,0");
    assert!(outcome.stdout.starts_with("No invocation writes output") && outcome.status == Some(1));
}

#[test]
fn each_step_has_its_line_its_variables_and_its_elements() {
    let (kernels, (op, input)) = (Kernels::new(), layer(1));
    let trace = InvocationTrace::record(
        simulation(&kernels, "direct.toml", &op),
        &input,
        Index::new(0, 3, 4, 5),
    )
    .unwrap();
    let is_load =
        |step: &usize| trace.text_of(&trace.steps[*step].line).unwrap().contains("let value");
    let loads: Vec<_> = (0..trace.steps.len()).filter(is_load).collect();
    assert_eq!(loads.len(), 18);
    for (term, &step) in loads.iter().enumerate().rev() {
        let (c, ky, kx) = (term / 9, term / 3 % 3, term % 3);
        let at = Index::new(0, c, 4 + ky, 5 + kx);
        let variables = trace.variables(step);
        for (name, value) in [
            ("c", ShaderScalar::Signed(c as i32)),
            ("kx", ShaderScalar::Signed(kx as i32)),
            ("value", ShaderScalar::Float(input[at])),
        ] {
            assert!(variables.contains(&(name, vec![value])), "{name} in {variables:?}");
        }
        let TraceEvent::Access { elements, bytes, .. } = &trace.steps[step].events[0] else {
            panic!()
        };
        assert_eq!((elements[0].operand, elements[0].at), (Role::Input, at));
        assert_eq!(bytes[0], 4 * input.shape().offset(at));
    }
}

#[test]
fn a_workgroup_fills_its_tiles_between_barriers_and_a_race_is_two_touches() {
    let (kernels, (op, input)) = (Kernels::new(), layer(1));
    let record = || {
        let simulation = simulation(&kernels, "tiled.toml", &op).with_input(&input);
        WorkgroupTrace::record(simulation, 0, [1, 0, 0]).unwrap().unwrap()
    };
    let trace = record();
    assert_eq!((trace.phases.len(), trace.collisions.len()), (7, 0), "three tiles of 18 terms");
    let tile = trace.arrays.iter().find(|array| array.name == "input_tile").unwrap();
    // Term 10 is in the second tile, and is tap (0, 1) of channel 1. Pixel 11 is the fourth here.
    let held = trace.contents(2, tile.memory)[&(4 * (2 * 8 + 3))];
    assert_eq!(held, ShaderScalar::Float(input[Index::new(0, 1, 0, 12)]));

    kernels.edit("tiled.wgsl", "workgroupBarrier(); // the tiles have been used", "");
    let trace = record();
    let [read, write] = trace.collisions[0].touches;
    assert_eq!(
        (trace.collisions[0].phase, read.access, write.access),
        (1, Access::Read, Access::Write)
    );
    assert!(read.offset == write.offset && read.lane != write.lane);
    assert_eq!(trace.lines[&read.site].to_string(), kernels.place("tiled.wgsl", "sum += "));
}

#[test]
fn sectors_banks_and_repeats_are_those_of_the_model() {
    let kernels = Kernels::with("direct.wgsl", "workgroup_size(8, 8", "workgroup_size(32, 1");
    kernels.edit("direct.toml", "[8, 8, 1]", "[32, 1, 1]");
    let usage = |name: &str, stride, label: &str, access| {
        let (op, input) = layer(stride);
        let measured = MemoryUse::measure(
            simulation(&kernels, name, &op).with_input(&input),
            Default::default(),
        )
        .unwrap();
        let mut usages = measured.lines.into_iter().map(|line| line.usage);
        usages.find(|usage| usage.label.starts_with(label) && usage.access == access).unwrap()
    };
    // A row of 32 outputs is four whole sectors, and a weight is a word that all lanes share.
    assert_eq!(usage("direct.toml", 1, "output", Access::Write).share_used(), Some(1.0));
    let weights = usage("direct.toml", 1, "weights", Access::Read);
    assert_eq!((weights.share_used(), weights.times_touched()), (Some(0.125), 256.0));
    // With a stride of 8 each lane has a sector to itself.
    let spread = usage("direct.toml", 8, "input", Access::Read);
    assert_eq!((spread.share_used(), spread.times_touched()), (Some(0.125), 8.0));
    assert_eq!(spread.example[31], (31, 31 * 32..31 * 32 + 4));

    assert_eq!(usage("tiled.toml", 1, "weight_tile", Access::Read).bank_conflict(), Some(1.0));
    // With rows 32 words apart, a subgroup's four rows all start in one bank.
    kernels.edit("tiled.wgsl", "weight_tile: array<f32, 64>", "weight_tile: array<f32, 256>");
    kernels.edit("tiled.wgsl", "weight_tile[local.y * 8", "weight_tile[local.y * 32");
    assert_eq!(usage("tiled.toml", 1, "weight_tile", Access::Read).bank_conflict(), Some(4.0));
}

#[test]
fn a_sum_that_auto_splits_is_followed_through_both_passes() {
    let window = AxisWindow::plain(3);
    let geometry = Geometry::new(Shape::new(2, 16, 5, 5), window, window, PadMode::Zeros).unwrap();
    let op = Op::Conv(Conv::new(geometry, Tensor::random(Shape::new(4, 16, 3, 3), 1), 1).unwrap());
    let method = "1,1,8,1,0,2,0".parse().ok();
    let target = Target { class: Class::Discrete, method, ..gpu().target.clone() };
    let program = Kernel::Auto.program(&op, Precision::F32, &target, Form::Specialised);
    let program = program.unwrap().unwrap();
    let simulation = Simulation::of_program(&Kernel::Auto, program, &op, Precision::F32, &target);
    let input = Tensor::random(op.input(), 2);
    let trace =
        InvocationTrace::record(simulation.unwrap(), &input, Index::new(1, 2, 1, 2)).unwrap();
    let terms = trace.sum.unwrap().terms;
    let own = terms.iter().filter(|term| term.step.is_some()).count();
    assert_eq!((trace.is_right, trace.writers.len(), terms.len(), own), (true, 2, 144, 72));
}

#[test]
fn a_glsl_kernel_has_its_terms_each_on_the_step_that_makes_it() {
    let text = Kernels::new().run("trace separate.toml --at 0,1,2,3 --json").succeeds();
    let trace: Value = serde_json::from_str(&text).unwrap();
    let terms = trace["sum"]["terms"].as_array().unwrap();
    assert_eq!(terms.len(), 9);
    for term in terms {
        assert_eq!(trace["steps"][term["step"].as_u64().unwrap() as usize]["line"], term["line"]);
    }
}

#[test]
fn a_value_that_is_right_only_in_lockstep_is_no_pass() {
    let kernels =
        Kernels::with("tiled.wgsl", "workgroupBarrier(); // the tiles have been used", "");
    let traced = kernels.run("trace tiled.toml --at 0,1,2,3");
    let said = traced.stdout;
    assert!(said.contains("matches the reference") && said.contains("There is a race"), "{said}");
    assert_eq!(traced.status, Some(1));
}

#[test]
fn the_lanes_of_an_earlier_pass_are_those_that_the_output_is_made_from() {
    let (kernels, (op, input)) = (Kernels::new(), layer(1));
    let simulation = simulation(&kernels, "winograd.toml", &op).with_input(&input);
    let measured = MemoryUse::measure(simulation, Index::new(0, 0, 7, 31)).unwrap();
    // The last of the 64 tiles, which the second subgroup of a workgroup transforms.
    let line = measured.lines.iter().find(|line| line.pass == 1 && line.usage.name() == "tiles");
    assert_eq!(line.unwrap().usage.example[0].0, 32);
}

#[test]
fn the_command_shows_the_slow_lines_of_the_guide_and_their_cure() {
    let kernels = Kernels::new();
    let figures = || {
        let said = kernels.run("trace halo.toml --resize 56,56 --memory --json").succeeds();
        let lines: Value = serde_json::from_str::<Value>(&said).unwrap()["lines"].take();
        let of = |name: &str, figure: &str| {
            let line = lines.as_array().unwrap().iter().find(|line| line["name"] == name);
            line.unwrap()[figure].as_f64().unwrap()
        };
        (of("input", "share_used"), of("halo", "bank_conflict"))
    };
    assert!(kernels.run("trace halo.toml --memory").succeeds().contains("broadcast"));
    let (used, conflict) = figures();
    assert!(used < 0.35 && conflict > 8.0, "{used} {conflict}");
    kernels.edit("halo.wgsl", "vec2u(i / 18, i % 18)", "vec2u(i % 18, i / 18)");
    kernels.edit("halo.wgsl", "array<f32, 32>", "array<f32, 18>");
    let (used, conflict) = figures();
    assert!(used > 0.5 && conflict == 1.0, "{used} {conflict}");
}
