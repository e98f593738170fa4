//! Threads, where the platform has them.

#[cfg(not(target_arch = "wasm32"))]
use std::sync::{
    Mutex,
    atomic::{AtomicBool, AtomicUsize, Ordering},
};

use derby_training::EngineError;

pub(crate) struct Threads {
    #[cfg(not(target_arch = "wasm32"))]
    pool: Option<rayon::ThreadPool>,
}

#[cfg(not(target_arch = "wasm32"))]
impl Threads {
    pub(crate) const MOST_THREADS: usize = 1024;

    pub(crate) fn single() -> Self {
        Self { pool: None }
    }

    pub(crate) fn new(threads: usize) -> Result<Self, EngineError> {
        let pool = (threads > 1).then(|| rayon::ThreadPoolBuilder::new().num_threads(threads).build()).transpose();
        Ok(Self { pool: pool.map_err(|error| EngineError::new(format!("Cannot start {threads} threads: {error}.")))? })
    }

    /// Runs `work` on one of the pool's threads, and keeps the others awake for `each` meanwhile.
    /// Waking a thread takes as long as a small step, and the system may wake it on the waker's own core.
    pub(crate) fn enter<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        let Some(pool) = &self.pool else { return work() };
        let (work, arrived, is_over) = (Mutex::new(Some(work)), AtomicUsize::new(0), AtomicBool::new(false));
        let results = pool.broadcast(|thread| {
            arrived.fetch_add(1, Ordering::AcqRel);
            if thread.index() > 0 {
                help_until(|| is_over.load(Ordering::Acquire));
                return None;
            }
            // A thread that came here from inside a stolen job would never finish that job, so there is none until all are here.
            help_until(|| arrived.load(Ordering::Acquire) == thread.num_threads());
            let _over = SetOnDrop(&is_over);
            work.lock().ok()?.take().map(|work| work())
        });
        results.into_iter().flatten().next().expect("the first thread has done the work")
    }

    /// Only inside `enter`.
    fn both(&self, first: impl FnOnce() + Send, second: impl FnOnce() + Send) {
        let Some(pool) = &self.pool else { return (first(), second()).0 };
        let is_done = AtomicBool::new(false);
        pool.join(
            || {
                first();
                help_until(|| is_done.load(Ordering::Acquire));
            },
            || {
                let _done = SetOnDrop(&is_done);
                second();
            },
        );
    }
}

/// Takes up the pool's jobs, or spins. Now and then it lets another process have the core.
#[cfg(not(target_arch = "wasm32"))]
fn help_until(is_done: impl Fn() -> bool) {
    const SPINS_BETWEEN_YIELDS: usize = 64;
    for spins in (1..).take_while(|_| !is_done()) {
        if rayon::yield_now() != Some(rayon::Yield::Executed) && spins % SPINS_BETWEEN_YIELDS == 0 {
            std::thread::yield_now();
        }
        std::hint::spin_loop();
    }
}

/// So that a panic ends the wait too.
#[cfg(not(target_arch = "wasm32"))]
struct SetOnDrop<'a>(&'a AtomicBool);

#[cfg(not(target_arch = "wasm32"))]
impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Release);
    }
}

#[cfg(target_arch = "wasm32")]
impl Threads {
    pub(crate) const MOST_THREADS: usize = 1;

    pub(crate) fn single() -> Self {
        Self {}
    }

    pub(crate) fn new(_threads: usize) -> Result<Self, EngineError> {
        Ok(Self {})
    }

    pub(crate) fn enter<R>(&self, work: impl FnOnce() -> R) -> R {
        work()
    }

    fn both(&self, first: impl FnOnce(), second: impl FnOnce()) {
        first();
        second();
    }
}

impl Threads {
    /// Calls `work` on every item, with the item's own run of `values`. The runs lie end to end, `length` long each.
    pub(crate) fn each<T: Send>(
        &self,
        items: &mut [T],
        values: &mut [f32],
        length: &(impl Fn(&T) -> usize + Sync),
        work: &(impl Fn(&mut T, &mut [f32]) + Sync),
    ) {
        match items {
            [] => {}
            [item] => work(item, values),
            _ => {
                let (left, right) = items.split_at_mut(items.len() / 2);
                let (left_values, right_values) = values.split_at_mut(left.iter().map(length).sum());
                self.both(
                    || self.each(left, left_values, length, work),
                    || self.each(right, right_values, length, work),
                );
            }
        }
    }
}
