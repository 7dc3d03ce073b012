//! What no file says of a dump's numbers: their type and offset, and the zero points of integers.

use egui::{Button, Ui};

use crate::math::tensor::Number::{self, *};
use crate::model::scene::debugging::{Against, Case, ZeroPoints};
use crate::ui::debug::fields;
use crate::ui::{icon, widgets};

const TYPES: [Number; 12] = [F32, F16, Bf16, F64, I8, I16, I32, I64, U8, U16, U32, U64];
const FIELD: f32 = 150.0;

pub(super) fn button(ui: &mut Ui, case: &mut Case) {
    let is_set = case.element.is_some() || case.offset.is_some() || !case.integers.is_empty();
    let button = Button::new("Numbers").right_text(icon::DOWN).selected(is_set);
    widgets::popover(&ui.add(button).accessible_name("Numbers"), 236.0, |ui| {
        widgets::heading(ui, "A headerless dump");
        widgets::row(ui, "Type", "Found by the best fit, unless you choose one", |ui| {
            types(ui, &mut case.element)
        });
        let tooltip = "The byte at which the numbers start, such as 64 or 0x40";
        typed(ui, ["Offset", "The best fit", tooltip], &mut case.offset, offset);
        if case.against == Against::Reference {
            widgets::rule(ui);
            zero_points(ui, &mut case.integers);
        }
    });
}

/// A second click takes the choice back.
fn types(ui: &mut Ui, chosen: &mut Option<Number>) {
    ui.columns(4, |columns| {
        for (i, number) in TYPES.into_iter().enumerate() {
            let ui = &mut columns[i % 4];
            ui.spacing_mut().button_padding.x = 2.0;
            let is_chosen = *chosen == Some(number);
            if ui.add(Button::new(number.to_string()).selected(is_chosen)).clicked() {
                *chosen = (!is_chosen).then_some(number);
            }
        }
    });
}

fn zero_points(ui: &mut Ui, zeros: &mut ZeroPoints) {
    let whole = |text: &str| text.parse().map_err(|_| "a zero point is a whole number of 16 bits");
    let real = |text: &str| widgets::read_number(text).map(|it| it as f32).ok_or("type a number");
    widgets::heading(ui, "A layer of integers");
    let tooltip = "What is subtracted from the input, and what its padding holds";
    typed(ui, ["Input zero", "None", tooltip], &mut zeros.input, whole);
    let tooltip = "What is subtracted from the weights";
    typed(ui, ["Weight zero", "None", tooltip], &mut zeros.weights, whole);
    let tooltip = "For a dump of 8 bits: input scale × weights scale / output scale";
    typed(ui, ["Multiplier", "None", tooltip], &mut zeros.multiplier, real);
    let tooltip = "What is added after the multiplier";
    typed(ui, ["Output zero", "None", tooltip], &mut zeros.output, whole);
}

fn offset(text: &str) -> Result<usize, &'static str> {
    match text.parse() {
        Ok(crate::math::layout::Sought::Byte(byte)) => Ok(byte),
        _ => Err("type a number of bytes, such as 64 or 0x40"),
    }
}

fn typed<T: std::fmt::Display + PartialEq>(
    ui: &mut Ui,
    [name, hint, tooltip]: [&str; 3],
    value: &mut Option<T>,
    parse: impl Fn(&str) -> Result<T, &'static str>,
) {
    let field = |ui: &mut Ui| {
        fields::optional(ui, (name, hint, tooltip), FIELD, value, |text| parse(text.trim()))
    };
    if let Some(problem) = widgets::row(ui, name, tooltip, field) {
        ui.colored_label(ui.visuals().warn_fg_color, problem);
    }
}
