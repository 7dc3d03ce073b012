// The difference of two f32 tensors. Equal bits give zero, and a NaN keeps its kind.
@group(0) @binding(0) var<storage> got: array<u32>;
@group(0) @binding(1) var<storage> expected: array<u32>;
@group(0) @binding(2) var<storage, read_write> difference: array<u32>;

fn is_nan(bits: u32) -> bool {
    return (bits & 0x7fffffffu) > 0x7f800000u;
}

@compute @workgroup_size(128)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    for (var i = id.x; i < arrayLength(&got); i += groups.x * 128u) {
        let a = got[i];
        let b = expected[i];
        let plain = select(bitcast<u32>(bitcast<f32>(a) - bitcast<f32>(b)), a, is_nan(a));
        difference[i] = select(plain, 0u, a == b || (is_nan(a) && is_nan(b)));
    }
}
