// Copies the rows of an image from one pitch to another, eight bytes to an invocation.
// The last row of a flat buffer may be short.
struct Rows {
    len: u32,
    source_pitch: u32,
    result_pitch: u32,
    in_a_slice: u32,
}

@group(0) @binding(0) var<uniform> rows: Rows;
@group(0) @binding(1) var<storage> source: array<vec2u>;
@group(0) @binding(2) var<storage, read_write> result: array<vec2u>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let row = id.z * rows.in_a_slice + id.y;
    let read = row * rows.source_pitch + id.x;
    let written = row * rows.result_pitch + id.x;
    if id.x < rows.len && read < arrayLength(&source) && written < arrayLength(&result) {
        result[written] = source[read];
    }
}
