//! Keeps a heat map and a ranking of the maps following what is on screen. An answer is handed out
//! only for the very frame and layers that it was worked out from.

mod answerer;
mod evidence;
mod heat;

use std::sync::Arc;
use std::time::Duration;

use answerer::{Answerer, Urgency};
pub use answerer::{Inquiry, Reply};
pub use evidence::EvidenceQuestion;
pub use heat::Heat;

use super::Session;
use crate::app::headless::ExplainRun;
use crate::base::worker::Waker;
use crate::compute::gpu::Gpu;
use crate::explain::{Question, Target, by_evidence};
use crate::model::evaluation::ViewData;
use crate::model::scene::{MapOrder, Workspace};

/// An edit's results wait for their heat map if that takes no longer, so that it does not blink.
const BRIEF: Duration = Duration::from_millis(300);
/// The share of a moving picture's order that each frame decides, so that tiles hold their places.
const STEADY: f32 = 0.1;

pub(super) struct Reasons {
    heat: Answerer<ExplainRun>,
    evidence: Answerer<EvidenceQuestion>,
    /// The newest results, while they wait for their heat map to be shown with.
    held: Option<Arc<ViewData>>,
    /// Those that the last heat map was made from, until they have been offered to the screen.
    explained: Option<Arc<ViewData>>,
    /// What the user has stopped.
    stopped: Option<(Target, Question)>,
    /// The class and layer that the grid is ordered for, and each map's contribution.
    order: Option<([usize; 2], Vec<f32>)>,
    /// The next order also selects its first map, and so turns to the first page.
    turns_to_first: bool,
}

/// A question about what is on screen, and how it stands.
pub struct Standing<'a, Q: Inquiry> {
    pub question: Q,
    pub reply: Option<&'a Reply<Q>>,
    /// How long the work in hand has taken, and the share of it that is done.
    pub progress: Option<(Duration, f32)>,
    pub is_stopped: bool,
}

impl Reasons {
    pub(super) fn new(gpu: &Arc<Gpu>, waker: &Waker) -> Self {
        Self {
            heat: Answerer::new("heat map", gpu, waker),
            evidence: Answerer::new("evidence", gpu, waker),
            held: None,
            explained: None,
            stopped: None,
            order: None,
            turns_to_first: false,
        }
    }

    pub(super) fn is_busy(&self) -> bool {
        self.heat.is_busy() || self.evidence.is_busy() || self.held.is_some()
    }

    pub(super) fn forget(&mut self) {
        self.heat.forget();
        self.evidence.forget();
        (self.held, self.explained, self.stopped, self.order) = (None, None, None, None);
    }
}

impl Session {
    /// The heat map of the pinned pixel or the class, if either is asked about.
    pub fn heat(&self) -> Option<Standing<'_, ExplainRun>> {
        let question = self.heat_question(&*self.view_data_of_the_model()?)?;
        Some(self.standing(&self.reasons.heat, question))
    }

    /// What the maps in sight contribute to the class, if one is asked about.
    pub fn evidence(&self) -> Option<Standing<'_, EvidenceQuestion>> {
        Some(self.standing(&self.reasons.evidence, self.evidence_question()?))
    }

    fn standing<'a, Q: Inquiry>(&self, answerer: &'a Answerer<Q>, question: Q) -> Standing<'a, Q> {
        let reply = answerer.reply_to(&question).filter(|_| !self.is_stale());
        let is_stopped = self.reasons.stopped.is_some();
        Standing { question, reply, progress: answerer.progress(), is_stopped }
    }

    fn heat_question(&self, view_data: &ViewData) -> Option<ExplainRun> {
        let is_in_sight = self.view.workspace == Workspace::Explore;
        ExplainRun::asked_of(view_data, &self.view.why).filter(|_| is_in_sight)
    }

    fn evidence_question(&self) -> Option<EvidenceQuestion> {
        let is_in_sight = self.view.workspace == Workspace::Explore;
        let view_data = self.view_data_of_the_model().filter(|_| is_in_sight)?;
        EvidenceQuestion::asked_of(&view_data, &self.view.why)
    }

    /// The first class also turns to the layer that holds its evidence, and orders the maps by that.
    pub(super) fn ask_about_class(&mut self, class: Option<usize>) {
        let is_first = std::mem::replace(&mut self.view.why.class, class).is_none();
        let Some(class) = class else {
            if self.view.order == MapOrder::Evidence {
                self.view.order = MapOrder::Number;
            }
            return;
        };
        (self.view.workspace, self.view.pin) = (Workspace::Explore, None);
        self.reasons.stopped = None;
        self.reasons.turns_to_first |= is_first;
        if let Some(graph) = self.shapes().graph.filter(|_| is_first)
            && let Ok(layer) = Target::Class(class).usual_layer(&graph.network)
        {
            self.select_layer(graph.id(layer));
            self.view.order = MapOrder::Evidence;
        }
    }

    /// Until another question is asked, or this one is taken up again.
    pub(super) fn stop_explaining(&mut self, is_stopped: bool) {
        let asked = self.heat().filter(|_| is_stopped).map(|heat| heat.question);
        self.reasons.stopped = asked.map(|asked| (asked.target, asked.question));
    }

    /// Gives whether there was anything new.
    pub(super) fn receive_reasons(&mut self) -> bool {
        let Reasons { heat, evidence, explained, .. } = &mut self.reasons;
        let (of_heat, of_evidence) = (heat.receive(), evidence.receive());
        let is_new = of_heat.is_some() || of_evidence.is_some();
        *explained = of_heat.or(explained.take());
        if is_new {
            let own = heat.reply.iter().flat_map(|reply| &reply.workload);
            let other = evidence.reply.iter().flat_map(|reply| &reply.workload);
            self.live.refine_too(own.chain(other).cloned().collect());
        }
        if of_evidence.is_some() {
            self.take_in_order();
        }
        is_new
    }

    /// Whether new results are to wait for their heat map. A moving picture's always do, or no heat
    /// map would ever be that of the frame on screen.
    pub(super) fn hold_for_heat(&mut self, new: Option<&Arc<ViewData>>) -> bool {
        let waits = |new: &&Arc<ViewData>| {
            let shown = self.view_data.as_ref().filter(|_| self.problem.is_none())?;
            let (old, next) = (self.heat_question(shown)?, self.heat_question(new)?);
            let last =
                self.reasons.heat.reply.as_ref().filter(|it| it.question.asks_the_same(&old));
            let is_next_frame = new.request.revision == shown.request.revision;
            let is_brief = last.is_some_and(|last| last.took < BRIEF);
            Some(old != next && old.asks_the_same(&next) && (is_next_frame || is_brief))
        };
        let is_on = self.reasons.stopped.is_none();
        let held = new.filter(|new| is_on && waits(new) == Some(true)).cloned();
        self.reasons.held = held;
        self.reasons.held.is_some()
    }

    /// Results that were held, and need wait no longer.
    pub(super) fn release_explained(&mut self) -> Option<Arc<ViewData>> {
        let explained = self.reasons.explained.take();
        let question = self.heat_question(self.reasons.held.as_ref()?);
        let is_ready = question.is_none_or(|it| self.reasons.heat.reply_to(&it).is_some());
        if is_ready || self.reasons.stopped.is_some() {
            return self.reasons.held.take();
        }
        let shown = self.view_data.as_ref()?;
        explained
            .filter(|it| it.serial > shown.serial && it.request.reading == shown.request.reading)
    }

    /// Sends off the questions that the view asks of the newest results.
    pub(super) fn ask_why(&mut self, is_at_rest: bool) {
        let is_playing = self.input.status.playing;
        let (shown, is_checked) = (self.view_data_of_the_model(), is_at_rest && !is_playing);
        let newest = self.reasons.held.clone().or(shown.clone());
        let heat = newest.and_then(|newest| Some((self.heat_question(&newest)?, newest)));
        let evidence = self.evidence_question().zip(shown);

        let reasons = &mut self.reasons;
        let asked = heat.as_ref().map(|(asked, _)| (asked.target, asked.question));
        reasons.stopped.take_if(|stopped| Some(*stopped) != asked);
        match heat {
            None => reasons.heat.forget(),
            Some(_) if reasons.stopped.is_some() => reasons.heat.stop(),
            Some((question, view_data)) => {
                let follows = reasons.heat.asked().is_some_and(|it| it.asks_the_same(&question));
                let urgency = Urgency {
                    is_checked: is_checked && matches!(question.target, Target::Class(_)),
                    can_wait: follows && reasons.held.is_some(),
                };
                reasons.heat.ask(question, &view_data, urgency);
            }
        }

        let ordered = evidence.as_ref().map(|(asked, _)| [asked.class, asked.layer]);
        if reasons.order.take_if(|(of, _)| Some(*of) != ordered).is_some() {
            reasons.turns_to_first = true;
        }
        if reasons.order.is_none() {
            self.view.why.order.clear();
        }
        let is_idle = is_playing && self.view.order != MapOrder::Evidence;
        match evidence {
            None => reasons.evidence.forget(),
            // Another layer's maps are on their way.
            Some((_, view_data)) if view_data.request.focus.layer != self.view.layer => {}
            Some(_) if is_idle || reasons.stopped.is_some() => reasons.evidence.stop(),
            Some((question, view_data)) => {
                let follows =
                    reasons.evidence.asked().is_some_and(|it| it.asks_the_same(&question));
                let urgency = Urgency { is_checked, can_wait: follows && is_playing };
                reasons.evidence.ask(question, &view_data, urgency);
            }
        }
    }

    fn take_in_order(&mut self) {
        let (Some(asked), Some(reply)) = (self.evidence_question(), &self.reasons.evidence.reply)
        else {
            return;
        };
        let Some(evidence) =
            reply.answer.as_ref().ok().filter(|_| reply.question.asks_the_same(&asked))
        else {
            return;
        };
        let mut contributions = evidence.contributions.clone();
        if let Some((_, earlier)) = self.reasons.order.as_ref().filter(|_| self.input.is_moving()) {
            for (new, old) in
                contributions.iter_mut().zip(earlier).filter(|(_, old)| old.is_finite())
            {
                *new = STEADY * *new + (1.0 - STEADY) * old;
            }
        }
        self.view.why.order = by_evidence(&contributions);
        self.reasons.order = Some(([asked.class, asked.layer], contributions));
        let is_free = self.view.pin.is_none() && self.view.order == MapOrder::Evidence;
        if std::mem::take(&mut self.reasons.turns_to_first) && is_free {
            self.view.map = self.view.why.order[0];
            self.freshness.outdate();
        }
    }
}
