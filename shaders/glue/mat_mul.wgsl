// A batch of matrix products. A quad is the same element of four products, and one invocation keeps
// {{ side }}×{{ side }} quads in registers, so that each load serves {{ side }} of them. Its columns lie far apart,
// so that neighbouring invocations read neighbouring quads.
{% include "include/glue.wgsl" %}
{% include "include/long_sum.wgsl" %}
{% include "include/terms.wgsl" %}
const SIDE = {{ side }}u;
// A turn takes several products where one each would be more turns than a driver allows.
const TURN = {{ products_in_a_turn }}u;

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let shape = output_shape();
    let tiles = vec4u(in_quads(shape).xy, (shape.zw + SIDE - 1u) / SIDE);
    let tile = unravel(invocation(id, groups), tiles);
    if tile.x >= shape.x {
        return;
    }
    let left = shape_at(4u);
    let right = shape_at(8u);
    let depth = left.w;
{% for i in range(side) %}
    let y{{ i }} = tile.z * SIDE + {{ i }}u;
    let x{{ i }} = tile.w + {{ i }}u * tiles.w;
    let row{{ i }} = term_address(vec4u(tile.xy, y{{ i }}, 0u), left);
    let column{{ i }} = term_address(vec4u(tile.xy, 0u, x{{ i }}), right);
{% for j in range(side) %}
    var sum{{ i }}{{ j }} = {{ "LongSum()" if is_deep else "vec4f()" }};
{% endfor %}
{% endfor %}
    for (var start = 0u; start < depth; start += SHORT_SUM * TURN) {
{% for i in range(side) %}
{% for j in range(side) %}
        var part{{ i }}{{ j }} = vec4f();
{% endfor %}
{% endfor %}
        let end = min(depth, start + SHORT_SUM * TURN);
        for (var first = start; first < end; first += TURN) {
{% for k in range(products_in_a_turn) %}
            if first + {{ k }}u < end {
                let k = first + {{ k }}u;
{% for i in range(side) %}
                let a{{ i }} = in_all_lanes(term0[row{{ i }} + k], left);
                let b{{ i }} = in_all_lanes(term1[column{{ i }} + k * right.w], right);
{% endfor %}
{% for i in range(side) %}
{% for j in range(side) %}
                part{{ i }}{{ j }} += a{{ i }} * b{{ j }};
{% endfor %}
{% endfor %}
            }
{% endfor %}
        }
{% for i in range(side) %}
{% for j in range(side) %}
{% if is_deep %}
        sum{{ i }}{{ j }} = add_term(sum{{ i }}{{ j }}, part{{ i }}{{ j }});
{% else %}
        sum{{ i }}{{ j }} += part{{ i }}{{ j }};
{% endif %}
{% endfor %}
{% endfor %}
    }
{% for i in range(side) %}
{% for j in range(side) %}
    if y{{ i }} < shape.z && x{{ j }} < shape.w {
        store(address(vec4u(tile.xy, y{{ i }}, x{{ j }}), shape), {{ "total" if is_deep else "" }}(sum{{ i }}{{ j }}));
    }
{% endfor %}
{% endfor %}
}
