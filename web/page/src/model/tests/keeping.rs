use derby_protocol::wire::{Control, Request};
use serde_json::json;

use super::{HOME, Page};
use crate::model::action::{Action, AgentAction, Effect};
use crate::model::draft::{self, Edit};
use crate::model::history::HistoryAction;
use crate::model::sweep::Swept;

#[test]
fn a_sweep_runs_each_value_in_turn_and_only_that_setting_differs() {
    let mut page = Page::open("#lanes=agent/cpu", false, true);
    page.act(Action::History(HistoryAction::Sweep(Swept::LearningRate, "0,1 0.01, 1e-3".into())));
    for name in ["quick lr 0,1", "quick lr 0.01", "quick lr 1e-3"] {
        page.train(0, "a", 1.0, 1.0);
        page.finish(0);
        assert_eq!(page.kept().unwrap().1.name.unwrap(), name);
    }
    let races = page.state.history.overlaid.iter().map(|(_, race)| race).chain(&page.state.race);
    let rows = draft::differences(&races.map(|race| race.plan.spec()).collect::<Vec<_>>());
    assert_eq!(json!(rows), json!([["optimizer.lr", ["0.1", "0.01", "0.001"]]]));
}

#[test]
fn a_replay_ends_where_the_race_did_and_is_not_kept_again() {
    let mut page = Page::open("#lanes=agent/cpu", false, true);
    page.start();
    page.train(0, "a", 1.0, 6.0);
    page.finish(0);
    let record = page.lanes()[0].record.clone();
    page.act(Action::Replay);
    let mut ticks = 0;
    while page.effects.contains(&Effect::Tick) {
        assert!(page.lanes()[0].record.losses.is_empty());
        page.act(Action::ReplayTick);
        ticks += 1;
    }
    assert!((75..=76).contains(&ticks) && page.lanes()[0].record == record);
    assert!(!page.effects.iter().any(|effect| matches!(effect, Effect::KeepRace(..) | Effect::Send(..))));
}

#[test]
fn no_lane_starts_during_a_pause() {
    let mut page = Page::open("#lanes=browser/cpu,agent/cpu", false, true);
    page.start();
    page.act(Action::Control(Control::Pause));
    assert_eq!(page.sent(), [Request::control(&page.lanes()[1].run, Control::Pause)]);
    page.finish(1);
    assert_eq!(page.states(), ["waiting", "finished"]);
    page.act(Action::Control(Control::Resume));
    assert_eq!(page.states(), ["starting", "finished"]);
}

#[test]
fn an_agent_gets_the_blob_that_it_lacks_and_no_other() {
    let (mut page, ours) = (Page::open("#lanes=agent/cpu", false, true), "a".repeat(64));
    page.act(Action::Edit(Edit::Set("/init".into(), ours.as_str().into())));
    page.start();
    let run = page.lanes()[0].run.clone();
    for (digest, uploads) in [("b".repeat(64), false), (ours, true)] {
        page.hear(
            HOME,
            json!({"type": "refused", "reason": "missing_blob", "message": "", "run": run, "digest": digest}),
        );
        assert_eq!(page.effects.contains(&Effect::Upload { agent: HOME.into(), digest }), uploads);
    }
    page.hear(HOME, json!({"type": "refused", "reason": "unknown_run", "message": "", "run": run}));
    page.act(Action::Agent(AgentAction::Uploaded { agent: HOME.into(), digest: String::new(), outcome: Ok(()) }));
    assert!(matches!(page.sent()[..], [Request::Submit { .. }, Request::Subscribe { .. }]));
}
