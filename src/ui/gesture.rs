//! Tells from egui's state what the user is in the middle of.

use crate::app::session::Gesture;

#[derive(Default)]
pub(super) struct GestureTracker {
    /// The control that had the keyboard in the frame before, and whether that was a field.
    focused: Option<egui::Id>,
    was_typing: bool,
}

impl GestureTracker {
    pub(super) fn end_frame(&mut self, ctx: &egui::Context) -> Gesture {
        let focused = ctx.memory(|memory| memory.focused());
        let has_moved = std::mem::replace(&mut self.focused, focused) != focused;
        let was_typing = std::mem::replace(&mut self.was_typing, ctx.text_edit_focused());
        if ctx.input(|input| input.pointer.any_down()) {
            Gesture::Dragging
        } else if self.was_typing && !has_moved {
            Gesture::Typing
        } else if was_typing && ctx.input(|input| input.key_pressed(egui::Key::Escape)) {
            Gesture::TypingCancelled
        } else {
            Gesture::None
        }
    }
}
