// im2col-tiled: patches gathered into tiles of 4 pixels by 4 channels, ready for a 4×4 product.
// One invocation copies every tap of one pixel and one quad. Where the pixels do not fill the
// last row of tiles, the rest of that row is never written.
{% include "include/layer.wgsl" %}
{% include "include/image.wgsl" %}
{% include "include/input_image.wgsl" %}
@group(0) @binding(2) var patches: OutputImage; // texel (4 * (c/4 * taps + tap) + p%4, p/4)

@compute @workgroup_size(256, 1, 1)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let in_quads = quads(layer.channels);
    let at = output_pixel(id.x);
    let n = at.z / in_quads;
    let quad = at.z % in_quads;
    if n >= layer.images {
        return;
    }

    let p = (n * layer.out_height + at.y) * layer.out_width + at.x;
    let taps = layer.size.x * layer.size.y;
    for (var ky = 0u; ky < layer.size.y; ky++) {
        for (var kx = 0u; kx < layer.size.x; kx++) {
            let tile = quad * taps + ky * layer.size.x + kx;
            let cell = texel(4u * tile + p % 4u, p / 4u, 4u * in_quads * taps, textureDimensions(patches));
            textureStore(patches, cell, input_at(n, quad, tap_y(at.y, ky), tap_x(at.x, kx)));
        }
    }
}
