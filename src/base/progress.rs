//! How far a piece of work is, and whether it is still wanted.

use std::fmt::Display;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

/// Long work takes one of these, reports to it often, and stops at the first [`Cancelled`].
/// Another thread can read or cancel it through an `Arc`. Nobody watches the default one.
#[derive(Default)]
pub struct Progress<'a> {
    status: Mutex<Status>,
    is_cancelled: AtomicBool,
    watcher: Option<Watcher<'a>>,
}

type Watcher<'a> = Box<dyn Fn(&Status) -> bool + Send + Sync + 'a>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Status {
    /// What is being done, for the user to read. Work of one stage leaves it empty.
    pub stage: String,
    /// The share of the stage that is done, if that is known.
    pub done: Option<f32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cancelled")]
pub struct Cancelled;

impl<'a> Progress<'a> {
    /// `watcher` is called at each report and check, and cancels the work by returning false.
    pub fn watched(watcher: impl Fn(&Status) -> bool + Send + Sync + 'a) -> Self {
        Self { watcher: Some(Box::new(watcher)), ..Self::default() }
    }

    pub fn report(&self, done: f32) -> Result<(), Cancelled> {
        self.status.lock().unwrap().done = Some(done);
        self.check()
    }

    pub fn report_stage(&self, stage: impl Display, done: f32) -> Result<(), Cancelled> {
        *self.status.lock().unwrap() = Status { stage: stage.to_string(), done: Some(done) };
        self.check()
    }

    /// Asks whether to go on, with nothing new to report.
    pub fn check(&self) -> Result<(), Cancelled> {
        if let Some(watcher) = &self.watcher
            && !self.is_cancelled()
            && !watcher(&self.status())
        {
            self.cancel();
        }
        if self.is_cancelled() { Err(Cancelled) } else { Ok(()) }
    }

    pub fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
    }

    /// Cheap enough for an inner loop: the watcher is not asked.
    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::Relaxed)
    }

    pub fn status(&self) -> Status {
        self.status.lock().unwrap().clone()
    }
}

#[test]
fn work_that_its_watcher_has_cancelled_stays_cancelled() {
    let progress = Progress::watched(|status| status.done < Some(0.5));
    assert_eq!(progress.report_stage("Reading", 0.25), Ok(()));
    assert_eq!(progress.report(0.75), Err(Cancelled));
    assert_eq!(progress.report(0.0), Err(Cancelled));
    assert_eq!(progress.status().stage, "Reading");
}
