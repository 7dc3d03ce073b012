//! NumPy's array file. `npyz` handles the header; the data moves in blocks, for speed.

use std::io::{self, Read, Write};

use half::f16;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr, WriterBuilder};

use crate::source::limits::{allocate, count_values};
use crate::source::{Array, FileError};

const MAX_HEADER_BYTES: u64 = 1 << 16;
/// A plain array's header opens two.
const MAX_BRACKETS: usize = 4;
const BLOCK_VALUES: usize = 1 << 15;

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
pub fn read(mut file: impl Read, length: u64) -> Result<Array, FileError> {
    let header = header(&mut file)?;
    let dtype = scalar_type(&header)?;
    let mut dims: Vec<usize> = header.shape().iter().map(|&length| length as usize).collect();
    let count = count_values(&dims)?;
    if (count as u64).saturating_mul(dtype.size_field()) > length {
        return Err(FileError::Truncated);
    }
    let values = Data { file, count, dtype }.values()?;
    if header.order() == Order::C {
        return Ok(Array { dims, values });
    }
    dims.reverse();
    Array { dims, values }.transposed()
}

pub fn dtype_name(mut file: impl Read) -> Option<String> {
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

struct Data<R> {
    file: R,
    count: usize,
    dtype: TypeStr,
}

impl<R: Read> Data<R> {
    fn values(self) -> Result<Vec<f32>, FileError> {
        match (self.dtype.type_char(), self.dtype.size_field()) {
            (TypeChar::Bool, 1) => self.decode(|[byte]| f32::from(byte != 0)),
            (TypeChar::Uint, 1) => self.decode(|bytes| u8::from_le_bytes(bytes).into()),
            (TypeChar::Uint, 2) => self.decode(|bytes| u16::from_le_bytes(bytes).into()),
            (TypeChar::Uint, 4) => self.decode(|bytes| u32::from_le_bytes(bytes) as f32),
            (TypeChar::Uint, 8) => self.decode(|bytes| u64::from_le_bytes(bytes) as f32),
            (TypeChar::Int, 1) => self.decode(|bytes| i8::from_le_bytes(bytes).into()),
            (TypeChar::Int, 2) => self.decode(|bytes| i16::from_le_bytes(bytes).into()),
            (TypeChar::Int, 4) => self.decode(|bytes| i32::from_le_bytes(bytes) as f32),
            (TypeChar::Int, 8) => self.decode(|bytes| i64::from_le_bytes(bytes) as f32),
            (TypeChar::Float, 2) => self.decode(|bytes| f16::from_le_bytes(bytes).into()),
            (TypeChar::Float, 4) => self.decode(f32::from_le_bytes),
            (TypeChar::Float, 8) => self.decode(|bytes| f64::from_le_bytes(bytes) as f32),
            // The file does not say whose long double it holds; like NumPy, take this machine's.
            (TypeChar::Float, 16) if cfg!(target_arch = "x86_64") => self.decode(x87_extended),
            _ => Err(FileError::Dtype(name(&self.dtype))),
        }
    }

    fn decode<const SIZE: usize>(
        mut self,
        from_le_bytes: impl Fn([u8; SIZE]) -> f32,
    ) -> Result<Vec<f32>, FileError> {
        let mut values = allocate(self.count)?;
        let mut block = vec![[0; SIZE]; BLOCK_VALUES.min(self.count)];
        for values in values.chunks_mut(BLOCK_VALUES) {
            let block = &mut block[..values.len()];
            self.file.read_exact(block.as_flattened_mut())?;
            if self.dtype.endianness() == Endianness::Big {
                block.iter_mut().for_each(|bytes| bytes.reverse());
            }
            values.iter_mut().zip(block).for_each(|(value, bytes)| *value = from_le_bytes(*bytes));
        }
        // An archive checks its checksum only when read to the end.
        io::copy(&mut self.file.take(1), &mut io::sink())?;
        Ok(values)
    }
}

fn x87_extended(bytes: [u8; 16]) -> f32 {
    let bits = u128::from_le_bytes(bytes);
    let (mantissa, exponent) = (bits as u64, (bits >> 64) as i32 & 0x7fff);
    let magnitude = match exponent {
        0x7fff if mantissa << 1 != 0 => f64::NAN,
        _ => mantissa as f64 * f64::from(exponent - 16383 - 63).exp2(),
    };
    if bits >> 79 & 1 == 1 { -magnitude as f32 } else { magnitude as f32 }
}
