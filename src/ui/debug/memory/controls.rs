//! The memory view's toolbar and legend.

use egui::{Color32, DragValue, Sense, Ui, vec2};
use strum::VariantArray;

use super::lens::natural_row;
use super::tint::{category, hatch};
use crate::compute::engine::Memory;
use crate::debug::memory::Subject;
use crate::draw::display::{ColourBar, Palette, paint_colour_bar, theme};
use crate::math::layout::Slot;
use crate::model::scene::debugging::{MemorySettings, Tint};
use crate::ui::debug::fields;
use crate::ui::{ViewContext, widgets};

/// Gives what is wrong with the typed layout.
pub(super) fn toolbar(
    ui: &mut Ui,
    settings: &mut MemorySettings,
    (own, subject): (&Subject, &Subject),
    has_writer: bool,
) -> Option<String> {
    ui.weak("Read as");
    let problem =
        fields::layout(ui, "Read as", &own.memory.layout().to_string(), &mut settings.read_as);

    ui.weak("Colour by");
    fields::narrow(ui, 100.0, |ui| {
        widgets::dropdown(ui, "Colour by", settings.tint, |ui| {
            for &tint in Tint::VARIANTS {
                let is_possible = has_writer || !tint.is_by_writer();
                let entry = egui::Button::selectable(settings.tint == tint, tint.to_string());
                let entry = ui.add_enabled(is_possible, entry);
                if entry.on_disabled_hover_text("No known invocation writes this buffer").clicked()
                {
                    settings.tint = tint;
                }
            }
        })
    });

    ui.weak("Row");
    let natural = natural_row(subject);
    let mut row = settings.row.unwrap_or(natural);
    let is_edited = widgets::field(&mut row, 1..=subject.flat.size(), |field| {
        let tooltip = "Scalars in each row on screen. Drag it to find an unknown stride.";
        ui.add(field.speed(0.2)).accessible_name("Row length").on_hover_text(tooltip)
    });
    if is_edited {
        settings.row = Some(row).filter(|&row| row != natural);
    }
    problem
}

pub(super) fn band(ui: &mut Ui, band: &mut usize, memory: &Memory) {
    let count = memory.bands.len();
    let field = DragValue::new(band).range(0..=count - 1).speed(0.05);
    let field = field.custom_formatter(|band, _| format!("{}", band + 1.0));
    let field = field.custom_parser(|text| text.trim().parse::<f64>().ok().map(|band| band - 1.0));
    ui.weak("Band");
    ui.add(field.suffix(format!(" of {count}"))).accessible_name("Band").on_hover_text(
        "This layer is too large for one dispatch on this GPU, so the kernel runs on some rows at a \
         time, each band with buffers of its own.",
    );
    let part = &memory.bands[*band].band;
    let image = match part.images.len() {
        _ if memory.shape.n == 1 => String::new(),
        1 => format!("image {}, ", part.images.start),
        _ => format!("images {}–{}, ", part.images.start, part.images.end - 1),
    };
    widgets::note(ui, format!("{image}output rows {}–{}", part.rows.start, part.rows.end - 1));
}

pub(super) fn legend(ui: &mut Ui, cx: &ViewContext, subject: &Subject, bar: ColourBar, tint: Tint) {
    let colours = theme::colours(ui.ctx());
    let swatch = |ui: &mut Ui, fill: Color32, name: &str| {
        let (rect, _) = ui.allocate_exact_size(vec2(10.0, 10.0), Sense::hover());
        ui.painter().rect(rect, 1, fill, (1.0, colours.weak), egui::StrokeKind::Inside);
        widgets::note(ui, name);
        ui.add_space(4.0);
        rect
    };
    ui.spacing_mut().item_spacing.x = 4.0;
    for (slot, name) in [(Slot::Spare(Default::default()), "spare"), (Slot::Gap, "gap")] {
        let rect = swatch(ui, colours.canvas, name);
        hatch(ui.painter(), rect, slot);
    }
    let shape = subject.memory.shape();
    let (name, count) = match tint {
        Tint::Value => {
            let palette = Palette::new(&cx.view, ui.ctx());
            return paint_colour_bar(
                ui.painter(),
                ui.available_rect_before_wrap(),
                &palette,
                &[bar],
                true,
            );
        }
        Tint::Channel if subject.is_per_filter() => ("o", shape.n),
        Tint::Channel => ("c", shape.c / subject.memory.taps()),
        Tint::Lane => ("lane", 4),
        Tint::Row => (if subject.is_per_filter() { "ky" } else { "y" }, shape.h),
        Tint::Invocation => ("Each invocation's writes share a colour. Zoom in to see them.", 0),
        Tint::Workgroup => ("Each workgroup's writes share a colour.", 0),
    };
    ui.add_space(12.0);
    widgets::note(ui, name);
    for number in 0..count.min(9) {
        swatch(ui, category(number), &number.to_string());
    }
    if count > 9 {
        widgets::note(ui, "and round again");
    }
}
