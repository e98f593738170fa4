//! Moving a paused lane to another device.

use derby_protocol::wire::{Control, Request};
use serde_json::{Value, json};

use crate::app::Action;
use crate::app::tests::{HOME, Page};
use crate::race::RaceAction;
use crate::shell::Effect;

/// The run to which the only lane is moving.
const TARGET: usize = 1;

impl Page {
    fn welcome_with_checkpoints(&mut self) {
        let devices = ["cpu", "torch-cpu"].map(|id| json!({"id": id, "host": "h", "hardware": "cpu"}));
        let welcome = json!({
            "type": "welcome", "version": 1, "host": "h", "devices": devices, "takes_checkpoints": true,
            "takes_amend": true, "spec_version": 2
        });
        self.hear(HOME, welcome);
    }

    /// Returns a page whose only lane is paused at step 5.
    fn paused_on(lane: &str) -> Self {
        let mut page = Self::open(&format!("#lanes={lane}"), true, false);
        page.welcome_with_checkpoints();
        page.start();
        page.train(0, "a", 1.0, 1.0);
        assert!(page.destinations().is_empty());
        page.act(Action::Race(RaceAction::Control(Control::Pause)));
        page.emit(0, json!({"type": "paused"}));
        page
    }

    fn destinations(&self) -> Vec<String> {
        self.state.races().destinations(&self.lanes()[0]).into_iter().map(|offer| offer.lane).collect()
    }

    /// Begins a move, up to where the other device has been asked to start. Returns the run there.
    fn move_to(&mut self, to: &str) -> String {
        self.act(Action::Race(RaceAction::Move { run: self.lanes()[0].run.clone(), to: to.into() }));
        self.download();
        self.checkpoint(0);
        self.state.races().lanes().nth(TARGET).unwrap().run.clone()
    }

    fn arrive(&mut self) {
        self.emit(TARGET, json!({"type": "started", "spec_digest": "a"}));
        self.emit(TARGET, json!({"type": "restored", "step": 5, "moved": "Uploaded."}));
    }

    fn types(&self) -> Vec<Value> {
        self.lanes()[0].events.iter().map(|event| json!(event)["type"].clone()).collect()
    }
}

#[test]
fn a_browsers_lane_goes_on_on_an_agent_as_one_run_that_is_not_ranked() {
    let mut page = Page::paused_on("browser/cpu");
    assert_eq!(page.destinations(), ["browser/gpu", "browser/burn", "agent/cpu", "agent/torch-cpu"]);
    let run = page.move_to("agent/cpu");
    let submission = json!(page.sent()[0]);
    assert_eq!((&submission["checkpoint"], &submission["paused"]), (&json!("at 5"), &json!(true)));
    assert_eq!(page.sent()[2], Request::control(&run, Control::Pause));
    page.hear(HOME, json!({"type": "refused", "reason": "missing_blob", "run": run, "digest": "at 5", "message": ""}));
    assert_eq!(page.effects, [Effect::Upload { agent: HOME.into(), digest: "at 5".into() }]);
    page.act(Action::Uploaded { agent: HOME.into(), digest: "at 5".into(), outcome: Ok(()) });
    let submission = json!(page.sent()[0]);
    assert_eq!((&submission["checkpoint"], &submission["paused"]), (&json!("at 5"), &json!(true)));
    page.arrive();
    assert!(page.effects.contains(&Effect::KeepWorkers(Vec::new())) && page.sent().is_empty());
    page.emit(0, json!({"type": "paused"}));

    let mut page = page.reload();
    page.welcome_with_checkpoints();
    page.take_up(Vec::new());
    assert_eq!(page.sent()[0], Request::subscribe(&run, 3));
    page.emit(0, json!({"type": "resumed"}));
    page.emit(0, json!({"type": "progress", "first_step": 5, "losses": [2]}));
    page.finish(0);
    assert_eq!(page.types(), ["started", "progress", "paused", "restored", "resumed", "progress", "finished"]);
    let (id, file) = page.stored_race().unwrap();
    let moved = "It moved from browser/cpu to agent/cpu at step 5, so it is not ranked.";
    assert_eq!((&*id, file.lanes[0].rank, file.lanes[0].record().moved.as_deref()), ("s-1-0", None, Some(moved)));
}

#[test]
fn an_agents_run_is_cancelled_only_when_the_browser_has_taken_it_over() {
    let mut page = Page::paused_on("agent/cpu");
    page.emit(0, json!({"type": "snapshots", "snapshots": [{"step": 5, "digest": "there"}]}));
    page.act(Action::Race(RaceAction::Move { run: "s-1-3".into(), to: "browser/cpu".into() }));
    assert_eq!(page.sent(), [Request::Checkpoint { run: "s-1-3".into() }]);
    page.hear(HOME, json!({"type": "checkpoint", "run": "s-1-3", "digest": "at 5", "step": 5}));
    assert!(matches!(page.effects[..], [Effect::FetchCheckpoint { .. }]));
    page.download();
    page.checkpoint(0);
    assert!(matches!(&page.effects[0], Effect::Launch { checkpoint: Some(digest), .. } if digest == "at 5"));
    page.act(Action::Race(RaceAction::Control(Control::Resume)));
    assert_eq!(page.effects, []);
    page.arrive();
    assert_eq!(page.sent(), [Request::cancel("s-1-3")]);
    assert!(page.effects.iter().any(|effect| matches!(effect, Effect::ControlWorker { control: Control::Resume, .. })));
    page.emit(0, json!({"type": "progress", "first_step": 5, "losses": [2]}));
    assert_eq!((page.states(), page.lanes()[0].agent_with("there")), (vec!["running"], Some(HOME)));
}

#[test]
fn a_move_that_fails_leaves_the_lane_as_it_was() {
    type Fault = fn(&mut Page, &str);
    let faults: [(Fault, &str); 5] = [
        (|page, _| page.emit(TARGET, json!({"type": "failed", "message": "No memory."})), "No memory."),
        (
            |page, run| page.hear(HOME, json!({"type": "refused", "reason": "limit", "run": run, "message": "Full."})),
            "Full.",
        ),
        (|page, _| page.lose(HOME), "out of reach"),
        (|page, _| page.emit(TARGET, json!({"type": "restored", "step": 4})), "another step"),
        (|page, _| page.act(Action::Race(RaceAction::CancelMove)), ""),
    ];
    for (fault, news) in faults {
        let mut page = Page::paused_on("browser/cpu");
        let run = page.move_to("agent/cpu");
        fault(&mut page, &run);
        assert!(page.notice().contains(news) && page.state.races().worker_runs() == ["s-1-0"], "{}", page.notice());
        assert_eq!(page.types(), ["started", "progress", "paused"]);
        assert!(page.destinations().contains(&"browser/gpu".into()));
    }
}

#[test]
fn a_reload_calls_a_move_off() {
    let mut page = Page::paused_on("browser/cpu");
    let run = page.move_to("agent/cpu");
    let saved = page.checkpoint(0);
    let mut page = page.reload();
    page.take_up(vec![saved]);
    page.welcome_with_checkpoints();
    assert_eq!((&page.sent()[0], page.states()), (&Request::cancel(run), vec!["paused"]));
}

#[test]
fn a_run_that_has_made_way_on_its_own_processor_comes_back_if_the_other_engine_fails() {
    let mut page = Page::paused_on("agent/cpu");
    let run = page.move_to("agent/torch-cpu");
    page.emit(TARGET, json!({"type": "queued", "position": 1}));
    assert_eq!(page.sent(), [Request::cancel("s-1-3")]);
    page.emit(0, json!({"type": "cancelled"}));

    let saved = page.checkpoint(0);
    let mut page = page.reload();
    page.take_up(vec![saved]);
    page.welcome_with_checkpoints();
    assert_eq!(page.sent()[0], Request::subscribe(run, 1));
    page.emit(TARGET, json!({"type": "failed", "message": "No PyTorch."}));
    let submission = json!(page.sent().into_iter().find(|request| matches!(request, Request::Submit { .. })));
    assert_eq!((&submission["device"], &submission["checkpoint"]), (&json!("cpu"), &json!("at 5")));
    page.arrive();
    assert!(
        page.states() == ["paused"] && page.notice().contains("No PyTorch.") && page.lanes()[0].site() == "agent/cpu"
    );
}

#[test]
fn a_late_refusal_of_the_checkpoint_does_not_fail_a_lane_whose_move_was_called_off() {
    let mut page = Page::paused_on("agent/cpu");
    page.act(Action::Race(RaceAction::Move { run: "s-1-3".into(), to: "browser/cpu".into() }));
    page.act(Action::Race(RaceAction::CancelMove));
    page.act(Action::Race(RaceAction::Control(Control::Resume)));
    page.hear(HOME, json!({"type": "refused", "reason": "conflict", "message": "Not paused.", "run": "s-1-3"}));
    page.emit(0, json!({"type": "resumed"}));
    assert_eq!(page.states(), ["running"]);
}

#[test]
fn an_older_agent_is_neither_left_nor_moved_to() {
    for (lane, destinations) in [("agent/cpu", 0), ("browser/cpu", 2)] {
        let mut page = Page::paused_on(lane);
        page.welcome(false);
        assert_eq!(page.destinations().len(), destinations);
    }
}
