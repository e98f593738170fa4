//! Changing the learning rate during a race.

use derby_protocol::EventKind;
use derby_protocol::wire::{Amendment, Control, Request};
use derby_spec::{Spec, presets};
use serde_json::{Value, json};

use crate::app::tests::{HOME, Page};
use crate::app::{Action, Link};
use crate::race::RaceAction;
use crate::shell::Effect;

const BROWSER: usize = 0;
const AGENT: usize = 1;

/// Returns the first visit's spec with these changes.
fn with_rates(changes: &[(usize, f64)]) -> Spec {
    changes.iter().fold(presets::first_visit(), |spec, &(step, lr)| spec.with_rate_from(step, lr).unwrap())
}

impl Page {
    /// Starts a race of the browser and an agent, which take turns if they are on the same machine.
    fn racing(same_machine: bool, welcome: Value) -> Self {
        let mut page = Self::open("#lanes=browser/cpu,agent/cpu", true, same_machine);
        page.welcome_with(same_machine, welcome);
        page.start();
        page
    }

    /// Starts a race in which the two lanes have done so many steps.
    fn at_steps(steps: [usize; 2]) -> Self {
        let mut page = Self::racing(false, json!({}));
        (0..2).for_each(|lane| page.begin(lane, steps[lane]));
        page
    }

    fn welcome_with(&mut self, same_machine: bool, changes: Value) {
        let devices = json!([{"id": "cpu", "hardware": "cpu"}]);
        let mut welcome = json!({"type": "welcome", "version": 1, "same_machine": same_machine, "devices": devices,
            "spec_version": 2, "takes_amend": true});
        welcome.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        self.hear(HOME, welcome);
    }

    fn begin(&mut self, lane: usize, steps: usize) {
        let spec = self.lanes()[lane].own.spec.clone().unwrap();
        self.emit(lane, json!({"type": "started", "spec": spec.to_value(), "spec_digest": spec.digest()}));
        self.step(lane, steps);
    }

    fn step(&mut self, lane: usize, steps: usize) {
        self.emit(lane, json!({"type": "progress", "losses": vec![1; steps]}));
    }

    fn change_rate(&mut self, lane: usize, rate: f64) {
        let watched = self.lanes()[lane].name.clone();
        self.act(Action::Race(RaceAction::ChangeRate { rate, watched }));
    }

    /// Has a lane say that it has taken an amendment, and now has these changes.
    fn answer(&mut self, lane: usize, revision: usize, changes: &[(usize, f64)]) {
        let spec = with_rates(changes);
        let event =
            json!({"type": "amended", "revision": revision, "spec": spec.to_value(), "spec_digest": spec.digest()});
        self.emit(lane, event);
    }

    /// Returns the amendments that the latest action has sent, each with its run.
    fn amendments(&self) -> Vec<(&str, Amendment)> {
        let sent = self.effects.iter().filter_map(|effect| match effect {
            Effect::AmendWorker { run, amendment } | Effect::Send(_, Request::Amend { run, amendment }) => {
                Some((&**run, amendment.clone()))
            }
            _ => None,
        });
        sent.collect()
    }

    fn runs(&self) -> Vec<&str> {
        self.lanes().iter().map(|lane| &*lane.run).collect()
    }

    fn raced(&self) -> &Spec {
        self.state.race.spec().unwrap()
    }
}

fn amendment(revision: usize, changes: &[(usize, f64)], lr: Option<f64>) -> Amendment {
    Amendment { revision, rate_changes: Some(json!(with_rates(changes).rate_changes())), lr }
}

#[test]
fn the_watched_lane_names_the_step_and_all_that_describes_the_race_follows() {
    let mut page = Page::at_steps([20, 10]);
    page.change_rate(BROWSER, 0.5);
    assert_eq!(page.amendments(), [("s-1-0", amendment(1, &[], Some(0.5)))]);
    assert_eq!((page.state.races().rate("browser/cpu"), page.raced()), (Some(0.5), &with_rates(&[])));
    page.step(BROWSER, 5);
    page.answer(BROWSER, 1, &[(25, 0.5)]);
    assert_eq!(page.amendments(), [("s-1-3", amendment(1, &[(25, 0.5)], None))]);
    assert_eq!(["browser/cpu", "agent/cpu"].map(|lane| page.state.races().rate(lane)), [Some(0.5), Some(0.006)]);

    page.step(AGENT, 15);
    page.answer(AGENT, 1, &[(25, 0.5)]);
    for lane in [BROWSER, AGENT] {
        page.step(lane, 100);
        page.finish(lane);
    }
    assert_eq!((page.runs(), page.ranking().len()), (vec!["s-1-0", "s-1-3"], 2));
    let amended = with_rates(&[(25, 0.5)]);
    let (_, file) = page.stored_race().unwrap();
    assert_eq!(file.spec, Some(amended.to_value()));
    for lane in &file.lanes {
        assert!(matches!(&lane.events[0].kind, EventKind::Started(started) if started.spec_digest == amended.digest()));
    }
    assert_eq!(page.state.build.spec(), Some(&amended));
    assert_eq!(Link::parse(&page.state.address).spec, Some(Ok(amended.clone())));
    let page = page.reload();
    assert_eq!((page.raced(), page.runs()), (&amended, vec!["s-1-0", "s-1-3"]));
}

#[test]
fn a_lane_starts_over_as_soon_as_it_is_known_to_be_past_the_step() {
    let mut page = Page::at_steps([10, 20]);
    page.change_rate(AGENT, 0.5);
    page.answer(AGENT, 1, &[(20, 0.5)]);
    page.step(BROWSER, 10);
    assert_eq!(page.runs(), ["s-1-0", "s-1-3"]);
    page.step(BROWSER, 1);
    assert!(page.effects.contains(&Effect::KeepWorkers(vec!["s-1-0r1".into()])));
    assert!(page.effects.iter().any(|effect| matches!(effect, Effect::Prepare { runs, .. } if runs[0].0 == "s-1-0r1")));
    page.act(Action::Race(RaceAction::Downloaded { race: 1, failures: Vec::new() }));
    let amended = with_rates(&[(20, 0.5)]);
    assert!(page.effects.iter().any(|effect| matches!(effect, Effect::Launch { plan, .. } if *plan.spec() == amended)));

    page.begin(BROWSER, 5);
    page.change_rate(BROWSER, 0.1);
    page.answer(BROWSER, 2, &[(5, 0.1), (20, 0.5)]);
    let submit = Request::submit_with_snapshots("s-1-3r2", "cpu", with_rates(&[(5, 0.1), (20, 0.5)]).to_value());
    assert_eq!(page.sent(), [Request::cancel("s-1-3"), submit, Request::subscribe("s-1-3r2", 0)]);
    assert_eq!(page.state.race.current.as_ref().unwrap().id(), "s-1-0");
}

#[test]
fn a_finished_lane_starts_over_in_its_turn_and_leaves_the_step_to_one_that_trains() {
    let mut page = Page::racing(true, json!({}));
    page.begin(AGENT, 314);
    page.finish(AGENT);
    page.begin(BROWSER, 30);
    page.change_rate(AGENT, 0.5);
    assert_eq!(page.amendments()[0].0, "s-1-0");
    page.answer(BROWSER, 1, &[(30, 0.5)]);
    assert_eq!((page.states(), page.sent()), (vec!["running", "waiting"], Vec::new()));
    page.finish(BROWSER);
    assert_eq!((page.states(), page.stored_race()), (vec!["finished", "starting"], None));
}

#[test]
fn changes_in_a_row_wait_for_each_answer_and_a_double_click_is_one_change() {
    let mut page = Page::at_steps([20, 0]);
    page.change_rate(BROWSER, 0.5);
    for rate in [0.5, 0.4, 0.3, 0.3] {
        page.change_rate(BROWSER, rate);
        assert_eq!((page.amendments(), page.state.races().rate("browser/cpu")), (Vec::new(), Some(rate)));
    }
    page.answer(BROWSER, 1, &[(20, 0.5)]);
    assert_eq!(page.amendments()[0], ("s-1-0", amendment(2, &[(20, 0.5)], Some(0.3))));
    page.answer(BROWSER, 2, &[(20, 0.3)]);
    page.change_rate(BROWSER, 0.3);
    assert_eq!((page.amendments(), page.state.build.spec()), (Vec::new(), Some(&with_rates(&[(20, 0.3)]))));
}

#[test]
fn a_change_before_the_first_step_waits_for_the_agent_to_have_the_run_as_it_was_submitted() {
    let mut page = Page::racing(true, json!({}));
    let submit = page.sent()[0].clone();
    page.change_rate(AGENT, 0.5);
    assert_eq!((page.raced(), page.amendments()), (&with_rates(&[(0, 0.5)]), Vec::new()));
    page.lose(HOME);
    page.welcome_with(true, json!({}));
    assert_eq!(page.sent()[0], submit);
    page.hear(HOME, json!({"type": "accepted", "run": "s-1-3"}));
    assert_eq!(page.amendments(), [("s-1-3", amendment(1, &[(0, 0.5)], None))]);
    assert_eq!(page.lanes()[BROWSER].own.spec.as_ref(), Some(page.raced()));
}

#[test]
fn the_lane_of_an_older_agent_or_node_starts_over_and_one_that_could_not_is_a_reason_to_refuse() {
    let mut page = Page::racing(true, json!({"takes_amend": false}));
    page.begin(AGENT, 20);
    page.change_rate(AGENT, 0.5);
    assert_eq!((page.amendments(), page.runs()[AGENT]), (Vec::new(), "s-1-3r1"));
    assert_eq!(page.raced(), &with_rates(&[(20, 0.5)]));

    let mut page = Page::at_steps([0, 20]);
    page.change_rate(AGENT, 0.5);
    page.hear(HOME, json!({"type": "refused", "reason": "version", "run": "s-1-3", "message": ""}));
    assert_eq!((page.raced(), page.runs()), (&with_rates(&[(20, 0.5)]), vec!["s-1-0", "s-1-3r2"]));

    let mut page = Page::racing(true, json!({"takes_amend": false, "spec_version": null}));
    page.change_rate(AGENT, 0.5);
    assert!(page.notice().contains("too old") && page.raced() == &with_rates(&[]), "{}", page.notice());
}

#[test]
fn a_change_outlasts_a_lost_connection_and_a_reload() {
    let mut page = Page::at_steps([314, 20]);
    page.finish(BROWSER);
    page.change_rate(AGENT, 0.5);
    let asked = amendment(1, &[], Some(0.5));
    page.lose(HOME);
    page.welcome_with(false, json!({}));
    assert_eq!(page.amendments(), [("s-1-3", asked)]);

    let mut page = page.reload();
    page.welcome_with(false, json!({}));
    page.answer(AGENT, 1, &[(20, 0.5)]);
    assert_eq!((page.state.build.spec(), page.runs()), (Some(&with_rates(&[(20, 0.5)])), vec!["s-1-0r1", "s-1-3"]));
    page.step(AGENT, 10);

    let mut page = page.reload();
    page.take_up(Vec::new());
    page.welcome_with(false, json!({}));
    assert_eq!((page.amendments(), page.runs()[AGENT]), (Vec::new(), "s-1-3"));
    page.change_rate(AGENT, 0.1);
    assert_eq!(page.amendments(), [("s-1-3", amendment(2, &[(20, 0.5)], Some(0.1)))]);
}

#[test]
fn another_lane_names_the_step_if_the_watched_one_is_lost_or_ends_first() {
    let mut page = Page::at_steps([10, 20]);
    page.change_rate(AGENT, 0.5);
    page.lose(HOME);
    assert_eq!(page.amendments(), [("s-1-0", amendment(2, &[], Some(0.5)))]);
    page.answer(BROWSER, 2, &[(10, 0.5)]);
    assert_eq!(page.states(), ["running", "disconnected"]);
    page.welcome_with(false, json!({}));
    assert!(page.sent().contains(&Request::cancel("s-1-3")) && page.states() == ["running", "starting"]);

    let mut page = Page::at_steps([300, 300]);
    page.change_rate(AGENT, 0.5);
    [AGENT, BROWSER].into_iter().for_each(|lane| page.finish(lane));
    assert!(page.notice().contains("was over") && page.raced() == &with_rates(&[]), "{}", page.notice());
}

#[test]
fn a_pause_holds_a_lane_that_starts_over_and_a_stop_starts_none() {
    let mut page = Page::at_steps([10, 20]);
    page.act(Action::Race(RaceAction::Control(Control::Pause)));
    page.change_rate(BROWSER, 0.5);
    page.answer(BROWSER, 1, &[(10, 0.5)]);
    assert_eq!(page.states()[AGENT], "waiting");

    let mut page = Page::at_steps([20, 10]);
    page.change_rate(AGENT, 0.5);
    page.act(Action::Race(RaceAction::Stop));
    page.answer(AGENT, 1, &[(10, 0.5)]);
    (0..2).for_each(|lane| page.emit(lane, json!({"type": "cancelled"})));
    assert_eq!(page.stored_race().unwrap().1.spec, Some(with_rates(&[(10, 0.5)]).to_value()));
    assert_eq!(page.reload().states(), ["cancelled"; 2]);
}

#[test]
fn the_next_net_in_the_editor_is_left_alone() {
    let mut page = Page::at_steps([20, 0]);
    page.set("/epochs", 7);
    let draft = page.state.build.draft.clone();
    page.change_rate(BROWSER, 0.5);
    page.answer(BROWSER, 1, &[(20, 0.5)]);
    assert_eq!((&page.state.build.draft, page.raced()), (&draft, &with_rates(&[(20, 0.5)])));
}

#[test]
fn a_change_that_cannot_be_made_says_why() {
    let mut room = Page::in_the_room("");
    room.see(json!({"race": {"number": 1, "spec": with_rates(&[]).to_value(), "is_starting": true}}));
    let mut sweep = Page::open("#lanes=browser/cpu", true, true);
    sweep.sweep();
    let mut locked = Page::open("#lanes=browser/cpu&lock=optimizer", true, true);
    locked.start();
    let mut second_tab = Page::at_steps([5, 5]).new_tab("");
    second_tab.welcome_with(false, json!({}));
    for (mut page, rate, words) in [
        (room, 0.5, "room's race"),
        (sweep, 0.5, "sweep"),
        (locked, 0.5, "locked"),
        (second_tab, 0.5, "Only the page that started"),
        (Page::at_steps([5, 5]), -1.0, "`lr`"),
        (Page::at_steps([5, 5]), f64::NAN, "`lr`"),
    ] {
        page.change_rate(0, rate);
        assert!(page.notice().contains(words), "{}", page.notice());
        assert!(page.amendments().is_empty() && page.raced().rate_changes().is_empty(), "{words}");
    }
}
