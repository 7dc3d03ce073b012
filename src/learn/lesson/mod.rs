//! A lesson as its file has it. `docs/teaching.md` describes the format.

mod check;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use anyhow::Context;
use serde::Deserialize;
use strum::VariantArray;
use toml::Spanned;

use super::control::Control;
use super::diagram::{self, DiagramKind};
use super::error::Mistake;
use super::words::Words;
use crate::base::files;
use crate::math::conv::Padding;
use crate::model::filter::Preset;
use crate::model::scene::{Changes, Kind, Layer, Numbers, OwnLesson, Setting, Weights};

const MOST_BYTES: u64 = 1 << 20;

static LISTINGS: LazyLock<BTreeMap<String, String>> = LazyLock::new(|| {
    toml::from_str(include_str!("../../../assets/listings.toml")).expect("the listings are valid")
});

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lesson {
    /// That of its file, if it is not built in.
    #[serde(skip)]
    pub name: String,
    /// All of its file.
    #[serde(skip)]
    pub text: Arc<str>,
    /// Why the file could not be read, if this only stands in for it.
    #[serde(skip)]
    pub mistake: Option<Mistake>,
    title: Option<Spanned<String>>,
    tries: Option<Spanned<usize>>,
    input: Option<Numbers>,
    filter: Option<Numbers>,
    #[serde(default)]
    setting: Changes,
    #[serde(default)]
    pub steps: Vec<LessonStep>,
    #[serde(default)]
    pub(super) words: Arc<Words>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LessonStep {
    pub(super) title: Spanned<String>,
    pub(super) text: Spanned<String>,
    #[serde(deserialize_with = "diagram::by_name")]
    pub diagram: DiagramKind,
    /// The name of a listing, or lines of the teacher's own, or empty for none.
    pub(super) code: Option<Spanned<String>>,
    input: Option<Numbers>,
    filter: Option<Numbers>,
    #[serde(default)]
    setting: Changes,
    controls: Option<Vec<Control>>,
    /// How many beats are done on its slide, if not all.
    pub(super) beat: Option<NonZeroUsize>,
    #[serde(default)]
    pub questions: Vec<Question>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Question {
    pub(super) ask: Spanned<String>,
    /// A number, or a formula.
    pub(super) answer: Spanned<toml::Value>,
    pub(super) hint: Option<Spanned<String>>,
}

impl Lesson {
    /// Whether the file is meant as a lesson. A kernel's description is TOML too.
    pub fn is_at(path: &Path) -> bool {
        let marks = regex_lite::Regex::new(r"(?m)^\s*(\[+\s*steps?\s*\]|(steps|diagram)\s*=)");
        let is_one = |bytes: Vec<u8>| marks.is_ok_and(|marks| marks.is_match(&decode(&bytes)));
        files::extension(path) == "toml"
            && files::read_within(path, 16 * MOST_BYTES).is_ok_and(is_one)
    }

    /// Its text, which may yet have mistakes.
    pub fn read(path: &Path) -> anyhow::Result<OwnLesson> {
        let bytes = files::read_within(path, MOST_BYTES);
        Ok(OwnLesson {
            text: decode(&bytes.with_context(|| path.display().to_string())?).into(),
            name: path.file_name().unwrap_or_default().display().to_string(),
            path: Some(std::path::absolute(path)?),
            attempts: Vec::new(),
        })
    }

    /// A text with a mistake gives a lesson of one step, which cannot be worked.
    pub(super) fn new(name: &str, text: Arc<str>) -> Self {
        let parsed = Self::parse(name, text.clone());
        parsed.unwrap_or_else(|mistake| {
            let empty = "[[steps]]\ntitle = '…'\ndiagram = 'slide'\ntext = ''";
            let empty = Self::parse(name, empty.into()).expect("it has no mistake");
            Self { text, mistake: Some(mistake), ..empty }
        })
    }

    pub fn is_built_in(&self) -> bool {
        files::extension(self.name.as_ref()).is_empty()
    }

    /// What to call the files that are made of it.
    pub fn stem(&self) -> &str {
        self.name.rsplit_once('.').map_or(&self.name, |(stem, _)| stem)
    }

    pub fn title(&self) -> &str {
        self.title.as_ref().map_or(self.stem(), |title| title.get_ref())
    }

    /// At each question.
    pub fn tries(&self) -> usize {
        self.tries.as_ref().map_or(2, |tries| *tries.get_ref())
    }

    /// The numbers that stand in for the learner's source.
    pub(super) fn input_of<'a>(&'a self, step: &'a LessonStep) -> Option<&'a Numbers> {
        step.input.as_ref().or(self.input.as_ref())
    }

    /// The step's own over the lesson's, and those over what its diagram needs.
    pub(super) fn setting_of(&self, step: &LessonStep) -> Setting {
        let mut setting = usual(step.diagram);
        for (filter, changes) in [(&self.filter, &self.setting), (&step.filter, &step.setting)] {
            let filter = filter.clone().map(|filter| Weights::Custom(filter.0));
            let changes =
                Changes { weights: filter.or(changes.weights.clone()), ..changes.clone() };
            setting = changes.apply(setting);
            // Weights that are written out say the rest of their shape.
            if let Some(Weights::Custom(weights)) = &changes.weights {
                let (shape, layer) = (weights.shape(), &mut setting.layer);
                let groups = if layer.kind == Kind::Depthwise { shape.n } else { layer.groups };
                (layer.size, layer.maps) = ([shape.h, shape.w], shape.n);
                setting.channels = shape.c.saturating_mul(groups);
                setting = changes.apply(setting);
            }
        }
        if let Some(input) =
            self.input_of(step).filter(|_| !step.diagram.fixes.contains(&Control::Channels))
        {
            setting.channels = input.0.shape().c;
        }
        setting
    }

    /// At `quote`, where `span` has it.
    pub(super) fn mistake_at(&self, span: Range<usize>, quote: &str, reason: &str) -> Mistake {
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

    /// Those that the file lists, or else the input, the weights and whatever the step sets.
    pub fn controls(&self) -> Vec<Control> {
        let is_about = |control: &Control| {
            matches!(control, Control::Input | Control::Weights) || control.is_set_in(&self.setting)
        };
        self.controls
            .clone()
            .unwrap_or_else(|| Control::VARIANTS.iter().copied().filter(is_about).collect())
    }

    /// `truer` replaces a built-in listing that the learner's changes have made untrue.
    pub(super) fn listing(&self, truer: Option<&str>) -> &str {
        match self.code.as_ref().map(|code| code.get_ref().as_str()) {
            Some(own) if is_code(own) => own,
            name => &LISTINGS[truer.or(name).unwrap_or(self.diagram.listing)],
        }
    }
}

fn usual(diagram: DiagramKind) -> Setting {
    let weights = Weights::Preset(Preset::Random.into());
    let layer = Layer { pad: Padding::Sides([0; 4]), maps: 1, weights, ..Layer::default() };
    let mut setting = Setting { patch: [6, 6], channels: 1, layer };
    (diagram.usual)(&mut setting);
    setting
}

/// And not the name of a listing.
fn is_code(text: &str) -> bool {
    text.is_empty() || !text.chars().all(|letter| letter.is_alphanumeric() || letter == '-')
}

fn decode(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}
