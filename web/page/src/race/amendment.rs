//! What a race and its lanes remember of changes to the learning rate. `rate` acts on it.
//!
//! Each change has a *revision*, which counts from 1. So a message that comes twice, or late, is recognised.

use derby_protocol::EventKind;
use derby_protocol::wire::Amendment;
use derby_spec::Spec;
use serde_json::Value;

/// A change that the user has asked for.
#[derive(Clone)]
pub(super) struct Change {
    pub rate: f64,
    /// The name of the lane at whose step it is to be made.
    pub watched: String,
}

/// A change whose step one lane has been asked to name.
pub(super) struct Asked {
    pub change: Change,
    pub run: String,
    pub amendment: Amendment,
}

/// A race's changes.
#[derive(Default)]
pub(super) struct Amendments {
    /// The revision that the race's plan has.
    pub revision: usize,
    /// The highest revision that has been given out.
    pub issued: usize,
    pub asked: Option<Asked>,
    /// The latest change that waits for its turn.
    pub wanted: Option<Change>,
}

impl Amendments {
    /// Returns the rate that the user last asked for, while the race's plan lacks it.
    pub(super) fn pending_rate(&self) -> Option<f64> {
        self.wanted.as_ref().or(self.asked.as_ref().map(|asked| &asked.change)).map(|change| change.rate)
    }

    pub(super) fn issue(&mut self) -> usize {
        self.issued = self.issued.max(self.revision) + 1;
        self.issued
    }
}

/// The spec that one lane's run has, which can lag behind the race's.
#[derive(Default)]
pub(crate) struct LaneSpec {
    /// This is `None` until the lane is launched, and after a reload until its events say.
    pub(super) spec: Option<Spec>,
    /// The race's revision when the lane was launched.
    pub(super) launched: usize,
    /// The latest revision that the run has taken.
    pub(super) taken: usize,
    /// The latest revision that was sent to it on the present connection.
    pub(super) sent: usize,
    /// Whether its agent has refused an amendment, because its node is too old.
    pub(super) is_refused: bool,
}

impl LaneSpec {
    pub(super) fn launched_with(spec: &Spec, revision: usize) -> Self {
        Self { spec: Some(spec.clone()), launched: revision, ..Self::default() }
    }

    /// Returns the latest revision that the run is known to have.
    pub(super) fn revision(&self) -> usize {
        self.launched.max(self.taken)
    }

    pub(super) fn apply(&mut self, event: &EventKind) {
        let read = |spec: &Value| Spec::read(spec.to_string()).ok();
        match event {
            EventKind::Started(started) if self.spec.is_none() => self.spec = started.spec.as_deref().and_then(read),
            EventKind::Amended(amended) if amended.revision > self.taken => {
                self.spec = read(&amended.spec);
                self.taken = amended.revision;
            }
            _ => {}
        }
    }
}
