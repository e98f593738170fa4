//! The page's one state, and the reducer that changes it. Each module with an `impl State` has a part of it.

use derby_protocol::catalogue::Catalogue;
use derby_protocol::{Event, EventKind};
use derby_spec::Spec;
use derby_studio::{Answer, Question};

use super::action::{Action, Attachment, Effect, Export};
use super::agent::Contact;
use super::chart::ChartOptions;
use super::choice::Choice;
use super::history::History;
use super::inside::Inside;
use super::lab::Lab;
use super::lane::{Lane, Launch};
use super::memory;
use super::offer::{Hardware, Offer};
use super::race::Race;
use super::sets::Sets;
use super::study::Study;
use super::workshop::Workshop;
use super::{replay, script};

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
    pub notice: Option<Result<String, String>>,
    pub race: Option<Race>,
    /// Why the latest link or name for an agent was not taken.
    pub add_problem: Option<String>,
    /// The browser would not store something.
    pub forgetful: bool,
    /// The ticked lanes, or `None` for the default ones.
    pub(super) ticked: Option<Vec<String>>,
    /// A lesson's lanes, until it is known which of them are on offer.
    pub(super) wanted_lanes: Option<Vec<String>>,
    /// With `races`, makes this page's run IDs unique.
    session: String,
    pub(super) races: usize,
}

impl State {
    pub(crate) fn new(hardware: Hardware, catalogue: Catalogue, session: String) -> Self {
        Self {
            hardware,
            catalogue,
            lab: Lab::default(),
            study: Study::default(),
            workshop: Workshop::default(),
            wanted_lanes: None,
            choice: Choice::new(Ok(derby_spec::presets::first_visit())),
            all_at_once: false,
            chart: ChartOptions::default(),
            tab: Tab::Draw,
            inside: Inside::default(),
            history: History::default(),
            sets: Sets::default(),
            notice: None,
            race: None,
            add_problem: None,
            forgetful: false,
            ticked: None,
            session,
            races: 0,
        }
    }

    pub(crate) fn offers(&self) -> Vec<Offer> {
        self.hardware.offers(self.ticked.as_deref().unwrap_or_default())
    }

    pub(crate) fn is_ticked(&self, offer: &Offer) -> bool {
        match &self.ticked {
            Some(lanes) => lanes.contains(&offer.lane),
            // A recording stands in for a missing rival.
            None if offer.is_recording() => {
                offer.venue.is_ok()
                    && self
                        .offers()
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
        let (had_workers, milestones, mut effects) = (self.worker_runs(), self.milestones(), Vec::new());
        let is_leaving = matches!(action, Action::Leave) && !had_workers.is_empty();
        let (was_racing, is_loading) = (self.is_racing(), matches!(action, Action::OpenLink(_, Some(_))));
        let (is_link, linked) = (matches!(action, Action::OpenLink(..)), self.linked());
        let may_unlock = is_link || matches!(action, Action::Study(_) | Action::Room(_));
        let before = (!may_unlock && self.study.locks_some_of_the_spec()).then(|| self.choice.draft.clone());
        self.apply(action, &mut effects);
        if let Some(before) = before.filter(|before| self.study.forbids(before, &self.choice.draft)) {
            self.choice.replace(before);
            self.tell(Err("The lesson or its link has locked that part of the spec.".into()));
        }
        self.follow_room(&mut effects);
        self.follow_lesson();
        self.race.iter_mut().for_each(|race| self.history.record(race, &mut effects));
        self.go_on_with_sweep(&mut effects);
        self.settle_lanes(is_link || self.choice.spec() != linked.0.as_ref());
        if !is_link && self.choice.plan.is_ok() && self.linked() != linked {
            effects.push(Effect::SetFragment(self.fragment(self.ticked.as_deref(), true)));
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
                    .then(|| memory::keep_race(self.race.as_ref())),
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

    fn apply(&mut self, action: Action, effects: &mut Vec<Effect>) {
        match action {
            Action::OpenLink(link, recalled) => self.open_link(*link, recalled, effects),
            Action::ChoosePreset(preset) => self.choice.choose_preset(preset),
            Action::ChooseSubset(subset) => self.choice.choose_subset(subset),
            Action::Edit(edit) => self.choice.edit(edit),
            Action::TypeJson(text) => self.choice.type_json(text),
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
            Action::Tell(notice) => self.notice = notice,
            Action::Unshelved(mut entries, sets) => {
                entries.retain(|entry| self.history.entries.iter().all(|known| known.id != entry.id));
                self.history.entries.extend(entries);
                self.history.entries.sort_by(|a, b| b.time.total_cmp(&a.time));
                self.sets.kept.extend(sets);
            }
            Action::History(action) => self.apply_to_history(action, effects),
            Action::Inside(action) => self.inside.apply(action, effects),
            Action::Data(action) => self.apply_to_data(action, effects),
            Action::WeightsPicked => effects
                .push(Effect::Ask(Question::ImportWeights { spec: self.choice.draft.clone() }, Attachment::Picked)),
            Action::Answered(question, answer) => self.hear_studio(&question, answer),
            Action::Leave => {}
            Action::StorageRefused => self.forgetful = true,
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

    fn export(&self, export: Export) -> Option<Effect> {
        let (race, script) = (self.race.as_ref(), || self.choice.plan.as_ref().ok().map(script::pytorch));
        Some(match export {
            Export::Race => Effect::SaveRace { name: race?.file_name("json"), race: Box::new(race?.file()) },
            Export::Csv => {
                let lanes = race?.lanes.iter().map(|lane| (lane.name.clone(), lane.record.clone())).collect();
                Effect::SaveCsv { name: race?.file_name("csv"), race: race?.name.clone(), lanes }
            }
            Export::Link => {
                let lanes: Vec<_> = self.ticked_offers().map(|offer| offer.lane).collect();
                let text = self
                    .choice
                    .spec()
                    .map(|_| format!("{}#{}", self.hardware.address, self.fragment(Some(&lanes), false)))?;
                Effect::Copy { text, done: "Copied a link to this spec and these lanes. It holds no token." }
            }
            Export::Script => Effect::Copy {
                text: script()?,
                done: "Copied the script. Save it as train.py, and run it with Python and PyTorch.",
            },
            Export::ScriptFile => Effect::SaveText { name: "train.py".into(), text: script()? },
            Export::Chart(id) => Effect::SaveChart(id),
        })
    }

    fn hear_studio(&mut self, question: &Question, answer: Result<Answer, String>) {
        match (question, answer) {
            (Question::ImportData(_), answer) => self.sets.hear(answer),
            (Question::ImportWeights { .. }, Ok(Answer::Weights(spec))) => {
                self.choice.replace(spec);
                self.tell(Ok(
                    "Loaded the weights. The next race starts from them, and you can try them under Draw.".into()
                ));
            }
            (Question::ImportWeights { .. }, Err(problem)) => {
                self.tell(Err(format!("The weights cannot be loaded: {problem}.")))
            }
            (Question::Save { .. }, Err(problem)) => self.tell(Err(format!("The weights cannot be saved: {problem}."))),
            (_, answer) => self.inside.hear(question, answer),
        }
    }

    pub(super) fn tell(&mut self, notice: Result<String, String>) {
        self.notice = Some(notice);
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

    fn lanes(&self) -> impl Iterator<Item = &Lane> {
        self.race.iter().chain(&self.lab.experiments).flat_map(|race| &race.lanes)
    }

    /// The race, and the lab's experiments.
    pub(super) fn races_mut(&mut self) -> impl Iterator<Item = &mut Race> {
        self.race.iter_mut().chain(&mut self.lab.experiments)
    }

    /// What the address bar shows.
    fn linked(&self) -> (Option<Spec>, Option<Vec<String>>, Option<String>, Option<usize>) {
        let lesson = self.study.lesson.as_ref().map(|lesson| lesson.id.clone());
        (self.choice.spec().cloned(), self.ticked.clone(), lesson, self.workshop.following.sent)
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
    fn milestones(&self) -> Vec<(String, bool, bool)> {
        self.lanes().map(|lane| (lane.run.clone(), lane.launch == Launch::Waiting, lane.has_ended())).collect()
    }
}
