use convscope::compute::engine::{Engine, Job, RunMode};
use convscope::compute::graph::Graph;
use convscope::compute::kernel::{Class, Form, Kernel, Target};
use convscope::math::conv::{AxisWindow, Conv, Geometry, PadMode};
use convscope::math::op::Op;
use convscope::math::tensor::{Precision, Shape, Tensor};
use fastrand::Rng;

use super::Kernels;
use crate::fixture::{Grouping, assert_matches_reference, gpu, random_conv};

#[test]
fn a_copy_of_each_classic_kernel_works_and_replaces_nothing() {
    let (kernels, mut rng) = (Kernels::new(), Rng::with_seed(5));
    let mut engine = Engine::new(gpu(), RunMode::Once);
    for (classic, precision) in
        Kernel::classics().zip([Precision::F32, Precision::F16].into_iter().cycle())
    {
        let path = kernels.path(format!("my {classic}.toml"));
        let copy = Kernel::read(&classic.write_copy(&path, precision).unwrap()).unwrap();
        assert_eq!(copy.to_string(), format!("my {classic}"));
        let grouping =
            if classic.to_string() == "depthwise" { Grouping::Depthwise } else { Grouping::Dense };
        for _ in 0..3 {
            let op = Op::Conv(random_conv(&mut rng, grouping, false));
            let input = Tensor::random(op.input(), 1);
            let job = Job::new(Graph::single(op.clone(), copy.clone(), precision), input.clone());
            let got = engine.run(&job).unwrap().result().value.read(&gpu()).unwrap();
            assert_matches_reference(&op, &input, &got, precision, &copy.to_string());
        }
        assert!(
            classic.write_copy(&path, precision).unwrap_err().to_string().contains("it exists")
        );
    }
}

#[test]
fn a_new_kernel_passes_its_check() {
    let kernels = Kernels::new();
    kernels.run("new-kernel im2col-rows -o mine.toml").succeeds();
    kernels.passes("mine.toml", 10);
    kernels.run("new-kernel auto -o other.toml").refuses_for("cannot be copied");
}

#[test]
fn each_mistake_in_a_description_is_named() {
    let mistakes = [
        ("takes =", "take =", "unknown field `take`"),
        ("\"relu\"]", "\"selu\"]", "the activation 'selu' is none of"),
        ("\"direct.wgsl\"", "\"lost.wgsl\"", "lost.wgsl"),
        ("\"N * O\"", "\"N * * O\"", "the formula 'N * * O' fails"),
        ("\"N * O\"", "\"N * MAPS\"", "'MAPS' is none of A, B, C"),
        ("\"N * O\"", "\"N * O + 0.5\"", "is not a count"),
        ("[8, 8, 1]", "[8, 4, 1]", "its workgroup is [8, 8, 1]"),
        ("[8, 8, 1]", "[8, 0, 1]", "each side of `workgroup`"),
        ("2 = \"bias\"", "", "binding 2 is used, but is not in `bindings`"),
        ("2 = \"bias\"", "2 = \"bais\"", "'bais' is none of"),
        ("bias = { layout = \"o\" }", "", "a pass binds the bias"),
        (
            "0 = \"input\"\n1 = \"weights\"\n2 = \"bias\"\n3 = \"output\"",
            "0 = \"output\"\n1 = \"weights\"\n2 = \"bias\"\n3 = \"input\"",
            "binding 3 is written to, so it cannot be the input",
        ),
        ("layout = \"o\"", "layout = \"o\", image_width = 1", "binding 2 is a buffer"),
        ("groups = \"G\"", "", "binding 4 needs a formula for groups"),
        ("groups = \"G\"", "groups = 1\nbatch = 1", "binding 4 has no member batch"),
        ("groups = \"G\"", "groups = 1.5", "binding 4.groups is an integer, and cannot be 1.5"),
        ("[\"PL\", \"PT\"]", "\"PL\"", "binding 4.pad takes 2 values"),
        ("{ RELU =", "{ GELU =", "'GELU' not found"),
        ("constants =", "defines =", "are for GLSL"),
    ];
    for (old, new, cause) in mistakes {
        Kernels::with("direct.toml", old, new)
            .run("check direct.toml --cases 2")
            .refuses_for(cause);
    }
    let kernels = Kernels::new();
    kernels.write("alone.wgsl", "");
    kernels.run("check alone.wgsl").refuses_for("a shader needs a description");
}

#[test]
fn files_saved_on_windows_work_alike() {
    let kernels = Kernels::new();
    for name in ["direct.toml", "direct.wgsl", "separate.comp"] {
        kernels.write(name, format!("\u{feff}{}", kernels.read(name).replace('\n', "\r\n")));
    }
    let wide = format!("\u{feff}{}", kernels.read("separate.toml"));
    kernels
        .write("separate.toml", wide.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    kernels.passes("direct.toml", 2);
    kernels.passes("separate.toml", 1);
}

#[test]
fn the_descriptions_of_other_engines_shaders_are_valid() {
    let engines =
        std::fs::read_dir("examples/kernels/engines").unwrap().map(|entry| entry.unwrap().path());
    for path in engines.filter(|path| path.extension().unwrap() == "toml") {
        let error = Kernel::read(&path).unwrap_err().to_string();
        let is_missing = [".comp: ", "_float.glsl: ", "tfjs_conv.wgsl: "]
            .iter()
            .any(|name| error.contains(name));
        assert!(is_missing, "only the shader is missing: {error}");
    }
}

#[test]
fn a_sum_that_a_cpu_driver_would_cut_short_is_refused() {
    let kernel = Kernel::read("examples/kernels/direct.toml".as_ref()).unwrap();
    let plan = |channels, class| {
        let (shape, window) = (Shape::new(1, channels, 3, 3), AxisWindow::plain(3));
        let geometry = Geometry::new(shape, window, window, PadMode::Zeros).unwrap();
        let op = Op::Conv(Conv::new(geometry, Tensor::random(shape, 1), 1).unwrap());
        kernel.program(
            &op,
            Precision::F32,
            &Target { class, ..gpu().target.clone() },
            Form::General,
        )
    };
    assert!(plan(2048, Class::Software).is_ok() && plan(4000, Class::Discrete).is_ok());
    assert!(plan(4000, Class::Software).unwrap_err().to_string().contains("36000 terms"));
}
