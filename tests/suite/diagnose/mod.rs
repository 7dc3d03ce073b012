//! Diagnosis, against dumps that other code made.

mod cases;
mod command;
mod faulty;
mod hypotheses;
mod layers;
mod machine;
mod methods;
mod reports;
mod subtle;
mod trials;
