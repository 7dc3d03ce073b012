use std::collections::{BTreeMap, BTreeSet};

use convscope::compute::engine::Flat;
use convscope::compute::gpu::{Gpu, Resource};
use convscope::compute::kernel::{Class, Form, Kernel, Role, Target};
use convscope::debug::simulator::Simulation;
use convscope::math::layout::{Folding, Layout};
use convscope::math::op::{Op, Pool};
use convscope::math::reference;
use convscope::math::tensor::{Precision, Shape, Tensor, is_unwritten};
use fastrand::Rng;

use crate::fixture::Grouping::{Dense, Depthwise, Grouped};
use crate::fixture::{data, gpu, random_conv, random_geometry, read_npy, read_tensor};

#[test]
fn a_sample_is_the_largest_of_its_block_and_a_stray_nan_always_shows() {
    let (gpu, mut rng) = (gpu(), Rng::with_seed(1));
    for _ in 0..20 {
        let (len, width) = (rng.usize(2000..20_000), rng.usize(48..200));
        let mut values = Tensor::random(Shape::new(1, 1, 1, len), rng.u64(..)).into_values();
        let folding = Folding::filling(len, width, 1, 0.5 + 4.0 * rng.f32());
        // No block is wider than a gutter, so none lies in two folds.
        let [columns, rows] = folding.size();
        let least = [columns.div_ceil(rng.usize(1..=2)), rows / rng.usize(1..=7)];
        let sampling = folding.sampling(&[0..columns, 0..rows], least);
        let map = Flat::upload(&gpu, &values).unwrap().sampled(&gpu, &sampling, 32).unwrap();
        let mut expected = Tensor::filled(map.shape(), 0.0);
        for (address, &value) in values.iter().enumerate() {
            let [x, y] = [0, 1].map(|axis| folding.cell(address)[axis] / sampling.block[axis]);
            let largest = &mut expected.values_mut()[y * map.shape().w + x];
            *largest = if value.abs() > largest.abs() { value } else { *largest };
        }
        assert_eq!(map.read(&gpu).unwrap(), expected, "{sampling:?}");

        values[rng.usize(..len / 2)] = f32::from_bits(u32::MAX);
        let coarse =
            Folding::plain(len, width).sampling(&[0..width, 0..len / width], [width / 8, 4]);
        let map = Flat::upload(&gpu, &values).unwrap().sampled(&gpu, &coarse, 128).unwrap();
        let map = map.read(&gpu).unwrap();
        let is_thin = width % coarse.block[0] > 0 || len / width < 16;
        assert!(map.values().iter().filter(|&&v| is_unwritten(v)).count() == 1 || is_thin);
    }
}

#[test]
fn the_originals_own_buffers_unpack_on_the_gpu_and_a_short_one_ends_unwritten() {
    let cases = [
        ("packed-conv/ragged-channels", "nhwc4", 1),
        ("depthwise/k3-same-batch2", "nhc4w4", 1),
        ("im2col-tiled/k2x3-strided", "im2col-tiled", 6),
    ];
    for (case, layout, taps) in cases {
        let (gpu, folder) = (gpu(), data("golden").join(case));
        let (raw, expected) =
            (read_npy(&folder.join("raw_output.npy")).1, read_tensor(&folder.join("expected.npy")));
        let memory = Layout::known(layout).bind_patches(expected.shape(), taps, 4).unwrap();
        let kept = raw.len() / 2;
        let half = Flat::upload(&gpu, &raw[..kept]).unwrap().unpack(&gpu, &memory).unwrap();
        let half = half.read(&gpu).unwrap();
        for at in expected.shape().indices() {
            let is_right = (half[at] - expected[at]).abs() < 1e-5 * expected[at].abs().max(1.0);
            assert!(
                if memory.address(at) < kept { is_right } else { is_unwritten(half[at]) },
                "{case} at {at}"
            );
        }
    }
}

fn random_ops(rng: &mut Rng) -> Vec<Op> {
    let convs =
        [Dense, Dense, Depthwise, Grouped].into_iter().flat_map(|g| [(g, false), (g, true)]);
    let mut ops: Vec<_> =
        convs.map(|(g, transposed)| Op::Conv(random_conv(rng, g, transposed))).collect();
    ops.push(Op::Patches(random_geometry(rng, 6, false)));
    ops.push(Op::Pool(Pool::Average, random_geometry(rng, 6, false)));
    ops
}

#[test]
fn the_cursor_links_an_output_to_just_the_inputs_that_the_reference_reads() {
    let mut rng = Rng::with_seed(2);
    for op in (0..10).flat_map(|_| random_ops(&mut Rng::with_seed(rng.u64(..)))).collect::<Vec<_>>()
    {
        let output = op.output().index(rng.usize(..op.output().count()));
        let mut read = BTreeSet::new();
        reference::op_at(&op, output, |at| f32::from(read.insert(at)));
        let linked = Role::Input.elements(&op, op.input(), (output, None));
        assert_eq!(BTreeSet::from_iter(linked), read, "{:?}", op.geometry());

        let others = op.conv().map(|conv| {
            [(Role::Weights, conv.weights().shape()), (Role::Patches, conv.geometry().patches())]
        });
        for (role, shape) in others.into_iter().flatten().chain([(Role::Input, op.input())]) {
            let at = shape.index(rng.usize(..shape.count()));
            let Some(linked) = role.output(&op, at, output) else { continue };
            assert!(op.output().contains(linked.0));
            // A transposed layer's output has only some of the taps.
            let has_tap =
                op.geometry().taps(linked.0.y, linked.0.x).any(|t| Some([t.ky, t.kx]) == linked.1);
            assert!(!has_tap || role.elements(&op, shape, linked).contains(&at), "{role} at {at}");
        }
    }
}

/// Runs each pass with only its first workgroups: just their elements may then be written.
pub fn unwritten_by_half_the_workgroups(
    gpu: &Gpu,
    op: &Op,
    (target, form, kernel): (&Target, Form, &Kernel),
    rng: &mut Rng,
) -> usize {
    let mut partial = 0;
    let Ok(Some(program)) = kernel.program(op, Precision::F32, target, form) else { return 0 };
    let written: Vec<_> = program.operands.iter().filter(|o| o.role >= Role::Patches).collect();
    for (pass, operand) in program.passes.iter().zip(written) {
        let fill = |role| if role == operand.role { u32::MAX } else { 0 };
        let buffers: BTreeMap<_, _> = (program.operands.iter())
            .map(|o| (o.role, gpu.buffer_with(&vec![fill(o.role); o.memory.size()])))
            .collect();
        let mut pass = pass.map(|role| Resource::from(&buffers[role]));
        // Split sums divide their work by the number of workgroups along z.
        let axis = rng.usize(..2);
        pass.workgroups[axis] = pass.workgroups[axis].div_ceil(2);
        let mut batch = gpu.batch();
        batch.dispatch(&pass).unwrap();
        batch.download(&buffers[&operand.role]);
        let finished = batch.run().unwrap();
        let values = Precision::F32.decode(&finished.downloads[0]);
        let count = operand.memory.shape().count();
        let simulation =
            Simulation::of_program(kernel, program.clone(), op, Precision::F32, target);
        let writers = simulation.unwrap().writers(operand.role).unwrap().unwrap();
        for at in operand.memory.shape().indices().step_by(count / 300 + 1) {
            let writer = writers.of(at).unwrap();
            let has_run = (0..3).all(|axis| writer.workgroup[axis] < pass.workgroups[axis]);
            assert_eq!(
                has_run,
                !is_unwritten(values[operand.memory.address(at)]),
                "{kernel} {at} {writer:?}"
            );
            partial += usize::from(!has_run);
        }
    }
    partial
}

#[test]
fn the_named_workgroup_is_the_one_that_really_writes() {
    let (gpu, mut rng) = (gpu(), Rng::with_seed(3));
    let discrete = Target { class: Class::Discrete, ..gpu.target.clone() };
    let split = Target { method: Some("3,2,8,2,0,2,0".parse().unwrap()), ..gpu.target.clone() };
    let classics =
        ["packed-conv", "implicit-gemm", "im2col-rows"].map(|name| name.parse::<Kernel>().unwrap());
    let mut runs = vec![(&gpu.target, Form::General, Kernel::Auto)];
    runs.extend([&discrete, &split].map(|target| (target, Form::Specialised, Kernel::Auto)));
    runs.extend(classics.map(|kernel| (&gpu.target, Form::General, kernel)));
    let mut partial = 0;
    for (op, (target, form, kernel)) in
        random_ops(&mut rng).iter().flat_map(|op| runs.iter().map(move |run| (op, run)))
    {
        partial += unwritten_by_half_the_workgroups(&gpu, op, (target, *form, kernel), &mut rng);
    }
    assert!(partial > 1000, "only {partial} elements told workgroups apart");
}
