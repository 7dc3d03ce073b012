// Collects scattered elements of a buffer, to be read back.
{% include "include/precision.wgsl" %}
@group(0) @binding(0) var<storage> values: array<Real>;
@group(0) @binding(1) var<storage> addresses: array<u32>;
@group(0) @binding(2) var<storage, read_write> picked: array<f32>;

@compute @workgroup_size(128)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    for (var i = id.x; i < arrayLength(&addresses); i += groups.x * 128u) {
        picked[i] = f32(values[addresses[i]]);
    }
}
