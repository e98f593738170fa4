//! Which lanes run when, and how they are ranked.

use std::collections::BTreeSet;

use derby_protocol::race::Agreement;
use serde_json::json;

use crate::agents::AgentAction;
use crate::app::Action;
use crate::app::tests::{HOME, Page};
use crate::race::RaceAction;
use crate::shell::{BrowserEngine, Effect};
use crate::ui::chart::LANE_COLOURS;

const TUNNEL: &str = "http://localhost:9000/";
const ALL_LANES: &str = "#lanes=browser/cpu,browser/burn,agent/cpu";

#[test]
fn a_software_gpu_is_not_preselected() {
    let ticked = |software| {
        Page::open("", software, true).state.races().ticked_offers().map(|offer| offer.lane).collect::<Vec<_>>()
    };
    assert_eq!(ticked(true), ["browser/cpu", "agent/cpu"]);
    assert_eq!(ticked(false), ["browser/cpu", "browser/gpu", "agent/cpu"]);
}

#[test]
fn lanes_on_separate_hardware_start_together_after_the_download() {
    let mut page = Page::open(ALL_LANES, false, false);
    page.act(Action::Race(RaceAction::Start));
    assert_eq!(page.states(), ["waiting"; 3]);
    assert!(page.effects.contains(&Effect::KeepAwake(true)));
    page.start();
    assert_eq!(page.states(), ["starting"; 3]);
    (0..3).for_each(|lane| page.train(lane, "a", 2.3, 1.0));
    assert!(page.lanes().iter().all(|lane| !lane.shared));
}

#[test]
fn lanes_on_one_processor_take_turns_and_are_ranked_at_the_end() {
    let mut page = Page::open(ALL_LANES, true, true);
    page.start();
    assert_eq!(page.states(), ["waiting", "waiting", "starting"]);
    for (lane, seconds, after) in [
        (2, 2.0, ["starting", "waiting", "finished"]),
        (0, 3.0, ["finished", "starting", "finished"]),
        (1, 1.0, ["finished"; 3]),
    ] {
        assert!(page.ranking().is_empty());
        page.train(lane, "a", 2.3, seconds);
        page.finish(lane);
        assert_eq!(page.states(), after);
    }
    assert_eq!(page.ranking(), ["browser/burn", "agent/cpu", "browser/cpu"]);
    assert!(
        page.effects.contains(&Effect::KeepWorkers(Vec::new())) && page.effects.contains(&Effect::KeepAwake(false))
    );
    assert!(page.lanes().iter().all(|lane| !lane.shared));
}

#[test]
fn all_at_once_marks_just_the_lanes_that_shared() {
    let mut page = Page::open(ALL_LANES, false, true);
    page.act(Action::Race(RaceAction::ToggleAllAtOnce));
    page.start();
    (0..3).for_each(|lane| page.train(lane, "a", 2.3, 1.0));
    assert_eq!(page.lanes().iter().map(|lane| lane.shared).collect::<Vec<_>>(), [true, false, true]);
}

#[test]
fn a_lane_that_slept_or_did_other_work_is_not_ranked() {
    let race = |digest, slept: bool| {
        let mut page = Page::open(ALL_LANES, false, false);
        page.start();
        [(0, "a", 2.3), (1, "a", 2.3), (2, digest, 2.4)]
            .into_iter()
            .for_each(|(lane, digest, loss)| page.train(lane, digest, loss, 1.0));
        slept.then(|| page.emit(0, json!({"type": "slept"})));
        (0..3).for_each(|lane| page.finish(lane));
        page
    };
    let page = race("a", true);
    assert_eq!(page.ranking(), ["browser/burn", "agent/cpu"]);
    assert_eq!(page.state.race.current.as_ref().unwrap().standings()[0].agreement, Agreement::Differs(vec![2]));
    assert_eq!(race("b", false).ranking(), ["browser/cpu", "browser/burn"]);
}

#[test]
fn a_lane_that_went_on_elsewhere_is_not_ranked() {
    let mut page = Page::open(ALL_LANES, false, false);
    page.start();
    (0..3).for_each(|lane| page.train(lane, "a", 2.3, 1.0));
    page.emit(0, json!({"type": "restored", "moved": "It moved."}));
    (0..3).for_each(|lane| page.finish(lane));
    assert_eq!(page.ranking(), ["browser/burn", "agent/cpu"]);
}

#[test]
fn every_agents_lane_is_submitted_at_once_unless_two_agents_share_a_machine() {
    for (host, states) in [("other", ["starting"; 3]), ("h", ["starting", "starting", "waiting"])] {
        let mut page = Page::open("#lanes=agent/cpu,agent/twin,lab/cpu", true, true);
        page.welcome_from(HOME, "h", true, &[("cpu", "h"), ("twin", "h")]);
        page.act(Action::Agent(AgentAction::Add { link: format!("{TUNNEL}#token=abc"), name: "lab".into() }));
        page.welcome_from(TUNNEL, host, true, &[("cpu", host)]);
        page.start();
        assert_eq!(page.states(), states);
    }
}

#[test]
fn a_missing_device_or_download_fails_only_its_lane() {
    let mut page = Page::open("#lanes=browser/cpu,browser/burn,agent/cuda:0+1", false, true);
    page.act(Action::Race(RaceAction::Start));
    page.act(Action::Race(RaceAction::Downloaded { race: 1, failures: vec![(BrowserEngine::Burn, "404".into())] }));
    assert_eq!(
        (page.states(), page.lanes()[2].name.as_str()),
        (vec!["starting", "failed", "failed"], "agent/cuda:0+1")
    );
}

#[test]
fn the_download_of_a_stopped_race_does_not_start_the_next() {
    let mut page = Page::open("#lanes=browser/cpu", false, true);
    [Action::Race(RaceAction::Start), Action::Race(RaceAction::Stop), Action::Race(RaceAction::Start)]
        .into_iter()
        .for_each(|action| page.act(action));
    page.act(Action::Race(RaceAction::Downloaded { race: 1, failures: Vec::new() }));
    assert_eq!(page.states(), ["waiting"]);
}

#[test]
fn the_lanes_of_a_race_differ_in_colour_however_many_are_on_offer() {
    let mut page = Page::open("#lanes=browser/cpu,agent/d0,agent/d5,agent/d13,agent/d16,agent/d29", true, true);
    let devices: Vec<_> = (0..30).map(|number| format!("d{number}")).collect();
    page.welcome_from(HOME, "h", true, &devices.iter().map(|id| (&**id, "h")).collect::<Vec<_>>());
    let ticked: Vec<_> = page.state.races().ticked_offers().map(|offer| offer.index % LANE_COLOURS).collect();
    page.start();
    assert_eq!(page.lanes().iter().map(|lane| lane.index % LANE_COLOURS).collect::<Vec<_>>(), ticked);
    assert_eq!(ticked.iter().collect::<BTreeSet<_>>().len(), 6);
}
