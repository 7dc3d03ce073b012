use egui::{Key, KeyboardShortcut, Modifiers, RichText};
use strum::VariantArray;

use super::Action;
use crate::display::theme;
use crate::ui::learn::Command;

/// The list of keys and gestures. Returns whether it stays open.
pub fn show(ctx: &egui::Context) -> bool {
    let keys = Action::VARIANTS
        .iter()
        .map(|action| (action.keys(ctx), action.title().trim_end_matches('…')));
    let others = [
        (
            ctx.format_shortcut(&KeyboardShortcut::new(Modifiers::COMMAND, Key::V)),
            "Paste a matrix or a picture",
        ),
        ("Wheel".into(), "Zoom all maps in step"),
        ("Drag".into(), "Pan"),
        ("Click".into(), "Select a map and pin a pixel"),
        ("Double click".into(), "Show one map, or all"),
        ("Tab".into(), "Next control"),
        ("?".into(), "This list"),
    ];
    let lessons = Command::VARIANTS
        .iter()
        .map(|command| command.facts())
        .map(|(title, keys)| (format!("Learn: {}", keys[0].name()), title));
    let entries: Vec<_> = keys.chain(others).chain(lessons).collect();
    let modal = egui::Modal::new(egui::Id::unique("shortcuts")).show(ctx, |ui| {
        ui.heading("Keys and gestures");
        ui.add_space(8.0);
        let (left, right) = entries.split_at(entries.len().div_ceil(2));
        egui::Grid::new("keys").spacing([18.0, 2.0]).show(ui, |ui| {
            for (i, entry) in left.iter().enumerate() {
                for (keys, title) in [Some(entry), right.get(i)].into_iter().flatten() {
                    ui.label(RichText::new(keys).font(theme::strong(12.0)));
                    ui.weak(*title);
                }
                ui.end_row();
            }
        });
        ui.add_space(8.0);
        ui.weak(concat!("convscope ", env!("CARGO_PKG_VERSION")));
    });
    !modal.should_close()
}
