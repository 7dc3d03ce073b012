// Where a convolution's sums start and end. A sum that is split among several workgroups is stored
// in parts, and `add_parts.wgsl` finishes it.
const PARTS = {{ parts }}u;
@group(0) @binding(2) var<storage> weights: array<Quad>;
@group(0) @binding(3) var<storage> bias: array<Quad>;
{% if parts > 1 %}
@group(0) @binding(4) var<storage, read_write> partial_sums: array<vec4f>;
{% else %}
@group(0) @binding(4) var<storage, read_write> output: array<Quad>;
{% endif %}

// The output is cut into strips of `rows` rows that lie `spacing` apart, and the strips' columns are
// numbered across the batch. This is the top pixel of one, as (ox, oy, n).
fn strip_corner(column: u32, rows: u32, spacing: u32) -> vec3u {
    let strips = (layer.out_height + rows * spacing - 1u) / (rows * spacing) * spacing;
    let strip = column / layer.out_width % strips;
    let oy = strip / spacing * rows * spacing + strip % spacing;
    return vec3u(column % layer.out_width, oy, column / layer.out_width / strips);
}

fn first_sum(quad: u32) -> vec4f {
    return {{ "vec4f(0.0)" if parts > 1 else "vec4f(bias[quad])" }};
}

fn store(part: u32, n: u32, quad: u32, oy: u32, ox: u32, sum: vec4f) {
{% if parts > 1 %}
    partial_sums[output_address(part * layer.images + n, quad, oy, ox)] = sum;
{% else %}
    let address = output_address(n, quad, oy, ox);
    output[address] = without_spare_lanes(quad, stored_value(address, sum));
{% endif %}
}
