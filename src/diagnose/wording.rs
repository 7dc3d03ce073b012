//! Findings as sentences.

use std::fmt;

use super::fault::Fault;
use super::mistake::Mistake;
use super::numbers::{counted, either, number};
use super::remap::{AxisOrder, Border, FilterMap, InputMap, SkippedTerms, Tail};
use super::summation::TermOrder;
use super::verdict::{Clue, Diagnosis, Verdict};
use crate::math::conv::{Activation, PadMode};

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let letters = |order: AxisOrder| order.map(|axis| ["O", "I", "H", "W"][axis]).concat();
        let along = |y, x| match (y, x) {
            (true, false) => " along y",
            (false, true) => " along x",
            _ => "",
        };
        let last = |count: usize, noun: &str| {
            if count == 1 { noun.to_owned() } else { counted(count, noun) }
        };
        match *self {
            Self::Filters(FilterMap::Right) | Self::Input(InputMap::Right) => {
                f.write_str("does nothing wrong")
            }
            Self::Filters(FilterMap::Flipped) => f.write_str("rotates each filter by 180°"),
            Self::Filters(_) if self.fault() == Fault::WeightsTransposed => {
                f.write_str("exchanges ky and kx")
            }
            Self::Filters(FilterMap::ReadAs(order)) => {
                write!(f, "reads the OIHW weights as {}", letters(order))
            }
            Self::Filters(FilterMap::LieAs(order)) => {
                write!(f, "gets its weights as {} and reads them as OIHW", letters(order))
            }
            Self::Filters(FilterMap::Lanes) => {
                f.write_str("exchanges input and output lanes in each 4×4 block of weights")
            }
            Self::Input(InputMap::Reversed(run)) => {
                write!(f, "reads input channels 0–{} backwards", run - 1)
            }
            Self::Input(InputMap::Layout { ref lies, ref read }) => {
                write!(
                    f,
                    "reads its input as '{}' when it lies as '{}'",
                    read.layout(),
                    lies.layout()
                )
            }
            Self::Input(InputMap::FirstImage) => {
                f.write_str("reads the first image for every image")
            }
            Self::Input(InputMap::FirstGroup(_)) => {
                f.write_str("reads the first group's channels for every group")
            }
            Self::Input(InputMap::WholeQuads(run)) => {
                write!(f, "drops the last {} of {run}", last(run % 4, "input channel"))
            }
            Self::Padding { top: 0, left: 0 } => {
                f.write_str("ignores the padding at the top and left")
            }
            Self::Padding { top, left } => write!(
                f,
                "places its window as if padded by {top} at the top and {left} at the left"
            ),
            Self::Border(Border::Padded(PadMode::Zeros)) => {
                f.write_str("fills the border with zeros")
            }
            Self::Border(Border::Padded(mode)) => write!(f, "fills the border in {mode} mode"),
            Self::Border(Border::Symmetric) => {
                f.write_str("fills the border with a mirror that repeats the edge")
            }
            Self::Border(Border::Flat { .. }) => {
                f.write_str("reads the neighbouring row where x is out of bounds")
            }
            Self::StrideOne { y, x } => write!(f, "uses stride 1{}", along(y, x)),
            Self::DilationOne { y, x } => write!(f, "uses dilation 1{}", along(y, x)),
            Self::Swapped { stride, dilation, padding } => {
                let named = [(stride, "stride"), (dilation, "dilation"), (padding, "padding")];
                let names: Vec<_> = named
                    .into_iter()
                    .filter_map(|(swapped, name)| swapped.then_some(name))
                    .collect();
                write!(f, "exchanges height and width in its {}", names.join(" and "))
            }
            Self::BiasTimes(0) => f.write_str("adds no bias"),
            Self::BiasTimes(times) => write!(f, "adds the bias {times} times"),
            Self::Activation(Activation::None) => f.write_str("applies no activation"),
            Self::Activation(activation) => write!(f, "applies {activation}"),
            Self::BiasLast => f.write_str("applies the activation before the bias"),
            Self::Unwritten(Tail::OfRow(count)) => {
                write!(f, "never writes the last {} of each row", last(count, "pixel"))
            }
            Self::Unwritten(Tail::OfMap(count)) => {
                write!(f, "never writes the last {} of each map", last(count, "pixel"))
            }
            Self::Unwritten(Tail::OfBatch(count)) => {
                write!(f, "never writes the last {} of the batch", last(count, "pixel"))
            }
            Self::Unwritten(Tail::Channels(count)) => {
                write!(f, "never writes the last {}", last(count, "output channel"))
            }
            Self::SplitByWidth => f.write_str("splits a tap's number with KW where KH belongs"),
            Self::Skipped(SkippedTerms { order, start, end, filters }) => {
                let count = filters.c * filters.area();
                let which = if start == 0 { "first" } else { "last" };
                write!(
                    f,
                    "leaves out the {which} {} of each sum of {count}",
                    last(end - start, "term")
                )?;
                match order.lanes {
                    _ if end - start == 1 || TermOrder::usual(filters).len() == 1 => Ok(()),
                    1 => f.write_str(" in the order (c, ky, kx)"),
                    lanes if lanes == filters.c => f.write_str(" in the order (ky, kx, c)"),
                    lanes => write!(f, " in the order (c/{lanes}, ky, kx, c%{lanes})"),
                }
            }
            Self::Overflow => f.write_str("overflows the range of f16"),
            Self::Scaled(ref scaling) => scaling.fmt(f),
            Self::OtherFilters(ref other) => other.fmt(f),
        }
    }
}

impl Diagnosis {
    /// The evidence for the verdict, in a sentence or a few.
    pub fn explanation(&self) -> String {
        const TRY_MORE: &str = "Try a larger input of random values.";
        let errors = &self.errors;
        let one_that = |mistake: &Mistake| format!("{mistake} ({})", mistake.fault());
        match &self.verdict {
            Verdict::Match if errors.shape.count() == 1 => "The one element matches the reference.".into(),
            Verdict::Match => format!("All {} elements match the reference.", errors.shape.count()),
            Verdict::Rounding(arithmetic) => {
                let largest = number(self.largest_rounding());
                format!("Every difference from the reference is explained by {arithmetic}; the largest is {largest}.")
            }
            Verdict::Fault(finding) => {
                let equals = finding.equals.iter().map(|other| format!(" So does one that {}.", one_that(other)));
                let (mistake, equals) = (&finding.mistake, equals.collect::<String>());
                format!("{errors} A kernel that {mistake} reproduces the whole dump.{equals}")
            }
            Verdict::Unknown(Clue::TooPlain) => format!(
                "Read as {} in {}, the dump agrees with the reference within rounding, but it holds so little that a wrong one could too. {TRY_MORE}",
                self.memory.layout(),
                self.element
            ),
            Verdict::Unknown(Clue::Guesses(guesses)) => format!(
                "{errors} That is too little to name a fault, though it fits a kernel that {}. {TRY_MORE}",
                either(guesses.iter().take(3).map(one_that))
            ),
            Verdict::Unknown(Clue::Pair(pair)) => {
                let [first, second] = pair.each_ref().map(one_that);
                format!("{errors} No single known fault reproduces the dump. Two together do: a kernel that {first} and {second}.")
            }
            Verdict::Unknown(Clue::Fits(..)) if self.layout().is_none() => {
                "No layout fits better than chance: check that the dump, the input and the layer belong together.".into()
            }
            Verdict::Unknown(Clue::Fits(fits, pattern)) => {
                let pattern = pattern.map(|it| format!(" The errors are small, but not rounding: {it}."));
                let pattern = pattern.unwrap_or_default();
                let fit = fits.iter().max_by(|a, b| a.residual.total_cmp(&b.residual));
                let fit = fit.map(|fit| format!(" {fit}")).unwrap_or_default();
                format!("{errors}{pattern} No single known fault reproduces the dump.{fit}")
            }
        }
    }

    fn largest_rounding(&self) -> f32 {
        let differences = self
            .got
            .values()
            .iter()
            .zip(self.expected.values())
            .map(|(got, expected)| (got - expected).abs());
        differences.filter(|difference| difference.is_finite()).fold(0.0, f32::max)
    }
}
