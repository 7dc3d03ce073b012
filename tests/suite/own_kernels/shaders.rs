//! What shaders written for Vulkan engines use, and naga does not take as it is.

use std::process::Command;

use super::Kernels;

const COPY: &str = r#"
requires = ["KH * KW * SH * SW == 1", "PT + PL + PB + PR == 0"]
precisions = ["f32", "f16"]

[operands]
input = { layout = "nchw", always_f32 = true }
patches = { layout = "nchw" }

[[passes]]
shader = "copy.comp"
prelude = "macros.glsl"
include = ["library"]
defines = { RESULT = "{'float16_t' if f16 else 'float'}", HALVES = "{f16}" }
constants = { 0 = 16, COUNT = "N * C * H * W", IS_ON = true }
bindings = { "2:5" = "input", 7 = "patches" }
workgroup = [16, 1, 1]
invocations = ["N * C * H * W", 1, 1]
"#;

const COPY_SHADER: &str = r#"// A comment may come first.
#version 450
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_spirv_intrinsics : enable
#extension GL_EXT_control_flow_attributes : require
#if HALVES
spirv_execution_mode(capabilities = [4467], 4462, 16);
#endif
#include "mirror.glsl"
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const float COUNT = 0;
layout(constant_id = 2) const bool IS_ON = false;
layout(set = 2, binding = 5) readonly buffer In { float source[]; };
layout(binding = 7) writeonly buffer Out { RESULT result[]; };
shared float staged[gl_WorkGroupSize.x * 2];

void main() {
    int i = int(gl_GlobalInvocationID.x), count = int(COUNT);
    ivec2 wrapped = ivec2(i, 20000001) % ivec2(count, 2);
    [[unroll]] for (int k = 0; k < 2; k++) {
        staged[mirror(i % 16) + 16 * k] = LOAD(source, wrapped.x) * wrapped.y;
    }
    barrier();
    if (IS_ON && i < count) result[i] = RESULT(staged[mirror(i % 16) + 16]);
}
"#;

fn copier() -> Kernels {
    let kernels = Kernels::new();
    std::fs::create_dir(kernels.path("library")).unwrap();
    kernels.write("library/mirror.glsl", "int mirror(int i) { return 15 - i; }\n");
    kernels.write("macros.glsl", "#define LOAD(array, i) array[i]\n");
    kernels.write("copy.toml", COPY);
    kernels.write("copy.comp", COPY_SHADER);
    kernels
}

#[test]
fn macros_includes_constants_barriers_and_halves_run_unedited() {
    copier().passes("copy.toml", 8);
}

#[test]
fn compile_errors_give_their_own_file_and_line() {
    for (name, old, kernel) in [
        ("copy.comp", "barrier", "copy"),
        ("library/mirror.glsl", "15", "copy"),
        ("direct.wgsl", "bias[map]", "direct"),
    ] {
        let kernels = copier();
        kernels.edit(name, old, "oops");
        let place = kernels.place(name, "oops").replace("library/", "");
        kernels.run(&format!("check {kernel}.toml --cases 2")).refuses_for(&place);
    }
}

#[test]
fn a_sampler_reads_zero_outside_its_image() {
    let fetch = "texelFetch(source, at + ivec2(0, quad * input_size.y), 0)";
    let kernels = Kernels::with(
        "separate.comp",
        fetch,
        "texture(source, (vec2(at) + 0.5) / vec2(input_size))",
    );
    kernels.edit(
        "separate.comp",
        "if (all(greaterThanEqual(at, ivec2(0))) && all(lessThan(at, input_size)))",
        "",
    );
    kernels.edit("separate.toml", "\"N == 1\"", "\"N == 1\", \"C <= 4\", \"PT > 0\"");
    assert_eq!(kernels.failure("separate.toml --cases 3")["fault"], "pad-mode");
    kernels.edit("separate.toml", "workgroup =", "sampler = \"zeros\"\nworkgroup =");
    kernels.passes("separate.toml", 3);
}

#[test]
fn spir_v_runs_and_a_broken_file_is_refused() {
    let kernels = Kernels::with("separate.toml", "separate.comp", "separate.spv");
    kernels.edit("separate.toml", "defines =", "# ");
    kernels.edit("separate.toml", ", \"relu6\"]", "]");
    let mut compile = Command::new("glslangValidator");
    compile.args(["-V", "separate.comp", "-o", "separate.spv"]).current_dir(kernels.path(""));
    assert!(compile.output().unwrap().status.success());
    kernels.passes("separate.toml", 3);

    let bytes = std::fs::read(kernels.path("separate.spv")).unwrap();
    kernels.write("separate.spv", &bytes[..bytes.len() / 2 + 1]);
    kernels.run("check separate.toml").refuses_for("cut short");
}

#[test]
fn what_cannot_run_is_named_with_the_change_to_make() {
    let kernels = Kernels::with("separate.comp", "image2D", "image2DArray");
    kernels.edit("separate.comp", "pixel + ivec2(0, quad * output_size.y)", "ivec3(pixel, quad)");
    kernels.run("check separate.toml").refuses_for("`image_array = true`");

    let kernels = Kernels::with("separate.toml", "\"o/4, o%4\"", "\"o\"");
    kernels.edit("separate.toml", "N == 1", "C == 3");
    kernels.run("check separate.toml").refuses_for("needs 16 bytes or more, and the bias has 12");

    let mut check = crate::fixture::program();
    let output = check
        .args(["check", "examples/kernels/separate.toml"])
        .env("PATH", kernels.path(""))
        .output()
        .unwrap();
    assert!(String::from_utf8(output.stderr).unwrap().contains("apt install glslang-tools"));
}
