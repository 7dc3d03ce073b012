#version 450
// Each channel has a filter of its own. A texel holds four channels, and each further four lie
// below in the same image. One invocation makes one texel.

layout(local_size_x = 8, local_size_y = 8) in;

layout(constant_id = 0) const int TAPS_X = 3;
layout(constant_id = 1) const int TAPS_Y = 3;
const int TAPS = TAPS_X * TAPS_Y;

layout(binding = 0) uniform sampler2D source;
layout(binding = 1) readonly buffer Weights { vec4 weights[]; };
layout(binding = 2) readonly buffer Bias { vec4 bias[]; };
layout(binding = 3) writeonly uniform image2D result;

layout(push_constant) uniform Sizes {
    ivec2 input_size;
    ivec2 output_size;
    ivec2 stride;
    ivec2 dilation;
    ivec2 pad;
};

void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
    int quad = int(gl_GlobalInvocationID.z);
    if (any(greaterThanEqual(pixel, output_size))) {
        return;
    }

    vec4 sum = bias[quad];
    for (int tap = 0; tap < TAPS; tap++) {
        ivec2 at = pixel * stride + ivec2(tap % TAPS_X, tap / TAPS_X) * dilation - pad;
        if (all(greaterThanEqual(at, ivec2(0))) && all(lessThan(at, input_size))) {
            sum += texelFetch(source, at + ivec2(0, quad * input_size.y), 0) * weights[quad * TAPS + tap];
        }
    }
#ifdef RELU6
    sum = clamp(sum, 0.0, 6.0);
#endif
    imageStore(result, pixel + ivec2(0, quad * output_size.y), sum);
}
