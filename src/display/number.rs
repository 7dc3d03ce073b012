//! Numbers as people like to read them.

use std::time::Duration;

use crate::tensor::Shape;

/// About `digits` significant digits, with a real minus sign and no trailing zeros.
pub fn significant(value: impl Into<f64>, digits: usize) -> String {
    let value: f64 = value.into();
    let exponent = value.abs().log10().floor();
    let text = match value {
        _ if value.is_nan() => "NaN".into(),
        _ if value.is_infinite() => format!("{}∞", if value < 0.0 { "-" } else { "" }),
        0.0 => "0".into(),
        _ if !(-3.0..6.0).contains(&exponent) => format!("{value:.0$e}", digits.min(3) - 1),
        _ => trimmed(value, (digits as f64 - 1.0 - exponent).max(0.0) as usize),
    };
    text.replace('-', "−")
}

/// In about `width` characters besides the sign, for a cell of a grid.
pub fn fitted(value: f32, width: usize) -> String {
    let whole = (value.abs().log10() as usize).saturating_add(1);
    let text = trimmed(value.into(), width.saturating_sub(whole).saturating_sub(1));
    let is_lost = value != 0.0 && matches!(&*text, "0" | "-0");
    // Without its first zero, there is room for another decimal.
    let finer = trimmed(value.into(), width.saturating_sub(1)).replacen("0.", ".", 1);
    match () {
        () if !value.is_finite() || value == 0.0 => significant(value, 1),
        () if is_lost && finer.contains('.') => finer.replace('-', "−"),
        () if whole > width || is_lost => format!("{value:.0e}").replace('-', "−"),
        () => text.replace('-', "−"),
    }
}

fn trimmed(value: f64, decimals: usize) -> String {
    let text = format!("{value:.decimals$}");
    if decimals == 0 { text } else { text.trim_end_matches('0').trim_end_matches('.').to_owned() }
}

/// 224, 57 M, 1.2 G.
pub fn count(count: usize) -> String {
    let steps = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    let step = steps.into_iter().find(|(size, _)| count as f64 >= *size && count >= 10_000);
    step.map_or(count.to_string(), |(size, unit)| {
        format!("{} {unit}", significant(count as f64 / size, 2))
    })
}

pub fn time(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds if seconds >= 1.0 => format!("{} s", significant(seconds, 2)),
        seconds if seconds >= 1e-4 => format!("{} ms", significant(seconds * 1e3, 2)),
        seconds => format!("{} µs", significant(seconds * 1e6, 2)),
    }
}

/// Without the batch, if it is one image.
pub fn shape(shape: Shape) -> String {
    if shape.n == 1 { format!("{}×{}×{}", shape.c, shape.h, shape.w) } else { shape.to_string() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_short_and_never_look_like_zero_when_they_are_not() {
        let cases = [
            (-0.031_26, "−0.0313"),
            (1234.56, "1235"),
            (2.0, "2"),
            (1.5e-7, "1.50e−7"),
            (-0.0, "0"),
        ];
        cases.iter().for_each(|&(value, text)| assert_eq!(significant(value, 3), text));
        let cases = [
            (-0.333_3, "−0.33"),
            (12.34, "12.3"),
            (0.003_9, ".004"),
            (0.000_2, "2e−4"),
            (123_456.0, "1e5"),
            (f32::NAN, "NaN"),
            (f32::NEG_INFINITY, "−∞"),
        ];
        cases.iter().for_each(|&(value, text)| assert_eq!(fitted(value, 4), text));
        assert_eq!([224, 56_623_104].map(count), ["224", "57 M"]);
    }
}
