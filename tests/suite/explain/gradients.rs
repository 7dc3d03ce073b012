//! Every operation's gradient: against PyTorch's, and against differences of the f64 reference.

use convscope::compute::engine::{Engine, EngineError, Job, RunMode};
use convscope::compute::graph::{Graph, NodeId};
use convscope::explain::{GraphBuilder, Rule, Seed, Spot, Transposed, batched, differentiate};
use convscope::math::conv::Activation;
use convscope::math::op::{Elementwise, Function, GlueKind, Op, Pool};
use convscope::math::reference;
use convscope::math::tensor::{Precision, Shape, Tensor};
use fastrand::Rng;

use super::{folder, input, lowered, scene};
use crate::fixture::Grouping::{Dense, Depthwise, Grouped};
use crate::fixture::{gpu, native_engine, random_conv, random_geometry, shader_engine};
use crate::glue::random_ops;
use crate::networks::{self, arrays_in, assert_close};

/// Adds the gradients of Σ `seed` · `of`.
fn gradients(graph: &mut Graph, of: NodeId, seed: Tensor, by: &[NodeId]) -> Vec<NodeId> {
    let seed = GraphBuilder::new(graph, "seed").combine(Function::Second, of, seed);
    differentiate(graph, of, seed, by, Rule::Plain, &mut Transposed::default()).unwrap()
}

#[test]
fn every_operation_has_the_gradient_that_pytorch_gives() {
    let x = input("operations");
    let network = &lowered(&scene("operations"), &x).network;
    let answers = arrays_in(&folder("operations").join("answers.npz"));
    assert!(answers.len() > 50);
    for (name, (_, right)) in answers {
        let mut graph = network.graph_of(network.find(&name).unwrap()).unwrap();
        let (of, shape) = (graph.last(), graph.shape(graph.last()));
        let seed = Tensor::new(shape, (0..shape.count()).map(|i| (i as f32).cos()).collect());
        let gradient = gradients(&mut graph, of, seed, &[NodeId::INPUT])[0];
        let snapshot = native_engine().run(&Job::new(graph, x.clone())).unwrap();
        assert_close(snapshot.read(&gpu(), gradient).unwrap().values(), &right, 1e-5, &name);
    }
}

fn windows(rng: &mut Rng) -> Vec<Op> {
    let mut ops = Vec::new();
    for grouping in [Dense, Dense, Dense, Depthwise, Grouped] {
        ops.extend(
            [false, true].map(|transposed| Op::Conv(random_conv(rng, grouping, transposed))),
        );
    }
    ops.extend(
        [Pool::Max, Pool::Average].map(|pool| Op::Pool(pool, random_geometry(rng, 5, false))),
    );
    ops.push(Op::Patches(random_geometry(rng, 2, false)));
    ops
}

/// Compares the gradient by each input with the reference's central difference along a random
/// direction. Values and steps lie on a grid on which f32 is exact.
fn check(engine: &mut Engine, op: &Op, rng: &mut Rng) -> Result<(), EngineError> {
    // Quantising passes its gradient straight through, which no difference shows.
    if matches!(op.glue(), Some(GlueKind::Elementwise(op)) if op.function == Function::Quantise) {
        return Ok(());
    }
    const STEP: f32 = 1.0 / (1 << 21) as f32;
    let needs_positive = matches!(
        op.glue(),
        Some(GlueKind::Elementwise(Elementwise {
            function: Function::Sqrt | Function::Log | Function::Pow,
            ..
        }))
    );
    let on_grid = |v: f32| {
        let size = ((0.125 + 2.0 * v.abs()) / STEP / 4.0).round() * 4.0 * STEP;
        if needs_positive { size } else { size.copysign(v) }
    };
    let mut random = |shape: Shape| Tensor::random(shape, rng.u64(..));
    let tensors: Vec<_> = op.inputs().into_iter().map(|shape| random(shape).map(on_grid)).collect();
    let mut seed = random(op.output());
    // A difference across a corner of the activation is no slope, so such outputs do not count.
    let activation = op.activation();
    if let Some(plain) = op.with_activation(Activation::None).filter(|plain| plain != op) {
        let sums = reference::node(&plain, &Vec::from_iter(&tensors));
        for at in sums.shape().indices() {
            let [left, right] = [-1e-4, 1e-4].map(|by| activation.slope(f64::from(sums[at]) + by));
            if (left - right).abs() > 0.01 {
                seed[at] = 0.0;
            }
        }
    }

    let zero = Tensor::filled(Shape::new(1, 1, 1, 1), 0.0);
    let mut graph = Graph::new(zero.shape(), Precision::F32);
    let mut nodes = GraphBuilder::new(&mut graph, "forward");
    let inputs = tensors.iter().map(|x| nodes.combine(Function::Add, NodeId::INPUT, x.clone()));
    let inputs: Vec<_> = inputs.collect();
    let of = nodes.push(op.clone(), inputs.clone());
    let ids = gradients(&mut graph, of, seed.clone(), &inputs);
    let snapshot = engine.run(&Job::new(graph, zero))?;

    for (moved, id) in ids.into_iter().enumerate() {
        let direction = random(tensors[moved].shape()).map(f32::signum);
        let shifted = |at, step: f32| {
            let value = |number: usize, i| {
                tensors[number][i] + if number == moved { step * direction[i] } else { 0.0 }
            };
            reference::node_at(op, at, value).value
        };
        // A max pool's window that holds only padding gives −∞ whatever the input is.
        let changes = seed
            .shape()
            .indices()
            .map(|at| f64::from(seed[at]) * (shifted(at, STEP) - shifted(at, -STEP)));
        let right = changes.filter(|change| !change.is_nan()).sum::<f64>() / f64::from(2.0 * STEP);
        let gradient = snapshot.read(engine.gpu(), id)?;
        assert_eq!(gradient.shape(), direction.shape());
        let terms = gradient.values().iter().zip(direction.values()).map(|(a, b)| f64::from(a * b));
        let (got, size) =
            (terms.clone().sum::<f64>(), terms.map(|term| term * term).sum::<f64>().sqrt());
        assert!(
            (got - right).abs() <= 1e-4 * size + 1e-6,
            "{got}, not {right}, by input {moved} of {:?} with {:?} and {:?}",
            op.glue(),
            op.activation(),
            op.geometry()
        );
    }
    Ok(())
}

#[test]
fn native_gradients_match_differences_of_the_reference() {
    let mut rng = Rng::with_seed(1);
    for round in 0..12 {
        let glue = if round < 3 { random_ops(&mut rng) } else { Vec::new() };
        for op in glue.into_iter().chain(windows(&mut rng)) {
            check(&mut native_engine(), &op, &mut rng).unwrap();
        }
    }
}

#[test]
fn gradients_on_shaders_match_them_too() {
    let mut rng = Rng::with_seed(2);
    for op in random_ops(&mut rng).into_iter().chain(windows(&mut rng)) {
        check(&mut shader_engine(RunMode::Once), &op, &mut rng).unwrap();
    }
    for activation in Activation::ALL {
        let conv = random_conv(&mut rng, Depthwise, false).with_activation(activation);
        check(&mut shader_engine(RunMode::Once), &Op::Conv(conv), &mut rng).unwrap();
    }
    for op in windows(&mut rng).into_iter().skip(8) {
        check(&mut shader_engine(RunMode::Benchmark { repeats: 1 }), &op, &mut rng).unwrap();
    }
}

#[test]
fn gradients_are_the_same_in_bands() {
    let mut rng = Rng::with_seed(3);
    for op in windows(&mut rng).into_iter().skip(7) {
        for mut engine in [native_engine(), shader_engine(RunMode::Once)] {
            let fits = |bits: usize| {
                engine.target.max_binding = 1 << bits;
                check(&mut engine, &op, &mut rng).is_ok()
            };
            assert!((10..24).any(fits));
        }
    }
}

#[test]
fn each_image_of_a_batch_has_the_gradient_of_its_own_target() {
    let spots = [
        Spot { map: 1, at: None },
        Spot { map: 0, at: Some([0, 1]) },
        Spot { map: 1, at: Some([0, 0]) },
    ];
    for (case, layer) in
        [("resnext", "layer4.0.bn2"), ("mover", "sliced"), ("attention", "projected")]
    {
        let network = networks::network(case);
        let graph = network.graph_of(network.find(layer).unwrap()).unwrap();
        let run = |mut graph: Graph, x: Tensor, spots: &[Spot]| {
            let of = graph.last();
            let seed = Seed::new(&mut graph, of, spots).node();
            let by = [NodeId::INPUT];
            let ids =
                differentiate(&mut graph, of, seed, &by, Rule::Plain, &mut Transposed::default());
            let snapshot = native_engine().run(&Job::new(graph, x)).unwrap();
            snapshot.read(&gpu(), ids.unwrap()[0]).unwrap()
        };
        let one = graph.shape(NodeId::INPUT);
        let images = Tensor::random(Shape { n: spots.len(), ..one }, 1);
        let together = run(batched(&graph, spots.len()).unwrap(), images.clone(), &spots);
        let shares = images.values().chunks(one.count()).zip(together.values().chunks(one.count()));
        for ((image, got), spot) in shares.zip(spots) {
            let alone = run(graph.clone(), Tensor::new(one, image.into()), &[spot]);
            assert!(alone.values().iter().any(|&value| value != 0.0), "{case}, {spot:?}");
            assert_close(got, alone.values(), 1e-5, case);
        }
    }
}
