{% if residual %}
// A second input, shaped like the output, that joins the sum before the activation.
@group(0) @binding(5) var<storage> residual: array<Quad>;
{% endif %}

{% if gate %}
// A last input, shaped like the output. The result is multiplied by an activation's slope at it.
@group(0) @binding(6) var<storage> gate: array<Quad>;

fn gate_slope(v: vec4f) -> vec4f {
    let a = vec4f(layer.activation_params.z);
    let b = vec4f(layer.activation_params.w);
  {% if gate in ["relu", "leaky_relu"] %}
    return select(a, vec4f(1.0), v > vec4f(0.0));
  {% elif gate in ["relu6", "clip"] %}
    return vec4f((a < v) & (v < b));
  {% elif gate == "sigmoid" %}
    let e = exp(-abs(v));
    return e / ((1.0 + e) * (1.0 + e));
  {% elif gate == "silu" %}
    return (1.0 + v / (1.0 + exp(v))) / (1.0 + exp(-v));
  {% elif gate == "tanh" %}
    let e = exp(-2.0 * abs(v));
    return 4.0 * e / ((1.0 + e) * (1.0 + e));
  {% elif gate == "gelu" %}
    return 0.5 + 0.5 * erf(0.707106781 * v) + 0.398942280 * v * exp(-0.5 * v * v);
  {% elif gate == "mish" %}
    let e = exp(min(v, vec4f(20.0)));
    let n = e * (e + 2.0);
    return n / (n + 2.0) + v * (4.0 * e / (n + 2.0)) * ((e + 1.0) / (n + 2.0));
  {% elif gate == "hard_swish" %}
    let factor = a * v + b;
    return select(vec4f(factor >= vec4f(1.0)), factor + a * v, (vec4f(0.0) < factor) & (factor < vec4f(1.0)));
  {% else %}
    return vec4f(1.0);
  {% endif %}
}

{% endif %}
// What is stored of the sum at `address`.
fn stored_value(address: u32, sum: vec4f) -> vec4f {
    let result = activate(sum{{ " + vec4f(residual[address])" if residual }});
{% if gate %}
    // A closed gate stops a NaN too.
    let slope = gate_slope(vec4f(gate[address]));
    return select(slope * result, vec4f(0.0), slope == vec4f(0.0));
{% else %}
    return result;
{% endif %}
}

