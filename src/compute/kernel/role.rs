//! What each operand is to a kernel.

use std::fmt;

use serde::{Deserialize, Serialize};

const NAME_BYTES: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Serialize, Deserialize, strum::Display)]
#[serde(try_from = "String", into = "String")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    Input,
    /// An input after the first, by its number.
    #[strum(to_string = "input")]
    FurtherInput(usize),
    Weights,
    Bias,
    /// Whatever one pass of a user's kernel leaves for another.
    #[strum(to_string = "{0}")]
    Scratch(ScratchName),
    Patches,
    PartialSums,
    Output,
}

/// Held in place, so that a role can be copied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ScratchName([u8; NAME_BYTES]);

impl Role {
    /// Those that mean something to the layer.
    const KNOWN: [Self; 6] =
        [Self::Input, Self::Weights, Self::Bias, Self::Patches, Self::PartialSums, Self::Output];

    pub fn input(number: usize) -> Self {
        if number == 0 { Self::Input } else { Self::FurtherInput(number) }
    }

    pub fn is_written(self) -> bool {
        self > Self::Bias
    }

    /// Whether a pass that binds these works on the weights alone, and so needs no input.
    pub(super) fn only_prepare(roles: impl Iterator<Item = Self>) -> bool {
        let roles: Vec<_> = roles.collect();
        roles.contains(&Self::Weights)
            && roles.iter().all(|it| matches!(it, Self::Weights | Self::Bias | Self::Scratch(_)))
    }

    pub(super) fn known_names() -> String {
        Self::KNOWN.map(String::from).join(", ")
    }
}

impl fmt::Display for ScratchName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(String::from_utf8_lossy(&self.0).trim_end_matches('\0'))
    }
}

impl TryFrom<String> for Role {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        if let Some(role) = Self::KNOWN.into_iter().find(|role| role.to_string() == name) {
            return Ok(role);
        }
        let mut bytes = [0; NAME_BYTES];
        let too_long = || format!("the name '{name}' is longer than {NAME_BYTES} bytes");
        bytes.get_mut(..name.len()).ok_or_else(too_long)?.copy_from_slice(name.as_bytes());
        Ok(Self::Scratch(ScratchName(bytes)))
    }
}

impl From<Role> for String {
    fn from(role: Role) -> Self {
        role.to_string()
    }
}
