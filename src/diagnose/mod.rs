//! Says why a kernel's output is wrong: finds a dump's layout, and names the fault that
//! reproduces it. `docs/diagnosis.md` describes the method.

mod dump;
mod errors;
mod explanation;
mod faults;
mod fits;
mod kernel;
pub(crate) mod numbers;
mod quantisation;
mod question;
mod rounding;
mod search;
mod verdict;

pub use dump::file::{Dump, FormError};
pub(crate) use dump::printed::Blur;
pub use dump::reading::Form;
pub use dump::refusal::{DiagnoseError, Misfit};
pub use dump::roles::{MOST_OFFERS, Offer, Part, cast};
pub use errors::{Difference, Errors, Tally};
pub use faults::fault::{About, Fault};
pub use faults::mistake::Mistake;
pub use fits::filters::{Change, FilterFit, OtherFilters};
pub(crate) use fits::least_squares::least_squares;
pub use fits::scaling::Scaling;
pub use kernel::hypothesis::Hypothesis;
pub use kernel::integers::{Integers, Requantisation};
pub use kernel::line::Line;
pub use kernel::moves::{Move, Vacated};
pub use kernel::remap::{Border, InputMap, Tail};
pub use kernel::subject::{Counted, Resize, Subject};
pub use quantisation::{Quantisation, QuantisationError};
pub use question::{Question, Unpacked, diagnose};
pub(crate) use rounding::arithmetic::Cast;
pub use rounding::arithmetic::{Arithmetic, Method};
pub use rounding::inference::storage_type;
pub use rounding::residuals::Pattern;
pub(crate) use rounding::steps::{Steps, output_steps};
pub use search::remarks::Remark;
pub use search::score::LayoutScore;
pub use verdict::{Clue, Diagnosis, Verdict};
