//! The convolution on matrix units, against the reference. These tests need a GPU that has them, or
//! lavapipe 26, so they run when asked: `cargo test matrix_units -- --include-ignored`.

use std::sync::{Arc, LazyLock};

use convscope::compute::engine::{Engine, Job, RunMode};
use convscope::compute::gpu::{Checks, Gpu, device_descriptor};
use convscope::compute::graph::{Graph, Node, NodeId};
use convscope::compute::kernel::{Class, Form, Kernel};
use convscope::math::conv::{Activation, AxisWindow, Conv, Geometry, PadMode};
use convscope::math::op::Op;
use convscope::math::tensor::{Index, Precision, Shape, Tensor};
use fastrand::Rng;

use crate::fixture::Grouping::Dense;
use crate::fixture::{assert_matches_reference, random_conv};

fn engine(block: &str) -> Engine {
    static GPU: LazyLock<Arc<Gpu>> =
        LazyLock::new(|| Gpu::open_with(device_descriptor, Checks::On).unwrap());
    assert!(GPU.target.matrices.is_some(), "{} has no matrix units", GPU.info.name);
    let mut engine = Engine::new(GPU.clone(), RunMode::Benchmark { repeats: 1 });
    engine.target.method = Some(format!("matrix:{block}").parse().unwrap());
    engine
}

fn uses_them(engine: &Engine, op: &Op, precision: Precision) -> bool {
    let program = Kernel::Auto.program(op, precision, &engine.target, Form::Specialised);
    program.is_ok_and(|program| program.unwrap().passes[0].shader.name() == "tuned/matrix.wgsl")
}

/// Inspecting a layer poisons its output first, so an element left unwritten fails.
fn check(engine: &mut Engine, conv: Conv, input: &Tensor, precision: Precision, label: &str) {
    let op = Op::Conv(conv);
    assert!(uses_them(engine, &op, precision), "{label}");
    let graph = Graph::single(op.clone(), Kernel::Auto, precision);
    let job = Job { inspect: Some(graph.last()), ..Job::new(graph, input.clone()) };
    let got = engine.run(&job).unwrap().result().value.read(engine.gpu()).unwrap();
    assert_matches_reference(&op, input, &got, precision, label);
}

fn same_3x3(input: Shape, weights: Tensor) -> Conv {
    let window = AxisWindow { pad: [1, 1], ..AxisWindow::plain(3) };
    Conv::new(Geometry::new(input, window, window, PadMode::Zeros).unwrap(), weights, 1).unwrap()
}

#[test]
#[ignore = "needs matrix units"]
fn random_layers_match_the_reference_in_any_block() {
    let mut rng = Rng::with_seed(1);
    for block in ["1,16,1,4,1,1,1,1", "2,16,2,1,1,2,1,3", "1,24,2,2,1,1,3,2", "2,32,1,1,2,3,2,1"] {
        let mut engine = engine(block);
        // Each compiles a shader, which a real GPU's driver does far sooner.
        let rounds = if engine.target.class == Class::Software { 1 } else { 16 };
        for precision in [Precision::F32, Precision::F16].repeat(rounds) {
            let fits = |conv: &Conv| uses_them(&engine, &Op::Conv(conv.clone()), precision);
            let conv = std::iter::repeat_with(|| random_conv(&mut rng, Dense, false)).find(fits);
            let input = Tensor::random(conv.as_ref().unwrap().input(), 2);
            check(&mut engine, conv.unwrap(), &input, precision, block);
        }
    }
}

#[test]
#[ignore = "needs matrix units"]
fn f32_stays_f32_far_outside_the_range_of_f16() {
    let (mut engine, mut rng) = (engine("1,16,1,4,1,1,1,1"), Rng::with_seed(2));
    let (input, filters) = (Shape::new(1, 10, 9, 19), Shape::new(14, 10, 3, 3));
    let mut kinds = |shape: Shape| {
        let plain = Tensor::random(shape, rng.u64(..));
        let mut each = |change: &dyn Fn(&mut Rng, Index, f32) -> f32| {
            Tensor::new(shape, shape.indices().map(|at| change(&mut rng, at, plain[at])).collect())
        };
        [
            ("plain", plain.clone()),
            ("tiny", plain.clone().map(|value| value * 1e-12)),
            ("minute", plain.clone().map(|value| value * 1e-15)),
            ("faint", plain.clone().map(|value| value * 0.016)),
            ("huge", plain.clone().map(|value| value * 1e12)),
            ("near the usual scale's end", plain.clone().map(|value| 490.0 + 10.0 * value)),
            ("of any size", each(&|rng, _, value| value * 10f32.powi(rng.i32(-12..6)))),
            ("sparse", each(&|rng, _, value| if rng.u8(..) < 8 { value } else { 0.0 })),
            ("spiked", each(&|rng, _, value| if rng.u8(..) < 2 { 1e4 } else { value * 1e-8 })),
            ("partly dead", each(&|_, at, value| [value, 0.0, value * 1e-15][(at.n + at.c) % 3])),
        ]
    };
    let (inputs, weights) = (kinds(input), kinds(filters));
    for (input_kind, values) in &inputs {
        for (weight_kind, weights) in &weights {
            let label = format!("{input_kind} inputs and {weight_kind} weights");
            check(&mut engine, same_3x3(input, weights.clone()), values, Precision::F32, &label);
        }
    }
}

#[test]
#[ignore = "needs matrix units"]
fn sums_that_cancel_on_flat_and_black_areas_are_right() {
    let (mut engine, shape) = (engine("1,16,1,4,1,1,1,1"), Shape::new(1, 10, 9, 19));
    let (photo, tall) = (Tensor::random(shape, 1), Tensor::random(Shape::new(14, 10, 3, 3), 2));
    // Each filter's last column takes away what its first adds.
    let edges =
        Tensor::from_fn(tall.shape(), |at| tall[Index { x: 0, ..at }] * (1.0 - at.x as f32));
    for shade in [0.0, 0.45, 1e-3, 1e-9] {
        let barred = Tensor::from_fn(shape, |at| if at.y < 5 { shade } else { photo[at] });
        let label = format!("bars of {shade}");
        check(&mut engine, same_3x3(shape, edges.clone()), &barred, Precision::F32, &label);
    }
}

#[test]
#[ignore = "needs matrix units"]
fn a_long_sum_of_one_sign_does_not_drift() {
    let input = Shape::new(1, 1024, 4, 4);
    let weights = Tensor::random(Shape::new(8, 1024, 3, 3), 1).map(f32::abs);
    let values = Tensor::random(input, 2).map(f32::abs);
    check(
        &mut engine("1,16,1,4,1,1,1,1"),
        same_3x3(input, weights),
        &values,
        Precision::F32,
        "positive",
    );
}

#[test]
#[ignore = "needs matrix units"]
fn nan_and_infinity_spoil_only_the_outputs_that_read_them() {
    let (mut engine, mut rng) = (engine("2,16,1,2,1,2,1,2"), Rng::with_seed(3));
    let shape = Shape::new(2, 5, 7, 9);
    let conv = same_3x3(shape, Tensor::random(Shape::new(6, 5, 3, 3), 1));
    for precision in [Precision::F32, Precision::F16] {
        for odd in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY].repeat(6) {
            let mut input = Tensor::random(shape, 2);
            // Padding is read from the first row and column, and then overwritten.
            input[shape.index(rng.usize(..shape.count()))] = odd;
            input[Index::new(1, 4, 0, 0)] = odd;
            let conv = conv.clone().with_activation(Activation::Relu);
            check(&mut engine, conv, &input, precision, &odd.to_string());
        }
    }
}

#[test]
#[ignore = "needs matrix units"]
fn a_residual_joins_the_sum() {
    let (mut engine, shape) = (engine("1,16,1,4,1,1,1,1"), Shape::new(1, 6, 5, 11));
    let mut conv = same_3x3(shape, Tensor::random(Shape::new(6, 6, 3, 3), 1));
    conv.has_residual = true;
    let op = Op::Conv(conv.with_activation(Activation::Relu));
    assert!(uses_them(&engine, &op, Precision::F32));
    let mut graph = Graph::new(shape, Precision::F32);
    let inputs = vec![NodeId::INPUT; 2];
    let id = graph.push(Node { name: String::new(), op, kernel: Kernel::Auto, inputs });
    // Beside this one the rest are faint, so most sums are made again.
    let mut input = Tensor::random(shape, 2);
    input[Index::default()] = 1e20;
    let snapshot = engine.run(&Job::new(graph, input)).unwrap();
    assert!(snapshot.spot_check(engine.gpu(), id, 0).unwrap().passed);
}

#[test]
#[ignore = "needs matrix units"]
fn the_named_workgroup_is_the_one_that_really_writes() {
    let (engine, mut rng) = (engine("2,16,2,2,1,2,1,1"), Rng::with_seed(4));
    let op =
        Op::Conv(same_3x3(Shape::new(2, 4, 13, 21), Tensor::random(Shape::new(40, 4, 3, 3), 1)));
    let run = (&engine.target, Form::Specialised, &Kernel::Auto);
    assert!(crate::debug::unwritten_by_half_the_workgroups(engine.gpu(), &op, run, &mut rng) > 50);
}
