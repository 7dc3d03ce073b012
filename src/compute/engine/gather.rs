//! Work on tensors that are already on the GPU, outside a graph.

use std::sync::Arc;

use rayon::prelude::*;

use super::{EngineError, Value};
use crate::compute::gpu::{Buffer, Gpu, GpuError};
use crate::compute::kernel::Binding;
use crate::compute::plan::{self, over_elements};
use crate::math::tensor::{Band, Index, Precision, Shape, Tensor};

const ZERO: u32 = u32::MAX - 1;
const UNWRITTEN: u32 = u32::MAX;

/// Where an element of a gathered tensor comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Element(Index),
    Zero,
    Unwritten,
}

/// Makes one tensor of another's elements. Its table is worked out once, and serves every frame.
#[derive(Default)]
pub struct GatherTable {
    /// The bands of the source and of the result that the tables are for.
    bands: [Vec<Band>; 2],
    tables: Vec<Arc<Buffer>>,
}

/// What a gather makes.
pub struct Gathered<'a> {
    pub shape: Shape,
    /// A tensor of that shape, to be stored alike.
    pub like: Option<&'a Value>,
    /// It must be the same function at every call.
    pub origin: &'a (dyn Fn(Index) -> Origin + Sync),
    /// What is added to each element that is gathered into a channel.
    pub addend: &'a dyn Fn(usize) -> f32,
}

impl From<Option<Index>> for Origin {
    fn from(source: Option<Index>) -> Self {
        source.map_or(Self::Zero, Self::Element)
    }
}

impl GatherTable {
    /// The result is in f32. Queues the work and does not wait for it.
    pub fn run(
        &mut self,
        gpu: &Gpu,
        source: &Value,
        to: Gathered,
    ) -> Result<Arc<Value>, EngineError> {
        let Gathered { shape, like, origin, addend } = to;
        let stored = || plan::storage(shape, Precision::F32, &gpu.target);
        let bands = [source.bands(), like.map_or_else(stored, |like| Ok(like.bands()))?];
        let spans = spans(source);
        if self.bands != bands {
            let table = |band| gpu.buffer_with(&table(source.shape(), &spans, shape, band, origin));
            self.tables = bands[1].iter().map(table).collect();
            self.bands = bands;
        }
        let addends = (0..4 * shape.quads()).map(|c| if c < shape.c { addend(c) } else { 0.0 });
        let addends = gpu.buffer_with(&addends.collect::<Vec<_>>());

        let (mut batch, mut parts) = (gpu.batch(), Vec::new());
        for (band, table) in self.bands[1].iter().zip(&self.tables) {
            let result = gpu.buffer(table.bytes());
            for (i, &(_, first, len)) in spans.iter().enumerate() {
                let resources = [table, source.buffer(i), &addends, &result].map(Into::into);
                let shader = source.shader("memory/gather.wgsl");
                let mut pass = over_elements(shader, resources, table.bytes() / 16);
                let words = [first, len, band.shape(shape).area(), 0].map(|word| word as u32);
                pass.bindings.insert(0, Binding::uniform(&words));
                batch.dispatch(&pass)?;
            }
            parts.push((band.clone(), result));
        }
        batch.submit()?;
        Ok(Value::new(shape, Precision::F32, parts))
    }
}

/// Each band, with its first scalar and their number, as if all lay end to end.
fn spans(value: &Value) -> Vec<(Band, usize, usize)> {
    let spans = value.bands().into_iter().scan(0, |end, band| {
        let shape = band.shape(value.shape());
        let len = shape.n * 4 * shape.quads() * shape.area();
        Some((band, std::mem::replace(end, *end + len), len))
    });
    spans.collect()
}

fn table(
    from: Shape,
    spans: &[(Band, usize, usize)],
    to: Shape,
    band: &Band,
    origin: &(dyn Fn(Index) -> Origin + Sync),
) -> Vec<[u32; 4]> {
    let address = |at: Index| {
        let is_before = |(band, ..): &(Band, usize, usize)| {
            band.images.end <= at.n || (band.images.start <= at.n && band.rows.end <= at.y)
        };
        let (band, first, _) = &spans[spans.partition_point(is_before)];
        let Index { n, c, y, x } = band.local(at).expect("the bands cover the source");
        first + (((n * from.quads() + c / 4) * band.rows.len() + y) * from.w + x) * 4 + c % 4
    };
    let quads = Shape { c: to.quads(), ..band.shape(to) };
    let entry = |i| {
        let quad = band.global(quads.index(i));
        std::array::from_fn(|lane| {
            let at = Index { c: 4 * quad.c + lane, ..quad };
            match if at.c < to.c { origin(at) } else { Origin::Zero } {
                Origin::Element(source) => address(source) as u32,
                Origin::Zero => ZERO,
                Origin::Unwritten => UNWRITTEN,
            }
        })
    };
    (0..quads.count()).into_par_iter().with_min_len(4096).map(entry).collect()
}

impl Value {
    /// In f32.
    pub fn of(gpu: &Gpu, tensor: Tensor) -> Result<Arc<Self>, EngineError> {
        let mut batch = gpu.batch();
        let value = Self::upload(gpu, &mut batch, &tensor.into(), Precision::F32, &gpu.target)?;
        batch.submit()?;
        Ok(value)
    }

    /// # Panics
    /// Unless both are in f32, of one shape, and stored alike.
    pub fn minus(&self, gpu: &Gpu, other: &Self) -> Result<Arc<Self>, GpuError> {
        let kind = |value: &Self| (value.shape(), value.precision(), value.bands());
        assert!(kind(self) == kind(other) && self.precision() == Precision::F32);
        let (mut batch, mut parts) = (gpu.batch(), Vec::new());
        for (i, band) in self.bands().into_iter().enumerate() {
            let result = gpu.buffer(self.buffer(i).bytes());
            let resources = [self.buffer(i), other.buffer(i), &result].map(Into::into);
            let shader = self.shader("memory/subtract.wgsl");
            batch.dispatch(&over_elements(shader, resources, result.bytes() / 4))?;
            parts.push((band, result));
        }
        batch.submit()?;
        Ok(Self::new(self.shape(), Precision::F32, parts))
    }
}
