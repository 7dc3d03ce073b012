//! The source picture, zoomed in step with the maps, with what the cursor's output reads outlined.
//! Heat maps lie over it, and it can be painted on.

use std::sync::Arc;

use egui::emath::GuiRounding;
use egui::{Color32, ColorImage, Rect, Sense, TextureHandle, TextureOptions, Ui, pos2, vec2};

use super::brush::Brush;
use super::{PrintedValues, navigate};
use crate::compute::graph::{Field, NodeId};
use crate::draw::display::{
    Grid, LINE_ASPECT, Palette, Picture, Screen, Viewport, paint_line, source_tile, theme,
};
use crate::math::tensor::{Frame, Index, Shape};
use crate::model::evaluation::{Portrait, Scale, ViewData};
use crate::model::scene::{View, Zoom};
use crate::source::{Placement, Surround};
use crate::ui::why::HeatOverlay;
use crate::ui::{ViewContext, widgets};

/// Taps are outlined one by one only where a pixel is at least this large, in points.
const LEAST_TAP: f32 = 3.0;
/// How much of the cut-off part of a picture shows through.
const CUT_OFF_OPACITY: f32 = 0.3;

pub(super) struct InputView {
    picture: Picture,
    values: PrintedValues,
    surround: Option<(Arc<Surround>, TextureHandle)>,
    heat: HeatOverlay,
    brush: Brush,
}

impl InputView {
    pub(super) fn new(screen: &Screen) -> Self {
        Self {
            picture: Picture::new(screen),
            values: PrintedValues::default(),
            surround: None,
            heat: HeatOverlay::default(),
            brush: Brush::default(),
        }
    }

    /// Under a class's heat map or a brush, it needs room more than the maps or what is cut off do.
    pub(super) fn is_in_use(&self, view: &View) -> bool {
        view.why.class.is_some() || self.brush.is_on
    }

    pub(super) fn show(
        &mut self,
        ui: &mut Ui,
        cx: &mut ViewContext,
        view_data: &ViewData,
        max_height: f32,
    ) {
        let (source, marked) = (&view_data.source, cx.marked(view_data));
        let channel = cx.view.channel.unwrap_or(0).min(source.shape().c - 1);
        ui.horizontal(|ui| {
            let is_whole = [1, 3].contains(&source.shape().c);
            widgets::heading(
                ui,
                &if is_whole { "Input".into() } else { format!("Input {channel}") },
            );
            let field = field_of(view_data, marked.unwrap_or_default());
            let text = format!("receptive field {}×{}", field.rows.len(), field.columns.len());
            self.brush.switch(ui);
            if self.brush.is_on {
                return widgets::flush_right(ui, |ui| self.brush.controls(ui, cx));
            }
            widgets::trailing(ui, |ui| {
                ui.add(egui::Label::new(egui::RichText::new(text).small().weak()).truncate())
                    .on_hover_text("How much of the input one output pixel depends on")
            });
        });

        let signal = signal(view_data, channel);
        let aspect = if signal.is_some() { LINE_ASPECT } else { Grid::aspect(source.shape()) };
        // Everything is in the frame's pixels, and what a crop has cut off lies around those.
        let frame = Rect::from_min_size(pos2(0.0, 0.0), size_of_maps(source.shape()));
        let surround = view_data.request.surround.as_ref();
        let most = if self.is_in_use(&cx.view) { 1.12 } else { 1.5 };
        let whole = surround.map_or(frame, |surround| in_sight(surround.placement, frame, most));
        let aspect = aspect * (whole.aspect_ratio() / frame.aspect_ratio());
        let height = (ui.available_width() / aspect).min(max_height);
        let (id, line) = ui.allocate_space(vec2(ui.available_width(), height));
        let outer = Rect::from_center_size(line.center(), vec2(height * aspect, height));
        let around = Viewport { screen: outer, region: whole };
        let screen = around.to_screen(frame).round_to_pixels(ui.pixels_per_point());
        let response =
            ui.interact(screen, id, Sense::click_and_drag()).accessible_name("Input picture");
        cx.steer(&response, view_data);
        if !(self.brush.is_on && response.dragged_by(egui::PointerButton::Primary)) {
            navigate(&response, screen, &mut cx.view.zoom, view_data.maps.shape());
        }
        if response.clicked_by(egui::PointerButton::Primary) {
            response.surrender_focus();
        }
        let viewport = Viewport { screen, region: region(view_data, cx.view.zoom) };
        if self.brush.is_on {
            self.brush.paint(cx, &response, viewport, source.shape());
        } else if let Some(pointer) = response.hover_pos().filter(|_| !response.has_focus()) {
            let [y, x] = viewport.pixel_at(pointer, source.shape());
            let [y, x] = view_data.snapshot.graph.centred_on(view_data.maps.id, y, x);
            cx.cursor.point_at(Index::new(view_data.maps.image, cx.view.map, y, x));
            if response.clicked() {
                cx.view.pin = Some([y, x]);
            }
        }

        let (painter, palette) = (ui.painter_at(screen), Palette::new(&cx.view, ui.ctx()));
        if let Some(surround) = surround {
            // It zooms with the frame.
            let picture = viewport.to_screen(picture_of(surround.placement));
            self.paint_surround(&ui.painter_at(outer), surround, picture);
            if viewport.region == frame {
                let stroke = (1.0, ui.visuals().strong_text_color());
                ui.painter().rect_stroke(screen, 0, stroke, egui::StrokeKind::Outside);
            }
        }
        painter.rect_filled(screen, 0, theme::colours(ui.ctx()).control);
        self.picture.paint(
            &painter,
            (&source.value, source.image),
            viewport.region,
            &[(screen, source_tile(source, channel))],
            &palette,
        );
        // The paint shows through, while there is painting to do.
        let mut over = painter.clone();
        over.multiply_opacity(if self.brush.is_on { 0.6 } else { 1.0 });
        self.heat.paint(&over, cx, viewport);
        if source.shape().c != 3 {
            let grey = |value, scale: Scale| Color32::from_gray((scale.share(value) * 255.0) as u8);
            self.values.paint(
                &painter,
                cx,
                (view_data.serial, &source.value, source.image),
                &[(channel, viewport)],
                |_| source.scales[0],
                grey,
            );
        }
        if let Some(values) = signal {
            paint_line(&painter, viewport, values);
        }
        if let Some(at) = marked {
            paint_reads(
                &ui.painter_at(screen.expand(3.0)),
                viewport,
                view_data,
                at,
                cx.cursor.tap(),
            );
        }
        self.brush.outline(&painter, &response);
        which_one(ui, cx, view_data);
    }

    fn paint_surround(&mut self, painter: &egui::Painter, surround: &Arc<Surround>, place: Rect) {
        self.surround.take_if(|(drawn, _)| !Arc::ptr_eq(drawn, surround));
        let (_, texture) = self.surround.get_or_insert_with(|| {
            let picture = &surround.picture;
            let image = ColorImage::from_rgb([picture.width, picture.height], &picture.bytes);
            (
                surround.clone(),
                painter.ctx().load_texture("surround", image, TextureOptions::LINEAR),
            )
        });
        let all = Rect::from_min_max(pos2(0.0, 0.0), pos2(1.0, 1.0));
        painter.image(texture.id(), place, all, Color32::WHITE.gamma_multiply(CUT_OFF_OPACITY));
    }
}

fn size_of_maps(shape: Shape) -> egui::Vec2 {
    vec2(shape.w as f32, shape.h as f32)
}

/// The whole picture, in the frame's pixels.
fn picture_of(Placement { scaled, offset, .. }: Placement) -> Rect {
    let corner = pos2(-offset[1] as f32, -offset[0] as f32);
    Rect::from_min_size(corner, vec2(scaled[1] as f32, scaled[0] as f32))
}

/// The frame and its picture, but at `most` so many times the frame's size.
fn in_sight(placement: Placement, frame: Rect, most: f32) -> Rect {
    picture_of(placement).union(frame).intersect(frame.scale_from_center(most))
}

/// The values of a source of one row, while its maps are lines.
fn signal(view_data: &ViewData, channel: usize) -> Option<&[f32]> {
    match (view_data.portrait.as_deref()?, &view_data.request.frame) {
        (Portrait::Lines(_), Frame::Values(tensor)) if tensor.shape().h == 1 => {
            Some(tensor.plane(view_data.source.image, channel))
        }
        _ => None,
    }
}

/// The image of a batch, and the file of a folder.
fn which_one(ui: &mut Ui, cx: &mut ViewContext, view_data: &ViewData) {
    let images = view_data.source.shape().n;
    if images > 1 {
        let (tooltip, all) = ("Which image of the batch is shown", 0..=images - 1);
        widgets::slider_row(ui, "Image", tooltip, &mut cx.view.image, [all.clone(), all]);
    }
    let names =
        cx.session.input().status.timeline.as_ref().and_then(|timeline| timeline.names.as_ref());
    if let Some(name) = names.and_then(|names| names.get(view_data.request.position)) {
        widgets::note(ui, name);
    }
}

fn field_of(view_data: &ViewData, at: Index) -> Field {
    let fields = view_data.snapshot.graph.receptive_fields(view_data.maps.id, at.y, at.x);
    // A network can pad its maps with values that come from nowhere.
    fields.into_iter().next().flatten().unwrap_or(Field { rows: 0..0, columns: 0..0 })
}

/// All that the visible part of the maps reads, in the picture's proportions; the whole picture at most.
fn region(view_data: &ViewData, zoom: Zoom) -> Rect {
    let (input, output) = (view_data.source.shape(), view_data.maps.shape());
    let (size, zoom) = (size_of_maps(input), zoom.clamped(output.h.max(output.w)));
    let rect_of = |y: usize, x: usize| {
        let Field { rows, columns } = field_of(view_data, Index::new(0, 0, y, x));
        Rect::from_min_max(
            pos2(columns.start as f32, rows.start as f32),
            pos2(columns.end as f32, rows.end as f32),
        )
    };
    let (first, last) = (rect_of(0, 0), rect_of(output.h - 1, output.w - 1));
    let step = (last.center() - first.center())
        / vec2(output.w as f32 - 1.0, output.h as f32 - 1.0).max(vec2(1.0, 1.0));
    let visible = Viewport::region(zoom, output);
    let share = (((visible.size() - vec2(1.0, 1.0)) * step + first.size()) / size).max_elem();
    if share >= 1.0 || zoom.factor == 1.0 {
        return Rect::from_min_size(pos2(0.0, 0.0), size);
    }
    Rect::from_center_size(
        first.center() + (visible.center().to_vec2() - vec2(0.5, 0.5)) * step,
        size * share,
    )
}

/// The taps of a layer that reads the picture itself; deeper in the stack, the receptive field.
fn paint_reads(
    painter: &egui::Painter,
    viewport: Viewport,
    view_data: &ViewData,
    at: Index,
    pointed: Option<[usize; 2]>,
) {
    let colours = theme::DARK;
    let geometry = view_data
        .node()
        .filter(|node| node.inputs[0] == NodeId::INPUT)
        .map(|node| node.op.geometry());
    let field = viewport.field(&field_of(view_data, at));
    let pixel = viewport.pixel_size().min_elem();
    let Some(geometry) = geometry.filter(|g| {
        pixel * g.x().dilation.min(g.y().dilation) as f32 >= LEAST_TAP && g.tap_count() <= 1024
    }) else {
        return widgets::outline(painter, field, colours.input, 9.0);
    };
    let taps: Vec<_> = geometry.taps(at.y, at.x).collect();
    let place = |tap: &crate::math::conv::Tap| viewport.pixel(tap.position.0, tap.position.1);
    if pixel < 8.0 {
        widgets::outline(painter, field.expand(2.0), colours.input, 9.0);
        for tap in &taps {
            painter.circle(place(tap).center(), 1.5, colours.input, (0.5, Color32::BLACK));
        }
    } else {
        taps.iter()
            .for_each(|tap| widgets::outline(painter, place(tap).shrink(1.0), colours.input, 0.0));
    }
    if let Some(tap) = taps.iter().find(|tap| Some([tap.ky, tap.kx]) == pointed) {
        widgets::outline(painter, place(tap).shrink(1.0), colours.filter, 5.0);
    }
}
