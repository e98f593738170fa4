//! The lab's experiments.

use derby_protocol::lab::Topic;

use crate::race::Race;

#[derive(Default)]
pub(crate) struct LabState {
    /// The latest experiment of each topic, newest first.
    pub experiments: Vec<Race>,
}

impl LabState {
    pub(crate) fn latest(&self, topic: Topic) -> Option<&Race> {
        self.experiments.iter().find(|race| race.topic() == Some(topic))
    }
}
