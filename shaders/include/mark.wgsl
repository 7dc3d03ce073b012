// "Never written" is a NaN with every bit set. Converting a NaN between f16 and f32 need not keep
// its bits, so these take values as integers and test for the mark first.
const UNWRITTEN = 0xffffffffu;
// What the CPU makes of the mark of f16, in values that it has read and sent back.
const WIDENED_MARK = 0xffffe000u;
{% if precision == "f16" %}
alias StoredQuad = vec2u;
const SCALARS_IN_A_WORD = 2u;

// As the bits of f32 values.
fn widen_pair(word: u32) -> vec2u {
    let is_mark = vec2u(word & 0xffffu, word >> 16u) == vec2u(0xffffu);
    return select(bitcast<vec2u>(unpack2x16float(word)), vec2u(UNWRITTEN), is_mark);
}

fn widen_quad(quad: StoredQuad) -> vec4u {
    return vec4u(widen_pair(quad.x), widen_pair(quad.y));
}

// Scalar `i` of a buffer, from the word that holds it.
fn widen_scalar(word: u32, i: u32) -> u32 {
    return widen_pair(word >> (16u * (i % 2u))).x;
}

fn narrow_pair(bits: vec2u) -> u32 {
    let marks = select(vec2u(), vec2u(0xffffu, 0xffff0000u), bits >= vec2u(WIDENED_MARK));
    return pack2x16float(vec2f(vec2h(bitcast<vec2f>(bits)))) | marks.x | marks.y;
}
{% else %}
alias StoredQuad = vec4u;
const SCALARS_IN_A_WORD = 1u;

fn widen_quad(quad: StoredQuad) -> vec4u {
    return quad;
}

fn widen_scalar(word: u32, i: u32) -> u32 {
    return word;
}
{% endif %}

