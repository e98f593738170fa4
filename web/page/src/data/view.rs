//! The Data tab: the sets to choose from, and a look at the files that were just brought.

use derby_spec::DataSize;
use derby_spec::net::Shape;
use derby_studio::{Preview, Switches};
use serde_json::Value;
use yew::prelude::*;

use super::action::DataAction;
use super::state::{ClassNames, DataState};
use crate::build::draft;
use crate::shell::Loadable;
use crate::ui::controls::{bar, button};
use crate::ui::fields::{self, Files, TextBox};
use crate::ui::tiles::Tiles;
use crate::ui::{deleted, focus, format};

/// Draws the tab. `net` is the draft in the editor.
pub(crate) fn tab(data: &DataState, net: &Value, send: &Callback<DataAction>, pick: &Callback<Event>) -> Html {
    let used = draft::set_digest(net);
    let removed = data.sets.iter().filter(|set| set.is_deleted).map(|set| (&*set.source.digest, &*set.name));
    let now = data.switches.clone();
    let switch = |switches: Switches| send.reform(move |_| DataAction::Switch(switches.clone()));
    let transpose = switch(Switches { transpose: !now.transpose, ..now.clone() });
    let from_one = switch(Switches { labels_from_one: !now.labels_from_one, ..now.clone() });
    let column = send.reform(move |label_column| DataAction::Switch(Switches { label_column, ..now.clone() }));
    html! {
        <>
            <ul class="sets" aria-label="Data sets">
                <SetRow key="mnist" name="MNIST" size={sizes(derby_dataset::BUILT_IN[0].1, [1, 28, 28])} digest={None::<String>} is_used={used.is_none() && !draft::is_synthetic(net)} send={send.clone()} />
                for set in data.sets.iter().filter(|set| !set.is_deleted) {
                    <SetRow
                        key={set.source.digest.clone()} name={set.name.clone()} size={sizes(set.source.size(), set.source.shape)} digest={Some(set.source.digest.clone())}
                        is_used={used == Some(&set.source.digest)} send={send.clone()}
                    />
                }
            </ul>
            if draft::is_synthetic(net) {
                <p>{ "The spec has a synthetic set: noise with arbitrary labels, which is for timing and teaches nothing. Choose a set to train on real images." }</p>
            }
            if let Some(missing) = missing_set(data, net) {
                <p class="caution">{ missing }</p>
            }
            <div class="drop">
                <p><b>{ "Drop your own images anywhere on this page." }</b></p>
                <small>{ "Grey or colour, of one size, with labels: IDX, CSV, NumPy or CIFAR's binary files, loose, in a folder or in an archive. They go only to the agents that you race." }</small>
                <div class="row">
                    { fields::file_button("Choose files", Files::Several, pick) }
                    { fields::file_button("Choose a folder", Files::Folder, pick) }
                </div>
                <div class="row">
                    { fields::checkbox("Transpose, as EMNIST needs", data.switches.transpose, transpose) }
                    { fields::checkbox("Labels count from 1", data.switches.labels_from_one, from_one) }
                    <label class="check">
                        { "Label column" }
                        <TextBox name="Label column" placeholder="automatic" text={data.switches.label_column.clone()} set={column} />
                    </label>
                </div>
            </div>
            <div id="preview" aria-live="polite">
                { match &data.preview {
                    Loadable::Idle => html! {},
                    Loadable::Loading => html! { <p class="empty">{ "Reading the files…" }</p> },
                    Loadable::Failed(problem) => html! { <p class="problem" data-problem="">{ format!("{}. Nothing was kept.", problem.trim_end_matches('.')) }</p> },
                    Loadable::Loaded(found) => preview(data, net, found, send),
                } }
            </div>
            { deleted::view("Removed sets", removed, &send.reform(DataAction::Restore), &send.reform(DataAction::Erase)) }
        </>
    }
}

/// Names the set that a draft needs, if it is not in the list, and says how to get it.
pub(super) fn missing_set(data: &DataState, net: &Value) -> Option<String> {
    let cure = match data.find(draft::set_digest(net).filter(|_| data.lacks(net))?) {
        Some(_) => "which you have removed. Restore it below",
        None => "which this browser lacks. Bring its files, or race only on agents that have it",
    };
    Some(format!("The spec names the set {}, {cure}.", draft::set_name(net)))
}

#[derive(PartialEq, Properties)]
struct SetRowProps {
    name: AttrValue,
    size: String,
    /// The set's digest, or `None` for MNIST.
    digest: Option<String>,
    is_used: bool,
    send: Callback<DataAction>,
}

#[component]
fn SetRow(SetRowProps { name, size, digest, is_used, send }: &SetRowProps) -> Html {
    let is_renaming = use_state(|| false);
    let chosen = digest.clone();
    let tools = digest.clone().map(|digest| {
        let begin = is_renaming.setter(); let end = is_renaming.setter(); let renamed = digest.clone();
        let rename = send.reform(move |name| {
            end.set(false);
            DataAction::Rename(renamed.clone(), name)
        });
        let begin = move |_| {
            begin.set(true);
            focus::focus_soon("set-name");
        };
        html! {
            <>
                if *is_renaming {
                    <TextBox id="set-name" name={format!("New name of {name}")} placeholder="A name" text={name.to_string()} set={rename} />
                } else {
                    <button class="small" aria-label={format!("Rename {name}")} onclick={begin}>{ "Rename" }</button>
                }
                <button class="small" aria-label={format!("Remove {name}")} onclick={send.reform(move |_| DataAction::Remove(digest.clone()))}>{ "Remove" }</button>
            </>
        }
    });
    html! {
        <li class="row">
            <label class="check"><input type="radio" name="set" checked={*is_used} onchange={send.reform(move |_| DataAction::Use(chosen.clone()))} /><b>{ name }</b></label>
            <small>{ size }</small>
            { tools }
        </li>
    }
}

fn sizes(size: DataSize, [channels, rows, columns]: [usize; 3]) -> String {
    format!(
        "{} training and {} test images, in {} classes · {}",
        format::count(size.train as u64),
        format::count(size.test as u64),
        format::count(size.classes as u64),
        Shape::image(channels, rows, columns)
    )
}

fn preview(data: &DataState, net: &Value, preview: &Preview, send: &Callback<DataAction>) -> Html {
    let classes = preview.source.classes;
    let most = preview.classes.iter().map(|([train, _], _)| *train).max().unwrap_or(1);
    let names = ClassNames(&preview.details.class_names);
    let outputs = draft::output_units(net);
    html! {
        <div data-preview="">
            <div class="row heading">
                <h3>{ format!("{}: {}", data.name, sizes(preview.source.size(), preview.source.shape)) }</h3>
                <label class="check">
                    { "Name" }
                    <TextBox name="The set's name" placeholder="A name" text={data.name.clone()} set={send.reform(DataAction::Name)} />
                </label>
                { button("Use this set", send, || DataAction::Keep) }
            </div>
            if let Some(outputs) = outputs.filter(|&outputs| outputs != classes as u64) {
                <p class="caution">
                    { format!("{} has label {}, so there are {classes} classes, and the net's last layer has {outputs} outputs. Using the set gives that layer {classes} units.", preview.highest_label, classes - 1) }
                </p>
            }
            for note in &preview.notes {
                <small>{ note }</small>
            }
            if preview.classes.len() < classes {
                <small>{ format!("These are the first {} classes.", preview.classes.len()) }</small>
            }
            <ul class="classes lane-0">
                for (class, ([train, test], examples)) in preview.classes.iter().enumerate() {
                    <li>
                        <div><b>{ names.of(class) }</b>{ format!(" {} + {}", format::count(*train as u64), format::count(*test as u64)) }</div>
                        { bar(*train as f64 / most as f64) }
                        <Tiles sheet={examples.clone()} label={format!("Images of class {}", names.of(class))} />
                    </li>
                }
            </ul>
        </div>
    }
}
