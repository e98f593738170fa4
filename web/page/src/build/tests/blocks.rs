//! Residual blocks in the editor.

use derby_spec::presets;
use serde_json::{Value, json};

use crate::app::Action;
use crate::app::tests::Page;
use crate::build::draft::Edit;
use crate::build::layers::{self, Outline};
use crate::build::{BuildAction, BuildState, text};

fn preset(name: &str) -> BuildState {
    let mut build = BuildState::new(Vec::new());
    build.replace(presets::named(name).unwrap().spec().to_value());
    build
}

fn kinds(build: &BuildState, block: &str) -> Vec<String> {
    let inside = layers::walk(&build.draft).into_iter().filter(|(path, _)| layers::is_within(path, block));
    inside.map(|(path, layer)| format!("{} {}", &path[block.len() + 1..], layers::kind(layer))).collect()
}

fn open_blocks(build: &BuildState) -> Vec<String> {
    let blocks = layers::walk(&build.draft).into_iter().filter(|(_, layer)| layers::is_residual(layer));
    blocks.map(|(path, _)| path).filter(|path| !build.folds.is_folded(path)).collect()
}

#[test]
fn a_block_is_built_nested_and_taken_apart_and_fits_at_each_step() {
    let mut build = preset("quick");
    let residual = json!({"type": "residual"});
    for edit in [
        Edit::AddLayer(residual.clone()),
        Edit::ExtendBranch("6.shortcut.".into()),
        Edit::ReplaceLayer("6.layers.2".into(), residual.clone()),
        Edit::RemoveLayer("6.layers.2.layers.0".into()),
        Edit::LowerLayer("6.layers.0".into()),
        Edit::Set("/layers/6/layers/1/bias".into(), false.into()),
        Edit::ReplaceLayer("9".into(), residual),
    ] {
        build.edit(edit.clone());
        assert!(build.plan.is_ok(), "{edit:?}: {:?}", build.plan.err());
    }
    assert_eq!(
        kinds(&build, "6"),
        [
            "layers.0 relu",
            "layers.1 conv2d",
            "layers.2 residual",
            "layers.2.layers.0 relu",
            "layers.2.layers.1 conv2d",
            "shortcut.0 conv2d"
        ]
    );
    assert_eq!(kinds(&build, "9"), ["layers.0 linear", "layers.1 relu", "layers.2 linear"]);
    assert_eq!(open_blocks(&build), ["6", "6.layers.2", "9"]);
}

#[test]
fn a_deep_net_comes_folded_and_each_block_keeps_its_fold_as_it_moves() {
    let mut build = preset("resnet18");
    assert!(open_blocks(&build).is_empty());
    build.folds.toggle("6".into());
    build.edit(Edit::RemoveLayer("2".into()));
    assert_eq!(open_blocks(&build), ["5"]);
    build.undo();
    build.edit(Edit::Set("/layers/6/layers/0/bias".into(), true.into()));
    assert_eq!(open_blocks(&build), ["6"]);
    build.replace(presets::named("resnet50").unwrap().spec().to_value());
    assert!(open_blocks(&build).is_empty());
}

#[test]
fn an_error_stands_at_its_nested_layer_and_opens_the_block() {
    let mut draft = presets::named("resnet18").unwrap().spec().to_value();
    draft["layers"][8]["shortcut"][0]["kernel"] = 99.into();
    let mut build = BuildState::new(Vec::new());
    build.replace(draft);
    assert!(
        matches!(&build.faulty_layer, Some((path, problem)) if path == "8.shortcut.0" && problem.starts_with("kernel 99"))
    );
    assert_eq!(open_blocks(&build), ["8"]);

    build.edit(Edit::Set("/layers/8/shortcut".into(), Value::Null));
    assert!(matches!(&build.faulty_layer, Some((path, problem)) if path == "8" && problem.contains("cannot be added")));
    let outline = Outline::of(&build.draft);
    assert_eq!(outline.find("8.layers.4").unwrap().output.to_string(), "128×28×28");
    assert!(!outline.is_complete && outline.find("8").is_none() && outline.find("9").is_none());
}

#[test]
fn every_preset_reads_back_from_the_json_view_with_a_line_for_each_layer() {
    for each in presets::every() {
        let mut build = preset(each.name);
        let json = text::pretty(&build.draft);
        assert_eq!(
            json.lines().filter(|line| line.starts_with("    ") && line.contains("\"type\"")).count(),
            each.spec().net().len()
        );
        build.type_json(json);
        assert_eq!(build.draft, each.spec().to_value());
    }
}

#[test]
fn a_deep_net_outlasts_a_reload_and_its_link_opens_it() {
    let mut page = Page::open("", true, true);
    page.act(Action::Build(BuildAction::ChoosePreset(presets::named("resnet50").unwrap())));
    assert_eq!(page.state.build.preset.map(|preset| preset.name), Some("resnet50"));
    page.set("/layers/4/layers/0/name", "<b>mine</b>");
    page.set("/augment/flip", true);
    let spec = page.state.build.spec().unwrap().clone();
    assert_eq!((spec.name(), spec.parameters()), (Some("resnet50, edited"), 25_557_032));
    let linked = Page::open(&format!("#{}", page.state.address), true, true);
    assert_eq!([linked.state.build.spec(), page.reload().state.build.spec()], [Some(&spec); 2]);
}

#[test]
fn differences_name_nested_layers_and_sum_up_other_nets() {
    let mut build = preset("resnet18");
    let before = build.spec().unwrap().clone();
    build.edit(Edit::ReplaceLayer("4.layers.2".into(), json!({"type": "gelu"})));
    let row = |name: &str, values: [&str; 2]| (name.to_owned(), values.map(str::to_owned).to_vec());
    assert_eq!(text::differences(&[&before, build.spec().unwrap()]), [row("layer 4.layers.2", ["relu", "gelu"])]);
    let rows = text::differences(&[&presets::named("softmax").unwrap().spec(), &before]);
    assert_eq!(rows[0], row("net", ["2 layers, 7,850 parameters", "69 layers, 11,689,512 parameters"]));
    assert!(rows.iter().all(|(name, _)| !name.starts_with("layer ")));
}
