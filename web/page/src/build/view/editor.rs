//! The Build tab: the net, how it trains, and the same as JSON.

use derby_protocol::catalogue::Part;
use serde_json::Value;
use yew::prelude::*;

use super::{augmentation, layers, setting};
use crate::build::action::BuildAction;
use crate::build::draft::{self, Edit, OPTIMIZERS, SCHEDULES};
use crate::build::state::BuildState;
use crate::build::text;
use crate::shell::Locks;
use crate::ui::controls::button;
use crate::ui::fields::{self, Code, Field, FieldKind, Files, Menu};
use crate::ui::{format, with_terms};

/// A setting's place in the spec, its label, and what it does.
type Setting = (&'static str, &'static str, &'static str);

/// The settings that are shown only for the optimizers or schedules that have them.
const OF_A_KIND: [Setting; 8] = [
    ("/optimizer/lr", "Learning rate", "Too high, and the loss explodes."),
    ("/optimizer/momentum", "Momentum", "From 0 to below 1, often 0.9."),
    ("/optimizer/rho", "Rho", "From 0 to 1, often 0.9."),
    ("/optimizer/weight_decay", "Weight decay", "A little helps against overfitting."),
    ("/schedule/every", "Every", "Epochs between two cuts of the learning rate."),
    ("/schedule/epochs", "At epochs", "The epochs, from 0, at which the rate is cut."),
    ("/schedule/gamma", "Factor", "What each cut multiplies the rate by."),
    ("/schedule/warmup_steps", "Warm-up steps", "Steps over which the rate first climbs."),
];

/// The settings that every spec has, each with what an empty box means.
const OF_THE_RUN: [(Setting, &str); 9] = [
    (("/batch_size", "Batch size", "More is steadier, and suits a GPU."), ""),
    (("/epochs", "Epochs", "More take longer, and learn more."), ""),
    (("/seed", "Seed", "Change it to see what is luck."), "0"),
    (("/data/train_limit", "Training subset", "Train on only the first so many images."), "all"),
    (("/data/test_limit", "Test subset", "Score on only the first so many images."), "all"),
    (("/target_accuracy", "Target accuracy", "A fraction, such as 0.98. Each lane is timed to it."), "none"),
    (("/eval_every", "Evaluate every", "Steps between tests, beside the one after each epoch."), "epoch"),
    (("/label_smoothing", "Label smoothing", "Spreads this share of each label over all classes, such as 0.1."), "0"),
    (("/name", "Name", "What the history calls its races."), ""),
];

/// The settings that turn a stored image into the net's input, in the same form.
const OF_THE_IMAGES: [(Setting, &str); 5] = [
    (
        (
            "/data/mean",
            "Mean",
            "Subtracted from each pixel, on a scale of 0 to 1. One number, or one for each channel.",
        ),
        "0.1307",
    ),
    (("/data/std", "Deviation", "Then divides each pixel. One number, or one for each channel."), "0.3081"),
    (("/augment/pad", "Pad", "Adds a black border this wide, so that training shifts the images."), "0"),
    (("/augment/crop", "Crop", "The side of the window that the net sees, placed at random in training."), "whole"),
    (("/augment/flip", "Flip", "Mirrors half of the training images left to right."), ""),
];

pub(crate) fn view(
    build: &BuildState,
    locks: &Locks,
    send: &Callback<BuildAction>,
    copy_link: &Callback<()>,
    pick_weights: &Callback<Event>,
) -> Html {
    let edit = send.reform(BuildAction::Edit);
    let field = |(pointer, label, hint): Setting, placeholder: &'static str| {
        let kind = match pointer {
            "/schedule/epochs" => FieldKind::Counts,
            _ => setting::field_kind(pointer.rsplit('/').next().unwrap_or_default()),
        };
        let value = build.draft.pointer(pointer).cloned().unwrap_or_default();
        let set = edit.reform(move |value| Edit::Set(pointer.into(), value));
        let field = html! { <Field key={pointer} {label} {hint} {placeholder} {kind} {value} {set} /> };
        match pointer {
            "/batch_size" => locks.guard(Part::Batch, field),
            "/epochs" => locks.guard(Part::Epochs, field),
            _ if pointer.starts_with("/data") || pointer.starts_with("/augment") => locks.guard(Part::Data, field),
            _ => field,
        }
    };
    let section = |name: &'static str, label: &'static str, hint: &'static str, kinds: &'static [&'static str]| {
        let kind = build.draft[name]["type"].as_str().unwrap_or("constant").to_lowercase();
        let own = draft::template(kinds.iter().copied(), &kind).unwrap_or_default();
        let types = kinds
            .iter()
            .filter_map(|json| serde_json::from_str::<Value>(json).ok()?["type"].as_str().map(str::to_owned));
        let choose = edit.reform(move |kind: String| {
            Edit::Set(format!("/{name}"), draft::template(kinds.iter().copied(), &kind).unwrap_or_default())
        });
        let is_its = |(pointer, ..): &Setting| {
            pointer[1..].split_once('/').is_some_and(|(section, key)| section == name && own.get(key).is_some())
        };
        html! {
            <div class="grid">
                <Menu {label} {hint} options={types.map(|kind| (kind.clone(), kind)).collect::<Vec<_>>()} value={kind} {choose} />
                { for OF_A_KIND.into_iter().filter(is_its).map(|setting| field(setting, if setting.0.ends_with("warmup_steps") { "0" } else { "" })) }
            </div>
        }
    };
    html! {
        <>
            <div class="row">
                <button class="small" data-repeats="" aria-disabled={(!build.can_undo()).to_string()} onclick={send.reform(|_| BuildAction::Undo)}>{ "Undo" }</button>
                <button class="small" data-repeats="" aria-disabled={(!build.can_redo()).to_string()} onclick={send.reform(|_| BuildAction::Redo)}>{ "Redo" }</button>
                if build.plan.is_ok() {
                    { button("Copy a link to this net", copy_link, || ()) }
                    { button("Copy as PyTorch", send, || BuildAction::CopyScript) }
                    { button("Save train.py", send, || BuildAction::SaveScript) }
                }
                { fields::file_button("Load weights", Files::One, pick_weights) }
                if build.draft["init"].is_string() {
                    { button("Drop the loaded weights", &edit, || Edit::Set("/init".into(), Value::Null)) }
                }
            </div>
            <div class="halves building">
                <div>{ locks.guard(Part::Layers, layers::view(build, send)) }</div>
                <div>
                    <h3>{ "Training" }</h3>
                    { locks.guard(Part::Optimizer, section("optimizer", "Optimizer", "The rule that turns gradients into steps.", &OPTIMIZERS)) }
                    { locks.guard(Part::Schedule, section("schedule", "Schedule", "How the learning rate changes over the run.", &SCHEDULES)) }
                    <div class="grid">{ for OF_THE_RUN.into_iter().map(|(setting, empty)| field(setting, empty)) }</div>
                    if !locks.hides(Part::Data) {
                        <h3>{ with_terms("Images and [augmentation]") }</h3>
                        <div class="grid images">{ for OF_THE_IMAGES.into_iter().map(|(setting, empty)| field(setting, empty)) }</div>
                        { augmentation::view(build) }
                    }
                    <p class="problem" data-problem="">{ build.plan.as_ref().err().map(|problem| format::sentence(problem)) }</p>
                    if locks.locks_some_of_the_spec() {
                        <small>{ "The lesson or its link has locked or hidden some of the spec." }</small>
                    } else {
                        <h3>{ with_terms("The [spec] as JSON") }</h3>
                        <Code text={build.typed.clone().unwrap_or_else(|| text::pretty(&build.draft))} set={send.reform(BuildAction::TypeJson)} />
                    }
                </div>
            </div>
        </>
    }
}
