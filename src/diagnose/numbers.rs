//! Numbers in sentences.

use crate::math::tensor::is_unwritten;

/// Five significant digits.
pub(crate) fn number(value: f32) -> String {
    if is_unwritten(value) {
        return "never written".into();
    }
    let short: f32 = format!("{value:.4e}").parse().unwrap_or(value);
    if short.is_normal() && !(1e-4..1e6).contains(&short.abs()) {
        format!("{short:e}")
    } else {
        short.to_string()
    }
}

/// Two significant digits.
pub(crate) fn rough(value: f64) -> String {
    number(format!("{value:.1e}").parse().unwrap_or(value as f32))
}
