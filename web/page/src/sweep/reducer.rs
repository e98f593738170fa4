//! Starts a sweep, gathers its results, and hands a run's value to the editor.

use super::action::SweepAction;
use super::plan;
use super::state::{Ending, Outcome, Sweep, SweepState};
use crate::build::BuildState;
use crate::history::HistoryState;
use crate::race::{Race, RaceState, Scheduler, plot};
use crate::shell::{Locks, Shell};

/// What this reducer may read and use of the rest of the page.
pub(crate) struct Context<'a> {
    pub build: &'a mut BuildState,
    pub history: &'a mut HistoryState,
    pub races: Scheduler<'a>,
    pub locks: Locks,
}

pub(crate) fn reduce(sweeps: &mut SweepState, action: SweepAction, context: &mut Context, shell: &mut Shell) {
    sweeps.problem = None;
    match action {
        SweepAction::Choose(setting) => {
            sweeps.setting = setting;
            sweeps.typed = None;
        }
        SweepAction::Type(values) => sweeps.typed = Some(values),
        SweepAction::Run => sweeps.problem = start(sweeps, context, shell).err(),
        SweepAction::Use(index) => {
            let Some(sweep) = &sweeps.latest else { return };
            let Some(run) = sweep.runs.get(index) else { return };
            sweep.setting.edits(&run.value, &context.build.draft).for_each(|edit| context.build.edit(edit));
            shell.inform(format!("The net now has {}. Start trains it.", sweep.setting.with_value(&run.typed)));
        }
    }
}

fn start(sweeps: &mut SweepState, context: &mut Context, shell: &mut Shell) -> Result<(), String> {
    if !context.races.overview().can_start() || context.build.plan.is_err() {
        return Ok(());
    }
    let values = sweeps.values(&context.build.draft);
    let planned = plan::plan(sweeps.setting, &values, context.build, &context.locks)?;
    let (runs, plans): (Vec<_>, Vec<_>) = planned.into_iter().unzip();
    let chance = plans[0].spec().synthetic().is_none().then(|| plot::chance(&plans[0]));
    let sweep = Sweep {
        setting: sweeps.setting,
        net: Race::name_of(&plans[0]),
        chance,
        first_accuracy: plot::first_accuracy(&plans[0]),
        runs,
        is_running: true,
    };
    context.history.clear_overlays();
    context.races.race.begin_series();
    context.races.race.upcoming = sweep.runs.iter().map(|run| run.name.clone()).zip(plans).collect();
    context.races.start_next(shell);
    shell.effects.push(sweep.store());
    sweeps.latest = Some(sweep);
    Ok(())
}

/// Notes the result of the sweep's race once that is over, and the sweep's end. Call it before the next race starts.
pub(crate) fn follow(sweeps: &mut SweepState, races: &RaceState, shell: &mut Shell) {
    let Some(sweep) = &mut sweeps.latest else { return };
    let Some(index) = sweep.present() else { return };
    let along = sweep.along();
    let is_next = |name: &str| races.upcoming.front().is_some_and(|(next, _)| next == name);
    let run = &mut sweep.runs[index];
    match races.current.as_ref().filter(|race| race.name == run.name) {
        Some(race) if race.has_ended() => {
            let is_amended = race.plan.spec().digest() != run.digest;
            run.outcome = Outcome::of(race, along)
                .map(|outcome| if is_amended { Outcome { ending: Ending::Amended, ..outcome } } else { outcome });
            sweep.is_running = sweep.runs.get(index + 1).is_some_and(|next| is_next(&next.name));
        }
        Some(_) => return,
        None if is_next(&run.name) => return,
        None => sweep.is_running = false,
    }
    shell.effects.push(sweep.store());
}
