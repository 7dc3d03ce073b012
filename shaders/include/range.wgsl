// A range of one map's values. Its ends are kept as integers that grow as it widens, so that
// atomicMax can gather them into a buffer of zeros. `StoredRange` in statistics.rs is the same.
struct Range {
    low: u32,
    high: u32,
    is_settled: u32, // it needs no closer look
}

const SIGN = 0x80000000u;

fn stored_ends(ends: vec2f) -> vec2u {
    let bits = bitcast<vec2u>(ends);
    let ordered = select(bits | vec2u(SIGN), ~bits, bits >= vec2u(SIGN));
    return vec2u(~ordered.x, ordered.y);
}

fn ends_of(range: Range) -> vec2f {
    let ordered = vec2u(~range.low, range.high);
    return bitcast<vec2f>(select(~ordered, ordered ^ vec2u(SIGN), ordered >= vec2u(SIGN)));
}

// A histogram has equal bins over a range, one more at each end for the rest, and a last one for
// the pixels that differ from the one before them.
const BINS = {{ bins }}u;
const VARIED = BINS + 2u;
const COUNTS = BINS + 3u;
