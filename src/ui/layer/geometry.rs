//! Size, stride, dilation and padding, linked or per axis, and the size that they give.

use std::ops::RangeInclusive;

use egui::{RichText, Ui};
use strum::VariantArray;

use crate::draw::display::theme;
use crate::math::conv::{AxisWindow, Direction, PadMode, Padding};
use crate::math::tensor::Shape;
use crate::model::scene::Layer;
use crate::ui::{icon, widgets};

pub(crate) fn controls(ui: &mut Ui, layer: &mut Layer, input: Option<Shape>) {
    size(ui, &mut layer.size);
    stride(ui, layer);
    dilation_and_padding(ui, layer, input);
}

/// Of both axes, or of the only one.
pub(crate) fn size(ui: &mut Ui, size: &mut [usize]) {
    let tooltip = "The filter's height and width, in taps";
    linked(ui, "Size", tooltip, size, &["y", "x"], [1..=15, 1..=128]);
}

pub(crate) fn stride(ui: &mut Ui, layer: &mut Layer) {
    let tooltip = "How many pixels the filter moves between outputs";
    linked(ui, "Stride", tooltip, &mut layer.stride, &["y", "x"], [1..=8, 1..=256]);
}

pub(crate) fn dilation(ui: &mut Ui, layer: &mut Layer) {
    if layer.kind.has_dilation() {
        let tooltip = "How many pixels apart the filter's taps are";
        linked(ui, "Dilation", tooltip, &mut layer.dilation, &["y", "x"], [1..=16, 1..=256]);
    }
}

pub(crate) fn dilation_and_padding(ui: &mut Ui, layer: &mut Layer, input: Option<Shape>) {
    dilation(ui, layer);
    padding(ui, layer, input, layer.kind.has_pad_mode());
}

pub(crate) fn padding(ui: &mut Ui, layer: &mut Layer, input: Option<Shape>, has_mode: bool) {
    let geometry = input.and_then(|input| layer.geometry(input).ok());
    let mut sides = match (layer.pad, geometry) {
        (Padding::Sides(sides), _) => sides,
        (Padding::Same, Some(geometry)) => {
            [geometry.y().pad[0], geometry.x().pad[0], geometry.y().pad[1], geometry.x().pad[1]]
        }
        (Padding::Same, None) => [0; 4],
    };
    let tooltip = "Pixels added around the input";
    if layer.pad == Padding::Same && sides != [sides[0]; 4] && !is_split(ui, "Padding") {
        // One line, so that rows do not come and go while the size is dragged.
        let [top, left, bottom, right] = sides;
        widgets::row(ui, "Padding", tooltip, |ui| {
            let text = format!("↑ {top}   ← {left}   ↓ {bottom}   → {right}");
            let words = format!("top {top}, left {left}, bottom {bottom}, right {right}");
            let label = egui::Label::new(RichText::new(text).weak()).truncate();
            ui.add(label).accessible_name(&words).on_hover_text(words)
        });
    } else if linked(
        ui,
        "Padding",
        tooltip,
        &mut sides,
        &["top", "left", "bottom", "right"],
        [0..=16, 0..=1024],
    ) {
        layer.pad = Padding::Sides(sides);
    }
    widgets::row(ui, "", "", |ui| {
        let mut is_same = layer.pad == Padding::Same;
        let tooltip = "Pad so that only the stride changes the size. An odd pixel goes to the bottom and right.";
        if ui.checkbox(&mut is_same, "Same").on_hover_text(tooltip).changed() {
            layer.pad = if is_same { Padding::Same } else { Padding::Sides(sides) };
        }
        if has_mode {
            widgets::choice(ui, "Padding mode", &mut layer.pad_mode, PadMode::VARIANTS)
                .on_hover_text("What the padding holds");
        }
    });
}

fn is_split(ui: &Ui, name: &str) -> bool {
    ui.data(|data| data.get_temp(egui::Id::unique(("split", name)))).unwrap_or(false)
}

/// One slider for all of `values` or, once unlinked or unequal, one for each.
pub(crate) fn linked(
    ui: &mut Ui,
    name: &str,
    tooltip: &str,
    values: &mut [usize],
    parts: &[&str],
    ranges: [RangeInclusive<usize>; 2],
) -> bool {
    let split = is_split(ui, name) || values.iter().any(|&value| value != values[0]);

    let (mut changed, mut toggled) = (false, false);
    for (i, part) in parts.iter().enumerate().take(if split { parts.len() } else { 1 }) {
        let label = match name {
            _ if !split => name.to_owned(),
            "Padding" => format!("Pad {part}"),
            _ => format!("{name} {part}"),
        };
        let link = |ui: &mut Ui| {
            if i == 0 {
                let (symbol, verb) =
                    if split { (icon::UNLINKED, "Link") } else { (icon::LINKED, "Unlink") };
                ui.visuals_mut().widgets.inactive.fg_stroke.color = ui.visuals().weak_text_color();
                let name = format!("{verb} {}", name.to_lowercase());
                toggled = widgets::icon_button(ui, symbol, &name).clicked();
            }
        };
        changed |= widgets::row_with(ui, &label, tooltip, link, |ui| {
            widgets::slider(ui, &label, &mut values[i], ranges.clone())
        });
    }
    // Equal values are no reason to relink while one of them is being dragged past the other.
    let stays_split = if toggled { !split } else { is_split(ui, name) || (split && changed) };
    ui.data_mut(|data| data.insert_temp(egui::Id::unique(("split", name)), stays_split));
    if (changed && !split) || (toggled && split) {
        changed |= values.iter().any(|&value| value != values[0]);
        values.fill(values[0]);
    }
    changed
}

/// The output-size formula with the numbers filled in: one line, or one for each axis if they differ.
pub(crate) fn formula(ui: &mut Ui, layer: &Layer, input: Shape) {
    let Ok(geometry) = layer.geometry(input) else { return };
    let output = geometry.output(1);
    let line = |AxisWindow { size, stride, dilation, pad }: AxisWindow, len: usize, out: usize| {
        let (pad, span) = (pad[0] + pad[1], format!("{dilation}·({size} − 1)"));
        match geometry.direction() {
            Direction::Forward => format!("⌊({len} + {pad} − {span} − 1) / {stride}⌋ + 1 = {out}"),
            Direction::Transposed => {
                let rest = out + pad - (len - 1) * stride - dilation * (size - 1);
                format!("({len} − 1)·{stride} − {pad} + {span} + {rest} = {out}")
            }
        }
    };
    let tooltip = match geometry.direction() {
        Direction::Forward => "⌊(input + padding − dilation·(size − 1) − 1) / stride⌋ + 1",
        Direction::Transposed => {
            "(input − 1)·stride − padding + dilation·(size − 1) + 1 + output padding"
        }
    };
    let [rows, columns] =
        [line(geometry.y(), input.h, output.h), line(geometry.x(), input.w, output.w)];
    let text = if rows == columns { rows } else { format!("H  {rows}\nW  {columns}") };
    plate(ui, &text).on_hover_text(format!("The output's size:\n{tooltip}"));
}

/// A formula on a plate as wide as the panel. Its type shrinks so that it never wraps.
pub(super) fn plate(ui: &mut Ui, text: &str) -> egui::Response {
    let galley =
        ui.painter().layout_no_wrap(text.into(), theme::regular(11.5), egui::Color32::WHITE);
    let size = (11.5 * (ui.available_width() - 16.0) / galley.size().x).clamp(8.0, 11.5);
    let frame = egui::Frame::new().fill(theme::colours(ui.ctx()).canvas).corner_radius(5);
    let label = |ui: &mut Ui| ui.label(RichText::new(text).size(size).weak());
    frame.inner_margin(5).show(ui, |ui| ui.vertical_centered(label).inner).inner
}
