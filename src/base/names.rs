//! Suggestions for a name that was not found.

/// A few of `names` to offer in place of `wanted`: those that hold it, or start most like it.
pub fn nearest_names(wanted: &str, mut names: Vec<String>) -> Vec<String> {
    // Comparing takes the product of two lengths.
    let folded = |name: &str| name.chars().take(200).collect::<String>().to_lowercase();
    let wanted = folded(wanted);
    names.sort_by_cached_key(|name| {
        let name = folded(name);
        let edits = strsim::osa_distance(&name, &wanted);
        let start: String = name.chars().take(wanted.chars().count()).collect();
        let is_near = edits <= 1 || name.contains(&wanted);
        (if is_near { 0 } else { strsim::osa_distance(&start, &wanted) }, edits)
    });
    names.truncate(5);
    names
}
