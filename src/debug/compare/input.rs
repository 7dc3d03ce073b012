//! Asks whether another input explains a dump: first the usual mistakes, and then any scale and
//! shift of each channel, fitted through the stretch.

use std::sync::Arc;

use super::arithmetic::{Arithmetic, Depth};
use super::measure::{FEW_VALUES, minus, relative_error, rms};
use super::preparation::{Arrangement, Intake, Preparation};
use super::reading::Reader;
use super::replay::Replay;
use super::run::{Habits, Run};
use super::trial::Trial;
use crate::base::progress::Cancelled;
use crate::diagnose::least_squares;
use crate::math::statistics::dot;
use crate::math::tensor::Tensor;

/// Past this many channels an input is no picture, and a fit takes too many runs.
const MOST_CHANNELS: usize = 4;
/// How many more values than parameters a fit needs.
const SPARE_VALUES: usize = 8;
const MOST_STEPS: usize = 16;
/// A step that leaves more than this share of the error has not got far.
const SLOW: f64 = 0.8;
/// The damping and the length of each step that is tried, until one gets far.
const STEPS: [(f64, f64); 4] = [(0.0, 1.0), (0.02, 1.0), (0.0, 0.3), (0.2, 1.0)];
/// How many halvings of the error a fit to a few values gets whatever their cause, and how many
/// more it takes, in all, to blame the input.
const BITS_OF_ANY_FIT: f64 = 4.0;
const BITS_TO_BLAME: f64 = 10.0;

/// The other engine's input, under which the stretch gives its dump.
pub(super) struct OtherInput {
    pub preparation: Preparation,
    pub evidence: Evidence,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Evidence {
    /// It is one of the usual mistakes.
    Usual,
    Fitted,
    /// The stretch narrows to so few values that a fit could meet them whatever their cause.
    Slight,
}

pub(super) struct Suspicion<'a> {
    pub intake: &'a Intake,
    /// Which of the stretch's given tensors is the input.
    pub place: usize,
    /// Whether the input's values are known to be right, so that only their places are in doubt.
    pub has_right_values: bool,
}

/// A preparation, what the stretch makes of it, and how far the dump is from that.
#[derive(Clone)]
struct Attempt {
    preparation: Preparation,
    output: Arc<Tensor>,
    got: Arc<Tensor>,
    error: f64,
}

struct Search<'a> {
    suspicion: &'a Suspicion<'a>,
    run: Run<'a>,
    reader: &'a Reader<'a>,
    got: &'a Arc<Tensor>,
}

impl Suspicion<'_> {
    /// `got` is the dump as it was read for our own input, which may have been no guide to its layout.
    pub(super) fn examine(
        &self,
        run: Run,
        reader: &Reader,
        got: &Arc<Tensor>,
    ) -> Result<Option<OtherInput>, Cancelled> {
        let ours = &self.intake.ours;
        if ours.lines.len() > MOST_CHANNELS {
            return Ok(None);
        }
        let search = Search { suspicion: self, run, reader, got };
        let exact = Replay::new(run.stretch, Arithmetic::EXACT, None);
        let suspects = match self.has_right_values {
            true => self.intake.rearranged().collect(),
            false => self.intake.suspects(),
        };
        let first = search.attempt(&exact, ours.clone())?;
        // Only the nearest is kept for each order of the channels.
        let mut best = [None::<Attempt>, None];
        for suspect in suspects {
            let attempt = search.attempt(&exact, suspect)?;
            let best = &mut best[usize::from(attempt.preparation.is_reversed != ours.is_reversed)];
            if best.as_ref().is_none_or(|best| attempt.error < 0.99 * best.error) {
                *best = Some(attempt);
            }
        }
        let mut best: Vec<_> = best.into_iter().flatten().collect();
        best.sort_by(|a, b| a.error.total_cmp(&b.error));
        for attempt in &best {
            if search.explains(attempt, &first)? {
                return Ok(Some(OtherInput {
                    preparation: attempt.preparation.clone(),
                    evidence: Evidence::Usual,
                }));
            }
        }
        if self.has_right_values || first.got.values().len() < 2 * ours.lines.len() + SPARE_VALUES {
            return Ok(None);
        }
        for start in best {
            let is_like_ours = start.preparation.is_reversed == ours.is_reversed;
            let is_astray =
                start.error > first.error || start.preparation.arrangement != Arrangement::Right;
            let start = if is_like_ours && is_astray { first.clone() } else { start };
            if let Some(fitted) = search.fit(&exact, start, &first)? {
                let evidence = search.evidence(&exact, &fitted, &first)?;
                return Ok(Some(OtherInput { preparation: fitted.preparation, evidence }));
            }
        }
        Ok(None)
    }
}

impl Search<'_> {
    fn given(&self, preparation: &Preparation) -> Vec<Arc<Tensor>> {
        let mut given = self.run.given.to_vec();
        given[self.suspicion.place] = self.suspicion.intake.input(preparation);
        given
    }

    fn attempt(&self, replay: &Replay, preparation: Preparation) -> Result<Attempt, Cancelled> {
        let output = replay.run(&self.given(&preparation), None, self.run.progress)?;
        let got = self.reader.like(&output).map_or_else(|_| self.got.clone(), |it| it.got);
        let error = relative_error(&output, &got);
        Ok(Attempt { preparation, output, got, error })
    }

    fn trial<T>(
        &self,
        attempt: &Attempt,
        ask: impl FnOnce(&Trial) -> Result<T, Cancelled>,
    ) -> Result<T, Cancelled> {
        let given = self.given(&attempt.preparation);
        let habits = Habits { has_inferred_input: true, ..self.run.habits };
        let run = Run { given: &given, habits, ..self.run };
        ask(&Trial::new(run, &attempt.got, run.replay(Arithmetic::EXACT, None)?))
    }

    fn explains(&self, attempt: &Attempt, ours: &Attempt) -> Result<bool, Cancelled> {
        Ok(attempt.is_far_nearer_than(ours)
            && self.trial(attempt, |trial| trial.clear(Depth::HalfWinograd))?.is_some())
    }

    fn fit(
        &self,
        exact: &Replay,
        start: Attempt,
        ours: &Attempt,
    ) -> Result<Option<Attempt>, Cancelled> {
        let mut fitted = self.descend(exact, start)?;
        // Past a global pooling, errors of any cause are mixtures of a few, and a fit meets many.
        let is_pooled = fitted.got.shape().area() == 1;
        if !fitted.is_far_nearer_than(ours)
            || (is_pooled && 50.0 * fitted.error > ours.error.min(1.0))
        {
            return Ok(None);
        }
        // The fit has taken up some of the effect of rounded weights, if the engine has those.
        if let Some(nearest) = self.trial(&fitted, |trial| trial.nearest())? {
            let rounded = Replay::new(self.run.stretch, nearest, None);
            let start = self.attempt(&rounded, fitted.preparation.clone())?;
            let refitted = self.descend(&rounded, start)?;
            if refitted.error < 0.9 * fitted.error {
                fitted = refitted;
            }
        }
        // A channel that is lost is no scaling.
        let factors = || fitted.preparation.lines.iter().map(|line| line.factor.abs());
        let keeps_channels =
            factors().fold(f64::INFINITY, f64::min) > 0.02 * factors().fold(0.0, f64::max);
        Ok((keeps_channels && self.explains(&fitted, ours)?).then_some(fitted))
    }

    /// A dump says no more of the input than its stretch's narrowest tensor does. Only the values
    /// of that which outnumber the fit's parameters speak for it, each by how closely it is met.
    fn evidence(
        &self,
        exact: &Replay,
        fitted: &Attempt,
        ours: &Attempt,
    ) -> Result<Evidence, Cancelled> {
        let alive = |tensor: &Tensor| tensor.values().iter().filter(|&&it| it != 0.0).count();
        let (waists, mut fewest) = (self.run.stretch.waists(), alive(&fitted.output));
        exact.watch(
            &self.given(&fitted.preparation),
            None,
            self.run.progress,
            |step, inputs| {
                if waists.iter().any(|waist| waist + 1 == step) {
                    fewest = fewest.min(alive(inputs[0]));
                }
            },
        )?;
        let spare = fewest.saturating_sub(2 * fitted.preparation.lines.len());
        let bits = (ours.error.min(1.0) / fitted.error).log2() - BITS_OF_ANY_FIT;
        let is_enough = fewest >= FEW_VALUES || spare as f64 * bits >= BITS_TO_BLAME;
        Ok(if is_enough { Evidence::Fitted } else { Evidence::Slight })
    }

    /// Gauss and Newton's method. Slopes are measured again only when progress slows.
    fn descend(&self, replay: &Replay, mut at: Attempt) -> Result<Attempt, Cancelled> {
        let mut kept = None;
        for _ in 0..MOST_STEPS {
            let is_fresh = kept.is_none();
            let (sizes, slopes) = kept.take().map_or_else(|| self.slopes(replay, &at), Ok)?;
            let gaps = difference(&at.got, &at.output);
            let mut next = at.clone();
            for (damping, length) in STEPS {
                let shares = damped_least_squares(&slopes, &gaps, damping);
                let steps = sizes.iter().zip(&shares).map(|(size, share)| size * share * length);
                let tried = self.attempt(replay, moved(&at.preparation, steps))?;
                if tried.error < next.error {
                    next = tried;
                }
                if next.error < SLOW * at.error {
                    break;
                }
            }
            let gain = next.error / at.error;
            kept = (gain < 0.3).then_some((sizes, slopes));
            if gain < 1.0 {
                at = next;
            }
            if gain.is_nan() || (is_fresh && gain > SLOW) {
                break;
            }
        }
        Ok(at)
    }

    /// A small step in each factor and offset, and what it does to the output.
    fn slopes(
        &self,
        replay: &Replay,
        at: &Attempt,
    ) -> Result<(Vec<f64>, Vec<Vec<f64>>), Cancelled> {
        let typical = rms(self.suspicion.intake.input(&at.preparation).values());
        let lines = at.preparation.lines.iter();
        let sizes: Vec<_> =
            lines.flat_map(|line| [line.factor, typical].map(|it| 0.01 * it)).collect();
        let slope = |parameter: usize| {
            let steps =
                sizes.iter().enumerate().map(|(i, &size)| if i == parameter { size } else { 0.0 });
            let given = self.given(&moved(&at.preparation, steps));
            Ok(difference(&*replay.run(&given, None, self.run.progress)?, &at.output))
        };
        let slopes = (0..sizes.len()).map(slope).collect::<Result<_, Cancelled>>()?;
        Ok((sizes, slopes))
    }
}

impl Attempt {
    /// A few values are easily met by chance.
    fn is_far_nearer_than(&self, other: &Self) -> bool {
        let times = if self.got.values().len() < FEW_VALUES { 50.0 } else { 5.0 };
        self.error * times < other.error.min(1.0)
    }
}

/// Marquardt's damping keeps a step short in the directions that the dump says little about.
fn damped_least_squares(slopes: &[Vec<f64>], gaps: &[f64], damping: f64) -> Vec<f64> {
    let padded = |values: &[f64]| [values, &vec![0.0; slopes.len()]].concat();
    let damped = slopes.iter().enumerate().map(|(i, slope)| {
        let mut column = padded(slope);
        column[slope.len() + i] = damping * dot(slope, slope).sqrt();
        column
    });
    least_squares(&damped.collect::<Vec<_>>(), &padded(gaps))
}

/// `steps` are those of each channel's factor and offset in turn.
fn moved(preparation: &Preparation, steps: impl Iterator<Item = f64>) -> Preparation {
    let mut moved = preparation.clone();
    let parameters = moved.lines.iter_mut().flat_map(|line| [&mut line.factor, &mut line.offset]);
    parameters.zip(steps).for_each(|(parameter, step)| *parameter += step);
    moved
}

/// a − b, or zero where that is not finite.
fn difference(a: &Tensor, b: &Tensor) -> Vec<f64> {
    minus(a, b).into_iter().map(|gap| if gap.is_finite() { gap.into() } else { 0.0 }).collect()
}
