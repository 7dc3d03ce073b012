//! What is past a limit, or lies about its size, is refused with no more than 4 GiB of address
//! space and two seconds of processor time.
#![cfg(target_os = "linux")]

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use convscope::compute::engine::{Engine, Job, RunMode};
use convscope::compute::gpu::{Checks, Gpu};
use convscope::compute::graph::Graph;
use convscope::compute::kernel::{Class, Kernel};
use convscope::math::tensor::{Precision, Shape, Tensor};
use convscope::model::scene::Layer;

use crate::cli::Outcome;
use crate::fixture::{assert_matches_reference, data};

fn capped(folder: &Path, arguments: &str) -> Outcome {
    under("ulimit -v 4194304; ulimit -t 2", folder, arguments)
}

fn under(limits: &str, folder: &Path, arguments: &str) -> Outcome {
    let script = format!("{limits}; exec \"$0\" {arguments}");
    let mut command = Command::new("sh");
    command.args(["-c", &script, env!("CARGO_BIN_EXE_convscope")]).current_dir(folder);
    // Each thread reserves address space, and a large machine would start dozens.
    command.envs(["RAYON_NUM_THREADS", "LP_NUM_THREADS", "MALLOC_ARENA_MAX"].map(|n| (n, "2")));
    command.output().unwrap().into()
}

/// A sample with `new` written over it, `skip` bytes after the first `mark`.
fn patched(sample: &str, mark: &[u8], skip: usize, new: &[u8]) -> Vec<u8> {
    let mut bytes = fs::read(data("inputs").join(sample)).unwrap();
    let at = bytes.windows(mark.len()).position(|window| window == mark).unwrap() + skip;
    bytes[at..][..new.len()].copy_from_slice(new);
    bytes
}

fn npy(header: &str) -> Vec<u8> {
    [b"\x93NUMPY\x01\0", &(header.len() as u16).to_le_bytes()[..], header.as_bytes()].concat()
}

/// A TIFF of one strip that claims to be a square of floats.
fn tiff(side: u32) -> Vec<u8> {
    let tags: [(u16, u32); 9] = [
        (256, side),
        (257, side),
        (258, 32),
        (259, 1),
        (262, 1),
        (273, 8),
        (278, side),
        (279, 4),
        (339, 3),
    ];
    let entry = |(tag, value): (u16, u32)| {
        [&tag.to_le_bytes()[..], &[4, 0, 1, 0, 0, 0], &value.to_le_bytes()].concat()
    };
    [b"II*\0\x08\0\0\0\x09\0".to_vec(), tags.map(entry).concat(), vec![0; 4]].concat()
}

/// An OpenEXR square with its table of rows, and no rows.
fn exr(side: u32) -> Vec<u8> {
    let attribute = |name: &str, kind: &str, words: &[u8]| {
        [format!("{name}\0{kind}\0").as_bytes(), &(words.len() as u32).to_le_bytes(), words]
            .concat()
    };
    let words = |words: &[u32]| Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
    let (window, one) = (words(&[0, 0, side - 1, side - 1]), 1_f32.to_le_bytes());
    let channels = [b'B', b'G', b'R'].map(|name| [vec![name, 0], words(&[2, 0, 1, 1])].concat());
    [
        b"v/1\x01\x02\0\0\0".to_vec(),
        attribute("channels", "chlist", &[channels.concat(), vec![0]].concat()),
        attribute("compression", "compression", &[0]),
        attribute("dataWindow", "box2i", &window),
        attribute("displayWindow", "box2i", &window),
        attribute("lineOrder", "lineOrder", &[0]),
        attribute("pixelAspectRatio", "float", &one),
        attribute("screenWindowCenter", "v2f", &[0; 8]),
        attribute("screenWindowWidth", "float", &one),
        vec![0; 1 + 8 * side as usize],
    ]
    .concat()
}

#[test]
fn pictures_and_arrays() {
    let folder = tempfile::tempdir().unwrap();
    let shaped = |shape: &str| {
        npy(&format!("{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}\n"))
    };
    let side = 16000_u32.to_le_bytes();
    for (name, bytes, cause) in [
        ("short.npy", shaped("(30000, 30000)"), "truncated"),
        ("large.npy", shaped("(40000, 40000)"), "the limit is 1073741824 values"),
        ("deep.npy", shaped(&"(".repeat(5000)), "not supported"),
        ("large.ppm", b"P6 20000 20000 255\n\0".to_vec(), "the limit is 268435456 pixels"),
        (
            "short.jpg",
            patched("images/grey.jpg", &[0xff, 0xc0], 5, &[0x3e, 0, 0x3e, 0]),
            "truncated",
        ),
        ("short.bmp", patched("images/rgb24.bmp", b"BM", 18, &[side, side].concat()), "truncated"),
        ("short.tga", patched("kinds/colour.tga", &[0], 12, &[0, 0x3e, 0, 0x3e]), "truncated"),
        (
            "short.hdr",
            b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 16000 +X 16000\n\0".to_vec(),
            "truncated",
        ),
        ("short.exr", exr(16000), "truncated"),
        ("short.tif", tiff(16000), "truncated"),
        ("large.tif", tiff(100_000), "the limit is 268435456 pixels"),
    ] {
        fs::write(folder.path().join(name), bytes).unwrap();
        capped(folder.path(), &format!("convert {name} -o out.npy")).refuses_for(cause);
    }
}

#[test]
fn layers_and_scenes() {
    let folder = tempfile::tempdir().unwrap();
    for (flags, cause) in [
        ("--size 129 --pad same", "past the limit"),
        ("--stride 16385", "16384"),
        ("--resize 20000,20000", "the limit is 268435456 pixels"),
        ("--resize 1,200000000", "the limit for a side"),
        ("--pad 16384", "past the limit of 12 GiB"),
        ("--resize 16384,16384", "memory"),
        ("--resize 9000,9000 --kernel reference", "this machine can spare 2.0 GiB"),
    ] {
        capped(folder.path(), &format!("run sample:cat {flags} -o out.npy")).refuses_for(cause);
    }
    // A discrete GPU has memory of its own, which the cap does not limit.
    if crate::fixture::gpu().target.class != convscope::compute::kernel::Class::Discrete {
        for flags in ["--resize 9000,9000", "--pad 6000"] {
            let outcome = capped(folder.path(), &format!("run sample:cat {flags} -o out.npy"));
            outcome.refuses_for("this machine can spare 2.0 GiB");
        }
    }
    let wide = "[[layers]]\nmaps = 8192\nsize = [1, 1]\n";
    for (layers, cause) in [
        ("[[layers]]\nmaps = 16385\n".into(), "between 1 and 16384"),
        ("[[layers]]\nmaps = 16384\nsize = [128, 128]\n".into(), "past the limit of 134217728"),
        (wide.repeat(40), "weights in all"),
        (format!("resize = [512, 512]\n{wide}{wide}"), "past the limit of 12 GiB"),
        ("[[layers]]\n".repeat(1025), "at most 1024 layers"),
    ] {
        let scene = format!("version = 1\nsource.pattern = \"edge\"\n{layers}");
        fs::write(folder.path().join("s.convscope"), scene).unwrap();
        capped(folder.path(), "run s.convscope -o out.npy").refuses_for(cause);
    }
}

#[test]
fn files_that_are_too_long_are_not_read() {
    let folder = tempfile::tempdir().unwrap();
    fs::copy(data("intake/further.onnx"), folder.path().join("net.onnx")).unwrap();
    for (name, arguments, cause) in [
        ("m.onnx", "sample:cat --net m.onnx", "at most 2 GiB"),
        ("w.safetensors", "sample:cat --weights w.safetensors:w", "its header claims"),
        ("s.convscope", "s.convscope", "limit of 256 MiB"),
        ("k.toml", "sample:cat --kernel k.toml", "limit of 16 MiB"),
        ("l.txt", "sample:cat --net net.onnx --labels l.txt", "limit of 16 MiB"),
        ("f.csv", "sample:cat --net net.onnx --feed mask=f.csv", "limit for text is 256 MiB"),
        ("t.csv", "t.csv", "limit for text is 256 MiB"),
    ] {
        let path = folder.path().join(name);
        fs::write(&path, "1,2\n".repeat(300)).unwrap();
        // The rest is a hole, which takes no room on the disk.
        File::options().write(true).open(path).unwrap().set_len(5 << 30).unwrap();
        capped(folder.path(), &format!("run {arguments} -o out.npy")).refuses_for(cause);
    }
}

#[test]
fn files_that_memory_cannot_hold_are_not_read() {
    let folder = tempfile::tempdir().unwrap();
    for (name, arguments, cause) in [
        ("d.bin", "diagnose d.bin --input pattern:edge", "memory"),
        ("p.png", "convert p.png -o out.npy", "memory"),
        ("l.toml", "lesson l.toml -o out.svg", "limit of 1 MiB"),
        ("w.json", "bench --workloads w.json", "limit of 1 MiB"),
    ] {
        let path = folder.path().join(name);
        fs::copy(data("intake/photo.png"), &path).unwrap();
        File::options().write(true).open(path).unwrap().set_len(7 << 29).unwrap();
        capped(folder.path(), arguments).refuses_for(cause);
    }
    let scene = format!("version = 2\n[[layers]]\nbias = [{}]", "1,".repeat(3_000_000));
    fs::write(folder.path().join("s.convscope"), scene).unwrap();
    under("ulimit -v 1048576", folder.path(), "run s.convscope -o out.npy")
        .refuses_for("too many keys and values");
}

#[test]
fn figures_explanations_and_traces() {
    let folder = tempfile::tempdir().unwrap();
    let shader = fs::read_to_string("examples/kernels/direct.wgsl").unwrap();
    let description = fs::read_to_string("examples/kernels/direct.toml").unwrap();
    let twice = |i| format!("fn g{}(x: f32) -> f32 {{ return g{i}(g{i}(x)); }}\n", i + 1);
    let calls = String::from_iter((0..40).map(twice)) + "fn g0(x: f32) -> f32 { return x; }\n";
    for (name, text) in [
        ("direct.wgsl", shader.clone()),
        ("wide.toml", description.replace("invocations = [", "invocations = [1e6, 1e6, 1] # ")),
        ("deep.wgsl", calls + &shader.replace("] = sum;", "] = g40(sum);")),
        ("deep.toml", description.replace("direct.wgsl", "deep.wgsl")),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    for (arguments, cause) in [
        ("lesson im2col --frame 100000,100000 -o out.png", "8192 pixels a side"),
        ("lesson im2col --frame 8192,8192 -o out.gif", "4096 pixels a side"),
        ("top pattern:edge --count 1025", "at most 1024"),
        ("explain pattern:edge --map 0 --method integrated --steps 65537 -o out.npy", "65536"),
        ("trace packed-conv --at 0,0,0,0 --resize 16000,16000", "memory"),
        ("trace wide.toml --at 0,0,0,0", "workgroups, and the simulator's limit is 67108864"),
        ("trace deep.toml --at 0,0,0,0", "over a million expressions"),
    ] {
        capped(folder.path(), arguments).refuses_for(cause);
    }
}

#[test]
fn a_table_takes_no_memory_for_its_lines() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("column.csv"), "1\n".repeat(400_000)).unwrap();
    under("ulimit -d 49152", folder.path(), "convert column.csv -o out.npy").succeeds();
    assert_eq!(crate::fixture::read_npy(&folder.path().join("out.npy")).0, [1, 1, 400_000, 1]);
}

#[test]
fn models_that_lie() {
    let folder = tempfile::tempdir().unwrap();
    // A graph whose node has an attribute that holds a graph, and so on. Lengths take three bytes.
    let tags = [0x3a].into_iter().chain([0x0a, 0x2a, 0x32].into_iter().cycle());
    let level = |(inside, tag): (u32, u8)| {
        let length = 4 * inside;
        [tag, length as u8 | 0x80, (length >> 7) as u8 | 0x80, (length >> 14) as u8]
    };
    for (bytes, cause) in [
        (b"\x12\xff\xff\xff\xff\xff\x7fa producer".to_vec(), "do not fit in the file"),
        ((0..30_000).rev().zip(tags).flat_map(level).collect(), "no standard opset"),
        (b"version https://git-lfs.github.com/spec/v1\n".to_vec(), "git lfs pull"),
    ] {
        fs::write(folder.path().join("m.onnx"), bytes).unwrap();
        capped(folder.path(), "run sample:cat --net m.onnx -o out.npy").refuses_for(cause);
    }
    fs::write(folder.path().join("w.safetensors"), b"\0\0\0\0\0\x01\0\0{}").unwrap();
    capped(folder.path(), "run sample:cat --weights w.safetensors:w -o out.npy")
        .refuses_for("damaged");
}

/// The driver here allows far more, so only this finds a shader that asks for too much.
#[test]
fn the_tuned_kernels_fit_the_least_device_that_webgpu_allows() {
    let least = |_: &_| wgpu::DeviceDescriptor::default();
    let gpu = Gpu::open_with(least, Checks::On).unwrap();
    for (class, channels, size) in
        [(Class::Discrete, 64, 3), (Class::Integrated, 128, 1), (Class::Discrete, 4, 11)]
    {
        let mut engine = Engine::new(gpu.clone(), RunMode::Benchmark { repeats: 1 });
        engine.target.class = class;
        let input = Tensor::random(Shape::new(1, channels, 6, 9), 1);
        let op = Layer { maps: 64, size: [size; 2], ..Layer::default() }.op(input.shape()).unwrap();
        let job = Job::new(Graph::single(op.clone(), Kernel::Auto, Precision::F32), input.clone());
        let got = engine.run(&job).unwrap().result().value.read(&gpu).unwrap();
        assert_matches_reference(&op, &input, &got, Precision::F32, &class.to_string());
    }
}
