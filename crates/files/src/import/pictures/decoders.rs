//! Decodes pictures on all cores, and hands them back in the order in which they came.

use std::collections::VecDeque;
use std::panic;
use std::sync::{Mutex, mpsc};

use crate::picture::Preparation;

/// No more files are taken while those that wait have this many bytes.
const MOST_WAITING_BYTES: usize = 256 << 20;

/// Holds a picture as `[channel, row, column]`.
pub(super) struct Decoded {
    pub planes: Vec<u8>,
    pub has_colour: bool,
    pub sides: [usize; 2],
}

/// This is a picture, or what is wrong with it.
pub(super) type Outcome = Result<Decoded, String>;

/// `T` tells the caller which picture an outcome is for.
pub(super) struct Decoders<T> {
    preparation: Preparation,
    // The lock is never taken. It only lets an importer be shared between threads, as release 1's can.
    jobs: VecDeque<(T, usize, Mutex<mpsc::Receiver<Outcome>>)>,
    waiting_bytes: usize,
}

impl<T> Decoders<T> {
    pub(super) fn new(preparation: Preparation) -> Self {
        Self { preparation, jobs: VecDeque::new(), waiting_bytes: 0 }
    }

    pub(super) fn start(&mut self, tag: T, file: Vec<u8>) {
        let (sender, receiver) = mpsc::sync_channel(1);
        let preparation = self.preparation;
        self.waiting_bytes += file.len();
        self.jobs.push_back((tag, file.len(), Mutex::new(receiver)));
        // After an error nobody waits for the outcome.
        threads::spawn(move || drop(sender.send(decode(preparation, &file))));
    }

    /// Tells whether the cores have enough to do, so that an outcome should be taken before more is started.
    pub(super) fn are_busy(&self) -> bool {
        // Unless they are scaled down, the outcomes can be large.
        let is_small = self.preparation.sides.is_some_and(|[rows, columns]| rows * columns <= 512 * 512);
        self.jobs.len() >= threads::count() * if is_small { 16 } else { 2 } || self.waiting_bytes > MOST_WAITING_BYTES
    }

    /// Waits for the oldest picture, if there is one.
    pub(super) fn take(&mut self) -> Option<(T, Outcome)> {
        let (tag, bytes, receiver) = self.jobs.pop_front()?;
        self.waiting_bytes -= bytes;
        Some((tag, receiver.into_inner().expect("it was never locked").recv().expect("each job sends its outcome")))
    }
}

fn decode(preparation: Preparation, file: &[u8]) -> Outcome {
    let raster = panic::catch_unwind(|| preparation.apply(file));
    let raster = raster.map_err(|_| "its decoder has failed on it; save it again")?.map_err(|error| error.0)?;
    Ok(Decoded { has_colour: raster.channels > 1, sides: raster.sides(), planes: raster.into_planes() })
}

#[cfg(not(target_family = "wasm"))]
mod threads {
    pub(super) use rayon::{current_num_threads as count, spawn_fifo as spawn};
}

/// A Web Worker has only its own thread.
#[cfg(target_family = "wasm")]
mod threads {
    pub(super) fn count() -> usize {
        0
    }

    pub(super) fn spawn(job: impl FnOnce()) {
        job();
    }
}
