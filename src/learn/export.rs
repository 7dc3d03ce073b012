//! A lesson as a GIF, and a moment of one as PNG or SVG.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use egui::emath::TSTransform;
use image::RgbaImage;

use crate::base::files;
use crate::base::progress::Progress;
use crate::compute::gpu::{Gpu, GpuError};
use crate::draw::export::{self, Canvas, Recording};
use crate::learn::{Figure, Moment, Page, Place, Worked};

/// About the most pictures in a GIF, which its steps share.
const FRAMES: usize = 150;
/// The most beats of a step that a GIF shows, and the pictures of one that moves.
const BEATS: usize = 16;
const TWEENS: usize = 10;

/// Draws figures on the least page, as the window does on a larger one.
pub struct LessonRenderer {
    canvas: Canvas,
    page: Page,
}

impl LessonRenderer {
    pub fn new(gpu: Arc<Gpu>, theme: egui::Theme, large_type: bool) -> Self {
        Self { canvas: Canvas::new(gpu, theme), page: Page::new(theme, large_type) }
    }

    /// As a PNG or an SVG, by the path's extension. With `asks`, the question is written out.
    pub fn still(
        &mut self,
        path: &Path,
        worked: &Worked,
        moment: Moment,
        asks: bool,
    ) -> Result<()> {
        let figure = worked.figure(&Page { asks, ..self.page }, moment, None);
        match &*files::extension(path) {
            "png" => {
                worked.place.lesson.check_letters()?;
                export::png(path, &self.picture(&figure, 2.0)?)
            }
            "svg" => export::text(path, &figure.svg()),
            _ => bail!("{}: a figure must be a .png or an .svg", path.display()),
        }
    }

    /// `work` gives each step's numbers.
    pub fn film(
        &mut self,
        path: &Path,
        steps: &[Place],
        mut work: impl FnMut(&Place) -> Result<Arc<Worked>>,
        progress: &Progress,
    ) -> Result<()> {
        steps.iter().take(1).try_for_each(|place| place.lesson.check_letters())?;
        let size = [self.page.size.x as usize, self.page.size.y as usize];
        let mut recording = Recording::start(path, size)?.of_drawings();
        for (step, place) in steps.iter().enumerate() {
            let (worked, page) = (work(place)?, self.page);
            let shots = storyboard(worked.beats(), FRAMES / steps.len()).into_iter();
            let mut figures = shots
                .map(|(moment, seconds)| (worked.figure(&page, moment, None), seconds))
                .peekable();
            let count = figures.len() as f32;
            while let Some((figure, mut seconds)) = figures.next() {
                progress.report(
                    (step as f32 + 1.0 - figures.len() as f32 / count) / steps.len() as f32,
                )?;
                while let Some((_, more)) = figures.next_if(|(next, _)| next.marks == figure.marks)
                {
                    seconds += more;
                }
                recording.push(self.picture(&figure, 1.0)?, Duration::from_secs_f32(seconds))?;
            }
        }
        recording.finish()
    }

    fn picture(&mut self, figure: &Figure, density: f32) -> Result<RgbaImage, GpuError> {
        self.canvas.background = figure.background;
        let pixels = [figure.size.x, figure.size.y].map(|side| (side * density) as usize);
        self.canvas
            .draw(pixels, density, |ui| figure.paint(ui.painter(), TSTransform::IDENTITY))?;
        self.canvas.read()
    }
}

/// Moments, and the seconds that each is shown. The first beats move, as many as `frames`
/// allows; the rest follow as stills, some left out if there are many.
fn storyboard(beats: usize, frames: usize) -> Vec<(Moment, f32)> {
    let shown = beats.min(BEATS).min(frames / 2);
    let moving = ((frames - shown) / (TWEENS - 1)).clamp(1, shown);
    let mut shots = Vec::new();
    for i in 0..shown {
        let beat = if i < moving {
            i
        } else {
            moving + (i + 1 - moving) * (beats - moving) / (shown - moving) - 1
        };
        let beat = if i + 1 == shown { beats - 1 } else { beat };
        let tweens =
            (1..TWEENS).filter(|_| i < moving).map(|tween| 0.92 * tween as f32 / TWEENS as f32);
        shots.extend(tweens.map(|phase| (Moment { beat, phase }, 0.1)));
        let rest = match i {
            _ if i + 1 == shown => 3.0,
            0 => 1.5,
            _ => 0.5,
        };
        shots.push((Moment::done(beat), rest));
    }
    shots
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_storyboard_runs_forwards_to_the_last_beat_within_its_frames() {
        for (beats, frames) in
            (1..200).flat_map(|beats| [21, 50, 150].map(|frames| (beats, frames)))
        {
            let times: Vec<_> =
                storyboard(beats, frames).iter().map(|(at, _)| at.beat as f32 + at.phase).collect();
            assert!(
                times.is_sorted_by(|a, b| a < b) && times.len() <= frames,
                "{beats} in {frames}"
            );
            assert_eq!(times.last(), Some(&(beats as f32)));
        }
    }
}
