//! Start, Pause, Stop and Replay, and the curves that a race leaves.

use derby_protocol::wire::{Control, Request};
use serde_json::json;

use crate::app::Action;
use crate::app::tests::{HOME, Page};
use crate::race::RaceAction;
use crate::race::plot::{self, XAxis};
use crate::shell::Effect;

#[test]
fn start_keeps_a_race_with_a_disconnected_lane_and_lets_its_run_go_on_but_not_its_sweep() {
    let mut page = Page::open("#lanes=agent/cpu", true, true);
    page.sweep();
    page.train(0, "a", 1.0, 1.0);
    page.lose(HOME);
    page.act(Action::Race(RaceAction::ToggleLane("browser/cpu".into())));
    page.act(Action::Race(RaceAction::Start));
    assert_eq!(page.stored_race().unwrap().1.lanes[0].record().losses.len(), 5);
    assert!(page.notice().contains("no longer follows agent/cpu"), "{}", page.notice());
    page.welcome(true);
    assert_eq!(page.sent(), [Request::list(None)]);
    page.complete();
    assert_eq!((page.race_name(), page.state.races().is_racing()), ("quick", false));
}

#[test]
fn no_lane_starts_during_a_pause() {
    let mut page = Page::open("#lanes=browser/cpu,agent/cpu", false, true);
    page.start();
    page.act(Action::Race(RaceAction::Control(Control::Pause)));
    assert_eq!(page.sent(), [Request::control(&page.lanes()[1].run, Control::Pause)]);
    page.finish(1);
    assert_eq!(page.states(), ["waiting", "finished"]);
    page.act(Action::Race(RaceAction::Control(Control::Resume)));
    assert_eq!(page.states(), ["starting", "finished"]);
}

#[test]
fn step_submits_a_run_that_starts_paused_and_start_one_that_does_not() {
    for (action, is_paused) in [(RaceAction::StartStepping, true), (RaceAction::Start, false)] {
        let mut page = Page::open("#lanes=agent/cpu", true, true);
        page.act(Action::Race(action));
        assert!(matches!(page.sent()[0], Request::Submit { paused, .. } if paused == is_paused));
    }
}

#[test]
fn a_stopped_lane_keeps_its_net_unless_stop_is_pressed_again() {
    let mut page = Page::open("#lanes=agent/cpu", true, true);
    page.hear(HOME, json!({"type": "welcome", "version": 1, "takes_stop": true, "devices": [{"id": "cpu"}]}));
    page.start();
    page.train(0, "a", 1.0, 1.0);
    page.act(Action::Race(RaceAction::Stop));
    assert_eq!(page.sent(), [Request::control("s-1-3", Control::Stop)]);
    assert!(page.effects.contains(&Effect::CancelLater { agent: HOME.into(), run: "s-1-3".into() }));
    page.act(Action::Race(RaceAction::Stop));
    assert_eq!(page.sent(), [Request::cancel("s-1-3")]);
    page.emit(0, json!({"type": "cancelled", "weights": "abc"}));
    let model = page.state.inspect.model().unwrap();
    assert_eq!((&*model.digest, model.step, model.is_stopped), ("abc", Some(5), true));
}

#[test]
fn a_replay_ends_where_the_race_did_and_is_not_kept_again() {
    let mut page = Page::open("#lanes=agent/cpu", false, true);
    page.start();
    page.train(0, "a", 1.0, 6.0);
    page.finish(0);
    let record = page.lanes()[0].record.clone();
    page.act(Action::Race(RaceAction::Replay));
    let mut ticks = 0;
    while page.effects.contains(&Effect::Tick) {
        assert!(page.lanes()[0].record.losses.is_empty());
        page.act(Action::Race(RaceAction::ReplayTick));
        ticks += 1;
    }
    assert!((75..=76).contains(&ticks) && page.lanes()[0].record == record);
    assert!(!page.effects.iter().any(|effect| matches!(effect, Effect::StoreRace(..) | Effect::Send(..))));
}

#[test]
fn a_long_run_plots_as_few_points() {
    let mut page = Page::open("#lanes=agent/cpu", false, true);
    page.start();
    page.emit(0, json!({"type": "progress", "losses": (0..2400).collect::<Vec<_>>(), "train_seconds": 24.0}));
    let points = |along| plot::loss_points(&page.lanes()[0].record, page.state.build.plan.as_ref().unwrap(), along);
    assert_eq!(
        (points(XAxis::Steps).len(), points(XAxis::Steps)[1], points(XAxis::Seconds)[1]),
        (240, [11.0, 5.5], [0.11, 5.5])
    );
    assert_eq!(points(XAxis::Samples)[1], [11.0 * 64.0, 5.5]);
}
