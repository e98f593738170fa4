//! A label comes from the thing shown, and never from the present settings.

use derby_protocol::wire::Control;
use serde_json::json;

use crate::agents::view::state_in_words;
use crate::agents::{AgentAction, StoredAgent};
use crate::app::Action;
use crate::app::tests::{HOME, Page};
use crate::race::RaceAction;
use crate::race::view::wording;

#[test]
fn a_queued_or_paused_lane_is_not_said_to_race_or_wait_its_turn() {
    let mut page = Page::open("", true, true);
    page.start();
    page.emit(1, json!({"type": "queued", "position": 1}));
    assert_eq!(
        wording::status(&page.state.race_view()),
        "Waiting in the queue for this computer. Lanes on one processor take turns."
    );
    page.train(1, "a", 1.0, 1.0);
    assert!(wording::status(&page.state.race_view()).starts_with("Racing on this computer."));
    page.act(Action::Race(RaceAction::Control(Control::Pause)));
    assert_eq!(page.lane_says(0), "Paused before its start.");
    let run = serde_json::from_value(json!({"state": "running", "paused": true})).unwrap();
    assert_eq!(state_in_words(&run), "paused");
}

#[test]
fn the_page_does_not_keep_trying_a_forgotten_agent_until_that_is_undone() {
    let mut page = Page::open("#lanes=agent/cpu", true, true);
    page.start();
    page.lose(HOME);
    assert!(page.lane_says(0).contains("keeps trying"));
    page.act(Action::Agent(AgentAction::Forget { agent: HOME.into() }));
    assert!(page.lane_says(0).ends_with("has forgotten the agent. Add its link again to follow the run."));
    assert!(wording::status(&page.state.race_view()).starts_with("A lane has no connection"));
    page.act(Action::TakeBack);
    page.welcome(true);
    assert_eq!((page.states(), StoredAgent::list(page.storage.agents.as_deref()).len()), (vec!["starting"], 1));
}
