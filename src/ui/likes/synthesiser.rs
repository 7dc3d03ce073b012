//! Synthesises the wanted maps' pictures on a thread of its own, and hands them over as they form.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::LayerKey;
use crate::base::progress::Progress;
use crate::base::worker::{Mailbox, Worker};
use crate::compute::engine::{Engine, RunMode};
use crate::compute::gpu::Gpu;
use crate::explain::likes::{Recipe, Synthesis, bare};
use crate::math::tensor::{Rgb8, Shape};
use crate::model::evaluation::ViewData;
use crate::model::scene::Scene;
use crate::ui::ViewContext;
use crate::ui::query::{mark_busy, waker};

const BETWEEN_GLIMPSES: Duration = Duration::from_millis(120);
/// Of the pictures of earlier layers, which are kept for a return to them.
const KEPT_BYTES: usize = 64 << 20;

/// With the seed, and the frame's shape, to which a picture is cut.
type Key = (LayerKey, u32, Shape);
type Pictures = BTreeMap<usize, Arc<Rgb8>>;

#[derive(Default)]
pub(super) struct Synthesiser {
    worker: Option<Worker<Order, Made>>,
    /// The last order's key and maps.
    ordered: Option<(Key, Vec<usize>)>,
    made: Option<Made>,
    wanted: Vec<usize>,
    /// By the user, until another layer is in sight.
    pub is_stopped: bool,
}

struct Order {
    key: Key,
    scene: Arc<Scene>,
    /// The most wanted first.
    maps: Vec<usize>,
}

#[derive(Clone)]
struct Made {
    key: Key,
    finished: Pictures,
    /// The batch in hand, with the share of its steps that it has had.
    forming: (Pictures, f32),
    problem: Option<String>,
}

/// What the thread owns.
struct Studio<Wake> {
    gpu: Arc<Gpu>,
    wake: Wake,
    synthesis: Option<(Key, Synthesis)>,
    kept: VecDeque<(Key, Pictures)>,
}

impl Synthesiser {
    pub(super) fn follow(
        &mut self,
        cx: &ViewContext,
        view_data: &ViewData,
        layer: &LayerKey,
        wanted: Vec<usize>,
    ) {
        if wanted.is_empty() && self.worker.is_none() {
            return;
        }
        let worker = self.worker.get_or_insert_with(|| {
            let (gpu, wake) = (cx.session.gpu().clone(), waker(&cx.ctx));
            let mut studio = Studio { gpu, wake, synthesis: None, kept: VecDeque::new() };
            Worker::spawn("synthesis", waker(&cx.ctx), move |order, mailbox| {
                Some(studio.serve(&order, mailbox))
            })
        });
        let key = (layer.clone(), cx.view.likes.seed, view_data.request.frame.shape());
        self.is_stopped &= self.ordered.as_ref().is_some_and(|(own, _)| *own == key);
        let order = (key.clone(), if self.is_stopped { Vec::new() } else { wanted.clone() });
        if self.ordered.as_ref() != Some(&order) {
            let (key, maps) = self.ordered.insert(order).clone();
            worker.send(Order { key, scene: view_data.request.scene.clone(), maps });
        }
        self.made = worker.take().or(self.made.take()).filter(|made| made.key == key);
        self.wanted = wanted;
        if worker.is_busy() {
            mark_busy(&cx.ctx);
        }
    }

    /// Finished or not.
    pub(super) fn picture(&self, map: usize) -> Option<Arc<Rgb8>> {
        let made = self.made.as_ref()?;
        made.finished.get(&map).or(made.forming.0.get(&map)).cloned()
    }

    pub(super) fn is_finished(&self, map: usize) -> bool {
        self.made.as_ref().is_some_and(|made| made.finished.contains_key(&map))
    }

    pub(super) fn problem(&self) -> Option<&str> {
        self.made.as_ref()?.problem.as_deref()
    }

    /// The share of the wanted pictures' steps that is done, unless all are.
    pub(super) fn share(&self) -> Option<f32> {
        let missing = self.wanted.iter().filter(|&&map| !self.is_finished(map));
        let forming = |map| self.made.as_ref().filter(|made| made.forming.0.contains_key(map));
        let left: f32 = missing.map(|map| 1.0 - forming(map).map_or(0.0, |it| it.forming.1)).sum();
        (left > 0.0 && self.problem().is_none()).then(|| 1.0 - left / self.wanted.len() as f32)
    }
}

impl<Wake: Fn()> Studio<Wake> {
    fn serve(&mut self, order: &Order, mailbox: &Mailbox<Order, Made>) -> Made {
        let kept = self.kept.iter().position(|(key, _)| *key == order.key);
        let finished = kept.and_then(|at| self.kept.remove(at)).map(|(_, pictures)| pictures);
        let (key, finished) = (order.key.clone(), finished.unwrap_or_default());
        let mut made = Made { key, finished, forming: Default::default(), problem: None };
        made.problem = self.make(order, &mut made, mailbox).err().map(|error| format!("{error:#}"));
        if !made.finished.is_empty() {
            self.kept.push_front((order.key.clone(), made.finished.clone()));
            let bytes = |(_, pictures): &(Key, Pictures)| -> usize {
                pictures.values().map(|picture| picture.bytes.len()).sum()
            };
            while self.kept.iter().skip(1).map(bytes).sum::<usize>() > KEPT_BYTES {
                self.kept.pop_back();
            }
        }
        made
    }

    /// Returns early once there is a newer order, but first finishes a batch that this still wants.
    fn make(
        &mut self,
        order: &Order,
        made: &mut Made,
        mailbox: &Mailbox<Order, Made>,
    ) -> Result<()> {
        let Order { key, scene, maps } = order;
        // It holds the device's memory.
        self.synthesis.take_if(|(own, _)| own != key || maps.is_empty());
        let missing = maps.iter().copied().filter(|map| !made.finished.contains_key(map));
        let missing: Vec<_> = missing.collect();
        if missing.is_empty() {
            return Ok(());
        }
        let (_, synthesis) = match &mut self.synthesis {
            Some(synthesis) => synthesis,
            none => {
                let engine = Engine::new(self.gpu.clone(), RunMode::Interactive);
                let recipe = Recipe { seed: key.1.into(), ..Recipe::default() };
                let scene = bare(scene);
                let synthesis = Synthesis::new(engine, &scene, key.2, key.0.layer, recipe)?;
                none.insert((key.clone(), synthesis))
            }
        };
        for batch in missing.chunks(synthesis.batch()) {
            let is_unwanted =
                |next: &Order| next.key != *key || !batch.iter().any(|map| next.maps.contains(map));
            let progress = Progress::watched(|_| !mailbox.should_stop(is_unwanted));
            let named = |pictures: Vec<Rgb8>| -> Pictures {
                batch.iter().copied().zip(pictures.into_iter().map(Arc::new)).collect()
            };
            let mut last = Instant::now();
            let is_due = || {
                let is_due = last.elapsed() > BETWEEN_GLIMPSES;
                last = if is_due { Instant::now() } else { last };
                is_due
            };
            let glimpse = |pictures| {
                let forming = (named(pictures), progress.status().done.unwrap_or(0.0));
                mailbox.give(Made { forming, ..made.clone() });
                (self.wake)();
            };
            match synthesis.run(batch, &progress, is_due, glimpse) {
                Err(_) if progress.is_cancelled() => break,
                pictures => made.finished.extend(named(pictures?)),
            }
            if mailbox.should_stop(|_| true) {
                break;
            }
        }
        Ok(())
    }
}
