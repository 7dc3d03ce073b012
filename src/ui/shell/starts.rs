//! The starting scenes, as cards to pick from, and the button that shows them.

use egui::{Align2, Button, Frame, Rect, Ui, Vec2, vec2};

use super::thumbnail::Thumbnail;
use super::{Action, stack_bar};
use crate::app::session::Command;
use crate::draw::display::{Screen, theme};
use crate::model::import::Hub;
use crate::model::scene::StartingScene;
use crate::ui::network::download_megabytes;
use crate::ui::{ViewContext, icon, widgets};

const COLUMNS: usize = 4;
const GAP: f32 = 10.0;
/// Around a card's picture, and for its words.
const BORDER: f32 = 6.0;
const WORDS: f32 = 60.0;

pub(crate) struct Starts {
    on_button: Thumbnail,
    /// For each scene, with whether it needs a download. They are kept only while they are in sight.
    cards: Vec<(Thumbnail, bool)>,
}

impl Starts {
    pub(crate) fn new(screen: &Screen) -> Self {
        Self { on_button: Thumbnail::new(screen), cards: Vec::new() }
    }

    pub(super) fn button(&mut self, ui: &mut Ui, cx: &mut ViewContext) {
        let (title, colours) = ("Starting scenes", theme::colours(ui.ctx()));
        let button = Button::new("").min_size(vec2(150.0, stack_bar::HEIGHT)).corner_radius(7);
        let button = widgets::with_keys(ui.add(button), title, &Action::Starts.keys(ui.ctx()));
        let inside = button.rect.shrink(5.0);
        let picture = inside.with_max_x(inside.left() + inside.height());
        // The scene in sight comes first.
        if cx.session.view_data().is_some() {
            self.on_button.paint(ui, cx, &StartingScene::all()[0], picture);
        }
        let start = picture.right_center() + vec2(9.0, 0.0);
        ui.painter().text(start, Align2::LEFT_CENTER, title, theme::strong(12.0), colours.text);
        if button.clicked() {
            Action::Starts.perform(cx);
        }
    }

    pub(crate) fn show(&mut self, cx: &mut ViewContext) {
        if !cx.chrome.shows_starts {
            return self.cards.clear();
        }
        let (ctx, starts) = (cx.ctx.clone(), StartingScene::all());
        if self.cards.is_empty() {
            let is_missing = |repository| Hub::for_user().cached(repository).is_none();
            let downloads = starts.iter().map(|start| start.repository().is_some_and(is_missing));
            self.cards = downloads.map(|it| (Thumbnail::new(cx.screen), it)).collect();
        }
        let places = vec2(COLUMNS as f32, starts.len().div_ceil(COLUMNS) as f32);
        let size = ((ctx.content_rect().size() - vec2(80.0, 120.0)) / places - Vec2::splat(GAP))
            .min(vec2(252.0, 232.0))
            .floor();
        let frame = Frame::popup(&ctx.global_style()).inner_margin(20);
        let modal = egui::Modal::new(egui::Id::unique("starts")).frame(frame).show(&ctx, |ui| {
            ui.set_width(COLUMNS as f32 * (size.x + GAP) - GAP);
            heading(ui, cx);
            ui.spacing_mut().item_spacing = Vec2::splat(GAP);
            for (starts, cards) in starts.chunks(COLUMNS).zip(self.cards.chunks_mut(COLUMNS)) {
                ui.horizontal(|ui| {
                    for (start, (thumbnail, downloads)) in starts.iter().zip(cards) {
                        let (picture, is_clicked) = card(ui, start, size);
                        thumbnail.paint(ui, cx, start, picture);
                        if *downloads {
                            download_badge(ui, start, picture);
                        }
                        if is_clicked {
                            cx.send(Command::OpenStart(start));
                            cx.chrome.shows_starts = false;
                        }
                    }
                });
            }
        });
        cx.chrome.shows_starts &= !modal.should_close();
    }
}

fn heading(ui: &mut Ui, cx: &ViewContext) {
    ui.horizontal(|ui| {
        ui.heading("Starting scenes");
        if cx.session.document().is_edited(cx.session.scene(), &cx.view) {
            ui.weak("  Your edits are kept, under File ▸ Recover unsaved edits.");
        }
        widgets::trailing(ui, |ui| {
            if widgets::icon_button(ui, icon::CLOSE, "Close the starting scenes").clicked() {
                ui.close();
            }
        });
    });
    ui.add_space(6.0);
}

/// Gives the place for its picture, and whether it was clicked.
fn card(ui: &mut Ui, start: &StartingScene, size: Vec2) -> (Rect, bool) {
    let button = ui.add(Button::new("").min_size(size).corner_radius(8));
    let button =
        button.accessible_name(start.title).on_hover_cursor(egui::CursorIcon::PointingHand);
    let (painter, colours) = (ui.painter(), theme::colours(ui.ctx()));
    if button.hovered() {
        painter.rect_stroke(button.rect, 8, (1.5, colours.accent), egui::StrokeKind::Inside);
    }
    let inside = button.rect.shrink(BORDER);
    let (picture, words) = inside.split_top_bottom_at_y(inside.bottom() - WORDS);
    let words = words.shrink2(vec2(4.0, 8.0));
    painter.text(words.min, Align2::LEFT_TOP, start.title, theme::strong(13.0), colours.text);
    let summary =
        painter.layout(start.summary.into(), theme::regular(12.0), colours.weak, words.width());
    painter.galley(words.min + vec2(0.0, 19.0), summary, colours.weak);
    (picture, button.clicked())
}

fn download_badge(ui: &mut Ui, start: &StartingScene, picture: Rect) {
    let size = start.repository().and_then(download_megabytes);
    let size = size.map_or("the model".into(), |megabytes| format!("{megabytes} MB"));
    let text = format!("{}  Downloads {size} from Hugging Face", icon::DOWNLOAD);
    let (band, colours) = (picture.with_min_y(picture.bottom() - 24.0), theme::colours(ui.ctx()));
    ui.painter().rect_filled(band, 0, colours.panel.gamma_multiply(0.92));
    ui.place(band, egui::Label::new(egui::RichText::new(text).small()).truncate());
}
