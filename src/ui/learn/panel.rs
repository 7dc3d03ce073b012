//! The lessons and their steps, and everything about the one in sight that can be changed.

use egui::{Button, Frame, Margin, Panel, Ui, vec2};

use super::{Learn, settings, teaching};
use crate::app::session::Command;
use crate::draw::display::theme;
use crate::learn::{self, DiagramKind, LESSONS, Place};
use crate::math::tensor::Shape;
use crate::model::scene::{Bookmark, Changes, Setting, Workspace};
use crate::ui::layer::LayerPanel;
use crate::ui::{ViewContext, widgets};

impl Learn {
    pub(super) fn side_panel(&mut self, ui: &mut Ui, cx: &mut ViewContext) {
        let frame = Frame::new().fill(theme::colours(ui.ctx()).panel);
        let inside = |y| Frame::new().inner_margin(Margin::symmetric(12, y));
        let panel = Panel::left("lesson").frame(frame).resizable(false);
        panel.exact_size(LayerPanel::WIDTH).show(ui, |ui| {
            let foot = Panel::bottom("exchange").frame(inside(6));

            foot.show(ui, |ui| edit(cx, |cx, setting, _| exchange(ui, cx, setting)));
            inside(10).show(ui, |ui| {
                widgets::scrolling(ui, |ui| {
                    ui.spacing_mut().item_spacing.y = 2.0;
                    self.contents(ui, cx);
                    teaching::score(ui, cx);
                    let place = Place::of(&cx.view.lesson);
                    if !place.step().questions.is_empty() || place.lesson.mistake.is_some() {
                        return;
                    }
                    let worked = self.current(cx);
                    edit(cx, |cx, setting, diagram| {
                        self.source.show(ui, cx, setting, diagram, worked.as_deref());
                        let input = worked.map(|worked| worked.example.input.shape());
                        widgets::rule(ui);
                        settings::show(ui, &mut self.gallery, &cx.view, setting, diagram, input);
                    });
                });
            });
        });
    }

    fn contents(&mut self, ui: &mut Ui, cx: &mut ViewContext) {
        let (here, mut chosen) = (Place::of(&cx.view.lesson), None);
        teaching::menu(ui, cx);
        let own = Place::own(&cx.view.lesson).map(|own| own.lesson);
        let numbered =
            LESSONS.iter().enumerate().map(|(i, it)| (format!("{}. {}", i + 1, it.title()), it));
        let lessons =
            Vec::from_iter(own.iter().map(|own| (own.title().into(), own)).chain(numbered));
        let open = lessons.iter().find(|(_, lesson)| **lesson == here.lesson);
        widgets::dropdown(ui, "Lesson", open.map_or("", |(title, _)| title), |ui| {
            for (title, lesson) in &lessons {
                if ui.selectable_label(**lesson == here.lesson, title).clicked() {
                    chosen = Some(Place::first_of(lesson));
                }
            }
        });
        ui.add_space(2.0);
        ui.scope(|ui| {
            ui.spacing_mut().item_spacing.y = 0.0;
            for place in here.siblings() {
                let title = place.step().title();
                let entry = Button::selectable(place == here, title).right_text("");
                let entry = ui.add(entry.min_size(vec2(ui.available_width(), 0.0)));
                if entry.accessible_name(title).clicked() {
                    chosen = Some(place.clone());
                }
            }
        });
        if let Some(place) = chosen {
            cx.view.lesson.quiz = false;
            self.player.open(&mut cx.view.lesson, &place);
        }
        widgets::rule(ui);
        if here.step().diagram.is_timed {
            let again = ui
                .add_sized([ui.available_width(), widgets::ROW_HEIGHT], Button::new("Race again"));
            if again.clicked() {
                self.rematches += 1;
                self.player.play(&mut cx.view.lesson, 0);
            }
            ui.add_space(4.0);
        }
    }
}

/// Keeps what `controls` do to the step's setting as the learner's changes.
fn edit(cx: &mut ViewContext, controls: impl FnOnce(&mut ViewContext, &mut Setting, DiagramKind)) {
    let bookmark = &cx.view.lesson;
    // Until the source is open, the lesson is as it would be on a picture.
    let source =
        cx.session.input().frame().map_or(Shape::new(1, 3, 512, 512), |frame| frame.shape());
    let place = Place::of(bookmark);
    let exercise = place.exercise(bookmark, cx.session.scene().precision, source);
    let mut setting = exercise.setting.clone();
    controls(cx, &mut setting, place.step().diagram);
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
