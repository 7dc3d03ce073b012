use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use image::ImageFormat;

use super::bundle::{Format, split_name};
use crate::source::FileError;

/// What a file holds, by its first bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileKind {
    Picture(ImageFormat),
    Npy,
    Bundle(Format),
    Text,
    /// Perhaps a video.
    Other,
}

impl FileKind {
    pub(crate) fn is_array(self) -> bool {
        !matches!(self, Self::Picture(_) | Self::Other)
    }

    pub(crate) fn of(path: &Path) -> Result<Self, FileError> {
        let (path, _) = split_name(path);
        let metadata = path.metadata()?;
        if metadata.is_dir() {
            return Err(FileError::Folder);
        }
        // Also keeps us from waiting on a pipe or a device, which have no length.
        if metadata.len() == 0 {
            return Err(FileError::Empty);
        }
        let mut head = Vec::new();
        File::open(path)?.take(1024).read_to_end(&mut head)?;
        let starts = |prefixes: &[&[u8]]| prefixes.iter().any(|prefix| head.starts_with(prefix));
        let is_text = !text(&head).contains(|c: char| c < ' ' && !c.is_whitespace() && c != '\x1a');
        Ok(match image::guess_format(&head) {
            _ if starts(&[b"\x93NUMPY"]) => Self::Npy,
            _ if let Some(format @ (Format::Safetensors | Format::PyTorch)) =
                Format::by_extension(path) =>
            {
                Self::Bundle(format)
            }
            _ if starts(&[b"PK\x03\x04", b"PK\x05\x06"]) => Self::Bundle(Format::Npz),
            _ if starts(&[b"II+\0", b"MM\0+"]) => Self::Picture(ImageFormat::Tiff),
            _ if starts(&[b"YUV4MPEG2"]) => Self::Other,
            _ if is_heif(&head) => return Err(FileError::Heif),
            // A matrix's heading can begin with the two letters that mark these formats.
            Ok(ImageFormat::Bmp) if is_text => Self::Text,
            Ok(ImageFormat::Pnm) if !has_pnm_header(&head) => Self::Text,
            Ok(format) if format.reading_enabled() => Self::Picture(format),
            _ if is_text => Self::Text,
            // TGA alone has no signature.
            _ if matches!(ImageFormat::from_path(path), Ok(ImageFormat::Tga)) => {
                Self::Picture(ImageFormat::Tga)
            }
            _ => Self::Other,
        })
    }
}

pub(super) fn text(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

fn is_heif(head: &[u8]) -> bool {
    matches!(head.get(4..12), Some(b"ftypheic" | b"ftypheix" | b"ftypmif1" | b"ftypavif"))
}

fn has_pnm_header(head: &[u8]) -> bool {
    head.starts_with(b"P7\n") || matches!(head[2..].trim_ascii_start(), [b'#' | b'0'..=b'9', ..])
}
