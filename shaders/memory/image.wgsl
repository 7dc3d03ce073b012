// Copies between an image and a buffer that holds its texels row by row, with no row padding.
{% include "include/precision.wgsl" %}
{% include "include/image.wgsl" %}
{% if into_image %}
@group(0) @binding(0) var<storage> texels: array<Quad>;
@group(0) @binding(1) var image: OutputImage;
{% else %}
@group(0) @binding(0) var<storage, read_write> texels: array<Quad>;
@group(0) @binding(1) var image: texture_2d<f32>;
{% endif %}

@compute @workgroup_size(16, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let width = textureDimensions(image).x;
    let i = id.y * width + id.x;
    if id.x < width && i < arrayLength(&texels) {
{% if into_image %}
        textureStore(image, id.xy, vec4f(texels[i]));
{% else %}
        texels[i] = Quad(textureLoad(image, id.xy, 0));
{% endif %}
    }
}
