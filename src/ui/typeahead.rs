//! Keys and buttons that are pressed faster than frames are drawn.
//!
//! egui moves the focus at most once in a frame, and before a field reads that frame's text. So
//! whatever comes before or after a move of the focus is held back for a frame of its own. So is a
//! button's release, since a slider ignores a press that ends within one frame.

use std::collections::VecDeque;

use egui::{Context, Event, Key, RawInput};

#[derive(Default)]
pub(super) struct Typeahead {
    held: VecDeque<Event>,
    /// Shift+Tab moves the focus only in the frame after its own.
    is_moving_back: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stroke {
    Typing,
    Clicking,
    /// A key that moves the focus or ends an edit.
    Leaving,
}

impl Stroke {
    fn of(event: &Event) -> Option<Self> {
        match event {
            Event::Key { key, pressed: true, modifiers, .. } => {
                let leaves = matches!(key, Key::Tab | Key::Enter | Key::Escape);
                Some(if leaves || modifiers.command { Self::Leaving } else { Self::Typing })
            }
            Event::Text(_) | Event::Paste(_) => Some(Self::Typing),
            Event::PointerButton { .. } => Some(Self::Clicking),
            _ => None,
        }
    }
}

impl egui::Plugin for Typeahead {
    fn debug_name(&self) -> &'static str {
        "typeahead"
    }

    fn input_hook(&mut self, _: &Context, input: &mut RawInput) {
        self.held.extend(input.events.drain(..));
        if std::mem::take(&mut self.is_moving_back) {
            return;
        }
        let mut taken = None;
        while let Some(event) = self.held.front() {
            if let Some(stroke) = Stroke::of(event) {
                if taken.is_some_and(|taken| (taken, stroke) != (Stroke::Typing, Stroke::Typing)) {
                    break;
                }
                taken = Some(stroke);
            }
            if let Event::Key { key: Key::Tab, pressed: true, modifiers, .. } = event {
                self.is_moving_back = modifiers.shift;
            }
            input.events.extend(self.held.pop_front());
        }
    }

    fn on_end_pass(&mut self, ui: &mut egui::Ui) {
        if !self.held.is_empty() {
            super::query::mark_busy(ui.ctx());
            ui.ctx().request_repaint();
        }
    }
}
