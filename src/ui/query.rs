//! Answers that take a read-back or real work, fetched off the window's thread.

use crate::base::worker::Worker;

type Question<Key, Value> = (Key, Box<dyn FnOnce() -> Value + Send>);

/// The answer to the latest question, or to an earlier one until that is in.
pub(super) struct Query<Key, Value> {
    worker: Option<Worker<Question<Key, Value>, (Key, Value)>>,
    asked: Option<Key>,
    answer: Option<(Key, Value)>,
}

impl<Key, Value> Default for Query<Key, Value> {
    fn default() -> Self {
        Self { worker: None, asked: None, answer: None }
    }
}

impl<Key: Clone + PartialEq + Send + 'static, Value: Send + 'static> Query<Key, Value> {
    /// Runs `work` if `key` is not the last one asked for. The answer comes with its own key.
    pub(super) fn get(
        &mut self,
        ctx: &egui::Context,
        key: Key,
        work: impl FnOnce() -> Value + Send + 'static,
    ) -> Option<&(Key, Value)> {
        let worker = self.worker.get_or_insert_with(|| {
            Worker::spawn("query", waker(ctx), |(key, work): Question<Key, Value>, _| {
                Some((key, work()))
            })
        });
        if self.asked.as_ref() != Some(&key) {
            worker.send((self.asked.insert(key).clone(), Box::new(work)));
        }
        self.answer = worker.take().or(self.answer.take());
        if worker.is_busy() {
            mark_busy(ctx);
        }
        self.answer.as_ref()
    }

    pub(super) fn answer(&self) -> Option<&(Key, Value)> {
        self.answer.as_ref()
    }

    pub(super) fn is_busy(&self) -> bool {
        self.worker.as_ref().is_some_and(Worker::is_busy)
    }

    /// For when the old answer would mislead, and not just lag.
    pub(super) fn forget(&mut self) {
        (self.asked, self.answer) = (None, None);
    }

    pub(super) fn has_asked(&self, key: &Key) -> bool {
        self.asked.as_ref() == Some(key)
    }
}

pub(super) fn waker(ctx: &egui::Context) -> impl Fn() + Clone + Send + Sync + use<> {
    let ctx = ctx.clone();
    move || ctx.request_repaint()
}

/// Notes that what is on screen in this frame is still waiting for another thread.
pub(super) fn mark_busy(ctx: &egui::Context) {
    let frame = ctx.cumulative_frame_nr();
    ctx.data_mut(|data| data.insert_temp(egui::Id::unique("busy"), frame));
}

/// Whether the last frame was.
pub fn was_busy(ctx: &egui::Context) -> bool {
    let frame = ctx.cumulative_frame_nr();
    ctx.data(|data| data.get_temp::<u64>(egui::Id::unique("busy")))
        .is_some_and(|marked| marked + 1 >= frame)
}
