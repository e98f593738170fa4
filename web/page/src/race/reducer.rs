//! Applies the race's controls, and the news from its downloads and workers.

use derby_protocol::EventKind;

use super::action::{Export, RaceAction};
use super::lane::Launch;
use super::model::Race;
use super::replay::TICK_MS;
use super::scheduler::Scheduler;
use super::state::RaceState;
use super::{moves, rate, restore};
use crate::agents::AgentsState;
use crate::build::BuildState;
use crate::shell::{Effect, ReportOrder, Reported, Shell, StorageKey};

/// What this reducer may read and use of the rest of the page.
pub(crate) struct Context<'a> {
    pub build: &'a BuildState,
    pub agents: &'a mut AgentsState,
    pub experiments: &'a mut [Race],
}

pub(crate) fn reduce(race: &mut RaceState, action: RaceAction, context: &mut Context, shell: &mut Shell) {
    let mut races = Scheduler { race, agents: context.agents, experiments: context.experiments };
    match action {
        RaceAction::ToggleLane(lane) => {
            let overview = races.overview();
            let ticked =
                overview.offers().into_iter().filter(|offer| overview.is_ticked(offer) != (offer.lane == lane));
            races.race.ticked = Some(ticked.map(|offer| offer.lane).collect());
        }
        RaceAction::ToggleAllAtOnce => races.race.all_at_once = !races.race.all_at_once,
        RaceAction::ChooseWorkers(workers) => {
            races.race.cpu_workers = workers;
            shell.effects.push(Effect::StoreText(StorageKey::Workers, vec![workers.text()]));
        }
        RaceAction::Plot(options) => races.race.chart = options,
        RaceAction::Start | RaceAction::StartStepping => {
            if let Some(plan) = context.build.plan.clone().ok().filter(|_| races.overview().can_start()) {
                races.race.begin_series();
                races.start(plan, None, shell);
                if let Some(race) = races.race.current.as_mut().filter(|_| matches!(action, RaceAction::StartStepping))
                {
                    race.is_paused = true;
                    race.owes_first_step = true;
                }
            }
        }
        RaceAction::Stop => races.stop_series(&mut shell.effects),
        RaceAction::Control(control) => {
            if let Some(race) = &mut races.race.current {
                race.control(control, &mut shell.effects);
            }
        }
        RaceAction::ChangeRate { rate, watched } => rate::request(&mut races, rate, watched, shell),
        RaceAction::Replay => {
            if let Some(race) = &mut races.race.current {
                race.begin_replay(&mut shell.effects);
            }
        }
        RaceAction::ReplayTick => {
            if let Some(race) = &mut races.race.current {
                race.advance_replay(f64::from(TICK_MS) / 1000.0, &mut shell.effects);
            }
        }
        RaceAction::RunAgain { run } => races.run_again(&run, &mut shell.effects),
        RaceAction::Move { run, to } => moves::begin(&mut races, &run, &to, &mut shell.effects),
        RaceAction::CancelMove => moves::give_up(&mut races, None, shell),
        RaceAction::Checkpointed { run, step, digest } => {
            if let Some(lane) = races.races_mut().flat_map(|race| &mut race.lanes).find(|lane| lane.run == run) {
                lane.saved_step = Some(step);
                lane.checkpoint = Some(digest);
            }
        }
        RaceAction::CheckpointLost { run, problem } => {
            if let Some(moving) = moves::waiting_for(&mut races, &run) {
                moving.target.close(EventKind::failed(format!("Its checkpoint did not arrive: {problem}.")));
            }
        }
        RaceAction::Restored(saved) => restore::take_up(&mut races, saved, shell),
        RaceAction::HeldElsewhere => restore::leave_to_other_tab(races.race, shell),
        RaceAction::Export(form) => shell.effects.extend(races.race.current.as_ref().map(|race| export(race, form))),
        RaceAction::Downloading { race, fraction } => {
            if let Some(race) = downloading_race(&mut races, race) {
                race.download = Some(fraction);
            }
        }
        RaceAction::Downloaded { race, failures } => {
            let Some(race) = downloading_race(&mut races, race) else { return };
            race.download = None;
            for (engine, message) in failures {
                let lanes =
                    race.runs_mut().filter(|lane| lane.engine() == Some(engine) && lane.launch == Launch::Waiting);
                lanes.for_each(|lane| lane.close(EventKind::failed(&message)));
            }
        }
        RaceAction::WorkerEvent { run, event } => races.record(None, &run, event),
        RaceAction::WorkerEnded { run, closing } => {
            if let Some(lane) = races.lane_mut(None, &run) {
                lane.close(closing);
            }
        }
    }
}

fn downloading_race<'a>(races: &'a mut Scheduler, number: usize) -> Option<&'a mut Race> {
    races.races_mut().find(|race| race.number == number && race.download.is_some())
}

fn export(race: &Race, form: Export) -> Effect {
    match form {
        Export::Race => Effect::SaveRace { name: race.file_name("json"), race: Box::new(race.file()) },
        Export::Csv => {
            let lanes = match &race.imported.repeats {
                Some(all) => all.runs.iter().map(|run| run.lane.clone()).zip(all.records.clone()).collect(),
                None => race.lanes.iter().map(|lane| (lane.name.clone(), lane.record.clone())).collect(),
            };
            Effect::SaveCsv { name: race.file_name("csv"), race: race.name.clone(), lanes }
        }
        Export::Report => Effect::SaveReport(ReportOrder {
            file_name: Race::file_named("report", &race.name, "html"),
            title: race.name.clone(),
            races: vec![Reported::Shown(Box::new(race.file()))],
            baseline: None,
        }),
        Export::Chart(id) => Effect::SaveChart(id),
    }
}
