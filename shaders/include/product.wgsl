// After im2col, the convolution is the patch matrix times the filters. One invocation makes one
// pixel of one output quad, from the `product` of the file that includes this one.
@group(0) @binding(3) var<storage> bias: array<Quad>;
@group(0) @binding(4) var<storage, read_write> output: array<OutputQuad>; // n, o/4, oy, ox

@compute @workgroup_size(16, 4, 1)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let area = layer.out_height * layer.out_width;
    let p = id.x;
    let out_quad = id.y;
    if p >= layer.images * area || out_quad >= quads(layer.out_channels) {
        return;
    }

    let at = (p / area * quads(layer.out_channels) + out_quad) * area + p % area;
    output[at] = finish(product(p, out_quad), bias[out_quad], output[at]);
}
