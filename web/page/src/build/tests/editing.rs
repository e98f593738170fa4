//! Editing the net by its controls, by presets and as JSON.

use serde_json::Value;

use crate::app::tests::Page;
use crate::build::draft::{self, Edit, OPTIMIZERS, SCHEDULES};
use crate::build::{BuildState, ChosenSet, layers, text};

fn first() -> BuildState {
    BuildState::new(Vec::new())
}

#[test]
fn an_error_stands_at_its_layer_and_typing_in_one_box_is_one_undo() {
    let mut build = first();
    for kernel in [1, 19] {
        build.edit(Edit::Set("/layers/3/kernel".into(), kernel.into()));
    }
    assert!(
        matches!(&build.faulty_layer, Some((path, problem)) if path == "3" && problem.starts_with("kernel 19 is larger"))
    );
    build.undo();
    assert_eq!(
        (build.preset.map(|preset| preset.name), [build.can_undo(), build.can_redo()]),
        (Some("quick"), [false, true])
    );
    build.redo();
    assert_eq!(build.draft["name"], "quick, edited");
}

#[test]
fn whatever_the_menus_offer_fits_the_first_net() {
    let parsed = |json: &str| serde_json::from_str::<Value>(json).unwrap();
    let layers = layers::offers().map(|offer| Edit::AddLayer(offer.template));
    let optimizers = OPTIMIZERS.map(|json| Edit::Set("/optimizer".into(), parsed(json)));
    for edit in layers.chain(optimizers).chain(SCHEDULES.map(|json| Edit::Set("/schedule".into(), parsed(json)))) {
        let mut build = first();
        build.edit(edit.clone());
        assert!(build.plan.is_ok(), "{edit:?}: {:?}", build.plan.err());
    }
}

#[test]
fn the_json_view_reads_back_and_survives_any_shape() {
    let mut build = first();
    build.type_json(text::pretty(&build.draft));
    assert_eq!(build.spec(), Some(&derby_spec::presets::first_visit()));
    for text in ["{", "[]", "3", r#"{"layers": 5, "data": []}"#, r#"{"layers": [1, null]}"#] {
        build.type_json(text.into());
        assert!(build.plan.is_err() && build.typed.as_deref() == Some(text));
        for edit in [
            Edit::Set("/layers/1/units".into(), 3.into()),
            Edit::LowerLayer("0".into()),
            Edit::RemoveLayer("9".into()),
            Edit::ExtendBranch("0.shortcut.".into()),
            Edit::ReplaceLayer("1.layers.0".into(), Value::Null),
            Edit::UseData(ChosenSet::mnist().into()),
        ] {
            build.edit(edit);
        }
    }
}

#[test]
fn a_preset_keeps_a_typed_subset() {
    let mut build = first();
    build.edit(Edit::Set("/data/train_limit".into(), 1234.into()));
    build.choose_preset(derby_spec::presets::find("lenet").unwrap(), None);
    let data = build.plan.as_ref().unwrap().data();
    assert_eq!((build.preset.unwrap().name, data.train, data.test), ("lenet", 1234, 2000));
}

#[test]
fn a_preset_that_is_changed_in_its_json_loses_its_name() {
    let mut build = first();
    build.type_json(text::pretty(&build.draft).replace("\"epochs\": 2", "\"epochs\": 3"));
    assert_eq!(build.spec().unwrap().name(), Some("quick, edited"));
}

#[test]
fn a_name_stays_text_in_the_script() {
    let mut build = first();
    build.edit(Edit::Set("/name".into(), "\"\nimport os # <<<\\é".into()));
    assert!(
        derby_export::pytorch_script(&build.plan.unwrap())
            .contains(r#"NAME = "\"\U0000000aimport os # <<<\\\U000000e9""#)
    );
}

#[test]
fn the_last_layers_units_are_known_while_an_earlier_layer_is_wrong() {
    let mut page = Page::open("", true, true);
    page.set("/layers/3/kernel", 19);
    assert_eq!(draft::output_units(&page.state.build.draft), Some(10));
}

#[test]
fn a_warm_up_needs_no_schedule_to_be_chosen_first() {
    let mut build = first();
    build.edit(Edit::Set("/schedule".into(), Value::Null));
    build.edit(Edit::Set("/schedule/warmup_steps".into(), 4.into()));
    let plan = build.plan.unwrap();
    assert_eq!(4.0 * plan.learning_rate(0), plan.learning_rate(9));
}
