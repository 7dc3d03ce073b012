// What pools and their gradients share. One invocation makes one pixel of one quad, tap by tap.
{% include "include/layer.wgsl" %}
{% include "include/packed.wgsl" %}
{% include "include/long_sum.wgsl" %}
@group(0) @binding(4) var<storage, read_write> output: array<Quad>;
{% block bindings %}{% endblock %}

// Whether a value takes the place of the largest so far. A NaN always does.
fn exceeds(value: vec4f, largest: vec4f) -> vec4<bool> {
    return ((value > largest) & !is_nan(largest)) | is_nan(value);
}

@compute @workgroup_size(128)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let at = output_pixel(id.x);
    if at.z >= layer.images {
        return;
    }
    let plane = at.z * quads(layer.channels) + id.y;
    {% block start %}{% endblock %}
    for (var ky = 0u; ky < layer.size.y; ky++) {
        for (var kx = 0u; kx < layer.size.x; kx++) {
            let y = tap_y(at.y, ky);
            let x = tap_x(at.x, kx);
            let is_inside = (y | x) >= 0;
            let tap = vec4f(f32(ky * layer.size.x + kx));
            {% block tap %}{% endblock %}
        }
    }
    output[output_address(at.z, id.y, at.y, at.x)] = without_spare_lanes(id.y, {% block result %}{% endblock %});
}
