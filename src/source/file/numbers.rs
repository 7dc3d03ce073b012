//! Reads the numbers of an array file as float32.

use std::io::{self, Read};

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

    /// The data moves in blocks, for speed.
    pub(super) fn read(mut self) -> Result<Vec<f32>, FileError> {
        let (mut values, size) = (allocate(self.count)?, self.number.bytes());
        let mut block = vec![0; size * BLOCK_VALUES.min(self.count)];
        for values in values.chunks_mut(BLOCK_VALUES) {
            let block = &mut block[..size * values.len()];
            self.file.read_exact(block)?;
            if self.is_big_endian {
                block.chunks_mut(size).for_each(<[u8]>::reverse);
            }
            self.number.decode(block, values);
        }
        // An archive checks its checksum only when read to the end.
        io::copy(&mut self.file.take(1), &mut io::sink())?;
        Ok(values)
    }
}
