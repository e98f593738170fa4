//! Races that are stored, opened, renamed and deleted.

use derby_protocol::race::{LaneLog, RaceFile};
use derby_spec::presets;
use serde_json::json;

use crate::app::Action;
use crate::app::tests::{HOME, Page};
use crate::history::{Entry, HistoryAction};
use crate::race::{Export, RaceAction};
use crate::shell::{Effect, ObjectStore};

#[test]
fn a_run_that_is_opened_from_an_agents_list_only_adds_to_its_race_in_the_history() {
    let mut page = Page::open("#lanes=browser/cpu,agent/cpu", true, false);
    page.start();
    page.train(1, "a", 1.0, 1.0);
    page.lose(HOME);
    page.act(Action::Race(RaceAction::Stop));
    let (mut entry, stored) = page.complete();
    entry.name = "renamed".into();
    page.act(Action::Listed(vec![entry.clone()], Vec::new()));

    page.welcome(false);
    let run = json!({"run": "s-1-3", "device": "cpu", "state": "finished", "spec": presets::first_visit().to_value()});
    page.hear(HOME, json!({"type": "runs", "runs": [run]}));
    page.act(Action::History(HistoryAction::OpenRun { agent: HOME.into(), run: "s-1-3".into(), again: false }));
    page.train(0, "a", 1.0, 1.0);
    page.finish(0);
    let (id, opened) = page.stored_race().unwrap();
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
        [Effect::UpdateRecord {
            store: ObjectStore::Races,
            key: entry.id.clone(),
            field: "is_deleted",
            value: value.into(),
        }]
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
    assert!(matches!(page.effects[..], [Effect::DeleteRecords(_)]) && page.state.shell.notice.is_none());
}

#[test]
fn a_race_follows_its_renaming_and_deletion_in_another_tab() {
    let mut page = Page::open("#lanes=agent/cpu", true, true);
    page.start();
    let (entry, _) = page.complete();
    page.act(Action::Listed(vec![Entry { name: "new".into(), ..entry.clone() }], Vec::new()));
    assert_eq!(page.state.race.current.as_ref().unwrap().name, "new");
    page.act(Action::Listed(vec![Entry { is_deleted: true, ..entry }], Vec::new()));
    assert!(page.state.race.current.is_none());
}

#[test]
fn exports_have_a_races_new_name_after_a_reload() {
    let mut page = Page::open("#lanes=agent/cpu", true, true);
    page.start();
    let (entry, _) = page.complete();
    page.act(Action::History(HistoryAction::Rename(entry.id, "the best".into())));
    let mut page = page.reload();
    page.act(Action::Race(RaceAction::Export(Export::Race)));
    assert!(matches!(&page.effects[..], [Effect::SaveRace { name, .. }] if name == "race-the-best.json"));
}
