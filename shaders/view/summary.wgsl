// The extremes and sums of each map of one image. A workgroup takes a run of one quad's pixels.
{% include "include/precision.wgsl" %}
{% include "include/range.wgsl" %}
struct Planes {
    first: u32,
    area: u32,
}

struct Summary {
    low: vec4f,
    high: vec4f,
    sum: vec4f,
    squares: vec4f,
    finite: vec4u,
}

@group(0) @binding(0) var<uniform> planes: Planes;
@group(0) @binding(1) var<storage> values: array<Quad>;
@group(0) @binding(2) var<storage, read_write> summaries: array<Summary>;
@group(0) @binding(3) var<storage, read_write> extremes: array<array<atomic<u32>, 3>>; // a `Range` for each map

const LANES = {{ lanes }}u;
const EMPTY = Summary(vec4f(3.4028234e38), vec4f(-3.4028234e38), vec4f(0.0), vec4f(0.0), vec4u(0u));
var<workgroup> shares: array<Summary, LANES>;

fn merge(a: Summary, b: Summary) -> Summary {
    return Summary(min(a.low, b.low), max(a.high, b.high), a.sum + b.sum, a.squares + b.squares, a.finite + b.finite);
}

@compute @workgroup_size(LANES)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) lane: u32,
) {
    let start = (planes.first + group.y) * planes.area;
    var total = EMPTY;
    let run = (planes.area + groups.x - 1u) / groups.x;
    let end = min((group.x + 1u) * run, planes.area);
    for (var i = group.x * run + lane; i < end; i += LANES) {
        let value = vec4f(values[start + i]);
        let finite = (bitcast<vec4u>(value) & vec4u(0x7f800000u)) != vec4u(0x7f800000u);
        let kept = select(vec4f(0.0), value, finite);
        let one = Summary(select(EMPTY.low, value, finite), select(EMPTY.high, value, finite), kept, kept * kept, vec4u(finite));
        total = merge(total, one);
    }
    shares[lane] = total;
    workgroupBarrier();
    if lane == 0u {
        for (var other = 1u; other < LANES; other++) {
            total = merge(total, shares[other]);
        }
        summaries[group.y * groups.x + group.x] = total;
        for (var i = 0u; i < 4u; i++) {
            let ends = stored_ends(vec2f(total.low[i], total.high[i]));
            atomicMax(&extremes[4u * group.y + i][0], ends.x);
            atomicMax(&extremes[4u * group.y + i][1], ends.y);
        }
    }
}
