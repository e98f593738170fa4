//! When the preview of augmentation is asked for.

use derby_studio::{Answer, Question};
use serde_json::Value;

use crate::app::Action;
use crate::app::tests::Page;
use crate::shell::{Effect, Tab};

fn asked(page: &Page) -> Option<Value> {
    page.effects.iter().find_map(|effect| match effect {
        Effect::Ask(Question::Augment { spec }, _) => Some(spec["augment"].clone()),
        _ => None,
    })
}

#[test]
fn the_studio_gets_one_question_at_a_time_and_only_about_what_changes_the_windows() {
    let mut page = Page::open("", true, true);
    let answer = |page: &mut Page| {
        page.act(Action::Answered(Question::Augment { spec: Value::Null }, Ok(Answer::Augmented(Vec::new()))))
    };
    page.act(Action::OpenTab(Tab::Build));
    assert_eq!(asked(&page), None, "a plain net downloads nothing");
    page.set("/augment/pad", 1);
    assert_eq!(asked(&page).unwrap()["pad"], 1);
    page.set("/augment/pad", 12);
    assert_eq!(asked(&page), None);
    answer(&mut page);
    assert_eq!(asked(&page).unwrap()["pad"], 12);
    answer(&mut page);
    page.set("/layers/3/kernel", 19);
    assert_eq!(asked(&page), None);
    page.set("/seed", 7);
    assert!(asked(&page).is_some(), "the preview does not wait for the net to be mended");
}
