//! What a comparison finds for one layer.

use std::path::PathBuf;

use super::dumps::Stamp;
use super::judge::Judgement;
use super::measure::relative_error;
use super::reading::Place;
use super::run::Habits;
use crate::diagnose::{Difference, Fault};
use crate::math::layout::Layout;
use crate::math::tensor::Tensor;
use crate::model::network::Network;
use crate::model::scene::{LayerId, View};

/// It displays as a diagnosis's does: `match`, `rounding`, `fault` or `unknown`.
#[derive(Clone, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Match,
    /// With the arithmetic, such as "rounding the weights to f16".
    Rounding(String),
    Fault(Fault),
    Unknown,
    /// It differs, but its input is in doubt.
    #[strum(to_string = "unknown")]
    Unjudged,
}

#[derive(Clone, Debug)]
pub struct LayerFinding {
    pub layer: usize,
    /// As its dump is named.
    pub name: String,
    /// As the window names its layer.
    pub title: String,
    pub path: Option<PathBuf>,
    pub verdict: Verdict,
    pub explanation: String,
    /// The typical error as a share of the typical value: against what we make of the other
    /// engine's input to the stretch, and against our own run of the whole network.
    pub own_error: f64,
    pub total_error: f64,
    pub largest: Option<Difference>,
    /// The findings on the dumps that its stretch starts from.
    pub after: Vec<usize>,
    /// The layers in its stretch, where those that fuse count as one.
    pub steps: usize,
    /// Whether it is about an input that was worked out from a later dump.
    pub is_inferred: bool,
    pub(super) place: Option<Place>,
    pub(super) habits: Habits,
    pub(super) stamp: Stamp,
}

impl Verdict {
    pub fn is_right(&self) -> bool {
        matches!(self, Self::Match | Self::Rounding(_))
    }

    pub fn is_wrong(&self) -> bool {
        matches!(self, Self::Fault(_) | Self::Unknown)
    }

    pub fn fault(&self) -> Option<Fault> {
        if let Self::Fault(fault) = self { Some(*fault) } else { None }
    }

    /// A word for a list: the fault's id, where there is one.
    pub fn label(&self) -> String {
        match self {
            Self::Fault(fault) => fault.to_string(),
            Self::Unjudged => "not judged".into(),
            verdict => verdict.to_string(),
        }
    }
}

impl LayerFinding {
    pub(super) fn new(
        network: &Network,
        layer: usize,
        name: String,
        path: Option<PathBuf>,
    ) -> Self {
        Self {
            layer,
            name,
            title: network.layers[layer].title.clone(),
            path,
            verdict: Verdict::Unknown,
            explanation: String::new(),
            own_error: f64::INFINITY,
            total_error: f64::INFINITY,
            largest: None,
            after: Vec::new(),
            steps: 0,
            is_inferred: false,
            place: None,
            stamp: None,
            habits: Habits::default(),
        }
    }

    pub(super) fn note(&mut self, judgement: &Judgement, ours: &Tensor) {
        let reading = &judgement.reading;
        self.verdict = judgement.verdict.clone();
        self.explanation.clone_from(&judgement.explanation);
        self.own_error = relative_error(&reading.got, &judgement.expected);
        self.total_error = relative_error(&reading.got, ours);
        self.largest = judgement.diagnosis.as_ref().and_then(|it| it.errors.largest);
        let is_sure = reading.place.is_sure || self.verdict != Verdict::Unknown;
        self.place = Some(Place { is_sure, ..reading.place.clone() });
    }

    /// `None` when no layout fits better than chance.
    pub fn layout(&self) -> Option<&Layout> {
        self.place.as_ref().filter(|place| place.is_sure).map(|place| place.memory.layout())
    }

    /// Where to look for the fix.
    pub fn hint(&self) -> Option<&'static str> {
        self.verdict.fault().map(|fault| fault.about().hint)
    }

    pub fn errors(&self) -> String {
        let [own, total] = self.error_figures();
        format!("Its own relative error is {own}, and the accumulated one {total}.")
    }

    /// The own error and the accumulated one.
    pub fn error_figures(&self) -> [String; 2] {
        let figure = |error: f64| if error == 0.0 { "0".into() } else { format!("{error:.1e}") };
        [self.own_error, self.total_error].map(figure)
    }

    /// Selects its layer, and pins its worst pixel.
    pub fn bring_into(&self, view: &mut View) {
        view.layer = LayerId::Trained(self.layer);
        view.channel = None;
        view.pin = None;
        if let Some(Difference { at, .. }) = self.largest {
            view.image = at.n;
            view.map = at.c;
            view.pin = Some([at.y, at.x]);
        }
    }
}
