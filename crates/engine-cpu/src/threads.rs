//! Threads that meet after every phase of a step, which may be only microseconds long.
//!
//! The caller leads: it posts a phase to each helper's slot, and works itself. A phase never waits for a helper that has
//! not begun, since the leader takes such a slot back. So a helper that the system has put aside holds nobody up.
#![expect(unsafe_code, reason = "helpers borrow the leader's work for one phase")]

use std::marker::PhantomData;
use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle, Thread};
use std::time::Duration;

use derby_training::EngineError;
use web_time::Instant;

use crate::placement;

/// A thread spins for about as long as waking it would take, and then sleeps, so that another run can have its core.
const LONGEST_SPIN: Duration = Duration::from_micros(100);

// The states of a slot.
const IDLE: u8 = 0;
const POSTED: u8 = 1;
const TAKEN: u8 = 2;
/// Taken, and the leader sleeps until it is done.
const AWAITED: u8 = 3;
const CLOSED: u8 = 4;

pub(crate) struct Threads {
    helpers: Vec<(Arc<Slot>, JoinHandle<()>)>,
    /// Only one phase runs at a time.
    leading: Mutex<()>,
    /// Room for where the runs of [`Self::each`] end, so that a step allocates nothing.
    ends: Mutex<Vec<usize>>,
}

/// It has its cache lines to itself, so that a spinning helper disturbs no other.
#[derive(Default)]
#[repr(align(128))]
struct Slot {
    state: AtomicU8,
    phase: AtomicPtr<Phase<'static>>,
    leaders_core: AtomicUsize,
}

struct Phase<'a> {
    /// Takes a thread's number.
    work: &'a (dyn Fn(usize) + Sync),
    leader: Thread,
    has_panicked: AtomicBool,
}

impl Threads {
    pub(crate) const MOST_THREADS: usize = if cfg!(target_arch = "wasm32") { 1 } else { 1024 };

    pub(crate) fn single() -> Self {
        Self { helpers: Vec::new(), leading: Mutex::default(), ends: Mutex::default() }
    }

    /// Starts no more threads than can run at once: further ones would only take turns. Tests get all that they ask for.
    pub(crate) fn new(threads: usize) -> Result<Self, EngineError> {
        let mut all = Self::single();
        for number in 1..if cfg!(test) { threads } else { Self::at_once(threads) } {
            let slot = Arc::<Slot>::default();
            let own = Arc::clone(&slot);
            let helper = thread::Builder::new().spawn(move || own.serve(number));
            let helper = helper.map_err(|error| {
                EngineError::new(format!("Cannot start {threads} threads: {error}. Ask for fewer with --threads."))
            })?;
            all.helpers.push((slot, helper));
        }
        Ok(all)
    }

    /// Returns how many of so many threads the affinity mask and the cgroup's quota let run at once.
    pub(crate) fn at_once(threads: usize) -> usize {
        if threads > 1 { threads.min(thread::available_parallelism().map_or(1, NonZeroUsize::get)) } else { 1 }
    }

    /// Calls `work` once for each number below `tasks`, with a thread's number that no call at the same time has.
    ///
    /// Each thread begins with the task of its own number, whose data it may have in cache. Then a free one takes the next.
    pub(crate) fn run(&self, tasks: usize, work: &(dyn Fn(usize, usize) + Sync)) {
        let helpers = &self.helpers[..self.helpers.len().min(tasks.saturating_sub(1))];
        if helpers.is_empty() {
            return (0..tasks).for_each(|task| work(task, 0));
        }
        let _leading = self.leading.lock();
        let next = AtomicUsize::new(helpers.len() + 1);
        let work = |thread: usize| {
            work(thread, thread);
            let later = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
            later.take_while(|&task| task < tasks).for_each(|task| work(task, thread));
        };
        let phase = Phase { work: &work, leader: thread::current(), has_panicked: AtomicBool::new(false) };
        let core = placement::core().unwrap_or(usize::MAX);
        for (slot, _) in helpers {
            slot.leaders_core.store(core, Relaxed);
            slot.phase.store(std::ptr::from_ref(&phase).cast_mut().cast(), Relaxed);
            slot.state.store(POSTED, Release);
        }
        helpers.iter().for_each(|(_, helper)| helper.thread().unpark());
        phase.perform(0);
        for (index, (slot, _)) in helpers.iter().enumerate() {
            if slot.state.compare_exchange(POSTED, IDLE, Relaxed, Relaxed).is_ok() {
                phase.perform(index + 1);
            }
        }
        helpers.iter().for_each(|(slot, _)| slot.wait_until_idle());
        if phase.has_panicked.load(Relaxed) {
            resume_unwind(Box::new("a task has panicked"));
        }
    }

    /// Calls `work` on every item, with the item's own run of `values`. The runs lie end to end, `length` long each.
    pub(crate) fn each<T: Send>(
        &self,
        items: &mut [T],
        values: &mut [f32],
        length: &impl Fn(&T) -> usize,
        work: &(impl Fn(&mut T, &mut [f32]) + Sync),
    ) {
        let mut ends = self.ends.lock().unwrap_or_else(PoisonError::into_inner);
        ends.clear();
        ends.push(0);
        for (index, item) in items.iter().enumerate() {
            let end = ends[index] + length(item);
            ends.push(end);
        }
        assert!(ends[items.len()] <= values.len());
        let (ends, items, values) = (&ends[..], Output::new(items), Output::new(values));
        self.run(items.len, &|task, _| {
            // SAFETY: the item and its run lie within their slices, and only this task, which runs once, gets them.
            unsafe {
                let run =
                    std::slice::from_raw_parts_mut({ &values }.start.add(ends[task]), ends[task + 1] - ends[task]);
                work(&mut *{ &items }.start.add(task), run);
            }
        });
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        for (slot, helper) in self.helpers.drain(..) {
            slot.state.store(CLOSED, Release);
            helper.thread().unpark();
            // A task's panic has reached the leader already.
            drop(helper.join());
        }
    }
}

impl Phase<'_> {
    /// Catches a panic, since the phase must outlive every thread's work on it.
    fn perform(&self, thread: usize) {
        if catch_unwind(AssertUnwindSafe(|| (self.work)(thread))).is_err() {
            self.has_panicked.store(true, Relaxed);
        }
    }
}

impl Slot {
    /// The whole life of a helper.
    fn serve(&self, thread: usize) {
        loop {
            self.leave_leaders_core();
            if !spin_until(|| self.state.load(Relaxed) != IDLE) {
                thread::park();
                continue;
            }
            match self.state.compare_exchange(POSTED, TAKEN, Acquire, Relaxed) {
                Ok(_) => {}
                Err(CLOSED) => return,
                Err(_) => continue,
            }
            // SAFETY: the leader keeps the phase alive until this slot is idle again.
            let phase = unsafe { &*self.phase.load(Relaxed) };
            phase.perform(thread);
            if self.state.compare_exchange(TAKEN, IDLE, AcqRel, Relaxed).is_err() {
                let leader = phase.leader.clone();
                self.state.store(IDLE, Release);
                leader.unpark();
            }
        }
    }

    fn leave_leaders_core(&self) {
        if let Some(core) = placement::core().filter(|&core| core == self.leaders_core.load(Relaxed)) {
            placement::leave(core);
        }
    }

    fn wait_until_idle(&self) {
        if !spin_until(|| self.state.load(Acquire) == IDLE)
            && self.state.compare_exchange(TAKEN, AWAITED, Acquire, Acquire).is_ok()
        {
            while self.state.load(Acquire) != IDLE {
                thread::park();
            }
        }
    }
}

/// Says whether it happened in time.
fn spin_until(is_done: impl Fn() -> bool) -> bool {
    let began = Instant::now();
    while began.elapsed() < LONGEST_SPIN {
        for _ in 0..32 {
            if is_done() {
                return true;
            }
            std::hint::spin_loop();
        }
    }
    is_done()
}

/// A slice that several tasks write at once, each in places of its own.
pub(crate) struct Output<'a, T> {
    pub start: *mut T,
    pub len: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: it gives only a pointer, and whoever writes through that answers for the places being its own.
unsafe impl<T: Send> Sync for Output<'_, T> {}

impl<'a, T> Output<'a, T> {
    pub(crate) fn new(slice: &'a mut [T]) -> Self {
        Self { start: slice.as_mut_ptr(), len: slice.len(), borrow: PhantomData }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_task_runs_once_and_no_two_share_a_threads_number() {
        let threads = Threads::new(5).unwrap();
        let busy: [AtomicBool; 5] = Default::default();
        for round in 0..300 {
            let counts: Vec<_> = (0..round % 13).map(|_| AtomicUsize::new(0)).collect();
            threads.run(counts.len(), &|task, thread| {
                assert!(!busy[thread].swap(true, Relaxed));
                // Now and then for long enough that the others fall asleep.
                if (round + task) % 17 == 0 {
                    thread::sleep(3 * LONGEST_SPIN);
                }
                counts[task].fetch_add(1, Relaxed);
                busy[thread].store(false, Relaxed);
            });
            assert!(counts.iter().all(|count| count.load(Relaxed) == 1));
        }
    }

    #[test]
    fn a_tasks_panic_reaches_the_leader() {
        let threads = Threads::new(3).unwrap();
        assert!(catch_unwind(AssertUnwindSafe(|| threads.run(3, &|task, _| assert_ne!(task, 2)))).is_err());
    }
}
