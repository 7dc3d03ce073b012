//! What only the native kernel has: each width of vector, blocks, and memory that the driver never sees.
//! The tests of `kernels`, `glue` and `networks` run it beside the shaders.

use convscope::base::progress::Progress;
use convscope::compute::engine::{EngineError, Job, Timing};
use convscope::compute::graph::{Graph, Node, NodeId};
use convscope::compute::kernel::{Kernel, packed};
use convscope::compute::native::{Layer, Level, Operands, Rows};
use convscope::math::conv::{Activation, AxisWindow, Conv, Geometry, PadMode};
use convscope::math::op::{Op, Pool};
use convscope::math::tensor::{Band, Index, Precision, Shape, Tensor, UNWRITTEN};
use fastrand::Rng;

use crate::fixture::{assert_matches_reference, gpu, native_engine};
use crate::kernels::random_ops;

/// Those that this CPU has.
fn levels() -> Vec<Level> {
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let between = [best.as_avx2().map(Level::Avx2), best.as_sse4_2().map(Level::Sse4_2)];
    #[cfg(not(target_arch = "x86_64"))]
    let between = [None];
    [best, Level::baseline()].into_iter().chain(between.into_iter().flatten()).collect()
}

/// Every element is right, and every spare lane is zero.
fn check(op: &Op, input: &Tensor, level: Level) {
    let Some(layer) = Layer::new(op) else { return assert!(matches!(op, Op::Patches(_))) };
    let [from, to] = [op.input(), op.output()].map(|shape| packed(shape, Precision::F32).unwrap());
    let constants: Vec<_> = (layer.constants())
        .map(|(tensor, layout)| layout.bind(tensor.shape(), 4).unwrap().pack(tensor))
        .collect();
    let (packed_input, mut output) = (from.pack(input), vec![UNWRITTEN; to.size()]);
    let operands = Operands {
        inputs: &[Rows::whole(op.input(), packed_input.as_chunks().0)],
        constants: &constants.iter().map(|it| it.as_chunks().0).collect::<Vec<_>>(),
    };
    layer.run(level, &operands, (&Band::whole(op.output()), output.as_chunks_mut().0), &|| false);
    let got = to.unpack(&output);
    assert_matches_reference(op, input, &got, Precision::F32, &format!("{level:?}"));
    assert!(to.pack(&got).iter().zip(&output).all(|(a, b)| a.to_bits() == b.to_bits()));
}

fn conv(input: Shape, maps: usize, groups: usize, window: AxisWindow, pad_mode: PadMode) -> Op {
    let geometry = Geometry::new(input, window, window, pad_mode).unwrap();
    let weights = Tensor::random(Shape::new(maps, input.c / groups, window.size, window.size), 1);
    Op::Conv(Conv::new(geometry, weights, groups).unwrap())
}

#[test]
fn every_width_of_vector_is_right_and_keeps_a_nan_to_its_windows() {
    let mut rng = Rng::with_seed(1);
    for level in levels() {
        for op in (0..8).flat_map(|_| random_ops(&mut rng)).collect::<Vec<_>>() {
            let mut input = Tensor::random(op.input(), 2);
            input[op.input().index(rng.usize(..op.input().count()))] = f32::NAN;
            check(&op, &input, level);
        }
    }
}

#[test]
fn maps_of_many_blocks_have_no_seams() {
    let window = |stride, dilation| AxisWindow { size: 3, stride, dilation, pad: [2, 1] };
    let (wide, tall, deep) =
        (Shape::new(1, 3, 9, 601), Shape::new(2, 5, 301, 6), Shape::new(1, 260, 21, 22));
    let forward = Geometry::new(wide, window(2, 1), window(2, 1), PadMode::Zeros).unwrap();
    let backward = Geometry::transposed(wide, window(2, 1), window(3, 2), [1, 0]).unwrap();
    let weights = Tensor::random(Shape::new(2, 3, 3, 3), 1);
    for op in [
        conv(wide, 7, 1, window(1, 1), PadMode::Circular),
        conv(wide, 6, 3, window(2, 3), PadMode::Reflect),
        conv(tall, 5, 5, window(1, 2), PadMode::Replicate),
        conv(deep, 9, 1, AxisWindow::plain(1), PadMode::Zeros),
        conv(wide, 3, 3, window(1, 1), PadMode::Zeros),
        conv(deep, 3, 1, window(1, 1), PadMode::Zeros),
        conv(Shape::new(1, 24, 5, 9), 120, 3, window(1, 1), PadMode::Zeros),
        Op::Conv(Conv::new(backward, weights, 1).unwrap()),
        Op::Pool(Pool::Max, forward),
    ] {
        check(&op, &Tensor::random(op.input(), 2), Level::new());
    }
}

#[test]
fn activations_are_right_from_the_smallest_sums_to_the_largest() {
    let sizes = (-40..=40).map(|i| 1.3_f32.powi(i)).chain((0..200).map(|i| i as f32 / 2.0));
    let sums: Vec<_> = sizes.chain([1e30]).flat_map(|size| [size, -size]).collect();
    let (input, point) = (Tensor::new(Shape::new(1, 1, 1, sums.len()), sums), AxisWindow::plain(1));
    let geometry = Geometry::new(input.shape(), point, point, PadMode::Zeros).unwrap();
    let copy = Conv::new(geometry, Tensor::filled(Shape::new(1, 1, 1, 1), 1.0), 1).unwrap();
    for activation in Activation::ALL {
        let op = Op::Conv(copy.clone().with_activation(activation));
        levels().into_iter().for_each(|level| check(&op, &input, level));
    }
}

fn stack(kernels: &[&str], precision: Precision) -> Job {
    let shape = Shape::new(1, 5, 6, 7);
    let mut graph = Graph::new(shape, precision);
    for kernel in kernels {
        let op = conv(shape, 5, 1, AxisWindow::plain(3).padded_by(2), PadMode::Zeros);
        let (kernel, inputs): (Kernel, _) = (kernel.parse().unwrap(), vec![graph.last()]);
        graph.push(Node { name: String::new(), op, kernel, inputs });
    }
    Job::new(graph, Tensor::random(shape, 1))
}

#[test]
fn native_layers_and_shaders_read_each_others_results() {
    for precision in [Precision::F32].into_iter().chain(gpu().target.f16.then_some(Precision::F16))
    {
        let job = stack(&["auto", "packed-conv", "auto", "reference", "auto"], precision);
        let snapshot = native_engine().run(&job).unwrap();
        for (id, node) in job.graph.nodes() {
            let [input, got] =
                [node.inputs[0], id].map(|id| snapshot.value(id).read(&gpu()).unwrap());
            assert_matches_reference(&node.op, &input, &got, precision, &format!("{id:?}"));
            let at = Index::new(0, 4, 5, 2);
            assert_eq!(snapshot.value(id).pick(&gpu(), &[at]).unwrap(), [got[at]]);
        }
    }
}

#[test]
fn native_layers_are_timed_as_a_whole_and_can_be_cancelled() {
    let job = Job { timing: Timing::Whole, ..stack(&["auto"; 3], Precision::F32) };
    let snapshot = native_engine().run(&job).unwrap();
    let timed = (0..=3).filter(|&id| snapshot.outputs[id].time.is_some());
    assert_eq!(timed.map(NodeId).collect::<Vec<_>>(), [job.graph.last()]);

    let past_half = Progress::watched(|status| status.done < Some(0.5));
    assert!(matches!(native_engine().run_with(&job, &past_half), Err(EngineError::Cancelled(_))));
}
