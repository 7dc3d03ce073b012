// One invocation makes one output: x and y are its pixel, and z its image and map.

struct Sizes {
    input_size: vec2i,
    output_size: vec2i,
    taps: vec2i,
    stride: vec2i,
    dilation: vec2i,
    pad: vec2i,
    channels: i32,
    maps: i32,
    groups: i32,
}

override RELU: bool;

@group(0) @binding(0) var<storage> input: array<f32>;
@group(0) @binding(1) var<storage> weights: array<f32>;
@group(0) @binding(2) var<storage> bias: array<f32>;
@group(0) @binding(3) var<storage, read_write> output: array<f32>;
@group(0) @binding(4) var<uniform> sizes: Sizes;

@compute @workgroup_size(8, 8, 1)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let pixel = vec2i(id.xy);
    if any(pixel >= sizes.output_size) {
        return;
    }
    let image = i32(id.z) / sizes.maps;
    let map = i32(id.z) % sizes.maps;
    let depth = sizes.channels / sizes.groups;
    let first_plane = image * sizes.channels + map / (sizes.maps / sizes.groups) * depth;

    var sum = bias[map];
    for (var c = 0; c < depth; c++) {
        for (var ky = 0; ky < sizes.taps.y; ky++) {
            for (var kx = 0; kx < sizes.taps.x; kx++) {
                let at = pixel * sizes.stride + vec2i(kx, ky) * sizes.dilation - sizes.pad;
                if all(at >= vec2i(0)) && all(at < sizes.input_size) {
                    let value = input[((first_plane + c) * sizes.input_size.y + at.y) * sizes.input_size.x + at.x];
                    sum += value * weights[((map * depth + c) * sizes.taps.y + ky) * sizes.taps.x + kx];
                }
            }
        }
    }
    if RELU {
        sum = max(sum, 0.0);
    }
    output[(i32(id.z) * sizes.output_size.y + pixel.y) * sizes.output_size.x + pixel.x] = sum;
}
