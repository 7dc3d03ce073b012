//! A moment of a lesson as a figure, and its steps as a GIF or an MP4.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use egui::emath::TSTransform;
use egui::{Rect, Theme, Ui};

use crate::base::progress::Progress;
use crate::draw::display::Screen;
use crate::draw::export::{Canvas, Format, Recording, Style, Subject};
use crate::learn::{Figure, Moment, Page, Place, Worked};

/// The most beats of a step that a film shows. As many move in the whole film, but in each step
/// at least [`LEAST_MOVING`].
const BEATS: usize = 16;
const LEAST_MOVING: usize = 3;
/// How long a beat moves.
const SECONDS: f32 = 0.9;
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
struct Slide(Figure, Rect);

impl LessonStill {
    fn slide(&self, style: &Style) -> Slide {
        let mut page = Page::new(style.theme, self.large_type);
        (page.asks, page.question) = (self.asks.is_some(), self.asks.unwrap_or(0));
        page.colours.canvas = Style { is_transparent: false, ..*style }.background();
        if style.with_text {
            let figure = self.worked.figure(&page.filling(style.size()).0, self.moment, None);
            let whole = Rect::from_min_size(egui::Pos2::ZERO, figure.size);
            return Slide(figure, whole);
        }
        // On a roomy page, a diagram is not shrunk to make way for the text.
        page.size *= 4.0;
        let figure = self.worked.figure(&page, self.moment, None).without_text();
        let shown = figure.diagram.expand(MARGIN);
        Slide(figure, shown)
    }

    /// As a PNG or an SVG of one, or as the pages of a PDF.
    pub fn write(stills: &[Self], canvas: &mut Canvas, style: &Style, path: &Path) -> Result<()> {
        if Format::of(path) != Some(Format::Svg) {
            stills.iter().take(1).try_for_each(|it| it.worked.place.lesson.check_letters())?;
        }
        canvas.write(path, style, &Vec::from_iter(stills.iter().map(|it| it as &dyn Subject)))
    }

    /// The step when it is over; or, if it has the teacher's questions, as their worksheet.
    pub fn summing_up(worked: Arc<Worked>, large_type: bool) -> Self {
        let asks = (!worked.tasks.is_empty()).then_some(0);
        Self { moment: Moment::done(worked.beats() - 1), worked, large_type, asks }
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
        (style.size() / self.1.size()).min_elem()
    }

    fn paint(&self, ui: &mut Ui, _: &Screen, _: &Style) -> Result<()> {
        let centred = TSTransform::from_translation(ui.max_rect().center() - self.1.center());
        self.0.paint(ui.painter(), centred);
        Ok(())
    }

    fn own_size(&self, _: bool) -> [usize; 2] {
        <[f32; 2]>::from(self.1.size()).map(|side| (2.0 * side).round() as usize)
    }
}

/// Plays `steps` into a GIF or an MP4. `work` gives each one's numbers.
pub fn film(
    (canvas, style, path): (&mut Canvas, &Style, &Path),
    (steps, large_type): (&[Place], bool),
    mut work: impl FnMut(&Place) -> Result<Arc<Worked>>,
    progress: &Progress,
) -> Result<()> {
    let format = Format::of(path).context("a film must be a .gif or an .mp4")?;
    style.check(format)?;
    steps.iter().take(1).try_for_each(|place| place.lesson.check_letters())?;
    // A GIF's clock ticks in hundredths of a second.
    let rate = if format == Format::Gif { 25.0 } else { 30.0 };
    let mut recording = Recording::start_at_rate(path, style.pixels, rate.into())?.of_drawings();
    for (step, place) in steps.iter().enumerate() {
        let worked = work(place)?;
        let shots = storyboard(worked.beats(), (BEATS / steps.len()).max(LEAST_MOVING), rate);
        let still = |moment| LessonStill { worked: worked.clone(), moment, large_type, asks: None };
        let count = shots.len() as f32;
        let slides = shots.into_iter().map(|(at, seconds)| (still(at).slide(style), seconds));
        let mut slides = slides.peekable();
        while let Some((slide, mut seconds)) = slides.next() {
            progress
                .report((step as f32 + 1.0 - slides.len() as f32 / count) / steps.len() as f32)?;
            while let Some((_, more)) = slides.next_if(|(next, _)| next.0.marks == slide.0.marks) {
                seconds += more;
            }
            recording.push(canvas.picture(&slide, style)?, Duration::from_secs_f32(seconds))?;
        }
    }
    recording.finish()
}

/// Moments, and the seconds that each is shown. The first beats are `moving`, at `rate` pictures
/// a second; the rest follow as stills, some left out if there are many.
fn storyboard(beats: usize, moving: usize, rate: f32) -> Vec<(Moment, f32)> {
    let (shown, tweens) = (beats.min(BEATS), (SECONDS * rate) as usize);
    let moving = if beats > BEATS { moving.min(BEATS / 2) } else { moving.min(shown) };
    let mut shots = Vec::new();
    for i in 0..shown {
        let beat = if i < moving {
            i
        } else {
            moving + (i + 1 - moving) * (beats - moving) / (shown - moving) - 1
        };
        let phases = (1..tweens).filter(|_| i < moving).map(|at| 0.9 * at as f32 / tweens as f32);
        shots.extend(phases.map(|phase| (Moment { beat, phase }, 1.0 / rate)));
        let rest = match i {
            _ if i + 1 == shown => 3.0,
            0 => 1.6,
            _ => 0.4,
        };
        shots.push((Moment::done(beat), rest));
    }
    shots
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_storyboard_runs_forwards_to_the_last_beat() {
        for (beats, moving) in (1..200).flat_map(|beats| [3, 8, 16].map(|it| (beats, it))) {
            let shots = storyboard(beats, moving, 25.0);
            let times = Vec::from_iter(shots.iter().map(|(at, _)| at.beat as f32 + at.phase));
            assert!(times.is_sorted_by(|a, b| a < b), "{moving} of {beats}");
            assert_eq!(times.last(), Some(&(beats as f32)));
        }
    }
}
