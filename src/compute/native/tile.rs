//! The inner loops. A vector holds the same quad of a few neighbouring pixels, and a tile of a few
//! vectors by a few output quads stays in registers for the whole of a sum.
//!
//! They index: without link-time optimisation `zip` is a call, and a layer takes ten times as long.

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::{Level, dispatch, f32x4, prelude::*};
use fearless_simd_macros::simd;

use super::Quad;

/// In the widest vector.
pub(super) const MOST_PIXELS: usize = 4;
/// Like terms round the same way every time, so a longer sum is a sum in f64 of sums this long.
pub(super) const SHORT_SUM: usize = 256;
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
    for p in 0..P {
        values[p] = pixels[p].swizzle_dyn_within_blocks(pattern);
    }
    for q in 0..Q {
        let weights = in_every_pixel(simd, &filters[q][step][LANE]);
        for p in 0..P {
            tile[q][p] = values[p].mul_add(weights, tile[q][p]);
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
                for p in 0..P {
                    let wins = pixels[p].simd_gt(largest[p]) | pixels[p].is_nan();
                    largest[p] = wins.select(pixels[p], largest[p]);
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
                    for p in 0..P {
                        sums[p] = pixels[p].mul_add(weights, sums[p]);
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
        for p in 0..P {
            sources[p] = &block.staged[spots[p.min(spots.len() - 1)].from..][..reach];
        }
        let (mut tile, mut start) = (first, 0);
        while start < count {
            // A copy of its own stays in registers, however the tile is indexed below.
            let mut sums = tile;
            for step in start..count.min(start + short) {
                let (offset, mut pixels) = (block.steps[step], [zero; P]);
                for p in 0..P {
                    pixels[p] = S::f32s::from_slice(simd, cast_slice(&sources[p][offset..][..len]));
                }
                take_step(&mut sums, &pixels, step);
            }
            tile = sums;
            start += short;
            if count > short {
                carry(simd, tile.as_flattened_mut(), carried.as_flattened_mut(), start >= count);
            }
        }
        for p in 0..spots.len() {
            for q in 0..Q {
                store::<S>(&tile[q][p], &mut planes[q][spots[p].to..][..spots[p].pixels]);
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
    for i in 0..sums.len() {
        let (low, high) = sums[i].widen();
        let total = (carried[i].0 + low, carried[i].1 + high);
        (sums[i], carried[i]) =
            if is_last { (total.0.narrow(total.1), zero.widen()) } else { (zero, total) };
    }
}

#[inline(always)]
pub(super) fn in_every_pixel<S: Simd>(simd: S, quad: &Quad) -> S::f32s {
    S::f32s::block_splat(f32x4::load_array_ref(simd, quad))
}

#[inline(always)]
fn store<S: Simd>(vector: &S::f32s, pixels: &mut [Quad]) {
    if 4 * pixels.len() == S::f32s::LEN {
        return vector.store_slice(cast_slice_mut(pixels));
    }
    for (i, quad) in vector.as_slice().as_chunks().0.iter().enumerate() {
        if let Some(pixel) = pixels.get_mut(i) {
            *pixel = *quad;
        }
    }
}
