//! Dropped files, pastes and keys.

use egui::{Align2, Event, Key, Rect};
use strum::VariantArray;

use super::Action;
use crate::app::session::Command;
use crate::draw::display::theme;
use crate::math::tensor::{Frame, Rgb8};
use crate::model::scene::Workspace;
use crate::ui::ViewContext;

/// A shortcut that was pressed in a field. It waits for the end of the frame, when the field has
/// handed over its text.
pub(crate) struct Postponed {
    action: Action,
    field: Option<egui::Id>,
}

impl Postponed {
    pub(crate) fn perform(self, cx: &mut ViewContext) {
        self.action.perform(cx);
        if let Some(field) = self.field.filter(|_| !cx.dialogs.is_open()) {
            cx.ctx.memory_mut(|memory| memory.request_focus(field));
        }
        cx.ctx.request_repaint();
    }
}

pub(crate) fn take_events(cx: &mut ViewContext) -> Option<Postponed> {
    let ctx = cx.ctx.clone();
    if ctx.input(|input| input.viewport().close_requested()) {
        ctx.memory_mut(|memory| memory.stop_text_input());
    }
    let dropped: Vec<_> = ctx
        .input(|input| input.raw.dropped_files.iter().map(|file| file.path().to_owned()).collect());
    if !dropped.is_empty() {
        cx.send(Command::Open(dropped));
    }
    if cx.dialogs.is_open() {
        return None;
    }
    let is_typing = ctx.text_edit_focused();
    for event in ctx.input(|input| input.events.clone()).into_iter().filter(|_| !is_typing) {
        match event {
            // A lesson's figure takes it.
            Event::Paste(_) if cx.view.workspace == Workspace::Learn => {}
            Event::Paste(text) => cx.send(Command::Paste(text)),
            Event::PasteImage(picture) => cx.send(Command::OpenStill(frame_of(&picture))),
            // By the sign, because keyboards differ in where they have it.
            Event::Text(text) if text == "?" => Action::Shortcuts.perform(cx),
            Event::Text(text) if text == "+" && Action::ZoomIn.applies(cx) => {
                Action::ZoomIn.perform(cx)
            }
            _ => {}
        }
    }

    let has_focus = ctx.memory(|memory| memory.focused().is_some()) || ctx.any_popup_open();
    let is_covered = cx.chrome.is_covered();
    let is_free = |action: Action| match action.shortcut().logical_key {
        Key::F1 => true,
        _ if is_covered => false,
        Key::F6 | Key::F10 => true,
        // A field has its own undo.
        Key::Z if is_typing => false,
        _ if is_typing => action.shortcut().modifiers.command,
        _ if action.shortcut().modifiers.any() => true,
        // A focused control has its own use for these.
        Key::ArrowLeft | Key::ArrowRight | Key::ArrowUp | Key::ArrowDown => !has_focus,
        Key::Space | Key::Enter => !has_focus,
        _ => true,
    };
    // egui lets Shift and Alt pass, so of two with the same key the longer goes first.
    let mut actions = Action::VARIANTS.to_vec();
    actions.sort_by_key(|action| {
        let modifiers = action.shortcut().modifiers;
        !(modifiers.shift || modifiers.alt)
    });
    for action in actions.into_iter().filter(|&action| is_free(action)) {
        if action.applies(cx) && ctx.input_mut(|input| input.consume_shortcut(&action.shortcut())) {
            if is_typing && action.shortcut().modifiers.command {
                let field = ctx.memory(|memory| memory.focused());
                ctx.memory_mut(|memory| memory.stop_text_input());
                return Some(Postponed { action, field });
            }
            action.perform(cx);
        }
    }
    None
}

fn frame_of(picture: &egui::ColorImage) -> Frame {
    let bytes =
        picture.pixels().iter().flat_map(|pixel| pixel.to_srgba_unmultiplied().into_iter().take(3));
    Rgb8 { width: picture.width(), height: picture.height(), bytes: bytes.collect() }.into()
}

/// Covers `room` while a file is held over the window.
pub(crate) fn drop_target(ctx: &egui::Context, room: Rect) {
    if ctx.input(|input| input.raw.hovered_files.is_empty()) {
        return;
    }
    let layer = egui::LayerId::new(egui::Order::Foreground, egui::Id::unique("drop"));
    let (painter, colours) = (ctx.layer_painter(layer), theme::colours(ctx));
    let (fill, edge) = (colours.canvas.gamma_multiply(0.85), (2.0, colours.accent));
    painter.rect(room.shrink(8.0), 10, fill, edge, egui::StrokeKind::Inside);
    let text = "Drop a picture, tensor, video, folder, filter, model or scene";
    painter.text(room.center(), Align2::CENTER_CENTER, text, theme::strong(18.0), colours.text);
}
