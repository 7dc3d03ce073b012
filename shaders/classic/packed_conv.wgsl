// packed-conv: channels travel in quads, so each tap is a vector times a 4×4 matrix.
// One invocation makes one pixel of one output quad.
{% include "include/layer.wgsl" %}
{% include "include/activation.wgsl" %}
@group(0) @binding(1) var<storage> input: array<Quad>;            // n, y, x, c/4
@group(0) @binding(2) var<storage> weights: array<mat4x4<Real>>;  // o/4, ky, kx, c/4; a column per output
@group(0) @binding(3) var<storage> bias: array<Quad>;
@group(0) @binding(4) var<storage, read_write> output: array<OutputQuad>; // n, oy, ox, o/4

// Down each column of the filter. Two loops around the one over channels would take more turns
// than a driver on the CPU allows.
fn next_tap(k: vec2u) -> vec2u {
    return select(vec2u(k.x, k.y + 1u), vec2u(k.x + 1u, 0u), k.y + 1u == layer.size.y);
}

@compute @workgroup_size(8, 2, 1)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let in_quads = quads(layer.channels);
    let out_quads = quads(layer.out_channels);
    let ox = id.x;
    let oy = id.y;
    let n = id.z / out_quads;
    let out_quad = id.z % out_quads;
    if ox >= layer.out_width || oy >= layer.out_height {
        return;
    }

    var sum = vec4f(0.0);
    for (var k = vec2u(); k.x < layer.size.x; k = next_tap(k)) {
        let x = tap_x(ox, k.x);
        let y = tap_y(oy, k.y);
        if x < 0 || y < 0 {
            continue;
        }
        let pixel = ((n * layer.height + u32(y)) * layer.width + u32(x)) * in_quads;
        let tap = ((out_quad * layer.size.y + k.y) * layer.size.x + k.x) * in_quads;
        for (var quad = layer.first_channel / 4u; quad < quads(layer.end_channel); quad++) {
            sum += vec4f(input[pixel + quad]) * mat4x4f(weights[tap + quad]);
        }
    }
    let at = ((n * layer.out_height + oy) * layer.out_width + ox) * out_quads + out_quad;
    output[at] = finish(sum, bias[out_quad], output[at]);
}
