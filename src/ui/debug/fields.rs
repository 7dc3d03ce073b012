//! Controls that Debug's tabs share.

use std::fmt::Display;

use egui::{TextEdit, Ui};

use crate::draw::display::theme;
use crate::math::layout::{Layout, NAMED};
use crate::ui::{icon, widgets};

const SYNTAX: &str = "A layout's name, or its digits from the slowest to the fastest, such as \
                      n, c/4, y, x, c%4. After a digit, @16 rounds its stride up to 16 bytes.";

/// A typed setting that takes effect as soon as it makes sense.
/// Empty text is `None`, for which `hint` stands. Gives what is wrong with the text, if anything.
pub(super) fn optional<T: Display + PartialEq, E: Display>(
    ui: &mut Ui,
    (name, hint, tooltip): (&str, &str, &str),
    width: f32,
    value: &mut Option<T>,
    parse: impl Fn(&str) -> Result<T, E>,
) -> Option<String> {
    let (id, said) = (egui::Id::unique(("typed", name)), value.as_ref().map(T::to_string));
    // What has been typed is kept until something else changes the value.
    let typed = ui.data(|data| data.get_temp::<(Option<String>, String)>(id));
    let typed = typed.filter(|(of, _)| *of == said).map(|(_, text)| text);
    let mut text = typed.or(said).unwrap_or_default();
    let read = |text: &str| (!text.trim().is_empty()).then(|| parse(text)).transpose();
    let colour = read(&text).is_err().then(|| ui.visuals().error_fg_color);
    let field = TextEdit::singleline(&mut text).hint_text(hint).text_color_opt(colour);
    let field = field.background_color(ui.visuals().faint_bg_color);
    ui.add_sized([width, widgets::ROW_HEIGHT], field).accessible_name(name).on_hover_text(tooltip);
    let problem = read(&text).map(|read| *value = read).err();
    ui.data_mut(|data| data.insert_temp(id, (value.as_ref().map(T::to_string), text)));
    problem.map(widgets::sentence)
}

/// A layout to type, or to pick by name.
pub(super) fn layout(
    ui: &mut Ui,
    name: &str,
    hint: &str,
    value: &mut Option<Layout>,
) -> Option<String> {
    let gap = std::mem::replace(&mut ui.spacing_mut().item_spacing.x, 0.0);
    let problem = optional(ui, (name, hint, SYNTAX), 150.0, value, str::parse::<Layout>);
    ui.spacing_mut().item_spacing.x = gap;
    let button = widgets::icon_button(ui, icon::DOWN, &format!("{name}: named layouts"));
    egui::Popup::menu(&button).show(|ui| {
        ui.selectable_value(value, None, hint);
        ui.separator();
        for (name, digits) in NAMED {
            let layout = Some(Layout::known(name));
            let entry = egui::Button::selectable(*value == layout, name);
            if ui.add(entry.shortcut_text(digits)).accessible_name(name).clicked() {
                *value = layout;
            }
        }
    });
    problem
}

/// A drop-down of a fixed width.
pub(super) fn narrow<R>(ui: &mut Ui, width: f32, dropdown: impl FnOnce(&mut Ui) -> R) -> R {
    let layout = egui::Layout::left_to_right(egui::Align::Center);
    ui.allocate_ui_with_layout(egui::vec2(width, widgets::ROW_HEIGHT), layout, dropdown).inner
}

/// How far some `work` is, after a button to stop it. Gives whether that was clicked.
pub(super) fn stoppable(ui: &mut Ui, work: &str, done: f32, stage: impl Display) -> bool {
    let stop = ui.small_button("Stop").accessible_name(format!("Stop the {work}"));
    ui.visuals_mut().extreme_bg_color = theme::colours(ui.ctx()).hovered;
    ui.add(egui::ProgressBar::new(done).desired_width(110.0).desired_height(5.0))
        .accessible_name(format!("Progress of the {work}"));
    ui.weak(stage.to_string());
    stop.clicked()
}
