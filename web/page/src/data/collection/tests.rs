//! Collected pictures.

use derby_dataset::blob::Details;
use serde_json::json;

use super::state::MOST_PICTURES;
use super::{CollectAction, Medium};
use crate::app::Action;
use crate::app::tests::Page;
use crate::data::DataAction;
use crate::shell::{Collecting, Effect, Tab};

fn act(page: &mut Page, action: CollectAction) {
    page.act(Action::Data(DataAction::Collect(action)));
}

fn asks(page: &Page, effect: Collecting) -> bool {
    page.effects.contains(&Effect::Collect(effect))
}

/// Opens a medium on these stored records, and returns the page with the IDs of its first two classes.
fn open(link: &str, medium: Medium, stored: &str) -> (Page, [u64; 2]) {
    let mut page = Page::open(link, true, true);
    page.act(Action::OpenTab(Tab::Data));
    act(&mut page, CollectAction::Open(Some(medium)));
    assert!(asks(&page, Collecting::Load));
    let records = stored.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    act(&mut page, CollectAction::Loaded(Some(records)));
    act(&mut page, CollectAction::Loaded(None));
    let ids = [0, 1].map(|index| page.state.data.collection.classes[index].id);
    (page, ids)
}

/// Gives a class pictures whose red counts up from 0.
fn take(page: &mut Page, class: u64, count: usize) {
    (0..count).for_each(|red| act(page, CollectAction::Taken(class, [red as u8, 1, 2, 255].repeat(48 * 48))));
}

fn classes(page: &Page) -> Vec<(&str, usize)> {
    page.state.data.collection.classes.iter().map(|class| (&*class.name, class.pictures.len())).collect()
}

#[test]
fn records_of_version_1_are_read_and_a_removed_class_comes_back() {
    let sample = include_str!("../../../../../tests/formats/page-collection-v1.jsonl");
    let (mut page, [bar, other]) = open("", Medium::Pad, sample);
    assert_eq!(classes(&page), [("<b>bar</b>", 1), ("Class 1", 0)]);
    act(&mut page, CollectAction::Rename(other, " <b>bar</b>".into()));
    assert!(page.notice().starts_with("Another class is called"));
    act(&mut page, CollectAction::RemoveClass(bar));
    assert_eq!(classes(&page), [("Class 1", 0), ("Class 2", 0)]);
    page.act(Action::TakeBack);
    assert_eq!(classes(&page)[0], ("<b>bar</b>", 1));
    let [Effect::Collect(Collecting::Store(records))] = &page.effects[..] else { panic!("{:?}", page.effects) };
    let json = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
    assert!(records.iter().map(|(_, record)| json(record.as_ref().unwrap())).eq(sample.lines().map(json)));
}

#[test]
fn a_recording_ends_at_its_release_at_the_limit_and_out_of_view() {
    let (mut page, [first, _]) = open("", Medium::Camera, "");
    act(&mut page, CollectAction::Camera(Ok(())));
    for action in [CollectAction::Hold(first), CollectAction::Release, CollectAction::Hold(first)] {
        act(&mut page, action);
    }
    act(&mut page, CollectAction::Due(1));
    assert!(page.effects.is_empty(), "the first recording's timer would double the rate");
    act(&mut page, CollectAction::Due(2));
    assert!(asks(&page, Collecting::Snap(first)) && asks(&page, Collecting::Wait(2)));
    take(&mut page, first, MOST_PICTURES + 1);
    act(&mut page, CollectAction::Due(2));
    assert!(page.effects.is_empty() && page.notice().contains("200 pictures, which is the limit"));
    page.act(Action::OpenTab(Tab::History));
    assert!(asks(&page, Collecting::StopCamera));
}

#[test]
fn the_newest_pictures_are_for_the_test_and_empty_classes_are_left_out() {
    let (mut page, [first, second]) = open("", Medium::Camera, "");
    act(&mut page, CollectAction::AddClass);
    take(&mut page, first, 10);
    take(&mut page, second, 4);
    act(&mut page, CollectAction::Train);
    assert!(page.effects.is_empty());
    take(&mut page, second, 1);
    act(&mut page, CollectAction::Train);
    let [Effect::Collect(Collecting::Pack { class_names, parts: [train, test], .. })] = &page.effects[..] else {
        panic!("{:?}", page.effects)
    };
    assert_eq!((class_names.len(), train.len()), (2, 12));
    assert_eq!(test.iter().map(|(label, pixels)| (*label, pixels[0])).collect::<Vec<_>>(), [(0, 8), (1, 0), (0, 9)]);
    assert_eq!([0, 1, 2].map(|channel| test[0].1[channel * 48 * 48 + 5]), [8, 1, 2]);
}

#[test]
fn a_packed_set_is_raced_with_a_net_of_its_own_unless_the_net_is_locked() {
    for (link, is_raced) in [("", true), ("#lock=optimizer", false)] {
        let (mut page, _) = open(link, Medium::Camera, "");
        let source = json!({"digest": "1".repeat(64), "train": 8, "test": 2, "classes": 2, "shape": [3, 48, 48]});
        let details = Details { mean: vec![0.0; 3], std: vec![0.0; 3], class_names: Vec::new() };
        page.act(Action::Data(DataAction::Packed(Ok((serde_json::from_value(source).unwrap(), details)))));
        assert_eq!(page.state.build.spec().unwrap().dataset(), "my pictures");
        let steps = page.state.race.current.as_ref().map(|race| race.plan.total_steps());
        assert_eq!(steps, is_raced.then_some(300));
    }
}
