//! Addresses for people: the index formula written out, and the reverse of what they type.

use super::{Addressing, Axis};
use crate::math::tensor::Index;

/// Why typed text names no place in memory.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FindError {
    #[error("type an index such as 2, 41, 17, or a byte offset such as 0x5a3c8")]
    Unreadable,
    #[error("that lies outside this buffer")]
    Outside,
}

/// A place in memory, as it was typed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sought {
    Byte(usize),
    Element(Index),
    /// In an im2col matrix: an output pixel with an input channel, and (ky, kx).
    Tap(Index, [usize; 2]),
}

impl std::str::FromStr for Sought {
    type Err = FindError;

    /// One number is a byte offset. Up to four are the last axes of (n, c, y, x), and more are
    /// those of (n, y, x, c, ky, kx).
    fn from_str(text: &str) -> Result<Self, FindError> {
        let text = text.to_lowercase().replace('_', "");
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"-−.".contains(c));
        let words = words.filter(|word| !word.chars().all(char::is_alphabetic));
        let number = |word: &str| match word.strip_prefix("0x") {
            Some(digits) => usize::from_str_radix(digits, 16).ok(),
            None => word.parse().ok(),
        };
        match words.map(number).collect::<Option<Vec<_>>>().as_deref() {
            Some(&[byte]) => Ok(Self::Byte(byte)),
            Some(&[y, x]) => Ok(Self::Element(Index::new(0, 0, y, x))),
            Some(&[c, y, x]) => Ok(Self::Element(Index::new(0, c, y, x))),
            Some(&[n, c, y, x]) => Ok(Self::Element(Index::new(n, c, y, x))),
            Some(&[y, x, c, ky, kx]) => Ok(Self::Tap(Index::new(0, c, y, x), [ky, kx])),
            Some(&[n, y, x, c, ky, kx]) => Ok(Self::Tap(Index::new(n, c, y, x), [ky, kx])),
            _ => Err(FindError::Unreadable),
        }
    }
}

impl Addressing {
    /// What one meets in walking through memory, such as "4 maps, then 7 columns, then 5 rows".
    /// `nouns` are the words for one of each of n, c, y and x.
    pub fn order_in_words(&self, [n, c, y, x]: [&str; 4]) -> String {
        let places = self.places().iter().rev().filter(|place| place.extent > 1);
        let steps = places.map(|place| {
            let noun = match place.digit.axis {
                Axis::N => n,
                Axis::C => c,
                Axis::Y => y,
                Axis::X => x,
                Axis::Pixel => "pixel",
                Axis::Tap => "tap",
            };
            match place.digit.divisor {
                1 if place.extent > self.length(place.digit.axis) => {
                    let spare = place.extent - self.length(place.digit.axis);
                    format!("{} {noun}s ({spare} spare)", place.extent)
                }
                1 => format!("{} {noun}s", place.extent),
                pack => format!("{} packs of {pack} {noun}s", place.extent),
            }
        });
        Vec::from_iter(steps).join(", then ")
    }

    /// The address as a sum over the digits, and the same with the numbers of `at`. Digits that
    /// can only be zero are left out.
    pub fn formula(&self, at: Index) -> [String; 2] {
        let last = self.places().len() - 1;
        let places = self.places().iter().enumerate().filter(|(i, p)| p.extent > 1 || *i == last);
        let terms = places.map(|(_, place)| {
            let digit = super::Digit { align: None, ..place.digit };
            let times =
                if place.stride > 1 { format!("·{}", place.stride) } else { String::new() };
            let is_bare = place.stride == 1 || (digit.divisor == 1 && digit.modulus.is_none());
            let name = if is_bare { digit.to_string() } else { format!("({digit})") };
            (format!("{name}{times}"), format!("{}{times}", self.digit_at(place, at)))
        });
        let (names, numbers): (Vec<_>, Vec<_>) = terms.unzip();
        [names.join(" + "), numbers.join(" + ")]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::layout::Layout;
    use crate::math::tensor::Shape;

    #[test]
    fn the_formula_is_filled_in() {
        let memory = Layout::known("nc4hw4").bind(Shape::new(1, 6, 5, 7), 4).unwrap();
        let expected = ["(c/4)·140 + y·28 + x·4 + c%4", "1·140 + 2·28 + 3·4 + 1"];
        assert_eq!(memory.formula(Index::new(0, 5, 2, 3)), expected);
    }

    #[test]
    fn places_are_read_as_people_type_them() {
        let element = Ok(Sought::Element(Index::new(0, 2, 41, 17)));
        for text in ["2, 41, 17", "0 2 41 17", "[0][2][41][17]", "(n 0, c 2, y 41, x 17)"] {
            assert_eq!(text.parse(), element, "{text}");
        }
        for text in ["0x1F0", "496", " 0x01f0 ", "byte 496"] {
            assert_eq!(text.parse(), Ok(Sought::Byte(496)), "{text}");
        }
        for text in ["", "1, 2, 3, 4, 5, 6, 7", "-1, 2", "1.5", "1f0"] {
            assert_eq!(text.parse::<Sought>(), Err(FindError::Unreadable), "{text}");
        }
    }
}
