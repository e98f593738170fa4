//! What outlasts a reload, and what a second tab sees.

use derby_protocol::wire::Request;
use serde_json::Value;

use super::catalogue;
use super::links::link_to;
use crate::app::tests::Page;
use crate::app::{Action, fragment};
use crate::build::BuildAction;
use crate::race::RaceAction;
use crate::shell::{Effect, Purpose, Snapshot, StorageKey};

#[test]
fn a_running_race_outlasts_an_edit_and_a_reload_or_another_link() {
    let mut page = Page::open("#lanes=agent/cpu", true, true);
    page.start();
    page.train(0, "a", 1.0, 1.0);
    page.set("/epochs", 9);
    assert_eq!(page.new_tab(&link_to("lenet")).states(), ["disconnected"]);
    let mut page = page.reload();
    page.welcome(true);
    assert_eq!((page.states(), page.state.build.spec().unwrap().epochs()), (vec!["running"], 9));
}

#[test]
fn a_reload_takes_up_the_agents_lanes_and_a_link_to_another_net_ends_a_closed_tabs() {
    let mut page = Page::open("", true, false);
    page.start();
    (0..2).for_each(|lane| page.train(lane, "a", 2.3, 1.0));
    page.act(Action::Leave);
    let mut page = page.new_tab(&link_to("softmax"));
    assert_eq!((page.states(), page.lanes()[0].record.losses.len()), (vec!["cancelled", "disconnected"], 5));
    page.welcome(false);
    assert_eq!(page.sent()[0], Request::subscribe("s-1-3", 2));
    page.finish(1);

    let other_spec = fragment::write(
        Some(&derby_spec::presets::find("lenet").unwrap().spec()),
        None,
        None,
        &Default::default(),
        None,
    );
    assert!(Page::load(&other_spec, page.storage, true).state.race.current.is_none());
}

#[test]
fn a_sweep_on_an_agent_goes_on_after_a_reload_with_its_overlays() {
    let mut page = Page::open(&format!("{}&lanes=agent/cpu", link_to("quick")), true, true);
    page.sweep();
    let (first, _) = page.complete();
    let mut page = page.reload();
    assert!(page.at_load.contains(&Effect::FetchRace(first.id, Purpose::Reload(Some(0)))));
    page.welcome(true);
    assert_eq!(page.race_name(), "quick lr 0.2");
    page.complete();
    assert_eq!(page.race_name(), "quick lr 0.3");
}

#[test]
fn a_sweep_in_the_browser_goes_on_after_a_reload() {
    let mut page = Page::open(&format!("{}&lanes=browser/cpu", link_to("quick")), true, true);
    page.sweep();
    page.start();
    page.train(0, "a", 1.0, 1.0);
    let saved = page.checkpoint(0);
    let mut page = page.reload();
    page.welcome(true);
    page.take_up(vec![saved]);
    page.finish(0);
    assert_eq!((page.race_name(), page.notice()), ("quick lr 0.2", ""));
}

#[test]
fn a_net_with_an_error_outlasts_a_reload_with_its_steps_to_undo() {
    let mut page = Page::open("", true, true);
    page.set("/epochs", 5);
    page.set("/layers/3/kernel", 19);
    page.set("/seed", 7);
    let draft = page.state.build.draft.clone();
    let mut page = page.reload();
    assert_eq!((&page.state.build.draft, &*page.state.build.faulty_layer.as_ref().unwrap().0), (&draft, "3"));

    page.act(Action::Build(BuildAction::TypeJson("{\"layers\": [".into())));
    let mut page = page.reload();
    assert_eq!(page.state.build.typed.as_deref(), Some("{\"layers\": ["));
    (0..3).for_each(|_| page.act(Action::Build(BuildAction::Undo)));
    assert_eq!(page.state.build.spec().unwrap().epochs(), 5);
}

#[test]
fn a_second_tab_follows_the_agents_lane_and_says_nothing_false_of_the_browsers() {
    let mut first = Page::open("", true, false);
    first.start();
    (0..2).for_each(|lane| first.train(lane, "a", 1.0, 1.0));
    let mut second = first.new_tab("");
    second.welcome(false);
    second.act(Action::Race(RaceAction::HeldElsewhere));
    assert_eq!(second.storage.race, first.storage.race, "a third tab, or the first after a crash, finds all lanes");
    assert_eq!(second.lanes().iter().map(|lane| &*lane.name).collect::<Vec<_>>(), ["agent/cpu"]);
    assert!(second.notice().contains("Only that tab can show browser/cpu"));
    second.train(0, "a", 1.0, 1.0);
    second.finish(0);
    assert_eq!(
        second.stored_race().unwrap().0,
        first.state.race.current.unwrap().id(),
        "the history has the two as one race"
    );
}

#[test]
fn version_1_storage_opens_whole_and_damaged_storage_is_ignored() {
    let sample: Value =
        serde_json::from_str(include_str!("../../../../../tests/formats/page-storage-v1.json")).unwrap();
    let storage = Snapshot {
        agents: Some(sample["derby.v1.agents"].to_string()),
        race: Some(sample["derby.v1.race"].to_string()),
        ..Snapshot::default()
    };
    let page = Page::load("", storage, true);
    assert_eq!(page.state.agents.known[0].name, "agent");
    assert_eq!(
        page.lanes().iter().map(|lane| (lane.state().name(), lane.record.losses.len())).collect::<Vec<_>>(),
        [("finished", 6); 2]
    );
    assert_eq!(page.state.build.spec().unwrap().name(), Some("every-layer"));
    let damaged = Snapshot {
        agents: Some("[{".into()),
        race: Some("7".into()),
        work: Some("[7]".into()),
        speeds: Some("[7]".into()),
        workers: Some("many".into()),
        sweep: Some("[7]".into()),
        lab: vec!["[7]".into()],
        own: Vec::new(),
    };
    assert!(Page::load("", damaged, true).can_start());
}

#[test]
fn version_2_storage_opens_whole() {
    let sample: Value =
        serde_json::from_str(include_str!("../../../../../tests/formats/page-storage-v2.json")).unwrap();
    let [agents, race, work] =
        ["derby.v1.agents", "derby.v2.race", "derby.v2.work"].map(|name| Some(sample[name].to_string()));
    let storage = Snapshot { agents, race, work, own: vec![StorageKey::Race, StorageKey::Work], ..Snapshot::default() };
    let address = sample["derby.v2.work"]["address"].as_str().unwrap();
    let mut page = Page::load_with(catalogue(), address, storage, true);
    assert_eq!((page.race_name(), page.states()), ("Your experiment lr 0.2", vec!["disconnected"]));
    assert_eq!(page.state.race.upcoming[0].0, "Your experiment lr 0.3");
    assert!(page.at_load.contains(&Effect::FetchRace("s-3-3".into(), Purpose::Reload(Some(0)))));
    assert_eq!(page.state.lessons.check.as_ref().unwrap().timings[1].seconds, 2.0);
    assert_eq!(page.state.build.draft["batch_size"], "many");
    page.act(Action::Build(BuildAction::Undo));
    assert!(page.state.build.plan.is_ok());
}
