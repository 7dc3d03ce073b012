use std::borrow::Cow;
use std::path::Path;

use super::printed::{Blur, Printed};
use crate::math::tensor::{Element, Number};
use crate::source::{self, FileError, SourceError, limits::MAX_VALUES};

/// A kernel's output as it lay in memory.
#[derive(Clone, Debug, PartialEq)]
pub enum Dump {
    /// From a file that says what type its numbers are.
    Values(Vec<f32>),
    /// The same, where that is a type of integers.
    Integers(Vec<f32>, Number),
    /// From an array of several axes. It states its extent, so none of it is a header or a gap.
    Shaped(Vec<f32>, Number),
    /// From text.
    Printed(Printed),
    /// Headerless and little-endian.
    Bytes(Vec<u8>),
}

#[derive(Debug, thiserror::Error)]
pub enum FormError {
    #[error("it says itself how its numbers are stored")]
    NotRaw,
    #[error("it has only {0} bytes")]
    TooShort(usize),
    #[error("its {0} bytes are no whole number of {1} values")]
    Ragged(usize, Number),
}

impl Dump {
    /// Reads an array of any shape and type, or a table. Any other file is taken as headerless.
    pub fn read(path: &Path) -> Result<Self, SourceError> {
        // Raw numbers can start like text or a picture, so the name counts before the content.
        let named_raw =
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("bin"));
        let dtype = source::stored_dtype(path);
        if !named_raw || dtype.is_some() {
            match source::read_array(path) {
                Err(SourceError::File { cause: FileError::NotAnArray, .. }) => {}
                array if dtype.is_none() && !source::is_named_as_array(path) => {
                    return Ok(Self::Printed(Printed::new(array?)));
                }
                array => {
                    let number = dtype.and_then(|name| Number::named(&name)).unwrap_or(Number::F32);
                    let array = array?;
                    return Ok(match array.dims.len() {
                        0 | 1 => Self::typed(array.into_floats(), number),
                        _ => Self::Shaped(array.into_floats(), number),
                    });
                }
            }
        }
        let bytes = || match path.metadata()?.len() {
            len if len > 4 * MAX_VALUES as u64 => Err(FileError::TooManyValues),
            _ => source::limits::read_whole(path),
        };
        bytes().map(Self::Bytes).map_err(|cause| SourceError::File { path: path.to_owned(), cause })
    }

    fn typed(values: Vec<f32>, number: Number) -> Self {
        if number.is_real() { Self::Values(values) } else { Self::Integers(values, number) }
    }

    /// Headerless bytes from `offset` on.
    pub fn skipping(self, offset: usize) -> Result<Self, FormError> {
        match self {
            Self::Bytes(bytes) if offset >= bytes.len() => Err(FormError::TooShort(bytes.len())),
            Self::Bytes(mut bytes) => Ok(Self::Bytes(bytes.split_off(offset))),
            _ => Err(FormError::NotRaw),
        }
    }

    /// Headerless bytes as numbers of one type.
    pub fn of_type(self, number: Number) -> Result<Self, FormError> {
        match &self {
            Self::Bytes(bytes) if !bytes.len().is_multiple_of(number.bytes()) => {
                Err(FormError::Ragged(bytes.len(), number))
            }
            Self::Bytes(_) => Ok(Self::typed(self.values_from(0, number).into_owned(), number)),
            _ => Err(FormError::NotRaw),
        }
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
    pub fn values(&self, element: Element) -> Cow<'_, [f32]> {
        self.values_from(0, element.into())
    }

    /// The same from `start` on, which counts as [`Self::len`] does.
    pub fn values_from(&self, start: usize, number: Number) -> Cow<'_, [f32]> {
        match self.contents() {
            Ok(values) => values[start..].into(),
            Err(bytes) => {
                bytes[start..].chunks_exact(number.bytes()).map(|it| decode(number, it)).collect()
            }
        }
    }

    /// The value that is `address` values past `start`.
    pub(crate) fn value(&self, start: usize, number: Number, address: usize) -> f32 {
        match self.contents() {
            Ok(values) => values[start + address],
            Err(bytes) => decode(number, &bytes[start + address * number.bytes()..]),
        }
    }

    /// Its values, or else its bytes.
    fn contents(&self) -> Result<&[f32], &[u8]> {
        match self {
            Self::Values(values) | Self::Integers(values, _) | Self::Shaped(values, _) => {
                Ok(values)
            }
            Self::Printed(printed) => Ok(&printed.values),
            Self::Bytes(bytes) => Err(bytes),
        }
    }

    /// The type of integers that the file says it holds.
    pub fn integer_type(&self) -> Option<Number> {
        match *self {
            Self::Integers(_, number) | Self::Shaped(_, number) if !number.is_real() => {
                Some(number)
            }
            _ => None,
        }
    }

    pub(crate) fn is_raw(&self) -> bool {
        matches!(self, Self::Bytes(_))
    }

    /// In bytes if it is headerless, and else in values.
    pub(crate) fn len(&self) -> usize {
        self.contents().map_or_else(<[u8]>::len, <[f32]>::len)
    }

    pub(crate) fn unit(&self) -> &'static str {
        if self.is_raw() { "byte" } else { "value" }
    }

    /// How many of its units a value takes.
    pub(crate) fn width(&self, number: Number) -> usize {
        if self.is_raw() { number.bytes() } else { 1 }
    }

    /// How far printing may have moved a value.
    pub(crate) fn blur(&self) -> Blur {
        if let Self::Printed(printed) = self { printed.blur() } else { Blur::default() }
    }

    /// Such as "as a table of 4 columns of values with 5 decimals".
    pub(crate) fn description(&self) -> Option<String> {
        if let Self::Printed(printed) = self { Some(printed.to_string()) } else { None }
    }
}

/// The little-endian number that `bytes` start with.
fn decode(number: Number, bytes: &[u8]) -> f32 {
    let bytes = &bytes[..number.bytes()];
    match number {
        Number::F32 => Element::F32.decode(bytes),
        Number::F16 => Element::F16.decode(bytes),
        Number::Bf16 => Element::Bf16.decode(bytes),
        Number::F64 => bytemuck::pod_read_unaligned::<f64>(bytes) as f32,
        _ => {
            let is_signed = matches!(number, Number::I8 | Number::I16 | Number::I32 | Number::I64);
            let sign = if is_signed && bytes[bytes.len() - 1] >= 128 { -1 } else { 0 };
            bytes.iter().rev().fold(sign, |value: i128, &byte| value << 8 | i128::from(byte)) as f32
        }
    }
}
