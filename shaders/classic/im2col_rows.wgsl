// im2col-rows: one contiguous row of the matrix for each output pixel.
// A row of output of one channel has OW * KW * KH items, numbered (kx * KH + ky) * OW + ox.
// A workgroup takes 512 of them, and each invocation loads all of its own before it stores any.
{% include "include/layer.wgsl" %}
@group(0) @binding(1) var<storage> input: array<Real>;               // n, c, y, x
@group(0) @binding(2) var<storage, read_write> patches: array<Real>; // n, oy, ox, c, ky, kx

const ITEMS = 16u;

@compute @workgroup_size(32, 1, 1)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let oy = id.y;
    let n = id.z / layer.channels;
    let c = id.z % layer.channels;
    let taps = layer.size.x * layer.size.y;
    let first = min(id.x * ITEMS, layer.out_width * taps);
    let count = min(ITEMS, layer.out_width * taps - first);

    var values: array<Real, ITEMS>;
    var addresses: array<u32, ITEMS>;
    for (var i = 0u; i < count; i++) {
        let ox = (first + i) % layer.out_width;
        let tap = (first + i) / layer.out_width;
        let kx = tap / layer.size.y;
        let ky = tap % layer.size.y;
        let x = tap_x(ox, kx);
        let y = tap_y(oy, ky);
        if x >= 0 && y >= 0 {
            values[i] = input[(id.z * layer.height + u32(y)) * layer.width + u32(x)];
        }
        let row = (n * layer.out_height + oy) * layer.out_width + ox;
        addresses[i] = (row * layer.channels + c) * taps + ky * layer.size.x + kx;
    }
    for (var i = 0u; i < count; i++) {
        patches[addresses[i]] = values[i];
    }
}
