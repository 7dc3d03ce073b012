//! One cell's value.

/// A decimal, fraction, root, percentage or boolean, with any suffix that C, Rust or WGSL puts on it.
pub(super) fn number(cell: &str) -> Option<f64> {
    if let Ok(value) = cell.parse() {
        return Some(value);
    }
    let (sign, unsigned) = match cell.strip_prefix('-') {
        Some(rest) => (-1.0, rest),
        None => (1.0, cell.strip_prefix('+').unwrap_or(cell)),
    };
    let value = match unsigned.split_once('/') {
        Some((above, below)) => literal(above)? / literal(below).filter(|&below| below != 0.0)?,
        None => literal(unsigned)?,
    };
    Some(sign * value)
}

fn literal(text: &str) -> Option<f64> {
    if let Some((times, square)) = text.split_once('√') {
        let times = if times.is_empty() { 1.0 } else { times.parse().ok()? };
        return Some(times * square.parse::<f64>().ok()?.sqrt());
    }
    if let Some(percent) = text.strip_suffix('%') {
        return Some(percent.trim_end().parse::<f64>().ok()? / 100.0);
    }
    let lower = text.to_ascii_lowercase();
    match lower.strip_prefix("np.").unwrap_or(&lower) {
        "true" => Some(1.0),
        "false" => Some(0.0),
        text => text.parse().ok().or_else(|| {
            let suffixes = ["f", "d", "h", "u", "l", "f16", "f32", "f64", "i32"];
            let bare = suffixes.iter().find_map(|suffix| text.strip_suffix(suffix))?;
            bare.trim_end_matches('_').parse().ok()
        }),
    }
}

/// A scale written beside a matrix, such as `(1 / 16) *`, `* 0.5` or `/ 9`.
pub(super) fn factor(text: &str) -> Option<f64> {
    let text = text.replace(' ', "");
    let text = text.strip_suffix(".*").unwrap_or(&text).trim_matches('*');
    let (divides, text) = text.strip_prefix('/').map_or((false, text), |rest| (true, rest));
    let value =
        number(text.strip_prefix('(').and_then(|text| text.strip_suffix(')')).unwrap_or(text))?;
    Some(if divides { 1.0 / value } else { value }).filter(|value| value.is_finite())
}
