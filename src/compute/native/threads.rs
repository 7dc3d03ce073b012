//! Runs a layer's pieces on all cores. Waking a thread takes as long as a small layer does, so
//! within a network none goes to sleep.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder, Yield};

/// How long a thread that has run out of work stays awake.
const PATIENCE: Duration = Duration::from_micros(200);

/// One thread fewer than there are cores, since the caller works too.
static HELPERS: LazyLock<ThreadPool> = LazyLock::new(|| {
    let pool = ThreadPoolBuilder::new().num_threads(rayon::current_num_threads() - 1);
    pool.thread_name(|i| format!("native {i}")).build().expect("threads can be started")
});

pub(super) fn in_parallel<T: Send>(items: Vec<T>, work: impl Fn(T) + Sync) {
    let helpers = rayon::current_num_threads().min(items.len()) - 1;
    if helpers == 0 {
        return items.into_iter().for_each(work);
    }
    let (items, busy) = (Mutex::new(items.into_iter()), AtomicUsize::new(helpers));
    HELPERS.in_place_scope(|scope| {
        for _ in 0..helpers {
            scope.spawn(|_| {
                // From opposite ends, two threads mostly read what they wrote in the last layer.
                std::iter::from_fn(|| items.lock().unwrap().next_back()).for_each(&work);
                rayon::spawn(|| spin_until(|| rayon::yield_now() == Some(Yield::Executed)));
                busy.fetch_sub(1, Ordering::Relaxed);
            });
        }
        std::iter::from_fn(|| items.lock().unwrap().next()).for_each(&work);
        spin_until(|| busy.load(Ordering::Relaxed) == 0);
    });
}

fn spin_until(is_over: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_over() && start.elapsed() < PATIENCE {
        std::hint::spin_loop();
    }
}
