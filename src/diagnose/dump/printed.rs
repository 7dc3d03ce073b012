//! Dumps that were printed as text, which has cost them digits.

use std::fmt;

use crate::base::wording::counted;
use crate::math::statistics::{are_whole, inner};
use crate::math::tensor::{Array, Element, Tensor, distance};

/// More digits than this lose nothing that f32 arithmetic keeps.
const MOST_DIGITS: usize = 7;
/// What `%g` and C++'s streams print. With fewer, the values are more likely round numbers.
const FEWEST_SIGNIFICANT: usize = 6;
/// The coarsest last digit that can clear a dump, as a share of its typical value.
const MOST_BLUR: f64 = 0.02;
/// Errors under this share of the typical value are those of f32, and owe nothing to printing.
const UNBLURRED: f64 = 1e-5;

#[derive(Clone, Debug, PartialEq)]
pub struct Printed {
    pub(super) values: Vec<f32>,
    columns: usize,
    /// If every value has the same few.
    digits: Option<Digits>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Digits {
    Decimals(usize),
    Significant(usize),
}

/// How far printing may have moved a value. It is a whole unit of the last digit, since the value
/// may have been taken back to its nearest f16.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Blur {
    pub absolute: f32,
    pub relative: f32,
}

impl Blur {
    pub(crate) fn of(self, value: f32) -> f32 {
        self.absolute + self.relative * value.abs()
    }

    pub(crate) fn is_some(self) -> bool {
        self != Self::default()
    }

    /// Whether `got` needs this blur to pass for `expected`, and it is a large share of their values.
    pub(crate) fn drowns(self, got: &Tensor, expected: &Tensor) -> bool {
        if self.absolute == 0.0 {
            return false;
        }
        let (got, expected) = (got.values(), expected.values());
        let size = (inner(expected, expected) / expected.len() as f64).sqrt();
        let differs = |(&a, &b): (&f32, &f32)| f64::from(distance(a, b)) > UNBLURRED * size;
        f64::from(self.absolute) > MOST_BLUR * size && got.iter().zip(expected).any(differs)
    }
}

impl Printed {
    pub(super) fn new(table: Array) -> Self {
        let mut columns = table.dims.last().copied().unwrap_or(1).max(1);
        let mut values = table.into_floats();
        // A debugger numbers its rows, or gives their addresses.
        let counts_up = |column: usize| {
            let cells: Vec<f32> = values.iter().skip(column).step_by(columns).copied().collect();
            let is_even = |it: &[f32]| it[0] < it[1] && it[1] - it[0] == it[2] - it[1];
            cells.len() >= 8 && cells.windows(3).all(is_even) && are_whole(&cells)
        };
        // In the output of a ramp, every column counts up.
        if counts_up(0) && !counts_up(columns - 1) {
            values = values.chunks(columns).flat_map(|row| &row[1..]).copied().collect();
            columns -= 1;
        }
        let mut printed = Self { digits: Digits::of(&values), values, columns };
        printed.restore_halves();
        printed
    }

    pub(super) fn blur(&self) -> Blur {
        let unit = |digits: usize| 0.1_f32.powi(digits as i32);
        match self.digits {
            Some(Digits::Decimals(count)) => Blur { absolute: unit(count), relative: 0.0 },
            Some(Digits::Significant(count)) => Blur { absolute: 0.0, relative: unit(count - 1) },
            None => Blur::default(),
        }
    }

    /// Gives 16-bit numbers their own values again.
    fn restore_halves(&mut self) {
        let (blur, values) = (self.blur(), &mut self.values);
        let was = |element: &Element| {
            let is_near =
                |&it: &f32| !it.is_finite() || (element.round(it) - it).abs() <= 0.6 * blur.of(it);
            let is_telling = |&&it: &&f32| {
                it != 0.0 && element.format().ulp(it.into()) > f64::from(8.0 * blur.of(it))
            };
            values.iter().all(is_near) && values.iter().filter(is_telling).count() >= 16
        };
        if let Some(element) = [Element::Bf16, Element::F16].into_iter().find(was) {
            values.iter_mut().for_each(|value| *value = element.round(*value));
        }
    }
}

impl Digits {
    /// The fewest that hold all `values`. Whole numbers have lost none.
    fn of(values: &[f32]) -> Option<Self> {
        let significant = (FEWEST_SIGNIFICANT..=MOST_DIGITS).map(Self::Significant);
        let mut all = (0..=MOST_DIGITS).map(Self::Decimals).chain(significant);
        let fewest = all.find(|digits| values.iter().all(|&value| digits.hold(value)));
        fewest.filter(|&digits| digits != Self::Decimals(0))
    }

    fn hold(self, value: f32) -> bool {
        let text = match self {
            Self::Decimals(count) => format!("{value:.count$}"),
            Self::Significant(count) => format!("{value:.*e}", count - 1),
        };
        value.is_nan() || text.parse() == Ok(value)
    }
}

impl fmt::Display for Printed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "as a table of {} of values", counted(self.columns, "column"))?;
        match self.digits {
            Some(Digits::Decimals(count)) => write!(f, " with {}", counted(count, "decimal")),
            Some(Digits::Significant(count)) => write!(f, " with {count} digits"),
            None => Ok(()),
        }
    }
}
