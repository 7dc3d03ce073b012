//! OpenEXR with any channels: grey, colour, depth, and the layers of a render.

use std::io::Cursor;

use exr::block::lines::LineRef;
use exr::block::reader::ChunksReader;
use exr::meta::attribute::SampleType;
use exr::meta::header::Header;
use exr::prelude::{Compression, Vec2, f16};

use crate::math::tensor::{Shape, Tensor};
use crate::source::limits::{allocate, check_pixels, count_values};
use crate::source::{FileError, Reading, natural_key};

/// Within a layer these come first, in this order. The file itself lists channels by alphabet.
const LEADING: [&str; 10] = ["r", "red", "g", "green", "b", "blue", "x", "y", "z", "w"];
const MAX_NAMES_IN_NOTE: usize = 16;

struct Channel {
    part: usize,
    /// Its place in the part's list.
    index: usize,
    /// `diffuse.R` is the channel `R` of the layer `diffuse`.
    name: String,
}

pub(super) fn decode(bytes: &[u8]) -> Result<Reading, FileError> {
    let reader = exr::block::read(Cursor::new(bytes), false)?;
    let parts = reader.headers().to_vec();
    let channels = channels(&parts);
    let Some(first) = channels.first() else {
        return Err(FileError::Undecodable("deep OpenEXR is not supported; flatten it".into()));
    };
    let window = parts[first.part].shared_attributes.display_window;
    let shape = Shape::new(1, channels.len(), window.size.height(), window.size.width());
    check_pixels(shape.h, shape.w)?;
    count_values(&[shape.c, shape.h, shape.w])?;
    let flat_parts = parts.iter().filter(|part| !part.deep);
    if flat_parts.map(least_bytes).sum::<Result<usize, _>>()? > bytes.len() {
        return Err(FileError::Truncated);
    }

    let mut planes: Vec<_> =
        parts.iter().map(|part| vec![None; part.channels.list.len()]).collect();
    for (plane, channel) in channels.iter().enumerate() {
        planes[channel.part][channel.index] = Some(plane);
    }
    let mut tensor = Tensor::new(shape, allocate(shape.count())?);
    let chunks = reader.filter_chunks(false, |_, _, block| {
        !parts[block.layer].deep && block.level == Vec2(0, 0)
    })?;
    for block in chunks.sequential_decompressor(false) {
        let block = block?;
        let part = &parts[block.index.layer];
        for line in block.lines(&part.channels) {
            let Some(plane) = planes[block.index.layer][line.location.channel] else { continue };
            // A part's pixels may cover less or more than the picture.
            let start = line.location.position.to_i32() + part.own_attributes.layer_position;
            let left = i64::from(start.x()) - i64::from(window.position.x());
            let y = i64::from(start.y()) - i64::from(window.position.y());
            if !(0..shape.h as i64).contains(&y) {
                continue;
            }
            let row = &mut tensor.plane_mut(0, plane)[y as usize * shape.w..][..shape.w];
            let values = values(line, part.channels.list[line.location.channel].sample_type)?;
            let visible = values.into_iter().skip((-left).max(0) as usize);
            row.iter_mut()
                .skip(left.max(0) as usize)
                .zip(visible)
                .for_each(|(to, from)| *to = from);
        }
    }
    Ok(Reading { frame: tensor.into(), note: note(&channels) })
}

/// Layer by layer, without alpha unless there is nothing else.
fn channels(parts: &[Header]) -> Vec<Channel> {
    let mut channels = Vec::new();
    for (part, header) in parts.iter().enumerate().filter(|(_, header)| !header.deep) {
        let part_name = header.own_attributes.layer_name.as_ref().filter(|_| parts.len() > 1);
        for (index, channel) in header.channels.list.iter().enumerate() {
            let name = match (channel.name.to_string(), part_name) {
                (name, Some(part_name)) if !name.contains('.') => format!("{part_name}.{name}"),
                (name, _) => name,
            };
            channels.push(Channel { part, index, name });
        }
    }
    if !channels.iter().all(Channel::is_alpha) {
        channels.retain(|channel| !channel.is_alpha());
    }
    channels.sort_by_cached_key(|channel| {
        let (layer, own) = channel.layer_and_own_name();
        let rank = LEADING.iter().position(|name| name.eq_ignore_ascii_case(own));
        (channel.part, natural_key(layer), rank.unwrap_or(LEADING.len()), natural_key(own))
    });
    channels
}

impl Channel {
    fn layer_and_own_name(&self) -> (&str, &str) {
        self.name.rsplit_once('.').unwrap_or(("", &self.name))
    }

    fn is_alpha(&self) -> bool {
        matches!(self.layer_and_own_name().1, "A" | "alpha")
    }
}

/// The least that a part can take in the file, by the best that its compression can do.
fn least_bytes(part: &Header) -> Result<usize, FileError> {
    let Vec2(width, height) = part.layer_size;
    check_pixels(height, width)?;
    count_values(&[part.channels.list.len(), height, width])?;
    let best_ratio = match part.compression {
        Compression::Uncompressed => 1,
        Compression::DWAA(_) | Compression::DWAB(_) => 2048 * 64,
        _ => 2048,
    };
    Ok(width * height * part.channels.bytes_per_pixel / best_ratio)
}

fn values(line: LineRef, sample_type: SampleType) -> exr::error::Result<Vec<f32>> {
    match sample_type {
        SampleType::F16 => line.read_samples::<f16>().map(|value| Ok(value?.to_f32())).collect(),
        SampleType::F32 => line.read_samples::<f32>().collect(),
        SampleType::U32 => line.read_samples::<u32>().map(|value| Ok(value? as f32)).collect(),
    }
}

fn note(channels: &[Channel]) -> Option<String> {
    let names: Vec<_> = channels.iter().map(|channel| channel.name.as_str()).collect();
    match names[..] {
        [_] | ["R", "G", "B"] => None,
        _ if names.len() <= MAX_NAMES_IN_NOTE => {
            Some(format!("its channels are {}", names.join(", ")))
        }
        _ => {
            let first = names[..MAX_NAMES_IN_NOTE].join(", ");
            Some(format!("its channels are {first} and {} more", names.len() - MAX_NAMES_IN_NOTE))
        }
    }
}
