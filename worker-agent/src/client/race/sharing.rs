//! Which lanes of a race really had a processor at the same time.

use derby_protocol::EventKind;

/// When a lane was at work, in seconds since the race began. A lane that never started did no work to speak of.
#[derive(Default)]
pub(super) struct Activity {
    /// When its `started` event came, and with it its clock began.
    started: Option<f64>,
    setup_seconds: f64,
    /// When its latest event came.
    ended: f64,
}

impl Activity {
    pub(super) fn observe(&mut self, kind: &EventKind, now: f64) {
        if let EventKind::Started(started) = kind {
            self.started = Some(now);
            self.setup_seconds = started.setup_seconds;
        }
        self.ended = now;
    }

    /// Says whether `rival` was setting up or training while this lane was on the clock.
    pub(super) fn was_disturbed_by(&self, rival: &Self) -> bool {
        let starts = self.started.zip(rival.started);
        starts.is_some_and(|(ours, theirs)| ours < rival.ended && theirs - rival.setup_seconds < self.ended)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_work_during_a_lanes_clock_disturbs_it() {
        let lane = Activity { started: Some(10.0), setup_seconds: 10.0, ended: 20.0 };
        for (started, setup_seconds, ended, expected) in [
            (None, 0.0, 15.0, false),
            (Some(1.0), 1.0, 2.0, false),
            (Some(1.0), 1.0, 11.0, true),
            (Some(25.0), 6.0, 30.0, true),
            (Some(25.0), 1.0, 30.0, false),
        ] {
            let rival = Activity { started, setup_seconds, ended };
            assert_eq!(lane.was_disturbed_by(&rival), expected, "{started:?} to {ended}");
        }
    }
}
