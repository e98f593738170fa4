//! The notice, which any feature can show.

use derby_protocol::room::Order;
use serde_json::json;

use crate::app::Action;
use crate::app::tests::{HOME, Page};
use crate::history::HistoryAction;
use crate::room::RoomAction;
use crate::shell::{ObjectStore, Purpose, StorageArea};

#[test]
fn a_complaint_goes_with_its_cause() {
    let mut page = Page::in_the_room("#lanes=agent/cpu");
    page.lose(HOME);
    page.start();
    page.act(Action::Room(RoomAction::Order(Order::Export)));
    assert!(page.notice().contains("out of reach"));
    page.hear(HOME, json!({"type": "welcome", "version": 1, "role": "participant"}));
    assert_eq!(page.notice(), "");
    assert_eq!(page.lane_says(0), "Failed. The page had no connection to its agent when the race began.");

    page.act(Action::History(HistoryAction::Read(None, Purpose::Open, Err("it is cut short".into()))));
    assert!(page.notice().contains("cut short"));
    page.set("/seed", 1);
    assert_eq!(page.notice(), "");

    let [races, sets] = [ObjectStore::Races, ObjectStore::Sets].map(StorageArea::Database);
    for (storage, is_taken, refusing) in [(races, false, 1), (sets, true, 1), (races, true, 0)] {
        page.act(Action::Stored(storage, is_taken));
        assert_eq!(page.state.refusing.len(), refusing);
    }
}
