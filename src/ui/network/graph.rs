//! The picture of the graph: a card for each fused layer, and under them an overview of where the time goes.

use std::collections::HashMap;
use std::sync::Arc;

use egui::{Pos2, Rect, Sense, Stroke, Ui, Vec2, pos2, vec2};

use super::card::Scenery;
use crate::app::session::Command;
use crate::compute::engine::{Summary, TileRequest};
use crate::compute::graph::NodeId;
use crate::draw::display::{Palette, Picture, Screen, source_tile, theme};
use crate::model::evaluation::{Scale, ViewData};
use crate::model::network::Card;
use crate::model::scene::{LayerId, SceneGraph, Workspace};
use crate::ui::query::Query;
use crate::ui::{ViewContext, focus};

const CARD: Vec2 = vec2(172.0, 40.0);
const PITCH: Vec2 = vec2(190.0, 48.0);
/// The most of the window's height that the lanes take, though two are always in sight.
const SHARE: f32 = 0.23;
const OVERVIEW: f32 = 14.0;
/// On video, thumbnails choose their map anew once in this many frames.
const CHOOSE_EVERY: u64 = 60;

/// For each node, a map and its scale.
type Liveliest = HashMap<NodeId, (usize, Scale)>;

pub(super) struct GraphPicture {
    screen: Screen,
    /// For the cards in sight.
    thumbnails: HashMap<usize, Picture>,
    /// The liveliest map of each node in sight.
    liveliest: Query<(usize, u64, Vec<NodeId>), Liveliest>,
    /// The layer that was last brought into sight.
    followed: Option<usize>,
    /// The point of the graph at the picture's top left corner.
    offset: Vec2,
    /// Where that is heading.
    target: Vec2,
}

/// Debug looks into a card's convolution, and the other workspaces at its result.
fn select(cx: &mut ViewContext, graph: &SceneGraph, last: usize) {
    let window = graph.window_beside(last).filter(|_| cx.view.workspace == Workspace::Debug);
    cx.send(Command::SelectLayer(LayerId::Trained(window.unwrap_or(last))));
}

fn place(card: &Card) -> Rect {
    Rect::from_min_size((vec2(card.column as f32, card.lane as f32) * PITCH).to_pos2(), CARD)
}

impl GraphPicture {
    pub(super) fn new(screen: &Screen) -> Self {
        let (thumbnails, liveliest, followed, offset, target) = Default::default();
        Self { screen: screen.clone(), thumbnails, liveliest, followed, offset, target }
    }

    pub(super) fn show(&mut self, ui: &mut Ui, cx: &mut ViewContext, view_data: &ViewData) {
        let (graph, colours) = (&*view_data.graph, theme::colours(ui.ctx()));
        let scenery = Scenery { view_data, comparison: cx.session.comparison(view_data), colours };
        let extent = graph
            .cards()
            .iter()
            .fold(Vec2::ZERO, |extent, card| extent.max(place(card).max.to_vec2()));
        let room = (ui.ctx().content_rect().height() * SHARE / PITCH.y).floor();
        let lanes = (extent.y / PITCH.y).ceil().min(room).max(2.0);
        let height = lanes * PITCH.y - 2.0;
        let (area, background) =
            ui.allocate_exact_size(vec2(ui.available_width(), height), Sense::DRAG);
        let trained = graph.position(cx.view.layer).filter(|&at| at < graph.network.trained);
        let selected = trained.and_then(|layer| graph.card_of(layer));
        // Behind a hand-built layer, the card that it follows stays in sight.
        let anchor =
            trained.or(cx.session.scene().followed_layer(&graph.network).ok()).unwrap_or(0);
        let anchored = graph.card_of(anchor).expect("every trained layer has a card");
        self.navigate(&background, place(anchored), extent, anchor);

        let shift = (area.min - self.offset.round()).to_vec2();
        let painter = ui.painter_at(area.expand(1.0));
        for card in graph.cards() {
            for from in card.inputs.iter().map(|&input| &graph.cards()[input]) {
                let colour = if [Some(card), Some(from)].contains(&selected) {
                    colours.accent
                } else {
                    colours.weak.gamma_multiply(0.6)
                };
                painter.line(
                    edge(from, card).into_iter().map(|point| point + shift).collect(),
                    Stroke::new(1.2, colour),
                );
            }
        }
        let cards = graph.cards().iter().enumerate();
        let in_sight: Vec<_> =
            cards.filter(|(_, card)| place(card).translate(shift).intersects(area)).collect();
        let tiles = self.tiles(
            ui,
            view_data,
            in_sight.iter().filter_map(|(_, card)| graph.home(card.last())).collect(),
        );
        self.thumbnails.retain(|number, _| in_sight.iter().any(|(other, _)| other == number));
        let palette = Palette::new(&cx.view, ui.ctx());
        for (number, card) in in_sight {
            let rect = place(card).translate(shift);
            let response =
                ui.interact(rect.intersect(area), ui.scope_id().with(number), Sense::click());
            let name = &graph.network.layers[card.last()].name;
            let response = response
                .accessible_name(format!("Layer {name}"))
                .on_hover_ui(|ui| scenery.tooltip(ui, card));
            if response.clicked() {
                select(cx, graph, card.last());
            }
            let thumbnail = scenery.paint_card(
                &painter,
                card,
                rect,
                Some(card) == selected,
                response.hovered(),
            );
            let shown = match number {
                0 => Some((NodeId::INPUT, source_tile(&view_data.source, 0))),
                _ => graph.home(card.last()).and_then(|home| Some((home, *tiles.get(&home)?))),
            };
            if let Some((home, tile)) = shown {
                let value = view_data.snapshot.value(home);
                let region = Rect::from_min_size(
                    Pos2::ZERO,
                    vec2(value.shape().w as f32, value.shape().h as f32),
                );
                let fitted = Rect::from_center_size(
                    thumbnail.center(),
                    region.size() * (thumbnail.size() / region.size()).min_elem(),
                );
                let picture =
                    self.thumbnails.entry(number).or_insert_with(|| Picture::new(&self.screen));
                let image = view_data.maps.image.min(value.shape().n - 1);
                picture.paint(&painter, (value, image), region, &[(fitted, tile)], &palette);
            }
        }
        if let Some(layer) = self.overview(ui, &scenery, anchored, extent.x, area.width()) {
            select(cx, graph, layer);
        }
    }

    /// A drag or the wheel pans, and a newly selected layer glides into sight.
    fn navigate(&mut self, area: &egui::Response, selected: Rect, extent: Vec2, layer: usize) {
        let size = area.rect.size();
        if self.followed.replace(layer) != Some(layer) {
            let wanted = selected.expand2(vec2(PITCH.x.min((size.x - CARD.x) / 2.0), 0.0));
            self.target = self.target.min(wanted.min.to_vec2()).max(wanted.max.to_vec2() - size);
        }
        let wheel = match area.contains_pointer() {
            true => area.ctx.input_mut(|input| std::mem::take(&mut input.smooth_scroll_delta)),
            false => Vec2::ZERO,
        };
        let moved = area.drag_delta() + vec2(2.0 * (wheel.x + wheel.y), 0.0);
        self.target = (self.target - moved).min(extent + vec2(1.0, 6.0) - size).max(Vec2::ZERO);
        let rest = self.target - self.offset;
        if area.dragged() || moved != Vec2::ZERO || rest.length() < 1.0 {
            self.offset = self.target;
        } else {
            self.offset += rest * (1.0 - (-18.0 * area.ctx.input(|input| input.stable_dt)).exp());
            area.ctx.request_repaint();
            crate::ui::query::mark_busy(&area.ctx);
        }
    }

    fn tiles(
        &mut self,
        ui: &Ui,
        view_data: &ViewData,
        nodes: Vec<NodeId>,
    ) -> HashMap<NodeId, TileRequest> {
        let (gpu, snapshot, image) =
            (self.screen.gpu.clone(), view_data.snapshot.clone(), view_data.maps.image);
        let age = if view_data.request.is_moving {
            view_data.serial / CHOOSE_EVERY
        } else {
            view_data.serial
        };
        let key = (Arc::as_ptr(&view_data.graph) as usize, age, nodes.clone());
        let choose = move || {
            let liveliest = |node: NodeId| {
                let value = snapshot.value(node);
                let summaries =
                    gpu.scoped(|| value.summaries(&gpu, image.min(value.shape().n - 1))).ok()?;
                let spread = |summary: &Summary| summary.rms.powi(2) - summary.mean.powi(2);
                let (map, summary) = summaries
                    .iter()
                    .enumerate()
                    .max_by(|a, b| spread(a.1).total_cmp(&spread(b.1)))?;
                // A few outliers should not leave the rest dark.
                let reach = 3.0 * spread(summary).max(0.0).sqrt();
                let scale = Scale::holding(
                    summary.low.max(summary.mean - reach),
                    summary.high.min(summary.mean + reach),
                );
                Some((node, (map, scale)))
            };
            nodes
                .into_iter()
                .filter(|&node| snapshot.graph.shape(node).area() > 1)
                .filter_map(liveliest)
                .collect()
        };
        let Some((_, chosen)) = self.liveliest.get(ui.ctx(), key, choose) else {
            return HashMap::new();
        };
        // The answer may still be an earlier network's.
        let fits = |node: NodeId, map| {
            view_data.snapshot.outputs.get(node.0).is_some_and(|o| map < o.value.shape().c)
        };
        let fitting = chosen.iter().filter(|(node, (map, _))| fits(**node, *map));
        fitting.map(|(&node, &(map, scale))| (node, Palette::tile(map, scale))).collect()
    }

    /// A bar for each column, as high as its time. It is also the scroll bar. Gives the layer
    /// that a click or an arrow goes to.
    fn overview(
        &mut self,
        ui: &mut Ui,
        scenery: &Scenery,
        selected: &Card,
        extent: f32,
        in_sight: f32,
    ) -> Option<usize> {
        let (area, response) =
            ui.allocate_exact_size(vec2(in_sight, OVERVIEW), Sense::click_and_drag());
        let response = response
            .accessible_name("Overview of the network")
            .on_hover_text("Each layer's time. Click to go to a layer, or drag to move along.");
        let (colours, cards, scale) =
            (scenery.colours, scenery.view_data.graph.cards(), in_sight / extent.max(in_sight));
        if let Some(pointer) = response.interact_pointer_pos() {
            self.target.x = ((pointer.x - area.left()) / scale - in_sight / 2.0)
                .clamp(0.0, (extent - in_sight).max(0.0));
            self.offset = self.target;
            ui.ctx().request_repaint();
        }
        let span = |from: f32, width: f32| {
            area.left() + from * scale..=area.left() + (from + width) * scale
        };
        let window =
            Rect::from_x_y_ranges(span(self.offset.x, in_sight.min(extent)), area.y_range());
        ui.painter().rect_filled(window.expand(1.0), 3, colours.control);
        let mut times = vec![0.0; cards.iter().map(|card| card.column + 1).max().unwrap_or(0)];
        cards.iter().for_each(|card| times[card.column] += scenery.time(card).as_secs_f32());
        let longest = times.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
        let bar = |column: usize, colour| {
            let top = area.bottom() - 2.0 - (OVERVIEW - 3.0) * times[column] / longest;
            let rect =
                Rect::from_x_y_ranges(span(column as f32 * PITCH.x, CARD.x), top..=area.bottom());
            ui.painter().rect_filled(rect, 1, colour);
        };
        (0..times.len()).for_each(|column| bar(column, colours.weak.gamma_multiply(0.45)));
        let is_wrong = |card: &&Card| {
            scenery.differs(card) == Some(true)
                || scenery.view_data.graph.network.tensor(card.last()).is_err()
        };
        cards.iter().filter(is_wrong).for_each(|card| bar(card.column, colours.bad));
        bar(selected.column, colours.accent);

        let clicked = response.interact_pointer_pos().filter(|_| response.clicked());
        let column = match focus::arrows(&response) {
            Some([_, right]) => selected.column.saturating_add_signed(right).min(times.len() - 1),
            None => ((clicked?.x - area.left()) / scale / PITCH.x) as usize,
        };
        cards.iter().find(|card| card.column == column).map(Card::last)
    }
}

/// Straight to the next column; further than that, along the gutter under the lower card.
fn edge(from: &Card, to: &Card) -> Vec<Pos2> {
    let (start, end) = (place(from).right_center(), place(to).left_center());
    let (out, back) = (start.x + 6.0, end.x - 6.0);
    let gutter = place(from).bottom().max(place(to).bottom()) + (PITCH.y - CARD.y) / 2.0;
    let level = if to.column == from.column + 1 { end.y } else { gutter };
    let mut points = vec![
        start,
        pos2(out, start.y),
        pos2(out, level),
        pos2(back, level),
        pos2(back, end.y),
        end,
    ];
    points.dedup();
    points
}
