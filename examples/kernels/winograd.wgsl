// A tile is 4×4 inputs and gives 2×2 outputs. Each column of a matrix here is a row of pixels.
struct Sizes {
    input: vec2i,
    output: vec2i,
    pad: vec2i,
    // The tiles across and down one image, and of all the images.
    grid: vec2i,
    tiles: i32,
    channels: i32,
    maps: i32,
}

@group(0) @binding(0) var<storage> input: array<f32>;
@group(0) @binding(1) var<storage> weights: array<f32>;
@group(0) @binding(2) var<storage> bias: array<f32>;
@group(0) @binding(3) var<storage, read_write> output: array<f32>;
@group(0) @binding(4) var<storage, read_write> filters: array<mat4x4f>;
@group(0) @binding(5) var<storage, read_write> tiles: array<mat4x4f>;
@group(0) @binding(6) var<uniform> sizes: Sizes;

override THREADS = 64;

const OF_FILTER = mat3x4f(1, 0.5, 0.5, 0, 0, 0.5, -0.5, 0, 0, 0.5, 0.5, 1);
const OF_TILE = mat4x4f(1, 0, 0, 0, 0, 1, -1, 1, -1, 1, 1, 0, 0, 0, 0, -1);
const OF_SUM = mat4x2f(1, 0, 1, 1, 1, -1, 0, -1);

// The column, row and image of a tile's first output.
fn corner(tile: i32) -> vec3i {
    let row = tile / sizes.grid.x;
    return vec3i(2 * (tile % sizes.grid.x), 2 * (row % sizes.grid.y), row / sizes.grid.y);
}

@compute @workgroup_size(64)
fn transform_filters(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= arrayLength(&filters) {
        return;
    }
    var taps: mat3x3f;
    for (var k = 0u; k < 9; k++) {
        taps[k / 3][k % 3] = weights[9 * id.x + k];
    }
    filters[id.x] = OF_FILTER * taps * transpose(OF_FILTER);
}

@compute @workgroup_size(THREADS)
fn transform_tiles(@builtin(global_invocation_id) id: vec3u) {
    let tile = i32(id.x);
    let channel = i32(id.y);
    if tile >= sizes.tiles {
        return;
    }
    let first = corner(tile);
    let plane = first.z * sizes.channels + channel;
    var pixels: mat4x4f;
    for (var k = 0; k < 16; k++) {
        let at = first.xy - sizes.pad + vec2i(k % 4, k / 4);
        if all(at >= vec2i(0)) && all(at < sizes.input) {
            pixels[k / 4][k % 4] = input[(plane * sizes.input.y + at.y) * sizes.input.x + at.x];
        }
    }
    tiles[channel * sizes.tiles + tile] = OF_TILE * pixels * transpose(OF_TILE);
}

@compute @workgroup_size(THREADS)
fn multiply(@builtin(global_invocation_id) id: vec3u) {
    let tile = i32(id.x);
    let map = i32(id.y);
    if tile >= sizes.tiles {
        return;
    }
    var sum: mat4x4f;
    for (var channel = 0; channel < sizes.channels; channel++) {
        let a = filters[map * sizes.channels + channel];
        let b = tiles[channel * sizes.tiles + tile];
        sum += mat4x4f(a[0] * b[0], a[1] * b[1], a[2] * b[2], a[3] * b[3]);
    }
    let results = OF_SUM * sum * transpose(OF_SUM);
    let first = corner(tile);
    let plane = first.z * sizes.maps + map;
    for (var k = 0; k < 4; k++) {
        let at = first.xy + vec2i(k % 2, k / 2);
        if all(at < sizes.output) {
            output[(plane * sizes.output.y + at.y) * sizes.output.x + at.x] = results[k / 2][k % 2] + bias[map];
        }
    }
}
