//! Diagnosis, against dumps that other code made.

mod faulty;
mod hypotheses;
mod reports;
mod trials;
