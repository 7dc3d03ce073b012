//! Reads the numbers of an array file as float32.

use std::io::{self, Read};

use half::{bf16, f16};

use crate::math::tensor::Number;
use crate::source::FileError;
use crate::source::limits::allocate;

const BLOCK_VALUES: usize = 1 << 15;

/// Numbers that lie one after another in a file.
pub(super) struct Numbers<R> {
    pub file: R,
    pub count: usize,
    pub number: Number,
    pub is_big_endian: bool,
}

impl<R: Read> Numbers<R> {
    pub(super) fn little_endian(file: R, count: usize, number: Number) -> Self {
        Self { file, count, number, is_big_endian: false }
    }

    pub(super) fn read(self) -> Result<Vec<f32>, FileError> {
        match self.number {
            Number::Bool => self.decode(|[byte]| f32::from(byte != 0)),
            Number::U8 => self.decode(|bytes| u8::from_le_bytes(bytes).into()),
            Number::U16 => self.decode(|bytes| u16::from_le_bytes(bytes).into()),
            Number::U32 => self.decode(|bytes| u32::from_le_bytes(bytes) as f32),
            Number::U64 => self.decode(|bytes| u64::from_le_bytes(bytes) as f32),
            Number::I8 => self.decode(|bytes| i8::from_le_bytes(bytes).into()),
            Number::I16 => self.decode(|bytes| i16::from_le_bytes(bytes).into()),
            Number::I32 => self.decode(|bytes| i32::from_le_bytes(bytes) as f32),
            Number::I64 => self.decode(|bytes| i64::from_le_bytes(bytes) as f32),
            Number::F16 => self.decode(|bytes| f16::from_le_bytes(bytes).into()),
            Number::Bf16 => self.decode(|bytes| bf16::from_le_bytes(bytes).into()),
            Number::F32 => self.decode(f32::from_le_bytes),
            Number::F64 => self.decode(|bytes| f64::from_le_bytes(bytes) as f32),
            Number::X87 => self.decode(x87_extended),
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
