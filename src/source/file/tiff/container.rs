//! Finds a TIFF's pages, and rewrites in memory what the decoder would refuse or misread.

use std::collections::HashSet;
use std::io::Cursor;

use tiff::decoder::{Decoder, Limits};
use tiff::tags::{ByteOrder, IfdPointer, PhotometricInterpretation as Photometric, Tag};

use crate::source::FileError;
use crate::source::limits::MAX_VALUES;

pub(super) type Tiff<'a> = Decoder<Cursor<&'a [u8]>>;

const DNG_VERSION: Tag = Tag::Unknown(50706);
/// The photometric interpretations of a sensor's mosaic, and of its undeveloped colours.
const RAW: [u16; 2] = [32803, 34892];
/// The bits of `NewSubfileType` that mark a thumbnail or overview, and a mask.
const NOT_A_PAGE: u32 = 0b101;

pub(super) struct Container {
    bytes: Vec<u8>,
    order: ByteOrder,
    /// The bytes in an offset: four, or eight in a BigTIFF.
    word: usize,
}

#[derive(Clone, Copy)]
pub(super) struct TiffPage {
    directory: IfdPointer,
    /// How far after the directory's own pixels this page's lie.
    shift: usize,
}

impl Container {
    pub(super) fn new(bytes: Vec<u8>) -> Result<Self, FileError> {
        let (order, word) = match *bytes {
            _ if bytes.len() < 16 => return Err(FileError::Truncated),
            // Canon's mark. The first page is only a preview, and does not say so.
            [_, _, _, _, _, _, _, _, b'C', b'R', 2, 0, ..] => return Err(FileError::CameraRaw),
            [b'I', _, 43, ..] => (ByteOrder::LittleEndian, 8),
            [b'I', ..] => (ByteOrder::LittleEndian, 4),
            [_, _, _, 43, ..] => (ByteOrder::BigEndian, 8),
            _ => (ByteOrder::BigEndian, 4),
        };
        Ok(Self { bytes, order, word })
    }

    /// Without thumbnails, overviews and masks, unless the file has nothing else. Never empty.
    pub(super) fn pages(&self) -> Result<Vec<TiffPage>, FileError> {
        let first = IfdPointer(self.number(self.word, self.word));
        if self.value_of(first, DNG_VERSION).is_some() {
            return Err(FileError::CameraRaw);
        }
        let mut tiff = self.open()?;
        let mut pages = Vec::new();
        let mut seen = HashSet::new();
        let mut waiting = vec![first];
        while let Some(pointer) = waiting.pop() {
            // Damage further on does not spoil the pages before it.
            let Some(Ok(directory)) = seen.insert(pointer.0).then(|| tiff.read_directory(pointer))
            else {
                continue;
            };
            waiting.extend(directory.next());
            let mut tags = tiff.read_directory_tags(&directory);
            let kind: Option<u32> = tags.find_tag_unsigned(Tag::NewSubfileType).unwrap_or(None);
            if kind.unwrap_or(0) & NOT_A_PAGE == 0 {
                pages.push(TiffPage { directory: pointer, shift: 0 });
            } else if let Some(below) = tags.find_tag(Tag::SubIfd)? {
                waiting.extend(below.into_ifd_vec()?.into_iter().rev());
            }
        }
        if pages.is_empty() {
            pages.push(TiffPage { directory: first, shift: 0 });
        }
        let photometric = self.value_of(pages[0].directory, Tag::PhotometricInterpretation);
        match photometric.is_some_and(|at| RAW.contains(&(self.number(at, 2) as u16))) {
            true => Err(FileError::CameraRaw),
            false => Ok(pages),
        }
    }

    /// ImageJ gives a very large stack one directory, and stores the other pages' pixels after
    /// the first's.
    pub(super) fn frames_from(
        &mut self,
        first: TiffPage,
        count: usize,
    ) -> Result<Vec<TiffPage>, FileError> {
        let mut tiff = self.decoder(first)?;
        let is_compressed = tiff.find_tag_unsigned(Tag::Compression)?.unwrap_or(1_u16) != 1;
        let size = tiff.image_buffer_layout()?.complete_len;
        if is_compressed || size.saturating_mul(count) > self.bytes.len() {
            return Err(FileError::Truncated);
        }
        Ok((0..count).map(|frame| TiffPage { shift: frame * size, ..first }).collect())
    }

    /// The decoder opens whichever directory the header names.
    pub(crate) fn decoder(&mut self, page: TiffPage) -> Result<Tiff<'_>, FileError> {
        self.set_number(self.word, self.word, page.directory.0);
        self.open()
    }

    /// A decoder that hands over every sample as stored, and what those samples mean.
    pub(super) fn plain_decoder(
        &mut self,
        page: TiffPage,
    ) -> Result<(Tiff<'_>, Photometric), FileError> {
        let mut tiff = self.decoder(page)?;
        let photometric = tiff.get_tag_unsigned(Tag::PhotometricInterpretation)?;
        let photometric = Photometric::from_u16(photometric).expect("the decoder knew it");
        // As in libtiff, JPEG data has only one order of bits.
        let is_reversed =
            tiff.find_tag_unsigned(Tag::FillOrder)? == Some(2_u16) && !is_jpeg(&mut tiff)?;
        let has_extras = tiff.find_tag(Tag::ExtraSamples)?.is_some();
        let chunks = chunks(&mut tiff)?;

        for &(start, end) in &chunks {
            if page.shift > 0 {
                let moved = start + page.shift..end + page.shift;
                self.bytes.get(moved.clone()).ok_or(FileError::Truncated)?;
                self.bytes.copy_within(moved, start);
            }
            if is_reversed {
                let chunk = self.bytes.get_mut(start..end).ok_or(FileError::Truncated)?;
                chunk.iter_mut().for_each(|byte| *byte = byte.reverse_bits());
            }
        }
        // The decoder refuses palettes and most inverted greys, and drops or garbles extra
        // samples, unless they are all called plain grey. It must know of YCbCr, to refuse
        // subsampling that it would misread.
        if (photometric != Photometric::YCbCr || has_extras)
            && let Some(at) = self.value_of(page.directory, Tag::PhotometricInterpretation)
        {
            self.set_number(at, 2, Photometric::BlackIsZero.to_u16().into());
        }
        Ok((self.open()?, photometric))
    }

    fn open(&self) -> Result<Tiff<'_>, FileError> {
        let mut limits = Limits::default();
        limits.intermediate_buffer_size = MAX_VALUES * 2;
        limits.decoding_buffer_size = MAX_VALUES * 2;
        Ok(Decoder::new(Cursor::new(&self.bytes[..]))?.with_limits(limits))
    }

    /// Where a directory holds the value of a tag.
    fn value_of(&self, directory: IfdPointer, tag: Tag) -> Option<usize> {
        let start = usize::try_from(directory.0).ok().filter(|&at| at < self.bytes.len())?;
        let count_size = if self.word == 8 { 8 } else { 2 };
        let entry_size = 4 + 2 * self.word;
        let entries = start + count_size..self.bytes.len().saturating_sub(entry_size);
        let mut entries = entries.step_by(entry_size).take(self.number(start, count_size) as usize);
        let entry = entries.find(|&at| self.number(at, 2) == u64::from(tag.to_u16()))?;
        Some(entry + 4 + self.word)
    }

    /// Zero past the end of the file.
    fn number(&self, at: usize, size: usize) -> u64 {
        let bytes = self.bytes.get(at..at + size).unwrap_or_default().iter();
        let append = |number, &byte| number << 8 | u64::from(byte);
        match self.order {
            ByteOrder::LittleEndian => bytes.rev().fold(0, append),
            ByteOrder::BigEndian => bytes.fold(0, append),
        }
    }

    fn set_number(&mut self, at: usize, size: usize, number: u64) {
        let bytes = &mut self.bytes[at..at + size];
        match self.order {
            ByteOrder::LittleEndian => bytes.copy_from_slice(&number.to_le_bytes()[..size]),
            ByteOrder::BigEndian => bytes.copy_from_slice(&number.to_be_bytes()[8 - size..]),
        }
    }
}

pub(super) fn is_jpeg(tiff: &mut Tiff) -> Result<bool, FileError> {
    Ok(tiff.find_tag_unsigned(Tag::Compression)? == Some(7_u16))
}

/// Where each strip or tile starts and ends, in order. Bytes that several share come once.
fn chunks(tiff: &mut Tiff) -> Result<Vec<(usize, usize)>, FileError> {
    let [offsets, lengths] = match tiff.find_tag(Tag::TileOffsets)? {
        Some(_) => [Tag::TileOffsets, Tag::TileByteCounts],
        None => [Tag::StripOffsets, Tag::StripByteCounts],
    };
    let offsets = tiff.find_tag_unsigned_vec::<usize>(offsets)?.unwrap_or_default();
    let lengths = tiff.find_tag_unsigned_vec::<usize>(lengths)?.unwrap_or_default();
    let mut chunks: Vec<_> = offsets.into_iter().zip(lengths).collect();
    chunks.sort_unstable();
    let mut done = 0;
    let rest_of = |(offset, length): (usize, usize)| {
        let start = offset.max(done);
        done = offset.saturating_add(length).max(done);
        (start, done)
    };
    Ok(chunks.into_iter().map(rest_of).collect())
}
