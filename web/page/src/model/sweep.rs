//! A sweep: several races in a row, which differ in one setting.

use std::collections::VecDeque;

use derby_spec::Plan;

use super::action::Effect;
use super::draft::{self, Edit};
use super::history::MOST_OVERLAID;
use super::naming;
use super::race::Race;
use super::state::State;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Swept {
    LearningRate,
    BatchSize,
    Optimizer,
}

impl State {
    pub(super) fn start_sweep(&mut self, swept: Swept, values: &str, effects: &mut Vec<Effect>) {
        match self.plan_sweep(swept, values) {
            Ok(races) => {
                self.end_sweep();
                (self.history.sweep, self.history.overlaid) = (races, Vec::new());
                self.start_next_of_sweep(effects);
            }
            Err(problem) => self.tell(Err(format!("The sweep cannot run: {problem}."))),
        }
    }

    /// Drops the races that a sweep or a lesson has still to run, since something else takes their place.
    pub(super) fn end_sweep(&mut self) {
        self.history.sweep.clear();
        self.study.was_cut_short |= std::mem::take(&mut self.study.is_running);
    }

    /// Once a race of a sweep is over, it stays on the charts, and the next one starts.
    pub(super) fn go_on_with_sweep(&mut self, effects: &mut Vec<Effect>) {
        if !self.history.sweep.is_empty()
            && !self.is_racing()
            && self.hardware.is_known()
            && let Some(race) = self.race.take_if(|race| race.has_ended())
        {
            self.history.overlay(race, None);
            self.start_next_of_sweep(effects);
        }
    }

    pub(super) fn start_next_of_sweep(&mut self, effects: &mut Vec<Effect>) {
        if let Some((name, plan)) = self.history.sweep.pop_front() {
            self.start(plan, Some(name), effects);
        }
    }

    fn plan_sweep(&self, swept: Swept, values: &str) -> Result<VecDeque<(String, Plan)>, String> {
        // "0,01 0,1" has decimal commas, and "16,32" and "0.01, 0.1" are lists.
        let has_spaces = values.trim().contains([' ', ';']);
        let values = values
            .split(|c| c == ' ' || c == ';' || c == ',' && !has_spaces)
            .map(|value| value.trim_matches(','))
            .filter(|value| !value.is_empty());
        let race = |value: &str| {
            let (pointer, label, setting) = match swept {
                Swept::LearningRate => ("/optimizer/lr", "lr", draft::typed_number(value)),
                Swept::BatchSize => ("/batch_size", "batch", draft::typed_count(value)),
                Swept::Optimizer if self.choice.draft["optimizer"]["type"] == *value => {
                    ("/optimizer", "with", self.choice.draft["optimizer"].clone())
                }
                Swept::Optimizer => (
                    "/optimizer",
                    "with",
                    draft::template(draft::OPTIMIZERS, value).unwrap_or_else(|| serde_json::json!({"type": value})),
                ),
            };
            let mut spec = self.choice.draft.clone();
            draft::apply(&mut spec, Edit::Set(pointer.into(), setting));
            if self.choice.is_lesson_run() {
                spec["name"] = naming::EXPERIMENT.into();
            }
            if self.study.forbids(&self.choice.draft, &spec) {
                return Err("that setting is locked".into());
            }
            let plan =
                derby_spec::Spec::parse(spec.to_string()).and_then(|spec| Plan::among(spec, derby_dataset::BUILT_IN));
            plan.map(|plan| (format!("{} {label} {value:.20}", Race::name_of(&plan)), plan))
                .map_err(|error| error.to_string())
        };
        let races = values.take(MOST_OVERLAID + 2).map(race).collect::<Result<VecDeque<_>, _>>()?;
        (2..=MOST_OVERLAID + 1)
            .contains(&races.len())
            .then_some(races)
            .ok_or_else(|| format!("give 2 to {} values, with spaces between", MOST_OVERLAID + 1))
    }
}
