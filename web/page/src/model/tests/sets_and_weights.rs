//! Users' sets, and loaded weights.

use derby_spec::{Spec, presets};
use derby_studio::{Answer, Preview, Question};
use serde_json::{Value, json};

use super::Page;
use crate::model::action::{Action, Effect};
use crate::model::draft::{self, Edit};
use crate::model::sets::DataAction;
use crate::view::wording;

/// Returns the set's digest.
fn bring(page: &mut Page, file: &str, digit: char) -> String {
    let digest = digit.to_string().repeat(64);
    let source = serde_json::from_value(json!({"digest": digest, "train": 100, "test": 10, "classes": 10})).unwrap();
    let preview = Preview { source, classes: Vec::new(), highest_label: String::new(), notes: Vec::new() };
    page.act(Action::Data(DataAction::Picked(file.into())));
    page.act(Action::Answered(Question::ImportData(Default::default()), Ok(Answer::Data(preview))));
    assert_eq!(page.effects, [Effect::Reveal("preview")]);
    page.act(Action::Data(DataAction::Keep));
    digest
}

/// The studio answers with `spec`, for a file that was `saved_with` some spec.
fn load(page: &mut Page, spec: &Spec, saved_with: Option<&Spec>) {
    let mut spec = spec.to_value();
    spec["init"] = "f".repeat(64).into();
    page.act(Action::WeightsPicked(saved_with.cloned().map(Box::new)));
    page.act(Action::Answered(Question::ImportWeights { spec: Value::Null }, Ok(Answer::Weights(spec))));
}

#[test]
fn sets_get_names_of_their_own_and_can_be_renamed() {
    let mut page = Page::open("", true, true);
    let files =
        ["t10k-images-idx3-ubyte.gz", "t10k-images.idx3-ubyte", "emnist-letters-test-images-idx3-ubyte", "Test.csv"];
    let digests: Vec<_> = files.into_iter().zip('1'..).map(|(file, digit)| bring(&mut page, file, digit)).collect();
    page.act(Action::Data(DataAction::Rename(digests[3].clone(), " My Images ".into())));
    page.act(Action::Data(DataAction::Rename(digests[0].clone(), " ".into())));
    let names: Vec<_> = page.state.sets.kept.iter().map(|set| &*set.name).collect();
    assert_eq!(names, ["my images", "my images 2", "emnist-letters", "my images 3"]);
    assert_eq!(page.state.choice.spec().unwrap().dataset(), "my images 3");
}

#[test]
fn a_removed_set_comes_back_into_use_and_a_missing_one_is_named() {
    let mut page = Page::open("", true, true);
    let digest = bring(&mut page, "shapes.csv", '1');
    assert!(wording::missing_set(&page.new_tab("").state).unwrap().contains("“shapes”, which this browser lacks"));
    page.act(Action::Unshelved(Vec::new(), Vec::new()));
    assert_eq!(wording::missing_set(&page.state), None, "a set that could not be stored lasts as long as the page");
    (0..2).for_each(|_| page.act(Action::Data(DataAction::Erase(digest.clone()))));
    page.act(Action::Data(DataAction::Remove(digest)));
    assert_eq!(page.state.choice.spec().unwrap().dataset(), "mnist");
    page.act(Action::TakeBack);
    assert_eq!((page.state.choice.spec().unwrap().dataset(), wording::missing_set(&page.state)), ("shapes", None));
}

#[test]
fn files_are_not_read_while_the_data_is_locked() {
    let mut page = Page::open("#hide=data", true, true);
    page.act(Action::Data(DataAction::Picked("shapes.csv".into())));
    assert!(page.effects.is_empty() && page.notice().contains("locked the data"));
}

#[test]
fn the_last_layers_units_are_known_while_an_earlier_layer_is_wrong() {
    let mut page = Page::open("", true, true);
    page.set("/layers/3/kernel", 19);
    assert_eq!(draft::output_units(&page.state.choice.draft), Some(10));
}

#[test]
fn loaded_weights_stay_for_as_long_as_they_fit_and_the_notice_follows_them() {
    let mut page = Page::open("", true, true);
    load(&mut page, &presets::first_visit(), None);
    let has_weights = |page: &Page| page.state.choice.spec().unwrap().init().is_some();
    page.act(Action::Edit(Edit::AddLayer(json!({"type": "dropout", "p": 0.25}))));
    let dropout = draft::layers(&page.state.choice.draft).len() - 2;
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
    (0..2).for_each(|_| page.act(Action::Undo));
    assert!(has_weights(&page));
    page.act(Action::ChoosePreset(presets::DEFAULT));
    assert!(page.notice().starts_with("The next race starts from random weights"));
}

#[test]
fn loading_weights_says_what_becomes_of_the_data_set() {
    let mut page = Page::open("", true, true);
    bring(&mut page, "shapes.csv", '1');
    let (own, lenet) = (page.state.choice.spec().unwrap().clone(), presets::find("lenet").unwrap().spec());
    load(&mut page, &own, Some(&presets::first_visit()));
    assert!(page.notice().contains("trained on MNIST, but the data set is still “shapes”"), "{}", page.notice());
    load(&mut page, &lenet, Some(&lenet));
    assert!(page.notice().contains("another net") && page.notice().contains("now MNIST, in place of “shapes”"));
    page.act(Action::TakeBack);
    assert_eq!(page.state.choice.spec().unwrap().dataset(), "shapes");
}
