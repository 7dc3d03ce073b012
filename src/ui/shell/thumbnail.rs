//! A starting scene's picture. The scene is run, small, on its own kernels.

use std::sync::Arc;

use anyhow::Result;
use egui::{Painter, Pos2, Rect, Ui, Vec2, vec2};

use crate::base::progress::Progress;
use crate::compute::engine::{Engine, RunMode};
use crate::compute::gpu::Gpu;
use crate::debug::memory::Subject;
use crate::draw::display::{FlatPicture, Palette, Picture, Screen, Viewport, source_tile, theme};
use crate::math::layout::Folding;
use crate::model::evaluation::{Evaluator, Request, Scale, ViewData};
use crate::model::import::Hub;
use crate::model::scene::{SceneFile, StartingScene, Workspace};
use crate::source::{FeedOptions, FeedSize};
use crate::ui::ViewContext;
use crate::ui::query::Query;

const PIXELS: usize = 256 * 256;

pub(super) struct Thumbnail {
    result: Query<(), Result<(SceneFile, Arc<ViewData>)>>,
    maps: Picture,
    buffer: FlatPicture,
}

impl Thumbnail {
    pub(super) fn new(screen: &Screen) -> Self {
        let (maps, buffer) = (Picture::new(screen), FlatPicture::thumbnail(screen));
        Self { result: Query::default(), maps, buffer }
    }

    pub(super) fn paint(
        &mut self,
        ui: &Ui,
        cx: &ViewContext,
        start: &'static StartingScene,
        area: Rect,
    ) {
        let (painter, colours) = (ui.painter_at(area), theme::colours(ui.ctx()));
        painter.rect_filled(area, 0, colours.canvas);
        let gpu = cx.screen.gpu.clone();
        match self.result.get(ui.ctx(), (), move || run(start, gpu)) {
            None => egui::Spinner::new()
                .paint_at(ui, Rect::from_center_size(area.center(), Vec2::splat(16.0))),
            Some((_, Err(error))) => {
                let font = theme::regular(11.0);
                let text = painter.layout(error.to_string(), font, colours.bad, area.width());
                painter.galley(area.min, text, colours.bad);
            }
            Some((_, Ok((file, view_data)))) => {
                let palette = Palette::new(&file.view, ui.ctx());
                match buffer_named(&file.view.debug.memory.shown, view_data) {
                    Some(subject) => paint_buffer(&mut self.buffer, &painter, &subject, &palette),
                    None => paint_maps(&mut self.maps, &painter, view_data, &palette),
                }
            }
        }
    }
}

/// It downloads nothing: with no model on this computer, only the input is shown.
fn run(start: &StartingScene, gpu: Arc<Gpu>) -> Result<(SceneFile, Arc<ViewData>)> {
    let scratch = tempfile::tempdir()?;
    let mut file = start.open(scratch.path())?;
    if start.repository().is_some_and(|repository| Hub::for_user().cached(repository).is_none()) {
        file.scene.network = None;
    }
    if file.view.debug.memory.shown.is_empty() {
        file.view.workspace = Workspace::Explore;
    }
    let asked = file.scene.feeding().options(&file.scene.source);
    let options = match asked.size {
        FeedSize::Full => FeedOptions { size: FeedSize::AtMost { pixels: PIXELS }, ..asked },
        _ => asked,
    };
    let frame = file.scene.source.frame(options, 0)?.frame;
    let mut request = Request::still(file.scene.clone(), frame, &file.view);
    request.focus.alone = true;
    let mut evaluator = Evaluator::new(Engine::new(gpu, RunMode::Once));
    Ok((file, evaluator.show(request, &Progress::default())?))
}

fn buffer_named(name: &str, view_data: &ViewData) -> Option<Subject> {
    let memory = view_data.snapshot.outputs[view_data.selected.0].memory.as_deref()?;
    Subject::operands(memory, 0, view_data.node()?).into_iter().find(|it| it.name == name)
}

/// It holds copies of a photo's pixels, which lie between 0 and 1.
fn paint_buffer(
    picture: &mut FlatPicture,
    painter: &Painter,
    subject: &Subject,
    palette: &Palette,
) {
    let (len, line) = (subject.flat.size(), subject.memory.places().iter());
    let row =
        line.rev().find(|place| place.stride * place.stride >= len).map_or(len, |it| it.stride);
    let folding = Folding::filling(len, row, len / row, 1.0);
    let region = Rect::from_min_size(Pos2::ZERO, folding.size().map(|cells| cells as f32).into());
    let viewport = Viewport { screen: painter.clip_rect(), region };
    let (tile, paper) = (Palette::tile(0, Scale::UNIT), theme::colours(painter.ctx()).canvas);
    picture.paint(painter, (&subject.flat, folding), viewport, (tile, palette), paper);
}

/// The first few, cropped so that they fill the painter.
fn paint_maps(picture: &mut Picture, painter: &Painter, view_data: &ViewData, palette: &Palette) {
    let (maps, area, has_layer) =
        (&view_data.maps, painter.clip_rect(), view_data.node().is_some());
    let shape = maps.shape();
    let [columns, rows] = match shape.c {
        _ if !has_layer => [1, 1],
        ..=5 => [shape.c, 1],
        6..12 => [3, 2],
        _ => [4, 3],
    };
    let pitch = (area.size() + Vec2::splat(2.0)) / vec2(columns as f32, rows as f32);
    let (size, whole) = (pitch - Vec2::splat(2.0), vec2(shape.w as f32, shape.h as f32));
    let seen = size * (whole / size).min_elem();
    let region = Rect::from_min_size(((whole - seen) * vec2(0.5, 0.25)).to_pos2(), seen);
    let tiles = (0..columns * rows).map(|map| {
        let corner = area.min + pitch * vec2((map % columns) as f32, (map / columns) as f32);
        let tile = match has_layer {
            true => Palette::tile(map, maps.scales[map]),
            false => source_tile(&view_data.source, 0),
        };
        (Rect::from_min_size(corner, size), tile)
    });
    picture.paint(painter, (&maps.value, 0), region, &Vec::from_iter(tiles), palette);
}
