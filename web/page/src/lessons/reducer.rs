//! Opens and runs lessons, and follows their runs to the end.

use derby_protocol::catalogue::Lesson;
use derby_protocol::lab::Topic;

use super::action::LessonAction;
use super::check;
use super::state::LessonsState;
use crate::agents::{AgentsState, RunState};
use crate::build::{BuildState, draft};
use crate::history::HistoryState;
use crate::lab::{self, LabAction, LabState};
use crate::race::{Overview, Race, RaceState, Scheduler};
use crate::shell::{Shell, Tab, Undo};

/// What this reducer may read and use of the rest of the page. A lesson drives the page as its reader would.
pub(crate) struct Context<'a> {
    /// The lessons that the site has.
    pub catalogue: &'a [Lesson],
    pub build: &'a mut BuildState,
    pub agents: &'a mut AgentsState,
    pub race: &'a mut RaceState,
    pub history: &'a mut HistoryState,
    pub lab: &'a mut LabState,
}

impl Context<'_> {
    pub(crate) fn overview(&self) -> Overview<'_> {
        Overview { race: self.race, agents: self.agents, experiments: &self.lab.experiments }
    }

    pub(crate) fn scheduler(&mut self) -> Scheduler<'_> {
        Scheduler { race: self.race, agents: self.agents, experiments: &mut self.lab.experiments }
    }
}

pub(crate) fn reduce(lessons: &mut LessonsState, action: LessonAction, context: &mut Context, shell: &mut Shell) {
    match action {
        LessonAction::Open(id) => {
            if reopen(lessons, &id, context, shell) {
                set_up(lessons, context, shell);
            }
        }
        LessonAction::Guess(_) if lessons.is_running() || lessons.check.is_some() => {}
        LessonAction::Guess(choice) => lessons.guess = Some(choice),
        LessonAction::Run => run(lessons, context, shell),
        LessonAction::StartOver => {
            let Some(lesson) = lessons.lesson.as_ref().filter(|_| !lessons.is_running()) else { return };
            lessons.cleared = lessons.progress.remove_entry(&lesson.id);
            shell.inform_with_undo(
                "Cleared your guess and its result.",
                lessons.cleared.is_some().then_some(Undo::Lesson),
            );
            lessons.load_progress();
        }
        LessonAction::UndoStartOver => {
            lessons.progress.extend(lessons.cleared.take());
            lessons.load_progress();
        }
        LessonAction::Leave => leave(lessons, context),
    }
}

/// Opens a lesson that the teacher sends. Whoever has it open already goes on undisturbed.
pub(crate) fn open_unless_open(lessons: &mut LessonsState, id: &str, context: &mut Context, shell: &mut Shell) {
    if lessons.open_id() != Some(id) {
        reduce(lessons, LessonAction::Open(id.into()), context, shell);
    }
}

/// Opens a lesson, but leaves the net and the lanes as they are, as after a reload. Returns whether there is one.
pub(crate) fn reopen(lessons: &mut LessonsState, id: &str, context: &mut Context, shell: &mut Shell) -> bool {
    let Some(lesson) = context.catalogue.iter().find(|lesson| lesson.id == id).cloned() else {
        shell.complain(format!("There is no lesson {id:.60} here. Reload the page, or choose one under Lessons."));
        return false;
    };
    leave(lessons, context);
    shell.tab = Tab::default();
    lessons.own_log_scale = lesson.log_scale.map(|is_on| std::mem::replace(&mut context.race.chart.logarithmic, is_on));
    lessons.lesson = Some(lesson);
    lessons.load_progress();
    true
}

/// Gives the page the open lesson's first net and its lanes.
fn set_up(lessons: &LessonsState, context: &mut Context, shell: &mut Shell) {
    let Some(lesson) = &lessons.lesson else { return };
    let Some((_, spec)) = lesson.runs.first() else { return };
    let undo = context.build.displace(spec.clone(), context.race.spec());
    context.race.tick_if_offered(lesson.lanes.clone());
    context.history.clear_overlays();
    // It is in the history, and is not what the lesson is about.
    context.race.current.take_if(|race| race.has_ended());
    if undo.is_some() && lessons.locks().locks_some_of_the_spec() {
        shell.inform(
            "The lesson's net has taken the place of yours. After the lesson, Undo under Build brings yours back.",
        );
    } else if undo.is_some() {
        shell.inform_with_undo("The lesson's net has taken the place of yours.", undo);
    }
}

fn leave(lessons: &mut LessonsState, context: &mut Context) {
    if lessons.series == Some(context.race.series()) {
        context.race.upcoming.clear();
    }
    if let Some(is_on) = lessons.own_log_scale {
        context.race.chart.logarithmic = is_on;
    }
    lessons.close();
}

fn run(lessons: &mut LessonsState, context: &mut Context, shell: &mut Shell) {
    let is_ready = lessons.guess.is_some() && !context.overview().is_racing();
    let Some(lesson) = lessons.lesson.clone().filter(|_| is_ready) else { return };
    if let Some((_, spec)) = lesson.runs.first() {
        context.build.replace(spec.clone());
    }
    if !context.overview().can_start() || context.build.plan.is_err() {
        return;
    }
    context.race.begin_series();
    lessons.series = Some(context.race.series());
    lessons.records = vec![None; lesson.runs.len()];
    lessons.check = None;
    lessons.was_cut_short = false;
    if let Some(topic) = lesson.lab {
        let mut lab_context = lab::Context { build: context.build, race: context.race, agents: context.agents };
        return lab::reduce(context.lab, LabAction::Measure(topic), &mut lab_context, shell);
    }
    let runs = lesson.runs.into_iter().filter_map(|(name, spec)| Some((name, draft::plan_of(&spec)?)));
    context.race.upcoming = runs.collect();
    context.history.clear_overlays();
    context.scheduler().start_next(shell);
}

/// Goes on with the open lesson's runs after a reload, if the race on the page is one of them.
pub(crate) fn go_on(lessons: &mut LessonsState, context: &mut Context) {
    let race = context.race.current.as_ref();
    let is_its_run = |(name, _): &(String, _)| race.is_some_and(|race| race.name == *name);
    match lessons.lesson.as_ref().filter(|lesson| lesson.lab.is_none() && lesson.runs.iter().any(is_its_run)) {
        Some(lesson) => {
            lessons.records = vec![None; lesson.runs.len()];
            lessons.series = Some(context.race.series());
            lessons.was_cut_short = false;
        }
        None => context.race.upcoming.clear(),
    }
}

/// Takes in what the lesson's runs have come to. It is called after each action, before the next run starts.
pub(crate) fn follow_runs(lessons: &mut LessonsState, context: &mut Context) {
    if let Some(series) = lessons.series {
        let is_replaced = series != context.race.series();
        let is_over = !context.overview().is_racing() && context.race.upcoming.is_empty();
        if !is_replaced {
            collect_results(lessons, is_over, context);
        }
        if is_replaced || is_over {
            lessons.series = None;
            lessons.was_cut_short = is_replaced || lessons.check.is_none();
        }
    }
    lessons.save_progress();
}

fn collect_results(lessons: &mut LessonsState, is_over: bool, context: &mut Context) {
    let Some(lesson) = &lessons.lesson else { return };
    if lesson.lab.is_some() {
        let experiment = context.lab.latest(Topic::Matmul).filter(|race| is_over && !race.stopping);
        if let Some(race) = experiment.filter(|race| race.lanes.iter().any(|lane| lane.state() == RunState::Finished)) {
            lessons.check = Some(check::of_experiment(lesson, race));
        }
        return;
    }
    let Some(race) = &context.race.current else { return };
    let index_of = |race: &Race| lesson.runs.iter().position(|(name, _)| *name == race.name);
    if index_of(race).is_none() {
        return;
    }
    if context.build.spec() != Some(race.plan.spec()) {
        context.build.replace(race.plan.spec().to_value());
    }
    // After a reload, only the charts still have the earlier runs.
    for race in context.history.overlaid.iter().map(|(_, race)| race).chain([race]) {
        let ran = race.lanes.first().filter(|lane| matches!(lane.state(), RunState::Finished | RunState::Diverged));
        if let Some(index) = index_of(race).filter(|&index| lessons.records[index].is_none()) {
            lessons.records[index] = ran.map(|lane| lane.record.clone());
        }
    }
    if is_over {
        let records: Option<Vec<_>> = lessons.records.iter().map(Option::as_ref).collect();
        lessons.check = records.map(|records| check::of_runs(lesson, &records));
    }
}
