//! A run's orders to pause, resume, step and stop, and its amendments, on their way from another thread to the
//! training loop.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use derby_protocol::cue::Cue;
use derby_protocol::wire::{Amendment, Control};
use derby_training::Order;
use serde::{Deserialize, Serialize};

/// What a run can be told once it has been started.
#[derive(Serialize, Deserialize)]
pub(super) enum Instruction {
    Control(Control),
    Amend(Amendment),
    Cue(Cue),
    /// The parent has taken the last checkpoint over. If that is the user's, it has been written, or could not be.
    Written,
    /// The run is to take a checkpoint and end, so that another process can go on with it.
    Suspend,
}

/// The state that a run's controls have left it in.
#[derive(Default)]
pub(crate) struct RunControl {
    /// The single steps still to take, while the run is paused.
    steps: Mutex<Option<usize>>,
    /// The latest amendment, until the loop takes it. It is set only while `steps` is locked, so that no wait misses it.
    amendment: Mutex<Option<Amendment>>,
    changed: Condvar,
    is_stopped: AtomicBool,
    is_suspended: AtomicBool,
}

impl RunControl {
    /// Takes in a control, and wakes the loop if it waits.
    pub(crate) fn apply(&self, control: Control) {
        let mut steps = self.steps.lock().unwrap_or_else(PoisonError::into_inner);
        self.is_stopped.fetch_or(control == Control::Stop, Ordering::Relaxed);
        *steps =
            (control != Control::Resume).then(|| steps.unwrap_or_default() + usize::from(control == Control::Step));
        self.changed.notify_all();
    }

    /// Takes in an instruction. Cues and answers are not the loop's.
    pub(super) fn obey(&self, instruction: Instruction) {
        match instruction {
            Instruction::Control(control) => self.apply(control),
            Instruction::Cue(_) | Instruction::Written => {}
            Instruction::Suspend => {
                self.is_suspended.store(true, Ordering::Relaxed);
                self.apply(Control::Pause);
            }
            Instruction::Amend(amendment) => {
                let _steps = self.steps.lock().unwrap_or_else(PoisonError::into_inner);
                *self.amendment() = Some(amendment);
                self.changed.notify_all();
            }
        }
    }

    /// Returns the place of the amendment that the loop has yet to take.
    pub(super) fn amendment(&self) -> MutexGuard<'_, Option<Amendment>> {
        self.amendment.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Says whether a `stop` has come.
    pub(crate) fn is_stopped(&self) -> bool {
        self.is_stopped.load(Ordering::Relaxed)
    }

    /// Says whether the run is to go on in another process.
    pub(super) fn is_suspended(&self) -> bool {
        self.is_suspended.load(Ordering::Relaxed)
    }

    /// Returns what the loop is to do next. With `wait`, it gives [`Order::Pause`] only once an amendment has come.
    pub(crate) fn order(&self, wait: bool) -> Order {
        let steps = self.steps.lock().unwrap_or_else(PoisonError::into_inner);
        let is_over = || self.is_stopped() || self.is_suspended();
        match &mut *self
            .changed
            .wait_while(steps, |steps| wait && *steps == Some(0) && !is_over() && self.amendment().is_none())
            .unwrap_or_else(PoisonError::into_inner)
        {
            _ if is_over() => Order::Stop,
            None => Order::Continue,
            Some(0) => Order::Pause,
            Some(steps) => {
                *steps -= 1;
                Order::Step
            }
        }
    }
}
