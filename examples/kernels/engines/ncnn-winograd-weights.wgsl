// An invocation turns one filter's 3×3 taps on four channels into 16 factors, each in a plane of its own.
@group(0) @binding(0) var<storage> weights: array<array<vec4f, 9>>;
@group(0) @binding(1) var<storage, read_write> filters: array<vec4f>;

const MIXES = array(vec3f(1, 0, 0), vec3f(0.5, 0.5, 0.5), vec3f(0.5, -0.5, 0.5), vec3f(0, 0, 1));

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let count = arrayLength(&weights);
    if id.x >= count {
        return;
    }
    for (var plane = 0u; plane < 16; plane++) {
        var factor = vec4f();
        for (var tap = 0u; tap < 9; tap++) {
            factor += MIXES[plane % 4][tap / 3] * MIXES[plane / 4][tap % 3] * weights[id.x][tap];
        }
        filters[plane * count + id.x] = factor;
    }
}
