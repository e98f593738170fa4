//! A race that is over, shown again with its lanes side by side on their own clocks.

use std::collections::VecDeque;

use derby_protocol::{Event, EventKind, Record};

use super::lane::{Lane, Launch};

pub(crate) const TICK_MS: u32 = 80;

/// The least and the most time that a replay takes. Other races are slowed down or sped up to fit.
const SECONDS: [f64; 2] = [3.0, 15.0];

pub(crate) struct Replay {
    pub speed: f64,
    clock: f64,
    /// For each lane, its events that are still to come.
    rest: Vec<VecDeque<Event>>,
}

impl Replay {
    /// Takes the lanes back to their start.
    pub(crate) fn rewind(lanes: &mut [Lane]) -> Self {
        let longest = lanes.iter().map(|lane| lane.record.seconds()).fold(1e-3, f64::max);
        let rest = lanes.iter_mut().map(|lane| {
            lane.record = Record::default();
            lane.launch = Launch::Accepted;
            lane.disconnected = false;
            std::mem::take(&mut lane.events).into()
        });
        Self { rest: rest.collect(), speed: longest / longest.clamp(SECONDS[0], SECONDS[1]), clock: 0.0 }
    }

    /// Lets so many seconds pass, and returns whether there is more to come.
    pub(crate) fn advance(&mut self, lanes: &mut [Lane], seconds: f64) -> bool {
        self.clock += self.speed * seconds;
        for (lane, rest) in lanes.iter_mut().zip(&mut self.rest) {
            let is_due = |event: &mut Event, lane: &Lane| match &event.kind {
                EventKind::Progress(progress) => progress.train_seconds + lane.record.eval_seconds <= self.clock,
                _ => true,
            };
            while let Some(event) = rest.pop_front_if(|event| is_due(event, lane)) {
                lane.apply(event);
            }
        }
        self.rest.iter().any(|rest| !rest.is_empty())
    }
}
