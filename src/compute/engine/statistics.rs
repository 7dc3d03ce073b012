//! Ranges and histograms of maps, reduced on the GPU so that only a few numbers come back.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use serde_json::json;

use super::Value;
use crate::compute::gpu::{Batch, Buffer, Gpu, GpuError, Later};
use crate::compute::kernel::{Binding, Class, Pass};
use crate::compute::shader::Shader;

pub const BINS: usize = 128;
/// As in `range.wgsl`.
const COUNTS: usize = BINS + 3;
/// Enough pixels of a map to place its tails.
const SAMPLES: usize = 1 << 15;
/// Each can narrow a range 128-fold.
pub(super) const LOOKS: usize = 3;
/// Of a map's values, at each end. A flat background does not count towards them.
pub(super) const TAIL_IS_ONE_IN: u32 = 200;
/// A map with a smaller tail is small or sparse. Its extremes are what it shows, so they are kept.
pub(super) const LEAST_TAIL: u32 = 10;
const SIGN: u32 = 1 << 31;

/// Of one map's finite values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Summary {
    pub low: f32,
    pub high: f32,
    pub mean: f32,
    /// The root of the mean square: the map's energy.
    pub rms: f32,
    /// How many values are NaN or infinite.
    pub odd: usize,
}

/// A range for each map, kept where it was found, so that the next step needs no wait.
#[derive(Clone)]
pub enum Ranges {
    OnGpu(Arc<Buffer>),
    OnHost(Arc<[[f32; 2]]>),
}

/// `Range` in `range.wgsl`.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct StoredRange {
    low: u32,
    high: u32,
    is_settled: u32,
}

/// Of one map's finite values.
#[derive(Clone, Debug, PartialEq)]
pub struct Histogram {
    pub range: RangeInclusive<f32>,
    pub below: u32,
    pub bins: Vec<u32>,
    pub above: u32,
}

/// `Summary` in `summary.wgsl`: a share of four maps.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Share {
    pub low: [f32; 4],
    pub high: [f32; 4],
    pub sum: [f32; 4],
    pub squares: [f32; 4],
    pub finite: [u32; 4],
}

impl Value {
    /// One summary for each map of image `n`.
    pub fn summaries(&self, gpu: &Gpu, n: usize) -> Result<Vec<Summary>, GpuError> {
        gpu.answer(|batch| Ok(self.summarise(batch, n)?.0))
    }

    /// The same, and each map's extremes.
    pub fn summarise(
        &self,
        batch: &mut Batch,
        n: usize,
    ) -> Result<(Later<Vec<Summary>>, Ranges), GpuError> {
        let (gpu, shape, mut bands) = (batch.gpu(), self.shape(), Vec::new());
        if let Some(image) = self.host_image(gpu, n)? {
            let summaries = image.summaries();
            let extremes = summaries.iter().map(|summary| summary.ends()).collect();
            return Ok((Later::known(summaries), Ranges::OnHost(extremes)));
        }
        let extremes = batch.zeros(4 * shape.quads() * size_of::<StoredRange>());
        for (band, values, first_plane) in self.image_parts(n) {
            let area = band.rows.len() * shape.w;
            let shares = workgroups_for(gpu, area, shape.quads());
            let results = gpu.buffer(shares * shape.quads() * size_of::<Share>());
            let planes = Binding::uniform(&[first_plane as u32, area as u32]);
            batch.dispatch(&Pass {
                shader: self.measuring_shader(gpu, "view/summary.wgsl"),
                bindings: vec![planes, values.into(), (&results).into(), (&extremes).into()],
                workgroups: [shares, shape.quads(), 1],
            })?;
            bands.push(batch.read::<Share>(&results));
        }
        let summaries = Later::new(move |finished| {
            let bands: Vec<_> = bands.into_iter().map(|band| band.get(finished)).collect();
            let summary = |c: usize| {
                let of_quad = |band: &'_ Vec<Share>| band.len() / shape.quads();
                let shares =
                    bands.iter().flat_map(|band| &band[c / 4 * of_quad(band)..][..of_quad(band)]);
                Summary::merged(shares, c % 4, shape.area())
            };
            (0..shape.c).map(summary).collect()
        });
        Ok((summaries, Ranges::OnGpu(extremes)))
    }

    /// For each map of image `n`, a range within its `extremes` that a few outliers do not swamp.
    pub fn without_tails(
        &self,
        batch: &mut Batch,
        n: usize,
        extremes: &Ranges,
    ) -> Result<Later<Vec<[f32; 2]>>, GpuError> {
        let (gpu, shape) = (batch.gpu(), self.shape());
        // A step that shared a factor with the width would see only some columns.
        let coprime = |step: &usize| {
            (2..=*step).all(|d| !step.is_multiple_of(d) || !shape.w.is_multiple_of(d))
        };
        let step = (shape.area().div_ceil(SAMPLES)..).find(coprime).expect("primes never end");
        if let Ranges::OnHost(extremes) = extremes
            && let Some(image) = self.host_image(gpu, n)?
        {
            return Ok(Later::known(image.without_tails(extremes, step)));
        }
        let limits = json!({ "bins": BINS, "one_in": TAIL_IS_ONE_IN, "least_tail": LEAST_TAIL });
        let (shader, mut ranges) = (Shader::new("view/narrow.wgsl", limits), extremes.buffer(gpu));
        let at_once = gpu.target.max_workgroups.min(gpu.target.max_binding / (4 * COUNTS));
        for _ in 0..LOOKS {
            let narrow = gpu.buffer(shape.c * size_of::<StoredRange>());
            for first in (0..shape.c).step_by(at_once) {
                let maps = first..shape.c.min(first + at_once);
                let counts = self.count(batch, (n, maps.clone()), (&ranges, first), step)?;
                let which = Binding::uniform(&[first as u32, maps.len() as u32]);
                batch.dispatch(&Pass {
                    shader: shader.clone(),
                    bindings: vec![which, (&counts).into(), (&ranges).into(), (&narrow).into()],
                    workgroups: [maps.len().div_ceil(32), 1, 1],
                })?;
            }
            ranges = narrow;
        }
        Ok(read_ranges(batch, &ranges))
    }

    /// Of every pixel of one map of image `n`, over the range that has this `number` in `ranges`.
    pub fn histogram(
        &self,
        batch: &mut Batch,
        (n, map): (usize, usize),
        (ranges, number): (&Ranges, usize),
    ) -> Result<Later<Histogram>, GpuError> {
        if let Ranges::OnHost(ranges) = ranges
            && let Some(image) = self.host_image(batch.gpu(), n)?
        {
            return Ok(Later::known(image.histogram(map, ranges[number], 1).0));
        }
        let ranges = ranges.buffer(batch.gpu());
        let counts = self.count(batch, (n, map..map + 1), (&ranges, number), 1)?;
        let (counts, ranges) = (batch.read::<u32>(&counts), read_ranges(batch, &ranges));
        Ok(Later::new(move |finished| {
            let (counts, [low, high]) = (counts.get(finished), ranges.get(finished)[number]);
            let bins = counts[1..=BINS].to_vec();
            Histogram { range: low..=high, below: counts[0], bins, above: counts[BINS + 1] }
        }))
    }

    /// Counts every `step`th pixel of `maps`, each over one of `ranges` from `first_range` on.
    fn count(
        &self,
        batch: &mut Batch,
        (n, maps): (usize, Range<usize>),
        (ranges, first_range): (&Arc<Buffer>, usize),
        step: usize,
    ) -> Result<Arc<Buffer>, GpuError> {
        let (gpu, counts) = (batch.gpu(), batch.zeros(maps.len() * COUNTS * 4));
        for (band, values, first_plane) in self.image_parts(n) {
            let area = band.rows.len() * self.shape().w;
            let samples = area.div_ceil(step);
            let planes = [first_plane, samples, step, area, maps.start, first_range];
            let planes = Binding::uniform(&planes.map(|word| word as u32));
            batch.dispatch(&Pass {
                shader: self.measuring_shader(gpu, "view/histogram.wgsl"),
                bindings: vec![planes, values.into(), ranges.into(), (&counts).into()],
                workgroups: [workgroups_for(gpu, samples, maps.len()), maps.len(), 1],
            })?;
        }
        Ok(counts)
    }

    fn measuring_shader(&self, gpu: &Gpu, template: &str) -> Shader {
        let (lanes, _) = lanes_and_turns(gpu);
        Shader::new(
            template,
            json!({ "precision": self.precision(), "bins": BINS, "lanes": lanes }),
        )
    }
}

/// The invocations of a workgroup, and the pixels that each takes. A CPU is fastest with one vector
/// that runs along its memory, and a GPU with many loads in flight.
fn lanes_and_turns(gpu: &Gpu) -> (usize, usize) {
    if gpu.target.class == Class::Software { (8, 1024) } else { (128, 8) }
}

/// For each of `planes` planes: enough to fill a GPU and to keep loops short, and few enough that
/// the results stay small.
fn workgroups_for(gpu: &Gpu, pixels: usize, planes: usize) -> usize {
    let (lanes, turns) = lanes_and_turns(gpu);
    pixels.div_ceil(lanes * turns).min(1024 / planes).max(pixels.div_ceil(lanes * 16_384))
}

impl Ranges {
    fn buffer(&self, gpu: &Gpu) -> Arc<Buffer> {
        let stored = |ends: &[f32; 2]| {
            let ordered = |bits: u32| if bits >= SIGN { !bits } else { bits | SIGN };
            let [low, high] = ends.map(f32::to_bits).map(ordered);
            StoredRange { low: !low, high, is_settled: 0 }
        };
        match self {
            Self::OnGpu(buffer) => buffer.clone(),
            Self::OnHost(ranges) => gpu.constant(&ranges.iter().map(stored).collect::<Vec<_>>()),
        }
    }
}

/// A map with no finite value has 0 to 0.
fn read_ranges(batch: &mut Batch, ranges: &Arc<Buffer>) -> Later<Vec<[f32; 2]>> {
    let ends = |range: StoredRange| {
        let bits = |ordered: u32| if ordered >= SIGN { ordered ^ SIGN } else { !ordered };
        let [low, high] = [!range.low, range.high].map(bits).map(f32::from_bits);
        if low <= high { [low, high] } else { [0.0; 2] }
    };
    batch.read(ranges).map(move |ranges| ranges.into_iter().map(ends).collect())
}

impl Summary {
    pub fn ends(self) -> [f32; 2] {
        [self.low, self.high]
    }

    pub(super) fn merged<'a>(
        shares: impl Iterator<Item = &'a Share>,
        lane: usize,
        area: usize,
    ) -> Self {
        let (mut low, mut high, mut sum, mut squares, mut finite) =
            (f32::MAX, f32::MIN, 0.0, 0.0, 0);
        for share in shares {
            (low, high) = (low.min(share.low[lane]), high.max(share.high[lane]));
            sum += f64::from(share.sum[lane]);
            squares += f64::from(share.squares[lane]);
            finite += share.finite[lane] as usize;
        }
        let (low, high) = if finite == 0 { (0.0, 0.0) } else { (low, high) };
        let count = finite.max(1) as f64;
        Self {
            low,
            high,
            mean: (sum / count) as f32,
            rms: (squares / count).sqrt() as f32,
            odd: area - finite,
        }
    }
}

impl Histogram {
    pub fn total(&self) -> u32 {
        self.below + self.bins.iter().sum::<u32>() + self.above
    }
}
