//! The pictures that steps draw. Each is a plain function of the numbers and the moment.

mod activation;
mod channels;
mod cost;
mod field;
mod memory;
mod parts;
mod picture;
mod product;
mod race;
mod size;
mod spread;
mod staging;
mod survey;
mod unroll;
mod window;
mod workgroups;

use serde::Deserialize;
pub(super) use survey::Survey;
pub(super) use workgroups::Writers;

use super::stage::Stage;
use super::worked::{Extra, Worked};
use crate::conv::{Activation, Sweep};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Diagram {
    /// One output, a product at a time.
    Products,
    Slide,
    /// The filter over the whole source.
    Picture,
    /// The output-size formula.
    Size,
    /// A transposed convolution.
    Spread,
    /// The receptive field of three layers, alike or with the dilation doubling.
    Field,
    DoublingField,
    Channels,
    Activation,
    /// The operations of dense, grouped, depthwise and 1×1 layers.
    Cost,
    Unroll,
    Copies,
    /// Filters into columns.
    Flatten,
    Product,
    Fold,
    /// The im2col matrix of the whole source.
    Whole,
    Memory,
    Workgroups,
    Implicit,
    Staging,
    Race,
}

impl Diagram {
    /// Whether it shows what only a kernel's description tells.
    pub fn needs_a_classic_kernel(self) -> bool {
        matches!(self, Self::Memory | Self::Workgroups)
    }

    /// Whether the place and size of the patch, the weights, or the number of maps make any
    /// difference to it.
    pub fn shows_the_patch(self) -> bool {
        !matches!(self, Self::Picture | Self::Whole | Self::Race)
    }

    pub fn shows_weights(self) -> bool {
        self.shows_maps()
            && !matches!(self, Self::Cost | Self::Memory | Self::Workgroups | Self::Race)
    }

    pub fn shows_maps(self) -> bool {
        !matches!(self, Self::Size | Self::Unroll | Self::Copies | Self::Whole)
    }

    /// For a stack, the dilation of the later layers over that of the first.
    pub fn dilations(self) -> Option<[usize; 2]> {
        match self {
            Self::Field => Some([1, 1]),
            Self::DoublingField => Some([2, 4]),
            _ => None,
        }
    }
}

/// A window over one plane cannot show a sum over several.
fn shown(worked: &Worked) -> Diagram {
    match worked.exercise.diagram {
        Diagram::Products | Diagram::Slide if worked.example.input.shape().c > 1 => {
            Diagram::Channels
        }
        diagram => diagram,
    }
}

pub(super) fn beats(worked: &Worked) -> usize {
    let example = &worked.example;
    let (input, out) = (example.input.shape(), example.out());
    match (&worked.extra, shown(worked)) {
        (Extra::Picture(_), _) => picture::BEATS,
        (Extra::Stack(layers), _) => layers.len(),
        (Extra::Survey(survey), _) => survey.beats(),
        (Extra::Memory(stored), _) => memory::beats(example, stored),
        (Extra::Writers(writers), _) => writers.tour.len(),
        (Extra::Race(race), _) => race::runners(race).count(),
        (_, Diagram::Products) => example.taps() + 1,
        (_, Diagram::Size) => out.h.max(out.w) + 1,
        (_, Diagram::Spread) => example.conv.channels_of(0).len() * input.area(),
        (_, Diagram::Cost) => cost::designs(example).len(),
        (_, Diagram::Unroll) => example.rows(),
        (_, Diagram::Copies) => input.count(),
        (_, Diagram::Flatten) => out.c * example.conv.weights().shape().c,
        (_, Diagram::Fold) => out.c * out.h,
        (_, Diagram::Implicit) => example.rows().min(2) * example.columns_of(0).len(),
        (_, Diagram::Staging) => example.columns().div_ceil(staging::TERMS),
        _ => out.count(),
    }
}

/// The listing that is true of the setting, for diagrams whose steps have simpler ones.
fn listing(worked: &Worked) -> Option<&'static str> {
    let (conv, kernel) = (&worked.example.conv, worked.exercise.setting.layer.kernel.to_string());
    let is_plain = [conv.geometry().y(), conv.geometry().x()]
        .iter()
        .all(|&sweep| sweep == Sweep::plain(sweep.size));
    let is_bare =
        conv.activation == Activation::None && conv.bias().values().iter().all(|&bias| bias == 0.0);
    Some(match (shown(worked), &*kernel) {
        (Diagram::Channels, _) if conv.groups() > 1 => "groups",
        (Diagram::Channels, _) if worked.exercise.diagram != Diagram::Channels => "channels",
        (Diagram::Picture, _) if !is_bare || !is_plain || conv.input().c > 1 => "activation",
        (Diagram::Products | Diagram::Slide, _) if !is_bare || !is_plain => "geometry",
        (Diagram::Memory, "packed-conv") => "texels",
        (Diagram::Memory, "im2col-rows") => "rows",
        (Diagram::Memory, "im2col-tiled") => "tiles",
        (Diagram::Memory, _) => "layout",
        (Diagram::Workgroups, "packed-conv") => "packed-conv",
        (Diagram::Workgroups, "depthwise") => "depthwise",
        (Diagram::Workgroups, "im2col-rows" | "im2col-tiled") => "product-pass",
        (Diagram::Workgroups, _) => "implicit-gemm",
        _ => return None,
    })
}

pub(super) fn draw(stage: &mut Stage, worked: &Worked) {
    let example = &worked.example;
    stage.listing = listing(worked);
    parts::tell_layer(stage, &example.conv);
    stage.fact("kernel", &worked.exercise.setting.layer.kernel);
    match (&worked.extra, shown(worked)) {
        (Extra::Picture(whole), _) => picture::draw(stage, whole),
        (Extra::Stack(layers), _) => field::draw(stage, example, layers),
        (Extra::Survey(survey), _) => survey.draw(stage),
        (Extra::Memory(stored), _) => memory::draw(stage, example, stored),
        (Extra::Writers(writers), _) => writers.draw(stage, example),
        (Extra::Race(race), _) => race::draw(stage, race),
        (_, Diagram::Products) => window::products(stage, example),
        (_, Diagram::Slide) => window::slide(stage, example),
        (_, Diagram::Size) => size::draw(stage, example),
        (_, Diagram::Spread) => spread::draw(stage, example),
        (_, Diagram::Activation) => activation::draw(stage, example),
        (_, Diagram::Cost) => cost::draw(stage, example),
        (_, Diagram::Unroll) => unroll::rows(stage, example),
        (_, Diagram::Copies) => unroll::copies(stage, example),
        (_, Diagram::Implicit) => unroll::implicit(stage, example),
        (_, Diagram::Flatten) => product::flatten(stage, example),
        (_, Diagram::Product) => product::multiply(stage, example),
        (_, Diagram::Fold) => product::fold(stage, example),
        (_, Diagram::Staging) => staging::draw(stage, example),
        _ => channels::draw(stage, example),
    }
}
