//! A model's name on the hub.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::DownloadError;

const MAIN: &str = "main";

/// `OWNER/NAME` or `OWNER/NAME@REVISION`, safe to put in a path or an address.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Repository(String);

impl Repository {
    /// Without its owner.
    pub fn name(&self) -> &str {
        self.0.split_once('/').map_or(&self.0, |(_, name)| name)
    }

    /// `OWNER/NAME`, and the branch, tag or commit unless that is the main one.
    pub(super) fn parts(&self) -> (&str, Option<&str>) {
        self.0.split_once('@').map_or((&self.0, None), |(id, revision)| (id, Some(revision)))
    }

    /// Within the cache.
    pub(super) fn folder(&self) -> String {
        match self.parts() {
            (id, None) => id.into(),
            (id, Some(revision)) => format!("{id}@{}", escaped(revision)),
        }
    }

    pub(super) fn path_of(&self, file: &str) -> String {
        let (id, revision) = self.parts();
        format!("{id}/resolve/{}/{file}", escaped(revision.unwrap_or(MAIN)))
    }
}

/// As one part of a path: a pull request's revision is `refs/pr/1`.
fn escaped(revision: &str) -> String {
    revision.replace('/', "%2F")
}

impl TryFrom<String> for Repository {
    type Error = DownloadError;

    fn try_from(text: String) -> Result<Self, DownloadError> {
        let is_word = |word: &str| {
            word.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
                && !word.ends_with(['.', '-'])
                && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let (id, revision) = text.split_once('@').unwrap_or((&text, MAIN));
        let is_valid = id.split_once('/').is_some_and(|(a, b)| is_word(a) && is_word(b))
            && revision.split('/').all(is_word);
        match (is_valid, revision) {
            (false, _) => Err(DownloadError::Name(text)),
            (true, MAIN) => Ok(Self(id.into())),
            (true, _) => Ok(Self(text)),
        }
    }
}

impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}
