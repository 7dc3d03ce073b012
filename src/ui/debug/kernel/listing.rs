//! The shader's text, with notes on its lines.

use std::collections::BTreeMap;

use egui::text::{LayoutJob, TextFormat};
use egui::{Align2, Color32, FontId, Frame, Rect, ScrollArea, Sense, Ui, vec2};

use super::highlight::{self, Line, Token};
use crate::compute::shader::SourceLine;
use crate::draw::display::theme::{self, Colours};
use crate::ui::widgets;

const ROW: f32 = 17.0;
const GUTTER: f32 = 40.0;
const FONT: FontId = FontId::monospace(12.0);

/// Each file of a kernel, by its name.
pub(super) struct Files(BTreeMap<String, Vec<Line>>);

pub(super) struct Note {
    pub line: SourceLine,
    pub brief: String,
    pub details: String,
    pub is_fault: bool,
}

#[derive(Default)]
pub(super) struct Listing {
    file: String,
    /// The line that was last brought into sight.
    followed: Option<SourceLine>,
}

impl Files {
    pub(super) fn new(sources: BTreeMap<String, String>) -> Self {
        Self(sources.into_iter().map(|(name, text)| (name, highlight::lines(&text))).collect())
    }
}

impl Listing {
    /// It scrolls to `current` when that changes. Gives the line that was clicked.
    pub(super) fn show(
        &mut self,
        ui: &mut Ui,
        Files(files): &Files,
        notes: &[Note],
        current: Option<&SourceLine>,
    ) -> Option<SourceLine> {
        let moved_to = current.filter(|_| self.followed.as_ref() != current);
        self.followed = current.cloned();
        if let Some(line) = moved_to {
            self.file = line.file.to_string();
        }
        if !files.contains_key(&self.file) {
            let longest = files.iter().max_by_key(|(_, lines)| lines.len());
            self.file = longest.map(|(name, _)| name.clone()).unwrap_or_default();
        }
        ui.horizontal_wrapped(|ui| {
            ui.spacing_mut().item_spacing.x = 2.0;
            for name in files.keys() {
                let tab = ui.selectable_value(&mut self.file, name.clone(), name);
                tab.accessible_name(format!("File {name}"));
            }
        });
        let Some(lines) = files.get(&self.file) else {
            widgets::note(
                ui,
                "This shader has no text. SPIR-V keeps its own when compiled with -g.",
            );
            return None;
        };

        let colours = theme::colours(ui.ctx());
        let row_of =
            |line: &SourceLine| line.number?.checked_sub(1).filter(|_| *line.file == self.file);
        let mut clicked = None;
        Frame::new().fill(colours.panel).corner_radius(6).inner_margin(4).show(ui, |ui| {
            ui.spacing_mut().item_spacing.y = 0.0;
            let area = ScrollArea::both().auto_shrink(false).animated(false).id_salt(&self.file);
            area.show_viewport(ui, |ui, viewport| {
                let longest =
                    lines.iter().map(|line| line.iter().map(|(_, text)| text.len()).sum());
                let letter = ui.fonts_mut(|fonts| fonts.glyph_width(&FONT, 'x'));
                let width = GUTTER + letter * longest.max().unwrap_or(0usize) as f32;
                let size = vec2(width.max(viewport.width()), ROW * lines.len() as f32);
                let (whole, response) = ui.allocate_exact_size(size, Sense::CLICK);
                let place = |row: usize| {
                    let corner = whole.min + vec2(viewport.left(), ROW * row as f32);
                    Rect::from_min_size(corner, vec2(viewport.width(), ROW))
                };
                if let Some(row) = moved_to.and_then(row_of) {
                    ui.scroll_to_rect(place(row).expand2(vec2(0.0, 2.0 * ROW)), None);
                }
                let first = (viewport.top() / ROW).max(0.0) as usize;
                let in_sight = lines.iter().enumerate().skip(first);
                for (row, line) in in_sight.take((viewport.height() / ROW) as usize + 2) {
                    let notes: Vec<_> =
                        notes.iter().filter(|note| row_of(&note.line) == Some(row)).collect();
                    let is_current = current.and_then(row_of) == Some(row);
                    paint_row(ui, place(row), whole.left(), (row + 1, line), is_current, &notes);
                }
                clicked = response.interact_pointer_pos().filter(|_| response.clicked());
                clicked = clicked.map(|pointer| pointer - whole.min.to_vec2());
            });
        });
        let number = 1 + (clicked?.y / ROW) as usize;
        Some(SourceLine { file: self.file.as_str().into(), number: Some(number) })
    }
}

/// `row` is the part in sight, and `left` where the line starts.
fn paint_row(
    ui: &Ui,
    row: Rect,
    left: f32,
    (number, line): (usize, &Line),
    is_current: bool,
    notes: &[&Note],
) {
    let (painter, colours) = (ui.painter(), theme::colours(ui.ctx()));
    let has_fault = notes.iter().any(|note| note.is_fault);
    let mut fill =
        if has_fault { colours.panel.lerp_to_gamma(colours.bad, 0.2) } else { colours.panel };
    if is_current {
        fill = fill.lerp_to_gamma(colours.accent, 0.28);
    }
    painter.rect_filled(row, 2, fill);
    let corner = egui::pos2(left + GUTTER, row.center().y);
    painter.text(corner - vec2(10.0, 0.0), Align2::RIGHT_CENTER, number, FONT, colours.weak);
    let mut job = LayoutJob::default();
    for (token, text) in line {
        job.append(text, 0.0, TextFormat::simple(FONT, colour_of(*token, &colours)));
    }
    let text = painter.layout_job(job);
    painter.galley(corner - vec2(0.0, text.size().y / 2.0), text, colours.text);

    let mut right = row.right() - 12.0;
    if !notes.is_empty() {
        painter.rect_filled(row.with_min_x(right), 0, fill);
    }
    for (i, note) in notes.iter().enumerate() {
        let ink = if note.is_fault { colours.bad } else { colours.weak };
        let brief = painter.layout_no_wrap(note.brief.clone(), theme::regular(11.0), ink);
        let pill = Rect::from_x_y_ranges(right - brief.size().x - 12.0..=right, row.y_range());
        // The code under it gives way.
        painter.rect_filled(pill.with_min_x(pill.left() - 6.0).with_max_x(right + 2.0), 0, fill);
        painter.rect(
            pill.shrink(1.0),
            7,
            colours.canvas,
            (1.0, ink.gamma_multiply(0.5)),
            egui::StrokeKind::Inside,
        );
        painter.galley(pill.center() - brief.size() / 2.0, brief, ink);
        let response = ui.interact(pill, ui.scope_id().with((number, i)), Sense::hover());
        let name = format!("Line {number}: {}", note.brief);
        response.widget_info(|| egui::WidgetInfo::labeled(egui::Role::Label, true, &name));
        response.on_hover_text(&note.details);
        right = pill.left() - 2.0;
    }
}

fn colour_of(token: Token, colours: &Colours) -> Color32 {
    match token {
        Token::Comment => colours.weak,
        Token::Directive => colours.output,
        Token::Keyword => colours.accent,
        Token::Type => colours.input,
        Token::Number => colours.filter,
        Token::Plain => colours.text,
    }
}
