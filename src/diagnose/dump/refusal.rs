//! Why a dump gets no diagnosis.

use std::collections::BTreeMap;
use std::fmt;

use crate::base::progress::Cancelled;
use crate::base::wording::{counted, either};
use crate::math::layout::LayoutError;
use crate::math::tensor::Shape;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DiagnoseError {
    #[error("{0}")]
    Length(Misfit),
    #[error(
        "the dump is printed with so few decimals that a fault could hide in them; \
         print more, or save it as .npy or .bin"
    )]
    FewDecimals,
    #[error(transparent)]
    Layout(#[from] LayoutError),
    #[error(transparent)]
    Cancelled(#[from] Cancelled),
}

/// A dump's length and those that would fit, all in one `unit`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Misfit {
    pub(crate) len: usize,
    pub(crate) unit: &'static str,
    pub(crate) shape: Shape,
    /// Each length with its layouts, for numbers of four bytes and of two.
    pub(crate) wide: BTreeMap<usize, Vec<String>>,
    pub(crate) narrow: BTreeMap<usize, Vec<String>>,
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { len, unit, shape, wide, narrow } = self;
        let named = |(length, names): (_, &Vec<String>)| format!("{length} ({})", names.join(", "));
        write!(f, "the dump has {}, but the {shape} output takes ", counted(*len, unit))?;
        let others =
            either(narrow.keys().filter(|length| *unit == "byte" || !wide.contains_key(length)));
        match (either(wide.iter().map(named)), others) {
            (wide, _) if wide.is_empty() => {
                write!(f, "{} {unit}s", either(narrow.iter().map(named)))
            }
            (wide, others) if others.is_empty() => write!(f, "{wide} {unit}s"),
            (wide, others) if *unit == "byte" => {
                write!(f, "{wide} bytes in f32, and {others} in f16 or bf16")
            }
            (wide, others) => write!(f, "{wide} values, or {others} with the gaps of 16-bit ones"),
        }
    }
}
