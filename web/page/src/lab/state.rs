//! The lab's experiments.

use derby_protocol::lab::Topic;

use crate::race::Race;

#[derive(Default)]
pub(crate) struct LabState {
    /// The latest experiment of each topic, newest first.
    pub experiments: Vec<Race>,
    /// The newest one's number, measurements and ended lanes when it was last stored.
    pub(super) stored: Option<[usize; 3]>,
    /// The lanes that the user has chosen for a split.
    pub(super) halves: [Option<String>; 2],
    /// A split's number, and that of the cues that it was sent last.
    pub(super) cued: Option<[usize; 2]>,
}

impl LabState {
    pub(crate) fn latest(&self, topic: Topic) -> Option<&Race> {
        self.experiments.iter().find(|race| race.topic() == Some(topic))
    }
}
