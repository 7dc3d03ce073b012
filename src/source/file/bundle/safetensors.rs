//! Only the header and the one tensor are read, so the file may be of any size.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use super::Bundle;
use crate::math::tensor::{Array, Number};
use crate::source::FileError;
use crate::source::file::numbers::Numbers;
use crate::source::limits::count_values;

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;

pub(super) struct Safetensors {
    file: File,
    header: Metadata,
    data_start: u64,
}

impl Safetensors {
    pub(super) fn open(path: &Path) -> Result<Self, FileError> {
        let damaged = |cause: String| {
            FileError::Undecodable(format!("not a safetensors file, or a damaged one ({cause})"))
        };
        let mut file = File::open(path)?;
        let mut length = [0; 8];
        file.read_exact(&mut length)?;
        let length = u64::from_le_bytes(length);
        if length > MAX_HEADER_BYTES {
            return Err(damaged(format!("its header claims {length} bytes")));
        }
        let mut json = Vec::new();
        (&file).take(length).read_to_end(&mut json)?;
        let header: Metadata =
            serde_json::from_slice(&json).map_err(|error| damaged(error.to_string()))?;
        let data_start = 8 + length;
        if data_start.saturating_add(header.data_len() as u64) > file.metadata()?.len() {
            return Err(FileError::Truncated);
        }
        Ok(Self { file, header, data_start })
    }

    fn info(&self, name: &str) -> &TensorInfo {
        self.header.info(name).expect("it is one of the names")
    }
}

impl Bundle for Safetensors {
    fn names(&self) -> Vec<String> {
        let mut names = self.header.offset_keys();
        names.sort_unstable();
        names
    }

    fn dims(&mut self, name: &str) -> Result<Vec<usize>, FileError> {
        Ok(self.info(name).shape.clone())
    }

    fn read(&mut self, name: &str) -> Result<Array, FileError> {
        let TensorInfo { dtype, shape: dims, data_offsets: (start, _) } = self.info(name).clone();
        self.file.seek(SeekFrom::Start(self.data_start + start as u64))?;
        let numbers = Numbers::little_endian(&self.file, count_values(&dims)?, number(dtype)?);
        Ok(Array::real(dims, numbers.read()?))
    }
}

fn number(dtype: Dtype) -> Result<Number, FileError> {
    Ok(match dtype {
        Dtype::BOOL => Number::Bool,
        Dtype::U8 => Number::U8,
        Dtype::U16 => Number::U16,
        Dtype::U32 => Number::U32,
        Dtype::U64 => Number::U64,
        Dtype::I8 => Number::I8,
        Dtype::I16 => Number::I16,
        Dtype::I32 => Number::I32,
        Dtype::I64 => Number::I64,
        Dtype::F16 => Number::F16,
        Dtype::BF16 => Number::Bf16,
        Dtype::F32 => Number::F32,
        Dtype::F64 => Number::F64,
        other => return Err(FileError::Dtype(other.to_string())),
    })
}
