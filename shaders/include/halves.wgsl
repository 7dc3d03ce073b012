// f32 on matrix units that take f16. A value is scaled into the range of f16 and split as
// high + low / LOW, and a product is high · high + (high · low + low · high) / LOW. That keeps 22 bits
// of every scaled value from 2⁻¹⁴ up. A smaller one, unless it is zero, is called faint.
const LOW = 2048.0;
// What a filter's largest weight is scaled to.
const TOP = 32768.0;
const USUAL_SCALE = 128.0;

struct Scales {
    one: f32,
    // All ones if a weight is faint. Every input but zero then counts as faint.
    faint_weights: u32,
    // Of each filter's weights.
    largest: array<vec4f, {{ padded_quads }}>,
}
@group(0) @binding(7) var<uniform> scales: Scales;

fn weight_scale(o: u32) -> f32 {
    let largest = scales.largest[o / 4u][o % 4u];
    return select(0.0, TOP / largest, largest > 0.0);
}

// The power of two for inputs whose largest magnitude has these bits.
fn input_scale(largest: u32, has_faint: bool) -> f32 {
    let is_usual = largest < bitcast<u32>(500f) && (largest >= bitcast<u32>(0x1p-6f) || !has_faint);
    return select(bitcast<f32>((268u - max(largest >> 23u, 30u)) << 23u), USUAL_SCALE, is_usual);
}

fn unscaled(quad: u32, sum: vec4f, input_scale: f32) -> vec4f {
    return sum * (scales.largest[quad] * (1.0 / TOP)) * (1.0 / input_scale);
}

fn largest_lane(v: vec4f) -> f32 {
    return max(max(abs(v.x), abs(v.y)), max(abs(v.z), abs(v.w)));
}

// Ranks are in the order of magnitudes, except that zero comes last.
fn least_rank(v: vec4f) -> u32 {
    let ranks = bitcast<vec4u>(v) * 2u - 1u;
    return min(min(ranks.x, ranks.y), min(ranks.z, ranks.w));
}

// Of the smallest input that is not faint.
fn least_exact_rank(input_scale: f32) -> u32 {
    return least_rank(vec4f(0x1p-14f / input_scale)) | scales.faint_weights;
}

fn low_half(value: vec4f) -> vec4h {
    // Compilers take f32(f16(x)) for x, unless a factor that they cannot know stands between.
    return vec4h((value - vec4f(vec4h(value) * f16(scales.one))) * LOW);
}

fn is_finite(sum: vec4f) -> bool {
    return (bitcast<u32>(sum.x + sum.y + sum.z + sum.w) & 0x7f800000u) != 0x7f800000u;
}

// Whether faint factors may have spoilt these sums. A term with one loses under 3 · 2⁻³⁵ of the
// largest weight over `input_scale`. All such losses are within 8·10⁻⁶ of |sum| + |bias|, and so of
// Σ|x·w| + |bias|, unless that is slight.
fn is_slight(quad: u32, sum: vec4f, bias: vec4f, input_scale: f32) -> bool {
    let terms = f32(layer.channels * layer.size.x * layer.size.y);
    return any(abs(sum) + abs(bias) < scales.largest[quad] * (terms * 1.1e-5 / input_scale));
}
