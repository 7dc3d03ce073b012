//! Arrays that grow row by row, and become a .npy or a .npz once their length is known.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use zip::write::{SimpleFileOptions, ZipWriter};

use super::cannot_write;
use crate::base::files::PendingFile;
use crate::math::tensor::Array;

/// Room for the header of a .npy with any shape, so that the rows can be written first.
const HEADER_BYTES: usize = 320;
const COPY_BYTES: usize = 1 << 20;

/// A .npy that is being written beside `path`. Dropping it unfinished leaves no file.
pub struct Stack {
    pending: PendingFile,
    path: PathBuf,
    /// Of all the rows so far.
    pub dims: Option<Vec<usize>>,
}

impl Stack {
    pub fn new(path: &Path) -> Result<Self> {
        let start = || {
            let pending = PendingFile::new(path)?;
            pending.file().write_all(&[0; HEADER_BYTES])?;
            io::Result::Ok(Self { pending, path: path.into(), dims: None })
        };
        start().with_context(|| cannot_write(path))
    }

    /// Whether `rows` are of the shape of those so far.
    pub fn takes(&self, rows: &Array) -> bool {
        self.dims.as_ref().is_none_or(|dims| dims.get(1..) == rows.dims.get(1..))
    }

    pub fn push(&mut self, rows: &Array) -> Result<()> {
        match &mut self.dims {
            Some(dims) => dims[0] += rows.dims[0],
            None => self.dims = Some(rows.dims.clone()),
        }
        let written = self.pending.file().write_all(bytemuck::cast_slice(&rows.floats()));
        written.with_context(|| cannot_write(&self.path))
    }

    pub fn finish(self) -> Result<()> {
        let finish = || self.whole().map(drop);
        finish().and_then(|()| self.pending.commit()).with_context(|| cannot_write(&self.path))
    }

    /// Puts each into one .npz under its name, and `files` after them if there are any.
    pub fn finish_all(path: &Path, stacks: Vec<(&str, Self)>, files: &[String]) -> Result<()> {
        let write = || {
            let pending = PendingFile::new(path)?;
            let mut zip = ZipWriter::new(BufWriter::new(pending.file()));
            let options = SimpleFileOptions::default().large_file(true);
            let options = options.compression_method(zip::CompressionMethod::Stored);
            for (name, stack) in stacks {
                zip.start_file(format!("{name}.npy"), options)?;
                io::copy(&mut io::BufReader::with_capacity(COPY_BYTES, stack.whole()?), &mut zip)?;
            }
            if !files.is_empty() {
                zip.start_file("files.npy", options)?;
                write_texts(&mut zip, files)?;
            }
            zip.finish()?.flush()?;
            anyhow::Ok(pending.commit()?)
        };
        write().with_context(|| cannot_write(path))
    }

    /// Writes the header, and gives the file from its start.
    fn whole(&self) -> io::Result<&File> {
        let mut file = self.pending.file();
        file.rewind()?;
        file.write_all(&header("<f4", self.dims.as_deref().unwrap_or(&[0])))?;
        file.rewind().map(|()| file)
    }
}

/// The format lets spaces pad a header to any length.
fn header(dtype: &str, dims: &[usize]) -> Vec<u8> {
    let shape: String = dims.iter().map(|length| format!("{length},")).collect();
    let fields = format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': ({shape})}}");
    let room = HEADER_BYTES - 10;
    let fields = format!("{fields:<0$}\n", room - 1);
    [b"\x93NUMPY\x01\x00", &(room as u16).to_le_bytes()[..], fields.as_bytes()].concat()
}

/// As NumPy's own strings, which load with no pickle.
fn write_texts(mut out: impl Write, texts: &[String]) -> io::Result<()> {
    let longest = texts.iter().map(|text| text.chars().count()).max().unwrap_or(0).max(1);
    out.write_all(&header(&format!("<U{longest}"), &[texts.len()]))?;
    texts.iter().try_for_each(|text| {
        let letters = text.chars().map(u32::from).chain(std::iter::repeat(0)).take(longest);
        out.write_all(&letters.flat_map(u32::to_le_bytes).collect::<Vec<_>>())
    })
}
