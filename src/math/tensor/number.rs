//! The one table of the types that numbers are stored in.

use half::{bf16, f16};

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

    /// Fills `values` from as many little-endian numbers.
    pub fn decode(self, bytes: &[u8], values: &mut [f32]) {
        fn fill<const N: usize>(values: &mut [f32], bytes: &[u8], read: impl Fn([u8; N]) -> f32) {
            values.iter_mut().zip(bytes.as_chunks().0).for_each(|(value, &it)| *value = read(it));
        }
        match self {
            Self::Bool => fill(values, bytes, |[byte]| f32::from(byte != 0)),
            Self::U8 => fill(values, bytes, |it| u8::from_le_bytes(it).into()),
            Self::U16 => fill(values, bytes, |it| u16::from_le_bytes(it).into()),
            Self::U32 => fill(values, bytes, |it| u32::from_le_bytes(it) as f32),
            Self::U64 => fill(values, bytes, |it| u64::from_le_bytes(it) as f32),
            Self::I8 => fill(values, bytes, |it| i8::from_le_bytes(it).into()),
            Self::I16 => fill(values, bytes, |it| i16::from_le_bytes(it).into()),
            Self::I32 => fill(values, bytes, |it| i32::from_le_bytes(it) as f32),
            Self::I64 => fill(values, bytes, |it| i64::from_le_bytes(it) as f32),
            Self::F16 => fill(values, bytes, |it| f16::from_le_bytes(it).into()),
            Self::Bf16 => fill(values, bytes, |it| bf16::from_le_bytes(it).into()),
            Self::F32 => fill(values, bytes, f32::from_le_bytes),
            Self::F64 => fill(values, bytes, |it| f64::from_le_bytes(it) as f32),
            Self::X87 => fill(values, bytes, x87_extended),
        }
    }
}

fn x87_extended(bytes: [u8; 16]) -> f32 {
    let bits = u128::from_le_bytes(bytes);
    let (mantissa, exponent) = (bits as u64, (bits >> 64) as i32 & 0x7fff);
    let magnitude = match exponent {
        0x7fff if mantissa << 1 != 0 => f64::NAN,
        _ => mantissa as f64 * f64::from(exponent - 16383 - 63).exp2(),
    };
    if bits >> 79 & 1 == 1 { -magnitude as f32 } else { magnitude as f32 }
}
