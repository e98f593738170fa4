use derby_protocol::race::Agreement;
use derby_protocol::wire::Request;
use serde_json::json;

use super::{ALL_LANES, HOME, Page};
use crate::model::action::{Action, Effect};
use crate::model::offer::BrowserEngine;

#[test]
fn a_software_gpu_is_not_preselected() {
    let ticked =
        |software| Page::open("", software, true).state.ticked_offers().map(|offer| offer.lane).collect::<Vec<_>>();
    assert_eq!(ticked(true), ["browser/cpu", "agent/cpu"]);
    assert_eq!(ticked(false), ["browser/cpu", "browser/gpu", "agent/cpu"]);
}

#[test]
fn lanes_on_separate_hardware_start_together_after_the_download() {
    let mut page = Page::open(ALL_LANES, false, false);
    page.act(Action::Start);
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
    page.act(Action::ToggleAllAtOnce);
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
    assert_eq!(page.state.race.as_ref().unwrap().standings()[0].agreement, Agreement::Differs(vec![2]));
    assert_eq!(race("b", false).ranking(), ["browser/cpu", "browser/burn"]);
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
    page.act(Action::Stop);
    assert_eq!(page.sent(), [Request::cancel("s-1-3")]);
    page.lose(HOME);
    assert_eq!(page.states(), ["cancelled"; 2]);
    page.welcome(true);
    assert_eq!(page.sent()[0], Request::cancel("s-1-3"));
}

#[test]
fn a_missing_device_or_download_fails_only_its_lane() {
    let mut page = Page::open("#lanes=browser/cpu,browser/burn,agent/cuda:0+1", false, true);
    page.act(Action::Start);
    page.act(Action::Downloaded { race: 1, failures: vec![(BrowserEngine::Burn, "404".into())] });
    assert_eq!(
        (page.states(), page.lanes()[2].name.as_str()),
        (vec!["starting", "failed", "failed"], "agent/cuda:0+1")
    );
}

#[test]
fn the_download_of_a_stopped_race_does_not_start_the_next() {
    let mut page = Page::open("#lanes=browser/cpu", false, true);
    [Action::Start, Action::Stop, Action::Start].into_iter().for_each(|action| page.act(action));
    page.act(Action::Downloaded { race: 1, failures: Vec::new() });
    assert_eq!(page.states(), ["waiting"]);
}
