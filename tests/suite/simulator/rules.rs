//! What is and is not a race, or a use of an undefined value, in the smallest shaders that show it.

use convscope::debug::simulator::{Consequence, Hazard};

use super::Scratch;

const WGSL_HEAD: &str = "
@group(0) @binding(0) var<storage> input: array<f32>;
@group(0) @binding(1) var<storage, read_write> output: array<f32>;
var<workgroup> tile: array<f32, 65>;
var<workgroup> grid: array<array<f32, 8>, 8>;
var<workgroup> count: atomic<u32>;
@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) lane: u32, @builtin(global_invocation_id) id: vec3u) {
    let own = id.x; let x = input[own];
";

const GLSL_HEAD: &str = "#version 450
#extension GL_KHR_shader_subgroup_shuffle_relative : enable
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Input { float source[]; };
layout(binding = 1) coherent buffer Output { float result[]; };
shared float tile[64];
void main() {
    uint lane = gl_LocalInvocationIndex, own = gl_GlobalInvocationID.x;
    float x = source[own];
";

/// Each body runs in two workgroups, and must have just the kinds of hazard that are beside it.
fn assert_verdicts(name: &str, head: &str, cases: &[(&str, &str)]) {
    for (expected, body) in cases {
        let (_, hazards) = Scratch::new(name, &format!("{head}{body}\n}}"), 2, 2).simulate();
        let kinds = hazards.iter().map(|hazard| match hazard {
            Hazard::Race { .. } => "race",
            Hazard::DivergentBarrier { .. } => "divergent",
            Hazard::Stray { .. } => "stray",
            Hazard::Undefined { effect: Consequence::Output, .. } => "output",
            Hazard::Undefined { effect: Consequence::Address, .. } => "address",
            Hazard::Undefined { effect: Consequence::Branch, .. } => "branch",
        });
        let mut kinds: Vec<_> = kinds.collect();
        kinds.dedup();
        assert_eq!(kinds.join(" "), *expected, "{body}\n{hazards:#?}");
    }
}

#[test]
fn only_barriers_order_accesses_and_none_orders_workgroups() {
    let cases = [
        (
            "",
            "output[own] = x; storageBarrier(); let y = output[own ^ 1u]; storageBarrier(); output[own] = y;",
        ),
        ("race", "output[own] = x; workgroupBarrier(); tile[lane] = output[own ^ 1u];"),
        ("race", "output[own] = x; storageBarrier(); tile[lane] = output[lane];"),
        ("race", "output[lane] = x;"),
        ("race", "if lane == 0u { output[0] = 1.0; output[0] += x; }"),
        (
            "race",
            "tile[lane] = x; workgroupBarrier(); let y = tile[0]; if lane == 0u { tile[0] = y + 1.0; }",
        ),
        ("race", "let y = tile[0]; if lane == 63u { tile[0] = x; } output[own] = y;"),
        (
            "",
            "if lane == 0u { tile[0] = x; } output[own] = workgroupUniformLoad(&tile[0]); tile[lane] = 1.0;",
        ),
        ("divergent", "if lane < 32u { workgroupBarrier(); } else { workgroupBarrier(); }"),
        ("divergent", "for (var i = lane; i < 100u; i += 64u) { workgroupBarrier(); }"),
        (
            "",
            "if lane < 32u { tile[lane] = x; } for (var i = 0u; i < own / 64u; i++) { workgroupBarrier(); }",
        ),
    ];
    assert_verdicts("k.wgsl", WGSL_HEAD, &cases);
    let cases = [
        ("", "result[own] = x; memoryBarrierBuffer(); barrier(); tile[lane] = result[own ^ 1];"),
        (
            "race",
            "memoryBarrierBuffer(); result[own] = x; barrier(); tile[lane] = result[own ^ 1];",
        ),
        (
            "race",
            "result[own] = x; if (lane == 0) memoryBarrierBuffer(); barrier(); tile[lane] = result[own ^ 1];",
        ),
        ("race", "result[own] = x; barrier(); tile[lane] = result[own ^ 1];"),
        ("", "tile[lane] = x; subgroupBarrier(); result[own] = tile[lane ^ 1];"),
        (
            "",
            "tile[lane] = x; if (gl_SubgroupID == 0) { subgroupBarrier(); result[own] = tile[lane ^ 1]; }",
        ),
    ];
    assert_verdicts("k.comp", GLSL_HEAD, &cases);
}

#[test]
fn writes_that_cannot_change_a_result_are_no_race() {
    let cases = [
        ("", "output[min(own, 9u)] = input[min(own, 9u)];"),
        ("", "tile[0] = input[0]; output[own] = tile[0];"),
        ("race", "tile[0] = x; output[own] = tile[0];"),
        ("race", "tile[0] = 1.0; tile[0] += 1.0; workgroupBarrier(); output[own] = tile[0];"),
        (
            "",
            "tile[select(64u, lane, lane < 9u)] = x; workgroupBarrier(); output[own] = tile[lane];",
        ),
        (
            "race",
            "tile[select(64u, lane, lane < 9u)] = x; workgroupBarrier(); output[own] = tile[64];",
        ),
    ];
    assert_verdicts("k.wgsl", WGSL_HEAD, &cases);
}

#[test]
fn atomics_do_not_race_with_each_other_but_reading_their_sum_early_does() {
    let swap = "loop { let old = atomicLoad(&count); if atomicCompareExchangeWeak(&count, old, old + 1u).exchanged { break; } }";
    let cases = [
        ("", "atomicAdd(&count, 1u); workgroupBarrier(); output[own] = f32(atomicLoad(&count));"),
        ("race", "atomicAdd(&count, 1u); output[own] = f32(atomicLoad(&count));"),
        ("race", "if lane == 0u { atomicStore(&count, 0u); } atomicAdd(&count, 1u);"),
        ("", swap),
    ];
    assert_verdicts("k.wgsl", WGSL_HEAD, &cases);
}

#[test]
fn each_subscript_must_be_in_its_own_range() {
    let cases = [
        ("stray", "if lane == 0u { grid[0][lane + 8u] = x; }"),
        ("stray", "var list: array<f32, 4>; list[lane] = x;"),
        ("output stray", "output[own] = vec4f(x)[lane];"),
        ("address stray", "tile[lane] = input[u32(input[own + 64u] > 0.0)];"),
    ];
    assert_verdicts("k.wgsl", WGSL_HEAD, &cases);
}

#[test]
fn an_undefined_value_counts_only_where_it_has_an_effect() {
    assert_verdicts("k.wgsl", WGSL_HEAD, &[("", "var y: f32; output[own] = tile[lane] + y;")]);
    let cases = [
        ("output", "result[own] = x + 0.0 * tile[lane];"),
        ("branch", "if (tile[lane] > 0.0) { result[own] = x; }"),
        ("address", "result[own] = source[uint(tile[lane]) % 2];"),
        ("", "result[own] = mix(tile[lane], x, lane < 64);"),
        ("", "result[own] = uintBitsToFloat(floatBitsToUint(tile[lane]) & (lane / 64));"),
        ("", "result[own] = tile[lane]; result[own] = x;"),
        ("", "vec2 pair; pair.x = x; result[own] = (pair * 2.0).x;"),
        ("output", "float y; if (lane > 0) y = x; result[own] = y;"),
        ("output", "float y; tile[lane] = y; barrier(); result[own] = tile[lane ^ 1];"),
        (
            "output",
            "if (gl_WorkGroupID.x == 0) tile[lane] = x; barrier(); result[own] = tile[lane];",
        ),
        ("output", "result[own] = subgroupShuffleUp(x, 1);"),
        ("", "result[own] = mix(subgroupShuffleUp(x, 1), x, gl_SubgroupInvocationID == 0);"),
    ];
    assert_verdicts("k.comp", GLSL_HEAD, &cases);
}

#[test]
fn arithmetic_that_vulkan_leaves_undefined_is_defined_in_wgsl() {
    let cases = [
        ("address", "result[own] = source[(int(lane) - 1) % 64];"),
        ("", "result[own] = source[(int(lane) + 63) % 64];"),
        ("", "int at = (int(lane) - 1) % 64; result[own] = lane > 0 ? source[at] : x;"),
        ("output", "result[own] = float(own / lane);"),
        ("branch", "if ((1u << lane) != 0u) { result[own] = x; }"),
    ];
    assert_verdicts("k.comp", GLSL_HEAD, &cases);
    let body = "output[own] = f32((i32(lane) - 1) % 64) + f32(own / lane) + f32(1u << lane);";
    assert_verdicts("k.wgsl", WGSL_HEAD, &[("", body)]);
}
