//! Links: what they carry, and what they leave alone.

use derby_spec::presets::{self, SUBSETS};

use crate::app::tests::Page;
use crate::app::{Action, Link, LinkTarget, fragment};
use crate::build::BuildAction;
use crate::race::RaceAction;
use crate::race::view::wording;
use crate::shell::Effect;

pub(super) fn link_to(preset: &str) -> String {
    fragment::write(Some(&presets::find(preset).unwrap().spec()), None, None, &Default::default(), None)
}

#[test]
fn choices_survive_a_trip_through_the_link() {
    let mut page = Page::open("", true, true);
    page.act(Action::Build(BuildAction::ChooseSubset(SUBSETS[3])));
    page.act(Action::Build(BuildAction::ChoosePreset(presets::find("lenet").unwrap())));
    page.act(Action::Race(RaceAction::ToggleLane("agent/cpu".into())));
    let [Effect::SetFragment(link)] = &page.effects[..] else { panic!("{:?}", page.effects) };
    assert!(link.ends_with("&lanes=browser/cpu"));
    let build = Page::open(link, true, true).state.build;
    assert_eq!(
        (build.preset.unwrap().name, build.subset(), build.plan.unwrap().data().train),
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
fn a_link_that_names_no_net_leaves_the_users_and_any_other_offers_it_back() {
    let mut page = Page::open("#lanes=browser/cpu", true, true);
    page.set("/seed", 7);
    let own = page.state.build.draft.clone();
    for link in ["#token=abc", "#code=BCDFGH", ""] {
        let other = page.new_tab(link);
        page.follow(link);
        for page in [&page, &other] {
            assert_eq!((&page.state.build.draft, &page.state.race.ticked), (&own, &Some(vec!["browser/cpu".into()])));
        }
    }
    let other = page.new_tab(&link_to("lenet"));
    page.follow(&link_to("lenet"));
    for mut page in [page, other] {
        assert_eq!(page.state.build.draft["name"], "lenet");
        page.act(Action::TakeBack);
        assert_eq!(page.state.build.draft, own);
    }
}

#[test]
fn a_broken_link_leaves_the_net_one_undo_away() {
    let mut page = Page::open("", true, true);
    page.set("/seed", 7);
    page.follow("#spec=!");
    assert!(page.state.build.plan.is_err());
    page.act(Action::Build(BuildAction::Undo));
    assert_eq!(page.state.build.spec().unwrap().seed(), 7);
}

#[test]
fn the_link_beside_a_race_is_that_races() {
    let mut page = Page::open("#lanes=agent/cpu", true, true);
    page.sweep();
    for _ in 0..3 {
        page.complete();
    }
    page.act(Action::Race(RaceAction::ToggleLane("browser/cpu".into())));
    let usual = presets::first_visit().optimizer().lr();
    for (export, lr, lanes) in [(LinkTarget::Race, 0.3, 1), (LinkTarget::Net, usual, 2)] {
        page.act(Action::CopyLink(export));
        let [Effect::Copy { text, .. }] = &page.effects[..] else { panic!("{:?}", page.effects) };
        let link = Link::parse(text.split_once('#').unwrap().1);
        assert_eq!((link.spec.unwrap().unwrap().optimizer().lr(), link.lanes.unwrap().len()), (lr, lanes));
    }
    let work = wording::work(&page.state.race_view());
    assert!(work[0].starts_with("quick lr 0.3, 2 epochs") && work[1].starts_with("Next: quick, 2 epochs"), "{work:?}");
}
