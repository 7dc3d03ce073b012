// Narrows each map's range to the whole bins of its histogram that hold all but its tails.
{% include "include/range.wgsl" %}
struct Maps {
    first: u32,
    count: u32,
}

@group(0) @binding(0) var<uniform> maps: Maps;
@group(0) @binding(1) var<storage> counts: array<u32>;
@group(0) @binding(2) var<storage> wide: array<Range>;
@group(0) @binding(3) var<storage, read_write> narrow: array<Range>;

@compute @workgroup_size(32)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= maps.count {
        return;
    }
    let range = wide[maps.first + id.x];
    let start = id.x * COUNTS;
    let tail = counts[start + VARIED] / {{ one_in }}u;
    if tail < {{ least_tail }}u {
        narrow[maps.first + id.x] = Range(range.low, range.high, 1u);
        return;
    }
    // From the low end and from the high end.
    var passed = vec2u(counts[start], counts[start + BINS + 1u]);
    var dropped = vec2u(0u);
    for (var bin = 1u; bin < BINS; bin++) {
        passed += vec2u(counts[start + bin], counts[start + BINS + 1u - bin]);
        dropped += vec2u(passed <= vec2u(tail));
    }
    let old = ends_of(range);
    let share = vec2f(dropped) / f32(BINS);
    let moved = clamp(old * (1.0 - share) + old.yx * share, old.xx, old.yy);
    let ends = select(moved, old, dropped == vec2u(0u));
    let stored = stored_ends(vec2f(ends.x, max(ends.x, ends.y)));
    // A far outlier leaves the rest in a few bins.
    let is_settled = dropped.x + dropped.y + BINS / 16u <= BINS;
    narrow[maps.first + id.x] = Range(stored.x, stored.y, u32(is_settled));
}
