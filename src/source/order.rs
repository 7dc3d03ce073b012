//! The order in which people expect numbered names.

/// Puts `frame2` before `frame10`.
pub(super) fn natural_key(name: &str) -> Vec<(Vec<u8>, u128)> {
    let name = name.to_lowercase();
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let key = |run: &[u8]| match str::from_utf8(run).map(str::parse) {
        Ok(Ok(number)) => (Vec::new(), number),
        _ => (run.to_vec(), 0),
    };
    runs.map(key).collect()
}
