// Turns interleaved 8-bit RGB into quads in 0..1.
{% include "include/precision.wgsl" %}
@group(0) @binding(0) var<storage> words: array<u32>;
@group(0) @binding(1) var<storage, read_write> pixels: array<Quad>;

// Byte `i` over 255, to the last bit, which a GPU's division is not. In base 256 that is the byte
// repeated for ever, so the digits that are left off break a tie upwards.
fn share(i: u32) -> f32 {
    let byte = (words[i / 4u] >> (i % 4u * 8u)) & 0xffu;
    return f32(((byte * 0x01010101u) | min(byte, 1u)) + u32(byte == 1u)) * 0x1p-32f;
}

@compute @workgroup_size(128)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    for (var i = id.x; i < arrayLength(&pixels); i += groups.x * 128u) {
        pixels[i] = Quad(vec4f(share(3u * i), share(3u * i + 1u), share(3u * i + 2u), 0.0));
    }
}
