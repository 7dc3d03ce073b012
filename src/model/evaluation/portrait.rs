//! A layer's values in the [`Form`] that suits them, ready to draw.

use std::collections::HashMap;

use super::{Maps, ViewData, hull};
use crate::compute::gpu::{Gpu, GpuError};
use crate::compute::graph::{Field, NodeId};
use crate::math::tensor::Index;
use crate::model::network::{ClassScore, Form, Scoring};

const TOP_CLASSES: usize = 10;

pub enum Portrait {
    Classes(Scoring, Vec<ClassScore>),
    Mask(Mask),
    /// The values that are black and white.
    Picture([f32; 2]),
    /// Each map's values.
    Lines(Vec<Vec<f32>>),
}

pub struct Mask {
    /// Each pixel's, row by row. `None` where a value is NaN.
    pub classes: Vec<Option<u32>>,
    /// One for each class that is there, the largest first.
    pub regions: Vec<Region>,
    /// How a pixel's class was chosen.
    pub rule: String,
    /// The source's pixels that it leaves out on each side.
    pub margin: f32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Region {
    pub class: u32,
    pub name: String,
    /// Of all pixels.
    pub share: f32,
    /// It is what is left around the others.
    pub is_background: bool,
}

impl Portrait {
    /// Of the maps in sight. `None` for plain maps. Waits for their values.
    pub(super) fn new(
        view_data: &ViewData,
        form: Form,
        gpu: &Gpu,
    ) -> Result<Option<Self>, GpuError> {
        let (network, maps) = (&view_data.graph.network, &view_data.maps);
        let scoring = || network.scoring_at(view_data.layer);
        Ok(Some(match form {
            Form::Maps => return Ok(None),
            Form::Classes => {
                let scores = planes(maps, gpu)?.concat();
                Self::Classes(scoring(), network.top_classes(&scores, TOP_CLASSES))
            }
            Form::Mask => Self::Mask(Mask::new(view_data, scoring(), gpu)?),
            Form::Picture => Self::Picture(black_and_white(maps)),
            Form::Line => Self::Lines(planes(maps, gpu)?),
        }))
    }

    pub fn form(&self) -> Form {
        match self {
            Self::Classes(..) => Form::Classes,
            Self::Mask(_) => Form::Mask,
            Self::Picture(_) => Form::Picture,
            Self::Lines(_) => Form::Line,
        }
    }
}

impl Mask {
    fn new(view_data: &ViewData, scoring: Scoring, gpu: &Gpu) -> Result<Self, GpuError> {
        let (network, maps) = (&view_data.graph.network, &view_data.maps);
        let shape = maps.shape();
        // At each pixel, the highest value and its map. Of equals the first wins, as in ArgMax.
        let mut best = vec![(f32::NEG_INFINITY, u32::MAX); shape.area()];
        read(maps, gpu, |map, first, run| {
            for (best, &value) in best[first..].iter_mut().zip(run) {
                if value.is_nan() || value > best.0 || (value == best.0 && (map as u32) < best.1) {
                    *best = (value, map as u32);
                }
            }
        })?;
        let threshold = if scoring == Scoring::Sigmoid { 0.5 } else { 0.0 };
        let (count, rule) = match (scoring, shape.c) {
            (Scoring::Choice { among }, _) => {
                (among, "the class that the model picks at each pixel".into())
            }
            (_, 1) => (2, format!("where the map is above {threshold}")),
            (_, count) => (count, format!("the highest of {count} maps at each pixel")),
        };
        let is_thresholded = shape.c == 1 && !matches!(scoring, Scoring::Choice { .. });
        let class = |(value, map): (f32, u32)| match shape.c {
            _ if value.is_nan() => None,
            _ if is_thresholded => Some((value > threshold).into()),
            1 => Some(value.round() as u32),
            _ => Some(map),
        };
        let classes: Vec<_> = best.into_iter().map(class).collect();

        let mut areas = HashMap::<u32, usize>::new();
        for run in classes.chunk_by(|a, b| a == b) {
            if let Some(class) = run[0] {
                *areas.entry(class).or_default() += run.len();
            }
        }
        let region = |(class, area): (u32, usize)| {
            let name = match class {
                0 if is_thresholded => Some("background"),
                _ if is_thresholded => network.lone_class().or(Some("foreground")),
                _ => network.class_name(class as usize, count),
            };
            Region {
                class,
                name: name.map_or_else(|| format!("class {class}"), String::from),
                share: area as f32 / shape.area() as f32,
                is_background: name
                    .map_or(class == 0, |it| it.to_lowercase().contains("background")),
            }
        };
        let mut regions: Vec<_> = areas.into_iter().map(region).collect();
        regions.sort_by(|a, b| b.share.total_cmp(&a.share).then(a.class.cmp(&b.class)));
        Ok(Self { classes, regions, rule, margin: margin(view_data) })
    }
}

/// A model with no padding, such as the first U-Net, loses as many rows as columns, and scales nothing.
/// Any other's maps are taken to span the source.
fn margin(view_data: &ViewData) -> f32 {
    let (source, own) = (view_data.source.shape(), view_data.maps.shape());
    let lost = source.h.saturating_sub(own.h);
    if lost == 0 || source.w != own.w + lost || 2 * own.h <= source.h + 1 {
        return 0.0;
    }
    let first = view_data.snapshot.graph.receptive_fields(view_data.maps.id, 0, 0);
    let last = view_data.snapshot.graph.receptive_fields(view_data.maps.id, own.h - 1, 0);
    let middle = |fields: &[Option<Field>]| {
        fields[NodeId::INPUT.0]
            .as_ref()
            .map(|field| (field.rows.start + field.rows.end) as f32 / 2.0)
    };
    let step = middle(&first).zip(middle(&last)).map(|(a, b)| (b - a) / (own.h - 1) as f32);
    if step.is_some_and(|step| (step - 1.0).abs() < 0.1) { lost as f32 / 2.0 } else { 0.0 }
}

/// The usual range of a picture that its values overshoot only a little, or else their own.
fn black_and_white(maps: &Maps) -> [f32; 2] {
    let extents = (0..maps.shape().c).filter_map(|map| maps.extent(map));
    let [low, high] = hull(extents).unwrap_or_default();
    let suits = |&[black, white]: &[f32; 2]| {
        let span = white - black;
        low >= black - span / 4.0 && high <= white + span / 4.0 && high >= black + span / 4.0
    };
    let own = if low < high { [low, high] } else { [low.min(0.0), high.max(1.0)] };
    [[0.0, 1.0], [-1.0, 1.0], [0.0, 255.0]].into_iter().find(suits).unwrap_or(own)
}

fn planes(maps: &Maps, gpu: &Gpu) -> Result<Vec<Vec<f32>>, GpuError> {
    let mut planes = vec![vec![0.0; maps.shape().area()]; maps.shape().c];
    read(maps, gpu, |map, first, run| planes[map][first..][..run.len()].copy_from_slice(run))?;
    Ok(planes)
}

/// Hands over the image's values as runs, each with its map and its first pixel.
fn read(
    maps: &Maps,
    gpu: &Gpu,
    mut take: impl FnMut(usize, usize, &[f32]),
) -> Result<(), GpuError> {
    let shape = maps.shape();
    gpu.scoped(|| {
        maps.value.read_runs(gpu, |start, run| {
            let Index { n, c, y, x } = shape.index(start);
            if n == maps.image {
                take(c, y * shape.w + x, run);
            }
            Ok::<_, GpuError>(())
        })
    })
}
