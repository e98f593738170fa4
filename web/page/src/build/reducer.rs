//! Applies the user's changes to the net, and says what becomes of loaded weights.

use derby_spec::Spec;
use derby_studio::{Answer, FileQuestion, Question};
use serde_json::Value;

use super::action::BuildAction;
use super::draft::{self, Edit};
use super::set::ChosenSet;
use super::state::BuildState;
use crate::shell::{Attachment, Effect, Shell, Tab, Undo};

/// `set_of` finds the user's data set that a draft names.
pub(crate) fn reduce(
    build: &mut BuildState,
    action: BuildAction,
    set_of: impl FnOnce(&Value) -> Option<ChosenSet>,
    shell: &mut Shell,
) {
    match action {
        BuildAction::ChoosePreset(preset) => {
            let had_weights = build.draft["init"].is_string();
            if let Some(note) = build.choose_preset(preset, set_of(&build.draft)) {
                shell.inform(
                    note + if had_weights { " It starts from random weights, and not the loaded ones." } else { "" },
                );
            }
        }
        BuildAction::ChooseSubset(subset) => build.choose_subset(subset),
        BuildAction::Edit(edit) => build.edit(edit),
        BuildAction::TryEdit(edit) => match build.check_edit(&edit) {
            Ok(()) => build.edit_apart(edit),
            Err(problem) => shell.complain(format!("That change would break the net, so it was not made: {problem}")),
        },
        BuildAction::SetRate(rate) => {
            build.edit(Edit::Set("/rate_changes".into(), Value::Null));
            build.edit_apart(Edit::Set("/optimizer/lr".into(), rate.into()));
        }
        BuildAction::ToggleFold(path) => build.folds.toggle(path),
        BuildAction::ToggleNames => build.edits_names = !build.edits_names,
        BuildAction::TypeJson(text) => build.type_json(text),
        BuildAction::SpecPicked(text) => {
            let undo = Undo::Net(build.draft.clone());
            build.read_file(text);
            shell.inform_with_undo("The file's spec is now under Build.", Some(undo));
            shell.show_tab(Tab::Build);
        }
        BuildAction::WeightsPicked(saved_with) => {
            let published = saved_with.is_none().then(|| build.with_presets_normalisation()).flatten();
            let question =
                Question::File(FileQuestion::ImportWeights { spec: published.unwrap_or_else(|| build.draft.clone()) });
            build.weights_saved_with = saved_with;
            shell.effects.push(Effect::Ask(question, Attachment::Picked));
        }
        BuildAction::Undo => build.undo(),
        BuildAction::Redo => build.redo(),
        BuildAction::CopyScript => {
            let done = "Copied the script. Save it as train.py, and run it with Python and PyTorch.".into();
            shell.effects.extend(pytorch_script(build).map(|text| Effect::Copy { text, done }));
        }
        BuildAction::SaveScript => {
            shell.effects.extend(pytorch_script(build).map(|text| Effect::SaveText { name: "train.py".into(), text }));
        }
    }
}

fn pytorch_script(build: &BuildState) -> Option<String> {
    build.plan.as_ref().ok().map(derby_export::pytorch_script)
}

/// Takes the studio's answer about a file of weights. `lacks_set` tells whether this browser lacks a draft's data set.
pub(crate) fn receive_weights(
    build: &mut BuildState,
    answer: Result<Answer, String>,
    lacks_set: impl Fn(&Value) -> bool,
    shell: &mut Shell,
) {
    match answer {
        Ok(Answer::Weights(draft, note)) => load_weights(build, lacks_set(&draft), draft, note, shell),
        Ok(_) => {}
        Err(problem) => shell.complain(format!("The weights cannot be loaded: {problem}.")),
    }
}

/// Takes the spec that starts from a file's weights, and says all that this changes.
fn load_weights(build: &mut BuildState, lacks_set: bool, loaded: Value, note: Option<String>, shell: &mut Shell) {
    let before = build.draft.clone();
    let published = build.weights_saved_with.is_none().then(|| build.with_presets_normalisation()).flatten();
    let is_same_net = Spec::read(published.as_ref().unwrap_or(&before).to_string()).is_ok_and(|spec| {
        let mut own = spec.to_value();
        own["init"] = loaded["init"].clone();
        own == loaded
    });
    let has_other_set = |other: &Value| {
        draft::set_digest(other) != draft::set_digest(&loaded)
            || draft::is_synthetic(other) != draft::is_synthetic(&loaded)
    };
    let trained_on = build.weights_saved_with.take().map(|spec| spec.to_value());
    let mut text = String::from("Loaded the weights.");
    if !is_same_net {
        text += " They belong to another net, so that net and its settings are now under Build.";
    }
    text.extend(note.map(|note| format!(" {note}")));
    if published.is_some() {
        text += " The mean and deviation are now the preset's own, which its published weights were trained with.";
    }
    let set = draft::set_name(&loaded);
    if has_other_set(&before) {
        text += &format!(" The data set is now {set}, in place of {}.", draft::set_name(&before));
        if lacks_set {
            text += " This browser lacks that set: bring its files, or choose another under Data.";
        }
    } else if let Some(other) = trained_on.filter(has_other_set) {
        let other = draft::set_name(&other);
        text += &format!(" They were trained on {other}, but the data set is still {set}; Data can change it.");
    }
    text += " The next race starts from them, and you can try them under Race or Inside.";
    if is_same_net {
        build.start_from(loaded);
    } else {
        build.replace(loaded);
    }
    shell.inform_with_undo(text, (!is_same_net).then_some(Undo::Net(before)));
}

/// Tells the user if a change to the draft has brought or dropped loaded weights. `before` is its earlier `init`.
pub(crate) fn announce_weights(build: &BuildState, before: &Value, shell: &mut Shell) {
    match &build.draft["init"] {
        init if init == before => {}
        Value::String(_) => shell.inform("The next race starts from loaded weights."),
        _ => shell.inform(
            "The next race starts from random weights, and no longer from the loaded ones. Undo, under Build, brings them back.",
        ),
    }
}
