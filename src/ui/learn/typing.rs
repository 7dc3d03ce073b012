//! Numbers that are typed into a cell of the figure, or pasted on one of its grids.

use std::path::Path;

use egui::{Area, Event, Id, Key, Pos2, TextEdit};

use super::pointer::FigureOnScreen;
use crate::app::session::Command;
use crate::draw::display::{number, theme};
use crate::learn::figure::{Cell, Spot};
use crate::model::scene::Numbers;
use crate::ui::{ViewContext, widgets};

#[derive(Default)]
pub(super) struct Typing {
    /// The cell that has a field over it, and the field's text.
    open: Option<(Cell, String)>,
    wants_focus: bool,
}

impl Typing {
    /// `keyed` is where the arrows have led on the figure.
    pub(super) fn show(
        &mut self,
        cx: &mut ViewContext,
        target: FigureOnScreen,
        keyed: Option<Pos2>,
    ) {
        let FigureOnScreen { response, to_screen, figure, worked } = target;
        let hovered = response.hover_pos().map(|point| to_screen.inverse() * point);
        let pointed = keyed.or(hovered).and_then(|point| figure.cell_at(point)).copied();
        self.open.take_if(|(cell, _)| !worked.takes_numbers_at(cell.spot));
        self.paste(cx, target, pointed);

        let is_entered = keyed.is_some() && cx.ctx.input(|input| input.key_pressed(Key::Enter));
        let draws =
            |cell: &Cell| worked.exercise.cut.drawn && matches!(cell.spot, Spot::Input { .. });
        let chosen = pointed.filter(|cell| {
            worked.takes_numbers_at(cell.spot)
                && (is_entered || (response.clicked() && !draws(cell)))
        });
        self.field(cx, target);
        if let Some(cell) = chosen {
            (self.open, self.wants_focus) = (Some((cell, String::new())), true);
            cx.ctx.request_repaint();
        }
    }

    /// On the grid that is being typed in or pointed at, and otherwise on the input.
    fn paste(&mut self, cx: &mut ViewContext, target: FigureOnScreen, pointed: Option<Cell>) {
        if cx.dialogs.is_open() || (cx.ctx.text_edit_focused() && self.open.is_none()) {
            return;
        }
        let is_paste = |event: &mut Event| matches!(event, Event::Paste(_));
        let pasted = cx.ctx.input_mut(|input| input.events.extract_if(.., is_paste).last());
        let Some(Event::Paste(text)) = pasted else { return };
        if Path::new(text.trim()).is_absolute() {
            return cx.send(Command::Paste(text));
        }
        let cell = self.open.take().map(|(cell, _)| cell).or(pointed);
        let mut inputs = target.figure.cells.iter().filter(|cell| {
            matches!(cell.spot, Spot::Input { .. }) && target.worked.takes_numbers_at(cell.spot)
        });
        let spot = cell.or(inputs.next().copied()).map(|cell| cell.spot);
        let spot = spot.unwrap_or(Spot::Input { c: 0, y: 0, x: 0 });
        let put = |numbers| target.worked.put(&mut cx.view.lesson, spot, numbers);
        if let Err(reason) = text.parse().and_then(put) {
            cx.complain(format_args!("nothing was pasted: {reason}"));
        }
    }

    /// Enter goes on to the grid's next cell, so that all of it can be typed in one go.
    fn field(&mut self, cx: &mut ViewContext, target: FigureOnScreen) {
        let Some((cell, mut text)) = self.open.take() else { return };
        let rect = target.to_screen * cell.rect;
        let rect =
            egui::Rect::from_center_size(rect.center(), rect.size().max(egui::vec2(44.0, 26.0)));
        let area = Area::new(Id::unique("typed number")).fixed_pos(rect.min).fade_in(false);
        let field = area.order(egui::Order::Foreground).show(&cx.ctx, |ui| {
            let field = TextEdit::singleline(&mut text)
                .font(theme::strong(15.0))
                .hint_text(cell.value.map_or(String::new(), |value| number::fitted(value, 4)))
                .align(egui::Align2::CENTER_CENTER);
            (ui.add_sized(rect.size(), field).accessible_name("Number"), ui.is_sizing_pass())
        });
        let (field, is_sizing) = field.inner;
        if self.wants_focus {
            self.wants_focus = is_sizing;
            field.request_focus();
            cx.ctx.request_repaint();
        }
        if field.has_focus() || self.wants_focus {
            self.open = Some((cell, text));
            return;
        }
        let is_pressed = |key| cx.ctx.input(|input| input.key_pressed(key));
        let (is_cancelled, is_entered) = (is_pressed(Key::Escape), is_pressed(Key::Enter));
        if !is_cancelled && !text.trim().is_empty() {
            let number = widgets::read_number(&text).ok_or(format!("'{text}' is not a number"));
            let put =
                |it| target.worked.put(&mut cx.view.lesson, cell.spot, Numbers::one(it as f32));
            if let Err(reason) = number.and_then(put) {
                return cx.complain(reason);
            }
        }
        let later = target.figure.cells.iter().skip_while(|other| other.spot != cell.spot).skip(1);
        let is_alike =
            |next: &&Cell| std::mem::discriminant(&next.spot) == std::mem::discriminant(&cell.spot);
        let next =
            later.take_while(is_alike).find(|next| target.worked.takes_numbers_at(next.spot));
        self.open = next.filter(|_| is_entered).map(|&next| (next, String::new()));
        self.wants_focus = self.open.is_some();
        cx.ctx.request_repaint();
    }
}
