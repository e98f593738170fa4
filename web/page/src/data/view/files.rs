//! Choosing files, the switches for reading them, and a look at what they hold.

use derby_studio::{Cure, Preview, Switches};
use serde_json::Value;
use yew::prelude::*;

use super::classes;
use crate::build::draft;
use crate::data::action::DataAction;
use crate::data::state::{ClassNames, DataState};
use crate::shell::Loadable;
use crate::ui::controls::button;
use crate::ui::fields::{self, Files, TextBox};
use crate::ui::focus;

/// The sides on offer for pictures that need one. Any other can be typed.
const SIZES: [usize; 3] = [32, 64, 128];

/// The ID of the box for the label column.
const LABEL_COLUMN: &str = "label-column";

pub(super) fn chooser(data: &DataState, send: &Callback<DataAction>, pick: &Callback<Event>) -> Html {
    html! {
        <div class="drop">
            <p><b>{ "Or drop your files anywhere on this page." }</b></p>
            <small>{ "A folder of pictures for each class, or a set as it is downloaded: IDX, CSV, NumPy, parquet, ARFF or CIFAR's files, loose or in an archive. They go only to the agents that you race." }</small>
            <div class="row">
                { fields::file_button("Choose files", Files::Several, pick) }
                { fields::file_button("Choose a folder", Files::Folder, pick) }
            </div>
            if data.preview == Loadable::Idle {
                <details><summary>{ "How to read them" }</summary>{ switches(&data.switches, send) }</details>
            }
        </div>
    }
}

fn switches(now: &Switches, send: &Callback<DataAction>) -> Html {
    let size = now.size.map(|size| size.to_string()).unwrap_or_default();
    let set_size = switch(now, send, |switches, text: String| {
        switches.size = if text.trim().is_empty() { None } else { text.trim().parse().ok().or(switches.size) };
    });
    html! {
        <div class="row switches" role="group" aria-label="How to read the files">
            <label class="check" title="Scales each picture's shorter side to so many pixels, and crops its centre">
                { "Size" }
                <TextBox name="Size" placeholder="their own" text={size} set={set_size} />
            </label>
            { fields::checkbox("Grey", now.grey, switch(now, send, |new, _| (new.grey, new.colour) = (!new.grey, false))) }
            { fields::checkbox("Three channels", now.colour, switch(now, send, |new, _| (new.colour, new.grey) = (!new.colour, false))) }
            { fields::checkbox("Skip damaged pictures", now.skip_damaged, switch(now, send, |new, _| new.skip_damaged ^= true)) }
            { fields::checkbox("Transpose, as EMNIST needs", now.transpose, switch(now, send, |new, _| new.transpose ^= true)) }
            { fields::checkbox("Labels count from 1", now.labels_from_one, switch(now, send, |new, _| new.labels_from_one ^= true)) }
            <label class="check">
                { "Label column" }
                <TextBox id={LABEL_COLUMN} name="Label column" placeholder="automatic" text={now.label_column.clone()} set={switch(now, send, |new, text| new.label_column = text)} />
            </label>
        </div>
    }
}

/// Makes a listener that has the files read with the present switches, after this change.
fn switch<E: 'static>(now: &Switches, send: &Callback<DataAction>, change: fn(&mut Switches, E)) -> Callback<E> {
    let now = now.clone();
    send.reform(move |event| {
        let mut switches = now.clone();
        change(&mut switches, event);
        DataAction::Switch(switches)
    })
}

/// Draws how far the picked files have been read, and then what they hold or what is wrong with them.
pub(super) fn preview(data: &DataState, net: &Value, send: &Callback<DataAction>) -> Html {
    let is_reading = data.preview == Loadable::Loading;
    html! {
        <section aria-label="Your files">
            <div class="row heading">
                <h3>{ "Your files" }</h3>
                { button(if is_reading { "Cancel" } else { "Discard" }, send, || DataAction::Discard) }
            </div>
            { switches(&data.switches, send) }
            <div aria-live="polite">
                { match &data.preview {
                    Loadable::Idle | Loadable::Loading => html! {
                        <div class="empty">{ "Reading the files…" }<progress aria-label="Reading the files" value={format!("{:.3}", data.progress)} /></div>
                    },
                    Loadable::Failed(problem) => html! {
                        <>
                            <p class="problem" data-problem="">{ format!("{}. Nothing was kept.", problem.trim_end_matches('.')) }</p>
                            { data.cure.map(|cure| answers(cure, &data.switches, send)) }
                        </>
                    },
                    Loadable::Loaded(found) => contents(data, net, found, send),
                } }
            </div>
        </section>
    }
}

/// Offers the likely answers to a problem that a switch would cure.
fn answers(cure: Cure, now: &Switches, send: &Callback<DataAction>) -> Html {
    let offer = |text: String, switches: Switches| button(text, send, move || DataAction::Switch(switches.clone()));
    let sized = |size: usize| offer(format!("Scale to {size}×{size}"), Switches { size: Some(size), ..now.clone() });
    html! {
        <div class="row">
            { match cure {
                Cure::Size => SIZES.into_iter().map(sized).collect(),
                Cure::SkipDamaged => offer("Go on without them".into(), Switches { skip_damaged: true, ..now.clone() }),
                Cure::LabelColumn => html! {
                    <button class="small" onclick={|_| focus::focus_soon(LABEL_COLUMN)}>{ "Name the label column" }</button>
                },
            } }
        </div>
    }
}

fn contents(data: &DataState, net: &Value, preview: &Preview, send: &Callback<DataAction>) -> Html {
    let classes = preview.source.classes;
    let outputs = draft::output_units(net);
    html! {
        <div data-preview="">
            <div class="row heading">
                <h3>{ format!("{}: {}", data.name, classes::sizes(preview.source.size(), preview.source.shape)) }</h3>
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
            { classes::view(&preview.classes, ClassNames(&preview.details.class_names), classes) }
        </div>
    }
}
