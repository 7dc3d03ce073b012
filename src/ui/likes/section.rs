//! The controls under the input, with the selected map's two pictures.

use egui::{Button, RichText, Sense, Ui, Vec2};
use strum::VariantArray;

use super::LikesView;
use super::collector::State;
use crate::app::session::Command;
use crate::draw::display::{MapFace, theme};
use crate::model::evaluation::ViewData;
use crate::model::scene::{Among, Face, MapOrder, Mode};
use crate::source::Source;
use crate::ui::dialog::Purpose;
use crate::ui::{ViewContext, icon, widgets};

const TITLE: &str = "What maps like";
const LARGEST_TILE: f32 = 132.0;

impl LikesView {
    pub(in crate::ui) fn show(&mut self, ui: &mut Ui, cx: &mut ViewContext, view_data: &ViewData) {
        let caret = if cx.view.likes.open { icon::DOWN } else { icon::RIGHT };
        let heading = Button::new(RichText::new(TITLE).font(theme::strong(12.5))).right_text(caret);
        let heading = ui.add(heading.frame(false).min_size(Vec2::X * ui.available_width()));
        cx.view.likes.open ^= heading.accessible_name(TITLE).clicked();
        if !cx.view.likes.open {
            return;
        }
        let map = cx.chosen(view_data).c;
        self.pictures(ui, cx, map);
        self.synthesis_status(ui, cx);
        ui.horizontal(|ui| {
            label(ui, "Among");
            self.among(ui, cx);
        });
        self.scan_status(ui, cx, map);
        ui.horizontal(|ui| {
            label(ui, "Grid");
            let mut face = super::face(&cx.view);
            widgets::choice(ui, "The grid shows", &mut face, Face::VARIANTS);
            if face != super::face(&cx.view) {
                (cx.view.likes.face, cx.view.mode) = (face, Mode::Maps);
                cx.view.rival.clear();
            }
        });
        let mut sorts = cx.view.order == MapOrder::Likeness;
        let toggle = ui.checkbox(&mut sorts, "Like maps side by side");
        if toggle.on_hover_text("Order the maps by how they correlate on this input").changed() {
            cx.view.order = if sorts { MapOrder::Likeness } else { MapOrder::Number };
        }
        widgets::rule(ui);
    }

    fn pictures(&mut self, ui: &mut Ui, cx: &mut ViewContext, map: usize) {
        let side = ((ui.available_width() - 8.0) / 2.0).floor().min(LARGEST_TILE);
        let synthesised = MapFace::single(map, self.synthesiser.picture(map));
        let patches = self.collector.best().map(|best| MapFace::of_patches(best, map));
        let tile = |this: &mut Self, ui: &mut Ui, title: String, face: &MapFace| {
            widgets::note(ui, &title);
            let (room, response) = ui.allocate_exact_size(Vec2::splat(side), Sense::hover());
            let aspect = MapFace::aspect(std::slice::from_ref(face));
            let size = Vec2::new(aspect.min(1.0), aspect.recip().min(1.0)) * side;
            let tile = egui::Rect::from_center_size(room.center(), size);
            this.painter.paint(ui.painter(), tile, face);
            (tile, response.id)
        };
        ui.horizontal_top(|ui| {
            ui.spacing_mut().item_spacing = Vec2::new(8.0, 2.0);
            ui.vertical(|ui| tile(self, ui, format!("Map {map} looks for"), &synthesised));
            ui.vertical(|ui| {
                let face = patches.unwrap_or_default();
                let (tile, id) = tile(self, ui, "Its best patches".into(), &face);
                if cx.view.likes.among.is_none() {
                    let (font, ink) = (theme::regular(11.0), theme::colours(ui.ctx()).weak);
                    let hint = "Choose pictures\nunder “Among”";
                    ui.painter().text(tile.center(), egui::Align2::CENTER_CENTER, hint, font, ink);
                }
                for (rank, cell) in face.cells(tile).enumerate() {
                    let Some(hit) = self.hit(map, rank).cloned() else { continue };
                    let patch = ui.interact(cell, id.with(rank), Sense::click());
                    let patch = patch.accessible_name(format!("Patch {}: {}", rank + 1, hit.file));
                    self.name_patch(&patch, map, Some(rank));
                    if patch.clicked() {
                        self.open(cx, &hit);
                    }
                }
            });
        });
    }

    fn synthesis_status(&mut self, ui: &mut Ui, cx: &mut ViewContext) {
        if let Some(problem) = self.synthesiser.problem() {
            return complain(ui, problem);
        }
        ui.horizontal(|ui| match (self.synthesiser.share(), self.synthesiser.is_stopped) {
            (Some(share), false) => {
                self.synthesiser.is_stopped = progress(ui, share, "Stop synthesising");
            }
            (Some(_), true) => self.synthesiser.is_stopped = !small_button(ui, "Go on").clicked(),
            (None, _) => {
                let again = small_button(ui, "Try another start");
                if again.on_hover_text("Synthesise again, from other noise").clicked() {
                    cx.view.likes.seed = cx.view.likes.seed.wrapping_add(1);
                }
            }
        });
    }

    fn among(&mut self, ui: &mut Ui, cx: &mut ViewContext) {
        const SHOWN: &str = "The frames shown";
        let chosen = match &cx.view.likes.among {
            Some(Among::File(path)) => Source::File(path.clone()).title(),
            Some(Among::Shown) => SHOWN.into(),
            None => "Choose pictures…".into(),
        };
        widgets::dropdown(ui, "Look for patches among", chosen, |ui| {
            for (entry, purpose) in
                [("A folder…", Purpose::OpenFolder), ("A video…", Purpose::Open)]
            {
                if ui.selectable_label(false, entry).clicked() {
                    cx.ask_path(
                        "Scan for each map's best patches",
                        purpose,
                        Command::ScanForPatches,
                    );
                }
            }
            let shown = ui.selectable_label(cx.view.likes.among == Some(Among::Shown), SHOWN);
            if shown.on_hover_text("As the camera runs. They stay in memory only").clicked() {
                cx.view.likes.among = Some(Among::Shown);
            }
            if cx.view.likes.among.is_some() && ui.selectable_label(false, "None").clicked() {
                cx.view.likes.among = None;
            }
        });
    }

    fn scan_status(&mut self, ui: &mut Ui, cx: &mut ViewContext, selected: usize) {
        let Some(found) = self.collector.found.clone() else { return };
        if let State::Failed(problem) = &found.state {
            complain(ui, problem);
        }
        ui.horizontal(|ui| {
            if let State::Scanning(status) = &found.state {
                widgets::note(ui, &status.stage);
                if progress(ui, status.done.unwrap_or(0.0), "Stop the scan") {
                    self.collector.stop();
                }
                return;
            }
            widgets::trailing(ui, |ui| {
                if widgets::icon_button(ui, icon::ROTATE, "Collect again").clicked() {
                    self.collector.begin_again();
                }
                let text = RichText::new(widgets::sentence(self.pictures_seen(cx))).small().weak();
                ui.with_layout(egui::Layout::left_to_right(egui::Align::Center), |ui| {
                    ui.add(egui::Label::new(text).truncate())
                });
            });
        });
        let Some(best) = &found.best else { return };
        if best.skipped > 0 {
            let note = widgets::note(ui, format!("{} left out", best.skipped));
            note.on_hover_text(best.notes[..best.notes.len().min(12)].join("\n"));
        }
        let dead = Vec::from_iter((0..best.hits.len()).filter(|&map| best.is_dead(map)));
        if let Some(&first) = dead.first() {
            let count = small_button(ui, &format!("{} dead on all of them", dead.len()));
            if count.on_hover_text("They are zero everywhere. Click for the next.").clicked() {
                cx.view.map = dead.into_iter().find(|&map| map > selected).unwrap_or(first);
            }
        }
    }
}

/// The column is too narrow for a panel's rows.
fn label(ui: &mut Ui, text: &str) {
    let width = ui.weak(text).rect.width();
    ui.add_space((42.0 - width).max(0.0));
}

fn small_button(ui: &mut Ui, text: &str) -> egui::Response {
    ui.button(RichText::new(text).small())
}

/// Gives whether its button, named `stop`, was clicked.
fn progress(ui: &mut Ui, share: f32, stop: &str) -> bool {
    widgets::trailing(ui, |ui| {
        let is_stopped = widgets::icon_button(ui, icon::CLOSE, stop).clicked();
        ui.visuals_mut().extreme_bg_color = theme::colours(ui.ctx()).control;
        ui.add(egui::ProgressBar::new(share).desired_height(4.0));
        is_stopped
    })
}

fn complain(ui: &mut Ui, problem: &str) {
    let text = RichText::new(widgets::sentence(problem)).small();
    ui.colored_label(theme::colours(ui.ctx()).bad, text);
}
