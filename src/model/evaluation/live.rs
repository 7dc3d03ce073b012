//! The evaluator on a thread of its own, and the compiler on another, so that the window's
//! thread waits for neither.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::{Evaluator, Pending, Request, ShowError, ViewData};
use crate::base::progress::Progress;
use crate::base::worker::{Mailbox, Worker};
use crate::compute::engine::{Engine, EngineError, RunMode, Snapshot};
use crate::compute::gpu::Gpu;
use crate::compute::graph::Graph;
use crate::compute::kernel::{Class, general_shaders};
use crate::compute::shader::Shader;
use crate::compute::tuning::Tuner;
use crate::math::tensor::Precision;

/// Work that an edit has overtaken is finished anyway for this long, or a slow GPU would show
/// nothing at all during a drag.
const PATIENCE: Duration = Duration::from_millis(400);

pub struct Answer {
    pub revision: u64,
    pub result: Result<Arc<ViewData>, ShowError>,
    reading: u64,
}

/// A graph that has run, and the specialised shaders that it did without.
pub struct Workload {
    graph: Arc<Graph>,
    awaited: Vec<Shader>,
}

impl Workload {
    pub fn of(snapshot: &Snapshot) -> Self {
        Self { graph: snapshot.graph.clone(), awaited: snapshot.awaited() }
    }
}

pub struct Live {
    evaluator: Worker<Request, Answer>,
    compiler: Worker<Vec<Shader>, ()>,
    tuner: Tuner,
    /// Of the last result.
    own: Option<Arc<Workload>>,
    /// What other engines run beside it.
    others: Vec<Arc<Workload>>,
    gpu: Arc<Gpu>,
    sent: Option<Request>,
    revision: u64,
    /// Specialised shaders that all of those did without, and whether they have been ordered.
    awaited: (Vec<Shader>, bool),
    warmed: Option<Precision>,
    running: Arc<Mutex<Running>>,
}

#[derive(Clone, Copy, Default)]
struct Running {
    progress: Option<(Instant, f32)>,
    cancelled: bool,
}

/// What the evaluator's thread owns.
struct Frames {
    evaluator: Evaluator,
    running: Arc<Mutex<Running>>,
}

impl Frames {
    /// While frames come faster than they are computed, each is queued before the one before it is
    /// waited for, so that the GPU is not idle while the CPU uploads and records.
    fn answer(
        &mut self,
        request: Request,
        mailbox: &Mailbox<Request, Answer>,
        wake: impl Fn(),
    ) -> Option<Answer> {
        let Request { reading, revision, .. } = request;
        let mut started = self.start(request, mailbox);
        loop {
            let overlaps = |next: &Request| started.as_ref().is_ok_and(|it| it.can_overlap(next));
            let next = mailbox.take_request_if(overlaps).map(|next| self.start(next, mailbox));
            let result = started.and_then(|pending| self.evaluator.finish(pending));
            let Some(next) = next else {
                let by_the_user = std::mem::take(&mut *self.running.lock().unwrap()).cancelled;
                let is_cancelled =
                    matches!(result, Err(ShowError::Engine(EngineError::Cancelled(_))));
                return (!is_cancelled || by_the_user).then_some(Answer {
                    revision,
                    result,
                    reading,
                });
            };
            mailbox.give(Answer { revision, result, reading });
            wake();
            started = next;
        }
    }

    fn start(
        &mut self,
        request: Request,
        mailbox: &Mailbox<Request, Answer>,
    ) -> Result<Pending, ShowError> {
        let (start, scene, reading) = (Instant::now(), request.scene.clone(), request.reading);
        *self.running.lock().unwrap() = Running { progress: Some((start, 0.0)), cancelled: false };
        let progress = Progress::watched(|status| {
            let overtaken = mailbox.should_stop(|next| {
                next.reading != reading || (start.elapsed() > PATIENCE && next.scene != scene)
            });
            let mut running = self.running.lock().unwrap();
            running.progress = Some((start, status.done.unwrap_or(0.0)));
            !overtaken && !running.cancelled
        });
        self.evaluator.start(request, &progress)
    }
}

impl Live {
    /// `wake` is called whenever [`Self::take_answer`] has something new.
    pub fn new(gpu: Arc<Gpu>, wake: impl Fn() + Clone + Send + 'static) -> Self {
        let running = Arc::<Mutex<Running>>::default();
        let mut frames = Frames {
            evaluator: Evaluator::new(Engine::new(gpu.clone(), RunMode::Interactive)),
            running: running.clone(),
        };
        let wake_early = wake.clone();
        let evaluator = Worker::spawn("evaluator", wake.clone(), move |request, mailbox| {
            frames.answer(request, mailbox, &wake_early)
        });
        let compiling = gpu.clone();
        let compiler = Worker::spawn("compiler", wake, move |shaders: Vec<Shader>, mailbox| {
            // A shader that fails to compile just leaves its layer's general one in use.
            for shader in &shaders {
                if mailbox.should_stop(|_| true) {
                    return None;
                }
                drop(compiling.compile(shader));
            }
            Some(())
        });
        Self {
            evaluator,
            compiler,
            tuner: Tuner::new(gpu.clone()),
            own: None,
            others: Vec::new(),
            gpu,
            sent: None,
            revision: 0,
            awaited: Default::default(),
            warmed: None,
            running,
        }
    }

    /// Asks for `request`, unless it was the last one asked for. Gives its revision.
    pub fn ask(&mut self, request: Request, is_playing: bool) -> u64 {
        let has_faster_shaders = self.compiler.take().is_some() && self.awaited.1;
        let same_scene = self.sent.as_ref().filter(|sent| {
            sent.reading == request.reading
                && sent.scene == request.scene
                && sent.focus == request.focus
        });
        let is_same = same_scene.is_some_and(|sent| sent.frame.is(&request.frame));
        let is_next_frame = same_scene.is_some() && is_playing;
        if !is_same && !is_next_frame {
            self.revision += 1;
        }
        if !is_same || has_faster_shaders {
            let request = Request { revision: self.revision, ..request };
            self.evaluator.send(self.sent.insert(request).clone());
        }
        self.revision
    }

    /// The newest answer, unless it is of files that have been read anew since. Specialised shaders
    /// are compiled, and layers tuned, only while the scene `is_at_rest`.
    pub fn take_answer(&mut self, is_at_rest: bool) -> Option<Answer> {
        let answer = self.evaluator.take();
        let Request { reading, is_moving, .. } = *self.sent.as_ref()?;
        let answer = answer.filter(|answer| answer.reading == reading);
        if let Some(Answer { result: Ok(view_data), .. }) = &answer {
            self.own = Some(Arc::new(Workload::of(&view_data.snapshot)));
            self.collect_awaited();
            let precision = view_data.snapshot.graph.precision;
            if self.warmed.replace(precision) != Some(precision) {
                self.compiler.send(general_shaders(precision, &self.gpu.target));
            }
        }
        // A software driver compiles on the thread that also draws, so there it must be worth a pause.
        let is_worth_it = self.gpu.target.class != Class::Software || is_moving;
        if is_at_rest
            && is_worth_it
            && !self.awaited.1
            && !self.awaited.0.is_empty()
            && !self.compiler.is_busy()
        {
            self.compiler.send(self.awaited.0.clone());
            self.awaited.1 = true;
        }
        let graphs: Vec<_> = self.workloads().map(|workload| workload.graph.clone()).collect();
        match is_at_rest && self.own.is_some() {
            true => self.tuner.follow(&graphs, is_moving),
            false => self.tuner.pause(),
        }
        answer
    }

    /// Compiles for these and tunes them too, after the scene's own graph.
    pub fn refine_too(&mut self, others: Vec<Arc<Workload>>) {
        self.others = others;
        self.collect_awaited();
    }

    fn workloads(&self) -> impl Iterator<Item = &Arc<Workload>> {
        self.own.iter().chain(&self.others)
    }

    fn collect_awaited(&mut self) {
        let awaited: Vec<_> = self.workloads().flat_map(|it| it.awaited.clone()).collect();
        if awaited != self.awaited.0 {
            self.awaited = (awaited, false);
        }
    }

    pub fn is_busy(&self) -> bool {
        self.evaluator.is_busy()
    }

    /// How long the present request has taken, and the share of it that is done.
    pub fn progress(&self) -> Option<(Duration, f32)> {
        self.running.lock().unwrap().progress.map(|(start, done)| (start.elapsed(), done))
    }

    pub fn cancel(&self) {
        self.running.lock().unwrap().cancelled = true;
    }

    /// Makes the next [`Self::ask`] ask again, and drops any answer until then.
    pub fn retry(&mut self) {
        self.sent = None;
    }
}
