//! A convolution's filters as a mosaic, and the weights of the one that is picked from it.

use egui::emath::GuiRounding;
use egui::{Color32, DragValue, Mesh, Rect, Sense, Ui, vec2};

use crate::draw::display::{Cells, Palette, theme};
use crate::math::conv::Conv;
use crate::math::tensor::{Index, Tensor};
use crate::model::evaluation::Scale;
use crate::model::filter::Matrix;
use crate::ui::layer::WeightEditor;
use crate::ui::{ViewContext, focus, widgets};

const MOSAIC_HEIGHT: f32 = 112.0;
/// A mosaic shows the page of tiles, with at most this many weights, that holds the picked one.
const MOST_WEIGHTS: usize = 6000;
/// The weights of a taller filter are edited in a popover.
const MOST_ROWS: usize = 3;

#[derive(Default)]
pub(super) struct Filters {
    editor: WeightEditor,
}

impl Filters {
    pub(super) fn show(&mut self, ui: &mut Ui, cx: &mut ViewContext, layer: &str, conv: &Conv) {
        let (weights, shape) = (conv.weights(), conv.weights().shape());
        let mut map = cx.view.map.min(shape.n - 1);
        let mut channel = cx.view.channel.unwrap_or(0).min(shape.c - 1);
        let (before, palette) = ((map, channel), Palette::new(&cx.view, ui.ctx()));
        let signed = |weight: f32, peak: f32| palette.colour(weight, Scale::holding(-peak, peak));
        let size = [shape.h, shape.w];
        if [1, 3].contains(&shape.c) {
            widgets::heading(ui, "Filters");
            let peaks: Vec<_> = (0..shape.n).map(|map| peak(weights, map)).collect();
            // A filter that is all but zero should look so, and not like noise.
            let floor = peaks.iter().copied().fold(0.0, f32::max) / 20.0;
            mosaic(ui, "Filters", shape.n, size, &mut map, |map, y, x| {
                let (weight, peak) = (|c| weights[Index::new(map, c, y, x)], peaks[map].max(floor));
                let level = |c| (127.5 + 127.5 * weight(c) / peak) as u8;
                if shape.c == 3 {
                    Color32::from_rgb(level(0), level(1), level(2))
                } else {
                    signed(weight(0), peak)
                }
            });
        } else {
            widgets::heading(ui, &format!("Filter of map {map}, by input channel"));
            let peak = peak(weights, map);
            mosaic(ui, "Input channels", shape.c, size, &mut channel, |c, y, x| {
                signed(weights[Index::new(map, c, y, x)], peak)
            });
        }
        let tooltip = "The convolution's own, before any batch norm that follows it";
        let button = widgets::row(ui, "Weights of", tooltip, |ui| {
            ui.spacing_mut().item_spacing.x = 4.0;
            ui.spacing_mut().button_padding.x = 5.0;
            ui.add(DragValue::new(&mut map).range(0..=shape.n - 1).speed(0.1).prefix("map "))
                .accessible_name("Map");
            if shape.c > 1 {
                let field =
                    DragValue::new(&mut channel).range(0..=shape.c - 1).speed(0.1).prefix("input ");
                ui.add(field).accessible_name("Input channel");
            }
            (shape.h > MOST_ROWS).then(|| ui.button("Edit…").accessible_name("Edit the weights"))
        });
        if before != (map, channel) {
            (cx.view.map, cx.view.channel) = (map, Some(channel));
        }

        // The newest edits have not reached these weights yet.
        let (mut filter, edit) =
            (Matrix::slice_of(weights, map, channel), cx.session.edit_of(layer));
        for (i, weight) in filter.values.iter_mut().enumerate() {
            *weight =
                edit.weight(Index::new(map, channel, i / shape.w, i % shape.w)).unwrap_or(*weight);
        }
        let edited = match button {
            Some(button) => {
                widgets::popover(&button, 330.0, |ui| self.editor.grid(ui, cx, &filter)).flatten()
            }
            None => self.editor.grid(ui, cx, &filter),
        };
        if let Some(([y, x], value)) = edited {
            cx.edit_layer(layer, |edit| edit.set_weight(Index::new(map, channel, y, x), value));
        }
    }
}

fn peak(weights: &Tensor, map: usize) -> f32 {
    let filter = (0..weights.shape().c).flat_map(|c| weights.plane(map, c));
    filter.fold(f32::MIN_POSITIVE, |peak, weight| weight.abs().max(peak))
}

/// `count` tiles of `rows` by `columns` cells, of which a click picks one.
fn mosaic(
    ui: &mut Ui,
    name: &str,
    count: usize,
    [rows, columns]: [usize; 2],
    picked: &mut usize,
    colour: impl Fn(usize, usize, usize) -> Color32,
) {
    let length = (MOST_WEIGHTS / (rows * columns)).clamp(1, count);
    let first = *picked / length * length;
    let page = first..count.min(first + length);
    let (width, aspect) = (ui.available_width(), rows as f32 / columns as f32);
    let fits = |&across: &usize| {
        length.div_ceil(across) as f32 * aspect * width / across as f32 <= MOSAIC_HEIGHT
    };
    let across = (8..).find(fits).expect("tiles shrink without end");
    let down = length.div_ceil(across);
    let size = vec2(width, down as f32 * aspect * width / across as f32);
    let (rect, response) = ui.allocate_exact_size(size, Sense::click_and_drag());
    let (tiles, density) = (Cells { rect, rows: down, columns: across }, ui.pixels_per_point());
    let place = |tile: usize| {
        let cell =
            tiles.cell((tile - first) / across, (tile - first) % across).round_to_pixels(density);
        Rect {
            max: cell.max - egui::Vec2::splat((cell.width() / 8.0).round().clamp(1.0, 3.0)),
            ..cell
        }
    };
    let mut mesh = Mesh::default();
    for tile in page.clone() {
        let cells = Cells { rect: place(tile), rows, columns };
        for (y, x) in (0..rows * columns).map(|i| (i / columns, i % columns)) {
            mesh.add_colored_rect(cells.cell(y, x), colour(tile, y, x));
        }
    }
    ui.painter().add(mesh);
    widgets::outline(
        ui.painter(),
        place(*picked).expand(1.0),
        theme::colours(ui.ctx()).accent,
        5.0,
    );
    let response = response.accessible_name(name);
    let pointed = response.interact_pointer_pos().and_then(|pointer| tiles.at(pointer));
    *picked = pointed
        .map(|[row, column]| first + row * across + column)
        .filter(|tile| page.contains(tile))
        .unwrap_or(*picked);
    if let Some([down, right]) = focus::arrows(&response) {
        *picked = picked.saturating_add_signed(down * across as isize + right).min(count - 1);
    }
    if length < count {
        widgets::note(ui, format!("{} to {} of {count}", page.start, page.end - 1));
    }
}
