//! Plans a sweep: several races in a row, which differ in one setting.

use std::collections::VecDeque;

use derby_spec::{Plan, Spec};
use serde_json::json;

use super::state::MOST_OVERLAID;
use crate::build::draft::{self, Edit};
use crate::build::{BuildState, naming};
use crate::race::Race;
use crate::shell::Locks;
use crate::ui::numbers;

/// The most races of a sweep: the one on the page, and those that lie over it.
const MOST_RACES: usize = MOST_OVERLAID + 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SweptSetting {
    LearningRate,
    BatchSize,
    Optimizer,
}

/// Returns a name and a plan for each of the typed values, or why the sweep cannot run.
pub(super) fn plan(
    setting: SweptSetting,
    values: &str,
    build: &BuildState,
    locks: &Locks,
) -> Result<VecDeque<(String, Plan)>, String> {
    // "0,01 0,1" has decimal commas, and "16,32" and "0.01, 0.1" are lists.
    let has_spaces = values.trim().contains([' ', ';']);
    let values = values
        .split(|c| c == ' ' || c == ';' || c == ',' && !has_spaces)
        .map(|value| value.trim_matches(','))
        .filter(|value| !value.is_empty());
    let races = values.take(MOST_RACES + 1).map(|value| plan_race(setting, value, build, locks));
    let races = races.collect::<Result<VecDeque<_>, _>>()?;
    if !(2..=MOST_RACES).contains(&races.len()) {
        return Err(format!("give 2 to {MOST_RACES} values, with spaces between"));
    }
    Ok(races)
}

fn plan_race(setting: SweptSetting, typed: &str, build: &BuildState, locks: &Locks) -> Result<(String, Plan), String> {
    let optimizer = &build.draft["optimizer"];
    let (pointer, label, value) = match setting {
        SweptSetting::LearningRate => ("/optimizer/lr", "lr", numbers::typed_number(typed)),
        SweptSetting::BatchSize => ("/batch_size", "batch", numbers::typed_count(typed)),
        SweptSetting::Optimizer if optimizer["type"] == *typed => ("/optimizer", "with", optimizer.clone()),
        SweptSetting::Optimizer => {
            ("/optimizer", "with", draft::template(draft::OPTIMIZERS, typed).unwrap_or_else(|| json!({"type": typed})))
        }
    };
    let mut spec = build.draft.clone();
    draft::apply(&mut spec, Edit::Set(pointer.into(), value));
    if build.is_lesson_run() {
        spec["name"] = naming::EXPERIMENT.into();
    }
    if locks.forbids(&build.draft, &spec) {
        return Err("that setting is locked".into());
    }
    let plan = Spec::read(spec.to_string()).and_then(|spec| Plan::among(spec, derby_dataset::BUILT_IN));
    let plan = plan.map_err(|error| error.to_string())?;
    Ok((format!("{} {label} {typed:.20}", Race::name_of(&plan)), plan))
}
