//! Faces in place of the maps.

use egui::{Response, Sense, Ui, vec2};

use super::collector::State;
use super::{LikesView, face};
use crate::app::session::Command;
use crate::draw::display::{Grid, MapFace, Page, number, paint_footnote, theme};
use crate::draw::export::FaceSheet;
use crate::explain::likes::Hit;
use crate::model::evaluation::ViewData;
use crate::model::scene::{Among, Face};
use crate::source::Source;
use crate::ui::shell::Action;
use crate::ui::{ViewContext, focus, widgets};

const FOOTNOTE: f32 = 30.0;

impl LikesView {
    pub(in crate::ui) fn grid(&mut self, ui: &mut Ui, cx: &mut ViewContext, view_data: &ViewData) {
        let (_, area) = ui.allocate_space(ui.available_size());
        let (kind, maps) = (face(&cx.view), Page::maps(view_data, &cx.view));
        let FaceSheet { faces, footnote } = self.faces(cx, view_data, &maps);
        let response = ui.interact(area, focus::picture(), Sense::click());
        let response = response.accessible_name("Maps grid");
        cx.steer(&response, view_data);

        let tiles = area.with_max_y(area.bottom() - FOOTNOTE);
        let grid = Grid::fit(tiles, faces.len(), MapFace::aspect(&faces), ui.pixels_per_point());
        cx.chrome.columns = grid.columns;
        let mut painter = ui.painter_at(area.expand(4.0));
        if cx.session.is_stale() {
            painter.multiply_opacity(0.35);
        }
        self.painter.paint_grid(&painter, &grid, &faces);
        let top = grid.tiles[faces.len() - 1].bottom() + 4.0;
        let below =
            egui::Rect::from_min_size([area.left(), top].into(), vec2(area.width(), FOOTNOTE));
        paint_footnote(&painter, below, &footnote);
        ui.interact(below, response.id.with("footnote"), Sense::hover()).accessible_name(&footnote);

        let selected = cx.chosen(view_data).c;
        let tiles = maps.iter().zip(&grid.tiles).zip(&faces).filter(|_| kind != Face::Components);
        for ((&map, &tile), face) in tiles {
            if map == selected && maps.len() > 1 {
                let edge = (2.0, theme::colours(ui.ctx()).accent);
                painter.rect_stroke(tile.expand(1.0), 2, edge, egui::StrokeKind::Outside);
            }
            let Some(pointer) = response.hover_pos().filter(|&at| tile.contains(at)) else {
                continue;
            };
            if kind == Face::Patches {
                self.name_patch(
                    &response,
                    map,
                    face.cells(tile).position(|it| it.contains(pointer)),
                );
            }
            if response.clicked() {
                cx.view.map = map;
                response.surrender_focus();
            }
            if response.double_clicked() {
                Action::Solo.perform(cx);
            }
        }
        cx.chrome.faces = Some(FaceSheet { faces, footnote });
    }

    /// There is at least one.
    fn faces(&self, cx: &ViewContext, view_data: &ViewData, maps: &[usize]) -> FaceSheet {
        let layer = &view_data.graph.network.layers[view_data.layer].title;
        let blank = || maps.iter().map(|map| MapFace::single(map, None)).collect();
        let (faces, text) = match (face(&cx.view), self.collector.best(), &self.glance) {
            (Face::Patches, Some(best), _) => {
                let faces = maps.iter().map(|&map| MapFace::of_patches(best, map)).collect();
                (faces, format!("the best patches of {}", self.pictures_seen(cx)))
            }
            (Face::Patches, None, _) => match cx.view.likes.among {
                Some(_) => (blank(), "no patches yet".into()),
                None => {
                    (blank(), "choose where to look for patches, under “What maps like”".into())
                }
            },
            (Face::Components, _, Some(Ok((glance, face)))) => {
                let [red, green, blue] = glance.shares.map(number::percent);
                let text = format!("red has {red} of the variance, green {green} and blue {blue}");
                (vec![MapFace { title: "Main components".into(), ..face.clone() }], text)
            }
            (Face::Components, _, problem) => {
                let problem = problem.as_ref().and_then(|it| it.as_ref().err().cloned());
                (vec![MapFace::single("Main components", None)], problem.unwrap_or("…".into()))
            }
            _ => {
                // A condition is of the present input, which this picture is not.
                let name =
                    |map| view_data.map_name(map).filter(|_| view_data.condition(map).is_none());
                let face = |&map: &usize| MapFace {
                    remark: name(map).unwrap_or_default(),
                    ..MapFace::single(map, self.synthesiser.picture(map))
                };
                let done = maps.iter().filter(|&&map| self.synthesiser.is_finished(map)).count();
                let text = match self.synthesiser.problem() {
                    Some(problem) => problem.into(),
                    None if done == maps.len() => "what each map looks for".into(),
                    None => format!("what each map looks for; {done} of {} finished", maps.len()),
                };
                (maps.iter().map(face).collect(), text)
            }
        };
        FaceSheet { faces, footnote: format!("{layer}: {text}") }
    }

    /// Such as "120 pictures in photos".
    pub(super) fn pictures_seen(&self, cx: &ViewContext) -> String {
        let count = self.collector.best().map_or(0, |best| best.pictures);
        let pictures = format!("{count} picture{}", if count == 1 { "" } else { "s" });
        let is_whole = self.collector.found.as_ref().is_some_and(|it| it.state == State::Done);
        match &cx.view.likes.among {
            Some(Among::File(path)) => {
                let first = if is_whole || count == 0 { "" } else { "the first " };
                format!("{first}{pictures} in {}", Source::File(path.clone()).title())
            }
            _ => format!("{pictures} shown"),
        }
    }

    pub(super) fn hit(&self, map: usize, rank: usize) -> Option<&Hit> {
        self.collector.best()?.hits.get(map)?.get(rank).filter(|hit| hit.patch.is_some())
    }

    pub(super) fn name_patch(&self, response: &Response, map: usize, rank: Option<usize>) {
        if let Some(Hit { file, value, at: [y, x], .. }) = rank.and_then(|it| self.hit(map, it)) {
            response.clone().on_hover_ui_at_pointer(|ui| {
                ui.label(&**file);
                widgets::note(ui, format!("{} at y {y}, x {x}", number::significant(*value, 3)));
            });
        }
    }

    /// Makes the picture that a scan found it in the input, with its pixel pinned.
    pub(super) fn open(&mut self, cx: &mut ViewContext, hit: &Hit) {
        let Some(Among::File(path)) = &cx.view.likes.among else { return };
        let source = Source::File(path.clone());
        if cx.session.scene().source != source {
            cx.send(Command::OpenSource(source.clone()));
        }
        self.seeking = Some((source, hit.clone()));
        cx.ctx.request_repaint();
    }
}
