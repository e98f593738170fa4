//! The lab's experiments.

use derby_protocol::cue::{Cue, Share, Timing};
use derby_protocol::lab::Topic;
use derby_protocol::wire::Request;
use derby_spec::presets;
use serde_json::json;

use crate::app::Action;
use crate::app::tests::{HOME, Page};
use crate::build::BuildAction;
use crate::lab::LabAction;
use crate::lab::view::measured_net;
use crate::race::RaceAction;
use crate::shell::Effect;

#[test]
fn the_lab_names_the_net_that_it_measured() {
    let mut page = Page::open("#lanes=agent/cpu", true, true);
    page.act(Action::Lab(LabAction::Measure(Topic::Batch)));
    page.act(Action::Build(BuildAction::ChoosePreset(presets::find("lenet").unwrap())));
    assert!(measured_net(&page.state.lab.experiments[0]).unwrap().starts_with("The net “quick”"));
}

#[test]
fn an_experiment_holds_the_devices_until_it_is_stopped() {
    let mut page = Page::open("#lanes=agent/cpu", true, true);
    page.act(Action::Lab(LabAction::Measure(Topic::Matmul)));
    assert!(matches!(page.sent()[..], [Request::Measure { .. }, Request::Subscribe { .. }]));
    page.act(Action::Race(RaceAction::Start));
    assert!(page.state.race.current.is_none() && !page.can_start());
    page.act(Action::Lab(LabAction::Stop));
    assert_eq!(page.sent(), [Request::cancel("s-1-3")]);
    page.lose(HOME);
    assert!(page.can_start());
}

/// Has the agent's lane report a product of this side.
fn measure(page: &mut Page, seq: usize, size: usize) {
    let event = json!({"seq": seq, "type": "measured", "size": size, "gflops": 1.5});
    page.hear(HOME, json!({"type": "event", "run": page.state.lab.experiments[0].lanes[0].run, "event": event}));
}

#[test]
fn results_outlast_a_reload_as_far_as_they_got_and_can_be_saved() {
    let mut page = Page::open("#lanes=agent/cpu", true, true);
    page.act(Action::Lab(LabAction::Measure(Topic::Matmul)));
    measure(&mut page, 0, 16);
    measure(&mut page, 1, 32);
    let mut page = page.reload();
    page.welcome(true);
    assert!(page.can_start());
    page.act(Action::Lab(LabAction::SaveCsv(Topic::Matmul)));
    let text = "\u{FEFF}lane,device,side,gflops,gflops_with_copies\r\n\"agent/cpu\",\"\",16,1.5,\r\n\"agent/cpu\",\"\",32,1.5,\r\n";
    assert_eq!(page.effects, [Effect::SaveText { name: "lab-matmul.csv".into(), text: text.into() }]);

    page.act(Action::Lab(LabAction::Measure(Topic::Matmul)));
    page.act(Action::Lab(LabAction::Stop));
    let lanes = &page.reload().state.lab.experiments[0].lanes;
    assert_eq!(lanes[0].record.measurements.len(), 2, "an attempt that measured nothing has cost no results");
}

#[test]
fn a_stored_experiment_of_version_1_opens() {
    let lab = super::restore(&[include_str!("../../../../tests/formats/page-lab-v1.json").into()]);
    let lane = &lab.latest(Topic::Transfer).unwrap().lanes[0];
    assert_eq!((&*lane.name, lane.record.measurements[0].size, lane.has_ended()), ("agent/cpu", 1024, true));
}

/// Starts a split with both halves on the agent's CPU.
fn split_page() -> Page {
    let mut page = Page::open("#lanes=agent/cpu", true, true);
    (0..2).for_each(|half| page.act(Action::Lab(LabAction::ChooseHalf(half, "agent/cpu".into()))));
    page.act(Action::Lab(LabAction::Measure(Topic::Split)));
    page
}

fn tell(page: &mut Page, half: usize, mut event: serde_json::Value) {
    let lane = &page.state.lab.experiments[0].lanes[half];
    event["seq"] = lane.record.next_seq.into();
    page.hear(HOME, json!({"type": "event", "run": lane.run, "event": event}));
}

fn cues(page: &mut Page) -> Vec<Cue> {
    let cue = |request| if let Request::Cue { cue, .. } = request { Some(cue) } else { None };
    page.sent().into_iter().filter_map(cue).collect()
}

#[test]
fn a_split_cues_its_halves_together_and_again_after_a_lost_connection() {
    let mut page = split_page();
    tell(&mut page, 0, json!({"type": "started"}));
    assert_eq!(cues(&mut page), []);
    tell(&mut page, 1, json!({"type": "started"}));
    let first = cues(&mut page);
    let answer = json!({"type": "measured", "share": Share { cue: first[0], time: 0.0, timing: Timing::IDLE }});
    tell(&mut page, 0, answer.clone());
    assert_eq!((first.len(), cues(&mut page)), (2, vec![]));
    page.lose(HOME);
    page.welcome(true);
    assert_eq!(cues(&mut page), first);
    tell(&mut page, 1, answer);
    assert_eq!(cues(&mut page).iter().map(|cue| cue.number).collect::<Vec<_>>(), [1, 1]);
}

#[test]
fn a_half_that_fails_stops_the_other() {
    let mut page = split_page();
    tell(&mut page, 0, json!({"type": "started"}));
    tell(&mut page, 1, json!({"type": "failed", "message": "The device's share is wrong."}));
    let run = page.state.lab.experiments[0].lanes[0].run.clone();
    assert_eq!(page.sent().last(), Some(&Request::cancel(run)));
}
