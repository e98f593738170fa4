//! The lab's experiments.

use derby_protocol::lab::Topic;
use derby_protocol::wire::Request;
use derby_spec::presets;

use crate::app::Action;
use crate::app::tests::{HOME, Page};
use crate::build::BuildAction;
use crate::lab::LabAction;
use crate::lab::view::measured_net;
use crate::race::RaceAction;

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
