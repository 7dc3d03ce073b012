//! The one dialog through which every figure is exported, with its preview.

mod choices;
mod film;
mod offers;
mod preview;
mod regions;

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use choices::Choices;
use eframe::egui_wgpu::RenderState;
use egui::{Button, ColorImage, Theme, ThemePreference, Ui, vec2};
use film::Film;
use offers::{Held, Offer};
use preview::Preview;
use regions::Regions;
pub(super) use regions::{FigureStart, Region};

use super::dialog::Purpose;
use super::learn::Learn;
use super::query::{self, Query};
use super::{ViewContext, widgets};
use crate::app::session::Command;
use crate::base::progress::Progress;
use crate::draw::export::{Canvas, Style};

const CONTROLS_WIDTH: f32 = 310.0;

pub(super) struct ExportDialog {
    window: RenderState,
    /// They last from one figure to the next.
    choices: Choices,
    offer: Option<Offer>,
    held: Option<Held>,
    /// Since when there has been no figure to hold.
    awaited: Option<Instant>,
    preview: Preview,
    /// The picture that is on its way to the clipboard.
    copy: Option<Query<(), Result<ColorImage, String>>>,
    /// What the last recording that was asked for is of, unless the session has that itself.
    film: Option<Film>,
    /// The user's own, while the window wears that of a figure which is taken from it.
    theme_before: Option<ThemePreference>,
}

#[derive(Clone, Copy)]
enum Outcome {
    Save,
    Copy,
}

impl ExportDialog {
    pub(super) fn new(window: &RenderState) -> Self {
        let (choices, offer, held, awaited, preview, copy, film, theme_before) = Default::default();
        Self {
            window: window.clone(),
            choices,
            offer,
            held,
            awaited,
            preview,
            copy,
            film,
            theme_before,
        }
    }

    /// Call it when the views have been drawn.
    pub(super) fn show(&mut self, cx: &mut ViewContext, learn: &mut Learn) {
        let is_filming = cx.session.recorder().is_some_and(|recorder| recorder.part.is_none());
        let regions = Regions::take(cx, cx.dialogs.is_exporting || is_filming);
        let film = self.film.as_mut().filter(|_| is_filming);
        let filmed = film.map(|film| {
            if !matches!(film.offer, Offer::Region(_)) || film.theme == cx.ctx.theme() {
                film.shoot(cx, &regions);
            }
            (film.offer, film.theme)
        });
        if cx.dialogs.is_exporting {
            self.dialog(cx, learn, &regions);
        }
        let chosen = self.offer.map(|offer| (offer, self.choices.theme(&cx.ctx)));
        let taken = chosen.filter(|_| cx.dialogs.is_exporting).or(filmed);
        self.wear(&cx.ctx, taken.filter(|it| matches!(it.0, Offer::Region(_))).map(|it| it.1));
    }

    /// A figure that is taken from the window needs the window in its theme. Otherwise it has its own.
    fn wear(&mut self, ctx: &egui::Context, theme: Option<Theme>) {
        let preference = match theme {
            Some(theme) if theme == ctx.theme() => return,
            Some(theme) => {
                self.theme_before.get_or_insert(ctx.options(|options| options.theme_preference));
                theme.into()
            }
            None if let Some(own) = self.theme_before.take() => own,
            None => return,
        };
        ctx.set_theme(preference);
        query::mark_busy(ctx);
        ctx.request_repaint();
    }

    fn dialog(&mut self, cx: &mut ViewContext, learn: &mut Learn, regions: &Regions) {
        let offers = Offer::all(cx, regions);
        if !self.offer.is_some_and(|offer| offers.contains(&offer)) && !offers.is_empty() {
            self.turn_to(offers[0]);
        }
        let lack = self.hold(cx, learn, regions).err();
        let ready = self.preview.follow(cx, self.held.as_ref(), &self.choices);

        let mut outcome = None;
        let frame = egui::Frame::popup(&cx.ctx.global_style()).inner_margin(16);
        let modal = egui::Modal::new(egui::Id::unique("export")).frame(frame);
        let modal = modal.show(&cx.ctx.clone(), |ui| {
            ui.heading("Export a figure");
            ui.add_space(6.0);
            ui.horizontal_top(|ui| {
                self.preview.show(ui, lack.as_deref(), ready.is_some());
                ui.add_space(12.0);
                let size = vec2(CONTROLS_WIDTH, preview::SIZE.y);
                let down = egui::Layout::top_down(egui::Align::Min);
                ui.allocate_ui_with_layout(size, down, |ui| {
                    ui.set_min_size(size);
                    self.controls(ui, cx, &offers);
                    ui.add_space((ui.available_height() - widgets::ROW_HEIGHT - 2.0).max(0.0));
                    outcome = self.buttons(ui, cx, ready.is_some());
                });
            });
        });
        let is_done = match (outcome, ready) {
            (Some(Outcome::Save), Some(style)) => self.save(cx, style),
            (Some(Outcome::Copy), _) => {
                self.copy = Some(Query::default());
                self.await_copy(cx, ready)
            }
            _ => self.await_copy(cx, ready),
        };
        if is_done || modal.should_close() {
            self.close(cx);
        }
    }

    fn turn_to(&mut self, offer: Offer) {
        self.choices.suit(offer, self.offer.replace(offer));
        self.held = None;
    }

    /// Keeps the figure that is on offer now, and never an earlier one.
    fn hold(
        &mut self,
        cx: &ViewContext,
        learn: &mut Learn,
        regions: &Regions,
    ) -> Result<(), String> {
        let (earlier, awaited) = (self.held.take(), self.awaited.take());
        let offer = self.offer.ok_or("There is nothing to export until the layer has run.")?;
        if matches!(offer, Offer::Region(_)) && cx.ctx.theme() != self.choices.theme(&cx.ctx) {
            return Ok(());
        }
        let awaited = awaited.unwrap_or_else(Instant::now);
        let held = offer.take(cx, earlier, learn, regions, &self.window, awaited.elapsed());
        self.held = held.map_err(|error| widgets::sentence(format_args!("{error:#}.")))?;
        if self.held.is_none() {
            self.awaited = Some(awaited);
            cx.ctx.request_repaint_after_secs(0.05);
        }
        Ok(())
    }

    fn controls(&mut self, ui: &mut Ui, cx: &mut ViewContext, offers: &[Offer]) {
        let Some(mut offer) = self.offer else { return };
        ui.spacing_mut().item_spacing.y = 9.0;
        widgets::row(ui, "Figure", "", |ui| widgets::choice(ui, "Figure", &mut offer, offers));
        if self.offer != Some(offer) {
            self.turn_to(offer);
        }
        self.choices.show(ui, cx, offer, self.preview.pixels());
    }

    fn buttons(&self, ui: &mut Ui, cx: &ViewContext, is_ready: bool) -> Option<Outcome> {
        let records = self.offer.is_some_and(|offer| offer.is_recorded_as(self.choices.format));
        let line = ui.horizontal(|ui| {
            let can_copy = is_ready && self.copy.is_none() && !self.choices.format.moves();
            let copy = ui.add_enabled(can_copy, Button::new("Copy"));
            let copy = copy.on_hover_text("Put the picture on the clipboard").clicked();
            if self.copy.is_some() {
                ui.weak("Copying…");
            }
            let save = widgets::flush_right(ui, |ui| {
                if ui.button("Cancel").clicked() {
                    ui.close();
                }
                let button = Button::new(if records { "Record…" } else { "Save…" }).selected(true);
                let is_taken = records && cx.session.recorder().is_some();
                ui.add_enabled(is_ready && !is_taken, button).clicked()
            });
            save.then_some(Outcome::Save).or(copy.then_some(Outcome::Copy))
        });
        line.inner
    }

    /// Asks where. What is written is what the preview shows, whatever happens meanwhile.
    fn save(&mut self, cx: &mut ViewContext, style: Style) -> bool {
        let Some(Held { offer, subject, lesson, stem, .. }) = self.held.take() else {
            return false;
        };
        let (format, gpu) = (self.choices.format, cx.screen.gpu.clone());
        let write = move |path: &Path, progress: &Progress| match (offer, lesson) {
            (Offer::Lesson(part), Some(lesson)) => lesson.export(part, gpu, &style, path, progress),
            _ => Canvas::new(gpu, style.theme).write(path, &style, &[&*subject]),
        };
        let name = Purpose::Save(format!("{stem}.{}", format.extension()));
        let part = if let Offer::Maps(part) = offer { Some(part) } else { None };
        if offer.is_recorded_as(format) {
            self.film = part.is_none().then(|| Film::new(offer, style.theme, &self.window));
        }
        cx.ask_path(&format!("Save the {format}"), name, move |path| {
            match offer.is_recorded_as(format) {
                true => Command::Record(path, part, style),
                false => Command::WriteFile(path, Box::new(write)),
            }
        });
        true
    }

    /// Gives whether the picture has reached the clipboard.
    fn await_copy(&mut self, cx: &mut ViewContext, ready: Option<Style>) -> bool {
        let (Some(copy), Some(style), Some(held)) = (&mut self.copy, ready, &self.held) else {
            self.copy = None;
            return false;
        };
        let (subject, gpu) = (Arc::clone(&held.subject), cx.screen.gpu.clone());
        let draw = move || {
            let picture = Canvas::new(gpu, style.theme).picture(&*subject, &style);
            picture.map(|picture| preview::for_egui(&picture)).map_err(|error| format!("{error:#}"))
        };
        match copy.get(&cx.ctx, (), draw) {
            None => return false,
            Some((_, Err(error))) => cx.complain(format_args!("nothing was copied: {error}")),
            Some((_, Ok(picture))) => {
                cx.ctx.copy_image(picture.clone());
                cx.tell("The figure is on the clipboard.");
            }
        }
        true
    }

    fn close(&mut self, cx: &mut ViewContext) {
        (cx.dialogs.is_exporting, self.held, self.copy) = (false, None, None);
        self.awaited = None;
        self.preview.forget();
        cx.ctx.request_repaint();
    }
}
