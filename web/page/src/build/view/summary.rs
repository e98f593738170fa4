//! The Network card: a preset and a subset to choose, and what the net comes to.

use derby_protocol::catalogue::Part;
use derby_spec::net::LayerKind;
use derby_spec::presets::SUBSETS;
use derby_spec::{Plan, Spec, presets};
use yew::prelude::*;

use crate::build::action::BuildAction;
use crate::build::state::BuildState;
use crate::shell::Locks;
use crate::ui::fields::Menu;
use crate::ui::{format, term};

/// Draws the card, with `buttons` at its foot.
pub(crate) fn view(
    build: &BuildState,
    locks: &Locks,
    is_racing: bool,
    send: &Callback<BuildAction>,
    buttons: Html,
) -> Html {
    html! {
        <fieldset class="card" disabled={is_racing}>
            <legend>{ "Network" }</legend>
            { pickers(build, locks, is_racing, send) }
            { match &build.plan {
                Ok(plan) => summary(plan, build),
                Err(problem) => html! {
                    <p class="problem" role="alert">{ format!("The spec cannot run: {problem}") }</p>
                },
            } }
            <div class="row">{ buttons }</div>
        </fieldset>
    }
}

/// Draws the choice of a preset and of a subset.
pub(crate) fn pickers(build: &BuildState, locks: &Locks, is_racing: bool, send: &Callback<BuildAction>) -> Html {
    html! {
        <fieldset class="guard pickers" disabled={is_racing}>
            <fieldset class="guard" disabled={locks.locks_some_of_the_spec()}>{ preset_picker(build, send) }</fieldset>
            { locks.guard(Part::Data, subset_picker(build, send)) }
        </fieldset>
    }
}

/// Returns the option that stands for whatever else the spec is.
fn custom() -> (String, String) {
    (String::new(), "Your own".into())
}

fn preset_picker(build: &BuildState, send: &Callback<BuildAction>) -> Html {
    let presets = presets::every().map(|preset| (preset.name.to_owned(), preset.name.to_owned()));
    let options: Vec<_> = presets.chain(build.preset.is_none().then(custom)).collect();
    let choose = send.filter_reform(|name: String| presets::named(&name).map(BuildAction::ChoosePreset));
    html! { <Menu label="Preset" {options} value={build.preset.map_or("", |preset| preset.name).to_owned()} choose={ignore_result(choose)} /> }
}

fn subset_picker(build: &BuildState, send: &Callback<BuildAction>) -> Html {
    let text = |subset: Option<(usize, usize)>| {
        subset.map_or("All".into(), |(train, _)| format!("First {}", format::count(train as u64)))
    };
    let subsets = SUBSETS.iter().enumerate().map(|(index, &subset)| (index.to_string(), text(subset)));
    let chosen = build.subset();
    let options: Vec<_> = subsets.chain(chosen.is_none().then(custom)).collect();
    let choose = send.filter_reform(|index: String| {
        index.parse().ok().map(|index: usize| BuildAction::ChooseSubset(SUBSETS[index]))
    });
    html! { <Menu label="Images" {options} value={chosen.map(|index| index.to_string()).unwrap_or_default()} choose={ignore_result(choose)} /> }
}

fn ignore_result(callback: Callback<String, Option<()>>) -> Callback<String> {
    Callback::from(move |value| callback.emit(value).unwrap_or_default())
}

fn summary(plan: &Plan, build: &BuildState) -> Html {
    let spec = plan.spec();
    let data = plan.data();
    let about = build.preset.map(|preset| preset.summary).or(spec.name());
    let facts = [
        ("Parameters", format::count(spec.parameters())),
        ("Train / test", format!("{} / {}", format::count(data.train as u64), format::count(data.test as u64))),
        ("Batch size", format::count(plan.batch_size() as u64)),
        ("Epochs", format::count(spec.epochs() as u64)),
        ("Steps", format::count(plan.total_steps() as u64)),
    ];
    html! {
        <>
            <p class="about">{ about.unwrap_or("A net of your own.") }</p>
            <ol class="layers" aria-label="Layers">
                for chip in chips(spec) {
                    <li title={chip.shapes}>
                        { chip.name }
                        <b>{ chip.channels.map(|channels| format!(" {channels}")) }</b>
                        { (chip.repeats > 1).then(|| format!(" ×{}", chip.repeats)) }
                    </li>
                }
            </ol>
            <dl class="facts">
                for (name, value) in facts {
                    <div><dt>{ term(name) }</dt><dd>{ value }</dd></div>
                }
            </dl>
        </>
    }
}

/// One layer in the card, or several residuals that are alike.
struct Chip {
    name: &'static str,
    channels: Option<usize>,
    shapes: String,
    repeats: usize,
}

/// Lists the top layers. A residual's `relu` counts as part of it, so that a deep net takes only a few lines.
fn chips(spec: &Spec) -> Vec<Chip> {
    let mut chips: Vec<Chip> = Vec::new();
    let mut layers = spec.net().iter().filter(|layer| layer.depth() == 0).peekable();
    while let Some(layer) = layers.next() {
        let is_residual = layer.kind == LayerKind::Residual;
        let has_relu = layers.next_if(|next| is_residual && next.kind == LayerKind::Relu).is_some();
        let name = if has_relu { "residual + relu" } else { layer.kind.name() };
        let sets_channels = is_residual || matches!(layer.kind, LayerKind::Conv2d { .. } | LayerKind::Linear { .. });
        let channels = sets_channels.then_some(layer.output.channels);
        match chips.last_mut() {
            Some(last) if is_residual && (last.name, last.channels) == (name, channels) => last.repeats += 1,
            _ => {
                chips.push(Chip { name, channels, shapes: format!("{} → {}", layer.input, layer.output), repeats: 1 })
            }
        }
    }
    chips
}
