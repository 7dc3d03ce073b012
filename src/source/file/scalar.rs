//! The types of number that array files store, read as float32.

use std::io::{self, Read};

use half::{bf16, f16};

use crate::source::FileError;
use crate::source::limits::allocate;

const BLOCK_VALUES: usize = 1 << 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Bool,
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F16,
    Bf16,
    F32,
    F64,
    /// The 80-bit long double of x86, in 16 bytes.
    X87,
}

/// Numbers that lie one after another in a file.
pub struct Numbers<R> {
    pub file: R,
    pub count: usize,
    pub scalar: Scalar,
    pub is_big_endian: bool,
}

impl<R: Read> Numbers<R> {
    pub fn little_endian(file: R, count: usize, scalar: Scalar) -> Self {
        Self { file, count, scalar, is_big_endian: false }
    }

    pub fn read(self) -> Result<Vec<f32>, FileError> {
        match self.scalar {
            Scalar::Bool => self.decode(|[byte]| f32::from(byte != 0)),
            Scalar::U8 => self.decode(|bytes| u8::from_le_bytes(bytes).into()),
            Scalar::U16 => self.decode(|bytes| u16::from_le_bytes(bytes).into()),
            Scalar::U32 => self.decode(|bytes| u32::from_le_bytes(bytes) as f32),
            Scalar::U64 => self.decode(|bytes| u64::from_le_bytes(bytes) as f32),
            Scalar::I8 => self.decode(|bytes| i8::from_le_bytes(bytes).into()),
            Scalar::I16 => self.decode(|bytes| i16::from_le_bytes(bytes).into()),
            Scalar::I32 => self.decode(|bytes| i32::from_le_bytes(bytes) as f32),
            Scalar::I64 => self.decode(|bytes| i64::from_le_bytes(bytes) as f32),
            Scalar::F16 => self.decode(|bytes| f16::from_le_bytes(bytes).into()),
            Scalar::Bf16 => self.decode(|bytes| bf16::from_le_bytes(bytes).into()),
            Scalar::F32 => self.decode(f32::from_le_bytes),
            Scalar::F64 => self.decode(|bytes| f64::from_le_bytes(bytes) as f32),
            Scalar::X87 => self.decode(x87_extended),
        }
    }

    /// The data moves in blocks, for speed.
    fn decode<const SIZE: usize>(
        mut self,
        from_le_bytes: impl Fn([u8; SIZE]) -> f32,
    ) -> Result<Vec<f32>, FileError> {
        let mut values = allocate(self.count)?;
        let mut block = vec![[0; SIZE]; BLOCK_VALUES.min(self.count)];
        for values in values.chunks_mut(BLOCK_VALUES) {
            let block = &mut block[..values.len()];
            self.file.read_exact(block.as_flattened_mut())?;
            if self.is_big_endian {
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
