// The number of the first tap that holds a window's maximum. One invocation makes one pixel of one quad.
{% include "include/layer.wgsl" %}
{% include "include/packed.wgsl" %}
@group(0) @binding(4) var<storage, read_write> output: array<Quad>;

@compute @workgroup_size(128)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let at = output_pixel(id.x);
    if at.z >= layer.images {
        return;
    }
    let plane = at.z * quads(layer.channels) + id.y;
    var best = vec4f();
    var winner = vec4f();
    var is_first = true;
    for (var ky = 0u; ky < layer.size.y; ky++) {
        for (var kx = 0u; kx < layer.size.x; kx++) {
            let y = tap_y(at.y, ky);
            let x = tap_x(at.x, kx);
            if (y | x) >= 0 {
                let value = input_at(plane, y, x);
                let wins = ((value > best) & !is_nan(best)) | is_nan(value) | vec4(is_first);
                best = select(best, value, wins);
                winner = select(winner, vec4f(f32(ky * layer.size.x + kx)), wins);
                is_first = false;
            }
        }
    }
    output[output_address(at.z, id.y, at.y, at.x)] = without_spare_lanes(id.y, winner);
}
