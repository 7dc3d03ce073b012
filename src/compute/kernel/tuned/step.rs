//! The block of the sum that the convolution's shader writes out with no loop.

use serde::Serialize;

use super::method::{Form, Tile};
use crate::math::conv::{Conv, Direction};

/// A running sum of n like terms can be off by n · 3·10⁻⁸ of it, so up to this many stay within the
/// tolerance. A longer sum is cut into sums of `SHORT_SUM` terms, and a part has as many of those.
const LONGEST_PLAIN_SUM: usize = 320;
pub(super) const SHORT_SUM: usize = 144;

#[derive(Serialize)]
pub(super) struct LoopBody {
    /// The distance between a tile's rows.
    pub spacing: usize,
    /// How many slices of the input, and how many filter columns of each, it covers.
    slices: usize,
    columns: usize,
    /// Whether it has to be repeated along the filter's columns, and along its rows.
    loops_x: bool,
    loops_y: bool,
    /// Whether it is all of the sum, of a tile with several quads to share it.
    is_whole: bool,
    /// How many make one short sum, where the sum is long.
    steps_to_carry: Option<usize>,
    /// The distinct input rows that it loads from each column.
    rows: Vec<Row>,
    /// For each filter row, which of those each row of the tile reads.
    reads: Vec<Vec<usize>>,
}

/// Named by the first tile row and filter row that read it.
#[derive(Serialize)]
struct Row {
    row: usize,
    ky: usize,
}

impl LoopBody {
    /// A slice has `lanes` terms under each tap.
    pub(super) fn new(conv: &Conv, tile: Tile, lanes: usize, form: Form) -> Self {
        let (geometry, height) = (conv.geometry(), conv.output().h);
        let (y, x) = (geometry.y(), geometry.x());
        let shares_rows = form == Form::Specialised && geometry.direction() == Direction::Forward;
        let wasted = height.next_multiple_of(tile.rows * y.dilation) - height;
        let spacing =
            if shares_rows && y.stride == 1 && wasted * 8 <= height { y.dilation } else { 1 };
        // A step takes a whole share of the filter's rows: a large one only if there is no good small one.
        let mut shares = (5..=11).rev().chain((1..=31).rev()).filter(|_| shares_rows);
        let filter_rows = shares.find(|&count| y.size.is_multiple_of(count)).unwrap_or(1);

        let position = |tap: &Row| y.position(tap.row * spacing, tap.ky);
        let mut rows: Vec<Row> = Vec::new();
        let mut find = |tap: Row| {
            rows.iter().position(|other| position(other) == position(&tap)).unwrap_or_else(|| {
                rows.push(tap);
                rows.len() - 1
            })
        };
        let reads = (0..filter_rows)
            .map(|ky| (0..tile.rows).map(|row| find(Row { row, ky })).collect())
            .collect();

        let loops_y = form == Form::General || filter_rows < y.size;
        let whole_filters = tile.depth > 0 && !loops_y;
        let (slices, columns) = if whole_filters { (tile.depth, x.size) } else { (1, 1) };
        let terms = conv.weights().shape().c.div_ceil(lanes).div_ceil(tile.parts)
            * lanes
            * geometry.tap_count();
        let is_long = form == Form::General || terms > LONGEST_PLAIN_SUM;
        let is_whole = whole_filters
            && tile.quads > 1
            && slices == conv.weights().shape().quads()
            && tile.parts == 1;
        Self {
            spacing,
            is_whole: is_whole && !is_long,
            steps_to_carry: is_long
                .then(|| (SHORT_SUM / (slices * columns * filter_rows * lanes)).max(1)),
            slices,
            columns,
            loops_x: form == Form::General || columns < x.size,
            loops_y,
            rows,
            reads,
        }
    }
}
