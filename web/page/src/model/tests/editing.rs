use serde_json::{Value, json};

use crate::model::choice::Choice;
use crate::model::draft::{self, Edit, LAYERS, OPTIMIZERS, SCHEDULES};
use crate::model::script;

fn first() -> Choice {
    Choice::new(Vec::new())
}

#[test]
fn an_error_stands_at_its_layer_and_typing_in_one_box_is_one_undo() {
    let mut choice = first();
    for kernel in [1, 19] {
        choice.edit(Edit::Set("/layers/3/kernel".into(), kernel.into()));
    }
    assert!(matches!(&choice.faulty_layer, Some((3, problem)) if problem.starts_with("kernel 19 is larger")));
    choice.undo(false);
    assert_eq!((choice.preset.map(|preset| preset.name), choice.can_undo()), (Some("quick"), [false, true]));
    choice.undo(true);
    assert_eq!(choice.draft["name"], "quick, edited");
}

#[test]
fn whatever_the_menus_offer_fits_the_first_net() {
    let parsed = |json: &str| serde_json::from_str::<Value>(json).unwrap();
    let layers = LAYERS.map(|(json, _)| Edit::AddLayer(parsed(json))).into_iter();
    let optimizers = OPTIMIZERS.map(|json| Edit::Set("/optimizer".into(), parsed(json)));
    for edit in layers.chain(optimizers).chain(SCHEDULES.map(|json| Edit::Set("/schedule".into(), parsed(json)))) {
        let mut choice = first();
        choice.edit(edit.clone());
        assert!(choice.plan.is_ok(), "{edit:?}: {:?}", choice.plan.err());
    }
}

#[test]
fn the_json_view_reads_back_and_survives_any_shape() {
    let mut choice = first();
    choice.type_json(draft::pretty(&choice.draft));
    assert_eq!(choice.spec(), Some(&derby_spec::presets::first_visit()));
    for text in ["{", "[]", "3", r#"{"layers": 5, "data": []}"#, r#"{"layers": [1, null]}"#] {
        choice.type_json(text.into());
        assert!(choice.plan.is_err() && choice.typed.as_deref() == Some(text));
        for edit in [
            Edit::Set("/layers/1/units".into(), 3.into()),
            Edit::LowerLayer(0),
            Edit::RemoveLayer(9),
            Edit::UseData(None),
        ] {
            choice.edit(edit);
        }
    }
}

#[test]
fn numbers_are_read_as_people_type_them() {
    let typed = ["0,001", "10,000", "1 000", "1,5", "3e-4", "", "ten", "inf"].map(draft::typed_number);
    assert_eq!(Value::from(typed.to_vec()), json!([0.001, 10_000, 1000, 1.5, 0.0003, null, "ten", "inf"]));
}

#[test]
fn a_dot_groups_the_digits_of_a_count() {
    let typed = ["10.000", "1.000.000", "10,000", "10.0", "1.5", "0.001", "1.5e3", "x.000", ""].map(draft::typed_count);
    assert_eq!(Value::from(typed.to_vec()), json!([10_000, 1_000_000, 10_000, 10, 1.5, 0.001, 1500, "x.000", null]));
}

#[test]
fn a_preset_keeps_a_typed_subset() {
    let mut choice = first();
    choice.edit(Edit::Set("/data/train_limit".into(), 1234.into()));
    choice.choose_preset(derby_spec::presets::find("lenet").unwrap());
    let data = choice.plan.as_ref().unwrap().data();
    assert_eq!((choice.preset.unwrap().name, data.train, data.test), ("lenet", 1234, 2000));
}

#[test]
fn a_preset_that_is_changed_in_its_json_loses_its_name() {
    let mut choice = first();
    choice.type_json(draft::pretty(&choice.draft).replace("\"epochs\": 2", "\"epochs\": 3"));
    assert_eq!(choice.spec().unwrap().name(), Some("quick, edited"));
}

#[test]
fn a_name_stays_text_in_the_script() {
    let mut choice = first();
    choice.edit(Edit::Set("/name".into(), "\"\nimport os # <<<\\é".into()));
    assert!(script::pytorch(&choice.plan.unwrap()).contains(r#"NAME = "\"\U0000000aimport os # <<<\\\U000000e9""#));
}
