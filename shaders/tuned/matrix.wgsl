// The convolution on matrix units, as an implicit GEMM. A workgroup makes a block of rows, columns
// and filters. Each step stages some cells (a cell is a quad of channels under one filter column) for
// every input row under the block, so a staged row serves every filter row. The next step's values
// are on their way to registers while this one's are multiplied.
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
alias Cell = vec4f;
{% else %}
// Values wait in registers as words. A driver would take f16 apart at once, and so wait for it.
alias Cell = vec2u;
@group(0) @binding(1) var<storage> input_words: array<Cell>;
@group(0) @binding(2) var<storage> weights_words: array<Cell>;
{% endif %}
{% set words = "" if split else "_words" %}
{% set halves = ["high", "low"] if split else ["high"] %}
{% set blocks = filters // groups // side %}

alias Patches = coop_mat{{ side }}x{{ side }}<f16, A>;
alias Filters = coop_mat{{ side }}x{{ side }}<f16, B>;
alias Sums = coop_mat{{ side }}x{{ side }}<f32, C>;

const SIDE = {{ side }}u;
const LANES = {{ lanes }}u;
// Subgroups share out the columns, the rows, the filters and each step's cells, in that order.
const ACROSS = {{ subgroups[0] }}u;
const DOWN = {{ subgroups[1] }}u;
const GROUPS = {{ groups }}u;
const TEAMS = {{ teams }}u;
const THREADS = LANES * ACROSS * DOWN * GROUPS * TEAMS;
// A subgroup makes ROWS rows of SIDE columns. They lie a dilation apart, to share input rows.
const ROWS = {{ rows }}u;
const WIDTH = ACROSS * SIDE;
const FILTERS = {{ filters }}u;
// Row `i` of the block finds filter row `ky` in staged row i · ROW_STEP + ky.
const ROW_STEP = {{ row_step }}u;
const STAGED_ROWS = {{ staged_rows }}u;
// Line ky · FILTERS + o holds one row of one filter.
const LINES = layer.size.y * FILTERS;
// The cells of a step, of a filter row, and of a run of quads under one filter column.
const CELLS = {{ cells }}u;
const DEPTH = (layer.channels + 3u) / 4u * layer.size.x;
const RUN = {{ run }}u;
// Odd multiples of 16 bytes, so that a matrix's rows start in different memory banks.
const PITCH = {{ halves | length }}u * CELLS + 2u;
const SUM_PITCH = SIDE / 4u + 1u;
const FIRST_FILTER_LINE = STAGED_ROWS * WIDTH;
const TEAM_SIZE = ACROSS * DOWN * GROUPS;

// Of patches, and then of filters.
var<workgroup> lines: array<vec4h, (FIRST_FILTER_LINE + LINES) * PITCH>;
var<workgroup> first_sums: array<vec4f, FILTERS / 4u>;
// One matrix of sums from each subgroup.
var<workgroup> finished: array<vec4f, TEAMS * TEAM_SIZE * SIDE * SUM_PITCH>;

// The last step may run past the last cell. It then reads that one again, and stages zeros.
fn is_cell(cell: u32) -> bool {
    return DEPTH % CELLS == 0u || cell < DEPTH;
}

fn held(cell: u32) -> u32 {
    return select(DEPTH - 1u, cell, is_cell(cell));
}

fn cell_quad(cell: u32) -> u32 {
    return held(cell) / (RUN * layer.size.x) * RUN + cell % RUN;
}

fn cell_x(ox: u32, cell: u32) -> i32 {
    return select(-1, tap_x(ox, cell / RUN % layer.size.x), is_cell(cell));
}

fn weight_at(block: u32, cell: u32, line: u32) -> Cell {
    return weights{{ words }}[(block * DEPTH + held(cell)) * LINES + line];
}

fn stage(line: u32, cell: u32, value: Cell) {
{% if split %}
    lines[line * PITCH + cell] = vec4h(value);
    lines[line * PITCH + cell + CELLS] = low_half(value);
{% else %}
    lines[line * PITCH + cell] = vec4h(vec4f(unpack2x16float(value.x), unpack2x16float(value.y)));
{% endif %}
}
{% if split %}

// The bits of the largest magnitude among the staged inputs, and whether any of them was faint.
var<workgroup> largest_input: atomic<u32>;
var<workgroup> has_faint: atomic<u32>;
// For each column, a bit for each staged row that held a faint input.
var<workgroup> faint_rows: array<atomic<u32>, WIDTH>;

// Each lane names quads of its pixel, a bit each, and the whole subgroup sums them again in f32.
fn settle(doubts: u32, pixel: vec3u, group: vec3u, cells: vec2u, lane: u32) {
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
        for (var i = cells.x * layer.size.y + lane; i < cells.y * layer.size.y; i += LANES) {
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

{# An invocation stages some cells of some rows of its column, and of some rows of some filters.
   `by` counts the invocations that share an axis. Only rows may not be shared out evenly. #}
{% set patch_cells = range(0, cells, patches_by.cells) | list %}
{% set patch_rows = range(0, staged_rows, patches_by.rows) | list %}
{% set filter_cells = range(0, cells, filters_by.cells) | list %}
{% set own_filter_rows = range(0, filter_rows, filters_by.rows) | list %}
{% set own_filters = range(0, filters, filters_by.lines) | list %}
{% macro if_row(r) %}{{ "if patch_row + " ~ r ~ "u < STAGED_ROWS " if r + patches_by.rows > staged_rows }}{% endmacro %}
{% macro if_filter_row(ky) %}{{ "if filter_row + " ~ ky ~ "u < layer.size.y " if ky + filters_by.rows > filter_rows }}{% endmacro %}
{% macro fetch(step) %}
  {% for c in patch_cells %}
        x{{ c }} = cell_x(corner.x, {{ step }} + patch_cell + {{ c }}u);
        let plane{{ c }} = planes + cell_quad({{ step }} + patch_cell + {{ c }}u);
  {% endfor %}
  {% for r in patch_rows %}
        {{ if_row(r) }}{
    {% for c in patch_cells %}
            pixel{{ r }}_{{ c }} = input{{ words }}[input_address(plane{{ c }}, y{{ r }}, x{{ c }})];
    {% endfor %}
        }
  {% endfor %}
  {% for ky in own_filter_rows %}
        {{ if_filter_row(ky) }}{
    {% for c in filter_cells %}
      {% for o in own_filters %}
            weight{{ ky }}_{{ c }}_{{ o }} = weight_at(group.x, {{ step }} + filter_cell + {{ c }}u, filter_line + {{ ky * filters + o }}u);
      {% endfor %}
    {% endfor %}
        }
  {% endfor %}
{% endmacro %}
// Filter blocks come first in the dispatch, so that those sharing an input run together.
@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_invocation_id) lane: u32,
) {
    let thread = (subgroup * LANES + lane) % THREADS;
    let first_column = subgroup % ACROSS * SIDE;
    let first_row = subgroup / ACROSS % DOWN * ROWS;
    let first_filter = subgroup / (ACROSS * DOWN) % GROUPS * (FILTERS / GROUPS);
    let team = subgroup / TEAM_SIZE % TEAMS;
    // Eight lanes take eight columns, and any next eight take other quads of the same ones.
    let own_column = lane % 8u + lane / SIDE * 8u;
    let own_quad = lane % SIDE / 8u;
    let column = first_column + own_column;
    let corner = strip_corner(group.y * WIDTH + column, DOWN * ROWS, layer.dilation.y);
    // A column past the end reads the last image, and stores nothing.
    let planes = min(corner.z, layer.images - 1u) * quads(layer.channels);

    let share = (DEPTH + PARTS * CELLS - 1u) / (PARTS * CELLS) * CELLS;
    let first = {{ "group.z * share" if parts > 1 else "0u" }};
    let end = min(first + share, DEPTH);
    let own_first_sum = first_sum(min(group.x * (FILTERS / 4u) + thread, quads(layer.out_channels) - 1u));

    let in_column = thread / (ACROSS * LANES) * (LANES / SIDE) + own_quad;
    let patch_cell = in_column % {{ patches_by.cells }}u;
    let patch_row = in_column / {{ patches_by.cells }}u;
    let filter_cell = thread / 8u % {{ filters_by.cells }}u;
    let in_cell = thread / {{ 8 * filters_by.cells }}u * 8u + thread % 8u;
    let filter_row = in_cell / {{ filters_by.lines }}u;
    let filter_line = filter_row * FILTERS + in_cell % {{ filters_by.lines }}u;
{% for r in patch_rows %}
    let y{{ r }} = tap_y(corner.y + (patch_row + {{ r }}u) / ROW_STEP * layer.dilation.y, (patch_row + {{ r }}u) % ROW_STEP);
{% endfor %}
{% for c in patch_cells %}
    var x{{ c }}: i32;
  {% for r in patch_rows %}
    var pixel{{ r }}_{{ c }}: Cell;
  {% endfor %}
{% endfor %}
{% for c in filter_cells %}
  {% for ky in own_filter_rows %}
    {% for o in own_filters %}
    var weight{{ ky }}_{{ c }}_{{ o }}: Cell;
    {% endfor %}
  {% endfor %}
{% endfor %}
{% for row in range(rows) %}
  {% for block in range(blocks) %}
    var sums{{ row }}_{{ block }} = Sums();
  {% endfor %}
{% endfor %}

{% if split %}
  {% for o in own_filters %}
    let scale{{ o }} = weight_scale(group.x * FILTERS + filter_line % FILTERS + {{ o }}u);
  {% endfor %}
    atomicStore(&largest_input, 0u);
    atomicStore(&has_faint, 0u);
    var largest = 0.0;
    // Inputs of an unusual size take a second try, at a scale that suits them.
    var scale = USUAL_SCALE;
    loop {
    atomicStore(&faint_rows[column], 0u);
    let least_exact = least_exact_rank(scale);
{% endif %}
{{ fetch("first") }}
    if thread < FILTERS / 4u {
        first_sums[thread] = own_first_sum;
    }
    for (var step = first; step < end; step += CELLS) {
        workgroupBarrier();
{% if split %}
        var faint = 0u;
{% endif %}
{% for r in patch_rows %}
        {{ if_row(r) }}{
  {% for c in patch_cells %}
            let cell{{ c }} = select(Cell(), pixel{{ r }}_{{ c }}, (y{{ r }} | x{{ c }}) >= 0);
            stage((patch_row + {{ r }}u) * WIDTH + column, patch_cell + {{ c }}u, cell{{ c }}{{ " * scale" if split }});
    {% if split %}
            largest = max(largest, largest_lane(cell{{ c }}));
            faint |= select(0u, {{ 2 ** r }}u, least_rank(cell{{ c }}) < least_exact);
    {% endif %}
  {% endfor %}
        }
{% endfor %}
{% for ky in own_filter_rows %}
        {{ if_filter_row(ky) }}{
  {% for c in filter_cells %}
    {% for o in own_filters %}
            stage(FIRST_FILTER_LINE + filter_line + {{ ky * filters + o }}u, filter_cell + {{ c }}u,
                select(Cell(), weight{{ ky }}_{{ c }}_{{ o }}{{ " * scale" ~ o if split }}, is_cell(step + filter_cell + {{ c }}u)));
    {% endfor %}
  {% endfor %}
        }
{% endfor %}
{% if split %}
        if faint != 0u {
            atomicOr(&faint_rows[column], faint << patch_row);
            atomicStore(&has_faint, 1u);
        }
{% endif %}
        workgroupBarrier();

{% for matrix in range(depth) %}
        {
        let cell = (team * {{ depth }}u + {{ matrix }}u) * (SIDE / 4u);
        let own_patches = (first_row * ROW_STEP * WIDTH + first_column) * PITCH + cell;
        let own_filters = (FIRST_FILTER_LINE + first_filter) * PITCH + cell;
  {% for half in halves %}
    {% set offset = loop.index0 * cells %}
    {% for row in range((rows - 1) * row_step + filter_rows) %}
        let {{ half }}{{ row }} = coopLoadT<Patches>(&lines[own_patches + {{ row }}u * WIDTH * PITCH + {{ offset }}u], PITCH);
    {% endfor %}
  {% endfor %}
  {% for block in range(blocks) %}
    {% if matrix * blocks + block == (1 if depth * blocks > 1 else 0) %}
        // The matrix units already have work while the addresses are found.
        if step + CELLS < end {
{{ fetch("step + CELLS") }}
        }
    {% endif %}
        {
    {% for half in halves %}
      {% set offset = loop.index0 * cells %}
      {% for ky in range(filter_rows) %}
            let filter_{{ half }}{{ ky }} = coopLoad<Filters>(&lines[own_filters + {{ ky * filters + block * side }}u * PITCH + {{ offset }}u], PITCH);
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
{% endfor %}
    }
{% if split %}

    atomicMax(&largest_input, bitcast<u32>(largest));
    workgroupBarrier();
    let suitable = input_scale(atomicLoad(&largest_input), atomicLoad(&has_faint) != 0u);
    if scale != USUAL_SCALE || suitable == scale {
        break;
    }
    scale = suitable;
  {% for row in range(rows) %}
    {% for block in range(blocks) %}
    sums{{ row }}_{{ block }} = Sums();
    {% endfor %}
  {% endfor %}
    }
    let own_faint_rows = atomicLoad(&faint_rows[column]) >> (first_row * ROW_STEP);
{% endif %}

    // No lane can name a matrix's elements, so the sums go through memory. There the teams' are
    // added up, and the first teams take a quad or two of each pixel for each lane.
{% set barrier = "workgroupBarrier" if teams > 1 else "subgroupBarrier" %}
{% set finishers = 2 if teams > 1 else 1 %}
    let first_finished = (subgroup % TEAM_SIZE * SIDE + own_column) * SUM_PITCH;
    let own_first_quad = 2u * own_quad + team % {{ finishers }}u;
{% for row in range(rows) %}
    {
        let oy = corner.y + (first_row + {{ row }}u) * layer.dilation.y;
  {% for block in range(blocks) %}
        {{ barrier }}();
        coopStoreT(sums{{ row }}_{{ block }}, &finished[subgroup * SIDE * SUM_PITCH], SUM_PITCH);
        {{ barrier }}();
    {% for q in range(2 // finishers) %}
        let sum{{ block }}_{{ q }} = {% for other in range(teams) %}{{ " + " if other }}finished[first_finished + own_first_quad + {{ q }}u + {{ other }}u * TEAM_SIZE * SIDE * SUM_PITCH]{% endfor %};
    {% endfor %}
  {% endfor %}
  {% if split %}
        let reads_faint = extractBits(own_faint_rows, {{ row }}u * ROW_STEP, layer.size.y) != 0u;
        var doubts = 0u;
  {% endif %}
        if corner.z < layer.images && oy < layer.out_height && team < {{ finishers }}u {
  {% for block in range(blocks) %}
    {% for q in range(2 // finishers) %}
            {
                let i = (first_filter + {{ block }}u * SIDE) / 4u + own_first_quad + {{ q }}u;
                let quad = group.x * (FILTERS / 4u) + i;
                if layer.out_channels % FILTERS == 0u || quad < quads(layer.out_channels) {
      {% if split %}
                    let sum = unscaled(quad, sum{{ block }}_{{ q }}, scale);
                    doubts |= u32(!is_finite(sum) || (reads_faint && is_slight(quad, sum, bias[quad], scale))) << i;
      {% else %}
                    let sum = sum{{ block }}_{{ q }};
      {% endif %}
                    store(group.z, corner.z, quad, oy, corner.x, sum + first_sums[i]);
                }
            }
    {% endfor %}
  {% endfor %}
        }
  {% if split %}
        settle(doubts, vec3u(corner.x, oy, corner.z), group, vec2u(first, end), lane);
  {% endif %}
    }
{% endfor %}
}
