//! Asks for the next number, and then shows its working.

use egui::{Key, RichText, TextEdit, Ui};

use super::Learn;
use crate::draw::display::{number, theme};
use crate::learn::Moment;
use crate::model::scene::Bookmark;
use crate::ui::{ViewContext, icon, widgets};

#[derive(Default)]
pub(super) struct Quiz {
    guess: String,
    /// Whether the answer was right, and what to say about it.
    verdict: Option<(bool, String)>,
    wants_focus: bool,
}

impl Quiz {
    pub(super) fn is_asking(&self, bookmark: &Bookmark) -> bool {
        bookmark.quiz && self.verdict.is_none()
    }
}

impl Learn {
    /// Moves to the next beat, or round to the first, and stops before it gives itself away.
    pub(super) fn ask(&mut self, bookmark: &mut Bookmark, beats: usize) {
        (bookmark.quiz, self.quiz) = (true, Quiz { wants_focus: true, ..Quiz::default() });
        let next = Some(self.player.done(bookmark)).filter(|&next| next < beats).unwrap_or(0);
        self.player.play_beat(bookmark, next, Moment::ASKED);
    }

    pub(super) fn quiz(&mut self, ui: &mut Ui, cx: &mut ViewContext, beats: usize) {
        let (colours, bookmark) = (theme::colours(ui.ctx()), &mut cx.view.lesson);
        let size = if bookmark.large_type { 17.0 } else { 13.0 };
        if let Some((is_right, verdict)) = self.quiz.verdict.clone() {
            let next = ui.button("Next question").on_hover_text("Enter");
            let is_free = ui.memory(|memory| memory.focused().is_none()) && !cx.dialogs.is_open();
            if next.clicked() || (is_free && ui.input(|input| input.key_pressed(Key::Enter))) {
                self.ask(bookmark, beats);
            }
            ui.label(RichText::new(verdict).size(size).color(if is_right {
                colours.good
            } else {
                colours.text
            }));
            return;
        }
        let Some(prompt) = self.figure.as_ref().and_then(|figure| figure.prompt.clone()) else {
            ui.weak("There is nothing to work out here.");
            return;
        };
        let field = TextEdit::singleline(&mut self.quiz.guess)
            .id_salt("guess")
            .desired_width(110.0)
            .margin(egui::Margin::symmetric(6, if bookmark.large_type { 0 } else { 3 }))
            .font(theme::regular(size))
            .hint_text(RichText::new("Your answer").size(size));
        let field = ui.add(field).accessible_name("Your answer");
        if std::mem::take(&mut self.quiz.wants_focus) {
            field.request_focus();
        }
        let is_entered = field.lost_focus() && ui.input(|input| input.key_pressed(Key::Enter));
        let guess = widgets::read_number(&self.quiz.guess).map(|guess| guess as f32);
        let is_checked = ui
            .add_enabled(guess.is_some(), egui::Button::new("Check"))
            .on_disabled_hover_text("Type one number")
            .clicked()
            || is_entered;
        let answer = number::significant(prompt.answer, 4);
        self.quiz.verdict =
            match (ui.button("Show the answer").clicked(), guess.filter(|_| is_checked)) {
                (_, Some(guess)) if prompt.accepts(guess) => {
                    Some((true, format!("{}  Right: {answer}.", icon::CHECK)))
                }
                (_, Some(guess)) => Some((
                    false,
                    format!(
                        "Not {}: it is {answer}. The working is above.",
                        number::significant(guess, 4)
                    ),
                )),
                (true, None) => Some((false, format!("It is {answer}."))),
                (false, None) => None,
            };
        if self.quiz.verdict.is_some() {
            field.surrender_focus();
            let end = if prompt.is_of_the_step { beats } else { self.player.moment.beat + 1 };
            self.player.play_to(bookmark, end as f32);
        } else if is_entered {
            self.quiz.wants_focus = true;
        }
    }
}
