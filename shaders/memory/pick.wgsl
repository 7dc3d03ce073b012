// Collects scattered elements of a buffer, to be read back.
{% include "include/precision.wgsl" %}
{% include "include/mark.wgsl" %}
@group(0) @binding(0) var<storage> values: array<u32>;
@group(0) @binding(1) var<storage> addresses: array<u32>;
@group(0) @binding(2) var<storage, read_write> picked: array<u32>;

@compute @workgroup_size(128)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    for (var i = id.x; i < arrayLength(&addresses); i += groups.x * 128u) {
        picked[i] = widen_scalar(values[addresses[i] / SCALARS_IN_A_WORD], addresses[i]);
    }
}
