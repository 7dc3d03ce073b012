//! The pictures that steps draw. Each implements [`Diagram`], and is listed in [`KINDS`].

mod activation;
mod channels;
mod cost;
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

pub use kind::{Control, DiagramKind};
pub(super) use kind::{Diagram, Setup};
pub(super) use parts::tell_layer;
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

#[cfg(test)]
mod tests {
    use crate::learn::catalogue::LessonStep;

    #[test]
    fn a_misspelt_diagram_is_refused_with_its_line_and_the_choices() {
        let step = "title = 'A'\ndiagram = 'slid'\ncode = 'slide'\ntext = ''";
        let error = toml::from_str::<LessonStep>(step).unwrap_err().to_string();
        assert!(error.contains("line 2") && error.contains("products, slide, picture"), "{error}");
    }
}
