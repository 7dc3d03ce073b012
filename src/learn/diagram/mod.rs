//! The pictures that steps draw. Each implements [`Diagram`], and is listed in [`KINDS`].

mod activation;
mod barriers;
mod channels;
mod checkerboard;
mod col2im;
mod cost;
mod facts;
mod field;
mod kind;
mod layer;
mod linear;
mod memory;
mod parts;
mod picture;
mod planes;
mod pooling;
mod product;
mod race;
mod requests;
mod separable;
mod sigma;
mod signal;
mod size;
mod spread;
mod staging;
mod survey;
mod unroll;
mod waves;
mod window;
mod winograd;
mod workgroups;

pub(super) use facts::tell_layer;
pub use kind::DiagramKind;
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
    signal::SIGNAL,
    sigma::SIGMA,
    signal::FLIPPED,
    pooling::MAX_POOL,
    pooling::AVERAGE_POOL,
    pooling::SHIFT,
    pooling::SHIFT_POOL,
    separable::SEPARABLE,
    waves::RESPONSE,
    waves::ALIAS,
    picture::THINNED,
    linear::BIG_MATRIX,
    linear::BIG_TRANSPOSE,
    col2im::COL2IM,
    linear::FILTER_GRADIENT,
    checkerboard::CHECKERBOARD,
    winograd::WINOGRAD_ROW,
    winograd::WINOGRAD,
    requests::COALESCING,
    requests::BANK_QUEUES,
    barriers::BARRIERS,
    layer::VOLUME,
    layer::FILTERS,
];

pub(super) fn by_name<'de, D: Deserializer<'de>>(from: D) -> Result<DiagramKind, D::Error> {
    let name = String::deserialize(from)?;
    KINDS.iter().copied().find(|kind| kind.name == name).ok_or_else(|| {
        let names: Vec<_> = KINDS.iter().map(|kind| kind.name).collect();
        D::Error::custom(format!("there is no diagram '{name}': use one of {}", names.join(", ")))
    })
}
