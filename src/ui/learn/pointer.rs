//! What the pointer does on a figure: explain, draw, change a weight, move and zoom.

use std::sync::Arc;

use egui::emath::TSTransform;
use egui::{CursorIcon, PointerButton, Response};

use super::Player;
use crate::lesson::figure::{Cell, Spot};
use crate::lesson::{Diagram, Figure, Worked};
use crate::scene::{Bookmark, Weights};
use crate::tensor::Tensor;
use crate::ui::Session;

/// A pointer that has rested this many seconds lets a playing lesson go on.
const RESTING: f32 = 1.2;
/// Points of dragging for each step of a weight.
const NOTCH: f32 = 14.0;

pub struct Pointer {
    /// The digit that drawing writes.
    pub ink: u32,
    /// The cell on which the drag began, as it was then.
    grabbed: Option<Cell>,
    /// Keys take over from the pointer until it moves again.
    pub is_parked: bool,
}

impl Default for Pointer {
    fn default() -> Self {
        Self { ink: 9, grabbed: None, is_parked: false }
    }
}

impl Pointer {
    /// Gives what should be explained.
    pub fn follow(
        &mut self,
        response: &Response,
        to_screen: TSTransform,
        figure: &Figure,
        worked: &Worked,
        session: &mut Session,
        player: &mut Player,
    ) -> Option<Spot> {
        let (ctx, bookmark) = (&response.ctx, &mut session.view.lesson);
        let (origin, rested) = ctx.input(|input| {
            (input.pointer.press_origin(), input.pointer.time_since_last_movement())
        });
        self.is_parked &= !ctx.input(|input| {
            input.events.iter().any(|event| matches!(event, egui::Event::PointerMoved(_)))
        });
        let point =
            to_screen.inverse() * response.interact_pointer_pos().or(response.hover_pos())?;
        let cell = figure.cell_at(point).copied();
        let pressed = origin
            .filter(|_| response.is_pointer_button_down_on())
            .map(|origin| to_screen.inverse() * origin);
        self.grabbed = pressed.and_then(|origin| self.grabbed.or(figure.cell_at(origin).copied()));

        if worked.exercise.diagram == Diagram::Whole {
            survey(response, to_screen, figure, worked, bookmark, player);
        }
        match (self.grabbed.or(cell)?, pressed) {
            (grabbed @ Cell { spot: Spot::Weight { map, column }, .. }, _) => {
                ctx.set_cursor_icon(CursorIcon::ResizeVertical);
                if let Some((start, origin)) =
                    grabbed.value.zip(pressed).filter(|_| response.dragged())
                {
                    let step = if bookmark.cut.exact { 0.1 } else { 1.0 };
                    set_weight(
                        bookmark,
                        worked,
                        [map, column],
                        start + step * ((origin.y - point.y) / NOTCH).round(),
                    );
                }
                return Some(grabbed.spot);
            }
            (Cell { spot: Spot::Input { .. }, .. }, _) if bookmark.cut.drawn => {
                ctx.set_cursor_icon(CursorIcon::Crosshair);
                let is_writing =
                    pressed.is_some() || response.clicked() || response.secondary_clicked();
                let erases = response.secondary_clicked()
                    || ctx.input(|input| input.pointer.button_down(PointerButton::Secondary));
                let shape = worked.example.input.shape();
                if let Some(Spot::Input { c, y, x }) = cell.map(|cell| cell.spot)
                    && is_writing
                    && (0..shape.h as isize).contains(&y)
                    && (0..shape.w as isize).contains(&x)
                {
                    bookmark.cut.set_digit(
                        c,
                        y as usize,
                        x as usize,
                        if erases { 0 } else { self.ink },
                    );
                }
            }
            (Cell { spot: Spot::Source, rect, .. }, _)
                if pressed.is_some() || response.clicked() =>
            {
                let share = (rect.clamp(point) - rect.min) / rect.size();
                bookmark.cut.centre = [share.y, share.x];
            }
            _ => {}
        }
        let is_ignored = self.is_parked || (player.is_playing() && rested > RESTING);
        cell.map(|cell| cell.spot)
            .filter(|spot| !is_ignored && !matches!(spot, Spot::Source | Spot::Matrix { .. }))
    }
}

fn set_weight(bookmark: &mut Bookmark, worked: &Worked, [map, column]: [usize; 2], value: f32) {
    let (conv, layer) = (&worked.example.conv, &worked.exercise.setting.layer);
    // The figure may show the layer with its groups spelled out, and the setting has them packed.
    let Ok(shape) = layer.weights_shape(conv.input().c) else { return };
    let (each, shown) = (shape.c * shape.area(), conv.weights());
    let first = |map: usize| map / (shape.n / (conv.input().c / shape.c)) * shape.c;
    let mut weights = Tensor::from_fn(shape, |at| {
        shown[crate::tensor::Index { c: (first(at.n) + at.c) % shown.shape().c, ..at }]
    });
    if column / each == first(map) / shape.c {
        weights.values_mut()[map * each + column % each] = value;
        bookmark.changes.weights = Some(Weights::Custom(Arc::new(weights)));
    }
}

/// The wheel zooms the whole matrix, which is to move through its step, and a drag pans it.
fn survey(
    response: &Response,
    to_screen: TSTransform,
    figure: &Figure,
    worked: &Worked,
    bookmark: &mut Bookmark,
    player: &mut Player,
) {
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
