//! Collects what `debugPrintfEXT` prints.

use std::fmt;
use std::sync::LazyLock;

use naga::{Scalar, ScalarKind};
use regex_lite::{Captures, Regex};
use serde::Serialize;

use crate::debug::simulator::code::{Event, Instruction, Lane, Opcode, Register};
use crate::debug::simulator::machine::{MachineState, Observer};

const MAX_KEPT: usize = 1000;

#[derive(Default)]
pub(crate) struct Printing {
    /// The first thousand.
    pub lines: Vec<Printed>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Printed {
    pub event: Event,
    pub text: String,
}

/// A scalar of a shader.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum ShaderScalar {
    Float(f32),
    Signed(i32),
    Unsigned(u32),
    Bool(bool),
}

impl Observer for Printing {
    fn step(&mut self, state: &MachineState, Instruction { site, action }: &Instruction) {
        if let Opcode::Print { format, values } = action {
            for &lane in state.active.iter().take(MAX_KEPT - self.lines.len()) {
                let text = formatted(format, &ShaderScalar::all(state, values, lane));
                self.lines.push(Printed { event: state.event(*site, lane), text });
            }
        }
    }
}

impl ShaderScalar {
    pub fn new(word: u32, scalar: Scalar) -> Self {
        match scalar.kind {
            ScalarKind::Float => Self::Float(f32::from_bits(word)),
            ScalarKind::Sint => Self::Signed(word.cast_signed()),
            ScalarKind::Bool => Self::Bool(word != 0),
            _ => Self::Unsigned(word),
        }
    }

    pub(super) fn all(
        state: &MachineState,
        values: &[(Register, Scalar)],
        lane: Lane,
    ) -> Vec<Self> {
        values
            .iter()
            .map(|&(register, scalar)| Self::new(state.row(register)[lane], scalar))
            .collect()
    }

    fn bits(self) -> u32 {
        match self {
            Self::Float(value) => value.to_bits(),
            Self::Signed(value) => value.cast_unsigned(),
            Self::Unsigned(value) => value,
            Self::Bool(value) => value.into(),
        }
    }
}

impl fmt::Display for ShaderScalar {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Signed(value) => value.fmt(f),
            Self::Unsigned(value) => value.fmt(f),
            Self::Bool(value) => value.fmt(f),
        }
    }
}

/// As C's `printf`, with Vulkan's `%v4f` for a vector.
pub(super) fn formatted(format: &str, values: &[ShaderScalar]) -> String {
    static CONVERSION: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"%%|%(?<flag>[-0]?)(?<width>\d{0,2})(?:\.(?<digits>\d{1,2}))?(?:v(?<count>[2-4]))?(?<long>l?)(?<kind>[diouxXaAeEfFgG])";
        Regex::new(pattern).expect("valid")
    });
    let mut values = values.iter().copied();
    let convert = |found: &Captures| {
        let Some(kind) = found.name("kind").map(|kind| kind.as_str()) else { return "%".into() };
        let number = |name| found.name(name).and_then(|it| it.as_str().parse::<usize>().ok());
        let (width, digits) = (number("width").unwrap_or(0), number("digits").unwrap_or(6));
        let mut one = || {
            let value = values.next()?;
            let (float, mut bits) = (f32::from_bits(value.bits()), u64::from(value.bits()));
            let mut signed = i64::from(value.bits().cast_signed());
            if !found["long"].is_empty() && !matches!(value, ShaderScalar::Float(_)) {
                bits |= u64::from(values.next()?.bits()) << 32;
                signed = bits.cast_signed();
            }
            let text = match kind {
                "d" | "i" => signed.to_string(),
                "u" => bits.to_string(),
                "o" => format!("{bits:o}"),
                "x" => format!("{bits:x}"),
                "X" => format!("{bits:X}"),
                "f" | "F" => format!("{float:.digits$}"),
                "e" | "E" => format!("{float:.digits$e}"),
                _ => float.to_string(),
            };
            Some(match &found["flag"] {
                "-" => format!("{text:<width$}"),
                "0" if !text.starts_with('-') => format!("{text:0>width$}"),
                _ => format!("{text:>width$}"),
            })
        };
        let texts: Option<Vec<_>> = (0..number("count").unwrap_or(1)).map(|_| one()).collect();
        texts.map_or(found[0].to_owned(), |texts| texts.join(", "))
    };
    CONVERSION.replace_all(format, convert).trim_end_matches('\n').into()
}

#[cfg(test)]
mod tests {
    use super::ShaderScalar::{Float, Signed, Unsigned};
    use super::*;

    #[test]
    fn conversions_are_those_of_printf() {
        let values = [
            Signed(-3),
            Unsigned(255),
            Float(0.5),
            Float(1.0),
            Float(-2.126),
            Unsigned(1),
            Unsigned(1),
        ];
        assert_eq!(
            formatted("%3d%% %04x %f (%.2v2f) %lu %d\n", &values),
            " -3% 00ff 0.500000 (1.00, -2.13) 4294967297 %d"
        );
    }
}
