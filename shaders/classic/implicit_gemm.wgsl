// implicit-gemm: the im2col matrix times the filters, computing each cell of the matrix when it
// is needed. One invocation makes four consecutive pixels, which may span rows, of one quad.
{% include "include/layer.wgsl" %}
{% include "include/activation.wgsl" %}
{% include "include/gemm.wgsl" %}
@compute @workgroup_size(16, 4, 1)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let first = id.x * 4u;
    let out_quad = id.y;
    let n = id.z;
    if first >= pixel_count() || out_quad >= quads(layer.out_channels) {
        return;
    }

    let p0 = output_pixel(first);
    let p1 = output_pixel(first + 1u);
    let p2 = output_pixel(first + 2u);
    let p3 = output_pixel(first + 3u);
    var sums: mat4x4f;
    for (var c = layer.first_channel; c < layer.end_channel; c++) {
        for (var ky = 0u; ky < layer.size.y; ky++) {
            for (var kx = 0u; kx < layer.size.x; kx++) {
                let cells = vec4f(
                    matrix_cell(n, p0, c, ky, kx),
                    matrix_cell(n, p1, c, ky, kx),
                    matrix_cell(n, p2, c, ky, kx),
                    matrix_cell(n, p3, c, ky, kx),
                );
                let weight = weights[((out_quad * layer.channels + c) * layer.size.y + ky) * layer.size.x + kx];
                sums += outer(cells, vec4f(weight));
            }
        }
    }
    store(n, out_quad, first, sums);
}
