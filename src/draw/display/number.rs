//! Numbers as people like to read them.

use std::time::Duration;

use crate::math::tensor::Shape;

/// About `digits` significant digits, with a real minus sign and no trailing zeros.
pub fn significant(value: impl Into<f64>, digits: usize) -> String {
    let value: f64 = value.into();
    let text = match value {
        _ if value.is_nan() => "NaN".into(),
        _ if value.is_infinite() => format!("{}∞", if value < 0.0 { "-" } else { "" }),
        0.0 => "0".into(),
        _ if (1e-3..1e6).contains(&value.abs()) => decimal(value, digits),
        _ => scientific(value, digits),
    };
    text.replace('-', "−")
}

/// The ends of a range: about `digits` significant digits, and more where the ends lie so close
/// together that those would hide their distance.
pub fn ends([low, high]: [f32; 2], digits: usize) -> [String; 2] {
    let size = f64::from(low.abs().max(high.abs()));
    let shared = if low < high { (size / (f64::from(high) - f64::from(low))).log10() } else { 0.0 };
    [low, high].map(|end| significant(end, digits + shared as usize))
}

/// "−3.9 to 2.1", or "all 0.25".
pub fn range([low, high]: [f32; 2]) -> String {
    if low == high {
        return format!("all {}", significant(low, 3));
    }
    ends([low, high], 2).join(" to ")
}

/// For a cell of a grid: as many digits as fit in `width` characters besides the sign, and at
/// least one. So a larger value never reads as less than a smaller one.
pub fn fitted(value: f32, width: usize) -> String {
    if !value.is_finite() || value == 0.0 {
        return significant(value, 1);
    }
    let size = f64::from(value.abs());
    let mut spellings = (1..=width).rev().flat_map(|digits| {
        let usual = decimal(size, digits);
        // The leading zero gives way only where digits are scarce.
        let bare = (size < 0.1 && digits <= 2).then(|| usual[1..].to_owned());
        let with_exponent = (!(1e-3..1.0).contains(&size)).then(|| scientific(size, digits));
        [Some(usual), bare, with_exponent].into_iter().flatten()
    });
    let text = spellings.find(|text| text.len() <= width);
    let sign = if value < 0.0 { "-" } else { "" };
    format!("{sign}{}", text.unwrap_or_else(|| scientific(size, 1))).replace('-', "−")
}

fn decimal(value: f64, digits: usize) -> String {
    let exponent = value.abs().log10().floor();
    without_trailing_zeros(&format!("{value:.0$}", (digits as f64 - 1.0 - exponent) as usize))
        .into()
}

fn scientific(value: f64, digits: usize) -> String {
    let text = format!("{value:.0$e}", digits - 1);
    let (mantissa, exponent) = text.split_once('e').expect("it was asked for");
    format!("{}e{exponent}", without_trailing_zeros(mantissa))
}

fn without_trailing_zeros(text: &str) -> &str {
    if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }
}

/// A share from 0 to 1. Only none and all read as 0% and 100%.
pub fn percent(share: f32) -> String {
    match 100.0 * share {
        percent if percent > 0.0 && percent < 0.1 => "<0.1%".into(),
        percent if percent > 99.9 && percent < 100.0 => ">99.9%".into(),
        percent => format!("{}%", without_trailing_zeros(&format!("{percent:.1}"))),
    }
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
            (1.5e-7, "1.5e−7"),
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
