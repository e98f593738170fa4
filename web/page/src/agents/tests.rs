//! Adding and naming agents, in one tab and in two.

use serde_json::json;

use crate::agents::{AgentAction, StoredAgent};
use crate::app::Action;
use crate::app::tests::{HOME, Page};
use crate::shell::{Effect, Snapshot};

const TUNNEL: &str = "http://localhost:9000/";

fn add(page: &mut Page, address: &str, name: &str) {
    page.act(Action::Agent(AgentAction::Add { link: format!("{address}#token=abc"), name: name.into() }));
}

fn offered(page: &Page) -> Vec<String> {
    page.state.races().offers().into_iter().skip(3).map(|offer| offer.lane).collect()
}

#[test]
fn lanes_are_named_by_agent_and_by_node() {
    let mut page = Page::open("", true, true);
    page.welcome_from(HOME, "h", true, &[("cpu", "h"), ("node7/cpu", "n")]);
    add(&mut page, TUNNEL, "");
    page.welcome_from(TUNNEL, "node7", true, &[("cpu", "t"), ("node8/cpu", "m")]);
    assert_eq!(offered(&page), ["agent/cpu", "node7/cpu", "node7-2/cpu", "node7-2/node8/cpu"]);
    for (address, name, problem) in
        [("lab", "", "not an agent's link"), ("http://lab/", "browser", "is taken"), ("http://lab/", "a,b", "letters")]
    {
        add(&mut page, address, name);
        assert!(page.state.agents.add_problem.as_ref().unwrap().contains(problem));
    }
    page.act(Action::Agent(AgentAction::Forget { agent: TUNNEL.into() }));
    assert_eq!(StoredAgent::list(page.storage.agents.as_deref()).len(), 1);
}

fn add_named(page: &mut Page, name: &str) {
    page.act(Action::Agent(AgentAction::Add { link: format!("http://{name}/#token=abc"), name: name.into() }));
}

fn names(page: &Page) -> Vec<&str> {
    page.state.agents.known.iter().map(|agent| &*agent.name).collect()
}

#[test]
fn each_tab_changes_only_its_own_agent_and_follows_the_others_changes() {
    let mut first = Page::open("", true, true);
    add_named(&mut first, "old");
    let mut second = first.new_tab("");
    add_named(&mut first, "one");
    first.act(Action::Agent(AgentAction::Forget { agent: "http://old/".into() }));
    second.storage.agents = first.storage.agents.clone();
    add_named(&mut second, "two");
    assert_eq!(names(&second.new_tab("")), ["agent", "one", "two"]);

    let stored = StoredAgent::list(second.storage.agents.as_deref());
    second.act(Action::Agent(AgentAction::Listed(stored)));
    assert_eq!(names(&second), ["agent", "two", "one"]);
    assert!(matches!(&second.effects[..], [Effect::Disconnect(_), Effect::Connect(_)]));
}

#[test]
fn another_tabs_wrong_token_does_not_end_a_connection() {
    let mut first = Page::open("", true, true);
    let stored = StoredAgent::list(first.new_tab("#token=wrong").storage.agents.as_deref());
    first.act(Action::Agent(AgentAction::Listed(stored)));
    assert_eq!((first.effects.len(), &*first.state.agents.find(HOME).unwrap().link.token), (0, "abc"));
}

#[test]
fn an_agents_own_page_asks_only_for_the_link() {
    for (host, words) in [
        (json!({}), "run digit-derby serve"),
        (json!({"agent": true}), "The agent is running, but this page lacks its token"),
        (json!({"agent": true, "workshop": true}), "Join the room"),
    ] {
        let page = Page::load_with(serde_json::from_value(host).unwrap(), "", Snapshot::default(), true);
        assert!(page.state.races().offers()[3].placement.as_ref().unwrap_err().to_string().contains(words));
    }
}
