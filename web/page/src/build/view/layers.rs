//! The layer editor.

use derby_spec::net::Layer;
use serde_json::Value;
use yew::prelude::*;

use super::setting;
use crate::build::action::BuildAction;
use crate::build::draft::Edit;
use crate::build::layers::{self, BRANCHES, Outline};
use crate::build::state::BuildState;
use crate::build::text;
use crate::ui::fields::{self, Field, FieldKind, Menu};
use crate::ui::{focus, format, term, with_terms};

pub(super) fn view(build: &BuildState, send: &Callback<BuildAction>) -> Html {
    let editor = Editor { build, outline: Outline::of(&build.draft), send, edit: send.reform(BuildAction::Edit) };
    let [parameters, flops] = totals(editor.outline.layers.iter()).map(format::count);
    html! {
        <>
            <h3>{ term("Layers") }</h3>
            <small>{ format!("Each image, of {} values, goes through them from the top.", editor.outline.input) }</small>
            <ol class="editor">{ editor.rows(layers::list(&build.draft, "layers"), "") }</ol>
            if editor.outline.is_complete {
                <p data-totals="">{ with_terms(&format!("{parameters} [parameters], and {flops} [FLOPs] to read one image.")) }</p>
            }
            <Adder edit={editor.edit.clone()} />
            { fields::checkbox("Name the layers, for saved weights", build.edits_names, send.reform(|_| BuildAction::ToggleNames)) }
        </>
    }
}

/// Adds up parameters and FLOPs.
fn totals<'a>(layers: impl Iterator<Item = &'a Layer>) -> [u64; 2] {
    layers.fold([0; 2], |[parameters, flops], layer| [parameters + layer.parameters(), flops + layer.flops()])
}

fn template(kind: &str) -> Value {
    layers::offers().find(|offer| offer.name == kind).map(|offer| offer.template).unwrap_or_default()
}

struct Editor<'a> {
    build: &'a BuildState,
    outline: Outline,
    send: &'a Callback<BuildAction>,
    edit: Callback<Edit>,
}

impl Editor<'_> {
    fn rows(&self, list: &[Value], prefix: &str) -> Html {
        (0..list.len()).map(|index| self.row(list, prefix, index)).collect()
    }

    fn row(&self, list: &[Value], prefix: &str, index: usize) -> Html {
        let layer = &list[index];
        let path = format!("{prefix}{index}");
        let options: Vec<_> = layers::offers().map(|offer| (offer.name.to_owned(), offer.name.to_owned())).collect();
        let replaced = path.clone();
        let choose = self.edit.reform(move |kind: String| Edit::ReplaceLayer(replaced.clone(), template(&kind)));
        let problem = self.build.faulty_layer.as_ref().filter(|(faulty, _)| *faulty == path);
        html! {
            <li data-layer={path.clone()}>
                <div class={classes!("layer", problem.map(|_| "faulty"))}>
                    <Menu label={format!("Layer {path}")} {options} value={layers::kind(layer)} {choose} />
                    <div class="settings">{ self.settings(layer, &path) }</div>
                    <div class="shape">{ self.shape(layer, &path) }</div>
                    <div class="tools">{ self.tools(prefix, index, list.len()) }</div>
                    if let Some((_, problem)) = problem {
                        <p class="problem">{ format::sentence(problem) }</p>
                    }
                </div>
                if layers::is_residual(layer) {
                    { self.block(layer, &path) }
                }
            </li>
        }
    }

    fn settings(&self, layer: &Value, path: &str) -> Html {
        let mut fields = template(&layers::kind(layer));
        let has_tensors = matches!(&*layers::kind(layer), "conv2d" | "linear" | "batch_norm");
        let is_named = self.build.edits_names && (has_tensors || !layer["name"].is_null());
        fields.as_object_mut().map(|fields| fields.remove("type"));
        let setting = |key: &str| {
            let pointer = format!("{}/{key}", layers::pointer(path));
            let set = self.edit.reform(move |value| Edit::Set(pointer.clone(), value));
            let name = format!("{key} of layer {path}");
            let kind = setting::field_kind(key);
            let placeholder = match key {
                "name" => Some(path.to_owned()),
                "padding" => Some("0".into()),
                _ => None,
            };
            // Of the settings that are on or off, `bias` is the only one, and is on unless the spec says otherwise.
            let value = if kind == FieldKind::Flag { (layer[key] != false).into() } else { layer[key].clone() };
            let term = match key {
                "p" => Some("dropout"),
                "size" => Some("pool"),
                _ => None,
            };
            html! { <Field {key} label={key.to_owned()} {name} {kind} {value} {set} {placeholder} {term} /> }
        };
        text::in_order(&fields)
            .into_iter()
            .map(|(key, _)| key.as_str())
            .chain(is_named.then_some("name"))
            .map(setting)
            .collect()
    }

    /// A residual counts all that is inside it.
    fn shape(&self, layer: &Value, path: &str) -> Html {
        let Some(checked) = self.outline.find(path) else { return html! {} };
        let inside = self.outline.layers.iter().filter(|other| layers::is_within(&other.path, path));
        let [parameters, flops] = totals(inside.chain([checked]));
        html! {
            <>
                <b>{ format!("→ {}", checked.output) }</b>
                if parameters > 0 {
                    <small>{ format!("{} parameters", format::count(parameters)) }</small>
                    <small>{ format!("{} FLOPs", format::count(flops)) }</small>
                }
                if let Some(name) = layer["name"].as_str().filter(|_| !self.build.edits_names) {
                    <small class="name">{ name }</small>
                }
            </>
        }
    }

    fn tools(&self, prefix: &str, index: usize, count: usize) -> Html {
        let path = |index: usize| format!("{prefix}{index}");
        // The focus goes with the layer, so that one key can move it several places.
        let tool = |(text, verb, change): (&'static str, &str, Option<(Edit, usize)>)| {
            let edit = self.edit.clone();
            let change = change.map(|(change, next)| (change, format!("{text}-{}", path(next))));
            let disabled = change.is_none();
            let onclick = move |_| {
                if let Some((change, next)) = change.clone() {
                    edit.emit(change);
                    focus::element(&next).map(|button| button.focus());
                }
            };
            let repeats = (verb != "Remove").then_some("");
            html! { <button class="small" data-repeats={repeats} id={format!("{text}-{}", path(index))} aria-label={format!("{verb} layer {}", path(index))} aria-disabled={disabled.to_string()} {onclick}>{ text }</button> }
        };
        let tools = [
            ("↑", "Raise", index.checked_sub(1).map(|above| (Edit::LowerLayer(path(above)), above))),
            ("↓", "Lower", (index + 1 < count).then(|| (Edit::LowerLayer(path(index)), index + 1))),
            ("✕", "Remove", Some((Edit::RemoveLayer(path(index)), index.min(count.saturating_sub(2))))),
        ];
        tools.into_iter().map(tool).collect()
    }

    /// Draws a residual's two lists. They open by a summary, which works even where a lesson has disabled all buttons.
    fn block(&self, residual: &Value, path: &str) -> Html {
        let is_open = !self.build.folds.is_folded(path);
        let folded = path.to_owned();
        let onclick = self.send.reform(move |event: MouseEvent| {
            event.prevent_default();
            BuildAction::ToggleFold(folded.clone())
        });
        let [main, shortcut] = BRANCHES.map(|branch| layers::list(residual, branch).len());
        let added = if shortcut == 0 { "their input".into() } else { format!("a shortcut of {shortcut}") };
        let branch = |(branch, heading, button): (&str, &'static str, &'static str)| {
            let prefix = format!("{path}.{branch}.");
            let list = layers::list(residual, branch);
            let rows = self.rows(list, &prefix);
            let name = format!("{button} of layer {path}");
            html! {
                <>
                    <small>{ heading }</small>
                    <ol>{ rows }</ol>
                    <button class="small" data-repeats="" aria-label={name} onclick={self.edit.reform(move |_| Edit::ExtendBranch(prefix.clone()))}>{ button }</button>
                </>
            }
        };
        let branches = [
            ("layers", "The input goes through these layers.", "Add to the layers"),
            (
                "shortcut",
                "It also goes through this shortcut, or unchanged, and the two are added.",
                "Add to the shortcut",
            ),
        ];
        html! {
            <details class="block" open={is_open}>
                <summary {onclick}>{ format!("{}, added to {added}", format::counted(main, "layer")) }</summary>
                { for branches.into_iter().filter(|_| is_open).map(branch) }
            </details>
        }
    }
}

#[derive(PartialEq, Properties)]
struct AdderProps {
    edit: Callback<Edit>,
}

#[component]
fn Adder(AdderProps { edit }: &AdderProps) -> Html {
    let kind = use_state(|| "conv2d".to_owned());
    let options: Vec<_> =
        layers::offers().map(|offer| (offer.name.to_owned(), format!("{}: {}", offer.name, offer.meaning))).collect();
    let setter = kind.setter();
    let chosen = (*kind).clone();
    html! {
        <div class="row">
            <Menu label="New layer" {options} value={chosen.clone()} choose={Callback::from(move |kind| setter.set(kind))} />
            <button class="small" data-repeats="" onclick={edit.reform(move |_| Edit::AddLayer(template(&chosen)))}>{ "Add layer" }</button>
        </div>
    }
}
