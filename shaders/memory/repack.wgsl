// Moves a tensor between nc4hw4 and any other layout. One invocation takes one quad of nc4hw4.
{% include "include/precision.wgsl" %}
{% include "include/mark.wgsl" %}
{% set narrows = into_quads and other != precision %}
struct Repack {
    shape: vec4u, // n, c, h, w
    taps: u32,
    strides: array<vec4u, {{ digits | length }}>, // in x, one for each digit
}

@group(0) @binding(0) var<uniform> repack: Repack;
{% if narrows %}
@group(0) @binding(1) var<storage, read_write> packed: array<StoredQuad>;
@group(0) @binding(2) var<storage> other: array<u32>;
{% elif into_quads %}
@group(0) @binding(1) var<storage, read_write> packed: array<Quad>;
@group(0) @binding(2) var<storage> other: array<{{ other }}>;
{% else %}
@group(0) @binding(1) var<storage> packed: array<Quad>;
@group(0) @binding(2) var<storage, read_write> other: array<{{ other }}>;
{% endif %}

// The addresses of four channels of one pixel. The layout's digits are written out, and only
// their strides depend on the shape.
fn addresses(n: u32, channels: vec4u, y: u32, x: u32) -> vec4u {
    let p = (n * repack.shape.z + y) * repack.shape.w + x;
    let c = channels{{ " / repack.taps" if has_taps }};
    let k = channels - c * repack.taps;
    var sum = vec4u(0u);
{% for digit in digits %}
    sum += {{ digit.axis }} / {{ digit.divisor }}u{{ " % " ~ digit.modulus ~ "u" if digit.modulus }} * repack.strides[{{ loop.index0 }}].x;
{% endfor %}
    return sum;
}

@compute @workgroup_size(128)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let area = repack.shape.z * repack.shape.w;
    if id.x >= area {
        return;
    }
    let at = (id.z * quads(repack.shape.y) + id.y) * area + id.x;
    let real = real_lanes(id.y, repack.shape.y);
    let lanes = addresses(id.z, vec4u(0u, 1u, 2u, 3u) + 4u * id.y, id.x / repack.shape.w, id.x % repack.shape.w);
{% if narrows %}
    var bits: vec4u;
    {% for lane in "xyzw" %}
    if real.{{ lane }} { bits.{{ lane }} = other[lanes.{{ lane }}]; }
    {% endfor %}
    packed[at] = StoredQuad(narrow_pair(bits.xy), narrow_pair(bits.zw));
{% elif into_quads %}
    var quad: Quad;
    {% for lane in "xyzw" %}
    if real.{{ lane }} { quad.{{ lane }} = other[lanes.{{ lane }}]; }
    {% endfor %}
    packed[at] = quad;
{% else %}
    let quad = packed[at];
    {% for lane in "xyzw" %}
    if real.{{ lane }} { other[lanes.{{ lane }}] = {{ other }}(quad.{{ lane }}); }
    {% endfor %}
{% endif %}
}
