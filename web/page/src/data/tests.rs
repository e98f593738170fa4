//! Users' data sets.

use derby_spec::presets;
use derby_studio::{Answer, FileQuestion, Question};

use crate::app::Action;
use crate::app::tests::Page;
use crate::build::BuildAction;
use crate::data::{DataAction, StoredSet};
use crate::shell::Effect;

fn missing_set(page: &Page) -> Option<String> {
    super::view::missing_set(&page.state.data, &page.state.build.draft)
}

#[test]
fn sets_get_names_of_their_own_and_can_be_renamed() {
    let mut page = Page::open("", true, true);
    let files =
        ["t10k-images-idx3-ubyte.gz", "t10k-images.idx3-ubyte", "emnist-letters-test-images-idx3-ubyte", "Test.csv"];
    let digests: Vec<_> = files.into_iter().zip('1'..).map(|(file, digit)| page.bring_set(file, digit)).collect();
    page.act(Action::Data(DataAction::Rename(digests[3].clone(), " My Images ".into())));
    page.act(Action::Data(DataAction::Rename(digests[0].clone(), " ".into())));
    let names: Vec<_> = page.state.data.sets.iter().map(|set| &*set.name).collect();
    assert_eq!(names, ["my images", "my images 2", "emnist-letters", "my images 3"]);
    assert_eq!(page.state.build.spec().unwrap().dataset(), "my images 3");
}

#[test]
fn a_removed_set_comes_back_into_use_and_a_missing_one_is_named() {
    let mut page = Page::open("", true, true);
    let digest = page.bring_set("shapes.csv", '1');
    assert!(missing_set(&page.new_tab("")).unwrap().contains("“shapes”, which this browser lacks"));
    page.act(Action::Listed(Vec::new(), Vec::new()));
    assert_eq!(missing_set(&page), None, "a set that could not be stored lasts as long as the page");
    (0..2).for_each(|_| page.act(Action::Data(DataAction::Erase(digest.clone()))));
    page.act(Action::Data(DataAction::Remove(digest)));
    assert_eq!(page.state.build.spec().unwrap().dataset(), "mnist");
    page.act(Action::TakeBack);
    assert_eq!((page.state.build.spec().unwrap().dataset(), missing_set(&page)), ("shapes", None));
}

#[test]
fn files_are_not_read_while_the_data_is_locked() {
    let mut page = Page::open("#hide=data", true, true);
    page.act(Action::Data(DataAction::Picked("shapes.csv".into())));
    assert!(page.effects.is_empty() && page.notice().contains("locked the data"));
}

/// Lists the sample of a stored colour set, and returns its digest.
fn list_pets(page: &mut Page) -> String {
    let set: StoredSet = serde_json::from_str(include_str!("../../../../tests/formats/page-set-v2.json")).unwrap();
    let digest = set.source.digest.clone();
    page.act(Action::Listed(Vec::new(), vec![set]));
    digest
}

fn choose(page: &mut Page, preset: &str) {
    page.act(Action::Build(BuildAction::ChoosePreset(presets::named(preset).unwrap())));
}

#[test]
fn a_preset_follows_the_set_with_a_note_and_stays_that_preset() {
    let mut page = Page::open("", true, true);
    let pets = list_pets(&mut page);
    let facts = |page: &Page| {
        let spec = page.state.build.spec().unwrap();
        (page.state.build.preset.unwrap().name, spec.input_shape().to_string(), spec.normalisation(0))
    };
    page.act(Action::Data(DataAction::Use(Some(pets))));
    assert!(page.notice().contains("its input is 3×20×30; its last layer has 3 units; its mean (0.5, 0.4, 0.3)"));
    page.act(Action::Build(BuildAction::ChooseSubset(None)));
    assert_eq!(facts(&page), ("quick", "3×20×30".into(), [0.5, 0.25]));
    let names = page.state.data.class_names(page.state.build.spec().unwrap());
    assert_eq!([0, 1, 2].map(|class| names.of(class)), ["cat", "1", "<b>dog</b>"]);

    choose(&mut page, "resnet18");
    assert_eq!(facts(&page), ("resnet18", "3×20×30".into(), [0.5, 0.25]));
    page.act(Action::Data(DataAction::Use(None)));
    assert_eq!(facts(&page), ("resnet18", "1×28×28".into(), [0.1307, 0.3081]));
    choose(&mut page, "quick");
    assert_eq!(page.state.build.spec(), Some(&presets::DEFAULT.spec()));
}

#[test]
fn a_net_of_ones_own_keeps_its_mean_unless_that_lists_other_channels() {
    let mut page = Page::open("", true, true);
    let pets = list_pets(&mut page);
    page.set("/data/mean", 0.2);
    page.act(Action::Data(DataAction::Use(Some(pets))));
    assert_eq!((page.state.build.spec().unwrap().normalisation(2)[0], page.notice()), (0.2, ""));
    page.set("/data/mean", vec![0.1, 0.2, 0.3]);
    page.act(Action::Data(DataAction::Use(None)));
    assert_eq!(page.state.build.spec().unwrap().normalisation(0)[0], 0.1307);
    assert!(page.notice().contains("were for other channels"));
}

#[test]
fn published_weights_bring_back_the_presets_normalisation_and_may_get_a_new_head() {
    let mut page = Page::open("", true, true);
    let pets = list_pets(&mut page);
    page.act(Action::Data(DataAction::Use(Some(pets))));
    choose(&mut page, "resnet18");
    page.act(Action::Build(BuildAction::WeightsPicked(None)));
    let Some(Effect::Ask(Question::File(FileQuestion::ImportWeights { mut spec }), _)) = page.effects.pop() else {
        panic!("nothing was asked")
    };
    let question = Question::File(FileQuestion::ImportWeights { spec: spec.clone() });
    spec["init"] = "f".repeat(64).into();
    page.act(Action::Answered(question, Ok(Answer::Weights(spec, Some("A new head.".into())))));
    let spec = page.state.build.spec().unwrap();
    assert_eq!((spec.dataset(), spec.normalisation(0), spec.init().is_some()), ("pets", [0.485, 0.229], true));
    assert!(
        page.notice().starts_with("Loaded the weights. A new head. The mean and deviation are now the preset's own")
    );
}
