//! Looks for an arithmetic in which a stretch gives its dump. A narrow one excuses much, so the
//! dump has to show it.

use std::sync::Arc;

use strum::VariantArray;

use super::arithmetic::{Arithmetic, Depth, Grid, Weights};
use super::envelope::Envelope;
use super::measure::{FEW_VALUES, minus, relative_error, rms};
use super::noise::{Seed, suits_winograd, unprinted};
use super::replay::{Replay, Slip, Twins, rounds_weights};
use super::storage::Storage;
use super::stretch::Stretch;
use super::tiles::has_tiles;
use crate::base::progress::{Cancelled, Progress};
use crate::diagnose::Blur;
use crate::math::statistics::inner;
use crate::math::tensor::{FloatFormat, RoundingMode, Tensor};

const HALF: Grid = Grid::of(FloatFormat::F16);
/// More twins widen the envelope less and less. After this many, a dump that is this many times
/// too far is given up.
const ROUNDS: [(u32, f64); 4] = [(2, 64.0), (4, 8.0), (8, 2.0), (16, 1.0)];
/// No rounding makes a larger share of the output wrong.
const MOST_ROUNDING: f64 = 0.6;
const DECOYS: u32 = 8;
/// Errors that do not show an arithmetic may be so many times those that its weights cause, and
/// must contain this share of them.
const MOST_IN_DOUBT: f64 = 2.0;
const LEAST_IN_DOUBT: f64 = 0.6;
/// The least and the most of our own drift by truncation that another engine's may be.
const DRIFTS: [f64; 2] = [0.5, 1.5];
/// The drift may take up part of a fault, so what is left has to be so many times nearer.
const BESIDE_A_DRIFT: f64 = 1.6;

/// What the dumps before a stretch have shown of the engine.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Habits {
    /// The last narrow arithmetic that explained one.
    pub arithmetic: Option<Arithmetic>,
    /// The numbers that the stretch's own inputs were stored in, if they are narrow.
    pub inputs: Option<Grid>,
    /// Whether it reads an input that was worked out, whose last digits are not the engine's.
    pub has_inferred_input: bool,
    /// Whether one had the tiles of Winograd's method in f16, which small maps cannot show.
    pub has_tiles: bool,
    /// What printing has done to the stretch's own inputs, and to its dump.
    pub blur_of_inputs: Blur,
    pub blur: Blur,
}

/// A stretch on given inputs.
#[derive(Clone, Copy)]
pub(super) struct Run<'a> {
    pub stretch: &'a Stretch,
    pub given: &'a [Arc<Tensor>],
    pub slip: Option<Slip<'a>>,
    pub habits: Habits,
    pub progress: &'a Progress<'a>,
}

/// A run, held against a dump.
pub(super) struct Trial<'a> {
    pub run: Run<'a>,
    pub got: &'a Tensor,
    /// In f32.
    pub expected: Arc<Tensor>,
    pub storage: Storage,
}

/// What the engine would give if it were right, going by its habits.
pub(super) struct Usual {
    pub arithmetic: Arithmetic,
    pub centre: Arc<Tensor>,
    /// How far from that an element may be.
    pub slack: f64,
}

/// A way to round the weights, with what it alone makes of the stretch.
struct Lead {
    arithmetic: Arithmetic,
    centre: Arc<Tensor>,
    error: f64,
}

impl Run<'_> {
    pub(super) fn replay(
        &self,
        arithmetic: Arithmetic,
        twin: Option<u32>,
    ) -> Result<Arc<Tensor>, Cancelled> {
        self.through(&Replay::new(self.stretch, arithmetic, twin))
    }

    fn through(&self, replay: &Replay) -> Result<Arc<Tensor>, Cancelled> {
        let blur = self.habits.blur_of_inputs;
        let of_twin = |(number, tensor): (usize, &Arc<Tensor>)| match replay.twin {
            Some(twin) if blur.is_some() => {
                Arc::new(unprinted(tensor, blur, Seed::new(twin, number)))
            }
            _ => tensor.clone(),
        };
        let given: Vec<_> = self.given.iter().enumerate().map(of_twin).collect();
        replay.run(&given, self.slip, self.progress)
    }
}

impl<'a> Trial<'a> {
    pub(super) fn new(run: Run<'a>, got: &'a Tensor, expected: Arc<Tensor>) -> Self {
        Self { run, got, storage: Storage::of(got, &expected, run.habits.blur), expected }
    }

    /// The narrowest explanation, with rounding that reaches no deeper than `deepest`.
    pub(super) fn clear(&self, deepest: Depth) -> Result<Option<Arithmetic>, Cancelled> {
        let misses = self.storage.misses(self.got, &self.expected, Arithmetic::EXACT);
        let mut pairs = misses.iter().zip(self.expected.values());
        if pairs.all(|(&miss, value)| miss == 0.0 || miss.abs() < f32::EPSILON * value.abs()) {
            return Ok(Some(Arithmetic::EXACT));
        }
        let error = relative_error(self.got, &self.expected);
        if error > MOST_ROUNDING {
            return Ok(None);
        }
        // Most layers of an engine compute alike, and to try that first saves most of the replays.
        if let Some(usual) = self.run.habits.arithmetic.filter(|it| self.changes_weights(*it)) {
            let (lead, mut depths) = (self.lead(usual)?, self.depths(usual, deepest));
            depths.sort_by_key(|&depth| depth != usual.depth);
            depths.retain(|_| lead.error < 1.5 * error);
            if let Some(found) = self.first_that_passes(&lead, depths)? {
                return Ok(Some(found));
            }
        }
        let exact = self.lead(Arithmetic::EXACT)?;
        let depths = self.depths(exact.arithmetic, Depth::Winograd);
        if let Some(found) = self.first_that_passes(&exact, depths)? {
            return Ok(Some(found));
        }
        for lead in self.leads()? {
            let mut depths = self.depths(lead.arithmetic, deepest);
            depths.retain(|&depth| {
                depth > Depth::Winograd || lead.arithmetic.weights != Weights::None
            });
            if let Some(found) = self.first_that_passes(&lead, depths)? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// The way to round the weights that comes nearest to the dump.
    pub(super) fn nearest(&self) -> Result<Option<Arithmetic>, Cancelled> {
        Ok(self.leads()?.first().map(|lead| lead.arithmetic))
    }

    pub(super) fn usual(&self) -> Result<Usual, Cancelled> {
        let usual = self.run.habits.arithmetic.unwrap_or(Arithmetic::EXACT);
        let usual = match self.stored_in() {
            Some(grid) if !usual.grid.is_like(grid) => {
                Arithmetic { grid, ..usual }.to(Depth::Results)
            }
            Some(_) => usual.to(usual.depth.max(Depth::Results)),
            None => usual.to(usual.depth.max(Depth::Winograd)),
        };
        let centre = self.run.replay(usual, None)?;
        let mut envelope = Envelope::new(centre.shape(), centre.values(), 0.0);
        for twin in 0..4 {
            envelope.widen(&minus(&*self.run.replay(usual, Some(twin))?, &centre));
        }
        let slack = envelope.slack();
        Ok(Usual { arithmetic: usual, centre, slack })
    }

    /// Whether an engine in f16 can have made the dump, with rounding that reaches this deep.
    pub(super) fn may_be_half(&self, depth: Depth) -> bool {
        self.depths(Arithmetic { grid: HALF, ..Arithmetic::EXACT }, depth).contains(&depth)
    }

    fn stored_in(&self) -> Option<Grid> {
        let habits = self.run.habits;
        // Printing hides what the values were stored in.
        let usual = habits.arithmetic.map(|it| it.grid);
        let usual = usual.filter(|grid| habits.blur.is_some() && matches!(grid, Grid::Float(..)));
        self.storage.grid().or(habits.inputs).or(usual)
    }

    fn changes_weights(&self, arithmetic: Arithmetic) -> bool {
        let stretch = self.run.stretch;
        // A mistake is made in a folded step.
        let has_form = arithmetic.is_folded || self.run.slip.is_none();
        has_form && stretch.folded.iter().any(|node| rounds_weights(arithmetic, &node.op))
    }

    fn lead(&self, arithmetic: Arithmetic) -> Result<Lead, Cancelled> {
        let arithmetic = arithmetic.to(Depth::Weights);
        let centre = match arithmetic.weights {
            Weights::None => self.expected.clone(),
            _ => self.run.replay(arithmetic, None)?,
        };
        Ok(Lead { arithmetic, error: relative_error(self.got, &centre), centre })
    }

    /// The two that come nearest to the dump, and those in the numbers that the engine is known for.
    fn leads(&self) -> Result<Vec<Lead>, Cancelled> {
        let stretch = self.run.stretch;
        let known = self.stored_in().or(self.run.habits.arithmetic.map(|it| it.grid));
        let is_known = |lead: &Lead| known.is_some_and(|grid| grid.is_like(lead.arithmetic.grid));
        let mut leads = Vec::<Lead>::new();
        for arithmetic in Arithmetic::of_weights() {
            let is_new = (arithmetic.is_folded || stretch.has_folds())
                && (arithmetic.weights == Weights::All || stretch.products() > 1);
            if is_new && self.changes_weights(arithmetic) {
                let lead = self.lead(arithmetic)?;
                // Ties go to the likelier.
                let place = leads.partition_point(|other| other.error <= 1.01 * lead.error);
                leads.insert(place, lead);
                let (first_known, mut rank) = (leads.iter().position(is_known), 0..);
                leads.retain(|_| rank.next().is_some_and(|at| at < 2 || Some(at) == first_known));
            }
        }
        if let Some(grid) = known {
            let truncating = match grid {
                Grid::Float(format @ FloatFormat::Bf16, _) => {
                    Some(Grid::Float(format, RoundingMode::Truncate))
                }
                _ => None,
            };
            for grid in [grid].into_iter().chain(truncating) {
                let is_folded = self.run.slip.is_some();
                leads.push(self.lead(Arithmetic { grid, is_folded, ..Arithmetic::EXACT })?);
            }
        }
        Ok(leads)
    }

    /// Those that make sense for this stretch and these numbers.
    fn depths(&self, arithmetic: Arithmetic, deepest: Depth) -> Vec<Depth> {
        let (stretch, grid) = (self.run.stretch, arithmetic.grid);
        let is_stored = self.stored_in().is_some_and(|stored| stored.is_like(grid));
        let (is_float, is_long) = (matches!(grid, Grid::Float(..)), stretch.products() > 1);
        let is_f16 = is_stored && grid.is_like(HALF);
        let has_winograd = stretch.folded.iter().any(|node| suits_winograd(&node.op));
        let has_weights = arithmetic.weights == Weights::All;
        let is_blurred =
            is_long || self.run.habits.has_inferred_input || self.run.habits.blur.is_some();
        let makes_sense = |depth: &Depth| match depth {
            Depth::Weights => true,
            Depth::Winograd => has_winograd,
            Depth::Parameters => is_float,
            Depth::Operands => has_weights,
            Depth::Results => is_stored || (has_weights && is_float && is_blurred),
            Depth::SomeLayers => has_weights && is_long && grid.is_like(HALF),
            Depth::Sums => is_f16,
            Depth::HalfWinograd => is_f16 && has_winograd,
        };
        Depth::VARIANTS
            .iter()
            .copied()
            .filter(|depth| *depth <= deepest && makes_sense(depth))
            .collect()
    }

    fn first_that_passes(
        &self,
        lead: &Lead,
        depths: Vec<Depth>,
    ) -> Result<Option<Arithmetic>, Cancelled> {
        let with_other_biases = self.with_other_biases(lead)?;
        let (lead, mut is_shown) = (with_other_biases.as_ref().unwrap_or(lead), None);
        for depth in depths {
            // To reproduce the dump from the weights alone is proof enough.
            if depth > Depth::Winograd && is_shown.is_none() {
                is_shown = Some(self.is_shown(lead)?);
            }
            if is_shown != Some(false) && self.passes(lead, depth)? {
                return Ok(Some(lead.arithmetic.to(depth)));
            }
        }
        Ok(None)
    }

    /// `lead` with the biases rounded if it does not round them, and the reverse, if that is nearer.
    fn with_other_biases(&self, lead: &Lead) -> Result<Option<Lead>, Cancelled> {
        let Arithmetic { grid, weights, has_biases, .. } = lead.arithmetic;
        if weights == Weights::None || grid.is_like(Grid::INT8) {
            return Ok(None);
        }
        let other = self.lead(Arithmetic { has_biases: !has_biases, ..lead.arithmetic })?;
        Ok(Some(other).filter(|other| other.error < lead.error))
    }

    /// Whether the dump is in the numbers of `lead`, or its errors contain those that the rounded
    /// weights cause. Errors of any cause look alike after many layers, so that is held against
    /// decoys: weights that are rounded as coarsely, but otherwise.
    fn is_shown(&self, lead: &Lead) -> Result<bool, Cancelled> {
        let grid = lead.arithmetic.grid;
        if self.stored_in().is_some_and(|stored| stored.is_like(grid)) {
            return Ok(true);
        }
        let is_usual = self.run.habits.arithmetic.is_some_and(|usual| usual.grid.is_like(grid));
        let errors = minus(self.got, &self.expected);
        let share_of = |centre: &Tensor| {
            let mark = minus(centre, &self.expected);
            inner(&errors, &mark) / inner(&mark, &mark)
        };
        let share = share_of(&lead.centre);
        if share.is_nan() {
            // The weights are such numbers already.
            return Ok(is_usual || (grid.is_like(HALF) && self.run.stretch.products() > 1));
        }
        let is_near_one = (0.5..1.6).contains(&share);
        if is_near_one && is_usual {
            return Ok(true);
        }
        let with_operands = self.run.replay(lead.arithmetic.to(Depth::Operands), None)?;
        if relative_error(self.got, &with_operands) < 0.3 * relative_error(self.got, &self.expected)
        {
            return Ok(true);
        }
        // Too few values may fail to show f16 or TF32, which excuse little unless they truncate.
        let is_fine = grid.is_like(HALF) && !matches!(grid, Grid::Float(_, RoundingMode::Truncate));
        let is_small = rms(&errors) < MOST_IN_DOUBT * rms(&minus(&lead.centre, &self.expected));
        let is_likely = share > LEAST_IN_DOUBT || errors.len() < FEW_VALUES;
        let has_the_doubt = is_usual || (is_fine && is_small && is_likely);
        if !(0.25..1.6).contains(&share) && !has_the_doubt {
            return Ok(false);
        }
        let mut shares = Vec::new();
        for number in 0..DECOYS {
            let decoy = Replay::decoy(self.run.stretch, lead.arithmetic, number);
            shares.push(share_of(&*self.run.through(&decoy)?) as f32);
        }
        let chance = rms(&shares);
        // Where only some layers are in f16, the errors contain only their part.
        let is_enough = is_near_one || (grid.is_like(HALF) && share < 1.0);
        Ok((is_enough && share > 4.0 * chance)
            || (has_the_doubt && (share - 1.0).abs() < 0.2 + 3.0 * chance))
    }

    /// What twins lie around: the stretch with the roundings that can be replayed.
    fn centre(&self, lead: &Lead, depth: Depth) -> Result<Arc<Tensor>, Cancelled> {
        match depth == Depth::Operands && self.run.stretch.products() <= 1 {
            true => self.run.replay(lead.arithmetic.to(depth), None),
            false => Ok(lead.centre.clone()),
        }
    }

    /// Truncation leaves the noise of rounding, and a drift towards zero besides. That is taken
    /// as often as the dump has it, since an engine may truncate at more or fewer steps than we do.
    fn drifted(&self, centre: &Tensor, arithmetic: Arithmetic) -> Result<Tensor, Cancelled> {
        let drift = minus(&*self.run.replay(arithmetic, None)?, centre);
        let times = inner(&minus(self.got, centre), &drift) / inner(&drift, &drift);
        let times = if times.is_nan() { 0.0 } else { times.clamp(DRIFTS[0], DRIFTS[1]) as f32 };
        let values = centre.values().iter().zip(drift).map(|(value, drift)| value + times * drift);
        Ok(Tensor::new(centre.shape(), values.collect()))
    }

    /// Whether the dump is about as near to the centre as twins are.
    fn passes(&self, lead: &Lead, depth: Depth) -> Result<bool, Cancelled> {
        let (arithmetic, centre) = (lead.arithmetic.to(depth), self.centre(lead, depth)?);
        let misses = match arithmetic.truncates_values() {
            true => self.storage.misses(self.got, &self.drifted(&centre, arithmetic)?, arithmetic),
            false => self.storage.misses(self.got, &centre, arithmetic),
        };
        let is_tiled = || self.run.habits.has_tiles || has_tiles(&misses, centre.shape());
        if depth == Depth::HalfWinograd && !is_tiled() {
            return Ok(false);
        }
        let unit = if depth >= Depth::Results { arithmetic.grid } else { Arithmetic::EXACT.grid };
        let mut envelope = Envelope::new(centre.shape(), centre.values(), unit.unit());
        let strictness = if arithmetic.truncates_values() { BESIDE_A_DRIFT } else { 1.0 };
        let (mut twins, mut done) = (Twins::new(self.run.stretch, arithmetic), 0);
        for (count, hopeless) in ROUNDS {
            for twin in std::mem::replace(&mut done, count)..count {
                envelope.widen(&minus(&*self.run.through(twins.get(twin))?, &centre));
            }
            match strictness * envelope.excess(&misses) {
                ..=1.0 => return Ok(true),
                excess if excess > hopeless => break,
                _ => {}
            }
        }
        Ok(false)
    }
}
