//! The inner loops. A vector holds the same quad of a few neighbouring pixels, and a tile of a few
//! vectors by a few output quads stays in registers for the whole of a sum.

use fearless_simd::{Level, dispatch, f32x4, prelude::*};
use fearless_simd_macros::simd;

use super::Quad;

/// In the widest vector.
pub(super) const MOST_PIXELS: usize = 4;
/// Like terms round the same way every time, so a longer sum is a sum in f64 of sums this long.
const SHORT_SUM: usize = 256;
/// The staged quads that all filters pass over before the next ones are read.
const QUADS_IN_A_PASS: usize = 1 << 13;

/// What one step does to a tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mixing {
    /// Adds each of the first `lanes` input lanes to every output lane, by a quad of weights.
    Dense {
        lanes: usize,
    },
    /// Adds each input lane to its own output lane, by one weight.
    Lanes,
    Mean,
    Max,
}

/// One vector of outputs.
#[derive(Clone, Copy)]
pub(super) struct Spot {
    /// Among the staged quads, less the step's own offset.
    pub from: usize,
    /// In an output plane.
    pub to: usize,
    /// Those that the row has room for.
    pub pixels: usize,
}

pub(super) struct Block<'a> {
    pub staged: &'a [Quad],
    pub steps: &'a [usize],
    pub spots: &'a [Spot],
    /// A convolution's weights and bias.
    pub constants: &'a [&'a [Quad]],
    /// The output quad of the first plane.
    pub quad: usize,
}

type Tile<S, const P: usize, const Q: usize> = [[<S as Simd>::f32s; P]; Q];

/// In one vector.
pub(super) fn pixels(level: Level) -> usize {
    fn of<S: Simd>(_: S) -> usize {
        S::f32s::LEN / 4
    }
    dispatch!(level, simd => of(simd))
}

pub(super) fn run(level: Level, mixing: Mixing, block: &Block, planes: &mut [&mut [Quad]]) {
    dispatch!(level, simd => match mixing {
        Mixing::Dense { lanes } => dense(simd, lanes, block, planes),
        _ => unshared(simd, mixing, block, planes[0]),
    });
}

fn dense<S: Simd>(simd: S, lanes: usize, block: &Block, planes: &mut [&mut [Quad]]) {
    let reach = block.staged.len() / block.spots.len();
    for spots in block.spots.chunks((QUADS_IN_A_PASS / reach.max(1)).max(24).next_multiple_of(12)) {
        let (mut block, mut rest) = (Block { spots, ..*block }, &mut *planes);
        while !rest.is_empty() {
            // 32 registers hold 4×4 sums with their operands, and 16 hold 2×4.
            let done = match (rest.len(), const { S::f32s::LEN == 16 }) {
                (4.., true) => dense_quads::<S, 4, 4>(simd, lanes, &block, rest),
                (4.., false) => dense_quads::<S, 2, 4>(simd, lanes, &block, rest),
                (2.., _) => dense_quads::<S, 4, 2>(simd, lanes, &block, rest),
                _ => dense_quads::<S, 4, 1>(simd, lanes, &block, rest),
            };
            (block.quad, rest) = (block.quad + done, &mut rest[done..]);
        }
    }
}

/// Fills the first `Q` planes, and gives `Q`.
fn dense_quads<S: Simd, const P: usize, const Q: usize>(
    simd: S,
    lanes: usize,
    block: &Block,
    planes: &mut [&mut [Quad]],
) -> usize {
    let (whole, rest) = block.spots.split_at(block.spots.len() / P * P);
    dense_tiles::<S, P, Q>(simd, lanes, &Block { spots: whole, ..*block }, planes);
    dense_tiles::<S, 2, Q>(simd, lanes, &Block { spots: rest, ..*block }, planes);
    Q
}

#[simd]
fn dense_tiles<S: Simd, const P: usize, const Q: usize>(
    simd: S,
    lanes: usize,
    block: &Block,
    planes: &mut [&mut [Quad]],
) {
    let (weights, count) = (block.constants[0].as_chunks::<4>().0, block.steps.len());
    let filters: [_; Q] = std::array::from_fn(|q| &weights[(block.quad + q) * count..][..count]);
    let mut bias = [[S::f32s::splat(simd, 0.0); P]; Q];
    for (q, bias) in bias.iter_mut().enumerate() {
        *bias = [in_every_pixel(simd, &block.constants[1][block.quad + q]); P];
    }
    for_each_tile(
        simd,
        block,
        planes,
        (bias, SHORT_SUM / 4),
        #[inline(always)]
        |tile, pixels, step| {
            add_lane::<S, P, Q, 0>(simd, tile, pixels, &filters, step);
            if lanes > 1 {
                add_lane::<S, P, Q, 1>(simd, tile, pixels, &filters, step);
                add_lane::<S, P, Q, 2>(simd, tile, pixels, &filters, step);
            }
            if lanes > 3 {
                add_lane::<S, P, Q, 3>(simd, tile, pixels, &filters, step);
            }
        },
    );
}

#[inline(always)]
fn add_lane<S: Simd, const P: usize, const Q: usize, const LANE: usize>(
    simd: S,
    tile: &mut Tile<S, P, Q>,
    pixels: &[S::f32s; P],
    filters: &[&[[Quad; 4]]; Q],
    step: usize,
) {
    let bytes = const { (0x0302_0100 + 0x0404_0404 * LANE as u32).to_le() };
    let pattern = S::u32s::splat(simd, bytes).to_bytes();
    let mut values = *pixels;
    for value in &mut values {
        *value = value.swizzle_dyn_within_blocks(pattern);
    }
    for (sums, filter) in tile.iter_mut().zip(filters) {
        let weights = in_every_pixel(simd, &filter[step][LANE]);
        for (sum, value) in sums.iter_mut().zip(&values) {
            *sum = value.mul_add(weights, *sum);
        }
    }
}

#[simd]
fn unshared<S: Simd>(simd: S, mixing: Mixing, block: &Block, plane: &mut [Quad]) {
    const P: usize = 7;
    let (count, planes) = (block.steps.len(), &mut [plane]);
    let all = |value| [[S::f32s::splat(simd, value); P]];
    match mixing {
        Mixing::Max => for_each_tile(
            simd,
            block,
            planes,
            (all(f32::NEG_INFINITY), count),
            #[inline(always)]
            |[largest], pixels, _| {
                // A NaN wins, and then no number is greater.
                for (largest, &value) in largest.iter_mut().zip(pixels) {
                    *largest = (value.simd_gt(*largest) | value.is_nan()).select(value, *largest);
                }
            },
        ),
        _ => {
            let share = [1.0 / count as f32; 4];
            let (filter, bias) = match *block.constants {
                [weights, bias] => (&weights[block.quad * count..][..count], bias[block.quad]),
                _ => (&[][..], [0.0; 4]),
            };
            for_each_tile(
                simd,
                block,
                planes,
                ([[in_every_pixel(simd, &bias); P]], SHORT_SUM),
                #[inline(always)]
                |[sums], pixels, step| {
                    let weights = in_every_pixel(simd, filter.get(step).unwrap_or(&share));
                    for (sum, value) in sums.iter_mut().zip(pixels) {
                        *sum = value.mul_add(weights, *sum);
                    }
                },
            );
        }
    }
}

/// Each tile starts as `first`, takes every step, and is stored. It is carried in f64 whenever it
/// has taken `short` steps.
#[inline(always)]
fn for_each_tile<S: Simd, const P: usize, const Q: usize>(
    simd: S,
    block: &Block,
    planes: &mut [&mut [Quad]],
    (first, short): (Tile<S, P, Q>, usize),
    take_step: impl Fn(&mut Tile<S, P, Q>, &[S::f32s; P], usize),
) {
    let (len, count) = (S::f32s::LEN / 4, block.steps.len());
    let zero = S::f32s::splat(simd, 0.0);
    let mut carried = [[zero.widen(); P]; Q];
    for spots in block.spots.chunks(P) {
        // A tile past the last spot repeats it. Slices of one length need one check of bounds.
        let reach = block.staged.len() - spots[spots.len() - 1].from;
        let mut sources = [block.staged; P];
        for (p, source) in sources.iter_mut().enumerate() {
            *source = &block.staged[spots[p.min(spots.len() - 1)].from..][..reach];
        }
        let mut tile = first;
        for start in (0..count).step_by(short) {
            // A copy of its own stays in registers, however the tile is indexed below.
            let mut sums = tile;
            for step in start..count.min(start + short) {
                let (offset, mut pixels) = (block.steps[step], [zero; P]);
                for (pixels, source) in pixels.iter_mut().zip(&sources) {
                    *pixels = S::f32s::from_slice(simd, source[offset..][..len].as_flattened());
                }
                take_step(&mut sums, &pixels, step);
            }
            tile = sums;
            if count > short {
                let is_last = start + short >= count;
                carry(simd, tile.as_flattened_mut(), carried.as_flattened_mut(), is_last);
            }
        }
        for (sums, plane) in tile.iter().zip(&mut *planes) {
            for (sum, spot) in sums.iter().zip(spots) {
                store::<S>(sum, &mut plane[spot.to..][..spot.pixels]);
            }
        }
    }
}

/// Moves the sums into what is carried or, at the last, the other way.
#[inline(always)]
fn carry<S: Simd>(
    simd: S,
    sums: &mut [S::f32s],
    carried: &mut [(S::f64s, S::f64s)],
    is_last: bool,
) {
    let zero = S::f32s::splat(simd, 0.0);
    for (sum, carried) in sums.iter_mut().zip(carried) {
        let (low, high) = sum.widen();
        let total = (carried.0 + low, carried.1 + high);
        (*sum, *carried) =
            if is_last { (total.0.narrow(total.1), zero.widen()) } else { (zero, total) };
    }
}

#[inline(always)]
fn in_every_pixel<S: Simd>(simd: S, quad: &Quad) -> S::f32s {
    S::f32s::block_splat(f32x4::load_array_ref(simd, quad))
}

#[inline(always)]
fn store<S: Simd>(vector: &S::f32s, pixels: &mut [Quad]) {
    if 4 * pixels.len() == S::f32s::LEN {
        return vector.store_slice(pixels.as_flattened_mut());
    }
    for (i, quad) in vector.as_slice().as_chunks().0.iter().enumerate() {
        if let Some(pixel) = pixels.get_mut(i) {
            *pixel = *quad;
        }
    }
}
