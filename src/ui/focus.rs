//! The keyboard's focus: its ring, its way into and out of menus, and arrows on a picture.

use egui::containers::menu::MenuState;
use egui::{Context, EventFilter, Id, Key, Modifiers, Order, Popup, Response, StrokeKind, Ui};

use crate::draw::display::theme;

/// With Shift, an arrow counts this many times.
const STRIDE: isize = 10;

/// Of the workspace's main picture, to which a key leads.
pub(super) fn picture() -> Id {
    Id::unique("main picture")
}

fn focused(ctx: &Context) -> Option<Response> {
    ctx.read_response(ctx.memory(|memory| memory.focused())?)
}

/// How far (down, right) the arrows move something on a picture that has the focus.
pub(super) fn arrows(picture: &Response) -> Option<[isize; 2]> {
    if !picture.has_focus() {
        return None;
    }
    let own = EventFilter { horizontal_arrows: true, vertical_arrows: true, ..Default::default() };
    picture.ctx.memory_mut(|memory| memory.set_focus_lock_filter(picture.id, own));
    let moved = picture.ctx.input_mut(|input| {
        let mut presses = |key| {
            let long = input.count_and_consume_key(Modifiers::SHIFT, key) as isize;
            STRIDE * long + input.count_and_consume_key(Modifiers::NONE, key) as isize
        };
        [[Key::ArrowUp, Key::ArrowDown], [Key::ArrowLeft, Key::ArrowRight]]
            .map(|[back, on]| presses(on) - presses(back))
    });
    (moved != [0, 0]).then_some(moved)
}

/// Call it at the end of what a scroll area holds.
pub(super) fn scroll_into_view(ui: &Ui) {
    let is_inside = |control: &Response| {
        control.layer_id == ui.layer_id() && ui.min_rect().contains(control.rect.center())
    };
    if let Some(control) = focused(ui.ctx()).filter(|c| c.gained_focus() && is_inside(c)) {
        ui.scroll_to_rect(control.rect.expand(8.0), None);
    }
}

/// Tells that the popup of `ui` is no menu, and stays open while its controls are used.
pub(super) fn stay_open(ui: &Ui) {
    ui.data_mut(|data| data.insert_temp(Id::unique("popover"), ui.layer_id()));
}

#[derive(Default)]
pub(super) struct KeyboardFocus {
    /// The last control outside any popup that had it.
    opener: Option<Id>,
    was_in_a_popup: bool,
}

impl KeyboardFocus {
    /// Call it when every control has been drawn.
    pub(super) fn end_frame(&mut self, ctx: &Context) {
        let control = focused(ctx);
        let is_in_a_popup = control.as_ref().is_some_and(|c| c.layer_id.order == Order::Foreground);
        if let Some(control) = &control {
            let ring = (2.0, theme::colours(ctx).accent);
            // Clear of a picture's edge, where something may be selected.
            let gap = if control.rect.height() > 60.0 { 3.0 } else { 0.0 };
            ctx.layer_painter(control.layer_id)
                .with_clip_rect(control.interact_rect.expand(gap + 3.0))
                .rect_stroke(control.rect.expand(gap), 5, ring, StrokeKind::Outside);
            if !is_in_a_popup {
                self.opener = Some(control.id);
            } else if control.clicked() && is_menu_entry(control) {
                // egui closes a menu only for the pointer.
                Popup::close_all(ctx);
            }
        }
        if ctx.input(|input| input.pointer.any_pressed()) {
            self.opener = None;
        }
        let has_left = std::mem::replace(&mut self.was_in_a_popup, is_in_a_popup);
        if let Some(opener) = self.opener.filter(|_| has_left && control.is_none()) {
            ctx.memory_mut(|memory| memory.request_focus(opener));
            ctx.request_repaint();
        }
    }
}

fn is_menu_entry(Response { ctx, layer_id, .. }: &Response) -> bool {
    ctx.data(|data| data.get_temp(Id::unique("popover"))) != Some(*layer_id)
        && MenuState::is_deepest_open_sub_menu(ctx, layer_id.id)
}
