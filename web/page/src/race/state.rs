//! The race on the page, and the choices for the next one.

use std::collections::VecDeque;

use derby_protocol::catalogue::Recording;
use derby_spec::{Plan, Spec};

use super::charts::ChartOptions;
use super::cpu_workers::CpuWorkers;
use super::model::Race;
use super::offer;
use super::speeds::Speeds;
use crate::agents::AgentsState;
use crate::shell::{Effect, StorageKey};

pub(crate) struct RaceState {
    /// The race that the page shows.
    pub current: Option<Race>,
    /// The races that a sweep or a lesson has still to run, with their names.
    pub upcoming: VecDeque<(String, Plan)>,
    /// The ticked lanes, or `None` for the default ones.
    pub ticked: Option<Vec<String>>,
    pub speeds: Speeds,
    pub cpu_workers: CpuWorkers,
    /// Whether a lesson or a link has locked the optimizer or the schedule.
    pub is_rate_locked: bool,
    /// Whether a lesson or a link has locked the lanes.
    pub are_lanes_locked: bool,
    pub(super) all_at_once: bool,
    pub chart: ChartOptions,
    /// `None` unless the site has recordings, and then the recording of the net in the editor, if there is one.
    pub(super) recording: Option<Option<Recording>>,
    /// A lesson's lanes, until it is known which of them are on offer.
    wanted_lanes: Option<Vec<String>>,
    series: usize,
    /// A random text that makes this page's run IDs differ from any other page's.
    session: String,
    /// How many IDs this page has given out.
    pub(super) count: usize,
}

impl RaceState {
    pub(crate) fn new(session: String) -> Self {
        Self {
            current: None,
            upcoming: VecDeque::new(),
            ticked: None,
            speeds: Speeds::default(),
            cpu_workers: CpuWorkers::default(),
            is_rate_locked: false,
            are_lanes_locked: false,
            all_at_once: false,
            chart: ChartOptions::default(),
            recording: None,
            wanted_lanes: None,
            series: 0,
            session,
            count: 0,
        }
    }

    /// Returns the spec of the race on the page.
    pub(crate) fn spec(&self) -> Option<&Spec> {
        self.current.as_ref().map(|race| race.plan.spec())
    }

    /// Keeps the lanes' speeds, if the race has just ended.
    pub(crate) fn note_speeds(&mut self, effects: &mut Vec<Effect>) {
        let Some(race) = self.current.as_mut().filter(|race| race.is_watched() && race.has_ended()) else { return };
        if !std::mem::replace(&mut race.is_timed, true)
            && race.lanes.iter().filter(|lane| self.speeds.add(lane, &race.plan)).count() > 0
        {
            effects
                .push(Effect::StoreText(StorageKey::Speeds, serde_json::to_string(&self.speeds).into_iter().collect()));
        }
    }

    /// Returns a new ID for a race.
    pub(crate) fn fresh_id(&mut self) -> String {
        self.count += 1;
        format!("{}-{}", self.session, self.count)
    }

    /// Returns a short text without a `-`, which makes a run's ID into a new one.
    pub(super) fn fresh_suffix(&mut self) -> String {
        self.count += 1;
        format!("{:.6}{}", self.session, self.count)
    }

    /// Drops the upcoming races, since something else takes their place.
    pub(crate) fn begin_series(&mut self) {
        self.upcoming.clear();
        self.series += 1;
    }

    /// Returns the number of the present series. By it, whoever began one can tell that another has replaced it.
    pub(crate) fn series(&self) -> usize {
        self.series
    }

    /// Ticks these lanes, or with `None` the default ones.
    pub(crate) fn tick(&mut self, lanes: Option<Vec<String>>) {
        self.wanted_lanes = None;
        self.ticked = lanes;
    }

    /// Ticks those of these lanes that can run, as soon as that is known.
    pub(crate) fn tick_if_offered(&mut self, lanes: Option<Vec<String>>) {
        self.wanted_lanes = lanes;
    }

    /// Carries out [`tick_if_offered`](Self::tick_if_offered) once all devices are known.
    pub(crate) fn settle_lanes(&mut self, agents: &AgentsState) {
        if let Some(mut lanes) = self.wanted_lanes.take_if(|_| agents.is_settled()) {
            let offers = offer::list(agents, &self.recording, &lanes);
            lanes.retain(|lane| offers.iter().any(|offer| offer.lane == *lane && offer.placement.is_ok()));
            self.ticked = Some(lanes).filter(|lanes| !lanes.is_empty());
        }
    }

    /// Offers the site's recording of `spec` as a lane.
    pub(crate) fn offer_recording(&mut self, recordings: &[Recording], spec: Option<&Spec>) {
        if !recordings.is_empty() {
            let digest = spec.map(Spec::digest);
            self.recording = Some(recordings.iter().find(|found| Some(&found.spec_digest) == digest.as_ref()).cloned());
        }
    }
}
