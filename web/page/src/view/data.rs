//! The Data tab: the sets to choose from, and a look at the files that were just brought.

use derby_spec::DataSize;
use derby_studio::{Preview, Switches};
use yew::prelude::*;

use super::fields::Line;
use super::tiles::Tiles;
use super::{Picker, bar, button, fields, format};
use crate::io::Pick;
use crate::model::action::Action;
use crate::model::draft;
use crate::model::inside::Asked;
use crate::model::sets::DataAction;
use crate::model::state::State;

pub(super) fn view(state: &State, send: &Callback<Action>, pick: &Picker) -> Html {
    let (sets, send) = (&state.sets, send.reform(Action::Data));
    let used = state.choice.draft["data"]["source"]["digest"].as_str();
    let set = |name: &str, size: DataSize, index: Option<usize>, checked: bool| {
        html! {
            <li class="row">
                <label class="check"><input type="radio" name="set" {checked} onchange={send.reform(move |_| DataAction::Use(index))} /><b>{ name }</b></label>
                <small>{ sizes(size) }</small>
                if let Some(index) = index {
                    <button class="small" aria-label={format!("Remove {name}")} onclick={send.reform(move |_| DataAction::Forget(index))}>{ "Remove" }</button>
                }
            </li>
        }
    };
    let now = sets.switches.clone();
    let switch = |switches: Switches| send.reform(move |_| DataAction::Switch(switches.clone()));
    let transpose = switch(Switches { transpose: !now.transpose, ..now.clone() });
    let from_one = switch(Switches { labels_from_one: !now.labels_from_one, ..now.clone() });
    let column = send.reform(move |label_column| DataAction::Switch(Switches { label_column, ..now.clone() }));
    html! {
        <>
            <ul class="sets" aria-label="Data sets">
                { set("MNIST", derby_dataset::BUILT_IN[0].1, None, used.is_none()) }
                for (index, kept) in sets.kept.iter().enumerate() {
                    { set(&kept.name, kept.source.size(), Some(index), used == Some(&kept.source.digest)) }
                }
            </ul>
            if used.is_some_and(|digest| sets.kept.iter().all(|kept| kept.source.digest != digest)) {
                <p class="caution">{ "The spec names a set that this browser lacks. Bring its files, or race only on agents that have it." }</p>
            }
            <div class="drop">
                <p><b>{ "Drop your own images anywhere on this page." }</b></p>
                <small>{ "Grey, 28×28, with labels: IDX, CSV or Keras's .npz, as loose files, a folder or a zip. They go only to the agents that you race." }</small>
                <div class="row">
                    { fields::file_button("Choose files", pick, Pick::Data, false) }
                    { fields::file_button("Choose a folder", pick, Pick::Data, true) }
                </div>
                <div class="row">
                    { fields::checkbox("Transpose, as EMNIST needs", sets.switches.transpose, transpose) }
                    { fields::checkbox("Labels count from 1", sets.switches.labels_from_one, from_one) }
                    <label class="check">
                        { "Label column" }
                        <Line name="Label column" placeholder="automatic" text={sets.switches.label_column.clone()} set={column} />
                    </label>
                </div>
            </div>
            <div aria-live="polite">
                { match &sets.preview {
                    Asked::Not => html! {},
                    Asked::Waiting => html! { <p class="empty">{ "Reading the files…" }</p> },
                    Asked::Failed(problem) => html! { <p class="problem" data-problem="">{ format!("{}. Nothing was kept.", problem.trim_end_matches('.')) }</p> },
                    Asked::Got(found) => preview(state, found, &send),
                } }
            </div>
        </>
    }
}

fn sizes(size: DataSize) -> String {
    format!(
        "{} training and {} test images, in {} classes",
        format::count(size.train as u64),
        format::count(size.test as u64),
        size.classes
    )
}

fn preview(state: &State, preview: &Preview, send: &Callback<DataAction>) -> Html {
    let (classes, most) =
        (preview.source.classes, preview.classes.iter().map(|([train, _], _)| *train).max().unwrap_or(1));
    let outputs = derby_spec::Spec::outline(draft::layers(&state.choice.draft)).last().map(|layer| layer.output.size());
    html! {
        <div data-preview="">
            <div class="row heading">
                <h3>{ format!("{}: {}", state.sets.name, sizes(preview.source.size())) }</h3>
                { button("Use this set", send, || DataAction::Keep) }
            </div>
            if let Some(outputs) = outputs.filter(|&outputs| outputs != classes) {
                <p class="caution">
                    { format!("{} has label {}, so there are {classes} classes, and the net's last layer has {outputs} outputs. Using the set gives that layer {classes} units.", preview.highest_label, classes - 1) }
                </p>
            }
            for note in &preview.notes {
                <small>{ note }</small>
            }
            <ul class="classes lane-0">
                for (class, ([train, test], examples)) in preview.classes.iter().enumerate() {
                    <li>
                        <div><b>{ class }</b>{ format!(" {} + {}", format::count(*train as u64), format::count(*test as u64)) }</div>
                        { bar(*train as f64 / most as f64) }
                        <Tiles sheet={examples.clone()} label={format!("Images of class {class}")} />
                    </li>
                }
            </ul>
        </div>
    }
}
