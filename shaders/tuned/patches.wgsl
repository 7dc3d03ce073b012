// The tuned im2col. The taps of one input quad fill exactly as many output quads as there are
// taps, so one invocation takes one pixel of one input quad and writes only whole quads.
{% include "include/layer.wgsl" %}
{% include "include/packed.wgsl" %}
@group(0) @binding(4) var<storage, read_write> output: array<Quad>;

// Patch channel `i` of this quad: its lanes' taps, one lane after another.
fn cell(plane: u32, at: vec3u, i: u32) -> f32 {
    let taps = layer.size.x * layer.size.y;
    let tap = i % taps;
    return input_at(plane, tap_y(at.y, tap / layer.size.x), tap_x(at.x, tap % layer.size.x))[i / taps];
}

fn copy(quad: u32, at: vec3u, i: u32) {
    let plane = at.z * quads(layer.channels) + quad;
    let out_quad = quad * layer.size.x * layer.size.y + i;
    if out_quad < quads(layer.out_channels) {
        output[output_address(at.z, out_quad, at.y, at.x)] = Quad(vec4f(
            cell(plane, at, 4u * i),
            cell(plane, at, 4u * i + 1u),
            cell(plane, at, 4u * i + 2u),
            cell(plane, at, 4u * i + 3u),
        ));
    }
}

@compute @workgroup_size(128)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let at = output_pixel(id.x);
    if at.z >= layer.images {
        return;
    }
{% if unrolled %}
    {% for i in range(unrolled) %}
    copy(id.y, at, {{ i }}u);
    {% endfor %}
{% else %}
    for (var i = 0u; i < layer.size.x * layer.size.y; i++) {
        copy(id.y, at, i);
    }
{% endif %}
}
