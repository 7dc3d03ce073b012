//! Explore's keys for maps, which Debug's views take for themselves.

use egui::{Event, Key, Ui};

use crate::ui::shell::Action;
use crate::ui::{ViewContext, icon, widgets};

pub(super) fn is_pressed(cx: &ViewContext, action: Action) -> bool {
    let (ctx, shortcut) = (&cx.ctx, action.shortcut());
    let is_arrow = matches!(shortcut.logical_key, Key::ArrowLeft | Key::ArrowRight);
    let is_taken = ctx.text_edit_focused()
        || cx.dialogs.is_open()
        || cx.chrome.is_covered()
        || (is_arrow && ctx.memory(|memory| memory.focused().is_some()));
    let is_plus = |event: &Event| matches!(event, Event::Text(text) if text == "+");
    !is_taken
        && ctx.input_mut(|input| {
            input.consume_shortcut(&shortcut)
                || (action == Action::ZoomIn && input.events.iter().any(is_plus))
        })
}

/// The zoom buttons. Gives how much one of them, or its key, magnifies: to fit is by 0.
pub(super) fn zoom(ui: &mut Ui, cx: &ViewContext) -> Option<f32> {
    let steps = [
        (Action::ZoomOut, icon::ZOOM_OUT, 1.0 / 3.0),
        (Action::ZoomIn, icon::ZOOM_IN, 3.0),
        (Action::ZoomToFit, icon::FIT, 0.0),
    ];
    ui.spacing_mut().item_spacing.x = 2.0;
    steps.into_iter().fold(None, |chosen, (action, symbol, by)| {
        let button = widgets::bare_icon(ui, symbol, false);
        let button = widgets::with_keys(button, action.title(), &action.keys(ui.ctx()));
        chosen.or((button.clicked() || is_pressed(cx, action)).then_some(by))
    })
}
