//! What differs from one GPU to the next: its speed, its memory, and what it does to a NaN.

use std::sync::atomic::{AtomicUsize, Ordering};

use convscope::base::progress::Progress;
use convscope::compute::engine::{Engine, Job, RunMode};
use convscope::compute::graph::{Graph, NodeId};
use convscope::compute::kernel::{Class, Form, Kernel, Target};
use convscope::compute::plan::{self, Plan, PlanError, Settings};
use convscope::math::op::Op;
use convscope::math::tensor::{Band, Precision, Shape, Tensor, is_unwritten};
use convscope::model::scene::Layer;

use crate::fixture::{assert_matches_reference, gpu};
use crate::own_kernels::Kernels;

fn laptop() -> Target {
    let (max_storage_buffer_binding_size, max_buffer_size) = (1 << 31, 1 << 31);
    let limits =
        wgpu::Limits { max_storage_buffer_binding_size, max_buffer_size, ..Default::default() };
    Target::new(Class::Integrated, true, &limits)
}

fn layer(input: Shape, maps: usize, size: usize) -> Op {
    Layer { maps, size: [size; 2], ..Layer::default() }.op(input).unwrap()
}

fn plan_for_a_laptop(op: &Op, kernel: &str) -> Result<Plan, PlanError> {
    let (target, precision, form) = (&laptop(), Precision::F32, Form::General);
    let graph = Graph::single(op.clone(), kernel.parse().unwrap(), precision);
    let settings = Settings { target, precision, form, max_operations: usize::MAX, poison: false };
    plan::layer(graph.node(NodeId(1)).unwrap(), &[vec![Band::whole(op.input())]], settings)
}

#[test]
fn no_band_keeps_an_integrated_gpu_busy_for_half_a_second() {
    let op = layer(Shape::new(1, 64, 1080, 1920), 64, 7);
    // Multiply-adds in a second: a hundredth of what an H100 does with each kernel.
    for (kernel, rate) in [("auto", 2e11), ("packed-conv", 1e10)] {
        let Ok(Plan::Gpu(bands)) = plan_for_a_laptop(&op, kernel) else { panic!("{kernel}") };
        let longest = bands.iter().map(|band| band.op.operations()).max().unwrap();
        assert!(longest as f64 / rate < 0.5, "{kernel}: {longest}");
    }
}

#[test]
fn a_row_that_would_reset_the_gpu_is_refused() {
    let op = layer(Shape::new(1, 4, 127, 16_384), 64, 127);
    assert_eq!(plan_for_a_laptop(&op, "packed-conv").err(), Some(PlanError::TooSlow));
}

#[test]
fn a_sum_spread_over_several_submissions_is_right() {
    let input = Tensor::random(Shape::new(1, 32, 1, 9), 1);
    let op = layer(input.shape(), 4, 3);
    let mut engine = Engine::new(gpu(), RunMode::Once);
    // One row cannot be cut into bands, so only its eight dispatches can be parted.
    (engine.target.max_iterations, engine.target.max_cost) = (120, 3_000_000);
    let graph = Graph::single(op.clone(), "packed-conv".parse().unwrap(), Precision::F32);
    let waits = AtomicUsize::new(0);
    let count = Progress::watched(|_| waits.fetch_add(1, Ordering::Relaxed) < usize::MAX);
    let snapshot = engine.run_with(&Job::new(graph, input.clone()), &count).unwrap();
    assert_eq!(waits.load(Ordering::Relaxed), 7);
    let got = snapshot.result().value.read(&gpu()).unwrap();
    assert_matches_reference(&op, &input, &got, Precision::F32, "in parts");
}

#[test]
fn only_a_gpu_that_shares_the_memory_of_the_system_has_its_budget() {
    // 6.3 GB of results.
    let op = layer(Shape::new(1, 4, 7000, 7000), 28, 3);
    let graph = Graph::single(op, Kernel::Auto, Precision::F32);
    let check = |class| plan::check(&graph, &Target { class, ..laptop() }.sharing_memory(4 << 30));
    assert!(check(Class::Integrated).unwrap_err().to_string().contains("can spare 4.0 GiB"));
    assert_eq!(check(Class::Discrete), Ok(()));
}

#[test]
fn a_shader_past_the_limit_of_workgroup_memory_is_refused() {
    let tile = "var<workgroup> tile: array<f32, 65536>;\n@compute";
    let kernels = Kernels::with("direct.wgsl", "@compute", tile);
    kernels.edit("direct.wgsl", "bias[map]", "bias[map] + tile[map]");
    kernels.run("check direct.toml --cases 1").refuses_for("262144 bytes of workgroup memory");
}

/// `im2col-tiled` leaves the tail of its image unwritten when the pixels do not fill it.
#[test]
fn the_never_written_mark_of_f16_is_told_from_any_other_nan() {
    let gpu = gpu();
    let mut input = Tensor::filled(Shape::new(1, 4, 3, 3), 1.0);
    input.values_mut()[0] = f32::NAN;
    let op = Op::Patches(*layer(input.shape(), 1, 1).geometry());
    let graph = Graph::single(op, "im2col-tiled".parse().unwrap(), Precision::F16);
    let job = Job { inspect: Some(graph.last()), ..Job::new(graph, input) };
    let snapshot = Engine::new(gpu.clone(), RunMode::Once).run(&job).unwrap();
    let memory = snapshot.result().memory.clone().unwrap();

    let flat = memory.bands[0].flat(memory.bands[0].operands.len() - 1);
    let every_address: Vec<_> = (0..flat.size()).collect();
    let widened_on_the_gpu = flat.pick(&gpu, &every_address).unwrap();
    for values in [memory.read_result(&gpu).unwrap(), widened_on_the_gpu] {
        // Nine pixels of four channels fill two rows of 16 scalars, and a quarter of the third.
        let marks: Vec<_> = (0..values.len()).filter(|&i| is_unwritten(values[i])).collect();
        assert_eq!(marks, Vec::from_iter(36..48));
        assert!(values[0].is_nan() && values[1..36].iter().all(|&value| value == 1.0));
    }
}
