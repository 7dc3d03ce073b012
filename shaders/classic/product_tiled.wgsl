// The matrix product after im2col-tiled: a texel of patches times a 4×4 block of weights.
{% include "include/layer.wgsl" %}
{% include "include/activation.wgsl" %}
{% include "include/image.wgsl" %}
@group(0) @binding(1) var patches: texture_2d<f32>;
@group(0) @binding(2) var<storage> weights: array<mat4x4<Real>>; // o/4, c/4, ky, kx; a column per input

fn product(p: u32, out_quad: u32) -> vec4f {
    let taps = layer.size.x * layer.size.y;
    let tiles = quads(layer.channels) * taps;
    var sum = vec4f(0.0);
    for (var tile = layer.first_channel / 4u * taps; tile < quads(layer.end_channel) * taps; tile++) {
        sum += mat4x4f(weights[out_quad * tiles + tile]) * load(patches, 4u * tile + p % 4u, p / 4u, 4u * tiles);
    }
    return sum;
}

{% include "include/product.wgsl" %}
