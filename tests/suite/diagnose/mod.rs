//! Diagnosis, against dumps that other code made.

mod command;
mod faulty;
mod hypotheses;
mod machine;
mod reports;
mod subtle;
mod trials;
