//! Nothing that a user made goes away without their say, and what they delete can be brought back.

use derby_protocol::race::{LaneLog, RaceFile};
use derby_protocol::wire::{Control, Request};
use derby_spec::presets;
use serde_json::{Value, json};

use super::{HOME, Page, rooms};
use crate::model::action::{Action, AgentAction, Effect, Export, Shelf};
use crate::model::fragment;
use crate::model::history::{HistoryAction, Purpose};
use crate::model::memory::{Recalled, Slot};
use crate::model::sweep::Swept;

fn link_to(preset: &str) -> String {
    fragment::write(Some(&presets::find(preset).unwrap().spec()), None, None, &Default::default(), None)
}

fn sweep(page: &mut Page) {
    page.act(Action::History(HistoryAction::Sweep(Swept::LearningRate, "0.1 0.2 0.3".into())));
}

fn race_name(page: &Page) -> &str {
    &page.state.race.as_ref().unwrap().name
}

#[test]
fn a_running_race_outlasts_an_edit_and_a_reload_or_another_link() {
    let mut page = Page::open("#lanes=agent/cpu", true, true);
    page.start();
    page.train(0, "a", 1.0, 1.0);
    page.set("/epochs", 9);
    assert_eq!(page.new_tab(&link_to("lenet")).states(), ["disconnected"]);
    let mut page = page.reload();
    page.welcome(true);
    assert_eq!((page.states(), page.state.choice.spec().unwrap().epochs()), (vec!["running"], 9));
}

#[test]
fn a_sweep_on_an_agent_goes_on_after_a_reload_with_its_overlays() {
    let mut page = Page::open(&format!("{}&lanes=agent/cpu", link_to("quick")), true, true);
    sweep(&mut page);
    let (first, _) = page.complete();
    let mut page = page.reload();
    assert!(page.at_load.contains(&Effect::FetchRace(first.id, Purpose::Reload(Some(0)))));
    page.welcome(true);
    assert_eq!(race_name(&page), "quick lr 0.2");
    page.complete();
    assert_eq!(race_name(&page), "quick lr 0.3");
}

#[test]
fn a_sweep_in_the_browser_ends_with_a_reload_which_keeps_its_race_and_says_so() {
    let mut page = Page::open(&format!("{}&lanes=browser/cpu", link_to("quick")), true, true);
    sweep(&mut page);
    page.start();
    page.train(0, "a", 1.0, 1.0);
    let mut page = page.reload();
    assert!(page.at_load.iter().any(|effect| matches!(effect, Effect::KeepRace(..))));
    page.welcome(true);
    assert!(page.notice().ends_with("Not run: quick lr 0.2; quick lr 0.3.") && !page.state.is_racing());
}

#[test]
fn a_net_with_an_error_outlasts_a_reload_with_its_steps_to_undo() {
    let mut page = Page::open("", true, true);
    page.set("/epochs", 5);
    page.set("/layers/3/kernel", 19);
    page.set("/seed", 7);
    let draft = page.state.choice.draft.clone();
    let mut page = page.reload();
    assert_eq!((&page.state.choice.draft, page.state.choice.faulty_layer.as_ref().unwrap().0), (&draft, 3));

    page.act(Action::TypeJson("{\"layers\": [".into()));
    let mut page = page.reload();
    assert_eq!(page.state.choice.typed.as_deref(), Some("{\"layers\": ["));
    (0..3).for_each(|_| page.act(Action::Undo));
    assert_eq!(page.state.choice.spec().unwrap().epochs(), 5);
}

#[test]
fn a_link_that_names_no_net_leaves_the_users_and_any_other_offers_it_back() {
    let mut page = Page::open("#lanes=browser/cpu", true, true);
    page.set("/seed", 7);
    let own = page.state.choice.draft.clone();
    for link in ["#token=abc", "#code=BCDFGH", ""] {
        let other = page.new_tab(link);
        page.follow(link);
        for page in [&page, &other] {
            assert_eq!((&page.state.choice.draft, &page.state.ticked), (&own, &Some(vec!["browser/cpu".into()])));
        }
    }
    let other = page.new_tab(&link_to("lenet"));
    page.follow(&link_to("lenet"));
    for mut page in [page, other] {
        assert_eq!(page.state.choice.draft["name"], "lenet");
        page.act(Action::TakeBack);
        assert_eq!(page.state.choice.draft, own);
    }
}

#[test]
fn a_broken_link_leaves_the_net_one_undo_away() {
    let mut page = Page::open("", true, true);
    page.set("/seed", 7);
    page.follow("#spec=!");
    assert!(page.state.choice.plan.is_err());
    page.act(Action::Undo);
    assert_eq!(page.state.choice.spec().unwrap().seed(), 7);
}

#[test]
fn the_rooms_link_does_not_bring_the_teachers_net_a_second_time() {
    let sent = |preset| json!({"assignment": {"number": 1, "spec": presets::find(preset).unwrap().spec().to_value()}});
    let mut page = Page::in_the_room("");
    page.see(sent("lenet"));
    page.set("/seed", 7);
    for (preset, name) in [("lenet", "lenet, edited"), ("softmax", "softmax")] {
        let mut scanned = page.new_tab("#code=BCDFGH");
        scanned.hear(HOME, json!({"type": "welcome", "version": 1, "role": "participant"}));
        scanned.see(sent(preset));
        assert_eq!(scanned.state.choice.draft["name"], name, "a new room's first assignment has the same number");
    }
}

#[test]
fn a_room_race_says_what_it_displaces_and_offers_the_net_back() {
    let mut page = Page::in_the_room("");
    page.set("/name", "mine");
    page.start();
    page.train(0, "own", 1.0, 1.0);
    page.see(rooms::race(true, false));
    assert!(page.notice().contains("Your race “mine” was stopped, and is under History"), "{}", page.notice());
    page.act(Action::TakeBack);
    assert_eq!((page.state.choice.spec().unwrap().name(), race_name(&page)), (Some("mine"), "softmax"));
}

#[test]
fn start_keeps_a_race_with_a_disconnected_lane_and_lets_its_run_go_on_but_not_its_sweep() {
    let mut page = Page::open("#lanes=agent/cpu", true, true);
    sweep(&mut page);
    page.train(0, "a", 1.0, 1.0);
    page.lose(HOME);
    page.act(Action::ToggleLane("browser/cpu".into()));
    page.act(Action::Start);
    assert_eq!(page.kept().unwrap().1.lanes[0].record().losses.len(), 5);
    assert!(page.notice().contains("no longer follows agent/cpu"), "{}", page.notice());
    page.welcome(true);
    assert_eq!(page.sent(), [Request::list(None)]);
    page.complete();
    assert_eq!((race_name(&page), page.state.is_racing()), ("quick", false));
}

#[test]
fn a_run_that_is_opened_from_an_agents_list_only_adds_to_its_race_in_the_history() {
    let mut page = Page::open("#lanes=browser/cpu,agent/cpu", true, false);
    page.start();
    page.train(1, "a", 1.0, 1.0);
    page.lose(HOME);
    page.act(Action::Stop);
    let (mut entry, stored) = page.complete();
    entry.name = "renamed".into();
    page.act(Action::Unshelved(vec![entry.clone()], Vec::new()));

    page.welcome(false);
    let run = json!({"run": "s-1-3", "device": "cpu", "state": "finished", "spec": presets::first_visit().to_value()});
    page.hear(HOME, json!({"type": "runs", "runs": [run]}));
    page.act(Action::Agent(AgentAction::OpenRun { agent: HOME.into(), run: "s-1-3".into(), again: false }));
    page.train(0, "a", 1.0, 1.0);
    page.finish(0);
    let (id, opened) = page.kept().unwrap();
    assert_eq!(id, entry.id);

    let (merged, file) = entry.merge(stored, opened);
    let ends =
        |file: &RaceFile| file.lanes.iter().map(|lane| lane.record().closing?.closing_type()).collect::<Vec<_>>();
    assert_eq!((merged, ends(&file)), (entry.clone(), vec![Some("finished"); 2]));
    let poorer = RaceFile::new(vec![LaneLog::new("browser/cpu", false, file.lanes[0].events[..2].to_vec())]);
    assert_eq!(entry.merge(file.clone(), poorer).1, file);
}

#[test]
fn a_deleted_race_can_be_restored_until_it_is_deleted_for_good() {
    let mut page = Page::open("#lanes=agent/cpu", true, true);
    page.start();
    let (entry, _) = page.complete();
    let is_deleted = |value: bool| {
        [Effect::Amend { shelf: Shelf::Races, key: entry.id.clone(), field: "is_deleted", value: value.into() }]
    };
    let erase = || Action::History(HistoryAction::Erase(entry.id.clone()));
    page.act(erase());
    assert_eq!(page.effects, []);
    page.act(Action::History(HistoryAction::Delete(entry.id.clone())));
    assert_eq!(page.effects, is_deleted(true));
    page.act(Action::TakeBack);
    assert_eq!((&page.effects[..], &page.state.history.entries[0]), (&is_deleted(false)[..], &entry));
    page.act(Action::History(HistoryAction::Delete(entry.id.clone())));
    page.act(erase());
    assert!(matches!(page.effects[..], [Effect::Discard(_)]) && page.state.notice.is_none());
}

#[test]
fn exports_have_a_races_new_name_after_a_reload() {
    let mut page = Page::open("#lanes=agent/cpu", true, true);
    page.start();
    let (entry, _) = page.complete();
    page.act(Action::History(HistoryAction::Rename(entry.id, "the best".into())));
    let mut page = page.reload();
    page.act(Action::Export(Export::Race));
    assert!(matches!(&page.effects[..], [Effect::SaveRace { name, .. }] if name == "race-the-best.json"));
}

#[test]
fn a_stopped_lane_keeps_its_net_unless_stop_is_pressed_again() {
    let mut page = Page::open("#lanes=agent/cpu", true, true);
    page.hear(HOME, json!({"type": "welcome", "version": 1, "takes_stop": true, "devices": [{"id": "cpu"}]}));
    page.start();
    page.train(0, "a", 1.0, 1.0);
    page.act(Action::Stop);
    assert_eq!(page.sent(), [Request::control("s-1-3", Control::Stop)]);
    assert!(page.effects.contains(&Effect::CancelLater { agent: HOME.into(), run: "s-1-3".into() }));
    page.act(Action::Stop);
    assert_eq!(page.sent(), [Request::cancel("s-1-3")]);
    page.emit(0, json!({"type": "cancelled", "weights": "abc"}));
    let model = page.state.inside.model().unwrap();
    assert_eq!((&*model.digest, model.stopped_at), ("abc", Some(5)));
}

#[test]
fn version_2_storage_opens_whole() {
    let sample: Value =
        serde_json::from_str(include_str!("../../../../../tests/formats/page-storage-v2.json")).unwrap();
    let [agents, race, work] = [Slot::Agents, Slot::Race, Slot::Work].map(|slot| Some(sample[slot.key()].to_string()));
    let storage = Recalled { agents, race, work, own: vec![Slot::Race, Slot::Work] };
    let address = sample["derby.v2.work"]["address"].as_str().unwrap();
    let mut page = Page::load_with(super::lessons::catalogue(), address, storage, true);
    assert_eq!((race_name(&page), page.states()), ("Your experiment lr 0.2", vec!["disconnected"]));
    assert_eq!(page.state.history.sweep[0].0, "Your experiment lr 0.3");
    assert!(page.at_load.contains(&Effect::FetchRace("s-3-3".into(), Purpose::Reload(Some(0)))));
    assert_eq!(page.state.study.check.as_ref().unwrap().timings[1].seconds, 2.0);
    assert_eq!(page.state.choice.draft["batch_size"], "many");
    page.act(Action::Undo);
    assert!(page.state.choice.plan.is_ok());
}
