//! Looks for an arithmetic in which a stretch gives its dump. A narrow one excuses much, so the
//! dump has to show it.

use std::sync::Arc;

use strum::VariantArray;

use super::arithmetic::{Arithmetic, Depth, Grid, Weights};
use super::envelope::Envelope;
use super::leads::Lead;
use super::measure::{minus, relative_error};
use super::noise::suits_winograd;
use super::replay::Twins;
use super::run::Run;
use super::storage::Storage;
use super::tiles::has_tiles;
use crate::base::progress::Cancelled;
use crate::math::statistics::inner;
use crate::math::tensor::Tensor;

/// More twins widen the envelope less and less. After this many, a dump that is this many times
/// too far is given up.
const ROUNDS: [(u32, f64); 4] = [(2, 64.0), (4, 8.0), (8, 2.0), (16, 1.0)];
/// No rounding makes a larger share of the output wrong.
const MOST_ROUNDING: f64 = 0.6;
/// The least and the most of our own drift by truncation that another engine's may be.
const DRIFTS: [f64; 2] = [0.5, 1.5];
/// The drift may take up part of a fault, so what is left has to be so many times nearer.
const BESIDE_A_DRIFT: f64 = 1.6;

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
        self.depths(Arithmetic { grid: Grid::HALF, ..Arithmetic::EXACT }, depth).contains(&depth)
    }

    pub(super) fn stored_in(&self) -> Option<Grid> {
        let habits = self.run.habits;
        // Printing hides what the values were stored in.
        let usual = habits.arithmetic.map(|it| it.grid);
        let usual = usual.filter(|grid| habits.blur.is_some() && matches!(grid, Grid::Float(..)));
        self.storage.grid().or(habits.inputs).or(usual)
    }

    /// Those that make sense for this stretch and these numbers.
    fn depths(&self, arithmetic: Arithmetic, deepest: Depth) -> Vec<Depth> {
        let (stretch, grid) = (self.run.stretch, arithmetic.grid);
        let is_stored = self.stored_in().is_some_and(|stored| stored.is_like(grid));
        let (is_float, is_long) = (matches!(grid, Grid::Float(..)), stretch.products() > 1);
        let is_f16 = is_stored && grid.is_like(Grid::HALF);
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
            Depth::SomeLayers => has_weights && is_long && grid.is_like(Grid::HALF),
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
