// Colours the averages of shrink.wgsl into an atlas with one tile for each map on screen.
struct Atlas {
    tile: vec2u,
    columns: u32,
    mark_size: u32,
    marks: vec4u, // the colours of NaN, infinity and never written
}

struct Tile {
    planes: vec3u,
    // The ramp's number, or RGB for three planes as red, green and blue.
    ramp: u32,
    low: vec4f,
    high: vec4f,
}

const RGB = 0xffffffffu;
@group(0) @binding(0) var<uniform> atlas: Atlas;
@group(0) @binding(1) var<storage> averages: array<f32>;
@group(0) @binding(2) var<storage> tiles: array<Tile>;
@group(0) @binding(3) var<storage> ramps: array<u32>; // 256 colours each
@group(0) @binding(4) var picture: texture_storage_2d<rgba8unorm, write>;

fn average(plane: u32, at: vec2u) -> f32 {
    return averages[(plane * atlas.tile.y + at.y) * atlas.tile.x + at.x];
}

// Each mark has a pattern as well as a colour: solid, chequered and hatched.
fn mark(bits: u32, at: vec2u) -> vec4f {
    let cell = at / atlas.mark_size;
    let shade = vec4f(0.55, 0.55, 0.55, 1.0);
    if bits >= 0xffffe000u {
        return unpack4x8unorm(atlas.marks.z) * select(vec4f(1.0), shade, (at.x + at.y) / atlas.mark_size % 2u == 1u);
    }
    if (bits & 0x007fffffu) == 0u {
        return unpack4x8unorm(atlas.marks.y) * select(vec4f(1.0), shade, (cell.x + cell.y) % 2u == 1u);
    }
    return unpack4x8unorm(atlas.marks.x);
}

@compute @workgroup_size(16, 4)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if any(id.xy >= atlas.tile) {
        return;
    }
    let tile = tiles[id.z];
    var value = vec3f(average(tile.planes.x, id.xy));
    if tile.ramp == RGB {
        value = vec3f(value.x, average(tile.planes.y, id.xy), average(tile.planes.z, id.xy));
    }
    let span = max(tile.high.xyz * 0.5 - tile.low.xyz * 0.5, vec3f(1e-37));
    let share = saturate((value * 0.5 - tile.low.xyz * 0.5) / span);
    var colour = vec4f(share, 1.0);
    if tile.ramp != RGB {
        colour = unpack4x8unorm(ramps[tile.ramp * 256u + u32(share.x * 255.0 + 0.5)]);
    }

    let bits = bitcast<vec3u>(value);
    let odd = select(vec3u(0u), bits, (bits & vec3u(0x7f800000u)) == vec3u(0x7f800000u));
    if any(odd != vec3u(0u)) {
        colour = mark(max(odd.x, max(odd.y, odd.z)), id.xy);
    }
    textureStore(picture, vec2u(id.z % atlas.columns, id.z / atlas.columns) * atlas.tile + id.xy, colour);
}
