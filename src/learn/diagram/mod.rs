//! The pictures that steps draw. Each implements [`Diagram`], and is listed in [`KINDS`].

mod activation;
mod channels;
mod cost;
mod facts;
mod field;
mod kind;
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

pub(super) use facts::tell_layer;
pub use kind::{Control, DiagramKind};
pub(super) use kind::{Diagram, Setup};
use serde::de::{Deserialize, Deserializer, Error};

const KINDS: &[DiagramKind] = &[
    window::PRODUCTS,
    window::SLIDE,
    picture::PICTURE,
    size::SIZE,
    spread::SPREAD,
    field::FIELD,
    field::DOUBLING_FIELD,
    channels::CHANNELS,
    activation::ACTIVATION,
    cost::COST,
    unroll::UNROLL,
    unroll::COPIES,
    product::FLATTEN,
    product::PRODUCT,
    product::FOLD,
    survey::WHOLE,
    memory::MEMORY,
    workgroups::WORKGROUPS,
    unroll::IMPLICIT,
    staging::STAGING,
    race::RACE,
];

pub(super) fn by_name<'de, D: Deserializer<'de>>(from: D) -> Result<DiagramKind, D::Error> {
    let name = String::deserialize(from)?;
    KINDS.iter().copied().find(|kind| kind.name == name).ok_or_else(|| {
        let names: Vec<_> = KINDS.iter().map(|kind| kind.name).collect();
        D::Error::custom(format!("there is no diagram '{name}': use one of {}", names.join(", ")))
    })
}
