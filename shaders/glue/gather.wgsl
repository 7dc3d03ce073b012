// Moves values about by tables: see `Gather`. One invocation makes one quad.
{% include "include/glue.wgsl" %}
{% for r in range(routes) %}
@group(0) @binding({{ 3 + r }}) var<storage> input{{ r }}: array<Quad>;
{% endfor %}

// Where things are in the settings. The digits' lengths come last digit first. Then each route has
// its input's shape, and the offset and weight of every pick.
const FILL = 4u;
const DIGITS = 5u;
const PICKS = 6u;
const WHOLE_HEIGHT = 7u;
const FIRST_IMAGE = 8u;
const FIRST_ROW = 9u;
const LENGTHS = 10u;

struct Source {
    is_picked: bool,
    address: u32,
    lane: u32,
    weight: f32,
}

fn follow(route: u32, place: u32) -> Source {
    let start = LENGTHS + settings[DIGITS] + route * (4u + 2u * settings[PICKS]);
    var table = start + 4u;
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
    let at = unravel(offset, shape);
    return Source(true, address(vec4u(at.x, at.y / 4u, at.zw), shape), at.y % 4u, weight);
}

fn element(at: vec4u) -> f32 {
    let shape = output_shape();
    let plane = (at.x + settings[FIRST_IMAGE]) * shape.y + min(at.y, shape.y - 1u);
    let place = (plane * settings[WHOLE_HEIGHT] + at.z + settings[FIRST_ROW]) * shape.w + at.w;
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
