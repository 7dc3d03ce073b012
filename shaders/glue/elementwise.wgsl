// A function of one or two broadcast terms, then an activation. One invocation makes one quad.
{% include "include/glue.wgsl" %}
{% include "include/activation.wgsl" %}
{% include "include/terms.wgsl" %}
fn apply(a: vec4f, b: vec4f) -> vec4f {
    var nan = vec4u(0x7fc00000u);
{% set operator = {"add": "+", "sub": "-", "mul": "*", "div": "/"}[function] %}
{% if operator %}
    return a {{ operator }} b;
{% elif function == "copy" %}
    return a;
{% elif function == "second" %}
    return b;
{% elif function == "quantise" %}
    return round(a);
{% elif function == "max" %}
    return larger(a, b);
{% elif function == "min" %}
    return -larger(-a, -b);
{% elif function in ["less", "equal"] %}
    return vec4f((a {{ "<" if function == "less" else "==" }} b) & !is_nan(a) & !is_nan(b));
{% elif function == "keep" %}
    return select(a, vec4f(0.0), (b == vec4f(0.0)) & !is_nan(b));
{% elif function == "prelu" %}
    return select(a, a * b, a < vec4f(0.0));
{% elif function == "elu" %}
    return select(a, b * exp_less_one(a), a < vec4f(0.0));
{% elif function == "tanh" %}
    return steady_tanh(a);
{% elif function == "softplus" %}
    let e = exp(-abs(a));
    return max(a, vec4f(0.0)) + select(log(1.0 + e), e * (1.0 - e * (0.5 - e / 3.0)), e < vec4f(0.02));
{% elif function == "pow" %}
    // WGSL's pow is only for a positive base.
    let of_zero = select(select(1.0 / abs(a), vec4f(0.0), b > vec4f(0.0)), vec4f(1.0), b == vec4f(0.0));
    let size = select(pow(abs(a), b), of_zero, a == vec4f(0.0));
    let signed = select(-size, size, fract(b / 2.0) == vec4f(0.0));
    let of_negative = select(bitcast<vec4f>(nan), signed, fract(b) == vec4f(0.0));
    return select(select(size, of_negative, a < vec4f(0.0)), a + b, is_nan(a) | is_nan(b));
{% elif function in ["sqrt", "log"] %}
    return select({{ function }}(a), bitcast<vec4f>(nan), (a < vec4f(0.0)) | is_nan(a));
{% else %}
    return {{ function }}(a);
{% endif %}
}

@compute @workgroup_size(WORKGROUP)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let i = invocation(id, groups);
    let place = output_place(i);
    if place.x < output_shape().x {
        store(i, activate(apply(term0_at(place), term{{ terms - 1 }}_at(place))));
    }
}
