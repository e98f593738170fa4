//! The reducer, driven as the browser would drive it.

use derby_protocol::wire::{Reply, Request};
use derby_spec::presets;
use serde_json::{Value, json};

use super::fragment::{self, Link};
use super::lane::Lane;
use super::offer::{BrowserEngine, WebGpu};
use super::plot::{self, Along, Axis};
use super::race::Agreement;
use super::state::{Action, Effect, State};

const ALL_LANES: &str = "#lanes=browser/cpu,browser/burn,agent/cpu";

struct Page {
    state: State,
    effects: Vec<Effect>,
}

impl Page {
    fn open(link: &str, software_gpu: bool, same_machine: bool) -> Self {
        let mut page = Self { state: State::new("s".into(), true), effects: Vec::new() };
        page.act(Action::OpenLink(Box::new(Link::parse(link))));
        page.act(Action::AgentDialled);
        page.act(Action::WebGpuProbed(WebGpu::Adapter { name: "GPU".into(), software: software_gpu }));
        assert!(!page.state.can_start(), "the agent's lanes are not known yet");
        page.welcome(same_machine);
        page
    }

    fn act(&mut self, action: Action) {
        self.effects = self.state.reduce(action);
    }

    fn hear(&mut self, reply: Value) {
        self.act(Action::AgentReplied(serde_json::from_value::<Reply>(reply).unwrap()));
    }

    fn welcome(&mut self, same_machine: bool) {
        self.hear(json!({"type": "welcome", "same_machine": same_machine, "devices": [{"id": "cpu", "host": "h", "hardware": "cpu"}]}));
    }

    fn start(&mut self) {
        self.act(Action::Start);
        self.act(Action::Downloaded { race: self.state.race.as_ref().unwrap().number, failures: Vec::new() });
    }

    fn lanes(&self) -> &[Lane] {
        &self.state.race.as_ref().unwrap().lanes
    }

    fn states(&self) -> Vec<&str> {
        self.lanes().iter().map(Lane::state).collect()
    }

    fn emit(&mut self, lane: usize, mut event: Value) {
        let lane = &self.lanes()[lane];
        event["seq"] = lane.record.next_seq.into();
        self.hear(json!({"type": "event", "run": lane.run, "event": event}));
    }

    fn train(&mut self, lane: usize, digest: &str, loss: f32, seconds: f64) {
        self.emit(lane, json!({"type": "started", "spec_digest": digest}));
        self.emit(lane, json!({"type": "progress", "losses": vec![loss; 5], "samples": 320, "train_seconds": seconds}));
    }

    fn finish(&mut self, lane: usize) {
        self.emit(lane, json!({"type": "finished"}));
    }

    fn ranking(&self) -> Vec<&str> {
        self.state.race.as_ref().unwrap().ranking().iter().map(|lane| lane.name.as_str()).collect()
    }
}

#[test]
fn a_software_gpu_is_not_preselected() {
    let ticked =
        |software| Page::open("", software, true).state.ticked_offers().map(|offer| offer.lane).collect::<Vec<_>>();
    assert_eq!(ticked(true), ["browser/cpu", "agent/cpu"]);
    assert_eq!(ticked(false), ["browser/cpu", "browser/burn", "agent/cpu"]);
}

#[test]
fn lanes_on_separate_hardware_start_together_after_the_download() {
    let mut page = Page::open(ALL_LANES, false, false);
    page.act(Action::Start);
    assert_eq!(page.states(), ["waiting"; 3]);
    assert!(page.effects.contains(&Effect::KeepAwake(true)));
    page.start();
    assert_eq!(page.states(), ["starting"; 3]);
    (0..3).for_each(|lane| page.train(lane, "a", 2.3, 1.0));
    assert!(page.lanes().iter().all(|lane| !lane.shared));
}

#[test]
fn lanes_on_one_processor_take_turns_and_are_ranked_at_the_end() {
    let mut page = Page::open(ALL_LANES, true, true);
    page.start();
    assert_eq!(page.states(), ["waiting", "waiting", "starting"]);
    for (lane, seconds, after) in [
        (2, 2.0, ["starting", "waiting", "finished"]),
        (0, 3.0, ["finished", "starting", "finished"]),
        (1, 1.0, ["finished"; 3]),
    ] {
        assert!(page.ranking().is_empty());
        page.train(lane, "a", 2.3, seconds);
        page.finish(lane);
        assert_eq!(page.states(), after);
    }
    assert_eq!(page.ranking(), ["browser/burn", "agent/cpu", "browser/cpu"]);
    assert_eq!(page.effects, [Effect::KeepWorkers(Vec::new()), Effect::KeepAwake(false)]);
    assert!(page.lanes().iter().all(|lane| !lane.shared));
}

#[test]
fn all_at_once_marks_just_the_lanes_that_shared() {
    let mut page = Page::open(ALL_LANES, false, true);
    page.act(Action::ToggleAllAtOnce);
    page.start();
    (0..3).for_each(|lane| page.train(lane, "a", 2.3, 1.0));
    assert_eq!(page.lanes().iter().map(|lane| lane.shared).collect::<Vec<_>>(), [true, false, true]);
}

#[test]
fn a_lane_that_slept_or_did_other_work_is_not_ranked() {
    let race = |digest, slept: bool| {
        let mut page = Page::open(ALL_LANES, false, false);
        page.start();
        [(0, "a", 2.3), (1, "a", 2.3), (2, digest, 2.4)]
            .into_iter()
            .for_each(|(lane, digest, loss)| page.train(lane, digest, loss, 1.0));
        slept.then(|| page.emit(0, json!({"type": "slept"})));
        (0..3).for_each(|lane| page.finish(lane));
        page
    };
    let page = race("a", true);
    assert_eq!(page.ranking(), ["browser/burn", "agent/cpu"]);
    assert_eq!(page.state.race.as_ref().unwrap().agreement(&page.lanes()[0]), Agreement::Differs(vec!["agent/cpu"]));
    assert!(race("b", false).ranking().is_empty());
}

#[test]
fn a_lost_agent_gives_up_its_turn_and_catches_up_when_it_is_back() {
    let mut page = Page::open("", true, true);
    page.start();
    page.train(1, "a", 2.3, 1.0);
    page.act(Action::AgentLost);
    assert_eq!((page.states(), page.lanes()[1].record.losses.len()), (vec!["starting", "disconnected"], 5));
    page.welcome(true);
    assert_eq!(page.effects, [Effect::Send(Request::subscribe("s-0-2", 2))]);
    page.hear(json!({"type": "refused", "reason": "unknown_run", "run": "s-0-2", "message": "restarted"}));
    assert_eq!(page.states(), ["starting", "failed"]);
}

#[test]
fn a_stop_reaches_an_agent_that_was_away() {
    let mut page = Page::open("", true, true);
    page.start();
    page.act(Action::Stop);
    assert_eq!(page.effects[0], Effect::Send(Request::cancel("s-0-2")));
    page.act(Action::AgentLost);
    assert_eq!(page.states(), ["cancelled"; 2]);
    page.welcome(true);
    assert_eq!(page.effects, [Effect::Send(Request::cancel("s-0-2"))]);
}

#[test]
fn a_missing_device_or_download_fails_only_its_lane() {
    let mut page = Page::open("#lanes=browser/cpu,browser/burn,agent/cuda:0+1", false, true);
    page.act(Action::Start);
    page.act(Action::Downloaded { race: 0, failures: vec![(BrowserEngine::Burn, "404".into())] });
    assert_eq!(
        (page.states(), page.lanes()[2].name.as_str()),
        (vec!["starting", "failed", "failed"], "agent/cuda:0+1")
    );
}

#[test]
fn the_download_of_a_stopped_race_does_not_start_the_next() {
    let mut page = Page::open("#lanes=browser/cpu", false, true);
    [Action::Start, Action::Stop, Action::Start].into_iter().for_each(|action| page.act(action));
    page.act(Action::Downloaded { race: 0, failures: Vec::new() });
    assert_eq!(page.states(), ["waiting"]);
}

#[test]
fn choices_survive_a_trip_through_the_link() {
    let mut page = Page::open("", true, true);
    page.act(Action::ChooseSubset(2));
    page.act(Action::ChoosePreset(presets::find("lenet").unwrap()));
    page.act(Action::ToggleLane("agent/cpu".into()));
    let [Effect::SetFragment(link)] = &page.effects[..] else { panic!("{:?}", page.effects) };
    assert!(link.ends_with("&lanes=browser/cpu"));
    let choice = Page::open(link, true, true).state.choice;
    assert_eq!(
        (choice.preset.unwrap().name, choice.subset(), choice.plan.unwrap().data().train),
        ("lenet", Some(2), 2000)
    );
}

#[test]
fn links_are_read_as_they_arrive() {
    assert_eq!(fragment::take_token("#spec=e30&token=abc&lanes=a"), Some(("abc".into(), "spec=e30&lanes=a".into())));
    assert_eq!(Link::parse("#lanes=browser%2Fcpu%2Ca+b,,a+b").lanes.unwrap(), ["browser/cpu", "a+b"]);
    assert!(Link::parse("#spec=e30%3D").spec.unwrap().unwrap_err().contains("`layers` is missing"));
    assert!(Link::parse("#spec=!").spec.unwrap().unwrap_err().contains("copy the whole link"));
}

#[test]
fn a_long_run_plots_as_few_points() {
    let mut page = Page::open("#lanes=agent/cpu", false, true);
    page.start();
    page.emit(0, json!({"type": "progress", "losses": (0..2400).collect::<Vec<_>>(), "train_seconds": 24.0}));
    let points = |along| plot::loss_points(&page.lanes()[0].record, 2400, along);
    assert_eq!(
        (points(Along::Steps).len(), points(Along::Steps)[1], points(Along::Seconds)[1]),
        (240, [11.0, 5.5], [0.11, 5.5])
    );
}

#[test]
fn axes_have_a_few_round_ticks_that_cover_the_data() {
    assert_eq!(Axis::linear(0.0, 1876.0).ticks, [0.0, 500.0, 1000.0, 1500.0]);
    assert_eq!(Axis::percent(95.3).ticks, [95.0, 96.0, 97.0, 98.0, 99.0, 100.0]);
    for (lowest, highest) in [(0.04, 2.3), (1.0, 1.0), (1e-6, 1e6)] {
        let axis = Axis::logarithmic(lowest, highest);
        assert!(
            (2..=8).contains(&axis.ticks.len()) && axis.place(lowest) >= 0.0 && axis.place(highest) <= 100.0,
            "{axis:?}"
        );
    }
}
