//! A card for each buffer, with a thumbnail on which the cursor's bytes light up.

use std::collections::HashMap;

use egui::{Align2, Color32, Rect, Sense, Ui, vec2};

use super::lens::{FoldedBuffer, Lens, natural_row};
use crate::compute::engine::{EngineError, FlatId};
use crate::compute::gpu::Gpu;
use crate::compute::kernel::{Linked, Role};
use crate::debug::memory::Subject;
use crate::draw::display::{ColourBar, FlatPicture, Palette, Viewport, number, theme};
use crate::math::layout::{Addressing, Folding, Slot};
use crate::model::evaluation::{Scale, hull};
use crate::ui::query::Query;
use crate::ui::{ViewContext, widgets};

const HEIGHT: f32 = 58.0;
const SAMPLES: usize = 2048;
/// More elements than this are not outlined one by one.
pub(super) const MOST_OUTLINES: usize = 600;

/// A buffer's colours and, if they were all looked at, the extent of its values.
type Measured = (Scale, Option<[f32; 2]>);
/// Each buffer with how it is read, and which of them is in sight.
type Buffers = (Vec<(FlatId, Addressing)>, usize);

#[derive(Default)]
pub(super) struct Cards {
    pictures: HashMap<String, FlatPicture>,
    measured: Query<Buffers, HashMap<String, Measured>>,
    scales: HashMap<String, Scale>,
    /// The lowest and highest value of the buffer in sight.
    extent: Option<[f32; 2]>,
    /// The result whose measurements were last taken in.
    followed: u64,
}

/// The colour that marks what the cursor's output takes from an operand.
pub(super) fn link_colour(subject: &Subject) -> Color32 {
    match subject.role() {
        Some(Role::Weights | Role::Bias) => theme::DARK.filter,
        Some(Role::Input | Role::FurtherInput(_) | Role::Patches) => theme::DARK.input,
        _ => theme::DARK.output,
    }
}

/// Outlines the bytes that go into the cursor's output.
pub(super) fn paint_linked(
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
pub(super) fn paint_outlines(
    painter: &egui::Painter,
    cells: impl Iterator<Item = Rect>,
    colour: Color32,
) {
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
    pub(super) fn scale(&self, subject: &Subject) -> Scale {
        self.scales.get(&subject.name).copied().unwrap_or(Scale::UNIT)
    }

    /// For the buffer in sight.
    pub(super) fn colour_bar(&self, subject: &Subject) -> ColourBar {
        ColourBar::new("", self.scale(subject), self.extent)
    }

    /// Gives the one that was clicked.
    pub(super) fn show(
        &mut self,
        ui: &mut Ui,
        cx: &ViewContext,
        (subjects, shown): (&[Subject], usize),
        linked: Linked,
    ) -> Option<usize> {
        self.measure(cx, subjects, shown);
        let (colours, palette) = (theme::colours(ui.ctx()), Palette::new(&cx.view, ui.ctx()));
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
                inside.split_left_right_at_x(inside.left() + (width * 0.3).min(64.0));
            let page = FoldedBuffer::new(subject, natural_row(subject), thumbnail);
            let (viewport, tile) =
                (Lens::default().viewport(&page), Palette::tile(0, self.scale(subject)));
            let picture = self.pictures.entry(subject.name.clone());
            let picture = picture.or_insert_with(|| FlatPicture::thumbnail(cx.screen));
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
            let size = format!("{} {}{kind}", size_in_words(subject), subject.element.0);
            let size = layout.name().map_or(size.clone(), |name| format!("{name} · {size}"));
            let lines = [
                (title, theme::strong(12.5), colours.text),
                (super::words::count(subject), theme::regular(11.0), colours.weak),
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

    fn measure(&mut self, cx: &ViewContext, subjects: &[Subject], shown: usize) {
        let (gpu, owned) = (cx.screen.gpu.clone(), subjects.to_vec());
        let work = move || {
            let measured = owned.iter().enumerate().filter_map(|(i, subject)| {
                let measured = gpu.scoped(|| measure(&gpu, subject, i == shown));
                Some((subject.name.clone(), measured.ok()?))
            });
            measured.collect()
        };
        let key =
            subjects.iter().map(|subject| (subject.flat.id(), subject.memory.clone())).collect();
        let Some((_, measured)) = self.measured.get(&cx.ctx, (key, shown), work) else {
            return;
        };
        self.extent = measured.get(&subjects[shown].name).and_then(|(_, extent)| *extent);
        let serial = cx.session.view_data().map_or(0, |view_data| view_data.serial);
        let is_new = std::mem::replace(&mut self.followed, serial) != serial;
        for (name, (target, _)) in measured {
            let scale = self.scales.entry(name.clone()).or_insert(*target);
            match cx.session.input().is_moving() {
                true if is_new => *scale = scale.glided(*target),
                true => {}
                false => *scale = *target,
            }
        }
    }
}

fn size_in_words(subject: &Subject) -> String {
    let bytes = (subject.flat.size() * subject.element.1) as f64;
    let units = [(1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")];
    let (size, unit) =
        units.into_iter().find(|&(size, _)| bytes >= size.into()).unwrap_or((1, "B"));
    format!("{} {unit}", number::significant(bytes / f64::from(size), 3))
}

/// From a sample of its elements: spare lanes may hold anything. The scale leaves out values far
/// beyond their root mean square, unless the buffer is so small or sparse that they are its content.
fn measure(gpu: &Gpu, subject: &Subject, is_in_sight: bool) -> Result<Measured, EngineError> {
    let Subject { flat, memory, .. } = subject;
    let mut rng = fastrand::Rng::with_seed(1);
    let mut addresses: Vec<_> = (0..SAMPLES).map(|_| rng.usize(..flat.size())).collect();
    addresses.retain(|&address| matches!(memory.locate(address), Slot::Element(_)));
    let mut values = flat.pick(gpu, &addresses)?;
    values.retain(|value| value.is_finite());

    let varied = values.windows(2).filter(|pair| pair[0] != pair[1]).count();
    let keeps_peaks = flat.size() <= SAMPLES || varied <= values.len() / 4;
    // A dump may be too short for its layout, and then has no tensor to look through.
    let extent = (keeps_peaks || is_in_sight).then(|| subject.extent(gpu).ok()).flatten().flatten();
    let sampled = hull(values.iter().map(|&value| [value; 2]));
    let [low, high] = extent.filter(|_| keeps_peaks).or(sampled).unwrap_or_default();

    let used = values.iter().filter(|&&value| value != 0.0).count().max(1);
    let squares: f64 = values.iter().map(|&value| f64::from(value).powi(2)).sum();
    let reach = if keeps_peaks { f32::MAX } else { 3.5 * (squares / used as f64).sqrt() as f32 };
    Ok((Scale::holding(low.clamp(-reach, 0.0), high.clamp(0.0, reach)), extent))
}
