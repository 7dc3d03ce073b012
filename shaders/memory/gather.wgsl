// Fills an f32 tensor with elements of another, as a table says, and adds a number for each
// channel. A source in bands takes one dispatch for each.
{% include "include/precision.wgsl" %}
{% include "include/mark.wgsl" %}
struct Gather {
    // This band of the source, among the scalars of all of them.
    first: u32,
    len: u32,
    area: u32,
}

@group(0) @binding(0) var<uniform> gather: Gather;
@group(0) @binding(1) var<storage> table: array<vec4u>;
@group(0) @binding(2) var<storage> source: array<u32>;
@group(0) @binding(3) var<storage> addends: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> result: array<vec4u>;

@compute @workgroup_size(128)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    for (var i = id.x; i < arrayLength(&table); i += groups.x * 128u) {
        var quad = select(vec4u(0u), table[i], table[i] == vec4u(UNWRITTEN));
        if gather.first > 0u {
            quad = result[i];
        }
        let at = table[i] - gather.first;
        let addend = addends[i / gather.area % arrayLength(&addends)];
{% for lane in "xyzw" %}
        if at.{{ lane }} < gather.len {
            let bits = widen_scalar(source[at.{{ lane }} / SCALARS_IN_A_WORD], at.{{ lane }});
            quad.{{ lane }} = select(bitcast<u32>(bitcast<f32>(bits) + addend.{{ lane }}), bits, bits >= WIDENED_MARK);
        }
{% endfor %}
        result[i] = quad;
    }
}
