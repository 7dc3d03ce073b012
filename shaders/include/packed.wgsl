// The tuned kernels read and write nc4hw4, with zero in the spare lanes.
@group(0) @binding(1) var<storage> input: array<Quad>;

// Of one pixel in input plane n * quads + c/4. A row or column of -1 gives that of the first.
fn input_address(plane: u32, y: i32, x: i32) -> u32 {
    return plane * (layer.height * layer.width) + u32(max(x, 0)) + u32(max(y, 0)) * layer.width;
}

// A row or column of -1 reads as zero.
fn input_at(plane: u32, y: i32, x: i32) -> vec4f {
    return select(vec4f(0.0), vec4f(input[input_address(plane, y, x)]), (y | x) >= 0);
}

fn output_address(n: u32, quad: u32, oy: u32, ox: u32) -> u32 {
    return ((n * quads(layer.out_channels) + quad) * layer.out_height + oy) * layer.out_width + ox;
}

fn without_spare_lanes(quad: u32, value: vec4f) -> Quad {
    let real = real_lanes(quad, layer.out_channels);
    return Quad(select(vec4f(0.0), value, real | vec4(layer.out_channels % 4u == 0u)));
}

