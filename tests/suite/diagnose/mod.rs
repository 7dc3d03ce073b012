//! Diagnosis, against dumps that other code made.

mod command;
mod faulty;
mod hypotheses;
mod reports;
mod trials;
