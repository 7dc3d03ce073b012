// The matrix product after im2col-rows: a row of patches times four filters.
{% include "include/layer.wgsl" %}
{% include "include/activation.wgsl" %}
@group(0) @binding(1) var<storage> patches: array<Real>;
@group(0) @binding(2) var<storage> weights: array<Quad>; // o/4, c, ky, kx

fn product(p: u32, out_quad: u32) -> vec4f {
    let taps = layer.size.x * layer.size.y;
    let columns = layer.channels * taps;
    var sum = vec4f(0.0);
    for (var column = layer.first_channel * taps; column < layer.end_channel * taps; column++) {
        sum += f32(patches[p * columns + column]) * vec4f(weights[out_quad * columns + column]);
    }
    return sum;
}

{% include "include/product.wgsl" %}
