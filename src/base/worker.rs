//! A thread that works on the newest request and drops those that it had no time for.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Condvar, LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

/// Tells the thread that owns some work that there is news of it.
#[derive(Clone)]
pub struct Waker(Arc<dyn Fn() + Send + Sync>);

impl Waker {
    pub fn new(wake: impl Fn() + Send + Sync + 'static) -> Self {
        Self(Arc::new(wake))
    }

    pub fn wake(&self) {
        (self.0)();
    }

    /// As a function, for whatever takes one.
    pub fn callback(&self) -> impl Fn() + Clone + Send + Sync + use<> {
        let waker = self.clone();
        move || waker.wake()
    }
}

/// Runs brief parallel work that a frame waits for. In the common pool it could wait behind a whole
/// layer or a diagnosis.
pub fn urgently(work: impl FnOnce() + Send) {
    static POOL: LazyLock<rayon::ThreadPool> = LazyLock::new(|| {
        let threads = rayon::current_num_threads().min(8);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
        pool.thread_name(|_| "urgent".into()).build().expect("the system can start threads")
    });
    POOL.install(work);
}

pub struct Worker<Request, Answer> {
    mailbox: Arc<Mailbox<Request, Answer>>,
    thread: Option<JoinHandle<()>>,
}

pub struct Mailbox<Request, Answer> {
    state: Mutex<State<Request, Answer>>,
    changed: Condvar,
}

struct State<Request, Answer> {
    request: Option<Request>,
    answer: Option<Answer>,
    panic: Option<Box<dyn Any + Send>>,
    working: bool,
    closed: bool,
}

impl<Request: Send + 'static, Answer: Send + 'static> Worker<Request, Answer> {
    /// `wake` is called after each request, once its answer, if any, can be taken.
    pub fn spawn(
        name: &str,
        wake: impl Fn() + Send + 'static,
        mut work: impl FnMut(Request, &Mailbox<Request, Answer>) -> Option<Answer> + Send + 'static,
    ) -> Self {
        let state =
            State { request: None, answer: None, panic: None, working: false, closed: false };
        let mailbox = Arc::new(Mailbox { state: Mutex::new(state), changed: Condvar::new() });
        let shared = mailbox.clone();
        let thread = std::thread::Builder::new().name(name.into()).spawn(move || {
            while let Some(request) = shared.next_request() {
                let answer = panic::catch_unwind(AssertUnwindSafe(|| work(request, &shared)));
                let mut state = shared.lock();
                match answer {
                    Ok(answer) => state.answer = answer.or(state.answer.take()),
                    Err(cause) => state.panic = Some(cause),
                }
                state.working = false;
                drop(state);
                wake();
            }
        });
        Self { mailbox, thread: Some(thread.expect("the system can start a thread")) }
    }

    pub fn send(&self, request: Request) {
        self.mailbox.lock().request = Some(request);
        self.mailbox.changed.notify_one();
    }

    /// The newest answer not yet taken.
    ///
    /// # Panics
    /// If the work did. Its owner would otherwise wait for ever.
    pub fn take(&self) -> Option<Answer> {
        let mut state = self.mailbox.lock();
        if let Some(cause) = state.panic.take() {
            panic::resume_unwind(cause);
        }
        state.answer.take()
    }

    /// Whether a request is waiting or being worked on, or its answer has not been taken.
    pub fn is_busy(&self) -> bool {
        let state = self.mailbox.lock();
        state.working || state.request.is_some() || state.answer.is_some() || state.panic.is_some()
    }
}

impl<Request, Answer> Mailbox<Request, Answer> {
    /// Whether to abandon the present work: the worker is closing, or a newer request makes
    /// it `pointless`.
    pub fn should_stop(&self, pointless: impl FnOnce(&Request) -> bool) -> bool {
        let state = self.lock();
        state.closed || state.request.as_ref().is_some_and(pointless)
    }

    /// Takes over the waiting request, if it is `wanted`, to work on beside the present one.
    pub fn take_request_if(&self, wanted: impl FnOnce(&Request) -> bool) -> Option<Request> {
        let mut state = self.lock();
        if state.closed { None } else { state.request.take_if(|request| wanted(request)) }
    }

    /// Leaves an answer while the work goes on. Its owner is not woken.
    pub fn give(&self, answer: Answer) {
        self.lock().answer = Some(answer);
    }

    fn next_request(&self) -> Option<Request> {
        let waiting = self.changed.wait_while(self.lock(), |s| s.request.is_none() && !s.closed);
        let mut state = waiting.unwrap_or_else(PoisonError::into_inner);
        state.working = true;
        state.request.take().filter(|_| !state.closed)
    }

    fn lock(&self) -> MutexGuard<'_, State<Request, Answer>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Waits for the thread: GPU drivers crash if the process ends while a thread is inside them.
impl<Request, Answer> Drop for Worker<Request, Answer> {
    fn drop(&mut self) {
        self.mailbox.lock().closed = true;
        self.mailbox.changed.notify_one();
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

#[test]
#[should_panic(expected = "in the work")]
fn a_panic_reaches_whoever_takes_the_answer() {
    let (wake, woken) = std::sync::mpsc::channel();
    let worker =
        Worker::<(), ()>::spawn("test", move || _ = wake.send(()), |(), _| panic!("in the work"));
    worker.send(());
    woken.recv().unwrap();
    worker.take();
}
