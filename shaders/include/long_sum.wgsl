// Like terms round one way every time, so a long sum is kept as sums of short ones.
const SHORT_SUM = 128u;

struct LongSum {
    terms: u32,
    low: vec4f,
    middle: vec4f,
    high: vec4f,
}

fn add_term(before: LongSum, term: vec4f) -> LongSum {
    var sum = before;
    sum.terms++;
    sum.low += term;
    if sum.terms % SHORT_SUM == 0u {
        sum.middle += sum.low;
        sum.low = vec4f();
    }
    if sum.terms % (SHORT_SUM * SHORT_SUM) == 0u {
        sum.high += sum.middle;
        sum.middle = vec4f();
    }
    return sum;
}

fn total(sum: LongSum) -> vec4f {
    return sum.low + sum.middle + sum.high;
}

