use egui::{DragValue, Ui};
use strum::VariantArray;

use super::sides;
use crate::draw::display::{Page, Palette, paint_ramp};
use crate::math::conv::Activation;
use crate::model::evaluation::{Scale, ViewData};
use crate::model::network::Form;
use crate::model::scene::{Diverging, MapOrder, Mode, RangeMode, Sequential, View};
use crate::ui::shell::Action;
use crate::ui::{ViewContext, icon, widgets};

/// For **Before activation**. With less room than this, it is under **Display**.
const SWITCH_WIDTH: f32 = 122.0;

pub(super) fn show(ui: &mut Ui, cx: &mut ViewContext, view_data: &ViewData) {
    ui.horizontal(|ui| {
        if ui.available_width() < 540.0 {
            ui.spacing_mut().button_padding.x = 5.0;
        }
        modes(ui, cx, view_data);
        let has_activation = view_data.distribution.activation != Activation::None;
        let has_room = widgets::room_before_flush(ui) >= SWITCH_WIDTH;
        ui.scope(|ui| {
            if has_activation && has_room {
                ui.add_space(4.0);
                before_activation(ui, &mut cx.view);
            }
        });
        widgets::flush_right(ui, |ui| {
            let button = ui
                .add(egui::Button::new("Display").right_text(icon::DOWN))
                .accessible_name("Display");
            widgets::popover(&button, 370.0, |ui| {
                if has_activation && !has_room {
                    before_activation(ui, &mut cx.view);
                }
                display_options(ui, &mut cx.view, view_data);
            });
            ui.spacing_mut().item_spacing.x = 2.0;
            Action::ZoomOut.icon_button(ui, icon::ZOOM_OUT, cx);
            Action::ZoomIn.icon_button(ui, icon::ZOOM_IN, cx);
            Action::ZoomToFit.icon_button(ui, icon::FIT, cx);
            Action::HidePanels.icon_toggle(ui, icon::PANELS, cx.chrome.hides_panels, cx);
        });
    });
    second_line(ui, cx, view_data);
    sides::problem(ui, view_data);
}

fn before_activation(ui: &mut Ui, view: &mut View) {
    ui.checkbox(&mut view.before_activation, "Before activation")
        .on_hover_text("Show the sums as they go into the activation");
}

/// The forms that the layer has besides its plain maps, and then the ways to show those.
fn modes(ui: &mut Ui, cx: &mut ViewContext, view_data: &ViewData) {
    let forms = view_data.graph.network.forms(view_data.layer);
    let own = forms.iter().filter(|&&form| form != Form::Maps).map(|&form| (form, Mode::Maps));
    let options: Vec<_> =
        own.chain(Mode::VARIANTS.iter().map(|&mode| (Form::Maps, mode))).collect();
    let mut chosen = (view_data.portrait.as_ref().map_or(Form::Maps, |it| it.form()), cx.view.mode);
    let label = |(form, mode): (Form, Mode)| match form {
        Form::Maps => mode.to_string(),
        form => widgets::sentence(form),
    };
    if !widgets::segmented(ui, &mut chosen, &options, label) {
        return;
    }
    let (form, mode) = chosen;
    match (cx.view.mode.compares(), mode.compares()) {
        (false, true) => cx.view.rival.clone_from(&cx.session.scene().layers),
        (true, false) => cx.view.rival.clear(),
        _ => {}
    }
    cx.view.mode = mode;
    cx.view.before_activation &= form == Form::Maps;
    if mode == Mode::Maps {
        // The likeliest form is no choice to hold other layers to.
        cx.view.form = Some(form).filter(|&form| form != forms[0]);
    }
}

/// What the mode needs, and the pages if there are several.
fn second_line(ui: &mut Ui, cx: &mut ViewContext, view_data: &ViewData) {
    let (count, length) = (view_data.maps.shape().c, Page::length(&cx.view));
    let has_pages = length < count && Page::is_grid(view_data, &cx.view);
    if cx.view.mode == Mode::Maps && !has_pages {
        return;
    }
    ui.horizontal(|ui| {
        let view = &mut cx.view;
        match view.mode {
            Mode::Maps => {
                ui.weak(format!("{} of {count} maps", Page::maps(view_data, view).len()));
                let (order, name, tooltip) = match view.why.class {
                    Some(_) => (
                        MapOrder::Evidence,
                        "Evidence first",
                        "From the most for the class to the most against it",
                    ),
                    None => (
                        MapOrder::Energy,
                        "Strongest first",
                        "Order the maps by their root mean square",
                    ),
                };
                let mut sorts = view.order == order;
                if ui.checkbox(&mut sorts, name).on_hover_text(tooltip).changed() {
                    view.order = if sorts { order } else { MapOrder::Number };
                    view.map = Page::order(view_data, view)[0];
                }
            }
            Mode::Overlay => {
                ui.weak("Strength");
                widgets::rail(ui, "Strength", egui::Slider::new(&mut view.opacity, 0.0..=1.0));
            }
            Mode::Rgb => {
                for (name, map) in ["Red", "Green", "Blue"].into_iter().zip(&mut view.rgb) {
                    let label = ui.weak(name);
                    ui.add(DragValue::new(map).range(0..=count - 1).speed(0.1).prefix("map "))
                        .labelled_by(label.id);
                }
            }
            Mode::Wipe | Mode::Difference => sides::show(ui, cx),
        }
        if has_pages {
            widgets::flush_right(ui, |ui| pager(ui, cx, view_data, length));
        }
    });
}

fn pager(ui: &mut Ui, cx: &mut ViewContext, view_data: &ViewData, length: usize) {
    let order = Page::order(view_data, &cx.view);
    let pages = order.len().div_ceil(length);
    let page =
        order.iter().position(|&map| map == cx.view.map).map_or(pages - 1, |place| place / length);
    if length < Page::MOST_MAPS && ui.button("Show all").clicked() {
        cx.view.per_page = None;
    }
    let mut turn = |ui: &mut Ui, symbol, name, by: usize| {
        if widgets::icon_button(ui, symbol, name).clicked() {
            cx.view.map = order[(page + by) % pages * length];
        }
    };
    turn(ui, icon::LEFT, "Previous page", pages - 1);
    ui.weak(format!("{} of {pages}", page + 1));
    turn(ui, icon::RIGHT, "Next page", 1);
}

fn display_options(ui: &mut Ui, view: &mut View, view_data: &ViewData) {
    let selected = view_data.drawn().scales[view.map.min(view_data.maps.shape().c - 1)];
    let locked = if let RangeMode::Locked(_) = view.range {
        view.range
    } else {
        RangeMode::Locked(selected.ends())
    };
    let tooltip = "Auto: a filtered photo from black to white, and other maps by percentile.\n\
                   Percentile: each map's own range, without the top and bottom 0.5% unless it is small or sparse.\n\
                   Per map: each map's whole range.\nShared: one range for all.\nLocked: a range that you set.";
    widgets::row(ui, "Range", tooltip, |ui| {
        ui.spacing_mut().button_padding.x = 5.0;
        let modes =
            [RangeMode::Auto, RangeMode::Percentile, RangeMode::PerMap, RangeMode::Shared, locked];
        widgets::segmented(ui, &mut view.range, &modes, |mode| mode.to_string())
    });
    if let RangeMode::Locked([low, high]) = &mut view.range {
        widgets::row(ui, "", "", |ui| {
            let speed = (*high - *low).abs().max(1e-6) / 200.0;
            let edit = |ui: &mut Ui, name, value: &mut f32| {
                widgets::number_field(value, -1e30..=1e30, 6, |field| {
                    ui.add(field.speed(speed)).accessible_name(name)
                })
            };
            // A signed range stays centred on zero.
            if edit(ui, "Range low", low) && *low < 0.0 {
                *high = -*low;
            }
            ui.weak("to");
            if edit(ui, "Range high", high) && *low < 0.0 {
                *high = high.abs();
                *low = -*high;
            }
        });
    }
    widgets::row(ui, "Order", "Energy is the root mean square of a map", |ui| {
        let mut orders = MapOrder::VARIANTS.to_vec();
        orders.retain(|&order| order != MapOrder::Evidence || view.why.class.is_some());
        ui.vertical(|ui| {
            for line in orders.chunks(3) {
                ui.horizontal(|ui| {
                    widgets::segmented(ui, &mut view.order, line, |it| it.to_string())
                });
            }
        });
    });
    widgets::row(ui, "On a page", "How many maps are in sight at once", |ui| {
        let lengths = [None, Some(256), Some(64), Some(24), Some(16), Some(4), Some(1)];
        widgets::segmented(ui, &mut view.per_page, &lengths, |length| {
            length.map_or("All".into(), |length| length.to_string())
        })
    });
    widgets::rule(ui);
    ui.columns_const(|[signed, unsigned]| {
        ramps(signed, "Signed maps", view, Diverging::VARIANTS, -1.0, |view| &mut view.signed);
        ramps(unsigned, "Unsigned maps", view, Sequential::VARIANTS, 0.0, |view| {
            &mut view.unsigned
        });
    });
}

/// Colour maps to choose from, each with its swatch from `low` to 1.
fn ramps<T: Copy + PartialEq + ToString>(
    ui: &mut Ui,
    title: &str,
    view: &mut View,
    options: &[T],
    low: f32,
    setting: fn(&mut View) -> &mut T,
) {
    widgets::note(ui, title);
    for &option in options {
        let button =
            egui::Button::selectable(*setting(view) == option, option.to_string()).right_text("");
        let button = ui.add(button.min_size(egui::vec2(ui.available_width(), 0.0)));
        let button = button.accessible_name(format!("{title}: {}", option.to_string()));
        let mut with_it = view.clone();
        *setting(&mut with_it) = option;
        let swatch = egui::Align2::RIGHT_CENTER
            .align_size_within_rect(egui::vec2(36.0, 10.0), button.rect.shrink(6.0));
        paint_ramp(
            ui.painter(),
            swatch,
            &Palette::new(&with_it, ui.ctx()),
            Scale::holding(low, 1.0),
        );
        if button.clicked() {
            *view = with_it;
        }
    }
}
