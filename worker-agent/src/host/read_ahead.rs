//! Reads a large set's images from its file, on threads of their own, before the engine asks for them.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use derby_dataset::ImageStore;

use super::platform;

/// They mostly wait. A shuffled epoch reads all over the file, and disks and file servers serve such reads side by side.
const THREADS: usize = 8;

/// How long the training loop waits before it looks for an order to stop.
const MOMENT: Duration = Duration::from_millis(100);

/// The images of one part of a set. Dropping it ends its threads.
#[derive(Debug)]
pub(crate) struct ReadAhead(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    file: Arc<File>,
    /// Where the first image lies in the file.
    start: u64,
    image_bytes: usize,
    state: Mutex<State>,
    requested: Condvar,
    arrived: Condvar,
}

#[derive(Debug, Default)]
struct State {
    /// Each sample that was requested, with its image once that has been read.
    images: HashMap<u32, Option<Arc<Vec<u8>>>>,
    /// Those that no thread has begun to read.
    queue: VecDeque<u32>,
    /// The first failure, in words.
    failure: Option<String>,
    is_closed: bool,
}

impl State {
    fn check(&self) -> io::Result<()> {
        self.failure.clone().map_or(Ok(()), |failure| Err(io::Error::other(failure)))
    }
}

impl ReadAhead {
    pub(crate) fn start(file: Arc<File>, start: u64, image_bytes: usize) -> Self {
        let [requested, arrived] = Default::default();
        let shared = Arc::new(Shared { file, start, image_bytes, state: Mutex::default(), requested, arrived });
        for index in 0..THREADS {
            let own = Arc::clone(&shared);
            // One thread is enough to go on with.
            if let (Err(error), 0) = (std::thread::Builder::new().spawn(move || own.work()), index) {
                shared.lock().failure = Some(format!("no thread could be started for it: {error}"));
            }
        }
        Self(shared)
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn work(&self) {
        while let Some(sample) = self.next_request() {
            let image = self.read(sample as usize);
            self.lock().images.entry(sample).and_modify(|slot| *slot = Some(image));
            self.arrived.notify_all();
        }
    }

    fn next_request(&self) -> Option<u32> {
        let idle = |state: &mut State| state.queue.is_empty() && !state.is_closed;
        let mut state = self.requested.wait_while(self.lock(), idle).unwrap_or_else(PoisonError::into_inner);
        state.queue.pop_front().filter(|_| !state.is_closed)
    }

    fn read(&self, sample: usize) -> Arc<Vec<u8>> {
        let mut image = vec![0; self.image_bytes];
        if let Err(error) = platform::read_at(&self.file, &mut image, self.start + (sample * self.image_bytes) as u64) {
            let is_cut = error.kind() == io::ErrorKind::UnexpectedEof;
            self.lock().failure.get_or_insert(if is_cut { "it has been cut short".into() } else { error.to_string() });
        }
        Arc::new(image)
    }
}

impl ImageStore for ReadAhead {
    fn request(&self, samples: &[u32]) {
        let mut guard = self.0.lock();
        let state = &mut *guard;
        let mut before = std::mem::take(&mut state.images);
        state.queue.drain(..).for_each(|sample| drop(before.remove(&sample)));
        for &sample in samples {
            let image = before.remove(&sample).unwrap_or_else(|| {
                state.queue.push_back(sample);
                None
            });
            state.images.insert(sample, image);
        }
        // Threads that wake now must not wait while the old images are freed.
        drop(guard);
        self.0.requested.notify_all();
    }

    fn wait_for(&self, mut samples: &[u32]) -> io::Result<bool> {
        let is_lacking = |state: &mut State| {
            let is_there = |sample: &&u32| state.images.get(sample).is_some_and(Option::is_some);
            samples = &samples[samples.iter().take_while(is_there).count()..];
            !samples.is_empty() && state.failure.is_none()
        };
        let waited = self.0.arrived.wait_timeout_while(self.0.lock(), MOMENT, is_lacking);
        let (state, wait) = waited.unwrap_or_else(PoisonError::into_inner);
        state.check().map(|()| !wait.timed_out())
    }

    fn image(&self, sample: usize) -> Arc<Vec<u8>> {
        let held = self.0.lock().images.get(&(sample as u32)).cloned().flatten();
        held.unwrap_or_else(|| self.0.read(sample))
    }

    fn check(&self) -> io::Result<()> {
        self.0.lock().check()
    }
}

impl Drop for ReadAhead {
    fn drop(&mut self) {
        self.0.lock().is_closed = true;
        self.0.requested.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn it_holds_just_what_was_last_requested_and_reports_a_file_that_was_cut() {
        let file = Arc::new(tempfile::tempfile().unwrap());
        (&*file).write_all(&(0..=200).collect::<Vec<u8>>()).unwrap();
        let store = ReadAhead::start(Arc::clone(&file), 1, 2);
        for samples in [&[7, 99, 0][..], &[0, 50]] {
            store.request(samples);
            while !store.wait_for(samples).unwrap() {}
        }
        assert_eq!(*store.image(99), [199, 200]);
        file.set_len(0).unwrap();
        assert_eq!([0, 50].map(|sample| store.image(sample).to_vec()), [[1, 2], [101, 102]]);
        assert!(store.check().is_ok());
        assert_eq!(*store.image(7), [0, 0]);
        assert_eq!(store.check().unwrap_err().to_string(), "it has been cut short");
    }
}
