//! Tells from their shapes, and a little from their names, which file is which.

use std::path::{Path, PathBuf};

use crate::files;
use crate::source::{self, SourceError};
use crate::tensor::Shape;

/// Every way to cast the files is tried, so only this many of the newest are.
pub const MOST_OFFERS: usize = 6;
const RAW: [&str; 7] = ["bin", "raw", "dat", "dump", "f32", "f16", "bf16"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::VariantArray)]
pub enum Part {
    Dump,
    #[strum(to_string = "Other dump")]
    Other,
    Input,
    Weights,
    Bias,
}

/// A file that the user has handed over.
#[derive(Clone, Debug, PartialEq)]
pub struct Offer {
    pub path: PathBuf,
    /// The axes of an array.
    pub dims: Option<Vec<usize>>,
    /// What it would be as an input.
    pub shape: Option<Shape>,
    /// Files that came together share it, and later ones have a larger one.
    pub round: usize,
    pub part: Option<Part>,
    /// The user has said what it is.
    pub chosen: Option<Part>,
}

impl Offer {
    /// Whether its name says that it holds nothing but numbers.
    fn is_raw(path: &Path) -> bool {
        RAW.contains(&&*files::extension(path))
    }

    fn is_tensor(path: &Path) -> bool {
        Self::is_raw(path) || ["npy", "npz"].contains(&&*files::extension(path))
    }

    /// Whether files that come together are meant for a diagnosis. An array is an input like any
    /// other, unless the user `is_debugging`.
    pub fn make_a_case(paths: &[PathBuf], is_debugging: bool) -> bool {
        paths.iter().any(|path| Self::is_raw(path) || (is_debugging && Self::is_tensor(path)))
    }

    /// Whether it could have a part, if it came with tensors.
    pub fn could_be(path: &Path) -> bool {
        Self::is_tensor(path)
            || image::ImageFormat::from_path(path).is_ok()
            || ["csv", "tsv", "txt"].contains(&&*files::extension(path))
    }

    pub fn read(path: &Path, round: usize, chosen: Option<Part>) -> Result<Self, SourceError> {
        let is_dump = matches!(chosen, Some(Part::Dump | Part::Other)) || Self::is_raw(path);
        let dims = source::read_array(path).ok().map(|array| array.dims);
        let shape = match source::read(path, None) {
            Ok(reading) => Some(reading.frame.shape()),
            Err(_) if dims.is_some() || (is_dump && path.is_file()) => None,
            Err(error) => return Err(error),
        };
        let path = std::path::absolute(path).unwrap_or(path.to_owned());
        Ok(Self { path, dims, shape, round, part: None, chosen })
    }

    fn count(&self) -> Option<usize> {
        Some(self.dims.as_ref()?.iter().product())
    }

    fn is_picture(&self) -> bool {
        self.dims.is_none() && self.shape.is_some() && !Self::is_raw(&self.path)
    }

    fn is_named(&self, part: Part) -> bool {
        let words: &[&str] = match part {
            Part::Dump => &["dump", "out", "output", "got", "result", "y"],
            Part::Other => &["other", "expected", "ref", "reference", "golden"],
            Part::Input => &["in", "input", "x", "src", "image"],
            Part::Weights => &["w", "weight", "weights", "filter", "filters", "kernel"],
            Part::Bias => &["b", "bias", "biases"],
        };
        let stem = self.path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
        stem.split(|c: char| !c.is_alphabetic()).any(|word| words.contains(&word))
    }
}

/// Gives each offer its part, if it has one. The layer has `maps` and reads `input`, unless the
/// offers say otherwise.
pub fn cast(offers: &mut [Offer], input: Shape, maps: usize) {
    let parts = <Part as strum::VariantArray>::VARIANTS;
    let choices = offers.len() + 1;
    // The number of the offer that has each part.
    let holders = |code: usize| -> [Option<usize>; 5] {
        std::array::from_fn(|part| (code / choices.pow(part as u32) % choices).checked_sub(1))
    };
    let casts = (0..choices.pow(5)).map(holders).filter(|cast| {
        (0..5).all(|part| cast[part].is_none() || !cast[..part].contains(&cast[part]))
    });
    let scored = casts.filter_map(|cast| Some((merit(offers, cast, input, maps)?, cast)));
    let best = scored.max_by_key(|&(merit, _)| merit).map(|(_, cast)| cast).unwrap_or_default();
    for (i, offer) in offers.iter_mut().enumerate() {
        offer.part = best.iter().position(|&holder| holder == Some(i)).map(|part| parts[part]);
    }
}

/// `None` for a cast that cannot be.
fn merit(offers: &[Offer], cast: [Option<usize>; 5], input: Shape, maps: usize) -> Option<i32> {
    let holder = |part: Part| cast[part as usize].map(|i| &offers[i]);
    let input = holder(Part::Input).and_then(|offer| offer.shape).unwrap_or(input);
    let maps = match holder(Part::Weights).and_then(|offer| offer.dims.as_deref()) {
        Some(&[maps, _, _, _]) => maps,
        Some(_) => input.c,
        None => maps,
    };
    let as_dump = |offer: &Offer| match offer.dims.as_deref() {
        _ if offer.is_picture() => None,
        None | Some([_]) => Some(6),
        Some(dims) => {
            let divides = |maps| offer.count().is_some_and(|count| count.is_multiple_of(maps));
            let has_maps = divides(maps) || divides(maps.next_multiple_of(4));
            Some(1 + 2 * i32::from(has_maps) + 2 * i32::from(dims.contains(&maps)))
        }
    };
    let fit = |part, offer: &Offer| match (part, offer.dims.as_deref()) {
        (Part::Dump, _) => as_dump(offer),
        (Part::Other, _) => {
            let dump = holder(Part::Dump).filter(|dump| dump.round == offer.round)?;
            let lacks_input = holder(Part::Weights).is_some() && holder(Part::Input).is_none();
            let is_alike = dump.count().zip(offer.count()).is_none_or(|(a, b)| a == b);
            as_dump(offer).map(|_| if is_alike && !lacks_input { 6 } else { -8 })
        }
        (Part::Input, None) => offer.is_picture().then_some(6),
        (Part::Input, Some(dims)) => offer.shape.filter(|_| dims.len() > 1).map(|_| 0),
        (Part::Weights, Some(&[o, c, h, w])) => {
            let fits = input.c.is_multiple_of(c) && o.is_multiple_of(input.c / c);
            let is_small = h.max(w) <= 11 && (h * w < input.area() || h * w == 1);
            Some(
                if fits { 4 } else { -2 }
                    + if is_small { 4 } else { -8 }
                    + if o > 1 { 1 } else { -3 },
            )
        }
        (Part::Weights, Some(&[..=16, ..=16])) => Some(2),
        (Part::Bias, Some(dims)) => {
            (offer.count() == Some(maps) && (dims.contains(&maps) || maps == 1)).then_some(8)
        }
        (Part::Weights | Part::Bias, _) => None,
    };

    let newest = offers.iter().map(|offer| offer.round).max();
    let mut merit = i32::from(cast[Part::Dump as usize] < cast[Part::Input as usize]);
    for &part in <Part as strum::VariantArray>::VARIANTS {
        let Some(offer) = holder(part) else { continue };
        merit += match offer.chosen {
            None => fit(part, offer)? + 7 * i32::from(offer.is_named(part)),
            Some(chosen) => (chosen == part).then_some(12)?,
        };
        merit += if Some(offer.round) == newest { 40 } else { 12 };
    }
    Some(merit)
}
