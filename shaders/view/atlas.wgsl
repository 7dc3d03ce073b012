// Averages the values that lie under each screen pixel, and colours them into tiles of an atlas.
// An invocation makes one pixel of the maps of one quad or, with `is_rgb`, of three maps as one tile.
{% include "include/precision.wgsl" %}
{% include "include/mark.wgsl" %}
struct View {
    origin: vec2f, // the map position of a tile's top left corner
    scale: vec2f,  // map pixels for each screen pixel
    tile: vec2u,
    map: vec2u,
    band_rows: vec2u,
    first_plane: u32,
    band: u32,
    marks: vec3u, // the colours of NaN, infinity and never written
    mark_size: u32,
}

// One map in each lane.
struct Lanes {
    maps: vec4u,
    corners: vec4u, // of its tile in the atlas, with y in the upper half; or UNUSED
    ramps: vec4u,
    low: vec4f,
    high: vec4f,
}

struct Average {
    value: vec4u, // as bits, which keep the mark of what was never written
    magnitude: vec4f,
}

const UNUSED = 0xffffffffu;
const EXPONENT = 0x7f800000u;
@group(0) @binding(0) var<uniform> view: View;
@group(0) @binding(1) var<storage> values: array<StoredQuad>;
@group(0) @binding(2) var<storage> wanted: array<Lanes>;
@group(0) @binding(3) var<storage> ramps: array<u32>; // 256 colours each
@group(0) @binding(4) var atlas: texture_storage_2d<rgba8unorm, write>;
// What a band hands to the next, for the rows of a tile that lie across both: at most two.
@group(0) @binding(5) var<storage, read_write> handed: array<Average>;

fn load(maps: vec4u, pixel: u32) -> vec4u {
    let at = (view.first_plane + maps / 4u) * (view.band_rows.y - view.band_rows.x) * view.map.x + pixel;
{% if is_rgb %}
    return vec4u({% for lane in "xyz" %}widen_quad(values[at.{{ lane }}])[maps.{{ lane }} % 4u], {% endfor %}0u);
{% else %}
    return widen_quad(values[at.x]);
{% endif %}
}

// The share of the average over `low..high` that comes from the pixels `first..end`.
fn average_of(maps: vec4u, low: vec2f, high: vec2f, first: vec2u, end: vec2u) -> Average {
    // Past 128 pixels a side, take evenly spaced ones: drivers limit how long a loop may run.
    let step = vec2u(view.scale) / 128u + 1u;
    let per_pixel = 1.0 / (high - low);
    var sum = vec4f(0.0);
    var magnitude = vec4f(0.0);
    var highest = vec4u(0u);
    for (var y = first.y; y < end.y; y += step.y) {
        let height = (min(f32(min(y + step.y, end.y)), high.y) - max(f32(y), low.y)) * per_pixel.y;
        for (var x = first.x; x < end.x; x += step.x) {
            let weight = (min(f32(x + step.x), high.x) - max(f32(x), low.x)) * per_pixel.x * height;
            let bits = load(maps, (y - view.band_rows.x) * view.map.x + x);
            sum += bitcast<vec4f>(bits) * weight;
            magnitude += abs(bitcast<vec4f>(bits)) * weight;
            highest = max(highest, bits);
        }
    }
    return Average(select(bitcast<vec4u>(sum), vec4u(UNWRITTEN), highest >= vec4u(WIDENED_MARK)), magnitude);
}

fn added(a: Average, b: Average) -> Average {
    let sum = bitcast<vec4u>(bitcast<vec4f>(a.value) + bitcast<vec4f>(b.value));
    let is_unwritten = max(a.value, b.value) == vec4u(UNWRITTEN);
    return Average(select(sum, vec4u(UNWRITTEN), is_unwritten), a.magnitude + b.magnitude);
}

// Where values lie in their ranges. Halved, so that the difference of huge values is finite.
fn share(lanes: Lanes, value: vec4f) -> vec4f {
    return saturate((value * 0.5 - lanes.low * 0.5) / max(lanes.high * 0.5 - lanes.low * 0.5, vec4f(1e-37)));
}

// Each mark has a pattern as well as a colour: solid, chequered and hatched.
fn mark(bits: u32, at: vec2u) -> vec4f {
    // A CPU divides floats eight at a time, and integers one by one.
    let cell = vec3u((vec3f(vec3u(at, at.x + at.y)) + 0.5) / f32(view.mark_size));
    let is_unwritten = bits >= WIDENED_MARK;
    let is_infinite = (bits & 0x007fffffu) == 0u;
    let colour = select(select(view.marks.x, view.marks.y, is_infinite), view.marks.z, is_unwritten);
    let stripe = select(select(0u, cell.x + cell.y, is_infinite), cell.z, is_unwritten);
    return unpack4x8unorm(colour) * select(vec4f(1.0), vec4f(0.55, 0.55, 0.55, 1.0), stripe % 2u == 1u);
}

// `odd` is the bits of a value that is not finite, or else zero.
fn store(corner: u32, at: vec2u, colour: vec4f, odd: u32) {
    textureStore(atlas, vec2u(corner & 0xffffu, corner >> 16u) + at, select(colour, mark(odd, at), odd != 0u));
}

fn paint(lanes: Lanes, at: vec2u, average: Average) {
    let value = bitcast<vec4f>(average.value);
    let odd = select(vec4u(0u), average.value, (average.value & vec4u(EXPONENT)) == vec4u(EXPONENT));
{% if is_rgb %}
    store(lanes.corners.x, at, vec4f(share(lanes, value).xyz, 1.0), max(odd.x, max(odd.y, odd.z)));
{% else %}
    // Fine detail of both signs would average to zero and vanish. Mixing the colours of the two
    // signs shows it as a shrunk full-size picture would.
    let below = lanes.ramps * 256u + min(vec4u(share(lanes, -average.magnitude) * 255.0 + 0.5), vec4u(255u));
    let above = lanes.ramps * 256u + min(vec4u(share(lanes, average.magnitude) * 255.0 + 0.5), vec4u(255u));
    let positive = saturate(0.5 + 0.5 * value / max(average.magnitude, vec4f(1e-37)));
{% for lane in "xyzw" %}
    if lanes.corners.{{ lane }} != UNUSED {
        let colour = mix(unpack4x8unorm(ramps[below.{{ lane }}]), unpack4x8unorm(ramps[above.{{ lane }}]), positive.{{ lane }});
        store(lanes.corners.{{ lane }}, at, colour, odd.{{ lane }});
    }
{% endfor %}
{% endif %}
}

@compute @workgroup_size(16, 4)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) group: vec3u) {
    let lanes = wanted[group.z];
    // When magnified, a screen pixel shows just the map pixel under its centre.
    let map = vec2f(view.map);
    let centre = view.origin + (vec2f(id.xy) + 0.5) * view.scale;
    let nearest = clamp(floor(centre), vec2f(0.0), map - 1.0);
    let magnified = view.scale <= vec2f(1.0);
    let low = select(clamp(centre - 0.5 * view.scale, vec2f(0.0), map - 1.0), nearest, magnified);
    let high = select(clamp(centre + 0.5 * view.scale, low + 1.0, map), nearest + 1.0, magnified);

    let first = max(vec2u(low), vec2u(0u, view.band_rows.x));
    let end = min(vec2u(ceil(high)), vec2u(view.map.x, view.band_rows.y));
    if any(id.xy >= view.tile) || first.y >= end.y {
        return;
    }
    var average = average_of(lanes.maps, low, high, first, end);
{% if has_bands %}
    let slots = 2u * ((group.z * 2u + id.y % 2u) * view.tile.x + id.x);
    if u32(low.y) < first.y {
        average = added(average, handed[slots + (view.band + 1u) % 2u]);
    }
    if u32(ceil(high.y)) > end.y {
        handed[slots + view.band % 2u] = average;
        return;
    }
{% endif %}
    paint(lanes, id.xy, average);
}
