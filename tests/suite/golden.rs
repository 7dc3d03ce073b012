//! The outputs of the original five kernels pin the reference, the layouts and our kernels.

use std::path::PathBuf;

use convscope::compute::engine::{Engine, Job, RunMode};
use convscope::compute::graph::Graph;
use convscope::compute::kernel::{Form, Kernel, Role};
use convscope::math::conv::{AxisWindow, Conv, Geometry, PadMode};
use convscope::math::op::Op;
use convscope::math::reference;
use convscope::math::tensor::{Precision, Tensor};
use serde_json::Value;

use crate::fixture::{data, gpu, read_npy, read_tensor};

struct Case {
    folder: PathBuf,
    facts: Value,
    op: Op,
    input: Tensor,
}

fn cases() -> Vec<Case> {
    let folders = |path| std::fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path());
    let kernels = folders(data("golden")).filter(|path| path.is_dir());
    let cases: Vec<_> = kernels.flat_map(folders).map(Case::read).collect();
    assert_eq!(cases.len(), 20);
    cases
}

impl Case {
    fn read(folder: PathBuf) -> Self {
        let facts: Value =
            serde_json::from_slice(&std::fs::read(folder.join("case.json")).unwrap()).unwrap();
        let number = |key: String| facts[key].as_u64().unwrap() as usize;
        let window = |axis| AxisWindow {
            size: number(format!("k{axis}")),
            stride: number(format!("stride_{axis}")),
            dilation: number(format!("dilation_{axis}")),
            pad: [number(format!("pad_{axis}")); 2],
        };
        let input = read_tensor(&folder.join("input.npy"));
        let geometry =
            Geometry::new(input.shape(), window('h'), window('w'), PadMode::Zeros).unwrap();
        let op = if folder.join("weights.npy").exists() {
            let weights = read_tensor(&folder.join("weights.npy"));
            let groups = input.shape().c / weights.shape().c;
            let params: Vec<_> = facts["activation_params"]
                .as_array()
                .unwrap()
                .iter()
                .map(Value::to_string)
                .collect();
            let activation =
                format!("{}:{}", facts["activation"].as_str().unwrap(), params.join(","));
            let conv = Conv::new(geometry, weights, groups)
                .unwrap()
                .with_bias(read_npy(&folder.join("bias.npy")).1);
            Op::Conv(
                conv.unwrap().with_activation(activation.trim_end_matches(':').parse().unwrap()),
            )
        } else {
            Op::Patches(geometry)
        };
        Self { folder, facts, op, input }
    }

    fn kernels(&self) -> Vec<Kernel> {
        let name = self.facts["kernel"].as_str().unwrap();
        Kernel::built_in().filter(|kernel| kernel.to_string().starts_with(name)).collect()
    }

    /// Convolutions must match to 1e-5, and anything copied must match exactly.
    #[track_caller]
    fn assert_same(&self, got: &[f32], file: &str, kernel: &Kernel) {
        let expected = read_npy(&self.folder.join(file)).1;
        let label = format!("{}/{file} through {kernel}", self.folder.display());
        let is_summed =
            self.op.conv().is_some() && ["expected.npy", "raw_output.npy"].contains(&file);
        let tolerance = if is_summed { 1e-5 } else { 0.0 };
        assert_eq!(got.len(), expected.len(), "{label}");
        for (i, (got, expected)) in got.iter().zip(expected).enumerate() {
            let close = (got - expected).abs() <= tolerance * expected.abs().max(1.0);
            assert!(
                close || (got.is_nan() && expected.is_nan()),
                "{label}[{i}]: {got}, not {expected}"
            );
        }
    }
}

#[test]
fn the_reference_gives_the_golden_answers() {
    for case in cases() {
        case.assert_same(
            reference::op(&case.op, &case.input).values(),
            "expected.npy",
            &Kernel::Reference,
        );
    }
}

#[test]
fn the_reference_rounds_to_f16_alike_with_and_without_a_gpu() {
    let half = |value| half::f16::from_f32(value).to_f32();
    for Case { op, input, .. } in cases() {
        let expected = reference::op(&op, &input.clone().map(half)).map(half);
        let graph = Graph::single(op, Kernel::Reference, Precision::F16);
        assert_eq!(graph.reference(input.clone(), &Default::default()).unwrap(), expected);
        let snapshot = Engine::new(gpu(), RunMode::Once).run(&Job::new(graph, input)).unwrap();
        assert_eq!(snapshot.result().value.read(&gpu()).unwrap(), expected);
    }
}

#[test]
fn each_kernel_matches_its_original_logically_and_in_memory() {
    let gpu = gpu();
    for case in cases() {
        for kernel in case.kernels().into_iter().chain([Kernel::Auto]) {
            let graph = Graph::single(case.op.clone(), kernel.clone(), Precision::F32);
            let job = Job { inspect: Some(graph.last()), ..Job::new(graph, case.input.clone()) };
            let snapshot = Engine::new(gpu.clone(), RunMode::Once).run(&job).unwrap();
            case.assert_same(
                snapshot.result().value.read(&gpu).unwrap().values(),
                "expected.npy",
                &kernel,
            );
            if kernel == Kernel::Auto {
                continue;
            }
            let memory = &snapshot.result().memory.as_ref().unwrap().bands[0];
            for (i, (operand, _)) in memory.operands.iter().enumerate() {
                let role = if operand.role == Role::Patches { Role::Output } else { operand.role };
                case.assert_same(
                    &memory.read(&gpu, i).unwrap(),
                    &format!("raw_{role}.npy"),
                    &kernel,
                );
                let image = &case.facts["images"][role.to_string()];
                assert_eq!(
                    &serde_json::json!(operand.image.map(|it| [it.width, it.height])),
                    image,
                    "the {role} image of {kernel}"
                );
            }
        }
    }
}

#[test]
fn each_kernel_splits_the_work_as_its_original_does() {
    for case in cases() {
        let Kernel::Described(description) = &case.kernels()[0] else { panic!("a classic kernel") };
        // Some originals shrink their workgroup for a small layer, or fit it to the device.
        let (workgroup, dispatch) = (&case.facts["workgroup"], &case.facts["dispatch"]);
        if *workgroup == serde_json::json!(description.passes[0].fixed_workgroup())
            || description.name == "im2col-rows"
        {
            let program =
                case.kernels()[0].program(&case.op, Precision::F32, &gpu().target, Form::General);
            let workgroups = program.unwrap().unwrap().passes[0].workgroups;
            assert_eq!(serde_json::json!(workgroups), *dispatch, "{}", case.folder.display());
        }
    }
}
