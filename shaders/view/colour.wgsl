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
@group(0) @binding(1) var<storage> averages: array<vec2f>; // of values, and of their magnitudes
@group(0) @binding(2) var<storage> tiles: array<Tile>;
@group(0) @binding(3) var<storage> ramps: array<u32>; // 256 colours each
@group(0) @binding(4) var picture: texture_storage_2d<rgba8unorm, write>;

fn average(plane: u32, at: vec2u) -> vec2f {
    return averages[(plane * atlas.tile.y + at.y) * atlas.tile.x + at.x];
}

// Where values lie in the tile's ranges. Halved, so that the difference of huge values is finite.
fn share(tile: Tile, value: vec3f) -> vec3f {
    return saturate((value * 0.5 - tile.low.xyz * 0.5) / max(tile.high.xyz * 0.5 - tile.low.xyz * 0.5, vec3f(1e-37)));
}

fn ramp(number: u32, share: f32) -> vec4f {
    return unpack4x8unorm(ramps[number * 256u + u32(share * 255.0 + 0.5)]);
}

// Each mark has a pattern as well as a colour: solid, chequered and hatched.
fn mark(bits: u32, at: vec2u) -> vec4f {
    // A CPU divides floats eight at a time, and integers one by one.
    let cell = vec3u((vec3f(vec3u(at, at.x + at.y)) + 0.5) / f32(atlas.mark_size));
    let shade = vec4f(0.55, 0.55, 0.55, 1.0);
    if bits >= 0xffffe000u {
        return unpack4x8unorm(atlas.marks.z) * select(vec4f(1.0), shade, cell.z % 2u == 1u);
    }
    if (bits & 0x007fffffu) == 0u {
        return unpack4x8unorm(atlas.marks.y) * select(vec4f(1.0), shade, (cell.x + cell.y) % 2u == 1u);
    }
    return unpack4x8unorm(atlas.marks.x);
}

fn colour_at(tile: Tile, at: vec2u) -> vec4f {
    let first = average(tile.planes.x, at);
    var value = vec3f(first.x);
    var colour: vec4f;
    if tile.ramp == RGB {
        value = vec3f(first.x, average(tile.planes.y, at).x, average(tile.planes.z, at).x);
        colour = vec4f(share(tile, value), 1.0);
    } else {
        // Fine detail of both signs would average to zero and vanish. Mixing the colours of the
        // two signs shows it as a shrunk full-size picture would.
        let ends = share(tile, vec3f(-first.y, first.y, 0.0));
        let positive = saturate(0.5 + 0.5 * first.x / max(first.y, 1e-37));
        colour = mix(ramp(tile.ramp, ends.x), ramp(tile.ramp, ends.y), positive);
    }

    let bits = bitcast<vec3u>(value);
    let odd = select(vec3u(0u), bits, (bits & vec3u(0x7f800000u)) == vec3u(0x7f800000u));
    return select(colour, mark(max(odd.x, max(odd.y, odd.z)), at), any(odd != vec3u(0u)));
}

// An invocation takes several rows, since on a CPU loading the tile costs more than a pixel does.
@compute @workgroup_size(16, 4)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let tile = tiles[id.z];
    let corner = vec2u(id.z % atlas.columns, id.z / atlas.columns) * atlas.tile;
    for (var at = id.xy; all(at < atlas.tile); at.y += groups.y * 4u) {
        textureStore(picture, corner + at, colour_at(tile, at));
    }
}
