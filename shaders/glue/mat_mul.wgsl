// A batch of matrix products. One invocation makes one quad: the same element of four products.
{% include "include/glue.wgsl" %}
{% include "include/long_sum.wgsl" %}
{% include "include/terms.wgsl" %}
@compute @workgroup_size(WORKGROUP)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let i = invocation(id, groups);
    let place = output_place(i);
    if place.x >= output_shape().x {
        return;
    }
    let depth = shape_at(4u).w;
    var sum = LongSum();
    // A turn takes several products where one each would be more turns than a driver allows.
    for (var first = 0u; first < depth; first += {{ products_in_a_turn }}u) {
        var turn = vec4f();
{% for k in range(products_in_a_turn) %}
        if first + {{ k }}u < depth {
            let k = first + {{ k }}u;
            turn += term0_at(vec4u(place.xyz, k)) * term1_at(vec4u(place.xy, k, place.w));
        }
{% endfor %}
        sum = add_term(sum, turn);
    }
    store(i, total(sum));
}
