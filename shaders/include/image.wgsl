alias OutputImage = texture_storage_2d<{{ "rgba16float" if precision == "f16" else "rgba32float" }}, write>;

// Texel (u, v) of an image `width` wide. One too wide for the device is stored in narrower
// rows, its texels in the same order.
fn texel(u: u32, v: u32, width: u32, stored: vec2u) -> vec2u {
    if stored.x == width {
        return vec2u(u, v);
    }
    let i = v * width + u;
    return vec2u(i % stored.x, i / stored.x);
}

fn load(image: texture_2d<f32>, u: u32, v: u32, width: u32) -> vec4f {
    return textureLoad(image, texel(u, v, width, textureDimensions(image)), 0);
}

