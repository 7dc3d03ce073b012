// A workgroup makes 8 pixels of 8 maps. The sum advances 8 terms at a time: each invocation fetches
// one weight and one input into workgroup memory, and then uses 8 of each.

struct Sizes {
    input_size: vec2i,
    output_size: vec2i,
    taps: vec2i,
    stride: vec2i,
    dilation: vec2i,
    pad: vec2i,
    channels: i32,
    maps: i32,
    pixels: i32,
    terms: i32,
}

@group(0) @binding(0) var<storage> input: array<f32>;
@group(0) @binding(1) var<storage> weights: array<f32>;
@group(0) @binding(2) var<storage> bias: array<f32>;
@group(0) @binding(3) var<storage, read_write> output: array<f32>;
@group(0) @binding(4) var<uniform> sizes: Sizes;

var<workgroup> weight_tile: array<f32, 64>; // map, term
var<workgroup> input_tile: array<f32, 64>;  // term, pixel

// What one term of the sum reads for the output at `corner` of `image`.
fn input_under(image: i32, corner: vec2i, term: i32) -> f32 {
    let tap = vec2i(term % sizes.taps.x, term / sizes.taps.x % sizes.taps.y);
    let at = corner + tap * sizes.dilation;
    let plane = image * sizes.channels + term / (sizes.taps.x * sizes.taps.y);
    if any(at < vec2i(0)) || any(at >= sizes.input_size) {
        return 0.0;
    }
    return input[(plane * sizes.input_size.y + at.y) * sizes.input_size.x + at.x];
}

@compute @workgroup_size(8, 8, 1)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_id) local_id: vec3u) {
    let local = vec2i(local_id.xy);
    let pixel = i32(id.x);
    let map = i32(id.y);
    let area = sizes.output_size.x * sizes.output_size.y;
    let image = pixel / area;
    let corner = vec2i(pixel % sizes.output_size.x, pixel % area / sizes.output_size.x) * sizes.stride - sizes.pad;

    // Nobody returns early: invocations past the edge still fetch for the others.
    var sum = 0.0;
    for (var first = 0; first < sizes.terms; first += 8) {
        var weight = 0.0;
        if map < sizes.maps && first + local.x < sizes.terms {
            weight = weights[map * sizes.terms + first + local.x];
        }
        var value = 0.0;
        if pixel < sizes.pixels && first + local.y < sizes.terms {
            value = input_under(image, corner, first + local.y);
        }
        weight_tile[local.y * 8 + local.x] = weight;
        input_tile[local.y * 8 + local.x] = value;
        workgroupBarrier(); // the tiles are full

        for (var i = 0; i < 8; i++) {
            sum += weight_tile[local.y * 8 + i] * input_tile[i * 8 + local.x];
        }
        workgroupBarrier(); // the tiles have been used
    }
    if pixel < sizes.pixels && map < sizes.maps {
        output[(image * sizes.maps + map) * area + pixel % area] = sum + bias[map];
    }
}
