//! Lanes on agents, which can be out of reach or lack a blob.

use derby_protocol::wire::{Control, Request};
use serde_json::json;

use crate::app::Action;
use crate::app::tests::{HOME, Page};
use crate::build::BuildAction;
use crate::build::draft::Edit;
use crate::history::HistoryAction;
use crate::race::RaceAction;
use crate::shell::Effect;

#[test]
fn a_submission_is_sent_again_until_it_is_accepted() {
    let mut page = Page::open("#lanes=agent/cpu", true, true);
    page.start();
    let submit = page.sent()[0].clone();
    page.lose(HOME);
    page.welcome(true);
    assert_eq!(page.sent()[..2], [submit, Request::subscribe("s-1-3", 0)]);
    page.hear(HOME, json!({"type": "accepted", "run": "s-1-3"}));
    page.lose(HOME);
    page.welcome(true);
    assert_eq!(page.sent()[0], Request::subscribe("s-1-3", 0));
}

#[test]
fn an_agent_cannot_speak_for_another_lane() {
    let mut page = Page::open("#lanes=browser/cpu", true, true);
    page.start();
    page.hear(HOME, json!({"type": "event", "run": "s-1-0", "event": {"seq": 0, "type": "finished"}}));
    assert_eq!(page.states(), ["starting"]);
}

#[test]
fn a_lost_agent_gives_up_its_turn_and_catches_up_when_it_is_back() {
    let mut page = Page::open("", true, true);
    page.start();
    page.train(1, "a", 2.3, 1.0);
    page.lose(HOME);
    assert_eq!((page.states(), page.lanes()[1].record.losses.len()), (vec!["starting", "disconnected"], 5));
    page.welcome(true);
    assert_eq!(page.sent()[1..], [Request::subscribe("s-1-3", 2), Request::list(None)]);
    page.hear(HOME, json!({"type": "refused", "reason": "unknown_run", "run": "s-1-3", "message": "restarted"}));
    assert_eq!(page.states(), ["starting", "failed"]);
}

#[test]
fn a_stop_reaches_an_agent_that_was_away() {
    let mut page = Page::open("", true, true);
    page.start();
    page.act(Action::Race(RaceAction::Stop));
    assert_eq!(page.sent(), [Request::cancel("s-1-3")]);
    page.lose(HOME);
    assert_eq!(page.states(), ["cancelled"; 2]);
    page.welcome(true);
    assert_eq!(page.sent()[0], Request::cancel("s-1-3"));
}

#[test]
fn a_failed_run_runs_again_under_a_new_id_from_its_lane_or_from_the_list() {
    let mut page = Page::open("#lanes=agent/cpu", true, true);
    page.start();
    page.emit(0, json!({"type": "failed", "message": "The agent stopped."}));
    assert!(page.state.races().can_run_again(&page.lanes()[0]));
    page.act(Action::Race(RaceAction::RunAgain { run: "s-1-3".into() }));
    let spec = derby_spec::presets::first_visit().to_value();
    assert_eq!(
        page.sent(),
        [Request::submit_with_snapshots("s-2-0", "cpu", spec.clone()), Request::subscribe("s-2-0", 0)]
    );
    page.finish(0);

    let stored = |run, device| json!({"run": run, "device": device, "state": "failed", "spec": spec});
    page.hear(
        HOME,
        json!({"type": "runs", "runs": [stored("x-1-0", "cpu"), stored("x-1-1", "node/cpu"), stored("y-1-0", "gone")]}),
    );
    let open = |again| Action::History(HistoryAction::OpenRun { agent: HOME.into(), run: "x-1-0".into(), again });
    page.act(open(true));
    assert_eq!(page.sent(), [Request::submit_with_snapshots("s-3-0", "cpu", spec), Request::subscribe("s-3-0", 0)]);
    page.finish(0);
    page.act(open(false));
    assert_eq!(page.sent(), [Request::subscribe("x-1-0", 0), Request::subscribe("x-1-1", 0)]);
}

#[test]
fn an_agent_gets_the_blob_that_it_lacks_and_no_other() {
    let mut page = Page::open("#lanes=agent/cpu", false, true);
    let ours = "a".repeat(64);
    page.act(Action::Build(BuildAction::Edit(Edit::Set("/init".into(), ours.as_str().into()))));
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
    page.act(Action::Uploaded { agent: HOME.into(), digest: String::new(), outcome: Ok(()) });
    assert!(matches!(page.sent()[..], [Request::Submit { .. }, Request::Subscribe { .. }]));
}

#[test]
fn controls_during_an_upload_take_effect_with_the_next_submission() {
    let cases = [
        (RaceAction::StartStepping, None, &[Control::Pause, Control::Step][..]),
        (RaceAction::StartStepping, Some(Control::Resume), &[]),
        (RaceAction::Start, Some(Control::Pause), &[Control::Pause]),
    ];
    for (start, control, wanted) in cases {
        let mut page = Page::open("#lanes=agent/cpu", false, true);
        let digest = "a".repeat(64);
        page.act(Action::Build(BuildAction::Edit(Edit::Set("/init".into(), digest.as_str().into()))));
        page.act(Action::Race(start));
        let run = page.lanes()[0].run.clone();
        page.hear(
            HOME,
            json!({"type": "refused", "reason": "missing_blob", "message": "", "run": run, "digest": digest}),
        );
        if let Some(control) = control {
            page.act(Action::Race(RaceAction::Control(control)));
            assert_eq!(page.sent(), []);
        }
        page.act(Action::Uploaded { agent: HOME.into(), digest, outcome: Ok(()) });
        assert_eq!(page.sent()[2..], wanted.iter().map(|&control| Request::control(&run, control)).collect::<Vec<_>>());
    }
}
