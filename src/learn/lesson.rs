//! A lesson as its file has it. `docs/teaching.md` describes the format.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use serde::Deserialize;
use toml::Spanned;

use super::diagram::{self, DiagramKind};
use super::error::Mistake;
use crate::model::scene::Changes;

static LISTINGS: LazyLock<BTreeMap<String, String>> = LazyLock::new(|| {
    toml::from_str(include_str!("../../assets/listings.toml")).expect("the listings are valid")
});

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lesson {
    #[serde(skip)]
    pub name: String,
    /// All of its file.
    #[serde(skip)]
    pub text: Arc<str>,
    pub title: String,
    #[serde(default)]
    pub(super) setting: Changes,
    pub steps: Vec<LessonStep>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LessonStep {
    pub(super) title: Spanned<String>,
    pub(super) text: Spanned<String>,
    #[serde(deserialize_with = "diagram::by_name")]
    pub diagram: DiagramKind,
    /// The name of its listing, if that is not the diagram's own.
    pub(super) code: Option<Spanned<String>>,
    #[serde(default)]
    pub(super) setting: Changes,
}

impl Lesson {
    pub(super) fn parse(name: &str, text: Arc<str>) -> Result<Self, Mistake> {
        let lesson: Self = toml::from_str(&text).map_err(|error| {
            Mistake::new(name, &text, error.span().map_or(0, |it| it.start), error.message())
        })?;
        Ok(Self { name: name.into(), text, ..lesson })
    }

    /// At `quote`, where `span` has it.
    pub(super) fn mistake(&self, span: Range<usize>, quote: &str, reason: &str) -> Mistake {
        let offset = span.start + self.text[span].find(quote).unwrap_or(0);
        Mistake::new(&self.name, &self.text, offset, reason)
    }
}

impl PartialEq for Lesson {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.text == other.text
    }
}

impl LessonStep {
    pub fn title(&self) -> &str {
        self.title.get_ref()
    }

    /// `truer` replaces a listing that the learner's changes have made untrue.
    pub(super) fn listing(&self, truer: Option<&str>) -> &str {
        let own = self.code.as_ref().map(|code| code.get_ref().as_str());
        &LISTINGS[truer.or(own).unwrap_or(self.diagram.listing)]
    }
}
