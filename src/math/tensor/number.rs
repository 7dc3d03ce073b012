//! The one table of the types that numbers are stored in.

/// Any type of number that a file or a model may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[derive(serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Number {
    Bool,
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F16,
    Bf16,
    F32,
    F64,
    /// The 80-bit long double of x86, in 16 bytes.
    X87,
}

impl Number {
    /// By its short name or by NumPy's: `i32` or `int32`.
    pub fn named(name: &str) -> Option<Self> {
        name.replace("uint", "u").replace("int", "i").replace("float", "f").parse().ok()
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::Bool | Self::U8 | Self::I8 => 1,
            Self::F16 | Self::Bf16 | Self::U16 | Self::I16 => 2,
            Self::F32 | Self::U32 | Self::I32 => 4,
            Self::F64 | Self::U64 | Self::I64 => 8,
            Self::X87 => 16,
        }
    }

    pub fn is_real(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16 | Self::F32 | Self::F64 | Self::X87)
    }
}
