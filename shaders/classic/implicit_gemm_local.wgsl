// implicit-gemm-local: a workgroup makes 32 pixels by 32 channels. The sum advances 8 terms at
// a time through workgroup memory, so each cell and weight is fetched once and used 8 times.
{% include "include/layer.wgsl" %}
{% include "include/activation.wgsl" %}
{% include "include/gemm.wgsl" %}
const TERMS = 8u;
var<workgroup> staged_cells: array<array<array<f32, 4>, TERMS>, 8>; // column, term, pixel
var<workgroup> staged_weights: array<array<vec4f, TERMS>, 8>;       // row, term

@compute @workgroup_size(8, 8, 1)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_id) local: vec3u) {
    let first = id.x * 4u;
    let out_quad = id.y;
    let n = id.z;
    let taps = layer.size.x * layer.size.y;
    let end = layer.end_channel * taps;

    // Nobody returns early: invocations past the edge still stage for the others.
    let staged_pixel = output_pixel(first + local.y);
    var sums: mat4x4f;
    for (var base = layer.first_channel * taps; base < end; base += TERMS) {
        let terms = min(TERMS, end - base);
        // Rows 0 to 3 each stage one of their column's four pixels; column 0 stages weights.
        for (var i = 0u; i < terms; i++) {
            let term = base + i;
            if local.y < 4u {
                let tap = term % taps;
                staged_cells[local.x][i][local.y] =
                    matrix_cell(n, staged_pixel, term / taps, tap / layer.size.x, tap % layer.size.x);
            }
            if local.x == 0u && out_quad < quads(layer.out_channels) {
                staged_weights[local.y][i] = vec4f(weights[out_quad * layer.channels * taps + term]);
            }
        }
        workgroupBarrier();
        for (var i = 0u; i < terms; i++) {
            let cells = staged_cells[local.x][i];
            sums += outer(vec4f(cells[0], cells[1], cells[2], cells[3]), staged_weights[local.y][i]);
        }
        workgroupBarrier();
    }
    store(n, out_quad, first, sums);
}
