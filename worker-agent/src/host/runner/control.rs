//! A run's orders to pause, resume, step and stop, on their way from another thread to the training loop.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};

use derby_protocol::wire::Control;
use derby_training::Order;

/// The state that a run's controls have left it in.
#[derive(Default)]
pub(crate) struct RunControl {
    /// The single steps still to take, while the run is paused.
    steps: Mutex<Option<usize>>,
    changed: Condvar,
    is_stopped: AtomicBool,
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

    /// Says whether a `stop` has come.
    pub(crate) fn is_stopped(&self) -> bool {
        self.is_stopped.load(Ordering::Relaxed)
    }

    /// Returns what the loop is to do next. With `wait`, it never gives [`Order::Pause`], but waits for what follows.
    pub(crate) fn order(&self, wait: bool) -> Order {
        let steps = self.steps.lock().unwrap_or_else(PoisonError::into_inner);
        match &mut *self
            .changed
            .wait_while(steps, |steps| wait && *steps == Some(0) && !self.is_stopped())
            .unwrap_or_else(PoisonError::into_inner)
        {
            _ if self.is_stopped() => Order::Stop,
            None => Order::Continue,
            Some(0) => Order::Pause,
            Some(steps) => {
                *steps -= 1;
                Order::Step
            }
        }
    }
}
