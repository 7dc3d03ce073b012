// Adds up the windows whose maximum lay on this pixel. One invocation makes one pixel of one quad.
{% include "include/layer.wgsl" %}
{% include "include/packed.wgsl" %}
{% include "include/long_sum.wgsl" %}
@group(0) @binding(4) var<storage, read_write> output: array<Quad>;
@group(0) @binding(5) var<storage> winners: array<Quad>;

@compute @workgroup_size(128)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let at = output_pixel(id.x);
    if at.z >= layer.images {
        return;
    }
    let plane = at.z * quads(layer.channels) + id.y;
    var sum = LongSum();
    for (var ky = 0u; ky < layer.size.y; ky++) {
        for (var kx = 0u; kx < layer.size.x; kx++) {
            let y = tap_y(at.y, ky);
            let x = tap_x(at.x, kx);
            if (y | x) >= 0 {
                let window = input_address(plane, y, x);
                let has_won = vec4f(winners[window]) == vec4f(f32(ky * layer.size.x + kx));
                sum = add_term(sum, select(vec4f(), vec4f(input[window]), has_won));
            }
        }
    }
    output[output_address(at.z, id.y, at.y, at.x)] = without_spare_lanes(id.y, total(sum));
}
