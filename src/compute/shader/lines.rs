//! From the spans of a naga module to the lines of its source.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SourceLine {
    /// Without its folder.
    pub file: Arc<str>,
    /// From 1. SPIR-V that was compiled without `-g` has none.
    #[serde(rename = "line")]
    pub number: Option<usize>,
}

/// The line that each byte of a shader came from.
#[derive(Clone, Debug)]
pub struct LineMap(BTreeMap<usize, SourceLine>);

impl LineMap {
    /// With all of it in `file`, on no line.
    pub fn new(file: &str) -> Self {
        Self(BTreeMap::from([(0, SourceLine { file: file.into(), number: None })]))
    }

    pub fn of_text(file: &str, text: &str) -> Self {
        let (mut lines, file) = (Self::new(file), Arc::<str>::from(file));
        let starts = [0].into_iter().chain(text.match_indices('\n').map(|(end, _)| end + 1));
        for (number, start) in (1..).zip(starts) {
            lines.start(start, SourceLine { file: file.clone(), number: Some(number) });
        }
        lines
    }

    /// What follows `offset` is on `line`.
    pub fn start(&mut self, offset: usize, line: SourceLine) {
        self.0.insert(offset, line);
    }

    pub fn at(&self, offset: usize) -> &SourceLine {
        self.0.range(..=offset).next_back().expect("a line starts at 0").1
    }
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.number {
            Some(number) => write!(f, "{}:{number}", self.file),
            None => f.write_str(&self.file),
        }
    }
}
