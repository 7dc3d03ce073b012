use std::sync::Arc;

use super::{Scale, hull};
use crate::compute::engine::{Histogram, HistogramRequest, Snapshot, Summary, Value};
use crate::compute::gpu::{Gpu, GpuError};
use crate::compute::graph::NodeId;
use crate::math::conv::Activation;
use crate::math::tensor::{Frame, Index, Shape};
use crate::model::scene::RangeMode;

/// The share of a map's values, at each end, that the percentile range leaves out. A flat
/// background does not count towards it.
const TAIL: f32 = 0.005;
/// A map with a smaller tail is small or sparse. Its extremes are what it shows, so they are kept.
const LEAST_TAIL: u32 = 10;
/// Enough pixels of a map to place that tail.
const SAMPLES: usize = 1 << 15;

/// The maps of one image of one tensor, measured.
#[derive(Clone)]
pub struct Maps {
    pub id: NodeId,
    pub value: Arc<Value>,
    pub image: usize,
    pub summaries: Vec<Summary>,
    pub scales: Vec<Scale>,
    /// Each map's root mean square, steadied on video so that sorted maps hold their places.
    pub energies: Vec<f32>,
    range: RangeMode,
}

/// How one map's sums are spread, and what its activation does to them.
#[derive(Clone, Debug)]
pub struct Distribution {
    pub histogram: Histogram,
    pub activation: Activation,
    /// The shares of the sums on the activation's flat parts, below and above.
    pub flattened: Option<[f32; 2]>,
}

impl Maps {
    pub fn shape(&self) -> Shape {
        self.value.shape()
    }

    /// The lowest and highest finite value of a map, if it has any.
    pub fn extent(&self, map: usize) -> Option<[f32; 2]> {
        extent(self.summaries.get(map)?, &self.value)
    }

    /// `earlier` is reused if it is of the same values, and glided from if `glide` is set.
    pub fn measure(
        gpu: &Gpu,
        snapshot: &Snapshot,
        id: NodeId,
        image: usize,
        range: RangeMode,
        earlier: Option<&Self>,
        glide: bool,
    ) -> Result<Self, GpuError> {
        let value = snapshot.value(id).clone();
        let earlier = earlier
            .filter(|e| (e.id, e.image, e.range, e.shape()) == (id, image, range, value.shape()));
        if let Some(same) = earlier.filter(|earlier| Arc::ptr_eq(&earlier.value, &value)) {
            return Ok(same.clone());
        }
        let summaries = value.summaries(gpu, image)?;
        let whole = summaries.iter().map(|summary| Scale::holding(summary.low, summary.high));
        // A map of one pixel has no range of its own.
        let is_vector = value.shape().area() == 1 && !matches!(range, RangeMode::Locked(_));
        let mut scales: Vec<_> = match if is_vector { RangeMode::Shared } else { range } {
            RangeMode::PerMap => whole.collect(),
            RangeMode::Shared => {
                let extents = summaries.iter().filter_map(|summary| extent(summary, &value));
                let [low, high] = hull(extents).unwrap_or_default();
                vec![Scale::holding(low, high); summaries.len()]
            }
            RangeMode::Locked([low, high]) => vec![Scale::holding(low, high); summaries.len()],
            RangeMode::Percentile => percentile_scales(gpu, &value, image, &summaries)?,
        };
        let mut energies: Vec<_> = summaries.iter().map(|summary| summary.rms).collect();
        if let Some(earlier) = earlier.filter(|_| glide) {
            scales
                .iter_mut()
                .zip(&earlier.scales)
                .for_each(|(scale, old)| *scale = old.glided(*scale));
            energies
                .iter_mut()
                .zip(&earlier.energies)
                .for_each(|(energy, old)| *energy = 0.97 * old + 0.03 * *energy);
        }
        Ok(Self { id, value, image, summaries, scales, energies, range })
    }

    /// A picture is shown from 0 to 1. One that would be too dark so, or does not fit, is stretched.
    pub fn of_source(
        gpu: &Gpu,
        snapshot: &Snapshot,
        image: usize,
        earlier: Option<&Self>,
    ) -> Result<Self, GpuError> {
        let (id, range) = (NodeId::INPUT, RangeMode::Shared);
        if let Frame::Rgb8(_) = snapshot.frame {
            let (value, scales) = (snapshot.value(id).clone(), vec![Scale::UNIT; 3]);
            return Ok(Self {
                id,
                value,
                image,
                summaries: Vec::new(),
                scales,
                energies: Vec::new(),
                range,
            });
        }
        let mut maps = Self::measure(gpu, snapshot, id, image, range, earlier, false)?;
        let low = maps.summaries.iter().fold(0.0, |low, summary| summary.low.min(low));
        let high = maps.summaries.iter().fold(f32::MIN, |high, summary| summary.high.max(high));
        let is_picture = low == 0.0 && (0.3..=1.0).contains(&high);
        maps.scales.fill(if is_picture || high <= low { Scale::UNIT } else { Scale { low, high } });
        Ok(maps)
    }

    /// Every map's value at one pixel.
    pub fn responses(&self, gpu: &Gpu, [y, x]: [usize; 2]) -> Result<Vec<f32>, GpuError> {
        let indices: Vec<_> =
            (0..self.shape().c).map(|c| Index::new(self.image, c, y, x)).collect();
        self.value.pick(gpu, &indices)
    }

    /// Two settings can only be compared under the same colours.
    pub fn share_scales(&mut self, other: &mut Self) {
        for (own, other) in self.scales.iter_mut().zip(&mut other.scales) {
            *own = own.joined(*other);
            *other = *own;
        }
    }
}

fn extent(summary: &Summary, of: &Value) -> Option<[f32; 2]> {
    (summary.odd < of.shape().area()).then(|| summary.ends())
}

/// A scale for each map of an image that a few outliers do not swamp.
pub fn percentile_scales(
    gpu: &Gpu,
    value: &Value,
    image: usize,
    summaries: &[Summary],
) -> Result<Vec<Scale>, GpuError> {
    let request =
        |channel: usize, low, high| HistogramRequest { channel: channel as u32, low, high };
    let mut ranges: Vec<_> =
        summaries.iter().enumerate().map(|(c, s)| request(c, s.low, s.high)).collect();
    // A far outlier leaves the rest in a few bins; those maps get a closer look.
    let mut unsettled = ranges.clone();
    for _ in 0..3 {
        let histograms = value.histograms(gpu, image, &unsettled, SAMPLES)?;
        let looked_at = std::mem::take(&mut unsettled);
        for (wide, histogram) in looked_at.iter().zip(histograms) {
            let tail = (histogram.varied as f32 * TAIL) as u32;
            if tail < LEAST_TAIL {
                continue;
            }
            let (low, high) = histogram.without_tails(tail).into_inner();
            let narrow = request(wide.channel as usize, low, high);
            ranges[wide.channel as usize] = narrow;
            unsettled.extend((high - low < (wide.high - wide.low) / 16.0).then_some(narrow));
        }
    }
    let scale = |(range, summary): (&HistogramRequest, &Summary)| {
        // A map that holds only rounding errors but for a few pixels is about those pixels.
        let is_flat = range.high - range.low < (summary.high - summary.low) * 1e-5;
        let (low, high) =
            if is_flat { (summary.low, summary.high) } else { (range.low, range.high) };
        // However few the negative values are, the map is signed.
        Scale::holding(if summary.low < 0.0 { low.min(-f32::MIN_POSITIVE) } else { low }, high)
    };
    Ok(ranges.iter().zip(summaries).map(scale).collect())
}

impl Distribution {
    /// `summary` saves a pass over `sums`, if it is known.
    pub(super) fn measure(
        gpu: &Gpu,
        sums: &Value,
        image: usize,
        channel: usize,
        summary: Option<Summary>,
        activation: Activation,
    ) -> Result<Self, GpuError> {
        let Summary { low, high, .. } = match summary {
            Some(summary) => summary,
            None => sums.summaries(gpu, image)?[channel],
        };
        let sloped = match activation {
            Activation::Relu => Some((0.0, f32::MAX)),
            Activation::Relu6 => Some((0.0, 6.0)),
            Activation::Clip { low, high } => Some((low.max(f32::MIN), high.min(f32::MAX))),
            Activation::HardSwish { a, b } if a > 0.0 => Some((-b / a, f32::MAX)),
            _ => None,
        };
        let ranges = [Some((low, high)), sloped].into_iter().flatten();
        let requests: Vec<_> = ranges
            .map(|(low, high)| HistogramRequest { channel: channel as u32, low, high })
            .collect();
        let mut histograms = sums.histograms(gpu, image, &requests, usize::MAX)?;
        let flattened = histograms
            .get(1)
            .map(|h| [h.below, h.above].map(|count| count as f32 / h.total().max(1) as f32));
        Ok(Self { histogram: histograms.swap_remove(0), activation, flattened })
    }
}
