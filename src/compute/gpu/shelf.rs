use std::sync::Mutex;
use std::time::{Duration, Instant};

/// Allocating or freeing a large buffer takes a frame's time, so they are kept through a drag.
const KEPT_FOR: Duration = Duration::from_secs(5);
/// A buffer may serve a request this many times smaller: a stride of 8 shrinks a map so much.
const MOST_SLACK: u64 = 64;

/// Idle memory of one kind: each piece with its bytes and the time that it came back, oldest first.
pub(super) struct Shelf<T>(Mutex<Vec<(T, u64, Instant)>>);

impl<T> Shelf<T> {
    pub(super) fn new() -> Self {
        Self(Mutex::default())
    }

    pub(super) fn put(&self, item: T, bytes: u64) {
        self.0.lock().unwrap().push((item, bytes, Instant::now()));
    }

    /// The smallest that suits and holds `bytes`, and of those the latest.
    pub(super) fn take(&self, bytes: u64, suits: impl Fn(&T) -> bool) -> Option<T> {
        let mut idle = self.0.lock().unwrap();
        let sizes = bytes..=bytes * MOST_SLACK;
        let latest_first = idle.iter().enumerate().rev();
        let fitting =
            latest_first.filter(|(_, (item, size, _))| sizes.contains(size) && suits(item));
        let (i, _) = fitting.min_by_key(|(_, (_, size, _))| size)?;
        Some(idle.remove(i).0)
    }

    /// Frees what has lain here for a while, and the oldest of what is past `most_bytes`.
    pub(super) fn trim(&self, most_bytes: u64) {
        let mut idle = self.0.lock().unwrap();
        let mut bytes: u64 = idle.iter().map(|(_, size, _)| size).sum();
        idle.retain(|(_, size, since)| {
            let stays = bytes <= most_bytes && since.elapsed() < KEPT_FOR;
            bytes -= if stays { 0 } else { *size };
            stays
        });
    }
}
