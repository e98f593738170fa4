//! The layer editor.

use derby_spec::{Layer, Spec};
use serde_json::Value;
use yew::prelude::*;

use super::setting;
use crate::build::draft::{self, Edit};
use crate::build::state::BuildState;
use crate::ui::fields::{Field, Menu};
use crate::ui::{focus, format};

pub(super) fn view(build: &BuildState, edit: &Callback<Edit>) -> Html {
    let layers = draft::layers(&build.draft);
    let outline = Spec::outline(layers);
    let [parameters, flops] =
        [Layer::parameters, Layer::flops].map(|count| format::count(outline.iter().map(count).sum()));
    html! {
        <>
            <h3>{ "Layers" }</h3>
            <small>{ "Each image, of 1×28×28 values, goes through them from the top." }</small>
            <ol class="editor">
                for index in 0..layers.len() {
                    { row(build, index, outline.get(index), edit) }
                }
            </ol>
            if outline.len() == layers.len() {
                <p data-totals="">{ format!("{parameters} parameters, and {flops} FLOPs to read one image.") }</p>
            }
            <Adder edit={edit.clone()} />
        </>
    }
}

fn template(kind: &str) -> Value {
    draft::layer_offers().find(|offer| offer.name == kind.trim()).map(|offer| offer.template).unwrap_or_default()
}

fn row(build: &BuildState, index: usize, checked: Option<&Layer>, edit: &Callback<Edit>) -> Html {
    let layers = draft::layers(&build.draft);
    let kind = layers[index]["type"].as_str().unwrap_or_default().to_lowercase();
    let options: Vec<_> = draft::layer_offers().map(|offer| (offer.name.to_owned(), offer.name.to_owned())).collect();
    let choose = edit.reform(move |kind: String| Edit::Set(format!("/layers/{index}"), template(&kind)));
    let fields = template(&kind);
    let problem = build.faulty_layer.as_ref().filter(|(faulty, _)| *faulty == index);
    // The focus goes with the layer, so that one key can move it several places.
    let tool = |text: &'static str, verb: &'static str, change: Option<(Edit, usize)>| {
        let edit = edit.clone();
        let disabled = change.is_none();
        let onclick = move |_| {
            if let Some((change, next)) = change.clone() {
                edit.emit(change);
                focus::element(&format!("{text}-{next}")).map(|button| button.focus());
            }
        };
        let repeats = (verb != "Remove").then_some("");
        html! { <button class="small" data-repeats={repeats} id={format!("{text}-{index}")} aria-label={format!("{verb} layer {index}")} aria-disabled={disabled.to_string()} {onclick}>{ text }</button> }
    };
    html! {
        <li data-layer={index.to_string()} class={classes!(problem.map(|_| "faulty"))}>
            <Menu label={format!("Layer {index}")} {options} value={kind} {choose} />
            <div class="settings">
                for (name, _) in draft::in_order(&fields).into_iter().filter(|(name, _)| *name != "type") {
                    <Field
                        key={name.clone()} label={name.clone()} name={format!("{name} of layer {index}")} kind={setting::field_kind(name)} value={layers[index][name].clone()}
                        set={let pointer = format!("/layers/{index}/{name}"); edit.reform(move |value| Edit::Set(pointer.clone(), value))}
                    />
                }
            </div>
            <div class="shape">
                if let Some(layer) = checked {
                    <b>{ format!("→ {}", layer.output) }</b>
                    if layer.parameters() > 0 {
                        <small>{ format!("{} parameters", format::count(layer.parameters())) }</small>
                        <small>{ format!("{} FLOPs", format::count(layer.flops())) }</small>
                    }
                }
            </div>
            <div class="tools">
                { tool("↑", "Raise", index.checked_sub(1).map(|above| (Edit::LowerLayer(above), above))) }
                { tool("↓", "Lower", (index + 1 < layers.len()).then(|| (Edit::LowerLayer(index), index + 1))) }
                { tool("✕", "Remove", Some((Edit::RemoveLayer(index), index.min(layers.len().saturating_sub(2))))) }
            </div>
            if let Some((_, problem)) = problem {
                <p class="problem">{ format::sentence(problem) }</p>
            }
        </li>
    }
}

#[derive(PartialEq, Properties)]
struct AdderProps {
    edit: Callback<Edit>,
}

#[component]
fn Adder(AdderProps { edit }: &AdderProps) -> Html {
    let kind = use_state(|| "conv2d".to_owned());
    let options: Vec<_> = draft::layer_offers()
        .map(|offer| (offer.name.to_owned(), format!("{}: {}", offer.name, offer.meaning)))
        .collect();
    let setter = kind.setter();
    let chosen = (*kind).clone();
    html! {
        <div class="row">
            <Menu label="New layer" {options} value={chosen.clone()} choose={Callback::from(move |kind| setter.set(kind))} />
            <button class="small" data-repeats="" onclick={edit.reform(move |_| Edit::AddLayer(template(&chosen)))}>{ "Add layer" }</button>
        </div>
    }
}
