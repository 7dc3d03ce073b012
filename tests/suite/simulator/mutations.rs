//! Our tiled kernels, each with one barrier removed, one bound moved or one store dropped.

use std::collections::BTreeSet;
use std::sync::Arc;

use convscope::compute::engine::SpotCheck;
use convscope::compute::kernel::{Class, Form, Kernel, Program, Target};
use convscope::compute::shader::{Code, Need, SHADERS, Shader, UserShader};
use convscope::debug::simulator::Simulation;
use convscope::math::conv::{AxisWindow, Conv, Geometry, PadMode};
use convscope::math::op::Op;
use convscope::math::reference;
use convscope::math::tensor::{Precision, Shape, Tensor};
use regex_lite::Regex;

use super::our_kernels::with_matrices;
use crate::fixture::gpu;
use crate::own_kernels::Kernels;

/// What to look for, and what to put in its place.
const MUTATIONS: [(&str, &str); 5] = [
    (r"\w+Barrier\(\);", ""),
    (" < ", " <= "),
    (" <= ", " < "),
    (r" - 1u([;)])", "$1"),
    (r"(?m)^ *\w+\[[^=\n]*\] =\s[^;]*;", ""),
];

/// Each mutant of `text`, after what its line becomes, or the line that follows one that is gone.
fn mutants(text: &str) -> Vec<(String, String)> {
    // These have no part in tiling.
    let shared = ["precision", "layer", "activation"].map(|name| {
        SHADERS.get_file(format!("include/{name}.wgsl")).unwrap().contents_utf8().unwrap()
    });
    let mut mutants = Vec::new();
    for (pattern, replacement) in MUTATIONS {
        let pattern = Regex::new(pattern).unwrap();
        for found in pattern.find_iter(text) {
            let (head, tail) = text.split_at(found.start());
            let start = head.rfind('\n').map_or(0, |end| end + 1);
            let mutant = head.to_owned() + &pattern.replace(tail, replacement);
            let line = |text: &str| text[start..].trim().lines().next().unwrap().to_owned();
            let change = match replacement {
                "" => format!("no {} before {}", line(text), line(&mutant)),
                _ => line(&mutant),
            };
            if !head[start..].contains("//") && !shared.iter().any(|it| it.contains(&line(text))) {
                mutants.push((change, mutant));
            }
        }
    }
    mutants
}

/// With `text` as the shader of its first pass.
fn with_shader(mut program: Program, text: &str, precision: Precision) -> Program {
    let (kernels, pass) = (Kernels::new(), &mut program.passes[0]);
    kernels.write("mutant.wgsl", text);
    let size = pass.shader.compile().unwrap().module.entry_points[0].workgroup_size;
    let shader = UserShader {
        code: Arc::new(Code::read(&kernels.path("mutant.wgsl"), None, Vec::new()).unwrap()),
        entry: None,
        defines: Vec::new(),
        constants: Vec::new(),
        workgroup: size.map(|side| side as usize),
        forces_workgroup: false,
        precision,
    };
    let binding = |need: &Need| match need {
        Need::Bound { at, .. } => pass.bindings[at.binding as usize].clone(),
        _ => unreachable!("our shaders have only bindings"),
    };
    pass.bindings = shader.translate().unwrap().needs.iter().map(binding).collect();
    pass.shader = Shader::User(Arc::new(shader));
    program
}

/// Of 3×3 filters over two images. Between them they have full and partial tiles on every axis, and
/// the input starts in each row of a tile.
fn layers() -> [Op; 6] {
    let sizes =
        [(10, 3, 1, 10), (8, 2, 2, 8), (4, 1, 3, 15), (4, 3, 0, 8), (4, 1, 4, 8), (4, 1, 5, 8)];
    sizes.map(|(channels, height, pad, maps)| {
        let rows = AxisWindow { pad: [pad, 2], ..AxisWindow::plain(3) };
        let columns = AxisWindow { pad: [1, 1], ..AxisWindow::plain(3) };
        let input = Shape::new(2, channels, height, 7);
        let geometry = Geometry::new(input, rows, columns, PadMode::Zeros).unwrap();
        let weights = Tensor::random(Shape::new(maps, channels, 3, 3), 1);
        let bias = Tensor::random(Shape::new(maps, 1, 1, 1), 2).into_values();
        Op::Conv(Conv::new(geometry, weights, 1).unwrap().with_bias(bias).unwrap())
    })
}

/// Each mutant is caught on some layer, but for those whose change holds a text in `harmless`.
fn assert_caught(kernel: &Kernel, target: &Target, precision: Precision, harmless: &[&str]) {
    let (mut caught, mut passed) = (BTreeSet::new(), BTreeSet::new());
    for op in layers() {
        let input = Tensor::random(op.input(), 3);
        let exact = |at| (at, reference::op_at(&op, at, |i| input[i]));
        let exact: Vec<_> = op.output().indices().map(exact).collect();
        let program = kernel.program(&op, precision, target, Form::Specialised).unwrap().unwrap();
        let passes = |text: &str| {
            let program = with_shader(program.clone(), text, precision);
            let simulation =
                Simulation::of_program(kernel, program, &op, precision, target).unwrap();
            let mut simulation = simulation.with_input(&input);
            let is_clean = simulation.inspect().is_ok_and(|found| found.hazards.is_empty());
            let result = simulation.result();
            let samples = exact.iter().map(|&(at, exact)| (at, result[at], exact));
            is_clean && SpotCheck::judge(precision, samples).passed
        };
        let text = program.passes[0].shader.wgsl().unwrap();
        assert!(passes(&text));
        for (change, mutant) in mutants(&text) {
            if !caught.contains(&change) {
                if passes(&mutant) { &mut passed } else { &mut caught }.insert(change);
            }
        }
    }
    let survivors: Vec<_> = passed.difference(&caught).collect();
    println!("{kernel}: {} caught, and these not: {survivors:#?}", caught.len());
    let is_explained = |change: &&String| harmless.iter().any(|it| change.contains(it));
    assert!(caught.len() > 10 && survivors.iter().all(is_explained));
}

#[test]
fn mutants_of_the_classic_tiled_kernel_are_caught() {
    // One more turn has no terms.
    let harmless = ["base <= end"];
    assert_caught(
        &"implicit-gemm-local".parse().unwrap(),
        &gpu().target,
        Precision::F32,
        &harmless,
    );
}

#[test]
fn mutants_of_the_tuned_kernel_are_caught() {
    let method = "2,2,16,2,2,1,0".parse().ok();
    let target = Target { class: Class::Discrete, method, matrices: None, ..gpu().target.clone() };
    let harmless = [
        // One more stage has no slices, and one more round stages the last weight again.
        "stage <= end",
        "round <= ",
        // The first row of a strip is always in the output.
        "oy + 0u * SPACING <= ",
        // The quad has been held to the last one already.
        "min(4u * quad / outputs, layer.groups)",
    ];
    assert_caught(&Kernel::Auto, &target, Precision::F32, &harmless);
}

#[test]
fn mutants_of_the_kernel_for_matrix_units_are_caught() {
    let harmless = [
        // Nothing has used that memory yet.
        "no subgroupBarrier(); before coopStoreT(sums0_0",
        // This block has one team, whose number is 0.
        "team <= 1u",
        // With one part, the end is held to the depth.
        "let share = ",
    ];
    assert_caught(
        &Kernel::Auto,
        &with_matrices(8, 8, "2,8,1,2,1,1,1,1"),
        Precision::F16,
        &harmless,
    );
}
