use std::collections::BTreeMap;
use std::path::Path;

use strum::VariantArray;

use super::refusal::{DiagnoseError, Misfit};
use crate::math::layout::{Addressing, Layout, NAMED};
use crate::math::op::Op;
use crate::math::tensor::{Element, Index, Shape, Tensor};
use crate::source::{self, FileError, SourceError, limits::MAX_VALUES};

/// ncnn's packed output, whose planes are 16 bytes apart. In f16 that is not always `nc4hw4`.
const ALIGNED_QUADS: &str = "n, c/4@16, y, x, c%4";

/// A kernel's output as it lay in memory.
#[derive(Clone, Debug, PartialEq)]
pub enum Dump {
    /// From a file that says what type its numbers are.
    Values(Vec<f32>),
    /// Headerless, little-endian f32, f16 or bf16.
    Bytes(Vec<u8>),
}

impl Dump {
    /// Reads an array of any shape and type. Any other file is taken as headerless.
    pub fn read(path: &Path) -> Result<Self, SourceError> {
        // Raw numbers can start like text or a picture, so the name counts before the content.
        let named_raw =
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("bin"));
        if !named_raw || source::stored_dtype(path).is_some() {
            match source::read_array(path) {
                Err(SourceError::File { cause: FileError::NotAnArray, .. }) => {}
                array => return Ok(Self::Values(array?.into_floats())),
            }
        }
        let bytes = || match path.metadata()?.len() {
            len if len > 4 * MAX_VALUES as u64 => Err(FileError::TooManyValues),
            _ => Ok(std::fs::read(path)?),
        };
        bytes().map(Self::Bytes).map_err(|cause| SourceError::File { path: path.to_owned(), cause })
    }

    /// A guess for viewing a dump with no reference. Under another type than their own, the bytes
    /// of everyday numbers are huge or tiny, except that f16 cannot be either.
    pub fn likely_element(&self) -> Element {
        let Self::Bytes(bytes) = self else { return Element::F32 };
        let sizes = |element: Element| {
            let some = bytes.chunks_exact(element.bytes()).step_by((bytes.len() / 16384) | 1);
            some.map(move |bytes| element.decode(bytes).abs())
        };
        let everyday = |element| {
            let odd = sizes(element).filter(|size| size.is_normal() && !(1e-5..1e5).contains(size));
            odd.count() * 10 <= sizes(element).filter(|size| size.is_normal()).count()
        };
        let low_halves_used = bytes.chunks_exact(4).any(|word| word[..2] != [0, 0]);
        match () {
            () if low_halves_used && everyday(Element::Bf16) => Element::Bf16,
            () if bytes.len() % 4 == 0 && everyday(Element::F32) => Element::F32,
            () => Element::F16,
        }
    }

    /// The flat values, taking headerless bytes as `element`.
    pub fn values(&self, element: Element) -> std::borrow::Cow<'_, [f32]> {
        match self {
            Self::Values(values) => values.into(),
            Self::Bytes(bytes) => {
                bytes.chunks_exact(element.bytes()).map(|v| element.decode(v)).collect()
            }
        }
    }

    /// Whether it has the length of the output of `op`, under `layout` or any.
    pub fn fits(&self, op: &Op, layout: Option<&Layout>) -> bool {
        self.readings(op, layout).is_ok()
    }

    /// With no reference: the first layout of the right length for a tensor of `shape`, and the
    /// likeliest type, unless they are given. Patches have `taps`.
    pub fn lay_out(
        &self,
        (shape, taps): (Shape, Option<usize>),
        layout: Option<&Layout>,
        element: Option<Element>,
    ) -> Result<(Addressing, Element), DiagnoseError> {
        let given = element.filter(|_| matches!(self, Self::Bytes(_)));
        let elements = given.as_ref().map_or(Element::VARIANTS, std::slice::from_ref);
        let (mut readings, likely) =
            (self.readings_of((shape, taps), layout, elements)?, self.likely_element());
        let best = readings.iter().position(|reading| reading.element == likely).unwrap_or(0);
        let Reading { memory, element, .. } = readings.swap_remove(best);
        Ok((memory, element))
    }

    /// Every way to read the dump as the output of `op`, named layouts first.
    pub(super) fn readings(
        &self,
        op: &Op,
        forced: Option<&Layout>,
    ) -> Result<Vec<Reading<'_>>, DiagnoseError> {
        let taps = op.conv().is_none().then(|| op.geometry().tap_count());
        self.readings_of((op.output(), taps), forced, Element::VARIANTS)
    }

    fn readings_of(
        &self,
        (shape, taps): (Shape, Option<usize>),
        forced: Option<&Layout>,
        elements: &[Element],
    ) -> Result<Vec<Reading<'_>>, DiagnoseError> {
        let mut layouts: Vec<_> = NAMED.iter().map(|(name, _)| Layout::known(name)).collect();
        layouts.retain(|layout| taps.is_some() || !layout.has_taps());
        layouts.sort_by_key(|layout| !layout.has_taps());
        layouts.push(Layout::known(ALIGNED_QUADS));
        let taps = taps.unwrap_or(1);
        let mut layouts = forced.map_or(layouts, |layout| vec![layout.clone()]);
        let mut readings = Vec::<Reading>::new();
        for &element in elements {
            for layout in &layouts {
                let memory = layout.bind_patches(shape, taps, element.bytes())?;
                let read_as = if matches!(self, Self::Bytes(_)) { element } else { Element::F32 };
                if self.length_of(&memory, element) == self.len() {
                    let same = |other: &&mut Reading| {
                        other.element == read_as && same_addresses(&other.memory, &memory)
                    };
                    match readings.iter_mut().find(same) {
                        Some(other) => other.add_alias(layout),
                        None => readings.push(Reading {
                            dump: self,
                            element: read_as,
                            memory,
                            aliases: vec![],
                        }),
                    }
                }
            }
        }
        if readings.is_empty() {
            layouts.retain(|layout| forced.is_some() || layout.name().is_some());
            return Err(DiagnoseError::Length(self.misfit((shape, taps), &layouts, elements)?));
        }
        Ok(readings)
    }

    fn misfit(
        &self,
        (shape, taps): (Shape, usize),
        layouts: &[Layout],
        elements: &[Element],
    ) -> Result<Misfit, DiagnoseError> {
        let mut lengths = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
        for (&element, layout) in elements.iter().flat_map(|it| std::iter::repeat(it).zip(layouts))
        {
            let length =
                self.length_of(&layout.bind_patches(shape, taps, element.bytes())?, element);
            let names = lengths.entry(element.bytes()).or_default().entry(length).or_default();
            names.extend(Some(layout.to_string()).filter(|name| !names.contains(name)));
        }
        let [wide, narrow] = [4, 2].map(|bytes| lengths.remove(&bytes).unwrap_or_default());
        let unit = if matches!(self, Self::Bytes(_)) { "byte" } else { "value" };
        Ok(Misfit { len: self.len(), unit, shape, wide, narrow })
    }

    /// In the unit of [`Self::len`]. Values may have been widened since they lay in memory, gaps and all.
    fn length_of(&self, memory: &Addressing, element: Element) -> usize {
        memory.size() * if matches!(self, Self::Bytes(_)) { element.bytes() } else { 1 }
    }

    fn len(&self) -> usize {
        match self {
            Self::Values(values) => values.len(),
            Self::Bytes(bytes) => bytes.len(),
        }
    }
}

/// A dump under one element type and one layout.
pub(super) struct Reading<'a> {
    dump: &'a Dump,
    pub element: Element,
    pub memory: Addressing,
    /// Other layouts that give this shape the same addresses.
    pub aliases: Vec<Layout>,
}

impl Reading<'_> {
    pub(super) fn at(&self, at: Index) -> f32 {
        let (address, size) = (self.memory.address(at), self.element.bytes());
        match self.dump {
            Dump::Values(values) => values[address],
            Dump::Bytes(bytes) => self.element.decode(&bytes[address * size..][..size]),
        }
    }

    pub(super) fn tensor(&self) -> Tensor {
        self.memory.unpack(&self.dump.values(self.element))
    }

    fn add_alias(&mut self, layout: &Layout) {
        if layout.name().is_some()
            && layout != self.memory.layout()
            && !self.aliases.contains(layout)
        {
            self.aliases.push(layout.clone());
        }
    }
}

/// Whether two layouts of one shape agree. An address is a sum of one term for each axis, so
/// walking each axis alone is enough.
pub(super) fn same_addresses(a: &Addressing, b: &Addressing) -> bool {
    let shape = a.shape();
    let mut walks = (0..shape.n)
        .map(|n| Index::new(n, 0, 0, 0))
        .chain((0..shape.c).map(|c| Index::new(0, c, 0, 0)))
        .chain((0..shape.h).map(|y| Index::new(0, 0, y, 0)))
        .chain((0..shape.w).map(|x| Index::new(0, 0, 0, x)));
    walks.all(|at| a.address(at) == b.address(at))
}
