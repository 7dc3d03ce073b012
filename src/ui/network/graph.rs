//! The picture of the graph: a row of cards to move along, over an overview of them all.

use std::collections::HashSet;
use std::ops::Range;

use egui::epaint::PathShape;
use egui::{Align2, Color32, Painter, Pos2, Rect, Response, Sense, Ui, Vec2, pos2, vec2};

use super::card::Scenery;
use super::overview::{self, Overview};
use super::row::{LEVELS, Link, Row, Unit};
use super::thumbnails::Thumbnails;
use crate::app::session::Command;
use crate::draw::display::{Palette, Screen, theme};
use crate::model::evaluation::ViewData;
use crate::model::import::ModelSource;
use crate::model::scene::{LayerId, SceneGraph, Workspace};
use crate::ui::{ViewContext, icon};

const CARD: Vec2 = vec2(172.0, 40.0);
/// From one card to the next.
const PITCH: f32 = 188.0;
/// Around the cards of an open module.
const FRAME: f32 = 3.0;
/// From one level of links to the next.
const LEVEL: f32 = 3.5;
/// Under the cards, for the links that skip some.
const GUTTER: f32 = 7.0 + LEVEL * LEVELS as f32;
/// The width over which the row fades out where it goes on.
const FADE: f32 = 16.0;

pub(super) struct GraphPicture {
    thumbnails: Thumbnails,
    /// The model that the rest is of.
    model: Option<ModelSource>,
    /// The paths of the modules that are open.
    open: HashSet<String>,
    /// The layer that was last brought into sight.
    followed: Option<usize>,
    /// How far along the row its left edge is.
    offset: f32,
    /// Where that is heading.
    target: f32,
}

/// Debug looks into a card's convolution, and the other workspaces at its result.
fn select(cx: &mut ViewContext, graph: &SceneGraph, last: usize) {
    let window = graph.window_beside(last).filter(|_| cx.view.workspace == Workspace::Debug);
    cx.send(Command::SelectLayer(LayerId::Trained(window.unwrap_or(last))));
}

/// Of the card in this slot, when the row starts at `origin`.
fn place(origin: Pos2, slot: usize) -> Rect {
    Rect::from_min_size(origin + vec2(slot as f32 * PITCH, 0.0), CARD)
}

impl GraphPicture {
    pub(super) fn new(screen: &Screen) -> Self {
        Self {
            thumbnails: Thumbnails::new(screen),
            model: None,
            open: HashSet::new(),
            followed: None,
            offset: 0.0,
            target: 0.0,
        }
    }

    pub(super) fn show(&mut self, ui: &mut Ui, cx: &mut ViewContext, view_data: &ViewData) {
        let (graph, colours) = (&*view_data.graph, theme::colours(ui.ctx()));
        let scenery = Scenery { view_data, comparison: cx.session.comparison(view_data), colours };
        let model = view_data.request.scene.network.as_ref().map(|choice| &choice.model);
        if self.model.as_ref() != model {
            self.model = model.cloned();
            self.open.clear();
            self.followed = None;
        }
        let trained = graph.position(cx.view.layer).filter(|&at| at < graph.network.trained);
        // Behind a hand-built layer, the card that it follows stays in sight.
        let anchor =
            trained.or(cx.session.scene().followed_layer(&graph.network).ok()).unwrap_or(0);
        let is_new = self.followed.replace(anchor) != Some(anchor);
        if is_new {
            self.open_around(graph, anchor);
        }
        let row = Row::new(graph.cards(), &self.open);
        let anchored = row.slot_of(anchor).expect("every trained layer has a card");
        let selected = trained.map(|_| anchored);

        ui.spacing_mut().item_spacing.y = 0.0;
        let size = vec2(ui.available_width(), CARD.y + GUTTER);
        let (area, background) = ui.allocate_exact_size(size, Sense::DRAG);
        let length = place(Pos2::ZERO, row.slots.len() - 1).right();
        if is_new {
            self.bring_into_sight(anchored, area.width());
        }
        self.pan(&background, length);

        let origin = area.min - vec2(self.offset.round(), 0.0);
        let painter = ui.painter_at(area.expand2(vec2(FRAME + 1.0, FRAME + 1.0)));
        let first = (self.offset / PITCH) as usize;
        let end = ((self.offset + area.width()) / PITCH).ceil() as usize;
        let in_sight = first..end.min(row.slots.len());
        paint_structure(&painter, &row, origin, &in_sight, selected);
        let mut squares = Vec::new();
        for at in in_sight {
            let (slot, rect) = (&row.slots[at], place(origin, at));
            let name = &graph.network.layers[slot.last()].title;
            let response = ui
                .interact(rect.intersect(area), ui.scope_id().with(slot.last()), Sense::click())
                .accessible_name(format!("Layer {name}"))
                .on_hover_ui(|ui| scenery.tooltip(ui, slot));
            if response.clicked() {
                match scenery.finding(&slot.layers) {
                    Some(finding) => super::dumps::open(cx, finding),
                    None => select(cx, graph, slot.last()),
                }
            }
            let unit = row.units.iter().find(|unit| unit.slots.start == at);
            let text = rect.with_max_x(rect.right() - if unit.is_some() { 14.0 } else { 0.0 });
            scenery.paint_back(&painter, slot, rect, Some(at) == selected, response.hovered());
            squares.push((
                slot.last(),
                scenery.paint_face(&painter, slot, text, Some(at) == selected),
            ));
            if let Some(unit) = unit
                && (switch(ui, &painter, unit, rect).clicked() || response.double_clicked())
            {
                self.open_or_close(unit, &row, selected, |layer| select(cx, graph, layer));
            }
        }
        self.thumbnails.paint(&painter, view_data, &squares, &Palette::new(&cx.view, ui.ctx()));
        let bounds = painter.clip_rect();
        if self.offset > 0.5 {
            fade(&painter, bounds.left(), bounds.left() + FADE);
        }
        if self.offset + area.width() < length - 0.5 {
            fade(&painter, bounds.right(), bounds.right() - FADE);
        }

        let (whole, response) =
            ui.allocate_exact_size(vec2(area.width(), overview::HEIGHT), Sense::click_and_drag());
        let overview = Overview::new(&scenery, &row, whole, PITCH);
        if let Some(pointer) = response.interact_pointer_pos() {
            let wanted = overview.along(pointer.x) * PITCH - area.width() / 2.0;
            self.target = wanted.min(length - area.width()).max(0.0);
            self.offset = self.target;
            ui.ctx().request_repaint();
        }
        let sight = self.offset / PITCH..(self.offset + area.width()) / PITCH;
        if let Some(at) = overview.show(ui, response, sight, anchored) {
            select(cx, graph, row.slots[at].last());
        }
    }

    /// A closed module shows only its result, so it opens for any other of its layers.
    fn open_around(&mut self, graph: &SceneGraph, layer: usize) {
        let cards = graph.cards();
        let Some(at) = cards.iter().position(|card| card.layers.contains(&layer)) else { return };
        if let Some(unit) = &cards[at].unit
            && cards.get(at + 1).is_some_and(|next| next.unit.as_ref() == Some(unit))
        {
            self.open.insert(unit.clone());
        }
    }

    /// A selection in a module that closes goes to its result.
    fn open_or_close(
        &mut self,
        unit: &Unit,
        row: &Row,
        selected: Option<usize>,
        select: impl FnOnce(usize),
    ) {
        if !self.open.remove(unit.path) {
            self.open.insert(unit.path.into());
        } else if selected.is_some_and(|at| unit.slots.contains(&at)) {
            select(row.slots[unit.slots.end - 1].last());
        }
    }

    /// With a card on either side, if there is room.
    fn bring_into_sight(&mut self, slot: usize, width: f32) {
        let margin = PITCH.min((width - CARD.x) / 2.0);
        let wanted = place(Pos2::ZERO, slot).expand(margin);
        self.target = self.target.min(wanted.left()).max(wanted.right() - width);
    }

    /// A drag or the wheel moves at once, and anything else glides.
    fn pan(&mut self, area: &Response, length: f32) {
        let wheel = match area.contains_pointer() {
            true => area.ctx.input_mut(|input| std::mem::take(&mut input.smooth_scroll_delta)),
            false => Vec2::ZERO,
        };
        let moved = area.drag_delta().x + 2.0 * (wheel.x + wheel.y);
        self.target = (self.target - moved).min(length - area.rect.width()).max(0.0);
        let rest = self.target - self.offset;
        if area.dragged() || moved != 0.0 || rest.abs() < 1.0 {
            self.offset = self.target;
        } else {
            self.offset += rest * (1.0 - (-18.0 * area.ctx.input(|input| input.stable_dt)).exp());
            area.ctx.request_repaint();
            crate::ui::query::mark_busy(&area.ctx);
        }
    }
}

/// The button that opens or closes a module. It is on the first card, so it stays where it is.
fn switch(ui: &Ui, painter: &Painter, unit: &Unit, card: Rect) -> Response {
    let (verb, symbol) = if unit.is_open() { ("Close", icon::LEFT) } else { ("Open", icon::RIGHT) };
    let (rect, name) = (card.with_min_x(card.right() - 20.0), format!("{verb} {}", unit.path));
    let id = ui.scope_id().with(("module", unit.cards.start));
    let response = ui.interact(rect.intersect(painter.clip_rect()), id, Sense::click());
    let colours = theme::colours(ui.ctx());
    if response.hovered() {
        painter.rect_filled(rect.shrink(2.0), 5, colours.hovered);
    }
    let ink = if response.hovered() { colours.text } else { colours.weak };
    painter.text(rect.center(), Align2::CENTER_CENTER, symbol, theme::regular(12.0), ink);
    response.accessible_name(&name).on_hover_text(name)
}

/// Covers the row with the panel's colour: wholly at x = `edge`, and not at all at `inner`.
fn fade(painter: &Painter, edge: f32, inner: f32) {
    let (mut mesh, rows) = (egui::Mesh::default(), painter.clip_rect().y_range());
    for (x, colour) in [(edge, theme::colours(painter.ctx()).panel), (inner, Color32::TRANSPARENT)]
    {
        mesh.colored_vertex(pos2(x, rows.min), colour);
        mesh.colored_vertex(pos2(x, rows.max), colour);
    }
    mesh.add_triangle(0, 1, 2);
    mesh.add_triangle(1, 2, 3);
    painter.add(mesh);
}

/// What lies behind the cards: the frames of open modules, and the links.
fn paint_structure(
    painter: &Painter,
    row: &Row,
    origin: Pos2,
    in_sight: &Range<usize>,
    selected: Option<usize>,
) {
    let colours = theme::colours(painter.ctx());
    for unit in row.units.iter().filter(|unit| unit.is_open()) {
        let cards = place(origin, unit.slots.start).union(place(origin, unit.slots.end - 1));
        let edge = (1.0, colours.weak.gamma_multiply(0.5));
        painter.rect(cards.expand(FRAME), 10, colours.canvas, edge, egui::StrokeKind::Inside);
    }
    let is_lit = |link: &&Link| selected.is_some_and(|at| at == link.from || at == link.to);
    let links =
        row.links.iter().filter(|link| link.from < in_sight.end && link.to >= in_sight.start);
    let (lit, others): (Vec<_>, Vec<_>) = links.partition(is_lit);
    let quiet = colours.panel.lerp_to_gamma(colours.weak, 0.6);
    others.into_iter().for_each(|link| paint_link(painter, link, origin, quiet));
    lit.into_iter().for_each(|link| paint_link(painter, link, origin, colours.accent));
}

/// Straight to the next card; further than that, under those between.
fn paint_link(painter: &Painter, link: &Link, origin: Pos2, colour: Color32) {
    let (from, to) = (place(origin, link.from), place(origin, link.to));
    let (line, tip, heading) = match link.level {
        None => (vec![from.right_center(), to.left_center()], to.left_center(), Vec2::RIGHT),
        Some(level) => {
            let (inset, bend) = (14.0 + 7.0 * level as f32, 3.0);
            let (left, right, top) = (from.right() - inset, to.left() + inset, from.bottom());
            let bottom = top + 7.5 + LEVEL * level as f32;
            let line = vec![
                pos2(left, top),
                pos2(left, bottom - bend),
                pos2(left + bend, bottom),
                pos2(right - bend, bottom),
                pos2(right, bottom - bend),
                pos2(right, top),
            ];
            (line, pos2(right, top), Vec2::UP)
        }
    };
    painter.line(line, (1.2, colour));
    let (base, side) = (tip - 4.5 * heading, 3.0 * heading.rot90());
    let head = vec![tip, base - side, base + side];
    painter.add(PathShape::convex_polygon(head, colour, egui::Stroke::NONE));
}
