//! Plans a sweep's races from the typed values.

use derby_spec::{Plan, Spec};

use super::setting::SweptSetting;
use super::state::{MOST_RACES, Run};
use crate::build::draft;
use crate::build::{BuildState, naming};
use crate::race::Race;
use crate::shell::Locks;

/// Splits typed values. `0,01 0,1` has decimal commas, and `16,32` and `0.01, 0.1` are lists.
pub(super) fn split(values: &str) -> impl Iterator<Item = &str> {
    let has_spaces = values.trim().contains([' ', ';']);
    let parts = values.split(move |c| c == ' ' || c == ';' || c == ',' && !has_spaces);
    parts.map(|value| value.trim_matches(',')).filter(|value| !value.is_empty())
}

/// Returns a run and its plan for each of the typed values, or why the sweep cannot run.
pub(super) fn plan(
    setting: SweptSetting,
    values: &str,
    build: &BuildState,
    locks: &Locks,
) -> Result<Vec<(Run, Plan)>, String> {
    let mut runs = Vec::<(Run, Plan)>::new();
    for typed in split(values).take(MOST_RACES + 1) {
        let (run, plan) = plan_run(setting, typed, build, locks)?;
        if runs.iter().any(|(earlier, _)| earlier.value == run.value || earlier.name == run.name) {
            return Err(format!("the value {} is there twice; remove one", run.typed));
        }
        runs.push((run, plan));
    }
    if !(2..=MOST_RACES).contains(&runs.len()) {
        return Err(format!("give 2 to {MOST_RACES} values, with spaces between"));
    }
    Ok(runs)
}

fn plan_run(setting: SweptSetting, typed: &str, build: &BuildState, locks: &Locks) -> Result<(Run, Plan), String> {
    let value = setting.value(typed, &build.draft);
    let mut spec = build.draft.clone();
    setting.edits(&value, &build.draft).for_each(|edit| draft::apply(&mut spec, edit));
    if build.is_lesson_run() {
        spec["name"] = naming::EXPERIMENT.into();
    }
    if locks.forbids(&build.draft, &spec) {
        return Err("that setting is locked".into());
    }
    let plan = Spec::read(spec.to_string()).and_then(|spec| Plan::among(spec, derby_dataset::BUILT_IN));
    let plan = plan.map_err(|error| error.to_string())?;
    let typed = format!("{typed:.20}");
    let name = format!("{} {} {typed}", Race::name_of(&plan), setting.short_name());
    Ok((Run { typed, value, name, digest: plan.spec().digest(), outcome: None }, plan))
}
