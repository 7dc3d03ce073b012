//! Edits that turn the WGSL that browsers take into what naga reads. Every line keeps its number.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

const ELECT: &str = "\nfn subgroupElect() -> bool { return subgroupExclusiveAdd(1u) == 0u; }\n";

/// naga has subgroups, but refuses the directive that turns them on, and lacks `subgroupElect`.
pub(super) fn for_naga(text: &str) -> String {
    static ENABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\benable\s+([\w\s,]+);").expect("valid"));
    let without_subgroups = |found: &Captures| {
        let (subgroups, others): (Vec<_>, Vec<_>) = found[1]
            .split(',')
            .map(str::trim)
            .filter(|name| !name.is_empty())
            .partition(|name| ["subgroups", "subgroups_f16"].contains(name));
        let lines = "\n".repeat(found[0].matches('\n').count());
        match (&subgroups[..], &others[..]) {
            ([], _) => found[0].to_owned(),
            (_, []) => lines,
            _ => format!("enable {};{lines}", others.join(", ")),
        }
    };
    let lacks_elect = text.contains("subgroupElect") && !text.contains("fn subgroupElect(");
    ENABLE.replace_all(text, without_subgroups).into_owned() + if lacks_elect { ELECT } else { "" }
}
