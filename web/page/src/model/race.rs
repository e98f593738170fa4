//! One spec in several lanes: who runs when, who agrees, and who won.

use derby_protocol::wire::Request;
use derby_protocol::{Event, EventKind};
use derby_spec::Plan;

use super::lane::Lane;
use super::offer::Place;
use super::state::Effect;

pub(crate) struct Race {
    /// Counts this page's races, so that late news of an earlier one is recognised.
    pub number: usize,
    pub plan: Plan,
    pub lanes: Vec<Lane>,
    /// Lanes on one processor do not take turns.
    pub all_at_once: bool,
    /// The fraction that has arrived. No lane starts before all has, so that those on separate hardware start together.
    pub download: Option<f64>,
    pub stopping: bool,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Agreement<'a> {
    /// There is nothing to compare yet.
    Unknown,
    Agrees,
    /// With the names of the lanes that it differs from.
    Differs(Vec<&'a str>),
    OtherSpecOrData,
}

impl Race {
    pub(crate) fn is_live(&self) -> bool {
        self.lanes.iter().any(Lane::is_live)
    }

    pub(crate) fn lane_mut(&mut self, run: &str) -> Option<&mut Lane> {
        self.lanes.iter_mut().find(|lane| lane.run == run)
    }

    pub(crate) fn apply(&mut self, run: &str, event: Event) {
        let Some(index) = self.lanes.iter().position(|lane| lane.run == run) else { return };
        if matches!(event.kind, EventKind::Progress(_) | EventKind::Evaluated(_)) {
            for other in 0..self.lanes.len() {
                if self.lanes[index].is_blocked_by(&self.lanes[other]) {
                    (self.lanes[index].shared, self.lanes[other].shared) = (true, true);
                }
            }
        }
        self.lanes[index].record.apply(event);
    }

    /// Starts every waiting lane whose processor is free. The agent's go first and a software GPU
    /// last, so that the quicker results come sooner.
    pub(crate) fn launch(&mut self, effects: &mut Vec<Effect>) {
        if self.download.is_some() {
            return;
        }
        let mut order: Vec<_> = (0..self.lanes.len()).collect();
        order.sort_by_key(|&index| {
            self.lanes[index].venue.as_ref().map(|venue| (venue.device.software, venue.place != Place::Agent))
        });
        for index in order {
            let lane = &self.lanes[index];
            let is_free = self.all_at_once || !self.lanes.iter().any(|other| lane.is_blocked_by(other));
            let Some(venue) = lane.venue.as_ref().filter(|_| lane.is_live() && !lane.launched && is_free) else {
                continue;
            };
            match venue.place {
                Place::Browser(engine) => {
                    effects.push(Effect::Launch {
                        run: lane.run.clone(),
                        engine,
                        plan: Box::new(self.plan.clone()),
                        device: venue.device.clone(),
                    });
                }
                Place::Agent => {
                    let spec = serde_json::from_str(&self.plan.spec().to_json()).unwrap_or_default();
                    effects.push(Effect::Send(Request::submit(&lane.run, &venue.device.id, spec)));
                    effects.push(Effect::Send(Request::subscribe(&lane.run, 0)));
                }
            }
            self.lanes[index].launched = true;
        }
    }

    pub(crate) fn agreement(&self, lane: &Lane) -> Agreement<'_> {
        let others = || self.lanes.iter().filter(|other| other.run != lane.run);
        if others().any(|other| lane.record.same_digests(&other.record) == Some(false)) {
            return Agreement::OtherSpecOrData;
        }
        let verdicts: Vec<_> =
            others().filter_map(|other| Some((other, lane.record.losses_agree(&other.record)?))).collect();
        let differing: Vec<_> =
            verdicts.iter().filter(|(_, agrees)| !agrees).map(|(other, _)| other.name.as_str()).collect();
        match (verdicts.is_empty(), differing.is_empty()) {
            (true, _) => Agreement::Unknown,
            (false, true) => Agreement::Agrees,
            (false, false) => Agreement::Differs(differing),
        }
    }

    /// Once the race is over: the lanes that finished the same work awake, by training plus evaluation time.
    /// Empty unless there are two.
    pub(crate) fn ranking(&self) -> Vec<&Lane> {
        let counts = |lane: &&Lane| {
            lane.state() == "finished" && !lane.record.slept && self.agreement(lane) != Agreement::OtherSpecOrData
        };
        let mut ranked: Vec<_> = self.lanes.iter().filter(counts).collect();
        ranked.sort_by(|a, b| a.record.seconds().total_cmp(&b.record.seconds()));
        if ranked.len() < 2 || self.is_live() { Vec::new() } else { ranked }
    }
}
