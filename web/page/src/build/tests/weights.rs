//! Loaded weights, and what the user is told about them.

use derby_spec::{Spec, presets};
use derby_studio::{Answer, FileQuestion, Question};
use serde_json::{Value, json};

use crate::app::Action;
use crate::app::tests::Page;
use crate::build::BuildAction;
use crate::build::draft::Edit;

/// Loads a file that was `saved_with` some spec, and for which the studio answers with `spec`.
fn load(page: &mut Page, spec: &Spec, saved_with: Option<&Spec>) {
    let mut spec = spec.to_value();
    spec["init"] = "f".repeat(64).into();
    page.act(Action::Build(BuildAction::WeightsPicked(saved_with.cloned().map(Box::new))));
    page.act(Action::Answered(
        Question::File(FileQuestion::ImportWeights { spec: Value::Null }),
        Ok(Answer::Weights(spec, None)),
    ));
}

#[test]
fn loaded_weights_stay_for_as_long_as_they_fit_and_the_notice_follows_them() {
    let mut page = Page::open("", true, true);
    load(&mut page, &presets::first_visit(), None);
    let has_weights = |page: &Page| page.state.build.spec().unwrap().init().is_some();
    page.act(Action::Build(BuildAction::Edit(Edit::AddLayer(json!({"type": "dropout", "p": 0.25})))));
    let dropout = page.state.build.spec().unwrap().net().len() - 2;
    for typed in [Value::Null, "0.".into(), 5.into(), 0.5.into()] {
        page.set(&format!("/layers/{dropout}/p"), typed);
    }
    assert!(has_weights(&page) && page.notice().starts_with("Loaded the weights"));

    page.set("/layers/0/channels", 3);
    assert!(!has_weights(&page) && page.notice().starts_with("The next race starts from random weights"));
    let mut page = page.reload();
    page.set("/layers/0/channels", 8);
    assert!(has_weights(&page) && page.notice() == "The next race starts from loaded weights.");

    page.set("/init", Value::Null);
    page.set("/epochs", 3);
    assert!(!has_weights(&page), "weights that the user has dropped stay away");
    (0..2).for_each(|_| page.act(Action::Build(BuildAction::Undo)));
    assert!(has_weights(&page));
    page.act(Action::Build(BuildAction::ChoosePreset(presets::DEFAULT)));
    assert!(page.notice().starts_with("The next race starts from random weights"));
}

#[test]
fn loading_weights_says_what_becomes_of_the_data_set() {
    let mut page = Page::open("", true, true);
    page.bring_set("shapes.csv", '1');
    let own = page.state.build.spec().unwrap().clone();
    let lenet = presets::find("lenet").unwrap().spec();
    load(&mut page, &own, Some(&presets::first_visit()));
    assert!(page.notice().contains("trained on MNIST, but the data set is still “shapes”"), "{}", page.notice());
    load(&mut page, &lenet, Some(&lenet));
    assert!(page.notice().contains("another net") && page.notice().contains("now MNIST, in place of “shapes”"));
    page.act(Action::TakeBack);
    assert_eq!(page.state.build.spec().unwrap().dataset(), "shapes");
}
