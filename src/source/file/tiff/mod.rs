//! TIFF as microscopes, scanners and satellites write it, which is more than `image` reads.

mod colour;
mod container;
mod samples;
mod stack;

use container::{Container, TiffPage};
use stack::Stack;
use tiff::tags::{PhotometricInterpretation as Photometric, SampleFormat, Tag};

use crate::math::tensor::{Shape, Tensor};
use crate::source::limits::{allocate, check_pixels, count_values};
use crate::source::{FileError, Reading};

pub(super) fn decode(bytes: Vec<u8>) -> Result<Reading, FileError> {
    let mut file = Container::new(bytes)?;
    let pages = file.pages()?;
    let mut first = file.decoder(pages[0])?;
    let description = first.get_tag_ascii_string(Tag::ImageDescription).unwrap_or_default();
    let stack = Stack::described(&description, pages.len());

    let (width, height) = first.dimensions()?;
    check_pixels(height as usize, width as usize)?;
    count_values(&[stack.channels, height as usize, width as usize])?;
    let tensor = match stack.channels {
        1 => read_page(&mut file, stack.page(0, &pages)?, Palette::Apply)?,
        _ => read_channels(&mut file, &stack, &pages)?,
    };
    Ok(Reading { frame: tensor.into(), note: stack.note })
}

/// Whether its samples are floats or signed integers.
pub(super) fn is_signed(bytes: Vec<u8>) -> Result<bool, FileError> {
    let mut file = Container::new(bytes)?;
    let first = file.pages()?[0];
    let formats = file.decoder(first)?.find_tag_unsigned_vec::<u16>(Tag::SampleFormat)?;
    Ok(formats.into_iter().flatten().any(|format| format != SampleFormat::Uint.to_u16()))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Palette {
    Apply,
    /// A channel of a stack has a palette only to tint it on screen.
    Ignore,
}

fn read_channels(
    file: &mut Container,
    stack: &Stack,
    pages: &[TiffPage],
) -> Result<Tensor, FileError> {
    let pages = match pages {
        &[only] => file.frames_from(only, stack.page_number(stack.channels - 1) + 1)?,
        _ => pages.to_vec(),
    };
    let pages = (0..stack.channels).map(|channel| stack.page(channel, &pages));
    let pages = pages.collect::<Result<Vec<_>, _>>()?;

    let first = read_page(file, pages[0], Palette::Ignore)?;
    let each = first.shape();
    let mut values = allocate(count_values(&[pages.len(), each.count()])?)?;
    values[..each.count()].copy_from_slice(&first.into_values());
    for (&page, values) in pages.iter().zip(values.chunks_mut(each.count())).skip(1) {
        let channel = read_page(file, page, Palette::Ignore)?;
        if channel.shape() != each {
            return Err(FileError::Undecodable("its channels differ in size".into()));
        }
        values.copy_from_slice(channel.values());
    }
    Ok(Tensor::new(Shape { c: pages.len() * each.c, ..each }, values))
}

fn read_page(file: &mut Container, page: TiffPage, palette: Palette) -> Result<Tensor, FileError> {
    let (mut tiff, photometric) = file.plain_decoder(page)?;
    let stored = samples::read(&mut tiff, photometric)?;
    match photometric {
        Photometric::RGBPalette if palette == Palette::Ignore => Ok(stored),
        _ => colour::convert(stored, photometric, &mut tiff),
    }
}
