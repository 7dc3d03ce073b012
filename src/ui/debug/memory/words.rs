//! Buffers and their elements in plain words.

use egui::{Label, RichText, Ui};

use crate::compute::kernel::Role;
use crate::debug::memory::Subject;
use crate::draw::display::number;
use crate::math::tensor::Index;

/// For one of each of n, c, y and x.
fn nouns(subject: &Subject) -> [&'static str; 4] {
    match subject.role() {
        _ if subject.is_per_filter() => ["filter", "channel", "row", "column"],
        Some(Role::Input | Role::FurtherInput(_) | Role::Patches) => {
            ["image", "channel", "row", "column"]
        }
        _ => ["image", "map", "row", "column"],
    }
}

pub(super) fn count(subject: &Subject) -> String {
    format!("{} numbers", number::count(subject.memory.shape().count()))
}

/// Says in which order the numbers lie.
pub(super) fn introduce(ui: &mut Ui, subject: &Subject) {
    let text = match subject.memory.order_in_words(nouns(subject)) {
        order if order.is_empty() => "This buffer holds one number.".into(),
        order => format!("Memory runs through {order}."),
    };
    ui.add(Label::new(RichText::new(text).size(13.5)).truncate());
}

/// Such as "map 2", "row 41" and "column 17". An axis of length 1 needs no mention.
pub(super) fn parts(subject: &Subject, local: Index) -> Vec<String> {
    let Some(at) = subject.global(local) else { return vec!["padding".into()] };
    let ([n, c, y, x], shape, taps) = (nouns(subject), subject.memory.shape(), subject.taps());
    let axes = [
        (n, at.n, shape.n > 1 || at.n > 0),
        (c, at.c / taps, shape.c > taps || !subject.is_per_filter()),
        ("tap", at.c % taps, taps > 1),
        (y, at.y, shape.h > 1 || at.y > 0),
        (x, at.x, shape.w > 1),
    ];
    let named = axes.into_iter().filter(|&(.., is_named)| is_named);
    named.map(|(noun, number, _)| format!("{noun} {number}")).collect()
}
