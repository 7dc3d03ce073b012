// Counts the values of some maps into equal bins, with one more bin at each end for the rest,
// and a last one for the pixels that differ from the one before them.
{% include "include/precision.wgsl" %}
struct Planes {
    first: u32,
    area: u32,
    step: u32, // count every `step`th pixel
}

struct Request {
    channel: u32,
    low: f32,
    high: f32,
}

const BINS = {{ bins }}u;
const VARIED = BINS + 2u;
const COUNTS = BINS + 3u;
@group(0) @binding(0) var<uniform> planes: Planes;
@group(0) @binding(1) var<storage> values: array<Real>;
@group(0) @binding(2) var<storage> requests: array<Request>;
@group(0) @binding(3) var<storage, read_write> totals: array<atomic<u32>>;
var<workgroup> counts: array<atomic<u32>, COUNTS>;

@compute @workgroup_size(64)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) lane: u32,
) {
    for (var bin = lane; bin < COUNTS; bin += 64u) {
        atomicStore(&counts[bin], 0u);
    }
    workgroupBarrier();

    let request = requests[group.y];
    let start = (planes.first + request.channel / 4u) * planes.area * 4u + request.channel % 4u;
    // Halved, so that the difference of two huge values stays finite.
    let scale = f32(BINS) / max(request.high * 0.5 - request.low * 0.5, 1e-35);
    var varied = 0u;
    for (var i = (group.x * 64u + lane) * planes.step; i < planes.area; i += groups.x * 64u * planes.step) {
        let value = f32(values[start + 4u * i]);
        if (bitcast<u32>(value) & 0x7f800000u) != 0x7f800000u {
            let inside = 1u + u32(clamp((value * 0.5 - request.low * 0.5) * scale, 0.0, f32(BINS - 1u)));
            let bin = select(select(inside, BINS + 1u, value > request.high), 0u, value < request.low);
            atomicAdd(&counts[bin], 1u);
            varied += u32(value != f32(values[start + 4u * (max(i, 1u) - 1u)]));
        }
    }
    atomicAdd(&counts[VARIED], varied);
    workgroupBarrier();

    for (var bin = lane; bin < COUNTS; bin += 64u) {
        let count = atomicLoad(&counts[bin]);
        if count > 0u {
            atomicAdd(&totals[group.y * COUNTS + bin], count);
        }
    }
}
