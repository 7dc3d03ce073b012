//! A moment of a lesson as a figure.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use egui::emath::TSTransform;
use egui::{Rect, Theme, Ui};

use crate::draw::display::Screen;
use crate::draw::export::{Canvas, Format, Style, Subject};
use crate::learn::{Figure, Moment, Page, Worked};

/// Around a diagram that is alone, in points.
const MARGIN: f32 = 10.0;

/// A moment of a step, on a page of any shape.
#[derive(Clone)]
pub struct LessonStill {
    pub worked: Arc<Worked>,
    pub moment: Moment,
    pub large_type: bool,
    /// Whether a question hides an answer, and which of the teacher's.
    pub asks: Option<usize>,
}

/// A figure that has been laid out for its style, and the part of it that is shown.
pub(super) struct Slide {
    pub figure: Figure,
    shown: Rect,
}

impl LessonStill {
    pub(super) fn slide(&self, style: &Style) -> Slide {
        let mut page = Page::new(style.theme, self.large_type);
        (page.asks, page.question) = (self.asks.is_some(), self.asks.unwrap_or(0));
        page.is_live = false;
        page.colours.canvas = Style { is_transparent: false, ..*style }.background();
        if style.with_text {
            let figure = self.worked.figure(&page.filling(style.size()).0, self.moment, None);
            let whole = Rect::from_min_size(egui::Pos2::ZERO, figure.size);
            return Slide { figure, shown: whole };
        }
        // On a roomy page, a diagram is not shrunk to make way for the text.
        page.size *= 4.0;
        let figure = self.worked.figure(&page, self.moment, None).without_text();
        let shown = figure.diagram.expand(MARGIN);
        Slide { figure, shown }
    }

    /// As a PNG or an SVG of one, or as the pages of a PDF.
    pub fn write(stills: &[Self], canvas: &mut Canvas, style: &Style, path: &Path) -> Result<()> {
        if let Some(first) = stills.first().filter(|_| Format::of(path) != Some(Format::Svg)) {
            first.worked.place.lesson.check_letters()?;
        }
        canvas.write(path, style, &Vec::from_iter(stills.iter().map(|it| it as &dyn Subject)))
    }

    /// The step at the beat that its lesson names, or else when it is over; or, if it has the teacher's questions, as their worksheet.
    pub fn summing_up(worked: Arc<Worked>, large_type: bool) -> Self {
        let asks = (!worked.tasks.is_empty()).then_some(0);
        let beat = worked.place.step().beat.map_or(usize::MAX, NonZeroUsize::get);
        Self { moment: Moment::done(beat.min(worked.beats()) - 1), worked, large_type, asks }
    }
}

impl Subject for LessonStill {
    fn density(&self, style: &Style) -> f32 {
        self.slide(style).density(style)
    }

    fn paint(&self, ui: &mut Ui, screen: &Screen, style: &Style) -> Result<()> {
        self.slide(style).paint(ui, screen, style)
    }

    fn own_size(&self, with_text: bool) -> [usize; 2] {
        let least = Page::new(Theme::Dark, self.large_type).size;
        let style = Style::new([least.x as usize, least.y as usize], Theme::Dark);
        self.slide(&Style { with_text, ..style }).own_size(with_text)
    }
}

impl Subject for Slide {
    fn density(&self, style: &Style) -> f32 {
        (style.size() / self.shown.size()).min_elem()
    }

    fn paint(&self, ui: &mut Ui, _: &Screen, _: &Style) -> Result<()> {
        let centred = TSTransform::from_translation(ui.max_rect().center() - self.shown.center());
        self.figure.paint(ui.painter(), centred);
        Ok(())
    }

    fn own_size(&self, _: bool) -> [usize; 2] {
        <[f32; 2]>::from(self.shown.size()).map(|side| (2.0 * side).round() as usize)
    }
}
