{% include "include/precision.wgsl" %}
struct Layer {
    images: u32,
    channels: u32,
    height: u32,
    width: u32,
    out_channels: u32,
    out_height: u32,
    out_width: u32,
    groups: u32,
    size: vec2u,
    stride: vec2u,
    dilation: vec2u,
    pad: vec2u, // left and top
    pad_mode: u32,
    activation: u32,
    // A very long sum is cut into several dispatches, each over some of the input channels.
    first_channel: u32,
    end_channel: u32,
    activation_params: vec4f,
}

{% if baked %}
const layer = {{ baked }};
{% else %}
@group(0) @binding(0) var<uniform> layer: Layer;
{% endif %}

// The row or column that `position` reads on an axis of `length`, or -1 for a zero.
fn padded(position: i32, length: u32) -> i32 {
    let last = i32(length) - 1;
    var i = position;
    if layer.pad_mode == 1u { // replicate
        i = clamp(i, 0, last);
    } else if layer.pad_mode == 2u { // reflect
        i = last - abs(last - abs(i));
    } else if layer.pad_mode == 3u { // circular
        i += (i32(i < 0) - i32(i > last)) * i32(length);
    }
    return select(-1, i, u32(i) < length);
}

// Where tap `k` of output `at` falls along one axis.
fn tap_position(at: u32, k: u32, stride: u32, dilation: u32, pad: u32) -> i32 {
{% if transposed %}
    let spread = at + pad - k * dilation;
    return select(-1, i32(spread / stride), i32(spread) >= 0 && spread % stride == 0u);
{% else %}
    return i32(at * stride + k * dilation) - i32(pad);
{% endif %}
}

// The input column under tap `kx` of output column `ox`, or -1 for a zero.
fn tap_x(ox: u32, kx: u32) -> i32 {
    return padded(tap_position(ox, kx, layer.stride.x, layer.dilation.x, layer.pad.x), layer.width);
}

fn tap_y(oy: u32, ky: u32) -> i32 {
    return padded(tap_position(oy, ky, layer.stride.y, layer.dilation.y, layer.pad.y), layer.height);
}

// Splits a pixel's number, (n * OH + oy) * OW + ox, into (ox, oy, n).
fn output_pixel(p: u32) -> vec3u {
    let row = p / layer.out_width;
    return vec3u(p % layer.out_width, row % layer.out_height, row / layer.out_height);
}

