//! The user's work apart from the race: how it is stored, and how a page that has just loaded takes it up again.

use std::collections::BTreeMap;

use derby_protocol::room::Assignment;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::action::Effect;
use super::choice::{self, SavedChoice};
use super::fragment::Link;
use super::history::Purpose;
use super::memory::{Recalled, RecalledRace, Slot};
use super::state::State;
use super::study::Progress;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Work {
    /// The fragment in the address bar, by which a reload is told from a new link.
    address: String,
    net: Option<SavedChoice>,
    lanes: Option<Vec<String>>,
    /// The ID of the open lesson.
    lesson: Option<String>,
    is_lesson_running: bool,
    /// By each lesson's ID.
    progress: BTreeMap<String, Progress>,
    /// The teacher's latest that the page has taken up.
    assignment: Option<Assignment>,
    /// Each overlay's number, and its race's ID in the history.
    overlaid: Vec<(usize, String)>,
    /// The names and specs of the races that a sweep has still to run.
    sweep: Vec<(String, Value)>,
}

impl State {
    /// When this changes, the work is to be stored anew. It is quick, since each of a run's events asks for it.
    pub(super) fn work_version(&self) -> impl PartialEq + use<> {
        let lesson = (self.study.guess, self.study.is_running, self.study.check.is_some(), self.progress.len());
        let overlaid: Vec<_> = self.history.overlaid.iter().map(|(_, race)| race.id()).collect();
        (self.choice.revision, self.linked(), lesson, overlaid, self.history.sweep.len())
    }

    pub(super) fn keep_work(&self) -> Effect {
        Effect::Remember(Slot::Work, serde_json::to_string(&self.work()).into_iter().collect())
    }

    /// For a link to the same room under another origin, which shares no storage with this one.
    pub(super) fn portable_work(&self) -> String {
        let mut work = Work { overlaid: Vec::new(), sweep: Vec::new(), ..self.work() };
        work.net.iter_mut().for_each(|net| net.undone.clear());
        serde_json::to_string(&work).unwrap_or_default()
    }

    fn work(&self) -> Work {
        let sweep = self.history.sweep.iter().filter(|_| !self.study.is_running);
        Work {
            address: self.address.clone(),
            net: Some(self.choice.save()),
            lanes: self.ticked.clone(),
            lesson: self.study.lesson.as_ref().map(|lesson| lesson.id.clone()),
            is_lesson_running: self.study.is_running,
            progress: self.progress.clone(),
            assignment: self.workshop.following.taken.clone(),
            overlaid: self.history.overlaid.iter().map(|(number, race)| (*number, race.id())).collect(),
            sweep: sweep.map(|(name, plan)| (name.clone(), plan.spec().to_value())).collect(),
        }
    }

    /// Returns whether the link is only the page's own address from before, and so has nothing new to say.
    pub(super) fn take_up(&mut self, link: &Link, recalled: &Recalled, effects: &mut Vec<Effect>) -> bool {
        let read = |json: &Option<String>| serde_json::from_str::<Work>(json.as_ref()?).ok();
        let mut work = read(&recalled.work).unwrap_or_default();
        let is_own_tab = recalled.own.contains(&Slot::Work);
        let mut is_reload = is_own_tab && work.address == link.text;
        if let Some(carried) = read(&link.work) {
            work = carried.over(work);
            is_reload = true;
        }
        let keeps_charts = is_reload || link.spec.is_none() && link.lesson.is_none();
        let mut is_held = false;
        if let Some(race) = recalled.race() {
            is_held = race.is_held;
            let is_wanted = link.spec.is_none() || is_reload && recalled.own.contains(&Slot::Race);
            self.take_up_race(race, link, is_wanted, effects);
        }
        // Storage of version 1 has no work, nor has a first visit.
        let spec = link.spec.clone().and_then(Result::ok).or(self.race.as_ref().map(|race| race.plan.spec().clone()));
        let net = work.net.or(spec.map(|spec| SavedChoice { draft: spec.to_value(), ..SavedChoice::default() }));
        net.into_iter().for_each(|net| self.choice.restore(net));
        self.ticked = work.lanes;
        self.progress = work.progress;
        self.workshop.following.taken = work.assignment;
        if let Some(id) = work.lesson.filter(|id| self.catalogue.lessons.iter().any(|lesson| lesson.id == *id)) {
            self.open_lesson(&id, false);
            self.study.was_cut_short = work.is_lesson_running && is_reload;
        }
        for (number, id) in work.overlaid.into_iter().filter(|_| keeps_charts) {
            effects.push(Effect::FetchRace(id, Purpose::Reload(Some(number))));
        }
        if is_own_tab && !is_held {
            self.take_up_sweep(work.sweep);
        }
        is_reload
    }

    /// A race that is not over is shown whatever the link says, since it may be holding a device.
    fn take_up_race(&mut self, recalled: RecalledRace, link: &Link, is_wanted: bool, effects: &mut Vec<Effect>) {
        if !recalled.elsewhere.is_empty() {
            self.tell(Ok(format!(
                "The latest race began in another tab. Only that tab can show {}, if it is still open.",
                recalled.elsewhere.join(", ")
            )));
        }
        let Some(mut race) = recalled.race else { return };
        let is_wanted = is_wanted || matches!(&link.spec, Some(Ok(spec)) if spec == race.plan.spec());
        // A race that was too long to remember here is in the history.
        if race.is_kept && race.lanes.iter().all(|lane| lane.record.started.is_none()) {
            let is_wanted = is_wanted && (link.lesson.is_none() || link.spec.is_some());
            return effects.extend(is_wanted.then(|| Effect::FetchRace(race.id(), Purpose::Reload(None))));
        }
        self.history.record(&mut race, effects);
        self.race = Some(race).filter(|race| is_wanted || !race.has_ended());
    }

    /// A sweep goes on after a race that outlasted the reload. Otherwise the page would start one unasked.
    fn take_up_sweep(&mut self, sweep: Vec<(String, Value)>) {
        if self.can_stop() {
            let races = sweep.into_iter().filter_map(|(name, spec)| Some((name, choice::plan_of(&spec)?)));
            self.history.sweep = races.collect();
        } else if let Some(names) = sweep.into_iter().map(|(name, _)| name).reduce(|all, name| format!("{all}; {name}"))
        {
            self.tell(Ok(format!("The reload ended the sweep. Its races so far are under History. Not run: {names}.")));
        }
    }
}

impl Work {
    /// Keeps what it can of the work that was done here earlier.
    fn over(mut self, earlier: Self) -> Self {
        for (id, progress) in earlier.progress {
            self.progress.entry(id).or_insert(progress);
        }
        if let (Some(net), Some(earlier)) = (&mut self.net, earlier.net) {
            net.undone = earlier.undone;
            net.undone.extend(Some(earlier.draft).filter(|draft| *draft != net.draft));
        }
        self
    }
}
