//! Goes through the dumps in the order that their layers run, and keeps each only until its last
//! reader has been judged.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use super::arithmetic::{Arithmetic, Depth, Grid, Weights};
use super::dumps::{Dumps, LayerDump, stamp};
use super::input::Suspicion;
use super::judge::{Judgement, Outcome, judge};
use super::measure::relative_error;
use super::preparation::{Intake, Preparation};
use super::reading::Reader;
use super::replay::Replay;
use super::run::{Habits, Run};
use super::storage::Storage;
use super::stretch::{Cuts, Stretch};
use super::{CompareError, Comparison, LayerFinding, Verdict};
use crate::base::progress::Progress;
use crate::compute::graph::NodeId;
use crate::diagnose::{Blur, DiagnoseError, Dump, Fault};
use crate::math::layout::Layout;
use crate::math::tensor::{Frame, Tensor};
use crate::model::network::Network;

/// A tensor that later stretches start from.
#[derive(Clone)]
struct Known {
    theirs: Arc<Tensor>,
    /// From our own input, through our own layers.
    ours: Arc<Tensor>,
    stored_in: Option<Grid>,
    blur: Blur,
    /// The finding on its dump, if it has one.
    finding: Option<usize>,
    /// Why a stretch that reads it cannot be blamed.
    doubt: Option<String>,
}

/// What the dumps so far say of the other engine's input.
#[derive(Clone, Copy, PartialEq, Eq)]
enum InputIs {
    Unseen,
    /// Dumped with the right values, but not as nchw, which its reader may not expect.
    OddlyLaid,
    Settled,
}

pub(super) struct Walk<'a> {
    network: &'a Network,
    progress: &'a Progress<'a>,
    /// The only dump, if it is in memory already, and its layout, if the user gave one.
    single: Option<(&'a Dump, Option<&'a Layout>)>,
    input: NodeId,
    intake: Intake,
    input_is: InputIs,
    known: HashMap<NodeId, Known>,
    arithmetic: Option<Arithmetic>,
    has_tiles: bool,
    layout: Option<Layout>,
    findings: Vec<LayerFinding>,
}

pub(super) fn node_of(network: &Network, layer: usize) -> NodeId {
    network.tensor(layer).expect("only computed layers have dumps").node
}

/// The stretch that ends in each dump. They are in the order of their nodes.
pub(super) fn stretches<'d>(
    network: &Network,
    dumps: impl Iterator<Item = &'d LayerDump>,
) -> Vec<Stretch> {
    let ends = [0].into_iter().chain(dumps.map(|dump| dump.layer));
    let ends: Vec<_> = ends.map(|layer| node_of(network, layer)).collect();
    let cuts = Cuts::new(network, ends.clone());
    let stretch = |(i, &end): (usize, &NodeId)| match ends[..i].contains(&end) {
        true => Stretch::empty(end),
        false => cuts.stretch_to(end),
    };
    ends.iter().enumerate().map(stretch).collect()
}

impl<'a> Walk<'a> {
    pub(super) fn through(
        network: &'a Network,
        frame: Frame,
        mut dumps: Dumps,
        single: Option<(&'a Dump, Option<&'a Layout>)>,
        progress: &'a Progress<'a>,
    ) -> Result<Comparison, CompareError> {
        dumps
            .of_layers
            .sort_by_cached_key(|it| (node_of(network, it.layer), it.layer, it.path.clone()));
        let mut stretches = stretches(network, dumps.of_layers.iter());
        let frame = frame.to_tensor();
        let intake = stretches.remove(0);
        let input = Replay::new(&intake, Arithmetic::EXACT, None).run(
            std::slice::from_ref(&frame),
            None,
            progress,
        )?;
        let ours = |tensor: &Arc<Tensor>| Known {
            theirs: tensor.clone(),
            ours: tensor.clone(),
            stored_in: None,
            blur: Blur::default(),
            finding: None,
            doubt: None,
        };
        let mut walk = Self {
            network,
            progress,
            single,
            input: node_of(network, 0),
            intake: Intake::new(&frame, &input, network.normalises),
            input_is: InputIs::Unseen,
            known: HashMap::from([
                (NodeId::INPUT, ours(&frame)),
                (node_of(network, 0), ours(&input)),
            ]),
            arithmetic: None,
            has_tiles: false,
            layout: None,
            findings: Vec::new(),
        };
        let mut last_readers =
            HashMap::from([NodeId::INPUT, walk.input].map(|id| (id, usize::MAX)));
        for (i, stretch) in stretches.iter().enumerate().rev() {
            stretch.given.iter().for_each(|&id| _ = last_readers.entry(id).or_insert(i));
        }
        let count = stretches.len();
        for (i, (dump, stretch)) in dumps.of_layers.into_iter().zip(stretches).enumerate() {
            progress.report_stage(&dump.name, i as f32 / count as f32)?;
            walk.take(dump, &stretch)?;
            walk.known.retain(|id, _| last_readers.get(id).is_some_and(|&last| last > i));
        }
        let input = walk.known[&walk.input].theirs.clone();
        dumps.unreached.sort_by_key(|dump| dump.layer);
        let unreached = dumps.unreached.into_iter().map(|dump| dump.name).collect();
        Ok(Comparison { findings: walk.findings, strays: dumps.strays, unreached, frame, input })
    }

    fn take(&mut self, dump: LayerDump, stretch: &Stretch) -> Result<(), CompareError> {
        let node = node_of(self.network, dump.layer);
        let ours: Vec<_> = stretch.given.iter().map(|id| self.known[id].ours.clone()).collect();
        let ours = Replay::new(stretch, Arithmetic::EXACT, None).run(&ours, None, self.progress)?;
        let stamp = stamp(&dump.path);
        let (read, forced) = match self.single {
            Some((dump, forced)) => (Cow::Borrowed(dump), forced),
            None => (Cow::Owned(Dump::read(&dump.path)?), None),
        };
        let usual = self.layout.clone();
        let judged = match self.judged(stretch, node, &Reader::new(&read, forced, usual.as_ref())) {
            Err(CompareError::Diagnose(misfit @ DiagnoseError::Length(_)))
                if self.single.is_none() =>
            {
                Err(misfit)
            }
            Err(CompareError::Diagnose(DiagnoseError::FewDecimals)) => {
                return Err(CompareError::FewDecimals(dump.path));
            }
            judged => Ok(judged?),
        };
        let is_drowned = |it: &Judgement| {
            it.verdict.is_right() && read.blur().drowns(&it.reading.got, &it.expected)
        };
        if judged.as_ref().is_ok_and(is_drowned) {
            return Err(CompareError::FewDecimals(dump.path));
        }
        let given = || stretch.given.iter().map(|id| &self.known[id]);
        let mut finding = LayerFinding::new(self.network, dump.layer, dump.name, Some(dump.path));
        finding.stamp = stamp;
        finding.after = given().filter_map(|known| known.finding).collect();
        (finding.steps, finding.habits) = (stretch.layers(), self.habits(stretch, &read));
        let inherited = given().find_map(|known| known.doubt.clone());
        let mut known = Known {
            theirs: ours.clone(),
            ours,
            stored_in: None,
            blur: read.blur(),
            finding: Some(self.findings.len()),
            doubt: Some(format!("The dump of {} could not be read.", finding.name)),
        };
        match judged {
            Err(misfit) => finding.explanation = format!("The dump does not fit: {misfit}."),
            Ok(judgement) => {
                finding.note(&judgement, &known.ours);
                known.theirs = judgement.reading.got.clone();
                known.doubt = doubt(&finding, &judgement, &known.ours);
                self.learn(&judgement);
                if known.theirs == judgement.expected {
                    // Round values, as of a mask, show neither a narrow type nor lost digits.
                    let Habits { inputs, blur_of_inputs, .. } = finding.habits;
                    (known.stored_in, known.blur) = (inputs, blur_of_inputs);
                } else if node != self.input {
                    // An input may be in f16 for an engine that computes in f32.
                    known.stored_in =
                        Storage::of(&known.theirs, &judgement.expected, known.blur).grid();
                }
            }
        }
        let is_unexplained =
            matches!(finding.verdict, Verdict::Unknown | Verdict::Fault(Fault::Overflow));
        if let Some(doubt) = inherited.filter(|_| is_unexplained) {
            (finding.verdict, finding.explanation) = (Verdict::Unjudged, doubt.clone());
            known.doubt = Some(doubt);
        }
        self.known.insert(node, known);
        self.findings.push(finding);
        Ok(())
    }

    fn habits(&self, stretch: &Stretch, dump: &Dump) -> Habits {
        let inputs = stretch.given.iter().find_map(|id| self.known[id].stored_in);
        let mut findings = stretch.given.iter().filter_map(|id| self.known[id].finding);
        let has_inferred_input = findings.any(|it| self.findings[it].is_inferred);
        let blurs = stretch.given.iter().map(|id| self.known[id].blur);
        Habits {
            arithmetic: self.arithmetic,
            inputs,
            has_inferred_input,
            has_tiles: self.has_tiles,
            blur_of_inputs: blurs
                .max_by(|a, b| a.of(1.0).total_cmp(&b.of(1.0)))
                .unwrap_or_default(),
            blur: dump.blur(),
        }
    }

    fn learn(&mut self, judgement: &Judgement) {
        let is_narrow = |it: &Arithmetic| it.weights != Weights::None || it.depth >= Depth::Results;
        let has_weights = |it: &Arithmetic| it.weights != Weights::None;
        // A layer with no weights says nothing of the others'.
        let is_news =
            |it: &Arithmetic| has_weights(it) || !self.arithmetic.as_ref().is_some_and(has_weights);
        self.arithmetic =
            judgement.arithmetic.filter(is_narrow).filter(is_news).or(self.arithmetic);
        self.has_tiles |= judgement.is_half_winograd();
        let memory = &judgement.reading.place.memory;
        if judgement.reading.place.is_sure && memory.shape().area() > 1 && memory.shape().c > 1 {
            self.layout = Some(memory.layout().clone());
        }
    }

    fn judged(
        &mut self,
        stretch: &Stretch,
        node: NodeId,
        reader: &Reader,
    ) -> Result<Judgement, CompareError> {
        let place = stretch.given.iter().position(|&id| id == self.input);
        let suspicion =
            place.filter(|_| self.input_is != InputIs::Settled).map(|place| Suspicion {
                intake: &self.intake,
                place,
                has_right_values: self.input_is == InputIs::OddlyLaid,
            });
        let given: Vec<_> = stretch.given.iter().map(|id| self.known[id].theirs.clone()).collect();
        let run = Run {
            stretch,
            given: &given,
            slip: None,
            habits: self.habits(stretch, reader.dump),
            progress: self.progress,
        };
        let outcome = judge(run, reader, suspicion.as_ref())?;
        let was_unseen = self.input_is == InputIs::Unseen;
        if place.is_some() {
            self.input_is = InputIs::Settled;
        }
        match outcome {
            Outcome::Own(judgement) if node == self.input => Ok(self.of_the_input(*judgement)),
            Outcome::Own(mut judgement) => {
                if place.is_some()
                    && was_unseen
                    && self.intake.is_picture
                    && judgement.verdict == Verdict::Unknown
                {
                    judgement.explanation += " The picture may have been decoded or resized otherwise: \
                        dump the input too.";
                }
                Ok(*judgement)
            }
            Outcome::Input(preparation) => {
                let expected = self.known[&self.input].ours.clone();
                self.blame_the_input(&preparation, node != self.input);
                let judgement = self.judged(stretch, node, reader)?;
                Ok(match node == self.input {
                    true => Judgement {
                        verdict: Verdict::Fault(self.intake.fault(&preparation)),
                        explanation: self.intake.describe(&preparation),
                        expected,
                        ..judgement
                    },
                    false => judgement,
                })
            }
        }
    }

    /// For the input's own dump, where no other preparation explains it.
    fn of_the_input(&mut self, mut judgement: Judgement) -> Judgement {
        let is_planar = judgement.reading.place.memory.layout().name() == Some("nchw");
        let error = relative_error(&judgement.reading.got, &judgement.expected);
        match judgement.verdict {
            Verdict::Match | Verdict::Rounding(_) if !is_planar => {
                self.input_is = InputIs::OddlyLaid
            }
            Verdict::Fault(Fault::OutputScaled) => {
                judgement.verdict = Verdict::Fault(Fault::InputScaled)
            }
            Verdict::Unknown if self.intake.is_picture && error < 0.5 => {
                judgement.explanation += " It is the same picture, as after another decoder, resizing \
                    or crop. The layers are judged on the dump.";
            }
            _ => {}
        }
        judgement
    }

    /// Later stretches start from what `preparation` makes.
    fn blame_the_input(&mut self, preparation: &Preparation, needs_a_finding: bool) {
        let known = self.known.get_mut(&self.input).expect("the input is kept");
        known.theirs = self.intake.input(preparation);
        if !needs_a_finding {
            return;
        }
        let at = *known.finding.get_or_insert(self.findings.len());
        if at == self.findings.len() {
            self.findings.push(LayerFinding::new(
                self.network,
                0,
                self.network.layers[0].name.clone(),
                None,
            ));
        }
        let finding = &mut self.findings[at];
        let error = relative_error(&known.theirs, &known.ours);
        (finding.own_error, finding.total_error) = (error, error);
        finding.verdict = Verdict::Fault(self.intake.fault(preparation));
        finding.explanation = self.intake.describe(preparation);
        finding.is_inferred = true;
    }
}

/// Why a stretch that starts from this dump may be right and not look so.
fn doubt(finding: &LayerFinding, judgement: &Judgement, ours: &Tensor) -> Option<String> {
    let mut pairs = judgement.reading.got.values().iter().zip(ours.values());
    if pairs.any(|(got, ours)| !got.is_finite() && ours.is_finite()) {
        return Some(format!(
            "{} has NaN or infinity, which engines pass on in different ways.",
            finding.name
        ));
    }
    let is_unread = finding.layout().is_none();
    is_unread.then(|| format!("The layout of {} could not be found.", finding.name))
}
