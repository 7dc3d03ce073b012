//! Work that has been submitted, and the results that it will bring.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use super::download::Mapped;
use super::{Buffer, Download, Gpu, GpuError, Submitted};

/// A batch in the queue. Nothing that it computes is a result before [`Self::wait`] has said so.
pub struct InFlight {
    pub(super) reading: Reading,
    /// These are read after the downloads, in this order.
    pub(super) has_cut_short_flag: bool,
    pub(super) timestamps: Option<Timestamps>,
    /// Of passes that have run already.
    pub(super) times: Vec<Duration>,
}

/// What a batch brought back, each in the order that it was asked for.
pub struct Finished {
    pub downloads: Vec<Download>,
    pub times: Vec<Duration>,
}

/// Something that is known once its batch has finished. Many share one wait.
pub struct Later<T>(Box<dyn FnOnce(&Finished) -> T>);

/// Two for each timed pass.
pub(super) struct Timestamps {
    pub set: wgpu::QuerySet,
    pub used: u32,
}

/// A submission that ends by copying buffers for the CPU to read, and the tally after them.
pub(super) struct Reading {
    pub submitted: Submitted,
    pub copies: Vec<Mapped>,
    pub mapped: mpsc::Receiver<Result<(), wgpu::BufferAsyncError>>,
}

impl InFlight {
    /// Whether all of it is in this one submission: none has run before, and none must follow.
    pub fn is_one_submission(&self, gpu: &Gpu) -> bool {
        self.times.is_empty() && (self.timestamps.is_none() || !gpu.resolves_timestamps_late())
    }

    /// Waits for the work, and makes sure that it ran whole.
    pub fn wait(self, gpu: &Gpu) -> Result<Finished, GpuError> {
        let (mut downloads, mut times) = (self.reading.wait(gpu)?, self.times);
        if let Some(timestamps) = self.timestamps {
            let ticks = if gpu.resolves_timestamps_late() {
                let mut batch = gpu.batch();
                let resolved = timestamps.resolve(gpu, batch.encoder());
                batch.download(&resolved);
                batch.run()?.downloads.pop()
            } else {
                downloads.pop()
            };
            times.extend(durations(gpu, &ticks.expect("they were read")));
            gpu.pool.return_query_set(timestamps.set);
        }
        let flag = downloads.pop_if(|_| self.has_cut_short_flag);
        if flag.is_some_and(|flag| flag.iter().any(|&byte| byte != 0)) {
            return Err(GpuError::CutShort);
        }
        Ok(Finished { downloads, times })
    }
}

impl Reading {
    /// The tally is copied last, so a right one shows that the passes ran and the copies were made.
    fn wait(self, gpu: &Gpu) -> Result<Vec<Download>, GpuError> {
        gpu.wait(Some(&self.submitted))?;
        // Another thread's poll may be the one that runs the callbacks.
        self.mapped.iter().collect::<Result<(), _>>().map_err(GpuError::failed)?;
        let downloads = self.copies.into_iter().map(Download::new).collect::<Result<Vec<_>, _>>();
        let mut downloads = downloads.map_err(GpuError::failed)?;
        let tally = downloads.pop().expect("the tally was read");
        gpu.check_tally(&self.submitted, &tally).map(|()| downloads)
    }
}

impl Timestamps {
    pub(super) fn resolve(&self, gpu: &Gpu, encoder: &mut wgpu::CommandEncoder) -> Arc<Buffer> {
        let resolved = gpu.buffer(self.used as usize * size_of::<u64>());
        encoder.resolve_query_set(&self.set, 0..self.used, resolved.raw(), 0);
        resolved
    }
}

fn durations(gpu: &Gpu, ticks: &[u8]) -> Vec<Duration> {
    let period = f64::from(gpu.queue.get_timestamp_period());
    let pairs: Vec<[u64; 2]> = bytemuck::pod_collect_to_vec(ticks);
    let nanos = pairs.iter().map(|[start, end]| end.saturating_sub(*start) as f64 * period);
    nanos.map(|nanos| Duration::from_nanos(nanos as u64)).collect()
}

impl<T: 'static> Later<T> {
    pub fn new(make: impl FnOnce(&Finished) -> T + 'static) -> Self {
        Self(Box::new(make))
    }

    pub fn known(value: T) -> Self {
        Self::new(|_| value)
    }

    pub fn map<U: 'static>(self, then: impl FnOnce(T) -> U + 'static) -> Later<U> {
        Later::new(|finished| then(self.get(finished)))
    }

    /// `finished` must be of the batch that was asked.
    pub fn get(self, finished: &Finished) -> T {
        (self.0)(finished)
    }
}
