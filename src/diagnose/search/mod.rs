//! Holds hypotheses against a dump, and weighs what they show into a verdict.

pub(crate) mod audit;
pub(crate) mod conclusion;
pub(crate) mod evidence;
pub(crate) mod fitted;
pub(crate) mod methods;
pub(crate) mod nearest;
pub(crate) mod remarks;
pub(crate) mod score;
pub(crate) mod trial;
