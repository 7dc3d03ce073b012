// The tuned convolution. One invocation keeps a tile of sums in registers: {{ rows }} pixel(s) down
// one column by {{ quads }} output quad(s). Neighbouring invocations take neighbouring columns, so
// their loads and stores are contiguous; and a pixel, once loaded, serves every row of the filter.
{% include "include/layer.wgsl" %}
{% include "include/activation.wgsl" %}
{% include "include/packed.wgsl" %}
{% include "include/residual.wgsl" %}
{% include "include/sums.wgsl" %}

const ROWS = {{ rows }}u;
const QUADS = {{ quads }}u;
// Tile rows lie this far apart, so that a dilated filter reuses pixels too.
const SPACING = {{ spacing }}u;
// The sum runs over slices of the input. Dense filters take a quad at a time, with a quad of
// weights for each of its lanes. Other filters take one channel for each output lane.
const TAP_WEIGHTS = {{ 4 if mixing == "dense" else 1 }}u;
{% if staged %}

const STAGED_SLICES = {{ staged }}u;
const STAGED_RUN = STAGED_SLICES * layer.size.x * layer.size.y * TAP_WEIGHTS;
const STAGED = STAGED_RUN * QUADS * {{ workgroup[1] }}u;
var<workgroup> staged: array<vec4f, STAGED>;
{% endif %}

// What the tile that starts at output quad `quad` reads of one slice, at one pixel.
fn slice_at(n: u32, quad: u32, slice: u32, y: i32, x: i32) -> vec4f {
    let planes = n * quads(layer.channels);
    let inputs = layer.channels / layer.groups;
    let outputs = layer.out_channels / layer.groups;
{% if mixing == "dense" %}
    let group = select(0u, min(4u * quad / outputs, layer.groups - 1u), layer.groups > 1u);
    return input_at(planes + group * inputs / 4u + slice, y, x);
{% elif mixing == "depthwise" %}
    return input_at(planes + quad, y, x);
{% else %}
    let o = min(vec4u(0u, 1u, 2u, 3u) + 4u * quad, vec4u(layer.out_channels - 1u));
    let c = o / outputs * inputs + slice;
    return vec4f(
    {% for lane in range(4) %}
        input_at(planes + c[{{ lane }}] / 4u, y, x)[c[{{ lane }}] % 4u],
    {% endfor %}
    );
{% endif %}
}

// Channel tiles come first in the dispatch, so that those sharing an input run together.
@compute @workgroup_size({{ workgroup[0] }}, {{ workgroup[1] }}, 1)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_id) local: vec3u,
) {
    let corner = strip_corner(group.y * {{ workgroup[0] }}u + local.x, ROWS, SPACING);
    let ox = corner.x;
    let oy = corner.y;
    let n = corner.z;
    let quad = (group.x * {{ workgroup[1] }}u + {{ "local.y" if workgroup[1] > 1 else "0u" }}) * QUADS;

    // A tile past the edge repeats the last image or quad, and stores nothing.
    let read_n = min(n, layer.images - 1u);
    let last_quad = quads(layer.out_channels) - 1u;
    let read_quad = min(quad, last_quad);

    let slices = (layer.channels / layer.groups + TAP_WEIGHTS - 1u) / TAP_WEIGHTS;
    let slice_weights = layer.size.x * layer.size.y * TAP_WEIGHTS;
{% if parts > 1 %}
    let share = (slices + groups.z - 1u) / groups.z;
    let first = group.z * share;
    let end = min(first + share, slices);
{% else %}
    let first = 0u;
    let end = slices;
{% endif %}
{% set columns = step.slices * step.columns %}
{% set invocations = workgroup[0] * workgroup[1] %}

{% macro find_rows(ky) %}
  {% for tap in step.rows %}
    let y{{ loop.index0 }} = tap_y(oy + {{ tap.row }}u * SPACING, {{ ky }} + {{ tap.ky }}u);
  {% endfor %}
{% endmacro %}
{% macro stage_weights() %}
    for (var round = 0u; round < (STAGED + {{ invocations - 1 }}u) / {{ invocations }}u; round++) {
        let i = min(round * {{ invocations }}u + local.y * {{ workgroup[0] }}u + local.x, STAGED - 1u);
        let owner = min(group.x * {{ workgroup[1] }}u * QUADS + i / STAGED_RUN, last_quad);
        let offset = min(stage * slice_weights + i % STAGED_RUN, slices * slice_weights - 1u);
        staged[i] = vec4f(weights[owner * slices * slice_weights + offset]);
    }
    workgroupBarrier();
{% endmacro %}
{% macro load_column(column) %}
        let x{{ column }} = tap_x(ox, kx + {{ column % step.columns }}u);
  {% for tap in step.rows %}
        let pixel{{ column }}_{{ loop.index0 }} = slice_at(read_n, read_quad, slice + {{ column // step.columns }}u, y{{ loop.index0 }}, x{{ column }});
  {% endfor %}
{% endmacro %}
{# `tile` names the quads whose sums are in registers, counted from `quad`. #}
{% macro start_sums(tile) %}
  {% for q in tile %}
    {% set i = loop.index0 %}
    let filter{{ i }} = min(quad + {{ q }}, last_quad);
    let bias{{ i }} = first_sum(filter{{ i }});
    {% for row in range(rows) %}
    var sum{{ row }}_{{ i }} = bias{{ i }};
    {% endfor %}
  {% endfor %}
    var w: vec4f;
{% endmacro %}
{% macro find_tap() %}
  {% if staged %}
        let tap = quad % ({{ workgroup[1] }}u * QUADS) * STAGED_RUN + (slice - stage) * slice_weights + (kx * layer.size.y + ky) * TAP_WEIGHTS;
  {% else %}
        let tap = slice * slice_weights + (kx * layer.size.y + ky) * TAP_WEIGHTS;
  {% endif %}
{% endmacro %}
{% macro add_column(column, tile) %}
  {% for pixels in step.reads %}
    {% set ky = loop.index0 %}
    {% for lane in range(lanes) %}
      {% set offset = "tap + (" ~ column ~ "u * layer.size.y + " ~ ky ~ "u) * TAP_WEIGHTS + " ~ lane ~ "u" %}
      {% for q in tile %}
        {% set i = loop.index0 %}
        {% if staged %}
        w = staged[{{ q }} * STAGED_RUN + {{ offset }}];
        {% else %}
        w = vec4f(weights[filter{{ i }} * slices * slice_weights + {{ offset }}]);
        {% endif %}
        {% for pixel in pixels %}
        sum{{ loop.index0 }}_{{ i }} = fma(pixel{{ column }}_{{ pixel }}{{ "." ~ "xyzw"[lane] * 4 if mixing == "dense" }}, w, sum{{ loop.index0 }}_{{ i }});
        {% endfor %}
      {% endfor %}
    {% endfor %}
  {% endfor %}
{% endmacro %}
{% macro store_sums(tile) %}
  {% for q in tile %}
    {% set i = loop.index0 %}
    {% for row in range(rows) %}
    if n < layer.images && oy + {{ row }}u * SPACING < layer.out_height && quad + {{ q }} <= last_quad {
        store(group.z, n, quad + {{ q }}, oy + {{ row }}u * SPACING, ox, sum{{ row }}_{{ i }}{{ " + carried" ~ row ~ "_" ~ i if step.steps_to_carry }});
    }
    {% endfor %}
  {% endfor %}
{% endmacro %}
{% if not step.loops_y %}
{{ find_rows("0u") }}
{% endif %}
{% if step.is_whole %}
    // One step is the whole sum, so its pixels stay in registers while the quads take turns.
  {% for start in ["stage", "slice", "kx", "ky"] %}
    let {{ start }} = 0u;
  {% endfor %}
  {% for column in range(columns) %}{{ load_column(column) }}{% endfor %}
{{ stage_weights() if staged }}{{ find_tap() }}
    for (var q = 0u; q < QUADS; q++) {
{{ start_sums(["q"]) }}
  {% for column in range(columns) %}{{ add_column(column, ["q"]) }}{% endfor %}
{{ store_sums(["q"]) }}
    }
{% else %}
  {% set tile = range(quads) | list %}
{{ start_sums(tile) }}
  {% if step.steps_to_carry %}
    // Like terms round one way every time, so a long sum is made as a sum of short ones.
    var steps = 0u;
    {% for q in tile %}
      {% for row in range(rows) %}
    var carried{{ row }}_{{ q }} = vec4f();
      {% endfor %}
    {% endfor %}
  {% endif %}
    // One step of the sum is written out in full. Only what it does not cover is a loop: drivers
    // keep even a loop of one turn, and shuffle the sums between registers around it.
  {% if staged %}
    for (var stage = first; stage < end; stage += STAGED_SLICES) {
    workgroupBarrier();
{{ stage_weights() }}
    for (var slice = stage; slice < min(stage + STAGED_SLICES, end); slice += {{ step.slices }}u) {
  {% else %}
    for (var slice = first; slice < end; slice += {{ step.slices }}u) {
  {% endif %}
    {{ "for (var kx = 0u; kx < layer.size.x; kx++) {" if step.loops_x else "{ let kx = 0u;" }}
    {{ "for (var ky = 0u; ky < layer.size.y; ky += " ~ step.reads | length ~ "u) {" if step.loops_y else "{ let ky = 0u;" }}
{{ find_rows("ky") if step.loops_y }}{{ find_tap() }}
  {% for column in range(columns) %}{{ load_column(column) }}{{ add_column(column, tile) }}{% endfor %}
  {% if step.steps_to_carry %}
        steps++;
        if steps == {{ step.steps_to_carry }}u {
            steps = 0u;
    {% for q in tile %}
      {% for row in range(rows) %}
            carried{{ row }}_{{ q }} += sum{{ row }}_{{ q }};
            sum{{ row }}_{{ q }} = vec4f();
      {% endfor %}
    {% endfor %}
        }
  {% endif %}
    }
    }
    }
    {{ "}" if staged }}

{{ store_sums(tile) }}
{% endif %}
}
