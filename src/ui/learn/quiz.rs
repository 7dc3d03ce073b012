//! Asks the teacher's questions, or else for the next number, and keeps the score.

use egui::{Key, RichText, TextEdit, Ui};

use super::Learn;
use crate::draw::display::{number, theme};
use crate::learn::figure::Prompt;
use crate::learn::{Moment, Place, Worked};
use crate::model::scene::Bookmark;
use crate::ui::{ViewContext, icon, widgets};

#[derive(Default)]
pub(super) struct Quiz {
    /// The step that all this is about.
    place: Option<Place>,
    guess: String,
    /// Wrong guesses at a question of the diagram's. The bookmark has those at the teacher's.
    misses: usize,
    /// What to say about the last wrong guess, while tries are left.
    nudge: String,
    /// Whether the answer was right, and what to say about it.
    verdict: Option<(bool, String)>,
    /// The teacher's question that the verdict is on.
    judged: Option<usize>,
    /// Of the diagram's questions since the quiz began: those that were right, and all.
    score: [usize; 2],
    wants_focus: bool,
}

impl Quiz {
    pub(super) fn is_asking(&self, bookmark: &Bookmark) -> bool {
        let is_homework = Place::of(bookmark).open_question(bookmark).is_some();
        is_homework || (bookmark.quiz && self.verdict.is_none())
    }

    /// The teacher's question that is being asked, or has just been answered.
    pub(super) fn question(&self, bookmark: &Bookmark) -> Option<usize> {
        self.judged.or_else(|| Place::of(bookmark).open_question(bookmark))
    }

    /// Whether it takes the place of the scrubber.
    pub(super) fn follow(&mut self, bookmark: &mut Bookmark) -> bool {
        let place = Place::of(bookmark);
        bookmark.quiz &= place.step().questions.is_empty();
        let is_on = bookmark.quiz || self.question(bookmark).is_some();
        if !is_on || self.place.as_ref() != Some(&place) {
            *self = Self {
                place: Some(place),
                wants_focus: self.wants_focus && is_on,
                ..Self::default()
            };
        }
        is_on
    }

    fn begin_question(&mut self) {
        let (place, score) = (self.place.take(), self.score);
        *self = Self { place, score, wants_focus: true, ..Self::default() };
    }

    /// The field and its button. Gives a number once it is handed in.
    fn field(&mut self, ui: &mut Ui, size: f32) -> Option<f32> {
        // A student who starts on a number need not click first.
        let id = egui::Id::unique("guess");
        let is_a_number = |event: &egui::Event| matches!(event, egui::Event::Text(text) if text.starts_with(|it: char| it.is_ascii_digit() || "-−.".contains(it)));
        if ui.memory(|memory| memory.focused().is_none() && memory.top_modal_layer().is_none())
            && ui.input(|input| input.events.iter().any(is_a_number))
        {
            ui.memory_mut(|memory| memory.request_focus(id));
        }
        let field = TextEdit::singleline(&mut self.guess)
            .id(id)
            .desired_width(110.0)
            .margin(egui::Margin::symmetric(6, if size > 13.0 { 0 } else { 3 }))
            .font(theme::regular(size))
            .hint_text(RichText::new("Your answer").size(size));
        let field = ui.add(field).accessible_name("Your answer");
        let ring = (1.0, theme::colours(ui.ctx()).accent);
        ui.painter().rect_stroke(field.rect, 5, ring, egui::StrokeKind::Inside);
        if std::mem::take(&mut self.wants_focus) {
            field.request_focus();
        }
        let is_entered = field.lost_focus() && ui.input(|input| input.key_pressed(Key::Enter));
        let guess = widgets::read_number(&self.guess).map(|guess| guess as f32);
        let check = ui.add_enabled(guess.is_some(), egui::Button::new("Check"));
        let is_checked = check.on_disabled_hover_text("Type one number").clicked() || is_entered;
        self.wants_focus = is_checked;
        guess.filter(|_| is_checked)
    }

    /// `left` is the number of tries after this one.
    fn judge(&mut self, prompt: &Prompt, guess: f32, left: usize) {
        let [answer, said] = [prompt.answer, guess].map(|value| number::significant(value, 4));
        self.guess.clear();
        self.misses += 1;
        match left {
            _ if prompt.accepts(guess) => {
                self.verdict = Some((true, format!("{}  Right: {answer}.", icon::CHECK)));
            }
            0 => self.verdict = Some((false, format!("Not {said}: it is {answer}."))),
            1 => self.nudge = format!("Not {said}. One more try."),
            _ => self.nudge = format!("Not {said}. {left} more tries."),
        }
    }
}

impl Learn {
    /// Moves to the next beat, or round to the first, and stops before it gives itself away.
    pub(super) fn ask(&mut self, bookmark: &mut Bookmark, beats: usize) {
        bookmark.quiz = true;
        self.quiz.begin_question();
        let next = Some(self.player.done(bookmark)).filter(|&next| next < beats).unwrap_or(0);
        self.player.play_beat(bookmark, next, Moment::ASKED);
    }

    pub(super) fn quiz(&mut self, ui: &mut Ui, cx: &mut ViewContext, beats: usize) {
        let Some(worked) = self.current(cx) else { return };
        let (colours, bookmark) = (theme::colours(ui.ctx()), &mut cx.view.lesson);
        let size = if bookmark.large_type { 17.0 } else { 13.0 };
        let say = |ui: &mut Ui, text: &str, colour| {
            ui.add(egui::Label::new(RichText::new(text).size(size).color(colour)).truncate());
        };
        let question = self.quiz.question(bookmark);
        let Some((is_right, verdict)) = self.quiz.verdict.clone() else {
            match question {
                Some(question) => self.take_homework(ui, bookmark, &worked, question, size),
                None => self.take_answer(ui, bookmark, beats, size),
            }
            return say(ui, &self.quiz.nudge, colours.text);
        };
        let is_last = question.is_some() && worked.place.open_question(bookmark).is_none();
        let next = ui.button(if is_last { "See the working" } else { "Next question" });
        let is_free = ui.memory(|memory| memory.focused().is_none()) && !cx.dialogs.is_open();
        let is_entered = is_free && ui.input(|input| input.key_pressed(Key::Enter));
        let [right, all] = question.map_or(self.quiz.score, |_| worked.place.score(bookmark));
        if next.on_hover_text("Enter").clicked() || is_entered {
            match question {
                Some(question) if is_last => {
                    let done = worked.tasks[question].beat.map_or(beats, |beat| beat + 1);
                    (self.quiz, bookmark.time) = (Quiz::default(), done as f32);
                }
                Some(_) => self.quiz.begin_question(),
                None => self.ask(bookmark, beats),
            }
        }
        say(ui, &format!("Score {right} of {all}"), colours.weak);
        say(ui, &verdict, if is_right { colours.good } else { colours.text });
    }

    fn take_homework(
        &mut self,
        ui: &mut Ui,
        bookmark: &mut Bookmark,
        worked: &Worked,
        question: usize,
        size: f32,
    ) {
        let Some(guess) = self.quiz.field(ui, size) else { return };
        let (place, task) = (&worked.place, &worked.tasks[question]);
        place.record(bookmark, question, guess, task.prompt.accepts(guess));
        self.quiz.judge(&task.prompt, guess, place.tries_left(bookmark, question));
        self.quiz.judged = self.quiz.verdict.as_ref().map(|_| question);
    }

    fn take_answer(&mut self, ui: &mut Ui, bookmark: &mut Bookmark, beats: usize, size: f32) {
        let Some(prompt) = self.figure.as_ref().and_then(|figure| figure.prompt.clone()) else {
            ui.weak("There is nothing to work out here.");
            return;
        };
        let quiz = &mut self.quiz;
        if let Some(guess) = quiz.field(ui, size) {
            let left = Place::of(bookmark).lesson.tries().saturating_sub(quiz.misses + 1);
            quiz.judge(&prompt, guess, left);
        }
        if ui.button("Show the answer").clicked() {
            quiz.verdict =
                Some((false, format!("It is {}.", number::significant(prompt.answer, 4))));
        }
        if let Some((is_right, verdict)) = &mut quiz.verdict {
            if !*is_right {
                *verdict += " The working is above.";
            }
            quiz.score = [quiz.score[0] + usize::from(*is_right), quiz.score[1] + 1];
            let end = if prompt.is_of_the_step { beats } else { self.player.moment.beat + 1 };
            self.player.play_to(bookmark, end as f32);
        }
    }
}
