//! A card for each buffer, with a thumbnail on which the cursor's bytes light up.

use std::collections::HashMap;

use egui::{Align2, Color32, Rect, Sense, Ui, vec2};

use super::lens::{Lens, Page, natural_row};
use super::subject::Subject;
use crate::display::{FlatPicture, Palette, Viewport, theme};
use crate::engine::FlatId;
use crate::gpu::{Gpu, GpuError};
use crate::kernel::{Linked, Role};
use crate::layout::{Addressing, Folding, Slot};
use crate::showing::Scale;
use crate::ui::debug::tiles::usual_scale;
use crate::ui::query::Query;
use crate::ui::{Session, widgets};

const HEIGHT: f32 = 58.0;
const SAMPLES: usize = 2048;
/// More elements than this are not outlined one by one.
pub const MOST_OUTLINES: usize = 600;

#[derive(Default)]
pub struct Cards {
    pictures: HashMap<String, FlatPicture>,
    measured: Query<Vec<(FlatId, Addressing)>, HashMap<String, Scale>>,
    scales: HashMap<String, Scale>,
    /// The showing whose measurements were last taken in.
    followed: u64,
}

/// The colour that marks what the cursor's output takes from an operand.
pub fn link_colour(subject: &Subject) -> Color32 {
    match subject.role() {
        Some(Role::Weights | Role::Bias) => theme::DARK.filter,
        Some(Role::Input | Role::FurtherInput(_) | Role::Patches) => theme::DARK.input,
        _ => theme::DARK.output,
    }
}

/// Outlines the bytes that go into the cursor's output.
pub fn paint_linked(
    painter: &egui::Painter,
    (subject, folding): (&Subject, Folding),
    viewport: Viewport,
    linked: Linked,
) {
    let elements = subject.linked(linked).into_iter().take(MOST_OUTLINES);
    let addresses = elements.map(|at| subject.memory.address(at)).filter(|&a| a < folding.len);
    let cells = addresses.map(|address| viewport.scalar(folding, address));
    paint_outlines(painter, cells, link_colour(subject));
}

/// Cells that are too small to tell apart share an outline.
pub fn paint_outlines(painter: &egui::Painter, cells: impl Iterator<Item = Rect>, colour: Color32) {
    let mut outlines: Vec<Rect> = Vec::new();
    for cell in cells {
        let is_small = cell.size().min_elem() < 7.0;
        match outlines.iter_mut().find(|other| is_small && other.expand(4.0).intersects(cell)) {
            Some(other) => *other = other.union(cell),
            None => outlines.push(cell),
        }
    }
    outlines.into_iter().for_each(|rect| widgets::outline(painter, rect, colour, 6.0));
}

impl Cards {
    pub fn scale(&self, subject: &Subject) -> Scale {
        self.scales.get(&subject.name).copied().unwrap_or(Scale::UNIT)
    }

    /// Gives the one that was clicked.
    pub fn show(
        &mut self,
        ui: &mut Ui,
        session: &Session,
        (subjects, shown): (&[Subject], usize),
        linked: Linked,
    ) -> Option<usize> {
        self.measure(session, subjects);
        let (colours, palette) = (theme::colours(ui.ctx()), Palette::new(&session.view, ui.ctx()));
        let gap = ui.spacing().item_spacing.x;
        let width = ((ui.available_width() + gap) / subjects.len() as f32 - gap).min(260.0).floor();
        let mut clicked = None;
        for (i, subject) in subjects.iter().enumerate() {
            let (rect, response) = ui.allocate_exact_size(vec2(width, HEIGHT), Sense::click());
            let title = widgets::sentence(&subject.name);
            let title =
                if subject.name.starts_with("im2col") { subject.name.clone() } else { title };
            response.widget_info(|| {
                egui::WidgetInfo::selected(
                    egui::Role::Button,
                    true,
                    i == shown,
                    format!("{title} buffer"),
                )
            });
            clicked = clicked.or(response.clicked().then_some(i));
            let fill = if response.hovered() { colours.control } else { colours.panel };
            let edge = if i == shown { (1.5, colours.accent) } else { (1.0, colours.line) };
            ui.painter().rect(rect, 7, fill, edge, egui::StrokeKind::Inside);

            let (inside, painter) = (rect.shrink(6.0), ui.painter_at(rect.shrink(3.0)));
            let (thumbnail, words) =
                inside.split_left_right_at_x(inside.left() + (width * 0.36).min(84.0));
            let page = Page::new(subject, natural_row(subject), thumbnail);
            let (viewport, tile) =
                (Lens::default().viewport(&page), Palette::tile(0, self.scale(subject)));
            let picture = self.pictures.entry(subject.name.clone());
            let picture = picture.or_insert_with(|| FlatPicture::thumbnail(&session.screen));
            picture.paint(
                &painter,
                (&subject.flat, page.folding),
                viewport,
                (tile, &palette),
                fill,
            );
            paint_linked(&painter, (subject, page.folding), viewport, linked);

            let layout = subject.memory.layout();
            let kind = if subject.image.is_some() { " image" } else { "" };
            let size = format!("{} {}{kind}", subject.bytes(), subject.element.0);
            let lines = [
                (title, theme::strong(12.5), colours.text),
                (layout.to_string(), theme::regular(11.0), colours.weak),
                (size.clone(), theme::regular(11.0), colours.weak),
            ];
            for (line, (text, font, colour)) in lines.into_iter().enumerate() {
                let mut job = egui::text::LayoutJob::simple_singleline(text, font, colour);
                job.wrap = egui::text::TextWrapping::truncate_at_width(words.width() - 6.0);
                let galley = painter.layout_job(job);
                let start = words.left_top() + vec2(8.0, 7.0 + 16.0 * line as f32);
                painter.galley(
                    Align2::LEFT_CENTER.anchor_size(start, galley.size()).min,
                    galley,
                    colour,
                );
            }
            response.on_hover_text(format!(
                "{} as {}\n{size}",
                subject.memory.shape(),
                layout.spelled()
            ));
        }
        clicked
    }

    fn measure(&mut self, session: &Session, subjects: &[Subject]) {
        let (gpu, owned) = (session.screen.gpu.clone(), subjects.to_vec());
        let work = move || {
            let scale = |subject: &Subject| gpu.scoped(|| sampled_scale(&gpu, subject)).ok();
            owned
                .iter()
                .filter_map(|subject| Some((subject.name.clone(), scale(subject)?)))
                .collect()
        };
        let key =
            subjects.iter().map(|subject| (subject.flat.id(), subject.memory.clone())).collect();
        let Some((_, measured)) = self.measured.get(&session.ctx, key, work) else { return };
        let serial = session.showing.as_ref().map_or(0, |showing| showing.serial);
        let is_new = std::mem::replace(&mut self.followed, serial) != serial;
        for (name, target) in measured {
            let scale = self.scales.entry(name.clone()).or_insert(*target);
            match session.input.is_moving() {
                true if is_new => *scale = scale.glided(*target),
                true => {}
                false => *scale = *target,
            }
        }
    }
}

/// Spare lanes may hold anything, so only elements count.
fn sampled_scale(gpu: &Gpu, Subject { flat, memory, .. }: &Subject) -> Result<Scale, GpuError> {
    let mut rng = fastrand::Rng::with_seed(1);
    let address = |i| if flat.size() <= SAMPLES { i } else { rng.usize(..flat.size()) };
    let mut addresses: Vec<_> = (0..flat.size().min(SAMPLES)).map(address).collect();
    addresses.retain(|&address| matches!(memory.locate(address), Slot::Element(_)));
    let mut values = flat.pick(gpu, &addresses)?;
    values.retain(|value| value.is_finite());
    let (low, high) = values.iter().fold((0.0, 0.0), |(low, high), v| (v.min(low), v.max(high)));
    let used = values.iter().filter(|&&value| value != 0.0).count().max(1);
    let squares: f64 = values.iter().map(|&value| f64::from(value).powi(2)).sum();
    Ok(usual_scale(low, high, (squares / used as f64).sqrt() as f32))
}
