//! Answers what is running, and what could be started.

use derby_spec::Plan;

use super::lane::Lane;
use super::model::Race;
use super::offer::{self, Offer};
use super::state::RaceState;
use crate::agents::{AgentsState, Connection, RunState};
use crate::ui::chart;

/// All that uses the devices, to be read. [`Scheduler`](super::Scheduler) is the same to be changed.
#[derive(Clone, Copy)]
pub(crate) struct Overview<'a> {
    pub race: &'a RaceState,
    pub agents: &'a AgentsState,
    /// The lab's experiments, which take turns on the devices like any race.
    pub experiments: &'a [Race],
}

impl<'a> Overview<'a> {
    /// Returns the lanes of the race and of the experiments, and any run to which a lane is moving.
    pub(crate) fn lanes(self) -> impl Iterator<Item = &'a Lane> {
        self.race.current.iter().chain(self.experiments).flat_map(Race::runs)
    }

    /// Returns every lane that the user can tick. The ticked ones differ in colour.
    pub(crate) fn offers(self) -> Vec<Offer> {
        let mut offers =
            offer::list(self.agents, &self.race.recording, self.race.ticked.as_deref().unwrap_or_default());
        chart::spread_colours(offers.iter_mut().filter(|offer| self.is_ticked(offer)).map(|offer| &mut offer.index));
        offers
    }

    pub(crate) fn is_ticked(self, offer: &Offer) -> bool {
        match &self.race.ticked {
            Some(lanes) => lanes.contains(&offer.lane),
            // A recording stands in for a missing rival.
            None if offer.is_recording() => {
                let others = offer::list(self.agents, &None, &[]);
                let rivals = others.iter().filter(|other| other.is_ticked_by_default() && !other.is_recording());
                offer.placement.is_ok() && rivals.count() <= 1
            }
            // A whole room would queue for the agent.
            None => offer.is_ticked_by_default() && (!self.agents.is_participant() || offer.is_in_browser()),
        }
    }

    pub(crate) fn ticked_offers(self) -> impl Iterator<Item = Offer> {
        self.offers().into_iter().filter(move |offer| self.is_ticked(offer))
    }

    pub(crate) fn is_racing(self) -> bool {
        self.lanes().any(Lane::is_live)
    }

    /// Returns how many workers `browser/cpu` takes for a plan. An experiment has no plan, and takes one.
    pub(crate) fn cpu_workers(self, plan: Option<&Plan>) -> usize {
        plan.map_or(1, |plan| self.race.cpu_workers.count(plan, self.agents.browser.cores))
    }

    /// Returns whether a lane is training on the CPU of the browser's machine, and leaves no core to spare.
    ///
    /// An agent's takes them all. The browser's takes one for each worker, and the page's drawing and the studio take two more.
    pub(crate) fn needs_every_core(self) -> bool {
        let has_few_cores = || {
            let workers = self.cpu_workers(self.race.current.as_ref().map(|race| &race.plan));
            (1..=(workers + 1).max(3)).contains(&self.agents.browser.cores)
        };
        self.lanes().any(|lane| {
            let is_on_our_cpu = lane.placement.as_ref().is_some_and(|placement| placement.is_local_cpu());
            let is_training = lane.state() == RunState::Running && !lane.record.losses.is_empty();
            is_on_our_cpu && is_training && (lane.agent().is_some() || has_few_cores())
        })
    }

    /// Returns whether any lane has not ended, even if only one whose agent is out of reach.
    pub(crate) fn can_stop(self) -> bool {
        self.lanes().any(|lane| !lane.has_ended())
    }

    /// Returns whether a race could start now, given a spec that can run.
    pub(crate) fn can_start(self) -> bool {
        !self.is_racing() && self.agents.is_settled() && self.ticked_offers().next().is_some()
    }

    pub(crate) fn can_run_again(self, lane: &Lane) -> bool {
        lane.state() == RunState::Failed && self.connection(lane) == Some(&Connection::Connected)
    }

    /// Returns the connection to a lane's agent, or `None` if it has no agent or the page has forgotten that.
    pub(super) fn connection(self, lane: &Lane) -> Option<&'a Connection> {
        Some(&self.agents.find(lane.agent()?)?.connection)
    }

    /// Returns the runs that need a Web Worker.
    pub(crate) fn worker_runs(self) -> Vec<String> {
        self.lanes().filter(|lane| lane.has_worker() && !lane.has_ended()).map(|lane| lane.run.clone()).collect()
    }

    /// Returns the addresses of the agents on which a lane has not ended.
    pub(crate) fn agents_in_use(self) -> Vec<String> {
        self.lanes().filter(|lane| !lane.has_ended()).filter_map(Lane::agent).map(str::to_owned).collect()
    }
}
