//! The teacher's side of the panel: lesson files, a homework's score, and its key.

use std::path::Path;

use egui::Ui;

use super::exports;
use crate::app::session::Command;
use crate::base::progress::Progress;
use crate::draw::export;
use crate::learn::{self, Place};
use crate::ui::dialog::Purpose;
use crate::ui::{ViewContext, widgets};

pub(super) fn menu(ui: &mut Ui, cx: &mut ViewContext) {
    let place = Place::of(&cx.view.lesson);
    ui.menu_button("Your own", |ui| {
        if ui.button("Open a lesson file…").clicked() {
            cx.ask_to_open("Open a lesson", Purpose::Open);
        }
        let tooltip = "Write it as a text file to reword, reorder or translate, and open that";
        if ui.button("Copy this lesson…").on_hover_text(tooltip).clicked() {
            let (name, lesson) = (format!("my-{}.toml", place.lesson.stem()), place.lesson.clone());
            let copy = move |path| Command::CopyLesson(lesson, path);
            cx.ask_path("Copy this lesson", Purpose::Save(name), copy);
        }
        let key = egui::Button::new("Save the answer key…");
        let key = ui.add_enabled(place.score(&cx.view.lesson)[1] > 0, key);
        if key.on_disabled_hover_text("This lesson's file has no questions").clicked() {
            let name = format!("{}-key.txt", place.lesson.stem());
            let (gpu, lesson) = (cx.screen.gpu.clone(), place.lesson.clone());
            let write = move |path: &Path, _: &Progress| {
                export::text(path, &learn::answer_key(gpu, &lesson)?)
            };
            let write = move |path| Command::WriteFile(path, Box::new(write));
            cx.ask_path("Save the answer key", Purpose::Save(name), write);
        }
    });
}

/// With every guess at the step's questions, for a teacher who has been handed the scene.
pub(super) fn score(ui: &mut Ui, cx: &mut ViewContext) {
    let place = Place::of(&cx.view.lesson);
    let [right, all] = place.score(&cx.view.lesson);
    if all == 0 {
        return;
    }
    ui.horizontal(|ui| {
        widgets::heading(ui, &format!("Score: {right} of {all}"));
        widgets::trailing(ui, |ui| {
            let tooltip =
                "Save a scene with the lesson and your answers, and nothing else of yours";
            if ui.button("Hand in…").on_hover_text(tooltip).clicked() {
                let file = learn::hand_in(&cx.view.lesson);
                exports::save_scene(
                    cx,
                    "Hand in",
                    &format!("{}-answers", place.lesson.stem()),
                    file,
                );
            }
        });
    });
    let bookmark = &cx.view.lesson;
    for question in 0..place.step().questions.len() {
        let Some(attempt) = place.attempt(bookmark, question) else { continue };
        let guesses = Vec::from_iter(attempt.guesses.iter().map(f32::to_string)).join(", then ");
        let verdict = if attempt.is_right { "right" } else { "wrong" };
        ui.weak(format!("Question {}: {}, {verdict}", question + 1, guesses.replace('-', "−")));
    }
    widgets::rule(ui);
}
