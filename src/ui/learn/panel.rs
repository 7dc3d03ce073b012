//! The lessons and their steps, and everything about the one in sight that can be changed.

use egui::{Button, Frame, Margin, Panel, RichText, Ui};
use strum::VariantArray;

use super::{Learn, settings, teaching};
use crate::app::session::Command;
use crate::draw::display::theme;
use crate::learn::{self, Control, Place};
use crate::math::tensor::Shape;
use crate::model::scene::{Bookmark, Changes, Setting, Workspace};
use crate::ui::layer::LayerPanel;
use crate::ui::{ViewContext, widgets};

/// The height that is kept for a step's controls.
const CONTROLS: f32 = 220.0;

impl Learn {
    pub(super) fn side_panel(&mut self, ui: &mut Ui, cx: &mut ViewContext) {
        let frame = Frame::new().fill(theme::colours(ui.ctx()).panel);
        let inside = |y| Frame::new().inner_margin(Margin::symmetric(12, y));
        let panel = Panel::left("lesson").frame(frame).resizable(false);
        panel.exact_size(LayerPanel::WIDTH).show(ui, |ui| {
            let foot = Panel::bottom("exchange").frame(inside(6));

            foot.show(ui, |ui| edit(cx, |cx, setting| exchange(ui, cx, setting)));
            // Fixed, so that the controls stay where they are from step to step.
            let list = Panel::top("syllabus").frame(inside(6)).resizable(false);
            list.exact_size((ui.available_height() - CONTROLS).clamp(120.0, 520.0))
                .show(ui, |ui| self.contents(ui, cx));
            inside(8).show(ui, |ui| widgets::scrolling(ui, |ui| self.controls(ui, cx)));
        });
    }

    fn contents(&mut self, ui: &mut Ui, cx: &mut ViewContext) {
        ui.horizontal(|ui| {
            widgets::heading(ui, "Lessons");
            widgets::trailing(ui, |ui| teaching::menu(ui, cx));
        });
        widgets::scrolling(ui, |ui| {
            if let Some(place) = self.syllabus.show(ui, cx) {
                cx.view.lesson.quiz = false;
                self.player.open(&mut cx.view.lesson, &place);
            }
        });
    }

    fn controls(&mut self, ui: &mut Ui, cx: &mut ViewContext) {
        ui.spacing_mut().item_spacing.y = 2.0;
        teaching::score(ui, cx);
        let place = Place::of(&cx.view.lesson);
        let (diagram, changes) = (place.step().diagram, &cx.view.lesson.changes);
        if !place.step().questions.is_empty() || place.lesson.mistake.is_some() {
            return;
        }
        // What the learner has changed still acts, so it stays in sight.
        let (own, refused) = (place.step().controls(), place.refused(changes));
        let is_wanted = |it: &Control| self.shows_all || own.contains(it) || it.is_set_in(changes);
        let possible = Control::VARIANTS.iter().copied().filter(|&control| diagram.shows(control));
        let shown = Vec::from_iter(possible.filter(is_wanted));
        if diagram.is_timed {
            let again = Button::new("Race again");
            if ui.add_sized([ui.available_width(), widgets::ROW_HEIGHT], again).clicked() {
                self.rematches += 1;
                self.player.play(&mut cx.view.lesson, 0);
            }
        }
        if !refused.is_empty() {
            let names = Vec::from_iter(refused.iter().map(Control::to_string)).join(", ");
            let note = format!("This step keeps its own {names}, and not yours.");
            ui.colored_label(ui.visuals().warn_fg_color, note);
        }
        let worked = self.current(cx);
        edit(cx, |cx, setting| {
            self.source.show(ui, cx, setting, (diagram, &shown), worked.as_deref());
            let input = worked.map(|worked| worked.example.input.shape());
            settings::show(ui, &mut self.gallery, &cx.view, setting, (diagram, &shown), input);
        });
        ui.add_space(2.0);
        ui.checkbox(&mut self.shows_all, RichText::new("All controls").weak());
    }
}

/// Keeps what `controls` do to the step's setting as the learner's changes.
fn edit(cx: &mut ViewContext, controls: impl FnOnce(&mut ViewContext, &mut Setting)) {
    let bookmark = &cx.view.lesson;
    // Until the source is open, the lesson is as it would be on a picture.
    let source =
        cx.session.input().frame().map_or(Shape::new(1, 3, 512, 512), |frame| frame.shape());
    let place = Place::of(bookmark);
    let exercise = place.exercise(bookmark, cx.session.scene().precision, source);
    let mut setting = exercise.setting.clone();
    controls(cx, &mut setting);
    cx.view.lesson.changes.record(&exercise.setting, &setting);
}

/// Between the lesson's layer and Explore's.
fn exchange(ui: &mut Ui, cx: &mut ViewContext, setting: &Setting) {
    ui.horizontal(|ui| {
        let own = cx.layer().filter(|(layer, _)| layer.kind.has_weights());
        let own = own.and_then(|(layer, input)| Some((layer, input?.c)));
        let take = ui.add_enabled(own.is_some(), Button::new("Use my layer"));
        let take = take.on_hover_text("Teach with the layer that is selected in Explore");
        if let Some((layer, channels)) = own.filter(|_| take.clicked()) {
            learn::borrow(&mut cx.view.lesson, &layer, channels);
        }
        let tooltip = "Put this layer in place of the selected one, to see its maps";
        if ui.button("To Explore").on_hover_text(tooltip).clicked() {
            cx.send(Command::ReplaceLayer(Box::new(setting.layer.clone())));
            cx.view.workspace = Workspace::Explore;
        }
        widgets::trailing(ui, |ui| {
            let Bookmark { changes, is_borrowed, cut, .. } = &mut cx.view.lesson;
            let is_changed = *changes != Changes::default() || cut.given.is_some();
            let reset = ui.add_enabled(is_changed, Button::new("Reset"));
            if reset.on_hover_text("Go back to the lesson’s own settings").clicked() {
                (*changes, *is_borrowed, cut.given) = (Changes::default(), false, None);
            }
        });
    });
}
