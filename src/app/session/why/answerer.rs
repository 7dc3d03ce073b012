//! A thread with an explainer of its own, that answers the newest question of one kind.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::base::progress::Progress;
use crate::base::worker::{Mailbox, Waker, Worker};
use crate::compute::engine::{Engine, RunMode};
use crate::compute::gpu::Gpu;
use crate::explain::Explainer;
use crate::model::evaluation::{ViewData, Workload};

/// Two are equal only if they have the same answer, so it names its frame and its graph.
pub trait Inquiry: Clone + PartialEq + Send + 'static {
    type Answer: Send + Sync + 'static;
    /// What many more runs of the network add to the answer, once the picture is at rest.
    type Check: Send + 'static;

    /// `last` is the answer to an earlier question.
    fn answer(&self, resources: Resources, last: Option<&Self::Answer>) -> Result<Self::Answer>;

    fn check(&self, resources: Resources, answer: &Self::Answer) -> Result<Self::Check>;
}

/// What a question is answered with.
pub struct Resources<'a> {
    pub explainer: &'a mut Explainer,
    /// Has the forward pass.
    pub view_data: &'a ViewData,
    pub progress: &'a Progress<'a>,
}

pub struct Reply<Q: Inquiry> {
    pub question: Q,
    pub answer: Result<Arc<Q::Answer>, String>,
    pub check: Option<Result<Q::Check, String>>,
    /// For the answer alone.
    pub(super) took: Duration,
    pub(super) workload: Option<Arc<Workload>>,
}

/// How a question is to be treated.
#[derive(Clone, Copy)]
pub(super) struct Urgency {
    pub is_checked: bool,
    /// The answer in hand is still wanted, as that of the frame before is on video.
    pub can_wait: bool,
}

struct Request<Q: Inquiry> {
    question: Q,
    view_data: Arc<ViewData>,
    urgency: Urgency,
}

type Delivery<Q> = (Reply<Q>, Arc<ViewData>);
/// When the work in hand began, and the share of it that is done.
type Running = Arc<Mutex<Option<(Instant, f32)>>>;

pub(super) struct Answerer<Q: Inquiry> {
    /// `None` ends the work in hand, and frees the explainer's memory.
    worker: Worker<Option<Request<Q>>, Delivery<Q>>,
    /// With whether it was to be checked.
    asked: Option<(Q, bool)>,
    pub reply: Option<Reply<Q>>,
    running: Running,
}

/// What the thread owns.
struct Solver<Q: Inquiry> {
    explainer: Explainer,
    last: Option<(Q, Arc<Q::Answer>, Duration)>,
    workload: Option<Arc<Workload>>,
}

impl<Q: Inquiry> Answerer<Q> {
    pub(super) fn new(name: &str, gpu: &Arc<Gpu>, waker: &Waker) -> Self {
        let (running, mut solver) = (Running::default(), None);
        let (gpu, shared, early) = (gpu.clone(), running.clone(), waker.clone());
        let worker =
            Worker::spawn(name, waker.callback(), move |request: Option<Request<Q>>, mailbox| {
                solver.take_if(|_| request.is_none());
                let request = request?;
                let solver = solver.get_or_insert_with(|| Solver {
                    explainer: Explainer::new(Engine::new(gpu.clone(), RunMode::Interactive)),
                    last: None,
                    workload: None,
                });
                let delivery = solver.work(request, mailbox, &shared, &early);
                *shared.lock().unwrap() = None;
                delivery
            });
        Self { worker, asked: None, reply: None, running }
    }

    pub(super) fn asked(&self) -> Option<&Q> {
        self.asked.as_ref().map(|(question, _)| question)
    }

    pub(super) fn ask(&mut self, question: Q, view_data: &Arc<ViewData>, urgency: Urgency) {
        let is_asked = self.asked.as_ref().is_some_and(|(asked, is_checked)| {
            *asked == question && (*is_checked || !urgency.is_checked)
        });
        if !is_asked {
            self.asked = Some((question.clone(), urgency.is_checked));
            self.worker.send(Some(Request { question, view_data: view_data.clone(), urgency }));
        }
    }

    /// The last reply stays.
    pub(super) fn stop(&mut self) {
        if self.asked.take().is_some() {
            self.worker.send(None);
        }
    }

    pub(super) fn forget(&mut self) {
        self.stop();
        self.reply = None;
    }

    /// Takes in a new reply, and gives the results that it was made from.
    pub(super) fn receive(&mut self) -> Option<Arc<ViewData>> {
        let (reply, view_data) = self.worker.take()?;
        self.reply = Some(reply);
        Some(view_data)
    }

    pub(super) fn reply_to(&self, question: &Q) -> Option<&Reply<Q>> {
        self.reply.as_ref().filter(|reply| reply.question == *question)
    }

    pub(super) fn is_busy(&self) -> bool {
        self.worker.is_busy()
    }

    pub(super) fn progress(&self) -> Option<(Duration, f32)> {
        self.running.lock().unwrap().map(|(start, done)| (start.elapsed(), done))
    }
}

impl<Q: Inquiry> Solver<Q> {
    /// `None` if the request has been overtaken.
    fn work(
        &mut self,
        Request { question, view_data, urgency }: Request<Q>,
        mailbox: &Mailbox<Option<Request<Q>>, Delivery<Q>>,
        running: &Running,
        waker: &Waker,
    ) -> Option<Delivery<Q>> {
        let watch = |is_overtaken_by: fn(&Option<Request<Q>>) -> bool| {
            let start = Instant::now();
            *running.lock().unwrap() = Some((start, 0.0));
            Progress::watched(move |status| {
                *running.lock().unwrap() = Some((start, status.done.unwrap_or(0.0)));
                !mailbox.should_stop(is_overtaken_by)
            })
        };
        let text = |error: anyhow::Error| format!("{error:#}");
        let Self { explainer, last, workload } = self;

        let (answer, took) = match last.as_ref().filter(|(last, ..)| *last == question) {
            Some((_, answer, took)) => (Ok(answer.clone()), *took),
            None => {
                let progress =
                    watch(|next| next.as_ref().is_none_or(|request| !request.urgency.can_wait));
                let start = Instant::now();
                let resources = Resources { explainer, view_data: &view_data, progress: &progress };
                let answer =
                    question.answer(resources, last.as_ref().map(|(_, answer, _)| &**answer));
                if answer.is_err() && progress.is_cancelled() {
                    return None;
                }
                log::debug!("answered why in {:.1?}", start.elapsed());
                *workload = explainer.engine.last().map(|last| Arc::new(Workload::of(last)));
                (answer.map(Arc::new).map_err(text), start.elapsed())
            }
        };
        *last = answer.clone().ok().map(|answer| (question.clone(), answer, took));
        let deliver = |check| {
            let (question, answer, workload) = (question.clone(), answer.clone(), workload.clone());
            (Reply { question, answer, check, took, workload }, view_data.clone())
        };
        let Some(answer) = answer.as_ref().ok().filter(|_| urgency.is_checked) else {
            return Some(deliver(None));
        };
        mailbox.give(deliver(None));
        waker.wake();
        let progress = watch(|_| true);
        let resources = Resources { explainer, view_data: &view_data, progress: &progress };
        let check = question.check(resources, answer);
        (check.is_ok() || !progress.is_cancelled()).then(|| deliver(Some(check.map_err(text))))
    }
}
