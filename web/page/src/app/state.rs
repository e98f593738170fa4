//! Every feature's state, and the part of it that each feature is handed.

use derby_protocol::catalogue::Catalogue;

use crate::agents::{AgentsState, Browser, Host};
use crate::build::BuildState;
use crate::data::{self, DataState};
use crate::history::{self, HistoryState};
use crate::inspect::InspectState;
use crate::lab::LabState;
use crate::lessons::{self, LessonsState};
use crate::race::{self, Overview, RaceState, Scheduler};
use crate::room::{self, RoomState};
use crate::shell::{Shell, StorageArea};
use crate::stage::StageState;
use crate::sweep::{self, SweepState};

pub(crate) struct State {
    pub agents: AgentsState,
    pub build: BuildState,
    pub data: DataState,
    pub history: HistoryState,
    pub inspect: InspectState,
    pub lab: LabState,
    pub lessons: LessonsState,
    pub race: RaceState,
    pub room: RoomState,
    pub shell: Shell,
    pub stage: StageState,
    pub sweep: SweepState,
    /// The site's lessons and recordings.
    pub catalogue: Catalogue,
    /// The fragment in the address bar.
    pub address: String,
    /// The places where the browser would not store what it was last given.
    pub refusing: Vec<StorageArea>,
}

impl State {
    /// Makes the state of a page that has not opened its link yet. `session` is random, and goes into its runs' IDs.
    pub(crate) fn new(browser: Browser, catalogue: Catalogue, session: String) -> Self {
        let lesson_runs = catalogue.lessons.iter().flat_map(|lesson| &lesson.runs).map(|(_, spec)| spec.clone());
        let data = DataState::new(&catalogue.sets, &session, browser.is_secure);
        Self {
            agents: AgentsState::new(Browser { host: Host::of(&catalogue), ..browser }),
            build: BuildState::new(lesson_runs.collect()),
            data,
            history: HistoryState::default(),
            inspect: InspectState::default(),
            lab: LabState::default(),
            lessons: LessonsState::default(),
            race: RaceState::new(session),
            room: RoomState::default(),
            shell: Shell::default(),
            stage: StageState::default(),
            sweep: SweepState::default(),
            catalogue,
            address: String::new(),
            refusing: Vec::new(),
        }
    }

    /// Returns the race, the lab's experiments and the devices, to be read together.
    pub(crate) fn races(&self) -> Overview<'_> {
        Overview { race: &self.race, agents: &self.agents, experiments: &self.lab.experiments }
    }

    /// Returns what the race's views may read.
    pub(crate) fn race_view(&self) -> race::view::Context<'_> {
        race::view::Context {
            races: self.races(),
            build: &self.build,
            overlaid: &self.history.overlaid,
            is_lesson_running: self.lessons.is_running(),
            is_lesson_open: self.lessons.lesson.is_some(),
            last_lesson_run: self.lessons.last_checked_run(),
        }
    }

    /// Returns the step that the scrubber has taken the page to, unless it shows the present.
    pub(super) fn earlier_step(&self) -> Option<usize> {
        self.stage.earlier_step(self.race.current.as_ref())
    }

    /// Tries again to show what was missing, now that an agent or a data set has come.
    pub(super) fn retry_failures(&mut self) {
        self.inspect.retry_failures();
        self.stage.retry_failures();
    }

    /// Returns whether any lane's clock may be running.
    pub(super) fn is_timing(&self) -> bool {
        let is_paused = self.race.current.as_ref().is_some_and(|race| race.is_live() && race.is_paused);
        self.races().is_racing() && !is_paused
    }

    /// Returns whether a workshop's teacher sees the room, and none of the views.
    pub(super) fn shows_room(&self) -> bool {
        self.room.is_teacher() && !self.shell.shows_playground
    }

    /// Returns what the room's views may read.
    pub(super) fn room_view(&self) -> room::view::Context<'_> {
        room::view::Context {
            catalogue: &self.catalogue,
            build: &self.build,
            races: self.races(),
            lessons: &self.lessons,
        }
    }

    /// Lends out the race, the lab's experiments and the devices, to be changed together.
    pub(super) fn with_races(&mut self, change: impl FnOnce(&mut Scheduler, &mut Shell)) {
        let mut races =
            Scheduler { race: &mut self.race, agents: &mut self.agents, experiments: &mut self.lab.experiments };
        change(&mut races, &mut self.shell)
    }

    /// Lends out the data sets with their context.
    pub(super) fn with_data(&mut self, change: impl FnOnce(&mut DataState, &mut data::Context, &mut Shell)) {
        let mut context = data::Context { build: &mut self.build, locks: self.lessons.locks() };
        change(&mut self.data, &mut context, &mut self.shell)
    }

    /// Lends out the history with its context.
    pub(super) fn with_history(&mut self, change: impl FnOnce(&mut HistoryState, &mut history::Context, &mut Shell)) {
        let races =
            Scheduler { race: &mut self.race, agents: &mut self.agents, experiments: &mut self.lab.experiments };
        let mut context = history::Context { build: &mut self.build, races };
        change(&mut self.history, &mut context, &mut self.shell)
    }

    /// Lends out the sweep with its context.
    pub(super) fn with_sweep(&mut self, change: impl FnOnce(&mut SweepState, &mut sweep::Context, &mut Shell)) {
        let races =
            Scheduler { race: &mut self.race, agents: &mut self.agents, experiments: &mut self.lab.experiments };
        let locks = self.lessons.locks();
        let mut context = sweep::Context { build: &mut self.build, history: &mut self.history, races, locks };
        change(&mut self.sweep, &mut context, &mut self.shell)
    }

    /// Lends out the lessons with their context.
    pub(super) fn with_lessons<T>(
        &mut self,
        change: impl FnOnce(&mut LessonsState, &mut lessons::Context, &mut Shell) -> T,
    ) -> T {
        self.with_room(|_, context, shell| change(context.lessons, &mut context.page, shell))
    }

    /// Lends out the room with its context.
    pub(super) fn with_room<T>(
        &mut self,
        change: impl FnOnce(&mut RoomState, &mut room::Context, &mut Shell) -> T,
    ) -> T {
        let page = lessons::Context {
            catalogue: &self.catalogue.lessons,
            build: &mut self.build,
            agents: &mut self.agents,
            race: &mut self.race,
            history: &mut self.history,
            lab: &mut self.lab,
        };
        let mut context = room::Context { is_workshop: self.catalogue.workshop, lessons: &mut self.lessons, page };
        change(&mut self.room, &mut context, &mut self.shell)
    }
}
