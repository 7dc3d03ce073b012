{% include "include/layer.wgsl" %}
// Glue reads and writes nc4hw4. A shape is (N, C, H, W), and a place is (n, quad, y, x).
// The settings start with the output's shape.
@group(0) @binding(1) var<storage> settings: array<u32>;
@group(0) @binding(2) var<storage, read_write> output: array<Quad>;

const WORKGROUP = {{ workgroup }}u;

fn shape_at(i: u32) -> vec4u {
    return vec4u(settings[i], settings[i + 1u], settings[i + 2u], settings[i + 3u]);
}

fn in_quads(shape: vec4u) -> vec4u {
    return vec4u(shape.x, quads(shape.y), shape.zw);
}

// Counts through `lengths`, the last one fastest.
fn unravel(i: u32, lengths: vec4u) -> vec4u {
    let row = i / lengths.w;
    let plane = row / lengths.z;
    return vec4u(plane / lengths.y, plane % lengths.y, row % lengths.z, i % lengths.w);
}

fn address(place: vec4u, shape: vec4u) -> u32 {
    return ((place.x * quads(shape.y) + place.y) * shape.z + place.z) * shape.w + place.w;
}

fn output_shape() -> vec4u {
    return shape_at(0u);
}

// The place of output quad `i`. Past the last quad, its n is past the last image.
fn output_place(i: u32) -> vec4u {
    return unravel(i, in_quads(output_shape()));
}

fn invocation(id: vec3u, groups: vec3u) -> u32 {
    return id.y * groups.x * WORKGROUP + id.x;
}

fn store(i: u32, value: vec4f) {
    output[i] = Quad(select(vec4f(0.0), value, real_lanes(output_place(i).y, layer.out_channels)));
}

// A NaN wins.
fn larger(a: vec4f, b: vec4f) -> vec4f {
    return select(a, b, ((b > a) & !is_nan(a)) | is_nan(b));
}

