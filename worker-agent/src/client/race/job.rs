//! What a lane is to do: train, or measure.

use derby_protocol::cue::Cue;
use derby_protocol::lab::Experiment;
use derby_protocol::wire::Request;
use derby_spec::Plan;
use serde_json::Value;
use tokio::sync::watch;

use crate::host::library::Library;

/// The two kinds of run.
#[derive(Clone, Copy)]
pub(crate) enum Work<'a> {
    Training(&'a Plan),
    Experiment(&'a Experiment),
}

/// One run's work, with what it needs on the way.
pub(crate) struct Job<'a> {
    pub(super) work: Work<'a>,
    /// The library that has its blobs.
    pub(super) library: &'a Library,
    /// The latest cue, for a half of a split.
    pub(super) cues: Option<watch::Receiver<Option<Cue>>>,
}

impl<'a> Job<'a> {
    pub(crate) fn new(work: Work<'a>, library: &'a Library) -> Self {
        Self { work, library, cues: None }
    }

    /// Returns what a run's process is given.
    pub(super) fn to_value(&self) -> Value {
        match self.work {
            Work::Training(plan) => plan.spec().to_value(),
            Work::Experiment(experiment) => experiment.to_job(),
        }
    }

    /// Returns the request with which an agent gets it.
    pub(super) fn request(&self, run: &str, device: &str) -> Request {
        match self.work {
            Work::Training(_) => Request::submit(run, device, self.to_value()),
            Work::Experiment(experiment) => Request::measure(run, device, experiment.clone()),
        }
    }

    /// Has [`Self::next_cue`] give the latest cue again, since a lost connection may have swallowed it.
    pub(super) fn repeat_cue(&mut self) {
        self.cues.iter_mut().for_each(watch::Receiver::mark_changed);
    }

    /// Waits for a new cue, and for ever if none is to come. It is safe to drop the future.
    pub(super) async fn next_cue(&mut self) -> Cue {
        while let Some(cues) = &mut self.cues
            && cues.changed().await.is_ok()
        {
            if let Some(cue) = *cues.borrow_and_update() {
                return cue;
            }
        }
        std::future::pending().await
    }
}
