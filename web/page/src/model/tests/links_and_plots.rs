use derby_spec::presets;
use serde_json::json;

use super::Page;
use crate::model::action::{Action, Effect};
use crate::model::fragment::{self, Link};
use crate::model::plot::{self, Along, Axis};
use derby_spec::presets::SUBSETS;

#[test]
fn choices_survive_a_trip_through_the_link() {
    let mut page = Page::open("", true, true);
    page.act(Action::ChooseSubset(SUBSETS[3]));
    page.act(Action::ChoosePreset(presets::find("lenet").unwrap()));
    page.act(Action::ToggleLane("agent/cpu".into()));
    let [Effect::SetFragment(link)] = &page.effects[..] else { panic!("{:?}", page.effects) };
    assert!(link.ends_with("&lanes=browser/cpu"));
    let choice = Page::open(link, true, true).state.choice;
    assert_eq!(
        (choice.preset.unwrap().name, choice.subset(), choice.plan.unwrap().data().train),
        ("lenet", Some(3), 2000)
    );
}

#[test]
fn links_are_read_as_they_arrive() {
    assert_eq!(fragment::without_token("#spec=e30&token=abc&fingerprint=00&lanes=a"), "spec=e30&lanes=a");
    assert_eq!(Link::parse("#lanes=browser%2Fcpu%2Ca+b,,a+b").lanes.unwrap(), ["browser/cpu", "a+b"]);
    assert!(Link::parse("#spec=e30%3D").spec.unwrap().unwrap_err().contains("`layers` is missing"));
    assert!(Link::parse("#spec=!").spec.unwrap().unwrap_err().contains("copy the whole link"));
}

#[test]
fn a_long_run_plots_as_few_points() {
    let mut page = Page::open("#lanes=agent/cpu", false, true);
    page.start();
    page.emit(0, json!({"type": "progress", "losses": (0..2400).collect::<Vec<_>>(), "train_seconds": 24.0}));
    let points = |along| plot::loss_points(&page.lanes()[0].record, page.state.choice.plan.as_ref().unwrap(), along);
    assert_eq!(
        (points(Along::Steps).len(), points(Along::Steps)[1], points(Along::Seconds)[1]),
        (240, [11.0, 5.5], [0.11, 5.5])
    );
    assert_eq!(points(Along::Samples)[1], [11.0 * 64.0, 5.5]);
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
