// im2col, with a bug left in on purpose: docs/finding-a-bug.md tracks it down.
// One invocation copies one tap of one pixel. Along x they are numbered (kx * KH + ky) * OW + ox.

struct Sizes {
    input_size: vec2i,
    output_size: vec2i,
    taps: vec2i,
    stride: vec2i,
    dilation: vec2i,
    pad: vec2i,
    channels: i32,
}

@group(0) @binding(0) var<storage> input: array<f32>;
@group(0) @binding(1) var<storage, read_write> patches: array<f32>;
@group(0) @binding(2) var<uniform> sizes: Sizes;

@compute @workgroup_size(64, 1, 1)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let KW = sizes.taps.x;
    let KH = sizes.taps.y;
    let pixel = vec2i(i32(id.x) % sizes.output_size.x, i32(id.y));
    let item = i32(id.x) / sizes.output_size.x;
    if item >= KH * KW {
        return;
    }
    let split = select(1, KW, KH > 1);
    let tap = vec2i(item / split, item % split);

    let plane = i32(id.z);
    let at = pixel * sizes.stride + tap * sizes.dilation - sizes.pad;
    var value = 0.0;
    if all(at >= vec2i(0)) && all(at < sizes.input_size) {
        value = input[(plane * sizes.input_size.y + at.y) * sizes.input_size.x + at.x];
    }
    let row = (plane / sizes.channels * sizes.output_size.y + pixel.y) * sizes.output_size.x + pixel.x;
    patches[((row * sizes.channels + plane % sizes.channels) * KH + tap.y) * KW + tap.x] = value;
}
