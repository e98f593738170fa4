//! A label comes from the thing shown, and never from the present settings.

use std::collections::BTreeSet;

use derby_protocol::lab::Topic;
use derby_protocol::room::Order;
use derby_protocol::wire::Control;
use derby_spec::presets;
use serde_json::json;

use super::{HOME, Page};
use crate::model::action::{Action, AgentAction, Effect, Export, Shelf, Storage};
use crate::model::chart::LANE_COLOURS;
use crate::model::fragment::Link;
use crate::model::history::{HistoryAction, Purpose};
use crate::model::memory::Recalled;
use crate::model::sweep::Swept;
use crate::model::workshop::RoomAction;
use crate::view::wording;

fn lane_says(page: &Page, lane: usize) -> String {
    wording::lane(&page.state, page.state.race.as_ref().unwrap(), &page.lanes()[lane])
}

#[test]
fn the_link_beside_a_race_is_that_races() {
    let mut page = Page::open("#lanes=agent/cpu", true, true);
    page.act(Action::History(HistoryAction::Sweep(Swept::LearningRate, "0.1 0.2".into())));
    for _ in 0..2 {
        page.complete();
    }
    page.act(Action::ToggleLane("browser/cpu".into()));
    let usual = presets::first_visit().optimizer().lr();
    for (export, lr, lanes) in [(Export::Link, 0.2, 1), (Export::NetLink, usual, 2)] {
        page.act(Action::Export(export));
        let [Effect::Copy { text, .. }] = &page.effects[..] else { panic!("{:?}", page.effects) };
        let link = Link::parse(text.split_once('#').unwrap().1);
        assert_eq!((link.spec.unwrap().unwrap().optimizer().lr(), link.lanes.unwrap().len()), (lr, lanes));
    }
    let work = wording::work(&page.state);
    assert!(work[0].starts_with("quick lr 0.2, 2 epochs") && work[1].starts_with("Next: quick, 2 epochs"), "{work:?}");
}

#[test]
fn the_lab_names_the_net_that_it_measured() {
    let mut page = Page::open("#lanes=agent/cpu", true, true);
    page.act(Action::Measure(Topic::Batch));
    page.act(Action::ChoosePreset(presets::find("lenet").unwrap()));
    assert!(wording::measured_net(&page.state.lab.experiments[0]).unwrap().starts_with("The net “quick”"));
}

#[test]
fn a_queued_or_paused_lane_is_not_said_to_race_or_wait_its_turn() {
    let mut page = Page::open("", true, true);
    page.start();
    page.emit(1, json!({"type": "queued", "position": 1}));
    assert_eq!(wording::status(&page.state), "Waiting in the queue for agent/cpu. Lanes on one processor take turns.");
    page.train(1, "a", 1.0, 1.0);
    assert!(wording::status(&page.state).starts_with("Racing on agent/cpu."));
    page.act(Action::Control(Control::Pause));
    assert_eq!(lane_says(&page, 0), "Paused before its start.");
    let run = serde_json::from_value(json!({"state": "running", "paused": true})).unwrap();
    assert_eq!(wording::stored_run(&run), "paused");
}

#[test]
fn the_page_does_not_keep_trying_a_forgotten_agent_until_that_is_undone() {
    let mut page = Page::open("#lanes=agent/cpu", true, true);
    page.start();
    page.lose(HOME);
    assert!(lane_says(&page, 0).contains("keeps trying"));
    page.act(Action::Agent(AgentAction::Forget { agent: HOME.into() }));
    assert!(lane_says(&page, 0).ends_with("has forgotten the agent. Add its link again to follow the run."));
    assert!(wording::status(&page.state).starts_with("A lane has no connection"));
    page.act(Action::TakeBack);
    page.welcome(true);
    assert_eq!((page.states(), page.storage.agents().len()), (vec!["starting"], 1));
}

#[test]
fn an_agents_own_page_asks_only_for_the_link() {
    for (host, words) in [
        (json!({}), "run digit-derby serve"),
        (json!({"agent": true}), "The agent is running, but this page lacks its token"),
        (json!({"agent": true, "workshop": true}), "Join the room"),
    ] {
        let page = Page::load_with(serde_json::from_value(host).unwrap(), "", Recalled::default(), true);
        assert!(page.state.offers()[3].venue.as_ref().unwrap_err().contains(words));
    }
}

#[test]
fn a_complaint_goes_with_its_cause() {
    let mut page = Page::in_the_room("#lanes=agent/cpu");
    page.lose(HOME);
    page.start();
    page.act(Action::Room(RoomAction::Order(Order::Export)));
    assert!(page.notice().contains("out of reach"));
    page.hear(HOME, json!({"type": "welcome", "version": 1, "role": "participant"}));
    assert_eq!(page.notice(), "");
    assert_eq!(lane_says(&page, 0), "Failed. The page had no connection to its agent when the race began.");

    page.act(Action::History(HistoryAction::Read(None, Purpose::Open, Err("it is cut short".into()))));
    assert!(page.notice().contains("cut short"));
    page.set("/seed", 1);
    assert_eq!(page.notice(), "");

    let [races, sets] = [Shelf::Races, Shelf::Sets].map(Storage::Database);
    for (storage, is_taken, refusing) in [(races, false, 1), (sets, true, 1), (races, true, 0)] {
        page.act(Action::Stored(storage, is_taken));
        assert_eq!(page.state.refusing.len(), refusing);
    }
}

#[test]
fn a_net_whose_agent_was_out_of_reach_is_fetched_when_that_is_back() {
    let mut page = Page::open("#lanes=agent/cpu", true, true);
    page.start();
    page.emit(0, json!({"type": "finished", "weights": "abc"}));
    let asked = |page: &mut Page| {
        page.effects
            .drain(..)
            .find_map(|effect| if let Effect::Ask(question, _) = effect { Some(question) } else { None })
    };
    let question = asked(&mut page).unwrap();
    page.lose(HOME);
    page.act(Action::Answered(question.clone(), Err("the agent is out of reach".into())));
    page.welcome(true);
    assert_eq!(asked(&mut page), Some(question));
}

#[test]
fn a_cell_says_how_many_of_its_images_are_shown() {
    let confusion = [vec![232, 3], vec![0, 9]];
    let said = [(Some([0, 0]), 24), (None, 3), (Some([1, 0]), 0)]
        .map(|(cell, shown)| wording::specimens(&confusion, cell, shown));
    assert_eq!(said, ["The 24 that it was surest of, out of 232.", "3 images.", "There are none."]);
}

#[test]
fn the_lanes_of_a_race_differ_in_colour_however_many_are_on_offer() {
    let mut page = Page::open("#lanes=browser/cpu,agent/d0,agent/d5,agent/d13,agent/d16,agent/d29", true, true);
    let devices: Vec<_> = (0..30).map(|number| format!("d{number}")).collect();
    page.welcome_from(HOME, "h", true, &devices.iter().map(|id| (&**id, "h")).collect::<Vec<_>>());
    let ticked: Vec<_> = page.state.ticked_offers().map(|offer| offer.index % LANE_COLOURS).collect();
    page.start();
    assert_eq!(page.lanes().iter().map(|lane| lane.index % LANE_COLOURS).collect::<Vec<_>>(), ticked);
    assert_eq!(ticked.iter().collect::<BTreeSet<_>>().len(), 6);
}
