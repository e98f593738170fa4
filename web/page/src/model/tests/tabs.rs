//! Two tabs of one browser.

use super::{HOME, Page};
use crate::model::action::{Action, AgentAction, Effect};
use crate::model::entry::Entry;
use crate::model::memory::KeptAgent;

fn add(page: &mut Page, name: &str) {
    page.act(Action::Agent(AgentAction::Add { link: format!("http://{name}/#token=abc"), name: name.into() }));
}

fn names(page: &Page) -> Vec<&str> {
    page.state.hardware.agents.iter().map(|agent| &*agent.name).collect()
}

#[test]
fn each_tab_changes_only_its_own_agent_and_follows_the_others_changes() {
    let mut first = Page::open("", true, true);
    add(&mut first, "old");
    let mut second = first.new_tab("");
    add(&mut first, "one");
    first.act(Action::Agent(AgentAction::Forget { agent: "http://old/".into() }));
    second.storage.agents = first.storage.agents.clone();
    add(&mut second, "two");
    assert_eq!(names(&second.new_tab("")), ["agent", "one", "two"]);

    let stored = KeptAgent::list(second.storage.agents.as_deref());
    second.act(Action::Agent(AgentAction::Listed(stored)));
    assert_eq!(names(&second), ["agent", "two", "one"]);
    assert!(matches!(&second.effects[..], [Effect::Disconnect(_), Effect::Connect(_)]));
}

#[test]
fn another_tabs_wrong_token_does_not_end_a_connection() {
    let mut first = Page::open("", true, true);
    let stored = KeptAgent::list(first.new_tab("#token=wrong").storage.agents.as_deref());
    first.act(Action::Agent(AgentAction::Listed(stored)));
    assert_eq!((first.effects.len(), &*first.state.hardware.agent(HOME).unwrap().link.token), (0, "abc"));
}

#[test]
fn a_second_tab_follows_the_agents_lane_and_says_nothing_false_of_the_browsers() {
    let mut first = Page::open("", true, false);
    first.start();
    (0..2).for_each(|lane| first.train(lane, "a", 1.0, 1.0));
    let mut second = first.new_tab("");
    second.welcome(false);
    assert_eq!(second.lanes().iter().map(|lane| &*lane.name).collect::<Vec<_>>(), ["agent/cpu"]);
    assert!(second.notice().contains("Only that tab can show browser/cpu"));
    second.train(0, "a", 1.0, 1.0);
    second.finish(0);
    assert_eq!(second.kept().unwrap().0, first.state.race.unwrap().id(), "the history has the two as one race");
}

#[test]
fn a_race_follows_its_renaming_and_deletion_in_another_tab() {
    let mut page = Page::open("#lanes=agent/cpu", true, true);
    page.start();
    let (entry, _) = page.complete();
    page.act(Action::Unshelved(vec![Entry { name: "new".into(), ..entry.clone() }], Vec::new()));
    assert_eq!(page.state.race.as_ref().unwrap().name, "new");
    page.act(Action::Unshelved(vec![Entry { is_deleted: true, ..entry }], Vec::new()));
    assert!(page.state.race.is_none());
}
