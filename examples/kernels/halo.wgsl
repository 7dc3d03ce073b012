// A workgroup copies 18×18 pixels of one channel into `halo`, and makes 16×16 outputs from them.
// It is right, but uses memory badly: docs/start-kernels.md finds out where.
override C: u32;
override H: u32;
override W: u32;
override O: u32;

@group(0) @binding(0) var<storage> input: array<f32>;
@group(0) @binding(1) var<storage> weights: array<f32>;
@group(0) @binding(2) var<storage, read_write> output: array<f32>;

var<workgroup> halo: array<array<f32, 32>, 18>;

@compute @workgroup_size(16, 16)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_id) local: vec3u) {
    let n = id.z / O;
    let o = id.z % O;
    var sum = 0.0;
    for (var c = 0u; c < C; c++) {
        for (var i = local.y * 16 + local.x; i < 18 * 18; i += 256) {
            let cell = vec2u(i / 18, i % 18);
            let at = id.xy - local.xy + cell - 1; // −1 wraps round, and so lies outside
            var value = 0.0;
            if at.x < W && at.y < H {
                value = input[((n * C + c) * H + at.y) * W + at.x];
            }
            halo[cell.y][cell.x] = value;
        }
        workgroupBarrier(); // the halo is full
        for (var ky = 0u; ky < 3; ky++) {
            for (var kx = 0u; kx < 3; kx++) {
                let weight = weights[((o * C + c) * 3 + ky) * 3 + kx];
                sum += weight * halo[local.y + ky][local.x + kx];
            }
        }
        workgroupBarrier(); // the halo has been used
    }
    if id.x < W && id.y < H {
        output[(id.z * H + id.y) * W + id.x] = sum;
    }
}
