//! How one line uses memory: where the lanes of a subgroup reach, in sectors or in banks.

use std::collections::BTreeSet;

use egui::{Align2, Color32, Painter, Rect, ScrollArea, Stroke, Ui, pos2, vec2};

use super::listing::Note;
use crate::compute::shader::SourceLine;
use crate::debug::simulator::{Access, BANK_BYTES, BANKS, SECTOR_BYTES, SUBGROUP_LANES, Usage};
use crate::debug::trace::{AccessId, LineUse, MemoryUse};
use crate::draw::display::{number, theme};
use crate::ui::widgets;

#[derive(Default)]
pub(super) struct Lanes {
    chosen: Option<usize>,
    /// It was clicked in the listing.
    wanted: Option<SourceLine>,
}

impl Lanes {
    pub(super) fn choose(&mut self, line: SourceLine) {
        self.wanted = Some(line);
    }

    /// Gives the chosen line: at first, the one that wastes most.
    pub(super) fn show(
        &mut self,
        ui: &mut Ui,
        measured: &MemoryUse,
        show_on_buffer: impl FnOnce(AccessId),
    ) -> Option<SourceLine> {
        let lines = &measured.lines;
        let wanted =
            self.wanted.take().and_then(|wanted| lines.iter().position(|it| it.line == wanted));
        let costliest = (0..lines.len()).max_by_key(|&i| lines[i].usage.waste());
        let mut chosen = wanted.or(self.chosen.filter(|&i| i < lines.len())).or(costliest)?;

        ui.horizontal_top(|ui| {
            let list = ScrollArea::vertical().id_salt("accesses").max_width(190.0).auto_shrink(false);
            list.show(ui, |ui| {
                ui.with_layout(egui::Layout::top_down_justified(egui::Align::Min), |ui| {
                    ui.spacing_mut().item_spacing.y = 0.0;
                    for (i, line) in lines.iter().enumerate() {
                        let number = line.line.number.map(|number| format!("line {number}")).unwrap_or_default();
                        let entry = egui::Button::selectable(i == chosen, title(line)).shortcut_text(&number);
                        if ui.add(entry.truncate()).accessible_name(format!("{} {number}", title(line))).clicked() {
                            chosen = i;
                            self.chosen = Some(i);
                        }
                    }
                });
            });
            ui.vertical(|ui| {
                ui.label(details(&lines[chosen].usage));
                let counted = if measured.is_complete { "" } else { " Only some workgroups were counted." };
                if let Some(access) = lines[chosen].id() && ui.button("Show on the buffer").clicked() {
                    show_on_buffer(access);
                }
                widgets::note(ui, format!(
                    "The model: {SUBGROUP_LANES} lanes, {SECTOR_BYTES}-byte sectors, {BANKS} banks, no cache.{counted}"
                ));
                let (_, area) = ui.allocate_space(ui.available_size());
                draw(&ui.painter_at(area), area.shrink(2.0), &lines[chosen].usage);
            });
        });
        self.chosen = wanted.or(self.chosen);
        Some(lines[chosen].line.clone())
    }
}

/// `None` for a broadcast, and for workgroup memory with no conflict.
pub(super) fn note(line: &LineUse) -> Option<Note> {
    let usage = &line.usage;
    let figure = match (usage.share_used(), usage.bank_conflict()) {
        _ if usage.is_broadcast() => return None,
        (Some(share), _) => format!("{:.0}% used", 100.0 * share),
        (_, Some(conflict)) if conflict > 1.05 => {
            format!("{}× conflict", number::significant(conflict, 2))
        }
        _ => return None,
    };
    let brief = format!("{} {figure}", usage.name());
    Some(Note { line: line.line.clone(), brief, details: details(usage), is_fault: false })
}

fn title(line: &LineUse) -> String {
    let verb = if line.usage.access == Access::Read { "Read" } else { "Write" };
    format!("{verb} {}", line.usage.name())
}

fn details(usage: &Usage) -> String {
    let each = |total: usize| number::significant(total as f64 / usage.requests as f64, 3);
    let cost = match usage.share_used() {
        Some(_) if usage.is_broadcast() => {
            "All lanes share one value, which is fetched once".into()
        }
        Some(share) => format!(
            "A subgroup fetches {} sectors, and uses {:.0}% of their bytes",
            each(usage.sectors),
            100.0 * share
        ),
        None => format!(
            "Bank cycles for a subgroup: {}, where {} would do",
            each(usage.bank_cycles),
            each(usage.least_bank_cycles)
        ),
    };
    format!("{cost}. Each byte is touched {} times.", number::significant(usage.times_touched(), 3))
}

/// The lanes in a row, each joined to the bytes that it asks for.
fn draw(painter: &Painter, area: Rect, usage: &Usage) {
    let colours = theme::colours(painter.ctx());
    let hue = if usage.access == Access::Read { colours.input } else { colours.output };
    let caption = |y: f32, text: &str| {
        painter.text(
            pos2(area.left(), y),
            Align2::LEFT_CENTER,
            text,
            theme::regular(10.5),
            colours.weak,
        );
    };
    let plot = area.with_min_x(area.left() + 44.0);
    let memory = plot.with_min_y(plot.bottom() - (plot.height() * 0.45).min(64.0));
    let is_banked = usage.share_used().is_none();
    caption(plot.top() + 5.0, "lanes");
    caption(memory.top() + 7.0, if is_banked { "banks" } else { "sectors" });
    let places = if is_banked {
        banks(painter, memory, usage, hue)
    } else {
        sectors(painter, memory, usage, hue)
    };

    let pitch = plot.width() / SUBGROUP_LANES as f32;
    let lane = |number: usize| {
        pos2(plot.left() + pitch * ((number % SUBGROUP_LANES) as f32 + 0.5), plot.top() + 5.0)
    };
    for number in 0..SUBGROUP_LANES {
        painter.circle_filled(lane(number), 3.0, colours.control);
    }
    for ((number, _), x) in usage.example.iter().zip(places) {
        painter.line_segment(
            [lane(*number), pos2(x, memory.top())],
            Stroke::new(1.0, hue.gamma_multiply(0.55)),
        );
        painter.circle_filled(lane(*number), 3.0, hue);
    }
}

/// The sectors that are fetched, in order, with a gap where others lie between. Gives where each
/// lane's bytes are drawn.
fn sectors(painter: &Painter, area: Rect, usage: &Usage, hue: Color32) -> Vec<f32> {
    let colours = theme::colours(painter.ctx());
    let bytes = || usage.example.iter().flat_map(|(_, bytes)| bytes.clone());
    let fetched: Vec<_> =
        bytes().map(|byte| byte / SECTOR_BYTES).collect::<BTreeSet<_>>().into_iter().collect();
    let mut starts = vec![0.0];
    for pair in fetched.windows(2) {
        starts.push(starts[starts.len() - 1] + if pair[1] == pair[0] + 1 { 1.0 } else { 1.4 });
    }
    let width = (area.width() / (starts[starts.len() - 1] + 1.0)).min(96.0);
    let left = area.center().x - width * (starts[starts.len() - 1] + 1.0) / 2.0;
    let x = |byte: usize| {
        let sector = fetched.binary_search(&(byte / SECTOR_BYTES)).expect("it is fetched");
        left + width * (starts[sector] + (byte % SECTOR_BYTES) as f32 / SECTOR_BYTES as f32)
    };
    let rows = area.top()..=area.top() + area.height().min(24.0);
    let span = |byte: usize, length: usize| {
        Rect::from_x_y_ranges(
            x(byte)..=x(byte) + width * length as f32 / SECTOR_BYTES as f32,
            rows.clone(),
        )
    };
    for sector in &fetched {
        painter.rect_filled(span(sector * SECTOR_BYTES, SECTOR_BYTES), 0, colours.hovered);
    }
    for (_, bytes) in &usage.example {
        let used = span(bytes.start, bytes.len());
        painter.rect_filled(used.with_max_x(used.right().max(used.left() + 2.0)), 0, hue);
    }
    for pair in fetched.windows(2).filter(|pair| pair[1] == pair[0] + 1) {
        painter.vline(x(pair[1] * SECTOR_BYTES) - 0.5, rows.clone(), (1.0, colours.canvas));
    }
    usage.example.iter().map(|(_, bytes)| span(bytes.start, bytes.len()).center().x).collect()
}

/// A column for each bank, with the words that queue for it. Gives each lane's column.
fn banks(painter: &Painter, area: Rect, usage: &Usage, hue: Color32) -> Vec<f32> {
    let colours = theme::colours(painter.ctx());
    let bytes = usage.example.iter().flat_map(|(_, bytes)| bytes.clone());
    let words: BTreeSet<_> = bytes.map(|byte| byte / BANK_BYTES).collect();
    let queue = |bank: usize| words.iter().filter(|&word| word % BANKS == bank).count();
    let longest = (0..BANKS).map(queue).max().unwrap_or(0).max(1);
    let cell = vec2(area.width() / BANKS as f32, (area.height() / longest as f32).min(14.0));
    for bank in 0..BANKS {
        for turn in 0..longest {
            let corner = area.min + vec2(bank as f32, turn as f32) * cell;
            let fill = match (turn < queue(bank), turn < words.len().div_ceil(BANKS)) {
                (false, _) => colours.control,
                (true, true) => hue,
                (true, false) => colours.bad,
            };
            painter.rect_filled(Rect::from_min_size(corner, cell).shrink(0.5), 1, fill);
        }
    }
    let column = |byte: usize| area.left() + cell.x * ((byte / BANK_BYTES % BANKS) as f32 + 0.5);
    usage.example.iter().map(|(_, bytes)| column(bytes.start)).collect()
}
