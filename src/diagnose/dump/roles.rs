//! Tells from their shapes, and a little from their names, which file is which.

use std::path::{Path, PathBuf};

use crate::base::files;
use crate::math::tensor::Shape;
use crate::source::{self, Axes, SourceError, WeightsAxes};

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
    /// What it would be as an input, by its own shape alone.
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
        // With no NAME, a safetensors file is a model, or weights to choose among.
        let is_model = files::extension(path) == "safetensors";
        Self::is_raw(path) || source::is_named_as_array(path) && !is_model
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
        let dims = source::array_dims(path).ok().flatten();
        let shape = match &dims {
            Some(dims) => Axes::shape(Axes::likeliest(dims), dims).ok(),
            None => match source::read(path, None) {
                Ok(reading) => Some(reading.frame.shape()),
                Err(_) if is_dump && path.is_file() => None,
                Err(error) => return Err(error),
            },
        };
        let path = std::path::absolute(path).unwrap_or(path.to_owned());
        Ok(Self { path, dims, shape, round, part: None, chosen })
    }

    fn count(&self) -> Option<usize> {
        Some(self.dims.as_ref()?.iter().product())
    }

    /// What it may be as an input, the likeliest first.
    fn input_shapes(&self) -> Vec<Shape> {
        let dims = self.dims.as_deref().unwrap_or_default();
        let orders = Axes::possible(dims, true).into_iter();
        let shapes = orders.filter_map(|axes| Axes::shape(Some(axes), dims).ok());
        self.shape.into_iter().chain(shapes).collect()
    }

    /// How well it does as a bank of filters for one of `inputs`, and how many it then has.
    fn as_filters(&self, inputs: &[Shape]) -> Option<(i32, usize)> {
        use WeightsAxes::{Hwcm, Hwio, Ohwi, Oihw};
        let dims = self.dims.as_deref()?;
        let merit = |order: WeightsAxes, input: Shape| {
            let Shape { n, c, h, w } = order.shape(dims).ok()?;
            let groups = order.groups(dims).unwrap_or(input.c / c);
            let fits = groups * c == input.c && n.is_multiple_of(groups);
            let is_small = h.max(w) <= 11 && (h * w < input.area() || h * w == 1);
            let merit = (if fits { 4 } else { -2 })
                + if is_small { 4 } else { -8 }
                + if n > 1 { 1 } else { -3 }
                + if order == Oihw { 0 } else { -2 }
                + if input == inputs[0] { 0 } else { -1 };
            (fits || order == Oihw).then_some((merit, n))
        };
        let orders = [Hwcm, Ohwi, Hwio, Oihw].into_iter();
        let readings =
            orders.flat_map(|order| inputs.iter().filter_map(move |&it| merit(order, it)));
        readings.max_by_key(|&(merit, _)| merit)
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
        let stem = self.path.file_stem().unwrap_or_default().to_string_lossy();
        let name = source::split_name(&self.path).1.unwrap_or(&stem).to_lowercase();
        name.split(|c: char| !c.is_alphabetic()).any(|word| words.contains(&word))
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
    // For each offer as the input, and then for none, how each offer does as filters.
    let inputs = offers.iter().map(Offer::input_shapes).chain([Vec::new()]);
    let inputs = inputs.map(|shapes| if shapes.is_empty() { vec![input] } else { shapes });
    let as_filters: Vec<Vec<_>> = inputs
        .map(|shapes| offers.iter().map(|offer| offer.as_filters(&shapes)).collect())
        .collect();
    let scored = casts.filter_map(|cast| {
        let on_input = &as_filters[cast[Part::Input as usize].unwrap_or(offers.len())];
        let filters = cast[Part::Weights as usize].and_then(|weights| on_input[weights]);
        Some((merit(offers, cast, filters, input, maps)?, cast))
    });
    let best = scored.max_by_key(|&(merit, _)| merit).map(|(_, cast)| cast).unwrap_or_default();
    for (i, offer) in offers.iter_mut().enumerate() {
        offer.part = best.iter().position(|&holder| holder == Some(i)).map(|part| parts[part]);
    }
}

/// `None` for a cast that cannot be. `filters` is [`Offer::as_filters`] of its weights.
fn merit(
    offers: &[Offer],
    cast: [Option<usize>; 5],
    filters: Option<(i32, usize)>,
    input: Shape,
    maps: usize,
) -> Option<i32> {
    let holder = |part: Part| cast[part as usize].map(|i| &offers[i]);
    let input = holder(Part::Input).and_then(|offer| offer.shape).unwrap_or(input);
    let maps = match (filters, holder(Part::Weights)) {
        (Some((_, maps)), _) => maps,
        (None, Some(_)) => input.c,
        (None, None) => maps,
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
        (Part::Weights, Some([_, _, _] | [_, _, _, _])) => filters.map(|(merit, _)| merit),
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
