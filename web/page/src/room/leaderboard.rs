//! Which of a participant's results can go on the leaderboard.

use derby_protocol::EventKind;
use derby_protocol::room::Order;

use crate::race::{Lane, Overview};

/// Returns the lanes of the race that have finished here or on the room's agent, each with the order that enters it.
pub(super) fn candidates(races: Overview<'_>) -> Vec<(&Lane, Order)> {
    let Some(race) = races.race.current.as_ref().filter(|race| !race.is_live()) else { return Vec::new() };
    let order = |lane: &Lane| {
        let counts = !lane.record.slept && lane.record.moved.is_none();
        let Some(EventKind::Finished(end)) = lane.record.closing.as_ref().filter(|_| counts) else {
            return None;
        };
        match lane.agent() {
            Some(agent) => (agent == races.agents.browser.address).then(|| Order::EnterRun { run: lane.run.clone() }),
            None => Some(Order::EnterWeights {
                spec: race.plan.spec().to_value(),
                weights: end.weights.clone().filter(|_| lane.name.starts_with("browser/"))?,
                lane: lane.name.clone(),
                seconds: lane.record.seconds(),
            }),
        }
    };
    race.lanes.iter().filter_map(|lane| Some((lane, order(lane)?))).collect()
}
