//! Seeded random residual sums and glue, by shaders and natively, whole and in bands, against the reference.

use std::sync::Arc;

use convscope::compute::engine::{Engine, EngineError, Job, RunMode, SpotCheck};
use convscope::compute::graph::{Graph, Node, NodeId};
use convscope::compute::kernel::Kernel;
use convscope::math::conv::Activation;
use convscope::math::op::{
    Access, Elementwise, Function, Gather, GlueKind, Indexed, MatMul, Op, Pick, Reduce, Reduction,
    Route, Term,
};
use convscope::math::reference;
use convscope::math::tensor::{ChannelOrder, Precision, Shape, Tensor, TensorType};
use fastrand::Rng;
use strum::VariantArray;

use crate::fixture::Grouping::{Dense, Depthwise, Grouped};
use crate::fixture::{gpu, native_engine, random_conv};

fn random_shape(rng: &mut Rng) -> Shape {
    Shape::new(rng.usize(1..=2), rng.usize(1..=9), rng.usize(1..=12), rng.usize(1..=7))
}

fn elementwise(rng: &mut Rng, function: Function) -> GlueKind {
    let shape = <[usize; 4]>::from(random_shape(rng));
    let mut terms = vec![Term::Input(shape.into())];
    if function.is_binary() {
        let broadcast = shape.map(|len| if rng.bool() { len } else { 1 }).into();
        // Whole exponents too, which alone may have a negative base.
        let constant = Tensor::random(broadcast, rng.u64(..)).map(|v| (4.0 * v).ceil() / 2.0 + 2.0);
        let other =
            if rng.bool() { Term::Input(broadcast) } else { Term::Constant(Arc::new(constant)) };
        terms.insert(rng.usize(..2), other);
    }
    let activation = rng.choice([Activation::None, Activation::Relu]).unwrap();
    GlueKind::Elementwise(Elementwise { function, terms, activation })
}

fn mat_mul(rng: &mut Rng) -> GlueKind {
    let output = random_shape(rng);
    let depth = rng.usize(1..=12);
    let constant = rng.usize(..4);
    let shapes = [(0, Shape { w: depth, ..output }), (1, Shape { h: depth, ..output })];
    let terms = shapes.map(|(which, shape)| {
        let [n, c] = [shape.n, shape.c].map(|len| if rng.bool() { len } else { 1 });
        let shape = Shape { n, c, ..shape };
        match which == constant {
            true => Term::Constant(Arc::new(Tensor::random(shape, rng.u64(..)))),
            false => Term::Input(shape),
        }
    });
    GlueKind::MatMul(MatMul { terms })
}

/// Inputs lie in ±3, so some columns are outside the row.
fn indexed(rng: &mut Rng, access: Access) -> GlueKind {
    let output = random_shape(rng);
    let depth = rng.usize(1..=4);
    let widths = match access {
        Access::Lookup => vec![depth, output.w],
        Access::Scatter => vec![depth; 2],
        Access::Rank => vec![output.w],
    };
    let term = |w| {
        let [n, c, h] = [output.n, output.c, output.h].map(|len| if rng.bool() { len } else { 1 });
        Term::Input(Shape { n, c, h, w })
    };
    let terms = widths.into_iter().map(term).collect();
    GlueKind::Indexed(Indexed { access, terms, width: output.w })
}

fn in_any_order(shape: Shape, rng: &mut Rng) -> TensorType {
    let order = if rng.bool() { ChannelOrder::First } else { ChannelOrder::Last };
    TensorType::from(shape).with_order(order)
}

fn gather(rng: &mut Rng) -> GlueKind {
    let output = random_shape(rng);
    let route = |_| {
        let input = random_shape(rng);
        let table = |len| {
            let pick = |_| {
                let offset = rng.usize(..=(input.count() - 1) / 3);
                (rng.usize(..6) > 0).then(|| Pick { offset, weight: rng.f32() + 0.5 })
            };
            (0..len).map(pick).collect()
        };
        let tables = [output.n * output.c, output.h, output.w].map(table).into();
        Route { input: in_any_order(input, rng), tables }
    };
    let routes = (0..=output.count() % Gather::MAX_ROUTES).map(route).collect();
    GlueKind::Gather(Gather::new(routes, 0.25, in_any_order(output, rng)))
}

/// Every function and reduction, some gathers and products, and convolutions with a residual.
pub fn random_ops(rng: &mut Rng) -> Vec<Op> {
    let mut glue: Vec<_> = Function::VARIANTS.iter().map(|&f| elementwise(rng, f)).collect();
    for &reduction in Reduction::VARIANTS {
        let (input, axes) = (random_shape(rng), [(); 4].map(|()| rng.bool()));
        glue.push(GlueKind::Reduce(Reduce { reduction, input, axes }));
        let (input, axes) = (Shape { h: 41, ..input }, [false, rng.bool(), true, true]);
        glue.push(GlueKind::Reduce(Reduce { reduction, input, axes }));
    }
    glue.extend((0..4).map(|_| gather(rng)));
    glue.extend((0..4).map(|_| mat_mul(rng)));
    glue.extend(Access::VARIANTS.iter().map(|&access| indexed(rng, access)));
    let convs = [Dense, Depthwise, Grouped].map(|grouping| {
        let mut conv = random_conv(rng, grouping, false);
        conv.has_residual = true;
        Op::Conv(conv)
    });
    glue.into_iter().map(Op::from).chain(convs).collect()
}

/// Gives whether it ran in bands. Each input is a random constant added to the graph's one zero.
fn check(engine: &mut Engine, op: &Op, precision: Precision) -> Result<bool, EngineError> {
    let zero = Tensor::filled(Shape::new(1, 1, 1, 1), 0.0);
    let mut graph = Graph::new(zero.shape(), precision);
    let node = |op, inputs| Node { name: String::new(), op, kernel: Kernel::Auto, inputs };
    let random = |(shape, seed)| Tensor::random(shape, seed).map(|v| precision.round(3.0 * v));
    let tensors: Vec<_> = op.inputs().into_iter().zip(1..).map(random).collect();
    let inputs = tensors.iter().map(|tensor| {
        let terms = vec![Term::Input(zero.shape()), Term::Constant(Arc::new(tensor.clone()))];
        let sum = GlueKind::Elementwise(Elementwise::new(Function::Add, terms));
        graph.push(node(sum.into(), vec![NodeId::INPUT]))
    });
    let inputs = inputs.collect();
    let id = graph.push(node(op.clone(), inputs));
    let job = Job::new(graph, zero);
    let mut native = native_engine();
    native.target.max_binding = engine.target.max_binding;
    let snapshot = engine.run(&Job { inspect: Some(id), ..job.clone() })?;
    for snapshot in [&snapshot, &native.run(&job)?] {
        let got = snapshot.value(id).read(engine.gpu())?;
        let exact = |at| reference::node_at(op, at, |number, i| tensors[number][i]);
        let samples = got.shape().indices().map(|at| (at, got[at], exact(at)));
        let fits = |exact: reference::Exact| precision == Precision::F32 || exact.value.abs() < 6e4;
        let check = SpotCheck::judge(precision, samples.filter(|sample| fits(sample.2)));
        assert!(check.passed, "{precision}: got {} with {check:?} for {op:?}", got[check.worst_at]);
    }
    Ok(snapshot.result().memory.as_ref().unwrap().bands.len() > 1)
}

#[test]
fn glue_and_residuals_match_the_reference() {
    let mut rng = Rng::with_seed(1);
    let paces = [RunMode::Once, RunMode::Benchmark { repeats: 2 }, RunMode::Once];
    for (run_mode, precision) in
        paces.into_iter().zip([Precision::F32, Precision::F32, Precision::F16])
    {
        for op in random_ops(&mut rng) {
            check(&mut Engine::new(gpu(), run_mode), &op, precision).unwrap();
        }
    }
}

#[test]
fn glue_and_residuals_are_the_same_in_bands() {
    let (mut rng, mut banded) = (Rng::with_seed(2), 0);
    for op in (0..3).flat_map(|_| random_ops(&mut rng)) {
        let on_the_smallest_device = (7..24).find_map(|bits| {
            let mut engine = Engine::new(gpu(), RunMode::Once);
            engine.target.max_binding = 1 << bits;
            check(&mut engine, &op, Precision::F32).ok()
        });
        banded += usize::from(on_the_smallest_device.unwrap());
    }
    assert!(banded > 40, "only {banded} runs were in bands");
}

#[test]
fn a_product_deeper_than_a_drivers_loops_is_whole() {
    let terms = [Shape::new(1, 1, 1, 70_001), Shape::new(1, 1, 70_001, 2)].map(Term::Input);
    let op = GlueKind::MatMul(MatMul { terms }).into();
    check(&mut Engine::new(gpu(), RunMode::Once), &op, Precision::F32).unwrap();
}

#[test]
fn products_that_are_large_enough_for_tiles_are_right_to_their_edges() {
    for (rows, depth, columns) in [(131, 3, 259), (515, 2, 261), (7, 300, 9)] {
        let terms = [Shape::new(1, 5, rows, depth), Shape::new(1, 1, depth, columns)];
        let op = GlueKind::MatMul(MatMul { terms: terms.map(Term::Input) }).into();
        check(&mut Engine::new(gpu(), RunMode::Once), &op, Precision::F32).unwrap();
    }
}
