//! Which snapshots a lane offers.

use serde_json::json;

use crate::app::Action;
use crate::app::tests::Page;
use crate::history::HistoryAction;
use crate::race::RaceAction;
use crate::shell::Purpose;

fn finished_race() -> Page {
    let mut page = Page::open("#lanes=browser/cpu,agent/cpu", true, false);
    page.start();
    for lane in 0..2 {
        page.emit(lane, json!({"type": "started", "spec": page.state.build.draft}));
        page.emit(lane, json!({"type": "progress", "losses": [3, 2, 1], "train_seconds": 6}));
        let snapshots = json!([{"step": 1, "train_seconds": 2, "digest": "a"}, {"step": 2, "digest": "b"}]);
        page.emit(lane, json!({"type": "snapshots", "snapshots": snapshots}));
        page.emit(lane, json!({"type": "finished", "weights": "last"}));
    }
    page
}

fn digests(page: &Page) -> Vec<Vec<&str>> {
    page.lanes().iter().map(|lane| lane.snapshots().iter().map(|snapshot| &*snapshot.digest).collect()).collect()
}

#[test]
fn the_final_weights_are_the_last_snapshot_and_a_replay_changes_none() {
    let mut page = finished_race();
    let times: Vec<_> = page.lanes()[0].snapshots().iter().map(|at| (at.step, at.train_seconds)).collect();
    assert_eq!(times, [(1, 2.0), (2, 0.0), (3, 6.0)]);
    for action in [RaceAction::Replay, RaceAction::ReplayTick, RaceAction::Stop] {
        page.act(Action::Race(action));
        assert_eq!(digests(&page), [["a", "b", "last"]; 2]);
    }
}

#[test]
fn a_lane_offers_only_the_snapshots_that_can_still_be_had() {
    let page = finished_race();
    let (id, file) = page.stored_race().unwrap();
    let mut page = page.reload();
    assert_eq!(digests(&page), [vec!["last"], vec!["a", "b", "last"]]);
    page.act(Action::History(HistoryAction::Read(Some(id), Purpose::Open, Ok(Box::new(file)))));
    assert_eq!(digests(&page), [["last"]; 2]);
}
