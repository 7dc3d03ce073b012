//! Ranges and histograms of maps, reduced on the GPU so that only a few numbers come back.

use std::ops::RangeInclusive;

use super::Value;
use crate::compute::gpu::{Gpu, GpuError};
use crate::compute::kernel::{Binding, Pass};

pub const BINS: usize = 128;
/// As in `histogram.wgsl`: the bins, and the other three counts of a [`Histogram`].
const COUNTS: usize = BINS + 3;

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

#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct HistogramRequest {
    pub channel: u32,
    pub low: f32,
    pub high: f32,
}

/// Of one map's finite values.
#[derive(Clone, Debug, PartialEq)]
pub struct Histogram {
    pub range: RangeInclusive<f32>,
    pub below: u32,
    pub bins: Vec<u32>,
    pub above: u32,
    /// How many differ from the pixel before them. A flat background has none.
    pub varied: u32,
}

/// `Summary` in `summary.wgsl`: a share of four maps.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Share {
    low: [f32; 4],
    high: [f32; 4],
    sum: [f32; 4],
    squares: [f32; 4],
    finite: [u32; 4],
}

impl Value {
    /// One summary for each map of image `n`.
    pub fn summaries(&self, gpu: &Gpu, n: usize) -> Result<Vec<Summary>, GpuError> {
        let shape = self.shape();
        let mut batch = gpu.batch();
        for (band, values, first_plane) in self.image_parts(n) {
            let area = band.rows.len() * shape.w;
            let shares = workgroups_for(area, shape.quads());
            let results = gpu.buffer(shares * shape.quads() * size_of::<Share>());
            batch.dispatch(&Pass {
                shader: self.shader("view/summary.wgsl"),
                bindings: vec![
                    Binding::uniform(&[first_plane as u32, area as u32]),
                    values.into(),
                    (&results).into(),
                ],
                workgroups: [shares, shape.quads(), 1],
            })?;
            batch.download(&results);
        }
        let downloads = batch.run()?.downloads;
        let bands: Vec<Vec<Share>> =
            downloads.iter().map(|bytes| bytemuck::pod_collect_to_vec(bytes)).collect();
        let summary = |c: usize| {
            let of_quad = |band: &'_ Vec<Share>| band.len() / shape.quads();
            let shares =
                bands.iter().flat_map(|band| &band[c / 4 * of_quad(band)..][..of_quad(band)]);
            Summary::merged(shares, c % 4, shape.area())
        };
        Ok((0..shape.c).map(summary).collect())
    }

    /// Histograms of maps of image `n`, each from at most about `max_samples` of its pixels.
    pub fn histograms(
        &self,
        gpu: &Gpu,
        n: usize,
        requests: &[HistogramRequest],
        max_samples: usize,
    ) -> Result<Vec<Histogram>, GpuError> {
        if requests.is_empty() {
            return Ok(Vec::new());
        }
        let shape = self.shape();
        // A step that shared a factor with the width would see only some columns.
        let coprime = |step: &usize| {
            (2..=*step).all(|d| !step.is_multiple_of(d) || !shape.w.is_multiple_of(d))
        };
        let step = (shape.area().div_ceil(max_samples)..).find(coprime).expect("primes never end");
        let mut batch = gpu.batch();
        for requests in requests.chunks(gpu.target.max_workgroups) {
            let (wanted, totals) =
                (gpu.buffer_with(requests), gpu.buffer(requests.len() * COUNTS * 4));
            batch.clear(&totals);
            for (band, values, first_plane) in self.image_parts(n) {
                let area = band.rows.len() * shape.w;
                let planes = Binding::uniform(&[first_plane, area, step].map(|word| word as u32));
                batch.dispatch(&Pass {
                    shader: self.shader("view/histogram.wgsl"),
                    bindings: vec![planes, values.into(), (&wanted).into(), (&totals).into()],
                    workgroups: [
                        workgroups_for(area.div_ceil(step), requests.len()),
                        requests.len(),
                        1,
                    ],
                })?;
            }
            batch.download(&totals);
        }
        let counts: Vec<u32> = bytemuck::pod_collect_to_vec(&batch.run()?.downloads.concat());
        let histograms = counts.chunks(COUNTS).zip(requests).map(|(counts, request)| Histogram {
            range: request.low..=request.high,
            below: counts[0],
            bins: counts[1..=BINS].to_vec(),
            above: counts[BINS + 1],
            varied: counts[BINS + 2],
        });
        Ok(histograms.collect())
    }
}

/// Workgroups of 64 for each of `planes` planes: enough to fill a GPU and to keep loops short,
/// and few enough that the results stay small.
fn workgroups_for(area: usize, planes: usize) -> usize {
    area.div_ceil(64 * 128).min(2048 / planes).max(area.div_ceil(64 * 16_384))
}

impl Summary {
    pub fn ends(self) -> [f32; 2] {
        [self.low, self.high]
    }

    fn merged<'a>(shares: impl Iterator<Item = &'a Share>, lane: usize, area: usize) -> Self {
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

    /// The whole bins that hold everything but `allowed` values at each end.
    pub fn without_tails(&self, allowed: u32) -> RangeInclusive<f32> {
        let dropped = |bins: &mut dyn Iterator<Item = &u32>, mut count: u32| {
            let within = bins.take_while(|&&bin| {
                count += bin;
                count <= allowed
            });
            within.count().min(BINS - 1) as f64 / BINS as f64
        };
        let (low, high) = (f64::from(*self.range.start()), f64::from(*self.range.end()));
        let start = low + (high - low) * dropped(&mut self.bins.iter(), self.below);
        let end = high - (high - low) * dropped(&mut self.bins.iter().rev(), self.above);
        start as f32..=end.max(start) as f32
    }
}
