//! Judges another engine's per-layer dumps, each on that engine's own input to it. It runs on the
//! CPU. `docs/engines.md` describes the method.

mod arithmetic;
mod dumps;
mod envelope;
mod examine;
mod finding;
mod input;
mod judge;
mod leads;
mod measure;
mod noise;
mod preparation;
mod reading;
mod replay;
mod run;
mod slips;
mod storage;
mod stretch;
mod tiles;
mod trial;
mod walk;

use std::path::PathBuf;
use std::sync::Arc;

pub use dumps::{Dumps, LayerDump};
pub use finding::{LayerFinding, Verdict};

use crate::base::progress::{Cancelled, Progress};
use crate::base::wording::counted;
use crate::diagnose::{DiagnoseError, Dump};
use crate::math::layout::Layout;
use crate::math::tensor::{Frame, Tensor};
use crate::model::network::Network;
use crate::model::scene::SceneGraph;
use crate::source::SourceError;

#[derive(Debug, thiserror::Error)]
pub enum CompareError {
    #[error("{}: {cause}", folder.display())]
    Folder { folder: PathBuf, cause: std::io::Error },
    #[error("{}: no dump there is named after a layer, such as {example}", place.display())]
    NoDumps { place: PathBuf, example: String },
    #[error("{}: {}", .0.display(), DiagnoseError::FewDecimals)]
    FewDecimals(PathBuf),
    #[error("the dump of {0} has changed since it was judged: compare the dumps again")]
    Changed(String),
    #[error("{0}")]
    Unreadable(String),
    #[error(transparent)]
    Dump(#[from] SourceError),
    #[error(transparent)]
    Diagnose(#[from] DiagnoseError),
}

impl From<Cancelled> for CompareError {
    fn from(cancelled: Cancelled) -> Self {
        Self::Diagnose(cancelled.into())
    }
}

#[derive(Clone, Debug)]
pub struct Comparison {
    /// In the order that the layers run. An input that is at fault has one, even with no dump.
    pub findings: Vec<LayerFinding>,
    /// Dumps that are named after no layer.
    pub strays: Vec<String>,
    /// Dumps of layers past the one at which the network stops.
    pub unreached: Vec<String>,
    frame: Arc<Tensor>,
    /// The other engine's.
    input: Arc<Tensor>,
}

impl Comparison {
    /// No layer after the last dump is run.
    pub fn new(
        network: &Network,
        frame: Frame,
        dumps: Dumps,
        progress: &Progress,
    ) -> Result<Self, CompareError> {
        walk::Walk::through(network, frame, dumps, None, progress)
    }

    /// Of one dump that has been read already, under `layout` or the one that fits best.
    pub fn of_one(
        network: &Network,
        frame: Frame,
        named: LayerDump,
        (dump, layout): (&Dump, Option<&Layout>),
    ) -> Result<Self, CompareError> {
        let dumps = Dumps { of_layers: vec![named], ..Dumps::default() };
        walk::Walk::through(network, frame, dumps, Some((dump, layout)), &Progress::default())
    }

    pub fn wrong(&self) -> impl Iterator<Item = &LayerFinding> + Clone {
        self.findings.iter().filter(|finding| finding.verdict.is_wrong())
    }

    fn unjudged(&self) -> impl Iterator<Item = &LayerFinding> {
        self.findings.iter().filter(|finding| finding.verdict == Verdict::Unjudged)
    }

    /// That of the first wrong layer, or else the commonest rounding. No engine is cleared while
    /// some of its dumps cannot be reached or judged.
    pub fn verdict(&self) -> Verdict {
        let rounding = || Some(Verdict::Rounding(self.arithmetics().first()?.0.into()));
        match self.wrong().next() {
            Some(first) => first.verdict.clone(),
            None if !self.unreached.is_empty() || self.unjudged().count() > 0 => Verdict::Unjudged,
            None => rounding().unwrap_or(Verdict::Match),
        }
    }

    /// The verdict on the whole, in a sentence or a few.
    pub fn explanation(&self) -> String {
        let mut wrong = self.wrong();
        let Some(first) = wrong.next() else { return self.clearance() + &self.left_out() };
        let mut text = format!("{}: {}", self.place(first), first.explanation);
        let others: Vec<_> =
            wrong.map(|it| format!("{} ({})", it.name, it.verdict.label())).collect();
        if !others.is_empty() {
            let more = if others.len() > 4 { ", …" } else { "" };
            text += &format!(" Also wrong: {}{more}.", others[..others.len().min(4)].join(", "));
        }
        text
    }

    /// Where a finding's fault lies: "In conv2", or "Between conv1 and conv5".
    pub fn place(&self, finding: &LayerFinding) -> String {
        self.place_by(finding, |it| &it.name)
    }

    pub fn place_by(
        &self,
        finding: &LayerFinding,
        name_of: fn(&LayerFinding) -> &String,
    ) -> String {
        let name = name_of(finding);
        match (finding.layer, finding.after.iter().max()) {
            (0, _) => format!("In the input, {name}"),
            _ if finding.steps <= 1 => format!("In {name}"),
            (_, Some(&before)) => format!("Between {} and {name}", name_of(&self.findings[before])),
            (_, None) => format!("Between the input and {name}"),
        }
    }

    /// What a finding's layer was judged on.
    pub fn footing(&self, finding: &LayerFinding) -> String {
        let names: Vec<_> = finding.after.iter().map(|&it| &*self.findings[it].title).collect();
        match (finding.layer, names.is_empty()) {
            (0, _) if finding.is_inferred => "Worked out from the dump after it.".into(),
            (0, _) => "Judged against our own input.".into(),
            (_, true) => "Judged on the model's input.".into(),
            (_, false) => format!("Judged on the other engine's {}.", names.join(" and ")),
        }
    }

    /// The number of the worst finding on any of these layers, and of equals the first.
    pub fn worst_among(&self, layers: &[usize]) -> Option<usize> {
        let rank = |&i: &usize| match self.findings[i].verdict {
            Verdict::Fault(_) | Verdict::Unknown => 0,
            Verdict::Unjudged => 1,
            Verdict::Rounding(_) => 2,
            Verdict::Match => 3,
        };
        (0..self.findings.len())
            .filter(|&i| layers.contains(&self.findings[i].layer))
            .min_by_key(rank)
    }

    /// The number of the finding on `layer`, or else on another of its card.
    pub fn beside(&self, graph: &SceneGraph, layer: usize) -> Option<usize> {
        let of_the_card = || self.worst_among(&graph.card_of(layer)?.layers);
        self.worst_among(&[layer]).or_else(of_the_card)
    }

    fn clearance(&self) -> String {
        if let Some(first) = self.unreached.first() {
            return format!(
                "Nothing is wrong as far as convscope can run the model, but {} could not be \
                 compared, from {first} on.",
                counted(self.unreached.len(), "dump")
            );
        }
        if let Some(first) = self.unjudged().next() {
            return format!("{} differs, but cannot be judged. {}", first.name, first.explanation);
        }
        let all = match &self.findings[..] {
            [only] if only.layer == 0 => "No layer is dumped, and the input matches".into(),
            [_] => "The one layer matches".into(),
            all => format!("All {} layers match", all.len()),
        };
        let named =
            |&(name, count): &(&str, usize)| format!("{name} ({})", counted(count, "layer"));
        match &self.arithmetics()[..] {
            [] => format!("{all}."),
            [(name, count)] if *count == self.findings.len() => format!("{all}, but for {name}."),
            several => format!(
                "{all}, but for {}.",
                several.iter().map(named).collect::<Vec<_>>().join("; ")
            ),
        }
    }

    fn left_out(&self) -> String {
        let Some(first) = self.strays.first() else { return String::new() };
        match self.strays.len() {
            1 => format!(" {first} is named after no layer, and was not compared."),
            count => format!(" {count} dumps are named after no layer, and were not compared."),
        }
    }

    /// Each with the number of its layers, the commonest first.
    fn arithmetics(&self) -> Vec<(&str, usize)> {
        let mut counts = Vec::<(&str, usize)>::new();
        for finding in &self.findings {
            let Verdict::Rounding(name) = &finding.verdict else { continue };
            match counts.iter_mut().find(|(other, _)| other == name) {
                Some((_, count)) => *count += 1,
                None => counts.push((name, 1)),
            }
        }
        counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        counts
    }
}
