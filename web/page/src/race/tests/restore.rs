//! Lanes that go on after a reload.

use derby_protocol::resume::Reported;
use derby_protocol::wire::{Control, Request};
use serde_json::{Value, json};

use crate::app::Action;
use crate::app::tests::Page;
use crate::race::{RaceAction, SavedLane};
use crate::shell::{Effect, ObjectStore, Snapshot, StorageArea, StorageKey};

/// Returns a page whose browser lane has a checkpoint at step 5, and has gone on to step 10.
fn training() -> (Page, SavedLane) {
    let mut page = Page::open("#lanes=browser/cpu", true, true);
    page.start();
    page.train(0, "a", 1.0, 1.0);
    page.emit(0, json!({"type": "snapshots", "snapshots": [{"step": 4, "digest": "kept"}]}));
    let saved = page.checkpoint(0);
    page.emit(0, json!({"type": "progress", "first_step": 5, "losses": [2, 2, 2, 2, 2], "train_seconds": 2}));
    page.emit(0, json!({"type": "snapshots", "snapshots": [{"step": 8, "train_seconds": 1.6, "digest": "lost"}]}));
    (page, saved)
}

fn launched(page: &Page) -> Option<(Option<&str>, &Reported)> {
    page.effects.iter().find_map(|effect| match effect {
        Effect::Launch { checkpoint, reported, .. } => Some((checkpoint.as_deref(), &**reported)),
        _ => None,
    })
}

fn is_told_to_pause(page: &Page) -> bool {
    page.effects.iter().any(|effect| matches!(effect, Effect::ControlWorker { control: Control::Pause, .. }))
}

#[test]
fn a_lane_goes_on_from_its_checkpoint_with_all_its_events_and_the_snapshots_that_were_stored() {
    let (page, saved) = training();
    let mut page = page.reload();
    assert!(page.at_load.contains(&Effect::RestoreLanes { lanes: vec!["s-1-0".into()], may_be_open: false }));
    assert!(!page.can_start() && page.states() == ["starting"]);
    page.take_up(vec![saved]);
    let (checkpoint, reported) = launched(&page).unwrap();
    assert_eq!((checkpoint, reported.steps, reported.next_seq, reported.snapshot_step), (Some("at 5"), 10, 5, 4));
    assert!(!is_told_to_pause(&page) && page.notice().is_empty() && page.lanes()[0].snapshots().len() == 1);
    assert_eq!(page.state.races().can_change_rate(), Ok(()));
    page.emit(0, json!({"type": "snapshots", "snapshots": [{"step": 8, "train_seconds": 2, "digest": "again"}]}));
    let retaken = &page.lanes()[0].snapshots()[1];
    assert_eq!((retaken.train_seconds, &*retaken.digest), (1.6, "again"));
    page.finish(0);
    assert_eq!(page.stored_race().unwrap().0, "s-1-0");
}

#[test]
fn a_paused_lane_stays_paused_even_if_a_second_reload_comes_at_once() {
    let (mut page, saved) = training();
    page.act(Action::Race(RaceAction::Control(Control::Pause)));
    page.emit(0, json!({"type": "paused"}));
    let mut page = page.reload().reload();
    page.take_up(vec![saved]);
    assert!(launched(&page).unwrap().1.is_paused && is_told_to_pause(&page) && page.states() == ["paused"]);
}

#[test]
fn a_waiting_lane_still_waits_for_the_agents() {
    let mut page = Page::open("#lanes=browser/cpu,agent/cpu", true, true);
    page.start();
    page.train(1, "a", 1.0, 1.0);
    let mut page = page.reload();
    page.take_up(Vec::new());
    assert!(launched(&page).is_none());
    page.welcome(true);
    assert_eq!(page.states(), ["waiting", "running"]);
    page.finish(1);
    assert_eq!(launched(&page), Some((None, &Reported::default())));
}

#[test]
fn after_a_crash_the_lane_has_the_events_that_were_stored_with_its_checkpoint() {
    let (page, saved) = training();
    let mut page = Page::load(&page.state.address, page.storage.clone(), true);
    assert!(page.at_load.contains(&Effect::RestoreLanes { lanes: vec!["s-1-0".into()], may_be_open: true }));
    page.take_up(vec![saved]);
    assert_eq!((launched(&page).unwrap().1.steps, is_told_to_pause(&page)), (5, false));
}

#[test]
fn without_its_checkpoint_a_lane_trains_its_steps_again_and_says_why() {
    let mut page = training().0.reload();
    page.take_up(Vec::new());
    let (checkpoint, reported) = launched(&page).unwrap();
    assert_eq!((checkpoint, reported.steps), (None, 10));
    assert!(page.notice().contains("trains 10 steps again") && page.notice().ends_with("blocked, full or cleared."));
}

#[test]
fn a_new_tab_takes_a_closed_tabs_lane_up_paused() {
    let (mut closed, saved) = training();
    closed.emit(0, json!({"type": "progress", "first_step": 10, "losses": [3], "train_seconds": 22}));
    closed.act(Action::Leave);
    let mut page = closed.new_tab("");
    page.take_up(vec![saved]);
    assert!(is_told_to_pause(&page) && page.notice().starts_with("A tab was closed"));
    assert!(page.notice().contains("browser/cpu first trains 6 steps again"), "{}", page.notice());
}

#[test]
fn a_tab_that_was_frozen_gives_its_lane_to_the_one_that_has_taken_it() {
    let (mut page, _) = training();
    page.act(Action::Race(RaceAction::HeldElsewhere));
    assert!(page.effects.contains(&Effect::KeepWorkers(Vec::new())) && page.state.race.current.is_none());
}

#[test]
fn stop_ends_a_lane_that_is_still_being_taken_up() {
    let (page, saved) = training();
    let mut page = page.reload();
    page.act(Action::Race(RaceAction::Stop));
    assert_eq!(page.stored_race().unwrap().1.lanes[0].record().losses.len(), 10);
    page.take_up(vec![saved]);
    assert!(launched(&page).is_none() && page.states() == ["cancelled"]);
}

#[test]
fn a_browser_lane_in_storage_of_version_2_keeps_its_curve() {
    let (mut page, _) = training();
    page.act(Action::Leave);
    let mut race: Value = serde_json::from_str(page.storage.race.as_ref().unwrap()).unwrap();
    race.as_object_mut().unwrap().remove("going");
    let page = Page::load("", Snapshot { race: Some(race.to_string()), ..page.storage }, true);
    assert_eq!((page.states(), page.lanes()[0].record.losses.len()), (vec!["cancelled"], 10));
}

#[test]
fn version_3_storage_opens_whole() {
    let sample: Value =
        serde_json::from_str(include_str!("../../../../../tests/formats/page-storage-v3.json")).unwrap();
    let [agents, race] = ["derby.v1.agents", "derby.v3.race"].map(|name| Some(sample[name].to_string()));
    let mut page = Page::load("", Snapshot { agents, race, own: vec![StorageKey::Race], ..Snapshot::default() }, true);
    page.take_up(Vec::new());
    page.welcome(true);
    let lane = &page.lanes()[0];
    assert_eq!((page.states(), lane.site(), lane.record.moved.is_some()), (vec!["paused"], "agent/cpu", true));
    assert_eq!(page.sent()[..2], [Request::subscribe(&lane.run, 3), Request::control(&lane.run, Control::Pause)]);
}

#[test]
fn a_race_is_stored_again_if_a_reload_came_before_the_database_had_answered() {
    for has_answered in [false, true] {
        let mut page = Page::open("#lanes=agent/cpu", true, true);
        page.start();
        page.train(0, "a", 1.0, 1.0);
        page.finish(0);
        let (id, _) = page.stored_race().unwrap();
        if has_answered {
            page.act(Action::Stored(StorageArea::Database(ObjectStore::Races), true));
        }
        let stores = |effect: &Effect| matches!(effect, Effect::StoreRace(again, _) if *again == id);
        assert_eq!(page.reload().at_load.iter().any(stores), !has_answered);
    }
}

#[test]
fn after_a_reload_the_controls_wait_for_the_agent_that_has_a_lane() {
    let mut page = Page::open("#lanes=browser/cpu,agent/cpu", true, true);
    page.act(Action::Race(RaceAction::ToggleAllAtOnce));
    page.start();
    let mut page = page.reload();
    page.take_up(Vec::new());
    let takes_controls = |page: &Page| page.state.race.current.as_ref().unwrap().takes_controls();
    assert!(!takes_controls(&page));
    page.welcome(true);
    assert!(takes_controls(&page));
}
