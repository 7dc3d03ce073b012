//! What the tests share: the GPU, their data files, and seeded random layers.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock};

use convscope::compute::engine::{Engine, RunMode, SpotCheck};
use convscope::compute::gpu::Gpu;
use convscope::compute::kernel::Class;
use convscope::math::conv::{Activation, AxisWindow, Conv, Geometry, PadMode};
use convscope::math::op::Op;
use convscope::math::reference;
use convscope::math::tensor::{Precision, Shape, Tensor};
use fastrand::Rng;
use strum::VariantArray;

/// Tests leave the user's own cache alone.
const CACHE: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/cache");

pub fn program() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_convscope"));
    command.env("CONVSCOPE_CACHE", CACHE);
    command
}

pub fn gpu() -> Arc<Gpu> {
    convscope::base::cache::OTHER_FOLDER.get_or_init(|| CACHE.into());
    static GPU: LazyLock<Arc<Gpu>> = LazyLock::new(|| Gpu::open().expect("the tests need a GPU"));
    GPU.clone()
}

/// It keeps `auto` on the driver, even a software one.
pub fn shader_engine(run_mode: RunMode) -> Engine {
    let mut engine = Engine::new(gpu(), run_mode);
    engine.target.shaders_only = true;
    engine
}

/// It runs `auto` natively, whatever the device.
pub fn native_engine() -> Engine {
    let mut engine = Engine::new(gpu(), RunMode::Once);
    (engine.target.class, engine.target.shaders_only) = (Class::Software, false);
    engine
}

pub fn both_engines() -> [Engine; 2] {
    [shader_engine(RunMode::Once), native_engine()]
}

/// A path under `tests/data`. Tests run in the package's root.
pub fn data(path: impl AsRef<Path>) -> PathBuf {
    Path::new("tests/data").join(path)
}

/// Reads a float32 `.npy` without the product's own reader.
pub fn read_npy(path: &Path) -> (Vec<usize>, Vec<f32>) {
    let file =
        std::fs::File::open(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let npy = npyz::NpyFile::new(std::io::BufReader::new(file)).unwrap();
    (npy.shape().iter().map(|&dim| dim as usize).collect(), npy.into_vec().unwrap())
}

pub fn read_tensor(path: &Path) -> Tensor {
    let (dims, values) = read_npy(path);
    Tensor::new(<[usize; 4]>::try_from(dims).unwrap().into(), values)
}

/// Checks every element against the reference.
#[track_caller]
pub fn assert_matches_reference(
    op: &Op,
    input: &Tensor,
    got: &Tensor,
    precision: Precision,
    label: &str,
) {
    assert_eq!(got.shape(), op.output(), "{label}");
    let samples =
        got.shape().indices().map(|at| (at, got[at], reference::op_at(op, at, |i| input[i])));
    let check = SpotCheck::judge(precision, samples);
    assert!(
        check.passed,
        "{label}: got {} with {check:?} for {:?}",
        got[check.worst_at],
        op.geometry()
    );
}

#[derive(Clone, Copy, Debug)]
pub enum Grouping {
    Dense,
    Depthwise,
    Grouped,
}

/// Sizes on both sides of the widths of vectors, tiles and workgroups.
fn awkward(rng: &mut Rng) -> usize {
    rng.choice([1, 2, 3, 4, 5, 7, 8, 9, 13, 16, 17, 33]).unwrap()
}

pub fn random_geometry(rng: &mut Rng, channels: usize, transposed: bool) -> Geometry {
    loop {
        let input = Shape::new(rng.usize(1..=2), channels, awkward(rng), awkward(rng));
        let [y, x] = [(); 2].map(|()| AxisWindow {
            size: rng.usize(1..=5),
            stride: rng.usize(1..=3),
            dilation: rng.usize(1..=3),
            pad: [rng.usize(0..=4), rng.usize(0..=4)],
        });
        let geometry = match transposed {
            true => {
                Geometry::transposed(input, y, x, [rng.usize(..y.stride), rng.usize(..x.stride)])
            }
            false => Geometry::new(input, y, x, *rng.choice(PadMode::VARIANTS).unwrap()),
        };
        if let Ok(geometry) = geometry {
            return geometry;
        }
    }
}

pub fn random_conv(rng: &mut Rng, grouping: Grouping, transposed: bool) -> Conv {
    let (groups, inputs, outputs) = match grouping {
        Grouping::Dense => (1, awkward(rng), awkward(rng)),
        Grouping::Depthwise => (awkward(rng), 1, 1),
        Grouping::Grouped if rng.bool() => {
            (rng.usize(2..=3), 4 * rng.usize(1..=2), 4 * rng.usize(1..=3))
        }
        Grouping::Grouped => (rng.usize(2..=5), rng.usize(1..=5), rng.usize(1..=5)),
    };
    let geometry = random_geometry(rng, groups * inputs, transposed);
    let shape = Shape::new(groups * outputs, inputs, geometry.y().size, geometry.x().size);
    let bias = Tensor::random(Shape::new(shape.n, 1, 1, 1), rng.u64(..)).into_values();
    let conv = Conv::new(geometry, Tensor::random(shape, rng.u64(..)), groups).unwrap();
    conv.with_bias(bias).unwrap().with_activation(rng.choice(Activation::ALL).unwrap())
}
