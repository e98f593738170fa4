//! The page's one state, and the reducer that changes it. Each module with an `impl State` has a part of it.

use std::collections::BTreeMap;

use derby_protocol::catalogue::Catalogue;
use derby_protocol::{Event, EventKind};
use derby_spec::Spec;
use derby_studio::{Answer, Question};

use super::action::{Action, Attachment, Effect, Storage};
use super::agent::Contact;
use super::chart::{self, ChartOptions};
use super::choice::Choice;
use super::history::History;
use super::inside::Inside;
use super::lab::Lab;
use super::lane::{Lane, Launch};
use super::notice::{Notice, Undo};
use super::offer::{Hardware, Host, Offer};
use super::race::Race;
use super::sets::Sets;
use super::study::{Progress, Study};
use super::workshop::Workshop;
use super::{memory, replay};

/// The detail below the race.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tab {
    Draw,
    Mistakes,
    Build,
    Data,
    Compare,
    Lab,
    Lessons,
}

pub(crate) struct State {
    pub hardware: Hardware,
    pub catalogue: Catalogue,
    pub choice: Choice,
    pub all_at_once: bool,
    pub chart: ChartOptions,
    pub tab: Tab,
    pub inside: Inside,
    pub history: History,
    pub sets: Sets,
    pub lab: Lab,
    pub study: Study,
    pub workshop: Workshop,
    /// The latest news for the user, good or bad.
    pub notice: Option<Notice>,
    pub race: Option<Race>,
    /// Why the latest link or name for an agent was not taken.
    pub add_problem: Option<String>,
    /// Where the browser would not store what it was last given.
    pub refusing: Vec<Storage>,
    /// How far the reader has got with each lesson, by its ID.
    pub(super) progress: BTreeMap<String, Progress>,
    /// The fragment in the address bar.
    pub(super) address: String,
    /// The spec that the file of weights which is being read was saved with.
    pub(super) weights_saved_with: Option<Box<Spec>>,
    /// The ticked lanes, or `None` for the default ones.
    pub(super) ticked: Option<Vec<String>>,
    /// A lesson's lanes, until it is known which of them are on offer.
    pub(super) wanted_lanes: Option<Vec<String>>,
    /// With `races`, makes this page's run IDs unique.
    session: String,
    pub(super) races: usize,
}

impl State {
    pub(crate) fn new(mut hardware: Hardware, catalogue: Catalogue, session: String) -> Self {
        hardware.host = match catalogue {
            Catalogue { workshop: true, .. } => Host::Workshop,
            Catalogue { agent: true, .. } => Host::Agent,
            _ => Host::Site,
        };
        let lesson_runs = catalogue.lessons.iter().flat_map(|lesson| &lesson.runs).map(|(_, spec)| spec.clone());
        let choice = Choice::new(lesson_runs.collect());
        Self {
            hardware,
            catalogue,
            lab: Lab::default(),
            study: Study::default(),
            workshop: Workshop::default(),
            wanted_lanes: None,
            choice,
            all_at_once: false,
            chart: ChartOptions::default(),
            tab: Tab::Draw,
            inside: Inside::default(),
            history: History::default(),
            sets: Sets::default(),
            notice: None,
            race: None,
            add_problem: None,
            refusing: Vec::new(),
            progress: BTreeMap::new(),
            address: String::new(),
            weights_saved_with: None,
            ticked: None,
            session,
            races: 0,
        }
    }

    pub(crate) fn offers(&self) -> Vec<Offer> {
        let mut offers = self.hardware.offers(self.ticked.as_deref().unwrap_or_default());
        chart::spread_colours(offers.iter_mut().filter(|offer| self.is_ticked(offer)).map(|offer| &mut offer.index));
        offers
    }

    pub(crate) fn is_ticked(&self, offer: &Offer) -> bool {
        match &self.ticked {
            Some(lanes) => lanes.contains(&offer.lane),
            // A recording stands in for a missing rival.
            None if offer.is_recording() => {
                offer.venue.is_ok()
                    && self
                        .hardware
                        .offers(&[])
                        .iter()
                        .filter(|other| other.is_ticked_by_default() && !other.is_recording())
                        .count()
                        <= 1
            }
            // A whole room would queue for the agent.
            None => offer.is_ticked_by_default() && (!self.is_participant() || offer.lane.starts_with("browser/")),
        }
    }

    pub(crate) fn ticked_offers(&self) -> impl Iterator<Item = Offer> {
        self.offers().into_iter().filter(|offer| self.is_ticked(offer))
    }

    pub(crate) fn is_racing(&self) -> bool {
        self.lanes().any(Lane::is_live)
    }

    /// An agent in the browser's own machine is training on its CPU.
    pub(crate) fn needs_every_core(&self) -> bool {
        let is_on_our_cpu =
            |lane: &Lane| lane.venue.as_ref().is_some_and(|venue| venue.is_here && venue.device.hardware == "cpu");
        self.lanes().any(|lane| {
            lane.agent().is_some() && is_on_our_cpu(lane) && lane.state() == "running" && !lane.record.losses.is_empty()
        })
    }

    /// Also while the only lanes left are those of agents that are out of reach.
    pub(crate) fn can_stop(&self) -> bool {
        self.lanes().any(|lane| !lane.has_ended())
    }

    pub(crate) fn can_start(&self) -> bool {
        self.can_start_some_spec() && self.choice.plan.is_ok()
    }

    pub(crate) fn can_start_some_spec(&self) -> bool {
        !self.is_racing() && self.hardware.is_known() && self.ticked_offers().next().is_some()
    }

    pub(crate) fn can_run_again(&self, lane: &Lane) -> bool {
        let mut agents = self.hardware.agents.iter();
        lane.state() == "failed"
            && agents.any(|agent| Some(&*agent.link.address) == lane.agent() && agent.contact == Contact::Connected)
    }

    pub(crate) fn reduce(&mut self, action: Action) -> Vec<Effect> {
        let mut effects = Vec::new();
        let had_workers = self.worker_runs();
        let was_racing = self.is_racing();
        let milestones = self.milestones();
        let linked = self.linked();
        let work = self.work_version();
        let is_leaving = matches!(action, Action::Leave) && self.race.as_ref().is_some_and(|race| !race.has_ended());
        let is_loading = matches!(action, Action::OpenLink(_, Some(_)));
        let is_link = matches!(action, Action::OpenLink(..));
        self.apply_with_notices(action, &mut effects);
        self.follow_room(&mut effects);
        self.follow_lesson();
        self.race.iter_mut().for_each(|race| self.history.record(race, &mut effects));
        self.go_on_with_sweep(&mut effects);
        self.settle_lanes(is_link || self.choice.spec() != linked.0.as_ref());
        if !is_link && self.choice.plan.is_ok() && self.linked() != linked {
            self.write_address(&mut effects);
        }
        if is_link || self.work_version() != work {
            effects.push(self.keep_work());
        }
        // Before the next lane starts, so that the last one's worker has let go of the processor.
        if self.worker_runs() != had_workers {
            effects.push(Effect::KeepWorkers(self.worker_runs()));
        }
        self.races_mut().for_each(|race| race.launch(&mut effects));
        if is_leaving || !is_loading && self.milestones() != milestones {
            effects.extend(
                self.race
                    .as_ref()
                    .is_none_or(|race| race.replay.is_none())
                    .then(|| memory::keep_race(self.race.as_ref(), is_leaving)),
            );
        }
        if self.is_racing() != was_racing {
            effects.push(Effect::KeepAwake(!was_racing));
        }
        // Looking inside takes the processor, so it waits until no lane is being timed.
        self.inside.follow(self.race.as_ref().filter(|race| !race.is_live()), self.choice.spec());
        if !self.is_racing()
            && self.hardware.has_simd
            && matches!(self.tab, Tab::Draw | Tab::Mistakes)
            && self.hardware.is_known()
        {
            self.inside.pursue(self.tab == Tab::Mistakes, &mut effects);
        }
        effects
    }

    /// Applies an action within the lesson's locks, and keeps the notice true to what it has changed.
    fn apply_with_notices(&mut self, action: Action, effects: &mut Vec<Effect>) {
        self.notice.take_if(|notice| notice.is_problem && action.is_attempt());
        let notice = self.notice.clone();
        let revision = self.choice.revision;
        let weights = self.choice.draft["init"].clone();
        let is_loading = matches!(action, Action::OpenLink(_, Some(_)));
        let may_unlock = matches!(action, Action::OpenLink(..) | Action::Study(_) | Action::Room(_) | Action::TakeBack);
        let locked = (!may_unlock && self.study.locks_some_of_the_spec()).then(|| self.choice.draft.clone());
        self.apply(action, effects);
        if let Some(before) = locked.filter(|before| self.study.forbids(before, &self.choice.draft)) {
            self.choice.replace(before);
            self.tell(Err("The lesson or its link has locked that part of the spec.".into()));
        }
        if self.choice.revision != revision && self.notice == notice && !is_loading {
            // The user has moved on from the net that the notice is about.
            self.notice.take_if(|notice| matches!(notice.undo, Some(Undo::Net(_))));
            self.tell_of_weights(&weights);
        }
    }

    fn apply(&mut self, action: Action, effects: &mut Vec<Effect>) {
        match action {
            Action::OpenLink(link, recalled) => self.open_link(*link, recalled, effects),
            Action::ChoosePreset(preset) => self.choice.choose_preset(preset),
            Action::ChooseSubset(subset) => self.choice.choose_subset(subset),
            Action::Edit(edit) => self.choice.edit(edit),
            Action::TypeJson(text) => self.choice.type_json(text),
            Action::SpecPicked(text) => {
                let undo = Undo::Net(self.choice.draft.clone());
                self.choice.read_file(text);
                self.tell_with_undo("The file's spec is now under Build.".into(), Some(undo));
                self.show_tab(Tab::Build, effects);
            }
            Action::Undo => self.choice.undo(false),
            Action::Redo => self.choice.undo(true),
            Action::OpenTab(tab) => self.tab = tab,
            Action::ToggleLane(lane) => {
                let ticked = self.offers().into_iter().filter(|offer| self.is_ticked(offer) != (offer.lane == lane));
                self.ticked = Some(ticked.map(|offer| offer.lane).collect());
            }
            Action::ToggleAllAtOnce => self.all_at_once = !self.all_at_once,
            Action::Plot(options) => self.chart = options,
            Action::Start => {
                if let Some(plan) = self.choice.plan.clone().ok().filter(|_| self.can_start()) {
                    self.end_sweep();
                    self.start(plan, None, effects);
                }
            }
            Action::Measure(topic) => self.measure(topic, effects),
            Action::Study(action) => self.apply_to_study(action, effects),
            Action::Room(action) => self.apply_to_room(action, effects),
            Action::Stop => {
                self.history.sweep.clear();
                self.stop(effects);
            }
            Action::Control(control) => self.control(control, effects),
            Action::Replay => self.replay(effects),
            Action::ReplayTick => self.advance_replay(f64::from(replay::TICK_MS) / 1000.0, effects),
            Action::RunAgain { run } => self.run_again(&run),
            Action::Export(export) => effects.extend(self.export(export)),
            Action::Tell(Some(news)) => self.tell(news),
            Action::Tell(None) => self.notice = None,
            Action::TakeBack => self.take_back(effects),
            Action::Unshelved(entries, sets) => {
                let had_sets = self.sets.kept.len();
                self.list_history(entries);
                self.sets.list(sets);
                if self.sets.kept.len() > had_sets {
                    self.inside.retry_failures();
                }
            }
            Action::History(action) => self.apply_to_history(action, effects),
            Action::Inside(action) => self.inside.apply(action, effects),
            Action::Data(action) => self.apply_to_data(action, effects),
            Action::WeightsPicked(saved_with) => {
                self.weights_saved_with = saved_with;
                effects
                    .push(Effect::Ask(Question::ImportWeights { spec: self.choice.draft.clone() }, Attachment::Picked));
            }
            Action::Answered(question, answer) => self.hear_studio(&question, answer, effects),
            Action::Leave => {}
            Action::Stored(storage, is_taken) => {
                self.refusing.retain(|known| *known != storage);
                self.refusing.extend((!is_taken).then_some(storage));
            }
            Action::WebGpuProbed(webgpu) => {
                self.hardware.webgpu = Some(webgpu);
                self.greet_gpu(effects);
            }
            Action::Agent(action) => self.apply_to_agents(action, effects),
            Action::Downloading { race, fraction } => {
                if let Some(race) = self.downloading_race(race) {
                    race.download = Some(fraction);
                }
            }
            Action::Downloaded { race, failures } => {
                let Some(race) = self.downloading_race(race) else { return };
                race.download = None;
                for (engine, message) in failures {
                    let lanes = race.lanes.iter_mut().filter(|lane| lane.engine() == Some(engine));
                    lanes.for_each(|lane| lane.close(EventKind::failed(&message)));
                }
            }
            Action::WorkerEvent { run, event } => self.record(None, &run, event),
            Action::WorkerEnded { run, closing } => {
                self.lane_mut(None, &run).into_iter().for_each(|lane| lane.close(closing.clone()))
            }
        }
    }

    fn hear_studio(&mut self, question: &Question, answer: Result<Answer, String>, effects: &mut Vec<Effect>) {
        match (question, answer) {
            (Question::ImportData(_), answer) => self.sets.hear(answer, effects),
            (Question::ImportWeights { .. }, Ok(Answer::Weights(spec))) => self.load_weights(spec),
            (Question::ImportWeights { .. }, Err(problem)) => {
                self.tell(Err(format!("The weights cannot be loaded: {problem}.")))
            }
            (Question::Save { .. }, Err(problem)) => self.tell(Err(format!("The weights cannot be saved: {problem}."))),
            (_, answer) => self.inside.hear(question, answer),
        }
    }

    /// Brings a tab into view, for a file that was dropped somewhere else on the page.
    pub(super) fn show_tab(&mut self, tab: Tab, effects: &mut Vec<Effect>) {
        self.tab = tab;
        self.workshop.shows_playground = true;
        effects.push(Effect::Reveal("detail"));
    }

    pub(super) fn fresh_id(&mut self) -> String {
        self.races += 1;
        format!("{}-{}", self.session, self.races)
    }

    /// `agent` is who sent it, or `None` for a worker. Nobody can speak for another's lane.
    pub(super) fn record(&mut self, agent: Option<&str>, run: &str, event: Event) {
        let place = |race: &Race| race.lanes.iter().position(|lane| lane.run == run && lane.agent() == agent);
        if let Some((index, race)) = self.races_mut().find_map(|race| Some((place(race)?, race))) {
            race.apply(index, event);
        }
    }

    pub(super) fn lane_mut(&mut self, agent: Option<&str>, run: &str) -> Option<&mut Lane> {
        self.races_mut().flat_map(|race| &mut race.lanes).find(|lane| lane.run == run && lane.agent() == agent)
    }

    pub(super) fn lanes(&self) -> impl Iterator<Item = &Lane> {
        self.race.iter().chain(&self.lab.experiments).flat_map(|race| &race.lanes)
    }

    /// The race, and the lab's experiments.
    pub(super) fn races_mut(&mut self) -> impl Iterator<Item = &mut Race> {
        self.race.iter_mut().chain(&mut self.lab.experiments)
    }

    fn settle_lanes(&mut self, has_new_spec: bool) {
        if has_new_spec && !self.catalogue.recordings.is_empty() {
            let (digest, mut recordings) = (self.choice.spec().map(Spec::digest), self.catalogue.recordings.iter());
            self.hardware.recording =
                Some(recordings.find(|found| Some(&found.spec_digest) == digest.as_ref()).cloned());
        }
        if let Some(mut lanes) = self.wanted_lanes.take_if(|_| self.hardware.is_known()) {
            let offers = self.hardware.offers(&lanes);
            lanes.retain(|lane| offers.iter().any(|offer| offer.lane == *lane && offer.venue.is_ok()));
            self.ticked = Some(lanes).filter(|lanes| !lanes.is_empty());
        }
    }

    fn downloading_race(&mut self, number: usize) -> Option<&mut Race> {
        self.races_mut().find(|race| race.number == number && race.download.is_some())
    }

    fn worker_runs(&self) -> Vec<String> {
        self.lanes().filter(|lane| lane.has_worker() && !lane.has_ended()).map(|lane| lane.run.clone()).collect()
    }

    /// When these change, the race is worth remembering anew.
    fn milestones(&self) -> impl PartialEq + use<> {
        let lanes = self.lanes().map(|lane| (lane.run.clone(), lane.launch == Launch::Waiting, lane.has_ended()));
        (self.race.as_ref().map(|race| race.name.clone()), lanes.collect::<Vec<_>>())
    }
}
