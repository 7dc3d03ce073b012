//! Edits the filter of the selected map, for one input channel or for all at once.

use std::sync::Arc;

use egui::{DragValue, Rect, Sense, TextStyle, Ui, vec2};

use crate::app::session::Command;
use crate::draw::display::{Cells, ink_on, number, theme};
use crate::math::tensor::{Shape, Tensor};
use crate::model::filter::Matrix;
use crate::model::scene::{Layer, LayerError, Weights};
use crate::ui::dialog::Purpose;
use crate::ui::{ViewContext, focus, icon, widgets};

/// Up to this many taps a side, each weight is a field of its own.
const MOST_FIELDS: usize = 7;

#[derive(Default)]
pub(crate) struct WeightEditor {
    /// The layer's weights as they fit now. A large preset takes too long to make on every frame.
    fitted: Option<((Weights, Shape, bool), Arc<Tensor>)>,
    /// The tap that is being edited in a filter too large for fields.
    tap: [usize; 2],
    /// The field that has the keyboard, and what it holds. A sum over the input channels may
    /// differ from that in its last bit, and egui would then replace the text under the caret.
    typed: Option<([usize; 2], f32)>,
}

/// A map, and one of the input channels that its filter reads, or all.
type Scope = (usize, Option<usize>);

impl WeightEditor {
    pub(crate) fn show(&mut self, ui: &mut Ui, cx: &mut ViewContext, channels: usize) {
        let Some((mut layer, _)) = cx.layer() else { return };
        let Ok(weights) = self.weights(&layer, channels) else { return };
        let shape = weights.shape();
        let scope = choose_scope(ui, cx, shape);
        let filter = Matrix::of_filter(&weights, scope.0, scope.1);

        let mut edit = Ok(());
        if let Some(([y, x], value)) = self.grid(ui, cx, &filter) {
            let sharers = if scope.1.is_some() { 1.0 } else { shape.c as f32 };
            edit = layer.change_filter(channels, scope, |mut slice| {
                let weight = &mut slice.values[y * slice.width + x];
                // In this form a slice that held its equal share gets exactly the new one.
                *weight = value / sharers + (*weight - filter.at(y, x) / sharers);
                slice
            });
        }
        if scope.1.is_none() && shape.c > 1 {
            let text = match sharers(&weights, scope.0) {
                1 => format!("the sum of {} different slices", shape.c),
                count => format!("÷ {count} on each of the {count} inputs"),
            };
            ui.vertical_centered(|ui| widgets::note(ui, text));
        }
        edit = edit.and(tools(ui, cx, &mut layer, channels, scope, &filter));
        let mut bias = layer.bias_of(scope.0);
        let slider =
            |ui: &mut Ui| widgets::slider(ui, "Map’s bias", &mut bias, [-2.0..=2.0, -1e9..=1e9]);
        if widgets::row(ui, "Bias", "Added to every sum of the selected map", slider) {
            layer.set_bias(shape.n, scope.0, bias);
        }
        match edit {
            Ok(()) => cx.change_layer(|own| *own = layer),
            Err(error) => cx.complain(error),
        }
    }

    fn weights(&mut self, layer: &Layer, channels: usize) -> Result<Arc<Tensor>, LayerError> {
        let key = (layer.weights.clone(), layer.weights_shape(channels)?, layer.kind.has_maps());
        let kept = self.fitted.take().filter(|(made_for, _)| *made_for == key);
        let weights =
            kept.map_or_else(|| layer.fitted_weights(channels), |(_, weights)| Ok(weights))?;
        Ok(self.fitted.insert((key, weights)).1.clone())
    }

    /// Gives the tap that was edited and its new value.
    pub(crate) fn grid(
        &mut self,
        ui: &mut Ui,
        cx: &mut ViewContext,
        filter: &Matrix,
    ) -> Option<([usize; 2], f32)> {
        let (rows, columns) = (filter.height, filter.width);
        let has_fields = rows.max(columns) <= MOST_FIELDS;
        let width = (ui.available_width() / columns as f32).min(64.0);
        let cell = if has_fields {
            vec2(width, if rows > 5 { 20.0 } else { 24.0 })
        } else {
            egui::Vec2::splat(width.min(150.0 / rows as f32))
        };
        let size = cell * vec2(columns as f32, rows as f32);
        let (_, line) = ui.allocate_space(vec2(ui.available_width(), size.y));
        let cells = Cells { rect: Rect::from_center_size(line.center(), size), rows, columns };
        let (colours, peak) = (theme::colours(ui.ctx()), filter.peak());
        let fill = |y, x| colours.signed_cell(filter.at(y, x) / peak);

        let typed = self.typed;
        let (mut edited, mut focused) = (None, None);
        let mut field = |ui: &mut Ui, [y, x]: [usize; 2], place: Option<Rect>| {
            let own = typed.filter(|&(tap, typed)| {
                tap == [y, x] && (typed - filter.at(y, x)).abs() <= 1e-5 * peak
            });
            let mut value = own.map_or(filter.at(y, x), |(_, typed)| typed);
            let digits = if width < 50.0 && place.is_some() { 4 } else { 6 };
            let is_edit = widgets::number_field(&mut value, -1e9..=1e9, digits, |field| {
                let field = field.speed(peak.max(0.1) / 100.0).update_while_editing(true);
                let field = match place {
                    Some(rect) => ui.place(rect, field),
                    None => ui.add(field),
                };
                focused = focused.or(field.has_focus().then_some([y, x]));
                field.accessible_name(format!("Weight {y}, {x}"))
            });
            edited = edited.or(is_edit.then_some(([y, x], value)));
        };

        if has_fields {
            for (y, x) in (0..rows * columns).map(|i| (i / columns, i % columns)) {
                let mut ui =
                    ui.new_child(egui::UiBuilder::new().max_rect(cells.rect).id_salt((y, x)));
                let style = ui.style_mut();
                (style.spacing.button_padding, style.spacing.interact_size) =
                    (vec2(0.0, 0.0), cell - vec2(2.0, 2.0));
                style.drag_value_text_style =
                    if width < 60.0 { TextStyle::Small } else { TextStyle::Body };
                for state in
                    [&mut style.visuals.widgets.inactive, &mut style.visuals.widgets.hovered]
                {
                    (state.weak_bg_fill, state.fg_stroke.color, state.corner_radius) =
                        (fill(y, x), ink_on(fill(y, x)), 3.into());
                }
                field(&mut ui, [y, x], Some(cells.cell(y, x).shrink(1.0)));
            }
        } else {
            cells.paint(ui.painter(), |y, x| Some((filter.at(y, x), fill(y, x))));
            let map = ui
                .interact(cells.rect, ui.scope_id().with("taps"), Sense::click_and_drag())
                .accessible_name("Taps of the filter");
            let [down, right] = focus::arrows(&map).unwrap_or_default();
            let stepped =
                [self.tap[0].saturating_add_signed(down), self.tap[1].saturating_add_signed(right)];
            let picked =
                map.interact_pointer_pos().and_then(|pointer| cells.at(pointer)).unwrap_or(stepped);
            self.tap = [picked[0].min(rows - 1), picked[1].min(columns - 1)];
            widgets::outline(ui.painter(), cells.cell(self.tap[0], self.tap[1]), colours.text, 4.0);
            widgets::row(ui, "Tap", "Click a tap above, or give its row and column", |ui| {
                ui.add(DragValue::new(&mut self.tap[0]).range(0..=rows - 1))
                    .accessible_name("Tap row");
                ui.add(DragValue::new(&mut self.tap[1]).range(0..=columns - 1))
                    .accessible_name("Tap column");
                ui.weak("=");
                field(ui, self.tap, None);
            });
        }

        self.typed = edited.or(typed).filter(|&(tap, _)| Some(tap) == focused);
        if let Some(tap) = focused {
            cx.cursor.point_at_tap(tap);
        }
        cx.link_taps(ui, cells);
        edited
    }
}

impl ViewContext<'_> {
    /// Lets the pointer pick a tap on `cells`, and outlines there the one that is picked anywhere.
    pub(crate) fn link_taps(&mut self, ui: &Ui, cells: Cells) {
        let pointer = ui.ctx().pointer_hover_pos().filter(|_| ui.rect_contains_pointer(cells.rect));
        if let Some(tap) = pointer.and_then(|pointer| cells.at(pointer)) {
            self.cursor.point_at_tap(tap);
        }
        if let Some([y, x]) =
            self.cursor.tap().filter(|&[y, x]| y < cells.rows && x < cells.columns)
        {
            let colour = theme::colours(ui.ctx()).filter;
            widgets::outline(ui.painter(), cells.cell(y, x).shrink(1.0), colour, 4.0);
        }
    }
}

/// Among how many input channels the filter of `map` is shared equally; 1 if its slices differ.
pub(crate) fn sharers(weights: &Tensor, map: usize) -> usize {
    let count = weights.shape().c;
    if (1..count).all(|c| weights.plane(map, c) == weights.plane(map, 0)) { count } else { 1 }
}

fn choose_scope(ui: &mut Ui, cx: &mut ViewContext, weights: Shape) -> Scope {
    let view = &mut cx.view;
    let (mut map, mut channel) =
        (view.map.min(weights.n - 1), view.channel.map(|channel| channel.min(weights.c - 1)));
    widgets::row(ui, "Filter of", "Click a map to edit its filter", |ui| {
        let field = DragValue::new(&mut map).range(0..=weights.n - 1).speed(0.1).prefix("map ");
        if ui.add(field).accessible_name("Selected map").changed() {
            view.map = map;
        }
        if weights.c == 1 {
            return;
        }
        let title = |channel: Option<usize>| {
            channel.map_or("all inputs".into(), |channel| format!("input {channel}"))
        };
        let chooser = widgets::dropdown(ui, "Input channel", title(channel), |ui| {
            for option in [None].into_iter().chain((0..weights.c).map(Some)) {
                if ui.selectable_value(&mut channel, option, title(option)).clicked() {
                    view.channel = option;
                }
            }
        });
        chooser.on_hover_text("A filter has a slice for each input channel. “All inputs” shows their sum, and shares an edit equally.");
    });
    (map, channel)
}

fn tools(
    ui: &mut Ui,
    cx: &mut ViewContext,
    layer: &mut Layer,
    channels: usize,
    scope: Scope,
    filter: &Matrix,
) -> Result<(), LayerError> {
    let changes: [(_, _, &dyn Fn(Matrix) -> Matrix); 4] = [
        (icon::FLIP_X, "Flip left to right", &|slice| slice.flipped_x()),
        (icon::FLIP_Y, "Flip top to bottom", &|slice| slice.flipped_y()),
        (icon::ROTATE, "Rotate clockwise", &|slice| slice.rotated()),
        (icon::NORMALISE, "Normalise", &|slice| slice.scaled(1.0 / filter.gain())),
    ];
    let line = ui.horizontal(|ui| {
        ui.spacing_mut().item_spacing.x = 3.0;
        let mut edit = Ok(());
        for (symbol, name, change) in changes {
            if widgets::icon_button(ui, symbol, name).clicked() {
                let size = layer.size;
                edit = layer.change_filter(channels, scope, change);
                if layer.size != size
                    && layer.weights_shape(channels).is_ok_and(|shape| shape.n > 1)
                {
                    cx.tell("The other filters are cropped or padded to the new size.");
                }
            }
        }
        if widgets::icon_button(ui, icon::COPY, "Give every map this filter").clicked() {
            edit = layer.copy_filter_to_all(channels, scope.0);
        }
        if widgets::icon_button(ui, icon::PASTE, "Paste a matrix").clicked() {
            ui.ctx().send_viewport_cmd(egui::ViewportCommand::RequestPaste);
        }
        if widgets::icon_button(ui, icon::OPEN, "Load weights from a file").clicked() {
            cx.ask_path("Load a matrix, or a layer's weights", Purpose::Open, Command::OpenWeights);
        }
        let sum = filter.values.iter().sum::<f32>();
        let sum = if sum.abs() < 1e-5 * filter.peak() { 0.0 } else { sum };
        widgets::trailing(ui, |ui| {
            widgets::note(ui, format!("sum {}", number::significant(sum, 3)))
        });
        edit
    });
    line.inner
}
