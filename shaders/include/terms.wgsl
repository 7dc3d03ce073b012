// The operands of a function or a product, whose shapes follow the output's in the settings.
// An axis of length 1 is broadcast.
fn term_address(place: vec4u, shape: vec4u) -> u32 {
    return address(min(place, in_quads(shape) - 1u), shape);
}

fn in_all_lanes(stored: Quad, shape: vec4u) -> vec4f {
    let quad = vec4f(stored);
    return select(quad, quad.xxxx, shape.y == 1u);
}

{% for t in range(terms) %}
@group(0) @binding({{ 3 + t }}) var<storage> term{{ t }}: array<Quad>;

fn term{{ t }}_at(place: vec4u) -> vec4f {
    let shape = shape_at({{ 4 + 4 * t }}u);
    return in_all_lanes(term{{ t }}[term_address(place, shape)], shape);
}

{% endfor %}
