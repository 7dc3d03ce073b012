// Sets every bit of a buffer. That is a NaN in f32 and in f16, and one that no arithmetic makes,
// so whatever a kernel leaves unwritten can be told from what it computed.
@group(0) @binding(0) var<storage, read_write> words: array<u32>;

@compute @workgroup_size(128)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    for (var i = id.x; i < arrayLength(&words); i += groups.x * 128u) {
        words[i] = 0xffffffffu;
    }
}
