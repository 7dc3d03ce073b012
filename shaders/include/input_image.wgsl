// The input image is W * quads wide and N * H high: a row holds each quad's pixels in turn.
@group(0) @binding(1) var input: texture_2d<f32>;

fn input_at(n: u32, quad: u32, y: i32, x: i32) -> vec4f {
    if y < 0 || x < 0 {
        return vec4f(0.0);
    }
    let width = layer.width * quads(layer.channels);
    return load(input, quad * layer.width + u32(x), n * layer.height + u32(y), width);
}

