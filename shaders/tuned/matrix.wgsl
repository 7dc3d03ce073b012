// The convolution on matrix units, as an implicit GEMM. A workgroup makes a block of rows, columns
// and filters. Each step stages one matrix's depth of cells (a cell is a quad of channels under one
// filter column) for every input row under the block, so a staged row serves every filter row.
enable wgpu_cooperative_matrix;
{% set split = precision == "f32" %}
{% if split %}
enable f16;
{% endif %}
{% include "include/layer.wgsl" %}
{% include "include/activation.wgsl" %}
{% include "include/packed.wgsl" %}
{% include "include/residual.wgsl" %}
{% include "include/sums.wgsl" %}
{% if split %}
{% include "include/halves.wgsl" %}
{% endif %}
{% set halves = ["high", "low"] if split else ["high"] %}
{% set cells = side // 4 %}
{% set blocks = filters // side %}
{% set threads = lanes * subgroups[0] * subgroups[1] %}
{# A subgroup stages half the cells of a row at once. Two teams take a half each, or one takes both. #}
{% set teams = 2 if subgroups[1] % 2 == 0 else 1 %}
{% set team_size = subgroups[1] // teams %}
{% set rounds = (staged_rows + team_size - 1) // team_size %}
{% set fetches = (filter_rows * filters * cells + threads - 1) // threads %}

alias Patches = coop_mat{{ side }}x{{ side }}<f16, A>;
alias Filters = coop_mat{{ side }}x{{ side }}<f16, B>;
alias Sums = coop_mat{{ side }}x{{ side }}<f32, C>;

const SIDE = {{ side }}u;
const LANES = {{ lanes }}u;
const THREADS = {{ threads }}u;
// A subgroup makes ROWS rows of SIDE columns. They lie a dilation apart, to share input rows.
const ROWS = {{ rows }}u;
const ACROSS = {{ subgroups[0] }}u;
const WIDTH = ACROSS * SIDE;
const FILTERS = {{ filters }}u;
// Row `i` of the block finds filter row `ky` in staged row i · ROW_STEP + ky.
const ROW_STEP = {{ row_step }}u;
const STAGED_ROWS = {{ staged_rows }}u;
// Line ky · FILTERS + o holds one row of one filter.
const LINES = layer.size.y * FILTERS;
// The cells of a step, of a filter row, and of a run of quads under one filter column.
const CELLS = SIDE / 4u;
const DEPTH = (layer.channels + 3u) / 4u * layer.size.x;
const RUN = {{ run }}u;
// Odd multiples of 16 bytes, so that a matrix's rows start in different memory banks.
const PITCH = {{ halves | length }}u * CELLS + 2u;
const SUM_PITCH = CELLS + 1u;

var<workgroup> patches: array<vec4h, STAGED_ROWS * WIDTH * PITCH>;
var<workgroup> filters: array<vec4h, LINES * PITCH>;
var<workgroup> first_sums: array<vec4f, FILTERS / 4u>;
var<workgroup> finished: array<vec4f, THREADS / LANES * SIDE * SUM_PITCH>;
// The bits of the largest magnitude among the staged inputs.
var<workgroup> largest_input: atomic<u32>;
// For each column, a bit for each staged row that held anything but zeros.
var<workgroup> rows_in_use: array<atomic<u32>, WIDTH>;

// The last step may run past the last cell. It then reads that one again, against a patch of zeros.
fn held(cell: u32) -> u32 {
    return select(min(cell, DEPTH - 1u), cell, DEPTH % CELLS == 0u);
}

fn cell_quad(cell: u32) -> u32 {
    return held(cell) / (RUN * layer.size.x) * RUN + cell % RUN;
}

fn cell_x(ox: u32, cell: u32) -> i32 {
    return select(-1, tap_x(ox, cell / RUN % layer.size.x), held(cell) == cell);
}

fn weight_at(block: u32, cell: u32, line: u32) -> Quad {
    return weights[(block * DEPTH + held(cell)) * LINES + line];
}
{% for array in ["patches", "filters"] %}

fn stage_{{ array }}(line: u32, cell: u32, value: Quad) {
    {{ array }}[line * PITCH + cell] = vec4h(value);
  {% if split %}
    {{ array }}[line * PITCH + cell + CELLS] = low_half(value);
  {% endif %}
}
{% endfor %}
{% if split %}

// Each lane names quads of its pixel, a bit each, and the whole subgroup sums them again in f32.
fn settle(doubts: u32, pixel: vec3u, group: vec3u, first: u32, end: u32, lane: u32) {
    var left = doubts;
    loop {
        let doubters = subgroupBallot(left != 0u).x;
        if doubters == 0u {
            break;
        }
        let doubter = firstTrailingBit(doubters);
        let quad = firstTrailingBit(subgroupShuffle(left, doubter));
        let at = subgroupShuffle(pixel, doubter);
        var sum = vec4f();
        for (var i = first * layer.size.y + lane; i < end * layer.size.y; i += LANES) {
            let cell = i / layer.size.y;
            let ky = i % layer.size.y;
            let line = ky * FILTERS + 4u * quad;
            let values = input_at(at.z * quads(layer.channels) + cell_quad(cell), tap_y(at.y, ky), cell_x(at.x, cell));
            sum += values * mat4x4f({% for o in range(4) %}weight_at(group.x, cell, line + {{ o }}u), {% endfor %});
        }
        sum = subgroupAdd(sum) + first_sums[quad];
        if lane == doubter {
            store(group.z, at.z, group.x * (FILTERS / 4u) + quad, at.y, at.x, sum);
            left &= left - 1u;
        }
    }
}
{% endif %}

// Filter blocks come first in the dispatch, so that those sharing an input run together.
@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_invocation_id) lane: u32,
) {
    let thread = subgroup * LANES + lane;
    let first_quad = group.x * (FILTERS / 4u);
    let first_column = subgroup % ACROSS * SIDE;
    let first_row = subgroup / ACROSS * ROWS;
    // Eight lanes take eight columns, and any next eight take other quads of the same ones.
    let own_column = lane % 8u + lane / SIDE * 8u;
    let own_quad = lane % SIDE / 8u;
    let column = first_column + own_column;
    let corner = strip_corner(group.y * WIDTH + column, {{ subgroups[1] }}u * ROWS, layer.dilation.y);
    // A column past the end reads the last image, and stores nothing.
    let planes = min(corner.z, layer.images - 1u) * quads(layer.channels);

    let share = (DEPTH + PARTS * CELLS - 1u) / (PARTS * CELLS) * CELLS;
    let first = {{ "group.z * share" if parts > 1 else "0u" }};
    let end = min(first + share, DEPTH);
    if thread < FILTERS / 4u {
        first_sums[thread] = first_sum(min(first_quad + thread, quads(layer.out_channels) - 1u));
    }
{% if split %}
    atomicStore(&largest_input, 0u);
    atomicStore(&rows_in_use[column], 0u);
{% endif %}

    // This invocation stages one or two cells of some rows of its column, and one of some lines.
    let own_cell = subgroup / ACROSS % {{ teams }}u * (CELLS / 2u) + own_quad;
    var padding_rows = 0u;
{% for r in range(rounds) %}
  {% set row = "subgroup / ACROSS / " ~ teams ~ "u + " ~ r * team_size ~ "u" %}
    let row{{ r }} = {{ "min(" ~ row ~ ", STAGED_ROWS - 1u)" if (r + 1) * team_size > staged_rows else row }};
    let y{{ r }} = tap_y(corner.y + row{{ r }} / ROW_STEP * layer.dilation.y, row{{ r }} % ROW_STEP);
    padding_rows |= u32(y{{ r }} < 0) << {{ r }}u;
  {% if split %}
    var largest{{ r }} = 0.0;
  {% endif %}
{% endfor %}
    let line_cell = thread / 8u % CELLS;
{% for f in range(fetches) %}
  {% set line = "thread / (8u * CELLS) * 8u + thread % 8u + " ~ f * threads // cells ~ "u" %}
    let line{{ f }} = {{ "min(" ~ line ~ ", LINES - 1u)" if (f + 1) * threads > filter_rows * filters * cells else line }};
  {% if split %}
    let scale{{ f }} = weight_scale(4u * first_quad + line{{ f }} % FILTERS);
  {% endif %}
{% endfor %}
{% for row in range(rows) %}
  {% for block in range(blocks) %}
    var sums{{ row }}_{{ block }} = Sums();
  {% endfor %}
{% endfor %}

{% if split %}
    // Inputs of an unusual size take a second try, at a scale that suits them.
    var scale = USUAL_SCALE;
    loop {
{% endif %}
    for (var step = first; step < end; step += CELLS) {
{% for i in range(2 // teams) %}
        let cell{{ i }} = own_cell + {{ i }}u * (CELLS / 2u);
        let x{{ i }} = cell_x(corner.x, step + cell{{ i }});
  {% for r in range(rounds) %}
        let pixel{{ r }}_{{ i }} = input[input_address(planes + cell_quad(step + cell{{ i }}), y{{ r }}, x{{ i }})];
  {% endfor %}
{% endfor %}
{% for f in range(fetches) %}
        let weight{{ f }} = weight_at(group.x, step + line_cell, line{{ f }});
{% endfor %}
        workgroupBarrier();
{% for f in range(fetches) %}
        stage_filters(line{{ f }}, line_cell, weight{{ f }}{{ " * scale" ~ f if split }});
{% endfor %}
{% for i in range(2 // teams) %}
  {% for r in range(rounds) %}
        stage_patches(row{{ r }} * WIDTH + column, cell{{ i }}, pixel{{ r }}_{{ i }}{{ " * scale" if split }});
    {% if split %}
        largest{{ r }} = max(largest{{ r }}, largest_lane(pixel{{ r }}_{{ i }}));
    {% endif %}
  {% endfor %}
{% endfor %}
        // Padding is rare, and cheaper to overwrite than to choose.
{% for i in range(2 // teams) %}
        for (var left = select(padding_rows, {{ 2 ** rounds - 1 }}u, x{{ i }} < 0); left != 0u; left &= left - 1u) {
            let row = min(row0 + firstTrailingBit(left) * {{ team_size }}u, STAGED_ROWS - 1u);
            stage_patches(row * WIDTH + column, cell{{ i }}, Quad());
        }
{% endfor %}
        workgroupBarrier();

{% for half in halves %}
  {% set offset = loop.index0 * cells %}
  {% for row in range((rows - 1) * row_step + filter_rows) %}
        let {{ half }}{{ row }} = coopLoadT<Patches>(&patches[((first_row * ROW_STEP + {{ row }}u) * WIDTH + first_column) * PITCH + {{ offset }}u], PITCH);
  {% endfor %}
{% endfor %}
{% for block in range(blocks) %}
        {
  {% for half in halves %}
    {% set offset = loop.index0 * cells %}
    {% for ky in range(filter_rows) %}
            let filter_{{ half }}{{ ky }} = coopLoad<Filters>(&filters[{{ ky * filters + block * side }}u * PITCH + {{ offset }}u], PITCH);
    {% endfor %}
  {% endfor %}
  {% for row in range(rows) %}
    {% set sums = "sums" ~ row ~ "_" ~ block %}
    {% macro add_products(into, patch, filter) %}
      {% for ky in range(filter_rows) %}
            {{ into }} = coopMultiplyAdd({{ patch }}{{ row * row_step + ky }}, filter_{{ filter }}{{ ky }}, {{ into }});
      {% endfor %}
    {% endmacro %}
    {% if split %}
      {# Matrix units round towards zero, so each step is summed apart and then added. #}
      {% set part = "part" ~ row %}
            var {{ part }} = Sums();
{{ add_products(part, "high", "low") }}{{ add_products(part, "low", "high") }}            {{ part }} = {{ part }} * (1.0 / LOW);
{{ add_products(part, "high", "high") }}            {{ sums }} = {{ sums }} + {{ part }};
    {% else %}
{{ add_products(sums, "high", "high") }}
    {%- endif %}
  {% endfor %}
        }
{% endfor %}
    }

{% if split %}
    atomicOr(&rows_in_use[column], 0u{% for r in range(rounds) %} | (u32(largest{{ r }} != 0.0) << row{{ r }}){% endfor %});
    var largest = 0.0;
  {% for r in range(rounds) %}
    largest = max(largest, largest{{ r }});
  {% endfor %}
    atomicMax(&largest_input, bitcast<u32>(largest));
    workgroupBarrier();
    let suitable = input_scale(atomicLoad(&largest_input));
    if suitable == scale {
        break;
    }
    scale = suitable;
  {% for row in range(rows) %}
    {% for block in range(blocks) %}
    sums{{ row }}_{{ block }} = Sums();
    {% endfor %}
  {% endfor %}
    }
    let used_rows = atomicLoad(&rows_in_use[column]) >> (first_row * ROW_STEP);

{% endif %}
    // No lane can name a matrix's elements, so the sums go through memory, two quads to each lane.
{% for row in range(rows) %}
    {
  {% for block in range(blocks) %}
        subgroupBarrier();
        coopStoreT(sums{{ row }}_{{ block }}, &finished[subgroup * SIDE * SUM_PITCH], SUM_PITCH);
        subgroupBarrier();
    {% for q in range(2) %}
        let sum{{ block * cells + q }} = finished[(subgroup * SIDE + own_column) * SUM_PITCH + 2u * own_quad + {{ q }}u];
    {% endfor %}
  {% endfor %}
        let oy = corner.y + (first_row + {{ row }}u) * layer.dilation.y;
  {% if split %}
        // A window of zeros loses nothing.
        let reads_zeros = extractBits(used_rows, {{ row }}u * ROW_STEP, layer.size.y) == 0u;
        var doubts = 0u;
  {% endif %}
        if corner.z < layer.images && oy < layer.out_height {
  {% for i in range(filters // 4) if i % cells < 2 %}
            let i{{ i }} = 2u * own_quad + {{ i }}u;
            if layer.out_channels % FILTERS == 0u || first_quad + i{{ i }} < quads(layer.out_channels) {
                let quad = first_quad + i{{ i }};
    {% if split %}
                let sum = unscaled(quad, sum{{ i }}, scale);
                let own_bias = {{ "bias[quad]" if parts > 1 else "first_sums[i" ~ i ~ "]" }};
                doubts |= u32(is_doubtful(quad, sum, own_bias, select(1.0 / scale, 0.0, reads_zeros))) << i{{ i }};
    {% endif %}
                store(group.z, corner.z, quad, oy, corner.x, sum{{ i if not split }} + first_sums[i{{ i }}]);
            }
  {% endfor %}
        }
  {% if split %}
        settle(doubts, vec3u(corner.x, oy, corner.z), group, first, end, lane);
  {% endif %}
    }
{% endfor %}
}
