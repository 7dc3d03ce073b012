use std::sync::Arc;

use super::{Scale, hull, photo};
use crate::compute::engine::{Histogram, Ranges, Snapshot, Summary, Value};
use crate::compute::gpu::{Batch, Gpu, GpuError, Later};
use crate::compute::graph::{Graph, NodeId};
use crate::math::conv::Activation;
use crate::math::tensor::{Frame, Index, Shape};
use crate::model::scene::RangeMode;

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
    extremes: Option<Ranges>,
}

/// Which maps to measure.
#[derive(Clone, Copy)]
pub(super) struct Subject<'a> {
    pub snapshot: &'a Snapshot,
    pub id: NodeId,
    pub image: usize,
}

/// How one map's sums are spread, and what its activation does to them.
#[derive(Clone)]
pub struct Distribution {
    pub histogram: Histogram,
    pub activation: Activation,
    /// The shares of the sums on the activation's flat parts, below and above.
    pub flattened: Option<[f32; 2]>,
    /// The sums, and the image and map among them.
    of: (Arc<Value>, [usize; 2]),
}

impl Maps {
    pub fn shape(&self) -> Shape {
        self.value.shape()
    }

    /// The lowest and highest finite value of a map, if it has any.
    pub fn extent(&self, map: usize) -> Option<[f32; 2]> {
        extent(self.summaries.get(map)?, &self.value)
    }

    /// Also gives each map's extremes. `earlier` is reused if it is of the same values.
    pub(super) fn measure(
        batch: &mut Batch,
        subject: Subject,
        range: RangeMode,
        earlier: Option<&Self>,
    ) -> Result<(Later<Self>, Ranges), GpuError> {
        Self::measure_value(
            batch,
            (subject.id, subject.value().clone(), subject.image),
            range,
            earlier,
        )
    }

    /// The same for values that no snapshot holds.
    pub(super) fn measure_value(
        batch: &mut Batch,
        (id, value, image): (NodeId, Arc<Value>, usize),
        range: RangeMode,
        earlier: Option<&Self>,
    ) -> Result<(Later<Self>, Ranges), GpuError> {
        if let Some(same) = earlier
            && (same.id, same.image, same.range) == (id, image, range)
            && Arc::ptr_eq(&same.value, &value)
            && let Some(extremes) = &same.extremes
        {
            return Ok((Later::known(same.clone()), extremes.clone()));
        }
        let (summaries, extremes) = value.summarise(batch, image)?;
        // A map of one pixel has no range of its own.
        let is_vector = value.shape().area() == 1 && !matches!(range, RangeMode::Locked(_));
        let mode = if is_vector { RangeMode::Shared } else { range };
        let usual = match mode {
            RangeMode::Auto | RangeMode::Percentile => {
                value.without_tails(batch, image, &extremes)?
            }
            _ => Later::known(Vec::new()),
        };
        let kept = Some(extremes.clone());
        let maps = Later::new(move |finished| {
            let summaries = summaries.get(finished);
            let for_all = |[low, high]: [f32; 2]| vec![Scale::holding(low, high); summaries.len()];
            let scales = match mode {
                RangeMode::PerMap => {
                    summaries.iter().map(|s| Scale::holding(s.low, s.high)).collect()
                }
                RangeMode::Shared => {
                    let extents = summaries.iter().filter_map(|summary| extent(summary, &value));
                    for_all(hull(extents).unwrap_or_default())
                }
                RangeMode::Locked(ends) => for_all(ends),
                RangeMode::Auto | RangeMode::Percentile => {
                    usual_scales(usual.get(finished), &summaries)
                }
            };
            let energies = summaries.iter().map(|summary| summary.rms).collect();
            Self { id, value, image, summaries, scales, energies, range, extremes: kept }
        });
        Ok((maps, extremes))
    }

    /// Moves only part of the way from the frame before, if that had the same maps.
    pub(super) fn glide_from(&mut self, earlier: &Self) {
        let kind = |maps: &Self| (maps.id, maps.image, maps.range, maps.shape());
        if kind(self) != kind(earlier) || Arc::ptr_eq(&self.value, &earlier.value) {
            return;
        }
        for (scale, old) in self.scales.iter_mut().zip(&earlier.scales) {
            *scale = old.glided(*scale);
        }
        for (energy, old) in self.energies.iter_mut().zip(&earlier.energies) {
            *energy = 0.97 * old + 0.03 * *energy;
        }
    }

    /// A picture is shown from 0 to 1. One that would be too dark so, or does not fit, is stretched.
    pub(super) fn of_source(
        batch: &mut Batch,
        snapshot: &Snapshot,
        image: usize,
        earlier: Option<&Self>,
    ) -> Result<Later<Self>, GpuError> {
        let (id, range) = (NodeId::INPUT, RangeMode::Shared);
        if let Frame::Rgb8(_) = snapshot.frame {
            return Ok(Later::known(Self {
                id,
                value: snapshot.value(id).clone(),
                image,
                summaries: Vec::new(),
                scales: vec![Scale::UNIT; 3],
                energies: Vec::new(),
                range,
                extremes: None,
            }));
        }
        let (maps, _) = Self::measure(batch, Subject { snapshot, id, image }, range, earlier)?;
        Ok(maps.map(|mut maps| {
            let low = maps.summaries.iter().fold(0.0, |low, summary| summary.low.min(low));
            let high = maps.summaries.iter().fold(f32::MIN, |high, summary| summary.high.max(high));
            let is_picture = low == 0.0 && (0.3..=1.0).contains(&high);
            maps.scales.fill(if is_picture || high <= low {
                Scale::UNIT
            } else {
                Scale { low, high, is_photo: false }
            });
            maps
        }))
    }

    /// Gives the maps that are still photos of `source` its black and white. `graph` made them.
    pub(super) fn show_photos(&mut self, graph: &Graph, source: &Self) {
        let is_picture =
            !source.scales[0].is_signed() && source.summaries.iter().all(photo::is_lit);
        if self.range != RangeMode::Auto || !is_picture || self.shape().area() == 1 {
            return;
        }
        let maps = self.scales.iter_mut().zip(&self.summaries);
        for ((scale, summary), gain) in maps.zip(photo::gains(graph, self.id)) {
            *scale = photo::scale(gain * source.scales[0].high, summary).unwrap_or(*scale);
        }
    }

    /// With zero in the middle of every scale, even where no value is negative.
    pub(super) fn signed(mut self) -> Self {
        for scale in &mut self.scales {
            *scale = Scale::holding(-scale.high, scale.high);
        }
        self
    }

    /// Two settings can only be compared under the same colours.
    pub(super) fn share_scales(&mut self, other: &mut Self) {
        for (own, other) in self.scales.iter_mut().zip(&mut other.scales) {
            *own = own.joined(*other);
            *other = *own;
        }
    }
}

fn extent(summary: &Summary, of: &Value) -> Option<[f32; 2]> {
    (summary.odd < of.shape().area()).then(|| summary.ends())
}

impl<'a> Subject<'a> {
    pub(super) fn value(self) -> &'a Arc<Value> {
        self.snapshot.value(self.id)
    }

    /// Every map's value at one pixel.
    pub(super) fn responses(
        self,
        batch: &mut Batch,
        [y, x]: [usize; 2],
    ) -> Result<Later<Vec<f32>>, GpuError> {
        let maps = 0..self.value().shape().c;
        let indices: Vec<_> = maps.map(|c| Index::new(self.image, c, y, x)).collect();
        self.value().pick_later(batch, &indices)
    }
}

/// A scale for each map of an image that a few outliers do not swamp.
pub fn percentile_scales(gpu: &Gpu, value: &Value, image: usize) -> Result<Vec<Scale>, GpuError> {
    gpu.answer(|batch| {
        let (summaries, extremes) = value.summarise(batch, image)?;
        let usual = value.without_tails(batch, image, &extremes)?;
        Ok(Later::new(|finished| usual_scales(usual.get(finished), &summaries.get(finished))))
    })
}

/// From each map's range without its tails.
fn usual_scales(ranges: Vec<[f32; 2]>, summaries: &[Summary]) -> Vec<Scale> {
    let scale = |([low, high], summary): ([f32; 2], &Summary)| {
        // A map that holds only rounding errors but for a few pixels is about those pixels.
        let is_flat = high - low < (summary.high - summary.low) * 1e-5;
        let [low, high] = if is_flat { summary.ends() } else { [low, high] };
        // However few the negative values are, the map is signed.
        Scale::holding(if summary.low < 0.0 { low.min(-f32::MIN_POSITIVE) } else { low }, high)
    };
    ranges.into_iter().zip(summaries).map(scale).collect()
}

impl Distribution {
    /// `extremes` save a pass over `sums`, if they are known. `earlier` is reused if it is the same.
    pub(super) fn measure(
        batch: &mut Batch,
        (sums, map): (Subject, usize),
        extremes: Option<Ranges>,
        activation: Activation,
        earlier: Option<&Self>,
    ) -> Result<Later<Self>, GpuError> {
        let (value, image) = (sums.value(), sums.image);
        if let Some(same) = earlier
            && Arc::ptr_eq(&same.of.0, value)
            && (same.of.1, same.activation) == ([image, map], activation)
        {
            return Ok(Later::known(same.clone()));
        }
        let extremes = match extremes {
            Some(extremes) => extremes,
            None => value.summarise(batch, image)?.1,
        };
        let sloped = match activation {
            Activation::Relu => Some((0.0, f32::MAX)),
            Activation::Relu6 => Some((0.0, 6.0)),
            Activation::Clip { low, high } => Some((low.max(f32::MIN), high.min(f32::MAX))),
            Activation::HardSwish { a, b } if a > 0.0 => Some((-b / a, f32::MAX)),
            _ => None,
        };
        let histogram = value.histogram(batch, (image, map), (&extremes, map))?;
        let sloped = sloped.map(|ends| Ranges::OnHost(Arc::new([ends.into()])));
        let on_slope = sloped.map(|range| value.histogram(batch, (image, map), (&range, 0)));
        let (on_slope, of) = (on_slope.transpose()?, (value.clone(), [image, map]));
        Ok(Later::new(move |finished| {
            let flattened = on_slope
                .map(|histogram| histogram.get(finished))
                .map(|h| [h.below, h.above].map(|count| count as f32 / h.total().max(1) as f32));
            Self { histogram: histogram.get(finished), activation, flattened, of }
        }))
    }
}
