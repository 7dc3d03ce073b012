//! Suggestions for a name that was not found.

/// A few of `names` to offer in place of `wanted`: those that hold it, or start most like it.
pub fn nearest_names(wanted: &str, mut names: Vec<String>) -> Vec<String> {
    let shared = |name: &str| name.bytes().zip(wanted.bytes()).take_while(|(a, b)| a == b).count();
    names.sort_by_key(|name| std::cmp::Reverse((name.contains(wanted), shared(name))));
    names.truncate(5);
    names
}
