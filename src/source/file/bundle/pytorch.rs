//! What `torch.save` writes. The pickle is parsed, and none of its code is run.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Cursor, Read, Write};
use std::path::Path;

use pytorch_reader::{DType, MAX_PICKLE_SIZE, PytorchError, PytorchReader, Tensor};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::Bundle;
use crate::math::tensor::{Array, Number};
use crate::source::FileError;
use crate::source::file::numbers::Numbers;
use crate::source::limits::count_values;

/// Pickle's opcodes for an empty dictionary and the key "".
const OPEN_DICTIONARY: &[u8] = b"}X\0\0\0\0";
/// Those that store a value under that key, and stop.
const CLOSE_DICTIONARY: &[u8] = b"s.";

/// The keys of nested dictionaries and lists are joined with points.
pub(super) struct Checkpoint(BTreeMap<String, Tensor>);

impl Checkpoint {
    pub(super) fn open(path: &Path) -> Result<Self, FileError> {
        let reader = match PytorchReader::new(path) {
            Err(error @ PytorchError::InvalidFormat(_)) => in_dictionary(path).ok_or(error),
            reader => reader,
        };
        let tensors = reader.map_err(|error| FileError::Undecodable(error.to_string()))?;
        let named = tensors.into_tensors().into_iter();
        Ok(Self(
            named.map(|(name, tensor)| (name.trim_start_matches('.').into(), tensor)).collect(),
        ))
    }
}

/// The library reads only dictionaries, and `torch.save(tensor, path)` writes a bare tensor. So it
/// is given a copy of the archive in which whatever was saved stands in a dictionary.
fn in_dictionary(path: &Path) -> Option<PytorchReader> {
    let mut archive = ZipArchive::new(BufReader::new(File::open(path).ok()?)).ok()?;
    let mut copy = ZipWriter::new(Cursor::new(Vec::new()));
    for index in 0..archive.len() {
        let entry = archive.by_index(index).ok()?;
        let name = entry.name().ok()?.to_string();
        if !name.ends_with("data.pkl") {
            copy.raw_copy_file(entry).ok()?;
            continue;
        }
        let mut pickle = Vec::new();
        entry.take(MAX_PICKLE_SIZE).read_to_end(&mut pickle).ok()?;
        let (protocol, object) = pickle.strip_suffix(b".")?.split_at_checked(2)?;
        copy.start_file(name, SimpleFileOptions::default()).ok()?;
        copy.write_all(&[protocol, OPEN_DICTIONARY, object, CLOSE_DICTIONARY].concat()).ok()?;
    }
    PytorchReader::from_bytes(copy.finish().ok()?.into_inner(), None).ok()
}

impl Bundle for Checkpoint {
    fn names(&self) -> Vec<String> {
        self.0.keys().cloned().collect()
    }

    fn dims(&mut self, name: &str) -> Result<Vec<usize>, FileError> {
        Ok(self.0[name].shape().into())
    }

    fn read(&mut self, name: &str) -> Result<Array, FileError> {
        let tensor = &self.0[name];
        let count = count_values(tensor.shape())?;
        let bytes = tensor.read()?;
        let values = Numbers::little_endian(&bytes[..], count, number(tensor.dtype())).read()?;
        Ok(Array::real(tensor.shape().into(), values))
    }
}

fn number(dtype: DType) -> Number {
    match dtype {
        DType::Bool => Number::Bool,
        DType::U8 => Number::U8,
        DType::U16 => Number::U16,
        DType::U32 => Number::U32,
        DType::U64 => Number::U64,
        DType::I8 => Number::I8,
        DType::I16 => Number::I16,
        DType::I32 => Number::I32,
        DType::I64 => Number::I64,
        DType::F16 => Number::F16,
        DType::BF16 => Number::Bf16,
        DType::F32 => Number::F32,
        DType::F64 => Number::F64,
    }
}
