//! Seeded random layers through every kernel, against the reference.

use std::sync::Arc;

use convscope::compute::engine::{Engine, EngineError, Job, RunMode, Snapshot};
use convscope::compute::gpu::{Checks, Gpu, GpuError};
use convscope::compute::graph::{Graph, Node, NodeId};
use convscope::compute::kernel::{Class, Form, Kernel, Target};
use convscope::compute::plan::{self, PlanError, Settings};
use convscope::math::conv::{Activation, AxisWindow, Conv, Geometry, PadMode};
use convscope::math::op::{Op, Pool};
use convscope::math::tensor::{Index, Precision, Rgb8, Shape, Tensor};
use fastrand::Rng;

use crate::fixture::Grouping::{self, Dense, Depthwise, Grouped};
use crate::fixture::{
    assert_matches_reference, both_engines, gpu, native_engine, random_conv, random_geometry,
    shader_engine,
};

const SPECIALISED: RunMode = RunMode::Benchmark { repeats: 1 };
const GROUPINGS: [Grouping; 3] = [Dense, Depthwise, Grouped];

/// Inspecting a layer runs its shader, and poisons its output first, so an element left unwritten
/// fails. `auto` is then run natively too, under the same limits.
fn run(
    engine: &mut Engine,
    op: &Op,
    input: &Tensor,
    kernel: &Kernel,
    precision: Precision,
) -> Snapshot {
    let graph = Graph::single(op.clone(), kernel.clone(), precision);
    let job = Job { inspect: Some(graph.last()), ..Job::new(graph, input.clone()) };
    let snapshot = engine.run(&job).unwrap_or_else(|error| panic!("{kernel}: {error}"));
    let got = snapshot.result().value.read(engine.gpu()).unwrap();
    let label = format!(
        "{kernel} in {precision}, {:?}",
        op.conv().map(|c| (c.weights().shape(), c.activation))
    );
    assert_matches_reference(op, input, &got, precision, &label);
    if kernel.is_auto() && engine.run_mode == RunMode::Once {
        let mut native = native_engine();
        native.target.max_binding = engine.target.max_binding;
        let value = native.run(&Job { inspect: None, ..job }).unwrap().result().value.clone();
        let (got, label) = (value.read(&gpu()).unwrap(), format!("native {label}"));
        assert_matches_reference(op, input, &got, precision, &label);
    }
    snapshot
}

fn run_random(engine: &mut Engine, op: &Op, kernel: &Kernel, precision: Precision) -> Snapshot {
    run(engine, op, &Tensor::random(op.input(), 7), kernel, precision)
}

/// One layer of each kind.
pub fn random_ops(rng: &mut Rng) -> Vec<Op> {
    let mut ops: Vec<_> =
        GROUPINGS.map(|grouping| Op::Conv(random_conv(rng, grouping, false))).into();
    let grouping = rng.choice(GROUPINGS).unwrap();
    ops.push(Op::Conv(random_conv(rng, grouping, true)));
    let channels = rng.usize(1..10);
    ops.push(Op::Patches(random_geometry(rng, channels, false)));
    let input = random_geometry(rng, channels, false).input();
    let window = AxisWindow { size: 3, stride: rng.usize(1..4), dilation: 1, pad: [1, 1] };
    let pool = if rng.bool() { Pool::Max } else { Pool::Average };
    ops.push(Op::Pool(pool, Geometry::new(input, window, window, PadMode::Zeros).unwrap()));
    ops
}

fn able(op: &Op) -> impl Iterator<Item = Kernel> {
    Kernel::built_in().filter(|kernel| kernel.check(op).is_ok())
}

fn precisions() -> impl Iterator<Item = Precision> {
    [Precision::F32].into_iter().chain(gpu().target.f16.then_some(Precision::F16))
}

#[test]
fn random_layers_match_the_reference_through_every_kernel() {
    let (mut rng, mut engine) = (Rng::with_seed(1), Engine::new(gpu(), RunMode::Once));
    for precision in precisions() {
        for op in (0..25).flat_map(|_| random_ops(&mut rng)) {
            able(&op).for_each(|kernel| drop(run_random(&mut engine, &op, &kernel, precision)));
        }
    }
}

#[test]
fn specialised_shaders_match_the_reference() {
    let (mut rng, mut engine) = (Rng::with_seed(2), Engine::new(gpu(), SPECIALISED));
    // Each compiles a shader, which a real GPU's driver does far sooner.
    let rounds = if engine.target.class == Class::Software { 1 } else { 12 };
    for (precision, class) in
        precisions().flat_map(|p| [(p, Class::Software), (p, Class::Discrete)])
    {
        engine.target.class = class;
        for op in (0..rounds).flat_map(|_| random_ops(&mut rng)) {
            run_random(&mut engine, &op, &Kernel::Auto, precision);
        }
    }
}

#[test]
fn any_tile_gives_the_same_answer() {
    let (mut rng, mut engine) = (Rng::with_seed(3), Engine::new(gpu(), SPECIALISED));
    for tile in ["1,1,32,1,0,1,2", "3,2,16,2,1,1,1", "2,3,32,1,2,3,0", "5,1,8,4,0,2,0"] {
        engine.target.method = Some(tile.parse().unwrap());
        for grouping in GROUPINGS {
            let op = Op::Conv(random_conv(&mut rng, grouping, false));
            run_random(&mut engine, &op, &Kernel::Auto, Precision::F32);
        }
    }
}

#[test]
fn a_sum_of_one_step_is_right_for_each_quad_in_turn() {
    let (mut rng, mut engine) = (Rng::with_seed(9), Engine::new(gpu(), SPECIALISED));
    for (tile, groups) in [("2,3,16,2,2,1,2", 1), ("3,8,32,1,0,1,2", 1), ("2,3,16,1,2,1,2", 2)] {
        engine.target.method = Some(tile.parse().unwrap());
        let geometry = random_geometry(&mut rng, 8, false);
        let weights = Shape::new(
            if groups == 1 { 22 } else { 24 },
            8 / groups,
            geometry.y().size,
            geometry.x().size,
        );
        let conv = Conv::new(geometry, Tensor::random(weights, 1), groups).unwrap();
        run_random(&mut engine, &Op::Conv(conv), &Kernel::Auto, Precision::F32);
    }
}

#[test]
fn every_kernel_runs_with_default_limits_no_features_and_bounds_checks() {
    let plain = Gpu::open_with(|_| wgpu::DeviceDescriptor::default(), Checks::On).unwrap();
    let (mut rng, mut engine) = (Rng::with_seed(4), Engine::new(plain, SPECIALISED));
    engine.target.class = Class::Discrete;
    for op in random_ops(&mut rng) {
        able(&op).for_each(|kernel| drop(run_random(&mut engine, &op, &kernel, Precision::F32)));
        let half = Job::new(
            Graph::single(op.clone(), Kernel::Auto, Precision::F16),
            Tensor::random(op.input(), 1),
        );
        assert_eq!(engine.run(&half).err(), Some(PlanError::NoF16.into()));
    }
}

#[test]
fn a_small_device_gives_the_same_answers_and_the_same_memory_in_bands() {
    let mut rng = Rng::with_seed(5);
    let mut banded_runs = 0;
    for op in (0..12).flat_map(|_| random_ops(&mut rng)) {
        for kernel in able(&op).filter(|kernel| *kernel != Kernel::Reference) {
            let mut small = Engine::new(gpu(), RunMode::Once);
            small.target.max_image_side = 97;
            // Shrink the device for as long as one row of the layer still fits.
            let node = Graph::single(op.clone(), kernel.clone(), Precision::F32)
                .node(NodeId(1))
                .unwrap()
                .clone();
            let fits = |target: &Target| {
                let (precision, form) = (Precision::F32, Form::General);
                let settings =
                    Settings { target, precision, form, max_operations: usize::MAX, poison: true };
                plan::storage(op.input(), precision, target)
                    .and_then(|bands| plan::layer(&node, &[bands], settings))
                    .is_ok()
            };
            let targets =
                (8..24).map(|bits| Target { max_binding: 1 << bits, ..small.target.clone() });
            small.target = targets.into_iter().find(fits).unwrap();
            let banded =
                run_random(&mut small, &op, &kernel, Precision::F32).result().memory.clone();
            let whole =
                run_random(&mut Engine::new(gpu(), RunMode::Once), &op, &kernel, Precision::F32);
            if let Some((banded, whole)) = banded.zip(whole.result().memory.clone()) {
                banded_runs += usize::from(banded.bands.len() > 1);
                let [banded, whole] =
                    [banded, whole].map(|memory| memory.read_result(&gpu()).unwrap());
                let same =
                    |(a, b): (&f32, &f32)| (a - b).abs() < 1e-4 || (a.is_nan() && b.is_nan());
                assert!(
                    banded.len() == whole.len() && banded.iter().zip(&whole).all(same),
                    "{kernel}"
                );
            }
        }
    }
    assert!(banded_runs > 80, "only {banded_runs} runs were in bands");
}

#[test]
fn a_sum_longer_than_a_driver_allows_a_loop_is_split() {
    let (input, window) = (Shape::new(1, 3001, 9, 10), AxisWindow::plain(9));
    let geometry = Geometry::new(input, window, window, PadMode::Zeros).unwrap();
    // One sign, so that a sum cut short cannot pass for a sum that cancels.
    let weights = Tensor::random(Shape::new(2, 3001, 9, 9), 1).map(|w| w.abs() / 1000.0);
    let conv = Conv::new(geometry, weights, 1).unwrap().with_bias(vec![-60.0, 1.0]).unwrap();
    let op = Op::Conv(conv.with_activation(Activation::LeakyRelu { slope: 0.1 }));
    let input = Tensor::random(input, 2).map(f32::abs);
    for kernel in able(&op) {
        run(&mut Engine::new(gpu(), RunMode::Once), &op, &input, &kernel, Precision::F32);
    }
}

#[test]
fn every_kernel_is_right_under_the_largest_filters() {
    let mut engine = Engine::new(gpu(), RunMode::Once);
    // Positive, so that every term counts, and of few bits, so that no sum is rounded in f32.
    let few_bits = |shape, seed| Tensor::random(shape, seed).map(|v| (2.0 * v).round() + 3.0);
    for (channels, groups, [height, width]) in [
        (5, 1, [128, 128]),
        (5, 1, [1, 16_384]),
        (5, 1, [16_384, 1]),
        (2, 2, [16_384, 1]),
        (33_000, 1, [1, 1]),
    ] {
        let (y, x) = (AxisWindow::plain(height), AxisWindow::plain(width));
        let input = few_bits(Shape::new(1, channels, height, width + 1), 1);
        let geometry = Geometry::new(input.shape(), y, x, PadMode::Zeros).unwrap();
        let weights = few_bits(Shape::new(2, channels / groups, height, width), 2);
        let op = Op::Conv(Conv::new(geometry, weights.map(|w| w / 1024.0), groups).unwrap());
        for precision in precisions() {
            able(&op).for_each(|kernel| drop(run(&mut engine, &op, &input, &kernel, precision)));
        }
    }
}

#[test]
fn a_sum_that_the_driver_cuts_short_is_never_a_result() {
    let mut engine = Engine::new(gpu(), RunMode::Once);
    engine.target.max_iterations = 1 << 30;
    let (input, window) = (Shape::new(1, 8, 128, 128), AxisWindow::plain(128));
    let geometry = Geometry::new(input, window, window, PadMode::Zeros).unwrap();
    let op = Op::Conv(Conv::new(geometry, Tensor::filled(input, 1.0), 1).unwrap());
    let graph = Graph::single(op, "implicit-gemm".parse().unwrap(), Precision::F32);
    match engine.run(&Job::new(graph, Tensor::filled(input, 1.0))) {
        Ok(whole) => assert_eq!(whole.result().value.read(&gpu()).unwrap().values(), [131_072.0]),
        Err(error) => assert_eq!(error, GpuError::CutShort.into()),
    }
}

#[test]
fn a_long_sum_of_like_terms_does_not_drift() {
    for (channels, size, groups) in [(1, 63, 1), (512, 3, 1), (2, 31, 2), (8192, 1, 1), (3, 128, 1)]
    {
        let (input, window) = (Shape::new(24, channels, size, size), AxisWindow::plain(size));
        let geometry = Geometry::new(input, window, window, PadMode::Zeros).unwrap();
        let weights = Shape::new(groups, channels / groups, size, size);
        let blur = Tensor::filled(weights, 1.0 / weights.count() as f32);
        let op = Op::Conv(Conv::new(geometry, blur, groups).unwrap());
        let greys = input.indices().map(|at| (10 * at.n + 7) as f32 / 255.0);
        let greys = Tensor::new(input, greys.collect());
        for run_mode in [RunMode::Once, SPECIALISED] {
            run(&mut Engine::new(gpu(), run_mode), &op, &greys, &Kernel::Auto, Precision::F32);
        }
        let pool = Op::Pool(Pool::Average, geometry);
        run(&mut Engine::new(gpu(), RunMode::Once), &pool, &greys, &Kernel::Auto, Precision::F32);
    }
}

#[test]
fn the_parts_of_a_sum_hold_whole_steps() {
    // Six turns for each slice: 12 slices are cut into parts of at most 8, which are 6 and 6.
    let (mut engine, window) = (Engine::new(gpu(), SPECIALISED), AxisWindow::plain(1));
    engine.target.max_iterations = 6 * 8;
    engine.target.method = Some("1,1,8,1,0,1,4".parse().unwrap());
    let geometry = Geometry::new(Shape::new(1, 48, 2, 3), window, window, PadMode::Zeros).unwrap();
    let conv = Conv::new(geometry, Tensor::random(Shape::new(4, 48, 1, 1), 1), 1).unwrap();
    run_random(&mut engine, &Op::Conv(conv), &Kernel::Auto, Precision::F32);
}

#[test]
fn nan_and_infinity_spoil_only_the_outputs_that_read_them() {
    let (mut rng, mut engine) = (Rng::with_seed(6), Engine::new(gpu(), RunMode::Once));
    let ops: Vec<_> = (0..18).flat_map(|_| random_ops(&mut rng)).collect();
    for (i, op) in ops.into_iter().enumerate() {
        let mut input = Tensor::random(op.input(), 1);
        let at = op.input().index(rng.usize(..op.input().count()));
        input[at] = rng.choice([f32::NAN, f32::INFINITY, f32::NEG_INFINITY]).unwrap();
        let op = match op {
            // What an infinity becomes in the smooth activations is up to the driver.
            Op::Conv(conv) if input[at].is_infinite() => {
                Op::Conv(conv.with_activation(Activation::ALL[i % 5]))
            }
            op => op,
        };
        able(&op).for_each(|kernel| drop(run(&mut engine, &op, &input, &kernel, Precision::F32)));
    }
}

#[test]
fn every_byte_of_a_picture_is_exactly_its_share_of_255() {
    let shape = Shape::new(1, 3, 16, 16);
    let shares = Tensor::new(
        shape,
        (0..=255u8).cycle().take(768).map(|byte| f32::from(byte) / 255.0).collect(),
    );
    let job = Job::new(Graph::new(shape, Precision::F32), Rgb8::of(&shares, 0));
    for mut engine in both_engines() {
        let snapshot = engine.run(&job).unwrap();
        assert_eq!(snapshot.value(NodeId::INPUT).read(&gpu()).unwrap().values(), shares.values());
    }
}

#[test]
fn a_kernel_refuses_what_it_cannot_do_and_says_why() {
    let mut rng = Rng::with_seed(7);
    let grouped = Op::Conv(random_conv(&mut rng, Grouped, false));
    let refusal =
        |name: &str| name.parse::<Kernel>().unwrap().check(&grouped).unwrap_err().to_string();
    assert!(refusal("packed-conv").contains("groups"));
    assert!(refusal("depthwise").contains("one filter for each channel"));
}

#[test]
fn only_what_follows_a_change_is_computed_again() {
    let shape = Shape::new(1, 2, 6, 6);
    let graph_with = |second_seed| {
        let mut graph = Graph::new(shape, Precision::F32);
        for seed in [1, second_seed] {
            let geometry =
                Geometry::new(shape, AxisWindow::plain(1), AxisWindow::plain(1), PadMode::Zeros)
                    .unwrap();
            let op = Op::Conv(
                Conv::new(geometry, Tensor::random(Shape::new(2, 2, 1, 1), seed), 1).unwrap(),
            );
            graph.push(Node {
                name: String::new(),
                op,
                kernel: Kernel::Auto,
                inputs: vec![graph.last()],
            });
        }
        graph
    };
    let mut engine = Engine::new(gpu(), RunMode::Once);
    let job = Job::new(graph_with(2), Tensor::random(shape, 0));
    let before = engine.run(&job).unwrap();
    let after = engine.run(&Job::new(graph_with(3), job.frame)).unwrap();
    let kept = [0, 1, 2].map(|id| Arc::ptr_eq(before.value(NodeId(id)), after.value(NodeId(id))));
    assert_eq!(kept, [true, true, false]);
    assert!(after.spot_check(&gpu(), NodeId(2), 0).unwrap().passed);
    let corner =
        |snapshot: &Snapshot| snapshot.result().value.pick(&gpu(), &[Index::default()]).unwrap();
    assert_ne!(corner(&before), corner(&after));

    let inspecting =
        Job { inspect: Some(NodeId(1)), ..Job::new(graph_with(3), after.frame.clone()) };
    let inspected = engine.run(&inspecting).unwrap();
    assert!(inspected.outputs[1].memory.is_some());
    assert!(Arc::ptr_eq(inspected.value(NodeId(2)), after.value(NodeId(2))));
}

#[test]
fn the_window_answers_with_the_general_shader_and_then_swaps_in_the_specialised_one() {
    let op = Op::Conv(random_conv(&mut Rng::with_seed(8), Depthwise, false));
    let mut engine = shader_engine(RunMode::Interactive);
    let job = Job::new(
        Graph::single(op.clone(), Kernel::Auto, Precision::F32),
        Tensor::random(op.input(), 1),
    );
    let awaited = engine.run(&job).unwrap().awaited();
    assert!(!awaited.is_empty() && !awaited.iter().any(|shader| gpu().is_compiled(shader)));
    awaited.iter().for_each(|shader| gpu().compile(shader).unwrap());
    let snapshot = engine.run(&job).unwrap();
    assert!(snapshot.awaited().is_empty());
    assert!(snapshot.spot_check(&gpu(), NodeId(1), 0).unwrap().passed);
}

#[test]
fn a_result_past_the_memory_budget_is_refused_before_anything_runs() {
    let padded = AxisWindow { pad: [16_000; 2], ..AxisWindow::plain(1) };
    let geometry = Geometry::new(Shape::new(1, 1, 1, 1), padded, padded, PadMode::Zeros).unwrap();
    let job = Job::new(
        Graph::single(Op::Patches(geometry), Kernel::Auto, Precision::F32),
        Tensor::random(geometry.input(), 1),
    );
    let error = Engine::new(gpu(), RunMode::Once).run(&job).err().unwrap();
    assert!(matches!(error, EngineError::Plan(PlanError::Memory(_))), "{error}");
}
