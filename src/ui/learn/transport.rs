//! The bar under the figure, and the keys that do the same.

use egui::{Key, Modifiers, RichText, Slider, Ui, vec2};
use strum::VariantArray;

use super::Learn;
use crate::learn::Place;
use crate::model::scene::Bookmark;
use crate::ui::{ViewContext, focus, icon, widgets};

const SPEEDS: [f32; 5] = [0.25, 0.5, 1.0, 2.0, 4.0];
/// The widths of the count of beats and of the list of speeds.
const COUNT: f32 = 58.0;
const SPEED: f32 = 70.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, VariantArray)]
pub(crate) enum PlayerAction {
    PlayPause,
    Back,
    Forward,
    PreviousStep,
    NextStep,
    Quiz,
    LargeType,
    ReducedMotion,
}

impl PlayerAction {
    /// Its name and its keys. A presenter's remote sends Page Up and Page Down.
    pub(crate) fn facts(self) -> (&'static str, &'static [Key]) {
        match self {
            Self::PlayPause => ("Play or pause the lesson", &[Key::Space]),
            Self::Back => ("Back one beat", &[Key::ArrowLeft, Key::PageUp]),
            Self::Forward => ("On one beat", &[Key::ArrowRight, Key::PageDown]),
            Self::PreviousStep => ("Previous step", &[Key::ArrowUp]),
            Self::NextStep => ("Next step", &[Key::ArrowDown]),
            Self::Quiz => ("Ask me what comes next", &[Key::Q]),
            Self::LargeType => ("Large type", &[Key::L]),
            Self::ReducedMotion => ("Reduced motion", &[Key::M]),
        }
    }
}

impl Learn {
    fn perform(&mut self, command: PlayerAction, bookmark: &mut Bookmark, beats: usize) {
        let done = self.player.done(bookmark);
        let was_quiz = bookmark.quiz;
        bookmark.quiz &= matches!(command, PlayerAction::LargeType | PlayerAction::ReducedMotion);
        self.pointer.is_parked = true;
        // The figure stands still while it has answers to hide.
        let command = match (command, self.quiz.question(bookmark)) {
            (PlayerAction::PlayPause | PlayerAction::Quiz, Some(_)) => return,
            (PlayerAction::Forward, Some(_)) => PlayerAction::NextStep,
            (PlayerAction::Back, Some(_)) => PlayerAction::PreviousStep,
            _ => command,
        };
        match command {
            PlayerAction::PlayPause if self.player.is_playing() => self.player.pause(),
            PlayerAction::PlayPause => self.player.play(bookmark, beats),
            PlayerAction::Forward if done < beats => self.player.play_beat(bookmark, done, 1.0),
            PlayerAction::Back if bookmark.time > 1.0 => {
                self.player.pause();
                bookmark.time = bookmark.time.ceil() - 1.0;
            }
            PlayerAction::Forward | PlayerAction::NextStep => self.turn(bookmark, 1),
            PlayerAction::Back | PlayerAction::PreviousStep => self.turn(bookmark, -1),
            PlayerAction::Quiz if was_quiz => self.player.play_to(bookmark, bookmark.time.ceil()),
            PlayerAction::Quiz => self.ask(bookmark, beats),
            PlayerAction::LargeType => bookmark.large_type ^= true,
            PlayerAction::ReducedMotion => bookmark.reduced_motion ^= true,
        }
    }

    /// So many steps on, if there is one there.
    fn turn(&mut self, bookmark: &mut Bookmark, by: isize) {
        if let Some(place) = Place::of(bookmark).moved(by) {
            self.player.open(bookmark, &place);
        }
    }

    /// Until a step's numbers are in, it has no known end.
    fn beats(&self, cx: &ViewContext) -> usize {
        self.current(cx).map_or(usize::MAX, |worked| worked.beats())
    }

    pub(super) fn take_keys(&mut self, cx: &mut ViewContext) {
        let ctx = cx.ctx.clone();
        if cx.dialogs.is_open() || cx.chrome.is_covered() || ctx.any_popup_open() {
            return;
        }
        // A focused control has its own use for the arrows and the space bar.
        let focused = ctx.memory(|memory| memory.focused());
        let is_free = |key: &&Key| match key {
            Key::PageUp | Key::PageDown => true,
            Key::Q | Key::L | Key::M => !ctx.text_edit_focused(),
            Key::Space if focused == Some(focus::picture()) => true,
            _ => focused.is_none(),
        };
        for &command in PlayerAction::VARIANTS {
            for &key in command.facts().1.iter().filter(is_free) {
                for _ in 0..ctx.input_mut(|input| input.count_and_consume_key(Modifiers::NONE, key))
                {
                    let beats = self.beats(cx);
                    self.perform(command, &mut cx.view.lesson, beats);
                    // The letter is not the start of an answer.
                    ctx.input_mut(|input| {
                        input.events.retain(|event| !matches!(event, egui::Event::Text(_)))
                    });
                }
            }
        }
    }

    pub(super) fn transport(&mut self, ui: &mut Ui, cx: &mut ViewContext) {
        let (beats, mut chosen) = (self.beats(cx), None);
        let is_quiz = self.quiz.follow(&mut cx.view.lesson);
        let mut button = |ui: &mut Ui, command: PlayerAction, symbol: &str, on: bool| {
            let (name, keys) = command.facts();
            let response = match symbol.is_ascii() {
                true => ui.selectable_label(on, symbol),
                false => widgets::bare_icon(ui, symbol, on),
            };
            if widgets::with_keys(response, name, widgets::key_name(keys[0])).clicked() {
                chosen = Some(command);
            }
        };
        ui.horizontal(|ui| {
            ui.spacing_mut().item_spacing.x = 3.0;
            button(ui, PlayerAction::PreviousStep, icon::PREVIOUS, false);
            button(ui, PlayerAction::Back, icon::LEFT, false);
            button(
                ui,
                PlayerAction::PlayPause,
                if self.player.is_playing() { icon::PAUSE } else { icon::PLAY },
                false,
            );
            button(ui, PlayerAction::Forward, icon::RIGHT, false);
            // At the end of a step, it shows the way on.
            let bookmark = &cx.view.lesson;
            let leads_on = bookmark.time >= beats as f32 && Place::of(bookmark).moved(1).is_some();
            button(ui, PlayerAction::NextStep, icon::NEXT, leads_on);
            ui.add_space(8.0);
            ui.allocate_ui(vec2(widgets::room_before_flush(ui), widgets::ROW_HEIGHT), |ui| {
                ui.spacing_mut().item_spacing.x = 6.0;
                match is_quiz {
                    true => self.quiz(ui, cx, beats),
                    false => self.scrubber(ui, &mut cx.view.lesson, beats),
                }
            });
            widgets::flush_right(ui, |ui| {
                let bookmark = &cx.view.lesson;
                ui.separator();
                button(ui, PlayerAction::Quiz, "Quiz me", bookmark.quiz);
                button(ui, PlayerAction::LargeType, "Large type", bookmark.large_type);
                button(ui, PlayerAction::ReducedMotion, "Reduced motion", bookmark.reduced_motion);
            });
        });
        if let Some(command) = chosen {
            self.perform(command, &mut cx.view.lesson, beats);
        }
    }

    fn scrubber(&mut self, ui: &mut Ui, bookmark: &mut Bookmark, beats: usize) {
        let beats = self.shown.as_ref().map_or(1, |worked| worked.beats()).min(beats);
        ui.spacing_mut().slider_width = ui.available_width() - COUNT - SPEED - 16.0;
        let mut time = bookmark.time;
        let slider = Slider::new(&mut time, 0.0..=beats as f32).smart_aim(false);
        if widgets::rail(ui, "Beat", slider.clamping(egui::SliderClamping::Edits)).changed() {
            self.player.pause();
            bookmark.time = time;
        }
        let count = RichText::new(format!("{} / {beats}", self.player.moment.beat + 1));
        ui.add_sized([COUNT, widgets::ROW_HEIGHT], egui::Label::new(count.small().weak()));
        ui.allocate_ui(vec2(SPEED, widgets::ROW_HEIGHT), |ui| {
            let speeds = widgets::dropdown(ui, "Speed", format!("{}×", self.player.speed), |ui| {
                for speed in SPEEDS {
                    ui.selectable_value(&mut self.player.speed, speed, format!("{speed}×"));
                }
            });
            speeds.on_hover_text("Speed");
        });
    }
}
