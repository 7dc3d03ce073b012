// Moves values about by tables: see `Gather`. One invocation makes one quad.
{% include "include/glue.wgsl" %}
{% for r in range(routes) %}
@group(0) @binding({{ 3 + r }}) var<storage> input{{ r }}: array<Quad>;
{% endfor %}

// Where things are in the settings. The digits' lengths come last digit first. Then each route has
// its input's shape, whether its channels are last, and the offset and weight of every pick.
const FILL = 4u;
const DIGITS = 5u;
const PICKS = 6u;
const WHOLE_HEIGHT = 7u;
const FIRST_IMAGE = 8u;
const FIRST_ROW = 9u;
const CHANNELS_LAST = 10u;
const LENGTHS = 11u;

struct Source {
    is_picked: bool,
    address: u32,
    lane: u32,
    weight: f32,
}

fn follow(route: u32, place: u32) -> Source {
    let start = LENGTHS + settings[DIGITS] + route * (5u + 2u * settings[PICKS]);
    var table = start + 5u;
    var rest = place;
    var offset = 0u;
    var weight = 1.0;
    for (var digit = 0u; digit < settings[DIGITS]; digit++) {
        let length = settings[LENGTHS + digit];
        let pick = table + 2u * (rest % length);
        if settings[pick] == 0xffffffffu {
            return Source();
        }
        offset += settings[pick];
        weight *= bitcast<f32>(settings[pick + 1u]);
        rest /= length;
        table += 2u * length;
    }
    let shape = shape_at(start);
    let channels_last = settings[start + 4u] != 0u;
    let logical = unravel(offset, select(shape, shape.xzwy, channels_last));
    let at = select(logical, logical.xwyz, channels_last);
    return Source(true, address(vec4u(at.x, at.y / 4u, at.zw), shape), at.y % 4u, weight);
}

// Where an element of this band is in the whole output, in its logical order.
fn logical_place(in_band: vec4u) -> u32 {
    var shape = output_shape();
    shape.z = settings[WHOLE_HEIGHT];
    var at = in_band + vec4u(settings[FIRST_IMAGE], 0u, settings[FIRST_ROW], 0u);
    at.y = min(at.y, shape.y - 1u);
    if settings[CHANNELS_LAST] != 0u {
        shape = shape.xzwy;
        at = at.xzwy;
    }
    return ((at.x * shape.y + at.y) * shape.z + at.z) * shape.w + at.w;
}

fn element(at: vec4u) -> f32 {
    let place = logical_place(at);
    var sum = 0.0;
    var is_picked = false;
{% for r in range(routes) %}
    let source{{ r }} = follow({{ r }}u, place);
    if source{{ r }}.is_picked {
        sum += source{{ r }}.weight * f32(input{{ r }}[source{{ r }}.address][source{{ r }}.lane]);
        is_picked = true;
    }
{% endfor %}
    return select(bitcast<f32>(settings[FILL]), sum, is_picked);
}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let i = invocation(id, groups);
    let place = output_place(i);
    if place.x >= output_shape().x {
        return;
    }
    var value: vec4f;
    for (var lane = 0u; lane < 4u; lane++) {
        value[lane] = element(vec4u(place.x, 4u * place.y + lane, place.zw));
    }
    store(i, value);
}
