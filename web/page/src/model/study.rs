//! The lesson that is open: its set-up, the reader's guess, and the check of that against the real runs.

use derby_protocol::Record;
use derby_protocol::catalogue::{Lesson, Measure, Part, Pick};
use derby_protocol::lab::Topic;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::action::Effect;
use super::notice::Undo;
use super::state::{State, Tab};
use super::{choice, lab};

/// Where each part that can be locked lies in a spec.
const IN_THE_SPEC: [(Part, &str); 6] = [
    (Part::Layers, "layers"),
    (Part::Optimizer, "optimizer"),
    (Part::Schedule, "schedule"),
    (Part::Batch, "batch_size"),
    (Part::Epochs, "epochs"),
    (Part::Data, "data"),
];

pub(crate) enum StudyAction {
    /// By its ID.
    Open(String),
    Guess(usize),
    Run,
    /// Forgets the guess and the result.
    StartOver,
    Leave,
}

/// What a link locks and hides, besides what its lesson does.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Guards {
    pub lock: Vec<Part>,
    pub hide: Vec<Part>,
}

#[derive(Default)]
pub(crate) struct Study {
    pub lesson: Option<Lesson>,
    pub guards: Guards,
    pub guess: Option<usize>,
    pub is_running: bool,
    /// Its latest runs ended without a result.
    pub was_cut_short: bool,
    /// For each of the lesson's runs that has come to its end, its first lane's.
    records: Vec<Option<Record>>,
    pub check: Option<Check>,
}

/// How far the reader has got with a lesson. It outlasts the lesson's card, and the page.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Progress {
    /// Of the lesson's runs and question, which its author may change.
    digest: String,
    guess: Option<usize>,
    check: Option<Check>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Check {
    /// Each with its name. A run that diverged has none.
    pub figures: Vec<(String, Option<f64>)>,
    /// The choices that held.
    pub right: Vec<usize>,
    /// For each run.
    pub timings: Vec<Timing>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Timing {
    /// Training plus evaluation.
    pub seconds: f64,
    pub images_per_second: Option<f64>,
}

impl Study {
    pub(crate) fn hides(&self, part: Part) -> bool {
        self.guards.hide.iter().chain(self.lesson.iter().flat_map(|lesson| &lesson.hide)).any(|&hidden| hidden == part)
    }

    /// What is hidden cannot be changed either.
    pub(crate) fn locks(&self, part: Part) -> bool {
        let mut locked = self.guards.lock.iter().chain(self.lesson.iter().flat_map(|lesson| &lesson.lock));
        self.hides(part) || locked.any(|&locked| locked == part)
    }

    /// So a preset or typed JSON, which can change anything, is locked too.
    pub(crate) fn locks_some_of_the_spec(&self) -> bool {
        IN_THE_SPEC.iter().any(|&(part, _)| self.locks(part))
    }

    pub(super) fn forbids(&self, before: &Value, after: &Value) -> bool {
        IN_THE_SPEC.iter().any(|&(part, key)| self.locks(part) && before[key] != after[key])
    }

    pub(crate) fn choices(&self) -> Vec<&str> {
        match &self.lesson {
            Some(lesson) if lesson.guess.pick.is_some() => lesson.runs.iter().map(|(name, _)| &**name).collect(),
            lesson => lesson.iter().flat_map(|lesson| &lesson.guess.choices).map(|band| &*band.text).collect(),
        }
    }
}

impl State {
    pub(super) fn apply_to_study(&mut self, action: StudyAction, effects: &mut Vec<Effect>) {
        match action {
            StudyAction::Open(id) => self.open_lesson(&id, true),
            StudyAction::Guess(_) if self.study.is_running || self.study.check.is_some() => {}
            StudyAction::Guess(choice) => self.study.guess = Some(choice),
            StudyAction::Run => self.run_lesson(effects),
            StudyAction::StartOver => {
                let Some(lesson) = self.study.lesson.as_ref().filter(|_| !self.study.is_running) else { return };
                let undo = self.progress.remove_entry(&lesson.id).map(|(id, progress)| Undo::Lesson(id, progress));
                self.tell_with_undo("Cleared your guess and its result.".into(), undo);
                self.recall_progress();
            }
            StudyAction::Leave => self.leave_lesson(),
        }
    }

    pub(super) fn restore_progress(&mut self, id: String, progress: Progress) {
        self.progress.insert(id, progress);
        self.recall_progress();
    }

    fn recall_progress(&mut self) {
        let Some(lesson) = &self.study.lesson else { return };
        let progress = self.progress.get(&lesson.id).filter(|progress| progress.digest == digest(lesson));
        self.study.guess = progress.and_then(|progress| progress.guess);
        self.study.check = progress.and_then(|progress| progress.check.clone());
    }

    fn note_progress(&mut self) {
        let Study { lesson: Some(lesson), guess: guess @ Some(_), check, .. } = &self.study else { return };
        if self.progress.get(&lesson.id).is_none_or(|known| known.guess != *guess || known.check != *check) {
            let progress = Progress { digest: digest(lesson), guess: *guess, check: check.clone() };
            self.progress.insert(lesson.id.clone(), progress);
        }
    }

    /// Opens a lesson that the teacher sends. Whoever has it open already goes on undisturbed.
    pub(super) fn take_up_lesson(&mut self, id: &str) {
        if self.study.lesson.as_ref().is_none_or(|lesson| lesson.id != id) {
            self.open_lesson(id, true);
        }
    }

    /// A link's own locks stay, unless they came with the lesson.
    pub(super) fn leave_lesson(&mut self) {
        if self.study.is_running {
            self.history.sweep.clear();
        }
        if self.study.lesson.is_some() {
            self.study = Study::default();
        }
    }

    /// Without `set_up` the spec and the lanes stay as they are, as after a reload.
    pub(super) fn open_lesson(&mut self, id: &str, set_up: bool) {
        let Some(lesson) = self.catalogue.lessons.iter().find(|lesson| lesson.id == id).cloned() else {
            return self
                .tell(Err(format!("There is no lesson {id:.60} here. Reload the page, or choose one under Lessons.")));
        };
        self.leave_lesson();
        let mut undo = None;
        if let Some((_, spec)) = lesson.runs.first().filter(|_| set_up) {
            undo = self.replace_net(spec.clone());
            self.wanted_lanes.clone_from(&lesson.lanes);
            self.history.overlaid.clear();
            // It is in the history, and is not what the lesson is about.
            self.race.take_if(|race| race.has_ended());
        }
        self.tab = if lesson.lab.is_some() { Tab::Lab } else { Tab::Draw };
        self.study.lesson = Some(lesson);
        self.recall_progress();
        if undo.is_some() && self.study.locks_some_of_the_spec() {
            self.tell(Ok(
                "The lesson's net has taken the place of yours. After the lesson, Undo under Build brings yours back."
                    .into(),
            ));
        } else if undo.is_some() {
            self.tell_with_undo("The lesson's net has taken the place of yours.".into(), undo);
        }
    }

    fn run_lesson(&mut self, effects: &mut Vec<Effect>) {
        let Some(lesson) = self.study.lesson.clone().filter(|_| self.study.guess.is_some() && !self.is_racing()) else {
            return;
        };
        lesson.runs.first().into_iter().for_each(|(_, spec)| self.choice.replace(spec.clone()));
        if !self.can_start() {
            return;
        }
        self.end_sweep();
        self.study.records = vec![None; lesson.runs.len()];
        self.study.check = None;
        (self.study.is_running, self.study.was_cut_short) = (true, false);
        if let Some(topic) = lesson.lab {
            self.tab = Tab::Lab;
            return self.measure(topic, effects);
        }
        let runs = lesson.runs.into_iter().filter_map(|(name, spec)| Some((name, choice::plan_of(&spec)?)));
        (self.history.sweep, self.history.overlaid) = (runs.collect(), Vec::new());
        self.start_next_of_sweep(effects);
    }

    /// After each action, and before a sweep moves on.
    pub(super) fn follow_lesson(&mut self) {
        // The locks are for the class.
        if self.is_teacher() {
            self.study.lesson.iter_mut().for_each(|lesson| (lesson.lock, lesson.hide) = Default::default());
        }
        let was_running = self.study.is_running;
        self.check_guess();
        if was_running && !self.study.is_running {
            self.study.was_cut_short = self.study.check.is_none();
        }
        self.note_progress();
    }

    fn check_guess(&mut self) {
        let is_over = !self.is_racing() && self.history.sweep.is_empty();
        let Study { lesson: Some(lesson), records, check, is_running: is_running @ true, .. } = &mut self.study else {
            return;
        };
        *is_running = !is_over;
        if lesson.lab.is_some() {
            let race = self.lab.latest(Topic::Matmul).filter(|race| is_over && !race.stopping);
            if let Some(race) = race.filter(|race| race.lanes.iter().any(|lane| lane.state() == "finished")) {
                let sides = lab::crossovers(race)
                    .into_iter()
                    .map(|(lane, _, at)| (lane.name.clone(), at.with_copies.map(|side| side as f64)));
                let figures: Vec<_> = sides.collect();
                let right = band_of(lesson, figures.iter().filter_map(|(_, side)| *side).fold(f64::INFINITY, f64::min));
                *check = Some(Check { figures, right, timings: Vec::new() });
            }
            return;
        }
        let Some(race) = &self.race else { return };
        let Some(index) = lesson.runs.iter().position(|(name, _)| *name == race.name) else { return };
        if self.choice.spec() != Some(race.plan.spec()) {
            self.choice.replace(race.plan.spec().to_value());
        }
        let ran = race.lanes.first().filter(|lane| ["finished", "diverged"].contains(&lane.state()));
        if records[index].is_none() {
            records[index] = ran.map(|lane| lane.record.clone());
        }
        if is_over {
            *check =
                records.iter().map(Option::as_ref).collect::<Option<Vec<_>>>().map(|records| checked(lesson, &records));
        }
    }
}

fn checked(lesson: &Lesson, records: &[&Record]) -> Check {
    let figure = |record: &Record| match lesson.guess.measure {
        _ if record.closing.as_ref()?.closing_type() != Some("finished") => None,
        Measure::Accuracy => record.accuracy(),
        Measure::TestLoss => record.evaluations.last().map(|at| at.loss),
        Measure::Seconds => Some(record.seconds()),
        Measure::ImagesPerSecond => record.images_per_second(),
        _ => Some(record.train_seconds / record.losses.len() as f64),
    };
    let values: Vec<_> = records.iter().map(|record| figure(record)).collect();
    let best = |better: fn(f64, f64) -> f64| {
        let best = values.iter().flatten().copied().reduce(better);
        (0..values.len()).filter(|&index| best.is_some() && values[index] == best).collect()
    };
    let (mut figures, mut last) = (
        lesson.runs.iter().map(|(name, _)| name.clone()).zip(values.clone()).collect::<Vec<_>>(),
        values[values.len() - 1],
    );
    if lesson.guess.measure == Measure::StepRatio {
        last = values[0].zip(last).map(|(first, last)| first / last);
        figures.push(("The first over the last".into(), last));
    }
    let right = match lesson.guess.pick {
        Some(Pick::Lowest) => best(f64::min),
        Some(_) => best(f64::max),
        None => last.map(|figure| band_of(lesson, figure)).unwrap_or_default(),
    };
    let timing = |record: &&Record| Timing { seconds: record.seconds(), images_per_second: record.images_per_second() };
    Check { figures, right, timings: records.iter().map(timing).collect() }
}

fn digest(lesson: &Lesson) -> String {
    hex::encode(&Sha256::digest(json!([lesson.runs, lesson.guess, lesson.lab]).to_string())[..8])
}

fn band_of(lesson: &Lesson, figure: f64) -> Vec<usize> {
    lesson.guess.choices.iter().position(|band| band.below.is_none_or(|below| figure < below)).into_iter().collect()
}
