//! NumPy's array file. `npyz` handles the header.

use std::io::{self, Read, Write};

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr, WriterBuilder};

use super::numbers::Numbers;
use crate::math::tensor::{Array, Number};
use crate::source::FileError;
use crate::source::limits::count_values;

const MAX_HEADER_BYTES: u64 = 1 << 16;
/// A plain array's header opens two.
const MAX_BRACKETS: usize = 4;

/// Writes float32 in C order.
///
/// # Panics
/// If `values` does not fill `dims` exactly.
pub fn write_npy(mut out: impl Write, dims: &[usize], values: &[f32]) -> io::Result<()> {
    assert_eq!(values.len(), dims.iter().product::<usize>(), "values must fill {dims:?}");
    write_npy_header(&mut out, dims)?;
    out.write_all(bytemuck::cast_slice(values))?;
    out.flush()
}

/// All that comes before the values.
pub fn write_npy_header(out: impl Write, dims: &[usize]) -> io::Result<()> {
    let shape: Vec<u64> = dims.iter().map(|&length| length as u64).collect();
    let dtype = <f32 as npyz::AutoSerialize>::default_dtype();
    npyz::WriteOptions::new_header_only()
        .dtype(dtype)
        .shape(&shape)
        .writer(out)
        .write_header_only()
        .map(drop)
}

/// `length` is the most bytes that `file` can give.
pub(super) fn read(mut file: impl Read, length: u64) -> Result<Array, FileError> {
    let header = header(&mut file)?;
    let dtype = scalar_type(&header)?;
    let mut dims = dims_within(&header, length)?;
    let is_big_endian = dtype.endianness() == Endianness::Big;
    let count = count_values(&dims)?;
    let values = Numbers { file, count, number: number(&dtype)?, is_big_endian }.read()?;
    if header.order() == Order::C {
        return Ok(Array::real(dims, values));
    }
    dims.reverse();
    Array::real(dims, values).transposed()
}

/// Reads only the header.
pub(super) fn dims(mut file: impl Read, length: u64) -> Result<Vec<usize>, FileError> {
    dims_within(&header(&mut file)?, length)
}

fn dims_within(header: &NpyHeader, length: u64) -> Result<Vec<usize>, FileError> {
    let size = scalar_type(header)?.size_field();
    let dims: Vec<usize> = header.shape().iter().map(|&length| length as usize).collect();
    let bytes = (count_values(&dims)? as u64).saturating_mul(size);
    if bytes > length { Err(FileError::Truncated) } else { Ok(dims) }
}

pub(super) fn dtype_name(mut file: impl Read) -> Option<String> {
    Some(name(&scalar_type(&header(&mut file).ok()?).ok()?))
}

/// `npyz` trusts the header's length and multiplies out its shape unchecked, so both are vetted.
fn header(file: &mut impl Read) -> Result<NpyHeader, FileError> {
    let mut bytes = vec![0; 12];
    file.read_exact(&mut bytes)?;
    let length = match bytes[6..] {
        [1, _, low, high, ..] => 10 + u64::from(u16::from_le_bytes([low, high])),
        _ => 12 + u64::from(u32::from_le_bytes([bytes[8], bytes[9], bytes[10], bytes[11]])),
    };
    if !(12..=MAX_HEADER_BYTES).contains(&length) {
        return Err(FileError::Undecodable(format!("its header claims {length} bytes")));
    }
    bytes.resize(length as usize, 0);
    file.read_exact(&mut bytes[12..])?;
    let text = String::from_utf8_lossy(&bytes);
    // Its parser also takes time that doubles with each level of brackets.
    if text.matches(['(', '[', '{']).count() > MAX_BRACKETS {
        return Err(FileError::Dtype("structured".into()));
    }
    // The keys may come in any order.
    let shape = text.split_once("shape").map_or("", |(_, rest)| rest);
    let shape = shape.split([')', ']']).next().unwrap_or_default();
    let lengths = shape.split(|c: char| !c.is_ascii_digit()).filter_map(|n| n.parse().ok());
    count_values(&lengths.collect::<Vec<usize>>())?;
    respell(&mut bytes[10..]);
    Ok(NpyHeader::from_reader(&bytes[..])?)
}

/// NumPy reads two spellings that `npyz` does not: Python 2's `3L`, and `=` for this machine's order.
fn respell(header: &mut [u8]) {
    for i in 3..header.len() {
        header[i] = match (header[i - 1], header[i]) {
            (b'0'..=b'9', b'L') => b' ',
            (b'\'' | b'"', b'=') if cfg!(target_endian = "little") => b'<',
            (_, byte) => byte,
        };
    }
}

fn scalar_type(header: &NpyHeader) -> Result<TypeStr, FileError> {
    match header.dtype() {
        DType::Plain(dtype) if !dtype.uses_pickled_array() => Ok(dtype),
        DType::Plain(_) => Err(FileError::Dtype("pickled object".into())),
        _ => Err(FileError::Dtype("structured".into())),
    }
}

fn name(dtype: &TypeStr) -> String {
    let bits = dtype.size_field().saturating_mul(8);
    match dtype.type_char() {
        TypeChar::Bool => "bool".into(),
        TypeChar::Int => format!("int{bits}"),
        TypeChar::Uint => format!("uint{bits}"),
        TypeChar::Float => format!("float{bits}"),
        TypeChar::Complex => format!("complex{bits}"),
        _ => format!("'{dtype}'"),
    }
}

fn number(dtype: &TypeStr) -> Result<Number, FileError> {
    Ok(match (dtype.type_char(), dtype.size_field()) {
        (TypeChar::Bool, 1) => Number::Bool,
        (TypeChar::Uint, 1) => Number::U8,
        (TypeChar::Uint, 2) => Number::U16,
        (TypeChar::Uint, 4) => Number::U32,
        (TypeChar::Uint, 8) => Number::U64,
        (TypeChar::Int, 1) => Number::I8,
        (TypeChar::Int, 2) => Number::I16,
        (TypeChar::Int, 4) => Number::I32,
        (TypeChar::Int, 8) => Number::I64,
        (TypeChar::Float, 2) => Number::F16,
        (TypeChar::Float, 4) => Number::F32,
        (TypeChar::Float, 8) => Number::F64,
        // The file does not say whose long double it holds; like NumPy, take this machine's.
        (TypeChar::Float, 16) if cfg!(target_arch = "x86_64") => Number::X87,
        _ => return Err(FileError::Dtype(name(dtype))),
    })
}
