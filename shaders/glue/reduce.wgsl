// The sum, mean, maximum or magnitude over some axes. A team of {{ team }} invocation(s) makes one quad.
{% include "include/glue.wgsl" %}
{% include "include/long_sum.wgsl" %}
@group(0) @binding(3) var<storage> input: array<Quad>;

const TEAM = {{ team }}u;
var<workgroup> shares: array<vec4f, TEAM>;

{% if reduction == "magnitude" %}
// What values up to `peak` are divided by, so that their squares neither overflow nor vanish.
fn unit_for(peak: vec4f) -> vec4f {
    return select(clamp(peak, vec4f(1e-30), vec4f(1e30)), vec4f(1.0), is_nan(peak));
}

fn join(a: vec4f, b: vec4f) -> vec4f {
    let unit = unit_for(larger(a, b));
    return unit * sqrt((a / unit) * (a / unit) + (b / unit) * (b / unit));
}
{% else %}
fn join(a: vec4f, b: vec4f) -> vec4f {
    return {{ "larger(a, b)" if reduction == "max" else "a + b" }};
}
{% endif %}

@compute @workgroup_size(WORKGROUP)
fn main(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) local: u32,
) {
    let i = invocation(id, groups) / TEAM;
    let member = local % TEAM;
    let place = output_place(i);
    let is_real = place.x < output_shape().x;
    let shape = vec4u(layer.images, layer.channels, layer.height, layer.width);
    let span = shape_at(4u);
    let block = in_quads(span);

    var bits = vec4u({{ "0xff800000u" if reduction == "max" else "0u" }});
    let nothing = bitcast<vec4f>(bits);
    var result = nothing;
    var sum = LongSum();
    let count = select(0u, block.x * block.y * block.z * block.w, is_real);
{% for stage in {"max": ["largest"], "magnitude": ["peak", "squares"]}[reduction] or ["sum"] %}
    // A turn takes several quads where one each would be more turns than a driver allows.
    for (var first = member; first < count; first += {{ quads_in_a_turn }}u * TEAM) {
        var turn = nothing;
  {% for i in range(quads_in_a_turn) %}
        if first + {{ i }}u * TEAM < count {
            let at = place + unravel(first + {{ i }}u * TEAM, block);
            let value = select(nothing, vec4f(input[address(at, shape)]), real_lanes(at.y, shape.y));
    {% if stage == "peak" %}
            turn = larger(turn, abs(value));
    {% elif stage == "squares" %}
            let scaled = value / unit_for(result);
            turn += scaled * scaled;
    {% else %}
            turn = join(turn, value);
    {% endif %}
        }
  {% endfor %}
        {{ "result = larger(result, turn)" if stage in ["largest", "peak"] else "sum = add_term(sum, turn)" }};
    }
{% endfor %}
{% if reduction == "magnitude" %}
    result = unit_for(result) * sqrt(total(sum));
{% elif reduction != "max" %}
    result = total(sum);
{% endif %}
{% if team > 1 %}
    shares[member] = result;
    for (var half = TEAM / 2u; half > 0u; half /= 2u) {
        workgroupBarrier();
        if member < half {
            result = join(result, shares[member + half]);
            shares[member] = result;
        }
    }
{% endif %}
    if span.y > 1u {
        result = join(join(result.xxxx, result.yyyy), join(result.zzzz, result.wwww));
    }
{% if reduction == "mean" %}
    result /= f32(span.x * span.y * span.z * span.w);
{% endif %}
    if is_real && member == 0u {
        store(i, result);
    }
}
