//! The History tab: earlier races, what differs between those on the charts, and the sweep.

use wasm_bindgen::JsValue;
use yew::prelude::*;

use super::action::HistoryAction;
use super::entry::Entry;
use super::state::HistoryState;
use super::sweep::SweptSetting;
use crate::agents::RunState;
use crate::build::{BuildState, text};
use crate::race::{Overview, Race};
use crate::shell::Purpose;
use crate::ui::chart::{self, LineStyle};
use crate::ui::controls::button;
use crate::ui::fields::{self, Field, FieldKind, Files, Menu, TextBox};
use crate::ui::legend::swatch;
use crate::ui::{deleted, format};

const ENTRIES_AT_ONCE: usize = 20;

/// The settings that can be swept, each with its name and the values that it starts with.
const SWEEPS: [(SweptSetting, &str, &str); 3] = [
    (SweptSetting::LearningRate, "Learning rate", "0.0003 0.003 0.03"),
    (SweptSetting::BatchSize, "Batch size", "16 64 256"),
    (SweptSetting::Optimizer, "Optimizer", "sgd adam adadelta"),
];

pub(crate) fn tab(
    history: &HistoryState,
    races: Overview,
    build: &BuildState,
    send: &Callback<HistoryAction>,
    pick_race: &Callback<Event>,
) -> Html {
    let overlaid: Vec<_> = history.overlaid.iter().map(|(number, race)| (race.id(), *number)).collect();
    let entries: Vec<_> = history.entries.iter().filter(|entry| !entry.is_deleted).cloned().collect();
    let deleted = history.entries.iter().filter(|entry| entry.is_deleted).map(|entry| (&*entry.id, &*entry.name));
    html! {
        <>
            <h3>{ "Sweep" }</h3>
            <small>{ "Races the ticked lanes once for each value, and lays the races over each other." }</small>
            <Sweep send={send.clone()} can_start={races.can_start() && build.plan.is_ok()} />
            { differences(history, races.race.current.as_ref(), send) }
            <div class="row heading">
                <h3>{ "Earlier races" }</h3>
                { fields::file_button("Import a race", Files::One, pick_race) }
            </div>
            <Entries {entries} {overlaid} can_open={!races.can_stop()} send={send.clone()} />
            { deleted::view("Deleted races", deleted, &send.reform(HistoryAction::Restore), &send.reform(HistoryAction::Erase)) }
        </>
    }
}

fn differences(history: &HistoryState, present: Option<&Race>, send: &Callback<HistoryAction>) -> Html {
    let earlier = history.overlaid.iter().filter(|(_, race)| present.is_none_or(|present| present.id() != race.id()));
    let races: Vec<_> =
        earlier.map(|(number, race)| (Some(*number), race)).chain(present.map(|race| (None, race))).collect();
    if races.len() < 2 {
        return html! {};
    }
    let mut rows = text::differences(&races.iter().map(|(_, race)| race.plan.spec()).collect::<Vec<_>>());
    let is_same = rows.is_empty();
    let result = |of: fn(&Race) -> Option<String>| {
        races.iter().map(|(_, race)| of(race).unwrap_or_else(|| "–".into())).collect()
    };
    let accuracy =
        |race: &Race| race.lanes.iter().filter_map(|lane| lane.record.accuracy()).reduce(f64::max).map(format::percent);
    let time = |race: &Race| {
        race.lanes
            .iter()
            .filter(|lane| lane.state() == RunState::Finished)
            .map(|lane| lane.record.seconds())
            .reduce(f64::min)
            .map(format::seconds)
    };
    let speed = |race: &Race| {
        let best = race.lanes.iter().filter_map(|lane| lane.record.images_per_second()).reduce(f64::max);
        best.map(|speed| format::count(speed.round() as u64))
    };
    let results = [("Best accuracy", result(accuracy)), ("Best time", result(time)), ("Best images/s", result(speed))];
    let settings = rows.len();
    rows.extend(results.map(|(name, values)| (name.to_owned(), values)));
    html! {
        <>
            <div class="row heading">
                <h3>{ if is_same { "These races have the same settings" } else { "What differs" } }</h3>
                { button("Clear the overlays", send, || HistoryAction::ClearOverlays) }
            </div>
            <div class="scroller" tabindex="0" role="region" aria-label="What differs">
                <table class="differences">
                    <tr>
                        <td />
                        for (number, race) in &races {
                            <th scope="col">{ number.map(|number| html! { <>{ swatch(LineStyle::Earlier(number, 0)) }{ format!("{}: ", chart::letter(number)) }</> }) }{ &race.name }</th>
                        }
                    </tr>
                    for (index, (name, values)) in rows.into_iter().enumerate() {
                        <tr class={if index < settings { "setting" } else { "result" }}>
                            <th scope="row">{ name }</th>
                            { for values.into_iter().map(|value| html! { <td>{ value }</td> }) }
                        </tr>
                    }
                </table>
            </div>
        </>
    }
}

#[derive(PartialEq, Properties)]
struct SweepProps {
    send: Callback<HistoryAction>,
    can_start: bool,
}

#[component]
fn Sweep(SweepProps { send, can_start }: &SweepProps) -> Html {
    let form = use_state(|| (0, SWEEPS[0].2.to_owned()));
    let (index, values) = (*form).clone();
    let choosing = form.setter();
    let typing = form.setter();
    let options: Vec<_> =
        SWEEPS.iter().enumerate().map(|(index, (_, name, _))| (index.to_string(), (*name).to_owned())).collect();
    let choose = Callback::from(move |index: String| {
        index.parse().into_iter().for_each(|index: usize| choosing.set((index, SWEEPS[index].2.into())))
    });
    let set = Callback::from(move |values: serde_json::Value| {
        typing.set((index, values.as_str().unwrap_or_default().into()))
    });
    html! {
        <div class="row">
            <Menu label="Setting" {options} value={index.to_string()} {choose} />
            <Field label="Values" kind={FieldKind::Text} value={serde_json::Value::from(values.clone())} {set} />
            <button class="small" disabled={!can_start} onclick={send.reform(move |_| HistoryAction::Sweep(SWEEPS[index].0, values.clone()))}>{ "Run the sweep" }</button>
        </div>
    }
}

#[derive(PartialEq, Properties)]
struct EntriesProps {
    entries: Vec<Entry>,
    /// The IDs of the overlaid races, with their numbers.
    overlaid: Vec<(String, usize)>,
    can_open: bool,
    send: Callback<HistoryAction>,
}

#[component]
fn Entries(EntriesProps { entries, overlaid, can_open, send }: &EntriesProps) -> Html {
    let shown = use_state(|| ENTRIES_AT_ONCE);
    let row = |entry: &Entry| {
        let act = |action: fn(String) -> HistoryAction| {
            let id = entry.id.clone();
            send.reform(move |()| action(id.clone()))
        };
        let id = entry.id.clone();
        let rename = send.reform(move |name| HistoryAction::Rename(id.clone(), name));
        let number = overlaid.iter().find(|(id, _)| *id == entry.id).map(|&(_, number)| number);
        let time = String::from(js_sys::Date::new(&entry.time.into()).to_locale_string("default", &JsValue::UNDEFINED));
        let facts = [Some(time), entry.accuracy.map(format::percent), Some(entry.lanes.join(", "))];
        html! {
            <li key={entry.id.clone()} data-race={entry.name.clone()}>
                <TextBox name="The race's name" placeholder="A name" text={entry.name.clone()} set={rename} />
                <small>{ facts.into_iter().flatten().collect::<Vec<_>>().join(" · ") }</small>
                <div class="row">
                    <label class="check">
                        <input type="checkbox" checked={number.is_some()} onchange={act(|id| HistoryAction::Fetch(id, Purpose::Overlay)).reform(drop)} />
                        { "Overlay" }{ number.map(|number| swatch(LineStyle::Earlier(number, 0))) }
                    </label>
                    <button class="small" disabled={!can_open} onclick={act(|id| HistoryAction::Fetch(id, Purpose::Open)).reform(drop)}>{ "Open" }</button>
                    <button class="small" onclick={act(HistoryAction::Delete).reform(drop)}>{ "Delete" }</button>
                </div>
            </li>
        }
    };
    let more = shown.setter();
    let count = *shown;
    html! {
        <>
            <ul class="entries">{ for entries.iter().take(count).map(row) }</ul>
            if entries.is_empty() {
                <p class="empty">{ "Each race is kept here, in this browser, when it ends." }</p>
            }
            if entries.len() > count {
                <button class="small" data-repeats="" onclick={move |_| more.set(count + ENTRIES_AT_ONCE)}>{ "Show older races" }</button>
            }
        </>
    }
}
