//! Steps of a lesson played into a GIF or an MP4.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::base::progress::Progress;
use crate::draw::export::{Canvas, Format, Recording, Style};
use crate::learn::{LessonStill, Moment, Place, Worked};

/// The most beats of a step that a film shows. As many move in the whole film, but in each step
/// at least [`LEAST_MOVING`].
const BEATS: usize = 16;
const LEAST_MOVING: usize = 3;
/// How long a beat moves.
const SECONDS: f32 = 0.9;

pub struct Film<'a> {
    /// There is at least one, and all are of one lesson.
    pub steps: &'a [Place],
    pub large_type: bool,
    pub style: Style,
}

impl Film<'_> {
    /// `work` gives each step's numbers.
    pub fn write(
        &self,
        path: &Path,
        canvas: &mut Canvas,
        mut work: impl FnMut(&Place) -> Result<Arc<Worked>>,
        progress: &Progress,
    ) -> Result<()> {
        let Self { steps, large_type, ref style } = *self;
        let format = Format::of(path).context("a film must be a .gif or an .mp4")?;
        style.check(format)?;
        steps[0].lesson.check_letters()?;
        // A GIF's clock ticks in hundredths of a second.
        let rate = if format == Format::Gif { 25.0 } else { 30.0 };
        let mut recording =
            Recording::start_at_rate(path, style.pixels, rate.into())?.of_drawings();
        for (step, place) in steps.iter().enumerate() {
            let worked = work(place)?;
            let shots = storyboard(worked.beats(), (BEATS / steps.len()).max(LEAST_MOVING), rate);
            let still =
                |moment| LessonStill { worked: worked.clone(), moment, large_type, asks: None };
            let count = shots.len() as f32;
            let slides = shots.into_iter().map(|(at, seconds)| (still(at).slide(style), seconds));
            let mut slides = slides.peekable();
            while let Some((slide, mut seconds)) = slides.next() {
                progress.report(
                    (step as f32 + 1.0 - slides.len() as f32 / count) / steps.len() as f32,
                )?;
                while let Some((_, more)) =
                    slides.next_if(|(next, _)| next.figure.marks == slide.figure.marks)
                {
                    seconds += more;
                }
                recording.push(canvas.picture(&slide, style)?, Duration::from_secs_f32(seconds))?;
            }
        }
        recording.finish()
    }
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
