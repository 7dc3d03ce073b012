// Turns interleaved 8-bit RGB into quads in 0..1.
{% include "include/precision.wgsl" %}
@group(0) @binding(0) var<storage> words: array<u32>;
@group(0) @binding(1) var<storage, read_write> pixels: array<Quad>;

fn byte(i: u32) -> f32 {
    return f32((words[i / 4u] >> (i % 4u * 8u)) & 0xffu);
}

@compute @workgroup_size(128)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    for (var i = id.x; i < arrayLength(&pixels); i += groups.x * 128u) {
        pixels[i] = Quad(vec4f(byte(3u * i), byte(3u * i + 1u), byte(3u * i + 2u), 0.0) / 255.0);
    }
}
