//! What the convolutions of real engines ask of a description, each on a small shader of our own.

use convscope::compute::kernel::{Form, Kernel};
use convscope::debug::check::Case;
use convscope::math::tensor::{Precision, Shape};
use convscope::model::scene::Layer;
use convscope::source::read_array;

use super::Kernels;
use crate::fixture::gpu;

/// An im2col of 1×1 patches, which copies its input.
const COPY: &str = r#"
requires = ["KH * KW * SH * SW == 1", "PT + PL + PB + PR == 0"]

[operands]
input = { layout = "nchw" }
patches = { layout = "nchw" }

[[passes]]
bindings = ["input", "patches"]
invocations = ["N * C * H * W", 1, 1]
"#;

fn copier(shader: &str, text: &str, more: &str) -> Kernels {
    let kernels = Kernels::new();
    kernels.write("copy.toml", format!("{COPY}shader = \"{shader}\"\n{more}"));
    kernels.write(shader, text);
    kernels
}

#[test]
fn images_of_three_dimensions_are_fetched_sampled_and_stored() {
    let kernels = Kernels::with("separate.comp", "image2D", "image3D");
    kernels.edit("separate.comp", "pixel + ivec2(0, quad * output_size.y)", "ivec3(pixel, quad)");
    kernels.run("check separate.toml").refuses_for("is a 3-D image: give the output an `image_h");
    kernels.edit("separate.toml", "width = \"OW\"", "width = \"OW\", image_height = \"OH\"");
    kernels.edit("separate.toml", "width = \"W\"", "width = \"W\", image_height = \"H\"");
    kernels.run("check separate.toml").refuses_for("is a 2-D image: take `image_height` from");
    kernels.edit("separate.comp", "sampler2D", "sampler3D");
    kernels.edit("separate.comp", "at + ivec2(0, quad * input_size.y)", "ivec3(at, quad)");
    kernels.passes("separate.toml", 4);

    let sample = "texture(source, (vec3(at, quad) + 0.5) / vec3(textureSize(source, 0)))";
    kernels.edit("separate.comp", "texelFetch(source, ivec3(at, quad), 0)", sample);
    kernels.passes("separate.toml", 2);
    kernels.edit("separate.comp", "vec3(at, quad)", "vec3(at, 0)");
    assert_eq!(kernels.failure("separate.toml")["symptoms"][0]["kind"], "wrong-values");
}

#[test]
fn arrays_of_images_are_fetched_sampled_and_stored() {
    let kernels = Kernels::with("separate.comp", "image2D", "image2DArray");
    kernels.edit("separate.comp", "pixel + ivec2(0, quad * output_size.y)", "ivec3(pixel, quad)");
    kernels.run("check separate.toml").refuses_for("`image_array = true`");
    for (width, height) in [("\"OW\"", "OH"), ("\"W\"", "H")] {
        let layers = format!("width = {width}, image_height = \"{height}\", image_array = true");
        kernels.edit("separate.toml", &format!("width = {width}"), &layers);
    }
    kernels.run("check separate.toml").refuses_for("is no array of images");
    kernels.edit("separate.comp", "sampler2D", "sampler2DArray");
    kernels.edit("separate.comp", "at + ivec2(0, quad * input_size.y)", "ivec3(at, quad)");
    kernels.passes("separate.toml", 3);

    let sample = "texture(source, vec3((at + 0.5) / textureSize(source, 0).xy, quad % textureSize(source, 0).z))";
    kernels.edit("separate.comp", "texelFetch(source, ivec3(at, quad), 0)", sample);
    kernels.passes("separate.toml", 3);
    kernels.edit("separate.comp", "ivec3(pixel, quad)", "ivec3(pixel, quad + 1)");
    assert_eq!(kernels.failure("separate.toml")["symptoms"][0]["kind"], "stray-write");
}

#[test]
fn what_the_simulator_lacks_is_named_and_never_passes() {
    let kernels =
        Kernels::with("direct.wgsl", "bias[map]", "bias[u32(clamp(u64(map), 0lu, 9999lu))]");
    kernels.run("check direct.toml").refuses_for("cannot run Clamp of 64-bit integers");
    let bench = kernels.run("bench --kernel direct.toml --shape 1,2,5,5 --sweep workgroup=4,8");
    let text = bench.succeeds();
    assert!(text.contains("Races and strays were not looked for") && !text.contains("fastest"));
}

/// The error is within the bound for Winograd's method, and many times the usual one where an
/// output has few terms. Packing the weights in a pass of their own does not earn that bound.
#[test]
fn a_direct_kernel_does_not_get_winograds_bound() {
    let kernels = Kernels::with("direct.wgsl", "sum += value * ", "sum += (value + 2e-5) * ");
    kernels.edit("direct.toml", "takes = \"grouped\"", "requires = [\"C == 1\", \"KH * KW == 2\", \"SH * SW * DH * DW == 1\", \"H > 8\", \"W > 8\"]");
    assert_eq!(kernels.failure("direct.toml --cases 12")["symptoms"][0]["kind"], "wrong-values");

    kernels.write("pack.wgsl", "@group(0) @binding(0) var<storage> source: array<f32>;
        @group(0) @binding(1) var<storage, read_write> packed: array<f32>;
        @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) { packed[id.x] = source[id.x]; }");
    let pack = "packed = { size = \"2 * O\" }\n[[passes]]\nshader = \"pack.wgsl\"\nbindings = [\"weights\", \"packed\"]
        workgroup = [1, 1, 1]\ninvocations = [\"2 * O\", 1, 1]\n[[passes]]";
    kernels.edit("direct.toml", "[[passes]]", pack);
    kernels.edit("direct.toml", "1 = \"weights\"", "1 = \"packed\"");
    assert_eq!(kernels.failure("direct.toml --cases 12")["symptoms"][0]["kind"], "wrong-values");
    kernels.edit("direct.wgsl", " + 2e-5", "");
    kernels.passes("direct.toml", 3);
}

/// The shader copies only if each operation gives what Rust's wider integers give.
#[test]
fn results_of_two_words_are_exact() {
    let mut rng = fastrand::Rng::with_seed(3);
    let edges = [0, 1, 0xffff, 0x8000_0000, u32::MAX];
    let mut pairs: Vec<_> = edges.iter().flat_map(|&a| edges.map(|b| (a, b))).collect();
    pairs.extend((0..20).map(|_| (rng.u32(..), rng.u32(..))));
    let call = |(a, b): (u32, u32)| {
        let unsigned = u64::from(a) * u64::from(b);
        let signed = (i64::from(a.cast_signed()) * i64::from(b.cast_signed())).cast_unsigned();
        let (carry, borrow) = (u8::from(a.checked_add(b).is_none()), u8::from(a < b));
        let (unsigned, signed) = (unsigned >> 32, signed >> 32);
        format!("expect({a}u, {b}u, uvec4({unsigned}u, {signed}u, {carry}, {borrow}));\n")
    };
    let shader = r"#version 450
layout(binding = 0) readonly buffer In { float source[]; };
layout(binding = 1) writeonly buffer Out { float result[]; };
bool is_right = true;
void expect(uint a, uint b, uvec4 highs) {
    uint high, low, carry, borrow;
    ivec2 signed_high, signed_low;
    umulExtended(a, b, high, low);
    imulExtended(ivec2(a, b), ivec2(b, a), signed_high, signed_low);
    uvec4 lows = uvec4(low, signed_low.x, uaddCarry(a, b, carry), usubBorrow(a, b, borrow));
    is_right = is_right && lows == uvec4(a * b, a * b, a + b, a - b) && signed_high.x == signed_high.y
        && uvec4(high, signed_high.x, carry, borrow) == highs;
}
void main() {
    CALLS
    uint i = gl_GlobalInvocationID.x;
    if (is_right && i < source.length()) result[i] = source[i];
}";
    let shader = shader.replace("CALLS", &pairs.into_iter().map(call).collect::<String>());
    copier("copy.comp", &shader, "workgroup = [8, 1, 1]").passes("copy.toml", 1);
}

#[test]
fn subgroups_are_enabled_and_the_workgroup_reaches_what_is_derived_from_it() {
    let shader = "enable subgroups;
@group(0) @binding(0) var<storage> source: array<f32>;
@group(0) @binding(1) var<storage, read_write> result: array<f32>;
override THREADS = 1u;
override LAST = THREADS - 1;
@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let one = subgroupAdd(f32(subgroupElect()));
    let i = group.x * THREADS + LAST - thread;
    if i < arrayLength(&source) { result[i] = one * source[i]; }
}";
    let workgroup = "workgroup = [\"1 << min(ceil(log2(W)), 5)\", 1, 1]";
    let kernels = copier("copy.wgsl", shader, workgroup);
    kernels.passes("copy.toml", 4);
    kernels.edit("copy.wgsl", "enable subgroups;", "enable\n  subgroups, f16;");
    kernels.edit("copy.wgsl", "one * ", "oops * ");
    kernels.run("check copy.toml").refuses_for(&kernels.place("copy.wgsl", "oops"));
}

#[test]
fn winograd_runs_through_scratch_and_prepares_its_weights_apart() {
    let kernels = Kernels::new();
    kernels.passes("winograd.toml", 12);
    let kernel = Kernel::read(&kernels.path("winograd.toml")).unwrap();
    let op = Case::new(&Layer::default(), Shape::new(1, 3, 9, 9), Precision::F32).op().unwrap();
    let program = kernel.program(&op, Precision::F32, &gpu().target, Form::General);
    assert_eq!(program.unwrap().unwrap().preparations(), 1);

    kernels.edit("winograd.toml", "[\"C\", \"TILES\", 4, 4]", "\"16 * TILES\"");
    let symptoms = kernels.failure("winograd.toml")["symptoms"].to_string();
    assert!(symptoms.contains("writes past the end of the tiles"), "{symptoms}");
}

/// Under much padding an output has one small term, and Sobel's zeros leave a bright pixel unread.
#[test]
fn winograds_rounding_is_not_taken_for_a_fault_but_a_coarser_one_is() {
    let kernels =
        Kernels::with("winograd.toml", "requires = [", "requires = [\"C == 1\", \"O > 30\", ");
    kernels.passes("winograd.toml", 16);
    kernels.run("bench --kernel winograd.toml --shape 1,1,2,2 --maps 999 --pad 2").succeeds();
    kernels.write("x.txt", "0.001 0.002 0.003\n0.002 77777.7 0.001\n0.003 0.001 0.005\n");
    kernels.edit("winograd.toml", "\"O > 30\", ", "");
    kernels.run("run x.txt --weights sobel --pad 1 --kernel winograd.toml -o y.npy").succeeds();

    kernels.edit(
        "winograd.wgsl",
        "= weights[9 * id.x + k]",
        "= quantizeToF16(weights[9 * id.x + k])",
    );
    assert_eq!(kernels.failure("winograd.toml")["symptoms"][0]["kind"], "wrong-values");
}

#[test]
fn each_mistake_in_scratch_or_a_variable_is_named() {
    for (old, new, cause) in [
        ("size = [\"O\", \"C\", 4, 4]", "layout = \"nchw\"", "so it needs a `size`"),
        ("\"C\", 4, 4]", "\"C\", 4, 2, 2]", "a list of up to four"),
        ("layout = \"o\"", "size = 4", "the layer gives the bias its size"),
        ("{ layout = \"o\" }", "{}", "the bias needs a `layout`"),
        ("THREADS = 64", "THREADS = \"THREADS + 1\"", "defined through itself"),
        ("THREADS = 64", "THREADS = 64\nC = 3", "that name is taken"),
        (
            "\"TILES\", 4, 4]",
            "\"TILES\", \"1 << 14\", \"1 << 14\"]",
            "the size in bytes of the tiles",
        ),
    ] {
        Kernels::with("winograd.toml", old, new).run("check winograd.toml").refuses_for(cause);
    }
}

const SPREAD: &str = r#"
transposed = true
takes = "grouped"

[operands]
input = { layout = "nchw" }
weights = { layout = "o, c, ky, kx" }
output = { layout = "nchw" }

[[passes]]
shader = "spread.comp"
bindings = ["input", "weights", "output"]
push = [["W", "H"], ["OW", "OH"], ["KW", "KH"], ["SW", "SH"], ["DW", "DH"], ["PL", "PT"], "C // G", "O // G", "O"]
workgroup = [8, 8, 1]
invocations = ["OW", "OH", "N * O"]
"#;

const SPREAD_SHADER: &str = r"#version 450
layout(binding = 0) readonly buffer In { float source[]; };
layout(binding = 1) readonly buffer Weights { float weights[]; };
layout(binding = 2) writeonly buffer Out { float result[]; };
layout(push_constant) uniform Sizes {
    ivec2 size, out_size, taps, stride, dilation, pad;
    int reads, makes, maps;
};
void main() {
    ivec3 at = ivec3(gl_GlobalInvocationID);
    if (any(greaterThanEqual(at.xy, out_size))) return;
    float sum = 0;
    for (int k = 0; k < taps.x * taps.y; k++) {
        ivec2 spread = at.xy + pad - ivec2(k % taps.x, k / taps.x) * dilation;
        ivec2 from = clamp(spread / stride, ivec2(0), size - 1);
        if (from * stride != spread) continue;
        for (int c = 0; c < reads; c++) {
            float pixel = source[((at.z / makes * reads + c) * size.y + from.y) * size.x + from.x];
            sum += pixel * weights[(at.z % maps * reads + c) * taps.x * taps.y + k];
        }
    }
    result[(at.z * out_size.y + at.y) * out_size.x + at.x] = sum;
}";

#[test]
fn a_transposed_kernel_is_checked_and_run_on_transposed_layers() {
    let kernels = Kernels::new();
    kernels.write("spread.toml", SPREAD);
    kernels.write("spread.comp", SPREAD_SHADER);
    kernels.passes("spread.toml", 12);

    kernels.write("x.txt", "1 2\n");
    kernels.write("w.txt", "1 10 100\n");
    kernels.run("run x.txt --weights w.txt --stride 2 --kernel spread.toml -o y.npy").succeeds();
    let spread = read_array(&kernels.path("y.npy")).unwrap();
    assert_eq!(spread.into_floats(), [1.0, 10.0, 102.0, 20.0, 200.0]);

    kernels.edit("spread.toml", "grouped", "depthwise");
    kernels.passes("spread.toml", 4);
    kernels.edit("spread.comp", "+ pad", "- pad");
    assert_eq!(kernels.failure("spread.toml")["symptoms"][0]["kind"], "wrong-values");
}
