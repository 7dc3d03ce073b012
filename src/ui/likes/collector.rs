//! Collects each map's best patches on a thread of its own: from a scan, or from the frames shown.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::LayerKey;
use crate::base::cache;
use crate::base::progress::{Progress, Status};
use crate::base::worker::{Mailbox, Worker};
use crate::compute::gpu::Gpu;
use crate::explain::likes::{Best, Footprint, Scan, Sighting, USUAL_HITS};
use crate::math::tensor::Frame;
use crate::model::evaluation::ViewData;
use crate::model::scene::{Among, Scene, Stroke};
use crate::source::Source;
use crate::ui::ViewContext;
use crate::ui::query::{mark_busy, waker};

const BETWEEN_GLIMPSES: Duration = Duration::from_millis(200);
/// A camera's frames within this many seconds count as one picture, or one pose would fill all nine.
const MOMENT: u64 = 2;

/// With the paint on those pictures, and the number of times that the user has asked to begin again.
type Key = (LayerKey, Among, Vec<Stroke>, usize);

#[derive(Default)]
pub(super) struct Collector {
    worker: Option<Worker<Order, Found>>,
    /// What is being collected, and since when.
    current: Option<(Key, Instant)>,
    /// The last that was sent, with its image.
    frame: Option<(Frame, usize)>,
    beginnings: usize,
    pub found: Option<Found>,
}

enum Order {
    Scan(Key),
    /// With the picture's name.
    Add(Key, Arc<ViewData>, String),
    Stop,
}

#[derive(Clone)]
pub(super) struct Found {
    key: Key,
    pub best: Option<Arc<Best>>,
    pub state: State,
}

#[derive(Clone, PartialEq)]
pub(super) enum State {
    Scanning(Status),
    Stopped,
    Done,
    Failed(String),
}

impl Collector {
    /// A scan begins only once its patches are `in_sight`.
    pub(super) fn follow(
        &mut self,
        cx: &ViewContext,
        view_data: &Arc<ViewData>,
        layer: &LayerKey,
        in_sight: bool,
    ) {
        let Scene { source, hidden, .. } = &*view_data.request.scene;
        let key = cx.view.likes.among.clone().map(|among| {
            let is_other = matches!(&among, Among::File(it) if *source != Source::File(it.clone()));
            let paint = if is_other { Vec::new() } else { hidden.clone() };
            (layer.clone(), among, paint, self.beginnings)
        });
        if self.current.take_if(|(own, _)| Some(&*own) != key.as_ref()).is_some() {
            self.stop();
            (self.found, self.frame) = (None, None);
        }
        let Some(key) = key else { return };
        let worker = self.worker.get_or_insert_with(|| spawn(cx.session.gpu().clone(), &cx.ctx));
        if key.1 == Among::Shown {
            let (_, since) = self.current.get_or_insert_with(|| (key.clone(), Instant::now()));
            let (frame, image) = (&view_data.snapshot.frame, view_data.maps.image);
            let is_new = self.frame.as_ref().is_none_or(|old| !old.0.is(frame) || old.1 != image);
            // The frame that is drawn may be of the source or the model before.
            let is_own = !cx.session.input().is_stand_in() && !cx.session.input().is_opening();
            if is_new && is_own && !cx.session.is_stale() {
                self.frame = Some((frame.clone(), image));
                worker.send(Order::Add(
                    key.clone(),
                    view_data.clone(),
                    name(cx, view_data, *since),
                ));
            }
        } else if in_sight && self.current.is_none() {
            self.current = Some((key.clone(), Instant::now()));
            let state = State::Scanning(Status::default());
            self.found = Some(Found { key: key.clone(), best: None, state });
            worker.send(Order::Scan(key.clone()));
        }
        self.found = worker.take().filter(|found| found.key == key).or(self.found.take());
        if worker.is_busy() {
            mark_busy(&cx.ctx);
        } else if let Some(Found { state: state @ State::Scanning(_), .. }) = &mut self.found {
            // It was stopped before it had begun.
            *state = State::Stopped;
        }
    }

    pub(super) fn best(&self) -> Option<&Arc<Best>> {
        self.found.as_ref()?.best.as_ref()
    }

    /// What a scan has found so far stays.
    pub(super) fn stop(&self) {
        self.worker.iter().for_each(|worker| worker.send(Order::Stop));
    }

    pub(super) fn begin_again(&mut self) {
        self.beginnings += 1;
    }
}

fn name(cx: &ViewContext, view_data: &ViewData, since: Instant) -> String {
    let (source, position) = (&view_data.request.scene.source, view_data.request.position);
    let (title, timeline) = (source.title(), cx.session.input().status.timeline.as_ref());
    match (source, timeline.map(|timeline| &timeline.names)) {
        (Source::Camera(_), _) => {
            format!("{title} at {} s", since.elapsed().as_secs() / MOMENT * MOMENT)
        }
        (_, Some(Some(names))) => names.get(position).cloned().unwrap_or(title),
        (_, Some(None)) => format!("{title}:{position}"),
        _ if view_data.maps.shape().n > 1 => format!("{title}[{}]", view_data.maps.image),
        _ => title,
    }
}

fn spawn(gpu: Arc<Gpu>, ctx: &egui::Context) -> Worker<Order, Found> {
    // What the frames shown have given. It is in memory only.
    let (wake, mut shown) = (waker(ctx), None::<(Key, Best)>);
    Worker::spawn("patches", waker(ctx), move |order, mailbox| match order {
        Order::Stop => {
            shown = None;
            None
        }
        Order::Scan(key) => Some(scan(key, &gpu, mailbox, &wake)),
        Order::Add(key, view_data, name) => {
            shown.take_if(|(own, _)| *own != key);
            let maps = view_data.snapshot.value(view_data.selected).shape().c;
            let (_, best) = shown.get_or_insert_with(|| (key.clone(), Best::new(maps, USUAL_HITS)));
            let state = add(best, &view_data, &name, &gpu).map_or_else(failed, |()| State::Done);
            Some(Found { key, best: Some(Arc::new(best.clone())), state })
        }
    })
}

fn add(best: &mut Best, view_data: &ViewData, name: &str, gpu: &Gpu) -> Result<()> {
    let ViewData { snapshot, selected, request, .. } = view_data;
    let maps = gpu.scoped(|| snapshot.read(gpu, *selected))?;
    let is_usual = (maps.shape().n, maps.shape().c) == (snapshot.frame.shape().n, best.hits.len());
    anyhow::ensure!(is_usual, "{name} does not give this layer its usual maps");
    best.add(&Sighting {
        name,
        position: request.position,
        frame: &snapshot.frame,
        maps: &maps,
        image: view_data.maps.image,
        footprint: &Footprint::new(&snapshot.graph, *selected),
    });
    Ok(())
}

fn scan(
    key: Key,
    gpu: &Arc<Gpu>,
    mailbox: &Mailbox<Order, Found>,
    wake: impl Fn() + Sync,
) -> Found {
    let (LayerKey { scene, layer, .. }, Among::File(path), paint, _) = &key else {
        unreachable!("only files are scanned")
    };
    let source = Source::File(path.clone());
    let scene = &Scene { source, hidden: paint.clone(), ..Scene::clone(scene) };
    let (gpu, cache) = (gpu.clone(), cache::folder());
    let progress = Progress::watched(|_| !mailbox.should_stop(|_| true));
    let (mut so_far, mut last) = (None, None::<Instant>);
    let scan = Scan { scene, layer: *layer, most_hits: USUAL_HITS, gpu, cache };
    let result = scan.run(&progress, |best| {
        if last.is_none_or(|last| last.elapsed() > BETWEEN_GLIMPSES) {
            (so_far, last) = (Some(Arc::new(best.clone())), Some(Instant::now()));
            let state = State::Scanning(progress.status());
            mailbox.give(Found { key: key.clone(), best: so_far.clone(), state });
            wake();
        }
    });
    match result {
        Ok(best) => Found { key, best: Some(Arc::new(best)), state: State::Done },
        Err(_) if progress.is_cancelled() => Found { key, best: so_far, state: State::Stopped },
        Err(error) => Found { key, best: None, state: failed(error) },
    }
}

fn failed(error: anyhow::Error) -> State {
    State::Failed(format!("{error:#}"))
}
