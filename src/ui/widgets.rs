//! The few controls that every panel is made of.

use std::fmt::Display;
use std::ops::RangeInclusive;

use egui::emath::Numeric;
use egui::{
    Align, Button, DragValue, Layout, Response, RichText, Slider, SliderClamping, Ui, UiBuilder,
    vec2,
};

use super::focus;
use crate::draw::display::{number, theme};
use crate::source::parse_matrix;

pub(super) const ROW_HEIGHT: f32 = 22.0;
const LABEL_WIDTH: f32 = 74.0;
const VALUE_WIDTH: f32 = 44.0;

pub(super) fn heading(ui: &mut Ui, text: &str) -> Response {
    ui.label(RichText::new(text).font(theme::strong(12.5)))
}

pub(super) fn note(ui: &mut Ui, text: impl Into<String>) -> Response {
    ui.label(RichText::new(text).small().weak())
}

/// A line across the panel, with room around it.
pub(super) fn rule(ui: &mut Ui) {
    ui.add(egui::Separator::default().spacing(9.0));
}

/// `name` is its tooltip and what a screen reader says.
pub(super) fn icon_button(ui: &mut Ui, icon: &str, name: &str) -> Response {
    icon_toggle(ui, icon, name, false)
}

pub(super) fn icon_toggle(ui: &mut Ui, icon: &str, name: &str, on: bool) -> Response {
    bare_icon(ui, icon, on).accessible_name(name).on_hover_text(name)
}

/// Names a control, in a tooltip that also gives its `keys`.
pub(super) fn with_keys(control: Response, name: &str, keys: &str) -> Response {
    control.accessible_name(name).on_hover_ui(|ui| {
        ui.horizontal(|ui| {
            ui.label(name);
            ui.weak(keys);
        });
    })
}

/// It still needs a name.
pub(super) fn bare_icon(ui: &mut Ui, icon: &str, on: bool) -> Response {
    let button = Button::new(RichText::new(icon).size(15.0)).selected(on).frame_when_inactive(on);
    let padding = std::mem::replace(&mut ui.spacing_mut().button_padding, vec2(3.0, 1.0));
    let response = ui.add_sized([ROW_HEIGHT, ROW_HEIGHT], button);
    ui.spacing_mut().button_padding = padding;
    response
}

/// A label in the panel's first column, and controls beside it. They take their names from it.
pub(super) fn row<R>(
    ui: &mut Ui,
    label: &str,
    tooltip: &str,
    controls: impl FnOnce(&mut Ui) -> R,
) -> R {
    row_with(ui, label, tooltip, |_| {}, controls)
}

/// The same, with something small at the end of the label's column.
pub(super) fn row_with<R>(
    ui: &mut Ui,
    label: &str,
    tooltip: &str,
    badge: impl FnOnce(&mut Ui),
    controls: impl FnOnce(&mut Ui) -> R,
) -> R {
    let line = ui.horizontal(|ui| {
        let (_, column) = ui.allocate_space(vec2(LABEL_WIDTH, ROW_HEIGHT));
        let within = |rect, layout| UiBuilder::new().max_rect(rect).layout(layout);
        let text = ui
            .new_child(within(column, Layout::left_to_right(Align::Center)))
            .add(egui::Label::new(RichText::new(label).weak()).truncate());
        if !tooltip.is_empty() {
            text.on_hover_text(tooltip);
        }
        let end = column.with_max_x(column.right() + 5.0);
        badge(&mut ui.new_child(within(end, Layout::right_to_left(Align::Center))));
        ui.name_inputs(label, controls)
    });
    line.inner
}

/// A slider with no number beside it.
pub(super) fn rail(ui: &mut Ui, name: &str, slider: Slider) -> Response {
    let (usual, colours) = (ui.style().clone(), theme::colours(ui.ctx()));
    let style = ui.style_mut();
    style.spacing.interact_size.y = 16.0;
    let states = &mut style.visuals.widgets;
    states.inactive.fg_stroke = (1.5, colours.weak).into();
    for state in [&mut states.hovered, &mut states.active] {
        (state.bg_fill, state.fg_stroke) = (colours.accent, (2.0, colours.accent).into());
    }
    let response = ui.add(slider.show_value(false));
    ui.set_style(usual);
    response.accessible_name(name)
}

/// A slider over the `usual` values, and a field that takes any `allowed` one.
pub(super) fn slider<N: Numeric>(
    ui: &mut Ui,
    name: &str,
    value: &mut N,
    [usual, allowed]: [RangeInclusive<N>; 2],
) -> bool {
    ui.spacing_mut().slider_width =
        ui.available_width() - VALUE_WIDTH - ui.spacing().item_spacing.x;
    let (low, high) = (usual.start().to_f64(), usual.end().to_f64());
    let slider = Slider::new(value, usual)
        .clamping(SliderClamping::Edits)
        .trailing_fill(low >= 0.0)
        .logarithmic(N::INTEGRAL && high - low > 100.0);
    let slid = rail(ui, name, slider).changed();
    ui.spacing_mut().button_padding.x = 2.0;
    let typed = number_field(value, allowed, 5, |field| {
        let field = field.speed(((high - low) / 200.0).min(1.0));
        ui.add_sized([VALUE_WIDTH, ROW_HEIGHT], field).accessible_name(format!("{name} value"))
    });
    slid || typed
}

/// Whatever a typed matrix may hold, such as a fraction, and also with a decimal comma.
pub(super) fn read_number(text: &str) -> Option<f64> {
    match parse_matrix(&text.replace(',', ".")).ok()?.floats()[..] {
        [value] if value.is_finite() => Some(value.into()),
        _ => None,
    }
}

/// A number to drag or type. `add` puts it on screen. Gives whether it was edited. A value outside
/// `allowed` is shown as it is, and every edit is held within: egui does not hold a screen reader's.
pub(super) fn field<N: Numeric>(
    value: &mut N,
    allowed: RangeInclusive<N>,
    add: impl FnOnce(DragValue) -> Response,
) -> bool {
    let (low, high) = (allowed.start().to_f64(), allowed.end().to_f64());
    let hold = |edit: Option<f64>| {
        if let Some(edit) = edit.filter(|edit| !edit.is_nan()) {
            *value = N::from_f64(edit.clamp(low, high));
        }
        value.to_f64()
    };
    let field = DragValue::from_get_set(hold).range(allowed).clamp_existing_to_range(false);
    add(if N::INTEGRAL { field.max_decimals(0) } else { field }).changed()
}

/// A [`field`] that shows about `digits` of `value`, and takes fractions.
pub(super) fn number_field<N: Numeric>(
    value: &mut N,
    allowed: RangeInclusive<N>,
    digits: usize,
    add: impl FnOnce(DragValue) -> Response,
) -> bool {
    let show = move |value: f64| number::fitted(value as f32, digits);
    let mut edited = *value;
    let mut is_held = false;
    let is_changed = field(&mut edited, allowed, |field| {
        let field = field.update_while_editing(false).custom_parser(read_number);
        let response = add(field.custom_formatter(move |value, _| show(value)));
        is_held = response.dragged() || response.has_focus();
        response
    });
    // Leaving a field hands back its text, which is the value rounded, and no edit.
    let is_rounding = !is_held && read_number(&show(value.to_f64())) == Some(edited.to_f64());
    let is_edit = is_changed && !is_rounding;
    if is_edit {
        *value = edited;
    }
    is_edit
}

pub(super) fn slider_row<N: Numeric>(
    ui: &mut Ui,
    label: &str,
    tooltip: &str,
    value: &mut N,
    ranges: [RangeInclusive<N>; 2],
) -> bool {
    row(ui, label, tooltip, |ui| slider(ui, label, value, ranges))
}

/// A drop-down as wide as the room that is left.
pub(super) fn dropdown(
    ui: &mut Ui,
    name: &str,
    selected: impl Display,
    entries: impl FnOnce(&mut Ui),
) -> Response {
    let combo = egui::ComboBox::from_id_salt(name).selected_text(selected.to_string()).truncate();
    let caret = |ui: &Ui, rect: egui::Rect, visuals: &egui::style::WidgetVisuals, _| {
        ui.painter().text(
            rect.center(),
            egui::Align2::CENTER_CENTER,
            super::icon::DOWN,
            theme::regular(12.5),
            visuals.text_color(),
        );
    };
    combo
        .icon(caret)
        .width(ui.available_width())
        .show_ui(ui, entries)
        .response
        .accessible_name(name)
}

pub(super) fn choice<T: Copy + PartialEq + Display>(
    ui: &mut Ui,
    name: &str,
    value: &mut T,
    options: &[T],
) -> Response {
    dropdown(ui, name, *value, |ui| {
        options
            .iter()
            .for_each(|&option| drop(ui.selectable_value(value, option, option.to_string())));
    })
}

/// Buttons joined into one control, of which one is on.
pub(super) fn segmented<T: Copy + PartialEq>(
    ui: &mut Ui,
    value: &mut T,
    options: &[T],
    label: impl Fn(T) -> String,
) -> bool {
    let frame = egui::Frame::new().fill(theme::colours(ui.ctx()).control).corner_radius(6);
    let shown = frame.show(ui, |ui| {
        ui.spacing_mut().item_spacing.x = 0.0;
        let changes = options
            .iter()
            .map(|&option| ui.selectable_value(value, option, label(option)).changed());
        changes.filter(|&changed| changed).count() > 0
    });
    shown.inner
}

/// A button that opens a panel of controls, which stays open while they are used.
pub(super) fn popover<R>(
    button: &Response,
    width: f32,
    contents: impl FnOnce(&mut Ui) -> R,
) -> Option<R> {
    let popup = egui::Popup::from_toggle_button_response(button)
        .close_behavior(egui::PopupCloseBehavior::CloseOnClickOutside);
    let shown = popup.gap(4.0).show(|ui| {
        ui.set_width(width);
        focus::stay_open(ui);
        contents(ui)
    });
    shown.map(|shown| shown.inner)
}

/// The field at the top of the popover of `button`, with the keyboard. Gives whether it was entered.
pub(super) fn search_field(ui: &mut Ui, name: &str, text: &mut String, button: &Response) -> bool {
    let field = egui::TextEdit::singleline(text).hint_text(name);
    let field = ui.add(field.desired_width(f32::INFINITY)).accessible_name(name);
    // A popup's first frame is only measured, and drops the focus that is asked for in it.
    if !field.lost_focus() && ui.memory(|memory| memory.focused().is_none_or(|id| id == button.id))
    {
        field.request_focus();
    }
    field.lost_focus() && ui.input(|input| input.key_pressed(egui::Key::Enter))
}

/// Fills a panel and scrolls. The bar lies in the panel's margin, where it covers nothing.
pub(super) fn scrolling(ui: &mut Ui, contents: impl FnOnce(&mut Ui)) {
    const BAR: i8 = 10;
    let room = ui.available_rect_before_wrap();
    let mut wider =
        ui.new_child(UiBuilder::new().max_rect(room.with_max_x(room.right() + f32::from(BAR))));
    let area = egui::ScrollArea::vertical().auto_shrink(false);
    area.content_margin(egui::Margin { right: BAR, ..Default::default() }).show(&mut wider, |ui| {
        contents(ui);
        focus::scroll_into_view(ui);
    });
    ui.advance_cursor_after_rect(room);
}

/// As it is printed on the key. The fonts lack egui's own arrow symbols.
pub(super) fn key_name(key: egui::Key) -> &'static str {
    match key {
        egui::Key::ArrowLeft => "←",
        egui::Key::ArrowRight => "→",
        egui::Key::ArrowUp => "↑",
        egui::Key::ArrowDown => "↓",
        egui::Key::PageUp => "PgUp",
        egui::Key::PageDown => "PgDn",
        egui::Key::Equals => "+",
        key => key.symbol_or_name(),
    }
}

/// Controls that start from the right edge.
pub(super) fn trailing<R>(ui: &mut Ui, contents: impl FnOnce(&mut Ui) -> R) -> R {
    ui.with_layout(Layout::right_to_left(Align::Center), contents).inner
}

/// Controls that end at the right edge. Unlike [`trailing`] ones, Tab takes them from the left.
pub(super) fn flush_right<R>(ui: &mut Ui, contents: impl FnOnce(&mut Ui) -> R) -> R {
    let line = ui.available_rect_before_wrap();
    let place = line.with_min_x(line.right() - flush_width(ui));
    let layout = Layout::left_to_right(Align::Center);
    // Its own id, so that what comes and goes before it does not take the focus away.
    let id = ui.unique_id().with("flush");
    let shown =
        ui.scope_builder(UiBuilder::new().scope_id(id).max_rect(place).layout(layout), contents);
    if (shown.response.rect.width() - place.width()).abs() > 0.5 {
        ui.data_mut(|data| data.insert_temp(id, shown.response.rect.width()));
        ui.ctx().request_discard("the width of a line's last controls has changed");
    }
    shown.inner
}

/// The width that is free before this line's [`flush_right`] controls.
pub(super) fn room_before_flush(ui: &Ui) -> f32 {
    (ui.available_width() - flush_width(ui) - ui.spacing().item_spacing.x).max(0.0)
}

fn flush_width(ui: &Ui) -> f32 {
    ui.data(|data| data.get_temp(ui.unique_id().with("flush"))).unwrap_or(0.0)
}

/// An outline that shows on any colour. A rectangle too small to see is enlarged.
pub(super) fn outline(
    painter: &egui::Painter,
    rect: egui::Rect,
    colour: egui::Color32,
    least: f32,
) {
    let rect = egui::Rect::from_center_size(rect.center(), rect.size().max(vec2(least, least)));
    painter.rect_stroke(
        rect,
        1,
        (3.5, egui::Color32::from_black_alpha(170)),
        egui::StrokeKind::Middle,
    );
    painter.rect_stroke(rect, 1, (1.5, colour), egui::StrokeKind::Middle);
}

/// With a capital, as a message on its own needs.
pub(super) fn sentence(text: impl Display) -> String {
    let text = text.to_string();
    let (first, rest) = text.split_at(text.chars().next().map_or(0, char::len_utf8));
    // A file's or a kernel's name keeps its spelling.
    let is_name =
        text.split(' ').next().is_some_and(|word| word.contains(['.', '/', '-', '_', ':']));
    if is_name { text.clone() } else { first.to_uppercase() + rest }
}

pub(super) fn ago(age: std::time::Duration) -> String {
    match age.as_secs() / 60 {
        minutes @ ..120 => format!("{minutes} min ago"),
        minutes @ ..2880 => format!("{} hours ago", minutes / 60),
        minutes => format!("{} days ago", minutes / 1440),
    }
}
