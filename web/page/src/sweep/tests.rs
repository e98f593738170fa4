//! Sweeps: their races, their best run, and what outlasts a reload.

use serde_json::json;

use super::finding::Finding;
use super::setting::SweptSetting;
use super::state::Ending;
use super::{SweepAction, SweepState};
use crate::app::Action;
use crate::app::tests::Page;
use crate::build::{BuildAction, text};
use crate::race::RaceAction;

fn sweeping(setting: SweptSetting, values: &str) -> Page {
    let mut page = Page::open("#lanes=agent/cpu", true, true);
    for action in [SweepAction::Choose(setting), SweepAction::Type(values.into()), SweepAction::Run] {
        page.act(Action::Sweep(action));
    }
    page
}

/// Ends the present race with so many of 1,000 test images right, or with `None` lets it diverge.
fn score(page: &mut Page, correct: Option<usize>) {
    page.train(0, "a", 1.0, 1.0);
    let Some(correct) = correct else { return page.emit(0, json!({"type": "diverged"})) };
    page.emit(0, json!({"type": "evaluated", "step": 5, "loss": 1, "correct": correct, "total": 1000}));
    page.finish(0);
}

fn found(sweeps: &SweepState) -> String {
    let finding = Finding::of(sweeps.latest.as_ref().unwrap());
    finding.map(|finding| [vec![finding.headline], finding.remarks].concat().join(" ")).unwrap_or_default()
}

#[test]
fn a_sweep_runs_each_value_in_turn_and_only_that_setting_differs() {
    let mut page = sweeping(SweptSetting::LearningRate, "0,1 0.01, 1e-3");
    for name in ["quick lr 0,1", "quick lr 0.01", "quick lr 1e-3"] {
        score(&mut page, Some(900));
        assert_eq!(page.stored_race().unwrap().1.name.unwrap(), name);
    }
    let races = page.state.history.overlaid.iter().map(|(_, race)| race).chain(&page.state.race.current);
    let rows = text::differences(&races.map(|race| race.plan.spec()).collect::<Vec<_>>());
    assert_eq!(json!(rows), json!([["optimizer.lr", ["0.1", "0.01", "0.001"]]]));
}

#[test]
fn every_settings_suggestions_run_on_every_preset() {
    for preset in derby_spec::presets::ALL {
        for setting in SweptSetting::ALL {
            let mut page = Page::open("#lanes=agent/cpu", true, true);
            page.act(Action::Build(BuildAction::ChoosePreset(*preset)));
            page.act(Action::Sweep(SweepAction::Choose(setting)));
            page.act(Action::Sweep(SweepAction::Run));
            assert_eq!((&page.state.sweep.problem, page.state.race.upcoming.len()), (&None, 2), "{setting:?}");
        }
    }
}

#[test]
fn rates_that_were_set_during_a_race_do_not_overrule_a_swept_one() {
    let mut page = Page::open("#lanes=agent/cpu", true, true);
    page.set("/version", 2);
    page.set("/rate_changes", json!([{"step": 5, "lr": 0.001}]));
    page.sweep();
    page.act(Action::Sweep(SweepAction::Use(0)));
    assert!(
        [page.state.race.spec(), page.state.build.spec()].iter().all(|spec| spec.unwrap().rate_changes().is_empty())
    );
}

#[test]
fn wrong_values_are_refused_with_the_cause() {
    for (values, cause) in [
        ("0.1", "give 2 to 7 values"),
        ("1 2 3 4 5 6 7 8", "give 2 to 7 values"),
        ("0.1 0.2 1e-1", "the value 1e-1 is there twice"),
        ("0.1 fast", "fast"),
    ] {
        let page = sweeping(SweptSetting::LearningRate, values);
        assert!(page.state.sweep.problem.unwrap().contains(cause) && page.state.race.current.is_none(), "{values}");
    }
}

#[test]
fn the_best_run_is_named_with_what_speaks_against_it() {
    for (scores, expected) in [
        ([Some(800), Some(950), None], "Learning rate 0.2 did best: 95.00% of the test images right."),
        (
            [Some(800), Some(900), Some(950)],
            "right. It is the highest value tried, so a higher one may do better still.",
        ),
        ([Some(950), None, None], "right. It is the lowest value tried, so a lower one may do better still."),
        ([Some(947), Some(950), Some(100)], "right. Learning rate 0.1 came so close that luck may have decided."),
    ] {
        let mut page = sweeping(SweptSetting::LearningRate, "0.1 0.2 0.3");
        scores.into_iter().for_each(|correct| score(&mut page, correct));
        assert!(found(&page.state.sweep).ends_with(expected), "{}", found(&page.state.sweep));
    }
    let mut page = sweeping(SweptSetting::LearningRate, "100 200");
    (0..2).for_each(|_| score(&mut page, None));
    assert_eq!(found(&page.state.sweep), "");
}

#[test]
fn a_runs_value_goes_into_the_editor_as_one_step_to_undo() {
    let mut page = sweeping(SweptSetting::Optimizer, "sgd adamw");
    [950, 900].into_iter().for_each(|correct| score(&mut page, Some(correct)));
    let before = page.state.build.draft.clone();
    page.act(Action::Sweep(SweepAction::Use(0)));
    assert_eq!(page.state.build.draft["optimizer"]["type"], "sgd");
    assert_eq!(page.notice(), "The net now has the optimizer sgd. Start trains it.");
    page.act(Action::Build(BuildAction::Undo));
    assert_eq!(page.state.build.draft, before);
}

#[test]
fn a_stopped_sweep_keeps_its_results_through_a_later_race_and_a_reload() {
    let mut page = sweeping(SweptSetting::LearningRate, "0.1 0.2 0.3");
    score(&mut page, Some(900));
    page.train(0, "a", 1.0, 1.0);
    page.act(Action::Race(RaceAction::Stop));
    page.emit(0, json!({"type": "cancelled"}));
    page.start();
    score(&mut page, Some(990));
    let sweeps = page.reload().state.sweep;
    assert!(found(&sweeps).ends_with("90.00% of the test images right. Not every value was tried to the end."));
    let sweep = sweeps.latest.unwrap();
    let endings: Vec<_> = sweep.runs.iter().map(|run| Some(run.outcome.as_ref()?.ending)).collect();
    assert_eq!((endings, sweep.is_running), (vec![Some(Ending::Finished), Some(Ending::Stopped), None], false));
}

#[test]
fn a_sweep_on_an_agent_gathers_its_results_across_a_reload() {
    let mut page = sweeping(SweptSetting::BatchSize, "16 64");
    score(&mut page, Some(900));
    let mut page = page.reload();
    page.welcome(true);
    score(&mut page, Some(950));
    assert!(found(&page.state.sweep).starts_with("Batch size 64 did best"));
}

#[test]
fn a_stored_sweep_of_version_1_opens() {
    let sweeps = SweepState::read(Some(include_str!("../../../../tests/formats/page-sweep-v1.json")));
    assert!(found(&sweeps).starts_with("Learning rate 0.5 did best: 80.00%"), "{}", found(&sweeps));
}
