// Work along rows, at columns that values decide: see `Indexed`. One invocation makes one quad.
{% include "include/glue.wgsl" %}
{% include "include/long_sum.wgsl" %}
{% include "include/terms.wgsl" %}
{% if access == "lookup" %}
fn result(place: vec4u) -> vec4f {
    let columns = term1_at(place);
    let is_inside = (columns >= vec4f(0.0)) & (columns < vec4f(f32(shape_at(4u).w))) & !is_nan(columns);
    var bits = vec4u(0x7fc00000u);
    for (var lane = 0u; lane < 4u; lane++) {
        if is_inside[lane] {
            bits[lane] = bitcast<u32>(term0_at(vec4u(place.xyz, u32(columns[lane])))[lane]);
        }
    }
    return bitcast<vec4f>(bits);
}
{% else %}
// What the row's element `other` adds to the output at `place`.
fn share(place: vec4u, other: vec4u) -> vec4f {
{% if access == "scatter" %}
    let columns = term1_at(other);
    return select(vec4f(0.0), term0_at(other), (floor(columns) == vec4f(f32(place.w))) & !is_nan(columns));
{% else %}
    let own = term0_at(place);
    let value = term0_at(other);
    let has_nan = is_nan(own) | is_nan(value);
    let is_larger = select(value > own, !is_nan(own), has_nan);
    let is_equal = select(value == own, is_nan(own) & is_nan(value), has_nan);
    return vec4f(is_larger | (is_equal & vec4(other.w < place.w)));
{% endif %}
}

fn result(place: vec4u) -> vec4f {
    let depth = max(shape_at(4u).w, shape_at({{ 4 * terms }}u).w);
    var sum = LongSum();
    // A turn takes several columns where one each would be more turns than a driver allows.
    for (var first = 0u; first < depth; first += {{ columns_in_a_turn }}u) {
        var turn = vec4f();
{% for k in range(columns_in_a_turn) %}
        if first + {{ k }}u < depth {
            turn += share(place, vec4u(place.xyz, first + {{ k }}u));
        }
{% endfor %}
        sum = add_term(sum, turn);
    }
    return total(sum);
}
{% endif %}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let i = invocation(id, groups);
    let place = output_place(i);
    if place.x < output_shape().x {
        store(i, result(place));
    }
}
