{% if residual %}
// A second input, shaped like the output, that joins the sum before the activation.
@group(0) @binding(5) var<storage> residual: array<Quad>;
{% endif %}

fn with_residual(address: u32, sum: vec4f) -> vec4f {
    return sum{{ " + vec4f(residual[address])" if residual }};
}

