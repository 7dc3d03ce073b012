//! The ways to read a dump as a tensor: a type, a layout and a place to start.

use std::collections::{BTreeMap, HashSet};

use super::file::Dump;
use super::refusal::{DiagnoseError, Misfit};
use crate::base::wording::{all_of, counted};
use crate::math::layout::{Addressing, Layout, NAMED};
use crate::math::op::Op;
use crate::math::statistics::typical_size;
use crate::math::tensor::{Element, Index, Number, Shape, Tensor};

/// ncnn's packed output, whose planes are 16 bytes apart. In f16 that is not always `nc4hw4`.
const ALIGNED_QUADS: &str = "n, c/4@16, y, x, c%4";
const REALS: [Number; 3] = [Number::F32, Number::F16, Number::Bf16];
const INTEGERS: [Number; 4] = [Number::I32, Number::I16, Number::I8, Number::U8];
/// In bytes: the longest header that is looked for before a tensor that does not end the dump.
const LONGEST_HEADER: usize = 4096;
/// In bytes, what rows and planes may be aligned to.
const ALIGNMENTS: [usize; 11] = [4096, 2048, 1024, 512, 256, 128, 64, 32, 16, 8, 4];
/// So many right values are looked for in a dump of another length.
const PROBES: usize = 32;
const FEWEST_PROBES: usize = 8;

/// The tensor that a dump should hold.
#[derive(Clone, Copy)]
pub(crate) struct Wanted<'a> {
    pub shape: Shape,
    /// Of patches.
    pub taps: Option<usize>,
    pub layout: Option<&'a Layout>,
    pub may_be_whole: bool,
}

/// Where a tensor starts in its dump, in bytes if that is headerless and else in values, and what
/// its numbers are read as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Form {
    pub start: usize,
    pub number: Number,
}

pub(crate) struct Reading<'a> {
    dump: &'a Dump,
    pub form: Form,
    /// The same as a kernel's type. Integers and an array's values count as f32.
    pub element: Element,
    pub memory: Addressing,
    /// Other layouts that give this shape the same addresses.
    pub aliases: Vec<Layout>,
}

impl Dump {
    /// Whether it has the length of the output of `op`, under `layout` or any.
    pub fn fits(&self, op: &Op, layout: Option<&Layout>) -> bool {
        let taps = matches!(op, Op::Patches(_)).then(|| op.geometry().tap_count());
        self.readings(Wanted { shape: op.output(), taps, layout, may_be_whole: false }).is_ok()
    }

    /// With no reference: the first layout of the right length for a tensor of `shape`, and the
    /// likeliest type, unless they are given. Patches have `taps`.
    pub fn lay_out(
        &self,
        (shape, taps): (Shape, Option<usize>),
        layout: Option<&Layout>,
        element: Option<Element>,
    ) -> Result<(Addressing, Element), DiagnoseError> {
        let given = element.filter(|_| self.is_raw()).map(Number::from);
        let numbers = given.as_ref().map_or(&REALS[..], std::slice::from_ref);
        let wanted = Wanted { shape, taps, layout, may_be_whole: false };
        let (mut readings, likely) = (self.readings_as(wanted, numbers)?, self.likely_element());
        let best = readings.iter().position(|reading| reading.element == likely).unwrap_or(0);
        let Reading { memory, element, .. } = readings.swap_remove(best);
        Ok((memory, element))
    }

    /// Every way to read the whole dump as the `wanted` tensor, named layouts first.
    pub(crate) fn readings(&self, wanted: Wanted) -> Result<Vec<Reading<'_>>, DiagnoseError> {
        self.readings_as(wanted, &self.numbers(wanted))
    }

    fn readings_as(
        &self,
        wanted: Wanted,
        numbers: &[Number],
    ) -> Result<Vec<Reading<'_>>, DiagnoseError> {
        let (layouts, mut readings) = (wanted.layouts(), Vec::new());
        for &number in numbers {
            for layout in &layouts {
                let memory = wanted.bind(layout, number)?;
                if memory.size() * self.width(number) == self.len() {
                    self.reading(memory, number, 0).join(&mut readings);
                }
            }
        }
        if readings.is_empty() {
            return Err(DiagnoseError::Length(self.misfit(wanted, numbers)?));
        }
        Ok(readings)
    }

    /// The ways to read it with a header, spare room or gaps: those that show the `known` values
    /// best, or if none shows them, the likeliest by length alone.
    pub(crate) fn loose_readings(
        &self,
        wanted: Wanted,
        known: &[(Index, f32)],
    ) -> Vec<Reading<'_>> {
        if let Self::Shaped(..) = self {
            return Vec::new();
        }
        let (probes, plain) = (probes(known), wanted.layouts());
        let padded: Vec<_> =
            plain.iter().filter(|_| wanted.layout.is_none()).flat_map(padded).collect();
        let (mut close, mut likely) = (Vec::new(), Vec::new());
        for number in self.numbers(wanted) {
            let width = self.width(number);
            for (at, layout) in plain.iter().chain(&padded).enumerate() {
                let Ok(memory) = wanted.bind(layout, number) else { continue };
                let last = memory.shape().index(memory.shape().count() - 1);
                // The last row needs no padding after it.
                let is_plain = at < plain.len();
                let needed = if is_plain { memory.size() } else { memory.address(last) + 1 };
                let Some(spare) = self.len().checked_sub(needed * width) else { continue };
                let at_end = self.len().saturating_sub(memory.size() * width);
                let addresses: Vec<_> =
                    probes.iter().map(|&(at, it)| (memory.address(at), it)).collect();
                let headers = 0..=if is_plain { spare.min(LONGEST_HEADER) } else { 0 };
                let misses = headers.chain([at_end]).filter_map(|start| {
                    Some((miss(&addresses, |address| self.value(start, number, address))?, start))
                });
                if let Some((miss, start)) = misses.min_by(|a, b| a.0.total_cmp(&b.0)) {
                    close.push((miss, self.reading(memory, number, start)));
                } else if is_plain || at_end == 0 && spare < memory.size() / memory.shape().h {
                    for start in [0, at_end] {
                        self.reading(memory.clone(), number, start).join(&mut likely);
                    }
                }
            }
        }
        close.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut best = Vec::new();
        close.into_iter().for_each(|(_, reading)| reading.join(&mut best));
        best.truncate(3);
        if best.is_empty() { likely } else { best }
    }

    /// An array's values may have been widened since they lay in memory, gaps and all.
    fn numbers(&self, wanted: Wanted) -> Vec<Number> {
        REALS
            .into_iter()
            .chain(INTEGERS.into_iter().filter(|_| wanted.may_be_whole && self.is_raw()))
            .collect()
    }

    fn reading(&self, memory: Addressing, number: Number, start: usize) -> Reading<'_> {
        let number = if self.is_raw() { number } else { Number::F32 };
        let element = [Element::F16, Element::Bf16].into_iter().find(|&it| number == it.into());
        let (form, element) = (Form { start, number }, element.unwrap_or(Element::F32));
        Reading { dump: self, form, element, memory, aliases: Vec::new() }
    }

    fn misfit(&self, wanted: Wanted, numbers: &[Number]) -> Result<Misfit, DiagnoseError> {
        let mut layouts = wanted.layouts();
        layouts.retain(|layout| wanted.layout.is_some() || layout.name().is_some());
        let mut lengths = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
        for (&number, layout) in numbers.iter().flat_map(|it| std::iter::repeat(it).zip(&layouts)) {
            let length = wanted.bind(layout, number)?.size() * self.width(number);
            let names = lengths.entry(number.bytes()).or_default().entry(length).or_default();
            names.extend(Some(layout.to_string()).filter(|name| !names.contains(name)));
        }
        let [wide, narrow] = [4, 2].map(|bytes| lengths.remove(&bytes).unwrap_or_default());
        Ok(Misfit { len: self.len(), unit: self.unit(), shape: wanted.shape, wide, narrow })
    }
}

impl Wanted<'_> {
    fn layouts(self) -> Vec<Layout> {
        let mut layouts: Vec<_> = NAMED.iter().map(|(name, _)| Layout::known(name)).collect();
        layouts.retain(|layout| self.taps.is_some() || !layout.has_taps());
        layouts.sort_by_key(|layout| !layout.has_taps());
        layouts.push(Layout::known(ALIGNED_QUADS));
        self.layout.map_or(layouts, |layout| vec![layout.clone()])
    }

    fn bind(self, layout: &Layout, number: Number) -> Result<Addressing, DiagnoseError> {
        Ok(layout.bind_patches(self.shape, self.taps.unwrap_or(1), number.bytes())?)
    }
}

/// `layout` with its rows, or its planes, each starting at a multiple of some bytes.
fn padded(layout: &Layout) -> Vec<Layout> {
    let spelled = layout.spelled();
    let digits = ["y,", "c, y,", "c/4, y,"].into_iter().filter(|digits| spelled.contains(digits));
    let aligned = digits.flat_map(|digits| {
        ALIGNMENTS
            .map(|bytes| spelled.replace(digits, &digits.replacen(',', &format!("@{bytes},"), 1)))
    });
    aligned.filter_map(|text| text.parse().ok()).collect()
}

/// Of the `known` values, some that no other place is likely to hold.
fn probes(known: &[(Index, f32)]) -> Vec<(Index, f32)> {
    let (typical, mut seen) = (typical_size(known.iter().map(|(_, value)| value)), HashSet::new());
    let mut probes = known.to_vec();
    fastrand::Rng::with_seed(0).shuffle(&mut probes);
    probes
        .retain(|(_, it)| it.is_finite() && it.abs() >= typical / 2.0 && seen.insert(it.to_bits()));
    probes.truncate(PROBES);
    probes
}

/// The summed relative error of the `probes`, if three in four are near what `read` gives.
fn miss<At: Copy>(probes: &[(At, f32)], read: impl Fn(At) -> f32) -> Option<f32> {
    const NEAR: f32 = 0.1;
    let (mut sum, mut far) = (0.0, 0);
    for (tried, &(at, value)) in probes.iter().enumerate() {
        let miss = (read(at) / value - 1.0).abs().min(NEAR);
        (sum, far) = (sum + miss, far + usize::from(miss == NEAR));
        if far > (2 + tried / 2).min(probes.len() / 4) {
            return None;
        }
    }
    (probes.len() >= FEWEST_PROBES).then_some(sum)
}

impl Reading<'_> {
    pub(crate) fn at(&self, at: Index) -> f32 {
        self.dump.value(self.form.start, self.form.number, self.memory.address(at))
    }

    pub(crate) fn tensor(&self) -> Tensor {
        self.memory.unpack(&self.dump.values_from(self.form.start, self.form.number))
    }

    /// Whether most of the `known` values are about where it looks for them.
    pub(crate) fn shows(&self, known: &[(Index, f32)]) -> bool {
        miss(&probes(known), |at| self.at(at)).is_some()
    }

    pub(crate) fn integer_type(&self) -> Option<Number> {
        self.dump.integer_type().or(Some(self.form.number).filter(|number| !number.is_real()))
    }

    pub(crate) fn is_integer(&self) -> bool {
        self.integer_type().is_some()
    }

    /// What there is to say of it, beyond a usual layout and type.
    pub(crate) fn note(&self) -> Option<String> {
        let (dump, Form { start, number }, layout) = (self.dump, self.form, self.memory.layout());
        let spare = (dump.len() - start).saturating_sub(self.memory.size() * dump.width(number));
        let aligned = self.memory.places().iter().find(|place| place.digit.align.is_some());
        let gaps = aligned.filter(|_| layout.name().is_none()).map(|place| {
            let what = if place.digit.symbol == "y" { "rows" } else { "planes" };
            format!("with {what} {} apart", counted(place.stride * dump.width(number), dump.unit()))
        });
        let parts = [
            dump.description(),
            (!number.is_real()).then(|| format!("as {number}")),
            (start > 0).then(|| format!("after a header of {}", counted(start, dump.unit()))),
            gaps,
            (spare > 0).then(|| format!("without its last {}", counted(spare, dump.unit()))),
        ];
        let parts = all_of(parts.into_iter().flatten());
        (!parts.is_empty()).then(|| format!("The dump was read {parts}."))
    }

    /// Adds it to `readings`, or its layout to the one there that reads the same.
    fn join(self, readings: &mut Vec<Self>) {
        let same =
            |it: &&mut Self| it.form == self.form && same_addresses(&it.memory, &self.memory);
        let Some(other) = readings.iter_mut().find(same) else { return readings.push(self) };
        let layout = self.memory.layout();
        if layout.name().is_some()
            && layout != other.memory.layout()
            && !other.aliases.contains(layout)
        {
            other.aliases.push(layout.clone());
        }
    }
}

/// Whether two layouts of one shape agree. An address is a sum of one term for each axis, so
/// walking each axis alone is enough.
pub(crate) fn same_addresses(a: &Addressing, b: &Addressing) -> bool {
    let shape = a.shape();
    let mut walks = (0..shape.n)
        .map(|n| Index::new(n, 0, 0, 0))
        .chain((0..shape.c).map(|c| Index::new(0, c, 0, 0)))
        .chain((0..shape.h).map(|y| Index::new(0, 0, y, 0)))
        .chain((0..shape.w).map(|x| Index::new(0, 0, 0, x)));
    walks.all(|at| a.address(at) == b.address(at))
}
