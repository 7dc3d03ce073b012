//! What is asked of a kernel on one layer, and what came of it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Case, Probe};
use crate::compute::kernel::Invocation;
use crate::compute::shader::SourceLine;
use crate::diagnose::Fault;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Question {
    pub case: Case,
    pub task: Task,
    /// The simulator's. Past it, workgroups are left out.
    pub max_work: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Task {
    Simulate,
    /// The same, for longer than a software driver lets loops run.
    SimulateLonger,
    /// Also run it on the GPU, and compare with the reference.
    Compare,
    /// Also name the fault behind any wrong values.
    Name,
    /// Also find what the first wrong output reads.
    Probe,
}

impl Task {
    pub(super) fn uses_gpu(self) -> bool {
        !matches!(self, Self::Simulate | Self::SimulateLonger)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Outcome {
    /// The worst first.
    pub symptoms: Vec<Symptom>,
    /// The GPU lacks the layer's precision, so nothing ran.
    pub is_skipped: bool,
    pub simulated: Simulated,
    /// The simulator's.
    pub work: u64,
    /// Whether the simulator saw Winograd's method, which earns a wider bound on rounding.
    pub is_winograd: bool,
    /// The width of its subgroups, if it uses them.
    pub subgroup_size: Option<usize>,
    pub wrongness: Option<Wrongness>,
    /// By `debugPrintfEXT`, each with its line and invocation.
    pub printed: Vec<String>,
    pub named: Option<Named>,
    pub probe: Option<Probe>,
}

/// Why a layer has no outcome.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Refusal {
    /// The kernel's formulas or its shader fail, as they would on any device.
    #[error("{0}")]
    Broken(String),
    /// There is no device, or the layer is past a limit of it or of the simulator.
    #[error("{0}")]
    Device(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Simulated {
    /// The kernel has no shader.
    #[default]
    Nothing,
    SomeWorkgroups,
    Everything,
    /// With the reason.
    Impossible(String),
}

/// Of wrong values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Wrongness {
    /// Every wrong output was never written.
    Unwritten,
    Miscomputed,
    /// The simulator found a cause, and itself got the right values. Another run may too.
    ByChance,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Symptom {
    pub kind: FailureKind,
    /// In whole sentences.
    pub text: String,
    /// Those that the text names, in its order.
    pub places: Vec<SymptomPlace>,
}

/// One invocation on one line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SymptomPlace {
    #[serde(flatten)]
    pub line: SourceLine,
    pub invocation: Invocation,
}

/// The worst first, and causes before their effects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[derive(strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum FailureKind {
    Crash,
    Hang,
    EndlessLoop,
    DivergentBarrier,
    Race,
    StrayWrite,
    UninitialisedRead,
    WrongValues,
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
        Self { symptoms: vec![Symptom { kind, text, places: Vec::new() }], ..Self::default() }
    }

    pub(super) fn worst(&self) -> Option<FailureKind> {
        self.symptoms.first().map(|symptom| symptom.kind)
    }
}

impl Symptom {
    /// Whether they are of one kind, on the same lines.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        let lines =
            |it: &Self| it.places.iter().map(|place| place.line.clone()).collect::<BTreeSet<_>>();
        self.kind == other.kind && lines(self) == lines(other)
    }
}

impl FailureKind {
    /// Whether the kernel must be kept out of the process that holds the user's work.
    pub fn is_dangerous(self) -> bool {
        self <= Self::EndlessLoop
    }

    /// Whether a kernel that has it still gives the same values on every run.
    pub(super) fn is_repeatable(self) -> bool {
        !matches!(self, Self::DivergentBarrier | Self::Race | Self::UninitialisedRead)
    }
}
