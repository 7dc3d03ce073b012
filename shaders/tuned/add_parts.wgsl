// Finishes a convolution whose sum was split over several workgroups.
{% include "include/layer.wgsl" %}
{% include "include/activation.wgsl" %}
{% include "include/packed.wgsl" %}
{% include "include/residual.wgsl" %}
{% include "include/long_sum.wgsl" %}
@group(0) @binding(2) var<storage> partial_sums: array<vec4f>;
@group(0) @binding(3) var<storage> bias: array<Quad>;
@group(0) @binding(4) var<storage, read_write> output: array<Quad>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let count = output_address(layer.images, 0u, 0u, 0u);
    if id.x >= count {
        return;
    }
    let quad = output_pixel(id.x).z % quads(layer.out_channels);
    var sum = add_term(LongSum(), vec4f(bias[quad]));
    for (var part = 0u; part < {{ parts }}u; part++) {
        sum = add_term(sum, partial_sums[part * count + id.x]);
    }
    output[id.x] = without_spare_lanes(quad, stored_value(id.x, total(sum)));
}
