//! Counts and lists in sentences.

pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {}", noun_for(count, noun))
}

pub(crate) fn noun_for(count: usize, noun: &str) -> String {
    format!("{noun}{}", if count == 1 { "" } else { "s" })
}

/// Such as "a, b or c".
pub fn either(items: impl IntoIterator<Item = impl ToString>) -> String {
    listed(items, "or")
}

/// Such as "a, b and c".
pub(crate) fn all_of(items: impl IntoIterator<Item = impl ToString>) -> String {
    listed(items, "and")
}

fn listed(items: impl IntoIterator<Item = impl ToString>, word: &str) -> String {
    match &items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>()[..] {
        [rest @ .., last] if !rest.is_empty() => format!("{} {word} {last}", rest.join(", ")),
        few => few.concat(),
    }
}
