// Takes one value from each block of cells of a buffer that is laid out as a folded matrix: the
// largest in size, since the mean of interleaved channels would cancel out.
{% include "include/precision.wgsl" %}
{% include "include/mark.wgsl" %}
struct Sampling {
    first: vec2u,   // the first block's corner, in cells
    block: vec2u,
    skip: vec2u,    // from one cell that is looked at to the next
    samples: vec2u,
    width: u32,
    pitch: u32,     // the width and a gutter
    fold_rows: u32,
    len: u32,
}

@group(0) @binding(0) var<uniform> sampling: Sampling;
@group(0) @binding(1) var<storage> values: array<u32>;
@group(0) @binding(2) var<storage, read_write> samples: array<vec4u>;

@compute @workgroup_size(16, 4)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if any(id.xy >= sampling.samples) {
        return;
    }
    let corner = sampling.first + id.xy * sampling.block;
    // A block that starts in a gutter belongs to the fold that it ends in.
    let fold = (corner.x + sampling.block.x - 1u) / sampling.pitch;
    let left = fold * sampling.pitch;
    let start = vec2u(max(corner.x, left) - left, corner.y);
    let end = min(corner + sampling.block - vec2u(left, 0u), vec2u(sampling.width, sampling.fold_rows));

    // Compared as bits, which order sizes too and keep the kind of a NaN.
    var largest = 0u;
    var odd = 0u;
    var count = 0u;
    var odd_count = 0u;
    for (var y = start.y; y < end.y; y += sampling.skip.y) {
        let row = (fold * sampling.fold_rows + y) * sampling.width;
        for (var i = row + start.x; i < min(row + end.x, sampling.len); i += sampling.skip.x) {
            let bits = widen_scalar(values[i / SCALARS_IN_A_WORD], i);
            let is_odd = (bits & 0x7f800000u) == 0x7f800000u;
            odd = select(odd, max(odd, bits), is_odd);
            largest = select(largest, bits, !is_odd && (bits << 1u) > (largest << 1u));
            odd_count += u32(is_odd);
            count++;
        }
    }
    // A stray NaN always shows. One in every texel, as in an unwritten lane, shows in stripes.
    let is_mixed = odd_count * 8u > count && odd_count < count;
    let shows_odd = odd_count > 0u && !(is_mixed && (id.x + id.y) % 16u >= 4u);
    samples[id.y * sampling.samples.x + id.x] = vec4u(select(largest, odd, shows_odd), 0u, 0u, 0u);
}
