//! Layouts as text: a name, or digits of the form `AXIS[/DIVISOR][%MODULUS][@ALIGN]`.

use std::fmt;
use std::num::NonZeroU16;
use std::str::FromStr;

use super::{Axis, Digit, Layout, LayoutError, NAMED};

const SYMBOLS: [(&str, Axis); 9] = [
    ("n", Axis::N),
    ("c", Axis::C),
    ("y", Axis::Y),
    ("x", Axis::X),
    ("p", Axis::Pixel),
    ("k", Axis::Tap),
    ("o", Axis::N),
    ("ky", Axis::Y),
    ("kx", Axis::X),
];

/// These are only ever read, so that no search for a dump's layout tries them.
const NAMED_FOR_WEIGHTS: [(&str, &str); 4] = [
    ("oihw", "o, c, ky, kx"),
    ("ohwi", "o, ky, kx, c"),
    ("hwio", "ky, kx, c, o"),
    ("iohw", "c, o, ky, kx"),
];

impl Axis {
    pub fn symbol(self) -> &'static str {
        SYMBOLS.iter().find(|(_, axis)| *axis == self).expect("every axis has a symbol").0
    }
}

impl Layout {
    /// The digits, even if the layout has a name.
    pub fn spelled(&self) -> String {
        self.digits.iter().map(Digit::to_string).collect::<Vec<_>>().join(", ")
    }
}

impl FromStr for Layout {
    type Err = LayoutError;

    fn from_str(text: &str) -> Result<Self, LayoutError> {
        let text = text.trim().to_lowercase();
        let named = NAMED.iter().chain(&NAMED_FOR_WEIGHTS).find(|(name, _)| *name == text);
        let digits = named.map_or(&*text, |(_, digits)| digits).split(',').map(|digit| {
            parse_digit(digit).ok_or_else(|| LayoutError::Unknown(digit.trim().to_owned()))
        });
        let digits = digits.collect::<Result<Vec<_>, _>>()?;
        let has = |axis| digits.iter().any(|digit| digit.axis == axis);
        if has(Axis::Pixel) && [Axis::N, Axis::Y, Axis::X].into_iter().any(has) {
            return Err(LayoutError::PixelsTwice);
        }
        match digits.iter().find(|digit| !spell_one_number(&digits, digit.axis)) {
            Some(digit) => Err(LayoutError::Digits(digit.symbol)),
            None => Ok(Self { digits }),
        }
    }
}

fn parse_digit(text: &str) -> Option<Digit> {
    fn suffix(text: &str, mark: char) -> Option<(&str, Option<usize>)> {
        let Some((rest, number)) = text.split_once(mark) else { return Some((text, None)) };
        Some((rest, Some(number.trim().parse::<NonZeroU16>().ok()?.get().into())))
    }
    let (text, align) = suffix(text, '@')?;
    let (text, modulus) = suffix(text, '%')?;
    let (text, divisor) = suffix(text, '/')?;
    let &(symbol, axis) = SYMBOLS.iter().find(|(symbol, _)| *symbol == text.trim())?;
    Some(Digit { axis, symbol, divisor: divisor.unwrap_or(1), modulus, align })
}

/// Whether the digits of `axis` give each of its values one place: each digit starts where
/// the one below ends, and the highest has no end.
fn spell_one_number(digits: &[Digit], axis: Axis) -> bool {
    let mut digits: Vec<_> = digits.iter().filter(|digit| digit.axis == axis).collect();
    digits.sort_by_key(|digit| (digit.divisor, digit.modulus.unwrap_or(usize::MAX)));
    let mut next = Some(1);
    digits.iter().all(|digit| {
        let starts_right = next == Some(digit.divisor);
        next = digit.modulus.map(|modulus| modulus * digit.divisor);
        starts_right
    }) && next.is_none()
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name().map_or_else(|| self.spelled(), str::to_owned))
    }
}

impl fmt::Display for Digit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.symbol)?;
        let divisor = Some(self.divisor).filter(|&divisor| divisor > 1);
        for (mark, number) in [('/', divisor), ('%', self.modulus), ('@', self.align)] {
            number.map_or(Ok(()), |number| write!(f, "{mark}{number}"))?;
        }
        Ok(())
    }
}
