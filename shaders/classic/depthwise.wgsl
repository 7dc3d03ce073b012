// depthwise: each channel has its own filter, so the four lanes of a texel never mix.
// One invocation makes two neighbouring pixels of one quad, and shares texels between them.
{% include "include/layer.wgsl" %}
{% include "include/activation.wgsl" %}
{% include "include/image.wgsl" %}
{% include "include/input_image.wgsl" %}
@group(0) @binding(2) var weights: texture_2d<f32>; // texel (ky * KW + kx, c/4)
@group(0) @binding(3) var bias: texture_2d<f32>;    // texel (c/4, 0)
@group(0) @binding(4) var output: OutputImage;      // texel (c/4 * OW + ox, n * OH + oy)

fn store(n: u32, quad: u32, oy: u32, ox: u32, sum: vec4f) {
    let width = layer.out_width * quads(layer.channels);
    let at = texel(quad * layer.out_width + ox, n * layer.out_height + oy, width, textureDimensions(output));
    textureStore(output, at, activate(sum));
}

@compute @workgroup_size(8, 8, 1)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let ox = id.x * 2u;
    let oy = id.y;
    let n = id.z / quads(layer.channels);
    let quad = id.z % quads(layer.channels);
    if ox >= layer.out_width || oy >= layer.out_height {
        return;
    }

    // With equal stride and dilation, the right pixel's tap is the left pixel's next one.
    let shares_texels = layer.stride.x == layer.dilation.x;
    var left_sum = load(bias, quad, 0u, quads(layer.channels));
    var right_sum = left_sum;
    for (var ky = 0u; ky < layer.size.y; ky++) {
        let y = tap_y(oy, ky);
        var right = vec4f(0.0);
        for (var kx = 0u; kx < layer.size.x; kx++) {
            var left = right;
            if kx == 0u || !shares_texels {
                left = input_at(n, quad, y, tap_x(ox, kx));
            }
            right = input_at(n, quad, y, tap_x(ox + 1u, kx));
            let weight = load(weights, ky * layer.size.x + kx, quad, layer.size.x * layer.size.y);
            left_sum += left * weight;
            right_sum += right * weight;
        }
    }
    store(n, quad, oy, ox, left_sum);
    if ox + 1u < layer.out_width {
        store(n, quad, oy, ox + 1u, right_sum);
    }
}
