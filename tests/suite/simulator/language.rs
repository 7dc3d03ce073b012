//! Each kind of expression and statement gives what the GPU gives.

use convscope::compute::kernel::Form;
use convscope::debug::simulator::{Hazard, UndefinedCause};
use convscope::math::tensor::Precision;

use super::{LANES, Scratch};
use crate::fixture::gpu;

const WGSL_HEAD: &str = "
@group(0) @binding(0) var<storage> input: array<f32>;
@group(0) @binding(1) var<storage, read_write> output: array<f32>;
struct Pair { first: vec3f, rest: array<i32, 3> }
const TABLE = array(3.0, 1.0, 4.0, 1.0, 5.0);
var<private> calls = 7;
var<workgroup> flags: array<bool, 64>;
var<workgroup> total: atomic<i32>;
var<workgroup> pairs: array<Pair, 64>;
fn bump(by: ptr<function, i32>) -> i32 { *by += 1; calls++; if *by > 0 { return calls; } return -calls; }
fn flow(i: i32) -> f32 {
    var sum = 0;
    for (var k = 0; k < 9; k++) {
        if k == (i & 7) { continue; }
        switch (k + i) & 3 { case 0, 2: { if k > 5 { break; } sum += k; } case 1: { continue; } default: { sum -= 2; } }
        if sum > 9 { return f32(100 + k); }
        loop { sum++; continuing { break if (sum & 1) == 0; } }
    }
    return f32(sum);
}
fn fold(bits: u32) -> f32 { return f32((bits ^ (bits >> 16u)) & 0xffffu); }
fn mixed(v: vec4f) -> f32 { return dot(v, vec4f(1.0, 2.0, 3.0, 5.0)); }
@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) lane: u32) {
    let a = input[lane]; let b = input[lane + 64u]; let c = input[lane + 128u];
    let i = i32(a * 1000.0); let j = i32(b * 9.0); let u = bitcast<u32>(c); let s = lane % 32u;
    let v = vec4f(a, b, c, a * b); let m = mat3x3f(v.xyz + vec3f(3, 0, 0), v.yzw + vec3f(0, 3, 0), v.zwx + vec3f(0, 0, 3));
    var counter = j; var list = array(a, b, c); list[lane % 3u] += 1.0;
    pairs[lane] = Pair(v.xyz, array(i, j, 3));
    flags[lane] = a > 0.0;
    atomicAdd(&total, i);
    workgroupBarrier();
";

const WGSL: &str = "a + b * c - a / (2.0 + b); (a * 9.0) % 2.5; f32(i / j); f32(abs(i) % (abs(j) + 1)); fold(u / s); fold(u % s)
fold(u << s); fold(u >> s); f32(i >> (s % 8u)); fold(~u & 0xff00ff00u | s ^ 5u); f32(-i); f32(u32(abs(a) * 99.0))
f32(a < b || (b >= c && !(i == j))); f32(any(v > vec4f(0.5))) + f32(all(v < vec4f(0.5))); mixed(select(v, -v.wzyx, v > v.yzwx))
mixed(clamp(v, vec4f(-0.2), vec4f(0.3))); f32(clamp(i, -5, 70) + min(i, j) + max(i, j) + sign(j)); saturate(a) + sign(b) + step(a, b)
sin(a) + cos(b) + tan(c); sinh(a) + cosh(b) + tanh(c); asin(a) + acos(b) + atan(c); atan2(a, b); asinh(a) + acosh(b + 2.0) + atanh(c * 0.9)
radians(a) + degrees(b); ceil(a * 9.0) + floor(b * 9.0) + round(f32(j) + 0.5) + trunc(c * 9.0); fract(a * 9.0)
modf(a * 9.0).fract + modf(b * 9.0).whole; frexp(a).fract + f32(frexp(a).exp); ldexp(a, j); exp(a) + exp2(b) + log(c + 2.0) + log2(c + 3.0)
pow(a + 1.5, b); sqrt(a + 1.0) + inverseSqrt(b + 2.0); fma(a, b, c) + mix(a, b, c); smoothstep(-0.5, 0.5, a)
length(v) + distance(v, v.yzwx) + normalize(v).y; cross(v.xyz, v.wzy).x; mixed(reflect(v, v.wzyx) + faceForward(v, v.yzwx, v.zwxy))
mixed(refract(normalize(v), normalize(v.wzyx), 1.1)); (m * v.xyz).y + (v.xyz * m).z + (m * m)[1][2]; transpose(m)[0].y + determinant(m) + (m + m * 2.0)[2].x
m[lane % 3u][s % 3u] + v[lane % 4u] + TABLE[lane % 5u] + list[0] + list[s % 3u]; f32(arrayLength(&input))
f32(countOneBits(u) + countLeadingZeros(u >> s) + countTrailingZeros(u << s)); fold(reverseBits(u)); f32(firstLeadingBit(j) + firstTrailingBit(j)); fold(firstLeadingBit(s))
fold(extractBits(u, s, lane % 9u)); f32(extractBits(i, s % 8u, lane % 9u)); fold(insertBits(u, lane, s, 5u))
fold(pack4x8snorm(v)); fold(pack4x8unorm(v)); fold(pack2x16snorm(v.xy)); fold(pack2x16unorm(v.xy)); fold(pack2x16float(vec2f(vec2i(i | 1, j | 1))))
fold(pack4xI8(vec4i(i, j, 1, -2)) ^ pack4xI8Clamp(vec4i(j, i, 1, -2)) ^ pack4xU8Clamp(vec4u(u, s, 1u, 2u)))
mixed(unpack4x8snorm(u) + unpack4x8unorm(u)); unpack2x16snorm(u).x + unpack2x16unorm(u).y + unpack2x16float(u).y
mixed(vec4f(unpack4xI8(u)) + vec4f(unpack4xU8(u))); f32(dot4I8Packed(u, ~u)) + f32(dot4U8Packed(u, ~u)); f32(dot(vec2i(i, j), vec2i(j, 3)))
f32(flags[63u - lane]); flow(i); f32(bump(&counter) + bump(&counter) + counter); f32(atomicLoad(&total)); pairs[63u - lane].first.z + f32(pairs[s].rest[lane % 3u])";

const HALVES: &str = "f32(f16(i)) + f32(f16(j) * 1000.0h + 0.25h); f32(i32(vec2h(vec2i(i, j)).y))";

const WIDE: &str = "fold(u32((u64(u) * u64(u + s)) >> 29u)); f32((i64(i) * 5000000000li) / i64(j | 1) % 1000li); f32(i64(i) << s < i64(j))
f32(max(vec2<i64>(vec2i(i, j)).yx, vec2(-3li)).x); f32(select(u64(s), 1lu << 40u, a > 0.0)); f32(-i64(a * 99.0))";

const SUBGROUPS: &str = "subgroupAdd(a) + subgroupMul(1.0 + b / 9.0); subgroupMin(a) + f32(subgroupMax(i)); subgroupExclusiveAdd(a) + subgroupInclusiveAdd(b)
fold(subgroupAnd(u) ^ subgroupOr(s) ^ subgroupXor(u)); f32(subgroupAll(a > -0.9)) + f32(subgroupAny(a > 0.9)); fold(subgroupBallot(a > 0.0).x)
subgroupBroadcastFirst(a) + subgroupBroadcast(b, 2u) + subgroupShuffle(c, lane & 3u); mixed(subgroupShuffleXor(v, 1u))
select(subgroupShuffleDown(a, 1u), subgroupShuffleUp(b, 1u), (lane & 1u) == 1u); quadSwapX(a) + quadSwapDiagonal(b) + quadBroadcast(c, 1u)";

const GLSL_HEAD: &str = "#version 450
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Input { float source[]; };
layout(binding = 1) buffer Output { float result[]; };
shared uint highest;
shared bool flags[64];
struct Marks { bool low, high; float value; bvec3 signs; };
shared Marks marks[64];
void halve(float x, out float a, inout float b) { a = x / 2.0; b += a; }
float flow(int i) {
    float sum = 0.0;
    switch (i & 3) { case 0: sum += 1.0; case 1: sum += 2.0; break; default: sum += 4.0; case 3: sum += 8.0; }
    do { sum += 0.5; if (sum > 9.0) break; } while (i++ % 4 != 0);
    return sum;
}
void main() {
    uint lane = gl_LocalInvocationIndex;
    float a = source[lane], b = source[lane + 64], c;
    int i = int(a * 1000.0);
    mat3 m = mat3(3.0) + outerProduct(vec3(a, b, 1.0), vec3(b, 0.5, a));
    halve(a, c, b);
    if (lane == 0) highest = 0;
    flags[lane] = a > 0.0;
    marks[lane] = Marks(a < -0.5, a > 0.5, b, lessThan(vec3(a, b, c), vec3(0.0)));
    bool own[4] = bool[](a > 0.0, b > 0.0, c < 0.0, false);
    own[lane % 4] = i % 2 == 0;
    barrier();
    atomicMax(highest, uint(abs(i)));
    barrier();
";

const GLSL: &str = "b + c; flow(abs(i)); float(i % 7); mod(a * 9.0, 2.0); inverse(m)[1][2] + inverse(m)[2][0]; float(highest)
float(flags[63 - lane]); mix(a, b, i > 0) + (i < 0 && b > 0.0 ? a : c); float(isnan(a)) + float(findMSB(i)); float(gl_NumWorkGroups.x)
float(marks[63 - lane].low) + 2.0 * float(marks[63 - lane].high) + marks[63 - lane].value; float(marks[lane ^ 1].signs[lane % 3]); float(own[lane / 16])";

/// `expressions` are parted by semicolons and new lines. Each fills a row of `output`.
fn assert_agreement(name: &str, head: &str, output: &str, expressions: &str) {
    let expressions: Vec<_> = expressions.split([';', '\n']).collect();
    let stores = expressions
        .iter()
        .enumerate()
        .map(|(row, it)| format!("{output}[{row}u * 64u + lane] = {it};\n"));
    let shader = format!("{head}{}}}", stores.collect::<String>());
    let scratch = Scratch::new(name, &shader, expressions.len().max(3), 1);
    let ((simulated, hazards), real) = (scratch.simulate(), scratch.run_on_gpu());
    // Some expressions go past what Vulkan defines on purpose: wgpu gives them WGSL's meaning.
    let is_meant =
        |it: &Hazard| matches!(it, Hazard::Undefined { cause: UndefinedCause::Arithmetic, .. });
    assert!(hazards.iter().all(is_meant), "{hazards:#?}");
    let rows = simulated.values().chunks(LANES).zip(real.values().chunks(LANES));
    let mut differences = Vec::new();
    for (expression, (simulated, real)) in expressions.iter().zip(rows) {
        // Drivers promise little of trigonometry.
        let is_rough = expression.contains("sin") || expression.contains("atan");
        let share = if is_rough { 2e-3 } else { 1e-5 };
        let is_near = |(a, b): &(&f32, &f32)| (*a - *b).abs() <= share * b.abs().max(1.0);
        let first = simulated.iter().zip(real).find(|pair| !is_near(pair));
        differences.extend(first.map(|(a, b)| format!("{expression} is {a}, and on the GPU {b}")));
    }
    assert!(differences.is_empty(), "{differences:#?}");
}

#[test]
fn wgsl_gives_what_the_gpu_gives() {
    let features = gpu().device.features();
    let optional = [
        (wgpu::Features::SHADER_F16, HALVES),
        (wgpu::Features::SHADER_INT64, WIDE),
        (wgpu::Features::SUBGROUP, SUBGROUPS),
    ];
    let offered = optional.into_iter().filter(|(feature, _)| features.contains(*feature));
    let expressions: Vec<_> = [WGSL].into_iter().chain(offered.map(|(_, more)| more)).collect();
    let enable = if gpu().target.f16 { "enable f16;" } else { "" };
    assert_agreement(
        "all.wgsl",
        &format!("{enable}{WGSL_HEAD}"),
        "output",
        &expressions.join("\n"),
    );
}

#[test]
fn wide_and_float_atomics_give_what_the_gpu_gives() {
    let head = |globals: &str, body: &str| {
        let start = WGSL_HEAD.replace("@compute", &format!("{globals} @compute"));
        format!("{start}{body} workgroupBarrier();")
    };
    let features = gpu().device.features();
    let wide = head(
        "var<workgroup> sum: atomic<u64>; var<workgroup> least: atomic<i64>; var<workgroup> slots: array<atomic<u64>, 64>;",
        "atomicAdd(&sum, u64(u) << 3u); atomicMin(&least, i64(i) << 31u); atomicExchange(&slots[lane], u64(s) << 32u);
        let swap = atomicCompareExchangeWeak(&slots[lane], 3lu << 32u, u64(u) + 9lu);",
    );
    let expressions = "fold(u32(atomicLoad(&sum))); f32(atomicLoad(&sum) >> 32u)
        f32(swap.exchanged) + f32(swap.old_value >> 32u); fold(u32(atomicLoad(&slots[63u - lane]) >> 20u))";
    if features.contains(wgpu::Features::SHADER_INT64_ATOMIC_ALL_OPS) {
        assert_agreement("wide.wgsl", &wide, "output", expressions);
    }
    // Not against the GPU: an H100 gives a minimum here that is below every value.
    let least = format!("{wide} output[lane] = f32(atomicLoad(&least) >> 31u); }}");
    let scratch = Scratch::new("least.wgsl", &least, 3, 1);
    let right = scratch.input.values()[..LANES].iter().map(|it| (1000.0 * it) as i32).min();
    assert_eq!(scratch.simulate().0.values()[..LANES], [right.unwrap() as f32; LANES]);
    let float = "@group(0) @binding(0) var<storage> input: array<f32>;
        @group(0) @binding(1) var<storage, read_write> output: array<atomic<f32>>;
        @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) lane: u32) {
            atomicStore(&output[lane], 0.5); storageBarrier(); atomicAdd(&output[lane / 2u], round(8.0 * input[lane]));
        }";
    let scratch = Scratch::new("float.wgsl", float, 1, 1);
    let (simulated, hazards) = scratch.simulate();
    let pair = |at: usize| scratch.input.values().iter().skip(2 * at).take(2);
    let sums = (0..LANES).map(|at| 0.5 + pair(at).map(|it| (8.0 * it).round()).sum::<f32>());
    assert_eq!((simulated.values(), hazards), (&sums.collect::<Vec<_>>()[..], vec![]));
    if features.contains(wgpu::Features::SHADER_FLOAT32_ATOMIC) {
        assert_eq!(scratch.run_on_gpu(), simulated);
    }
}

#[test]
fn glsl_elects_the_first_active_lane() {
    let extension = "#version 450\n#extension GL_KHR_shader_subgroup_basic : enable";
    let head = GLSL_HEAD.replace("#version 450", extension)
        + "bool is_first = false; if (lane % 4 > 1) is_first = subgroupElect();";
    let expressions = "float(subgroupElect()); float(is_first); float(is_first == (gl_SubgroupInvocationID == 2))";
    assert_agreement("elect.comp", &head, "result", expressions);
    let shader =
        format!("{head} result[lane] = float(is_first == (gl_SubgroupInvocationID == 2)); }}");
    assert_eq!(
        Scratch::new("elect.comp", &shader, 3, 1).run_on_gpu().values()[..LANES],
        [1.0; LANES]
    );
}

#[test]
fn glsl_gives_what_the_gpu_gives() {
    assert_agreement("all.comp", GLSL_HEAD, "result", GLSL);
}

/// The sizes are those of WGSL's table of alignments. Not every driver heeds strides and offsets.
#[test]
fn a_bool_has_four_bytes_in_what_the_driver_is_given() {
    let shader = format!("{GLSL_HEAD}result[lane] = float(flags[0] && marks[0].low && own[0]); }}");
    let Scratch { kernel, op, .. } = Scratch::new("bools.comp", &shader, 3, 1);
    let program = kernel.program(&op, Precision::F32, &gpu().target, Form::General);
    let compiled = program.unwrap().unwrap().passes[0].shader.compile().unwrap();
    assert_eq!(compiled.workgroup_bytes(), 16 + 64 * 4 + 64 * 32);
    let offsets = compiled.module.types.iter().find_map(|(_, ty)| match &ty.inner {
        naga::TypeInner::Struct { members, .. } if ty.name.as_deref() == Some("Marks") => {
            Some(members.iter().map(|member| member.offset).collect::<Vec<_>>())
        }
        _ => None,
    });
    assert_eq!(offsets.unwrap(), [0, 4, 8, 16]);
}
