//! What the pointer, or the keys in its place, do on a figure: explain, draw, change a weight,
//! move and zoom.

use egui::emath::TSTransform;
use egui::{CursorIcon, Event, PointerButton, Pos2, Response};

use super::Player;
use crate::learn::figure::{Cell, Spot};
use crate::learn::{Figure, Worked};
use crate::model::scene::{Bookmark, Numbers};
use crate::ui::focus;

/// A pointer that has rested this many seconds lets a playing lesson go on.
const RESTING: f32 = 1.2;
/// Points of dragging for each step of a weight.
const NOTCH: f32 = 14.0;

#[derive(Default)]
pub(super) struct Pointer {
    /// The cell on which the drag began, as it was then.
    grabbed: Option<Cell>,
    /// Keys take over from the pointer until it moves again.
    pub is_parked: bool,
    /// Where on the figure the arrows have led, while it has the focus.
    pub keyed: Option<Pos2>,
}

/// The figure as it is on screen.
#[derive(Clone, Copy)]
pub(super) struct FigureOnScreen<'a> {
    pub response: &'a Response,
    pub to_screen: TSTransform,
    pub figure: &'a Figure,
    pub worked: &'a Worked,
}

impl Pointer {
    /// Gives what should be explained. `ink` is the digit that the pointer draws with.
    pub(super) fn follow(
        &mut self,
        target: FigureOnScreen,
        bookmark: &mut Bookmark,
        player: &mut Player,
        ink: u32,
    ) -> Option<Spot> {
        if target.response.is_pointer_button_down_on() {
            target.response.surrender_focus();
        }
        self.keyed.take_if(|_| !target.response.has_focus());
        let spot = match target.response.has_focus() {
            true => self.follow_keys(target, bookmark).filter(|_| !player.is_playing()),
            false => self.follow_pointer(target, bookmark, player, ink),
        };
        spot.filter(|spot| spot.is_a_number())
    }

    fn follow_keys(&mut self, target: FigureOnScreen, bookmark: &mut Bookmark) -> Option<Spot> {
        let FigureOnScreen { response, figure, worked, .. } = target;
        let [down, right] = focus::arrows(response).unwrap_or_default();
        if worked.can_pan() {
            if [down, right] != [0, 0] {
                worked.pan(&mut bookmark.cut, [down, right]);
            }
            return None;
        }
        let mut cell =
            self.keyed.and_then(|point| figure.cell_at(point)).or(figure.cells.first())?;
        let way = egui::vec2(right as f32, down as f32).normalized();
        for _ in 0..down.abs().max(right.abs()) {
            cell = figure.cell_beside(cell, way).unwrap_or(cell);
        }
        self.keyed = Some(cell.rect.center());
        for event in response.ctx.input(|input| input.events.clone()) {
            match event {
                Event::Text(text) if text == "+" => turn_weight(bookmark, worked, cell, 1.0),
                Event::Text(text) if text == "-" => turn_weight(bookmark, worked, cell, -1.0),
                Event::Text(text) if let Ok(digit) = text.parse() => {
                    write(bookmark, worked, cell, digit)
                }
                _ => {}
            }
        }
        Some(cell.spot)
    }

    fn follow_pointer(
        &mut self,
        target: FigureOnScreen,
        bookmark: &mut Bookmark,
        player: &mut Player,
        ink: u32,
    ) -> Option<Spot> {
        let FigureOnScreen { response, to_screen, figure, worked } = target;
        let ctx = &response.ctx;
        let (origin, rested) = ctx.input(|input| {
            (input.pointer.press_origin(), input.pointer.time_since_last_movement())
        });
        self.is_parked &= !ctx.input(|input| {
            input.events.iter().any(|event| matches!(event, Event::PointerMoved(_)))
        });
        let point =
            to_screen.inverse() * response.interact_pointer_pos().or(response.hover_pos())?;
        let cell = figure.cell_at(point);
        let pressed = origin
            .filter(|_| response.is_pointer_button_down_on())
            .map(|origin| to_screen.inverse() * origin);
        self.grabbed = pressed.and_then(|origin| self.grabbed.or(figure.cell_at(origin).copied()));
        let is_pressing = pressed.is_some() || response.clicked() || response.secondary_clicked();

        if worked.can_pan() {
            survey(target, bookmark, player);
        }
        let held = self.grabbed.as_ref().or(cell)?;
        match held.spot {
            Spot::Weight { .. } => {
                ctx.set_cursor_icon(CursorIcon::ResizeVertical);
                if let Some(origin) = pressed.filter(|_| response.dragged()) {
                    turn_weight(bookmark, worked, held, ((origin.y - point.y) / NOTCH).round());
                }
                return Some(held.spot);
            }
            Spot::Input { .. } if worked.exercise.cut.drawn => {
                ctx.set_cursor_icon(CursorIcon::Crosshair);
                let erases = response.secondary_clicked()
                    || ctx.input(|input| input.pointer.button_down(PointerButton::Secondary));
                if let Some(cell) = cell.filter(|_| is_pressing) {
                    write(bookmark, worked, cell, if erases { 0 } else { ink });
                }
            }
            Spot::Source if is_pressing => {
                let share = (held.rect.clamp(point) - held.rect.min) / held.rect.size();
                bookmark.cut.centre = [share.y, share.x];
            }
            spot if worked.takes_numbers_at(spot) => ctx.set_cursor_icon(CursorIcon::Text),
            _ => {}
        }
        let is_ignored = self.is_parked || (player.is_playing() && rested > RESTING);
        cell.map(|cell| cell.spot).filter(|_| !is_ignored)
    }
}

/// If `cell` is a pixel of a drawing.
fn write(bookmark: &mut Bookmark, worked: &Worked, cell: &Cell, digit: u32) {
    let shape = worked.example.input.shape();
    if let Spot::Input { c, y, x } = cell.spot
        && worked.exercise.cut.drawn
        && (0..shape.h as isize).contains(&y)
        && (0..shape.w as isize).contains(&x)
    {
        bookmark.cut.set_digit(c, y as usize, x as usize, digit);
    }
}

/// If `cell` is a weight.
fn turn_weight(bookmark: &mut Bookmark, worked: &Worked, cell: &Cell, notches: f32) {
    if let (Spot::Weight { .. }, Some(value)) = (cell.spot, cell.value) {
        let step = if bookmark.cut.exact { 0.1 } else { 1.0 };
        // A weight that cannot be changed just stays.
        let _ = worked.put(bookmark, cell.spot, Numbers::one(value + step * notches));
    }
}

/// The wheel zooms the whole matrix, which is to move through its step, and a drag pans it.
fn survey(target: FigureOnScreen, bookmark: &mut Bookmark, player: &mut Player) {
    let FigureOnScreen { response, to_screen, figure, worked } = target;
    let wheel =
        response.ctx.input(|input| input.smooth_scroll_delta.y / 150.0 + input.zoom_delta().ln());
    if wheel != 0.0 {
        player.pause();
        bookmark.time = (bookmark.time + wheel).max(1.0);
    }
    let matrix = figure.cells.iter().find_map(|cell| match cell.spot {
        Spot::Matrix { rows, columns } => Some((to_screen * cell.rect, rows, columns)),
        _ => None,
    });
    let origin = response.ctx.input(|input| input.pointer.press_origin());
    if let Some((rect, rows, columns)) = matrix.filter(|(rect, ..)| {
        response.dragged() && origin.is_some_and(|origin| rect.contains(origin))
    }) {
        // Counted from where the drag began, so that a slow drag is not rounded away.
        let passed = |point: egui::Pos2| {
            ((origin.unwrap_or(point) - point) / rect.size()
                * egui::vec2(columns as f32, rows as f32))
            .round()
        };
        let now = response.interact_pointer_pos().unwrap_or(rect.center());
        let moved = passed(now) - passed(now - response.drag_delta());
        worked.pan(&mut bookmark.cut, [moved.y as isize, moved.x as isize]);
    }
}
