//! What came of running a kernel on one layer.

use serde::{Deserialize, Serialize};

use super::Probe;
use crate::diagnose::Fault;

/// What else to find out about wrong values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Extra {
    None,
    Name,
    Probe,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Outcome {
    /// The worst first.
    pub symptoms: Vec<Symptom>,
    /// The GPU lacks the layer's precision, so nothing ran.
    pub is_skipped: bool,
    pub named: Option<Named>,
    pub probe: Option<Probe>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Symptom {
    pub kind: FailureKind,
    /// A whole sentence.
    pub text: String,
}

/// The worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FailureKind {
    Crash,
    Hang,
    EndlessLoop,
    WrongValues,
    Race,
    StrayWrite,
    StrayRead,
}

/// A known fault that reproduces the wrong output.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Named {
    pub fault: Fault,
    /// What such a kernel does, such as "uses stride 1".
    pub mistake: String,
    /// Other faults that reproduce it as well.
    pub equals: Vec<Fault>,
}

impl Outcome {
    pub(super) fn of(kind: FailureKind, text: String) -> Self {
        Self { symptoms: vec![Symptom { kind, text }], ..Self::default() }
    }

    pub(super) fn worst(&self) -> Option<FailureKind> {
        self.symptoms.first().map(|symptom| symptom.kind)
    }
}

impl FailureKind {
    /// Whether the kernel must be kept out of the process that holds the user's work.
    pub fn is_dangerous(self) -> bool {
        self <= Self::EndlessLoop
    }
}
