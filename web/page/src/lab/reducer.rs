//! Starts, stops and saves experiments.

use derby_protocol::lab::{Experiment, Topic};

use super::action::LabAction;
use super::state::LabState;
use super::{csv, split};
use crate::agents::AgentsState;
use crate::build::BuildState;
use crate::race::{RaceState, Scheduler};
use crate::shell::{Effect, Shell};

/// What this reducer may read and use of the rest of the page.
pub(crate) struct Context<'a> {
    pub build: &'a BuildState,
    pub race: &'a mut RaceState,
    pub agents: &'a mut AgentsState,
}

pub(crate) fn reduce(lab: &mut LabState, action: LabAction, context: &mut Context, shell: &mut Shell) {
    let mut races = Scheduler { race: context.race, agents: context.agents, experiments: &mut lab.experiments };
    match action {
        LabAction::Measure(topic) => {
            let Some(plan) = context.build.plan.clone().ok().filter(|_| races.overview().can_start()) else { return };
            let experiment = Experiment::new(topic, (topic == Topic::Batch).then(|| plan.spec().to_value()));
            let offers = match topic {
                Topic::Split => split::pair(&lab.halves, races.overview()).map(split::halves).unwrap_or_default(),
                _ => races.overview().ticked_offers().filter(|offer| !offer.is_recording()).collect(),
            };
            let mut race = races.line_up(offers, plan, Some(experiment), shell);
            if topic == Topic::Split {
                split::join_halves(&mut race);
            }
            lab.experiments.retain(|earlier| earlier.topic() != Some(topic));
            lab.experiments.insert(0, race);
        }
        LabAction::ChooseHalf(half, lane) => lab.halves[half] = Some(lane),
        LabAction::Stop => races.stop_series(&mut shell.effects),
        LabAction::SaveCsv(topic) => {
            let file = lab.latest(topic).map(|race| csv::file(race, topic));
            shell.effects.extend(file.map(|(name, text)| Effect::SaveText { name, text }));
        }
        LabAction::SaveChart(id) => shell.effects.push(Effect::SaveChart(id)),
    }
}
