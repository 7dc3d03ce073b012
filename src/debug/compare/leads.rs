//! The ways to round a stretch's weights that come nearest to its dump, and whether it shows them.

use std::sync::Arc;

use super::arithmetic::{Arithmetic, Depth, Grid, Weights};
use super::measure::{FEW_VALUES, minus, relative_error, rms};
use super::replay::{Replay, rounds_weights};
use super::trial::Trial;
use crate::base::progress::Cancelled;
use crate::math::statistics::inner;
use crate::math::tensor::{FloatFormat, RoundingMode, Tensor};

const DECOYS: u32 = 8;
/// Errors that do not show an arithmetic may be so many times those that its weights cause, and
/// must contain this share of them.
const MOST_IN_DOUBT: f64 = 2.0;
const LEAST_IN_DOUBT: f64 = 0.6;

/// A way to round the weights, with what it alone makes of the stretch.
pub(super) struct Lead {
    pub arithmetic: Arithmetic,
    pub centre: Arc<Tensor>,
    pub error: f64,
}

impl Trial<'_> {
    pub(super) fn changes_weights(&self, arithmetic: Arithmetic) -> bool {
        let stretch = self.run.stretch;
        // A mistake is made in a folded step.
        let has_form = arithmetic.is_folded || self.run.slip.is_none();
        has_form && stretch.folded.iter().any(|node| rounds_weights(arithmetic, &node.op))
    }

    pub(super) fn lead(&self, arithmetic: Arithmetic) -> Result<Lead, Cancelled> {
        let arithmetic = arithmetic.to(Depth::Weights);
        let centre = match arithmetic.weights {
            Weights::None => self.expected.clone(),
            _ => self.run.replay(arithmetic, None)?,
        };
        Ok(Lead { arithmetic, error: relative_error(self.got, &centre), centre })
    }

    /// The two that come nearest to the dump, and those in the numbers that the engine is known for.
    pub(super) fn leads(&self) -> Result<Vec<Lead>, Cancelled> {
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

    /// `lead` with the biases rounded if it does not round them, and the reverse, if that is nearer.
    pub(super) fn with_other_biases(&self, lead: &Lead) -> Result<Option<Lead>, Cancelled> {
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
    pub(super) fn is_shown(&self, lead: &Lead) -> Result<bool, Cancelled> {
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
            return Ok(is_usual || (grid.is_like(Grid::HALF) && self.run.stretch.products() > 1));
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
        let is_fine =
            grid.is_like(Grid::HALF) && !matches!(grid, Grid::Float(_, RoundingMode::Truncate));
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
        let is_enough = is_near_one || (grid.is_like(Grid::HALF) && share < 1.0);
        Ok((is_enough && share > 4.0 * chance)
            || (has_the_doubt && (share - 1.0).abs() < 0.2 + 3.0 * chance))
    }
}
