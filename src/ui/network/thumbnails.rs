//! The small picture on each card: its liveliest map.

use std::collections::HashMap;
use std::sync::Arc;

use egui::{Painter, Pos2, Rect, vec2};

use crate::compute::engine::{Summary, TileRequest};
use crate::compute::graph::NodeId;
use crate::draw::display::{Grid, Palette, Picture, Screen, source_tile};
use crate::model::evaluation::{Scale, ViewData};
use crate::ui::query::Query;

/// On video, thumbnails choose their map anew once in this many frames.
const CHOOSE_EVERY: u64 = 60;

/// For each node, a map and its scale.
type Liveliest = HashMap<NodeId, (usize, Scale)>;

pub(super) struct Thumbnails {
    screen: Screen,
    /// For the layers in sight.
    pictures: HashMap<usize, Picture>,
    liveliest: Query<(usize, u64, Vec<NodeId>), Liveliest>,
}

impl Thumbnails {
    pub(super) fn new(screen: &Screen) -> Self {
        Self { screen: screen.clone(), pictures: HashMap::new(), liveliest: Query::default() }
    }

    /// `places` has each layer in sight, and the square for its picture.
    pub(super) fn paint(
        &mut self,
        painter: &Painter,
        view_data: &ViewData,
        places: &[(usize, Rect)],
        palette: &Palette,
    ) {
        let graph = &view_data.graph;
        let nodes = places.iter().filter_map(|&(layer, _)| graph.drawn(layer)).collect();
        let tiles = self.tiles(painter.ctx(), view_data, nodes);
        self.pictures.retain(|layer, _| places.iter().any(|(other, _)| other == layer));
        for &(layer, square) in places {
            let shown = match layer {
                0 => Some((NodeId::INPUT, source_tile(&view_data.source, 0))),
                _ => graph.drawn(layer).and_then(|home| Some((home, *tiles.get(&home)?))),
            };
            let Some((home, tile)) = shown else { continue };
            let value = view_data.snapshot.value(home);
            let shape = value.shape();
            let region = Rect::from_min_size(Pos2::ZERO, vec2(shape.w as f32, shape.h as f32));
            let size = vec2(Grid::aspect(shape), 1.0);
            let fitted =
                Rect::from_center_size(square.center(), size * (square.size() / size).min_elem());
            let picture = self.pictures.entry(layer).or_insert_with(|| Picture::new(&self.screen));
            let image = view_data.maps.image.min(shape.n - 1);
            picture.paint(painter, (value, image), region, &[(fitted, tile)], palette);
        }
    }

    fn tiles(
        &mut self,
        ctx: &egui::Context,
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
        let Some((_, chosen)) = self.liveliest.get(ctx, key, choose) else {
            return HashMap::new();
        };
        // The answer may still be an earlier network's.
        let fits = |node: NodeId, map| {
            view_data.snapshot.outputs.get(node.0).is_some_and(|o| map < o.value.shape().c)
        };
        let fitting = chosen.iter().filter(|(node, (map, _))| fits(**node, *map));
        fitting.map(|(&node, &(map, scale))| (node, Palette::tile(map, scale))).collect()
    }
}
