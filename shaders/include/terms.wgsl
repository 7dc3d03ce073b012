// The operands of a function or a product, whose shapes follow the output's in the settings.
// An axis of length 1 is broadcast.
{% for t in range(terms) %}
@group(0) @binding({{ 3 + t }}) var<storage> term{{ t }}: array<Quad>;

fn term{{ t }}_at(place: vec4u) -> vec4f {
    let shape = shape_at({{ 4 + 4 * t }}u);
    let quad = vec4f(term{{ t }}[address(min(place, in_quads(shape) - 1u), shape)]);
    return select(quad, quad.xxxx, shape.y == 1u);
}

{% endfor %}
