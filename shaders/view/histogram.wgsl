// Counts the values of consecutive maps, but for those whose range is settled. A workgroup takes
// a run of one map's pixels.
{% include "include/precision.wgsl" %}
{% include "include/range.wgsl" %}
struct Planes {
    first: u32,
    samples: u32,
    step: u32, // the pixels from one sample to the next
    area: u32,
    first_map: u32,
    first_range: u32,
}

const LANES = {{ lanes }}u;
@group(0) @binding(0) var<uniform> planes: Planes;
@group(0) @binding(1) var<storage> values: array<Real>;
@group(0) @binding(2) var<storage> ranges: array<Range>;
@group(0) @binding(3) var<storage, read_write> totals: array<atomic<u32>>;
var<workgroup> counts: array<atomic<u32>, COUNTS>;

@compute @workgroup_size(LANES)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) lane: u32,
) {
    for (var bin = lane; bin < COUNTS; bin += LANES) {
        atomicStore(&counts[bin], 0u);
    }
    workgroupBarrier();

    let range = ranges[planes.first_range + group.y];
    let ends = ends_of(range);
    let map = planes.first_map + group.y;
    let start = (planes.first + map / 4u) * planes.area * 4u + map % 4u;
    // Halved, so that the difference of two huge values stays finite.
    let scale = f32(BINS) / max(ends.y * 0.5 - ends.x * 0.5, 1e-35);
    let run = (planes.samples + groups.x - 1u) / groups.x;
    let end = select(min((group.x + 1u) * run, planes.samples), 0u, range.is_settled != 0u);
    var varied = 0u;
    for (var sample = group.x * run + lane; sample < end; sample += LANES) {
        let i = sample * planes.step;
        let value = f32(values[start + 4u * i]);
        let before = f32(values[start + 4u * (max(i, 1u) - 1u)]);
        if (bitcast<u32>(value) & 0x7f800000u) != 0x7f800000u {
            let inside = 1u + u32(clamp((value * 0.5 - ends.x * 0.5) * scale, 0.0, f32(BINS - 1u)));
            let bin = select(select(inside, BINS + 1u, value > ends.y), 0u, value < ends.x);
            atomicAdd(&counts[bin], 1u);
            varied += u32(value != before);
        }
    }
    atomicAdd(&counts[VARIED], varied);
    workgroupBarrier();

    for (var bin = lane; bin < COUNTS; bin += LANES) {
        let count = atomicLoad(&counts[bin]);
        if count > 0u {
            atomicAdd(&totals[group.y * COUNTS + bin], count);
        }
    }
}
