use derby_protocol::wire::Request;

use serde_json::{Value, json};

use super::{HOME, Page};
use crate::model::action::{Action, AgentAction};
use crate::model::fragment;
use crate::model::memory::Recalled;

const TUNNEL: &str = "http://localhost:9000/";

fn add(page: &mut Page, address: &str, name: &str) {
    page.act(Action::Agent(AgentAction::Add { link: format!("{address}#token=abc"), name: name.into() }));
}

fn offered(page: &Page) -> Vec<String> {
    page.state.offers().into_iter().skip(3).map(|offer| offer.lane).collect()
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
        assert!(page.state.add_problem.as_ref().unwrap().contains(problem));
    }
    page.act(Action::Agent(AgentAction::Forget { agent: TUNNEL.into() }));
    assert_eq!(page.storage.agents().len(), 1);
}

#[test]
fn every_agents_lane_is_submitted_at_once_unless_two_agents_share_a_machine() {
    for (host, states) in [("other", ["starting"; 3]), ("h", ["starting", "starting", "waiting"])] {
        let mut page = Page::open("#lanes=agent/cpu,agent/twin,lab/cpu", true, true);
        page.welcome_from(HOME, "h", true, &[("cpu", "h"), ("twin", "h")]);
        add(&mut page, TUNNEL, "lab");
        page.welcome_from(TUNNEL, host, true, &[("cpu", host)]);
        page.start();
        assert_eq!(page.states(), states);
    }
}

#[test]
fn a_submission_is_sent_again_until_it_is_accepted() {
    let mut page = Page::open("#lanes=agent/cpu", true, true);
    page.start();
    let submit = page.sent()[0].clone();
    page.lose(HOME);
    page.welcome(true);
    assert_eq!(page.sent()[..2], [submit, Request::subscribe("s-1-3", 0)]);
    page.hear(HOME, json!({"type": "accepted", "run": "s-1-3"}));
    page.lose(HOME);
    page.welcome(true);
    assert_eq!(page.sent()[0], Request::subscribe("s-1-3", 0));
}

#[test]
fn an_agent_cannot_speak_for_another_lane() {
    let mut page = Page::open("#lanes=browser/cpu", true, true);
    page.start();
    page.hear(HOME, json!({"type": "event", "run": "s-1-0", "event": {"seq": 0, "type": "finished"}}));
    assert_eq!(page.states(), ["starting"]);
}

#[test]
fn a_reload_takes_up_the_agents_lanes_and_keeps_the_browsers_curve() {
    let mut page = Page::open("", true, false);
    page.start();
    (0..2).for_each(|lane| page.train(lane, "a", 2.3, 1.0));
    page.act(Action::Leave);
    let mut page = Page::load("", page.storage, true);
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
    assert!(Page::load(&other_spec, page.storage, true).state.race.is_none());
}

#[test]
fn a_failed_run_runs_again_under_a_new_id_from_its_lane_or_from_the_list() {
    let mut page = Page::open("#lanes=agent/cpu", true, true);
    page.start();
    page.emit(0, json!({"type": "failed", "message": "The agent stopped."}));
    assert!(page.state.can_run_again(&page.lanes()[0]));
    page.act(Action::RunAgain { run: "s-1-3".into() });
    let spec = derby_spec::presets::first_visit().to_value();
    assert_eq!(page.sent(), [Request::submit("s-2-0", "cpu", spec.clone()), Request::subscribe("s-2-0", 0)]);
    page.finish(0);

    let stored = |run, device| json!({"run": run, "device": device, "state": "failed", "spec": spec});
    page.hear(
        HOME,
        json!({"type": "runs", "runs": [stored("x-1-0", "cpu"), stored("x-1-1", "node/cpu"), stored("y-1-0", "gone")]}),
    );
    let open = |again| Action::Agent(AgentAction::OpenRun { agent: HOME.into(), run: "x-1-0".into(), again });
    page.act(open(true));
    assert_eq!(page.sent(), [Request::submit("s-3-0", "cpu", spec), Request::subscribe("s-3-0", 0)]);
    page.finish(0);
    page.act(open(false));
    assert_eq!(page.sent(), [Request::subscribe("x-1-0", 0), Request::subscribe("x-1-1", 0)]);
}

#[test]
fn version_1_storage_opens_whole_and_damaged_storage_is_ignored() {
    let sample: Value =
        serde_json::from_str(include_str!("../../../../../tests/formats/page-storage-v1.json")).unwrap();
    let storage = Recalled {
        agents: Some(sample["derby.v1.agents"].to_string()),
        race: Some(sample["derby.v1.race"].to_string()),
        ..Recalled::default()
    };
    let page = Page::load("", storage, true);
    assert_eq!(page.state.hardware.agents[0].name, "agent");
    assert_eq!(
        page.lanes().iter().map(|lane| (lane.state(), lane.record.losses.len())).collect::<Vec<_>>(),
        [("finished", 6); 2]
    );
    assert_eq!(page.state.choice.spec().unwrap().name(), Some("every-layer"));
    let damaged =
        Recalled { agents: Some("[{".into()), race: Some("7".into()), work: Some("[7]".into()), own: Vec::new() };
    assert!(Page::load("", damaged, true).state.can_start());
}
