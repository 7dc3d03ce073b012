{% if precision == "f16" %}
enable f16;
{% endif %}
// Values are stored as `Real` and summed as f32. A quad is four channels of one pixel.
alias Real = {{ precision }};
alias Quad = vec4<Real>;

fn quads(channels: u32) -> u32 {
    return (channels + 3u) / 4u;
}

// Which lanes of quad `quad` hold one of `channels` channels. The rest are spare.
fn real_lanes(quad: u32, channels: u32) -> vec4<bool> {
    return vec4u(0u, 1u, 2u, 3u) + 4u * quad < vec4u(channels);
}

// Drivers may assume that v == v, so look at the bits.
fn is_nan(v: vec4f) -> vec4<bool> {
    return (bitcast<vec4u>(v) & vec4u(0x7fffffffu)) > vec4u(0x7f800000u);
}

