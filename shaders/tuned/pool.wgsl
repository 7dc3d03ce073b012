// Max or average pooling. One invocation makes one pixel of one quad.
{% include "include/layer.wgsl" %}
{% include "include/packed.wgsl" %}
{% include "include/long_sum.wgsl" %}
@group(0) @binding(4) var<storage, read_write> output: array<Quad>;

@compute @workgroup_size(128)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let at = output_pixel(id.x);
    if at.z >= layer.images {
        return;
    }
    let plane = at.z * quads(layer.channels) + id.y;
{% if kind == "max" %}
    // The padding never wins; a NaN always does.
    var bits = vec4u(0xff800000u);
    var result = bitcast<vec4f>(bits);
{% else %}
    var sum = LongSum();
{% endif %}
    for (var ky = 0u; ky < layer.size.y; ky++) {
        for (var kx = 0u; kx < layer.size.x; kx++) {
            let y = tap_y(at.y, ky);
            let x = tap_x(at.x, kx);
            let value = input_at(plane, y, x);
{% if kind == "max" %}
            let wins = ((value > result) & !is_nan(result)) | is_nan(value);
            result = select(result, value, wins & vec4((y | x) >= 0));
{% else %}
            sum = add_term(sum, value / f32(layer.size.x * layer.size.y));
{% endif %}
        }
    }
    output[output_address(at.z, id.y, at.y, at.x)] = without_spare_lanes(id.y, {{ "result" if kind == "max" else "total(sum)" }});
}
