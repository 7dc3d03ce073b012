//! Choosing a method by timing it. Each test has a process and a cache folder of its own.

use std::sync::Arc;
use std::time::Duration;

use convscope::base::progress::Progress;
use convscope::compute::engine::{Engine, EngineError, Job, RunMode};
use convscope::compute::gpu::{Gpu, LayerKind};
use convscope::compute::graph::{Graph, NodeId};
use convscope::compute::kernel::{Candidates, Class, Form, Kernel, Matrices, Method, Target};
use convscope::compute::tuning::{Tuner, tune};
use convscope::math::conv::{AxisWindow, Conv, Geometry, PadMode};
use convscope::math::op::Op;
use convscope::math::tensor::{Precision, Shape, Tensor};

use crate::apart::apart;
use crate::fixture::assert_matches_reference;

/// A new launch, on a device that is taken for a GPU whatever it is.
fn launch() -> Arc<Gpu> {
    let mut gpu = Gpu::open().unwrap();
    let target = &mut Arc::get_mut(&mut gpu).unwrap().target;
    (target.class, target.matrices) = (Class::Integrated, None);
    gpu
}

fn pointwise(input: Shape, filters: usize) -> Conv {
    let window = AxisWindow::plain(1);
    let geometry = Geometry::new(input, window, window, PadMode::Zeros).unwrap();
    Conv::new(geometry, Tensor::random(Shape::new(filters, input.c, 1, 1), 1), 1).unwrap()
}

fn small() -> Conv {
    pointwise(Shape::new(1, 4, 2, 5), 4)
}

fn job(conv: &Conv) -> Job {
    let graph = Graph::single(Op::Conv(conv.clone()), Kernel::Auto, Precision::F32);
    Job::new(graph, Tensor::random(conv.input(), 2))
}

fn kind(gpu: &Gpu, conv: &Conv) -> LayerKind {
    LayerKind::new(conv, Precision::F32, &gpu.target)
}

fn is_compiled(gpu: &Gpu, conv: &Conv, method: Method) -> bool {
    let target = Target { method: Some(method), ..gpu.target.clone() };
    let op = Op::Conv(conv.clone());
    let program = Kernel::Auto.program(&op, Precision::F32, &target, Form::Specialised);
    gpu.is_compiled(&program.unwrap().unwrap().passes[0].shader)
}

#[test]
fn the_background_finds_a_winner_that_the_next_launch_uses() {
    apart(|_| {
        let (gpu, conv) = (launch(), small());
        let (job, mut tuner) = (job(&conv), Tuner::new(gpu.clone()));
        let mut follow = |is_moving| {
            tuner.follow(std::slice::from_ref(&job.graph), is_moving);
            while tuner.is_busy() {
                std::thread::sleep(Duration::from_millis(10));
            }
            gpu.winners.get(kind(&gpu, &conv))
        };
        assert_eq!(follow(false), None, "so slight a layer on a still picture is left alone");
        let winner = follow(true).unwrap();
        let layer = Candidates { conv: &conv, precision: Precision::F32, target: &gpu.target };
        assert!(layer.first().len() > 1 && is_compiled(&gpu, &conv, winner));
        let kept = layer.first().into_iter().filter(|&method| is_compiled(&gpu, &conv, method));
        assert!(kept.count() < layer.first().len(), "the losers are forgotten");

        let next = launch();
        assert_eq!(next.winners.get(kind(&next, &conv)), Some(winner));
        let snapshot = Engine::new(next.clone(), RunMode::Benchmark { repeats: 1 }).run(&job);
        let got = snapshot.unwrap().result().value.read(&next).unwrap();
        assert!(is_compiled(&next, &conv, winner));
        assert_matches_reference(&Op::Conv(conv), &job.frame.to_tensor(), &got, Precision::F32, "");
    });
}

#[test]
fn tuning_that_is_cancelled_keeps_no_winner() {
    apart(|_| {
        let (gpu, conv) = (launch(), small());
        let tuned = tune(&gpu, &gpu.target, &conv, Precision::F32, &Progress::watched(|_| false));
        assert!(matches!(tuned, Err(EngineError::Cancelled(_))), "{tuned:?}");
        assert_eq!(gpu.winners.get(kind(&gpu, &conv)), None);
    });
}

#[test]
fn the_window_does_not_wait_for_a_new_winner_to_be_compiled() {
    apart(|_| {
        let (gpu, conv, winner) = (launch(), small(), "1,1,16,2,0,1,0".parse().unwrap());
        let mut engine = Engine::new(gpu.clone(), RunMode::Interactive);
        let mut next_frame = || {
            let snapshot = engine.run(&job(&conv)).unwrap();
            assert!(snapshot.spot_check(&gpu, NodeId(1), 0).unwrap().passed);
            snapshot.awaited()
        };
        next_frame().iter().for_each(|shader| gpu.compile(shader).unwrap());
        assert!(next_frame().is_empty());

        gpu.winners.keep(kind(&gpu, &conv), winner);
        let awaited = next_frame();
        assert!(!is_compiled(&gpu, &conv, winner));
        awaited.iter().for_each(|shader| gpu.compile(shader).unwrap());
        assert!(is_compiled(&gpu, &conv, winner) && next_frame().is_empty());
    });
}

#[test]
fn a_command_specialises_a_layer_once_its_work_repays_that() {
    apart(|_| {
        let (gpu, conv) = (launch(), pointwise(Shape::new(1, 256, 32, 32), 256));
        let winner = "4,2,8,1,0,1,0".parse().unwrap();
        let mut engine = Engine::new(gpu.clone(), RunMode::Once);
        (engine.target.class, engine.target.method) = (Class::Software, Some(winner));
        // Three runs are just over a frame's work on a CPU.
        let compiled = [(); 3].map(|()| {
            engine.run(&job(&conv)).unwrap();
            is_compiled(&gpu, &conv, winner)
        });
        assert_eq!(compiled, [false, false, true]);
    });
}

#[test]
fn a_layer_with_no_bias_keeps_off_the_matrix_units_in_f32() {
    let plain = Target::new(Class::Discrete, true, &wgpu::Limits::default());
    let target = Target { matrices: Some(Matrices { side: 16, lanes: 32 }), ..plain };
    let may_use_them = |bias: [f32; 4], precision| {
        let conv = small().with_bias(bias.to_vec()).unwrap();
        LayerKind::new(&conv, precision, &target).may_use_matrices
    };
    assert!(may_use_them([0.5; 4], Precision::F32) && may_use_them([0.0; 4], Precision::F16));
    assert!(!may_use_them([0.5, 0.5, 0.0, 0.5], Precision::F32));
}
