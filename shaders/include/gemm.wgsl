// Both implicit GEMM kernels read plain channels and write quads. Each plane of the input and
// of the output starts on a 16-byte boundary.
@group(0) @binding(1) var<storage> input: array<Real>;   // n, c, y, x
@group(0) @binding(2) var<storage> weights: array<Quad>; // o/4, c, ky, kx
@group(0) @binding(3) var<storage> bias: array<Quad>;
@group(0) @binding(4) var<storage, read_write> output: array<OutputQuad>; // n, o/4, oy, ox

const REAL_BYTES = {{ 2 if precision == "f16" else 4 }}u;
const OUTPUT_QUAD_BYTES = {{ 8 if (output_precision or precision) == "f16" else 16 }}u;

fn plane_step(elements: u32, element_bytes: u32) -> u32 {
    return (elements * element_bytes + 15u) / 16u * 16u / element_bytes;
}

fn pixel_count() -> u32 {
    return layer.out_height * layer.out_width;
}

// One cell of the im2col matrix, which is never stored. Past the last pixel it is zero.
fn matrix_cell(n: u32, pixel: vec3u, c: u32, ky: u32, kx: u32) -> f32 {
    let x = tap_x(pixel.x, kx);
    let y = tap_y(pixel.y, ky);
    if x < 0 || y < 0 || pixel.z > 0u {
        return 0.0;
    }
    let plane = (n * layer.channels + c) * plane_step(layer.height * layer.width, REAL_BYTES);
    return f32(input[plane + u32(y) * layer.width + u32(x)]);
}

fn output_address(n: u32, out_quad: u32, p: u32) -> u32 {
    return (n * quads(layer.out_channels) + out_quad) * plane_step(pixel_count(), OUTPUT_QUAD_BYTES) + p;
}

// `sums` has a column for each of four pixels.
fn store(n: u32, out_quad: u32, first: u32, sums: mat4x4f) {
    for (var i = 0u; i < 4u && first + i < pixel_count() && out_quad < quads(layer.out_channels); i++) {
        let at = output_address(n, out_quad, first + i);
        output[at] = finish(sums[i], bias[out_quad], output[at]);
    }
}

// One term of the product: four pixels by four output channels.
fn outer(cells: vec4f, weight: vec4f) -> mat4x4f {
    return mat4x4f(cells.x * weight, cells.y * weight, cells.z * weight, cells.w * weight);
}

