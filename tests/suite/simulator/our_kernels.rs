//! Every kernel of ours is right in the simulator, and is accused of nothing.

use convscope::compute::engine::{Engine, Job, RunMode};
use convscope::compute::graph::Graph;
use convscope::compute::kernel::{Class, Form, Kernel, Matrices, Target};
use convscope::debug::simulator::Simulation;
use convscope::math::op::{Op, Pool};
use convscope::math::reference;
use convscope::math::tensor::{Precision, Tensor};
use convscope::math::tolerance::Tolerance;
use fastrand::Rng;

use crate::fixture::Grouping::{self, Dense, Depthwise, Grouped};
use crate::fixture::{assert_matches_reference, gpu, random_conv, random_geometry};

pub fn small_conv(rng: &mut Rng, grouping: Grouping, transposed: bool) -> Op {
    let mut convs = std::iter::repeat_with(|| random_conv(rng, grouping, transposed));
    Op::Conv(convs.find(|conv| (500..20_000).contains(&conv.macs())).unwrap())
}

/// A device with matrix units, as lavapipe 26 or NVIDIA has them, that is told which block to use.
pub fn with_matrices(side: usize, lanes: usize, block: &str) -> Target {
    let matrices = Some(Matrices { side, lanes });
    Target {
        matrices,
        subgroup_size: lanes,
        f16: true,
        method: Some(format!("matrix:{block}").parse().unwrap()),
        ..gpu().target.clone()
    }
}

/// `None` if the kernel does not take the layer.
fn simulate(
    kernel: &Kernel,
    op: &Op,
    precision: Precision,
    target: &Target,
    form: Form,
) -> Option<Tensor> {
    let program = kernel.program(op, precision, target, form).ok()??;
    let label = format!("{kernel} in {precision} with {:?}", target.method);
    let input = Tensor::random(op.input(), 7);
    let mut simulation =
        Simulation::of_program(kernel, program, op, precision, target).unwrap().with_input(&input);
    let inspection = simulation.inspect().unwrap();
    assert!(
        inspection.is_complete && inspection.hazards.is_empty(),
        "{label}: {:#?}",
        inspection.hazards
    );
    assert_matches_reference(op, &input, &simulation.result(), precision, &label);
    Some(simulation.result())
}

#[test]
fn every_built_in_kernel_gives_what_the_gpu_gives() {
    let (mut rng, mut engine) = (Rng::with_seed(1), Engine::new(gpu(), RunMode::Once));
    let precisions = [Precision::F32].into_iter().chain(gpu().target.f16.then_some(Precision::F16));
    for precision in precisions.flat_map(|precision| [precision; 2]) {
        let mut ops =
            Vec::from([Dense, Depthwise, Grouped].map(|it| small_conv(&mut rng, it, false)));
        ops.push(small_conv(&mut rng, Dense, true));
        ops.push(Op::Patches(random_geometry(&mut rng, 5, false)));
        ops.push(Op::Pool(Pool::Average, random_geometry(&mut rng, 5, false)));
        for (op, kernel) in
            ops.iter().flat_map(|op| Kernel::built_in().map(move |kernel| (op, kernel)))
        {
            let Some(simulated) = simulate(&kernel, op, precision, &gpu().target, Form::General)
            else {
                continue;
            };
            let input = Tensor::random(op.input(), 7);
            let job = Job::new(Graph::single(op.clone(), kernel.clone(), precision), input.clone());
            let real = engine.run(&job).unwrap().result().value.read(&gpu()).unwrap();
            for at in op.output().indices() {
                let magnitude = reference::op_at(op, at, |i| input[i]).magnitude.max(1.0);
                let difference = f64::from(simulated[at] - real[at]).abs();
                assert!(
                    difference <= Tolerance::of(precision).of_sum * magnitude,
                    "{kernel} at {at}"
                );
            }
        }
    }
}

#[test]
fn tuned_tiles_that_stage_weights_and_split_sums_are_clean() {
    let mut rng = Rng::with_seed(2);
    for tile in ["auto", "3,2,16,2,1,1,1", "2,3,32,1,2,3,0", "5,1,8,4,0,2,0"] {
        let target = Target {
            class: Class::Discrete,
            method: tile.parse().ok(),
            matrices: None,
            ..gpu().target.clone()
        };
        for grouping in [Dense, Depthwise, Grouped] {
            let op = small_conv(&mut rng, grouping, false);
            simulate(&Kernel::Auto, &op, Precision::F32, &target, Form::Specialised).unwrap();
        }
    }
}

#[test]
fn the_kernel_for_matrix_units_is_clean_in_both_of_their_shapes() {
    let mut rng = Rng::with_seed(3);
    for target in
        [with_matrices(8, 8, "2,16,2,1,1,2,1,2"), with_matrices(16, 32, "1,16,1,2,1,1,1,1")]
    {
        for precision in [Precision::F32, Precision::F16] {
            let mut tries = (0..50).map(|_| small_conv(&mut rng, Dense, false));
            assert!(tries.any(|op| {
                simulate(&Kernel::Auto, &op, precision, &target, Form::Specialised).is_some()
            }));
        }
    }
}
