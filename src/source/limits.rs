//! The most that a file may hold. Each is checked before anything of that size is allocated.

use std::path::Path;

use super::FileError;
use crate::math::budget;

/// Pixels in a picture or a video frame: 16384 × 16384.
pub const MAX_PIXELS: usize = 1 << 28;
/// The height or width that a source may be scaled to.
pub const MAX_RESIZED_SIDE: usize = 1 << 16;
/// Values in a tensor: 4 GiB of f32.
pub const MAX_VALUES: usize = 1 << 30;
/// Bytes in a typed matrix.
pub const MAX_TEXT_BYTES: usize = 1 << 28;

pub(super) fn check_pixels(height: usize, width: usize) -> Result<(), FileError> {
    match height.saturating_mul(width) {
        0 => Err(FileError::NoValues),
        1..=MAX_PIXELS => Ok(()),
        _ => Err(FileError::TooManyPixels { height, width }),
    }
}

pub(super) fn count_values(dims: &[usize]) -> Result<usize, FileError> {
    match dims.iter().copied().fold(1, usize::saturating_mul) {
        0 => Err(FileError::NoValues),
        count @ 1..=MAX_VALUES => Ok(count),
        _ => Err(FileError::TooManyValues),
    }
}

/// All of a picture's or a dump's file.
pub fn read_whole(path: &Path) -> Result<Vec<u8>, FileError> {
    let bytes = usize::try_from(path.metadata()?.len()).unwrap_or(usize::MAX);
    if fits(bytes) { Ok(std::fs::read(path)?) } else { Err(FileError::OutOfMemory { bytes }) }
}

/// A system may promise more than it has, and end the program when that is written.
fn fits(bytes: usize) -> bool {
    bytes <= budget::machine_memory() / 4 * 3
}

/// Zeros that take no memory until written. Running out is an error, not an abort.
pub(super) fn allocate<T: bytemuck::Zeroable>(count: usize) -> Result<Vec<T>, FileError> {
    let bytes = count.saturating_mul(size_of::<T>());
    let zeros = fits(bytes).then(|| bytemuck::try_zeroed_vec(count).ok()).flatten();
    zeros.ok_or(FileError::OutOfMemory { bytes })
}
