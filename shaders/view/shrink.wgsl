// Averages the values of some maps that lie under each screen pixel, and their magnitudes.
// A tensor in bands takes one dispatch for each, and they add up.
{% include "include/precision.wgsl" %}
{% include "include/mark.wgsl" %}
struct Shrink {
    origin: vec2f, // the map position of the tile's top left corner
    scale: vec2f,  // map pixels for each screen pixel
    tile: vec2u,
    map: vec2u,
    band_rows: vec2u,
    first_plane: u32,
}

// Where each lane of one quad goes: the number of a plane of `averages`, or UNUSED.
struct Wanted {
    planes: vec4u,
    quad: u32,
}

const UNUSED = 0xffffffffu;
@group(0) @binding(0) var<uniform> shrink: Shrink;
@group(0) @binding(1) var<storage> values: array<StoredQuad>;
@group(0) @binding(2) var<storage> wanted: array<Wanted>;
@group(0) @binding(3) var<storage, read_write> averages: array<vec2f>;

@compute @workgroup_size(16, 4)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if any(id.xy >= shrink.tile) {
        return;
    }
    // When magnified, a screen pixel shows just the map pixel under its centre.
    let map = vec2f(shrink.map);
    let centre = shrink.origin + (vec2f(id.xy) + 0.5) * shrink.scale;
    let nearest = clamp(floor(centre), vec2f(0.0), map - 1.0);
    let magnified = shrink.scale <= vec2f(1.0);
    let low = select(clamp(centre - 0.5 * shrink.scale, vec2f(0.0), map - 1.0), nearest, magnified);
    let high = select(clamp(centre + 0.5 * shrink.scale, low + 1.0, map), nearest + 1.0, magnified);

    let first = max(vec2u(low), vec2u(0u, shrink.band_rows.x));
    let end = min(vec2u(ceil(high)), vec2u(shrink.map.x, shrink.band_rows.y));
    if first.y >= end.y {
        return;
    }
    // Past 128 pixels a side, take evenly spaced ones: drivers limit how long a loop may run.
    let step = vec2u(shrink.scale) / 128u + 1u;
    let request = wanted[id.z];
    let plane = (shrink.first_plane + request.quad) * (shrink.band_rows.y - shrink.band_rows.x);
    var sum = vec4f(0.0);
    var magnitude = vec4f(0.0);
    var unwritten = vec4(false);
    for (var y = first.y; y < end.y; y += step.y) {
        let row = (plane + y - shrink.band_rows.x) * shrink.map.x;
        let height = (min(f32(min(y + step.y, end.y)), high.y) - max(f32(y), low.y)) / (high.y - low.y);
        for (var x = first.x; x < end.x; x += step.x) {
            let width = (min(f32(x + step.x), high.x) - max(f32(x), low.x)) / (high.x - low.x);
            let bits = widen_quad(values[row + x]);
            let value = bitcast<vec4f>(bits);
            sum += value * (width * height);
            magnitude += abs(value) * (width * height);
            unwritten |= bits >= vec4u(WIDENED_MARK);
        }
    }

    let continues = u32(low.y) < shrink.band_rows.x;
{% for lane in "xyzw" %}
    if request.planes.{{ lane }} != UNUSED {
        let at = (request.planes.{{ lane }} * shrink.tile.y + id.y) * shrink.tile.x + id.x;
        var both = vec2f(sum.{{ lane }}, magnitude.{{ lane }});
        if continues {
            both += averages[at];
        }
        averages[at] = vec2f(bitcast<f32>(select(bitcast<u32>(both.x), UNUSED, unwritten.{{ lane }})), both.y);
    }
{% endfor %}
}
