//! The History view: earlier races, and what differs between those on the charts.

use yew::prelude::*;

use super::action::HistoryAction;
use super::entry::Entry;
use super::report;
use super::state::HistoryState;
use crate::agents::RunState;
use crate::build::text;
use crate::race::{ChartKind, Race, view as race_view};
use crate::shell::Purpose;
use crate::ui::chart::{self, LineStyle};
use crate::ui::controls::{bar, button};
use crate::ui::fields::{self, Files, TextBox};
use crate::ui::legend::swatch;
use crate::ui::time::local_time;
use crate::ui::{deleted, format, term_for, with_terms};

const ENTRIES_AT_ONCE: usize = 20;

pub(crate) fn tab(
    history: &HistoryState,
    charts: &race_view::Context,
    send: &Callback<HistoryAction>,
    pick_race: &Callback<Event>,
) -> Html {
    let races = charts.races;
    let overlaid: Vec<_> = history.overlaid.iter().map(|(number, race)| (race.id(), *number)).collect();
    let entries: Vec<_> = history.entries.iter().filter(|entry| !entry.is_deleted).cloned().collect();
    let deleted = history.entries.iter().filter(|entry| entry.is_deleted).map(|entry| (&*entry.id, &*entry.name));
    html! {
        <div class="view history">
            { differences(history, races.race.current.as_ref(), charts, send) }
            <section class="card" aria-labelledby="history-title">
                <div class="title">
                    <h2 id="history-title">{ "Earlier races" }</h2>
                    { fields::file_button("Import a race", Files::One, pick_race) }
                </div>
                <p class="lead">{ with_terms("Open a race to see it again, or tick [Overlay] to compare its curves and settings with the present one.") }</p>
                <Entries {entries} {overlaid} ticked={history.ticked.clone()} can_open={!races.can_stop()} send={send.clone()} />
                { deleted::view("Deleted races", deleted, &send.reform(HistoryAction::Restore), &send.reform(HistoryAction::Erase)) }
            </section>
            { report::view(history, !races.can_stop(), send) }
        </div>
    }
}

fn differences(
    history: &HistoryState,
    present: Option<&Race>,
    charts: &race_view::Context,
    send: &Callback<HistoryAction>,
) -> Html {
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
    let results =
        [("Best [accuracy]", result(accuracy)), ("Best time", result(time)), ("Best [images/s]", result(speed))];
    let settings = rows.len();
    rows.extend(results.map(|(name, values)| (name.to_owned(), values)));
    html! {
        <section class="card" aria-label="Comparison">
            <div class="title">
                <h2>{ if is_same { "These races have the same settings" } else { "What differs" } }</h2>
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
                            <th scope="row">{ if index < settings { setting_name(&name) } else { with_terms(&name) } }</th>
                            { for values.into_iter().map(|value| html! { <td>{ value }</td> }) }
                        </tr>
                    }
                </table>
            </div>
            { race_view::charts::several(charts, &[ChartKind::Accuracy, ChartKind::Loss], None) }
        </section>
    }
}

/// Draws a place in the spec, such as `optimizer.lr`, with its last word explained.
fn setting_name(place: &str) -> Html {
    let key = place.rsplit('.').next().unwrap_or_default();
    term_for(place, &key.replace('_', " "))
}

#[derive(PartialEq, Properties)]
struct EntriesProps {
    entries: Vec<Entry>,
    /// The IDs of the overlaid races, with their numbers.
    overlaid: Vec<(String, usize)>,
    /// The IDs of those that are ticked for a report.
    ticked: Vec<String>,
    can_open: bool,
    send: Callback<HistoryAction>,
}

#[component]
fn Entries(EntriesProps { entries, overlaid, ticked, can_open, send }: &EntriesProps) -> Html {
    let shown = use_state(|| ENTRIES_AT_ONCE);
    let row = |entry: &Entry| {
        let act = |action: fn(String) -> HistoryAction| {
            let id = entry.id.clone();
            send.reform(move |()| action(id.clone()))
        };
        let id = entry.id.clone();
        let rename = send.reform(move |name| HistoryAction::Rename(id.clone(), name));
        let number = overlaid.iter().find(|(id, _)| *id == entry.id).map(|&(_, number)| number);
        let facts = format!("{} · {}", local_time(entry.time), entry.lanes.join(", "));
        html! {
            <li key={entry.id.clone()} data-race={entry.name.clone()}>
                <TextBox name="The race's name" placeholder="A name" text={entry.name.clone()} set={rename} />
                <div class="score">
                    <span>{ entry.accuracy.map_or("Not tested".into(), format::percent) }</span>
                    { bar(entry.accuracy.unwrap_or_default()) }
                </div>
                <small>{ facts }</small>
                <div class="row">
                    <label class="check">
                        <input type="checkbox" checked={number.is_some()} onchange={act(|id| HistoryAction::Fetch(id, Purpose::Overlay)).reform(drop)} />
                        { "Overlay" }{ number.map(|number| swatch(LineStyle::Earlier(number, 0))) }
                    </label>
                    <label class="check for-report">
                        <input type="checkbox" checked={ticked.contains(&entry.id)} onchange={act(HistoryAction::Tick).reform(drop)} />
                        { "Report" }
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
                <p class="empty">{ "No race yet. Press Start, and the race is kept here, in this browser, when it ends." }</p>
            }
            if entries.len() > count {
                <button class="small" data-repeats="" onclick={move |_| more.set(count + ENTRIES_AT_ONCE)}>{ "Show older races" }</button>
            }
        </>
    }
}
