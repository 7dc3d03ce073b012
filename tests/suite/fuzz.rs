//! Damaged copies of our own sample files are read or refused, and never cause a panic. What is
//! read must hold together. `FUZZ=first_seed,end_seed` runs more of them.

use std::fs;
use std::path::{Path, PathBuf};

use convscope::compute::kernel::{Class, Form, Kernel, Target};
use convscope::math::layout::{Layout, Slot};
use convscope::math::op::Op;
use convscope::math::tensor::{Precision, Shape};
use convscope::model::import::ModelSource;
use convscope::model::network::Network;
use convscope::model::scene::{Layer, SceneFile};
use convscope::source::{self, Source};
use fastrand::Rng;

use crate::apart::{apart, numbers_from};
use crate::fixture::data;
use crate::mutation;

/// `read` damages a sample, may write it in the folder, and says whether it was accepted.
fn fuzz(rounds: u64, mut read: impl FnMut(&Path, &mut Rng) -> bool) {
    apart(|folder| {
        let [first, end] = numbers_from("FUZZ", [0, rounds]);
        let accepted = (first..end).filter(|&seed| {
            // It takes the place of the seed before.
            print!("\rseed {seed} ");
            std::io::Write::flush(&mut std::io::stdout()).unwrap();
            read(folder, &mut Rng::with_seed(seed))
        });
        let (accepted, all) = (accepted.count() as u64, end - first);
        println!("\n{accepted} of {all} were accepted");
        assert!(all < 100 || (all / 50..all).contains(&accepted), "the damage is too much or none");
    });
}

fn files_in(folders: &[PathBuf], wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let entries = folders.iter().flat_map(|folder| fs::read_dir(folder).unwrap());
    let paths = entries.map(|entry| entry.unwrap().path());
    let mut paths: Vec<_> = paths.filter(|p| p.is_file() && wanted(p.to_str().unwrap())).collect();
    paths.sort();
    paths
}

fn texts(paths: &[PathBuf]) -> Vec<String> {
    paths.iter().map(|path| fs::read_to_string(path).unwrap()).collect()
}

fn written(path: PathBuf, contents: impl AsRef<[u8]>) -> PathBuf {
    fs::write(&path, contents).unwrap();
    path
}

#[test]
fn typed_matrices() {
    let mut samples = texts(&files_in(&[data("inputs/filters")], |name| !name.ends_with(".npy")));
    samples.extend(
        [
            "k = np.array([[1, 2], [3, 4]], np.float32).reshape(1, -1).T / 10",
            "float k[2][2] = {1.f, 2.f, 3.f, 1.f / 9.f};",
            r"\frac{1}{9}\begin{bmatrix} 1 & \sqrt{2} \\ 0 & 1 \end{bmatrix}",
            "1.0e+03 *\nColumns 1 through 2\n1 2\n3 4\nColumn 3\n5\n6\n",
            "x(:,:,1) =\n1 2\n3 4\n\nx(:,:,2) =\n5 6\n7 8\n",
            "| | a | b |\n|---|---|---|\n| 0 | 1.5 | 2 |\n| 1 | 3 | 4 |\n",
        ]
        .map(String::from),
    );
    fuzz(2000, |_, rng| {
        let text = mutation::text(rng.choice(&samples).unwrap(), &samples, rng);
        let Ok(array) = source::parse_matrix(&text) else { return false };
        assert_eq!(array.dims.iter().product::<usize>(), array.floats().len(), "{text}");
        assert!(!array.floats().is_empty(), "{text}");
        true
    });
}

#[test]
fn layouts() {
    let samples = [
        "n, c/4, y, x, c%4",
        "n, y, x@16, c",
        "p/4, c, k, p%4",
        "o/8, c/4@64, ky, kx, c%4, o%8",
        "nhwc",
    ];
    let samples = samples.map(String::from);
    fuzz(3000, |_, rng| {
        let text = mutation::text(rng.choice(&samples).unwrap(), &samples, rng);
        let Ok(layout) = text.parse::<Layout>() else { return false };
        assert_eq!(layout.spelled().parse::<Layout>().unwrap().spelled(), layout.spelled());
        let shape = Shape::new(rng.usize(1..3), 6, rng.usize(1..4), rng.usize(1..6));
        if let Ok(memory) = layout.bind_patches(shape, rng.usize(1..4), 4) {
            for at in shape.indices() {
                assert!(memory.address(at) < memory.size(), "{text}");
                assert_eq!(memory.locate(memory.address(at)), Slot::Element(at), "{text}");
            }
        }
        true
    });
}

#[test]
fn kernel_descriptions_and_their_formulas() {
    let folders = ["examples/kernels", "shaders/classic"].map(PathBuf::from);
    let samples = texts(&files_in(&folders, |name| name.ends_with(".toml")));
    let target = Target::new(Class::Discrete, true, &wgpu::Limits::default());
    let layers = [convscope::model::scene::Kind::Conv, convscope::model::scene::Kind::Patches];
    let op = |kind| Layer { kind, ..Layer::default() }.op(Shape::new(1, 4, 5, 6)).unwrap();
    let ops: [Op; 2] = layers.map(op);
    let mut descriptions = Vec::new();
    fuzz(400, |folder, rng| {
        if descriptions.is_empty() {
            descriptions = texts(&files_in(&folders[..1], |name| name.ends_with(".toml")));
            // Only the descriptions are under test, and GLSL would start a compiler for each.
            descriptions.retain(|text| !text.contains(".comp"));
            for shader in files_in(&folders[..1], |name| name.ends_with(".wgsl")) {
                fs::copy(&shader, folder.join(shader.file_name().unwrap())).unwrap();
            }
            for (i, kernel) in Kernel::built_in().enumerate() {
                let copy = kernel.write_copy(&folder.join(format!("{i}.toml")), Precision::F32);
                descriptions.extend(copy.map(|path| fs::read_to_string(path).unwrap()));
            }
        }
        let text = mutation::text(rng.choice(&descriptions).unwrap(), &samples, rng);
        let Ok(kernel) = Kernel::read(&written(folder.join("k.toml"), text)) else { return false };
        ops.iter().any(|op| kernel.program(op, Precision::F32, &target, Form::General).is_ok())
    });
}

#[test]
fn scenes() {
    let mut samples = texts(&[data("scenes/version-1.convscope")]);
    fuzz(300, |folder, rng| {
        let copy = folder.join("copy.convscope");
        if samples.len() == 1 {
            SceneFile::default().write(&copy).unwrap();
            samples.push(fs::read_to_string(&copy).unwrap());
        }
        let text = mutation::text(rng.choice(&samples).unwrap(), &samples, rng);
        let Ok(mut file) = SceneFile::read(&written(folder.join("s.convscope"), &text)) else {
            return false;
        };
        let inputs = file.scene.inputs(Shape::new(1, 3, 6, 8));
        let is_small = |(layer, input): (&Layer, &Shape)| {
            layer.weights_shape(input.c).map_or(0, Shape::count) < 1 << 16
        };
        if file.scene.network.is_none() && file.scene.layers.iter().zip(&inputs).all(is_small) {
            let network = file.scene.lower(inputs[0]).unwrap().network;
            let last = network.layers.len() - 1;
            assert_eq!(network.shape(last), Ok(inputs[last]), "{text}");
        }
        file.scene.source = Source::default();
        file.write(&copy).unwrap();
        assert_eq!(SceneFile::read(&copy).unwrap(), file, "{text}");
        true
    });
}

#[test]
fn pictures_and_arrays() {
    let folders = ["images", "kinds", "libtiff", "planes", "tensors"]
        .map(|folder| data("inputs").join(folder));
    let others = [".expected.npy", ".json", ".md", ".py"];
    let samples = files_in(&folders, |name| !others.iter().any(|end| name.ends_with(end)));
    fuzz(1000, |folder, rng| {
        let sample = rng.choice(&samples).unwrap();
        let bytes = mutation::bytes(&fs::read(sample).unwrap(), rng);
        let path = written(folder.join(sample.file_name().unwrap()), bytes);
        let Ok(reading) = source::read(&path, None) else { return false };
        assert!(reading.frame.shape().count() > 0, "{}", sample.display());
        if sample.to_str().unwrap().contains("five_frames") {
            drop(Source::File(path).frame(Default::default(), 3));
        }
        true
    });
}

#[test]
fn files_of_named_arrays() {
    let samples = files_in(&[data("inputs/arrays")], |name| !name.ends_with(".npy"));
    fuzz(600, |folder, rng| {
        let sample = rng.choice(&samples).unwrap();
        let bytes = mutation::bytes(&fs::read(sample).unwrap(), rng);
        let path = written(folder.join(sample.file_name().unwrap()), bytes);
        let Ok(arrays) = source::list_arrays(&path) else { return false };
        arrays.iter().all(|(name, dims)| {
            let array = source::read_array(format!("{}:{name}", path.display()).as_ref());
            array
                .inspect(|it| assert_eq!(it.floats().len(), dims.iter().product::<usize>()))
                .is_ok()
        })
    });
}

#[test]
fn models() {
    let cases = crate::networks::CASES.map(|case| data("networks").join(case));
    fuzz(800, |folder, rng| {
        let is_part = |name: &str| !name.ends_with(".npy") && !name.ends_with(".npz");
        let case = rng.choice(&cases).unwrap();
        let parts = files_in(std::slice::from_ref(case), is_part);
        let damaged = rng.choice(&parts).unwrap();
        for part in &parts {
            let bytes = fs::read(part).unwrap();
            let bytes = if part == damaged { mutation::bytes(&bytes, rng) } else { bytes };
            written(folder.join(part.file_name().unwrap()), bytes);
        }
        let is_onnx = case.join("model.onnx").exists();
        let path = folder.join(if is_onnx { "model.onnx" } else { "model.safetensors" });
        let Ok(model) = ModelSource::File(path).read() else { return false };
        Network::outline(model).is_ok_and(|network| network.whole().0.nodes().count() > 0)
    });
}
